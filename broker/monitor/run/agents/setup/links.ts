// Makes the symlinks that lead from an agent's usual paths to the copy of its set-up.
import type { Link } from "../../../../../cell-launcher/plan/spec.js";
import { namesIn, within } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import { beneath, joinPath, type RawPath } from "../../../../../native/binding/raw-path.js";
import { SETUP } from "./snapshot.js";

/**
 * `taken` are the cell's mounts and generated files. Nothing can be made beneath a symlink, so a folder that has one of
 * them in it is linked entry by entry. `copy` is the host's folder behind SETUP.
 */
export function fittingLinks(wanted: readonly Link[], taken: readonly RawPath[], copy: RawPath): Link[] {
  const fitted = wanted.flatMap(function fit({ at, target }: Link): Link[] {
    if (taken.some((path) => within(path, at))) return [];
    if (!taken.some((path) => within(at, path))) return [{ at, target }];
    const inCopy = beneath(SETUP, target);
    const names = inCopy === undefined ? [] : namesIn(joinPath(copy, inCopy));
    return names.flatMap((name) => fit({ at: joinPath(at, name), target: joinPath(target, name) }));
  });
  const byPlace = new Map(fitted.map((link) => [link.at, link]));
  return [...byPlace.values()].filter(({ at }) => !fitted.some((outer) => beneath(outer.at, at)));
}
