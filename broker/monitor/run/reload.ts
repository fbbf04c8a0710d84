// Keeps a run on its latest good policy, and says what of a new one does not reach the cells that are running.
import { needsRestart } from "./needs-restart.js";
import { loadPolicy, type LoadOptions } from "../../../policy/language/load.js";
import { watchPolicy } from "../../../policy/language/watch.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Cell, CellRole, Run, RunningCell } from "../context.js";
import type { Root } from "../files/view.js";
import { messageOf } from "../../protocol/errors.js";
import { visible, visibleLines } from "../../protocol/visible.js";
import type { Exporters } from "./exporters.js";
import type { RunMounts } from "./mounts.js";
import { forbiddenDescriptors } from "./open-files.js";

/** The policy that a running cell was built from. */
interface Built extends Pick<CellRole, "renewed"> {
  readonly policy: Policy;
}

export class Reloader implements Disposable {
  readonly #cells = new Map<Cell, Built>();
  readonly #watch: Disposable;

  constructor(
    private readonly run: Run & { readonly exporters: Exporters },
    private readonly runMounts: RunMounts,
    private readonly load: LoadOptions,
  ) {
    this.#watch = watchPolicy(
      { ...load, current: run.policy },
      (next) => void this.#apply(next),
      (error) => this.#keep(error),
    );
  }

  async now(): Promise<void> {
    await loadPolicy(this.load)
      .then((next) => this.#apply(next))
      .catch((error: unknown) => this.#keep(error));
  }

  /** Call in the turn in which the cell began to start. */
  follow({ narrow, renewed }: CellRole, starting: Promise<RunningCell>): void {
    const { policy } = this.run;
    const untilExit = async ({ cell, exited }: RunningCell): Promise<void> => {
      const built = { policy: narrow?.(policy) ?? policy, renewed };
      this.#cells.set(cell, built);
      if (policy !== this.run.policy) this.#report([], [[cell, built]]);
      await exited.finally(() => this.#cells.delete(cell));
    };
    // A failure to start or to run is reported by whoever started the cell.
    starting.then(untilExit).catch(() => undefined);
  }

  /** If this throws, nothing has changed, and the new policy counts as broken. The promise never fails. */
  #apply(next: Policy): Promise<void> | undefined {
    const { run } = this;
    if (next.version === run.policy.version || run.ended.aborted) return undefined;
    run.secrets.environmentFor(next);
    const added = this.runMounts.holdNewGrants(next);
    // Going on half under the old rules would undo a tightening in silence.
    return this.#switchTo(next, added).catch((cause: unknown) =>
      run.abort(new Error(`the new policy cannot be applied: ${messageOf(cause)}`, { cause })),
    );
  }

  /** The policy is in force when this returns. The person is told once it has reached the running cells too. */
  async #switchTo(next: Policy, added: readonly Root[]): Promise<void> {
    const { run } = this;
    this.#note(`policy ${next.version}`, "reload");
    run.policy = next;
    run.approvals.voidAll();
    const mounted = this.runMounts.followPolicy(added);
    run.events.dispatchEvent(new Event("reload"));
    void run.exporters.follow().catch((error: unknown) => run.tell(visible(messageOf(error))));
    await mounted;
    if (!run.ended.aborted) this.#report(["the policy was reloaded", ...next.warnings], this.#cells);
  }

  #report(lines: readonly string[], cells: Iterable<readonly [Cell, Built]>): void {
    const unreached = [...cells].flatMap(([cell, built]) => unreachedIn(cell, built));
    for (const line of unreached) this.#note(line, "keep running");
    const all = [...lines, ...unreached];
    if (all.length > 0) this.run.tell(all.map(visible).join("\n  "));
  }

  #keep(error: unknown): void {
    const { run } = this;
    const cause = run.witness.scrub(messageOf(error));
    run.tell(`the new policy is BROKEN, and the last good one stays in force:\n${visibleLines(cause)}`);
    try {
      this.#note(`policy ${run.policy.version}, since the new one is broken: ${cause}`, "keep");
    } catch (failure) {
      run.tell(visible(messageOf(failure)));
    }
  }

  #note(object: string, verb: string): void {
    this.run.audit.record({ cell: "run", outcome: "noted", subject: { kind: "file", verb, object } });
  }

  [Symbol.dispose](): void {
    this.#watch[Symbol.dispose]();
  }
}

function unreachedIn(cell: Cell, { policy: built, renewed }: Built): string[] {
  const name = `the cell "${cell.label}"`;
  const stale = renewed ? [] : needsRestart(built, cell);
  return [
    ...(stale.length > 0 ? [`${name} needs a restart for: ${stale.join("; ")}`] : []),
    ...forbiddenDescriptors(cell, built).map((held) => `${name} holds a descriptor that is now forbidden: ${held}`),
  ];
}
