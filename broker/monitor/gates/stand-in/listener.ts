// Accepts the stand-ins of one agent's cell, and brings refusals to where the model reads them.
import type { CellSpec } from "../../../../cell-launcher/plan/spec.js";
import { type Descriptor, whenReadable } from "../../../../native/binding/descriptor.js";
import { accept } from "../../../../native/binding/unix-socket.js";
import { messageOf } from "../../../protocol/errors.js";
import { SOCKET_LIMITS } from "../../../protocol/limits.js";
import { CommandCell } from "../../commands/command-cell.js";
import { type HandedCommand, BETWEEN_COMMANDS } from "../../commands/run-command.js";
import type { Cell, CommandSetup } from "../../context.js";
import type { Refusal } from "../../refusal.js";
import { StandInConnection } from "./connection.js";

export class StandIns {
  readonly #open = new Set<StandInConnection>();
  readonly #cells: HandedCommand["cells"];
  /** Refusals that no running command could print. The newest are kept. */
  readonly #untold = new Set<string>();

  /** `showPerson` is what the agent's cell does with its own refusals. */
  constructor(
    private readonly cell: Cell,
    setup: CommandSetup,
    showPerson?: (refusal: Refusal) => void,
  ) {
    // The commands share a cell and a proxy, so it is not known which of them was refused.
    const onRefusal = (refusal: Refusal): void => {
      showPerson?.(refusal);
      for (const connection of this.#open) connection.tellRefusal(refusal);
      if (this.#open.size === 0) this.#keep(refusal);
    };
    this.#cells = {
      working: new CommandCell(cell, setup, "working", onRefusal),
      reading: new CommandCell(cell, setup, "reading", onRefusal),
    };
  }

  /** A refused connection is answered with the rule already, and most are the agent's own telemetry. */
  keepForAgent(refusal: Refusal): void {
    if (refusal.subject.kind !== "network") this.#keep(refusal);
  }

  #keep({ message }: Refusal): void {
    this.#untold.add(message);
    const [oldest = ""] = this.#untold;
    if (this.#untold.size > SOCKET_LIMITS.refusalsPerAnswer) this.#untold.delete(oldest);
  }

  #takeUntold(): string[] {
    const messages = [...this.#untold];
    this.#untold.clear();
    return messages;
  }

  /** Whoever connects is the agent, because the socket exists only in its cell. `env` is what that started with. */
  serve(listener: Descriptor, env: CellSpec["env"]): Disposable {
    const { cell } = this;
    cell.run.journal.beginCommand(BETWEEN_COMMANDS);
    const agent = { cell, env, cells: this.#cells, takeUntold: () => this.#takeUntold() };
    // The cell is built while the agent loads. If that fails, the first command tries again and gets the error.
    const ahead = setImmediate(() => void this.#cells.working.spawner().catch(() => undefined));
    const watch = whenReadable(listener, () => {
      try {
        const socket = accept(listener);
        if (!socket) return;
        const connection = new StandInConnection(agent, socket);
        if (this.#open.size >= SOCKET_LIMITS.commandsPerAgent)
          return connection.fail(`${this.#open.size} commands are running already; stop one first`);
        this.#open.add(connection);
        void connection.serve().then(() => this.#open.delete(connection));
      } catch (cause) {
        cell.run.abort(new Error(`the agent's commands can no longer be served: ${messageOf(cause)}`, { cause }));
      }
    });
    return {
      [Symbol.dispose]: () => {
        clearImmediate(ahead);
        watch[Symbol.dispose]();
        for (const connection of this.#open) connection[Symbol.dispose]();
      },
    };
  }
}
