// Knows which of another process's sockets are still open, without keeping them open. An epoll instance does that: it
// drops an entry when the last descriptor of the file is closed, and /proc lists its entries.
import { readFileSync } from "node:fs";
import { addon } from "./addon.js";
import { Descriptor } from "./descriptor.js";
import { checked } from "./errno.js";
import { O } from "./open.js";

const native = addon<{
  epoll_create1(flags: number): number;
  epoll_ctl(epoll: number, operation: number, fd: number, event: Buffer): number;
}>();

const EPOLL_CTL_ADD = 1;
const EVENT_BYTES = 16;

export class OpenSockets implements Disposable {
  readonly #epoll = new Descriptor(native.epoll_create1(O.CLOEXEC));

  /** Borrows `socket`. */
  add(socket: Descriptor): void {
    checked(native.epoll_ctl(this.#epoll.fd, EPOLL_CTL_ADD, socket.fd, Buffer.alloc(EVENT_BYTES)));
  }

  inodes(): Set<bigint> {
    const entries = readFileSync(`/proc/self/fdinfo/${this.#epoll.fd}`, "latin1").matchAll(/^tfd:.* ino:(\w+)/gm);
    return new Set(Array.from(entries, ([, inode]) => BigInt(`0x${inode}`)));
  }

  [Symbol.dispose](): void {
    this.#epoll[Symbol.dispose]();
  }
}
