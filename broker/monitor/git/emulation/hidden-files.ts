// Git replaces or removes a file when it believes that it holds a copy. It has none of a hidden file, so the file stays.
// Git is told that it succeeded, or a stash or a checkout would stop half way.
import { O } from "../../../../native/binding/open.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { CallingProcess, OpenedFile } from "../../files/calls/calling-process.js";
import type { ChangeOf } from "../../files/change/change.js";
import type { HeldFile } from "../../files/resolve.js";
import { existsIn, isInGitDir } from "../places.js";
import { isGit } from "./is-git.js";
import { nullDevice } from "./null-device.js";

export class HiddenFromGit {
  /** The hidden files that git believes it has removed. */
  readonly #kept = new Set<RawPath>();

  /** True if the removal should appear to succeed, and do nothing. */
  skipsRemoval(caller: CallingProcess, { file, folder }: ChangeOf<"remove">): boolean {
    if (folder) {
      if (this.#kept.size === 0) return false;
      const exists = existsIn(caller.cell.view);
      const holdsKept = [...this.#kept].some((path) => beneath(file.path, path) !== undefined && exists(path));
      return holdsKept && isGit(caller.programHint());
    }
    if (!isHiddenFromGit(caller, file)) return false;
    if (!this.#kept.has(file.path))
      caller.cell.run.quarantine.tellIfAllowed(
        `${visiblePath(file.path)} is hidden, so git in a cell leaves it as it is`,
      );
    this.#kept.add(file.path);
    return true;
  }

  /** Gives git /dev/null to write such a file to. It then records the size 0, and compares contents the next time. */
  open(caller: CallingProcess, { file, flags }: ChangeOf<"open">): OpenedFile | undefined {
    if (!(flags & O.EXCL) || !this.#kept.has(file.path) || !isHiddenFromGit(caller, file)) return undefined;
    if (!caller.cell.survey.hidden.indexThatLists(file.path)) keepCopy(caller, file);
    return nullDevice(caller);
  }
}

/** Git is about to track a file that it has no copy of, and the user's own reset would then overwrite it. */
function keepCopy({ cell: { run } }: CallingProcess, file: HeldFile): void {
  run.journal.writing(file, () => undefined);
  run.quarantine.tellIfAllowed(
    `git now tracks ${visiblePath(file.path)}, so your own reset or checkout would overwrite your version.` +
      " `cellward undo --force -- FILE` would bring it back",
  );
}

function isHiddenFromGit(caller: CallingProcess, file: HeldFile): boolean {
  const { survey, view } = caller.cell;
  return survey.hidden.of(file) !== undefined && isGit(caller.programHint()) && !isInGitDir(file.path, existsIn(view));
}
