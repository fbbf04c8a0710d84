// The monitors that have no run: one spare that has never had one, and a few that wait for their workspace's next.
import type { Environment } from "../protocol/folders.js";
import { HOSTING_LIMITS } from "../protocol/limits.js";
import { MonitorProcess } from "./monitor-process.js";

/** Monitors that wait for another run in their workspace. */
const KEPT_MONITORS = 4;

/** The runs that a monitor may have. */
export interface Binding {
  /** See `workspaceKey`. */
  readonly key: string;
  /** As its last run named it. */
  readonly workspace: string;
}

interface Kept extends Binding {
  readonly monitor: MonitorProcess;
  readonly expiry: NodeJS.Timeout;
}

/** `binding` is absent for a monitor that has had no run. */
export interface Taken {
  readonly monitor: MonitorProcess;
  readonly binding?: Binding;
}

export class MonitorPool implements Disposable {
  #spare: MonitorProcess | undefined;
  #spareTimer: NodeJS.Timeout | undefined;
  /** Oldest first. */
  #kept: Kept[] = [];
  #closed = false;

  /** `env` is the environment of the monitors' processes. */
  constructor(private readonly env: Environment) {}

  /** A monitor that has served only `key`, or nothing yet. Throws if no process can be started. */
  take(key: string): Taken {
    return this.#take(this.#kept.findLast((kept) => kept.key === key));
  }

  /** For a run whose workspace is not known yet: the monitor of the nearest one that holds `folder`, if there is one. */
  takeNear(folder: string): Taken {
    const around = this.#kept.filter(({ workspace }) => `${folder}/`.startsWith(`${workspace}/`));
    return this.#take(around.sort((a, b) => a.workspace.length - b.workspace.length).at(-1));
  }

  #take(kept: Kept | undefined): Taken {
    const monitor = kept?.monitor ?? this.#spare ?? this.#start();
    this.#forget(monitor);
    return { monitor, binding: kept && { key: kept.key, workspace: kept.workspace } };
  }

  /** For a monitor that got no run after all. */
  giveBack({ monitor, binding }: Taken): void {
    if (binding) this.keep(monitor, binding);
    else if (this.#spare || this.#closed) monitor.retire();
    else this.#spare = monitor;
  }

  /**
   * Starts a spare once no run has begun or ended for a while. Loading one takes as much processor time as several
   * runs, and those that follow each other need none.
   */
  ensureSpareWhenQuiet(): void {
    clearTimeout(this.#spareTimer);
    if (!this.#spare) this.#spareTimer = setTimeout(() => this.ensureSpare(), HOSTING_LIMITS.spareAfterMs).unref();
  }

  /** Only runs call for a new spare, and not the death of the last, so a broken installation causes no loop. */
  ensureSpare(): void {
    if (this.#closed) return;
    try {
      this.#spare ??= this.#start();
    } catch {
      // `take` tries again, and its caller reports the failure.
    }
  }

  keep(monitor: MonitorProcess, binding: Binding): void {
    if (this.#closed) return monitor.retire();
    this.#kept.push({ monitor, ...binding, expiry: setTimeout(() => this.#retire(monitor), HOSTING_LIMITS.keptMs) });
    if (this.#kept.length <= KEPT_MONITORS) return;
    // Parallel runs in one workspace should not push out the only scan of another.
    const hasNewer = (one: Kept): boolean => this.#kept.findLast((other) => other.key === one.key) !== one;
    const surplus = this.#kept.find(hasNewer) ?? this.#kept[0];
    if (surplus) this.#retire(surplus.monitor);
  }

  retireKept(): void {
    for (const { monitor } of this.#kept) this.#retire(monitor);
  }

  #start(): MonitorProcess {
    const monitor = new MonitorProcess(this.env);
    void monitor.gone.then(() => this.#forget(monitor));
    return monitor;
  }

  #retire(monitor: MonitorProcess): void {
    this.#forget(monitor);
    monitor.retire();
  }

  #forget(monitor: MonitorProcess): void {
    if (this.#spare === monitor) this.#spare = undefined;
    clearTimeout(this.#kept.find((kept) => kept.monitor === monitor)?.expiry);
    this.#kept = this.#kept.filter((kept) => kept.monitor !== monitor);
  }

  [Symbol.dispose](): void {
    this.#closed = true;
    this.retireKept();
    if (this.#spare) this.#retire(this.#spare);
  }
}
