// Sorts each exec in the cell of an agent with its own tools. The agent's own programs run there. Any other program has
// the stand-in mounted over it first, so that the kernel runs that, and the command goes to the command cell.
//
// This keeps commands out of the agent's cell, and does not restrain the agent: the kernel reads the name again, and a
// hostile agent could swap it. A command cannot, since no name that leads through a place where it writes is executed.
import { CELL_HOME, type SpawnedCell } from "../../../cell-launcher/plan/spec.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openBeneath } from "../../../native/binding/open.js";
import { baseName, beneath, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { identityOf, statusOf } from "../../../native/binding/status.js";
import { builtIn } from "../../../policy/model/decision.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import type { Cell, CommandSetup } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import { rootOf } from "../files/view.js";
import { holdValue, NEVER_ASKS, type Operation } from "../operation.js";
import type { ExecRequest } from "../programs/exec.js";
import { absoluteFrom, type ProgramFile, resolveExecutable } from "../programs/resolve.js";
import { sharedFolders, STAND_IN } from "./places.js";

/** An agent stops a command with these, and the process ids that it knows mean something only in its own cell. */
const PROCESS_TOOLS = ["ps", "pgrep", "pkill", "kill"];
/** The loader and some libraries can be executed. With the stand-in over one, the agent's own programs would fail. */
const LIBRARY = /\.so(\.|$)/;

const THROUGH_SHELL = "start it through a shell, as in `sh -c PROGRAM`";
const PLACED = builtIn("allow", "agent/placed", "It is the agent's own, or is decided when it is handed over.");
const CHANGEABLE = builtIn(
  "deny",
  "agent/changeable-program",
  "A command could replace this program, and would then run in the agent's own cell.",
  THROUGH_SHELL,
);
const IS_LIBRARY = builtIn("deny", "agent/library", "The agent's own programs need this file.", THROUGH_SHELL);

export interface AgentCell {
  readonly setup: CommandSetup;
  readonly spawned: Pick<SpawnedCell, "root" | "replace">;
  /** The process that executed the agent's program. Until one has, the wrapper from its definition is running. */
  mainProcess?: number;
  /** The agent's program only interprets one of its parts, as `node` does. Started again, it may run anything. */
  isInterpreted?: boolean;
}

interface AgentExec extends ExecRequest {
  readonly agent: AgentCell;
  readonly process: number;
}

interface PlacedExec extends AgentExec, Disposable {
  readonly isChangeable: boolean;
  /** It names the agent's program, perhaps as the script of an interpreter. */
  readonly startsAgent: boolean;
  readonly interpretsPart: boolean;
  /** The true path of the binary that the kernel would load. Absent for the agent's own programs. */
  readonly toReplace: RawPath | undefined;
}

const within = (folders: readonly RawPath[], path: RawPath): boolean =>
  folders.some((folder) => beneath(folder, path) !== undefined);

/** Whether a command could change what `name` leads to. The answer does not depend on what a command has done. */
function isChangeable({ view, policy }: Cell, { setup }: AgentCell, name: RawPath): boolean {
  const shared = ["/tmp" as RawPath, ...sharedFolders(setup).map(({ at }) => at)];
  // A folder in /tmp that leads to a mount is read-only.
  const leadsToMount = (step: RawPath): boolean => view.roots.some(({ path }) => beneath(step, path) !== undefined);
  let found = false;
  const trace = (step: RawPath): void => {
    const isInCell = rootOf(view, step)?.kind === "cell";
    found ||= isInCell
      ? within(shared, step) && step !== "/tmp" && !leadsToMount(step)
      : policy.writable.includes(step);
  };
  resolveFile(view, name, { follow: true, trace })[Symbol.dispose]();
  return found;
}

function isOwn({ setup, isInterpreted }: AgentCell, { path, name, root }: ProgramFile): boolean {
  if (root?.kind === "cell") return within(["/cellward" as RawPath], path) && !within([CELL_HOME], path);
  if (isInterpreted && path === setup.program) return false;
  return within(setup.parts, path) || PROCESS_TOOLS.includes(name);
}

function firstOperand({ view }: Cell, { argv, cwd }: AgentExec): RawPath | undefined {
  const word = argv.slice(1).find((argument) => !argument.startsWith("-"));
  if (!word) return undefined;
  using file = unless(UNRESOLVED, () => resolveFile(view, absoluteFrom(cwd, word), { follow: true }));
  return file?.path;
}

function identityAt({ spawned }: AgentCell, path: RawPath): string {
  using file = openBeneath(spawned.root, path.slice(1), O.PATH);
  return identityOf(statusOf(file));
}

/** Gives whether the program is the agent's own. */
export const placeExec: Operation<AgentExec, PlacedExec, boolean> = {
  staysInCell: true,
  resolve(cell, request) {
    const { agent, cwd } = request;
    using held = resolveExecutable(cell.view, "", cwd, request.argv, request.path);
    const [{ file }, ...interpreters] = held.chain;
    const names = [request.path, ...interpreters.flatMap(({ argv }) => argv.slice(0, 1))];
    // With `#!/usr/bin/env`, the process that executed the agent's script goes on to execute the interpreter.
    const mayStart = (agent.mainProcess ?? request.process) === request.process;
    const { program, parts } = agent.setup;
    const operand = mayStart ? firstOperand(cell, request) : undefined;
    const startsAgent = mayStart && [file.path, operand].includes(program);
    const runsHere = agent.mainProcess === undefined || startsAgent || isOwn(agent, file);
    return holdValue({
      ...request,
      startsAgent,
      interpretsPart: file.path === program && operand !== undefined && within(parts, operand),
      isChangeable: names.some((name) => isChangeable(cell, agent, absoluteFrom(cwd, name))),
      toReplace: runsHere ? undefined : held.executable.path,
    });
  },
  decide: (_cell, { isChangeable, toReplace }) =>
    isChangeable ? CHANGEABLE : toReplace && LIBRARY.test(baseName(toReplace)) ? IS_LIBRARY : PLACED,
  describe: (_cell, { path }) => ({ kind: "program", verb: "start", object: pathText(path) }),
  ...NEVER_ASKS,
  perform(_cell, { agent, process, startsAgent, interpretsPart, toReplace }) {
    if (startsAgent) agent.mainProcess = process;
    if (interpretsPart) agent.isInterpreted = true;
    if (!toReplace) return true;
    // Looked up each time, since a mount goes away when the host replaces the file.
    if (identityAt(agent, toReplace) === identityAt(agent, STAND_IN)) return false;
    return agent.spawned.replace(toReplace, STAND_IN).then(() => false);
  },
};
