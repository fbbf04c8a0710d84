// The monitor's end of native/cell-init/stand-in.c: one connection, for one command.
import { constants } from "node:os";
import type { CellSpec, Exit } from "../../../../cell-launcher/plan/spec.js";
import { Channel, type Message } from "../../../../cell-launcher/spawn/channel.js";
import type { SpawnedCommand } from "../../../../cell-launcher/spawn/spawn-command.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { Owner } from "../../../../native/binding/owner.js";
import { peerOf } from "../../../../native/binding/unix-socket.js";
import { CANNOT_RUN, messageOf, NOT_FOUND, OWN_FAILURE } from "../../../protocol/errors.js";
import { SOCKET_LIMITS } from "../../../protocol/limits.js";
import { visible, visiblePath } from "../../../protocol/visible.js";
import { changesTo } from "../../commands/environment.js";
import { REFUSALS_PROGRAM } from "../../commands/places.js";
import { type HandedCommand, runCommand } from "../../commands/run-command.js";
import type { Cell } from "../../context.js";
import { submit } from "../../pipeline.js";
import { Refusal } from "../../refusal.js";
import { isListed, type RequestName } from "../../requests.js";
import { decodeCommand, DESCRIPTORS_PER_COMMAND, malformed } from "./request.js";

interface Agent {
  readonly cell: Cell;
  /** What its cell started with. */
  readonly env: CellSpec["env"];
  readonly cells: HandedCommand["cells"];
  takeUntold(): string[];
}

const { SIGHUP, SIGINT, SIGQUIT, SIGTERM } = constants.signals;
const ENDING_SIGNALS: readonly number[] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
/** With this exit code, an agent's hook shows its standard error to the model. */
const HAS_REFUSALS = 2;

export class StandInConnection implements Disposable {
  readonly #owner = new Owner();
  readonly #channel: Channel;
  readonly #process: number;
  readonly #closing = new AbortController();
  /** Held only until the command has started, so that the monitor keeps no pipe open. */
  readonly #descriptors: Descriptor[] = [];
  readonly #told = new Set<string>();
  #isStarted = false;
  #command: SpawnedCommand | undefined;

  readonly #handlers = {
    descriptor: ({ descriptor }) => {
      if (!descriptor || this.#isStarted || this.#descriptors.length >= DESCRIPTORS_PER_COMMAND) throw malformed();
      this.#descriptors.push(descriptor);
    },
    start: ({ value: terminal }) => {
      if (this.#isStarted) throw malformed();
      this.#isStarted = true;
      this.#run(terminal).then(
        (exit) => this.#end(exit),
        (error: unknown) => this.fail(visible(messageOf(error))),
      );
    },
    signal: ({ value: signal }) => {
      if (this.#command) this.#command.signal(signal);
      else if (ENDING_SIGNALS.includes(signal)) this.#end({ code: 128 + signal, signal });
    },
  } satisfies Record<RequestName<"standIn">, (message: Message) => void>;

  /** Owns `socket`. */
  constructor(
    private readonly agent: Agent,
    socket: Descriptor,
  ) {
    this.#channel = this.#owner.own(new Channel(socket));
    this.#process = peerOf(socket).pid;
  }

  /** Settles when the connection is over. A stand-in that is killed takes its command with it. */
  async serve(): Promise<void> {
    try {
      for (let message; (message = await this.#channel.next());) {
        const { kind = "", descriptor } = message;
        this.#owner.own(descriptor);
        if (!isListed("standIn", kind) || (descriptor && kind !== "descriptor")) throw malformed();
        this.#handlers[kind](message);
      }
    } catch (error) {
      this.fail(visible(messageOf(error)));
    }
    this[Symbol.dispose]();
  }

  async #run(terminal: number): Promise<Exit> {
    const { env, ...described } = decodeCommand(this.#descriptors, terminal);
    const { renamedExecs } = this.agent.cell;
    const original = renamedExecs.get(this.#process);
    renamedExecs.delete(this.#process);
    const handed = { ...described, ...original, isMounted: original === undefined };
    const { path, argv } = handed;
    // A hook runs it directly, or as a shell's whole text.
    if (path === REFUSALS_PROGRAM || (/^-l?c$/.test(argv.at(-2) ?? "") && argv.at(-1) === REFUSALS_PROGRAM)) {
      const untold = this.agent.takeUntold();
      for (const message of untold) this.#print(message);
      return { code: untold.length > 0 ? HAS_REFUSALS : 0 };
    }

    const { signal } = this.#closing;
    const { cells } = this.agent;
    const { running } = await cells.working.spawner();
    signal.throwIfAborted();
    try {
      const request = { ...handed, cells, changes: changesTo(this.agent.env, env) };
      this.#command = await submit(running.cell, runCommand, request, signal);
    } catch (error) {
      if (error instanceof Refusal) return { code: CANNOT_RUN };
      if (!(error instanceof SystemError)) throw error;
      const isMissing = error.code === "ENOENT";
      this.#print(`${visiblePath(path)}: ${isMissing ? "not found among what a command can see" : error.message}`);
      return { code: isMissing ? NOT_FOUND : CANNOT_RUN };
    }
    for (const descriptor of this.#descriptors) descriptor[Symbol.dispose]();
    // The stand-in may have gone meanwhile.
    if (signal.aborted) this.#command[Symbol.dispose]();
    // Not awaited, so that the decoded command is not kept while it runs.
    return this.#command.exited;
  }

  tellRefusal({ message }: Refusal): void {
    if (this.#told.has(message) || this.#told.size >= SOCKET_LIMITS.refusalsPerAnswer) return;
    this.#told.add(message);
    this.#print(message);
  }

  /** `cause` has been made visible. */
  fail(cause: string): void {
    this.#print(cause);
    this.#end({ code: OWN_FAILURE });
  }

  /** The stand-in writes it to its standard error, since that could block the monitor. */
  #print(message: string): void {
    this.#channel.sendText(`cellward: ${this.agent.cell.run.witness.scrub(message)}\n`);
  }

  #end({ code, signal }: Exit): void {
    this.#channel.send("exited", signal ?? code << 8);
    this[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.#closing.abort();
    this.#command?.[Symbol.dispose]();
    this.#owner[Symbol.dispose]();
  }
}
