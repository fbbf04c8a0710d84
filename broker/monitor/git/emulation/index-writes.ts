// Removes what git has recorded of Cellward's decoys from a new index, before the user's git reads it.
import { parentPath } from "../../../../native/binding/raw-path.js";
import { withoutContent, withoutSizes } from "../../../../policy/git/index-file.js";
import { contentOf } from "../../files/content.js";
import type { HeldFile } from "../../files/resolve.js";
import { NOT_STORED } from "../cell-settings.js";
import { LIMITS } from "../../../protocol/limits.js";
import { submitChange, type CallingProcess } from "../../files/calls/calling-process.js";

/** `git stash` collects untracked files in an index of its own. */
export function isNewIndex(from: HeldFile, to: HeldFile): boolean {
  return /^index(?:\.stash\.\d+)?$/.test(to.name) && from.name === `${to.name}.lock`;
}

export function cleanIndex(caller: CallingProcess, lock: HeldFile): void | Promise<void> {
  const { hidden, repositories, suspects } = caller.cell.survey;
  const isReadable = lock.status?.type === "file" && lock.status.size <= LIMITS.wholeFileBytes;
  if (suspects.size === 0 || !isReadable || hidden.of(lock)) return undefined;

  const index = contentOf(lock);
  let content = withoutContent(index, NOT_STORED) ?? index;
  // With the size of a decoy, the file would show as modified.
  const decoys = new Set<string>(repositories.byGitDir(hidden.hiddenEvenIfTracked()).get(parentPath(lock.path)));
  if (decoys.size > 0) content = withoutSizes(content, (name) => decoys.has(name)) ?? content;
  if (content.equals(index)) return undefined;
  return submitChange(caller, { kind: "write", file: lock, content, mode: 0o600, umask: 0 });
}
