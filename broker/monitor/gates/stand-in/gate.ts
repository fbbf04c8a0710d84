// The way out for the commands of an agent with its own tools. See commands/place-exec.ts for how they get here.
import path from "node:path";
import { CELL_NODE, type Link } from "../../../../cell-launcher/plan/spec.js";
import { installed } from "../../../../native/binding/installation.js";
import { rawPath } from "../../../../native/binding/raw-path.js";
import {
  PRIVATE_PLACE_VARIABLES,
  REFUSALS_PROGRAM,
  sharedFolders,
  STAND_IN,
  STAND_IN_SOCKET,
} from "../../commands/places.js";
import type { Gate } from "../gate.js";

/** Some builds of Node find their libraries at `../lib`. */
function nodeLibraries(): Link {
  const beside = (node: string): Link["at"] => rawPath(path.resolve(node, "../../lib"));
  return { at: beside(CELL_NODE), target: beside(process.execPath) };
}

export const standInGate: Gate = async (cell, request) => {
  const { commands: setup, socket } = request;
  if (!setup) return { serve: () => ({ [Symbol.dispose]: () => undefined }) };
  const { StandIns } = await import("./listener.js");
  const standIns = new StandIns(cell, setup, request.onRefusal);
  const standIn = rawPath(installed("dist/native/cell-stand-in"));
  return {
    env: PRIVATE_PLACE_VARIABLES,
    programs: [
      { from: standIn, at: STAND_IN },
      { from: standIn, at: REFUSALS_PROGRAM },
      // The tool server needs a Node that stays, also after the stand-in has been mounted over the usual one.
      ...(socket ? [{ from: rawPath(process.execPath), at: CELL_NODE }] : []),
    ],
    links: socket ? [nodeLibraries()] : [],
    shared: sharedFolders(setup),
    listeners: [{ kind: "unix", path: STAND_IN_SOCKET }],
    onRefusal: (refusal) => standIns.keepForAgent(refusal),
    serve(_spawned, [listener], env) {
      if (!listener) throw new Error("the cell came without its socket");
      return standIns.serve(listener, env);
    },
  };
};
