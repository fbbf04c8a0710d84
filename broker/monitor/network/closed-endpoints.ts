// A closed endpoint is a question where a person can be reached, and the run has room for one.
import { canBeOpened } from "../../../policy/decide/closed.js";
import { formatAuthority, isAddress } from "../../../policy/decide/address.js";
import { CLOSED } from "../../../policy/decide/endpoint.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import type { Cell } from "../context.js";
import { isReserved } from "./reserved-ports.js";
import { targetOf } from "./targets.js";

/** What holds for a closed endpoint: a person is asked, has added a rule for it, or has refused it for the run. */
export type Answer = "unasked" | "yes" | "no";

/** Undefined if the policy alone decides on this endpoint. */
export function answerFor({ run, policy }: Cell, facts: EndpointFacts): Answer | undefined {
  if (!canBeOpened(policy.network, facts)) return undefined;
  const { host, port } = facts;
  // The port of a name is checked with its address. An exposed port only leads back into the run.
  if (port !== undefined && isAddress(host) && (isReserved(run.folders, port) || run.loopback.isExposedAt(port)))
    return undefined;
  const target = targetOf(policy, facts, CLOSED.rule);
  if (run.approvals.refusalOf(target)) return "no";
  if (run.approvals.ruleFor(target)) return "yes";
  if (!run.approvals.canAsk()) return undefined;
  const { budget } = run.approvals;
  return (budget.questionAbout(formatAuthority(facts)) ?? budget.hasRoom()) ? "unasked" : undefined;
}
