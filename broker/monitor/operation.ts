import type { Decision } from "../../policy/model/decision.js";
import type { Authorized } from "./authorized.js";
import type { Cell } from "./context.js";
import type { Question, RuleTarget, Subject } from "./subject.js";

export interface PerformOptions {
  /** A person approved the request, or added a rule for it. `question` has been called. False if the policy allowed it. */
  readonly approved: boolean;
  /** With `approved`: nobody saw this request, so the approval reaches no further than its targets. */
  readonly byAddedRule?: boolean;
  readonly signal?: AbortSignal;
}

/** The steps of one kind of request. Only `resolve` sees names: later steps get the objects that it holds open. */
export interface Operation<Request, Held extends Disposable, Result> {
  /** When a rule allows it, its record may be written later, in a batch. Other records are on disk before the act. */
  readonly routine?: boolean;
  /** It reaches nothing outside a cell. When allowed, it is neither logged nor counted against the rate. */
  readonly staysInCell?: boolean;
  /** It sends data that a cell chose out of the run, so it has to pass the quarantine first. */
  readonly leavesRun?: boolean;
  /** The question is queued even if nobody is watching the queue, unless the run is set to deny. */
  readonly asksUnattended?: boolean;
  /**
   * If a reload ends its question, the request is submitted again and not refused. `resolve` and `decide` must then
   * start afresh: the request may hold no descriptor, and nothing that the old policy allowed.
   */
  readonly restartsOnReload?: boolean;
  resolve(cell: Cell, request: Request): Held | Promise<Held>;
  decide(cell: Cell, held: Held): Decision;
  describe(cell: Cell, held: Held): Subject;
  question(cell: Cell, held: Held): Question;
  /** Every reason for which the request asks. Undefined if one of them is something that no added rule may cover. */
  targets?(cell: Cell, held: Held): readonly RuleTarget[] | undefined;
  /** The closed host or outside file that the request needs, also where `targets` is undefined. A "no" is to that. */
  openings?(cell: Cell, held: Held): readonly RuleTarget[];
  /** After an approval: is this still the object that the person saw? */
  unchanged(cell: Cell, held: Held): boolean;
  perform(cell: Cell, held: Authorized<Held>, how: PerformOptions): Result | Promise<Result>;
}

/** For a request that holds no descriptor of its own, and so has nothing to release. */
export function holdValue<Value extends object>(value: Value): Value & Disposable {
  return { ...value, [Symbol.dispose]: () => undefined };
}

/** For an operation that is only ever allowed or refused. If it did ask, the recheck would fail. */
export const NEVER_ASKS = {
  question: (): Question => ({ binding: "", detail: "" }),
  unchanged: (): boolean => false,
};

type Steps = Operation<undefined, Disposable, void>;

/** An Operation with nothing to resolve, which is allowed or refused and never asks. */
export function withoutQuestion(steps: Omit<Steps, "resolve" | keyof typeof NEVER_ASKS>): Steps {
  return { ...steps, resolve: () => holdValue({}), ...NEVER_ASKS };
}
