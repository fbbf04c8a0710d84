// Puts facts, from the log or made up, to the functions that enforce a policy.
import type { RawPath } from "../../native/binding/raw-path.js";
import type { Compiled } from "../language/compile.js";
import { type Decision, type Effect, strictest } from "../model/decision.js";
import type { EndpointFacts, FileFacts, ProgramFacts, ToolFacts } from "../model/facts.js";

export type Asked =
  | { readonly kind: "file"; readonly facts: FileFacts }
  | { readonly kind: "program"; readonly facts: { readonly programs: readonly ProgramFacts[] } }
  | { readonly kind: "network"; readonly facts: EndpointFacts }
  | { readonly kind: "tool"; readonly facts: ToolFacts };

/** The question that a logged request put to the policy. Undefined if the log does not hold its facts. */
export function askedIn(
  subject: { readonly kind: Asked["kind"]; readonly facts?: unknown } | undefined,
): Asked | undefined {
  const needed = { file: "access", program: "programs", network: "host", tool: "tool" } as const;
  const { kind, facts } = subject ?? {};
  return kind && typeof facts === "object" && facts && needed[kind] in facts ? ({ kind, facts } as Asked) : undefined;
}

export function decideAsked(policy: Compiled, { kind, facts }: Asked): Decision {
  if (kind === "network") return policy.network.decide(facts);
  if (kind === "tool") return policy.tools.decide(facts);
  if (kind === "program") return facts.programs.map((one) => policy.programs.decide(one)).reduce(strictest);
  const { hide, [facts.access]: decision } = policy.files.at(facts.path as RawPath);
  // Most settings files hold no secret, and a change to one is then decided by its other rules.
  if (hide?.onlyIf === "secret-value" && facts.access !== "read") return decision;
  return strictest(decision, hide && { effect: facts.access === "read" ? "deny" : "ask", rule: hide.rule });
}

const WIDTH: Readonly<Record<Effect, number>> = { deny: 0, ask: 1, allow: 2 };

export function isWider(effect: Effect, than: Effect): boolean {
  return WIDTH[effect] > WIDTH[than];
}

export const EFFECT_WORDS: Readonly<Record<Effect, string>> = {
  allow: "allowed",
  ask: "needs approval",
  deny: "refused",
};

/** Whether it was decided for want of a rule. */
export function byDefault({ rule }: Pick<Decision, "rule">): boolean {
  return /^(network\/(closed|host-port|write)|files\/(outside|read-only))$|^(\S+\.)?(programs|tools)[./]default\b/.test(
    rule.name,
  );
}
