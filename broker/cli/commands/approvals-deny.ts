import { answerAndTell } from "../answer-command.js";
import { command } from "../command.js";

export default command({
  summary: "Refuse one waiting request, and its repeats in that run",
  usage: "ID",
  example: "cellward approvals deny 3f9c01ab",
  operands: [1, 1],
  options: {},
  run: ({ operands: [id = ""] }) => answerAndTell(id, false),
});
