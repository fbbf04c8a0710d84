import { addon } from "./addon.js";
import { checked, checkedValue, SystemError } from "./errno.js";
import type { RawPath } from "./raw-path.js";

const native = addon<{
  close(fd: number): number;
  fcntl(fd: number, command: number, argument: number): number;
  watch_start(fd: number, callback: () => void): object | number;
  watch_stop(handle: object): number;
}>();

const F_DUPFD_CLOEXEC = 1030;

/** A descriptor with one owner. Use after closing throws, since the number may belong to another file by then. */
export class Descriptor implements Disposable {
  #fd: number;

  /** Takes the result of a system call, and throws if that is an error. */
  constructor(result: number) {
    this.#fd = checked(result);
  }

  static duplicate(fd: number): Descriptor {
    return new Descriptor(native.fcntl(fd, F_DUPFD_CLOEXEC, 3));
  }

  get fd(): number {
    if (this.#fd < 0) throw new SystemError("EBADF");
    return this.#fd;
  }

  /** Names this very object, whatever has become of its path. */
  get magicLink(): RawPath {
    return `/proc/self/fd/${this.fd}` as RawPath;
  }

  /** Hands the number to a new owner, such as a Node socket. */
  release(): number {
    const fd = this.fd;
    this.#fd = -1;
    return fd;
  }

  protected close(fd: number): void {
    native.close(fd);
  }

  [Symbol.dispose](): void {
    if (this.#fd >= 0) this.close(this.release());
  }
}

/** Calls back while `descriptor` is readable or hung up, and makes it non-blocking. Dispose of the watch first. */
export function whenReadable(descriptor: Descriptor, callback: () => void): Disposable {
  const handle = checkedValue(native.watch_start(descriptor.fd, callback));
  let stopped = false;
  return {
    [Symbol.dispose]: () => {
      if (!stopped) native.watch_stop(handle);
      stopped = true;
    },
  };
}
