import { posix } from "node:path";
import { Descriptor } from "../../../../native/binding/descriptor.js";
import { ERRNO, errnoOf, SystemError, unless } from "../../../../native/binding/errno.js";
import { O } from "../../../../native/binding/open.js";
import { isTerminal } from "../../../../native/binding/terminal.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { statusFlags } from "../../../../native/binding/socket-address.js";
import { isPrivate } from "../../files/change/places.js";
import type { HeldFile } from "../../files/resolve.js";
import { CONTINUE, type Call, type Name, type Reply } from "./call.js";

export const WRITING_FLAGS = [O.WRONLY, O.RDWR, O.CREAT, O.TRUNC];
const ANY_WRITING = WRITING_FLAGS.reduce((all, flag) => all | flag);
const RESOLVE = { NO_MAGICLINKS: 2n, NO_SYMLINKS: 4n, BENEATH: 8n };
const OPEN_HOW_BYTES = 24;

function onlyReads(flags: number): boolean {
  return (flags & O.PATH) !== 0 || (flags & ANY_WRITING) === 0;
}

/**
 * Landlock does not let a command reopen a terminal that its agent made, as `> /dev/stderr` does. The caller gets a copy
 * of its own descriptor instead, which gives it nothing new.
 */
function isOpenTerminal(held: Descriptor): boolean {
  return isTerminal(held.fd) && (statusFlags(held) & O.RDWR) !== 0;
}

export function open(
  call: Call,
  name: Name,
  flags: number,
  mode: number,
  check?: (file: HeldFile) => void,
): Reply | Promise<Reply> {
  // The kernel refuses to create `x/` before it looks at the mount.
  if (onlyReads(flags) || (flags & O.CREAT && name.path.endsWith("/"))) return CONTINUE;
  if (flags & O.DIRECTORY ? flags & O.CREAT : flags & O.TMPFILE) throw new SystemError("EINVAL");
  const exclusive = (flags & (O.CREAT | O.EXCL)) === (O.CREAT | O.EXCL);
  const file = call.resolve(name, !exclusive && !(flags & O.NOFOLLOW));
  // No root: a pipe or a terminal, reached through /proc/self/fd.
  if (!file.root && file.object && isOpenTerminal(file.object) && !(flags & (O.NONBLOCK | O.DIRECTORY)) && !exclusive)
    return { file: Descriptor.duplicate(file.object.fd), closeOnExec: (flags & O.CLOEXEC) !== 0 };
  if (!file.root || isPrivate(file) || (file.root.kind === "cell" && /^\/(dev|proc)\//.test(file.path)))
    return CONTINUE;
  if (!exclusive && onlyReads(flags & ~O.CREAT) && call.files.exists(file)) return CONTINUE;
  check?.(file);

  const creates = !file.object || (flags & O.TMPFILE) !== 0;
  const change = { kind: "open", file, flags, mode, umask: creates ? call.umask() : 0 } as const;
  const attempt = (): Reply | Promise<Reply> => call.files.open(call, change);

  if (file.status?.type === "fifo" && !(flags & O.NONBLOCK))
    return unless(["ENXIO"], attempt) ?? call.keepTrying(() => unless(["ENXIO"], attempt));
  try {
    return attempt();
  } catch (error) {
    // Something outside the run made the file in between.
    if (errnoOf(error) !== ERRNO.EEXIST || exclusive || !call.resolve(name, true).object) throw error;
    return open(call, name, flags & ~O.CREAT, mode, check);
  }
}

/** Always trapped: its flags are in the caller's memory, which a seccomp filter cannot read. */
export function openat2(call: Call): Reply | Promise<Reply> {
  if (call.word(3) !== BigInt(OPEN_HOW_BYTES)) return CONTINUE;
  const how = call.bytesAt(call.word(2), OPEN_HOW_BYTES);
  const [flags, mode, resolve] = [how.readInt32LE(0), how.readInt32LE(8), how.readBigUInt64LE(16)];
  if (onlyReads(flags)) return CONTINUE;
  if (how.readUInt32LE(4) !== 0) throw new SystemError("EINVAL");
  const name = call.nameAt(0);
  return open(call, name, flags, mode, (file) => {
    // Callers of openat2 are ready for a kernel that lacks it.
    if (resolve & ~(RESOLVE.NO_MAGICLINKS | RESOLVE.NO_SYMLINKS | RESOLVE.BENEATH)) throw new SystemError("ENOSYS");
    if (resolve & RESOLVE.NO_SYMLINKS && file.path !== posix.resolve(file.reachedAs)) throw new SystemError("ELOOP");
    const base = (): RawPath => posix.resolve(call.absolute(name.directory, "." as RawPath)) as RawPath;
    if (resolve & RESOLVE.BENEATH && (name.path.startsWith("/") || beneath(base(), file.path) === undefined))
      throw new SystemError("EXDEV");
  });
}
