import type { Decision } from "../model/decision.js";
import type { ToolFacts } from "../model/facts.js";
import type { Policy } from "../model/policy.js";
import { lookup } from "../../broker/protocol/patterns/automaton.js";
import { hasWildcard, wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";

export interface ToolPattern {
  /** `fetch` or `SERVER__TOOL`, with wildcards. */
  readonly tool: string;
  readonly arguments?: Readonly<Record<string, string>>;
}

/** The broker's own tools, by the names that rules use. */
export const BROKER_TOOLS = "read_file write_file edit_file list_files search run fetch run_code".split(" ");

export function decideTool(policy: Policy, facts: ToolFacts): Decision {
  return policy.tools.decide(facts);
}

/** An argument that is unknown, or is no plain value, matches a rule that restricts but never one that allows. */
function argumentsMatch(wanted: ToolPattern["arguments"] = {}, given: ToolFacts["arguments"], opens: boolean): boolean {
  return Object.entries(wanted).every(([name, pattern]) => {
    const value = given?.[name];
    if (given === undefined || typeof value === "object") return !opens;
    return value !== undefined && wildcardMatches(pattern, String(value));
  });
}

export function toolLookup<Value>(
  entries: readonly { pattern: ToolPattern; opens: boolean; value: Value }[],
): (facts: ToolFacts) => Value[] {
  const find = lookup(
    entries.map((entry) => {
      const text = entry.pattern.tool;
      return [[{ kind: hasWildcard(text) ? "wildcard" : "name", text }], entry];
    }),
  );
  return (facts) =>
    find([facts.server === undefined ? facts.tool : `${facts.server}__${facts.tool}`])
      .filter(({ pattern, opens }) => argumentsMatch(pattern.arguments, facts.arguments, opens))
      .map(({ value }) => value);
}
