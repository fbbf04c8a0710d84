// Writes journal entries, and applies each to the in-memory `Tree`. Both a run and an undo make their changes through
// this class, so an undo can itself be undone.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { readLink } from "../../../native/binding/open.js";
import { parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import { statusOf, type Status } from "../../../native/binding/status.js";
import { Copy, keepByLink } from "./content.js";
import type { Before, Fact, Step } from "./entries.js";
import type { GitState } from "../git/journaled-state.js";
import { keptAt, type JournalFile } from "./journal-file.js";
import type { Name, Tree } from "./tree.js";

/** What the journal needs of a held file. */
export interface Journaled {
  readonly path: RawPath;
  readonly parent?: Descriptor;
  readonly object?: Descriptor;
  readonly status?: Status;
}

/** What has been recorded about a name since the last undo point. */
export interface RecordedState {
  /** A "touched" entry has been written for it, or none is needed because it was created after the point. */
  isTouched: boolean;
  /** The content that it had at the point has been kept or recorded as lost, or it did not exist then. */
  isContentRecorded: boolean;
  /** Content whose ctime is no later than this need not be kept: it is already kept, or the run itself wrote it. */
  safeUntilMs: number;
  /** How much of the quota has been spent on its later versions. */
  versionBytes: number;
}

export interface RecorderOptions {
  /** Undefined if undo is switched off. */
  open(): JournalFile | undefined;
  isHidden(file: Journaled, name: Name): boolean;
  readonly git: GitState;
}

export class Recorder {
  readonly #seen = new Map<Name, RecordedState>();

  constructor(
    readonly tree: Tree,
    private readonly options: RecorderOptions,
  ) {}

  /** Call at each undo point. Every object is then recorded again the next time it is used. */
  forget(): void {
    this.#seen.clear();
  }

  seen(path: RawPath): RecordedState | undefined {
    return this.#seen.get(this.tree.at(path));
  }

  /** Writes a "found" entry for an object, unless there is one since the last point. Undefined if it does not exist. */
  find(file: Journaled): RecordedState | undefined {
    if (!file.object) return undefined;
    this.options.open();
    const name = this.tree.at(file.path);
    const known = this.#seen.get(name);
    if (known) return known;
    this.note(["found", file.path, this.#describe(file, file.object, name)]);
    const seen = { isTouched: false, isContentRecorded: false, safeUntilMs: 0, versionBytes: 0 };
    this.#seen.set(name, seen);
    return seen;
  }

  touch(file: Journaled): void {
    const seen = this.find(file);
    if (!seen || seen.isTouched) return;
    this.note(["touched", file.path]);
    seen.isTouched = true;
  }

  note(fact: Fact): void {
    this.options.open()?.write(fact);
    this.tree.note(fact);
  }

  /** Copies the file's content into the journal. Returns the number of the kept file. */
  keepByCopy(journal: JournalFile, file: Journaled, object: Descriptor): number {
    using copy = new Copy(object, journal.folder);
    copy.fill();
    return this.keep(journal, file, copy);
  }

  keep(journal: JournalFile, file: Journaled, copy: Copy): number {
    this.find(file);
    const number = journal.bytes;
    copy.name(keptAt(journal.folder, number));
    try {
      this.note(["kept", file.path, number]);
    } catch (error) {
      journal.truncate(number, number);
      throw error;
    }
    return number;
  }

  /**
   * Keeps a file by a hard link, for a step that follows immediately and removes or replaces it. Returns the number of
   * the kept file, or undefined if it cannot be linked.
   */
  keepByLink(journal: JournalFile, object: Descriptor): number | undefined {
    return keepByLink(object, keptAt(journal.folder, journal.bytes)) ? journal.bytes : undefined;
  }

  /**
   * Records `step`, then performs it with `act`. `keep` is called just before the entry is written, and returns the
   * number of the hard link that it made, if any.
   */
  step<T>(step: Step, files: readonly Journaled[], act: () => T, keep?: () => number | undefined): T {
    const journal = this.options.open();
    for (const file of files) {
      if (file.parent) this.find({ path: parentPath(file.path), object: file.parent });
      this.find(file);
    }
    const git = journal && this.options.git.movesOf(step);
    const kept = keep?.();
    const notes = kept !== undefined || git ? { kept, git } : undefined;
    const offset = journal?.bytes;
    const result = journal ? journal.step(step, files[0]?.status?.inode, act, notes) : act();
    this.tree.apply(step, offset, notes);
    if (step[0] === "create" || step[0] === "replace")
      this.#seen.set(this.tree.at(step[1]), {
        isTouched: true,
        isContentRecorded: true,
        safeUntilMs: 0,
        versionBytes: 0,
      });
    return result;
  }

  /** Call before a file is written in place. */
  noteWrite(file: Journaled): void {
    this.touch(file);
    const journal = this.options.open();
    const moves = journal && this.options.git.movesOf(["replace", file.path]);
    if (moves) journal.write(["git", moves]);
  }

  #describe(file: Journaled, object: Descriptor, name: Name): Before {
    const { type, mode, gid, size, links, device, inode, modifiedNs, changedNs } = file.status ?? statusOf(object);
    return {
      type,
      mode,
      gid,
      size,
      links,
      device: `${device}`,
      inode: `${inode}`,
      modifiedNs: `${modifiedNs}`,
      changedNs: `${changedNs}`,
      target: type === "symlink" ? readLink(object) : undefined,
      hidden: type === "file" && (name.original?.before.hidden || this.options.isHidden(file, name)),
    };
  }
}
