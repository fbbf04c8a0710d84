// A closed endpoint is a question where a person can be reached. This keeps a program that tries one port or name
// after another from flooding them: a run has only a few questions that are open, or that got no approval.
import { setTimeout as sleep } from "node:timers/promises";
import { canBeOpened } from "../../../policy/decide/closed.js";
import { isAddress } from "../../../policy/decide/address.js";
import { CLOSED } from "../../../policy/decide/endpoint.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import { CLOSED_ENDPOINT_LIMITS } from "../../protocol/limits.js";
import type { Cell } from "../context.js";
import { isReserved } from "./reserved-ports.js";
import { targetOf } from "./targets.js";

/** What holds for a closed endpoint: a person is asked, has added a rule for it, or has refused it for the run. */
export type Answer = "unasked" | "yes" | "no";

const keyOf = (facts: EndpointFacts): string => targetOf(facts, CLOSED.rule).key;

export class ClosedEndpoints {
  /** By endpoint, the question that is open. It settles when the next request for that endpoint may be decided. */
  readonly #open = new Map<string, Promise<unknown>>();
  /** When each question ended that got no approval. */
  #unapproved: number[] = [];
  #hasToldOfLimit = false;

  /** Undefined if the policy alone decides on this endpoint. */
  answerFor({ run, policy }: Cell, facts: EndpointFacts): Answer | undefined {
    if (!canBeOpened(policy.network, facts)) return undefined;
    const { host, port } = facts;
    // The port of a name is checked with its address. An exposed port only leads back into the run.
    if (port !== undefined && isAddress(host) && (isReserved(run.folders, port) || run.loopback.isExposedAt(port)))
      return undefined;
    const target = targetOf(facts, CLOSED.rule);
    if (run.approvals.refusalOf(target)) return "no";
    if (run.approvals.ruleFor(target)) return "yes";
    if (!run.approvals.canAsk()) return undefined;
    if (this.#open.has(target.key) || this.#hasRoom()) return "unasked";
    if (!this.#hasToldOfLimit)
      run.tell(
        "too many questions about closed hosts are waiting or got no approval; further ones are refused for now",
      );
    this.#hasToldOfLimit = true;
    return undefined;
  }

  /** Settles when the question about this endpoint has ended. Undefined if none is open. */
  questionAbout(facts: EndpointFacts): Promise<unknown> | undefined {
    return this.#open.get(keyOf(facts));
  }

  /** Call before a request is asked about, and call the result with the outcome. Only its first call counts. */
  beginQuestion(facts: EndpointFacts): (isApproved: boolean) => void {
    const key = keyOf(facts);
    let end: (isApproved: boolean) => void = () => undefined;
    const ended = new Promise<boolean>((resolve) => (end = resolve)).then(async (isApproved) => {
      // A program that is stopped withdraws its requests one by one, and each would be asked about in its turn.
      if (!isApproved) await sleep(CLOSED_ENDPOINT_LIMITS.pauseMs, undefined, { ref: false });
      if (!isApproved) this.#unapproved.push(performance.now());
      this.#open.delete(key);
    });
    this.#open.set(key, ended);
    return end;
  }

  #hasRoom(): boolean {
    const { unapproved, unapprovedMs } = CLOSED_ENDPOINT_LIMITS;
    this.#unapproved = this.#unapproved.filter((at) => performance.now() - at < unapprovedMs);
    return this.#open.size + this.#unapproved.length < unapproved;
  }
}
