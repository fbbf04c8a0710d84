import { BEYOND_CEILING, builtIn, type Decision } from "../model/decision.js";
import type { EndpointFacts } from "../model/facts.js";
import type { EndpointDecision, Policy } from "../model/policy.js";
import { remedyToAdd } from "../model/remedy.js";
import { isAddress } from "./address.js";
import { ANY_DEPTH, lookup, type Pattern, type Segment } from "../../broker/protocol/patterns/automaton.js";
import { type Rule, weigh } from "./rules.js";
import { hasWildcard } from "../../broker/protocol/patterns/wildcard.js";

export interface EndpointPattern {
  /** A normalised host, `*.` and a name, or `*`. */
  readonly host: string;
  readonly port?: number | "*";
  /** The usual port of the scheme that it was written with. */
  readonly schemePort?: number;
  readonly methods?: readonly string[];
  readonly path?: readonly string[];
}

export interface EndpointRule extends Rule {
  readonly inspect?: boolean;
  /** A group's rule for a route that both reads and writes. It allows only the former. */
  readonly isForReads?: boolean;
}

/**
 * If a request is ambiguous, a pattern that restricts matches it and one that allows does not. `exact` allows a path
 * without what is beneath it.
 */
export type Reading = "opens" | "exact" | "restricts";

const SSH = 22;

export function decideEndpoint(policy: Policy, facts: EndpointFacts): EndpointDecision {
  return policy.network.decide(facts);
}

export function portsOf({ port, schemePort }: EndpointPattern): number[] {
  return port === "*" ? [] : port !== undefined ? [port] : schemePort !== undefined ? [schemePort] : [80, 443, SSH];
}

// An address is one component, so that `*.1` can never match `127.0.0.1`.
const labelsOf = (host: string): string[] => (isAddress(host) ? [`[${host}]`] : host.split(".").reverse());
const segment = (text: string, anyCase = false): Segment =>
  text === "**" ? ANY_DEPTH : { kind: hasWildcard(text) ? "wildcard" : "name", text, anyCase };

/** Some servers take an escaped slash for a slash, cut a name at `;`, or ignore case. */
function namesOf(path: string, restricts: boolean): string[] {
  const read = restricts ? path.replace(/%2F|%5C/gi, "/").replace(/;[^/]*/g, "") : path;
  return read.split("/").filter((name) => name !== "");
}

function pathPattern(path: readonly string[], reading: Reading): Pattern {
  const restricts = reading === "restricts";
  const pattern = namesOf(path.join("/"), restricts).map((name) => segment(name, restricts));
  return reading === "exact" ? pattern : [...pattern, ANY_DEPTH];
}

const unread = (facts: EndpointFacts): boolean => facts.scheme === "tcp" || facts.scheme === "ssh";

/** All but the host and the path, which the indexes match. */
function requestTest(pattern: EndpointPattern, reading: Reading, tunnels: boolean): (facts: EndpointFacts) => boolean {
  const { methods, path, port } = pattern;
  const scoped = methods !== undefined || path !== undefined;
  const inScope = (facts: EndpointFacts): boolean => !methods || methods.includes(facts.method ?? "");

  if (reading === "restricts")
    return (facts) =>
      (typeof port !== "number" || port === facts.port) &&
      (!scoped || unread(facts) || (facts.method !== undefined && inScope(facts)));

  const ports = portsOf(pattern);
  return (facts) => {
    if (facts.port === undefined) return true;
    if (port !== "*" && !ports.includes(facts.port)) return false;
    const sshOnly = pattern.schemePort === SSH || (port === undefined && facts.port === SSH);
    if (sshOnly && facts.scheme !== "ssh") return false;
    // On the HTTP and HTTPS ports, an uninspected tunnel has to be chosen explicitly.
    if (facts.scheme === "tcp" && !tunnels && (facts.port === 80 || facts.port === 443)) return false;
    return unread(facts) ? !scoped : facts.method === undefined || inScope(facts);
  };
}

export interface EndpointEntry<Value> {
  readonly pattern: EndpointPattern;
  readonly reading: Reading;
  readonly tunnels?: boolean;
  /** Of entries with one effect that differ only in their paths, one stands for all where the path is not known. */
  readonly effect?: Decision["effect"];
  readonly value: Value;
}

/** The same for the entries of one host. */
function requestLookup<Value>(entries: readonly EndpointEntry<Value>[]): (facts: EndpointFacts) => Value[] {
  const all = entries.map(({ pattern, reading, tunnels = false, effect, value }, index) => {
    const kind = effect && pattern.path ? JSON.stringify([{ ...pattern, path: [] }, reading, tunnels, effect]) : index;
    return { path: pattern.path, reading, kind, matches: requestTest(pattern, reading, tunnels), value };
  });
  const unlike = [...new Map(all.map((one) => [one.kind, one])).values()];
  const whole = all.filter(({ path }) => !path);
  const byPath = (restricts: boolean): ((target: string) => typeof all) => {
    const find = lookup(
      all.flatMap((one) =>
        one.path && (one.reading === "restricts") === restricts
          ? [[pathPattern(one.path, one.reading), one] as const]
          : [],
      ),
    );
    return (target) => find(namesOf(target.split("?", 1)[0] ?? "", restricts));
  };
  const indexes = whole.length < all.length ? [byPath(false), byPath(true)] : [];
  return (facts) => {
    const isRequest = facts.method !== undefined && facts.port !== undefined && !unread(facts);
    const candidates = isRequest ? whole.concat(...indexes.map((find) => find(facts.path ?? "/"))) : unlike;
    return candidates.filter(({ matches }) => matches(facts)).map(({ value }) => value);
  };
}

/** The values of the entries that match a request. */
export function endpointLookup<Value>(entries: readonly EndpointEntry<Value>[]): (facts: EndpointFacts) => Value[] {
  const hosts = new Map<string, EndpointEntry<Value>[]>();
  for (const entry of entries) if (!hosts.get(entry.pattern.host)?.push(entry)) hosts.set(entry.pattern.host, [entry]);
  const find = lookup(
    [...hosts].map(([host, own]) => {
      const labels: Pattern = labelsOf(host).map((label) => segment(label));
      return [host.startsWith("*") ? [...labels, ANY_DEPTH] : labels, requestLookup(own)] as const;
    }),
  );
  return (facts) => find(labelsOf(facts.host)).flatMap((inHost) => inHost(facts));
}

export const CLOSED: Decision = builtIn(
  "deny",
  "network/closed",
  "No rule opens this endpoint.",
  remedyToAdd("network.allow"),
);
const OPENED = builtIn("allow", CLOSED.rule.name, "A person has opened this endpoint.");

/** Whether the only reason for a refusal is that no rule of the user's opens the endpoint. */
export function isClosed({ effect, rule }: Decision): boolean {
  return effect === "deny" && rule.name === CLOSED.rule.name && rule.remedy !== BEYOND_CEILING;
}

/** What asks by default on any open host, by the names that [network.lift] uses. */
export const SENDING: Readonly<
  Record<string, { reason: string; applies(facts: EndpointFacts, largeBytes: number): boolean }>
> = {
  push: {
    reason: "A push sends the repository's content out.",
    applies: ({ method, path = "", onlyReads }) =>
      method === "git-receive-pack" || (!onlyReads && /^[^?]*(\/|%2F)git-receive-pack([/;?]|%2F|$)/i.test(path)),
  },
  publish: { reason: "Others would install what is published.", applies: (facts) => facts.publishes === true },
  relay: {
    reason: "The model's vendor would contact other hosts, which no rule of the network can check.",
    applies: (facts) => facts.relay !== undefined,
  },
  upload: {
    reason: "A large upload could carry the workspace out.",
    applies: ({ uploadBytes = 0, unreadable }, largeBytes) => uploadBytes > largeBytes || unreadable !== undefined,
  },
  login: {
    reason: "The request would act with your own login.",
    applies: (facts) => facts.needsLogin === true,
  },
};

function reasonFor(name: string, usual: string, { relay, unreadable }: EndpointFacts): string {
  if (name === "relay") return `${usual} The request has "${relay}".`;
  if (name === "upload" && unreadable)
    return `The upload holds ${unreadable} data, which cannot be searched for secrets.`;
  return usual;
}

/** The default approval rules that apply to a request, except those that are `lifted`. */
export function sendingQuestions(facts: EndpointFacts, lifted: readonly string[], largeBytes: number): Decision[] {
  return Object.entries(SENDING)
    .filter(([name, { applies }]) => applies(facts, largeBytes) && !lifted.includes(name))
    .map(([name, { reason }]) => {
      const remedy = remedyToAdd(`network.lift.${name}`, undefined, `to allow each ${name} there`);
      return builtIn("ask", `network/${name}`, reasonFor(name, reason, facts), remedy);
    });
}

export const GROUP_WRITE: EndpointRule = {
  ...builtIn("ask", "network/write", "The group opens this route for reading, and the request may change something."),
  opens: true,
};

/** A group only adds to a policy, so its question stands back where another rule opens the request. */
function withGroupsQuestion(facts: EndpointFacts, matched: readonly EndpointRule[]): readonly EndpointRule[] {
  if (facts.method === undefined || facts.onlyReads || facts.isAnnounced) return matched;
  const others = matched.filter((rule) => !rule.isForReads);
  return others.length === matched.length || others.some((rule) => rule.opens) ? others : [...others, GROUP_WRITE];
}

export function weighEndpoint(
  facts: EndpointFacts,
  matched: readonly EndpointRule[],
  lifted: readonly string[],
  largeBytes: number,
  ifOpened: boolean,
): EndpointDecision {
  const sending = sendingQuestions(facts, lifted, largeBytes).map((question) => ({ ...question, opens: false }));
  // A rule that restricts needs to see the requests, so it beats the choice of a tunnel.
  const tunnel = matched.some((rule) => rule.inspect === false) && !matched.some((rule) => rule.inspect === true);
  const rules = [...withGroupsQuestion(facts, matched), ...sending];
  const decision = weigh(rules, ifOpened ? OPENED : CLOSED);
  const asking = rules.filter(({ effect }) => effect === "ask").map(({ rule }) => rule);
  return { ...decision, inspect: !tunnel, model: false, ...(decision.effect === "ask" && { asking }) };
}
