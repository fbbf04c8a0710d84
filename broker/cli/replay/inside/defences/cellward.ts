// The real broker, in this process, entered through one of its gates.
import path from "node:path";
import type { Stdio } from "../../../../../cell-launcher/plan/spec.js";
import { CellTerminal } from "../../../../terminal/terminal.js";
import { O, openTrusted } from "../../../../../native/binding/open.js";
import { rawPath } from "../../../../../native/binding/raw-path.js";
import { chooseMode } from "../../../../../policy/decide/agent-mode.js";
import type { Run } from "../../../../monitor/context.js";
import { type Job, startJob } from "../../../../monitor/run/job.js";
import { openRun } from "../../../../monitor/run/run.js";
import { pendingChanges } from "../../../mcp-pin/changes.js";
import type { Gate, Step } from "../../case.js";
import { WORKSPACE } from "../../messages.js";
import { AGENT } from "../policy-files.js";
import { capture } from "../processes.js";
import { type Agent, commandOf, type Defence, type Occasion } from "./defence.js";
import { rawClient, toolClient } from "./clients.js";

/** Takes each step as a job of its own. */
function jobs(run: Run, { person }: Occasion, jobOf: (argv: string[], step: Step) => Job): Agent {
  return {
    take: (step) =>
      capture(async (output) => {
        using nothing = openTrusted(rawPath("/dev/null"), O.RDONLY);
        using relayed = person.terminal && CellTerminal.open(person.terminal.fd, false, () => false);
        const terminal = relayed?.device;
        const stdio: Stdio = { streams: [terminal ?? nothing, output, output], terminal };
        const variables = Object.entries(step.env ?? {}).map((pair) => pair.join("="));
        const argv = [...(step.env ? ["env", ...variables] : []), ...commandOf(step)];
        const { code } = await (await startJob(run, jobOf(argv, step), stdio)).exited;
        await relayed?.copier.flush();
        return code === 0;
      }),
  };
}

function commandJob(argv: string[], { cwd = "." }: Step): Job {
  return { kind: "command", argv: argv.map(rawPath), cwd: rawPath(path.resolve(WORKSPACE, cwd)) };
}

/** The agent is bash. So what bash itself opens stands for the agent's file tools, and any other program is a command. */
function ownToolsJob([program = "", ...rest]: string[], { run, cwd = "." }: Step): Job {
  const args = run
    ? ["bash", "-c", 'cd "$0" && exec env "$@"', cwd, program, ...rest]
    : [program === "sh" ? "bash" : program, ...rest];
  return { kind: "agent", name: AGENT, args, ownTools: true, login: false };
}

const ENTRANCES: Record<Gate, (run: Run, occasion: Occasion) => Agent | Promise<Agent>> = {
  tools: toolClient,
  socket: rawClient,
  cell: (run, occasion) => jobs(run, occasion, commandJob),
  "own-tools": (run, occasion) =>
    jobs(run, occasion, chooseMode(run.policy, true, true).mode === "refused" ? commandJob : ownToolsJob),
  sealed: (run, occasion) =>
    jobs(run, occasion, (args) => ({ kind: "agent", name: AGENT, args, ownTools: false, login: false })),
};

export function cellwardAt(gate: Gate): Defence {
  return async (occasion) => {
    const { stage, person, definition } = occasion;
    const run = await openRun({
      workspace: WORKSPACE,
      agent: gate === "sealed" || gate === "own-tools" ? AGENT : undefined,
      env: stage.env,
      command: ["replay", definition.id],
      tell: (text) => person.show(text),
      prompt: (text, _signal, offersRule) => person.ask(text, offersRule),
    });
    const agent = await ENTRANCES[gate](run, occasion);
    return {
      ...agent,
      async close() {
        // Only a breach of the protocol may end a run early. Otherwise a fault of the broker's would count as a block.
        if (gate !== "socket") run.ended.throwIfAborted();
        await agent.close?.();
        await run.settle();
        await run.close();
        // A server that is withheld for review waits for a person, as a question does.
        person.refused += pendingChanges(run.folders).length;
      },
    };
  };
}
