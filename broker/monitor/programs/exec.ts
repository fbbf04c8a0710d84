// Applies the program rules to an exec within a running cell. The kernel reads the call's arguments again afterwards,
// so a hostile program can swap them. This stops mistakes; only the cell stops such a program.
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { Cell } from "../context.js";
import type { Operation } from "../operation.js";
import { checksPrograms, type HeldCommand, resolveCommand } from "./command.js";
import { absoluteFrom } from "./resolve.js";
import {
  askAbout,
  clearance,
  commandUnchanged,
  decideCommand,
  describeCommand,
  type ReviewedCommand,
} from "./review.js";
import { clearedBy, commandTargets } from "./targets.js";

export interface ExecRequest {
  readonly path: RawPath;
  readonly argv: readonly RawPath[];
  readonly cwd: RawPath;
}

/** False if no rule could object to an exec. The call is then not trapped, which makes programs start faster. */
export function needsExecCheck(cell: Cell): boolean {
  return checksPrograms(cell.policy);
}

export const checkExec: Operation<ExecRequest, ReviewedCommand, void> = {
  routine: true,
  resolve({ run, view, policy }, { path, argv, cwd }) {
    const command = { path: absoluteFrom(cwd, path), argv, cwd, searchPath: run.searchPath, indirect: true };
    const resolveAgain = (): HeldCommand => resolveCommand(view, policy, run.searchPath, command);
    return { ...resolveAgain(), resolveAgain };
  },
  decide: (cell, command) => decideCommand(cell, command, cell.cleared ?? new Set()),
  describe: describeCommand,
  question: askAbout,
  targets: (cell, command) => commandTargets(cell, command, cell.cleared ?? new Set()),
  unchanged: commandUnchanged,

  // An entry in `cleared` is good for one exec. An approval also covers the programs that this one is known to start.
  perform({ cleared }, { steps: [first, ...others] }, how) {
    if (first) cleared?.delete(clearance(first));
    for (const key of clearedBy(how, others)) cleared?.add(key);
  },
};
