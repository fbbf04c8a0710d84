import { POLICY_LIMITS } from "../../broker/protocol/limits.js";
import { SYSTEM_PATH } from "../../broker/protocol/system-path.js";
import { installed } from "../../native/binding/installation.js";
import { loadedLibraries } from "../../native/binding/libraries.js";
import { beneath, type RawPath, rawPath } from "../../native/binding/raw-path.js";
import { ANY_DEPTH, type Pattern, type Segment } from "../../broker/protocol/patterns/automaton.js";
import { type FileRule, fileRules, restriction } from "../decide/file-rules.js";
import type { RuleRef } from "../model/decision.js";
import { HIDE_CONDITIONS, type FileGrant, type FileRules, type HideCondition } from "../model/files.js";
import { remedyToAdd } from "../model/remedy.js";
import { DEPENDENCY_FOLDERS, PROTECTIONS } from "../presets/protections.js";
import { GIT_CONFIG_FILES } from "../presets/secret-files.js";
import { type LoadOptions, SYSTEM_FOLDER } from "./layers.js";
import { originalNames } from "../decide/copies.js";
import { expandBraces, segmentOf } from "./notation.js";
import { protectedFrom } from "./protected-from.js";
import type { Sections } from "./schema.js";
import { absolutePath, existing, inWorktrees, literally, patternsOf, restrictedBy, type Site } from "./site.js";
import { at, type Entry, items, members, ruleOf } from "./source.js";
import { truePath } from "./true-path.js";

export type Placed = readonly [Pattern, FileRule];

const OUTSIDE_DEPENDENCIES: Segment = { kind: "any-depth", except: DEPENDENCY_FOLDERS };
const INSTALLED_PARTS = ["dist", "node_modules", "package.json", "broker", "cell-launcher", "native", "policy"];
const REASONS = {
  hide: "The policy hides this.",
  ask: "The policy has a person look at changes here.",
  readonly: "The policy keeps this as it is.",
  deny: "The policy keeps cells away from this.",
} as const;

const builtInRule = (name: string, reason: string, remedy?: string): RuleRef => ({
  layer: "defaults",
  name,
  reason,
  remedy,
});

/** The patterns of one rule. */
type RuleGroup = readonly [readonly Pattern[], FileRule];

let parsedProtections: RuleGroup[] | undefined;
/** A cache, oldest first: consecutive runs mostly have the same rules. */
const recent = new Map<string, FileRules>();

/** A protection can also end a name in `[!x]*`: anything that does not go on with that letter. */
function protectedSegment(name: string): Segment {
  if (!name.endsWith("]*")) return segmentOf(name, true);
  const [, start, letter] = /^(\w*)\[!(\w)\]\*$/.exec(name) ?? [];
  if (start === undefined) return segmentOf(name, true);
  return { kind: "wildcard", text: name, parts: [...start, (next) => next !== letter, "*"] };
}

/** `list` is separated by white space. */
export function patternsIn(list: string): Pattern[] {
  const patterns = [];
  for (const written of list.match(/\S+/g) ?? [])
    for (const text of expandBraces(written)) patterns.push(text.split("/").map(protectedSegment));
  return patterns;
}

export function withCopies(pattern: Pattern): Pattern[] {
  const name = pattern.at(-1);
  if (!name || name.kind === "any-depth") return [pattern];
  const { kind, text, parts, anyCase } = name;
  return [pattern, pattern.with(-1, { kind, text, parts, anyCase, copies: originalNames })];
}

function protectionRule(protection: string): RuleRef {
  const lead = PROTECTIONS[protection]?.action === "hide" ? "if it holds no secret" : "to allow it always";
  const remedy = remedyToAdd(`files.lift."${protection}"`, undefined, lead);
  return builtInRule(protection, PROTECTIONS[protection]?.reason ?? "", remedy);
}

function hiding(protection: string, rule: RuleRef, onlyIf?: HideCondition): FileRule {
  return { protection, hide: { rule, filesOnly: true, onlyIf } };
}

/** The default protections, as patterns from the folder where they start. */
export function protections(): RuleGroup[] {
  return Object.entries(PROTECTIONS).flatMap(([protection, entry]) => {
    const rule = protectionRule(protection);
    const each = (list: string, fileRule: FileRule, tail: Pattern = []): RuleGroup => {
      const patterns = entry.action === "hide" ? patternsIn(list).flatMap(withCopies) : patternsIn(list);
      return [tail.length > 0 ? patterns.map((pattern) => pattern.concat(tail)) : patterns, fileRule];
    };
    const exceptions = each(entry.except ?? "", { lifts: protection });
    if (entry.action === "hide")
      return [
        each(entry.patterns, hiding(protection, rule)),
        ...HIDE_CONDITIONS.map((onlyIf) => each(entry.onlyIf?.[onlyIf] ?? "", hiding(protection, rule, onlyIf))),
        exceptions,
      ];
    return [
      each(entry.patterns, { protection, ...restriction(entry.action, rule) }, [ANY_DEPTH]),
      ...(entry.byContent ?? []).map((file) => each(file.patterns, { protection, byContent: { rule, file } })),
      exceptions,
    ];
  });
}

/** The git directory of a linked worktree or a submodule lies outside the workspace, and may have any name. */
function gitConfigsIn(gitDir: RawPath): Placed[] {
  const rule = hiding("secret/settings", protectionRule("secret/settings"), "secret-value");
  return patternsIn(GIT_CONFIG_FILES).map((pattern) => [[...literally(gitDir), ...pattern], rule]);
}

/** Covers a file or folder, and every symlink on the way to it. */
export function guard(path: RawPath, rule: FileRule): Placed[] {
  const location = truePath(path);
  const links = location.links.map((link): Placed => [literally(link, true), { write: rule.write }]);
  return [[[...literally(location.path, true), ANY_DEPTH], rule], ...links];
}

/** What no layer can open, since it decides what cells may do. */
export function ownFiles({ folders, systemFolder = SYSTEM_FOLDER }: LoadOptions, inUse: readonly string[]): Placed[] {
  const state = restriction("deny", builtInRule("cellward/state", "These are Cellward's own settings and records."));
  const policy = restriction("ask", builtInRule("cellward/policy", "This file is part of the policy in force."));
  const code = restriction("ask", builtInRule("cellward/installation", "This is the Cellward that is running."));
  const tools = restriction("ask", builtInRule("cellward/tools", "Cellward runs programs from here outside any cell."));
  // As with a conda environment in the workspace. The system's own libraries would only slow each start.
  const nodeLibraries = loadedLibraries().filter((path) => !/^\/(?:usr\/)?lib(?:64)?\//.test(path));
  return [
    ...[folders.config, folders.state, folders.cache, folders.runtime, systemFolder].map(
      (one) => [one, state] as const,
    ),
    ...inUse.map((file) => [file, policy] as const),
    ...INSTALLED_PARTS.map((part) => [installed(part), code] as const),
    ...[process.execPath, ...SYSTEM_PATH.split(":")].map((path) => [path, tools] as const),
  ]
    .flatMap(([path, rule]) => guard(rawPath(path), rule))
    .concat(nodeLibraries.flatMap((path) => guard(path, tools)));
}

export function grantsIn(site: Site, tables: readonly Entry<{ read?: string[]; write?: string[] }>[]): FileGrant[] {
  return (["read", "write"] as const).flatMap((key) =>
    items(at(tables, key)).flatMap((entry) =>
      existing(site, [entry]).map(({ value: path }) => {
        const named = absolutePath(site, entry.value);
        const reachedAs = named === path || named.includes("/..") ? undefined : named;
        return { path, reachedAs, writable: key === "write", rule: ruleOf(entry, "The policy grants this.") };
      }),
    ),
  );
}

function grantsOf(site: Site, root: readonly Entry<Sections>[], repository: readonly RawPath[]): FileGrant[] {
  const rule = builtInRule("workspace/repository", "The workspace's repository is kept here.");
  return [
    { path: site.workspace, writable: true, rule: builtInRule("workspace", "The workspace is open to its cells.") },
    ...repository.map((path) => ({ path, writable: true, rule })),
    ...grantsIn(site, at(root, "files")),
  ];
}

/** The policy's restrictions and the default protections, on these grants alone. */
export function rulesOver(
  site: Site,
  root: readonly Entry<Sections>[],
  grants: readonly FileGrant[],
  further: readonly Placed[],
): FileRules {
  const files = at(root, "files");
  const covering = (patterns: readonly Pattern[], rule: FileRule): Placed[] =>
    patterns.map((pattern) => [[...pattern, ANY_DEPTH], rule]);
  const defaults = (parsedProtections ??= protections());
  const trees = grants.filter((grant) => grant.writable).map((grant) => grant.path);
  const outermost = trees.filter((tree) => !trees.some((other) => beneath(other, tree)));

  const before = [
    ...grants.map(({ path, writable, rule }): Placed => {
      const open = { effect: "allow", rule, opens: true } as const;
      const writing = writable ? { write: open, protectedFrom: protectedFrom(path, site.home) } : {};
      return [[...literally(path), ANY_DEPTH], { read: open, ...writing }];
    }),
    // A grant that names one secret file would be of no use if that file were hidden.
    ...outermost.map((tree): Placed => [literally(tree), { lifts: "secret/*" }]),
    ...further,
  ];
  const after = [
    ...(["hide", "ask", "readonly", "deny"] as const).flatMap((key) =>
      items(at(files, key)).flatMap((entry) => {
        // Git has to write the read-only files of a new worktree. The guard still keeps changes to them out of commits.
        const nested = key === "readonly" ? [] : inWorktrees(site, entry.value, true);
        return covering([...restrictedBy(site, entry), ...nested], restriction(key, ruleOf(entry, REASONS[key])));
      }),
    ),
    ...members(at(files, "lift")).flatMap(([lifts, list]) =>
      list.value.flatMap((text) =>
        covering([...patternsOf(site, text, false), ...inWorktrees(site, text, false)], { lifts }),
      ),
    ),
  ];
  // Symlinks are followed by now, so these are all that the rules depend on.
  const key = JSON.stringify([grants, before, after]);
  const known = recent.get(key);
  if (known) return known;
  const protective = [...new Set(trees.flatMap((tree) => protectedFrom(tree, site.home)))].map((from) => ({
    prefix: [...literally(from), OUTSIDE_DEPENDENCIES],
    members: defaults.map(([patterns, rule]): RuleGroup => [patterns, { ...rule, from }]),
  }));
  const rules = fileRules(grants, [...before, ...protective, ...after], key);
  recent.set(key, rules);
  for (const old of [...recent.keys()].slice(0, -POLICY_LIMITS.keptFileRules)) recent.delete(old);
  return rules;
}

function loansOf(site: Site, root: readonly Entry<Sections>[]): Placed[] {
  return items(at(at(root, "files"), "lend")).flatMap((entry) => {
    const lend = ruleOf(entry, "The policy lends this to commands.");
    return patternsOf(site, entry.value, false).map((pattern): Placed => [[...pattern, ANY_DEPTH], { lend }]);
  });
}

export function compileFiles(
  site: Site,
  root: readonly Entry<Sections>[],
  repository: readonly RawPath[],
  further: readonly Placed[],
): FileRules {
  const grants = grantsOf(site, root, repository);
  const placed = [...further, ...repository.flatMap(gitConfigsIn), ...loansOf(site, root)];
  const rules = rulesOver(site, root, grants, placed);
  const { effect, rule } = rules.at(site.workspace).write;
  if (effect !== "deny" || repository.length === 0) return rules;
  // A rule that makes the whole workspace read-only applies to its repository too.
  const kept = repository.flatMap((path) => guard(path, restriction("readonly", rule)));
  return rulesOver(site, root, grants, [...placed, ...kept]);
}
