import { pathText } from "../../native/binding/raw-path.js";
import { isAddress, isLoopback } from "../decide/address.js";
import {
  CLOSED,
  type EndpointEntry,
  endpointLookup,
  type EndpointPattern,
  type EndpointRule,
  portsOf,
  SENDING,
  weighEndpoint,
} from "../decide/endpoint.js";
import { exposureConflict } from "../decide/exposure.js";
import { groupFor } from "../decide/group-for.js";
import { listOpenings } from "../decide/openings.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";
import type { Effect, RuleRef } from "../model/decision.js";
import type { HostAndPort, NetworkPolicy, Opening, Secret } from "../model/policy.js";
import { remedyToAdd } from "../model/remedy.js";
import { GROUP_CALLS, NETWORK_GROUPS } from "../presets/groups.js";
import { parseBytes, parseEndpoint, parseExposure, parseSecretSource } from "./notation.js";
import type { Sections } from "./schema.js";
import { existing, rely, type Site } from "./site.js";
import { at, type Entry, items, last, members, problemAt, ruleOf } from "./source.js";

type Network = NonNullable<Sections["network"]>;
type WrittenEndpoint = NonNullable<Network["allow"]>[number];

const REASONS: Readonly<Record<Effect, string>> = {
  allow: "The policy opens this endpoint.",
  ask: "The policy has a person look at requests to this endpoint.",
  deny: "The policy closes this endpoint.",
};

export function endpointsOf(written: WrittenEndpoint): EndpointPattern[] {
  if (typeof written === "string") return [parseEndpoint(written)];
  const methods = written.methods?.map((method) => method.toUpperCase());
  const host = parseEndpoint(written.host);
  return (written.paths ?? ["/"]).map((path) => ({ ...host, methods, path: parseEndpoint(`any${path}`).path }));
}

/** A rule that asks does both: it opens what it surely names, and restricts all that it may name. */
function entriesOf(written: WrittenEndpoint, effect: Effect, rule: RuleRef): EndpointEntry<EndpointRule>[] {
  const tunnels = typeof written !== "string" && written.inspect === false;
  return endpointsOf(written).flatMap((pattern) => {
    const scoped = pattern.methods !== undefined || pattern.path !== undefined;
    const opening = { effect, rule, opens: true, inspect: tunnels ? false : undefined };
    const restricting = { effect, rule, opens: false, inspect: scoped ? true : undefined };
    return [
      ...(effect === "deny" ? [] : [{ pattern, reading: "opens", tunnels, effect, value: opening } as const]),
      ...(effect === "allow" ? [] : [{ pattern, reading: "restricts", effect, value: restricting } as const]),
    ];
  });
}

function entriesOfGroup(name: string, rule: RuleRef): EndpointEntry<EndpointRule>[] {
  const { allow = [], readOrAsk = [] } = GROUP_CALLS[name] ?? {};
  const call = (written: string, isForReads: boolean): EndpointEntry<EndpointRule> => ({
    pattern: parseEndpoint(written),
    reading: "exact",
    effect: "allow",
    value: { effect: "allow", rule, opens: true, isForReads },
  });
  return [
    ...(NETWORK_GROUPS[name] ?? []).flatMap((written) => entriesOf(written, "allow", rule)),
    ...allow.map((written) => call(written, false)),
    ...readOrAsk.map((written) => call(written, true)),
  ];
}

function openingsOf({ pattern, reading }: EndpointEntry<unknown>): Opening[] {
  const ports = pattern.port === "*" ? [pattern.port] : portsOf(pattern);
  return reading === "restricts"
    ? []
    : ports.map((port) => ({ host: pattern.host, port, explicit: port === pattern.port }));
}

/** Whether an endpoint is one of `hosts`. With no port, a host stands for the web's. */
function hostTest(hosts: readonly string[]): (endpoint: HostAndPort) => boolean {
  const find = endpointLookup(hosts.map((host) => ({ pattern: parseEndpoint(host), reading: "opens", value: true })));
  return ({ host, port }) => find({ scheme: "https", host, port }).length > 0;
}

/** A ceiling lists what may be chosen, and its entries need not fit together. */
function checkExposures(
  site: Site,
  network: readonly Entry<Network>[],
  written: readonly Entry<string | number>[],
): void {
  const isChosen = ({ path }: Entry<unknown>): boolean => !path.includes("ceiling");
  const exposed = written.filter(isChosen);
  if (exposed.length === 0) return;
  const expose = exposed.map(({ value }) => parseExposure(value));
  const addresses = items([...at(network, "allow"), ...at(network, "ask")])
    .filter(isChosen)
    .flatMap(({ value }) => endpointsOf(value))
    .flatMap((pattern) => portsOf(pattern).map((port) => ({ host: pattern.host, port })));
  for (const entry of exposed) {
    const exposure = parseExposure(entry.value);
    const conflict = exposureConflict(exposure, { addresses, expose });
    if (conflict) site.errors.push(problemAt(entry, conflict));
  }
}

/** `near` opens something else on the same host. */
function closedRule(near: RuleRef | undefined, group: string | undefined): RuleRef {
  const reason = near ? `${near.name} opens this host, but not for this port, method or path.` : CLOSED.rule.reason;
  if (group === undefined) return { ...CLOSED.rule, reason };
  const remedy = remedyToAdd("network.groups", group);
  return { ...CLOSED.rule, reason: `${reason} It belongs to the network group "${group}".`, remedy };
}

/** Given `own` endpoints, as for a hosted server, only those are open. The policy's rules still restrict them. */
export function compileNetwork(
  site: Site,
  root: readonly Entry<Sections>[],
  own?: readonly Entry<string>[],
): NetworkPolicy {
  const network = at(root, "network");
  const shared = own ? [] : network;
  let entries = (["allow", "ask", "deny"] as const).flatMap((effect) =>
    items(at(network, effect)).flatMap((entry) => {
      const everyPort = endpointsOf(entry.value).some(({ host, port }) => port === "*" && isAddress(host));
      if (everyPort && effect !== "deny" && !entry.path.includes("ceiling"))
        site.errors.push(problemAt(entry, "cannot be enforced: an address is reached only at ports that are named"));
      return entriesOf(entry.value, effect, ruleOf(entry, REASONS[effect]));
    }),
  );
  if (own)
    entries = [
      ...entries.filter(({ reading }) => reading === "restricts"),
      ...own.flatMap((entry) => entriesOf(entry.value, "allow", ruleOf(entry, REASONS.allow))),
    ];
  for (const group of items(at(shared, "groups")))
    entries.push(...entriesOfGroup(group.value, ruleOf(group, REASONS.allow)));

  const rules = endpointLookup(entries);
  const onePerHost = new Map(entries.filter(({ value }) => value.opens).map((entry) => [entry.pattern.host, entry]));
  const openers = endpointLookup([...onePerHost.values()]);
  const lifted = endpointLookup(
    members(at(network, "lift")).flatMap(([names, list]) =>
      Object.keys(SENDING)
        // A login is handed over only by its full name.
        .filter((name) => (name === "login" ? names === name : wildcardMatches(names, name)))
        .flatMap((value) =>
          list.value.map((text) => ({ pattern: parseEndpoint(text), reading: "opens", value }) as const),
        ),
    ),
  );
  const direct = endpointLookup(
    items(at(network, "no_proxy")).map(({ value }) => ({ pattern: parseEndpoint(value), reading: "opens", value })),
  );
  const uploadBytes = parseBytes(last(network, "ask_upload_over") ?? "1MiB");
  const exposed = items(at(shared, "expose"));
  checkExposures(site, network, exposed);
  return {
    decide(facts, ifOpened = false) {
      const decision = weighEndpoint(facts, rules(facts), lifted(facts), uploadBytes, ifOpened && !own);
      if (decision.rule !== CLOSED.rule) return decision;
      const [near] = openers({ scheme: facts.scheme, host: facts.host });
      const group = own ? undefined : groupFor(facts);
      return { ...decision, group, rule: closedRule(near?.rule, group) };
    },
    barsModel: (facts) => rules(facts).find((rule) => rule.effect === "deny"),
    lifted,
    ...listOpenings(entries.flatMap(openingsOf)),
    private: items(at(network, "private")).map(({ value }) => value),
    uploadBytes,
    expose: exposed.map(({ value }) => parseExposure(value)),
    barsExposure: () => undefined,
    loopback: !own,
    sockets: existing(site, items(at(shared, "sockets"))).map(({ value }) => value),
    proxy: last(network, "proxy"),
    direct: (host) => isLoopback(host) || direct({ scheme: "https", host }).length > 0,
    ca: existing(site, items(at(network, "ca"))).map(({ value }) => pathText(value)),
  };
}

/** A later definition of a name replaces an earlier one. */
export function compileSecrets(site: Site, root: readonly Entry<Sections>[]): Secret[] {
  return [...new Map(members(at(root, "secrets")))].map(([name, entry]) => {
    const { hosts, header } = entry.value;
    const from = parseSecretSource(entry.value.from);
    return {
      name,
      from: from.kind === "file" ? { ...from, path: pathText(rely(site, entry, from.path).path) } : from,
      hosts,
      isFor: hostTest(hosts),
      header: header?.toLowerCase(),
      rule: ruleOf({ ...entry, value: { hosts } }, "The policy gives this secret to these hosts alone."),
    };
  });
}
