import { descriptorsOf, textOf } from "../../../../cell-launcher/spawn/open-files.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { SystemError, unless } from "../../../../native/binding/errno.js";
import { callNumber } from "../../../../native/binding/filter.js";
import { readMemory, readString, type Notification } from "../../../../native/binding/notify.js";
import { AT_FDCWD, racyPathOf, readLink } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import { joinPath, type RawPath } from "../../../../native/binding/raw-path.js";
import type { Self } from "../../files/resolve.js";
import type { Threads } from "./threads.js";

const PATH_MAX = 4096;
const NO_PIDFD = ["EINVAL", "ENOENT"] as const;
const SIGUSR1_BIT = 1n << 9n;

/**
 * The thread behind a notification. Each argument is copied out once, and only the copy is used. Nothing read here
 * may be acted on before `Notification.isWaiting` has confirmed that the thread's id was not reused.
 */
export class Caller implements Self {
  /** Every string that was copied, by its address. */
  readonly copied: [bigint, RawPath][] = [];
  /** Releases what it owns when the call has been answered. */
  readonly owner = new Owner();
  #status: string | undefined;

  constructor(
    readonly notification: Notification,
    private readonly held: Threads,
  ) {}

  word(index: number): bigint {
    return this.notification.arguments[index] ?? 0n;
  }

  /** The kernel looks at only the low half of an `int`. */
  int(index: number): number {
    return this.notification.lowHalves[index] ?? 0;
  }

  bytesAt(address: bigint, length: number): Buffer {
    const copy = Buffer.alloc(length);
    if (length > 0 && readMemory(this.notification.thread, address, copy, length) < length)
      throw new SystemError("EFAULT");
    return copy;
  }

  stringAt(address: bigint, mostBytes = PATH_MAX): RawPath {
    return readString(this.notification.thread, address, mostBytes);
  }

  string(index: number): RawPath {
    const text = this.stringAt(this.word(index));
    this.copied.push([this.word(index), text]);
    return text;
  }

  /** `path` as the caller means it, relative to one of its descriptors or its working folder. */
  absolute(directory: number, path: RawPath): RawPath {
    if (path === "") throw new SystemError("ENOENT");
    if (path.startsWith("/")) return path;
    if (directory === AT_FDCWD) return joinPath(this.cwd(), path);
    const base = racyPathOf(this.owner.own(this.descriptor(directory)));
    if (!base.startsWith("/")) throw new SystemError("ENOTDIR");
    return joinPath(base, path);
  }

  cwd(): RawPath {
    return readLink(`/proc/${this.notification.thread}/cwd` as RawPath);
  }

  /** The program's path in the cell. The caller can choose it, so it is good only as a hint. */
  programHint(): RawPath {
    return readLink(`/proc/${this.notification.thread}/exe` as RawPath);
  }

  descriptor(number: number): Descriptor {
    // Before Linux 6.9, only the first thread of a process has a pidfd of its own.
    const { held, notification } = this;
    return (
      unless(NO_PIDFD, () => held.descriptor(notification.thread, number)) ?? held.descriptor(this.process(), number)
    );
  }

  replaceDescriptor(number: number, by: Descriptor): void {
    this.notification.inject(by, { as: number, closeOnExec: true, reply: false });
  }

  descriptorsOn(path: RawPath): number {
    return descriptorsOf(`/proc/${this.notification.thread}`, "").filter((open) => open.path === path).length;
  }

  process(): number {
    return Number(this.#field("Tgid"));
  }

  parent(): number {
    return Number(this.#field("PPid"));
  }

  /** As the monitor numbers it. */
  session(): number {
    return Number.parseInt(this.#field("NSsid"));
  }

  /** A command's program is the child of its session's leader, and leads a process group. */
  isFirstOfCommand(): boolean {
    return this.parent() === this.session() && Number.parseInt(this.#field("NSpgid")) === this.process();
  }

  argumentsHint(): string[] {
    return textOf(`/proc/${this.notification.thread}/cmdline`).split("\0");
  }

  isExec(): boolean {
    return this.notification.call === callNumber("execve");
  }

  parentProgramHint(): RawPath {
    return unless(["EACCES", "ENOENT"], () => readLink(`/proc/${this.parent()}/exe` as RawPath)) ?? ("" as RawPath);
  }

  /** A trapped call's arguments cannot be changed. So a command's supervisor is told, and any other process is killed. */
  failExit(): void {
    // A shell in a terminal of its own has the place of a supervisor too, but does not block this signal.
    const blocked = /^SigBlk:\t(\w+)$/m.exec(textOf(`/proc/${this.parent()}/status`))?.[1] ?? "0";
    const isSupervised = this.isFirstOfCommand() && (BigInt(`0x${blocked}`) & SIGUSR1_BIT) !== 0n;
    const [id, signal] = isSupervised ? [this.parent(), "SIGUSR1"] : [this.process(), "SIGKILL"];
    // While the call waits, neither id can have been given to another process.
    if (this.notification.isWaiting()) unless(["ESRCH"], () => process.kill(id, signal));
  }

  threads(): number {
    return Number(this.#field("Threads"));
  }

  /** Read for each call. To keep it, `umask` would have to be trapped, and a signal could then make that call fail. */
  umask(): number {
    return Number.parseInt(this.#field("Umask"), 8);
  }

  /** The signals that are pending and not blocked, with signal 1 as the lowest bit. */
  pendingSignals(): bigint {
    this.#status = undefined;
    const set = (name: string): bigint => BigInt(`0x${this.#field(name)}`);
    return (set("SigPnd") | set("ShdPnd")) & ~set("SigBlk");
  }

  #field(name: string): string {
    // The kernel escapes line feeds in the thread's name, so a line cannot be forged.
    const status = (this.#status ??= this.held.status(this.notification.thread));
    const start = status.indexOf(`\n${name}:\t`);
    if (start < 0) throw new SystemError("ESRCH");
    return status.slice(start + name.length + 3, status.indexOf("\n", start + 1));
  }
}
