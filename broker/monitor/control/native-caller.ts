// A native client (native/client/client.c), as the caller of a relay that runs in its monitor.
import { fstatSync, ftruncateSync, writeSync } from "node:fs";
import { constants } from "node:os";
import type { Channel } from "../../../cell-launcher/spawn/channel.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import type { Owner } from "../../../native/binding/owner.js";
import type { Modes } from "../../../native/binding/terminal.js";
import { jobStateOf } from "../../protocol/control/client-process.js";
import type { Environment } from "../../protocol/folders.js";
import type { Caller } from "../../terminal/caller.js";
import { writeAll } from "../../terminal/output-copier.js";

/** All are borrowed. */
export interface NativeClient {
  readonly channel: Channel;
  /** Its /proc/PID/stat. */
  readonly stat: Descriptor;
  readonly streams: readonly [Descriptor, Descriptor, Descriptor];
  /** A pipe into which it copies its standard input, if asked to. */
  readonly input: Descriptor;
  /** A file in memory, which it reads if the monitor dies. */
  readonly undo: Descriptor;
}

export class NativeCaller implements Caller {
  readonly streams: Caller["streams"];
  /** Settles when the client has died, or its channel was closed. */
  readonly gone: Promise<void>;
  isGone = false;
  /** Settles when all that was printed has been written. */
  printed: Promise<void> = Promise.resolve();
  #needsInput = false;
  readonly #listeners = new Set<{ signal: number; listener: () => void }>();
  #passedSignals = 0;
  /** Present while the client is stopped, or about to be. */
  #onContinued: (() => void) | undefined;
  #undoNote = Buffer.alloc(0);

  constructor(
    private readonly client: NativeClient,
    readonly env: Environment,
    readonly takeTerminal: () => Descriptor | undefined,
  ) {
    const [input, output, errors] = client.streams;
    this.streams = [input.fd, output.fd, errors.fd];
    this.gone = this.#follow();
  }

  /** From now on the client will not turn to Node. False if it has gone. */
  accept(): boolean {
    return this.client.channel.send("ready", Number(this.#needsInput));
  }

  onSignal(name: NodeJS.Signals, listener: () => void): Disposable {
    const entry = { signal: constants.signals[name], listener };
    // One message for the changes of a turn. It still comes before any output that could cause a signal.
    const announce = (): void => queueMicrotask(() => this.#announceSignals());
    this.#listeners.add(entry);
    announce();
    return {
      [Symbol.dispose]: () => {
        this.#listeners.delete(entry);
        announce();
      },
    };
  }

  #announceSignals(): void {
    const wanted = [...this.#listeners].reduce((mask, { signal }) => mask | (1 << signal), 0);
    if (wanted !== this.#passedSignals) this.client.channel.send("signal", wanted);
    this.#passedSignals = wanted;
  }

  async suspend(): Promise<void> {
    if (!this.client.channel.send("stopped")) return;
    await Promise.race([new Promise<void>((resolve) => (this.#onContinued = resolve)), this.gone]);
    this.#onContinued = undefined;
  }

  /** The kernel applies job control only within the terminal's session, so it would let a monitor read the shell's keys. */
  inBackgroundOf(terminal: Descriptor): boolean {
    const job = this.isGone || this.#onContinued ? undefined : jobStateOf(this.client.stat);
    return !job || (job.foreground !== job.group && job.terminal === fstatSync(terminal.fd).rdev);
  }

  pipeFromInput(owner: Owner): Descriptor {
    this.#needsInput = true;
    return owner.own(this.client.input);
  }

  print(text: string): void {
    const write = async (): Promise<void> => {
      if (!this.isGone) await writeAll(this.streams[2], Buffer.from(text));
    };
    // If standard error cannot be written, there is nowhere to say so.
    this.printed = this.printed.then(write).catch(() => {});
  }

  keepForUndo(modes: Modes | undefined, resetSequence: string): void {
    const note = modes ? Buffer.concat([modes, Buffer.from(resetSequence)]) : Buffer.alloc(0);
    if (note.equals(this.#undoNote)) return;
    this.#undoNote = note;
    writeSync(this.client.undo.fd, note, 0, note.length, 0);
    ftruncateSync(this.client.undo.fd, note.length);
  }

  async #follow(): Promise<void> {
    for (let message; (message = await this.client.channel.next());) {
      const { kind, value, descriptor } = message;
      descriptor?.[Symbol.dispose]();
      if (kind === "stopped") this.#onContinued?.();
      else if (kind !== "signal") break;
      else for (const { signal, listener } of [...this.#listeners]) if (signal === value) listener();
    }
    this.isGone = true;
  }
}
