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
import { holdRoots, type Root, type View } from "../files/view.js";
import { copyUsersSettings, type UsersSettings } from "../settings/settings.js";
import { CellwardError } from "../../protocol/errors.js";
import { visiblePath } from "../../protocol/visible.js";
import type { KeptInventories } from "../control/kept-inventories.js";

/** A cell's `roots` can grow: what exists only inside it is known once it has been spawned. */
export type OpenCell = Cell & Disposable & { readonly view: View & { readonly roots: Root[] } };

const keyOf = (policy: Policy): string => [...new Set(policy.files.grants.map(({ path }) => path))].sort().join("\0");

export class RunMounts implements Disposable {
  readonly runtime: Runtime;
  readonly #owner = new Owner();
  #system: readonly Root[];
  /** Cells with the same grants share one survey. */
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
    const grants = survey.view.roots.filter(({ kind }) => kind === "grant");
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
    return {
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
      [Symbol.dispose]: () => kept[Symbol.dispose](),
    };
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

  /** After a reload, files may be hidden that were not. */
  resurvey(): void {
    for (const survey of this.#surveys.values()) {
      survey.hidden.forget();
      survey.rescan();
    }
  }

  #surveyFor(policy: () => Policy): Survey {
    const key = keyOf(policy());
    const known = this.#surveys.get(key);
    if (known) return known;
    // The run's rules, where they apply, outlast any one cell's narrowing of them.
    const isRuns = key === keyOf(this.run.policy);
    const rules = isRuns ? () => this.run.policy.files : () => policy().files;
    const grants = hold(
      this.#owner,
      policy().files.grants.map(({ path }) => path),
      "grant",
    );
    const loan = this.#owner.own(isRuns ? this.kept?.borrow(grants, () => this.run.policy) : undefined);
    const view = viewOf(grants, this.#system, new Map());
    const survey = this.#owner.own(new Survey(this.run, view, rules, loan?.inventory));
    this.#surveys.set(key, survey);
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

/** What lies within a grant is under the grant's rules, even if it is a toolchain. */
function viewOf(grants: readonly Root[], runtime: readonly Root[], links: Map<RawPath, RawPath>): OpenCell["view"] {
  const outside = runtime.filter(({ path }) => grants.every((grant) => beneath(grant.path, path) === undefined));
  return { roots: [...grants, ...outside], links };
}
