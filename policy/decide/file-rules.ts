import { components, type RawPath } from "../../native/binding/raw-path.js";
import { builtIn, type Decision, type RuleRef } from "../model/decision.js";
import type { ContentRule, FileCursor, FileGrant, FileRules, HideRule } from "../model/files.js";
import { HIDE_CONDITIONS } from "../model/files.js";
import { remedyToAdd } from "../model/remedy.js";
import { automaton, type Group, type Pattern } from "../../broker/protocol/patterns/automaton.js";
import { type Rule, weigh } from "./rules.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";

export interface FileRule {
  readonly read?: Rule;
  readonly write?: Rule;
  readonly hide?: HideRule;
  readonly lend?: RuleRef;
  readonly barsLending?: RuleRef;
  readonly byContent?: ContentRule;
  /** The name of the default protection that this rule is part of. */
  readonly protection?: string;
  /** Of a default protection: the folder that its pattern starts from. It holds only in a grant that lists this. */
  readonly from?: RawPath;
  /** Of a write grant: the folders from which the default protections hold in it. */
  readonly protectedFrom?: readonly RawPath[];
  /** Switches off the default protections whose names match. */
  readonly lifts?: string;
}

const outside = (reason: string, key: "read" | "write"): Decision =>
  builtIn("deny", "files/outside", reason, remedyToAdd(`files.${key}`));

export const NOT_READABLE = outside("Only the workspace, the toolchains and the policy's grants can be read.", "read");
export const NOT_WRITABLE = outside("Only the workspace and the policy's write grants can be changed.", "write");
const READ_ONLY = builtIn("deny", "files/read-only", "Only reading is granted here.", remedyToAdd("files.write"));

export function fileRules(
  grants: readonly FileGrant[],
  patterns: readonly (readonly [Pattern, FileRule] | Group<FileRule>)[],
  places: string,
): FileRules {
  const root = automaton<FileRule, FileCursor>(patterns, (everyMatch, everyAhead, child) => {
    const starts = everyMatch.flatMap((rule) => rule.protectedFrom ?? []);
    const applies = ({ from }: FileRule): boolean => from === undefined || starts.includes(from);
    const [matched, ahead] = [everyMatch.filter(applies), everyAhead.filter(applies)];
    const lifts = matched.flatMap((rule) => rule.lifts ?? []);
    const stands = ({ protection }: FileRule): boolean =>
      protection === undefined || !lifts.some((name) => wildcardMatches(name, protection));
    const standing = matched.filter(stands);
    const leads = (effect: string): Rule | undefined =>
      ahead.find((rule) => rule.write?.effect === effect && stands(rule))?.write;
    return {
      child,
      read: weigh(
        standing.flatMap((rule) => rule.read ?? []),
        NOT_READABLE,
      ),
      write: weigh(
        standing.flatMap((rule) => rule.write ?? []),
        standing.some((rule) => rule.read?.opens) ? READ_ONLY : NOT_WRITABLE,
      ),
      writeLimits: standing.flatMap(({ write }) => (write && !write.opens ? write : [])),
      hide: standing.map((rule) => rule.hide).reduce(eitherHides, undefined),
      lend: standing.find((rule) => rule.lend)?.lend,
      barsLending: standing.find((rule) => rule.barsLending)?.barsLending,
      byContent: standing.find((rule) => rule.byContent)?.byContent,
      leadsTo: leads("deny") ?? leads("ask"),
    };
  });
  return rulesFrom(root, grants, () => places);
}

export function rulesFrom(root: FileCursor, grants: readonly FileGrant[], places: FileRules["places"]): FileRules {
  // Requests come folder by folder, and each asks about its path several times. A cursor never changes, so the last
  // ones cannot go stale.
  let lastFolder = { path: "/", cursor: root };
  let last = lastFolder;
  const at: FileRules["at"] = (path) => {
    if (path === last.path) return last.cursor;
    const slash = path.lastIndexOf("/") + 1;
    const folder = path.slice(0, slash) as RawPath;
    if (folder !== lastFolder.path) lastFolder = { path: folder, cursor: walkFrom(root, folder) };
    last = {
      path,
      cursor: slash < path.length ? lastFolder.cursor.child(path.slice(slash) as RawPath) : lastFolder.cursor,
    };
    return last.cursor;
  };
  const usable = grants.filter((grant) => at(grant.path).read.effect !== "deny");
  return {
    at,
    places,
    grants: usable.map((one) => ({ ...one, writable: one.writable && at(one.path).write.effect !== "deny" })),
  };
}

function walkFrom(root: FileCursor, path: RawPath): FileCursor {
  return components(path).reduce((above, name) => above.child(name), root);
}

/** A rule that hides whatever either of two would. */
export function eitherHides(first: HideRule | undefined, second: HideRule | undefined): HideRule | undefined {
  if (!first || !second || first === second) return first ?? second;
  if (!first.filesOnly || !second.filesOnly) return first.filesOnly ? second : first;
  const breadth = ({ onlyIf }: HideRule): number => (onlyIf ? HIDE_CONDITIONS.indexOf(onlyIf) : HIDE_CONDITIONS.length);
  return breadth(second) > breadth(first) ? second : first;
}

/** What each key of [files] that restricts does to a path. */
export function restriction(key: "hide" | "ask" | "readonly" | "deny", rule: RuleRef): FileRule {
  const refusing: Rule = { effect: key === "ask" ? "ask" : "deny", rule, opens: false };
  if (key === "hide") return { hide: { rule }, barsLending: rule.layer === "admin" ? rule : undefined };
  // A work cell reads without asking the monitor, so what may not be read has to be covered too.
  return key === "deny" ? { read: refusing, write: refusing, hide: { rule }, barsLending: rule } : { write: refusing };
}
