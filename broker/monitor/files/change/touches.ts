// Works out all the paths that a change touches.
import { RENAME } from "../../../../native/binding/change.js";
import { SystemError, unless } from "../../../../native/binding/errno.js";
import { O, readLink } from "../../../../native/binding/open.js";
import { beneath, joinPath, parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import type { FileType } from "../../../../native/binding/status.js";
import type { Cell } from "../../context.js";
import { contentOf } from "../content.js";
import { lookUp, type HeldFile } from "../resolve.js";
import { existsIn, gitPlaces, type Exists } from "../../git/places.js";
import { leadsToInterpreter } from "../../programs/python-link.js";
import { walkTree } from "../tree.js";
import { MODE, type Change } from "./change.js";
import { completesGitDir, heldByNewGitDir } from "../../git/write-rules.js";
import { decideName, targetOf } from "./touch-rules.js";
import { arrivalFrom, BoundContent, type Touch } from "./touch.js";

/** `onMovedFile` is called for each file inside a folder that moves. */
export function touchesOf(cell: Cell, change: Change, onMovedFile: (from: RawPath, to: RawPath) => void): Touch[] {
  const touches = directTouches(cell, change, onMovedFile);
  return [...touches, ...touches.flatMap((touch) => (touch.how === "arrive" ? indirectTouches(cell, touch) : []))];
}

function directTouches(cell: Cell, change: Change, onMovedFile: (from: RawPath, to: RawPath) => void): Touch[] {
  const { file } = change;
  const { path } = file;
  const now = existsIn(cell.view);
  const exists: Exists = (other) => beneath(other, path) !== undefined || now(other);
  const arrive = (type: FileType, more?: Partial<Touch>): Touch => ({ how: "arrive", path, type, exists, ...more });
  const present = (how: Touch["how"], { path, status }: HeldFile): Touch[] =>
    status ? [{ how, path, type: status.type, exists: now }] : [];

  switch (change.kind) {
    case "open":
      // An unnamed file is decided when it gets a name.
      return change.flags & O.TMPFILE && file.status ? present("alter", file) : [arrive(file.status?.type ?? "file")];
    case "truncate":
      return [arrive("file")];
    case "write": {
      const folders = missingFolders(cell, file).map((folder) => arrive("directory", { path: folder }));
      return [
        ...folders,
        arrive("file", {
          content: new BoundContent(() => change.content),
          before: () => contentBefore(cell, file),
          mode: () => change.mode & ~change.umask,
        }),
      ];
    }
    case "mkdir":
      return [arrive("directory")];
    case "mknod":
      return [arrive(nodeType(change.mode))];
    case "bind":
    case "reserve":
      return [arrive("socket")];
    case "symlink":
      return [...present("depart", file), arrive("symlink", { target: change.target })];
    case "link": {
      // Through the new name the cell could write the old one, so that is judged as if it were written again.
      const { from } = change;
      const arrival = arrivalOf(cell, from, file, exists);
      const old = arrival.content
        ? [{ ...arrival, path: from.path, before: () => contentBefore(cell, from) }]
        : present("depart", from);
      return [...(from.parent ? old : []), arrival];
    }
    case "remove":
    case "release":
      return present("depart", file);
    case "rename": {
      const back =
        change.flags & RENAME.EXCHANGE ? moved(cell, file, change.from, onMovedFile) : present("depart", file);
      return [...moved(cell, change.from, file, onMovedFile), ...back];
    }
    default:
      return present("alter", file);
  }
}

export function nodeType(mode: number): FileType {
  const type = mode & MODE.TYPE;
  if (type === 0 || type === MODE.FILE) return "file";
  if (type === MODE.FIFO) return "fifo";
  return type === MODE.SOCKET ? "socket" : "device";
}

/** Outermost first. */
export function missingFolders(cell: Cell, file: HeldFile): RawPath[] {
  const exists = existsIn(cell.view);
  const missing: RawPath[] = [];
  if (!file.parent && !file.object)
    for (let folder = parentPath(file.path); folder !== "/" && !exists(folder); folder = parentPath(folder))
      missing.unshift(folder);
  return missing;
}

/** For a hidden file this is the decoy, so that neither the decision nor the diff reveals anything about a secret. */
function contentBefore(cell: Cell, file: HeldFile): Buffer | undefined {
  const hidden = cell.survey.hidden.of(file);
  if (hidden) return Buffer.from(hidden.decoy);
  return file.status?.type === "file" ? unless(["EACCES"], () => contentOf(file)) : undefined;
}

function arrivalOf(cell: Cell, from: HeldFile, to: HeldFile, exists: Exists): Touch {
  const type = from.status?.type ?? "unknown";
  const target = type === "symlink" && from.object ? readLink(from.object) : undefined;
  const content = type === "file" ? new BoundContent(() => contentOf(from), from.path) : undefined;
  return {
    how: "arrive",
    path: to.path,
    type,
    exists,
    target,
    content,
    before: () => contentBefore(cell, to),
    mode: () => from.status?.mode,
  };
}

function moved(cell: Cell, from: HeldFile, to: HeldFile, onMovedFile: (from: RawPath, to: RawPath) => void): Touch[] {
  const now = existsIn(cell.view);
  const exists: Exists = (path) => {
    const inside = beneath(to.path, path);
    return now(inside === undefined ? path : joinPath(from.path, inside));
  };
  const touches: Touch[] = [
    { how: "depart", path: from.path, type: from.status?.type ?? "unknown", exists: now },
    arrivalOf(cell, from, to, exists),
  ];
  if (from.object && from.status?.type === "directory") {
    walkTree(from.object, from.path, to.path, {
      visit(parent, { name, type }, destination) {
        const [source, path] = [joinPath(parent, name), joinPath(destination, name)];
        touches.push(
          { how: "depart", path: source, type, exists: now },
          arrivalFrom(cell.view, source, path, type, exists),
        );
        if (type === "file") onMovedFile(source, path);
        return path;
      },
      opaque() {
        throw new SystemError("EACCES");
      },
    });
  }
  return touches;
}

/** Files that do not move, but that a rule applies to after this change. */
function indirectTouches(cell: Cell, touch: Touch): Touch[] {
  const folder = parentPath(touch.path);
  const names = touch.target === undefined ? [] : cell.survey.aliases.namesOf(touch.path);
  return [
    ...(completesGitDir(cell, touch) ? heldByNewGitDir(cell, folder, touch.exists) : []),
    ...names.flatMap((name) => reachedThroughLink(cell, name, touch)),
  ];
}

/**
 * A link gives a new name to a file, or to all in a folder, as when it leads into `node_modules`, where the default
 * rules do not apply. What comes under a rule that way is shown and bound like any content that arrives there.
 */
function reachedThroughLink(cell: Cell, name: RawPath, link: Touch): Touch[] {
  const { files } = cell.policy;
  const target = targetOf(cell, link.path, link.target ?? link.path);
  const isAlike = (path: RawPath, source: RawPath): boolean =>
    files.at(path) === files.at(source) && gitPlaces(path, link.exists).length === 0;
  if (isAlike(name, target) && !leadsToInterpreter(name)) return [];
  using behind = unless(["EACCES"], () => lookUp(cell.view, target));
  if (behind?.root?.kind !== "grant" || !behind.object) return [];

  const touches: Touch[] = [];
  const show = (source: RawPath, path: RawPath, type: FileType): void => {
    const touch = arrivalFrom(cell.view, source, path, type, link.exists);
    const isAllowed = (as: RawPath): boolean => decideName(cell, as, { ...touch, path: as }).effect === "allow";
    if (isAllowed(path) || !isAllowed(source)) return;
    // A hidden file is neither shown nor copied, and the cell has no descriptor for it.
    using file = lookUp(cell.view, source);
    touches.push(file && cell.survey.hidden.of(file) ? { ...touch, content: undefined } : touch);
  };
  if (behind.status?.type === "file") show(target, name, "file");
  if (behind.status?.type === "directory")
    walkTree(behind.object, target, name, {
      visit(parent, entry, shownAs) {
        const [source, path] = [joinPath(parent, entry.name), joinPath(shownAs, entry.name)];
        show(source, path, entry.type);
        return isAlike(path, source) ? undefined : path;
      },
      opaque: () => undefined,
    });
  return touches;
}
