// Calls that make, move or remove a name. Those in the cell's private folders are left to the kernel, since the cell's
// own mounts are writable there.
import { RENAME } from "../../../../native/binding/change.js";
import { ERRNO, SystemError } from "../../../../native/binding/errno.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { NameChange } from "../../files/change/change.js";
import { isPrivate } from "../../files/change/places.js";
import type { HeldFile } from "../../files/resolve.js";
import { CONTINUE, succeeded, type Call, type Name, type Reply } from "./call.js";

export const AT = { SYMLINK_NOFOLLOW: 0x100, REMOVEDIR: 0x200, SYMLINK_FOLLOW: 0x400, EMPTY_PATH: 0x1000 } as const;
const RENAME_WHITEOUT = 4;
/** The kernel refuses these with an errno of their own, before it looks at the mount. */
const NO_ENTRY = /(?:(?:^|\/)\.\.?|^\/)\/*$/;

/** The last component itself, never what it points to. */
function entry(call: Call, { directory, path }: Name): HeldFile {
  const trimmed = path.endsWith("/") ? (path.replace(/(?<=[^/])\/+$/, "") as RawPath) : path;
  return call.resolve({ directory, path: trimmed }, false);
}

export function create(call: Call, name: Name, make: () => NameChange): Reply | Promise<Reply> {
  return NO_ENTRY.test(name.path) ? CONTINUE : createAt(call, name, entry(call, name), make);
}

export function mkdir(call: Call, name: Name, make: () => NameChange): Reply | Promise<Reply> {
  if (NO_ENTRY.test(name.path)) return CONTINUE;
  const file = entry(call, name);
  // npm calls this for the folder of every file, so it is answered before the umask is read.
  return call.files.exists(file) ? -ERRNO.EEXIST : createAt(call, name, file, make);
}

function createAt(call: Call, name: Name, file: HeldFile, make: () => NameChange): Reply | Promise<Reply> {
  if (isPrivate(file)) return CONTINUE;
  const change = make();
  if (name.path.endsWith("/") && change.kind !== "mkdir" && !file.object) throw new SystemError("ENOENT");
  return succeeded(call.files.create(call, { ...change, file }));
}

export function symlink(call: Call, target: RawPath, name: Name): Reply | Promise<Reply> {
  if (target === "") throw new SystemError("ENOENT");
  return create(call, name, () => ({ kind: "symlink", target }));
}

export function link(call: Call, source: Name, name: Name, flags: number): Reply | Promise<Reply> {
  if (flags & ~(AT.SYMLINK_FOLLOW | AT.EMPTY_PATH)) throw new SystemError("EINVAL");
  const byDescriptor = flags & AT.EMPTY_PATH && source.path === "";
  const from = byDescriptor
    ? call.resolveDescriptor(call.descriptor(source.directory))
    : call.resolve(source, (flags & AT.SYMLINK_FOLLOW) !== 0);
  if (!from.object) throw new SystemError("ENOENT");
  return create(call, name, () => ({ kind: "link", from }));
}

export function remove(call: Call, name: Name, flags: number): Reply | Promise<Reply> {
  if (flags & ~AT.REMOVEDIR) throw new SystemError("EINVAL");
  if (NO_ENTRY.test(name.path)) return CONTINUE;
  const file = entry(call, name);
  if (isPrivate(file)) return CONTINUE;
  if (name.path.endsWith("/") && file.status && file.status.type !== "directory") throw new SystemError("ENOTDIR");
  return succeeded(call.files.remove(call, { kind: "remove", file, folder: flags !== 0 }));
}

export function rename(call: Call, source: Name, name: Name, flags: number): Reply | Promise<Reply> {
  const exchange = (flags & RENAME.EXCHANGE) !== 0;
  if (flags & ~(RENAME.NOREPLACE | RENAME.EXCHANGE | RENAME_WHITEOUT) || (exchange && flags !== RENAME.EXCHANGE))
    throw new SystemError("EINVAL");
  if (NO_ENTRY.test(source.path) || NO_ENTRY.test(name.path)) return CONTINUE;
  const [from, file] = [entry(call, source), entry(call, name)];
  if (isPrivate(from) && isPrivate(file)) return CONTINUE;
  const isSlashOnFile = (path: RawPath, { status }: HeldFile): boolean =>
    path.endsWith("/") && status !== undefined && status.type !== "directory";
  const failsFirst = flags & RENAME.NOREPLACE ? file.object : exchange && !(file.object && from.object);
  if (!failsFirst && (isSlashOnFile(source.path, from) || isSlashOnFile(name.path, exchange ? file : from)))
    throw new SystemError("ENOTDIR");
  return succeeded(call.files.rename(call, { kind: "rename", file, from, flags }));
}

export function truncate(call: Call, name: Name, length: bigint): Reply | Promise<Reply> {
  if (BigInt.asIntN(64, length) < 0n) throw new SystemError("EINVAL");
  if (length > Number.MAX_SAFE_INTEGER) throw new SystemError("EFBIG");
  const file = call.resolve(name, true);
  if (isPrivate(file)) return CONTINUE;
  return succeeded(call.files.truncate(call, { kind: "truncate", file, length: Number(length) }));
}
