// What the cells of one run stand on: the runtime, the held grants and their survey.
import { setMaxListeners } from "node:events";
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { findRuntime, type Runtime } from "../../../cell-launcher/spawn/runtime.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { Owner } from "../../../native/binding/owner.js";
import { beneath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { statusOf } from "../../../native/binding/status.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Cell, CellRole, Run } from "../context.js";
import { Survey } from "../files/survey/survey.js";
import { addGrants, holdRoots, type GrowingView, type Root } from "../files/view.js";
import { copyUsersSettings, type UsersSettings } from "../settings/settings.js";
import { CellwardError } from "../../protocol/errors.js";
import { visiblePath } from "../../protocol/visible.js";
import type { KeptInventories } from "../control/kept-inventories.js";

export interface OpenCell extends Cell, Disposable {
  /** What exists only inside the cell is added once it has been spawned. */
  readonly view: GrowingView;
  /** Called after a reload. By default the view gets the grants at once. A cell with processes has to mount them. */
  onGrants: (grants: readonly Root[]) => void | Promise<void>;
}

const pathsOf = (policy: Policy): RawPath[] => policy.files.grants.map(({ path }) => path);
const keyOf = (policy: Policy): string => [...new Set(pathsOf(policy))].sort().join("\0");

export class RunMounts implements Disposable {
  readonly runtime: Runtime;
  readonly #owner = new Owner();
  #system: readonly Root[];
  /** Of all that the run's policy has granted so far: a running cell keeps what was taken back, under a cover. */
  #runs: { readonly survey: Survey; readonly view: GrowingView } | undefined;
  /** The cells on that survey which get the grants of a reloaded policy. */
  readonly #following = new Set<OpenCell>();
  /** Cells with other grants than the run's share a survey if they have the same ones. */
  readonly #surveys = new Map<string, Survey>();
  #settings: { readonly of: Policy; readonly value: Promise<UsersSettings> } | undefined;
  #cells = 0;

  constructor(
    private readonly run: Run,
    private readonly kept?: KeptInventories,
  ) {
    this.runtime = findRuntime(run.callerEnv, run.workspace);
    this.#system = hold(this.#owner, this.runtime.paths, "runtime");
  }

  /** `places` lets a requester name what earlier commands have left in /tmp and the home, which it takes over. */
  openCell(role: CellRole, places?: { tmp: Descriptor; home: Descriptor }): OpenCell {
    const { run } = this;
    const { label, narrow, cleared, until = run.ended, onRefusal = () => undefined } = role;
    let derived: { from: Policy; policy: Policy } | undefined;
    const policy = (): Policy => {
      if (derived?.from !== run.policy) derived = { from: run.policy, policy: narrow?.(run.policy) ?? run.policy };
      return derived.policy;
    };
    using owner = new Owner();
    const own: Root[] = places
      ? [
          { path: "/tmp" as RawPath, held: places.tmp, kind: "cell" },
          { path: CELL_HOME, held: owner.own(places.home), kind: "cell" },
        ]
      : [];
    const survey = this.#surveyFor(policy);
    const grants = grantsOf(survey, policy());
    // The host replaces some of these, as a package manager does /etc/ld.so.cache.
    this.#system = this.#system.flatMap((root) =>
      statusOf(root.held).links > 0 ? root : hold(this.#owner, [root.path], "runtime"),
    );
    const runtime = [...this.#system, ...hold(owner, this.#checked(role.runtime ?? []), "runtime")];
    const ending = new AbortController();
    const end = (): void => ending.abort(until.reason ?? new CellwardError("unavailable", "the cell has ended"));
    setMaxListeners(0, ending.signal);
    until.throwIfAborted();
    until.addEventListener("abort", end);
    owner.defer(() => until.removeEventListener("abort", end));
    owner.defer(end);
    const kept = owner.move();
    const cell: OpenCell = {
      id: `${run.id}.${++this.#cells}`,
      label,
      run,
      survey,
      cleared,
      renamedExecs: new Map(),
      onRefusal,
      ended: ending.signal,
      view: viewOf(grants, [...runtime, ...own], this.#links(policy())),
      get policy() {
        return policy();
      },
      missingGrants: new Map(),
      onGrants: (now) => addGrants(cell.view, now),
      [Symbol.dispose]: () => kept[Symbol.dispose](),
    };
    if (survey === this.#runs?.survey && !role.renewed) this.#following.add(cell);
    kept.defer(() => this.#following.delete(cell));
    return cell;
  }

  /** Read for the first cell, and again once the policy has changed. */
  settings(): Promise<UsersSettings> {
    const { run } = this;
    if (this.#settings?.of !== run.policy)
      this.#settings = { of: run.policy, value: copyUsersSettings(run, this.runtime) };
    return this.#settings.value;
  }

  /** Whether the cell has the run's own grants, as the programs of an agent do. */
  isOnRunsGrants(cell: Cell): boolean {
    return keyOf(cell.policy) === keyOf(this.run.policy);
  }

  /** Holds what a new policy grants beyond the one in force. If this throws, nothing has changed. */
  holdNewGrants(next: Policy): Root[] {
    const held = this.#runs ? grantsOf(this.#runs.survey, this.run.policy) : [];
    const isHeld = (path: RawPath): boolean => held.some((root) => root.path === path && statusOf(root.held).links > 0);
    const missing = pathsOf(next).filter((path) => !isHeld(path));
    return hold(this.#owner, missing, "grant");
  }

  /**
   * Call in the turn in which the policy was replaced. What it hides is known to the witness when this returns. The
   * promise settles when every running cell has the covers, and those of its grants that it can get.
   */
  followPolicy(added: readonly Root[]): Promise<unknown> {
    if (this.#runs) addGrants(this.#runs.view, added);
    const surveys = this.#allSurveys();
    for (const survey of surveys) {
      survey.hidden.forget();
      survey.rescan();
    }
    const given = [...this.#following].map((cell) => this.giveGrants(cell));
    return Promise.all([...given, ...surveys.map((survey) => survey.covered())]);
  }

  /** Gives a cell the grants that its own policy has now. */
  async giveGrants(cell: OpenCell): Promise<void> {
    if (!this.#following.has(cell)) return;
    cell.view.links.clear();
    for (const [at, target] of this.#links(cell.policy)) cell.view.links.set(at, target);
    await cell.onGrants(grantsOf(cell.survey, cell.policy));
  }

  /**
   * For when no cell is left and none will start. The kernel takes about 15 ms to close a survey's inotify instances, and
   * a process cannot exit before that, so it begins while the run still writes its last records.
   */
  stopWatching(): void {
    for (const survey of this.#allSurveys()) survey[Symbol.dispose]();
  }

  #allSurveys(): Survey[] {
    return [...(this.#runs ? [this.#runs.survey] : []), ...this.#surveys.values()];
  }

  #surveyFor(policy: () => Policy): Survey {
    const key = keyOf(policy());
    const isRuns = key === keyOf(this.run.policy);
    const known = isRuns ? this.#runs?.survey : this.#surveys.get(key);
    if (known) return known;
    // The run's rules, where they apply, outlast any one cell's narrowing of them.
    const rules = isRuns ? () => this.run.policy.files : () => policy().files;
    const grants = hold(this.#owner, pathsOf(policy()), "grant");
    const loan = this.#owner.own(isRuns ? this.kept?.borrow(grants, () => this.run.policy) : undefined);
    const view = viewOf(grants, this.#system, new Map());
    const survey = this.#owner.own(new Survey(this.run, view, rules, loan?.inventory));
    if (isRuns) this.#runs = { survey, view };
    else this.#surveys.set(key, survey);
    return survey;
  }

  #links(policy: Policy): Map<RawPath, RawPath> {
    const toGrants = policy.files.grants.flatMap(({ path, reachedAs }) =>
      reachedAs ? [[reachedAs, path] as const] : [],
    );
    return new Map([...this.runtime.links.map(({ at, target }) => [at, target] as const), ...toGrants]);
  }

  #checked(runtime: readonly RawPath[]): readonly RawPath[] {
    const { home, state, config } = this.run.folders;
    const wide = runtime.find((path) => [home, state, config].some((own) => beneath(path, rawPath(own)) !== undefined));
    if (wide)
      throw new CellwardError(
        "refused",
        `${visiblePath(wide)} holds your home folder or Cellward's own files, so no cell may see it`,
      );
    return runtime;
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}

export function hold(owner: Owner, paths: readonly RawPath[], kind: Root["kind"]): Root[] {
  const roots = holdRoots(paths, kind);
  for (const root of roots) owner.own(root.held);
  return roots;
}

function grantsOf({ view }: Survey, policy: Policy): Root[] {
  const paths = pathsOf(policy);
  return view.roots.filter(({ kind, path }) => kind === "grant" && paths.includes(path));
}

function viewOf(grants: readonly Root[], runtime: readonly Root[], links: Map<RawPath, RawPath>): GrowingView {
  const view = { roots: runtime, links };
  addGrants(view, grants);
  return view;
}
