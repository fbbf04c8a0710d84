// Quick tests that nearly every file fails, and that spare it all the code about git. They go by the path alone.
import type { RawPath } from "../../../native/binding/raw-path.js";
import { MAY_HAVE_ROLE } from "../../../policy/git/files.js";
import type { JournalEvent } from "../journal/journal.js";
import { LOOSE_OBJECT } from "./lent-objects.js";
import { GIT_DIR_PARTS } from "./places.js";
import { BEFORE_STATE } from "./state-files.js";

const MAKES_GIT_DIR = new RegExp(`/(?:\\.git|${[...GIT_DIR_PARTS].join("|")})$`);
const ANY = new RegExp(
  [MAKES_GIT_DIR, MAY_HAVE_ROLE, BEFORE_STATE, LOOSE_OBJECT].map(({ source }) => source).join("|"),
  "is",
);

/** If this is false, nothing in write-rules.ts applies to a regular file or a folder at `path`. */
export function mayConcernGit(path: RawPath): boolean {
  return ANY.test(path);
}

/** If this is false, the change moves no ref, index or configuration of any repository. */
export function mayChangeRepository({ kind, files }: JournalEvent): boolean {
  for (const { path, status } of files) {
    const reachesOtherPaths = status?.type === "directory" ? kind === "rename" : (status?.links ?? 1) > 1;
    if (reachesOtherPaths || mayConcernGit(path)) return true;
  }
  return false;
}
