// What a rule that a person adds for an endpoint covers: one host, one port, and one way of reaching it.
import { formatAuthority } from "../../../policy/decide/address.js";
import { CLOSED } from "../../../policy/decide/endpoint.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import type { Policy } from "../../../policy/model/policy.js";
import { secretsFor } from "../secrets/secrets.js";
import type { RuleTarget } from "../subject.js";

/** A tunnel is not read, and SSH uses the user's keys, so a rule for requests covers neither. */
const WAYS = {
  http: ["http", "HTTP and HTTPS requests to"],
  https: ["http", "HTTP and HTTPS requests to"],
  tcp: ["tunnel", "uninspected tunnels to"],
  ssh: ["ssh", "git over SSH with your keys to"],
} as const satisfies Record<EndpointFacts["scheme"], readonly [string, string]>;

/** Such as "the secret TOKEN": what the proxy would put in for a placeholder. Undefined if nothing. */
export function secretsSentTo(policy: Policy, { scheme, host, port }: EndpointFacts): string | undefined {
  if (port === undefined || WAYS[scheme][0] !== "http") return undefined;
  const names = secretsFor(policy, { host, port, secure: scheme === "https" }).map(({ name }) => name);
  return names.length === 0 ? undefined : `the secret${names.length > 1 ? "s" : ""} ${names.sort().join(", ")}`;
}

export function targetOf(policy: Policy, facts: EndpointFacts, rule: RuleRef): RuleTarget {
  const [way, label] = WAYS[facts.scheme];
  const authority = formatAuthority(facts);
  // The rule covers HTTPS too. They are in its key, so that it does not stretch to a secret that is added later.
  const secrets = way === "http" && rule === CLOSED.rule && secretsSentTo(policy, { ...facts, scheme: "https" });
  const object = secrets ? `${authority} with ${secrets}` : authority;
  return {
    kind: "host",
    key: `${way} ${object}`,
    label: `${label} ${object}`,
    rule,
    ifRefused: { key: authority, label: `every connection to ${authority}` },
  };
}
