import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { Status } from "../../../../native/binding/status.js";
import type { StagedContent, StagedFile } from "./staged-file.js";

/** The process that has last changed an entry. */
export interface Author {
  readonly process: number;
  /** The session of the command that it is part of. */
  readonly command: number;
  /** Git compares a file's inode with the one that it wrote, for as long as it runs. */
  readonly isGit: boolean;
}

/** One path that a cell believes it has changed. */
export interface Entry {
  readonly path: RawPath;
  author: Author;
  /** Absent if the cell has removed what was there. */
  file: StagedFile | undefined;
  /** What the cell has removed is a folder. */
  isFolder: boolean;
  /** The file takes the place of the host's, and so does not keep its mode. */
  replaces: boolean;
  /** What the file had when it was filled or last decided. Absent if the cell has created or emptied it since. */
  base: StagedContent | undefined;
  /** It has only been appended to. */
  appends: boolean;
  /** What git has had in the file before. */
  earlier: Buffer[];
  /** It is expected to be renamed or removed, possibly by another process. */
  isTemporary: boolean;
  /** It waits for the other changes of its author. */
  isHeld: boolean;
  /** Since when it has been neither open nor changed. */
  idleSince: number | undefined;
  /** The file that is mounted at `path` in the cell, and the node that was made on the host to mount it on. */
  mounted?: Status;
  placeholder?: Status;
  guardWaits?: Disposable;
  /** Settles when the work on this entry has ended. Other calls that name its path wait for that. */
  busy?: Promise<unknown>;
}

export function newEntry(path: RawPath, author: Author): Entry {
  return {
    path,
    author,
    file: undefined,
    isFolder: false,
    replaces: false,
    base: undefined,
    appends: false,
    earlier: [],
    isTemporary: false,
    isHeld: false,
    idleSince: undefined,
  };
}

/** Whether `now` differs from what was last decided. */
export function isChanged({ base }: Entry, now: StagedContent): boolean {
  if (!base || "target" in base || "target" in now) return !base;
  return now.mode !== base.mode || now.modifiedNs !== base.modifiedNs || !now.content.equals(base.content);
}

/** False only if a decision on it would find nothing to do. It does not read the file. */
export function isUndecided({ file, base }: Entry): boolean {
  if (!file || !base) return true;
  if ("target" in base) return false;
  const { mode, size, modifiedNs } = file.status;
  return (mode & 0o777) !== base.mode || size !== base.content.length || modifiedNs !== base.modifiedNs;
}
