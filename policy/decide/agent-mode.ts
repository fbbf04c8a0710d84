// Whether an agent runs sealed or with its own tools.
import type { RuleRef } from "../model/decision.js";
import type { Policy } from "../model/policy.js";
import type { ProgramFacts } from "../programs/facts.js";

type Rules = Pick<Policy, "agent" | "tools" | "flows" | "screen" | "programs">;

const SHELL: ProgramFacts = {
  names: ["bash"],
  installedAs: ["bash"],
  words: [],
  parsed: true,
  options: ["-c"],
  effects: ["unknown"],
  indirect: false,
};

export type ModeChoice =
  /** Where own tools would otherwise be the default, one of these rules is the reason. */
  | { readonly mode: "sealed"; readonly keptFor?: RuleRef; readonly holdsShells?: RuleRef }
  | { readonly mode: "own-tools"; readonly notApplied: readonly RuleRef[] }
  | { readonly mode: "refused"; readonly rule: RuleRef; readonly remedy: string };

/**
 * The rules that act only on calls of the broker's tools, which an agent with its own tools does not make. Labels on
 * files and hosts, and the witness settings, act on the cell and its requests in both modes.
 */
export function sealedOnlyRules({ agent, tools, flows, screen }: Rules): RuleRef[] {
  const { value: action, rule } = screen.action;
  // An admin who requires own tools can still want the screen for hosted servers, and has no narrower key for that.
  const isForServers = rule.layer === "admin" && agent.required?.value === "own-tools";
  // Also with no host open: an approval, an added rule or a reload can open one while the agent runs.
  const holdsPages = action === "hold" && !isForServers;
  return [...tools.onBrokerTools, ...flows.onBrokerTools, ...(holdsPages ? [rule] : [])];
}

/** `ownTools` is the caller's flag, if there is one. */
export function chooseMode(policy: Rules, ownTools: boolean | undefined, definesOwnTools: boolean): ModeChoice {
  const { mode: usual, required } = policy.agent;
  const sealedOnly = sealedOnlyRules(policy);
  const [first] = sealedOnly;

  if (required?.value === "sealed")
    return ownTools
      ? { mode: "refused", rule: required.rule, remedy: "leave out --own-tools, or own_tools in a job's file" }
      : { mode: "sealed" };
  if (required && ownTools === false)
    return {
      mode: "refused",
      rule: required.rule,
      remedy: "leave out --sealed; in a job's file, set own_tools = true",
    };

  if (required ?? ownTools) {
    const admins = sealedOnly.find(({ layer }) => layer === "admin");
    if (admins) {
      const way = required ? "the admin also requires own tools, and has to change one of the two" : "use --sealed";
      return { mode: "refused", rule: admins, remedy: `this rule holds only in a sealed cell; ${way}` };
    }
    if (first && !ownTools) {
      const remedy =
        "this rule holds only in a sealed cell, which the admin rules out; to go without it, add --own-tools";
      return { mode: "refused", rule: first, remedy };
    }
    return { mode: "own-tools", notApplied: sealedOnly };
  }

  if (ownTools === false || usual.value === "sealed" || !definesOwnTools) return { mode: "sealed" };
  if (first) return { mode: "sealed", keptFor: first };
  // With its own tools, an agent also starts shells and git for its own ends, which no allow rule would match.
  const shell = policy.programs.decide(SHELL);
  return shell.effect === "allow" ? { mode: "own-tools", notApplied: [] } : { mode: "sealed", holdsShells: shell.rule };
}
