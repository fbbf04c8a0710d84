// Which closed endpoints a person may open with an approval. They can open nothing that their own policy could not.
import { parseEndpoint } from "../language/notation.js";
import { builtIn } from "../model/decision.js";
import type { EndpointFacts } from "../model/facts.js";
import type { NetworkPolicy } from "../model/policy.js";
import { AGENTS_NEWS } from "../presets/groups.js";
import { addressRange } from "./address-range.js";
import { isAddress } from "./address.js";
import { CLOSED, endpointLookup, isClosed } from "./endpoint.js";

/** A server on the host often listens at both, so a rule that denies one must not be passed by way of the other. */
const OTHER_LOOPBACK: ReadonlyMap<string, string> = new Map([
  ["127.0.0.1", "::1"],
  ["::1", "127.0.0.1"],
]);

const NOT_NAMED = builtIn("deny", CLOSED.rule.name, "The admin's policy does not name this address.");

/** The admin's ceiling as a limit. Nobody opens anything in it, and it has to name an address that is not public. */
export function withoutOpening(ceiling: NetworkPolicy): NetworkPolicy {
  const isUnnamed = ({ host, port }: EndpointFacts): boolean =>
    isAddress(host) &&
    addressRange(host) !== "public" &&
    !ceiling.opened.some((one) => one.host === host && (one.port === port || one.port === "*"));
  return {
    ...ceiling,
    decide: (facts, ifOpened) =>
      ifOpened && isUnnamed(facts) ? { ...NOT_NAMED, inspect: true, model: false } : ceiling.decide(facts),
  };
}

function isWorthAsking(network: NetworkPolicy, facts: EndpointFacts): boolean {
  const { scheme, host, port } = facts;
  // A rule that opens some methods or paths of a port has left the others out on purpose.
  if (!isClosed(network.decide({ scheme: "https", host, port }))) return false;
  // There a tunnel would carry HTTP past the rules that read it, so only `inspect = false` chooses one.
  if (scheme === "tcp" && (port === 80 || port === 443)) return false;
  // Such a name leads to the loopback, and would be refused after the answer.
  if (!isAddress(host)) return !host.endsWith(".localhost");
  const other = OTHER_LOOPBACK.get(host);
  if (other === undefined) return ["public", "private"].includes(addressRange(host));
  const { effect, rule } = network.decide({ ...facts, host: other });
  return effect !== "deny" || rule.name === CLOSED.rule.name;
}

/** Whether an agent's own process makes this request by itself, at each start. */
export function isAgentsNews(facts: EndpointFacts): boolean {
  const entries = AGENTS_NEWS.map((text) => ({ pattern: parseEndpoint(text), reading: "exact", value: true }) as const);
  return facts.path !== undefined && endpointLookup(entries)(facts).length > 0;
}

/** Whether this endpoint is closed, and a person may be asked to open it. */
export function canBeOpened(network: NetworkPolicy, facts: EndpointFacts): boolean {
  return (
    isClosed(network.decide(facts)) && network.decide(facts, true).effect !== "deny" && isWorthAsking(network, facts)
  );
}
