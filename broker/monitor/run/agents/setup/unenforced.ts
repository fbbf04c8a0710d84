// Finds the rules in an agent's settings that do not hold, because the broker's tools have other names.
import type { SetupPart } from "../../../../../policy/model/agents.js";
import { wildcardMatches } from "../../../../protocol/patterns/wildcard.js";
import { isTable, type Table, textsIn, valuesAt } from "./documents.js";

/** Each rule is an item of a list, or a key of a table. Case is ignored, since a server's name in a policy has none. */
function rulesAt(document: Table, pattern: string): string[] {
  const steps = pattern.split(".");
  const wanted = (steps.pop() ?? "").toLowerCase();
  return [...valuesAt(document, [steps])].flatMap(([key, rules]) =>
    (isTable(rules) ? Object.keys(rules) : textsIn(rules))
      .filter((rule) => wildcardMatches(wanted, rule.toLowerCase()))
      // What a rule has in brackets may be a command with a secret in it.
      .map((rule) => [...key, rule.replace(/\(.*/s, "(…)")].join(".")),
  );
}

/** `servers` are those that the policy hosts. A dash in their names may be any sign in the agent's. */
export function unenforcedRules(
  part: SetupPart,
  document: Table,
  sealed: boolean,
  servers: readonly string[],
): string[] {
  const patterns = [...part.unenforced, ...(sealed ? part.sealedUnenforced : [])].flatMap((pattern) =>
    pattern.includes("${server}")
      ? servers.map((name) => pattern.replace("${server}", name.replaceAll("-", "?")))
      : [pattern],
  );
  const holding = new Set(
    patterns.flatMap((pattern) => (pattern.startsWith("!") ? rulesAt(document, pattern.slice(1)) : [])),
  );
  return patterns
    .flatMap((pattern) => (pattern.startsWith("!") ? [] : rulesAt(document, pattern)))
    .filter((rule) => !holding.has(rule));
}
