// Passes each caller's connection to a monitor. The daemon never sees a run's command line, environment or streams.
import { Descriptor } from "../../native/binding/descriptor.js";
import { installed } from "../../native/binding/installation.js";
import { peerOf } from "../../native/binding/unix-socket.js";
import { folderOf, isClientBesideUs } from "../protocol/control/client-process.js";
import { Link, type ToClient } from "../protocol/control/link.js";
import type { DaemonStatus, FromClient, Opening, RunPaths } from "../protocol/control/messages.js";
import { workspaceKey } from "../protocol/control/parent-messages.js";
import { identityAt, installationMark, surroundingsOf } from "../protocol/control/sockets.js";
import { CellwardError } from "../protocol/errors.js";
import type { Environment } from "../protocol/folders.js";
import type { Log } from "./log.js";
import type { Handing, MonitorProcess } from "./monitor-process.js";
import { MonitorPool, type Taken } from "./pool.js";

const NO_MONITOR = "it could not start a monitor";

interface Handed {
  readonly isTaken: boolean;
  /** Of a native client's run that needs another monitor. */
  readonly request?: RunPaths;
}

export class Daemon implements Disposable {
  readonly #pool: MonitorPool;
  readonly #installation = installationMark();
  readonly #client = identityAt(installed("dist/native/cellward"));
  readonly #started = new Date().toISOString();
  /** Each promise settles when that monitor's run is over. */
  readonly #busy = new Map<MonitorProcess, Promise<Handed>>();
  #draining = false;

  constructor(
    private readonly log: Log,
    { CREDENTIALS_DIRECTORY, NODE_OPTIONS }: Environment,
    private readonly onChange: (status: DaemonStatus) => void,
  ) {
    // Monitors get no other variable: with NOTIFY_SOCKET, for example, they could speak for the unit.
    this.#pool = new MonitorPool({ CREDENTIALS_DIRECTORY, NODE_OPTIONS });
    this.#pool.ensureSpare();
  }

  get status(): DaemonStatus {
    return { pid: process.pid, started: this.#started, runs: this.#busy.size, draining: this.#draining };
  }

  async handle(opening: FromClient, link: ToClient): Promise<void> {
    if (opening.kind === "status") return link.send({ kind: "done", code: 0, result: this.status });
    if (opening.kind !== "run" && opening.kind !== "native")
      throw new CellwardError("invalid", "the daemon takes no such order");
    const { pid } = peerOf(link.socket);
    const why = this.#reasonToDecline(opening, pid);
    if (why) return link.send({ kind: "declined", why });
    using connection = Descriptor.duplicate(link.socket.fd);
    // Stop reading now: the caller's next message, with its secrets, is for the monitor alone.
    link[Symbol.dispose]();
    const serving = opening.kind === "run" ? this.#serve(connection, opening.request) : this.#offer(connection, pid);
    // An error here means that no process could be started, or that the client has gone.
    if (await serving.catch(() => false)) return;
    using caller: ToClient = new Link(new Descriptor(connection.release()));
    caller.send({ kind: "declined", why: NO_MONITOR });
  }

  /** False if no monitor has taken the connection. */
  async #serve(connection: Descriptor, request: RunPaths): Promise<boolean> {
    const key = workspaceKey(request);
    const order = { kind: "host", key, parent: "daemon" } as const;
    return (await this.#hand(this.#pool.take(key), connection, order, request.workspace)).isTaken;
  }

  /**
   * The same for a native client. Its workspace follows from its command line, which only a monitor may read. So the
   * first monitor is a guess, and it names the workspace if the guess was wrong.
   */
  async #offer(connection: Descriptor, pid: number): Promise<boolean> {
    const guess = this.#pool.takeNear(folderOf(pid));
    const { isTaken, request } = await this.#hand(guess, connection, { kind: "offer", key: guess.binding?.key });
    if (!request || this.#draining) return isTaken;
    const key = workspaceKey(request);
    return (await this.#hand(this.#pool.take(key), connection, { kind: "offer", key })).isTaken;
  }

  #hand(taken: Taken, connection: Descriptor, order: Handing, workspace?: string): Promise<Handed> {
    const supervising = this.#supervise(taken, connection, order, workspace);
    this.#busy.set(taken.monitor, supervising);
    this.onChange(this.status);
    return supervising;
  }

  /** Every run reads its policy again, and the next one starts from nothing. */
  async reload(): Promise<void> {
    this.#pool.retireKept();
    await Promise.all([...this.#busy.keys()].map((monitor) => monitor.reload()));
  }

  /** Takes no more runs, and settles when the last has ended. */
  async drain(): Promise<void> {
    this.#draining = true;
    this.#pool[Symbol.dispose]();
    await Promise.all(this.#busy.values());
  }

  stopAll(cause: string, graceMs?: number): void {
    for (const monitor of this.#busy.keys()) monitor.stop(cause, graceMs);
  }

  #reasonToDecline(opening: Extract<Opening, { kind: "run" | "native" }>, pid: number): string | undefined {
    if (this.#draining) return "it is shutting down";
    if (opening.kind === "native") {
      // The client then starts the Node program, which asks again and shows the exact reason.
      const isOurs = installationMark() === this.#installation && isClientBesideUs(pid, this.#client);
      return isOurs ? undefined : "it is of another build, or has other surroundings";
    }
    const { request, surroundings } = opening;
    if (surroundings === surroundingsOf(request, this.#installation)) return undefined;
    return surroundings.includes(JSON.stringify(this.#installation))
      ? "it sees other files, processes or networks than this command"
      : "it is of another build of Cellward; restart it";
  }

  async #supervise(taken: Taken, connection: Descriptor, order: Handing, named?: string): Promise<Handed> {
    const { monitor } = taken;
    let workspace = named;
    let isTaken = false;
    let run: string | undefined;
    const last = await monitor.host(connection, order, (report) => {
      if (report.kind === "taken") {
        isTaken = true;
        workspace ??= report.workspace;
        // While a copy is open here, the caller would not notice the monitor's death.
        connection[Symbol.dispose]();
      } else {
        run = report.run;
        this.log.info({ run, workspace, job: report.job }, "run started");
      }
      this.#pool.ensureSpareWhenQuiet();
    });
    if (last.kind === "ended") this.log.info({ run, workspace, code: last.code, cause: last.cause }, "run ended");
    if (last.kind === "failed")
      this.log.warn({ run, workspace, failure: last.failure, stack: last.stack }, "run failed");
    this.#busy.delete(monitor);
    const { key } = order;
    if (last.kind === "returned") this.#pool.giveBack(taken);
    else if (last.kind === "ended" && last.reusable && key && workspace) this.#pool.keep(monitor, { key, workspace });
    else monitor.retire();
    this.#pool.ensureSpareWhenQuiet();
    this.onChange(this.status);
    return { isTaken, request: last.kind === "returned" ? last.request : undefined };
  }

  [Symbol.dispose](): void {
    this.#pool[Symbol.dispose]();
  }
}
