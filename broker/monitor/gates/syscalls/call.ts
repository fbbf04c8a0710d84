import { setTimeout as sleep } from "node:timers/promises";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { ERRNO, SystemError } from "../../../../native/binding/errno.js";
import type { Notification } from "../../../../native/binding/notify.js";
import { AT_FDCWD } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { Cell } from "../../context.js";
import type { Operation } from "../../operation.js";
import { after, submit } from "../../pipeline.js";
import type { CallingProcess, OpenedFile } from "../../files/calls/calling-process.js";
import type { CellFiles } from "../../files/calls/cell-files.js";
import { resolveFile, resolveOpenFile, type HeldFile } from "../../files/resolve.js";
import { Caller } from "./caller.js";
import type { Threads } from "./threads.js";

/**
 * Leaves the call to the kernel, which reads the arguments again. That is safe only for opens and name changes:
 * whatever a race puts there, every mount of the user's files is read-only.
 */
export const CONTINUE = Symbol("continue");

/** A number is the call's result, or a negative errno. */
export type Reply = number | typeof CONTINUE | OpenedFile;
export type Handler = (call: Call) => Reply | Promise<Reply>;

/** Replies 0 once a request has been carried out. */
export function succeeded(done: void | Promise<void>): Reply | Promise<Reply> {
  return after(done, () => 0);
}

/** Leaves the call to the kernel once `pending` has settled. */
export function continueAfter(pending: unknown): Reply | Promise<Reply> {
  return after<unknown, Reply>(pending, () => CONTINUE);
}

export interface Name {
  readonly directory: number;
  readonly path: RawPath;
}

const RETRY_MS = 5;
/** The kernel's own code for a call that a signal interrupts: it restarts the call, or gives EINTR. */
const ERESTARTSYS = 512;

/** One system call while it is served. It owns whatever is held for it. */
export class Call extends Caller implements CallingProcess, Disposable {
  constructor(
    notification: Notification,
    threads: Threads,
    readonly cell: Cell,
    readonly files: CellFiles,
    /** Aborted if the caller dies or is interrupted while it waits. */
    readonly signal: AbortSignal,
  ) {
    super(notification, threads);
  }

  /** The path in one argument. */
  name(index: number): Name {
    return { directory: AT_FDCWD, path: this.string(index) };
  }

  /** A folder's descriptor in one argument, and a path in the next. */
  nameAt(index: number): Name {
    return { directory: this.int(index), path: this.string(index + 1) };
  }

  resolve({ directory, path }: Name, follow: boolean): HeldFile {
    return this.owner.own(resolveFile(this.cell.view, this.absolute(directory, path), { follow, self: this }));
  }

  resolveDescriptor(open: Descriptor): HeldFile {
    return this.owner.own(resolveOpenFile(this.cell.view, this.owner.own(open)));
  }

  submit<Request, Held extends Disposable, Result>(
    operation: Operation<Request, Held, Result>,
    request: Request,
  ): Result | Promise<Result> {
    if (!this.notification.isWaiting()) throw new SystemError("EINTR");
    return submit(this.cell, operation, request, this.signal);
  }

  /** Blocks the caller, and not the monitor, until `attempt` gives a reply. */
  async keepTrying(attempt: () => Reply | undefined | Promise<Reply | undefined>): Promise<Reply> {
    while (!this.signal.aborted) {
      await sleep(RETRY_MS);
      const reply = await attempt();
      if (reply !== undefined) return reply;
      // With several threads the signal may go to another, and this thread would see ERESTARTSYS itself.
      if (this.pendingSignals() !== 0n && this.threads() === 1) return -ERESTARTSYS;
    }
    return -ERRNO.EINTR;
  }

  [Symbol.dispose](): void {
    this.owner[Symbol.dispose]();
  }
}
