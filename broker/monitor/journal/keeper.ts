// Decides which file contents a run's journal must keep for undo, and saves them by hard link or by copy.
import { statfsSync } from "node:fs";
import { onSameMount, remove } from "../../../native/binding/change.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { SystemError, unless } from "../../../native/binding/errno.js";
import { identityOf, toMs, type Status } from "../../../native/binding/status.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { Quota, type Priority } from "./quota.js";
import { canRead, copiedBytes, Copy, hasReflinks } from "./content.js";
import { GIT_OBJECT } from "../git/journaled-state.js";
import { keptAt, type JournalFile } from "./journal-file.js";
import type { Journaled, Recorder } from "./recorder.js";
import type { Regenerable } from "./regenerable.js";
import type { Name } from "./tree.js";

/** The minimum that a version counts against the quota: even a tiny one takes an inode and a block. */
const MIN_VERSION_BYTES = 16 << 10;

/** A change that is about to destroy a file's content, or may do so. */
export interface ContentAtRisk {
  readonly file: Journaled;
  readonly from: "overwriting" | "appending" | "unlinking";
}

/** A content that should be kept. */
interface Candidate {
  readonly object: Descriptor;
  readonly status: Status;
  readonly priority: Priority;
  /** It is what the file held before the run. */
  readonly isFirst: boolean;
  readonly isLastName: boolean;
  /** How much of the quota a copy would take. */
  readonly bytes: number;
}

export class Keeper {
  readonly #quota: Quota;
  /** Names that another process created during the run, and whose content has been kept or recorded as lost. */
  readonly #recordedForeign = new WeakSet<Name>();
  /** Background copies in progress, by the file's device and inode. */
  readonly #copying = new Map<string, Promise<void>>();
  /** Files whose content a person has agreed to lose, by device and inode. */
  readonly #mayBeLost = new Set<string>();
  readonly #evicted = new Set<number>();
  readonly #user = process.geteuid?.();
  #hasReflinks: boolean | undefined;
  #isClosed = false;

  constructor(
    private readonly recorder: Recorder,
    private readonly open: () => JournalFile,
    private readonly regenerable: Regenerable,
    maxBytes: number,
  ) {
    // An eviction needs no journal entry: a reader sees that the kept file is missing.
    this.#quota = new Quota(maxBytes, (number) => {
      unless(["ENOENT"], () => remove(keptAt(open().folder, number), false));
      this.#evicted.add(number);
    });
  }

  wasEvicted(number: number | undefined): boolean {
    return number !== undefined && this.#evicted.has(number);
  }

  get isCopying(): boolean {
    return this.#copying.size > 0;
  }

  canKeepAtOnce({ file: { status } }: ContentAtRisk): boolean {
    if (status?.type !== "file") return true;
    return !isLarge(status) && status.uid === this.#user && this.#quota.fits("essential", status.size);
  }

  /** If the content must be kept but cannot be, returns the reason. The change then needs a person's approval. */
  whyCannotKeep(atRisk: ContentAtRisk): string | undefined {
    if (this.canKeepAtOnce(atRisk)) return undefined;
    const candidate = this.#candidateFor(atRisk);
    return candidate?.priority === "essential" && !this.#canLink(atRisk.file, candidate)
      ? this.#whyNoCopy(candidate)
      : undefined;
  }

  /** Call when a person has approved the next change of this file although its content cannot be kept. */
  allowLoss({ status }: Journaled): void {
    if (status) this.#mayBeLost.add(identityOf(status));
  }

  /** Copies a large file in the background before it is changed, so that other requests are served meanwhile. */
  copyAhead(atRisk: ContentAtRisk): Promise<void> | undefined {
    const { file } = atRisk;
    if (file.status?.type !== "file" || !isLarge(file.status)) return undefined;
    const identity = identityOf(file.status);
    if (this.#copying.has(identity)) return this.#copying.get(identity);
    const candidate = this.#candidateFor(atRisk);
    if (!candidate || this.#canLink(file, candidate) || this.#whyNoCopy(candidate)) return undefined;
    const copying = this.#copyInBackground(file, candidate).finally(() => this.#copying.delete(identity));
    this.#copying.set(identity, copying);
    return copying;
  }

  /**
   * Call just before the change. If the content was kept by a hard link, returns the link's number. The caller must
   * remove that link if the change fails.
   */
  keep(atRisk: ContentAtRisk): number | undefined {
    const { file } = atRisk;
    const candidate = this.#candidateFor(atRisk);
    if (!candidate) return undefined;
    const journal = this.open();
    this.recorder.find(file);
    const linked = candidate.isLastName ? this.#link(journal, candidate) : undefined;
    if (linked !== undefined || candidate.priority === "regenerableVersion") return linked;
    if (this.#whyNoCopy(candidate)) this.#recordLoss(file, candidate);
    else this.#copy(journal, file, candidate);
    return undefined;
  }

  close(): void {
    this.#isClosed = true;
  }

  #candidateFor({ file, from }: ContentAtRisk): Candidate | undefined {
    const { object, status, path } = file;
    if (!object || status?.type !== "file") return undefined;
    // Opening may write a new undo point, which resets what `seen` returns below.
    this.open();
    const name = this.recorder.tree.at(path);
    const seen = this.recorder.seen(path);
    const isLastName = from === "unlinking" && status.links === 1;
    const isRegenerable = (): boolean => this.regenerable.has(name.origin?.path ?? path);
    if (!seen?.isContentRecorded) {
      const isFirst = this.#isUnkept(name);
      const priority = isRegenerable() ? "regenerable" : isFirst ? "essential" : "version";
      const bytes = isFirst && this.#isReflinked(file, status) ? 0 : costOf(status, priority);
      return { object, status, priority, isFirst, isLastName, bytes };
    }
    // Keep a git object even if the run wrote it: a commit that the user made meanwhile may refer to it.
    const isObject = isLastName && GIT_OBJECT.test(path);
    if (!isObject) {
      if (toMs(status.changedNs) <= seen.safeUntilMs || status.size === 0 || from === "appending") return undefined;
      if (from === "unlinking" ? !isLastName : seen.versionBytes > STORE_LIMITS.journalVersionsBytes) return undefined;
      if (isRegenerable()) {
        // Keep only what a person may have edited by hand, and only by a link. Even links would slow down the removal
        // of a dependency folder, with its many files.
        if (isLarge(status) || this.regenerable.isDependency(path)) return undefined;
        const bytes = costOf(status, "version");
        const linkOnly = { object, status, priority: "regenerableVersion", isFirst: false, isLastName, bytes } as const;
        return this.#canLink(file, linkOnly) ? linkOnly : undefined;
      }
    }
    return { object, status, priority: "version", isFirst: false, isLastName, bytes: costOf(status, "version") };
  }

  #isUnkept(name: Name): boolean {
    const { original, origin, isForeign } = name;
    if (original) return original.kept === undefined && !original.lost;
    return origin !== undefined || (isForeign === true && !this.#recordedForeign.has(name));
  }

  #canLink({ parent }: Journaled, { isLastName, status }: Candidate): boolean {
    // The kernel refuses a link to most files of other users.
    return isLastName && status.uid === this.#user && !!parent && onSameMount(parent, this.open().folder);
  }

  /** Whether a copy would be a reflink. That is not charged: it takes no more space than the run then writes itself. */
  #isReflinked({ parent }: Journaled, status: Status): boolean {
    const { folder } = this.open();
    return isLarge(status) && !!parent && onSameMount(parent, folder) && (this.#hasReflinks ??= hasReflinks(folder));
  }

  #whyNoCopy({ object, status, priority, bytes }: Candidate): string | undefined {
    if (!canRead(object, status)) return "it cannot be read";
    if (!this.#quota.fits(priority, bytes))
      return `its ${bytes} bytes do not fit into the run's ${this.#quota.maxBytes} ([undo] max_size)`;
    if (bytes <= STORE_LIMITS.journalChunkBytes) return undefined;
    const { bavail, bsize } = statfsSync(this.open().folder.magicLink);
    return bytes < bavail * bsize ? undefined : "the disk of Cellward's state folder has no room for it";
  }

  /**
   * A link to content from before the run is not charged, because that space was already in use. A link to content that
   * the run wrote is, because the space would otherwise be freed now.
   */
  #link(journal: JournalFile, candidate: Candidate): number | undefined {
    const bytes = candidate.isFirst ? 0 : candidate.bytes;
    if (!candidate.isFirst && !this.#quota.fits(candidate.priority, bytes)) return undefined;
    const number = this.recorder.keepByLink(journal, candidate.object);
    if (number === undefined || candidate.isFirst) return number;
    this.#quota.spend(candidate.priority, bytes);
    this.#quota.register(candidate.priority, bytes, number);
    return number;
  }

  #copy(journal: JournalFile, file: Journaled, candidate: Candidate): void {
    this.#quota.spend(candidate.priority, candidate.bytes);
    try {
      this.#onKept(file, candidate, this.recorder.keepByCopy(journal, file, candidate.object));
    } catch (error) {
      this.#quota.refund(candidate.bytes);
      throw error;
    }
  }

  async #copyInBackground(file: Journaled, candidate: Candidate): Promise<void> {
    using copy = new Copy(candidate.object, this.open().folder);
    this.recorder.find(file);
    const name = this.recorder.tree.at(file.path);
    this.#quota.spend(candidate.priority, candidate.bytes);
    try {
      await copy.fillAsync(() => !this.#isClosed);
      const journal = this.open();
      // The file may have been renamed during the copy. If it was removed, the request that removed it has kept it.
      const path = this.recorder.tree.pathOf(name);
      if (path === undefined) return this.#quota.refund(candidate.bytes);
      const now = { path, object: candidate.object, status: candidate.status };
      this.#onKept(now, candidate, this.recorder.keep(journal, now, copy));
    } catch (error) {
      this.#quota.refund(candidate.bytes);
      throw error;
    }
  }

  #onKept(file: Journaled, candidate: Candidate, number: number): void {
    const { bytes } = candidate;
    this.#quota.register(candidate.priority, bytes, number);
    const seen = this.recorder.find(file);
    if (seen?.isContentRecorded) seen.versionBytes += bytes;
    this.#markRecorded(file, candidate);
  }

  #recordLoss(file: Journaled, candidate: Candidate): void {
    if (candidate.priority === "essential" && !this.#mayBeLost.delete(identityOf(candidate.status)))
      throw new SystemError("EDQUOT");
    if (!this.recorder.find(file)?.isContentRecorded) this.recorder.note(["lost", file.path]);
    this.#markRecorded(file, candidate);
  }

  #markRecorded(file: Journaled, { status }: Candidate): void {
    const seen = this.recorder.find(file);
    if (seen) {
      seen.isContentRecorded = true;
      seen.safeUntilMs = toMs(status.changedNs);
    }
    const name = this.recorder.tree.at(file.path);
    if (name.isForeign) this.#recordedForeign.add(name);
  }
}

function costOf(status: Status, priority: Priority): number {
  return Math.max(copiedBytes(status), priority === "version" ? MIN_VERSION_BYTES : 0);
}

function isLarge(status: Status): boolean {
  return copiedBytes(status) > STORE_LIMITS.journalChunkBytes;
}
