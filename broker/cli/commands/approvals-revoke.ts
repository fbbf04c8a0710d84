import { describeAddedRule } from "../../monitor/approvals/describe.js";
import { revokeRule } from "../../monitor/approvals/rules.js";
import { visible } from "../../protocol/visible.js";
import { command } from "../command.js";
import { openUserStore } from "../past-run.js";

export default command({
  summary: 'Take back an added rule or a "no", also in runs that are going on',
  usage: "RULE",
  example: "cellward approvals revoke 7d20e4c1",
  operands: [1, 1],
  options: {},
  run({ operands: [id = ""] }) {
    using store = openUserStore();
    const rule = revokeRule(store, id);
    const missed = `there is no rule "${visible(id)}"; \`cellward approvals rules\` lists them`;
    process.stderr.write(`cellward: ${rule ? `took back ${describeAddedRule(rule)}` : missed}\n`);
    return rule ? 0 : 1;
  },
});
