// Finds the network group that would open a closed endpoint, so that a question or a refusal can offer it.
import { parseEndpoint } from "../language/notation.js";
import type { EndpointFacts } from "../model/facts.js";
import { GROUP_CALLS, NETWORK_GROUPS } from "../presets/groups.js";
import { endpointLookup, type EndpointEntry, type Reading } from "./endpoint.js";

interface Match {
  readonly group: string;
  readonly isWholeHost: boolean;
}

function indexGroups(): (facts: EndpointFacts) => Match[] {
  return endpointLookup(
    Object.entries(NETWORK_GROUPS).flatMap(([group, places]) => {
      const { allow = [], readOrAsk = [] } = GROUP_CALLS[group] ?? {};
      const entries = (list: readonly string[], reading: Reading): EndpointEntry<Match>[] =>
        list
          .map((written) => parseEndpoint(written))
          .map((pattern) => ({ pattern, reading, value: { group, isWholeHost: pattern.path === undefined } }));
      return [...entries(places, "opens"), ...entries([...allow, ...readOrAsk], "exact")];
    }),
  );
}

/** Built at the first closed endpoint, which most runs never meet. */
let matchesOf: ReturnType<typeof indexGroups> | undefined;

/** A host's own group wins over one that opens a corner of it, as `crates` does on github.com. */
export function groupFor(facts: EndpointFacts): string | undefined {
  const matches = (matchesOf ??= indexGroups())(facts);
  return (matches.find(({ isWholeHost }) => isWholeHost) ?? matches[0])?.group;
}
