// The settings and symlinks that earlier runs have left in an agent's home. A cell has written them, or may be writing now.
import { unlinkSync } from "node:fs";
import { CELL_HOME } from "../../../../../cell-launcher/plan/spec.js";
import { entriesIn } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import { unless } from "../../../../../native/binding/errno.js";
import {
  baseName,
  beneath,
  joinPath,
  parentPath,
  pathBytes,
  type RawPath,
} from "../../../../../native/binding/raw-path.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import { SETUP_LIMITS } from "../../../../protocol/limits.js";
import { expandedLength, type Table, tryParseDocument } from "./documents.js";
import { HostFiles } from "./host-files.js";

function onHost(home: RawPath, at: RawPath): RawPath | undefined {
  const inHome = beneath(CELL_HOME, at);
  return inHome ? joinPath(truePath(home).path, inHome) : undefined;
}

/** `at` is its path in a cell. One that is broken or past a limit counts as empty, so that it cannot stop a start. */
export async function readSaved(home: RawPath, at: RawPath): Promise<Table> {
  const file = onHost(home, at);
  const content = file && HostFiles.read(file, SETUP_LIMITS.savedBytes);
  const saved = content && (await tryParseDocument(at, content));
  return saved && expandedLength(saved) <= SETUP_LIMITS.savedExpandedBytes ? saved : {};
}

/** The symlinks in the folder `at`, and in its folders. */
export function savedLinks(home: RawPath, at: RawPath, depth = 2): RawPath[] {
  const folder = onHost(home, at);
  return (folder && depth > 0 ? entriesIn(folder) : []).flatMap(({ name, type }) => {
    if (type === "symlink") return [joinPath(at, name)];
    return type === "directory" ? savedLinks(home, joinPath(at, name), depth - 1) : [];
  });
}

export function removeSaved(home: RawPath, at: RawPath): void {
  const file = onHost(home, at);
  if (!file) return;
  unless(["ENOENT", "ENOTDIR", "EISDIR", "EACCES", "ELOOP", "ENAMETOOLONG"], () => {
    using folder = HostFiles.hold(parentPath(file));
    unlinkSync(pathBytes(`${folder.magicLink}/${baseName(file)}` as RawPath));
  });
}
