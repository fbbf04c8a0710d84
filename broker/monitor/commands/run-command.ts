// Runs a command that an agent has handed over. It is resolved and decided as one from `cellward run` is.
import type { Stdio } from "../../../cell-launcher/plan/spec.js";
import { spawnCommand, type SpawnedCommand } from "../../../cell-launcher/spawn/spawn-command.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { SystemError } from "../../../native/binding/errno.js";
import { O, reopen } from "../../../native/binding/open.js";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { wrappedText } from "../../../policy/programs/shell.js";
import type { Cell } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import type { Operation } from "../operation.js";
import { conditionsOf, markForUndo } from "../programs/conditions.js";
import { resolveExecutable } from "../programs/resolve.js";
import { type HeldProgram, holdProgramRequest, runProgram } from "../programs/run-program.js";
import { clearedBy } from "../programs/targets.js";
import type { CommandCell } from "./command-cell.js";
import { type EnvironmentChanges, environmentWith } from "./environment.js";

/** What undo calls the changes of the agent's own tools. */
export const BETWEEN_COMMANDS = "(between commands)";

export interface HandedCommand {
  /** The name that the agent executed. */
  readonly path: RawPath;
  readonly argv: readonly RawPath[];
  /** `argv` is as the stand-in got it, mounted over the program or over its interpreter. */
  readonly isMounted: boolean;
  readonly cwd: RawPath;
  readonly umask: number;
  readonly changes: EnvironmentChanges;
  /** Descriptors from the agent's cell. They give a command nothing that the agent's cell did not have. */
  readonly stdio: Stdio;
  readonly cells: Readonly<Record<"working" | "reading", CommandCell>>;
}

/** For a script, the stand-in ran as its interpreter, and the kernel put that before the script's own arguments. */
function originalArguments({ view }: Cell, { path, argv, cwd }: HandedCommand): readonly RawPath[] {
  using named = resolveExecutable(view, "", cwd, argv, path);
  return named.chain.length > 1 ? argv.slice(Math.max(argv.indexOf(path, 1), 0)) : argv;
}

function titleOf(argv: readonly RawPath[]): readonly RawPath[] {
  const text = wrappedText(argv.at(-1) ?? "");
  return text === undefined ? argv : [text as RawPath];
}

/** The cell's own, since the host's lies on a writable mount. */
function nullDeviceOf({ view }: Cell): Descriptor {
  using file = resolveFile(view, "/dev/null" as RawPath, { follow: false });
  if (!file.object) throw new SystemError("ENOENT");
  return reopen(file.object, O.RDONLY);
}

function withInput({ streams: [, output, errors], terminal }: Stdio, input: Descriptor): Stdio {
  const streams = [input, output, errors] as const;
  return { streams, terminal: streams.find((stream) => stream === terminal) };
}

/** It is submitted in the name of the working cell, since that is where its names mean something. */
export const runCommand: Operation<HandedCommand, HeldProgram & { handed: HandedCommand }, SpawnedCommand> = {
  ...runProgram,
  resolve(cell, handed) {
    const { path, cwd, stdio, changes } = handed;
    const argv = handed.isMounted ? originalArguments(cell, handed) : handed.argv;
    const env = Object.fromEntries([...changes.set].map(([name, value]) => [pathText(name), pathText(value)]));
    return { ...holdProgramRequest(cell, { path, argv, cwd, stdio, env, isFromAgent: true }), handed };
  },

  async perform({ run }, command, how) {
    const { approved, signal } = how;
    const { handed, request, executable, steps } = command;
    const { reads, env, expectedWrites } = conditionsOf(run, command, approved);
    const cell = reads ? handed.cells.reading : handed.cells.working;
    const { running, channel } = await cell.spawner();
    signal?.throwIfAborted();
    if (!reads) markForUndo(run, titleOf(request.argv));
    for (const name of expectedWrites) cell.expectedWrites.add(name);
    using nothing = command.hasNoInput ? nullDeviceOf(running.cell) : undefined;
    const spawned = spawnCommand(channel, {
      executable,
      cwd: command.cwd.path,
      umask: handed.umask,
      env: environmentWith(running.env, handed.changes, env),
      stdio: nothing ? withInput(handed.stdio, nothing) : handed.stdio,
    });
    // The cell outlives the command, and what the command has not used of its approval must not.
    const { cleared } = running.cell;
    const keys = clearedBy(how, steps);
    for (const key of keys) cleared?.add(key);
    void spawned.exited.then(() => {
      for (const key of keys) cleared?.delete(key);
      if (!reads) run.journal.beginCommand(BETWEEN_COMMANDS);
    });
    return spawned;
  },
};
