// Everything that a cell can do to a file. Tool calls and system calls are both translated to these.
// Whoever makes a change owns its descriptors.
import type { Times } from "../../../../native/binding/change.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { HeldFile } from "../resolve.js";

interface Creation {
  readonly mode: number;
  readonly umask: number;
}

/** Missing folders above the file are made. */
interface WholeFile {
  readonly content: Uint8Array;
  /** An old file's mode is not kept. */
  readonly recreate?: boolean;
  readonly times?: Times;
  /** What git had in this file on the way, as in a rebase. It never lands, and an approval lets commits keep it. */
  readonly earlier?: readonly Uint8Array[];
}

export type NameChange =
  /** What will be written is not known. */
  | ({ readonly kind: "open"; readonly flags: number } & Creation)
  | ({ readonly kind: "write" } & WholeFile & Creation)
  | { readonly kind: "truncate"; readonly length: number }
  | ({ readonly kind: "mkdir" } & Creation)
  /** `mode` includes the type. */
  | ({ readonly kind: "mknod" } & Creation)
  | { readonly kind: "bind"; readonly socket: Descriptor; readonly umask: number }
  /** With `recreate` it takes the place of a file, a link or an empty folder. */
  | { readonly kind: "symlink"; readonly target: RawPath; readonly recreate?: boolean }
  | { readonly kind: "link"; readonly from: HeldFile }
  | { readonly kind: "rename"; readonly from: HeldFile; readonly flags: number }
  | { readonly kind: "remove"; readonly folder: boolean }
  /** Makes and removes the empty node over which a cell is shown a new file that it has staged. */
  | { readonly kind: "reserve" | "release" };

export type MetadataChange =
  | { readonly kind: "chmod"; readonly mode: number }
  /** -1 leaves one as it is. */
  | { readonly kind: "chown"; readonly uid: number; readonly gid: number }
  | { readonly kind: "times"; readonly times: Times }
  | { readonly kind: "setxattr"; readonly name: RawPath; readonly value: Uint8Array; readonly flags: number }
  | { readonly kind: "removexattr"; readonly name: RawPath };

export type Change = { readonly file: HeldFile } & (
  | NameChange
  /** `whileWriting`: through a descriptor that the monitor opened for writing, so the file was authorized then. */
  | (MetadataChange & { readonly whileWriting: boolean })
);

export type ChangeOf<Kind extends Change["kind"]> = Extract<Change, { kind: Kind }>;

export function earlierVersions(change: Change): readonly Uint8Array[] {
  return (change.kind === "write" && change.earlier) || [];
}

export const MODE = {
  TYPE: 0o170000,
  FILE: 0o100000,
  FIFO: 0o010000,
  SOCKET: 0o140000,
  SET_ID: 0o6000,
  EXECUTE: 0o111,
  OWNER_READ: 0o400,
  OWNER_EXECUTE: 0o100,
  OTHERS_WRITE: 0o002,
} as const;
