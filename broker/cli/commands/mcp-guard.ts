import { OWN_FAILURE } from "../../protocol/errors.js";
import { command } from "../command.js";
import { RUN_OPTIONS, requestOf } from "../foreground.js";

export default command({
  summary: "Offer guardExec and the scanner to an MCP client, on standard input and output",
  usage: "",
  example: "cellward mcp guard --workspace ~/project",
  options: RUN_OPTIONS,
  operands: [0, 0],
  failureCode: OWN_FAILURE,
  async run({ options }) {
    const request = requestOf(options, { kind: "guard" });
    return (await import("../guard-server/host.js")).hostGuardServer(request);
  },
});
