// The one path of every request: resolve, decide, approve, record, recheck, perform.
import { withoutCapabilities } from "../../native/binding/credentials.js";
import { builtIn, type Decision } from "../../policy/model/decision.js";
import type { ErrorCode } from "../protocol/errors.js";
import type { Cell, Run } from "./context.js";
import type { Operation } from "./operation.js";
import type { Authorized } from "./authorized.js";
import { Refusal } from "./refusal.js";
import type { RemedySite } from "./remedy/site.js";
import type { Question, Subject, Unanswered } from "./subject.js";

const TOO_FAST = builtIn(
  "deny",
  "limits.request_rate",
  "The run makes more requests a second than it may.",
  "repeat it",
);
const UNANSWERED = {
  unreachable: ["needs-approval", "to allow it once, repeat with --ask wait and answer in `cellward approvals watch`"],
  denied: ["not-approved", "a person refused it"],
  expired: ["not-approved", "nobody answered in time; repeat it and answer in `cellward approvals watch`"],
  cancelled: ["not-approved", "the request was withdrawn before it was answered"],
  voided: ["not-approved", "the policy changed while it waited; repeat it"],
  "too-many": ["limit", "too many requests are waiting; answer them in `cellward approvals watch`"],
} as const satisfies Record<Unanswered, readonly [ErrorCode, string]>;

/**
 * Stays synchronous while the operation does and nobody has to be asked. No other request can then run between the
 * decision and the act, and the act uses the descriptors that were decided on, so no recheck is needed.
 */
export function submit<Request, Held extends Disposable, Result>(
  cell: Cell,
  operation: Operation<Request, Held, Result>,
  request: Request,
  signal?: AbortSignal,
): Result | Promise<Result> {
  const restart = operation.restartsOnReload ? () => submit(cell, operation, request, signal) : undefined;
  return after(operation.leavesRun ? cell.run.quarantine.passage() : undefined, () =>
    after(
      withoutCapabilities(() => operation.resolve(cell, request)),
      (held) => holding(held, () => authorize(cell, operation, held, signal, restart)),
    ),
  );
}

function authorize<Held extends Disposable, Result>(
  cell: Cell,
  operation: Operation<never, Held, Result>,
  held: Held,
  signal: AbortSignal | undefined,
  restart: (() => Result | Promise<Result>) | undefined,
): Result | Promise<Result> {
  cell.ended.throwIfAborted();
  const decision = operation.decide(cell, held);
  const subject = operation.describe(cell, held);
  const perform = (approved: boolean, byAddedRule = false): Result | Promise<Result> =>
    withoutCapabilities(() => operation.perform(cell, held as Authorized<Held>, { approved, byAddedRule, signal }));

  if (operation.staysInCell && decision.effect === "allow") return perform(false);
  if (cell.run.meter?.takeRequest() === false) refuse(cell, subject, TOO_FAST, "limit");
  if (decision.effect === "deny") refuse(cell, subject, decision, "refused");
  if (decision.effect === "allow") {
    cell.run.audit.record({ cell: cell.label, outcome: "allowed", subject, rule: decision.rule }, operation.routine);
    return perform(false);
  }

  const policyVersion = cell.policy.version;
  let built: Question | undefined;
  const question = (): Question => (built ??= operation.question(cell, held));
  const { rule } = decision;
  const targets = operation.targets?.(cell, held);
  const openings = operation.openings?.(cell, held);
  const unattended = operation.asksUnattended;
  const request = { cell, subject, rule, policyVersion, question, targets, openings, unattended };
  const earlier = cell.run.approvals.earlier(request);
  if (earlier && "refusedBy" in earlier) {
    const remedy = `a person refused it for this run; \`cellward approvals revoke ${earlier.refusedBy}\` takes that back`;
    refuse(cell, subject, decision, "not-approved", remedy, "denied");
  }
  if (earlier) {
    // It notes what `unchanged` compares with, which an operation needs if it waits while it performs.
    question();
    const addedRules = earlier.allowedBy;
    cell.run.audit.record({ cell: cell.label, outcome: "approved", subject, rule, addedRules }, operation.routine);
    return perform(true, true);
  }

  const withdrawn = signal ? AbortSignal.any([signal, cell.ended]) : cell.ended;
  return cell.run.approvals.ask(request, withdrawn).then((answer) => {
    const unanswered: (why: Unanswered) => never = (why) =>
      refuse(cell, subject, decision, UNANSWERED[why][0], UNANSWERED[why][1], why);
    if (typeof answer === "string" && answer !== "voided") unanswered(answer);
    if (withdrawn.aborted) unanswered("cancelled");
    const isReloaded = cell.policy.version !== policyVersion;
    // Spent before the recheck, so that an approval which fails it cannot be tried again.
    if (answer === "voided" || !answer.spend() || isReloaded)
      return isReloaded && restart ? restart() : unanswered("voided");
    const { id: approval, addedRules } = answer;
    cell.run.audit.record({ cell: cell.label, outcome: "approved", subject, rule, approval, addedRules });
    if (!withoutCapabilities(() => operation.unchanged(cell, held)))
      refuse(cell, subject, decision, "object-changed", "it changed between the question and the use; repeat it");
    return perform(true, addedRules !== undefined);
  });
}

/** Records a refusal, reports it to the requester and throws it. */
export function refuse(
  cell: Pick<Cell, "label" | "onRefusal"> & RemedySite & { readonly run: Pick<Run, "audit"> },
  subject: Subject,
  { rule }: Decision,
  code: ErrorCode,
  remedy?: string,
  unanswered?: Unanswered,
): never {
  const refusal = new Refusal(code, subject, rule, remedy, unanswered, cell);
  cell.run.audit.record({ cell: cell.label, outcome: "refused", subject, rule, code });
  cell.onRefusal(refusal);
  throw refusal;
}

/** Like `Promise.then`, but calls `next` at once if the value is no promise. */
export function after<T, Next>(value: T | Promise<T>, next: (value: T) => Next | Promise<Next>): Next | Promise<Next> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Objects stay held until the request ends, so that the kernel cannot give their inode numbers to other files. */
export function holding<T>(held: Disposable, use: () => T | Promise<T>): T | Promise<T> {
  let result: T | Promise<T> | undefined;
  try {
    result = use();
    return result instanceof Promise ? result.finally(() => held[Symbol.dispose]()) : result;
  } finally {
    if (!(result instanceof Promise)) held[Symbol.dispose]();
  }
}
