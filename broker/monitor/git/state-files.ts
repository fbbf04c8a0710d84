// The files of a git directory that say what a reset, a checkout or a `stash pop` would write: indexes and refs.
import { joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import { isDotGit, type Exists } from "./places.js";

/** Each work tree has its own. Git goes back to these commits when a rebase, merge or cherry-pick ends or is aborted. */
export const WORK_TREE_REFS: readonly string[] = [
  "HEAD",
  "MERGE_AUTOSTASH",
  "rebase-merge/autostash",
  "rebase-merge/orig-head",
  "rebase-apply/autostash",
  "rebase-apply/orig-head",
  "sequencer/head",
];

export const PACKED_REFS = "packed-refs";
/** It lists all the stashes, where `refs/stash` has only the newest. */
export const STASH_LOG = "logs/refs/stash";

const INDEX_FILES = String.raw`index|sharedindex\.\w+`;
const OF_WORK_TREE = `${WORK_TREE_REFS.join("|")}|${INDEX_FILES}|rebase-merge|rebase-apply|sequencer`;
// `objects` holds no state, but it can be the piece that makes a folder a repository.
const SHARED = String.raw`packed-refs|ref(?:s|table)(?:/.+(?<!\.lock))?|logs(?:/refs(?:/stash)?)?|worktrees(?:/[^/]+)?|objects`;
/** Matches the slash between a folder and a name that would be such a file, or a folder above one. */
export const BEFORE_STATE = new RegExp(`/(?=(?:(?:worktrees/[^/]+/)?(?:${OF_WORK_TREE})|${SHARED})$)`, "gis");
const INDEX = new RegExp(`^((?:worktrees/[^/]+/)?)(?:${INDEX_FILES})$`, "i");

export interface StatePlace {
  readonly commonDir: RawPath;
  /** Relative to `commonDir`. Empty for that folder itself. */
  readonly name: string;
}

/** Goes by the path alone: the folders need not be repositories. */
export function possibleStatePlaces(path: RawPath): StatePlace[] {
  // Fast path for nearly every file.
  if (path.search(BEFORE_STATE) < 0) return [];
  return [...path.matchAll(BEFORE_STATE)].map(({ index }) => ({
    commonDir: path.slice(0, index) as RawPath,
    name: path.slice(index + 1),
  }));
}

export function statePlaces(path: RawPath, exists: Exists): StatePlace[] {
  return possibleStatePlaces(path).filter(({ commonDir }) => isCommonDir(commonDir, exists));
}

/** Whether the folder is a git directory that has its own objects and refs, unlike that of a linked worktree. */
export function isCommonDir(folder: RawPath, exists: Exists): boolean {
  return isDotGit(folder) ? exists(folder) : exists(joinPath(folder, "objects")) && exists(joinPath(folder, "refs"));
}

/** The index that `name` is, or is a part of. */
export function indexNamed(name: string): string | undefined {
  const folder = INDEX.exec(name)?.[1];
  return folder === undefined ? undefined : `${folder}index`;
}
