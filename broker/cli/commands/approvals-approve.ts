import { scopeNamed } from "../../protocol/choice.js";
import { visible } from "../../protocol/visible.js";
import { answerAndTell } from "../answer-command.js";
import { command } from "../command.js";

export default command({
  summary: "Let one waiting request go ahead, once or with a rule",
  usage: "ID",
  example: "cellward approvals approve 3f9c01ab --for run",
  operands: [1, 1],
  options: {
    for: { type: "string", value: "run|workspace", help: "Also add a rule for that one file, host or command" },
  },
  run({ options, operands: [id = ""] }) {
    const scope = scopeNamed(options.for);
    if (options.for !== undefined && !scope)
      throw new Error(`--for takes run or workspace, not "${visible(options.for)}"`);
    return answerAndTell(id, scope ?? true);
  },
});
