// Sorts a cell's mounts, links and files by how each can safely be made: in the cell's own new root, in a private place
// where an earlier cell may have left anything, or as a cover within another mount.
import { CellwardError } from "../../broker/protocol/errors.js";
import { visiblePath } from "../../broker/protocol/visible.js";
import { beneath, components, joinPath, parentPath, type RawPath } from "../../native/binding/raw-path.js";
import type { Status } from "../../native/binding/status.js";
import { CELL_HOME, PRIVATE_PLACES } from "./spec.js";
import type { CellSpec, Cover, GeneratedFile, Link, Mount } from "./spec.js";

/** A folder that no process of the cell can enter. */
export const STAGE = "/cellward/stage" as RawPath;
export const INIT = "/cellward/init" as RawPath;
const OWN_PLACES = ["/proc", "/dev", INIT, STAGE, ...PRIVATE_PLACES] as RawPath[];

/** A mount, with what its descriptor referred to. The descriptor stays open, so the inode number is not reused. */
export interface Tree extends Pick<Mount, "at" | "isNoExec"> {
  readonly source: { readonly path: RawPath } & Pick<Status, "device" | "inode" | "type">;
}

type Entry = Tree | Link | GeneratedFile;

export interface Layout {
  /** cell-join attaches them, since bubblewrap would read the mount table for each. */
  readonly mounts: readonly Tree[];
  /** Made in the cell's new root. */
  readonly built: readonly (Link | GeneratedFile)[];
  /** Names in private places that lead to mounts. Each is built under STAGE, and then moved into place. */
  readonly staged: readonly RawPath[];
  /** Links and files in private places. An earlier cell may have left a symlink at their path. */
  readonly planted: readonly (Link | GeneratedFile)[];
  /** Mounts that another mount shows already. */
  readonly implied: readonly Tree[];
  /** Generated files that stand in for a mounted one. */
  readonly covers: readonly Cover[];
  /** The spec's decoys, except where a mount, link or file has the same path. */
  readonly decoys: readonly Cover[];
}

function refuse(at: RawPath, reason: string): never {
  throw new CellwardError("invalid", `a cell cannot hold ${visiblePath(at)}: ${reason}`);
}

/** For a path in a private place: its first component there, such as /tmp/a for /tmp/a/b. */
export function topInPrivatePlace(path: RawPath): RawPath | undefined {
  for (const place of PRIVATE_PLACES) {
    const inner = beneath(place, path);
    const first = inner && components(inner)[0];
    if (first) return joinPath(place, first);
  }
  return undefined;
}

/** The names in private places that lead to these trees. */
export function stagedTops(trees: readonly Tree[]): RawPath[] {
  return [...new Set(trees.flatMap(({ at }) => topInPrivatePlace(at) ?? []))];
}

export function checkPlace(entry: Entry): void {
  const { at } = entry;
  if (!/^(\/(?!\.\.?(\/|$))[^/]+)+$/.test(at)) refuse(at, "it is not a plain absolute path below /");
  const inPlace = topInPrivatePlace(at) !== undefined && !("source" in entry && beneath(CELL_HOME, at));
  const overlapped = OWN_PLACES.find((place) => (beneath(place, at) ?? beneath(at, place)) !== undefined);
  if (overlapped && !inPlace) refuse(at, `each cell has its own ${overlapped}. Name another folder`);
}

/** The outermost entry above `path`, within the same private place if it is in one. */
function enclosing(entries: ReadonlyMap<RawPath, Entry>, path: RawPath): Entry | undefined {
  let found: Entry | undefined;
  for (let at = parentPath(path); at !== "/" && !PRIVATE_PLACES.includes(at); at = parentPath(at))
    found = entries.get(at) ?? found;
  return found;
}

export function layOut(
  trees: readonly Tree[],
  spec: Pick<CellSpec, "links" | "files" | "listeners" | "decoys">,
): Layout {
  // At one path, the later wins. A socket is made under STAGE, and mounted over an empty file.
  const sockets = spec.listeners.flatMap((each) => (each.kind === "unix" ? [{ at: each.path, content: "" }] : []));
  const entries = new Map([...spec.links, ...trees, ...spec.files, ...sockets].map((entry) => [entry.at, entry]));
  const staged = new Set(stagedTops(trees));
  const mounts: Tree[] = [];
  const implied: Tree[] = [];
  const built: (Link | GeneratedFile)[] = [];
  const planted: (Link | GeneratedFile)[] = [];
  const covers: Cover[] = [];
  for (const entry of entries.values()) {
    checkPlace(entry);
    const outer = enclosing(entries, entry.at);
    const top = topInPrivatePlace(entry.at);
    if (!outer) {
      if ("source" in entry) mounts.push(entry);
      else if (!top || staged.has(top)) built.push(entry);
      else planted.push(entry);
    } else if ("target" in entry)
      continue; // The enclosing mount already shows the host's link.
    else if (!("source" in outer)) refuse(entry.at, `${visiblePath(outer.at)} is not a folder`);
    else if ("source" in entry) implied.push(entry);
    else covers.push({ at: entry.at, content: Buffer.from(entry.content) });
  }
  const decoys = spec.decoys?.filter(({ at }) => !entries.has(at)) ?? [];
  return { mounts, built, staged: [...staged], planted, implied, covers, decoys };
}
