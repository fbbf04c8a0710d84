// The changes to protected files that one cell believes it has made, and that the host has not seen. This file keeps
// them, and has them decided. staged-calls.ts adds to them, and timing.ts says when their time has come.
import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { STAGING_LIMITS } from "../../../protocol/limits.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { Cell } from "../../context.js";
import { Refusal } from "../../refusal.js";
import { reportFault } from "../report-fault.js";
import { decideEntries, type Snapshot } from "./decide.js";
import { isChanged, isUndecided, newEntry, type Author, type Entry } from "./entry.js";
import { StagedMounts } from "./mounts.js";
import { StagedFile, type StagedContent } from "./staged-file.js";

export interface DecideOptions {
  readonly signal?: AbortSignal;
  /** The authors have ended, so git no longer needs to see the very inodes that it wrote. */
  readonly isFinal?: boolean;
}

export class Stage implements Disposable {
  readonly entries = new Map<RawPath, Entry>();
  readonly mounts: StagedMounts;

  constructor(
    readonly cell: Cell,
    private readonly spawned: SpawnedCell,
  ) {
    this.mounts = new StagedMounts(cell, spawned);
  }

  /**
   * Lets `author` change the entries of these paths. If `work` fails, none is left half made: an entry without a file
   * would stand for a removal.
   */
  async edit<T>(paths: readonly RawPath[], author: Author, work: (...entries: Entry[]) => Promise<T>): Promise<T> {
    if (this.entries.size + paths.length > STAGING_LIMITS.files) throw new SystemError("EMFILE");
    const entries = paths.map((path) => this.claim(this.entries.get(path) ?? newEntry(path, author), author));
    const files = entries.map(({ file }) => file);
    for (const entry of entries) this.entries.set(entry.path, entry);
    return this.#exclusively(entries, async () => {
      try {
        return await work(...entries);
      } catch (error) {
        await this.#drop(entries.filter(({ file }, at) => !file || file !== files[at]));
        throw error;
      }
    });
  }

  claim(entry: Entry, author: Author): Entry {
    if (author.isGit) entry.guardWaits ??= this.cell.run.gitGuard.postpone();
    return Object.assign(entry, { author, isHeld: false, idleSince: undefined });
  }

  /** The cell puts something at `path`, so it no longer means to remove the folders that lead there. */
  keepFoldersAbove(path: RawPath): void {
    for (const entry of this.entries.values())
      if (entry.isFolder && !entry.busy && beneath(entry.path, path)) this.#forget(entry);
  }

  newFile(initial: StagedContent): StagedFile {
    return new StagedFile(this.spawned.root, initial);
  }

  /** Until `work` has settled, other calls that name these entries wait. */
  async #exclusively<T>(entries: readonly Entry[], work: () => Promise<T>): Promise<T> {
    const result = withoutCapabilities(work);
    const busy = Promise.allSettled([result]).then(() => {
      for (const entry of entries) if (entry.busy === busy) entry.busy = undefined;
    });
    for (const entry of entries) entry.busy = busy;
    await busy;
    return result;
  }

  /** Forgets entries without deciding them. */
  drop(entries: readonly Entry[]): Promise<void> {
    return this.#exclusively(entries, () => this.#drop(entries));
  }

  async #drop(entries: readonly Entry[]): Promise<void> {
    try {
      await this.mounts.withdraw(entries);
    } finally {
      for (const entry of entries) this.#forget(entry);
    }
  }

  /** Rejects with the first failure, once all of `wanted` have been decided. */
  async decide(wanted: readonly Entry[], options: DecideOptions = {}): Promise<void> {
    for (let busy; (busy = wanted.find((entry) => entry.busy)?.busy);) await busy;
    const entries = wanted.filter((entry) => this.entries.get(entry.path) === entry);
    if (entries.length > 0) await this.#exclusively(entries, () => this.#decide(entries, options));
  }

  async #decide(entries: readonly Entry[], { signal, isFinal }: DecideOptions): Promise<void> {
    const failures = new Map<Entry, unknown>();
    // Looked at first: a file that is closed after it has been read may have more by then.
    const open = entries.filter(({ file }) => file && (file.hasWriters() ?? !isFinal));
    const snapshots = entries.flatMap((entry): Snapshot[] => {
      try {
        const now = entry.file?.read();
        return !now || isChanged(entry, now) ? [{ entry, now }] : [];
      } catch (error) {
        failures.set(entry, error);
        return [];
      }
    });
    try {
      // No placeholder stays on the host while a person thinks.
      for (const { entry } of snapshots) await this.mounts.removePlaceholder(entry);
      for (const [entry, error] of await decideEntries(this.cell, snapshots, signal)) failures.set(entry, error);
    } catch (error) {
      for (const { entry } of snapshots) failures.set(entry, error);
    }
    // The pipeline reports a refusal itself.
    for (const [{ path }, error] of failures)
      if (!(error instanceof Refusal)) reportFault(this.cell, visiblePath(path), error);

    for (const { entry, now } of snapshots) Object.assign(entry, { base: now, replaces: false, earlier: [] });
    const isForGit = (entry: Entry): boolean =>
      entry.author.isGit && !isFinal && !!entry.mounted && !failures.has(entry);
    const kept = entries.filter((entry) => open.includes(entry) || isForGit(entry));
    await this.#settle(entries, kept, failures);
    if (failures.size > 0) throw [...failures.values()][0];
  }

  /** Forgets decided entries. Those that are `kept` are shown again, over the file that has landed. */
  async #settle(entries: readonly Entry[], kept: readonly Entry[], failed: ReadonlyMap<Entry, unknown>): Promise<void> {
    for (const entry of entries) {
      entry.guardWaits?.[Symbol.dispose]();
      Object.assign(entry, { guardWaits: undefined, isHeld: false });
    }
    if (this.cell.ended.aborted) return;
    await this.#drop(entries.filter((entry) => !kept.includes(entry)));
    await this.mounts.withdraw(kept);
    for (const entry of kept) if (!failed.has(entry)) await this.mounts.show(entry);
  }

  #forget(entry: Entry): void {
    if (this.entries.get(entry.path) === entry) this.entries.delete(entry.path);
    entry.guardWaits?.[Symbol.dispose]();
    entry.file?.[Symbol.dispose]();
  }

  /** The cell has ended, and its mounts with it. */
  [Symbol.dispose](): void {
    const { cell } = this;
    const cleaner: Cell = { ...cell, ended: new AbortController().signal };
    for (const entry of this.entries.values()) {
      const isLost = !entry.busy && !entry.isFolder && isUndecided(entry);
      if (isLost)
        cell.run.quarantine.tellIfAllowed(
          `${visiblePath(entry.path)} was not changed: its cell ended before that was decided`,
        );
      // Synchronous, as a rule. A placeholder that stays is in the journal, so `cellward undo` removes it.
      new Promise((resolve) => resolve(this.mounts.removePlaceholder(entry, cleaner))).catch(() => undefined);
      this.#forget(entry);
    }
  }
}
