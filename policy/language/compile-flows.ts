import { components } from "../../native/binding/raw-path.js";
import { ANY_DEPTH, lookup } from "../../broker/protocol/patterns/automaton.js";
import { endpointLookup } from "../decide/endpoint.js";
import { BROKER_TOOLS, toolLookup } from "../decide/tool.js";
import type { RuleRef } from "../model/decision.js";
import type { FlowLabel, FlowPolicy, FlowSubject } from "../model/policy.js";
import { FLOW_PRESETS } from "../presets/groups.js";
import { serversIn } from "./compile-servers.js";
import { parseEndpoint } from "./notation.js";
import type { Sections } from "./schema.js";
import { restrictedBy, type Site } from "./site.js";
import { at, type Entry, items, last, ruleOf } from "./source.js";

interface Listed {
  readonly text: string;
  readonly entry: Entry<unknown>;
  readonly value: RuleRef;
}

export function compileFlows(site: Site, root: readonly Entry<Sections>[]): FlowPolicy {
  const flows = at(root, "flows");
  let enabled = false;
  const onBrokerTools = new Set<RuleRef>();

  function labeller(label: FlowLabel): (subject: FlowSubject) => RuleRef | undefined {
    const reason = `The policy labels this ${label}.`;
    const listed = (kind: "files" | "hosts" | "tools"): Listed[] => {
      const own = items(at(at(flows, label), kind)).map((entry) => ({
        text: entry.value,
        entry,
      }));
      const preset = items(at(flows, "presets")).flatMap((entry) =>
        (FLOW_PRESETS[entry.value]?.[label]?.[kind] ?? []).map((text) => ({ text, entry })),
      );
      const hosted = (kind === "tools" ? serversIn(root) : []).flatMap(([name, server]) =>
        items(at([server], "labels"))
          .filter(({ value }) => value === label)
          .map((entry) => ({ text: `${name}__*`, entry })),
      );
      enabled ||= own.length + preset.length + hosted.length > 0;
      return [...own, ...preset, ...hosted].map((one) => ({ ...one, value: ruleOf(one.entry, reason) }));
    };
    const patterns = listed("files").flatMap(({ text, entry, value }) =>
      restrictedBy(site, { ...entry, value: text }).map((pattern) => [[...pattern, ANY_DEPTH], value] as const),
    );
    const files = lookup(patterns);
    // Each start of a pattern names a folder that may hold what the whole pattern matches.
    const folders = lookup(
      patterns.flatMap(([pattern, value]) => pattern.map((_, last) => [pattern.slice(0, last + 1), value] as const)),
    );
    const hosts = endpointLookup(
      listed("hosts").map(({ text, value }) => ({ pattern: parseEndpoint(text), reading: "restricts", value })),
    );
    const labelledTools = listed("tools");
    const fromPresets = new Set(
      labelledTools.filter(({ entry }) => entry.path.at(-2) === "presets").map(({ value }) => value),
    );
    const tools = toolLookup(
      labelledTools.map(({ text, value }) => ({ pattern: { tool: text }, opens: false, value })),
    );
    // A preset that labels `fetch` labels every host too, which covers any other way to fetch.
    for (const rule of BROKER_TOOLS.flatMap((tool) => tools({ tool })))
      if (!fromPresets.has(rule)) onBrokerTools.add(rule);
    return (subject) =>
      (subject.kind === "file"
        ? (subject.andBeneath ? folders : files)(components(subject.path))
        : subject.kind === "tool"
          ? tools(subject)
          : hosts(subject))[0];
  }

  const labellers = { untrusted: labeller("untrusted"), private: labeller("private"), outside: labeller("outside") };
  return {
    enabled,
    effect: last(flows, "action") ?? "ask",
    label: (label, subject) => labellers[label](subject),
    onBrokerTools: [...onBrokerTools],
  };
}
