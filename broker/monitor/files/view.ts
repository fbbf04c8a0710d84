import type { Descriptor } from "../../../native/binding/descriptor.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openBeneath, openTrusted } from "../../../native/binding/open.js";
import { Owner } from "../../../native/binding/owner.js";
import { beneath, type RawPath } from "../../../native/binding/raw-path.js";
import { statusOf } from "../../../native/binding/status.js";

/** A tree that is held open. `runtime` is the system and toolchains, `cell` is what exists only inside a cell. */
export interface Root {
  readonly path: RawPath;
  readonly held: Descriptor;
  readonly kind: "grant" | "runtime" | "cell";
  /** Of a grant: the host's mount on which it lies. */
  readonly mount?: number;
}

/** All that a cell can name. Nothing on the host is opened except beneath one of the roots. */
export interface View {
  readonly roots: readonly Root[];
  /** Symlinks that lie between the roots, such as `/bin`. */
  readonly links?: ReadonlyMap<RawPath, RawPath>;
}

/** A view to which a reload of the policy can add grants. */
export interface GrowingView extends View {
  roots: readonly Root[];
  readonly links: Map<RawPath, RawPath>;
}

/** What lies within a grant is under the grant's rules, even if it is a toolchain. */
export function addGrants(view: GrowingView, grants: readonly Root[]): void {
  const isReplaced = ({ path, kind }: Root): boolean =>
    grants.some((grant) => (kind === "grant" ? grant.path === path : beneath(grant.path, path) !== undefined));
  view.roots = [...grants, ...view.roots.filter((root) => !isReplaced(root))];
}

/**
 * Holds those of `paths` that exist; the caller owns the descriptors. A grant is a true path, so a symlink in it
 * means that it was swapped since the policy was read, and is an error.
 */
export function holdRoots(paths: readonly RawPath[], kind: Root["kind"]): Root[] {
  using owner = new Owner();
  using top = openTrusted("/" as RawPath, O.PATH);
  const open = (path: RawPath): Descriptor =>
    kind === "grant" ? openBeneath(top, path.slice(1), O.PATH) : openTrusted(path, O.PATH);
  const roots = [...new Set(paths)].flatMap((path) => {
    const held = owner.own(unless(["ENOENT"], () => open(path)));
    return held ? [{ path, held, kind, mount: kind === "grant" ? statusOf(held).mount : undefined }] : [];
  });
  owner.move();
  return roots;
}

/** The innermost root, as with mounts. */
export function rootOf(view: View, path: RawPath): Root | undefined {
  let found: Root | undefined;
  for (const root of view.roots) {
    const { length } = root.path;
    // The first test is the quickest, and fails for most roots.
    const mayHold = length === 1 || length === path.length || path[length] === "/";
    if (mayHold && length > (found?.path.length ?? 0) && path.startsWith(root.path)) found = root;
  }
  return found;
}

/** Those of `trees` that lie in a grant or hold one. */
export function overlappingGrants({ roots }: View, trees: readonly RawPath[]): RawPath[] {
  const grants = roots.filter(({ kind }) => kind === "grant");
  return trees.filter((tree) => grants.some(({ path }) => (beneath(path, tree) ?? beneath(tree, path)) !== undefined));
}
