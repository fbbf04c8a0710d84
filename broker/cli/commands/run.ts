import { OWN_FAILURE } from "../../protocol/errors.js";
import { readFileSync, realpathSync } from "node:fs";
import { rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { command } from "../command.js";
import { WORK_OPTIONS, runInForeground } from "../foreground.js";

/** Node decodes its arguments as UTF-8, which would change a name that is not. */
function lastArguments(count: number): RawPath[] {
  return readFileSync("/proc/self/cmdline", "latin1")
    .split("\0")
    .slice(-count - 1, -1) as RawPath[];
}

export default command({
  summary: "Run a program in a work cell",
  usage: "-- COMMAND...",
  example: "cellward run -- npm test",
  options: {
    ...WORK_OPTIONS,
    socket: { type: "boolean", help: "let the program ask the monitor for sibling cells, as guardExec does" },
  },
  operands: [0, 0],
  takesRest: true,
  failureCode: OWN_FAILURE,
  run({ options, rest }) {
    if (rest.length === 0) throw new Error("name a command after --, as in: cellward run -- npm test");
    const cwd = rawPath(realpathSync.native(".", "buffer"));
    return runInForeground(options, { kind: "command", argv: lastArguments(rest.length), cwd, socket: options.socket });
  },
});
