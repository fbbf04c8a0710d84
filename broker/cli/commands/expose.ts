import { parseExposure } from "../../../policy/language/notation.js";
import { linkToRun } from "../../monitor/control/live-runs.js";
import { outcomeOf } from "../../protocol/control/client.js";
import { messageOf } from "../../protocol/errors.js";
import { foldersOf } from "../../protocol/folders.js";
import { HOSTING_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";
import { command } from "../command.js";
import { LIVE_RUN_OPTIONS, selectLiveRun } from "../live-command.js";

function portsIn(written: string): ReturnType<typeof parseExposure> {
  try {
    return parseExposure(written);
  } catch (cause) {
    throw new Error(`"${visible(written)}": ${messageOf(cause)}`, { cause });
  }
}

export default command({
  summary: "Offer a port of a live run on this machine's 127.0.0.1, until the run ends",
  usage: "[HOST_PORT:]PORT [RUN]",
  example: "cellward expose 3000",
  operands: [1, 2],
  options: { ...LIVE_RUN_OPTIONS, close: { type: "boolean", help: "stop offering it" } },
  async run({ options: { workspace, close = false }, operands: [written = "", named] }) {
    const ports = portsIn(written);
    const id = await selectLiveRun(named, workspace);
    using link = linkToRun(foldersOf(process.env), id);
    link.send({ kind: "expose", ...ports, close });
    await outcomeOf(link, () => undefined, HOSTING_LIMITS.answerMs);
    const state = close ? `no longer leads to run ${id}` : `leads to port ${ports.cell} of run ${id}`;
    process.stderr.write(`cellward: 127.0.0.1:${ports.host} ${state}\n`);
    return 0;
  },
});
