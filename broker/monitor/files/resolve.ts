// The one resolver for files. The kernel follows no symlink for it: each is read here, beneath a held root of
// the view, so the path that comes out is the object's true path.
import { Descriptor } from "../../../native/binding/descriptor.js";
import { ERRNO, errnoOf, SystemError } from "../../../native/binding/errno.js";
import { O, openBeneath, racyPathOf, readLink, tryOpenBeneath } from "../../../native/binding/open.js";
import { baseName, beneath, joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import { sameObject, statusOf, type Status } from "../../../native/binding/status.js";
import { walkPath } from "../../protocol/walk-path.js";
import { rootOf, type Root, type View } from "./view.js";

export class HeldFile implements Disposable {
  reachedAs: RawPath;

  constructor(
    readonly path: RawPath,
    /** Absent for a path outside the view, of which nothing else is known. */
    readonly root: Root | undefined,
    /** Absent for a root itself, and for an open file that has lost its name or was not looked up by it. */
    readonly parent?: Descriptor,
    /** Absent if nothing has this name. It is an O_PATH descriptor, unless it is a copy of a cell's. */
    readonly object?: Descriptor,
    readonly status: Status | undefined = object && statusOf(object),
    /** False for an open file that `path` no longer leads to. */
    readonly hasName = parent !== undefined || path === root?.path,
  ) {
    this.reachedAs = path;
  }

  get name(): RawPath {
    return baseName(this.path);
  }

  [Symbol.dispose](): void {
    this.object?.[Symbol.dispose]();
    this.parent?.[Symbol.dispose]();
  }
}

/** What `/proc/self` means to the process that gave the name. */
export interface Self {
  cwd(): RawPath;
  descriptor(number: number): Descriptor;
}

export interface Lookup {
  /** Whether a symlink in the last place is followed. */
  readonly follow: boolean;
  readonly self?: Self;
  /** Called with every entry that is looked up. If it is given, a missing folder does not end the walk. */
  readonly trace?: (path: RawPath) => void;
}

const TOP = "/" as RawPath;
const NEEDS_WALK = /\/\.\.(\/|$)|\/\.?$|^\/proc\//;
const EMPTY_STEP = /\/\.?(?=\/)/g;
/** Matches wherever one of those two does. */
const UNCLEAN = /\/\.{0,2}(?:\/|$)|^\/proc\//;
const SELF = /^\/proc\/(?:thread-)?self(?:$|\/(.*))/s;

export function resolveFile(view: View, absolute: RawPath, lookup: Lookup): HeldFile {
  const file = direct(view, absolute, lookup) ?? walk(view, absolute, lookup);
  file.reachedAs = absolute;
  return file;
}

/** The monitor cannot open what lies in a cell's `/proc/self`, so such a file is held without its object. */
export function isInProcSelf({ path }: HeldFile): boolean {
  return SELF.test(path);
}

/** The object behind one of a cell's descriptors, under the name that it has now. */
export function resolveOpenFile(view: View, open: Descriptor): HeldFile {
  const path = racyPathOf(open);
  const status = statusOf(open);
  const named = path.startsWith("/") ? lookUp(view, path) : undefined;
  if (named && sameObject(named.status, status)) return named;
  named?.[Symbol.dispose]();
  // Without a name it can be reached only through this descriptor, and so through the mount that it came from.
  const nameless = path.endsWith(" (deleted)") && (status.type === "file" || status.type === "directory");
  return new HeldFile(path, nameless ? rootOf(view, path) : undefined, undefined, Descriptor.duplicate(open.fd));
}

/**
 * A quick `resolveOpenFile` for a file that the monitor has opened on a grant's own mount. The kernel's name for it is its
 * true path, so it is not looked up, and has no `parent`. Borrows `open`.
 */
export function resolveGrantedOpenFile(view: View, open: Descriptor): HeldFile | undefined {
  const path = racyPathOf(open);
  const root = rootOf(view, path);
  if (root?.kind !== "grant" || path.endsWith(" (deleted)")) return undefined;
  const status = statusOf(open);
  return status.mount === root.mount ? new HeldFile(path, root, undefined, open, status, true) : undefined;
}

/** What is at a true path now. Undefined where the folders that lead to it are gone or have become symlinks. */
export function lookUp(view: View, path: RawPath): HeldFile | undefined {
  const file = hold(view, path);
  if (file instanceof HeldFile) return file;
  if (file === ERRNO.ENOENT || file === ERRNO.ENOTDIR || file === ERRNO.ELOOP) return undefined;
  throw new SystemError(file);
}

/** Returns the errno on failure, which is ELOOP if the path contains a symlink. */
function hold(view: View, path: RawPath): HeldFile | number {
  const root = rootOf(view, path);
  if (!root) return new HeldFile(path, undefined);
  if (root.path === path) return new HeldFile(path, root, undefined, Descriptor.duplicate(root.held.fd));
  const slash = path.lastIndexOf("/");
  const folder = path.slice(root.path === TOP ? 1 : root.path.length + 1, slash);
  const parent = tryOpenBeneath(root.held, folder, O.PATH | O.DIRECTORY);
  if (typeof parent === "number") return parent;
  const object = tryOpenBeneath(parent, path.slice(slash + 1), O.PATH | O.NOFOLLOW);
  if (typeof object !== "number") return new HeldFile(path, root, parent, object);
  if (object === ERRNO.ENOENT) return new HeldFile(path, root, parent);
  parent[Symbol.dispose]();
  return object;
}

/** Most names have no symlink and no `..`, and cost two system calls. */
function direct(view: View, absolute: RawPath, { follow, trace }: Lookup): HeldFile | undefined {
  if (!absolute.startsWith("/")) throw new SystemError("EINVAL");
  const isClean = !UNCLEAN.test(absolute);
  if (trace || (!isClean && NEEDS_WALK.test(absolute))) return undefined;
  const file = hold(view, isClean ? absolute : (absolute.replace(EMPTY_STEP, "") as RawPath));
  if (file === ERRNO.ELOOP) return undefined;
  if (typeof file === "number") throw new SystemError(file);
  if (file.root && !(follow && file.status?.type === "symlink")) return file;
  file[Symbol.dispose]();
  return undefined;
}

function walk(view: View, absolute: RawPath, lookup: Lookup): HeldFile {
  const { follow, self, trace } = lookup;
  const path = walkPath(absolute, {
    checkSearchable: (folder) => linkAt(view, joinPath(folder, "."), true, lookup),
    linkAt(entry, isLast) {
      trace?.(entry);
      if (isLast && !follow) return undefined;
      return self && SELF.test(entry) ? selfLink(self, entry, isLast) : linkAt(view, entry, isLast, lookup);
    },
  });
  const number = follow ? descriptorNumber(path) : undefined;
  if (!self || number === undefined) return holdResult(view, path, lookup);
  using open = ownDescriptor(self, number);
  return resolveOpenFile(view, open);
}

function holdResult(view: View, path: RawPath, { self, trace }: Lookup): HeldFile {
  // The cell's /proc has no entry for the monitor, so `self` cannot be opened there.
  const file = self && SELF.test(path) ? new HeldFile(path, rootOf(view, path)) : hold(view, path);
  if (file instanceof HeldFile) return file;
  if (trace) return new HeldFile(path, rootOf(view, path));
  throw new SystemError(file);
}

/** The target if `path` is a symlink. Throws if the walk cannot pass it. */
function linkAt(view: View, path: RawPath, last: boolean, { trace }: Lookup): RawPath | undefined {
  const root = rootOf(view, path);
  if (!root) return view.links?.get(path);
  // Roots are true paths, and the folders between them may exist only in a cell.
  if (root.path === path ? last : view.roots.some((inner) => beneath(path, inner.path))) return undefined;
  try {
    using step = openBeneath(root.held, beneath(root.path, path) ?? "", O.PATH | O.NOFOLLOW);
    const { type } = statusOf(step);
    if (type === "symlink") return readLink(step);
    if (type !== "directory" && !last) throw new SystemError("ENOTDIR");
  } catch (error) {
    if (!trace && !(last && errnoOf(error) === ERRNO.ENOENT)) throw error;
  }
  return undefined;
}

/** The N of `/proc/self/fd/N`. */
function descriptorNumber(path: RawPath): number | undefined {
  const digits = /^fd\/(\d{1,9})$/.exec(SELF.exec(path)?.[1] ?? "")?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** The target of an entry in the caller's `/proc/self`. */
function selfLink(self: Self, entry: RawPath, isLast: boolean): RawPath | undefined {
  const name = SELF.exec(entry)?.[1];
  if (name === "root") return TOP;
  if (name === "cwd") return self.cwd();
  const number = descriptorNumber(entry);
  // In the last place a descriptor stands for its open file, which may have no name. `walk` resolves that.
  if (number === undefined || isLast) return undefined;
  using open = ownDescriptor(self, number);
  const path = racyPathOf(open);
  if (!path.startsWith("/")) throw new SystemError("ENOTDIR");
  return path;
}

function ownDescriptor(self: Self, number: number): Descriptor {
  try {
    return self.descriptor(number);
  } catch (error) {
    throw errnoOf(error) === ERRNO.EBADF ? new SystemError("ENOENT") : error;
  }
}
