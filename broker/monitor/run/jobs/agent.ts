// Starts an agent: sealed, with Cellward's tools, or in a work cell with its own.
import { readdirSync, realpathSync } from "node:fs";
import { instructionsFrom } from "../../../protocol/instructions.js";
import type { AgentJob } from "../../../protocol/control/jobs.js";
import { CELL_NODE, type Stdio } from "../../../../cell-launcher/plan/spec.js";
import { installed } from "../../../../native/binding/installation.js";
import { pathText, rawPath } from "../../../../native/binding/raw-path.js";
import type { Agent } from "../../../../policy/model/policy.js";
import { packageEnvironment } from "../../../../policy/programs/packages.js";
import type { Run, RunningCell } from "../../context.js";
import { depthOf } from "../../files/workspace.js";
import { submit } from "../../pipeline.js";
import { CellwardError } from "../../../protocol/errors.js";
import { visible } from "../../../protocol/visible.js";
import { changeablePart } from "../../programs/host-program.js";
import { partsOf } from "../../programs/installation.js";
import { namesOnPath } from "../../../protocol/search-path.js";
import { expanderFor, launchOf } from "../agents/launch.js";
import { behindLauncher, companionsOf } from "../agents/layout.js";
import { isSealed } from "../agents/mode.js";
import { openModelAccess } from "../agents/model-access.js";
import { readForModel } from "../agents/setup/granted-files.js";
import { gatherSetup } from "../agents/setup/setup.js";
import { hasSessionSince, prepareHome } from "../agents/sessions.js";
import { startAgent } from "../agents/start-agent.js";

function unknownAgent(name: string): CellwardError {
  const presets = readdirSync(installed("policy/presets/agents"));
  const remedy = `choose from ${presets.sort().join(", ")}, or define it under [agents] in your policy`;
  return new CellwardError("invalid", visible(`there is no agent "${name}"; ${remedy}`));
}

/**
 * Gives the program, and all files and folders that it is made of. An agent has a key and a home that the programs it
 * runs must not get, so they must not be able to rewrite it.
 */
function findAgent(run: Run, agent: Agent, searchPath: string): { program: string; parts: string[] } {
  const { callerEnv, folders, policy } = run;
  const [word = ""] = agent.command;
  let unsafe: string | undefined;
  for (const name of namesOnPath(word, callerEnv.PATH ?? "")) {
    if (policy.writable.reach(rawPath(name))) {
      unsafe ??= name;
      continue;
    }
    const program = behindLauncher(realpathSync.native(name));
    const companions = companionsOf(program, agent.companions, folders.home);
    const parts = [...partsOf(program), ...companions, ...agent.runtime];
    const exposed = changeablePart(policy, [program, ...parts], searchPath);
    if (exposed === undefined) return { program, parts };
    unsafe ??= exposed;
  }
  const cause = unsafe ? `${unsafe} is where a cell could change it; install it elsewhere` : `${word} is not on PATH`;
  throw new CellwardError("invalid", visible(cause));
}

/** An agent opens a long prompt in the user's editor. Its commands do not get these. */
function editorOf({ callerEnv, policy }: Run): Record<string, string> {
  const entries = ["EDITOR", "VISUAL"].flatMap((name) => {
    const value = policy.env.set[name] ?? callerEnv[name];
    return value && !policy.env.withheld.includes(name) ? [[name, value] as const] : [];
  });
  return Object.fromEntries(entries);
}

export async function agentJob(run: Run, job: AgentJob, stdio: Stdio): Promise<RunningCell> {
  const { name, args } = job;
  const agent = Object.hasOwn(run.policy.agents, name) ? run.policy.agents[name] : undefined;
  if (!agent) throw unknownAgent(name);
  const sealed = isSealed(run, job);
  const socket = sealed || run.policy.mcp.length > 0;
  const workspace = pathText(run.workspace);
  const access = await openModelAccess(run, agent, job);
  // A sealed agent starts helpers, and perhaps its interpreter, from PATH. No other cell may choose those.
  const safePath = pathText(run.searchPath)
    .split(":")
    .filter((folder) => !run.policy.writable.reach(rawPath(folder)))
    .join(":");
  const { program, parts } = findAgent(run, agent, safePath);

  const label = `agent ${name}`;
  const runtime = [...parts, ...(socket ? [process.execPath] : [])].map(rawPath);
  using requester = run.openCell({ label, runtime });
  access.check(requester);
  const context = { workspace, startFolder: pathText(run.startFolder), home: run.folders.home, model: access };
  const setup = await gatherSetup(requester, agent, { name, sealed, args, expand: expanderFor(context) });
  const read = setup.hasGuidance ? undefined : (file: string) => readForModel(requester, rawPath(file));
  const instructions = await instructionsFrom(read, !sealed, depthOf(run));
  const launch = launchOf(agent, { ...context, sealed, socket, program, given: setup.given, instructions });
  const home = await prepareHome(run, name, agent, sealed);
  const shown = await setup.forAgent(launch, rawPath(home.folder));
  if (home.notice) run.tell(home.notice);
  if (setup.notice) run.tell(setup.notice);
  const env = await access.environment(launch.env);
  const started = Date.now();
  const running = await submit(requester, startAgent, {
    path: rawPath(program),
    argv: [agent.command[0] ?? "", ...launch.args].map(rawPath),
    wrappedArgv: launch.argv.map(rawPath),
    searchPath: rawPath(safePath),
    cell: {
      kind: sealed ? "sealed" : "work",
      label,
      isAgent: true,
      runtime: [...runtime, ...shown.runtime],
      stdio,
      socket,
      narrow: access.narrow,
      files: shown.files,
      links: [...shown.links, ...(socket ? [{ at: CELL_NODE, target: rawPath(process.execPath) }] : [])],
      home: home.name,
      env: { ...(sealed ? { PATH: safePath } : packageEnvironment(run.policy)), ...editorOf(run), ...env },
      commands: sealed
        ? undefined
        : {
            program: rawPath(program),
            parts: parts.map(rawPath),
            shared: agent.ownTools.shared,
            ...setup.forCommands(),
          },
    },
  });
  if (!stdio.terminal || agent.resume.length === 0) return running;
  // The agent's own hint names its own command, which would not find the session.
  const resume = ["cellward agent", name, ...(sealed ? ["--sealed"] : []), "--", ...agent.resume].join(" ");
  const exited = running.exited.then((exit) => {
    if (hasSessionSince(home, agent, started)) run.tell(visible(`to resume the latest session, run: ${resume}`));
    return exit;
  });
  return { ...running, exited };
}
