// The terminal relay: connects a command's standard streams, terminal and signals to a cell. It runs in the command's
// own process, or in the monitor of a native client.
import { fstatSync, type Stats } from "node:fs";
import { constants } from "node:os";
import type { Choice, Prompt } from "../protocol/choice.js";
import { CellwardError } from "../protocol/errors.js";
import { visibleLines } from "../protocol/visible.js";
import { Descriptor } from "../../native/binding/descriptor.js";
import { Owner } from "../../native/binding/owner.js";
import { openPipe } from "../../native/binding/pipe.js";
import { isTerminal } from "../../native/binding/terminal.js";
import type { SpawnedCell, Stdio } from "../../cell-launcher/plan/spec.js";
import { THIS_PROCESS, type Caller } from "./caller.js";
import { EscapeFilter } from "./escape-filter.js";
import { openCellInput } from "./cell-input.js";
import { OutputCopier, type OutputGate } from "./output-copier.js";
import { CellTerminal } from "./terminal.js";

export type { OutputGate };
export type Started = Pick<SpawnedCell, "signal" | "onStopped" | "freeze">;

export interface Relay {
  /** The streams to give to the cell. They stay open until `finish`. */
  readonly stdio: Stdio;
  /** Starts forwarding keys and signals to the cell. */
  attach(started: Started): void;
  /** Writes a line to standard error, after what the cell has written so far. */
  tell(text: string): void;
  /** Absent if there is no terminal. */
  readonly prompt?: Prompt;
  /** Limits further output to `allowed` bytes. `heard` is told the size of everything that the cell writes. */
  meter?(allowed: number, heard: (bytes: number) => void): void;
  /** From now on, output is buffered until `gate` allows it to be shown. */
  gate?(gate: OutputGate): void;
  /** Duplicates of the descriptors from which the cell's output is read, for a monitor that outlives this process. */
  outputSources?(): { way: "terminal" | "output" | "errors"; end: Descriptor }[];
  /** Call once the cell has ended. Flushes the last output and restores the terminal. Throws if output was lost. */
  finish(): Promise<void>;
}

const FORWARDED = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR2"] as const;
const FOREGROUND_CHECK_MS = 100;
const HANG_UP_GRACE_MS = 2000;
/** Write errors that only mean that the reader has gone. The cell gets the same error, so they are not reported. */
const READER_GONE_ERRORS = ["EPIPE", "ECONNRESET", "EIO"];

const COPY_REFUSED = "cellward: refused to set your clipboard, which no cell may do";

const sameFile = (a: Stats, b: Stats): boolean => a.dev === b.dev && a.ino === b.ino;

function openTerminal(caller: Caller, refuseCopy: () => false): { terminal: CellTerminal; status: Stats } | undefined {
  const fd = caller.streams.find(isTerminal);
  if (fd === undefined) return undefined;
  const output = fstatSync(caller.streams[1]);
  const isShared = fd !== caller.streams[0] || output.isFIFO() || output.isSocket();
  const terminal = CellTerminal.open(fd, isShared, refuseCopy, caller);
  return terminal && { terminal, status: fstatSync(fd) };
}

/** Finishes the relay exactly once, however `use` ends. */
export async function withRelay(
  relay: Relay,
  use: (relay: Relay) => Promise<number>,
  caller: Caller = THIS_PROCESS,
): Promise<number> {
  let finishing: Promise<void> | undefined;
  const finish = (): Promise<void> => (finishing ??= relay.finish());
  const tell = (text: string): void => (finishing ? caller.print(`${text}\n`) : relay.tell(text));
  try {
    return await use({ ...relay, finish, tell });
  } finally {
    await finish();
  }
}

export function openRelay(caller: Caller = THIS_PROCESS): Relay {
  const [inputFd, outputFd, errorsFd] = caller.streams;
  const owner = new Owner();
  let copyRefused = false;
  function refuseCopy(): false {
    if (!copyRefused) {
      copyRefused = true;
      tell(COPY_REFUSED);
    }
    return false;
  }
  const user = openTerminal(caller, refuseCopy);
  const terminal = owner.own(user?.terminal);
  const finished = new AbortController();

  // One channel for each distinct file, so that standard output and error stay in order when they go to the same file.
  const channels = user ? [{ status: user.status, inside: user.terminal.device, copier: user.terminal.copier }] : [];
  function channelFor(fd: number): { inside: Descriptor; copier: OutputCopier } {
    const status = fstatSync(fd);
    const known = channels.find((channel) => sameFile(channel.status, status));
    if (known) return known;
    const { read, write } = openPipe();
    // No input is read from this terminal, so the cell must not send it queries: the replies would reach the shell.
    const filter = isTerminal(fd)
      ? new EscapeFilter((effect) => effect === "copy" && refuseCopy(), caller.env)
      : undefined;
    const copier = owner.own(new OutputCopier(read, fd, filter && ((chunk) => filter.pass(chunk))));
    const channel = { status, inside: owner.own(write), copier };
    channels.push(channel);
    return channel;
  }
  const input = user && sameFile(user.status, fstatSync(inputFd)) ? user.terminal.device : openCellInput(caller, owner);
  const output = channelFor(outputFd);
  const errors = channelFor(errorsFd);

  function tell(text: string): void {
    // A message may quote text from a cell and does not go through the escape filter, so escape it here.
    const line = visibleLines(text.endsWith("\n") ? text : `${text}\n`);
    if (finished.signal.aborted) caller.print(line);
    else if (errors.copier === terminal?.copier) terminal.tell(line);
    else void errors.copier.flush(() => line);
  }

  let lastExclusive: Promise<unknown> = Promise.resolve();
  /**
   * Runs `work` with exclusive use of the terminal. All of the cell's output is paused, since a pipe could lead there
   * too.
   */
  function exclusively<T>(work: () => Promise<T>): Promise<T> {
    const result = lastExclusive.then(async () => {
      let release = (): void => {};
      const released = new Promise<void>((resolve) => (release = resolve));
      const held = channels.map(({ copier }) => copier.hold(released));
      await (terminal && held[0]);
      return work().finally(release);
    });
    lastExclusive = result.catch(() => {});
    return result;
  }

  function listen(name: NodeJS.Signals, listener: () => void): Disposable {
    return owner.own(caller.onSignal(name, listener));
  }

  function followJobControl(cellTerminal: CellTerminal, started: Started): void {
    const forwardStop = (): void => started.signal(constants.signals.SIGTSTP);
    let forwardingStops = listen("SIGTSTP", forwardStop);
    let suspending = false;
    async function suspend(): Promise<void> {
      suspending = false;
      if (finished.signal.aborted) return;
      // Freeze the cell, so that nothing keeps running while the caller is stopped and cannot supervise it.
      started.freeze(true);
      await cellTerminal.drainReplies();
      cellTerminal.release();
      forwardingStops[Symbol.dispose]();
      await caller.suspend();
      forwardingStops = listen("SIGTSTP", forwardStop);
      await cellTerminal.resume();
      started.freeze(false);
      started.signal(constants.signals.SIGCONT);
    }
    // The cell's pseudo-terminal outlives the user's, so a program that ignores SIGHUP would keep running unseen. Kill
    // it.
    listen("SIGHUP", () => {
      if (!caller.streams.some(isTerminal))
        setTimeout(() => started.signal(constants.signals.SIGKILL), HANG_UP_GRACE_MS).unref();
    });
    listen("SIGWINCH", () => cellTerminal.resize());
    started.onStopped(() => {
      if (!suspending) void exclusively(suspend);
      suspending = true;
    });
    cellTerminal.connect();
  }

  async function prompt(
    cellTerminal: CellTerminal,
    text: string,
    cancelled: AbortSignal,
    offersRule: boolean,
  ): Promise<Choice | undefined> {
    const { ask } = await import("./prompt.js");
    const signal = AbortSignal.any([cancelled, finished.signal]);
    while (!signal.aborted && cellTerminal.inBackground)
      await new Promise((wake) => setTimeout(wake, FOREGROUND_CHECK_MS));
    return exclusively(async () => (signal.aborted ? undefined : ask(cellTerminal, text, signal, offersRule)));
  }

  return {
    stdio: { streams: [input, output.inside, errors.inside], ...(terminal && { terminal: terminal.device }) },
    ...(terminal && { prompt: (...question) => prompt(terminal, ...question) }),
    attach(started) {
      for (const name of FORWARDED) listen(name, () => started.signal(constants.signals[name]));
      if (terminal) followJobControl(terminal, started);
    },
    meter(allowed, heard) {
      for (const { copier } of channels)
        copier.admit = (bytes) => {
          heard(bytes);
          return Math.max(bytes + Math.min((allowed -= bytes), 0), 0);
        };
    },
    outputSources: () =>
      channels
        .filter(({ copier }) => !copier.failure)
        .map(({ copier }) => ({
          way: copier === terminal?.copier ? "terminal" : copier === output.copier ? "output" : "errors",
          end: Descriptor.duplicate(copier.source.fd),
        })),
    gate(gate) {
      for (const { copier } of channels) copier.gate = gate;
    },
    tell,
    async finish() {
      finished.abort();
      await lastExclusive;
      await Promise.all(
        channels.map(({ copier }) =>
          copier.flush(() =>
            copier === terminal?.copier ? terminal.screen.resetSequence + terminal.lastMessages() : "",
          ),
        ),
      );
      // If the run was handed over to a detached monitor, the cell keeps running, and its further output is for that
      // monitor.
      if (terminal) await exclusively(() => terminal.drainReplies().finally(() => owner[Symbol.dispose]()));
      else owner[Symbol.dispose]();
      const lost = channels
        .map(({ copier }) => copier.failure)
        .find((error) => error && !READER_GONE_ERRORS.includes(error.code ?? ""));
      if (lost) throw new CellwardError("unavailable", `the program's output could not be written: ${lost.message}`);
      const withheld = channels.reduce((sum, { copier }) => sum + copier.withheldBytes, 0);
      if (withheld > 0)
        throw new CellwardError("refused", `${withheld} bytes of output were withheld, since they may hold a secret`);
    },
  };
}
