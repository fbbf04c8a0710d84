import { readSync } from "node:fs";
import { descriptorsOf, textOf } from "../../../../cell-launcher/spawn/open-files.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { SystemError, unless } from "../../../../native/binding/errno.js";
import { callNumber } from "../../../../native/binding/filter.js";
import { copyDescriptor, readMemory, type Notification } from "../../../../native/binding/notify.js";
import { AT_FDCWD, O, openTrusted, racyPathOf, readLink } from "../../../../native/binding/open.js";
import { joinPath, type RawPath } from "../../../../native/binding/raw-path.js";
import type { Self } from "../../files/resolve.js";
import { LIMITS } from "../../../protocol/limits.js";

const PATH_MAX = 4096;
const SIGUSR1_BIT = 1n << 9n;
const USUAL_PATH_BYTES = 256;
const scratch = Buffer.allocUnsafeSlow(LIMITS.argumentBytes);

/**
 * The thread behind a notification. Each argument is copied out once, and only the copy is used. Nothing read here
 * may be acted on before `Notification.isWaiting` has confirmed that the thread's id was not reused.
 */
export class Caller implements Self {
  /** Every string that was copied, by its address. */
  readonly copied: [bigint, RawPath][] = [];
  #status: string | undefined;

  constructor(readonly notification: Notification) {}

  word(index: number): bigint {
    return this.notification.arguments[index] ?? 0n;
  }

  /** The kernel looks at only the low half of an `int`. */
  int(index: number): number {
    return Number(BigInt.asIntN(32, this.word(index)));
  }

  bytesAt(address: bigint, length: number): Buffer {
    const copy = Buffer.alloc(length);
    if (length > 0 && readMemory(this.notification.thread, address, copy, length) < length)
      throw new SystemError("EFAULT");
    return copy;
  }

  stringAt(address: bigint, mostBytes = PATH_MAX): RawPath {
    for (const wanted of [USUAL_PATH_BYTES, mostBytes]) {
      const length = readMemory(this.notification.thread, address, scratch, wanted);
      const end = scratch.indexOf(0);
      if (end >= 0 && end < length) return scratch.toString("latin1", 0, end) as RawPath;
      if (length < wanted) throw new SystemError("EFAULT");
    }
    throw new SystemError("ENAMETOOLONG");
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
    using folder = this.descriptor(directory);
    const base = racyPathOf(folder);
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
    // Only the first thread of a process has a pidfd of its own.
    return (
      unless(["EINVAL", "ENOENT"], () => copyDescriptor(this.notification.thread, number)) ??
      copyDescriptor(this.process(), number)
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
    const status = (this.#status ??= this.#readStatus());
    const start = status.indexOf(`\n${name}:\t`);
    if (start < 0) throw new SystemError("ESRCH");
    return status.slice(start + name.length + 3, status.indexOf("\n", start + 1));
  }

  /** Uses a single `read`, because this runs for every new file, to get the umask. */
  #readStatus(): string {
    using file = openTrusted(`/proc/${this.notification.thread}/status` as RawPath, O.RDONLY);
    return scratch.toString("latin1", 0, readSync(file.fd, scratch));
  }
}
