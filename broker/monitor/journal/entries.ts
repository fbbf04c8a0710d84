// The format of the undo journal: one JSON array on each line. Paths are absolute, contain no symlinks, and are as they
// were just before the change.
//
// An "undo point" is an entry to which undo can go back. One is written before the first change of each command, and
// before each undo. Content is "kept" when the journal's folder has a copy of it or a hard link to it.
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { FileType } from "../../../native/binding/status.js";

/** A file's metadata before a command changed it. 64-bit numbers are decimal strings. */
export interface Before {
  readonly type: FileType;
  readonly mode: number;
  readonly gid: number;
  readonly size: number;
  readonly links: number;
  readonly device: string;
  readonly inode: string;
  readonly modifiedNs: string;
  readonly changedNs: string;
  readonly target?: RawPath;
  readonly hidden?: boolean;
}

/** Describes how undo recreates a name that was removed. Its mode and time are restored later. */
export interface Revival {
  readonly type: FileType;
  /** The offset of the step that removed it. */
  readonly removedBy: number;
  /** The number of the kept file that provides its content. */
  readonly kept?: number;
  /** Another name of the same object, to which it is hard-linked. */
  readonly linkedTo?: RawPath;
  /** A folder already exists at the path, and is used instead of creating one. */
  readonly adopts?: boolean;
}

/** A change to the names in the file system. Written before the change, and removed if the change fails. */
export type Step =
  | readonly ["create", RawPath, FileType]
  | readonly ["replace", RawPath]
  | readonly ["link", to: RawPath, from: RawPath]
  | readonly ["remove", RawPath]
  | readonly ["rename", from: RawPath, to: RawPath, exchange: boolean]
  | readonly ["revive", RawPath, Revival];

/** A change of value of a ref, a HEAD or an index. git/journaled-state.ts describes the values. */
export interface GitMove {
  readonly gitDir: RawPath;
  readonly name: string;
  readonly from: string | null;
  readonly to: string | null;
  /** For an index, the commit that was checked out. For a symbolic ref, the commit that it resolves to. */
  readonly on?: string | null;
}

/** Information that is valid only if the step took place. */
export interface StepNotes {
  /** The number of the hard link that keeps the file which the step removes or replaces. */
  readonly kept?: number;
  readonly git?: readonly GitMove[];
}

/**
 * An observation, which is true whether or not a change follows. Facts are written again after each undo point, so that
 * a reader can start at any point.
 */
export type Fact =
  | readonly ["found", RawPath, Before]
  /** The object's content, mode or times may differ from now on. */
  | readonly ["touched", RawPath]
  /** Its content was copied to the file of this number. */
  | readonly ["kept", RawPath, number]
  /** Its content could not be kept. */
  | readonly ["lost", RawPath];

export interface Header {
  readonly format: number;
  /** This field and those below are absent from a journal that was started in format 1. */
  readonly workspace?: RawPath;
  /** Identifies the workspace's folder, so that the journal is still found after the folder is renamed. */
  readonly identity?: { readonly inode: string; readonly bornNs: string };
  readonly command?: string;
  readonly started?: number;
  readonly keepMs?: number;
}

export interface UndoPoint {
  readonly time: number;
  /** The undo restores the state before the point with this number. Points are numbered from 1. */
  readonly before: number;
  readonly paths: readonly RawPath[];
}

export interface UndoOutcome {
  readonly since: number;
  readonly time: number;
  /** The whole run is undone. */
  readonly isComplete: boolean;
  /** Some of what it was asked to undo could not be undone. */
  readonly isUnfinished?: boolean;
}

export type Entry =
  | readonly ["begin", Header]
  /** For recovery after a crash: if the step's first path still refers to `inode`, the step did not happen. */
  | readonly ["step", inode: string | null, Step, StepNotes?]
  | Fact
  /** A git file is opened for writing. */
  | readonly ["git", readonly GitMove[]]
  /** An undo point. The entries that follow were written after this command started. */
  | readonly ["command", { readonly time: number; readonly text: string }]
  /** An undo point. The entries that follow were written by an undo. */
  | readonly ["undoing", UndoPoint]
  | readonly ["undone", UndoOutcome]
  | readonly ["end", { readonly time: number; readonly killed?: boolean }];

const WIDE = /[\u0100-\uffff]/;

export function lineOf(entry: Entry): string {
  // The file is written as Latin-1, one byte for each character, to preserve raw paths. A command's text may contain
  // characters above U+00FF, so escape those.
  const json = JSON.stringify(entry);
  return `${WIDE.test(json) ? json.replace(new RegExp(WIDE, "g"), escape) : json}\n`;
}

function escape(wide: string): string {
  return `\\u${wide.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function journalsFolder(state: string): string {
  return `${state}/journals`;
}
