// Where in a git directory a path lies. A git directory is known by its name or its shape, never from a list, so
// one that is put together piece by piece counts as soon as git would take it.
import { unless } from "../../../native/binding/errno.js";
import { baseName, beneath, joinPath, parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import { gitFileRole, MAY_HAVE_ROLE, type GitFileRole } from "../../../policy/git/files.js";
import { lookUp } from "../files/resolve.js";
import type { View } from "../files/view.js";
import { statusAt } from "./host-files.js";

export type Exists = (path: RawPath) => boolean;

/** Git needs no HEAD in the folder that a `commondir` names, so either pair is enough. */
const SHAPES = [
  ["objects", "refs"],
  ["commondir", "HEAD"],
];
export const GIT_DIR_PARTS = new Set(SHAPES.flat().map((part) => part.toLowerCase()));

export function existsIn(view: View): Exists {
  return (path) => {
    using file = unless(["EACCES", "ENAMETOOLONG"], () => lookUp(view, path));
    if (file?.root?.kind !== "grant" && isBesideGrant(view, path)) return statusAt(path) !== undefined;
    return file?.object !== undefined;
  };
}

/** A grant can lie inside a bare repository, which is then known only by parts that are outside the view. */
function isBesideGrant({ roots }: View, path: RawPath): boolean {
  if (!shapesGitDir(baseName(path))) return false;
  return roots.some((root) => root.kind === "grant" && beneath(parentPath(path), root.path) !== undefined);
}

/** Some file systems disregard case. */
export function isDotGit(path: RawPath): boolean {
  return baseName(path).toLowerCase() === ".git";
}

export function shapesGitDir(name: RawPath): boolean {
  return GIT_DIR_PARTS.has(name.toLowerCase());
}

export function isGitDir(folder: RawPath, exists: Exists): boolean {
  return isDotGit(folder) || SHAPES.some((parts) => parts.every((part) => exists(joinPath(folder, part))));
}

export function roleIn(gitDir: RawPath, path: RawPath): GitFileRole | undefined {
  return gitFileRole((beneath(gitDir, path) ?? "").toLowerCase() as RawPath);
}

export function gitPlaces(path: RawPath, exists: Exists): { gitDir: RawPath; role: GitFileRole }[] {
  if (!MAY_HAVE_ROLE.test(path)) return [];
  const places = [];
  for (let gitDir = parentPath(path); gitDir !== "/"; gitDir = parentPath(gitDir)) {
    const role = roleIn(gitDir, path);
    if (role && isGitDir(gitDir, exists)) places.push({ gitDir, role });
  }
  return places;
}

export function* gitDirsAbove(path: RawPath, exists: Exists): Generator<RawPath, undefined> {
  for (let folder = parentPath(path); folder !== "/"; folder = parentPath(folder))
    if (isGitDir(folder, exists)) yield folder;
}

export function isInGitDir(path: RawPath, exists: Exists): boolean {
  return gitDirsAbove(path, exists).next().value !== undefined;
}
