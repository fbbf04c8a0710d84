// Makes the mount points, links and files of a cell's root. They lie in memory that bubblewrap has just mounted, and
// that no program has seen yet.
import { writeFileSync } from "node:fs";
import { makeDirectory, makeNode, makeSymlink, setMode, type Slot } from "../../native/binding/change.js";
import { withUmask } from "../../native/binding/credentials.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { O, openBeneath, tryOpenBeneath } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { baseName, parentPath, type RawPath } from "../../native/binding/raw-path.js";
import { stagedAt } from "../plan/bubblewrap.js";
import { STAGE, type Layout } from "../plan/layout.js";
import type { GeneratedFile } from "../plan/spec.js";

const REGULAR_FILE = 0o100000;

function makeFile({ parent, name }: Slot, { content, executable }: GeneratedFile): void {
  using file = openBeneath(parent, name, O.WRONLY | O.CREAT | O.EXCL, executable ? 0o555 : 0o444);
  writeFileSync(file.fd, content);
}

export function buildSkeleton(root: Descriptor, { mounts, built }: Layout): void {
  using owner = new Owner();
  const folders = new Map([["/" as RawPath, root]]);

  function folderAt(path: RawPath): Descriptor {
    const known = folders.get(path);
    if (known) return known;
    const slot = slotAt(path);
    // Bubblewrap has made the folders that lead to its own mounts.
    let folder = tryOpenBeneath(slot.parent, slot.name, O.PATH | O.DIRECTORY);
    if (typeof folder === "number") {
      makeDirectory(slot, 0o755);
      folder = openBeneath(slot.parent, slot.name, O.PATH | O.DIRECTORY);
    }
    folders.set(path, owner.own(folder));
    return folder;
  }
  const slotAt = (path: RawPath): Slot => ({ parent: folderAt(parentPath(path)), name: baseName(path) });

  withUmask(0, () => {
    for (const { at, source } of mounts) {
      const slot = slotAt(stagedAt(at));
      if (source.type === "directory") makeDirectory(slot, 0o755);
      else makeNode(slot, REGULAR_FILE | 0o444);
    }
    for (const entry of built) {
      const slot = slotAt(stagedAt(entry.at));
      if ("target" in entry) makeSymlink(slot, entry.target);
      else makeFile(slot, entry);
    }
  });
  setMode(folderAt(STAGE), 0);
}
