// Receives a cell's system calls, and answers each exactly once.
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { whenReadable, type Descriptor } from "../../../../native/binding/descriptor.js";
import { ERRNO, errnoOf, unless } from "../../../../native/binding/errno.js";
import { Notification, wakeSynchronously } from "../../../../native/binding/notify.js";
import type { Cell } from "../../context.js";
import { numberForStagedFile, type OpenedFile } from "../../files/calls/calling-process.js";
import type { CellFiles } from "../../files/calls/cell-files.js";
import { reportFault } from "../../files/report-fault.js";
import { Refusal } from "../../refusal.js";
import { CellwardError, messageOf } from "../../../protocol/errors.js";
import { LIMITS } from "../../../protocol/limits.js";
import { Call, CONTINUE, type Handler, type Reply } from "./call.js";
import type { Interrupted } from "./interrupted.js";
import { Threads } from "./threads.js";

/** How long to wait for the next call before returning to the event loop. A busy program's comes sooner. */
const NEXT_CALL_MICROSECONDS = 200;
const LIVENESS_MS = 100;
/** SIGHUP, SIGINT, SIGQUIT and SIGTERM. */
const ENDING_SIGNALS = 0b100_0000_0000_0111n;

export class SyscallServer implements Disposable {
  readonly #waiting = new Set<AbortController>();
  readonly #threads = new Threads();
  readonly #watch: Disposable;
  /** Reused until a call has to wait, because creating one is slow. */
  #withdrawal = new AbortController();
  #lastFault = "";

  constructor(
    private readonly cell: Cell,
    /** Taken over. */
    private readonly files: CellFiles,
    private readonly listener: Descriptor,
    private readonly handlers: ReadonlyMap<number, Handler>,
    /** Only where a signal can restart a call that the monitor has already taken. */
    private readonly interrupted: Interrupted | undefined,
  ) {
    wakeSynchronously(listener);
    this.#watch = whenReadable(listener, () => {
      try {
        withoutCapabilities(() => this.#burst());
      } catch (cause) {
        this.#watch[Symbol.dispose]();
        cell.run.abort(new Error(`system calls can no longer be served: ${messageOf(cause)}`, { cause }));
      }
    });
  }

  #burst(): void {
    for (const until = process.uptime() + LIMITS.burstMs / 1000; process.uptime() < until;) {
      const notification = Notification.receive(this.listener, NEXT_CALL_MICROSECONDS);
      if (notification === "ended") this.#watch[Symbol.dispose]();
      if (typeof notification === "string") return;
      this.#serve(new Call(notification, this.#threads, this.cell, this.files, this.#withdrawal.signal));
    }
  }

  #serve(call: Call): void {
    let reply: Reply | Promise<Reply>;
    try {
      reply =
        this.interrupted?.resume(call) ??
        this.files.pendingWrites(call)?.then(() => withoutCapabilities(() => this.#handle(call))) ??
        this.#handle(call);
    } catch (error) {
      reply = this.#failure(error);
    }
    if (reply instanceof Promise) void this.#wait(call, reply);
    else this.#answer(call, reply);
  }

  #handle(call: Call): Reply | Promise<Reply> {
    return this.handlers.get(call.notification.call)?.(call) ?? -ERRNO.ENOSYS;
  }

  /** The caller cannot take a signal while it waits, so the monitor looks for Ctrl-C on its behalf. */
  async #wait(call: Call, pending: Promise<Reply>): Promise<void> {
    const withdrawal = this.#withdrawal;
    this.#withdrawal = new AbortController();
    this.#waiting.add(withdrawal);
    if (this.#waiting.size > LIMITS.waitingCalls) withdrawal.abort();
    const timer = setInterval(() => hasGivenUp(call) && withdrawal.abort(), LIVENESS_MS);
    const reply = await pending.catch((error: unknown) =>
      withdrawal.signal.aborted ? -ERRNO.EINTR : this.#failure(error),
    );
    clearInterval(timer);
    if (this.#waiting.delete(withdrawal)) return this.#answer(call, reply);
    call[Symbol.dispose]();
    if (typeof reply === "object") reply.file[Symbol.dispose]();
  }

  #answer(call: Call, reply: Reply): void {
    // Not `using`, which Node 20 lacks, and whose stand-in is slow enough to show in an unpacking.
    try {
      if (reply === CONTINUE) call.notification.continueUnchecked();
      else if (typeof reply === "number") this.#reply(call, reply);
      else this.#inject(call, reply);
    } finally {
      call[Symbol.dispose]();
    }
  }

  #reply(call: Call, result: number): void {
    const delivered = call.notification.reply(result);
    if (!delivered && result >= 0) this.interrupted?.keep(call, result);
  }

  #inject(call: Call, reply: OpenedFile): void {
    const { notification } = call;
    // If injection and reply are one step, the cell resumes while the monitor still has the file open for writing.
    // Executing the file would then fail with ETXTBSY.
    const inOneStep = !reply.executable && !this.interrupted;
    const as = reply.isStaged ? unless(["ESRCH", "ENOENT", "EPERM"], () => numberForStagedFile(call)) : undefined;
    const number = notification.inject(reply.file, { closeOnExec: reply.closeOnExec, as, reply: inOneStep });
    if (this.interrupted && (number === -ERRNO.ENOENT || number === -ERRNO.ESRCH))
      return this.interrupted.keep(call, reply);
    reply.file[Symbol.dispose]();
    if (number < 0 || !inOneStep) this.#reply(call, number);
  }

  #failure(error: unknown): number {
    if (error instanceof Refusal)
      return -((error.subject.kind === "file" && REFUSAL_ERRNO[error.rule.name]) || ERRNO.EACCES);
    const errno = errnoOf(error);
    if (errno !== undefined) return -errno;
    const fault = messageOf(error);
    if (fault !== this.#lastFault) reportFault(this.cell, "a file", error);
    this.#lastFault = fault;
    return error instanceof CellwardError ? -ERRNO.EACCES : -ERRNO.EIO;
  }

  [Symbol.dispose](): void {
    this.#watch[Symbol.dispose]();
    for (const withdrawal of this.#waiting) withdrawal.abort();
    this.#waiting.clear();
    this.files[Symbol.dispose]();
    this.#threads[Symbol.dispose]();
    this.interrupted?.[Symbol.dispose]();
  }
}

/** By the name of the rule: the errno that the kernel gives in the same situation. All other refusals give EACCES. */
const REFUSAL_ERRNO: Readonly<Record<string, number>> = {
  "files/outside": ERRNO.EROFS,
  "files/read-only": ERRNO.EROFS,
  device: ERRNO.EPERM,
  setuid: ERRNO.EPERM,
  attribute: ERRNO.EPERM,
};

function hasGivenUp(call: Call): boolean {
  try {
    return !call.notification.isWaiting() || (call.pendingSignals() & ENDING_SIGNALS) !== 0n;
  } catch {
    return true;
  }
}
