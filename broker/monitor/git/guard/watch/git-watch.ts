// Tracks a run's changes to the refs and indexes of all repositories. It only records: the guard checks them later.
import { beneath, joinPath, type RawPath } from "../../../../../native/binding/raw-path.js";
import { sha256 } from "../../../../protocol/digest.js";
import { LIMITS } from "../../../../protocol/limits.js";
import type { Cell } from "../../../context.js";
import type { JournalEvent } from "../../../journal/journal.js";
import { statusAt } from "../../host-files.js";
import { existsIn, type Exists } from "../../places.js";
import { findRepository } from "../../repository.js";
import { isCommonDir, possibleStatePlaces, type StatePlace } from "../../state-files.js";
import { workTreesOf } from "../../work-trees.js";
import { Notes } from "./notes.js";
import { CommitList } from "./commit-list.js";
import { WatchedRepository, type RefListener } from "./watched-repository.js";

export class GitWatch implements Disposable {
  readonly repositories: WatchedRepository[] = [];
  /** Commits that cells left on tags and remote-tracking refs, and that may contain protected files. */
  readonly unchecked: CommitList;
  /** Commits that cells put on local refs of repositories other than the workspace's, where other rules applied. */
  readonly #madeElsewhere: CommitList;
  readonly #exists: Exists;
  readonly #notesPrefix: string;

  /** Takes over whatever killed monitors left unchecked for the same workspace and `server`. */
  constructor(
    private readonly cell: Cell,
    server: string,
    /** The user runs no git in a throw-away workspace, so its refs and indexes are not followed. */
    private readonly isThrowaway: boolean,
    /** Called after each change to a ref or an index. */
    private readonly onChange: () => void,
  ) {
    const { workspace, folders } = cell.run;
    const pending = `${folders.state}/git-v1/pending`;
    const prefix = `${sha256(`${workspace}\0${server}`).slice(0, 16)}-`;
    this.#exists = existsIn(cell.view);
    this.#notesPrefix = `${pending}/${prefix}`;
    this.unchecked = new CommitList(`${folders.state}/git-v1/unchecked`);
    this.#madeElsewhere = new CommitList(`${folders.state}/git-v1/elsewhere`);
    for (const notes of Notes.abandoned(pending, prefix)) this.repositories.push(this.#watch(notes, true));
  }

  /** The journal calls this before every file change, and calls the returned function after it. */
  changing(event: JournalEvent): (() => void) | undefined {
    const { kind, files } = event;
    const status = files[0]?.status;
    const otherNames = kind === "write" && status && status.links > 1 ? this.cell.survey.hardLinks.namesOf(status) : [];
    const paths = [...files.map(({ path }) => path), ...otherNames];
    const isGuarded = (path: RawPath): boolean =>
      !this.isThrowaway || beneath(this.cell.run.workspace, path) === undefined;
    const movesFolder =
      kind === "rename" && files.some(({ status }) => status?.type === "directory") && paths.some(isGuarded);
    const places = paths.filter(isGuarded).flatMap(possibleStatePlaces);
    if (places.length === 0 && !movesFolder) return undefined;

    // When a small file is renamed into place, `bindState` in the write rules for git's files has it copied first.
    const isFreshCopy = kind === "replace" || (kind === "rename" && (status?.size ?? 0) <= LIMITS.wholeFileBytes);
    const afterwards = [
      ...places.map((place) => this.#changingState(place, isFreshCopy)),
      ...(movesFolder ? [this.#movingFolder(event)] : []),
    ];
    return () => afterwards.forEach((step) => step());
  }

  /** The commits that are trusted in the run's other repositories. They get here by a local clone or fetch. */
  trustedElsewhere(commonDir: RawPath): string[] {
    const known = [...this.cell.survey.repositories.gitDirs, ...this.repositories.map((other) => other.commonDir)];
    const isStrict = this.#usesWorkspaceRules(commonDir);
    return [...new Set([...known, findRepository(this.cell.run.workspace)?.commonDir ?? commonDir])]
      .filter((other) => other !== commonDir && this.#isRepository(other))
      .flatMap((other) =>
        isStrict && !this.#usesWorkspaceRules(other) ? this.#usersTipsIn(other) : this.#trustedIn(other),
      );
  }

  #usersTipsIn(commonDir: RawPath): string[] {
    const tips = this.#watchersOf(commonDir, true).flatMap(({ notes }) => notes.keys("original"));
    const byCells = this.#madeElsewhere.read();
    return tips.filter((hash) => !byCells.has(hash));
  }

  #watch(notes: Notes, isAbandoned: boolean): WatchedRepository {
    const listener: RefListener = {
      visited: (hashes) => {
        if (!this.#usesWorkspaceRules(watched.commonDir)) this.#madeElsewhere.add(hashes);
      },
      movedBranch: (name, commit) => this.cell.run.ownVersions.noteMove(watched.commonDir, name, commit),
    };
    const watched = new WatchedRepository(notes, this.unchecked, listener, isAbandoned);
    return watched;
  }

  #trustedIn(commonDir: RawPath): string[] {
    return this.#watchersOf(commonDir, true).flatMap(({ notes }) => notes.keys("trusted"));
  }

  /**
   * Whether this repository's commits are judged by the workspace's rules. Another repository may lie where nothing is
   * protected, as in `node_modules`, so a cell's commits there are not trusted in the workspace's repository.
   */
  #usesWorkspaceRules(commonDir: RawPath): boolean {
    return workTreesOf(this.cell, commonDir).includes(this.cell.run.workspace);
  }

  #changingState({ commonDir, name }: StatePlace, isFreshCopy: boolean): () => void {
    const wasRepository = this.#isRepository(commonDir);
    if (wasRepository) for (const watched of this.#watchersOf(commonDir, true)) watched.beforeChange(name);
    return () => {
      if (!wasRepository && !this.#isRepository(commonDir)) return;
      // If this change turned the folder into a repository, everything that is already in it counts as changed.
      for (const watched of this.#watchersOf(commonDir, false))
        watched.afterChange(wasRepository ? name : "", isFreshCopy);
      this.onChange();
    };
  }

  #movingFolder({ files }: JournalEvent): () => void {
    const [from, to] = files.map(({ path }) => path) as [RawPath, RawPath];
    const sources = [from, to].filter((end) => this.#isRepository(end));
    const trusted = new Map(sources.map((end) => [end, this.#trustedIn(end)]));
    const strict = sources.filter((end) => this.#usesWorkspaceRules(end));
    const ends = [from, to].map((commonDir) => this.#changingState({ commonDir, name: "" }, false));
    const inodes = [from, to].map((end) => statusAt(end)?.inode);
    return () => {
      const moves: [RawPath, RawPath][] = [[from, to]];
      if (inodes[1] !== undefined && statusAt(from)?.inode === inodes[1]) moves.push([to, from]);
      for (const watched of this.repositories) followRename(watched, moves);
      for (const [source, destination] of moves) {
        if (!this.#isRepository(destination)) continue;
        const keepsTrust = strict.includes(source) || !this.#usesWorkspaceRules(destination);
        for (const { notes } of this.#watchersOf(destination, false))
          notes.add("trusted", keepsTrust ? (trusted.get(source) ?? []) : []);
      }
      ends.forEach((step) => step());
    };
  }

  #isRepository(folder: RawPath): boolean {
    // The `.git` of a linked worktree or a submodule is a file.
    return isCommonDir(folder, this.#exists) && statusAt(folder)?.type === "directory";
  }

  /**
   * The watchers of a repository, creating one if needed. There can be several if killed monitors left theirs.
   * `isUntouched` means that no cell has changed the repository yet, so its existing refs are trusted.
   */
  #watchersOf(commonDir: RawPath, isUntouched: boolean): WatchedRepository[] {
    const known = this.repositories.filter((watched) => watched.commonDir === commonDir);
    if (known.length > 0) return known;
    const watched = this.#watch(Notes.create(this.#notesPrefix), false);
    try {
      watched.notes.set("about", "commonDir", commonDir);
      if (isUntouched) watched.trustExistingRefs();
      watched.notes.save();
    } catch (error) {
      using notes = watched.notes;
      notes.discard();
      throw error;
    }
    this.repositories.push(watched);
    return [watched];
  }

  [Symbol.dispose](): void {
    for (const { notes } of this.repositories) notes[Symbol.dispose]();
  }
}

/** Updates a repository's path if one of its parent folders was renamed. */
function followRename(watched: WatchedRepository, moves: readonly [from: RawPath, to: RawPath][]): void {
  for (const [from, to] of moves) {
    const inside = beneath(from, watched.commonDir);
    if (!inside) continue;
    watched.notes.set("about", "commonDir", joinPath(to, inside));
    watched.notes.save();
    watched.changes++;
    return;
  }
}
