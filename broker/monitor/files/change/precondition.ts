// The errors that the kernel would give before it changed anything, so that nobody is asked about a call that is
// bound to fail, and `mkdir -p` can pass over folders that a cell may not write.
import { checkAccess, RENAME, W_OK } from "../../../../native/binding/change.js";
import { SystemError, type ErrnoName } from "../../../../native/binding/errno.js";
import { O } from "../../../../native/binding/open.js";
import { beneath } from "../../../../native/binding/raw-path.js";
import { LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { isInProcSelf, type HeldFile } from "../resolve.js";
import { statusAt } from "../../git/host-files.js";
import type { View } from "../view.js";
import type { Change } from "./change.js";
import { isPrivate, isWritable } from "./places.js";

/** Python and fontconfig try to write these on every start, and work without them, so no refusal is reported. */
const OPTIONAL_CACHE = /\/__pycache__(\/|$)|^\/var\/cache(\/|$)/;

export function checkPreconditions(cell: Cell, change: Change): void {
  const { file } = change;
  // Of a path outside the view nothing is known, not even that it is absent.
  const errno = file.root && (failureInProc(change) ?? failureOf(cell.view, change));
  if (errno) throw new SystemError(errno);
  if (OPTIONAL_CACHE.test(file.path) && !isPrivate(file) && !isWritable(cell, file.path))
    throw new SystemError("EROFS");
}

/** Nothing can be made in /proc. `mkdir -p /proc/self/cwd/new` gets there only if each folder on the way exists. */
function failureInProc({ kind, file }: Change): ErrnoName | undefined {
  if ((kind !== "mkdir" && kind !== "mknod" && kind !== "symlink") || !isInProcSelf(file)) return undefined;
  // Every process has the same entries, apart from the numbered ones.
  return /\/\d+$/.test(file.path) || statusAt(file.path) ? "EEXIST" : "ENOENT";
}

function failureOf(view: View, change: Change): ErrnoName | undefined {
  const { file } = change;
  const type = file.status?.type;
  const isMounted = (end: HeldFile): boolean => view.roots.some((root) => beneath(end.path, root.path) !== undefined);
  switch (change.kind) {
    case "open":
      if (!type) return change.flags & O.CREAT ? undefined : "ENOENT";
      if (change.flags & O.CREAT && change.flags & O.EXCL) return "EEXIST";
      if (change.flags & O.DIRECTORY && type !== "directory") return "ENOTDIR";
      if (change.flags & O.TMPFILE) return undefined;
      return type === "directory" ? "EISDIR" : type === "symlink" ? "ELOOP" : type === "socket" ? "ENXIO" : undefined;
    case "write":
    case "truncate":
      if (!type) return change.kind === "write" ? undefined : "ENOENT";
      return type === "file" ? undefined : type === "directory" ? "EISDIR" : "EINVAL";
    case "mkdir":
      if (type) return "EEXIST";
      // The survey would cover such a folder whole, after which no cell could use or remove it.
      return file.root?.kind === "grant" && file.path.length > LIMITS.folderPathBytes ? "ENAMETOOLONG" : undefined;
    case "mknod":
    case "reserve":
      return type ? "EEXIST" : undefined;
    case "symlink":
      return type && !change.recreate ? "EEXIST" : undefined;
    case "release":
      return type === "socket" ? undefined : "ENOENT";
    case "bind":
      return type ? "EADDRINUSE" : undefined;
    case "link":
      if (!change.from.status) return "ENOENT";
      if (type) return "EEXIST";
      if (change.from.root?.kind !== file.root?.kind) return "EXDEV";
      return change.from.status.type === "directory" ? "EPERM" : undefined;
    case "rename": {
      // `mv` then copies, and each file of the copy is decided.
      if (isPrivate(change.from) !== isPrivate(file)) return "EXDEV";
      if (!change.from.status || (change.flags & RENAME.EXCHANGE && !type)) return "ENOENT";
      if (change.flags & RENAME.NOREPLACE && type) return "EEXIST";
      if (beneath(change.from.path, file.path)) return "EINVAL";
      return isMounted(change.from) && file.root?.kind === "grant" ? "EBUSY" : undefined;
    }
    case "remove":
      if (!type) return "ENOENT";
      if (file.parent && change.folder !== (type === "directory")) {
        if (file.root?.kind === "grant") checkAccess(file.parent, W_OK);
        return change.folder ? "ENOTDIR" : "EISDIR";
      }
      return file.parent ? undefined : change.folder ? "EBUSY" : "EISDIR";
    default:
      return type ? undefined : "ENOENT";
  }
}
