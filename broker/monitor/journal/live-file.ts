// The journal file of a live run. It is created on first use, so a run that changes nothing leaves no journal.
//
// `cellward undo` can work while the run is live. The monitor then lends it the file: it releases the writer lock and
// makes the run's changes wait. When undo has finished, the monitor takes the lock back and reads what undo appended.
import { mkdirSync, readFileSync } from "node:fs";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { errnoOf, SystemError } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import type { Header } from "./entries.js";
import { JournalFile } from "./journal-file.js";
import { isUndoUnderWay, lock, lockFolder } from "./locks.js";
import { parseEntries, withoutUnperformedStep, type Entries, type StatusAt } from "./read.js";

export interface LiveFileOptions {
  header(): Header;
  /** False while a write is in progress that must finish before undo may start. */
  canLend(): boolean;
  /** Called when the file is taken back, with the entries that undo appended. */
  onReturned(entries: Entries): void;
  readonly statusAt: StatusAt;
}

export class LiveFile implements Disposable {
  readonly #owner = new Owner();
  #file: JournalFile | undefined;
  #isDamaged = false;
  #writerLock: Descriptor | undefined;
  #loan: { readonly over: Promise<void>; end(): void } | undefined;

  constructor(
    private readonly path: string,
    private readonly options: LiveFileOptions,
  ) {}

  /** Undefined if the file has not been created, is lent to undo, or is damaged. */
  get ifOpen(): JournalFile | undefined {
    return this.#loan || this.#isDamaged ? undefined : this.#file;
  }

  /** While the file is lent to undo, a promise that resolves when it has been taken back. Otherwise undefined. */
  get returned(): Promise<void> | undefined {
    return this.#loan?.over;
  }

  open(): JournalFile {
    if (this.#loan) throw new SystemError("EBUSY");
    if (this.#isDamaged) throw new SystemError("EIO");
    const file = (this.#file ??= this.#create());
    if (file.bytes === 0) file.write(["begin", this.options.header()]);
    return file;
  }

  [Symbol.dispose](): void {
    // In this order: the file is cut to its length, which must not happen once an undo may append to it.
    this.#file?.[Symbol.dispose]();
    this.#writerLock?.[Symbol.dispose]();
    this.#owner[Symbol.dispose]();
    this.#loan?.end();
  }

  #create(): JournalFile {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    using owner = new Owner();
    const folder = owner.own(lockFolder(this.path));
    if (!folder) throw new SystemError("EBUSY");
    const file = owner.own(new JournalFile(folder));
    this.#writerLock = lock(folder, "writer");
    if (!this.#writerLock) throw new SystemError("EBUSY");
    const heartbeat = setInterval(() => this.#onHeartbeat(file), STORE_LIMITS.journalHeartbeatMs).unref();
    owner.defer(() => clearInterval(heartbeat));
    this.#owner.own(owner.move());
    return file;
  }

  #onHeartbeat(file: JournalFile): void {
    file.heartbeat();
    try {
      const isUndoWaiting = isUndoUnderWay(file.folder);
      if (isUndoWaiting && !this.#loan && this.options.canLend()) this.#lend(file);
      else if (!isUndoWaiting && this.#loan) this.#takeBack(file);
    } catch (error) {
      // The next heartbeat tries again. Until then, the run's changes keep waiting.
      if (errnoOf(error) === undefined) throw error;
    }
  }

  #lend(file: JournalFile): void {
    file.release();
    let end = (): void => undefined;
    // The heartbeat timer is unref'd, so another timer must keep the process alive for the requests that are waiting.
    const keepAlive = setInterval(() => undefined, STORE_LIMITS.journalTurnMs);
    const over = new Promise<void>((resolve) => (end = resolve)).finally(() => clearInterval(keepAlive));
    this.#loan = { over, end };
    this.#writerLock?.[Symbol.dispose]();
    this.#writerLock = undefined;
  }

  #takeBack(file: JournalFile): void {
    this.#writerLock ??= lock(file.folder, "writer");
    if (!this.#writerLock) return;
    try {
      const path = `${file.folder.magicLink}/entries`;
      const text = readFileSync(path).toString("latin1", file.bytes);
      const added = withoutUnperformedStep(parseEntries(text, path, file.bytes), this.options.statusAt);
      file.truncate(added.bytes, added.strayLink);
      this.options.onReturned(added);
    } catch {
      // Refuse all further changes, because they could not be undone.
      this.#isDamaged = true;
    }
    this.#loan?.end();
    this.#loan = undefined;
  }
}
