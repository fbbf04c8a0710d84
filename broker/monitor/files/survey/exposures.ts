// A secret file that the host saves during a run can be read until its cover is in place, some milliseconds later.
// Nothing leaves the run in that time. If the file may have been read, the run goes into quarantine.
import { setTimeout as sleep } from "node:timers/promises";
import { Idleness } from "../../../../cell-launcher/spawn/idleness.js";
import { openFilesIn, type OpenFile } from "../../../../cell-launcher/spawn/open-files.js";
import { Owner } from "../../../../native/binding/owner.js";
import { parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { lastingIdentityOf, toMs, type Status } from "../../../../native/binding/status.js";
import { sha256 } from "../../../protocol/digest.js";
import { EXPOSURE_LIMITS } from "../../../protocol/limits.js";
import { isIndexLocked } from "../../git/tracked.js";
import { isExposed, isInView, type CoveredCell } from "./covered-cell.js";
import type { Hidden } from "./hidden.js";
import type { FreshFile, ReadWatcher } from "./read-watcher.js";

export interface HiddenFile {
  readonly path: RawPath;
  readonly status: Status;
  readonly hidden: Hidden;
}

/** The part of the run's quarantine that is used here: it holds back whatever would leave the run. */
export interface OutputHold {
  beforeEachPassage(check: () => void): Disposable;
  waitFor(check: Promise<unknown>): void;
  impose(path: RawPath): void;
}

const POLL_MS = 5;

export class Exposures implements Disposable {
  readonly #cells = new Set<CoveredCell>();
  readonly #idleness = new WeakMap<CoveredCell, Idleness>();
  /** A digest for each file and its secrets that the person was asked about. The same ones are not asked about again. */
  readonly #reported = new Set<string>();
  /** The hidden files that were found before, and so have had a cover or a check. */
  readonly #known = new Set<string>();
  /**
   * Files whose save began while a cell could see them. That cell may read the file, print it and exit before the save
   * ends.
   */
  readonly #begunInView = new WeakSet<FreshFile>();
  /** Settles when every check so far has ended. */
  #checks: Promise<unknown> = Promise.resolve();
  #poll: Promise<void> | undefined;
  #lastEndMs = 0;
  #isClosed = false;

  constructor(
    private readonly quarantine: OutputHold,
    private readonly reads: ReadWatcher,
    /** Handles all pending inotify events. */
    private readonly catchUp: () => void,
  ) {}

  /** From just before the cell's program starts. Dispose of the result while the cell's root is still held. */
  watch(cell: CoveredCell, onFailure: (error: unknown) => void): Disposable {
    const owner = new Owner();
    this.#cells.add(cell);
    owner.defer(() => {
      this.#cells.delete(cell);
      this.#lastEndMs = Date.now();
    });
    owner.own(this.quarantine.beforeEachPassage(this.catchUp));
    const reportingFailure = (act: () => void) => (): void => {
      try {
        act();
      } catch (error) {
        onFailure(error);
      }
    };
    // A program may read the file, print it and end before the monitor has seen the save.
    owner.defer(reportingFailure(this.catchUp));

    const idleness = new Idleness(cell.spawned.root);
    this.#idleness.set(cell, idleness);
    const sample = reportingFailure(() => {
      idleness.sample();
      // Handle earlier saves now, so that they are not judged together with a save that comes after the sample.
      this.catchUp();
    });
    const timer = setInterval(sample, EXPOSURE_LIMITS.sampleMs).unref();
    owner.defer(() => clearInterval(timer));
    return owner;
  }

  /** For a hidden file that the host has not just saved. */
  markKnown({ status }: HiddenFile): void {
    this.#known.add(lastingIdentityOf(status));
  }

  isKnown(status: Status): boolean {
    return this.#known.has(lastingIdentityOf(status));
  }

  /** `names` are all the hidden names that the host has touched, and `files` what is hidden among them. */
  saved(names: Iterable<RawPath>, files: readonly HiddenFile[]): void {
    const seen = [...names].map((path) => ({ path, file: this.reads.at(path), changes: this.reads.at(path)?.changes }));
    const forget = (): void => {
      for (const { path, file, changes } of seen)
        if (this.reads.at(path) === file && file?.changes === changes) this.reads.forget(path);
    };
    const exposed = files.flatMap((file) => {
      const isNew = !this.isKnown(file.status);
      const cells = [...this.#cells].filter((cell) =>
        isNew ? isInView(cell, file.path) : isExposed(cell.spawned, file.path, file.status) !== false,
      );
      this.markKnown(file);
      const fresh = this.reads.at(file.path);
      const wasInView = isNew && fresh !== undefined && this.#begunInView.has(fresh);
      return cells.length > 0 || wasInView ? [{ file, cells, fresh }] : [];
    });
    if (exposed.length === 0) return forget();
    const check = this.#check(exposed).finally(forget);
    this.#checks = Promise.allSettled([this.#checks, check]);
    this.quarantine.waitFor(check);
  }

  /**
   * The host is writing a file that may turn out to be a secret: an editor's temporary file, or one with a hidden name
   * that is visible so far. Nothing leaves until it has been renamed or judged, or a save would long be over. In
   * that last case `onStalled` is called first.
   */
  mayBeSaving(path: RawPath, onStalled?: () => void): void {
    const fresh = this.reads.at(path);
    if (!fresh || ![...this.#cells].some((cell) => isInView(cell, path))) return;
    this.#begunInView.add(fresh);
    const until = performance.now() + EXPOSURE_LIMITS.saveMs;
    const wait = async (): Promise<void> => {
      const isWaiting = (): boolean => !this.#isClosed && this.reads.at(path) === fresh;
      while (isWaiting() && performance.now() < until) await this.#nextPoll();
      if (isWaiting()) onStalled?.();
      await this.#checks;
    };
    this.quarantine.waitFor(wait());
  }

  /** Calls `act` once the saves so far are checked. With no cell to check, that is at once. */
  afterChecks(act: () => void): void {
    if (this.#cells.size === 0) act();
    else this.quarantine.waitFor(this.#checks.then(() => this.#isClosed || act()));
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
  }

  /** Counts the descriptors and mappings through which cells may be able to write the file. */
  writersOf({ inode }: Status): number {
    const files = [...this.#cells].flatMap(({ spawned }) => openFilesIn(spawned.root));
    return files.filter((open) => open.carriesDescriptors || (open.writes && open.inode === inode)).length;
  }

  /** Shared, since unpacking an archive starts a wait for each of its files. */
  #nextPoll(): Promise<void> {
    return (this.#poll ??= sleep(POLL_MS).then(() => {
      this.#poll = undefined;
      if (!this.#isClosed) this.catchUp();
    }));
  }

  #mayHaveBeenRead({ path, status }: HiddenFile, fresh: FreshFile | undefined): boolean {
    // Creating and closing a file start a check each, and the first may have dropped the record when it ended.
    const isSameFile = this.reads.at(path) === fresh || fresh?.isSettled === true;
    const hasAlwaysBeenEmpty = status.size === 0 && fresh?.changes === 1 && isSameFile;
    return !hasAlwaysBeenEmpty && (fresh?.mayHaveBeenRead() ?? true);
  }

  /** inotify does not say who read a file. It was no cell if none has run, or ended, since the file was made. */
  #isNewerThanAllActivity({ status }: HiddenFile, cells: readonly CoveredCell[]): boolean {
    const bornMs = toMs(status.bornNs);
    const isIdle = (cell: CoveredCell): boolean => this.#idleness.get(cell)?.isIdleSince(bornMs) === true;
    return this.#lastEndMs < bornMs && cells.every(isIdle);
  }

  #report({ path, hidden }: HiddenFile): void {
    const secrets = hidden.mask?.fields.map(({ value }) => value);
    const digest = secrets && sha256(JSON.stringify([path, secrets]));
    if (!digest || !this.#reported.has(digest)) this.quarantine.impose(path);
    if (digest) this.#reported.add(digest);
  }

  async #check(exposed: readonly { file: HiddenFile; cells: CoveredCell[]; fresh?: FreshFile }[]): Promise<void> {
    const cells = new Set(exposed.flatMap(({ cells }) => cells));
    await Promise.all([...cells].map((cell) => cell.lay()));
    // In this order: a descriptor that is gone before the listing has left an event by then.
    const open = [...cells].flatMap((cell) => (this.#cells.has(cell) ? openFilesIn(cell.spawned.root) : []));
    if (!this.#isClosed) this.reads.catchUp();
    const suspect = exposed.filter(
      ({ file, fresh, cells }) =>
        isOpen(file, open) || (this.#mayHaveBeenRead(file, fresh) && !this.#isNewerThanAllActivity(file, cells)),
    );
    if (suspect.length === 0) return;
    // A checkout writes its index last. What git tracks is no secret from a cell.
    const until = performance.now() + EXPOSURE_LIMITS.checkoutMs;
    let untracked = suspect.map(({ file }) => file);
    for (let isGitRunning = true; isGitRunning && performance.now() < until;) {
      await sleep(EXPOSURE_LIMITS.saveMs);
      // In this order: git gives up the lock by putting the new index in place.
      isGitRunning = !this.#isClosed && untracked.some(({ path }) => isIndexLocked(parentPath(path)));
      untracked = untracked.filter(({ hidden }) => !hidden.isTrackedNow());
      if (untracked.length === 0) return;
    }
    for (const file of untracked) this.#report(file);
  }
}

/** An earlier version may have been opened and replaced before the monitor ever saw it. */
function isOpen({ path, status }: HiddenFile, open: readonly OpenFile[]): boolean {
  return open.some((one) => one.carriesDescriptors || one.inode === status.inode || one.path === `${path} (deleted)`);
}
