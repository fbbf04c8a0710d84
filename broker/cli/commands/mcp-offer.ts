import path from "node:path";
import { choosePlace } from "../../monitor/files/workspace.js";
import { visible } from "../../protocol/visible.js";
import { command } from "../command.js";
import { RUN_OPTIONS } from "../foreground.js";
import { serverName } from "../mcp-import/server-name.js";
import { askInTerminal, canAsk, settleOffers } from "../mcp-offer/offer.js";

const STATES = {
  hosted: "hosted in this workspace",
  declined: "not hosted",
  unanswered: "not hosted; answer at a terminal, or repeat with --yes",
  defined: "the policy has a server of this name, which is used",
  impossible: "cannot be hosted: ",
};

export default command({
  summary: "Choose which MCP servers of an agent's own settings are hosted in this workspace",
  usage: "AGENT [SERVER]",
  example: "cellward mcp offer claude",
  options: {
    policy: RUN_OPTIONS.policy,
    workspace: RUN_OPTIONS.workspace,
    yes: { type: "boolean", help: "host what is shown without asking" },
    no: { type: "boolean", help: "host none of it, and ask no more" },
  },
  operands: [1, 2],
  async run({ options: { policy, workspace, yes, no }, operands: [agent = "", server] }) {
    if (yes && no) throw new Error("choose one of --yes and --no");
    const policyFile = policy === undefined ? undefined : path.resolve(policy);
    const caller = { ...choosePlace(workspace, process.env), policyFile, env: process.env };
    const isMeant = (name: string): boolean => server === undefined || name === serverName(server);
    const { outcomes, unreadable } = await settleOffers(caller, agent, {
      again: isMeant,
      async ask(name, question) {
        if (!isMeant(name)) return undefined;
        if (no) return false;
        if (!yes && canAsk()) return await askInTerminal(name, question);
        console.error(question);
        return yes;
      },
    });
    const meant = outcomes.filter(({ name }) => isMeant(name));
    for (const cause of unreadable) console.error(visible(`cellward: ${cause}`));
    if (meant.length === 0)
      throw new Error(visible(`found no MCP server ${server ? `${server} ` : ""}in the settings of ${agent}`));
    for (const { name, state, cause = "" } of meant) console.log(visible(`${name}: ${STATES[state]}${cause}`));
    return unreadable.length > 0 || meant.some(({ state }) => state === "unanswered" || state === "impossible") ? 1 : 0;
  },
});
