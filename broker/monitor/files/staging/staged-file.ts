// What a program writes in the place of a host file. It lies in the cell's own /dev/shm, so nothing here can reach the
// host's files. The cell can change it at any time, so the monitor decides only on a copy that it has read.
import { randomBytes } from "node:crypto";
import { ftruncateSync, writeFileSync } from "node:fs";
import { makeSymlink, remove, setMode, setTimes, timesAt, type Slot } from "../../../../native/binding/change.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { errnoOf, SystemError, unless } from "../../../../native/binding/errno.js";
import { hasWriters } from "../../../../native/binding/lease.js";
import { O, openBeneath, readLink, readStart, reopen } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import { joinPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { statusOf, type Status } from "../../../../native/binding/status.js";
import { LIMITS } from "../../../protocol/limits.js";
import { MODE } from "../change/change.js";

const FOLDER = "/dev/shm" as RawPath;
const OWNER_MAY_USE = 0o600;

export interface FileContent {
  readonly content: Buffer;
  readonly mode: number;
  readonly modifiedNs?: bigint;
}
export type StagedContent = FileContent | { readonly target: RawPath };

export class StagedFile implements Disposable {
  /** In the cell. */
  readonly path: RawPath;
  readonly isLink: boolean;
  readonly #owner: Owner;
  /** Never open for writing, so that the cell's descriptors are the only writers. */
  readonly #held: Descriptor;

  constructor(cellRoot: Descriptor, initial: StagedContent) {
    using owner = new Owner();
    const parent = owner.own(openBeneath(cellRoot, FOLDER.slice(1), O.PATH | O.DIRECTORY));
    const at = { parent, name: `.cellward-staged-${randomBytes(8).toString("hex")}` as RawPath };
    owner.defer(() => removeIfPossible(at));
    this.#held = owner.own("target" in initial ? makeLink(at, initial.target) : makeFile(at, initial));
    this.isLink = "target" in initial;
    this.path = joinPath(FOLDER, at.name);
    this.#owner = owner.move();
  }

  get status(): Status {
    return statusOf(this.#held);
  }

  /** The caller owns the result. Whoever creates a file may write it whatever its mode, and so may its `creator` here. */
  open(flags: number, creator = false): Descriptor {
    const open = (): Descriptor => reopen(this.#held, flags & (O.ACCMODE | O.APPEND | O.TRUNC));
    return creator ? this.#whileUsable(open) : open();
  }

  truncate(length: number): void {
    using open = this.open(O.WRONLY);
    ftruncateSync(open.fd, length);
  }

  /** Undefined where file leases are switched off. */
  hasWriters(): boolean | undefined {
    return !this.isLink && unless(["EINVAL"], () => hasWriters(this.#held));
  }

  read(): StagedContent {
    if (this.isLink) return { target: readLink(this.#held) };
    const { size, mode, modifiedNs } = this.status;
    if (size > LIMITS.wholeFileBytes) throw new SystemError("EFBIG");
    const read = (): Buffer => readStart(this.#held, size);
    return { content: mode & MODE.OWNER_READ ? read() : this.#whileUsable(read), mode: mode & 0o777, modifiedNs };
  }

  #whileUsable<T>(use: () => T): T {
    const mode = this.status.mode & 0o777;
    setMode(this.#held, mode | OWNER_MAY_USE);
    try {
      return use();
    } finally {
      setMode(this.#held, mode);
    }
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}

function makeFile({ parent, name }: Slot, { content, mode, modifiedNs }: FileContent): Descriptor {
  using owner = new Owner();
  using writing = openBeneath(parent, name, O.WRONLY | O.CREAT | O.EXCL, OWNER_MAY_USE);
  writeFileSync(writing.fd, content);
  const times = timesAt(modifiedNs);
  if (times) setTimes(writing, times);
  const reading = owner.own(reopen(writing, O.RDONLY));
  // Last, because the mode may forbid the open above.
  setMode(writing, mode & 0o777);
  owner.move();
  return reading;
}

function makeLink(at: Slot, target: RawPath): Descriptor {
  using owner = new Owner();
  makeSymlink(at, target);
  const held = owner.own(openBeneath(at.parent, at.name, O.PATH | O.NOFOLLOW));
  if (statusOf(held).type !== "symlink") throw new SystemError("ESTALE");
  owner.move();
  return held;
}

/** The cell may have removed or replaced the name. Whatever stays goes with the cell. */
function removeIfPossible(at: Slot): void {
  try {
    remove(at, false);
  } catch (error) {
    if (errnoOf(error) === undefined) throw error;
  }
}
