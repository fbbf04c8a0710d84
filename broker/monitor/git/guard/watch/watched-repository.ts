// Tracks who put each value into the refs and indexes of one repository. Every write by a cell goes through the
// monitor, so a value that appears in any other way is attributed to the user.
import { joinPath, type RawPath } from "../../../../../native/binding/raw-path.js";
import { lastingIdentityOf, type Status } from "../../../../../native/binding/status.js";
import { statusAt } from "../../host-files.js";
import { indexNamed, PACKED_REFS } from "../../state-files.js";
import { GIT_GUARD_LIMITS } from "../../../../protocol/limits.js";
import { IndexVersions } from "./index-versions.js";
import type { Notes } from "./notes.js";
import {
  hasConflictingValues,
  hashesIn,
  isKept,
  isLocal,
  isWithin,
  packedRefTexts,
  readRefFile,
  walkRefFiles,
  workTreePrefixes,
  type RefTexts,
} from "./refs.js";
import type { CommitList } from "./commit-list.js";

export interface RefListener {
  /** Called with the commits that a cell puts on a local ref for the first time. */
  visited(hashes: readonly string[]): void;
  /** Called when a cell gives a branch another commit. `name` is that of its ref. */
  movedBranch(name: string, commit: string): void;
}

export class WatchedRepository {
  /** Counts the changes, so that a check can tell whether it is out of date. */
  changes = 1;
  /** Until this time, the last scan of all refs is recent enough and is not repeated. */
  #scanValidUntil = 0;

  constructor(
    readonly notes: Notes,
    private readonly unchecked: CommitList,
    private readonly listener: RefListener,
    /** The notes were left by a monitor that was killed. */
    readonly isAbandoned: boolean,
  ) {}

  get commonDir(): RawPath {
    return (this.notes.get("about", "commonDir") ?? "") as RawPath;
  }

  /** It had no commits before the run. */
  get isNew(): boolean {
    return this.notes.table("original").size === 0;
  }

  index(name: string): IndexVersions {
    return new IndexVersions(this.notes, this.commonDir, name);
  }

  /**
   * Call before the run's first change. Trusts every existing ref, except commits that earlier cells left unchecked.
   */
  trustExistingRefs(): void {
    const { notes } = this;
    const { refs, shadowed } = this.#read();
    const unchecked = this.unchecked.read();
    for (const [name, text] of refs) {
      const hashes = hashesIn(name, text);
      if (isLocal(name)) notes.add("original", hashes);
      if (!isKept(name)) notes.add("trusted", isLocal(name) ? hashes : hashes.filter((hash) => !unchecked.has(hash)));
      if (isRestorable(name)) notes.set("good", name, text);
    }
    // A packed value that a loose ref hides has never been checked, and deleting the loose ref would expose it. So
    // treat it as written by a cell.
    for (const [name, text] of shadowed) notes.set("written", `${PACKED_REFS} ${name}`, text);
  }

  /** Reads all refs, and records for each whether the user or a cell gave it its value. */
  scanRefs(): RefTexts {
    const began = performance.now();
    const { refs, byCell } = this.#read();
    const unchecked = this.unchecked.read();
    for (const [name, text] of refs)
      if (byCell.has(name)) this.#attributeToCell(name, text);
      else this.#attributeToUser(name, text, unchecked);
    this.#scanValidUntil = began + (performance.now() - began) * GIT_GUARD_LIMITS.surveySpacing;
    return refs;
  }

  /** Call before a cell changes `name`, which may be a folder. */
  beforeChange(name: string): void {
    const { commonDir } = this;
    const index = indexNamed(name);
    const isFolder = statusAt(joinPath(commonDir, name))?.type === "directory";
    // Record the user's latest commits first, because the cell may be about to build on them.
    if (performance.now() >= this.#scanValidUntil || name === PACKED_REFS) this.scanRefs();
    else if (!index && !isFolder) this.#attributeRefAt(name);
    for (const inner of index ? [index] : this.#indexesWithin(name)) this.index(inner).attributeToUser();
    this.notes.set("about", "changing", name);
    this.notes.save();
  }

  /** Call after the change. `isFreshCopy` means that the file is a new inode, which no cell can have open. */
  afterChange(name: string, isFreshCopy: boolean): void {
    const { commonDir, notes } = this;
    this.changes++;
    const noteOpen = (file: string, status: Status | undefined): void =>
      notes.set("open", file, status && !(isFreshCopy && file === name) ? lastingIdentityOf(status) : undefined);
    const index = indexNamed(name);
    for (const inner of index ? [index] : this.#indexesWithin(name)) {
      noteOpen(inner, statusAt(joinPath(commonDir, inner)));
      this.index(inner).attributeToCell();
    }
    for (const [file, status] of index ? [] : walkRefFiles(commonDir, name)) {
      if (status.type !== "file") continue;
      noteOpen(file, status);
      const text = readRefFile(commonDir, file) ?? "";
      if (file !== PACKED_REFS) this.#attributeToCell(file, text);
      else
        for (const [packed, value] of packedRefTexts(text)) this.#attributeToCell(packed, value, `${file} ${packed}`);
    }
    notes.set("about", "changing", undefined);
    notes.save();
  }

  /**
   * A value that changes whenever a file is written that a cell may have open. Writes to an open descriptor do not go
   * through the monitor, so the guard polls this.
   */
  openFilesVersion(): string {
    return this.notes
      .keys("open")
      .map((name) => statusAt(joinPath(this.commonDir, name))?.changedNs)
      .join();
  }

  #indexesWithin(folder: string): string[] {
    if (!/^(?:worktrees(?:\/[^/]+)?)?$/i.test(folder)) return [];
    const all = workTreePrefixes(this.commonDir).map((prefix) => `${prefix}index`);
    return all.filter((name) => isWithin(folder, name) && statusAt(joinPath(this.commonDir, name)));
  }

  #read(): { refs: RefTexts; shadowed: RefTexts; byCell: Set<string> } {
    const refs: RefTexts = new Map();
    const shadowed: RefTexts = new Map();
    const byCell = new Set<string>();
    // Read packed-refs last. Git packs a ref before it deletes the loose file, so in this order no ref is missed.
    for (const [name, status] of walkRefFiles(this.commonDir)) {
      const text = status.type === "file" ? readRefFile(this.commonDir, name) : undefined;
      if (text === undefined) continue;
      const isOpen = this.#isOpen(name, status);
      if (name !== PACKED_REFS) {
        refs.set(name, text);
        if (isOpen || this.notes.get("written", name) === text) byCell.add(name);
        continue;
      }
      for (const [packed, value] of packedRefTexts(text)) {
        if (refs.has(packed)) shadowed.set(packed, value);
        else if (isOpen || this.notes.get("written", `${name} ${packed}`) === value) byCell.add(packed);
        if (!refs.has(packed)) refs.set(packed, value);
      }
    }
    return { refs, shadowed, byCell };
  }

  #isOpen(name: string, status: Status): boolean {
    return this.notes.get("open", name) === lastingIdentityOf(status);
  }

  #attributeRefAt(name: string): void {
    const status = statusAt(joinPath(this.commonDir, name));
    const text = status && readRefFile(this.commonDir, name);
    if (!status || text === undefined || this.notes.get("written", name) === text) return;
    if (this.#isOpen(name, status)) this.#attributeToCell(name, text);
    else this.#attributeToUser(name, text, isLocal(name) ? new Set() : this.unchecked.read());
  }

  #attributeToCell(name: string, text: string, writtenAs = name): void {
    const { notes } = this;
    const isUsers = (hash: string): boolean => notes.has("trusted", hash) || notes.has("user", hash);
    const hashes = hashesIn(name, text);
    // Packing the refs moves no branch, unless a packed value differs from what the branch had.
    const isMoved =
      /^refs\/heads\//i.test(name) && ![notes.get("written", writtenAs), notes.get("good", name)].includes(text);
    for (const hash of isMoved ? hashes : []) this.listener.movedBranch(name, hash);
    // `git pack-refs` rewrites thousands of values without changing them. Do not record those as a cell's.
    const isOnlyRepacked = writtenAs !== name && !hasConflictingValues(text) && hashes.every(isUsers);
    if (isOnlyRepacked && !name.startsWith("refs/replace/")) return;
    notes.set("written", writtenAs, text);
    const visited = isLocal(name) ? hashes.filter((hash) => !notes.has("visited", hash)) : [];
    if (visited.length > 0) this.listener.visited(visited);
    notes.add("visited", visited);
    notes.add(
      "cell",
      hashes.filter((hash) => !isUsers(hash)),
    );
  }

  #attributeToUser(name: string, text: string, unchecked: ReadonlySet<string>): void {
    const { notes } = this;
    if (isKept(name)) return;
    for (const hash of hashesIn(name, text)) {
      if (notes.has("trusted", hash) || (!isLocal(name) && unchecked.has(hash))) continue;
      // The user may copy a cell's commit to another branch without knowing what it holds, so that does not make it
      // theirs. But if they restore a commit that the guard took off a branch, they do so on purpose.
      if (notes.has("cell", hash) && !(notes.has("kept", hash) && isLocal(name))) return;
      if (name.startsWith("refs/remotes/")) notes.add("trusted", [hash]);
      else if (!notes.has("user", hash)) notes.set("user", hash, `${notes.table("cell").size}`);
    }
    if (isRestorable(name)) notes.set("good", name, text);
  }
}

/** Whether a cell's change to this ref is reverted if it cannot be checked. */
export function isRestorable(name: string): boolean {
  return isLocal(name) || name.startsWith("refs/replace/");
}
