// Programs and tools: each has a default, and rules that allow, ask or deny.
import { pathText } from "../../native/binding/raw-path.js";
import { programDecider, type ProgramRule } from "../decide/program.js";
import { type Rule, weigh } from "../decide/rules.js";
import { BROKER_TOOLS, toolLookup } from "../decide/tool.js";
import { builtIn, type Decision, type Effect, strictest } from "../model/decision.js";
import type { ToolFacts } from "../model/facts.js";
import type { Policy, ProgramPolicy } from "../model/policy.js";
import { remedyToAdd } from "../model/remedy.js";
import { sensitiveTool } from "../presets/sensitive-tools.js";
import { parseCommand } from "./notation.js";
import type { Sections } from "./schema.js";
import { absolutePath, rely, type Site } from "./site.js";
import { at, type Entry, items, members, ruleOf } from "./source.js";
import { truePath } from "./true-path.js";

const EFFECTS = ["allow", "ask", "deny"] as const;
const REASONS: Readonly<Record<Effect, string>> = {
  allow: "The policy allows this.",
  ask: "The policy has a person look at this.",
  deny: "The policy forbids this.",
};

function fallbackOf(area: "programs" | "tools", entries: readonly Entry<{ default?: Effect }>[]): Decision {
  const entry = at(entries, "default").at(-1);
  if (!entry) return builtIn("allow", `${area}/default`, "What it does is bounded by the other rules.");
  return { effect: entry.value, rule: ruleOf(entry, "No rule names this.", remedyToAdd(`${area}.allow`)) };
}

export function compilePrograms(site: Site, root: readonly Entry<Sections>[]): ProgramPolicy {
  const programs = at(root, "programs");
  const identify = (entry: Entry<unknown>, program: string, opens: boolean): string =>
    program.includes("/")
      ? pathText((opens ? rely(site, entry, program) : truePath(absolutePath(site, program))).path)
      : program;

  const rules = EFFECTS.flatMap((effect) =>
    items(at(programs, effect)).map((entry): ProgramRule => {
      const written = typeof entry.value === "string" ? { program: entry.value } : entry.value;
      const command = written.program === undefined ? undefined : parseCommand(written.program);
      return {
        effect,
        rule: ruleOf(entry, REASONS[effect]),
        opens: effect !== "deny",
        program: command && identify(entry, command.program, effect === "allow"),
        words: command?.words ?? [],
        options: command?.options ?? [],
        programEffect: written.effect,
      };
    }),
  );
  const pins = members(at(programs, "pin")).map(([program, entry]): ProgramRule => {
    const rule = ruleOf(
      entry,
      "This file is not the one that the policy pins.",
      `if it was updated, put its new digest in ${entry.source.file ?? "your policy"}`,
    );
    const identity = { program: identify(entry, program, false), unlessSha256: entry.value.toLowerCase() };
    return { effect: "deny", rule, opens: false, words: [], options: [], ...identity };
  });

  const all = [...rules, ...pins];
  const fallback = fallbackOf("programs", programs);
  const namesIn = (some: ProgramRule[]): string[] => [...new Set(some.flatMap((rule) => rule.program ?? []))];
  const outright = ({ effect, words, options, programEffect }: ProgramRule): boolean =>
    effect === "deny" && words.length + options.length === 0 && !programEffect;
  return {
    decide: programDecider(all, fallback),
    names: namesIn(all),
    forbidden: namesIn(rules.filter(outright)),
    pinned: pins.length > 0,
    restricts: [...all, fallback].some(({ effect }) => effect !== "allow"),
  };
}

export function compileTools(root: readonly Entry<Sections>[]): Policy["tools"] {
  const tools = at(root, "tools");
  const find = toolLookup<Rule>(
    EFFECTS.flatMap((effect) =>
      items(at(tools, effect)).flatMap((entry) => {
        const pattern = typeof entry.value === "string" ? { tool: entry.value } : entry.value;
        const rule = ruleOf(entry, REASONS[effect]);
        const readings = { allow: [true], ask: [true, false], deny: [false] }[effect];
        return readings.map((opens) => ({ pattern, opens, value: { effect, rule, opens } }));
      }),
    ),
  );
  const fallback = fallbackOf("tools", tools);
  const fallbackFor = ({ server, tool }: ToolFacts): Decision => {
    const hosted = server === undefined ? /__(.+)/.exec(tool)?.[1] : tool;
    return hosted === undefined ? fallback : strictest(fallback, sensitiveTool(hosted));
  };
  // With no arguments given, every rule that restricts some call of a tool matches.
  const restricting = BROKER_TOOLS.flatMap((tool): Decision[] => {
    const matched = find({ tool });
    return matched.some(({ opens }) => opens) ? matched : [...matched, fallback];
  }).filter(({ effect }) => effect !== "allow");
  return {
    decide: (facts) => weigh(find(facts), fallbackFor(facts)),
    onBrokerTools: [...new Set(restricting.map(({ rule }) => rule))],
  };
}
