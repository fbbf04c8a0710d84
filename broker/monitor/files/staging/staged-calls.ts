// Serves the calls that change a protected file, or name one that is staged. Each method returns undefined if the call
// is none of its business, and is to be decided at once.
import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { checkAccess, RENAME, W_OK } from "../../../../native/binding/change.js";
import { SystemError } from "../../../../native/binding/errno.js";
import { O } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import { baseName, beneath, foldersUpTo, joinPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { originalPaths } from "../../../../policy/decide/copies.js";
import { LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { fileAt, submitChange, type CallingProcess, type OpenedFile } from "../calls/calling-process.js";
import type { Change, ChangeOf } from "../change/change.js";
import { examine } from "../change/examine.js";
import { isPrivate } from "../change/places.js";
import { checkPreconditions } from "../change/precondition.js";
import { readHeldFile } from "../read-held.js";
import type { HeldFile } from "../resolve.js";
import { namesIn } from "./decide.js";
import { isUndecided, type Entry } from "./entry.js";
import { canBeShown, dependsOnContent, hasTemporaryName, mayBeProtected, opensTemporary } from "./selection.js";
import { Stage } from "./stage.js";
import type { FileContent, StagedContent, StagedFile } from "./staged-file.js";
import { authorOf, INDEX_LOCK, Timing } from "./timing.js";

/** These never put a file back that they have removed, so with nobody to ask they can be refused at once. */
const ONLY_REMOVES = /^(?:rm|unlink|find)$/;

export class StagedCalls implements Disposable {
  readonly timing: Timing;
  readonly #stage: Stage;

  constructor(
    private readonly cell: Cell,
    spawned: SpawnedCell,
    runsCommands: boolean,
  ) {
    this.#stage = new Stage(cell, spawned);
    this.timing = new Timing(this.#stage, runsCommands);
  }

  /** Whether the cell believes that something is there. */
  exists(file: HeldFile): boolean {
    const entry = this.#stage.entries.get(file.path);
    return entry ? entry.file !== undefined : file.object !== undefined;
  }

  isStaged(file: HeldFile): boolean {
    return this.#stage.entries.has(file.path);
  }

  /** False only if the change is in no staged entry's way, and makes none due. */
  mayConcern(change: Change): boolean {
    const { entries } = this.#stage;
    if (entries.size === 0) return false;
    if (change.file.name === INDEX_LOCK) return true;
    const isNear = ({ path, status }: HeldFile): boolean =>
      status?.type === "directory" || foldersUpTo("/" as RawPath, path).some((above) => entries.has(above));
    return isNear(change.file) || ("from" in change && isNear(change.from));
  }

  /** What has to happen before this change can be served. The change's files have to be looked up again afterwards. */
  prepare(caller: CallingProcess, change: Change): Promise<unknown> | undefined {
    if (this.#isAbandonedPlaceholder(change.file))
      return Promise.resolve(submitChange(caller, { kind: "release", file: change.file }));
    if (this.#stage.entries.size === 0) return undefined;
    const ends = "from" in change ? [change.file, change.from] : [change.file];
    const isConcerned = ({ path }: Entry): boolean =>
      ends.some((end) => (change.kind === "rename" ? beneath(end.path, path) !== undefined : end.path === path));
    if (change.kind !== "remove") this.#stage.keepFoldersAbove(change.file.path);
    const entries = [...this.#stage.entries.values()].filter(isConcerned);
    const busy = entries.find((entry) => entry.busy)?.busy;
    if (busy) return busy;
    const inTheWay = entries.filter((entry) => !this.#canServe(change, entry));
    if (inTheWay.length === 0) return undefined;
    if (inTheWay.some(({ file }) => file?.hasWriters())) throw new SystemError("EBUSY");
    return this.timing.decideHeld(caller, inTheWay).then(() => this.#stage.drop(inTheWay));
  }

  /** A monitor that was killed has left it. */
  #isAbandonedPlaceholder({ root, path, status }: HeldFile): boolean {
    if (status?.type !== "socket" || (status.mode & 0o7777) !== 0 || root?.kind !== "grant") return false;
    return !this.cell.survey.hidden.isOwn(status) && !this.#stage.entries.has(path);
  }

  /** False if the host has to see this entry first. */
  #canServe(change: Change, entry: Entry): boolean {
    const { file, isFolder } = entry;
    const replacesFile = change.file.status?.type === "file" || !change.file.status;
    switch (change.kind) {
      case "open":
      case "truncate":
        return file ? !file.isLink : replacesFile;
      case "mkdir":
        return isFolder || file !== undefined;
      case "symlink":
        return !isFolder;
      case "remove":
        return true;
      case "rename": {
        const isEnd = entry.path === change.file.path || entry.path === change.from.path;
        if (!isEnd || isFolder || change.flags & RENAME.EXCHANGE) return false;
        const source = this.#stage.entries.get(change.from.path);
        // What is staged for a hidden file is its decoy, which must not move in the place of the real file.
        if (source?.file) return !!source.mounted && (source.file.isLink || change.file.status?.type !== "symlink");
        return entry.path === change.from.path || (!file && change.from.status?.type === "file");
      }
      default:
        return "whileWriting" in change && !isFolder && !file?.isLink;
    }
  }

  open(caller: CallingProcess, change: ChangeOf<"open">): Promise<OpenedFile> | undefined {
    const { file, flags } = change;
    if (flags & (O.TMPFILE | O.DIRECTORY)) return undefined;
    const known = this.#stage.entries.get(file.path);
    const exists = this.exists(file);
    const isOrdinary = exists ? known !== undefined || file.status?.type === "file" : flags & O.CREAT;
    if (!known && (!isOrdinary || (exists && flags & O.EXCL) || !dependsOnContent(this.cell, file))) return undefined;
    if (!isOrdinary) throw new SystemError("ENOENT");
    if (exists && flags & O.CREAT && flags & O.EXCL) throw new SystemError("EEXIST");

    const initial = known?.file ? undefined : this.#initialContent(caller, change, exists);
    const isTemporary = !file.object && opensTemporary(change) && canBeShown(this.cell, file.path);
    return this.#edit(caller, [file], async (entry) => {
      entry.appends = (flags & (O.APPEND | O.TRUNC)) === O.APPEND && (!known || known.appends);
      if (!exists) entry.isTemporary = isTemporary;
      if (initial) await this.#fill(entry, this.#stage.newFile(initial), !exists);
      if (initial && exists && !(flags & O.TRUNC)) entry.base = initial;
      const opened = (entry.file as StagedFile).open(flags & ~(initial ? O.TRUNC : 0), initial !== undefined);
      return { file: opened, closeOnExec: (flags & O.CLOEXEC) !== 0, isStaged: true };
    }).then((opened) => (flags & O.ACCMODE ? opened : this.#completeEmpty(caller, file, opened)));
  }

  /** An open for reading can create or empty a file, and nothing more can be written through it. */
  async #completeEmpty(caller: CallingProcess, file: HeldFile, opened: OpenedFile): Promise<OpenedFile> {
    using owner = new Owner();
    owner.own(opened.file);
    await this.#complete(caller, [file]);
    owner.move();
    return opened;
  }

  #initialContent(caller: CallingProcess, change: ChangeOf<"open">, exists: boolean): FileContent {
    const { file, flags, mode } = change;
    const target = exists ? file.object : file.parent;
    if (target) checkAccess(target, W_OK);
    if (!exists) return { content: Buffer.of(), mode: mode & ~caller.umask() & 0o777 };
    return flags & O.TRUNC
      ? { content: Buffer.of(), mode: (file.status?.mode ?? 0) & 0o777 }
      : contentFor(caller, file);
  }

  truncate(caller: CallingProcess, { file, length }: ChangeOf<"truncate">): Promise<void> | undefined {
    const opening = this.open(caller, { kind: "open", file, flags: O.WRONLY, mode: 0, umask: 0 });
    return opening?.then((opened) => {
      opened.file[Symbol.dispose]();
      this.#stage.entries.get(file.path)?.file?.truncate(length);
      return this.#complete(caller, [file]);
    });
  }

  create(caller: CallingProcess, change: Change): Promise<void> | undefined {
    const { cell } = this;
    const { file } = change;
    const known = this.#stage.entries.get(file.path);
    if (known?.file) throw new SystemError("EEXIST");
    // The folder has never left the host.
    if (known?.isFolder) return this.#stage.drop([known]);
    if (change.kind !== "symlink") return undefined;
    const mayWait = (): boolean => !file.object && this.timing.mayHold && this.#asks(change);
    if (!known && !(mayBeProtected(cell, file) && mayWait())) return undefined;
    const link = (entry: Entry): Promise<void> =>
      this.#fill(entry, this.#stage.newFile({ target: change.target }), true);
    return this.#edit(caller, [file], link).then(() => this.#complete(caller, [file]));
  }

  /** Programs remove a file in order to write it anew, so a removal waits for what follows. */
  remove(caller: CallingProcess, change: ChangeOf<"remove">): Promise<void> | undefined {
    const { file, folder } = change;
    const known = this.#stage.entries.get(file.path);
    if (known && known.isFolder !== folder) throw new SystemError(known.file ? "ENOTDIR" : "ENOENT");
    if (!known && !(folder ? this.#holdsOnlyRemovals(file) : this.#removalMayWait(caller, change))) return undefined;
    // Git empties a folder by listing it, and so finds the files again that it has removed.
    if (known && !known.file && !known.author.isGit) throw new SystemError("ENOENT");
    const remove = async (entry: Entry): Promise<void> => {
      entry.isFolder = folder;
      (await this.#empty(entry))?.[Symbol.dispose]();
    };
    return this.#edit(caller, [file], remove).then(() => this.#complete(caller, [file], this.timing.runsCommands));
  }

  #removalMayWait(caller: CallingProcess, change: ChangeOf<"remove">): boolean {
    const { file } = change;
    if (!this.timing.runsCommands || !mayBeProtected(this.cell, file)) return false;
    if (!this.timing.mayHold && ONLY_REMOVES.test(baseName(caller.programHint()))) return false;
    checkPreconditions(this.cell, change);
    if (file.parent) checkAccess(file.parent, W_OK);
    return this.#asks(change, file.status?.type === "file");
  }

  /** `evenIfKnown`: also where one of the user's branches would settle it. */
  #asks(change: Change, evenIfKnown = false): boolean {
    if (!canBeShown(this.cell, change.file.path)) return false;
    const { verdict, findings } = examine(this.cell, change);
    return (
      verdict.decision.effect === "ask" || (evenIfKnown && verdict.decision.effect === "allow" && findings.length > 0)
    );
  }

  #holdsOnlyRemovals({ path, object, status }: HeldFile): boolean {
    if (this.#stage.entries.size === 0 || !object || status?.type !== "directory") return false;
    const inside = namesIn(object).map((name) => this.#stage.entries.get(joinPath(path, name)));
    return inside.length > 0 && inside.every((entry) => entry && !entry.file);
  }

  rename(caller: CallingProcess, change: ChangeOf<"rename">): Promise<void> | undefined {
    const { from, file, flags } = change;
    const [source, replaced] = [from, file].map(({ path }) => this.#stage.entries.get(path));
    if (source && !source.file) throw new SystemError("ENOENT");
    if (!source && replaced) return this.#renameOntoRemoved(caller, change, replaced);
    if (!source) return this.#isBackup(change) ? this.#backUp(caller, change) : undefined;

    if (isPrivate(file)) throw new SystemError("EXDEV");
    if (flags & RENAME.NOREPLACE && this.exists(file)) throw new SystemError("EEXIST");
    if (file.status?.type === "directory") throw new SystemError("EISDIR");
    if (from.path === file.path) return Promise.resolve();
    const isProtected = replaced !== undefined || dependsOnContent(this.cell, file);
    const isTemporary = replaced?.isTemporary ?? (isProtected && !file.object && hasTemporaryName(file.path));
    const move = async (emptied: Entry, target: Entry): Promise<void> => {
      (await this.#empty(target))?.[Symbol.dispose]();
      await this.#fill(target, (await this.#empty(emptied)) as StagedFile, true, isProtected);
      target.isTemporary = isTemporary && target.mounted !== undefined;
    };
    return this.#edit(caller, [from, file], move).then(() => this.#complete(caller, [from, file]));
  }

  /** The host still has the file that the caller has removed, so the rename replaces it. */
  async #renameOntoRemoved(caller: CallingProcess, change: ChangeOf<"rename">, removed: Entry): Promise<void> {
    if (isPrivate(change.from)) throw new SystemError("EXDEV");
    await this.#stage.drop([removed]);
    const [from, file] = [fileAt(caller, change.from.path), fileAt(caller, change.file.path)];
    await submitChange(caller, { kind: "rename", from, file, flags: 0 });
  }

  /** Editors rename a file to the name of a backup, and then write a new one. */
  #isBackup({ from, file, flags }: ChangeOf<"rename">): boolean {
    const isSmall = from.status?.type === "file" && from.status.size <= LIMITS.wholeFileBytes;
    if (!this.timing.mayHold || flags !== 0 || !isSmall || !mayBeProtected(this.cell, from)) return false;
    const isPlain = (file.status?.type ?? "file") === "file" && canBeShown(this.cell, file.path);
    const removal = { kind: "remove", file: from, folder: false } as const;
    return originalPaths(file.path).includes(from.path) && isPlain && this.#asks(removal, true);
  }

  async #backUp(caller: CallingProcess, { from, file }: ChangeOf<"rename">): Promise<void> {
    const content = contentFor(caller, from);
    await this.#edit(caller, [from, file], (_removed, backup) =>
      this.#fill(backup, this.#stage.newFile(content), true),
    );
    await this.#complete(caller, [from, file]);
  }

  alter(caller: CallingProcess, change: Extract<Change, { whileWriting: boolean }>): Promise<void> | undefined {
    const known = this.#stage.entries.get(change.file.path);
    if (!known) return undefined;
    if (!known.file) throw new SystemError("ENOENT");
    const isOpen = known.file.hasWriters();
    const altered = submitChange(caller, { ...change, file: fileAt(caller, known.file.path) });
    const complete = (): Promise<void> | undefined =>
      isOpen || !isUndecided(known)
        ? undefined
        : this.timing.complete(caller, [this.#stage.claim(known, authorOf(caller))]);
    return Promise.resolve(altered).then(complete);
  }

  #edit<T>(caller: CallingProcess, files: readonly HeldFile[], work: (...entries: Entry[]) => Promise<T>): Promise<T> {
    this.timing.watch();
    return this.#stage.edit(
      files.map(({ path }) => path),
      authorOf(caller),
      work,
    );
  }

  #complete(caller: CallingProcess, files: readonly HeldFile[], mayHold?: boolean): Promise<void> | undefined {
    const entries = files.flatMap(({ path }) => this.#stage.entries.get(path) ?? []);
    return this.timing.complete(caller, entries, mayHold);
  }

  /** Takes `file` over. */
  async #fill(entry: Entry, file: StagedFile, replaces: boolean, isShown = true): Promise<void> {
    Object.assign(entry, { file, replaces, base: undefined, isFolder: false });
    if (isShown) await this.#stage.mounts.show(entry);
  }

  /** Makes the entry a removal. The caller owns the file that it had. */
  async #empty(entry: Entry): Promise<StagedFile | undefined> {
    const { file } = entry;
    const last: StagedContent | undefined = entry.author.isGit && file && isUndecided(entry) ? file.read() : undefined;
    if (last && "content" in last) entry.earlier.push(last.content);
    await this.#stage.mounts.withdraw([entry]);
    Object.assign(entry, { file: undefined, base: undefined, appends: false, isTemporary: false });
    return file;
  }

  [Symbol.dispose](): void {
    this.timing[Symbol.dispose]();
    this.#stage[Symbol.dispose]();
  }
}

/** The program can read its staged file, so filling that is a read of the host's. No read waits for a person. */
function contentFor(caller: CallingProcess, file: HeldFile): FileContent {
  const content = caller.submit(readHeldFile, { file }) as Buffer;
  return { content, mode: (file.status?.mode ?? 0) & 0o777, modifiedNs: file.status?.modifiedNs };
}
