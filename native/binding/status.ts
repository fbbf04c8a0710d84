import { addon } from "./addon.js";
import type { Descriptor } from "./descriptor.js";
import { checked } from "./errno.js";

const native = addon<{ statx(fd: number, path: "", flags: number, mask: number, into: Uint8Array): number }>();

const TYPES = { 1: "fifo", 2: "device", 4: "directory", 6: "device", 8: "file", 10: "symlink", 12: "socket" } as const;
export type FileType = (typeof TYPES)[keyof typeof TYPES] | "unknown";

export interface Status {
  readonly type: FileType;
  /** Permission bits only. */
  readonly mode: number;
  readonly device: bigint;
  /** Given to another file right after an unlink, unless a descriptor is held. */
  readonly inode: bigint;
  /** A cell's mounts have other numbers than the host's. */
  readonly mount: number;
  readonly links: number;
  readonly size: number;
  /** Bytes on the disk, which is less than `size` for a file with holes. */
  readonly allocated: number;
  readonly uid: number;
  readonly gid: number;
  readonly modifiedNs: bigint;
  readonly changedNs: bigint;
  /** Zero on a file system that does not keep it. */
  readonly bornNs: bigint;
}

const AT_EMPTY_PATH = 0x1000;
const STATX_BASIC_STATS_BTIME_AND_MOUNT = 0x1fff;
const bytes = new Uint8Array(256);
const statx = new DataView(bytes.buffer);

/** `code` is a d_type, or the top four bits of a mode. */
export function fileType(code: number): FileType {
  return TYPES[code as keyof typeof TYPES] ?? "unknown";
}

function nanoseconds(offset: number): bigint {
  return statx.getBigInt64(offset, true) * 1_000_000_000n + BigInt(statx.getUint32(offset + 8, true));
}

export function statusOf(file: Descriptor): Status {
  checked(native.statx(file.fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS_BTIME_AND_MOUNT, bytes));
  const mode = statx.getUint16(28, true);
  return {
    type: fileType(mode >> 12),
    mode: mode & 0o7777,
    device: statx.getBigUint64(136, true),
    inode: statx.getBigUint64(32, true),
    mount: statx.getUint32(144, true),
    links: statx.getUint32(16, true),
    size: Number(statx.getBigUint64(40, true)),
    allocated: (statx.getUint32(48, true) + statx.getUint32(52, true) * 2 ** 32) * 512,
    uid: statx.getUint32(20, true),
    gid: statx.getUint32(24, true),
    modifiedNs: nanoseconds(112),
    changedNs: nanoseconds(96),
    bornNs: nanoseconds(80),
  };
}

/** A file's time in whole milliseconds, to compare with `Date.now()`. */
export function toMs(ns: bigint): number {
  return Number(ns / 1_000_000n);
}

export function sameObject(a: Status | undefined, b: Status | undefined): boolean {
  return a?.device === b?.device && a?.inode === b?.inode;
}

export function identityOf(status: Pick<Status, "device" | "inode">): string {
  return `${status.device}:${status.inode}`;
}

/** For a file that is not held: its birth time tells it from a later one with the same inode number. */
export function lastingIdentityOf(status: Status): string {
  return `${identityOf(status)}:${status.bornNs}`;
}

/** `rdev` as `stat` gives it for a device. The kernel has 12 bits for the major number and 20 for the minor. */
export function splitDeviceNumber(rdev: number): { major: number; minor: number } {
  return { major: (rdev >>> 8) & 0xfff, minor: (rdev & 0xff) | ((rdev >>> 12) & 0xfff00) };
}
