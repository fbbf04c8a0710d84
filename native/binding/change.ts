// Calls that change the file system. Each takes a held object, or a held directory and a single component.
import { ftruncateSync } from "node:fs";
import { addon } from "./addon.js";
import type { Descriptor } from "./descriptor.js";
import { checked, ERRNO } from "./errno.js";
import { AT_FDCWD } from "./open.js";
import type { RawPath } from "./raw-path.js";
import { statusOf } from "./status.js";

const native = addon<{
  mkdirat(directory: number, name: string, mode: number): number;
  mknodat(directory: number, name: string, mode: number, device: 0): number;
  unlinkat(directory: number, name: string, flags: number): number;
  symlinkat(target: string, directory: number, name: string): number;
  linkat(from: number, fromName: string, to: number, toName: string, flags: number): number;
  renameat2(from: number, fromName: string, to: number, toName: string, flags: number): number;
  fchmodat(directory: number, name: string, mode: number): number;
  fchownat(file: number, name: "", uid: number, gid: number, flags: number): number;
  utimensat(file: number, name: "", times: BigInt64Array, flags: number): number;
  setxattr(path: string, name: string, value: Uint8Array, flags: number): number;
  removexattr(path: string, name: string): number;
  faccessat2(file: number, name: "", mode: number, flags: number): number;
  sendfile(to: number, from: number, offset: 0, count: number): number;
  lseek(file: number, offset: number, whence: number): number;
}>();

const AT_REMOVEDIR = 0x200;
const AT_EACCESS = 0x200;
const AT_SYMLINK_FOLLOW = 0x400;
const AT_EMPTY_PATH = 0x1000;
const SEEK = { SET: 0, DATA: 3, HOLE: 4 } as const;
export const RENAME = { NOREPLACE: 1, EXCHANGE: 2 } as const;

/** A name in a held directory. */
export interface Slot {
  readonly parent: Descriptor;
  readonly name: RawPath;
}

/** Access and modification time as four numbers, laid out as `struct timespec[2]`. */
export type Times = readonly [seconds: bigint, nanoseconds: bigint, seconds: bigint, nanoseconds: bigint];

const timespecs = new BigInt64Array(4);
const NANOSECONDS = 1_000_000_000n;

/** Both times at this moment. Undefined if there is none, or the kernel would refuse its negative nanoseconds. */
export function timesAt(momentNs: bigint | undefined): Times | undefined {
  if (momentNs === undefined) return undefined;
  const [seconds, nanoseconds] = [momentNs / NANOSECONDS, momentNs % NANOSECONDS];
  return nanoseconds < 0n ? undefined : [seconds, nanoseconds, seconds, nanoseconds];
}

export function makeDirectory(at: Slot, mode: number): void {
  checked(native.mkdirat(at.parent.fd, at.name, mode));
}

/** `mode` includes the type bits. */
export function makeNode(at: Slot, mode: number): void {
  checked(native.mknodat(at.parent.fd, at.name, mode, 0));
}

export function makeSymlink(at: Slot, target: RawPath): void {
  checked(native.symlinkat(target, at.parent.fd, at.name));
}

export function makeLink(at: Slot, file: Descriptor): void {
  checked(native.linkat(AT_FDCWD, file.magicLink, at.parent.fd, at.name, AT_SYMLINK_FOLLOW));
}

export function remove(at: Slot, isDirectory: boolean): void {
  checked(native.unlinkat(at.parent.fd, at.name, isDirectory ? AT_REMOVEDIR : 0));
}

export function rename(from: Slot, to: Slot, flags = 0): void {
  checked(native.renameat2(from.parent.fd, from.name, to.parent.fd, to.name, flags));
}

export function setMode(file: Descriptor, mode: number): void {
  checked(native.fchmodat(AT_FDCWD, file.magicLink, mode));
}

export function setGroup(file: Descriptor, gid: number): void {
  checked(native.fchownat(file.fd, "", -1, gid, AT_EMPTY_PATH));
}

export function setTimes(file: Descriptor, times: Times): void {
  [timespecs[0], timespecs[1], timespecs[2], timespecs[3]] = times;
  checked(native.utimensat(file.fd, "", timespecs, AT_EMPTY_PATH));
}

export function setAttribute(file: Descriptor, name: RawPath, value: Uint8Array, flags: number): void {
  checked(native.setxattr(file.magicLink, name, value, flags));
}

export function removeAttribute(file: Descriptor, name: RawPath): void {
  checked(native.removexattr(file.magicLink, name));
}

export const R_OK = 4;
export const W_OK = 2;

export function checkAccess(file: Descriptor, mode: number): void {
  checked(native.faccessat2(file.fd, "", mode, AT_EMPTY_PATH | AT_EACCESS));
}

/** Whether a link or a rename can lead from one folder to the other. The kernel checks that before it looks at names. */
export function onSameMount(first: Descriptor, second: Descriptor): boolean {
  return native.renameat2(first.fd, ".", second.fd, ".", 0) !== -ERRNO.EXDEV;
}

/** Copies an open file into an empty one, inside the kernel and with its holes. It pauses after each `chunkBytes`. */
export function* copyInChunks(from: Descriptor, to: Descriptor, chunkBytes: number): Generator<void> {
  const { size } = statusOf(from);
  for (let at = 0; at < size;) {
    const start = native.lseek(from.fd, at, SEEK.DATA);
    if (start === -ERRNO.ENXIO) break;
    const end = Math.min(checked(native.lseek(from.fd, checked(start), SEEK.HOLE)), start + chunkBytes);
    for (const file of [from, to]) checked(native.lseek(file.fd, start, SEEK.SET));
    const copied = checked(native.sendfile(to.fd, from.fd, 0, end - start));
    if (copied === 0) break;
    at = start + copied;
    yield;
  }
  ftruncateSync(to.fd, size);
}

export function copyContent(from: Descriptor, to: Descriptor): void {
  for (const _chunk of copyInChunks(from, to, 1 << 30));
}
