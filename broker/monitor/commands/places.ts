// The paths in an agent's cell that belong to the hand-over of its commands.
import { CELL_HOME, type SharedFolder } from "../../../cell-launcher/plan/spec.js";
import { joinPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { CommandSetup } from "../context.js";

/** It is short, so that it fits in the place of any name that an agent executes. */
export const STAND_IN = "/_" as RawPath;
/** native/cell-init/stand-in.c has the same path. */
export const STAND_IN_SOCKET = "/cellward/commands.sock" as RawPath;
/** Prints why the agent's own writes were refused. */
export const REFUSALS_PROGRAM = "/cellward/refusals" as RawPath;

/** An agent's sockets, native libraries and compiled code go where no command can reach them, and not into /tmp. */
export const PRIVATE_PLACE_VARIABLES = {
  XDG_RUNTIME_DIR: "/dev/shm",
  BUN_TMPDIR: "/var/tmp",
  NODE_DISABLE_COMPILE_CACHE: "1",
} as const;

export function sharedFolders({ shared }: CommandSetup): SharedFolder[] {
  return shared.map((folder, index) => ({
    from: `/tmp/.cellward-shared/${index}` as RawPath,
    at: joinPath(CELL_HOME, rawPath(folder.slice("~/".length))),
  }));
}
