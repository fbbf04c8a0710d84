// Git writes some protected files in place, so their content is not known at `open`. It gets a file in memory for
// those, and the monitor takes the content from there when git closes it. Small control files can then be judged by
// what they say, and all the protected files of a checkout go into one question.
import { O } from "../../../../native/binding/open.js";
import { baseName, beneath, parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { MAY_HAVE_ROLE } from "../../../../policy/git/files.js";
import { LIMITS } from "../../../protocol/limits.js";
import {
  STAGED_DESCRIPTOR,
  stagedDescriptorOf,
  submitChange,
  type CallingProcess,
  type OpenedFile,
} from "../../files/calls/calling-process.js";
import { StagedFile } from "../../files/calls/staged-file.js";
import type { Change, ChangeOf } from "../../files/change/change.js";
import { examine } from "../../files/change/examine.js";
import { decideWrite } from "../../files/file-decision.js";
import type { HeldFile } from "../../files/resolve.js";
import { after } from "../../pipeline.js";
import { existsIn, isDotGit, isInGitDir } from "../places.js";
import { changeAt, fileAt, install, type Batch } from "./batch.js";
import { cleanIndex, isNewIndex } from "./index-writes.js";
import { isGit } from "./is-git.js";
import { isLfsWritingHook } from "./lfs-hooks.js";

/** These also make or copy repositories, and close the descriptor that they wrote to. A shell does not. */
const MAKES_REPOSITORIES = /^(?:cargo|cp|mv|tar)$/;

export class GitWrites implements Disposable {
  /** The file that each process is writing, by process id. */
  readonly #writing = new Map<number, { staged: StagedFile; path: RawPath }>();
  /** The changes that each process believes it has made, by process id. */
  readonly #batches = new Map<number, Batch>();

  /** Undefined if the file is not to be staged. */
  open(caller: CallingProcess, { file, flags, mode }: ChangeOf<"open">): OpenedFile | undefined {
    const replacesAll = file.object ? flags & O.TRUNC || this.isBatched(caller, file) : flags & O.CREAT;
    if ((flags & (O.ACCMODE | O.APPEND | O.TMPFILE)) !== O.WRONLY || !replacesAll || !this.#holdsBack(caller, file))
      return undefined;
    using taken = stagedDescriptorOf(caller);
    if (taken || this.#writing.size >= LIMITS.waitingCalls) return undefined;
    const { staged, forCell } = StagedFile.create(flags, mode & ~caller.umask());
    this.#writing.get(caller.process())?.staged[Symbol.dispose]();
    this.#writing.set(caller.process(), { staged, path: file.path });
    return { file: forCell, closeOnExec: true, as: STAGED_DESCRIPTOR };
  }

  /** True if the removal has been left to the caller's batch. */
  defersRemoval(caller: CallingProcess, { file, folder }: ChangeOf<"remove">): boolean {
    // `install` removes a folder once the batch has emptied it.
    if (folder) return this.#hasRemovalBeneath(caller, file);
    const isFile = file.status && file.status.type !== "directory";
    if (!isFile || !this.#holdsBack(caller, file) || isControlFile(caller, file.path)) return false;
    this.#batchOf(caller).set(file.path, undefined);
    return true;
  }

  /** Submits a change that makes a name, or adds it to the caller's batch. */
  create(caller: CallingProcess, change: Change): void | Promise<void> {
    const { file } = change;
    const isBatched = this.isBatched(caller, file);
    // Git believes that the name is free, and it cannot be until the batch is decided.
    if (change.kind === "symlink" ? this.#hasRemovalBeneath(caller, file) : isBatched)
      return after(this.submitBatch(caller, parentPath(file.path)), () =>
        submitChange(caller, { ...change, file: fileAt(caller, file.path) }),
      );
    const joinsBatch =
      change.kind === "symlink" &&
      (!file.object || isBatched) &&
      this.#mayBatch(caller, file) &&
      !isControlFile(caller, file.path) &&
      examine(caller.cell, change).verdict.decision.effect === "ask";
    if (!joinsBatch) return submitChange(caller, change);
    this.#batchOf(caller).set(file.path, { target: change.target });
    // Git calls `lstat` on a link that it has made, so an empty folder is put there as a placeholder.
    return file.object ? undefined : submitChange(caller, { kind: "mkdir", file, mode: 0o700, umask: 0 });
  }

  /** Git has finished with the work tree when it puts the index in place. */
  beforeRename(caller: CallingProcess, from: HeldFile, to: HeldFile): void | Promise<void> {
    if (!isNewIndex(from, to)) return undefined;
    const batch = this.#batches.get(caller.process());
    return after(this.submitBatch(caller), () => cleanIndex(caller, from, batch));
  }

  beforeClose(caller: CallingProcess): void | Promise<void> {
    const writing = this.#writing.size > 0 ? this.#writing.get(caller.process()) : undefined;
    if (!writing) return undefined;
    this.#writing.delete(caller.process());
    using staged = writing.staged;
    const written = staged.read();
    if (isControlFile(caller, writing.path)) return submitChange(caller, changeAt(caller, writing.path, written));
    const batch = this.#batchOf(caller).set(writing.path, written);
    const bytes = [...batch.values()].reduce(
      (sum, file) => sum + (file && "content" in file ? file.content.length : 0),
      0,
    );
    const isFull = bytes > LIMITS.wholeFileBytes || batch.size >= LIMITS.batchedChanges;
    return isFull ? this.submitBatch(caller) : undefined;
  }

  /** Submits the caller's batch as one request. If that is refused the files stay, and git shows them as modified. */
  submitBatch(caller: CallingProcess, keep?: RawPath): Promise<void> | undefined {
    const batch = this.#batches.size > 0 ? this.#batches.get(caller.process()) : undefined;
    if (!batch) return undefined;
    this.#batches.delete(caller.process());
    return install(caller, batch, keep ?? caller.cwd());
  }

  isBatched(caller: CallingProcess, file: HeldFile): boolean {
    return this.#batches.size > 0 && (this.#batches.get(caller.process())?.has(file.path) ?? false);
  }

  /** Whether a change of this file is submitted later, when its content or the rest of the checkout is known. */
  #holdsBack(caller: CallingProcess, file: HeldFile): boolean {
    if (file.root?.kind !== "grant") return false;
    const program = caller.programHint();
    const mayControl = (): boolean => /\/\.git(\/|$)/i.test(file.path) || MAY_HAVE_ROLE.test(file.path);
    const isKnown = isGit(program) || (!file.object && MAKES_REPOSITORIES.test(baseName(program)) && mayControl());
    if (!isKnown || decideWrite(caller.cell, file).effect !== "ask") return false;
    return isControlFile(caller, file.path) || this.#mayBatch(caller, file);
  }

  /** Not if nobody can be asked: git should then get the refusal from the call on the file itself. */
  #mayBatch(caller: CallingProcess, file: HeldFile): boolean {
    return (
      file.root?.kind === "grant" &&
      isGit(caller.programHint()) &&
      caller.cell.run.approvals.canAsk() &&
      this.#batches.size < LIMITS.waitingCalls
    );
  }

  #hasRemovalBeneath(caller: CallingProcess, { path, status }: HeldFile): boolean {
    const batch = this.#batches.size > 0 && status?.type === "directory" && this.#batches.get(caller.process());
    return !!batch && [...batch].some(([inner, entry]) => !entry && beneath(path, inner) !== undefined);
  }

  #batchOf(caller: CallingProcess): Batch {
    const batch: Batch = this.#batches.get(caller.process()) ?? new Map();
    this.#batches.set(caller.process(), batch);
    return batch;
  }

  [Symbol.dispose](): void {
    for (const { staged } of this.#writing.values()) staged[Symbol.dispose]();
  }
}

function isControlFile(caller: CallingProcess, path: RawPath): boolean {
  return isDotGit(path) || isInGitDir(path, existsIn(caller.cell.view)) || isLfsWritingHook(caller, path);
}
