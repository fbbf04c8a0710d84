// What a rule that a person adds for an endpoint covers: one host, one port, and one way of reaching it.
import { formatAuthority } from "../../../policy/decide/address.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import type { RuleTarget } from "../subject.js";

/** A tunnel is not read, and SSH uses the user's keys, so a rule for requests covers neither. */
const WAYS = {
  http: ["http", "HTTP and HTTPS requests to"],
  https: ["http", "HTTP and HTTPS requests to"],
  tcp: ["tunnel", "uninspected tunnels to"],
  ssh: ["ssh", "git over SSH with your keys to"],
} as const satisfies Record<EndpointFacts["scheme"], readonly [string, string]>;

export function targetOf(facts: EndpointFacts, rule: RuleRef): RuleTarget {
  const [way, label] = WAYS[facts.scheme];
  const authority = formatAuthority(facts);
  return { kind: "host", key: `${way} ${authority}`, label: `${label} ${authority}`, rule };
}
