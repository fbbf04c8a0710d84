import type { RawPath } from "../../../../native/binding/raw-path.js";
import { MODE } from "../../files/change/change.js";

/** One state of a file. */
export interface Version {
  /** Of a symlink, its target. */
  readonly content: Uint8Array;
  /** Absent for a symlink. */
  readonly mode?: number;
}

/** The versions of files that the user's own local branches had when the run began, in the workspace's repository. */
export interface OwnVersions {
  /** Must have settled before the other methods know of these paths. Undefined if there is nothing to wait for. */
  read(paths: readonly RawPath[]): Promise<unknown> | undefined;
  /** `now` is what the file has. It shows whether the user's git converts its line ends. */
  has(path: RawPath, version: Version, now: Version | undefined): boolean;
  hasFolder(path: RawPath): boolean;
  /** Whether any version of this file could be the user's. */
  mayHave(path: RawPath): boolean;
  /** The file has `version` now. It may go if one branch keeps that and another lacks it, or with the run's own checkout. */
  mayRemove(path: RawPath, version: Version): boolean;
  /** The user has approved this version, or had it in the work tree. */
  accept(path: RawPath, version: Version): void;
  /** An added rule has let content in here, so nothing at this path is accepted for the rest of the run. */
  noteUnseen(path: RawPath): void;
  /** A cell has given the ref `name` this value, in any repository. */
  noteMove(commonDir: RawPath, name: string, commit: string): void;
}

export function gitModeOf({ mode }: Version): string {
  if (mode === undefined) return "120000";
  return mode & MODE.OWNER_EXECUTE ? "100755" : "100644";
}
