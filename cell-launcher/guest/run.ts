import { constants } from "node:os";
import { stripVTControlCharacters } from "node:util";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import * as z from "zod";
import { BrokerError } from "../../broker/protocol/wire-client.js";
import { visible } from "../../broker/protocol/visible.js";
import type { Job } from "./jobs.js";
import { annotated, PAGE_CHARACTERS, pageEnd } from "../../broker/protocol/pages.js";
import { revealed } from "../../broker/protocol/revealed.js";
import { type Context, invalid, textResult, tool } from "./tool.js";

const DEFAULT_TIMEOUT_SECONDS = 300;
const MAX_TIMEOUT_SECONDS = 3600;
/** Long enough to show a background command that fails at once. */
const FIRST_LOOK_SECONDS = 1;
/** The cause of a failure is usually near the end. */
const HEAD_CHARACTERS = PAGE_CHARACTERS / 3;

const plain = (output: string): string => revealed(stripVTControlCharacters(output).replace(/\r+\n?/g, "\n"));

/** What the model has not seen yet: all of it, or its start and end. */
function newOutput(job: Job): string {
  const { start, text } = job.from(job.shown);
  const whole = start === job.shown && job.length - start <= PAGE_CHARACTERS;
  const head = whole ? text : text.slice(0, pageEnd(text, 0, HEAD_CHARACTERS));
  job.shown = job.length;
  if (whole) return plain(head);
  const gap = start + head.length;
  const tail = job.from(Math.max(gap, job.length - PAGE_CHARACTERS + HEAD_CHARACTERS));
  const remark = `${tail.start - gap} characters left out; read them with job ${job.id} and offset ${gap}`;
  return `${annotated(plain(head), remark)}\n${plain(tail.text)}`;
}

function outputAt(job: Job, offset: number): string {
  const { start, text } = job.from(offset);
  const end = pageEnd(text, 0);
  return annotated(
    plain(text.slice(0, end)),
    start > offset && `the ${start - offset} characters before these were not kept`,
    start + end < job.length && `go on with job ${job.id} and offset ${start + end}`,
  );
}

function report(job: Job, output: string, stopWasAsked = false): CallToolResult {
  const refusals = [...job.refusals].map((refusal) => `cellward: ${refusal}`);
  job.refusals.clear();
  const running = `still running as job ${job.id}`;
  const state = job.failure ?? job.stopped ?? (job.finished ? `exit code ${job.exitCode}` : running);
  const text = [annotated(output, state), ...refusals].join("\n");
  return textResult(text, job.finished && job.exitCode !== 0 && !stopWasAsked);
}

/** Starts the first of `candidates` whose program is installed. */
async function start([argv = [], ...others]: string[][], { cwd = "", stdin = "" }, context: Context): Promise<Job> {
  if (argv.some((word) => word.includes("\0"))) throw invalid("an argument cannot hold a zero byte");
  const request = { argv: Buffer.from(argv.join("\0")), cwd: Buffer.from(cwd), stdin: Buffer.from(stdin) };
  try {
    return context.jobs.follow(
      await context.broker.ask("startProgram", { ...request, mergeStderr: true }, context.signal),
    );
  } catch (error) {
    if (!(error instanceof BrokerError && error.code === "system")) throw error;
    if (error.errno === constants.errno.ENOENT && others.length > 0) return start(others, { cwd, stdin }, context);
    throw invalid(`cannot run ${visible(`${argv[0]}${cwd && ` in ${cwd}`}`)}: ${error.message}`);
  }
}

export const run = tool({
  description:
    "Run a program (argv) or a bash script (command) in the workspace, and get its output and exit code. " +
    "Each command has a fresh sandbox: files in the workspace, $HOME and /tmp last, but variables and processes " +
    "do not. The network is closed unless the policy opens it. With background, the command goes on as a job: call " +
    "again with job to get new output, or with job and stop to end it. Other commands and fetch reach a job's server " +
    "on localhost, and the user does after `cellward expose PORT`.",
  annotations: {},
  input: {
    argv: z.array(z.string()).min(1).optional().describe("A program and its arguments, with no shell."),
    command: z.string().optional().describe("A bash script."),
    cwd: z.string().optional().describe("Default: the current folder."),
    stdin: z.string().optional(),
    timeout_seconds: z
      .number()
      .min(0)
      .max(MAX_TIMEOUT_SECONDS)
      .optional()
      .describe(`When to kill it; default ${DEFAULT_TIMEOUT_SECONDS}. For a job: how long to wait for its end.`),
    background: z.boolean().optional(),
    job: z.int().optional().describe("An earlier command, in the place of argv or command."),
    offset: z.int().min(0).optional().describe("With job: show its output from this character on."),
    stop: z.boolean().optional().describe("With job: kill it."),
  },
  async call({ argv, command, cwd, stdin, timeout_seconds: timeout, background, job: id, offset, stop }, context) {
    if ([argv, command, id].filter((given) => given !== undefined).length !== 1)
      throw invalid("give exactly one of argv, command and job");
    if (id !== undefined) {
      if (cwd || stdin || background) throw invalid("cwd, stdin and background go with argv or command, not with job");
      const job = context.jobs.find(id);
      await (stop ? job.stop("stopped") : job.wait(timeout ?? 0, context.signal));
      return report(job, offset === undefined ? newOutput(job) : outputAt(job, offset), stop);
    }

    if (offset || stop) throw invalid("offset and stop go with job");
    const candidates = argv ? [argv] : ["bash", "sh"].map((shell) => [shell, "-c", command ?? ""]);
    const job = await start(candidates, { cwd, stdin }, context);
    const seconds = timeout ?? (background ? FIRST_LOOK_SECONDS : DEFAULT_TIMEOUT_SECONDS);
    try {
      await (background ? job.wait(seconds, context.signal) : job.letRun(seconds, context.signal));
    } finally {
      if (context.signal.aborted) await job.stop("cancelled");
      else if (!background) await job.stop(`timed out after ${seconds} s and was killed`);
    }
    return report(job, newOutput(job));
  },
});
