import { OWN_FAILURE } from "../../protocol/errors.js";
import { openRelay } from "../../terminal/relay.js";
import { EscapeFilter } from "../../terminal/escape-filter.js";
import { descriptorsOf, followRun } from "../../terminal/follow-run.js";
import { linkToRun, tryLinkToRun } from "../../monitor/control/live-runs.js";
import { readSavedOutput, type SavedOutput } from "../../monitor/control/saved-output.js";
import { foldersOf } from "../../protocol/folders.js";
import { command } from "../command.js";
import { LIVE_RUN_OPTIONS, selectLiveRun } from "../live-command.js";

/** The run is over, so the filter drops escape sequences that query the terminal or set its clipboard. */
function writerTo(stream: NodeJS.WriteStream): (bytes: Buffer) => void {
  const filter = stream.isTTY ? new EscapeFilter() : undefined;
  return (bytes) => void stream.write(filter ? filter.pass(bytes) : bytes);
}

function showSaved({ pieces, droppedBytes, code, error }: SavedOutput): number {
  if (droppedBytes > 0) process.stderr.write(`cellward: ${droppedBytes} bytes of earlier output were not kept\n`);
  const output = writerTo(process.stdout);
  const errors = writerTo(process.stderr);
  for (const { way, base64 } of pieces) {
    const bytes = Buffer.from(base64, "base64");
    if (way === "told") process.stderr.write(`${bytes.toString()}\n`);
    else if (way === "errors") errors(bytes);
    else output(bytes);
  }
  if (code === undefined) throw new Error(error);
  return code;
}

export default command({
  summary: "Join a detached run, or see how it ended. Exits as the run does",
  usage: "[RUN]",
  example: 'cellward attach "$(cellward run --detach -- make test)"',
  operands: [0, 1],
  options: LIVE_RUN_OPTIONS,
  failureCode: OWN_FAILURE,
  async run({ options, operands }) {
    const folders = foldersOf(process.env);
    const id = await selectLiveRun(operands[0], options.workspace);
    using live = tryLinkToRun(folders, id);
    const saved = live ? undefined : readSavedOutput(folders.state, id);
    if (saved) return showSaved(saved);
    const link = live ?? linkToRun(folders, id);
    const relay = openRelay();
    link.send({ kind: "attach" }, descriptorsOf(relay.stdio));
    try {
      return (await followRun(link, relay)).code;
    } catch (error) {
      // It ended just now.
      const last = readSavedOutput(folders.state, id);
      if (last) return showSaved(last);
      throw error;
    } finally {
      await relay.finish();
    }
  },
});
