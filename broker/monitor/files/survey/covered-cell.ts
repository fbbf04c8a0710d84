import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { ERRNO } from "../../../../native/binding/errno.js";
import { O, tryOpenBeneath } from "../../../../native/binding/open.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { sameObject, statusOf, type Status } from "../../../../native/binding/status.js";

/** A cell whose covers follow the host's changes. */
export interface CoveredCell {
  readonly spawned: SpawnedCell;
  /** The host's trees that it sees and that overlap a grant. A sealed cell mostly has none. A reload can add some. */
  readonly shown: readonly RawPath[];
  /** Settles when all that is hidden now is covered, or the cell has gone. It never fails. */
  lay(): Promise<void>;
}

export function isInView({ shown }: Pick<CoveredCell, "shown">, at: RawPath): boolean {
  return shown.some((top) => beneath(top, at) !== undefined);
}

/** Whether the cell sees the real file at this path. Undefined if a folder's permissions prevent the check. */
export function isExposed(cell: Pick<SpawnedCell, "root">, at: RawPath, real: Status | undefined): boolean | undefined {
  const seen = tryOpenBeneath(cell.root, at.slice(1), O.PATH | O.NOFOLLOW);
  if (typeof seen === "number") return seen === ERRNO.EACCES ? undefined : false;
  using _seen = seen;
  return real && sameObject(statusOf(seen), real);
}
