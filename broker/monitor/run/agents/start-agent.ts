// The operation that starts an agent's cell.
import type { Executable } from "../../../../cell-launcher/plan/spec.js";
import { Owner } from "../../../../native/binding/owner.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { CellRequest, RunningCell } from "../../context.js";
import type { Operation } from "../../operation.js";
import { type HeldCommand, resolveCommand } from "../../programs/command.js";
import { resolveExecutable } from "../../programs/resolve.js";
import {
  askAbout,
  commandUnchanged,
  decideCommand,
  describeCommand,
  type ReviewedCommand,
} from "../../programs/review.js";
import { clearedBy, commandTargets } from "../../programs/targets.js";

export interface AgentRequest {
  /** The agent's program, to which the policy's rules are applied. */
  readonly path: RawPath;
  /** Starts with the name that the agent is called by, which may not be its file's. */
  readonly argv: readonly RawPath[];
  /** What the cell executes: the wrapper from the agent's definition, if any, then the program and its arguments. */
  readonly wrappedArgv: readonly RawPath[];
  /** Where the wrapper and a script's interpreter are looked for. */
  readonly searchPath: RawPath;
  readonly cell: Omit<CellRequest, "executable" | "cwd" | "cleared">;
}

interface HeldAgent extends ReviewedCommand {
  readonly request: AgentRequest;
  readonly executable: Executable;
}

/** As for any program that the policy itself defines, rules that ask, deny or pin apply, and `[programs] default` does not. */
export const startAgent: Operation<AgentRequest, HeldAgent, RunningCell> = {
  resolve({ run, view, policy }, request) {
    const { path, argv, wrappedArgv, searchPath } = request;
    const command = { path, argv, cwd: run.startFolder, searchPath: run.searchPath, indirect: true };
    const resolveAgain = (): HeldCommand => resolveCommand(view, policy, run.searchPath, command);
    using owner = new Owner();
    const agent = owner.own(resolveAgain());
    const { executable } = owner.own(resolveExecutable(view, searchPath, run.startFolder, wrappedArgv));
    const held = owner.move();
    return { ...agent, request, executable, resolveAgain, [Symbol.dispose]: () => held[Symbol.dispose]() };
  },
  decide: (cell, agent) => decideCommand(cell, agent),
  describe: describeCommand,
  question: askAbout,
  targets: (cell, agent) => commandTargets(cell, agent),
  unchanged: commandUnchanged,
  perform: ({ run }, agent, how) =>
    run.startCell(agent, {
      ...agent.request.cell,
      cwd: run.startFolder,
      cleared: new Set(clearedBy(how, agent.steps)),
    }),
};
