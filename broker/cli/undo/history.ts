// A run's journal, read from one of its undo points and compared with the file system. The run may still be live.
import { existsSync, readdirSync, statSync } from "node:fs";
import path from "node:path";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import { beneath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { toMs, type Status } from "../../../native/binding/status.js";
import { changesOf, type Change } from "../../monitor/journal/changes.js";
import type { Entry, GitMove, UndoPoint } from "../../monitor/journal/entries.js";
import { GitState } from "../../monitor/git/journaled-state.js";
import {
  parseEntries,
  readEntries,
  applyEntry,
  withoutUnperformedStep,
  type Entries,
} from "../../monitor/journal/read.js";
import { displacedBy, Tree, type Name, type Original } from "../../monitor/journal/tree.js";
import { CellwardError } from "../../protocol/errors.js";
import { requireFormat } from "../../protocol/formats.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { withBackupsAsEdits } from "./backups.js";
import { Disk, sameContent } from "./disk.js";
import { fromFormat1 } from "./format-1.js";
import { Stamps } from "./stamps.js";

/** An undo point: the start of a command that changed something, or the start of an undo. */
export interface Point {
  /** Counted from 1. */
  readonly number: number;
  readonly time: number;
  readonly command?: string;
  readonly undo?: UndoPoint;
}

/** A file content that is kept in the journal's folder. */
export interface KeptVersion {
  readonly number: number;
  readonly path: RawPath;
  /** It was replaced or removed after this point. */
  readonly point: Point;
  /** The file was created during the run, but by a process outside it. */
  readonly isForeign: boolean;
}

export interface PastMove extends GitMove {
  readonly isByUndo: boolean;
}

export interface ReadOptions {
  /** The number of the undo point whose state counts as the start. The default is 1. */
  readonly before?: number;
  /** A live run has lent the journal to undo, so every recorded step is known to have taken place. */
  readonly isHandedOver?: boolean;
  /** Set if the workspace has been renamed. Paths are still given as they were during the run. */
  readonly moved?: { readonly from: RawPath; readonly to: RawPath };
}

export class History implements Disposable {
  /** What happened since the point `before`. */
  readonly tree = new Tree();
  readonly before: number;
  readonly points: Point[] = [];
  /** Covers the whole journal, not just the part since `before`. Some versions have been evicted from its folder. */
  readonly versions: KeptVersion[] = [];
  /** In order, by git directory. */
  readonly gitMoves = new Map<Name, PastMove[]>();
  readonly stamps: Stamps;
  readonly disk: Disk;
  readonly git = new GitState(() => this.disk);
  readonly entries: Omit<Entries, "all">;
  /** The journal's text in the current format, if its file is in an older one. */
  readonly upgraded: string | undefined;
  /** When the run ended. For a live run, this is slightly in the future. */
  readonly end: { readonly time: number; readonly killed?: boolean };
  /** The closing entries that are missing because the run or an undo was killed. */
  readonly unwritten: { readonly end?: Entry; readonly undone?: Entry };
  /** The whole run is undone, and nothing has happened since. */
  undone = false;
  /** The last point is an undo that was interrupted, or could not restore everything. */
  isUndoUnfinished = false;
  /** The time spans in which undos were running. */
  readonly #undoSpans: { readonly since: number; readonly time: number }[] = [];
  /** A change at or after this time was made after the run. */
  readonly #laterFrom: number;

  /** Undefined if the run changed nothing, or if its journal is no longer kept. */
  static read(folder: string, options: ReadOptions = {}): History | undefined {
    return existsSync(`${folder}/entries`) ? new History(folder, options) : undefined;
  }

  private constructor(
    readonly folder: string,
    { before = 1, moved, isHandedOver }: ReadOptions,
  ) {
    this.disk = new Disk(moved);
    try {
      this.before = before;
      const file = `${folder}/entries`;
      const killedAt = Math.ceil(statSync(file).mtimeMs) + 2 * STORE_LIMITS.journalHeartbeatMs;
      const written = readEntries(file);
      const lastPoint = written.all.findLast(({ entry }) => entry[0] === "command" || entry[0] === "undoing");
      const isCertain = isHandedOver && lastPoint?.entry[0] === "command";
      const stored = isCertain ? written : withoutUnperformedStep(written, (at) => this.disk.status(at));
      const first = stored.all[0]?.entry;
      const format = first?.[0] === "begin" && first[1].format;
      if (format === 1) this.upgraded = fromFormat1(folder, stored, killedAt, this.disk);
      else if (first) requireFormat("journal", format, file);
      const { all, ...entries } = this.upgraded === undefined ? stored : parseEntries(this.upgraded, file);
      this.entries = entries;

      const { end, undoingSince } = this.#applyAll(all);
      if (before > Math.max(this.points.length, 1))
        throw new CellwardError("invalid", `the run has no point ${before}; \`cellward undo --list\` shows them`);
      this.end = end ?? { time: killedAt, killed: true };
      const interruptedUndo =
        undoingSince === undefined
          ? undefined
          : { since: undoingSince, time: killedAt, isComplete: false, isUnfinished: true };
      if (interruptedUndo) this.#undoSpans.push(interruptedUndo);
      this.unwritten = {
        end: end ? undefined : ["end", this.end],
        undone: interruptedUndo && ["undone", interruptedUndo],
      };
      // When going back to before an undo, edits that the user made between the run and that undo are part of the
      // target state.
      this.#laterFrom = Math.max(this.end.time, this.point?.time ?? 0);

      const stillKept = new Set(readdirSync(folder));
      for (const original of this.tree.originals)
        if (original.kept !== undefined && !stillKept.has(`${original.kept}`)) original.lost = true;
      this.stamps = new Stamps(path.dirname(folder));
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }

  get point(): Point | undefined {
    return this.points[this.before - 1];
  }

  /**
   * Whether the file was changed after the run, other than by undo. It goes by the ctime, which no program can set, so
   * a cell cannot make its change look like the user's, or the reverse.
   */
  changedLater(status: Status): boolean {
    const changed = toMs(this.stamps.changedNs(status));
    return (
      changed >= this.#laterFrom && !this.#undoSpans.some(({ since, time }) => since <= changed && changed <= time)
    );
  }

  /** The kept content, opened with O_PATH. Undefined if it was never kept or has been evicted. */
  saved({ kept }: Pick<Original, "kept">): Descriptor | undefined {
    if (kept === undefined) return undefined;
    return unless(["ENOENT"], () => openTrusted(rawPath(`${this.folder}/${kept}`), O.PATH));
  }

  differs(file: RawPath, original: Original): boolean {
    using now = unless(["EACCES"], () => this.disk.look(file));
    if (!now?.object || !now.status) return true;
    const { type, mode, gid, modifiedNs, changedNs } = now.status;
    const { before } = original;
    if (type !== before.type || mode !== before.mode || gid !== before.gid) return true;
    if (`${modifiedNs}` !== before.modifiedNs) return true;
    if (original.lost) return `${changedNs}` !== before.changedNs;
    using saved = this.saved(original);
    return saved !== undefined && !sameContent(saved, now.object);
  }

  /**
   * The net changes, sorted by path. Omits added files that no longer exist. With `paths`, only what is or was beneath
   * them.
   */
  changes(paths: readonly RawPath[] = []): Change[] {
    const isGone = (file: RawPath): boolean => unless(["EACCES"], () => !this.disk.status(file)) ?? false;
    const all = changesOf(this.tree, (file, original) => this.differs(file, original));
    return withBackupsAsEdits(all)
      .filter((change) => pathsOf(change).some((one) => isWithin(paths, one)))
      .filter((change) => change.kind !== "added" || !isGone(change.path))
      .sort((a, b) => (a.path < b.path ? -1 : Number(a.path > b.path)));
  }

  [Symbol.dispose](): void {
    this.disk[Symbol.dispose]();
  }

  #applyAll(all: Entries["all"]): { end?: History["end"]; undoingSince?: number } {
    let end: History["end"] | undefined;
    let undoingSince: number | undefined;
    for (const { entry, offset } of all) {
      if (entry[0] === "command" || entry[0] === "undoing") {
        const { time } = entry[1];
        if (undoingSince !== undefined) this.#undoSpans.push({ since: undoingSince, time });
        undoingSince = entry[0] === "undoing" ? time : undefined;
        const cause = entry[0] === "command" ? { command: entry[1].text } : { undo: entry[1] };
        this.points.push({ number: this.points.length + 1, time, ...cause });
        this.undone = false;
        this.isUndoUnfinished = entry[0] === "undoing";
      } else if (entry[0] === "undone") {
        this.#undoSpans.push(entry[1]);
        undoingSince = undefined;
        this.undone = entry[1].isComplete;
        this.isUndoUnfinished = entry[1].isUnfinished === true;
      } else if (entry[0] === "end") end ??= entry[1];
      else this.#applyChange(entry, offset);
    }
    return { end, undoingSince };
  }

  #applyChange(entry: Entry, offset: number): void {
    const point = this.points.at(-1);
    if (!point) return;
    const isInRange = point.number >= this.before;
    const addVersion = (path: RawPath, number: number): void => {
      this.versions.push({ number, path, point, isForeign: isInRange && this.tree.at(path).isForeign === true });
    };
    if (entry[0] === "kept") addVersion(entry[1], entry[2]);
    if (entry[0] === "step" && entry[3]?.kept !== undefined) addVersion(displacedBy(entry[2]), entry[3].kept);
    if (!isInRange) return;
    for (const move of (entry[0] === "git" ? entry[1] : entry[0] === "step" && entry[3]?.git) || []) {
      const gitDir = this.tree.at(move.gitDir);
      const moves = this.gitMoves.get(gitDir) ?? [];
      moves.push({ ...move, isByUndo: point.undo !== undefined });
      this.gitMoves.set(gitDir, moves);
    }
    applyEntry(this.tree, entry, offset);
  }
}

/** The change's path, and the paths that its old and its new file had at the start. */
export function pathsOf({ path, was, now }: Change): RawPath[] {
  return [path, ...[was, now].flatMap((name) => name?.origin?.path ?? [])];
}

/** Whether `file` is at or beneath one of `paths`. An empty list matches everything. */
export function isWithin(paths: readonly RawPath[], file: RawPath | undefined): boolean {
  return file !== undefined && (paths.length === 0 || paths.some((one) => beneath(one, file) !== undefined));
}
