// The monitor program, with the parser that it needs for the command lines of native clients.
import { pathText } from "../../native/binding/raw-path.js";
import type { CommandLine } from "../monitor/control/native-offer.js";
import { runMonitorProgram } from "../monitor/control/program.js";
import type { RunRequest } from "../protocol/control/messages.js";
import run from "./commands/run.js";
import { requestOf } from "./foreground.js";
import { parseInvocation } from "./invocation.js";

/**
 * The request that `cellward run` would make in the client's place. Gives undefined, or throws, for a command line that
 * is left to the Node program, which also reports its faults.
 */
export function requestOfCommandLine({ argv, cwd, ...origin }: CommandLine): RunRequest | undefined {
  const args = argv.slice(1).map(pathText);
  if (args[0] !== "run") return undefined;
  const { options, operands, rest, wantsHelp } = parseInvocation(run, args.slice(1));
  if (wantsHelp || operands.length > 0 || rest.length === 0 || options.detach || options["no-daemon"]) return undefined;
  const job = { kind: "command", argv: argv.slice(-rest.length), cwd, socket: options.socket } as const;
  return requestOf(options, job, { ...origin, args, folder: pathText(cwd) });
}

export const runMonitor = (): Promise<void> => runMonitorProgram(requestOfCommandLine);
