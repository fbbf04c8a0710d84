// Adds host trees and links to a cell that is running. A tree is first mounted where the cell cannot reach it, so that
// it can be covered there. Mount points are made only in the cell's skeletons and private places, never in a host tree.
import { CellwardError } from "../../broker/protocol/errors.js";
import { visiblePath } from "../../broker/protocol/visible.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { O, racyPathOf, tryOpenBeneath } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { beneath, parentPath, type RawPath } from "../../native/binding/raw-path.js";
import { identityOf, statusOf, type Status } from "../../native/binding/status.js";
import { moveStep, noExecStep } from "../plan/join-steps.js";
import { opensSocketsIn } from "../plan/landlock.js";
import * as steps from "../plan/late-steps.js";
import { checkPlace, topInPrivatePlace, type Layout, type Tree } from "../plan/layout.js";
import type { CellSpec, LateMounts, Link, Mount, PreparedMount } from "../plan/spec.js";
import { kernelFeatures } from "./features.js";
import type { Namespaces } from "./namespaces.js";
import { plant, plantMountPoint } from "./plant.js";
import { within } from "./runtime/exposure.js";

function cannot(cause: string): never {
  throw new CellwardError("unavailable", cause);
}

export class RunningView implements LateMounts {
  /** By their place. None lies in another, unless it was carried there. */
  readonly #trees: Map<RawPath, Tree>;
  readonly #links: Map<RawPath, Link>;
  /** The names in private places on which a skeleton or a tree is mounted. */
  readonly #tops: Set<RawPath>;
  /** Where the cell has something that the host has not, which a tree or a link must not hide. */
  readonly #own: readonly RawPath[];
  #batches = 0;

  /** Borrows `root` and `namespaces`. Of `spec` it uses no descriptor. */
  constructor(
    private readonly root: Descriptor,
    private readonly namespaces: Namespaces,
    layout: Layout,
    private readonly spec: CellSpec,
  ) {
    this.#trees = new Map(layout.mounts.map((tree) => [tree.at, tree]));
    const links = [...layout.built, ...layout.planted].filter((entry) => "target" in entry);
    this.#links = new Map(links.map((link) => [link.at, link]));
    this.#tops = new Set(layout.staged);
    this.#own = [
      ...[...spec.files, ...(spec.preambles ?? [])].map(({ at }) => at),
      ...(spec.shared ?? []).flatMap(({ from, at }) => [from, at]),
      ...spec.listeners.flatMap((listener) => (listener.kind === "unix" ? listener.path : [])),
    ];
  }

  async prepare({ source, ...mount }: Mount): Promise<PreparedMount | undefined> {
    const tree: Tree = { ...mount, source: { path: racyPathOf(source), ...statusOf(source) } };
    const { at } = tree;
    if (this.#isShown(tree)) return undefined;
    this.#checkRoomFor(tree);
    // One that is covered whole is left behind, and the new tree shows that place itself.
    const carried = [...this.#trees.values()]
      .filter((inner) => beneath(at, inner.at) && this.#isShown(inner))
      .map((inner) => inner.at)
      .filter((inner, _, all) => !all.some((outer) => beneath(outer, inner)));

    const prefix = steps.preparedRoot(this.#batches++);
    const prepared = (path: RawPath): RawPath => `${prefix}${path}` as RawPath;
    using owner = new Owner();
    const { descriptors } = await this.namespaces.join(steps.preparedRootSteps(prefix, tree));
    const root = owner.own(descriptors[0]) ?? cannot("cell-join gave no descriptor");
    await this.namespaces.join(steps.preparedTreeSteps(prefix, tree));
    const lost = carried.find((inner) => !statusIn(root, inner));
    if (lost) cannot(`${visiblePath(lost)} is no longer there`);
    if (this.#trees.has(at)) await this.#unmountIfRemoved(at);
    else await this.#makeMountPoint(tree);

    const kept = owner.move();
    return {
      at,
      carried,
      root,
      cover: async (covers) => {
        const missed = await this.namespaces.cover(covers.map((cover) => ({ ...cover, at: prepared(cover.at) })));
        return missed.map((path) => path.slice(prefix.length) as RawPath);
      },
      reveal: async () => {
        // A carried mount that a cover has come to enclose has no place in the tree, and stays beneath it.
        const moves = carried
          .filter((inner) => statusIn(root, inner))
          .map((inner) => [inner, prepared(inner)] as const);
        await this.namespaces.join([["enter"], moveStep([...moves, [prepared(at), at]])]);
        for (const inner of this.#trees.keys())
          if (beneath(at, inner) && !moves.some(([from]) => within(from, inner))) this.#trees.delete(inner);
        this.#trees.set(at, tree);
      },
      [Symbol.dispose]: () => kept[Symbol.dispose](),
    };
  }

  async link(link: Link): Promise<void> {
    const { at } = link;
    const overlaps = (other: RawPath): boolean => within(other, at) || within(at, other);
    const isTaken = [...this.#trees.keys(), ...this.#own].some(overlaps);
    const isThere = this.#links.get(at)?.target === link.target;
    if (isTaken || isThere || [...this.#links.keys()].some((other) => beneath(other, at))) return;
    checkPlace(link);
    const top = topInPrivatePlace(at);
    if (top && !this.#tops.has(top)) plant(this.root, link);
    else await this.namespaces.join([["enter"], ...steps.skeletonEntrySteps(this.#skeletonOf(at), link)]);
    for (const other of this.#links.keys()) if (beneath(at, other)) this.#links.delete(other);
    this.#links.set(at, link);
  }

  async forbidExec(where: (at: RawPath) => boolean): Promise<void> {
    const trees = [...this.#trees.values()].filter((tree) => !tree.isNoExec && where(tree.at) && this.#isShown(tree));
    if (trees.length > 0) await this.namespaces.join([["enter"], ...trees.map(({ at }) => noExecStep(at))]);
    for (const tree of trees) this.#trees.set(tree.at, { ...tree, isNoExec: true });
  }

  /** Within another tree, a file counts also if it is covered: it may be hidden. */
  #isShown({ at, source }: Tree): boolean {
    const found = statusIn(this.root, at);
    if (!found) return false;
    return identityOf(found) === identityOf(source) || (source.type !== "directory" && !!this.#treeAbove(at));
  }

  #treeAbove(at: RawPath): RawPath | undefined {
    return [...this.#trees.keys()].find((outer) => beneath(outer, at));
  }

  #checkRoomFor(tree: Tree): void {
    const { at } = tree;
    checkPlace(tree);
    const outer = this.#treeAbove(at);
    // A tree that the cell has had can come to lie under a cover too.
    if (outer && !(this.#trees.has(at) && statusIn(this.root, at)))
      cannot(`it lies under the cover of a folder that was taken back or denied, at or in ${visiblePath(outer)}`);
    const own = this.#own.find((path) => within(at, path) || within(path, at));
    if (own) cannot(`the cell has its own ${visiblePath(own)}`);
    const top = topInPrivatePlace(at);
    // The cell's Landlock rules cannot be tightened from outside.
    const isOpen = top && kernelFeatures().landlockGuardsUnixSockets && opensSocketsIn(this.spec, parentPath(top));
    if (isOpen && tree.source.type !== "file")
      cannot(`the cell may connect to any socket in its ${visiblePath(parentPath(top))}`);
  }

  /** Nothing can be mounted over a file or folder that the host has removed. */
  async #unmountIfRemoved(at: RawPath): Promise<void> {
    const old = statusIn(this.root, at);
    if (old?.links === 0) await this.namespaces.restore([{ at, device: old.device, inode: old.inode }]);
  }

  async #makeMountPoint(tree: Tree): Promise<void> {
    const { at } = tree;
    const isFolder = tree.source.type === "directory";
    const top = topInPrivatePlace(at);
    if (top && !this.#tops.has(top)) {
      plantMountPoint(this.root, top, isFolder || top !== at ? "directory" : "file");
      if (top !== at) await this.namespaces.join(steps.newSkeletonSteps(top, this.#batches++));
      this.#tops.add(top);
    }
    if (top !== at) await this.namespaces.join([["enter"], ...steps.skeletonEntrySteps(this.#skeletonOf(at), tree)]);
    const found = statusIn(this.root, at);
    if (found?.type !== (isFolder ? "directory" : "file")) cannot("the cell has something else of that name");
  }

  /** A sibling cell can rename what is in a shared /tmp, so a host tree or a plain folder may have taken the name. */
  #skeletonOf(path: RawPath): steps.Skeleton {
    const at = topInPrivatePlace(path) ?? ("/" as RawPath);
    const found = statusIn(this.root, at);
    const isMount = found && (at === "/" || found.device !== statusIn(this.root, parentPath(at))?.device);
    if (!isMount || [...this.#trees.values()].some(({ source }) => identityOf(source) === identityOf(found)))
      cannot(`${visiblePath(at)} has been replaced in the cell`);
    return { at, device: found.device, inode: found.inode };
  }
}

function statusIn(root: Descriptor, at: RawPath): Status | undefined {
  const found = tryOpenBeneath(root, at.slice(1), O.PATH | O.NOFOLLOW);
  using held = typeof found === "number" ? undefined : found;
  return held && statusOf(held);
}
