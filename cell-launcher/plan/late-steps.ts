// What cell-join does to add a tree or a link to a cell that is running.
import { constants } from "node:fs";
import { baseName, components, joinPath, parentPath, type RawPath } from "../../native/binding/raw-path.js";
import type { Status } from "../../native/binding/status.js";
import { COVERS } from "./bubblewrap.js";
import { copyStep, enterWithStep, MOUNT_ATTR, noExecStep } from "./join-steps.js";
import type { Tree } from "./layout.js";
import type { Link } from "./spec.js";
import type { Step } from "./steps.js";

const FOLDER = constants.S_IFDIR | 0o755;

/** A read-only file system of the cell's own, which holds only the folders and links that lead to its mounts. */
export interface Skeleton extends Pick<Status, "device" | "inode"> {
  readonly at: RawPath;
}

/** Makes the entry's mount point or link, and the folders that lead there, at `relative` beneath `base`. */
function makeSteps(base: RawPath, relative: RawPath, entry: Tree | Link): Step[] {
  const isFolder = "source" in entry && entry.source.type === "directory";
  const last = isFolder ? FOLDER : "target" in entry ? constants.S_IFLNK : constants.S_IFREG | 0o444;
  return components(relative).map((name, index, names): Step => {
    const folder = joinPath(base, names.slice(0, index).join("/"));
    return ["make", folder, name, index === names.length - 1 ? last : FOLDER, "target" in entry ? entry.target : ""];
  });
}

/** Stands for `/` while a tree is prepared. `batch` differs for each call on one cell. */
export const preparedRoot = (batch: number): RawPath => joinPath(COVERS, `tree.${batch}/root`);

/** Hands over the prepared root. The folder above it is locked, so that `..` leads nowhere from a carried mount. */
export function preparedRootSteps(root: RawPath, tree: Tree): Step[] {
  return [
    ["enter"],
    ["make", COVERS, baseName(parentPath(root)), constants.S_IFDIR, ""],
    ["make", parentPath(root), baseName(root), FOLDER, ""],
    ...makeSteps(root, tree.at, tree),
    ["hand-over", root],
  ];
}

export function preparedTreeSteps(root: RawPath, tree: Tree): Step[] {
  const at = `${root}${tree.at}` as RawPath;
  return [enterWithStep([{ ...tree, at }]), ...(tree.isNoExec ? [noExecStep(at)] : [])];
}

/** Mounts an empty skeleton on a folder in a private place, so that the cell cannot rename what leads to a mount. */
export function newSkeletonSteps(at: RawPath, batch: number): Step[] {
  const name = `skeleton.${batch}`;
  return [["enter"], ["make", COVERS, name, FOLDER, ""], copyStep(joinPath(COVERS, name), at, MOUNT_ATTR.RDONLY)];
}

export function skeletonEntrySteps({ at, device, inode }: Skeleton, entry: Tree | Link): Step[] {
  return [["edit", at, device, inode], ...makeSteps("." as RawPath, entry.at.slice(at.length) as RawPath, entry)];
}
