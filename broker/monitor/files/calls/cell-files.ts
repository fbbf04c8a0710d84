// Serves the file requests that the system call gate has decoded. Most go straight to the pipeline. Some are held back
// until their content is known (drafts, and git's writes), and reach the pipeline then.
import { checkAccess } from "../../../../native/binding/change.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { O } from "../../../../native/binding/open.js";
import { setStatusFlags, statusFlags } from "../../../../native/binding/socket-address.js";
import type { Cell } from "../../context.js";
import { HiddenFromGit } from "../../git/emulation/hidden-files.js";
import { skipHookRewrite } from "../../git/emulation/lfs-hooks.js";
import { GitWrites } from "../../git/emulation/writes.js";
import { after } from "../../pipeline.js";
import { changeFiles } from "../change-files.js";
import { MODE, type Change, type ChangeOf } from "../change/change.js";
import { isWritable } from "../change/places.js";
import type { HeldFile } from "../resolve.js";
import { submitChange, type CallingProcess, type OpenedFile } from "./calling-process.js";
import { Drafts } from "./drafts.js";
import { saveHidden } from "./hidden-saves.js";

type Done = void | Promise<void>;

/** One for each work cell. A method throws, or rejects, if the request is refused or fails. */
export class CellFiles implements Disposable {
  readonly #git = new GitWrites();
  readonly #hiddenFromGit = new HiddenFromGit();
  readonly #drafts: Drafts;

  constructor(private readonly cell: Cell) {
    this.#drafts = new Drafts(cell);
  }

  /** Returns a promise while earlier writes are being decided. The next call has to wait for it. */
  pendingWrites(): Promise<unknown> | undefined {
    return this.#drafts.saveClosed();
  }

  /** Never blocks: it throws ENXIO for a FIFO that has no reader. */
  open(caller: CallingProcess, change: ChangeOf<"open">): OpenedFile | Promise<OpenedFile> {
    if (change.file.status?.type === "fifo") return openInPlace(caller, change);
    return (
      this.#hiddenFromGit.open(caller, change) ??
      skipHookRewrite(caller, change) ??
      this.#git.open(caller, change) ??
      this.#drafts.open(caller, change) ??
      openInPlace(caller, change)
    );
  }

  /** False also for a file that the caller has removed, where the removal is still held back. */
  exists(caller: CallingProcess, file: HeldFile): boolean {
    return file.object !== undefined && !this.#git.isBatched(caller, file);
  }

  create(caller: CallingProcess, change: Change): Done {
    return this.#git.create(caller, change);
  }

  remove(caller: CallingProcess, change: ChangeOf<"remove">): Done {
    if (this.#hiddenFromGit.skipsRemoval(caller, change) || this.#git.defersRemoval(caller, change)) return undefined;
    return submitChange(caller, change);
  }

  rename(caller: CallingProcess, change: ChangeOf<"rename">): Done {
    return (
      saveHidden(caller, change) ??
      after(this.#git.beforeRename(caller, change.from, change.file), () => submitChange(caller, change))
    );
  }

  truncate(caller: CallingProcess, change: ChangeOf<"truncate">): Done {
    // The cell's RLIMIT_FSIZE does not apply to a call that the monitor makes.
    if (change.length > (this.cell.policy.limits.fileBytes ?? Infinity)) throw new SystemError("EFBIG");
    return submitChange(caller, change);
  }

  alter(caller: CallingProcess, change: Extract<Change, { whileWriting: boolean }>): Done {
    return submitChange(caller, change);
  }

  /**
   * Answers `access` for a file in a writable grant, of which the read-only mount would always say no. Throws if the
   * host denies the access. Returns false for any other file, where the kernel's answer is right.
   */
  confirmsAccess(file: HeldFile, wanted: number): boolean {
    if (file.root?.kind !== "grant" || !file.object || !isWritable(this.cell, file.path)) return false;
    checkAccess(file.object, wanted);
    return true;
  }

  /** The caller is closing `STAGED_DESCRIPTOR`. */
  beforeClose(caller: CallingProcess): Done {
    return this.#drafts.beforeClose(caller) ?? this.#git.beforeClose(caller);
  }

  /** Submits all that the caller has left behind. Never rejects, since an exit cannot fail. */
  beforeExit(caller: CallingProcess): Promise<unknown> | undefined {
    const pending = [this.#drafts.beforeExit(caller), this.#git.submitBatch(caller)];
    return pending.some(Boolean) ? Promise.allSettled(pending) : undefined;
  }

  [Symbol.dispose](): void {
    this.#git[Symbol.dispose]();
    this.#drafts[Symbol.dispose]();
  }
}

function openInPlace(caller: CallingProcess, change: ChangeOf<"open">): OpenedFile | Promise<OpenedFile> {
  const { file, flags } = change;
  return after(caller.submit(changeFiles, [change]), (opened) => {
    if (!opened) throw new SystemError("EIO");
    // The monitor opens every FIFO with O_NONBLOCK.
    if (file.status?.type === "fifo" && !(flags & O.NONBLOCK))
      setStatusFlags(opened, statusFlags(opened) & ~O.NONBLOCK);
    const mode = file.status && !(flags & O.TMPFILE) ? file.status.mode : change.mode;
    return { file: opened, closeOnExec: (flags & O.CLOEXEC) !== 0, executable: (mode & MODE.EXECUTE) !== 0 };
  });
}
