// Serves the file requests that the system call gate has decoded. Most take the short path. Changes to protected
// files are staged until their content is known, and reach the pipeline then.
import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { checkAccess } from "../../../../native/binding/change.js";
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { O } from "../../../../native/binding/open.js";
import { setStatusFlags, statusFlags } from "../../../../native/binding/socket-address.js";
import type { Cell } from "../../context.js";
import { HiddenFromGit } from "../../git/emulation/hidden-files.js";
import { cleanIndex, isNewIndex } from "../../git/emulation/index-writes.js";
import { skipHookRewrite } from "../../git/emulation/lfs-hooks.js";
import { after } from "../../pipeline.js";
import { changeFiles, lookedUpAgain } from "../change-files.js";
import { MODE, type Change, type ChangeOf, type MetadataChange } from "../change/change.js";
import { isWritable } from "../change/places.js";
import { resolveGrantedOpenFile, resolveOpenFile, type HeldFile } from "../resolve.js";
import { changeOrdinaryFile, OrdinaryChange } from "../short-path.js";
import {
  bringsNewBytes,
  dependsOnContent,
  mayBeProtected,
  mayPassWithSomeContent,
  opensTemporary,
} from "../staging/selection.js";
import { StagedCalls } from "../staging/staged-calls.js";
import { INDEX_LOCK } from "../staging/timing.js";
import { submitChange, type CallingProcess, type OpenedFile } from "./calling-process.js";
import { saveHidden } from "./hidden-saves.js";

type Done = void | Promise<void>;

/** One for each work cell. A method throws, or rejects, if the request is refused or fails. */
export class CellFiles implements Disposable {
  readonly #hiddenFromGit = new HiddenFromGit();
  readonly #staged: StagedCalls;

  constructor(
    private readonly cell: Cell,
    spawned: SpawnedCell,
    runsCommands: boolean,
  ) {
    this.#staged = new StagedCalls(cell, spawned, runsCommands);
  }

  /** Returns a promise while earlier writes of the caller's command are being decided. Its call has to wait for that. */
  pendingWrites(caller: CallingProcess): Promise<unknown> | undefined {
    return this.#staged.timing.beforeCall(caller);
  }

  /** Never blocks: it throws ENXIO for a FIFO that has no reader. */
  open(caller: CallingProcess, wanted: ChangeOf<"open">): OpenedFile | Promise<OpenedFile> {
    const ordinary = this.#asOrdinary(wanted);
    if (ordinary) return after(caller.submit(changeOrdinaryFile, ordinary), (opened) => replyWith(wanted, opened));
    if (wanted.file.status?.type === "fifo") return openInPlace(caller, wanted);
    const isUnasked = this.#isNewWithNobodyToAsk(wanted);
    // Such an open is decided at once, so that even a shell sees it fail.
    const isSettled = (change: ChangeOf<"open">): boolean =>
      (change === wanted ? isUnasked : this.#isNewWithNobodyToAsk(change)) &&
      !mayPassWithSomeContent(this.cell, change.file);
    const serve = (change: ChangeOf<"open">): OpenedFile | Promise<OpenedFile> =>
      this.#hiddenFromGit.open(caller, change) ??
      skipHookRewrite(caller, change) ??
      (isSettled(change) ? undefined : this.#staged.open(caller, change)) ??
      openInPlace(caller, change);
    const { path, name, object } = wanted.file;
    if (name === INDEX_LOCK) return this.#prepared(caller, wanted, serve, this.#staged.timing.beforeIndexLock(caller));
    return this.#prepared(
      caller,
      wanted,
      serve,
      isUnasked && !object ? this.cell.run.ownVersions.read([path]) : undefined,
    );
  }

  /** Undefined if the change needs the full path. */
  #asOrdinary(change: Change): OrdinaryChange | undefined {
    return this.#staged.mayConcern(change) ? undefined : OrdinaryChange.of(this.cell, change);
  }

  /** Returns false, and does nothing, if the change needs the full path. */
  #serveIfOrdinary(caller: CallingProcess, change: Change): boolean {
    const ordinary = this.#asOrdinary(change);
    // This operation never waits.
    if (ordinary) void caller.submit(changeOrdinaryFile, ordinary);
    return ordinary !== undefined;
  }

  #isNewWithNobodyToAsk(change: ChangeOf<"open">): boolean {
    const { cell } = this;
    const { file } = change;
    if (!bringsNewBytes(change) || !mayBeProtected(cell, file) || this.#staged.isStaged(file)) return false;
    if (cell.run.approvals.canAsk() || (!file.object && opensTemporary(change))) return false;
    return dependsOnContent(cell, file);
  }

  /** As the cell believes: its staged changes count. */
  exists(file: HeldFile): boolean {
    return this.#staged.exists(file);
  }

  create(caller: CallingProcess, wanted: Change): Done {
    if (this.#serveIfOrdinary(caller, wanted)) return undefined;
    return this.#prepared(
      caller,
      wanted,
      (change) => this.#staged.create(caller, change) ?? submitChange(caller, change),
    );
  }

  remove(caller: CallingProcess, wanted: ChangeOf<"remove">): Done {
    if (this.#hiddenFromGit.skipsRemoval(caller, wanted)) return undefined;
    if (this.#serveIfOrdinary(caller, wanted)) return undefined;
    return this.#prepared(
      caller,
      wanted,
      (change) => this.#staged.remove(caller, change) ?? submitChange(caller, change),
    );
  }

  rename(caller: CallingProcess, wanted: ChangeOf<"rename">): Done {
    // Git has finished a step in the work tree when it puts the index in place.
    const isIndex = isNewIndex(wanted.from, wanted.file);
    if (!isIndex && this.#serveIfOrdinary(caller, wanted)) return undefined;
    const serve = (change: ChangeOf<"rename">): Done =>
      this.#staged.rename(caller, change) ??
      saveHidden(caller, change) ??
      after(isIndex ? cleanIndex(caller, change.from) : undefined, () => submitChange(caller, change));
    return this.#prepared(caller, wanted, serve, isIndex ? this.#staged.timing.beforeIndex(caller) : undefined);
  }

  truncate(caller: CallingProcess, wanted: ChangeOf<"truncate">): Done {
    // The cell's RLIMIT_FSIZE does not apply to a call that the monitor makes.
    if (wanted.length > (this.cell.policy.limits.fileBytes ?? Infinity)) throw new SystemError("EFBIG");
    return this.#prepared(
      caller,
      wanted,
      (change) => this.#staged.truncate(caller, change) ?? submitChange(caller, change),
    );
  }

  alter(caller: CallingProcess, wanted: Extract<Change, { whileWriting: boolean }>): Done {
    if (this.#serveIfOrdinary(caller, wanted)) return undefined;
    return this.#prepared(
      caller,
      wanted,
      (change) => this.#staged.alter(caller, change) ?? submitChange(caller, change),
    );
  }

  /** Borrows `open`, a copy of one of the caller's descriptors. */
  alterOpen(caller: CallingProcess, open: Descriptor, change: MetadataChange): Done {
    const access = statusFlags(open) & O.ACCMODE;
    const isWriter = access === O.WRONLY || access === O.RDWR;
    const granted = isWriter ? resolveGrantedOpenFile(this.cell.view, open) : undefined;
    if (granted && this.#serveIfOrdinary(caller, { file: granted, whileWriting: true, ...change })) return undefined;
    const file = caller.owner.own(resolveOpenFile(this.cell.view, open));
    // Only a regular file that is open for writing must have come from the monitor. On a read-only mount a cell can
    // itself open a FIFO for writing, and any file with access mode 3.
    if (isWriter && file.status?.type === "file") return submitChange(caller, { ...change, file, whileWriting: true });
    return this.alter(caller, { ...change, file, whileWriting: false });
  }

  /** Serves a change once nothing staged is in its way. After any wait its files are looked up again. */
  #prepared<Kind extends Change, Result>(
    caller: CallingProcess,
    change: Kind,
    serve: (change: Kind) => Result | Promise<Result>,
    waiting = this.#staged.prepare(caller, change),
  ): Result | Promise<Result> {
    if (!waiting) return serve(change);
    const serveAgain = (): Result | Promise<Result> =>
      this.#prepared(caller, lookedUpAgain(this.cell, change, caller.owner), serve);
    return waiting.then(() => withoutCapabilities(serveAgain));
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
    return this.#staged.timing.beforeClose(caller);
  }

  /** Has all that the caller leaves behind decided. Never rejects. */
  beforeExit(caller: CallingProcess, status: number): Promise<unknown> | undefined {
    return this.#staged.timing.beforeExit(caller, status);
  }

  [Symbol.dispose](): void {
    this.#staged[Symbol.dispose]();
  }
}

function openInPlace(caller: CallingProcess, change: ChangeOf<"open">): OpenedFile | Promise<OpenedFile> {
  return after(caller.submit(changeFiles, [change]), (opened) => replyWith(change, opened));
}

function replyWith({ file, flags, mode }: ChangeOf<"open">, opened: Descriptor | undefined): OpenedFile {
  if (!opened) throw new SystemError("EIO");
  // The monitor opens every FIFO with O_NONBLOCK.
  if (file.status?.type === "fifo" && !(flags & O.NONBLOCK)) setStatusFlags(opened, statusFlags(opened) & ~O.NONBLOCK);
  const modeNow = file.status && !(flags & O.TMPFILE) ? file.status.mode : mode;
  return { file: opened, closeOnExec: (flags & O.CLOEXEC) !== 0, executable: (modeNow & MODE.EXECUTE) !== 0 };
}
