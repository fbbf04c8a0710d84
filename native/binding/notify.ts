import { writeSync } from "node:fs";
import { addon } from "./addon.js";
import { Descriptor } from "./descriptor.js";
import { checked, checkedValue, ERRNO, SystemError } from "./errno.js";
import { O, openTrusted } from "./open.js";
import type { RawPath } from "./raw-path.js";

const native = addon<{
  notify_wake_synchronously(listener: number): number;
  notify_receive(listener: number, into: Uint8Array, patienceMicroseconds: number): number;
  notify_is_waiting(listener: number, id: bigint): number;
  notify_reply(listener: number, id: bigint, result: number, flags: number): number;
  notify_add_descriptor(listener: number, id: bigint, fd: number, flags: number, as: number, fdFlags: number): number;
  read_memory(pid: number, address: bigint, into: Uint8Array, length: number): number;
  read_string(pid: number, address: bigint, mostBytes: number): RawPath | number;
  pidfd_open(pid: number, flags: number): number;
  pidfd_getfd(pidfd: number, fd: number, flags: 0): number;
}>();

const FLAG_CONTINUE = 1;
const ADDFD_SETFD = 1;
const ADDFD_SEND = 2;
const PIDFD_THREAD = O.EXCL;
const bytes = new Uint8Array(80);
const words = new BigUint64Array(bytes.buffer);
const halves = new Int32Array(bytes.buffer);
const copiedWords = new BigInt64Array(4);
const copiedBytes = new Uint8Array(copiedWords.buffer);

/** Asks for direct hand-over of the CPU (Linux 6.6). An older kernel is only slower. */
export function wakeSynchronously(listener: Descriptor): void {
  native.notify_wake_synchronously(listener.fd);
}

/** One system call of a cell, stopped until it is answered. Each answer gives false if the call was interrupted. */
export class Notification {
  readonly #id = words[0] ?? 0n;
  /** The calling thread, as the broker's PID namespace numbers it. */
  readonly thread = halves[2] ?? 0;
  readonly call = halves[4] ?? -1;
  readonly arguments = [words[4], words[5], words[6], words[7], words[8], words[9]];
  readonly lowHalves = [halves[8], halves[10], halves[12], halves[14], halves[16], halves[18]];

  private constructor(private readonly listener: Descriptor) {}

  static receive(listener: Descriptor, patienceMicroseconds: number): Notification | "idle" | "ended" {
    const result = native.notify_receive(listener.fd, bytes, patienceMicroseconds);
    if (result === -ERRNO.EPIPE) return "ended";
    if (result === -ERRNO.EAGAIN || result === -ERRNO.ENOENT || result === -ERRNO.EINTR) return "idle";
    checked(result);
    return new Notification(listener);
  }

  /** While this holds, `thread` has not passed to another process, so what was read from it is the caller's. */
  isWaiting(): boolean {
    return native.notify_is_waiting(this.listener.fd, this.#id) === 0;
  }

  /** The memory is opened before the check, so the write cannot reach another process that has got the thread's id. */
  writeMemory(address: bigint, bytes: Uint8Array): void {
    using memory = openTrusted(`/proc/${this.thread}/mem` as RawPath, O.WRONLY);
    if (!this.isWaiting()) throw new SystemError("EINTR");
    // Node takes the position of a write only as a number.
    const isExact = address <= Number.MAX_SAFE_INTEGER;
    if (!isExact || writeSync(memory.fd, bytes, 0, bytes.length, Number(address)) < bytes.length)
      throw new SystemError("EFAULT");
  }

  /** `result` is the call's value, or a negative errno. */
  reply(result: number): boolean {
    return native.notify_reply(this.listener.fd, this.#id, result, 0) === 0;
  }

  /** The kernel reads the arguments again, and the cell may have changed them by then. */
  continueUnchecked(): boolean {
    return native.notify_reply(this.listener.fd, this.#id, 0, FLAG_CONTINUE) === 0;
  }

  /** Gives the caller a copy of `file`. Returns its number there, or a negative errno. */
  inject(file: Descriptor, how: { closeOnExec: boolean; reply: boolean; as?: number }): number {
    const flags = (how.reply ? ADDFD_SEND : 0) | (how.as === undefined ? 0 : ADDFD_SETFD);
    const fdFlags = how.closeOnExec ? O.CLOEXEC : 0;
    return native.notify_add_descriptor(this.listener.fd, this.#id, file.fd, flags, how.as ?? 0, fdFlags);
  }
}

/** Returns how many bytes could be read. */
export function readMemory(thread: number, address: bigint, into: Uint8Array, length: number): number {
  return checked(native.read_memory(thread, address, into, length));
}

/** Up to four 64-bit numbers. The result is valid until the next call. */
export function readWords(thread: number, address: bigint, count: number): BigInt64Array {
  if (readMemory(thread, address, copiedBytes, count * 8) < count * 8) throw new SystemError("EFAULT");
  return copiedWords;
}

/** The text that ends at the first NUL. Throws ENAMETOOLONG if there is none in `mostBytes`. */
export function readString(thread: number, address: bigint, mostBytes: number): RawPath {
  return checkedValue(native.read_string(thread, address, mostBytes));
}

/** A pidfd. Before Linux 6.9 this fails, with EINVAL or ENOENT, for any thread but the first of its process. */
export function openThread(thread: number): Descriptor {
  const pidfd = native.pidfd_open(thread, PIDFD_THREAD);
  return new Descriptor(pidfd === -ERRNO.EINVAL ? native.pidfd_open(thread, 0) : pidfd);
}

/** A copy of another process's descriptor. Unlike /proc/PID/fd this works for a process that is not dumpable. */
export function copyDescriptor(pidfd: Descriptor, number: number): Descriptor {
  return new Descriptor(native.pidfd_getfd(pidfd.fd, number, 0));
}
