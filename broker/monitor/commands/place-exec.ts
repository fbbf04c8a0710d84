// Sorts each exec in the cell of an agent with its own tools. The agent's own programs run there. For any other, the
// kernel is made to run the stand-in, and so the command goes to the command cell. There are two ways to that:
//
// - Over an installed program the stand-in is mounted, once.
// - A name that leads through the workspace or /tmp could be swapped by a command before the kernel looks it up. So the
//   kernel never gets it: it is overwritten, in the caller's memory, with the stand-in's.
//
// This keeps commands out of the agent's cell, and does not restrain the agent, which could change the name again.
import type { CellSpec, SpawnedCell } from "../../../cell-launcher/plan/spec.js";
import { within } from "../../../cell-launcher/spawn/runtime/exposure.js";
import { O, openBeneath } from "../../../native/binding/open.js";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { identityOf, statusOf } from "../../../native/binding/status.js";
import { builtIn } from "../../../policy/model/decision.js";
import { SOCKET_LIMITS } from "../../protocol/limits.js";
import type { Cell, CommandSetup } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import { rootOf } from "../files/view.js";
import { holdValue, NEVER_ASKS, type Operation } from "../operation.js";
import type { ExecRequest } from "../programs/exec.js";
import { absoluteFrom, type HeldExecutable, resolveExecutable } from "../programs/resolve.js";
import { isHelper, loadsOtherCode, namesAgent } from "./own-programs.js";
import { sharedFolders, STAND_IN } from "./places.js";

/** The loader and some libraries can be executed. With the stand-in over one, the agent's own programs would fail. */
const LIBRARY = /\.so(\.|$)/;

const PLACED = builtIn("allow", "agent/placed", "It is the agent's own, or is decided when it is handed over.");
const NO_STAND_IN = builtIn(
  "deny",
  "agent/no-stand-in",
  "This may not run in the agent's own cell, and cannot be handed to another.",
  "start it through a shell, as in `sh -c PROGRAM`",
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
  /** Of the name as the caller wrote it. `rename` overwrites that with one that is no longer. */
  readonly nameLength: number;
  rename(name: RawPath): void;
}

interface PlacedExec extends AgentExec, Disposable {
  readonly way: "own" | "mount" | "rename" | "none";
  readonly startsAgent: boolean;
  /** The true path of the binary that the kernel would load. */
  readonly binary: RawPath;
}

/** Every entry that is looked up on the way to a program and its interpreters. */
function stepsTo({ view }: Cell, { path, cwd }: AgentExec, { chain }: HeldExecutable): RawPath[] {
  const steps: RawPath[] = [];
  for (const name of [path, ...chain.slice(1).flatMap(({ argv }) => argv.slice(0, 1))])
    resolveFile(view, absoluteFrom(cwd, name), { follow: true, trace: (step) => steps.push(step) })[Symbol.dispose]();
  return steps;
}

/** Whether a command could change this entry. The first such step of a name is the same whatever a command has done. */
function isChangeable({ view, policy }: Cell, { setup }: AgentCell, step: RawPath): boolean {
  if (rootOf(view, step)?.kind !== "cell") return policy.writable.includes(step);
  // A folder in /tmp that leads to a mount is read-only.
  const isFixed = step === "/tmp" || view.roots.some(({ path }) => within(step, path));
  return !isFixed && (within("/tmp" as RawPath, step) || sharedFolders(setup).some(({ at }) => within(at, step)));
}

function wayFor(cell: Cell, request: AgentExec, held: HeldExecutable, isStarting: boolean): PlacedExec["way"] {
  const { agent, isSelf } = request;
  const steps = stepsTo(cell, request, held);
  if (steps.some((step) => isChangeable(cell, agent, step)))
    return isStarting || isSelf || request.nameLength < STAND_IN.length ? "none" : "rename";
  // A link there leads to a running program, whatever has been mounted over its file.
  if (steps.includes("/proc" as RawPath)) return "none";

  const [{ file }] = held.chain;
  if (isStarting || ((isSelf || isHelper(agent.setup, file)) && !loadsOtherCode(agent.env, request.env))) return "own";
  const binary = held.chain.at(-1)?.file ?? file;
  // A file that exists only in this cell could not run in another.
  return isSelf || binary.root?.kind === "cell" || LIBRARY.test(binary.name) ? "none" : "mount";
}

function identityAt({ spawned }: AgentCell, path: RawPath): string {
  using file = openBeneath(spawned.root, path.slice(1), O.PATH);
  return identityOf(statusOf(file));
}

/** Gives whether the program is the agent's own. */
export const placeExec: Operation<AgentExec, PlacedExec, boolean> = {
  staysInCell: true,
  resolve(cell, request) {
    const { agent, process } = request;
    using held = resolveExecutable(cell.view, "", request.cwd, request.argv, request.path);
    // With `#!/usr/bin/env`, the process that executed the agent's script goes on to execute the interpreter.
    const mayStart = (agent.mainProcess ?? process) === process;
    const startsAgent = mayStart && namesAgent(cell.view, agent.setup, held.chain[0].file, request);
    const way = wayFor(cell, request, held, agent.mainProcess === undefined || startsAgent);
    return holdValue({ ...request, startsAgent, way, binary: held.executable.path });
  },
  decide: (_cell, { way }) => (way === "none" ? NO_STAND_IN : PLACED),
  describe: (_cell, { path }) => ({ kind: "program", verb: "start", object: pathText(path) }),
  ...NEVER_ASKS,
  perform({ renamedExecs }, { agent, process, startsAgent, way, binary, path, argv, rename }) {
    if (startsAgent) agent.mainProcess = process;
    // One entry stays for each exec that fails after all.
    const [oldest = process] = renamedExecs.keys();
    renamedExecs.delete(renamedExecs.size < SOCKET_LIMITS.commandsPerAgent ? process : oldest);
    if (way === "rename") {
      rename(STAND_IN);
      renamedExecs.set(process, { path, argv });
    }
    // Looked up each time, since a mount goes away when the host replaces the file.
    if (way !== "mount" || identityAt(agent, binary) === identityAt(agent, STAND_IN)) return way === "own";
    return agent.spawned.replace(binary, STAND_IN).then(() => false);
  },
};
