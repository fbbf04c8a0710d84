// Keeps a run's output and network back when a cell may have read a secret that the detector could not follow, as it
// cannot once a program has enciphered it. Everything that leaves a run asks here first.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { builtIn } from "../../../policy/model/decision.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { EXPOSURE_LIMITS } from "../../protocol/limits.js";
import { firstOf, visiblePath } from "../../protocol/visible.js";
import type { Cell, Quarantine } from "../context.js";
import { holdValue, type Operation } from "../operation.js";
import { after, submit } from "../pipeline.js";
import { Refusal } from "../refusal.js";

const MAY_HAVE_READ = builtIn(
  "ask",
  "secret/exposed",
  "This secret file was saved during the run, and a cell may have read it before it was covered.",
);
const CUT_OFF = "this run's output and network stay cut off; start it anew";
const NAMED_FILES = 10;

const endQuarantine: Operation<readonly RawPath[], Disposable & { paths: readonly RawPath[] }, void> = {
  asksUnattended: true,
  restartsOnReload: true,
  resolve: (_cell, paths) => holdValue({ paths }),
  decide: () => MAY_HAVE_READ,
  describe: (_cell, { paths }) => ({
    kind: "file",
    verb: "go on after a possible read of",
    object: firstOf(paths, visiblePath, NAMED_FILES),
  }),
  question: (_cell, { paths }) => ({
    binding: JSON.stringify(paths),
    detail: [
      "The run's output and network are held until you answer. A server that reloads its settings causes this too.",
      "If you approve, both go on, and the run could send the file's values in a form that is not detected.",
      "If you refuse, the run ends. Files that it has written since may hold the values.",
    ].join("\n"),
  }),
  // The question is about the past.
  unchanged: () => true,
  perform: () => undefined,
};

export class RunQuarantine implements Quarantine {
  readonly #watchers = new Set<{ catchUp(): void }>();
  /** Each may yet impose the quarantine. */
  readonly #checks = new Set<Promise<unknown>>();
  /** The files that nobody has decided about. The run is in quarantine while there are any. */
  readonly #exposed = new Set<RawPath>();
  /** Stays, and fails, if no person has approved or can. */
  #decision: Promise<void> | undefined;

  /** `cell` gives the run's own requester. */
  constructor(private readonly cell: () => Cell) {}

  get isImposed(): boolean {
    return this.#exposed.size > 0;
  }

  /** The host's save and the cell's bytes arrive by different descriptors, in any order. This puts the save first. */
  beforeEachPassage(catchUp: () => void): Disposable {
    const watcher = { catchUp };
    this.#watchers.add(watcher);
    return { [Symbol.dispose]: () => this.#watchers.delete(watcher) };
  }

  /** What has left a cell so far waits for `check`. If that fails, the run ends. */
  waitFor(check: Promise<unknown>): void {
    const settled = check.catch((cause: unknown) => this.#fail(cause)).finally(() => this.#checks.delete(settled));
    this.#checks.add(settled);
  }

  impose(path: RawPath): void {
    this.#exposed.add(path);
    this.#decision ??= this.#decide();
    this.#decision.catch(() => undefined);
  }

  allowsOutput(): boolean | Promise<boolean> {
    return this.#pendingChecks()?.then(() => !this.isImposed) ?? !this.isImposed;
  }

  tellIfAllowed(message: string): void {
    void after(this.allowsOutput(), (isAllowed) => isAllowed && this.cell().run.tell(message));
  }

  passage(): Promise<void> | undefined {
    return this.#pendingChecks()?.then(() => this.#decision) ?? this.#decision;
  }

  async awaitPerson(): Promise<void> {
    await this.#pendingChecks();
    if (this.cell().run.approvals.canAsk()) await this.#decision?.catch(() => undefined);
  }

  #pendingChecks(): Promise<unknown> | undefined {
    try {
      for (const watcher of this.#watchers) watcher.catchUp();
    } catch (cause) {
      this.#fail(cause);
    }
    return this.#checks.size > 0 ? Promise.all(this.#checks) : undefined;
  }

  #fail(cause: unknown): void {
    const { run } = this.cell();
    run.abort(new Error(`reads of secret files can no longer be checked: ${messageOf(cause)}`, { cause }));
    this.impose(run.workspace);
  }

  async #decide(): Promise<void> {
    const cell = this.cell();
    // Files that were saved together go into one question.
    await nextTurn();
    while (this.isImposed) {
      const paths = [...this.#exposed];
      try {
        await submit(cell, endQuarantine, paths);
        for (const path of paths) this.#exposed.delete(path);
      } catch (error) {
        if (!isWorthRepeating(cell, error)) throw cutOff(cell, error);
        await sleep(EXPOSURE_LIMITS.askAgainMs, undefined, { signal: cell.ended });
      }
    }
    this.#decision = undefined;
  }
}

/** A person who was away must not lose their session. */
function isWorthRepeating({ run }: Cell, error: unknown): boolean {
  if (!(error instanceof Refusal) || error.unanswered === "denied" || run.ended.aborted) return false;
  return error.code === "limit" || error.unanswered === "voided" || run.approvals.canAsk();
}

/** Only a person's refusal ends the run. Gives the error for all that tries to leave from now on. */
function cutOff({ run }: Cell, error: unknown): unknown {
  if (!(error instanceof Refusal)) return error;
  const refusal = new Refusal(error.code, error.subject, error.rule, CUT_OFF);
  if (error.unanswered === "denied") run.abort(new CellwardError("not-approved", error.message));
  else if (!run.ended.aborted) run.tell(refusal.message);
  return refusal;
}
