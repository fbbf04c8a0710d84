// The intersection of two policies: what one wants, as far as the other allows it. The admin's ceiling, an untrusted
// workspace file and a read-only cell all use this one operation, so none of them depends on the order of rules.
import { beneath, rawPath } from "../../native/binding/raw-path.js";
import { BEYOND_CEILING, type Decision, type RuleRef, strictest } from "../model/decision.js";
import type { FileCursor, FileGrant, FileRules } from "../model/files.js";
import { type Area, AREAS, type Policy, type Setting, type WitnessPolicy } from "../model/policy.js";
import type { Confinement } from "../model/confinement.js";
import { listRemedyIn } from "../model/remedy.js";
import { isAddress } from "./address.js";
import { eitherHides, rulesFrom } from "./file-rules.js";
import { least, tightest } from "./limits.js";
import { listOpenings } from "./openings.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";

const ROOT = rawPath("/");
const NOT_LENT: RuleRef = { layer: "admin", name: "ceiling", reason: "The admin's ceiling does not lend this file." };
const ONLY_APPROVAL = "a person can approve it; only the admin can switch this rule off";

type Areas = Pick<Policy, Area>;
/** The stricter of two decisions. */
type Bound = (wanted: Decision, limit: Decision) => Decision;

/** `remedy` is shown when only the limit refuses a request. */
export function boundWith(remedy?: string): Bound {
  return (wanted, limit) => {
    if (strictest(wanted, limit) !== wanted)
      return { effect: limit.effect, rule: { ...limit.rule, remedy }, beaten: [wanted.rule, ...(wanted.beaten ?? [])] };
    // Where the ceiling decides the same, nothing that the user adds would help.
    if (remedy !== BEYOND_CEILING || wanted.effect !== limit.effect || !listRemedyIn(wanted.rule.remedy ?? ""))
      return wanted;
    return { ...wanted, rule: { ...wanted.rule, remedy: wanted.effect === "deny" ? remedy : ONLY_APPROVAL } };
  };
}

export function meetFiles(wanted: FileRules, limit: FileRules, bound: Bound): FileRules {
  const pairs = new WeakMap<FileCursor, WeakMap<FileCursor, FileCursor>>();
  function pair(first: FileCursor, second: FileCursor): FileCursor {
    const known = pairs.get(first)?.get(second);
    if (known) return known;
    const cursor: FileCursor = {
      child: (name) => pair(first.child(name), second.child(name)),
      read: bound(first.read, second.read),
      write: bound(first.write, second.write),
      writeLimits: [...(first.writeLimits ?? []), ...(second.writeLimits ?? [])],
      hide: eitherHides(first.hide, second.hide),
      lend: first.lend,
      barsLending: first.barsLending ?? second.barsLending ?? (first.lend && !second.lend ? NOT_LENT : undefined),
      byContent: first.byContent ?? second.byContent,
      leadsTo: first.leadsTo ? strictest(first.leadsTo, second.leadsTo) : second.leadsTo,
    };
    pairs.set(first, (pairs.get(first) ?? new WeakMap()).set(second, cursor));
    return cursor;
  }
  const root = pair(wanted.at(ROOT), limit.at(ROOT));
  // Of a grant that is too wide, the parts that the limit grants remain. `rulesFrom` drops or weakens the others.
  const parts = limit.grants.filter(
    ({ path }) =>
      !wanted.grants.some((grant) => grant.path === path) &&
      wanted.grants.some((grant) => beneath(grant.path, path) && !covers(limit, grant)),
  );
  return rulesFrom(root, [...wanted.grants, ...parts], () => wanted.places() + limit.places());
}

function covers(limit: FileRules, grant: FileGrant): boolean {
  return limit.at(grant.path)[grant.writable ? "write" : "read"].effect !== "deny";
}

const union = (first: readonly string[], second: readonly string[]): string[] => [...new Set([...first, ...second])];
const same = (first: unknown, second: unknown): boolean => JSON.stringify(first) === JSON.stringify(second);
const common = <Item>(wanted: readonly Item[], limit: readonly Item[]): Item[] =>
  wanted.filter((item) => limit.some((other) => same(item, other)));

const allRules = (first: readonly RuleRef[], second: readonly RuleRef[]): RuleRef[] => [
  ...new Map([...first, ...second].map((rule) => [JSON.stringify(rule), rule])).values(),
];

function stricter<Value>(order: readonly Value[], wanted: Setting<Value>, limit: Setting<Value>): Setting<Value> {
  return order.indexOf(limit.value) > order.indexOf(wanted.value) ? limit : wanted;
}

function stricterActions(wanted: WitnessPolicy["secret"], limit: WitnessPolicy["secret"]): WitnessPolicy["secret"] {
  const order = ["log", "redact", "block"] as const;
  return { model: stricter(order, wanted.model, limit.model), egress: stricter(order, wanted.egress, limit.egress) };
}

// Where neither value is stricter, as with two proxies, the limit's value is used.
const MEETS: { [Key in Area]: (wanted: Areas[Key], limit: Areas[Key], bound: Bound) => Areas[Key] } = {
  files: meetFiles,
  devices: (wanted, limit) =>
    wanted.filter(({ major, minor }) => limit.some((most) => most.major === major && most.minor === minor)),
  env: (wanted, limit) => {
    const covered = (patterns: readonly string[], by: readonly string[]): string[] =>
      patterns.filter((pattern) => by.some((other) => wildcardMatches(other, pattern)));
    const kept = covered(wanted.pass, limit.pass);
    const parts = covered(
      limit.pass,
      wanted.pass.filter((pattern) => !kept.includes(pattern)),
    );
    return { pass: [...kept, ...parts], withheld: union(wanted.withheld, limit.withheld), set: limit.set };
  },
  network: (wanted, limit, bound) => {
    const named = new Set(limit.opened.map(({ host, port }) => `${host} ${port}`));
    const reachable = (network: Policy["network"], host: string, port: number | "*"): boolean =>
      (["https", "ssh"] as const).some(
        (scheme) => network.decide({ scheme, host, port: port === "*" ? undefined : port }).effect !== "deny",
      );
    // Naming an address is what opens a private one, so the limit has to name it too.
    const kept = wanted.opened.filter(
      ({ host, port }) =>
        named.has(`${host} ${port}`) || named.has(`${host} *`) || (!isAddress(host) && reachable(limit, host, port)),
    );
    const parts =
      kept.length === wanted.opened.length
        ? []
        : limit.opened.filter(({ host, port }) => reachable(wanted, host, port));
    return {
      ...wanted,
      decide: (facts, ifOpened) => {
        const [first, second] = [wanted.decide(facts, ifOpened), limit.decide(facts, ifOpened)];
        const decision = bound(first, second);
        const asking = decision.effect === "ask" && { asking: allRules(first.asking ?? [], second.asking ?? []) };
        return { ...decision, ...asking, inspect: first.inspect || second.inspect, model: false };
      },
      barsModel: (facts) => wanted.barsModel(facts) ?? limit.barsModel(facts),
      lifted: (facts) => common(wanted.lifted(facts), limit.lifted(facts)),
      ...listOpenings([...kept, ...parts.filter(({ host }) => !isAddress(host))]),
      private: common(wanted.private, limit.private),
      uploadBytes: least(wanted.uploadBytes, limit.uploadBytes),
      expose: common(wanted.expose, limit.expose),
      barsExposure: (exposure) => wanted.barsExposure(exposure) ?? limit.barsExposure(exposure),
      loopback: wanted.loopback && limit.loopback,
      sockets: common(wanted.sockets, limit.sockets),
      proxy: limit.proxy,
      direct: limit.direct,
      ca: limit.ca,
    };
  },
  secrets: (wanted, limit) =>
    wanted.flatMap((secret) => {
      const most = limit.find(({ name }) => name === secret.name);
      if (!most) return [];
      const isFor: typeof secret.isFor = (endpoint) => secret.isFor(endpoint) && most.isFor(endpoint);
      return [{ ...secret, from: most.from, isFor, header: most.header ?? secret.header }];
    }),
  programs: (wanted, limit, bound) => ({
    decide: (facts) => bound(wanted.decide(facts), limit.decide(facts)),
    names: union(wanted.names, limit.names),
    forbidden: union(wanted.forbidden, limit.forbidden),
    pinned: wanted.pinned || limit.pinned,
    restricts: wanted.restricts || limit.restricts,
  }),
  packages: (wanted, limit) => ({
    scripts: stricter(["allow", "ask", "off"], wanted.scripts, limit.scripts),
    lockfile: stricter(["optional", "required"], wanted.lockfile, limit.lockfile),
  }),
  signing: (wanted, limit, bound) => bound(wanted, limit),
  tools: (wanted, limit, bound) => ({
    decide: (facts) => bound(wanted.decide(facts), limit.decide(facts)),
    onBrokerTools: allRules(wanted.onBrokerTools, limit.onBrokerTools),
  }),
  mcp: (wanted, limit, bound) =>
    wanted.flatMap((server) => {
      const most = limit.find(({ name }) => name === server.name);
      if (!most) return [];
      const within = (stage: "running" | "installing"): Confinement => confine(server[stage], most[stage], bound, []);
      return [{ ...most, running: within("running"), installing: within("installing") }];
    }),
  flows: (wanted, limit) => ({
    enabled: wanted.enabled || limit.enabled,
    effect: limit.effect === "deny" ? "deny" : wanted.effect,
    label: (label, subject) => wanted.label(label, subject) ?? limit.label(label, subject),
    onBrokerTools: allRules(wanted.onBrokerTools, limit.onBrokerTools),
  }),
  witness: (wanted, limit) => ({
    secret: stricterActions(wanted.secret, limit.secret),
    canary: stricterActions(wanted.canary, limit.canary),
    patterns: wanted.patterns || limit.patterns,
  }),
  approvals: (wanted, limit) => ({
    mode: wanted.mode === "deny" ? "deny" : limit.mode,
    timeoutMs: least(wanted.timeoutMs, limit.timeoutMs),
    maxPending: least(wanted.maxPending, limit.maxPending),
  }),
  limits: tightest,
  undo: (_wanted, limit) => limit,
  audit: (_wanted, limit) => limit,
  screen: (wanted, limit) => ({
    // On a tie the limit's rule is named, since it would stand without the other.
    action: stricter(["off", "warn", "hold"], limit.action, wanted.action),
    classifier: limit.classifier,
  }),
  notify: (wanted, limit) => ({ desktop: wanted.desktop || limit.desktop, webhook: limit.webhook }),
  agent: (wanted, limit) => ({ ...wanted, mode: stricter(["own-tools", "sealed"], wanted.mode, limit.mode) }),
  agents: (_wanted, limit) => limit,
};

/** A hosted server's part of `meet`. */
export function confine(wanted: Confinement, limit: Confinement, bound: Bound, open: readonly Area[]): Confinement {
  const one = <Key extends keyof Confinement>(area: Key): Areas[Key] =>
    open.includes(area) ? (wanted as Areas)[area] : MEETS[area]((wanted as Areas)[area], (limit as Areas)[area], bound);
  const areas = Object.keys(wanted) as (keyof Confinement)[];
  return Object.fromEntries(areas.map((area) => [area, one(area)])) as Confinement;
}

/**
 * The areas in `open` are taken from `wanted` unchanged. `cut` lists the areas that the limit is seen to have changed.
 */
export function meet(wanted: Areas, limit: Areas, bound: Bound, open: readonly Area[]): { met: Areas; cut: Area[] } {
  const one = <Key extends Area>(area: Key): Areas[Key] =>
    open.includes(area) ? wanted[area] : MEETS[area](wanted[area], limit[area], bound);
  const met = Object.fromEntries(AREAS.map((area) => [area, one(area)])) as Areas;
  const given = (areas: Areas, area: Area): unknown => {
    if (area === "env") return [areas.env.pass, areas.env.set];
    if (area === "screen") return [areas.screen.action.value, areas.screen.classifier];
    return area === "programs" || area === "tools" ? undefined : areas[area];
  };
  return { met, cut: AREAS.filter((area) => !same(given(met, area), given(wanted, area))) };
}
