// Remembers the contents that protected files in the work tree had during the run. Each was the user's or was approved,
// so git may store it without another question.
import { readContent, readLink } from "../../../../native/binding/open.js";
import { pathBytes, type RawPath } from "../../../../native/binding/raw-path.js";
import { HASH_LENGTHS, hashesOf, objectHash } from "../../../../policy/git/hash.js";
import type { Cell } from "../../context.js";
import type { Journaled } from "../../journal/journal.js";
import { MODE } from "../../files/change/change.js";
import { decideTouch } from "../../files/change/touch-rules.js";
import { gitModeOf, type Version } from "../own-branches/versions.js";
import { existsIn } from "../places.js";
import { GIT_GUARD_LIMITS, LIMITS } from "../../../protocol/limits.js";

/** Each mode and hash under which git may store this file. */
export function blobsOf({ object, status }: Journaled): string[] {
  if (!object || !status || status.size > LIMITS.wholeFileBytes) return [];
  if (status.type === "symlink")
    return HASH_LENGTHS.map((length) => `120000 ${objectHash("blob", pathBytes(readLink(object)), length)}`);
  if (status.type !== "file") return [];
  const modes = status.mode & MODE.EXECUTE ? ["100644", "100755"] : ["100644"];
  return hashesOf(readContent(object)).flatMap((hash) => modes.map((mode) => `${mode} ${hash}`));
}

/**
 * The blobs that the run has overwritten or removed. Held in memory, because the journal may be switched off or full.
 */
export class Overwritten {
  readonly #blobs = new Map<RawPath, Set<string>>();
  #keptBytes = 0;
  /** Until a protected file is changed with leave, it can only have had harmless changes. */
  #isNeeded = false;

  constructor(private readonly cell: Cell) {}

  has(path: RawPath, blob: string): boolean {
    return this.#blobs.get(path)?.has(blob) ?? false;
  }

  /** Call before a protected file changes with leave. `versions` were accepted for it without reaching the disk. */
  accept(path: RawPath, versions: readonly Version[]): void {
    this.#isNeeded = true;
    for (const version of versions)
      this.#add(
        path,
        hashesOf(version.content).map((hash) => `${gitModeOf(version)} ${hash}`),
      );
  }

  #add(path: RawPath, blobs: readonly string[]): void {
    const known = this.#blobs.get(path) ?? new Set();
    for (const blob of blobs) known.add(blob);
    this.#blobs.set(path, known);
    this.#keptBytes += path.length + blobs.join().length;
  }

  /** Errors are ignored: a content that is not remembered counts as new, which only leads to one more question. */
  remember(file: Journaled): void {
    const { cell } = this;
    const { path, status } = file;
    if (!this.#isNeeded || !status || path.includes("/.git/")) return;
    if (this.#keptBytes > GIT_GUARD_LIMITS.keptBytes) return;
    try {
      const type = status.type === "symlink" ? "symlink" : "file";
      const isUnprotected =
        decideTouch(cell, { how: "arrive", path, type, exists: existsIn(cell.view) }).effect === "allow";
      if (isUnprotected && !cell.survey.suspects.has(path)) return;
      this.#add(path, blobsOf(file));
    } catch {
      return;
    }
  }
}
