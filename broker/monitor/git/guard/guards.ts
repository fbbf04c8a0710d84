// The git guards of one run: one for the run itself, and one for each hosted server that writes where the run's other
// cells cannot. A repository in such a place is checked with that server's view and rules.
import { Owner } from "../../../../native/binding/owner.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { SENDING } from "../../../../policy/decide/endpoint.js";
import { forServer } from "../../../../policy/decide/narrow.js";
import type { EndpointFacts } from "../../../../policy/model/facts.js";
import type { FileRules } from "../../../../policy/model/files.js";
import type { Policy } from "../../../../policy/model/policy.js";
import type { Server } from "../../../../policy/model/servers.js";
import type { AuditEvent } from "../../audit/run-audit.js";
import type { Run } from "../../context.js";
import type { Journaled, JournalEvent } from "../../journal/journal.js";
import type { RunMounts } from "../../run/mounts.js";
import type { Version } from "../own-branches/versions.js";
import type { GuardShared, GitReport, GuardState } from "./context.js";
import { GitGuard } from "./guard.js";

export class GitGuards implements Disposable {
  readonly #owner = new Owner();
  readonly #shared: GuardShared;
  readonly #own: GitGuard;
  /** By server name. The run's own guard has the empty name. */
  readonly #guards = new Map<string, GitGuard>();

  /** `startCell` must still work after the run has ended, for the final check. */
  constructor(
    private readonly run: Run,
    private readonly runMounts: RunMounts,
    options: Pick<GuardShared, "startCell" | "isThrowaway">,
  ) {
    const report: GitReport = { removed: new Map(), remaining: new Map(), unchecked: new Map() };
    this.#shared = { ...options, report, hasPushed: false, undecided: 0 };
    this.#own = this.#open(undefined);
  }

  /** The journal calls this before a cell's change, and calls each returned function after it. */
  changing(event: JournalEvent): ((() => void) | undefined)[] {
    const guards = new Set(event.files.map(({ path }) => this.#guardOf(path)));
    return [...guards].map(({ state }) => state.watch.changing(event));
  }

  /** The journal calls this before a file's content is overwritten, or its name is removed. */
  leaving(file: Journaled): void {
    this.#guardOf(file.path).state.overwritten.remember(file);
  }

  /** The run's own guard, in whose name git reads the workspace's repository. */
  get own(): GuardState {
    return this.#own.state;
  }

  accept(path: RawPath, versions: readonly Version[]): void {
    this.#guardOf(path).state.overwritten.accept(path, versions);
  }

  postpone(): Disposable {
    const waiting = new Owner();
    this.#shared.undecided++;
    waiting.defer(() => this.#shared.undecided--);
    return waiting;
  }

  /** Called for each audit event, to notice when the run pushes. */
  onAuditEvent({ outcome, subject }: AuditEvent): void {
    if (subject.kind !== "network" || outcome === "refused" || !subject.facts) return;
    this.#shared.hasPushed ||= !!SENDING.push?.applies(subject.facts as unknown as EndpointFacts, Infinity);
  }

  async settle(signal?: AbortSignal): Promise<void> {
    for (const guard of this.#guards.values()) await guard.settle(signal);
  }

  async finish(): Promise<GitReport> {
    for (const guard of this.#guards.values()) await guard.finish();
    return this.#shared.report;
  }

  #guardOf(path: RawPath): GitGuard {
    const { files, mcp } = this.run.policy;
    if (mcp.length === 0) return this.#own;
    const opens = ({ grants }: FileRules): boolean =>
      grants.some((grant) => grant.writable && beneath(grant.path, path) !== undefined);
    const server = opens(files) ? undefined : mcp.find(({ running }) => opens(running.files));
    return server ? (this.#guards.get(server.name) ?? this.#open(server)) : this.#own;
  }

  #open(server: Server | undefined): GitGuard {
    const name = server?.name ?? "";
    const narrow = server && ((policy: Policy): Policy => forServer(policy, server, "running"));
    // Never aborted: the guard does its last check after all other cells have ended.
    const until = new AbortController().signal;
    const cell = this.#owner.own(this.runMounts.openCell({ label: "git guard", narrow, until }));
    const guard = this.#owner.own(new GitGuard(cell, name, this.#shared));
    this.#guards.set(name, guard);
    return guard;
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}
