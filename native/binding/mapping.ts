import { addon } from "./addon.js";
import type { Descriptor } from "./descriptor.js";
import { checked, checkedValue, SystemError } from "./errno.js";

const native = addon<{
  mapping_start(fd: number, start: number, end: number): object | number;
  mapping_write(handle: object, offset: number, text: string): number;
  mapping_stop(handle: object): number;
}>();

/**
 * A part of a file that is written without a system call. What is written is in the kernel's cache at once, and so
 * outlives this process.
 */
export class Mapping implements Disposable {
  #handle: object | undefined;

  /** `file` is open for reading and writing, and has at least `end` bytes. */
  constructor(
    file: Descriptor,
    readonly start: number,
    readonly end: number,
  ) {
    this.#handle = checkedValue(native.mapping_start(file.fd, start, end));
  }

  /** Writes Latin-1 text, at an offset from the start of the file. After a failure its last character is missing. */
  write(offset: number, text: string): void {
    if (!this.#handle) throw new SystemError("EBADF");
    checked(native.mapping_write(this.#handle, offset, text));
  }

  [Symbol.dispose](): void {
    if (this.#handle) native.mapping_stop(this.#handle);
    this.#handle = undefined;
  }
}
