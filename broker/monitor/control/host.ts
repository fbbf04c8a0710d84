// Hosts one run, from its request to its exit code. The process that calls this is the run's monitor: either the
// monitor program (program.ts), or a foreground command that has no daemon.
import type { Exit } from "../../../cell-launcher/plan/spec.js";
import type { Relay } from "../../terminal/relay.js";
import type { RunRequest } from "../../protocol/control/messages.js";
import { startJob, type Job } from "../run/job.js";
import type { WorkspaceCache } from "./workspace-cache.js";
import { openRun, type RunOptions } from "../run/run.js";
import { releaseMemoryWhenIdle } from "./idle-memory.js";
import { LiveRun, type Hosting } from "./live-run.js";

export interface Host extends Hosting {
  /** What outlasts a run, to make the next one start faster. */
  readonly cache?: WorkspaceCache;
  readonly onOpen?: (live: LiveRun) => void;
  /** Called at the very end, while the run can still be reached. */
  readonly onClosed?: (code: number, live: LiveRun) => void;
}

const EXPORT_FAILED = 125;

/** `relay.finish` may be called more than once. */
export async function hostRun(request: RunRequest, relay: Relay, host: Host): Promise<number> {
  const { job, workspace, startFolder, policyFile, ask, env, variables, umask, command } = request;
  // A monitor with a cache outlasts its runs, and does this for all its life.
  using _releasing = host.cache ? undefined : releaseMemoryWhenIdle();
  const options: RunOptions = {
    workspace,
    startFolder,
    policyFile,
    ask,
    env,
    variables,
    umask,
    command,
    cache: host.cache,
    agent: job.kind === "agent" ? job.name : undefined,
    skipsLimitChecks: true,
    tell: (text) => relay.tell(text),
    get prompt() {
      return relay.prompt;
    },
  };
  const throwaway =
    request.throwaway && (await (await import("../run/throwaway/throwaway.js")).makeThrowaway(request, options));
  let live: LiveRun | undefined;
  try {
    const run = await openRun(throwaway?.options ?? options);
    let exit: Exit | undefined;
    try {
      await run.checkVariables(request.setForCommand ?? []);
      live = new LiveRun(run, request, host);
      host.onOpen?.(live);
      exit = await runJob(live, throwaway?.job ?? job, relay, host.detachable?.abandoned);
      await run.settle(live.interrupted);
      if (throwaway && !(await throwaway.export(run))) exit = { code: exit.code || EXPORT_FAILED };
      await Promise.race([relay.finish(), live.overdue]);
      // The last output and the last writes may have passed a limit since it was sampled.
      live.check();
      exit = live.ending ? { code: live.ending.code } : exit;
    } finally {
      await run.close(exit, request.failOnRefusal);
      await throwaway?.remove(run);
    }
    const { code } = run.exit ?? exit;
    host.onClosed?.(code, live);
    return code;
  } finally {
    live?.[Symbol.dispose]();
    await throwaway?.remove();
  }
}

async function runJob(live: LiveRun, job: Job, relay: Relay, abandoned?: AbortSignal): Promise<Exit> {
  const { run } = live;
  abandoned?.throwIfAborted();
  abandoned?.addEventListener("abort", () => run.abort(abandoned.reason as Error));
  relay.meter?.(run.policy.limits.outputBytes ?? Infinity, (bytes) => run.meter.printed(bytes));
  relay.gate?.(() => run.quarantine.allowsOutput());
  try {
    const started = await startJob(run, job, relay.stdio);
    relay.attach(live.controlsFor(started));
    const exit = await Promise.race([started.exited, live.overdue]);
    if (!live.ending) await Promise.race([run.quarantine.awaitPerson(), live.overdue]);
    if (!live.ending) run.ended.throwIfAborted();
    return exit ?? { code: 0 };
  } catch (error) {
    if (live.ending) return { code: live.ending.code };
    throw error;
  }
}
