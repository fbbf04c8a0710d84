// The decision on a request before any look-up, with every rule that asks about it.
import { CLOSED, isClosed } from "../../../policy/decide/endpoint.js";
import { BEYOND_CEILING, strictest, type Decision, type RuleRef } from "../../../policy/model/decision.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import type { EndpointDecision, NetworkPolicy } from "../../../policy/model/policy.js";
import { remedyToAdd } from "../../../policy/model/remedy.js";
import type { Cell } from "../context.js";
import { describeRemedy } from "../remedy/describe.js";
import type { RuleTarget } from "../subject.js";
import type { CellNetwork } from "./cell-network.js";
import type { EndpointRequest } from "./endpoint.js";
import { targetOf } from "./targets.js";

export interface Verdict {
  readonly decision: Decision;
  readonly asking: readonly RuleRef[];
  /** No rule opens the endpoint, and it is a person who does. */
  readonly isOpened: boolean;
}

/** Where adding a rule would not help, the refusal says so in the place of that remedy. */
export function policysDecision(network: NetworkPolicy, facts: EndpointFacts): EndpointDecision {
  const decision = network.decide(facts);
  const ifOpened = isClosed(decision) ? network.decide(facts, true) : undefined;
  return ifOpened?.effect === "deny" && ifOpened.rule.remedy === BEYOND_CEILING ? ifOpened : decision;
}

/** A question shows one rule, so that one gives the reasons of all. */
function closedQuestion(cell: Cell, { rule, group }: EndpointDecision, others: readonly RuleRef[]): Decision {
  const offer =
    group === undefined ? [] : describeRemedy(remedyToAdd("network.groups", group, "To open the group"), cell);
  const reasons = [rule, ...others].map(({ reason }) => reason);
  const reason = [...reasons, ...offer.map((line) => line.trim())].join(" ");
  return { effect: "ask", rule: { ...rule, reason } };
}

export function judgeName(network: CellNetwork, { facts, writes, isOpened = false }: EndpointRequest): Verdict {
  const { policy, run } = network.cell;
  const usual = isOpened ? undefined : policysDecision(policy.network, facts);
  const answer = usual && isClosed(usual) ? network.answerFor(facts) : undefined;
  const named = usual && !answer ? usual : policy.network.decide(facts, true);
  const flow = run.flows.decide(policy, { kind: "network", ...facts }, writes);
  const decision = strictest(named, flow);
  if (decision.effect === "deny") return { decision, asking: [], isOpened: false };

  const others = [...(named.effect === "ask" ? (named.asking ?? [named.rule]) : []), ...(flow ? [flow.rule] : [])];
  if (!usual || !answer) return { decision, asking: others, isOpened };
  const isSettled = answer === "yes" && others.length > 0;
  return {
    decision: isSettled ? decision : closedQuestion(network.cell, usual, others),
    asking: [CLOSED.rule, ...others],
    isOpened: true,
  };
}

/**
 * A rule may stand in for a closed endpoint and for a policy's own `ask` rules. The questions about what is sent, such
 * as a push, an upload, a login or a flow, are about one request, and no rule for its host ends them.
 */
export function targetsOf(
  network: CellNetwork,
  facts: EndpointFacts,
  { asking }: Verdict,
): readonly RuleTarget[] | undefined {
  const isForEndpoint = (rule: RuleRef): boolean =>
    rule === CLOSED.rule || (rule.layer !== "defaults" && rule.name !== "flows");
  return network.mayAskAbout(facts) && asking.every(isForEndpoint)
    ? asking.map((rule) => targetOf(network.cell.policy, facts, rule))
    : undefined;
}

/** Whether the request goes ahead with no question. */
export function needsNobody(network: CellNetwork, request: EndpointRequest): boolean {
  const verdict = judgeName(network, request);
  if (verdict.decision.effect !== "ask") return verdict.decision.effect === "allow";
  const { approvals } = network.cell.run;
  return targetsOf(network, request.facts, verdict)?.every((target) => approvals.ruleFor(target)) ?? false;
}
