// Calls that change a file's mode, owner, times or attributes. None is ever left to the kernel: a descriptor that
// the monitor gave out lies on a writable mount, and another thread could move it into the call.
import type { Times } from "../../../../native/binding/change.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { readWords } from "../../../../native/binding/notify.js";
import { AT_FDCWD } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { MetadataChange } from "../../files/change/change.js";
import { CONTINUE, succeeded, type Call, type Name, type Reply } from "./call.js";
import { AT } from "./names.js";

const UTIME_NOW = (1n << 30n) - 1n;
const NOW: Times = [0n, UTIME_NOW, 0n, UTIME_NOW];
const ATTRIBUTE_BYTES = 65536n;

export function alterOpen(call: Call, number: number, change: MetadataChange): Reply | Promise<Reply> {
  return succeeded(call.files.alterOpen(call, call.owner.own(call.descriptor(number)), change));
}

export function alter(call: Call, name: Name, flags: number, change: MetadataChange): Reply | Promise<Reply> {
  if (flags & ~(AT.SYMLINK_NOFOLLOW | AT.EMPTY_PATH)) throw new SystemError("EINVAL");
  const itself = flags & AT.EMPTY_PATH && name.path === "";
  if (itself && name.directory !== AT_FDCWD) return alterOpen(call, name.directory, change);
  const file = call.resolve(itself ? { ...name, path: "." as RawPath } : name, !(flags & AT.SYMLINK_NOFOLLOW));
  return succeeded(call.files.alter(call, { ...change, file, whileWriting: false }));
}

/** `futimesat` and `utimensat` take a null path for the descriptor itself. */
export function alterTimesAt(call: Call, flags: number, change: MetadataChange): Reply | Promise<Reply> {
  return call.word(1) === 0n ? alterOpen(call, call.int(0), change) : alter(call, call.nameAt(0), flags, change);
}

export const mode = (call: Call, index: number): MetadataChange => ({ kind: "chmod", mode: call.int(index) });

export const owner = (call: Call, index: number): MetadataChange => ({
  kind: "chown",
  uid: call.int(index),
  gid: call.int(index + 1),
});

/** `unit` is how many nanoseconds the second field of each time counts; 0 where there is no such field. */
export function times(call: Call, index: number, unit: bigint): MetadataChange {
  if (call.word(index) === 0n) return { kind: "times", times: NOW };
  const words = readWords(call.notification.thread, call.word(index), unit ? 4 : 2);
  const field = (number: number): bigint => words[number] ?? 0n;
  if (!unit) return { kind: "times", times: [field(0), 0n, field(1), 0n] };
  return {
    kind: "times",
    times: [field(0), BigInt.asIntN(64, field(1) * unit), field(2), BigInt.asIntN(64, field(3) * unit)],
  };
}

export function attribute(call: Call): MetadataChange {
  if (call.word(3) > ATTRIBUTE_BYTES) throw new SystemError("E2BIG");
  return {
    kind: "setxattr",
    name: call.string(1),
    value: call.bytesAt(call.word(2), Number(call.word(3))),
    flags: call.int(4),
  };
}

export const noAttribute = (call: Call): MetadataChange => ({ kind: "removexattr", name: call.string(1) });

/** Changes nothing. On the read-only mount the kernel would say that nothing can be written. */
export function access(call: Call, name: Name, wanted: number, flags: number): Reply {
  if (name.path === "") return CONTINUE;
  const file = call.resolve(name, !(flags & AT.SYMLINK_NOFOLLOW));
  return call.files.confirmsAccess(file, wanted) ? 0 : CONTINUE;
}
