// The system calls behind each kind of change. They use held descriptors, never paths, and the journal is written first.
import { ftruncateSync, writeFileSync } from "node:fs";
import * as calls from "../../../native/binding/change.js";
import { withUmask } from "../../../native/binding/credentials.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { SystemError } from "../../../native/binding/errno.js";
import { O, openBeneath, reopen } from "../../../native/binding/open.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { bindUnix } from "../../../native/binding/socket-address.js";
import { sameObject, type FileType } from "../../../native/binding/status.js";
import type { Cell } from "../context.js";
import type { Journal } from "../journal/journal.js";
import type { Authorized } from "../authorized.js";
import { MODE, type Change, type ChangeOf, type MetadataChange } from "./change/change.js";
import type { HeldChanges } from "./change/held-changes.js";
import { nodeType } from "./change/touches.js";
import { lookUp, type HeldFile } from "./resolve.js";
import { installCopy, installFresh, slotOf } from "./fresh-copy.js";
import { isAppending } from "./undo-check.js";

const PASSED_FLAGS = O.ACCMODE | O.APPEND | O.TRUNC | O.NONBLOCK | O.SYNC | O.DIRECT | O.NOATIME;

type Journaling = Pick<
  Journal,
  "creating" | "linking" | "writing" | "altering" | "removing" | "replacing" | "renaming"
>;
const callLastArgument = <T>(...parts: [...unknown[], () => T]): T => (parts.at(-1) as () => T)();
const UNJOURNALED: Journaling = {
  creating: callLastArgument,
  linking: callLastArgument,
  writing: (_file, act) => act(),
  altering: callLastArgument,
  removing: callLastArgument,
  replacing: callLastArgument,
  renaming: callLastArgument,
};

/** The only code that changes a file for a cell. One can be made only for a request that has passed the pipeline. */
export class FileCalls {
  readonly #cell: Cell;
  /** No name in the change is hidden or means anything to git, so the survey need not look at new files. */
  readonly #isOrdinary: boolean;

  constructor(cell: Cell, authorized: Authorized<HeldChanges | { change: Change }>) {
    this.#cell = cell;
    this.#isOrdinary = "change" in authorized;
  }

  /** Returns the descriptor of an `open`. `isJudged`: a rule or a person has seen the content and allowed just that. */
  apply(change: Change, isJudged = false): Descriptor | undefined {
    const { file } = change;
    switch (change.kind) {
      case "open":
        return this.#open(change);
      case "write":
        this.#write(change, isJudged);
        break;
      case "truncate": {
        using open = this.#open({ kind: "open", file, flags: O.WRONLY, mode: 0, umask: 0 });
        ftruncateSync(open.fd, change.length);
        break;
      }
      case "mkdir":
        this.#create(file, "directory", change.umask, (at) => calls.makeDirectory(at, change.mode));
        break;
      case "mknod":
        this.#create(file, nodeType(change.mode), change.umask, (at) => calls.makeNode(at, change.mode));
        break;
      case "reserve":
        this.#create(file, "socket", 0, (at) => calls.makeNode(at, MODE.SOCKET));
        break;
      case "release":
        this.apply({ kind: "remove", file, folder: false });
        if (file.status) this.#cell.survey.hidden.disown(file.status);
        break;
      case "bind":
        this.#create(file, "socket", change.umask, (at) => bindUnix(change.socket, at));
        break;
      case "symlink":
        this.#create(file, "symlink", 0, (at) => calls.makeSymlink(at, change.target));
        break;
      case "link":
        this.#link(change);
        break;
      case "rename":
        this.#rename(change);
        break;
      case "remove":
        this.#journalFor(file).removing(file, () => calls.remove(slotOf(file), change.folder));
        if (file.status) this.#cell.survey.hardLinks.changed(file.status, -1);
        break;
      default:
        this.#journalFor(file).altering(file, () => alter(file.object ?? fail("ENOENT"), change));
    }
    return undefined;
  }

  /**
   * Writes in place, since a rename would remove the mount that covers the file and show the real content for a moment.
   * No cell has a descriptor for a hidden file, so nothing can rewrite it afterwards.
   */
  rewriteHidden(file: HeldFile, content: Buffer): void {
    // Until the file is truncated, a reader finds blank lines in place of its old end.
    const size = file.status?.size ?? 0;
    const padding = Buffer.alloc(Math.max(size - content.length, 0), "\n");
    this.#cell.run.journal.writing(file, () => {
      using open = reopen(file.object ?? fail("ENOENT"), O.WRONLY);
      if (content.length > size) grow(file, content.length - size);
      writeFileSync(open.fd, Buffer.concat([content, padding]));
      ftruncateSync(open.fd, content.length);
    });
    this.#cell.survey.rewritten(file.path);
  }

  /** Puts a copy of `original` at `place`, holding `content` where that is given. */
  replaceByCopy(place: HeldFile, original: HeldFile, content?: Uint8Array): void {
    this.#cell.run.journal.replacing(place, () => installCopy(slotOf(place), original, content));
    if (place.status) this.#cell.survey.hardLinks.changed(place.status, -1);
  }

  /** There is nothing to undo in a cell's private folders, nor in a file that has no name. */
  #journalFor({ root, hasName }: HeldFile): Journaling {
    return root?.kind === "grant" && hasName ? this.#cell.run.journal : UNJOURNALED;
  }

  #create<T>(file: HeldFile, type: FileType, umask: number, make: (at: calls.Slot) => T): T {
    const made = this.#journalFor(file).creating(file, type, () => withUmask(umask, () => make(slotOf(file))));
    // A FIFO or socket counts as the cell's own only if it is made here. Moving or linking the host's does not count.
    if (type === "fifo" || type === "socket") adopt(this.#cell, file.path);
    if (this.#isOrdinary && type === "file") this.#cell.survey.ordinaryFileArrived(file.path);
    else noteArrival(this.#cell, file.path, type);
    return made;
  }

  #open(change: ChangeOf<"open">): Descriptor {
    const { file, umask } = change;
    const { object } = file;
    const { survey } = this.#cell;
    const flags = change.flags & PASSED_FLAGS;
    const mode = change.mode & 0o7777;
    if (object && change.flags & O.TMPFILE)
      return withUmask(umask, () =>
        openBeneath(object, ".", flags | O.TMPFILE | O.DIRECTORY | (change.flags & O.EXCL), mode),
      );
    // The monitor must not block until a FIFO has a reader. The gate tries again.
    if (object && file.status?.type === "fifo") return reopen(object, flags | O.NONBLOCK);

    if (object && survey.hidden.ruleAt(file.path) && !survey.hidden.of(file)) survey.hidden.adopt(file);
    const open = object
      ? this.#journalFor(file).writing(file, () => reopen(object, flags), isAppending(flags))
      : this.#create(file, "file", umask, (at) => openBeneath(at.parent, at.name, flags | O.CREAT | O.EXCL, mode));
    if (flags & O.ACCMODE && !this.#isOrdinary) survey.opened(file.path);
    return open;
  }

  #write(change: ChangeOf<"write">, isJudged: boolean): void {
    const { file } = change;
    const fill = (open: Descriptor): void => {
      writeFileSync(open.fd, change.content);
      if (change.times) calls.setTimes(open, change.times);
    };
    if (isJudged && file.object && file.status) {
      if (!change.recreate) calls.checkAccess(file.object, calls.W_OK);
      const mode = change.recreate ? change.mode & ~change.umask : file.status.mode;
      this.#journalFor(file).replacing(file, () => installFresh(slotOf(file), mode, fill));
    } else {
      using open = this.#open({ ...change, kind: "open", flags: O.WRONLY | O.TRUNC });
      fill(open);
    }
    // A git file can name other files to protect, and the survey can read those names only once it is written.
    if (isJudged) noteArrival(this.#cell, file.path, "file");
  }

  #link({ file, from }: ChangeOf<"link">): void {
    const journal = this.#journalFor(file);
    const link = (): void => calls.makeLink(slotOf(file), from.object ?? fail("ENOENT"));
    if (from.parent) journal.linking(from, file, link);
    else journal.creating(file, "file", link);
    if (from.status) this.#cell.survey.hardLinks.changed(from.status, 1);
    noteArrival(this.#cell, file.path, from.status?.type ?? "file");
  }

  #rename({ file, from, flags }: ChangeOf<"rename">): void {
    const { survey } = this.#cell;
    const { status } = file;
    const exchange = (flags & calls.RENAME.EXCHANGE) !== 0;
    const [fromWasHidden, toWasHidden] = [from, file].map((end) => survey.hidden.of(end) !== undefined);
    this.#journalFor(file).renaming(from, file, exchange, () => calls.rename(slotOf(from), slotOf(file), flags));
    if (status && !exchange && !sameObject(status, from.status)) survey.hardLinks.changed(status, -1);
    noteArrival(this.#cell, file.path, from.status?.type ?? "file", fromWasHidden);
    if (exchange && status) noteArrival(this.#cell, from.path, status.type, toWasHidden);
  }
}

/** Adds blank lines, so that a full disk shows before any old content is overwritten. */
function grow({ object, status }: HeldFile, bytes: number): void {
  using end = reopen(object ?? fail("ENOENT"), O.WRONLY | O.APPEND);
  try {
    writeFileSync(end.fd, Buffer.alloc(bytes, "\n"));
  } catch (error) {
    ftruncateSync(end.fd, status?.size);
    throw error;
  }
}

/** Tells the survey of a new file. One that the cell itself put under a hidden name need not be hidden from it. */
function noteArrival(cell: Cell, path: RawPath, type: FileType, wasHidden = false): void {
  if (!wasHidden && type === "file" && cell.survey.hidden.ruleAt(path)) {
    adopt(cell, path);
    cell.survey.noteIfBackup(path);
  }
  cell.survey.arrived(path, type);
}

function adopt(cell: Cell, path: RawPath): void {
  using made = lookUp(cell.view, path);
  if (made) cell.survey.hidden.adopt(made);
}

function alter(object: Descriptor, change: MetadataChange): void {
  switch (change.kind) {
    case "chmod":
      return calls.setMode(object, change.mode & 0o7777);
    case "chown": {
      const isOwn = [-1, process.geteuid?.()].includes(change.uid) && [-1, process.getegid?.()].includes(change.gid);
      if (isOwn) return calls.setGroup(object, change.gid);
      // A cell has one user. Root's `tar -x` expects to give files away, so for root this succeeds and does nothing.
      return process.geteuid?.() === 0 ? undefined : fail("EPERM");
    }
    case "times":
      return calls.setTimes(object, change.times);
    case "setxattr":
      return calls.setAttribute(object, change.name, change.value, change.flags);
    case "removexattr":
      return calls.removeAttribute(object, change.name);
  }
}

export function fail(errno: "ENOENT" | "EEXIST" | "EPERM"): never {
  throw new SystemError(errno);
}
