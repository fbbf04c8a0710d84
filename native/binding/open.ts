import { constants, readFileSync, readSync, writeFileSync } from "node:fs";
import { addon } from "./addon.js";
import { Descriptor } from "./descriptor.js";
import { checked, checkedValue, ERRNO } from "./errno.js";
import type { RawPath } from "./raw-path.js";
import { fileType, type FileType } from "./status.js";

const native = addon<{
  openat2(directory: number, path: string, how: Uint32Array): number;
  read_link(directory: number, path: string): RawPath | number;
  read_text(fd: number): string | number;
  getdents64(directory: number, into: Buffer): number;
  memfd_create(name: string, flags: number): number;
}>();

export const AT_FDCWD = -100;
export const O = {
  RDONLY: 0,
  WRONLY: 1,
  RDWR: 2,
  ACCMODE: 3,
  CREAT: constants.O_CREAT,
  EXCL: constants.O_EXCL,
  NOCTTY: constants.O_NOCTTY,
  TRUNC: constants.O_TRUNC,
  APPEND: constants.O_APPEND,
  NONBLOCK: constants.O_NONBLOCK,
  SYNC: constants.O_SYNC,
  DIRECT: constants.O_DIRECT,
  DIRECTORY: constants.O_DIRECTORY,
  NOFOLLOW: constants.O_NOFOLLOW,
  NOATIME: constants.O_NOATIME,
  CLOEXEC: 0o2000000,
  PATH: 0o10000000,
  TMPFILE: 0o20000000,
} as const;

const RESOLVE_NO_SYMLINKS = 0x04;
const RESOLVE_BENEATH = 0x08;
const RESOLVE_IN_ROOT = 0x10;
const EAGAIN_TRIES = 16;
const how = new Uint32Array(6);
const scratch = Buffer.allocUnsafeSlow(1 << 16);

function openat2(directory: number, path: string, flags: number, mode: number, resolve: number): number {
  how[0] = flags | O.CLOEXEC;
  how[2] = mode;
  how[4] = resolve;
  let result = native.openat2(directory, path, how);
  // The kernel answers EAGAIN when a rename raced the walk. There is no fallback to a weaker open.
  for (let tries = 1; result === -ERRNO.EAGAIN && tries < EAGAIN_TRIES; tries++)
    result = native.openat2(directory, path, how);
  return result;
}

/** Opens beneath `directory`, following no symlink in any component. Gives the errno where it fails. */
export function tryOpenBeneath(directory: Descriptor, path: string, flags: number, mode = 0): Descriptor | number {
  const result = openat2(directory.fd, path || ".", flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
  return result < 0 ? -result : new Descriptor(result);
}

export function openBeneath(directory: Descriptor, path: string, flags: number, mode = 0): Descriptor {
  const result = tryOpenBeneath(directory, path, flags, mode);
  return typeof result === "number" ? new Descriptor(-result) : result;
}

/** Resolves `path` as a process would whose root folder is `root`, but follows none of the links in /proc. */
export function openInRoot(root: Descriptor, path: RawPath, flags: number): Descriptor {
  return new Descriptor(openat2(root.fd, path, flags, 0, RESOLVE_IN_ROOT));
}

/** Follows symlinks anywhere on the host: only for paths that no cell chose. */
export function openTrusted(path: RawPath, flags: number): Descriptor {
  return new Descriptor(openat2(AT_FDCWD, path, flags, 0, 0));
}

/** Opens the very object that `held` refers to. Check its type first: a FIFO blocks and a device reacts. */
export function reopen(held: Descriptor, flags: number): Descriptor {
  return openTrusted(held.magicLink, flags | O.NOCTTY);
}

/** The target of a held symlink, or of one at a trusted path. */
export function readLink(link: Descriptor | RawPath): RawPath {
  return checkedValue(typeof link === "string" ? native.read_link(AT_FDCWD, link) : native.read_link(link.fd, ""));
}

/** Up to 128 KiB from the start of an open file, as Latin-1. A file in /proc is generated anew for each call. */
export function readSmallFile(open: Descriptor): string {
  return checkedValue(native.read_text(open.fd));
}

/** Where the object was a moment ago. To be resolved again before anything is decided on it. */
export function racyPathOf(held: Descriptor): RawPath {
  return readLink(held.magicLink);
}

/** The whole content of a held regular file. Check its size first. */
export function readContent(held: Descriptor): Buffer {
  return readFileSync(held.magicLink);
}

/** No more than `size` bytes of a held regular file, which may be growing. Files in /proc have size 0 and can block. */
export function readStart(held: Descriptor, size: number): Buffer {
  using file = reopen(held, O.RDONLY | O.NONBLOCK);
  const content = Buffer.alloc(size);
  return content.subarray(0, size && readSync(file.fd, content));
}

export function memoryFile(content: Uint8Array | string = ""): Descriptor {
  const MFD_CLOEXEC = 1;
  const file = new Descriptor(native.memfd_create("cellward", MFD_CLOEXEC));
  if (content.length > 0) writeFileSync(file.magicLink, content);
  return file;
}

export interface DirectoryEntry {
  readonly name: RawPath;
  /** "unknown" on file systems that do not report it. */
  readonly type: FileType;
  /** The low 32 bits of the inode number: enough to pick candidates, not to identify a file. */
  readonly inodeHint: number;
}

/** Lists a directory that was opened for reading, from its current position. */
export function readEntries(directory: Descriptor): DirectoryEntry[] {
  const entries: DirectoryEntry[] = [];
  for (let length; (length = checked(native.getdents64(directory.fd, scratch))) > 0;) {
    const text = scratch.toString("latin1", 0, length);
    for (let at = 0; at < length; at += scratch.readUInt16LE(at + 16)) {
      const name = text.slice(at + 19, text.indexOf("\0", at + 19)) as RawPath;
      if (name !== "." && name !== "..")
        entries.push({ name, type: fileType(text.charCodeAt(at + 18)), inodeHint: scratch.readUInt32LE(at) });
    }
  }
  return entries;
}
