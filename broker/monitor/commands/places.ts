// The paths in an agent's cell that belong to the hand-over of its commands.
import { CELL_HOME, type SharedFolder } from "../../../cell-launcher/plan/spec.js";
import { joinPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { CommandSetup } from "../context.js";

export const STAND_IN = "/cellward/stand-in" as RawPath;
/** native/cell-init/stand-in.c has the same path. */
export const STAND_IN_SOCKET = "/cellward/commands.sock" as RawPath;
/** Prints why the agent's own writes were refused. */
export const REFUSALS_PROGRAM = "/cellward/refusals" as RawPath;

export function sharedFolders({ shared }: CommandSetup, { isGuarded }: { isGuarded: boolean }): SharedFolder[] {
  return shared.map((folder, index) => ({
    from: `/tmp/.cellward-shared/${index}` as RawPath,
    at: joinPath(CELL_HOME, rawPath(folder.slice("~/".length))),
    isGuarded,
  }));
}
