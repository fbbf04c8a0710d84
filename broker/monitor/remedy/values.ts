// The values that a refusal advises adding to a list. They come from a cell, and a person may paste them unread. No
// name from a cell is looked up here: the advice would tell the cell which files exist beyond its view.
import { PRIVATE_PLACES } from "../../../cell-launcher/plan/spec.js";
import { beneath, joinPath, parentPath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { addressRange } from "../../../policy/decide/address-range.js";
import { isAddress } from "../../../policy/decide/address.js";
import { parseEndpoint } from "../../../policy/language/notation.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { EndpointFacts, FileFacts } from "../../../policy/model/facts.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { ListRemedy } from "../../../policy/model/remedy.js";
import { type Asked, askedIn } from "../../../policy/tooling/evaluate.js";
import {
  credentialHazard,
  grantHazard,
  looksSecret,
  socketHazard,
  usersPlaces,
  type UsersPlaces,
} from "../../../policy/tooling/hazards.js";
import * as narrowest from "../../../policy/tooling/narrowest.js";
import { POLICY_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";
import type { Subject } from "../subject.js";
import type { RemedySite } from "./site.js";

/** `values` is empty if they are not known, or cannot be shown as they are. `against` says why none is advised. */
export type Advice = { readonly values: readonly string[] } | { readonly against: string };

export interface Refused {
  readonly subject: Subject;
  readonly rule: RuleRef;
}

const UNKNOWN: Advice = { values: [] };

/** A grant of one of these would keep every cell from starting. */
export function isCellsOwn(path: RawPath): boolean {
  return (
    /^\/(cellward|proc|dev(?!\/shm\/))(\/|$)/.test(path) ||
    PRIVATE_PLACES.some((own) => beneath(path, own) !== undefined)
  );
}

function isPlain(value: string, meansItself: (value: string) => boolean, { run }: RemedySite): boolean {
  return (
    value.length <= POLICY_LIMITS.advisedValueCharacters &&
    /^[\w/[]/.test(value) &&
    meansItself(value) &&
    // Other kinds of space look like the one between two words.
    !/[^\S ]|\u2800/.test(value) &&
    visible(value) === value &&
    run.witness.scrub(value) === value
  );
}

function absolute(written: string, { run }: RemedySite): RawPath {
  const path = rawPath(written);
  if (path.startsWith("/")) return path;
  return path.startsWith("~/")
    ? joinPath(rawPath(run.folders.home), path.slice(2))
    : joinPath(run.policy.workspace, path.replace(/^\.\//, ""));
}

/** Looked up once for each policy, since a program may be refused thousands of times. */
const knownPlaces = new WeakMap<Policy, UsersPlaces>();

function placesOf({ run }: RemedySite): UsersPlaces {
  const places = knownPlaces.get(run.policy) ?? usersPlaces(rawPath(run.folders.home), run.callerEnv);
  knownPlaces.set(run.policy, places);
  return places;
}

function whyNotGranted(path: RawPath, writable: boolean, site: RemedySite): string | undefined {
  const places = placesOf(site);
  if (places.homes.some((home) => beneath(path, home) !== undefined) || /^\/(root|home(\/[^/]+)?)$/i.test(path))
    return "it would open a whole home folder";
  if (isCellsOwn(path)) return "each cell has its own";
  return grantHazard(path, writable, places);
}

function forFile({ key, value }: ListRemedy, facts: FileFacts | undefined, site: RemedySite): Advice {
  const path = value === undefined ? (facts?.path as RawPath | undefined) : absolute(value, site);
  if (path === undefined || !/^(\/(?!\.\.?(\/|$))[^/]+)+$|^\/$/.test(path)) return UNKNOWN;
  const writable = key === "files.write";
  const against =
    writable || key === "files.read"
      ? whyNotGranted(path, writable, site)
      : key === "network.sockets"
        ? socketHazard(path)
        : credentialHazard(path, placesOf(site));
  if (against) return { against };
  // Only what exists can be granted, and a program saves through other names in the same folder.
  const isGrantedAlone = (site.policy ?? site.run.policy).files.grants.some((grant) => grant.path === path);
  const takesFolder =
    writable && value === undefined && !isGrantedAlone && !whyNotGranted(parentPath(path), true, site);
  const text = pathText(takesFolder ? parentPath(path) : path);
  return isPlain(text, narrowest.meansItself, site) ? { values: [text] } : UNKNOWN;
}

function endpointIn(key: string, facts: EndpointFacts, site: RemedySite): string | undefined {
  if (key !== "network.allow") return narrowest.authorityOf(facts);
  const { scheme, host, port } = facts;
  // Whoever opened a host for some methods or paths alone does not want all of it open.
  const isPartlyOpen = (site.policy ?? site.run.policy).network.decide({ scheme, host, port }).effect !== "deny";
  return narrowest.endpointValue(isPartlyOpen ? facts : { scheme, host, port });
}

function forEndpoint({ key, value }: ListRemedy, facts: EndpointFacts | undefined, site: RemedySite): Advice {
  const text = value ?? (facts && endpointIn(key, facts, site));
  if (text === undefined || !isPlain(text, narrowest.endpointMeansItself, site)) return UNKNOWN;
  let host: string;
  try {
    ({ host } = parseEndpoint(text));
  } catch {
    return UNKNOWN;
  }
  const isMetadata = isAddress(host) && addressRange(host) === "metadata";
  return isMetadata ? { against: "a metadata service hands out this machine's credentials" } : { values: [text] };
}

function namesIn(asked: Asked | undefined, rule: RuleRef, site: RemedySite): (string | undefined)[] {
  if (asked?.kind === "tool") return [/^[\w./-]+$/.exec(narrowest.toolValue(asked.facts))?.[0]];
  if (asked?.kind !== "program") return [];
  const { programs } = site.policy ?? site.run.policy;
  return asked.facts.programs.filter((one) => programs.decide(one).rule.name === rule.name).map(narrowest.programValue);
}

export function adviceFor(remedy: ListRemedy, refused: Refused | undefined, site: RemedySite): Advice {
  const { key, value } = remedy;
  const named = refused?.rule.named;
  const asked: Asked | undefined = named ? { kind: "file", facts: named } : askedIn(refused?.subject);
  if (/^files\.|^network\.sockets$/.test(key))
    return forFile(remedy, asked?.kind === "file" ? asked.facts : undefined, site);
  if (/^network\.(allow$|lift\.)/.test(key))
    return forEndpoint(remedy, asked?.kind === "network" ? asked.facts : undefined, site);
  if (key === "env.pass" && value !== undefined && looksSecret(value))
    return { against: "it may hold a secret, and [secrets] gives cells a placeholder for one" };
  const names = value === undefined && refused ? [...new Set(namesIn(asked, refused.rule, site))] : [value];
  const values = names.filter(
    (name): name is string => name !== undefined && isPlain(name, narrowest.meansItself, site),
  );
  return values.length === names.length && values.length <= POLICY_LIMITS.advisedValues ? { values } : UNKNOWN;
}
