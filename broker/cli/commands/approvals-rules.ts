import { describeAddedRule } from "../../monitor/approvals/describe.js";
import { listRules } from "../../monitor/approvals/rules.js";
import { command } from "../command.js";
import { openUserStore } from "../past-run.js";
import { jsonLine, printLines } from "../print-lines.js";

export default command({
  summary: 'Show the rules that you have added, and each "no" that holds for a run',
  usage: "",
  example: "cellward approvals rules",
  operands: [0, 0],
  options: { json: { type: "boolean", help: "A JSON array" } },
  async run({ options }) {
    using store = openUserStore();
    const rules = listRules(store);
    if (!options.json && rules.length === 0) process.stderr.write("cellward: there are no added rules\n");
    await printLines(options.json ? [jsonLine(rules)] : rules.map(describeAddedRule));
    return 0;
  },
});
