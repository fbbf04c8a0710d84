// Gives a running cell the grants of a reloaded policy. The survey has scanned them by now.
import type { LateMounts, SpawnedCell } from "../../../cell-launcher/plan/spec.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { messageOf } from "../../protocol/errors.js";
import type { CellRequest } from "../context.js";
import type { CellCovers } from "../files/survey/covers.js";
import { addGrants, overlappingGrants, type Root } from "../files/view.js";
import { leavesRoomFor, linksToGrants } from "./grant-links.js";
import type { OpenCell } from "./mounts.js";

export interface StartedCell {
  readonly cell: OpenCell;
  readonly request: CellRequest;
  readonly spawned: SpawnedCell;
  readonly covers: CellCovers;
  /** The host's trees that it started with. */
  readonly mounted: readonly RawPath[];
}

/** Make one call at a time for each cell. What cannot be added is left in `cell.missingGrants`. */
export async function mountGrants(started: StartedCell, grants: readonly Root[]): Promise<void> {
  const { cell, request, covers, mounted } = started;
  try {
    // A sealed cell reaches its grants only through the broker's tools.
    if (request.kind === "sealed") addGrants(cell.view, grants);
    // First, since a toolchain that the cell has had all along may now lie in a grant, and so have hidden files.
    await covers.include(overlappingGrants({ roots: grants }, mounted));
    if (request.kind === "work") await mountInWorkCell(started, grants);
  } catch (error) {
    if (!cell.ended.aborted) throw error;
  }
}

async function mountInWorkCell(started: StartedCell, grants: readonly Root[]): Promise<void> {
  const { cell, request, spawned } = started;
  const late = await spawned.lateMounts();
  // Commands can change what is writable, so an agent loads no native code from there.
  const isNoExec = (path: RawPath): boolean => request.commands !== undefined && cell.policy.writable.includes(path);
  await late.forbidExec(isNoExec);
  const missing = new Map<RawPath, string>();
  const noteFailure = (path: RawPath) => (error: unknown) => missing.set(path, messageOf(error));
  // The outer ones first, which bring the inner ones along.
  for (const grant of grants.toSorted((a, b) => a.path.length - b.path.length))
    await mountOne(started, late, grant, isNoExec(grant.path)).catch(noteFailure(grant.path));

  const shown = cell.policy.files.grants.filter(({ path }) => !missing.has(path));
  for (const link of linksToGrants(cell, shown))
    if (leavesRoomFor(request, link)) await late.link(link).catch(noteFailure(link.at));
  cell.missingGrants.clear();
  for (const [path, cause] of missing) cell.missingGrants.set(path, cause);
}

async function mountOne(
  { cell, covers }: StartedCell,
  late: LateMounts,
  grant: Root,
  isNoExec: boolean,
): Promise<void> {
  using tree = await late.prepare({ source: grant.held, at: grant.path, isNoExec });
  // A work cell reads without asking, so it counts as having read all that it is shown.
  cell.run.flows.took(cell.policy, { kind: "file", path: grant.path, andBeneath: true });
  // Before the cell sees the tree: the monitor takes a socket outside the view's grants for one of the cell's own.
  const { roots } = cell.view;
  addGrants(cell.view, [grant]);
  try {
    if (tree) await covers.reveal(tree);
  } catch (error) {
    cell.view.roots = roots;
    throw error;
  }
}
