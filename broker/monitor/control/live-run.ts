// A running run's control socket, for `ps`, `pause`, `resume` and `stop`, and the periodic check of its limits.
import { mkdirSync, rmSync } from "node:fs";
import { constants } from "node:os";
import type { Started as JobControls } from "../../terminal/relay.js";
import { Owner } from "../../../native/binding/owner.js";
import { pathText } from "../../../native/binding/raw-path.js";
import { listenAt } from "../../../native/binding/unix-socket.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { HOSTING_LIMITS } from "../../protocol/limits.js";
import type { ToClient } from "../../protocol/control/link.js";
import { serveControl } from "../../protocol/control/listener.js";
import type { Ending, FromClient, LiveStatus, RunRequest } from "../../protocol/control/messages.js";
import { liveFolder } from "../../protocol/control/sockets.js";
import type { Started } from "../run/jobs/started.js";
import type { OpenRun } from "../run/run.js";
import type { DetachableRelay } from "./detachable-relay.js";

const { SIGTERM, SIGCONT, SIGHUP, SIGINT, SIGQUIT } = constants.signals;

export interface Hosting {
  /** Whether the daemon started this monitor, as `cellward ps` shows it. */
  readonly kind: "daemon" | "process";
  /** Present where the monitor can go on without the run's caller. */
  readonly detachable?: DetachableRelay;
}

export class LiveRun implements Disposable {
  /** Why Cellward ended the run, if it did. */
  ending: Ending | undefined;
  /** Set by `cellward export --to`, which opens its destination in this process. */
  usedOtherWorkspace = false;
  /** Settles when the run is closed. */
  readonly closed: Promise<void>;
  /** Settles if a run that was told to end is still there long after. */
  readonly overdue: Promise<void>;
  readonly #interruption = new AbortController();
  /** Aborted once the caller wants the run to end, and so will not wait for a last question. */
  readonly interrupted: AbortSignal = this.#interruption.signal;
  readonly #owner: Owner;
  readonly #began = new Date().toISOString();
  readonly #deadlines: NodeJS.Timeout[] = [];
  #job: JobControls | undefined;
  /** After that, a slow reader or an export is not timed. */
  #programEnded = false;
  #paused = false;
  /** By Ctrl-Z at its terminal. */
  #suspended = false;
  #giveUp = (): void => {};

  constructor(
    readonly run: OpenRun,
    readonly request: RunRequest,
    private readonly host: Hosting,
  ) {
    using owner = new Owner();
    this.closed = new Promise((resolve) => owner.defer(resolve));
    this.overdue = new Promise((resolve) => (this.#giveUp = resolve));
    const file = `${liveFolder(run.folders)}/${run.id}`;
    mkdirSync(liveFolder(run.folders), { recursive: true, mode: 0o700 });
    const listener = owner.own(listenAt(file));
    owner.defer(() => rmSync(file, { force: true }));
    owner.own(serveControl(listener, (opening, link) => this.#handleOrder(opening, link)));
    const clock = setInterval(() => this.check(), HOSTING_LIMITS.sampleMs).unref();
    owner.defer(() => [clock, ...this.#deadlines].forEach(clearTimeout));
    this.#owner = owner.move();
  }

  /** Gives the controls for the run's terminal. */
  controlsFor(job: Started): JobControls {
    this.#job = job;
    const ended = (): void => {
      this.#programEnded = true;
    };
    job.exited.then(ended, ended);
    if (this.#paused) this.#freeze();
    if (this.ending) job.signal(SIGTERM);
    return {
      signal: (number) => {
        // Many programs take Ctrl-C and go on.
        const endings = this.#programEnded ? [SIGTERM, SIGHUP, SIGINT, SIGQUIT] : [SIGTERM, SIGHUP];
        if (endings.includes(number)) this.#interruption.abort();
        job.signal(number);
      },
      // A pause stops the program too, and that is no reason to suspend its caller.
      onStopped: (callback) => job.onStopped(() => this.#paused || callback()),
      freeze: (frozen) => {
        if (this.#suspended === frozen) return;
        this.#suspended = frozen;
        this.#freeze();
      },
    };
  }

  check(): void {
    if (this.ending || this.run.ended.aborted) return;
    try {
      const breach = this.run.meter.check(this.#paused || this.#suspended || this.run.approvals.waiting > 0);
      // A time limit leaves time to save work. A run that is using up the disk gets none.
      if (breach && breach.limit !== "time") this.end(breach, 0);
      else if (breach && !this.#programEnded) this.end(breach, HOSTING_LIMITS.stopGraceMs);
    } catch (cause) {
      this.run.abort(new Error(`the run's limits cannot be checked: ${messageOf(cause)}`, { cause }));
    }
  }

  stop(cause: string, graceMs: number = HOSTING_LIMITS.stopGraceMs): void {
    this.end({ cause, code: 128 + SIGTERM }, graceMs);
  }

  /** The program gets SIGTERM, and after `graceMs` every cell is killed. */
  end(ending: Ending, graceMs: number): void {
    if (!this.ending) {
      this.ending = ending;
      this.#record("stop", ending.cause);
      this.run.tell(`ending the run: ${ending.cause}`);
    }
    this.#interruption.abort();
    this.#freeze();
    for (const signal of [SIGTERM, SIGCONT]) this.#job?.signal(signal);
    const kill = (): void => this.run.abort(new CellwardError("cancelled", `the run was ended: ${ending.cause}`));
    if (graceMs === 0 || !this.#job) kill();
    this.#deadlines.push(setTimeout(kill, graceMs), setTimeout(this.#giveUp, graceMs + HOSTING_LIMITS.teardownMs));
  }

  async status(): Promise<LiveStatus> {
    const { limitsInForce } = await import("./limits-in-force.js");
    const { run, request, host } = this;
    const { requests, outputBytes } = run.meter;
    return {
      id: run.id,
      state: this.ending ? "stopping" : this.#paused || this.#suspended ? "paused" : "running",
      workspace: pathText(run.workspace),
      origin: request.throwaway && request.workspace,
      command: run.command,
      started: this.#began,
      pid: process.pid,
      host: host.kind,
      detached: host.detachable?.detached ?? false,
      cells: [...run.cells].map(({ cell }) => run.witness.scrub(cell.label)),
      waiting: run.approvals.waiting,
      usage: { ...run.meter.usage(), outputBytes, requests },
      limits: limitsInForce(run.policy),
    };
  }

  async #handleOrder(order: FromClient, link: ToClient): Promise<void> {
    const done = (result?: unknown): void => link.send({ kind: "done", code: 0, result });
    const { run, request, host } = this;
    switch (order.kind) {
      case "status":
        return done(await this.status());
      case "pause":
      case "resume":
        if (this.ending) throw new CellwardError("invalid", "the run is ending");
        return done(this.#pause(order.kind === "pause"));
      case "stop":
        this.stop("`cellward stop`");
        return done(await this.closed);
      case "detach":
      case "attach":
        if (!host.detachable) {
          const remedy = "start it with --detach, or while `cellward serve` runs";
          throw new CellwardError("invalid", `this run's monitor is the command that started it; ${remedy}`);
        }
        return order.kind === "attach"
          ? host.detachable.admit(link, run.id)
          : done(await host.detachable.detach(run.id));
      case "expose": {
        const exposed = await run.loopback.exposed();
        const exposure = { host: order.host, cell: order.cell };
        if (order.close) return done(exposed.close(exposure));
        using person = run.openCell({ label: "cellward expose" });
        return done(await exposed.open(person, exposure));
      }
      case "export": {
        const { exportFiles } = await import("../run/throwaway/export.js");
        if (!request.throwaway) throw new CellwardError("invalid", "this run has no throw-away workspace");
        const tell = (text: string): void => link.send({ kind: "tell", text });
        if (order.to !== undefined) this.usedOtherWorkspace = true;
        const place = order.to === undefined ? {} : { workspace: order.to, startFolder: undefined };
        const to = { ...request, ...place, tell, skipsLimitChecks: true };
        return link.send({ kind: "done", code: (await exportFiles(run, order.patterns, to)) ? 0 : 1 });
      }
      default:
        throw new CellwardError("invalid", "a run takes no such order");
    }
  }

  #pause(paused: boolean): void {
    if (this.#paused === paused) return;
    this.#paused = paused;
    this.#freeze();
    this.#record(paused ? "pause" : "resume");
    this.run.tell(paused ? `paused; \`cellward resume ${this.run.id}\` continues it` : "resumed");
  }

  #freeze(): void {
    const frozen = !this.ending && (this.#paused || this.#suspended);
    this.#job?.freeze(frozen);
    this.run.freeze(frozen);
  }

  /** A log that cannot be written must not keep a run from being stopped. */
  #record(verb: string, cause?: string): void {
    try {
      const subject = { kind: "program", verb, object: `run ${this.run.id}` } as const;
      this.run.audit.record({ cell: "run", outcome: "noted", subject, data: cause });
    } catch (error) {
      this.run.tell(messageOf(error));
    }
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}
