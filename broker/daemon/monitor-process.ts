// The daemon's handle on one monitor process.
import type { ChildProcess } from "node:child_process";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { Link } from "../protocol/control/link.js";
import type { MonitorReport, ParentOrder, ToChildMonitor } from "../protocol/control/parent-messages.js";
import { spawnMonitor } from "../protocol/control/start-monitor.js";
import type { Environment } from "../protocol/folders.js";
import { HOSTING_LIMITS } from "../protocol/limits.js";

type Progress = Extract<MonitorReport, { kind: "taken" | "started" }>;
type LastReport = Extract<MonitorReport, { kind: "returned" | "ended" | "failed" }>;
export type Handing = Extract<ParentOrder, { kind: "host" | "offer" }>;

export class MonitorProcess {
  /** Settles when the monitor has hung up, which it does by exiting, or when it was retired. */
  readonly gone: Promise<void>;
  readonly #child: ChildProcess;
  readonly #link: ToChildMonitor;
  readonly #awaitedReloads: (() => void)[] = [];
  #onReport: (report: Progress | LastReport) => void = () => {};

  constructor(env: Environment) {
    const { socket, child } = spawnMonitor(env);
    this.#child = child;
    this.#link = new Link(socket);
    this.gone = this.#readReports();
  }

  /** Passes a caller's connection, which must stay open until `onProgress` hears `taken`. Gives the run's last report. */
  host(connection: Descriptor, order: Handing, onProgress: (report: Progress) => void): Promise<LastReport> {
    this.#link.send(order, [connection]);
    return new Promise((resolve) => {
      this.#onReport = (report) => {
        if (report.kind === "taken" || report.kind === "started") onProgress(report);
        else resolve(report);
      };
    });
  }

  /** Settles once its run has read the policy again, or the monitor has gone or has taken too long. */
  async reload(): Promise<void> {
    let deadline: NodeJS.Timeout | undefined;
    this.#link.send({ kind: "reload" });
    await new Promise<void>((resolve) => {
      this.#awaitedReloads.push(resolve);
      deadline = setTimeout(resolve, HOSTING_LIMITS.answerMs);
    });
    clearTimeout(deadline);
  }

  stop(cause: string, graceMs: number = HOSTING_LIMITS.stopGraceMs): void {
    this.#link.send({ kind: "stop", cause, graceMs });
    // The monitor itself waits one teardown time for the run's caller, and one for its cells.
    this.#killAfter(graceMs + 3 * HOSTING_LIMITS.teardownMs);
  }

  /** For a monitor that has no run. It exits when the daemon hangs up. */
  retire(): void {
    this.#link[Symbol.dispose]();
    this.#killAfter(2 * HOSTING_LIMITS.teardownMs);
  }

  /** So that a monitor that is stuck or stopped cannot keep the daemon from exiting. */
  #killAfter(delayMs: number): void {
    setTimeout(() => this.#child.kill("SIGKILL"), delayMs).unref();
  }

  async #readReports(): Promise<void> {
    for (let report; (report = await this.#link.next());) {
      if (report.kind === "reloaded") this.#awaitedReloads.shift()?.();
      else this.#onReport(report);
    }
    this.#onReport({ kind: "failed", failure: "monitor-died" });
    for (const resolve of this.#awaitedReloads.splice(0)) resolve();
  }
}
