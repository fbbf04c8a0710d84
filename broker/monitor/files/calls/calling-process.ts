// What the code behind the system call gate knows of a call: who made it, and how to submit a request in its name.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { memoryFile, racyPathOf } from "../../../../native/binding/open.js";
import type { Owner } from "../../../../native/binding/owner.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { Cell } from "../../context.js";
import type { Operation } from "../../operation.js";
import { after } from "../../pipeline.js";
import { changeFiles } from "../change-files.js";
import type { Change } from "../change/change.js";
import { resolveFile, type HeldFile } from "../resolve.js";

/** A process in a work cell, for the duration of one system call. */
export interface CallingProcess {
  readonly cell: Cell;
  /** Releases what it owns when the call has been answered. */
  readonly owner: Owner;
  /** Aborted if the process dies or is interrupted while it waits. */
  readonly signal: AbortSignal;
  process(): number;
  parent(): number;
  /** Each command has a session of its own. */
  session(): number;
  /** Whether it is the program that a command was started with. */
  isFirstOfCommand(): boolean;
  /** For a process that is exiting: whoever waits for it sees a failure. */
  failExit(): void;
  umask(): number;
  cwd(): RawPath;
  /** The path of its program. A process can choose that, so no permission may depend on it. */
  programHint(): RawPath;
  parentProgramHint(): RawPath;
  argumentsHint(): string[];
  /** Whether the call starts a program. */
  isExec(): boolean;
  /** A copy of one of its descriptors. */
  descriptor(number: number): Descriptor;
  replaceDescriptor(number: number, by: Descriptor): void;
  /** How many of its descriptors refer to the file with this path in the cell. */
  descriptorsOn(path: RawPath): number;
  submit<Request, Held extends Disposable, Result>(
    operation: Operation<Request, Held, Result>,
    request: Request,
  ): Result | Promise<Result>;
}

/** A descriptor to give to the process. */
export interface OpenedFile {
  readonly file: Descriptor;
  readonly closeOnExec: boolean;
  /** The file may be run next, which fails with ETXTBSY while the monitor still has it open for writing. */
  readonly executable?: boolean;
  /** The monitor would like to see its `close`. */
  readonly isStaged?: boolean;
}

/** The filter traps `close` for this one descriptor number, so that the monitor learns when a staged file is complete. */
export const STAGED_DESCRIPTOR = 1023;
const MEMORY_FILE = "/memfd:cellward (deleted)";

/** A `close` that the monitor fails never reaches the kernel. This takes the place of its file, and counts as closed. */
export function releaseStagedDescriptor(caller: CallingProcess): void {
  using empty = memoryFile();
  caller.replaceDescriptor(STAGED_DESCRIPTOR, empty);
}

/** The caller owns the result. */
export function stagedDescriptorOf(caller: CallingProcess): Descriptor | undefined {
  return unless(["EBADF"], () => caller.descriptor(STAGED_DESCRIPTOR));
}

/**
 * `STAGED_DESCRIPTOR` if the caller can have it. Call this in the turn of the injection, which replaces what is there. A
 * program that has closed a standard stream counts on getting that number.
 */
export function numberForStagedFile(caller: CallingProcess): number | undefined {
  const isOpen = (number: number): boolean => {
    using open = unless(["EBADF"], () => caller.descriptor(number));
    return open !== undefined && !(number === STAGED_DESCRIPTOR && racyPathOf(open) === MEMORY_FILE);
  };
  const isInRange = (caller.cell.policy.limits.descriptors ?? Infinity) > STAGED_DESCRIPTOR;
  return isInRange && !isOpen(STAGED_DESCRIPTOR) && [0, 1, 2].every(isOpen) ? STAGED_DESCRIPTOR : undefined;
}

/** What is at a true path now. It is held until the call has been answered. */
export function fileAt(caller: CallingProcess, path: RawPath): HeldFile {
  return caller.owner.own(resolveFile(caller.cell.view, path, { follow: false }));
}

/** For any change but an `open`. */
export function submitChange(caller: CallingProcess, change: Change): void | Promise<void> {
  return after(caller.submit(changeFiles, [change]), () => undefined);
}
