// Asks a person to approve a run's requests, and waits for the answer. An approval is valid once, and only for the
// request that is waiting for it.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Prompt } from "../../protocol/choice.js";
import { sha256 } from "../../protocol/digest.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { visiblePath } from "../../protocol/visible.js";
import { scrubbed, type Scrub } from "../audit/events.js";
import type { Store } from "../audit/store.js";
import type { Question, RuleTarget, Subject, Unanswered } from "../subject.js";
import { QuestionBudget } from "./budget.js";
import { describeAnswer, describePending, howToAnswer } from "./describe.js";
import { answer, enqueue, hasWatcher, spend, stateOf, sweep, withdraw, type Drafts, type Pending } from "./queue.js";
import { workspacePlace, type AddedRule, type RuleDraft } from "./rules.js";
import { digestOf, draftOf, isOpening, RunRules } from "./run-rules.js";
import { Stopwatch } from "./stopwatch.js";

export interface ApprovalOptions {
  readonly runId: string;
  readonly mode?: "wait" | "deny";
  readonly policy: () => Pick<Policy, "approvals" | "workspace" | "adminAreas">;
  /** Asks in the run's own terminal. */
  readonly prompt?: Prompt;
  /** Called for each new question. `ended` is aborted when the question is no longer open. */
  readonly onAsked?: (pending: Pending, ended: AbortSignal) => void;
  readonly tell: (text: string) => void;
  readonly scrub: Scrub;
}

export interface ApprovalRequest {
  readonly cell: { readonly id: string; readonly label: string };
  readonly subject: Subject;
  readonly rule: RuleRef;
  readonly policyVersion: string;
  question(): Question;
  readonly targets?: readonly RuleTarget[];
  /** Default: those among `targets`. */
  readonly openings?: readonly RuleTarget[];
  /** Queue the question even if nobody is watching yet. */
  readonly unattended?: boolean;
}

export interface Approval {
  /** The question that a person answered. */
  readonly id?: string;
  /** Or else the rules that they added while the request waited. */
  readonly addedRules?: readonly string[];
  /** Uses the approval up. Returns false if it was already spent, has expired or was voided. */
  spend(): boolean;
}

/** What a person's earlier answers say about a request. */
export type Earlier = { readonly allowedBy: readonly string[] } | { readonly refusedBy: string };

export function openApprovals(store: Store, options: ApprovalOptions): Approvals {
  sweep(store);
  return new Approvals(store, options);
}

export class Approvals implements Disposable {
  /**
   * By id, each question from when it is asked until its approval is spent or dropped. The abort reason is an
   * `Unanswered`.
   */
  readonly #open = new Map<string, AbortController>();
  /** The end of a chain of prompts, so that the terminal shows one question at a time. */
  #lastPrompt: Promise<unknown> = Promise.resolve();
  #closed = false;
  readonly #waits = new WeakMap<ApprovalRequest["cell"], Stopwatch>();
  /** Requests that the person refused in the run's own terminal. The refusal need not be printed there again. */
  readonly refusedHere = new WeakSet<Subject>();

  readonly budget: QuestionBudget;
  readonly #rules: RunRules;
  /** A run that has asked nothing has no "no" to look for, and no rule of its own to remove. */
  #hasAsked = false;
  readonly #refusalDigests = new WeakMap<Subject, readonly string[]>();
  /** For each closed host or outside file that is being asked about, the outcome of that question. */
  readonly #openings = new Map<string, Promise<Approval | Unanswered>>();

  constructor(
    private readonly store: Store,
    private readonly options: ApprovalOptions,
  ) {
    this.#rules = new RunRules(store, options.runId, options.policy);
    this.budget = new QuestionBudget(options.tell);
  }

  get waiting(): number {
    return this.#open.size;
  }

  /** The total time for which `cell` has had at least one question open. */
  waitedMs(cell: ApprovalRequest["cell"]): number {
    return this.#waits.get(cell)?.elapsedMs ?? 0;
  }

  /** Whether a question could be answered. With `unattended`, it may wait in the queue although nobody is watching. */
  canAsk(unattended = false): boolean {
    if (this.#closed) return false;
    const mode = this.options.mode ?? this.options.policy().approvals.mode;
    return mode ? mode === "wait" : unattended || this.options.prompt !== undefined || hasWatcher(this.store);
  }

  /** The rule that a person has added for this target, if the admin's ceiling allows it now. */
  ruleFor(target: RuleTarget): AddedRule | undefined {
    return this.#rules.allowing(target);
  }

  hasRuleForOutsideFile(): boolean {
    return this.#rules.openings().some(({ kind }) => kind === "file");
  }

  /** At any port. It goes by the rules' labels, so it is a reason to look further and never to allow. */
  hasRuleForHost(host: string): boolean {
    return this.#rules.openings().some(({ kind, label }) => kind === "network" && label.includes(` ${host}:`));
  }

  /** The "no" that a person has given in this run to this closed host or outside file. */
  refusalOf(target: RuleTarget): AddedRule | undefined {
    return this.#hasAsked ? this.#rules.refusing(digestOf("deny", target)) : undefined;
  }

  /** For a part that keeps a wider "no" of its own: whether the person has since taken back the denial of `subject`. */
  isTakenBack(subject: Subject): boolean {
    return this.#refusalDigests.get(subject)?.every((digest) => !this.#rules.refusing(digest)) ?? false;
  }

  /** Undefined if the request has to be asked. A "no" beats a rule. */
  earlier(request: ApprovalRequest): Earlier | undefined {
    const refusals = this.#hasAsked ? this.#refusalDrafts(request) : [];
    for (const { digest } of refusals) {
      const refusal = this.#rules.refusing(digest);
      if (!refusal) continue;
      this.#refusalDigests.set(request.subject, [digest]);
      return { refusedBy: refusal.id };
    }
    const allowedBy = this.#rules.allowingAll(request.targets ?? []);
    return allowedBy && { allowedBy };
  }

  /** Requests for one closed host or outside file take turns, since the first answer may settle them all. */
  async ask(request: ApprovalRequest, signal: AbortSignal): Promise<Approval | Unanswered> {
    const openings = this.#openingsOf(request);
    const key = openings.map((target) => digestOf("deny", target)).join();
    if (key === "") return await this.#askPerson(request, signal);
    for (let ahead; (ahead = this.#openings.get(key));) {
      // The question notes what the recheck compares with, so it is built before the wait.
      request.question();
      using _waiting = this.#startWaiting(request.cell);
      const outcome = await unlessAborted(ahead, signal);
      if (signal.aborted) return "cancelled";
      if (outcome === "expired" || outcome === "voided" || outcome === "denied") return outcome;
      const approval = this.#approvalByRules(request);
      if (approval) return approval;
    }
    // A question about a host is counted from before its request is submitted.
    const isFile = openings.some(({ kind }) => kind === "file");
    const asking = isFile ? this.#askWithinBudget(request, signal) : this.#askPerson(request, signal);
    const asked = asking.finally(() => this.#openings.delete(key));
    this.#openings.set(key, asked);
    return await asked;
  }

  /** The closed hosts and outside files of a request, but for those that an added rule has opened. */
  #openingsOf({ targets = [], openings = targets }: ApprovalRequest): RuleTarget[] {
    return openings.filter((target) => isOpening(target) && (this.refusalOf(target) ?? !this.ruleFor(target)));
  }

  async #askWithinBudget(request: ApprovalRequest, signal: AbortSignal): Promise<Approval | Unanswered> {
    if (!this.budget.hasRoom()) return "too-many";
    const end = this.budget.begin(Symbol());
    try {
      const outcome = await this.#askPerson(request, signal);
      end(typeof outcome !== "string");
      return outcome;
    } finally {
      end(false);
    }
  }

  async #askPerson(request: ApprovalRequest, signal: AbortSignal): Promise<Approval | Unanswered> {
    if (!this.canAsk(request.unattended)) return "unreachable";
    if (signal.aborted) return "cancelled";
    if (this.#open.size >= this.options.policy().approvals.maxPending) return "too-many";

    const { pending, binding, drafts } = this.#buildEntry(request);
    const { id } = pending;
    using _waiting = this.#startWaiting(request.cell);
    const open = new AbortController();
    const cancel = (): void => open.abort("cancelled");
    this.#open.set(id, open);
    signal.addEventListener("abort", cancel);
    let outcome;
    try {
      this.#hasAsked = true;
      this.#refusalDigests.set(
        request.subject,
        drafts.deny.map(({ digest }) => digest),
      );
      enqueue(this.store, pending, binding, drafts);
      this.#announce(pending, request.subject, open.signal);
      this.options.onAsked?.(pending, open.signal);
      outcome = await this.#waitForAnswer(request, pending, open.signal);
    } finally {
      signal.removeEventListener("abort", cancel);
      cancel();
      if (outcome !== "approved" && this.#open.delete(id)) withdraw(this.store, id);
    }
    if (outcome !== "approved") return outcome;
    return { id, spend: () => this.#open.delete(id) && spend(this.store, id, binding) };
  }

  #startWaiting(cell: ApprovalRequest["cell"]): Disposable {
    const stopwatch = this.#waits.get(cell) ?? new Stopwatch();
    this.#waits.set(cell, stopwatch);
    return stopwatch.start();
  }

  #approvalByRules({ targets = [] }: ApprovalRequest): Approval | undefined {
    const addedRules = this.#rules.allowingAll(targets);
    return addedRules && { addedRules, spend: () => !this.#closed };
  }

  /** A "no" is to a closed host or an outside file, whatever is wanted there, or else to this very request. */
  #refusalDrafts(request: ApprovalRequest): RuleDraft[] {
    const openings = this.#openingsOf(request);
    if (openings.length > 0) return openings.map((target) => draftOf("deny", target));
    const { kind, verb, object } = request.subject;
    const { layer, name } = request.rule;
    const digest = sha256(JSON.stringify(["request", kind, verb, object, request.question().binding, layer, name]));
    return [{ digest, kind, label: `the same request to ${verb} ${object}`, rule: { layer, name } }];
  }

  /** Ends every open question, and invalidates every approval that has not been spent. */
  voidAll(reason: Unanswered = "voided"): void {
    const ids = [...this.#open.keys()];
    for (const open of this.#open.values()) open.abort(reason);
    this.#open.clear();
    for (const id of ids) withdraw(this.store, id);
  }

  [Symbol.dispose](): void {
    this.#closed = true;
    this.voidAll("cancelled");
    if (this.#hasAsked) this.#rules[Symbol.dispose]();
  }

  /** Builds the queue entry, and the digest that ties an approval to this exact request and policy version. */
  #buildEntry(request: ApprovalRequest): { pending: Pending; binding: string; drafts: Drafts } {
    const { cell, subject, rule, policyVersion } = request;
    const { kind, verb, object, reachedAs } = subject;
    const { binding, detail } = request.question();
    const { runId: run, scrub } = this.options;
    const { approvals, workspace } = this.options.policy();
    const shown = { workspace: visiblePath(workspace), cell: cell.label, kind, verb, object, reachedAs, rule, detail };
    const withoutSecrets = (draft: RuleDraft): RuleDraft => ({ ...draft, label: scrub(draft.label) });
    const allow = this.#rules.offer(request.targets ?? []).map(withoutSecrets);
    const covers = [...new Set(allow.map(({ label }) => label))];
    const bound = JSON.stringify([run, cell.id, kind, verb, object, binding, policyVersion]);
    return {
      pending: {
        id: randomBytes(4).toString("hex"),
        run,
        expires: Date.now() + approvals.timeoutMs,
        ...scrubbed(shown, scrub),
        covers,
      },
      binding: sha256(bound),
      drafts: {
        allow,
        deny: this.#refusalDrafts(request).map(withoutSecrets),
        workspacePlace: workspacePlace(workspace),
      },
    };
  }

  /** Prompts in the run's terminal if possible. Otherwise prints the question, with the commands that answer it. */
  #announce(pending: Pending, subject: Subject, ended: AbortSignal): void {
    const { prompt, tell } = this.options;
    const text = describePending(pending);
    const printQuestion = (): void => {
      if (!ended.aborted) tell(`${text}\n  ${howToAnswer(pending)}`);
    };
    if (!prompt) return printQuestion();
    const promptInTerminal = async (): Promise<void> => {
      const choice = ended.aborted ? undefined : await prompt(text, ended, pending.covers.length > 0);
      if (choice === undefined) return printQuestion();
      const rules = ended.aborted ? undefined : answer(this.store, pending.id, choice);
      if (rules && !choice) this.refusedHere.add(subject);
      if (rules && typeof choice === "string") tell(describeAnswer(pending.id, choice, rules));
    };
    this.#lastPrompt = this.#lastPrompt.then(promptInTerminal).catch(printQuestion);
  }

  /** Polls the queue, because the answer may be written by another process. */
  async #waitForAnswer(
    request: ApprovalRequest,
    { id, expires }: Pending,
    ended: AbortSignal,
  ): Promise<"approved" | Approval | Unanswered> {
    for (;;) {
      await sleep(STORE_LIMITS.approvalPollMs, undefined, { signal: ended }).catch(() => undefined);
      if (ended.aborted) return ended.reason as Unanswered;
      const state = stateOf(this.store, id);
      if (Date.now() >= expires) return "expired";
      if (state !== "pending") return state ?? "cancelled";
      // The answer to another question may have added a rule that covers this one. A rule from this question's own
      // answer is stored just before that answer can be seen.
      const approval = this.#approvalByRules(request);
      if (approval && this.store.exclusively(() => stateOf(this.store, id)) === "pending") return approval;
    }
  }
}

async function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  let abort = (): void => {};
  const aborted = new Promise<undefined>((resolve) => (abort = () => resolve(undefined)));
  signal.addEventListener("abort", abort);
  try {
    return signal.aborted ? undefined : await Promise.race([promise, aborted]);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}
