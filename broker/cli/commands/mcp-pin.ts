import path from "node:path";
import { serverNamed } from "../../../policy/decide/narrow.js";
import { hostedIds } from "../../../policy/language/accepted-servers.js";
import type { Server } from "../../../policy/model/servers.js";
import type { Run } from "../../monitor/context.js";
import { choosePlace } from "../../monitor/files/workspace.js";
import { loadOptionsOf, openRun } from "../../monitor/run/run.js";
import { pinFile } from "../../monitor/servers/pins.js";
import { agentFiles } from "../mcp-import/clients.js";
import type { Change } from "../mcp-pin/changes.js";
import { messageOf } from "../../protocol/errors.js";
import { visible, visibleLines } from "../../protocol/visible.js";
import { command } from "../command.js";
import { confirm } from "../confirm.js";
import { RUN_OPTIONS } from "../foreground.js";

async function agrees({ server, warning, diff, parts }: Change, yes = false): Promise<boolean> {
  const what = warning ? `is new, and ${visible(warning)}` : `has changed in ${parts.length} of its parts`;
  console.log(`${diff}\n${server} ${what} (shown above)`);
  return yes || (process.stdin.isTTY && (await confirm(`Pin this for ${server}?`))) === true;
}

/** Gives the exit code. */
async function pinOne(run: Run, server: Server, yes?: boolean): Promise<number> {
  const { review } = await import("../mcp-pin/review.js");
  try {
    const pin = await review(run, server, (change) => agrees(change, yes));
    const tools = Object.keys(pin?.seen ?? {}).filter((part) => part.startsWith("tool ")).length;
    const declined = "not pinned; answer at a terminal, or repeat with --yes";
    console.log(`${server.name}: ${pin ? `pinned, with ${tools} ${tools === 1 ? "tool" : "tools"}` : declined}`);
    return pin ? 0 : 1;
  } catch (failure) {
    // A server that the run's end has killed did not fail by itself.
    const error: unknown = run.ended.aborted ? run.ended.reason : failure;
    console.error(`cellward: ${server.name}: ${visibleLines(run.witness.scrub(messageOf(error)))}`);
    return 2;
  }
}

export default command({
  summary: "Review what hosted MCP servers have changed, and pin it",
  usage: "[SERVER]",
  example: "cellward mcp pin github",
  options: {
    policy: RUN_OPTIONS.policy,
    workspace: RUN_OPTIONS.workspace,
    yes: { type: "boolean", help: "pin what is shown without asking" },
  },
  operands: [0, 1],
  async run({ options, operands: [name] }) {
    const policyFile = options.policy === undefined ? undefined : path.resolve(options.policy);
    const caller = { ...choosePlace(options.workspace, process.env), policyFile, env: process.env };
    const { folders, workspace } = loadOptionsOf(caller);
    const agents = [...agentFiles(process.env).keys()].filter(
      (agent) => hostedIds({ folders, workspace, agent }).length > 0,
    );
    const reviewed = new Set<string>();
    let code = 0;
    // A server from an agent's own settings exists only in that agent's runs.
    for (const agent of [undefined, ...agents]) {
      const run = await openRun({
        ...caller,
        agent,
        command: process.argv.slice(2),
        tell: (text) => console.error(text),
      });
      try {
        for (const server of run.policy.mcp) {
          const pin = pinFile(folders, server);
          if ((name ?? server.name) !== server.name || reviewed.has(pin)) continue;
          reviewed.add(pin);
          code = Math.max(code, await pinOne(run, server, options.yes));
        }
        const foundNone = reviewed.size === 0 && agent === agents.at(-1);
        // Throws, and lists the servers that there are.
        if (foundNone && name !== undefined) serverNamed(run.policy, name);
        if (foundNone) console.log("the policy has no servers; `cellward mcp import` finds those in use");
      } finally {
        await run.close({ code });
      }
    }
    return code;
  },
});
