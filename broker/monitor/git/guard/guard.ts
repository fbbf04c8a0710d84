// The git guard keeps unapproved protected files out of indexes and local branches, from where the user's next checkout
// or reset would write them. This file schedules the checks. A repository is checked soon after a cell changes it,
// because the user may run git during a long session, and again when the run ends.
import type { Cell } from "../../context.js";
import { messageOf } from "../../../protocol/errors.js";
import { GIT_GUARD_LIMITS, STAGING_LIMITS } from "../../../protocol/limits.js";
import { gitRows } from "./summary.js";
import type { GuardShared, GuardState } from "./context.js";
import { Overwritten } from "./overwritten.js";
import { GitWatch } from "./watch/git-watch.js";
import type { WatchedRepository } from "./watch/watched-repository.js";

interface Progress {
  /** The version of the repository (see `versionOf`) that last passed a check. */
  checked?: string;
  /** The version at the last timer tick. */
  seen?: string;
  /** For how many ticks a check has been due. */
  ticks: number;
  failures: number;
  error?: unknown;
}

export class GitGuard implements Disposable {
  readonly state: GuardState;
  readonly #progress = new Map<WatchedRepository, Progress>();
  readonly #reported = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  /** The check in progress. Only one runs at a time. */
  #running: Promise<void> | undefined;
  #postponedSince: number | undefined;
  #isEnding = false;
  /** Aborted once no more questions may be asked. */
  readonly #asking = new AbortController();

  /** `server` is the name of the hosted server whose view `cell` has, or empty for the run's own guard. */
  constructor(cell: Cell, server: string, shared: GuardShared) {
    const watch = new GitWatch(cell, server, shared.isThrowaway, () => this.#startTimer());
    const overwritten = new Overwritten(cell);
    this.state = { cell, shared, watch, overwritten, refused: new Set(), kept: new Set(), lookedUp: new Set() };
    if (watch.repositories.length > 0) this.#startTimer();
  }

  /**
   * Checks everything after the program has ended, while a person can still be asked. `signal` cancels the questions.
   */
  async settle(signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) this.#asking.abort();
    signal?.addEventListener("abort", () => this.#asking.abort());
    await this.#checkAll(false);
  }

  /** The final check, when no cell is left. What it cannot finish is left to the next run in this workspace. */
  async finish(): Promise<void> {
    const { watch, shared } = this.state;
    this.#asking.abort();
    await this.#checkAll(true);
    for (const watched of watch.repositories) {
      const { error } = this.#progressOf(watched);
      const text = `${messageOf(error)}: new commits and the index may hold protected files. The next run tries again`;
      if (error === undefined) watched.notes.discard();
      else shared.report.unchecked.set(watched.commonDir, { gitDir: watched.commonDir, text });
    }
  }

  async #checkAll(isLast: boolean): Promise<void> {
    this.#isEnding = true;
    while (this.#running) await this.#running;
    await this.#runExclusively(async () => {
      for (const watched of this.state.watch.repositories) {
        // A write through mmap need not update the mtime, so check again if a cell had a file open. This is cheap: a
        // check that finds nothing new does not run git.
        const mayHaveChanged = isLast && watched.notes.table("open").size > 0;
        if (mayHaveChanged || this.#isDue(watched)) await this.#check(watched, true);
      }
    });
  }

  #startTimer(): void {
    this.#timer ??= setInterval(() => this.#tick(), GIT_GUARD_LIMITS.tickMs).unref();
  }

  #tick(): void {
    const { cell, watch } = this.state;
    if (this.#isEnding || cell.run.ended.aborted) return;
    const ready = watch.repositories.filter((watched) => this.#isReady(watched));
    if (this.#running || ready.length === 0 || this.#isPostponed()) return;
    this.#postponedSince = undefined;
    void this.#runExclusively(async () => {
      for (const watched of ready) {
        // Stay patient with a repository that the run is still creating: the user is not working in it yet.
        const isFinal = !watched.isNew && this.#progressOf(watched).failures >= GIT_GUARD_LIMITS.patientAttempts;
        if (!this.#isEnding) await this.#check(watched, isFinal);
      }
      this.#reportNewFindings();
    });
  }

  /** The question about git's staged files covers its commits too. A cell can pose as git, so this wait is bounded. */
  #isPostponed(): boolean {
    const { shared, cell } = this.state;
    if (shared.undecided === 0) return false;
    this.#postponedSince ??= performance.now();
    const forPersonMs = cell.run.approvals.waiting > 0 ? cell.policy.approvals.timeoutMs : 0;
    return performance.now() - this.#postponedSince < STAGING_LIMITS.guardWaitMs + forPersonMs;
  }

  /** Debounces checks: waits for a pause in the changes, up to a limit, and backs off after each failure. */
  #isReady(watched: WatchedRepository): boolean {
    const progress = this.#progressOf(watched);
    const version = versionOf(watched);
    const isQuiet = version === progress.seen;
    progress.seen = version;
    if (!this.#isDue(watched)) return false;
    progress.ticks++;
    const { busyTicks, patientAttempts } = GIT_GUARD_LIMITS;
    const backoff = 2 ** Math.min(progress.failures, 2 * patientAttempts);
    return progress.ticks >= (isQuiet ? backoff : Math.max(backoff, busyTicks));
  }

  #isDue(watched: WatchedRepository): boolean {
    return this.#progressOf(watched).checked !== versionOf(watched);
  }

  async #check(watched: WatchedRepository, isFinal: boolean): Promise<void> {
    const signal = AbortSignal.any([this.#asking.signal, this.state.cell.run.ended]);
    const progress = this.#progressOf(watched);
    const version = versionOf(watched);
    try {
      // Loaded on demand, because most runs change no repository.
      const { checkRepository } = await import("./check.js");
      await checkRepository(this.state, watched, { isFinal, signal });
      Object.assign(progress, { checked: version, ticks: 0, failures: 0, error: undefined });
    } catch (error) {
      Object.assign(progress, { checked: undefined, ticks: 0, failures: progress.failures + 1, error });
    }
  }

  /** Prints new findings now, because in a long session the summary may be hours away. */
  #reportNewFindings(): void {
    const { run } = this.state.cell;
    for (const [label, text] of this.#isEnding ? [] : gitRows(run.workspace, this.state.shared.report)) {
      if (!this.#reported.has(text)) run.quarantine.tellIfAllowed(run.witness.scrub(`${label}: ${text}`));
      this.#reported.add(text);
    }
  }

  #runExclusively(work: () => Promise<void>): Promise<void> {
    return (this.#running = work().finally(() => (this.#running = undefined)));
  }

  #progressOf(watched: WatchedRepository): Progress {
    const progress = this.#progress.get(watched) ?? { ticks: 0, failures: 0 };
    this.#progress.set(watched, progress);
    return progress;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.state.watch[Symbol.dispose]();
  }
}

function versionOf(watched: WatchedRepository): string {
  return `${watched.changes} ${watched.openFilesVersion()}`;
}
