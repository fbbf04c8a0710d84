// Appends to a journal on disk. A journal is a folder with the file `entries` and one file for each kept content. A
// kept file's name is a number: the offset in `entries` of the entry that refers to it.
//
// Entries are written through a mapping, into room that was reserved by filling it with NULs. No entry contains a NUL,
// so the first one marks the end, also where a kill has cut an entry short. The room is given back on `release`.
import { ftruncateSync, futimesSync, writeSync } from "node:fs";
import { remove, type Slot } from "../../../native/binding/change.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { succeeds, SystemError, unless } from "../../../native/binding/errno.js";
import { Mapping } from "../../../native/binding/mapping.js";
import { O, openBeneath } from "../../../native/binding/open.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { lineOf, type Entry, type Step, type StepNotes } from "./entries.js";

export function keptAt(folder: Descriptor, number: number): Slot {
  return { parent: folder, name: `${number}` as RawPath };
}

export class JournalFile implements Disposable {
  readonly #entries: Descriptor;
  #reserved: Mapping | undefined;

  /** Borrows `folder`. `bytes` is where the next entry goes. */
  constructor(
    readonly folder: Descriptor,
    public bytes = 0,
  ) {
    this.#entries = openBeneath(folder, "entries", O.RDWR | O.CREAT, 0o600);
  }

  write(entry: Entry): void {
    const line = lineOf(entry);
    const reserved = this.#reserved;
    const room = reserved && this.bytes + line.length <= reserved.end ? reserved : this.#reserve(line.length);
    try {
      room.write(this.bytes, line);
    } catch (error) {
      this.release();
      throw error;
    }
    this.bytes += line.length;
  }

  /** Written, and not only allocated, so that a full disk shows here on any file system that overwrites in place. */
  #reserve(needed: number): Mapping {
    const { least, most } = STORE_LIMITS.journalReserveBytes;
    const zeros = Buffer.alloc(Math.max(needed, least, Math.min(this.bytes, most)));
    this.release();
    const written = writeSync(this.#entries.fd, zeros, 0, zeros.length, this.bytes);
    if (written < needed) throw new SystemError("ENOSPC");
    return (this.#reserved = new Mapping(this.#entries, this.bytes, this.bytes + written));
  }

  /** Call before another process may write the journal. */
  release(): void {
    if (this.#reserved) this.truncate(this.bytes);
  }

  /**
   * Writes a step, performs it with `act`, and removes the entry again if that fails. `inode` is what the step's first
   * path refers to before the step.
   */
  step<T>(step: Step, inode: bigint | undefined, act: () => T, notes?: StepNotes): T {
    const start = this.bytes;
    const before = inode?.toString() ?? null;
    try {
      this.write(notes ? ["step", before, step, notes] : ["step", before, step]);
      return act();
    } catch (error) {
      this.#takeBack(start, notes?.kept);
      throw error;
    }
  }

  /**
   * Removes the entries from offset `bytes` on, which also works on a full disk. It also removes the kept file `link`,
   * because a file that stays in the workspace must not have a hard link in the journal.
   */
  truncate(bytes: number, link?: number): void {
    this.#reserved?.[Symbol.dispose]();
    this.#reserved = undefined;
    ftruncateSync(this.#entries.fd, (this.bytes = bytes));
    this.#unlink(link);
  }

  /** Like `truncate`, but keeps the reserved room: git tries to remove each folder that it has changed. */
  #takeBack(bytes: number, link?: number): void {
    const reserved = this.#reserved;
    const clear = (): void => reserved?.write(bytes, "\0".repeat(this.bytes - bytes));
    if (!reserved || bytes < reserved.start || !succeeds(["ENOSPC"], clear)) return this.truncate(bytes, link);
    this.bytes = bytes;
    this.#unlink(link);
  }

  #unlink(link: number | undefined): void {
    if (link !== undefined) unless(["ENOENT"], () => remove(keptAt(this.folder, link), false));
  }

  /** Updates the file's mtime. If the monitor is killed, that time shows when the run ended. */
  heartbeat(): void {
    unless(["EROFS", "EIO", "ENOSPC"], () => futimesSync(this.#entries.fd, new Date(), new Date()));
  }

  [Symbol.dispose](): void {
    using _entries = this.#entries;
    unless(["EROFS", "EIO", "ENOSPC"], () => this.release());
  }
}
