// The symlinks by which a cell finds a grant under the name that the policy gave it, `~/scratch` included.
import { CELL_HOME, type Link } from "../../../cell-launcher/plan/spec.js";
import { beneath, joinPath, rawPath } from "../../../native/binding/raw-path.js";
import type { FileGrant } from "../../../policy/model/files.js";
import type { Cell, CellRequest } from "../context.js";

export function linksToGrants({ view, run }: Cell, grants: readonly FileGrant[]): Link[] {
  const home = rawPath(run.folders.home);
  const mounted = view.roots.filter(({ kind }) => kind !== "cell");
  const links = grants.flatMap(({ path, reachedAs }): Link[] => {
    const inHome = beneath(home, reachedAs ?? path);
    const isFree = reachedAs && mounted.every((root) => beneath(root.path, reachedAs) === undefined);
    return [
      ...(isFree ? [{ at: reachedAs, target: path }] : []),
      ...(inHome ? [{ at: joinPath(CELL_HOME, inHome), target: path }] : []),
    ];
  });
  return links.filter((link, index) =>
    links.every((other, at) => (other.at === link.at ? at >= index : !beneath(other.at, link.at))),
  );
}

/** An agent's own folder stays in its home, also where the user's folder of that name is granted. */
export function leavesRoomFor({ files, links, shared }: CellRequest, link: Link): boolean {
  return [files, links, shared].every((own = []) => own.every(({ at }) => !beneath(link.at, at)));
}
