// The lists of a policy that allow something, and how to tell whether a value in one has any effect.
import { CellwardError } from "../../broker/protocol/errors.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";
import { visible } from "../../broker/protocol/visible.js";
import { pathText, type RawPath } from "../../native/binding/raw-path.js";
import { isAddress } from "../decide/address.js";
import { whyNotGiven } from "../decide/environment.js";
import { parseEndpoint, parseExposure } from "../language/notation.js";
import type { Sections } from "../language/schema.js";
import { absolutePath, type Site } from "../language/site.js";
import { truePath } from "../language/true-path.js";
import { BEYOND_CEILING, type Decision, type RuleRef } from "../model/decision.js";
import type { Policy } from "../model/policy.js";
import { type Asked, byDefault, decideAsked, isWider } from "./evaluate.js";
import { probedRules } from "./probes.js";

export interface Trial {
  readonly site: Site;
  readonly value: string;
  readonly policy: Policy;
  /** The policy without the value. Absent if the list had it already. */
  readonly before?: Policy;
  /** What NAME stands for in the key. */
  readonly name: string;
}

/** The rule that overrides a value, or another cause. Undefined if the value has an effect. */
type Obstacle = RuleRef | string | undefined;

export interface AllowList {
  readonly path: readonly string[];
  readonly name: string;
  /** Whether its values are files: single ones, or patterns. */
  readonly holds?: "places" | "patterns";
  obstacle(trial: Trial): Obstacle;
}

/** Requests that stand for all that these sections match. */
function requestsOf(site: Site, sections: Sections): Asked[] {
  const rules = probedRules(site, [{ layer: "user", places: {}, path: [], sections }]);
  return rules.flatMap(({ probes }) => probes.map(({ asked }) => asked));
}

/** A value that turns a refusal into a question has an effect too. */
function overruling({ site, policy, before }: Trial, sections: Sections): RuleRef | undefined {
  const requests = requestsOf(site, sections);
  const gains = (asked: Asked): boolean => {
    const { effect } = decideAsked(policy, asked);
    return effect === "allow" || isWider(effect, before ? decideAsked(before, asked).effect : "deny");
  };
  return !requests[0] || requests.some(gains) ? undefined : decideAsked(policy, requests[0]).rule;
}

/** The first obstacle, if every one of the attempts meets one. */
const ifAll = (obstacles: readonly Obstacle[]): Obstacle => (obstacles.every(Boolean) ? obstacles[0] : undefined);
const written = (decision: Decision): RuleRef | undefined =>
  decision.effect !== "allow" && decision.rule.file !== undefined && !byDefault(decision) ? decision.rule : undefined;
const unlessCut = (isKept: boolean): Obstacle => (isKept ? undefined : BEYOND_CEILING);

function missing({ site, value }: Trial): string | undefined {
  const { path, exists } = truePath(absolutePath(site, value));
  return exists ? undefined : `there is no ${pathText(path)}; create it first, or name a folder that holds it`;
}

const granted =
  (access: "read" | "write") =>
  (trial: Trial): Obstacle =>
    missing(trial) ?? overruling(trial, { files: { [access]: [trial.value] } });

function reached(trial: Trial): Obstacle {
  const { host } = parseEndpoint(trial.value);
  // A ceiling that allows every host still has to name an address.
  const isOpened = !isAddress(host) || trial.policy.network.opened.some((one) => one.host === host);
  return overruling(trial, { network: { allow: [trial.value] } }) ?? unlessCut(isOpened);
}

const run = (trial: Trial): Obstacle => overruling(trial, { programs: { allow: [trial.value] } });

function lent({ site, value, policy }: Trial): Obstacle {
  return ifAll(
    requestsOf(site, { files: { hide: [value] } }).map(({ kind, facts }) => {
      const cursor = kind === "file" ? policy.files.at(facts.path as RawPath) : undefined;
      return cursor?.lend ? cursor.barsLending : "it leads through a symlink in the workspace; give the true path";
    }),
  );
}

function liftedForFiles({ site, value, policy, name }: Trial): Obstacle {
  const sections = { files: name.startsWith("secret/") ? { hide: [value] } : { ask: [value] } };
  const decisions = requestsOf(site, sections).map((asked) => decideAsked(policy, asked));
  const standing = decisions.find(({ effect, rule }) => effect !== "allow" && wildcardMatches(name, rule.name));
  if (!standing) return ifAll(decisions.map(written));
  return policy.adminAreas?.includes("files") ? BEYOND_CEILING : standing.rule;
}

function liftedForHosts({ site, value, policy: { network }, name }: Trial): Obstacle {
  return ifAll(
    requestsOf(site, { network: { allow: [value] } }).map(({ kind, facts }) =>
      kind === "network"
        ? (written(network.decide(facts)) ?? unlessCut(network.lifted(facts).some((one) => wildcardMatches(name, one))))
        : undefined,
    ),
  );
}

function passed({ value, policy }: Trial): Obstacle {
  if (value.includes("*")) return unlessCut(policy.env.pass.some((pattern) => wildcardMatches(value, pattern)));
  return whyNotGiven(policy, value) ?? (Object.hasOwn(policy.env.set, value) ? "env.set gives it a value" : undefined);
}

/** The same test on the hosted server's own grants. */
function inServer(obstacle: AllowList["obstacle"]): AllowList["obstacle"] {
  return (trial) => {
    const confined = (policy: Policy | undefined): Policy | undefined => {
      const server = policy?.mcp.find(({ name }) => name === trial.name);
      return policy && server && { ...policy, ...server.running };
    };
    const policy = confined(trial.policy);
    return policy ? obstacle({ ...trial, policy, before: confined(trial.before) }) : BEYOND_CEILING;
  };
}

const LISTS: Readonly<Record<string, Pick<AllowList, "holds" | "obstacle">>> = {
  "files.read": { holds: "places", obstacle: granted("read") },
  "files.write": { holds: "places", obstacle: granted("write") },
  "files.lend": { holds: "patterns", obstacle: lent },
  "files.lift.NAME": { holds: "patterns", obstacle: liftedForFiles },
  "env.pass": { obstacle: passed },
  "network.allow": { obstacle: reached },
  "network.groups": { obstacle: (trial) => overruling(trial, { network: { groups: [trial.value] } }) },
  "network.lift.NAME": { obstacle: liftedForHosts },
  "network.private": { obstacle: ({ value, policy }) => unlessCut(policy.network.private.includes(value)) },
  "network.expose": { obstacle: ({ value, policy }) => policy.network.barsExposure(parseExposure(value))?.rule },
  "network.sockets": {
    holds: "places",
    obstacle: (trial) =>
      missing(trial) ??
      unlessCut(trial.policy.network.sockets.includes(truePath(absolutePath(trial.site, trial.value)).path)),
  },
  "programs.allow": { obstacle: run },
  "tools.allow": { obstacle: (trial) => overruling(trial, { tools: { allow: [trial.value] } }) },
  "mcp.servers.NAME.read": { holds: "places", obstacle: inServer(granted("read")) },
  "mcp.servers.NAME.write": { holds: "places", obstacle: inServer(granted("write")) },
  "mcp.servers.NAME.hosts": { obstacle: inServer(reached) },
  "mcp.servers.NAME.programs": { obstacle: inServer(run) },
};

/** A part of the key may stand in quotes, as it does in TOML. */
export function allowList(key: string): AllowList {
  const path = key.split(".").map((part) => part.replace(/^"(.*)"$/, "$1"));
  for (const [form, list] of Object.entries(LISTS)) {
    const parts = form.split(".");
    if (parts.length === path.length && parts.every((part, index) => part === "NAME" || part === path[index]))
      return { ...list, path, name: path[parts.indexOf("NAME")] ?? "" };
  }
  const cause = `"${key}" is not a list that allows something; expected ${Object.keys(LISTS).join(", ")}`;
  throw new CellwardError("invalid", visible(cause));
}
