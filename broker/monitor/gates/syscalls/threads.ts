// Holds open what the monitor needs of a cell's busiest threads, since opening it takes longer than using it. No answer
// is kept. Each descriptor stands for one thread, and fails once that has ended, even if another has its number by then.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { ERRNO, errnoOf } from "../../../../native/binding/errno.js";
import { copyDescriptor, openThread } from "../../../../native/binding/notify.js";
import { O, openTrusted, readSmallFile } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { LIMITS } from "../../../protocol/limits.js";

/** One descriptor for each of the last few threads. */
class ByThread implements Disposable {
  readonly #held = new Map<number, Descriptor>();

  use<T>(thread: number, open: () => Descriptor, act: (held: Descriptor) => T): T {
    const known = this.#held.get(thread);
    try {
      if (known) return act(known);
    } catch (error) {
      if (errnoOf(error) !== ERRNO.ESRCH) throw error;
      this.#drop(thread);
    }
    const held = open();
    if (this.#held.size >= LIMITS.heldThreads) this.#drop(this.#held.keys().next().value ?? 0);
    this.#held.set(thread, held);
    return act(held);
  }

  #drop(thread: number): void {
    this.#held.get(thread)?.[Symbol.dispose]();
    this.#held.delete(thread);
  }

  [Symbol.dispose](): void {
    for (const thread of this.#held.keys()) this.#drop(thread);
  }
}

export class Threads implements Disposable {
  readonly #statusFiles = new ByThread();
  readonly #pidfds = new ByThread();

  /** The text of /proc/THREAD/status as it is now. */
  status(thread: number): string {
    const open = (): Descriptor => openTrusted(`/proc/${thread}/status` as RawPath, O.RDONLY);
    return this.#statusFiles.use(thread, open, readSmallFile);
  }

  /** A copy of one of the thread's descriptors. */
  descriptor(thread: number, number: number): Descriptor {
    const open = (): Descriptor => openThread(thread);
    return this.#pidfds.use(thread, open, (pidfd) => copyDescriptor(pidfd, number));
  }

  [Symbol.dispose](): void {
    this.#statusFiles[Symbol.dispose]();
    this.#pidfds[Symbol.dispose]();
  }
}
