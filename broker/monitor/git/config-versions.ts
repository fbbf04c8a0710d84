// Tells the user's version of a git config from the one that cells have made of it. A cell may change a remote that it
// added itself, but not one of the user's.
import { baseName, joinPath, parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { JournalEvent } from "../journal/journal.js";
import { contentAt, statusAt } from "./host-files.js";
import type { Repository } from "./repository.js";

export class ConfigVersions {
  /** The git directory of the workspace when the run began. */
  readonly workspaceGitDir: RawPath | undefined;
  readonly #byPath = new Map<RawPath, { users: Buffer | undefined; written: Buffer | undefined }>();

  constructor(workspaces: Repository | undefined) {
    this.workspaceGitDir = workspaces?.commonDir;
  }

  /** `current` is what the file holds now, with any token masked. If no cell wrote that, the user did. */
  usersVersion(path: RawPath, current: Buffer | undefined): Buffer | undefined {
    const known = this.#byPath.get(path);
    const real = known && current && contentAt(path);
    return known && (!real || known.written?.equals(real)) ? known.users : current;
  }

  /** Called by the journal before a change. It calls the returned function once the change is made. */
  changing({ files }: JournalEvent): (() => void) | undefined {
    const configs = files
      .filter(({ path }) => baseName(path) === "config" && this.#isGitDir(parentPath(path)))
      .map(({ path }) => ({ path, users: this.usersVersion(path, contentAt(path)) }));
    if (configs.length === 0) return undefined;
    return () => {
      for (const { path, users } of configs) this.#byPath.set(path, { users, written: contentAt(path) });
    };
  }

  #isGitDir(folder: RawPath): boolean {
    return folder === this.workspaceGitDir || statusAt(joinPath(folder, "HEAD")) !== undefined;
  }
}
