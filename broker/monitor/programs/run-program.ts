// Starts a program in a work cell that is derived from the decision on it.
import type { Executable } from "../../../cell-launcher/plan/spec.js";
import { Owner } from "../../../native/binding/owner.js";
import { pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { readOnly } from "../../../policy/decide/narrow.js";
import { strictest } from "../../../policy/model/decision.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Cell, CellRequest, RunningCell } from "../context.js";
import type { Operation } from "../operation.js";
import type { Refusal } from "../refusal.js";
import { decideRead } from "../files/file-decision.js";
import { conditionsOf, isExpected, markForUndo } from "./conditions.js";
import { absoluteFrom } from "./resolve.js";
import { holdRoots } from "../files/view.js";
import { askAbout, commandUnchanged, decideCommand, describeCommand, type ReviewedCommand } from "./review.js";
import { clearedBy, commandTargets } from "./targets.js";
import { type HeldRequest, resolveRequest } from "./without-shell.js";

export interface ProgramRequest extends Pick<
  CellRequest,
  "stdio" | "env" | "limits" | "onRefusal" | "narrow" | "runtime" | "files" | "socket"
> {
  readonly argv: readonly RawPath[];
  /** The program, where `argv` does not start with its name. */
  readonly path?: RawPath;
  /** May be relative to the run's start folder. */
  readonly cwd: RawPath;
  /** For a program that the monitor chose itself: ask and deny rules apply to it, `[programs] default` does not. */
  readonly indirect?: boolean;
  readonly isFromAgent?: boolean;
}

export interface HeldProgram extends ReviewedCommand, HeldRequest {
  readonly request: ProgramRequest;
  readonly executable: Executable;
}

export function holdProgramRequest({ run, view }: Cell, request: ProgramRequest): HeldProgram {
  using owner = new Owner();
  const extraRoots = holdRoots(request.runtime ?? [], "runtime");
  for (const root of extraRoots) owner.own(root.held);
  const resolveAgain = (): HeldRequest =>
    resolveRequest({ ...view, roots: [...view.roots, ...extraRoots] }, run.policy, run.searchPath, {
      argv: request.argv,
      path: request.path,
      cwd: absoluteFrom(run.startFolder, request.cwd),
      searchPath: request.env?.PATH === undefined ? run.searchPath : rawPath(request.env.PATH),
      indirect: request.indirect,
      isFromAgent: request.isFromAgent,
    });
  const command = owner.own(resolveAgain());
  const held = owner.move();
  return {
    ...command,
    request,
    executable: command.program.executable,
    env: request.env,
    resolveAgain,
    [Symbol.dispose]: () => held[Symbol.dispose](),
  };
}

export const runProgram: Operation<ProgramRequest, HeldProgram, RunningCell> = {
  resolve: holdProgramRequest,
  // The program must be readable too: a hidden script's `#!` line would reach the cell as its interpreter's arguments.
  decide: (cell, command) =>
    command.program.chain.map(({ file }) => decideRead(cell, file)).reduce(strictest, decideCommand(cell, command)),
  describe: describeCommand,
  question: askAbout,
  // A rule for a command gives no right to read a file.
  targets: (cell, command) =>
    command.program.chain.every(({ file }) => decideRead(cell, file).effect === "allow")
      ? commandTargets(cell, command)
      : undefined,
  unchanged: commandUnchanged,

  perform({ run }, command, how) {
    const { request, program, steps } = command;
    const { stdio, limits, runtime, files, narrow = (policy: Policy) => policy } = request;
    const { reads, env, expectedWrites } = conditionsOf(run, command, how.approved);
    const unlessExpected = (refusal: Refusal): void => {
      if (!isExpected(refusal, expectedWrites)) request.onRefusal?.(refusal);
    };
    if (!reads) markForUndo(run, request.argv);
    return run.startCell(command, {
      kind: "work",
      home: "work",
      runsUsersTools: !request.indirect,
      stdio,
      limits,
      onRefusal: expectedWrites.length > 0 ? unlessExpected : request.onRefusal,
      runtime,
      files,
      // The socket can start cells with the run's whole policy, so a cell with a narrower policy must not get it.
      socket: request.socket && !reads && !request.narrow,
      label: `run ${pathText(program.chain[0].file.name)}`,
      cwd: command.cwd.path,
      env: { ...request.env, ...env },
      // Hosted servers have grants and secrets of their own, which no program may borrow through the socket.
      narrow: (policy) => ({ ...narrow(reads ? readOnly(policy) : policy), mcp: [] }),
      cleared: new Set(clearedBy(how, steps)),
    });
  },
};
