// Runs a job with this process's terminal, environment and working folder: in one of the daemon's monitors, or else
// with this process as the monitor.
import path from "node:path";
import { openRelay, withRelay, type Relay } from "../terminal/relay.js";
import { currentUmask } from "../../native/binding/credentials.js";
import { choosePlace } from "../monitor/files/workspace.js";
import { monitorFromDaemon } from "../protocol/control/client.js";
import { runInMonitor } from "../terminal/follow-run.js";
import type { RunRequest } from "../protocol/control/messages.js";
import type { Job } from "../protocol/control/jobs.js";
import type { Environment } from "../protocol/folders.js";
import { visible } from "../protocol/visible.js";
import { WORKSPACE_OPTION, type Values } from "./command.js";
import { parseEnvOptions, withoutEnvValues } from "./env-option.js";
import { namesSetForCommand } from "./set-for-command.js";

export const RUN_OPTIONS = {
  policy: { type: "string", value: "FILE", help: "use this policy in place of your own" },
  ...WORKSPACE_OPTION,
  ask: {
    type: "string",
    value: "wait|deny",
    help: "wait for approvals, or refuse at once (default: wait if a person can be reached)",
  },
  env: { type: "string", multiple: true, value: "NAME[=VALUE]", help: "give commands this variable" },
  "no-daemon": { type: "boolean", help: "be the monitor in this process, even if a daemon runs" },
} as const;

/** For the runs that have a program of their own. */
export const WORK_OPTIONS = {
  ...RUN_OPTIONS,
  detach: { type: "boolean", short: "d", help: "run in the background, and print the run's id" },
  "fail-on-refusal": { type: "boolean", help: "exit with 123 in place of 0 if anything was refused" },
  snapshot: { type: "boolean", help: "work in a throw-away copy of the workspace" },
  template: { type: "string", value: "DIR", help: "work in a throw-away copy of this folder" },
  export: {
    type: "string",
    multiple: true,
    value: "PATTERN",
    help: "bring these files from the copy to the workspace",
  },
} as const;

/** The process that a command line was given to. */
interface Origin {
  /** Without the program's name. */
  readonly args: readonly string[];
  readonly folder: string;
  readonly env: Environment;
  readonly umask: number;
  readonly parent: number;
  readonly tell: (text: string) => void;
}

function thisProcess(): Origin {
  const { argv, env, ppid } = process;
  return { args: argv.slice(2), folder: ".", env, umask: currentUmask(), parent: ppid, tell: printLine };
}

export function requestOf(options: Values<typeof WORK_OPTIONS>, job: Job, origin: Origin = thisProcess()): RunRequest {
  const { args, folder, env, umask, parent, tell } = origin;
  const resolve = (name?: string): string | undefined => (name === undefined ? undefined : path.resolve(folder, name));
  const { ask, snapshot, template, export: exports = [] } = options;
  if (ask !== undefined && ask !== "wait" && ask !== "deny")
    throw new Error(`--ask takes wait or deny, not "${visible(ask)}"`);
  if (snapshot && template !== undefined) throw new Error("choose one of --snapshot and --template");
  if (options.detach && options["fail-on-refusal"])
    throw new Error("choose one of --detach and --fail-on-refusal: a detached run gives its caller no exit status");
  const place = choosePlace(resolve(options.workspace), env, folder);
  const from = snapshot ? place.workspace : resolve(template);
  if (from === undefined && exports.length > 0) throw new Error("--export goes with --snapshot or --template");
  return {
    job,
    ...place,
    ask,
    failOnRefusal: options["fail-on-refusal"],
    env,
    umask,
    variables: parseEnvOptions(options.env ?? [], env, tell),
    setForCommand: namesSetForCommand(env, parent),
    command: withoutEnvValues(args),
    policyFile: resolve(options.policy),
    throwaway: from === undefined ? undefined : { from, exports },
  };
}

function printLine(text: string): void {
  process.stderr.write(`${text}\n`);
}

export async function runInForeground(
  options: Values<typeof WORK_OPTIONS>,
  job: Job,
  connect: () => Relay = openRelay,
): Promise<number> {
  const request = requestOf(options, job);
  if (job.kind === "agent") await (await import("./mcp-offer/offer.js")).offerAtStart(request, job.name);
  using link = options["no-daemon"] ? undefined : await monitorFromDaemon(request, printLine);
  if (options.detach) return await (await import("./detach.js")).startDetached(request, link, printLine);
  return await withRelay(connect(), async (relay) => {
    if (link) return (await runInMonitor(link, request, relay)).code;
    // Starting the monitor program would cost a second start of Node.
    return (await import("../monitor/control/host.js")).hostRun(request, relay, { kind: "process" });
  });
}
