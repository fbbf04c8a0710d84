// One run: a policy, a workspace, a stretch of the log, and the cells that work under them.
import { setMaxListeners } from "node:events";
import { realpathSync, statSync } from "node:fs";
import type { Exit } from "../../../cell-launcher/plan/spec.js";
import { unless } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import { rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { CheckedFiles } from "../../../policy/language/checked-files.js";
import { WORKSPACE_POLICY } from "../../../policy/language/layers.js";
import { loadPolicy, type LoadOptions } from "../../../policy/language/load.js";
import type { Policy } from "../../../policy/model/policy.js";
import { maskCommand } from "../../../policy/programs/mask.js";
import { openApprovals, type ApprovalOptions, type Approvals } from "../approvals/approvals.js";
import { beginRun, type AuditEvent, type RunAudit } from "../audit/run-audit.js";
import { openStore } from "../audit/store.js";
import { summarize } from "./summary.js";
import { unexplainedPrograms } from "../programs/unexplained.js";
import type { Authorized } from "../authorized.js";
import type { Cell, CellRequest, CellRole, Launchable, Run, RunningCell } from "../context.js";
import { mayChangeRepository } from "../git/concern.js";
import { ConfigVersions } from "../git/config-versions.js";
import { openJournal, type Journal, type Journaled, type JournalEvent } from "../journal/journal.js";
import { recordInstalls } from "../programs/installs.js";
import { RunLoopback } from "../network/loopback/run-loopback.js";
import { ProxySupervisor } from "../proxy/supervisor.js";
import { keepHouse } from "../retention/run-retention.js";
import { RunQuarantine } from "./quarantine.js";
import type { Refusal } from "../refusal.js";
import { BranchVersions } from "../git/own-branches/branch-versions.js";
import { findRepository, repositoryGrants } from "../git/repository.js";
import { removeDecoyBackups } from "../files/decoy-backups.js";
import { projectTops, type Place } from "../files/workspace.js";
import { openSecrets, type Secrets } from "../secrets/secrets.js";
import { SigningState } from "../signing/state.js";
import { createFlows } from "./flows.js";
import { createWitness } from "../secrets/witness.js";
import { installationMark } from "../../protocol/control/sockets.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { foldersOf, type Environment, type Folders } from "../../protocol/folders.js";
import { HOSTING_LIMITS, LIMITS } from "../../protocol/limits.js";
import { visible, visibleLines } from "../../protocol/visible.js";
import { Exporters } from "./exporters.js";
import { GitGuards } from "../git/guard/guards.js";
import { UsersGitConfig } from "../git/users-config.js";
import { RunMounts } from "./mounts.js";
import type { WorkspaceCache } from "../control/workspace-cache.js";
import { LimitPassed, Meter } from "./meter.js";
import { RunGroups } from "./run-groups.js";
import { holdHome, RunTmp } from "./private-folders.js";
import { RefusalCount } from "./refusal-count.js";
import { Reloader } from "./reload.js";
import { startCell } from "./start-cell.js";
import { GivenVariables } from "./variables.js";

const NO_SUMMARY = "no summary, since names in it may hold a secret; see `cellward diff` and `cellward log`";

export interface RunOptions extends Place, Pick<ApprovalOptions, "prompt"> {
  /** For a run in or on a throw-away copy: the tops of the projects that it stands for, whose rules hold too. */
  readonly otherTops?: readonly RawPath[];
  /** Absolute. */
  readonly policyFile?: string;
  readonly agent?: string;
  readonly ask?: "wait" | "deny";
  readonly env: Environment;
  /** From --env. */
  readonly variables?: Readonly<Record<string, string>>;
  readonly umask?: number;
  /** What the log says that the run was. */
  readonly command: readonly string[];
  readonly tell: (message: string) => void;
  /** Hears of each event as it is recorded. */
  readonly onEvent?: (event: AuditEvent) => void;
  readonly cache?: WorkspaceCache;
  /** The workspace goes with the run, so its changes are not worth telling. */
  readonly isThrowaway?: boolean;
  /** For a run whose limits `LiveRun` enforces, or that only copies files. Any other is aborted when it passes one. */
  readonly skipsLimitChecks?: boolean;
}

export function loadOptionsOf(
  options: Pick<RunOptions, keyof Place | "otherTops" | "policyFile" | "agent" | "env">,
): LoadOptions {
  const found = unless(["ENOENT", "ENOTDIR"], () => realpathSync.native(options.workspace, "buffer"));
  if (!found || !statSync(found).isDirectory())
    throw new CellwardError("invalid", `the workspace ${visible(options.workspace)} is not a folder`);
  const workspace = rawPath(found);
  const { policyFile, agent, startFolder = workspace, otherTops = [] } = options;
  const folders = foldersOf(options.env);
  const tops = new Set([...projectTops(startFolder, folders.home, WORKSPACE_POLICY), ...otherTops]);
  tops.delete(workspace);
  return {
    workspace,
    otherTops: [...tops],
    folders,
    policyFile,
    agent,
    repositoryGrants: repositoryGrants(workspace),
  };
}

export async function openRun(options: RunOptions): Promise<OpenRun> {
  const load = loadOptionsOf(options);
  const checked = new CheckedFiles(load.folders.state, `${installationMark()} ${process.version}`);
  const run = new OpenRun(options, load, await loadPolicy({ ...load, checked }));
  await run.exporters.follow().catch((error: unknown) => run.close().then(() => Promise.reject(error)));
  return run;
}

interface Ending {
  readonly exit: Exit | undefined;
  readonly failOnRefusal: boolean;
  readonly git: Awaited<ReturnType<GitGuards["finish"]>>;
  /** What could not be removed. */
  readonly leftovers: string[];
}

export class OpenRun implements Run {
  readonly workspace: RawPath;
  readonly startFolder: RawPath;
  readonly folders: Folders;
  readonly callerEnv: Environment;
  readonly policyFile?: string;
  readonly isThrowaway?: boolean;
  readonly umask: number;
  readonly searchPath: RawPath;
  readonly audit: RunAudit;
  readonly approvals: Approvals;
  readonly journal: Journal;
  readonly gitConfigs: ConfigVersions;
  readonly gitGuard: GitGuards;
  readonly ownVersions: BranchVersions;
  readonly usersGit: UsersGitConfig;
  readonly secrets: Secrets;
  readonly proxy: ProxySupervisor = new ProxySupervisor(this, async () =>
    (await import("../proxy/launch.js")).launchProxy(this.#runMounts.runtime),
  );
  readonly witness: Run["witness"] = createWitness({
    policy: () => this.policy,
    record: (event) => this.audit.record(event),
    proxy: this.proxy,
    site: { run: this },
    onStopped: () => this.#refusals.onStopped(),
  });
  readonly loopback: RunLoopback = new RunLoopback(this, (refusal) => this.#show(refusal));
  readonly flows = createFlows((event) => this.audit.record(event));
  readonly signing = new SigningState();
  readonly quarantine = new RunQuarantine(() => this.#self);
  /** As the log has it, without secrets. */
  readonly command: readonly string[];
  readonly events = new EventTarget();
  readonly cells = new Set<RunningCell>();
  readonly meter = new Meter(() => this.policy.limits, this.cells);
  readonly #groups = new RunGroups();
  #frozen = false;
  readonly exporters = new Exporters(this);
  readonly #ending = new AbortController();
  readonly ended: AbortSignal = this.#ending.signal;
  readonly #owner: Owner;
  readonly #runMounts: RunMounts;
  readonly #tmp: RunTmp;
  readonly #variables: GivenVariables;
  readonly #reloader: Reloader;
  /** The run's own view of its grants. Opening it makes the values of hidden files known to the detector. */
  readonly #self: Cell;
  /** From before a cell is built until nothing is left of it. */
  readonly #cells = new Set<Promise<unknown>>();
  /** When each was last shown. */
  readonly #refusalsShown = new Map<string, number>();
  readonly #refusals = new RefusalCount();
  /** As the log has it, once the run is closed. */
  exit: Exit | undefined;

  constructor(
    private readonly options: RunOptions,
    load: LoadOptions,
    public policy: Policy,
  ) {
    using owner = new Owner();
    setMaxListeners(0, this.ended, this.events);
    const { workspace, folders } = load;
    this.workspace = workspace;
    this.startFolder = options.startFolder ?? workspace;
    this.folders = folders;
    // Each look into `process.env` is a search of the C library's list.
    this.callerEnv = { ...options.env };
    this.policyFile = options.policyFile;
    this.isThrowaway = options.isThrowaway;
    this.#variables = new GivenVariables(this, options.variables);
    this.umask = options.umask ?? 0o022;
    for (const warning of policy.warnings) this.tell(visibleLines(warning));

    // Opened first and so closed last, while the kernel is still closing the survey's inotify instances.
    const store = owner.own(options.cache?.openStore(folders) ?? openStore(folders));
    // Secrets come before the first record, so that one on the command line is known when the log takes it.
    this.secrets = openSecrets(options.env, this.witness);
    this.secrets.environmentFor(policy);
    this.#runMounts = owner.own(new RunMounts(this, options.isThrowaway ? undefined : options.cache?.inventories));
    this.searchPath = rawPath(this.#runMounts.runtime.env.PATH ?? "");
    this.#self = owner.own(this.#runMounts.openCell({ label: "run" }));

    const scrub = (text: string): string => this.witness.scrub(text);
    const { ask: mode } = options;
    const onEvent = (event: AuditEvent): void => {
      // The first event comes before there is a guard.
      (this.gitGuard as GitGuards | undefined)?.onAuditEvent(event);
      this.#refusals.onEvent(event);
      options.onEvent?.(event);
    };
    this.command = maskCommand(options.command, scrub);
    this.audit = beginRun(store, {
      workspace,
      command: this.command,
      policy,
      scrub,
      onEvent,
      onFailure: (error) => this.tell(error.message),
    });
    owner.own(keepHouse(this, store));
    const shared = { runId: this.id, policy: () => this.policy, tell: (text: string) => this.tell(text) };
    this.approvals = owner.own(
      openApprovals(store, {
        ...shared,
        mode,
        scrub,
        onAsked: (pending, over) => this.exporters.announce(pending, over),
        // A terminal comes and goes with `attach` and `detach`.
        get prompt() {
          return options.prompt;
        },
      }),
    );
    const repository = findRepository(workspace);
    this.ownVersions = new BranchVersions(folders.state, repository, () => this.gitGuard.own);
    this.gitGuard = owner.own(
      new GitGuards(this, this.#runMounts, {
        startCell: (program, request) => this.#buildCell(program, request),
        isThrowaway: options.isThrowaway ?? false,
      }),
    );
    const isHidden = ({ status }: Journaled): boolean => !!status && this.#self.survey.hidden.wasHidden(status);
    const onLeaving = (file: Journaled): void => this.gitGuard.leaving(file);
    this.gitConfigs = new ConfigVersions(repository);
    this.usersGit = new UsersGitConfig(this, workspace);
    const onChanging = (event: JournalEvent): (() => void) | undefined => {
      if (!mayChangeRepository(event)) return undefined;
      const afterwards = [this.gitConfigs.changing(event), ...this.gitGuard.changing(event)];
      return () => afterwards.forEach((step) => step?.());
    };
    this.journal = openJournal(folders, {
      ...shared,
      workspace,
      command: this.command,
      isHidden,
      onLeaving,
      onChanging,
    });
    this.#reloader = owner.own(new Reloader(this, this.#runMounts, load));
    this.#tmp = new RunTmp(folders, this.id, options.cache?.sandbox.takeTmp(folders));
    if (!options.skipsLimitChecks) {
      const clock = setInterval(() => this.checkLimits(), HOSTING_LIMITS.sampleMs).unref();
      owner.defer(() => clearInterval(clock));
    }
    this.#owner = owner.move();
  }

  get memo(): Run["memo"] {
    return this.options.cache?.memo;
  }

  get id(): string {
    return (this.audit as RunAudit | undefined)?.id ?? "";
  }

  tell(message: string): void {
    this.options.tell(`cellward: ${message}`);
  }

  abort(cause: Error): void {
    this.#ending.abort(cause);
  }

  /** Throws if a variable from --env is refused, and says which of `setForCommand` commands will not get. */
  async checkVariables(setForCommand: readonly string[]): Promise<void> {
    this.#variables.check();
    if (setForCommand.length === 0) return;
    const { all } = await this.#runMounts.settings();
    this.#variables.hint(setForCommand, { ...this.#runMounts.runtime.env, ...all.env }, this.options.agent);
  }

  /** Aborts the run if it has passed a limit that the kernel does not enforce. */
  checkLimits(): void {
    if (this.ended.aborted) return;
    try {
      const breach = this.meter.check(this.approvals.waiting > 0);
      if (!breach) return;
      this.abort(new LimitPassed(breach));
      const subject = { kind: "program", verb: "stop", object: `run ${this.id}` } as const;
      this.audit.record({ cell: "run", outcome: "noted", subject, data: breach.cause });
    } catch (cause) {
      this.abort(new Error(`the run's limits cannot be checked: ${messageOf(cause)}`, { cause }));
    }
  }

  openCell(role: CellRole): Cell & Disposable {
    return this.#runMounts.openCell(role, {
      tmp: this.#tmp.held,
      home: holdHome(this.folders, "work", this.workspace),
    });
  }

  startCell(program: Authorized<Launchable>, request: CellRequest): Promise<RunningCell> {
    const onRefusal = request.onRefusal ?? ((refusal: Refusal) => this.#show(refusal));
    const starting = this.#buildCell(program, { ...request, onRefusal });
    this.#reloader.follow(request, starting);
    const over = starting.then((cell) => this.#follow(cell)).catch(() => undefined);
    this.#cells.add(over);
    void over.then(() => this.#cells.delete(over));
    return starting;
  }

  /** Also holds for cells that start later. */
  freeze(frozen: boolean): void {
    this.#frozen = frozen;
    for (const cell of this.cells) cell.freeze(frozen);
  }

  /** Reads the policy now, without waiting for the watcher. */
  reload(): Promise<void> {
    return this.#reloader.now();
  }

  /** For when the job has ended: asks what is still open about its commits, unless `signal` ends the wait. */
  settle(signal?: AbortSignal): Promise<void> {
    return this.gitGuard.settle(signal);
  }

  /** Kills what still runs, closes the journal and the log, and tells the person what happened. */
  async close(exit?: Exit, failOnRefusal = false): Promise<void> {
    try {
      await this.#close(exit, failOnRefusal);
    } finally {
      await this.exporters.close();
    }
  }

  async #close(exit: Exit | undefined, failOnRefusal: boolean): Promise<void> {
    using _owner = this.#owner;
    this.abort(new CellwardError("unavailable", "the run has ended"));
    const leftovers = await this.#tearDown();
    // Before the journal closes, so that undo covers these removals and what the guard repairs.
    await this.#removeDecoyBackups().catch((error: unknown) =>
      leftovers.push(`a copy of a decoy: ${messageOf(error)}`),
    );
    const git = await this.gitGuard.finish();
    try {
      this.#runMounts.stopWatching();
    } finally {
      this.#closeRecords({ exit, failOnRefusal, git, leftovers });
    }
  }

  #closeRecords({ exit, failOnRefusal, git, leftovers }: Ending): void {
    const changes = this.journal.close();
    leftovers.push(...this.#groups.remove().map((folder) => `the control group ${folder}`));
    for (const leftover of leftovers) this.tell(`could not remove ${visible(leftover)}`);
    for (const object of leftovers)
      this.audit.record({ cell: "run", outcome: "noted", subject: { kind: "file", verb: "leave", object } });
    recordInstalls(this.audit, this.#self.view, changes.list);
    const verdict = exit && failOnRefusal ? this.#refusals.judge(exit, git) : undefined;
    this.exit = verdict?.exit ?? exit;
    this.audit.end(this.exit);
    const lasting = this.options.isThrowaway ? { ...changes, list: [], lost: 0 } : changes;
    const programs = unexplainedPrograms(this.#self.view, lasting.list);
    const summary = summarize(this.audit, lasting, { git, programs });
    if (summary) this.tell(this.quarantine.allowsOutput() === true ? summary : `run ${this.id}: ${NO_SUMMARY}`);
    if (verdict) this.tell(verdict.message);
  }

  async #removeDecoyBackups(): Promise<void> {
    if (this.#self.survey.backups.size === 0) return;
    // The run's other requesters have ended with it.
    using cell = this.#runMounts.openCell({ label: "run", until: new AbortController().signal });
    await removeDecoyBackups(cell);
  }

  /** Gives what stays. A cell's mounts and sockets go with its last process. */
  async #tearDown(): Promise<string[]> {
    let deadline;
    const late = new Promise((resolve) => (deadline = setTimeout(resolve, HOSTING_LIMITS.teardownMs)));
    await Promise.race([Promise.all([...this.#cells, this.proxy.gone()]), late]);
    clearTimeout(deadline);
    const leftovers = [...this.cells].map(
      ({ cell }) => `the processes of ${cell.label}, which are stuck in the kernel`,
    );
    const attempt = async (what: string, remove: () => unknown): Promise<void> => {
      try {
        await remove();
      } catch (error) {
        leftovers.push(`${what}: ${messageOf(error)}`);
      }
    };
    await attempt("the run's questions", () => this.approvals[Symbol.dispose]());
    await attempt("the run's /tmp", () => this.#tmp.remove());
    return leftovers;
  }

  #buildCell(program: Authorized<Launchable>, request: CellRequest): Promise<RunningCell> {
    return startCell(
      this.#runMounts,
      { tmp: this.#tmp.held, groups: this.#groups, variables: this.#variables, spare: this.options.cache?.sandbox },
      program,
      request,
    );
  }

  async #follow(cell: RunningCell): Promise<void> {
    this.cells.add(cell);
    if (this.#frozen) cell.freeze(true);
    await cell.exited.finally(() => this.cells.delete(cell));
    this.meter.settle(cell.usage());
  }

  #show({ message, subject, unanswered }: Refusal): void {
    if (this.approvals.refusedHere.has(subject)) return;
    // A shell cannot report a staged write that was refused, so that message comes again.
    const quietMs = subject.kind === "file" && unanswered ? LIMITS.refusalAgainMs : Infinity;
    const last = this.#refusalsShown.get(message);
    const isRecent = last !== undefined && performance.now() - last < quietMs;
    if (this.#refusalsShown.size > LIMITS.refusalsShown || isRecent) return;
    this.#refusalsShown.set(message, performance.now());
    const isLast = this.#refusalsShown.size > LIMITS.refusalsShown;
    this.quarantine.tellIfAllowed(isLast ? "further refusals are only in `cellward log`" : this.witness.scrub(message));
  }
}
