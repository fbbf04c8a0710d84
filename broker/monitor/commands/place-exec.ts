// Sorts each exec in the cell of an agent with its own tools. The agent's own programs run there. Any other program has
// the stand-in mounted over it first, so that the kernel runs that, and the command goes to the command cell.
//
// This keeps commands out of the agent's cell, and does not restrain the agent: the kernel reads the name again, and a
// hostile agent could swap it. A command cannot, since no name that leads through a place where it writes is executed.
import type { CellSpec, SpawnedCell } from "../../../cell-launcher/plan/spec.js";
import { O, openBeneath } from "../../../native/binding/open.js";
import { baseName, beneath, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { identityOf, statusOf } from "../../../native/binding/status.js";
import { builtIn, type Decision } from "../../../policy/model/decision.js";
import type { Cell, CommandSetup } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import { rootOf } from "../files/view.js";
import { holdValue, NEVER_ASKS, type Operation } from "../operation.js";
import type { ExecRequest } from "../programs/exec.js";
import { absoluteFrom, type ProgramFile, resolveExecutable } from "../programs/resolve.js";
import { isHelper, loadsOtherCode, namesAgent, within } from "./own-programs.js";
import { sharedFolders, STAND_IN } from "./places.js";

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
const NO_STAND_IN = builtIn(
  "deny",
  "agent/no-stand-in",
  "This may not run in the agent's own cell, and cannot be handed to another.",
  THROUGH_SHELL,
);

export interface AgentCell {
  readonly setup: CommandSetup;
  readonly spawned: Pick<SpawnedCell, "root" | "replace">;
  /** What the cell started with. */
  readonly env: CellSpec["env"];
  /** The process that executed the agent's program. Until one has, the wrapper from its definition is running. */
  mainProcess?: number;
}

interface AgentExec extends ExecRequest {
  readonly agent: AgentCell;
  readonly env: readonly RawPath[];
  readonly process: number;
  /** The caller named /proc/self/exe, and `path` is where that leads. A mount there would not change what runs. */
  readonly isSelf: boolean;
}

interface PlacedExec extends AgentExec, Disposable {
  readonly isChangeable: boolean;
  readonly startsAgent: boolean;
  /** The binary that the kernel would load. Absent for the agent's own programs. */
  readonly toReplace: Pick<ProgramFile, "path" | "root"> | undefined;
}

/**
 * Whether `name` leads through a place where a command writes, or through a link in /proc, which passes by mounts. The
 * answer does not depend on what a command has done.
 */
function isChangeable({ view, policy }: Cell, { setup }: AgentCell, name: RawPath): boolean {
  const places = ["/tmp" as RawPath, "/proc" as RawPath, ...sharedFolders(setup).map(({ at }) => at)];
  // A folder in /tmp that leads to a mount is read-only.
  const leadsToMount = (step: RawPath): boolean =>
    step === "/tmp" || view.roots.some(({ path }) => beneath(step, path) !== undefined);
  let found = false;
  const trace = (step: RawPath): void => {
    const isInCell = rootOf(view, step)?.kind === "cell";
    found ||= isInCell ? within(places, step) && !leadsToMount(step) : policy.writable.includes(step);
  };
  resolveFile(view, name, { follow: true, trace })[Symbol.dispose]();
  return found;
}

function decide({ isChangeable, isSelf, toReplace }: PlacedExec): Decision {
  if (isChangeable) return CHANGEABLE;
  if (!toReplace) return PLACED;
  // A file that exists only in this cell could not run in another.
  return isSelf || toReplace.root?.kind === "cell" || LIBRARY.test(baseName(toReplace.path)) ? NO_STAND_IN : PLACED;
}

function identityAt({ spawned }: AgentCell, path: RawPath): string {
  using file = openBeneath(spawned.root, path.slice(1), O.PATH);
  return identityOf(statusOf(file));
}

/** Gives whether the program is the agent's own. */
export const placeExec: Operation<AgentExec, PlacedExec, boolean> = {
  staysInCell: true,
  resolve(cell, request) {
    const { agent, cwd, isSelf } = request;
    using held = resolveExecutable(cell.view, "", cwd, request.argv, request.path);
    const [{ file }, ...interpreters] = held.chain;
    const names = [request.path, ...interpreters.flatMap(({ argv }) => argv.slice(0, 1))];

    // With `#!/usr/bin/env`, the process that executed the agent's script goes on to execute the interpreter.
    const mayStart = (agent.mainProcess ?? request.process) === request.process;
    const startsAgent = mayStart && namesAgent(cell.view, agent.setup, file, request);
    const isStarting = agent.mainProcess === undefined || startsAgent;
    const isOwn = isStarting || ((isSelf || isHelper(agent.setup, file)) && !loadsOtherCode(agent.env, request.env));

    return holdValue({
      ...request,
      startsAgent,
      isChangeable: names.some((name) => isChangeable(cell, agent, absoluteFrom(cwd, name))),
      toReplace: isOwn ? undefined : (interpreters.at(-1)?.file ?? file),
    });
  },
  decide: (_cell, exec) => decide(exec),
  describe: (_cell, { path }) => ({ kind: "program", verb: "start", object: pathText(path) }),
  ...NEVER_ASKS,
  perform(_cell, { agent, process, startsAgent, toReplace }) {
    if (startsAgent) agent.mainProcess = process;
    if (!toReplace) return true;
    // Looked up each time, since a mount goes away when the host replaces the file.
    if (identityAt(agent, toReplace.path) === identityAt(agent, STAND_IN)) return false;
    return agent.spawned.replace(toReplace.path, STAND_IN).then(() => false);
  },
};
