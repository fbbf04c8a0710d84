// A work cell in which the commands of one agent run. They share it so that a server which one command leaves in the
// background can be reached, and stopped, by the next. It has the run's policy, and so no route to the model.
// Commands that only read share a second one, with no network and no writes but to /tmp and its home.
import { constants } from "node:os";
import type { Executable } from "../../../cell-launcher/plan/spec.js";
import { Channel } from "../../../cell-launcher/spawn/channel.js";
import { installed } from "../../../native/binding/installation.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import { Owner } from "../../../native/binding/owner.js";
import { socketPair } from "../../../native/binding/pipe.js";
import { rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { readOnly } from "../../../policy/decide/narrow.js";
import { builtIn } from "../../../policy/model/decision.js";
import type { Cell, CellRequest, CommandSetup, RunningCell } from "../context.js";
import { NEVER_ASKS, type Operation } from "../operation.js";
import { submit } from "../pipeline.js";
import { isExpected } from "../programs/conditions.js";
import { resolveExecutable } from "../programs/resolve.js";
import type { Refusal } from "../refusal.js";
import { sharedFolders } from "./places.js";

export interface Spawner {
  readonly running: RunningCell;
  readonly channel: Channel;
}

const SPAWNER = rawPath(installed("dist/native/cell-spawn"));
const EMPTY = builtIn("allow", "agent/command-cell", "Each command that runs in this cell is decided by itself.");

const startSpawner: Operation<CellRequest, CellRequest & { executable: Executable } & Disposable, RunningCell> = {
  resolve({ view }, request) {
    const held = resolveExecutable(view, "", request.cwd, ["cell-spawn" as RawPath], SPAWNER);
    return { ...request, executable: held.executable, [Symbol.dispose]: () => held[Symbol.dispose]() };
  },
  decide: () => EMPTY,
  describe: () => ({ kind: "program", verb: "start", object: "a cell for the agent's commands" }),
  ...NEVER_ASKS,
  perform: ({ run }, spawner) => run.startCell(spawner, spawner),
};

export class CommandCell {
  readonly expectedWrites = new Set<string>();
  #spawner: Promise<Spawner> | undefined;

  /** The cell ends with the agent's. */
  constructor(
    private readonly agent: Cell,
    private readonly setup: CommandSetup,
    private readonly access: "working" | "reading",
    private readonly onRefusal: (refusal: Refusal) => void,
  ) {}

  /** Starts the cell at the first call, and again if a command has killed it. */
  spawner(): Promise<Spawner> {
    if (!this.#spawner) {
      const forget = (): void => (this.#spawner = undefined);
      this.#spawner = this.#start();
      this.#spawner.then(({ running }) => running.exited).then(forget, forget);
    }
    return this.#spawner;
  }

  async #start(): Promise<Spawner> {
    const { agent, setup } = this;
    using owner = new Owner();
    const [near, far] = socketPair("packets");
    using _far = far;
    const channel = owner.own(new Channel(near));
    using nothing = openTrusted("/dev/null" as RawPath, O.RDWR);
    using requester = agent.run.openCell({ label: agent.label, runtime: [SPAWNER] });
    const running = await submit(requester, startSpawner, {
      kind: "work",
      label: `commands of ${agent.label}`,
      home: "work",
      runsUsersTools: true,
      cwd: "/" as RawPath,
      stdio: { streams: [far, nothing, nothing] },
      runtime: [SPAWNER, ...setup.parts, ...setup.runtime],
      files: setup.files,
      links: setup.links,
      shared: sharedFolders(setup),
      cleared: new Set<string>(),
      until: agent.ended,
      narrow: this.access === "reading" ? readOnly : undefined,
      onRefusal: (refusal) => isExpected(refusal, this.expectedWrites) || this.onRefusal(refusal),
    });
    // Any command can stop cell-spawn, and all later ones would wait for it.
    running.onStopped(() => running.signal(constants.signals.SIGCONT));
    const kept = owner.move();
    const close = (): void => kept[Symbol.dispose]();
    running.exited.then(close, close);
    return { running, channel };
  }
}
