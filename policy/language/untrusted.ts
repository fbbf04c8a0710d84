// A workspace's policy that its user has not agreed to can only tighten.
import { boundWith, meet } from "../decide/meet.js";
import type { Compiled } from "./compile.js";
import { keyName, type Source } from "./source.js";

/** The keys that can tighten. No other is even looked at, so no path that such a file grants is ever resolved. */
const TIGHTENING: Readonly<Record<string, readonly string[] | "all">> = {
  files: ["hide", "ask", "readonly", "deny"],
  network: ["ask", "deny", "ask_upload_over"],
  programs: "all",
  packages: "all",
  signing: "all",
  tools: "all",
  flows: "all",
  witness: "all",
  approvals: "all",
  limits: "all",
  agent: "all",
};
const NOT_SECTIONS = ["version", "extends", "tests"];
const UNNAMED = {
  names: [],
  installedAs: [],
  words: [],
  options: [],
  effects: ["unknown"],
  parsed: true,
  indirect: false,
} as const;
const REMEDY = "the workspace's policy is not trusted to allow this; read it, then run `cellward policy trust`";

function tighteningPart(source: Source, idle: Set<string>): Source {
  const keeps = (area: string, [key, value]: [string, object]): boolean => {
    const keys = TIGHTENING[area] ?? [];
    if (keys === "all" || keys.includes(key)) return true;
    // An agent's own rules are a source of their own, and an empty list gives nothing.
    const empty = typeof value === "object" && Object.keys(value).every((inner) => inner === "policy");
    if (!empty) idle.add(keyName([area, key]));
    return false;
  };
  const sections = Object.entries(source.sections)
    .filter(([area]) => !NOT_SECTIONS.includes(area))
    .map(([area, table]) => [area, Object.fromEntries(Object.entries(table).filter((entry) => keeps(area, entry)))]);
  return { ...source, sections: Object.fromEntries(sections) };
}

/** `compileWith` adds sources to those of `base`. `idle` names what the file would widen. */
export function tightenOnly(
  base: Compiled,
  sources: readonly Source[],
  compileWith: (sources: readonly Source[]) => Compiled,
): { met: Compiled; idle: string[] } {
  const idle = new Set<string>();
  const tightening = sources.map((source) => tighteningPart(source, idle));
  const { met, cut } = meet(compileWith(tightening), base, boundWith(REMEDY), []);
  // These rules have no list to compare, and matter only where the base does not allow all that it does not name.
  const opens = (area: "programs" | "tools"): boolean =>
    tightening.some(({ sections: { [area]: own } }) => own?.allow ?? own?.ask ?? (own?.default ?? "deny") !== "deny");
  if (opens("programs") && base.programs.decide(UNNAMED).effect !== "allow") cut.push("programs");
  if (opens("tools") && base.tools.decide({ tool: "" }).effect !== "allow") cut.push("tools");
  return { met, idle: [...idle, ...cut.map((area) => `[${area}]`)] };
}

/** Combines two policies that each tighten the same base: whatever either restricts is restricted. */
export function stricterOf(first: Compiled, second: Compiled): Compiled {
  return meet(first, second, boundWith(REMEDY), []).met;
}
