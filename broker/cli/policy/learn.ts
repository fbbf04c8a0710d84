// From a run's refusals to the narrowest additions that would have allowed them. Nothing here removes a rule, changes
// a default or writes a wildcard.
import type { LoggedEvent } from "../../monitor/audit/query.js";
import { isRefusal } from "../../monitor/run/refusal-count.js";
import { beneath, parentPath, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { addressRange } from "../../../policy/decide/address-range.js";
import { isAddress } from "../../../policy/decide/address.js";
import { SENDING } from "../../../policy/decide/endpoint.js";
import { PolicyError } from "../../../policy/language/problems.js";
import { newSite } from "../../../policy/language/site.js";
import { truePath } from "../../../policy/language/true-path.js";
import { BEYOND_CEILING, type Decision, type RuleRef } from "../../../policy/model/decision.js";
import type { EndpointFacts, FileFacts } from "../../../policy/model/facts.js";
import type { Policy } from "../../../policy/model/policy.js";
import { PROTECTIONS } from "../../../policy/presets/protections.js";
import type { Addition, Draft } from "../../../policy/tooling/draft.js";
import { grantHazard, usersPlaces, type UsersPlaces } from "../../../policy/tooling/hazards.js";
import {
  authorityOf,
  endpointMeansItself,
  endpointValue,
  meansItself,
  programValue,
  toolValue,
} from "../../../policy/tooling/narrowest.js";
import { type Asked, askedIn, byDefault, decideAsked } from "../../../policy/tooling/evaluate.js";

export interface Lesson {
  /** The place of the refusal in its run, which accepting another addition does not change. */
  readonly number: number;
  readonly request: string;
  /** Or why there is none. */
  readonly addition: Addition | string;
}

/** `workspace` is set for its own file, which is shared with people whose checkouts lie elsewhere. */
interface Bases {
  readonly home: RawPath;
  readonly places: UsersPlaces;
  readonly workspace?: RawPath;
}

function forFile(
  { path: text, access }: FileFacts,
  decision: Decision,
  { home, places, workspace }: Bases,
): Addition | string {
  function written(path: RawPath): string {
    const inside = workspace && beneath(workspace, path);
    if (inside) return pathText(inside).replace(/^(?=[~!\s])/, "./");
    return pathText(beneath(home, path) ? (`~/${beneath(home, path)}` as RawPath) : path);
  }
  let path = text as RawPath;
  const protection = PROTECTIONS[decision.rule.name];
  if (protection)
    return { path: ["files", "lift", decision.rule.name], item: written(path), warning: protection.reason };

  // Only what exists can be granted, so a new file takes the nearest folder that does.
  while (access === "write" && !truePath(path).exists) path = parentPath(path);
  if (!truePath(path).exists) return "there is no such file";
  path = truePath(path).path;
  if (beneath(path, home) !== undefined) return "only a grant of the whole home folder would allow it";
  const lookalike = /(^|\/)\.[^/]|secret|credential|token|passw|\.(pem|key|env)$|id_(rsa|ed25519|ecdsa)/i.test(
    beneath(home, path) ?? path,
  );
  const warning =
    grantHazard(path, access === "write", places) ??
    (lookalike ? "it may hold secrets, or settings that the host obeys" : undefined);
  return { path: ["files", access], item: written(path), warning };
}

function forEndpoint(facts: EndpointFacts, decision: Decision): Addition | string {
  const { scheme, host } = facts;
  const sending = decision.rule.name.replace("network/", "");
  const reason = SENDING[sending]?.reason;
  if (reason) return { path: ["network", "lift", sending], item: authorityOf(facts), warning: reason };
  const range = isAddress(host) ? addressRange(host) : "public";
  if (range === "metadata") return "a metadata service hands out this machine's credentials";
  const warning = range === "public" ? undefined : `a service at a ${range} address may trust whoever reaches it`;
  const item = endpointValue(facts);
  if (item === undefined) return "only a tunnel, in which nothing is inspected, would allow it";
  return {
    path: ["network", "allow"],
    item,
    warning: scheme === "ssh" ? "your SSH keys would be used there" : warning,
  };
}

const isSending = ({ name }: RuleRef): boolean => name.replace("network/", "") in SENDING;

/** Whether a default refused it. A rule that a person wrote is theirs to remove. */
function isLiftable(rule: RuleRef): boolean {
  return rule.name in PROTECTIONS || isSending(rule) || byDefault({ rule });
}

function additionFor(asked: Asked, refusedBy: RuleRef, policy: Policy, bases: Bases): Addition | string {
  // What was refused for what it sends had an open endpoint, if only by an added rule, which the policy does not know.
  const decision =
    asked.kind === "network" && isSending(refusedBy)
      ? policy.network.decide(asked.facts, true)
      : decideAsked(policy, asked);
  if (decision.effect === "allow") return "the policy's rules allow it as they are now";
  if (!isLiftable(decision.rule)) return `${decision.rule.name} refused it, and no addition overrides that`;
  if (asked.kind === "file") return forFile(asked.facts, decision, bases);
  if (asked.kind === "network") return forEndpoint(asked.facts, decision);
  if (asked.kind === "tool") return { path: ["tools", "allow"], item: toolValue(asked.facts) };

  const facts = asked.facts.programs.find((one) => policy.programs.decide(one).effect !== "allow");
  const item = facts && programValue(facts);
  if (!facts || !item) return "it names no program that a rule could hold";
  const warning = facts.installedAs.length === 0 ? "a cell may be able to change this file" : undefined;
  return { path: ["programs", "allow"], item, warning };
}

/** The agent that a run was for, if any. */
export function agentOf(events: Iterable<LoggedEvent>): string | undefined {
  for (const { cell } of events) if (cell.startsWith("agent ")) return cell.slice("agent ".length);
  return undefined;
}

/** The addition if it does what it is meant to, and else why not. */
async function tried(addition: Addition, asked: Asked, draft: Draft): Promise<Addition | string> {
  if (!(asked.kind === "network" ? endpointMeansItself : meansItself)(addition.item))
    return "its name would read as a pattern";
  try {
    const { effect, rule } = decideAsked(await draft.policy(addition), asked);
    const atCeiling = effect !== "allow" && rule.remedy === BEYOND_CEILING;
    return atCeiling ? "it is beyond the admin's ceiling" : addition;
  } catch (error) {
    if (error instanceof PolicyError) return `a policy cannot say it: ${error.problems[0]?.message}`;
    throw error;
  }
}

/** One lesson for each distinct refusal, but for those that an earlier lesson's addition would allow too. */
export async function lessonsOf(events: Iterable<LoggedEvent>, draft: Draft): Promise<Lesson[]> {
  const refusals = new Map<string, LoggedEvent>();
  for (const event of events)
    if (isRefusal(event)) refusals.set(`${event.subject.verb} ${event.subject.object}`, event);

  const [policy, { home }] = [await draft.policy(), newSite(draft.options)];
  const places = usersPlaces(home, draft.options.callerEnv);
  const bases = { home, places, workspace: draft.options.policyFile === undefined ? policy.workspace : undefined };
  const lessons = new Map<string, Lesson>();
  for (const [index, [request, { subject, rule, cell }]] of [...refusals].entries()) {
    const asked: Asked | undefined = rule?.named ? { kind: "file", facts: rule.named } : askedIn(subject);
    const liftable = asked && rule && !cell.startsWith("server ") && isLiftable(rule);
    const refusedBy = rule?.name ?? "it";
    const found = liftable
      ? additionFor(asked, rule, policy, bases)
      : `${refusedBy} refused it, and no addition overrides that`;
    const key = typeof found === "string" ? request : JSON.stringify([found.path, found.item]);
    if (lessons.has(key)) continue;
    const addition = asked && typeof found !== "string" ? await tried(found, asked, draft) : found;
    lessons.set(key, { number: index + 1, request, addition });
  }
  return [...lessons.values()];
}
