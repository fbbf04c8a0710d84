// When staged changes are decided.
//
// The best moment is within the call that completes a change, since that call can then fail. But a command's changes
// often belong together, so where a person can be asked they are held until their process ends or goes idle. A shell
// closes its files by calls that the monitor does not see. Those are decided before the command's next call.
//
// A refusal that comes too late for any call must not look like success. So the exit of the process fails or,
// if it has gone already, that of its command.
import { existsSync } from "node:fs";
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { sameObject, statusOf } from "../../../../native/binding/status.js";
import { baseName } from "../../../../native/binding/raw-path.js";
import { builtIn } from "../../../../policy/model/decision.js";
import { visiblePath } from "../../../protocol/visible.js";
import { Refusal } from "../../refusal.js";
import { STAGING_LIMITS } from "../../../protocol/limits.js";
import { isGit } from "../../git/emulation/is-git.js";
import { releaseStagedDescriptor, stagedDescriptorOf, type CallingProcess } from "../calls/calling-process.js";
import { isUndecided, type Author, type Entry } from "./entry.js";
import type { Stage } from "./stage.js";

const REFUSED_LATE = builtIn(
  "deny",
  "files/refused-late",
  "A change was refused after its call had returned. So the status is 1, or the process is killed as it exits.",
);
const GIT_WENT_ON =
  "git has gone on as if the file had changed, so `git status` shows it as modified. Do not commit it so: `git restore FILE` asks again";

export const INDEX_LOCK = "index.lock";

interface Background {
  readonly command: number;
  readonly withdrawal: AbortController;
  readonly done: Promise<void>;
}

export function authorOf(caller: CallingProcess): Author {
  return { process: caller.process(), command: caller.session(), isGit: isGit(caller.programHint()) };
}

export class Timing implements Disposable {
  readonly #background = new Set<Background>();
  /** The processes, and the sessions of the commands, that have not learnt of a refusal. */
  readonly #failedProcesses = new Set<number>();
  readonly #failedCommands = new Set<number>();
  #poll: NodeJS.Timeout | undefined;

  /** `runsCommands` is false for an agent or a server: it lives on, and learns of a refusal only from its own call. */
  constructor(
    private readonly stage: Stage,
    readonly runsCommands: boolean,
  ) {}

  get mayHold(): boolean {
    return this.runsCommands && this.stage.cell.run.approvals.canAsk();
  }

  /** Call when an entry has been added. A program may be killed, or close a file by a call that is not trapped. */
  watch(): void {
    this.#poll ??= setInterval(() => withoutCapabilities(() => this.#look()), STAGING_LIMITS.pollMs);
  }

  /** The caller's call completes these changes. Decides them now, unless they can wait. */
  complete(
    caller: CallingProcess,
    entries: readonly Entry[],
    mayHold = this.mayHold || this.#appliesPatch(caller),
  ): Promise<void> | undefined {
    this.watch();
    const waitsForMore = (entry: Entry): boolean => !entry.file || entry.mounted !== undefined;
    const isHeld = entries.every((entry) => waitsForMore(entry) && (mayHold || entry.isTemporary));
    if (!isHeld) return this.stage.decide(entries, { signal: caller.signal });
    for (const entry of entries) entry.isHeld = true;
    const held = this.#heldBy(caller.process());
    const bytes = held.reduce((sum, { file, earlier }) => sum + (file?.status.size ?? 0) * (earlier.length + 1), 0);
    const isFull = held.length >= STAGING_LIMITS.heldFiles || bytes > STAGING_LIMITS.heldBytes;
    return isFull ? this.#decideLate(held, caller.signal, true) : undefined;
  }

  /** `git apply` removes all its files before it writes any, and would not write the others after a failed `close`. */
  #appliesPatch(caller: CallingProcess): boolean {
    const words = this.runsCommands && isGit(caller.programHint()) ? caller.argumentsHint() : [];
    return !words.includes("stash") && words.some((word) => word === "apply" || word === "am");
  }

  /** Git is about to list the work tree, and would pass over placeholders. */
  beforeIndexLock(caller: CallingProcess): Promise<void> | undefined {
    if (this.stage.entries.size === 0) return undefined;
    const command = caller.session();
    const closed = this.#all().filter(
      ({ author, file, busy }) => author.command === command && !author.isGit && !busy && !file?.hasWriters(),
    );
    return closed.length > 0 ? this.#decideLate(closed, caller.signal, true) : undefined;
  }

  /** Decides what the caller has held, and `others`, because its next step needs them on the host. */
  decideHeld(caller: CallingProcess, others: readonly Entry[] = []): Promise<void> {
    const entries = new Set([...this.#heldBy(caller.process()), ...others]);
    return this.#decideLate([...entries], caller.signal, false);
  }

  /** A cell cannot be shown that a file is gone, and git would take it for an untracked one in its next step. */
  beforeIndex(caller: CallingProcess): Promise<void> | undefined {
    const hasRemoval = this.stage.entries.size > 0 && this.#heldBy(caller.process()).some(({ file }) => !file);
    return hasRemoval ? this.decideHeld(caller) : undefined;
  }

  /** The caller is closing `STAGED_DESCRIPTOR`. A shell has copied it to another number by then. */
  beforeClose(caller: CallingProcess): Promise<void> | undefined {
    using closing = this.stage.entries.size > 0 ? stagedDescriptorOf(caller) : undefined;
    const status = closing && statusOf(closing);
    const entry = status && this.#all().find(({ file }) => file && sameObject(file.status, status));
    if (!entry?.file || caller.descriptorsOn(entry.file.path) > 1) return undefined;
    return this.complete(caller, [entry])?.catch((error: unknown) => {
      releaseStagedDescriptor(caller);
      throw error;
    });
  }

  /** What the caller has to wait for, so that it finds on the host what its command wrote before. */
  beforeCall(caller: CallingProcess): Promise<unknown> | undefined {
    if (this.stage.entries.size === 0 && this.#background.size === 0) return undefined;
    const command = caller.session();
    const process = caller.process();
    for (const entry of this.#all()) if (entry.isHeld && entry.author.process === process) entry.idleSince = undefined;
    // A new program may list a folder, where neither a new file nor a removal shows while it is held.
    const isDue = (entry: Entry): boolean => isClosedUnseen(entry) || (caller.isExec() && isHeldByProgram(entry));
    const closed = this.#all().filter((entry) => entry.author.command === command && isDue(entry));
    if (closed.length > 0) this.#decideInBackground(closed, command);
    const own = [...this.#background].filter((background) => background.command === command);
    if (own.length === 0) return undefined;
    // Ctrl-C withdraws the question for which the caller waits.
    caller.signal.addEventListener("abort", () => own.forEach(({ withdrawal }) => withdrawal.abort()));
    return Promise.all(own.map(({ done }) => done));
  }

  /** Never rejects, since an exit cannot fail. The kernel closes the caller's files only afterwards. */
  beforeExit(caller: CallingProcess, status: number): Promise<void> | undefined {
    if (this.stage.entries.size + this.#failedProcesses.size + this.#failedCommands.size === 0) return undefined;
    // One that a signal has ended never comes here, and its id will be given to another.
    for (const failed of [this.#failedProcesses, this.#failedCommands])
      for (const id of failed) if (!isAlive(id)) failed.delete(id);
    const [process, command] = [caller.process(), caller.session()];
    const endsCommand = caller.isFirstOfCommand();
    const own = this.#all().filter(({ author, isTemporary }) =>
      author.process === process && !isTemporary ? true : endsCommand && author.command === command,
    );
    const ending = endsCommand ? own : passToParent(caller, own);
    return this.#decideLate(ending, caller.signal, true, authorOf(caller)).then(() => {
      const hasFailed = [this.#failedProcesses.delete(process), endsCommand && this.#failedCommands.delete(command)];
      if (hasFailed.includes(true) && status === 0 && this.runsCommands) failExit(caller);
    });
  }

  #all(): Entry[] {
    return [...this.stage.entries.values()];
  }

  #heldBy(process: number): Entry[] {
    return this.#all().filter(
      ({ author, isHeld, isTemporary }) => author.process === process && isHeld && !isTemporary,
    );
  }

  /** The calls that made these changes have returned, so a failure is noted for the exit. */
  async #decideLate(entries: Entry[], signal: AbortSignal, isFinal: boolean, also?: Author): Promise<void> {
    const authors = [...entries.map(({ author }) => author), ...(also ? [also] : [])];
    await this.stage.decide(entries, { signal, isFinal }).catch(() => {
      for (const { process, command } of this.runsCommands ? authors : []) {
        if (isAlive(process)) this.#failedProcesses.add(process);
        else this.#failedCommands.add(command);
      }
    });
  }

  #decideInBackground(entries: Entry[], command: number): void {
    const withdrawal = new AbortController();
    const isFinal = entries.every(({ author }) => !isAlive(author.process));
    const done = this.#decideLate(entries, withdrawal.signal, isFinal).then(
      () => void this.#background.delete(background),
    );
    const background = { command, withdrawal, done };
    this.#background.add(background);
  }

  #look(): void {
    const now = performance.now();
    const due = new Map<number, Entry[]>();
    const busy = new Set<number>();
    const waiting = new Set([...this.#background].map(({ command }) => command));
    for (const entry of this.#all()) {
      const { process, command } = entry.author;
      const isInUse =
        entry.busy !== undefined ||
        waiting.has(command) ||
        (entry.file?.hasWriters() ?? (!!entry.file && isAlive(process)));
      entry.idleSince = isInUse ? undefined : (entry.idleSince ?? now);
      if (entry.idleSince !== undefined && this.#isDue(entry, now - entry.idleSince))
        due.set(command, [...(due.get(command) ?? []), entry]);
      else if (entry.isHeld && !entry.isTemporary) busy.add(process);
    }
    for (const [command, entries] of due) {
      const ready = entries.filter(({ author, isHeld }) => !isHeld || !busy.has(author.process));
      if (ready.length > 0) this.#decideInBackground(ready, command);
    }
    if (this.stage.entries.size === 0) this.#stopPolling();
  }

  #isDue({ author, isTemporary }: Entry, idleMs: number): boolean {
    if (isTemporary) return this.runsCommands ? !isAlive(author.command) : idleMs >= STAGING_LIMITS.temporaryMs;
    // Git pauses for hooks and editors, and then compares the files with what it wrote.
    return author.isGit ? !isAlive(author.process) : idleMs >= STAGING_LIMITS.idleMs;
  }

  #stopPolling(): void {
    clearInterval(this.#poll);
    this.#poll = undefined;
  }

  [Symbol.dispose](): void {
    this.#stopPolling();
  }
}

/** The refusal itself is in the log already. This says why the program fails, which it cannot say itself. */
function failExit(caller: CallingProcess): void {
  const program = caller.programHint();
  const subject = { kind: "program", verb: "let", object: `${visiblePath(baseName(program))} exit with 0` } as const;
  caller.cell.onRefusal(new Refusal("refused", subject, REFUSED_LATE.rule, isGit(program) ? GIT_WENT_ON : undefined));
  caller.failExit();
}

function isHeldByProgram({ isHeld, isTemporary, busy, author }: Entry): boolean {
  return isHeld && !isTemporary && !busy && !author.isGit;
}

function isClosedUnseen(entry: Entry): boolean {
  const { file, isHeld, isTemporary, busy, author } = entry;
  if (!file || isHeld || isTemporary || busy || file.hasWriters() !== false) return false;
  return !(author.isGit && entry.mounted) || isUndecided(entry);
}

/** A git that another git has started, as for a step of a stash or a pull, leaves its files to that one. Returns the rest. */
function passToParent(caller: CallingProcess, entries: Entry[]): Entry[] {
  const canPass = entries.length > 0 && entries.every(({ author, mounted }) => author.isGit && mounted);
  if (!canPass || !isGit(caller.parentProgramHint())) return entries;
  for (const entry of entries) entry.author = { ...entry.author, process: caller.parent() };
  return [];
}

function isAlive(process: number): boolean {
  return existsSync(`/proc/${process}`);
}
