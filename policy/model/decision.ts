import type { FileFacts } from "./facts.js";

export type Effect = "allow" | "ask" | "deny";
export type Layer = "defaults" | "admin" | "user" | "workspace";

export interface RuleRef {
  readonly layer: Layer;
  /** Such as `host-executed/editor` or `files.ask "deploy/**"`. */
  readonly name: string;
  /** One sentence for a person or a model: why this rule exists. */
  readonly reason: string;
  /** What would allow the request, where something would. */
  readonly remedy?: string;
  /** The file among a command's arguments for which the command was refused. */
  readonly named?: FileFacts;
  readonly file?: string;
  readonly line?: number;
  readonly column?: number;
}

export interface Decision {
  readonly effect: Effect;
  readonly rule: RuleRef;
  /** Rules that also matched and lost. */
  readonly beaten?: readonly RuleRef[];
}

export const BEYOND_CEILING = "this is beyond the admin's ceiling; only the admin can allow it";

const SEVERITY: Record<Effect, number> = { allow: 0, ask: 1, deny: 2 };

/** The one precedence rule: deny beats ask and ask beats allow. Among equals the first stands. */
export function strictest(first: Decision, second: Decision | undefined): Decision {
  return second && SEVERITY[second.effect] > SEVERITY[first.effect] ? second : first;
}

/** A decision that follows from the kind of object, not from a policy file. */
export function builtIn(effect: Effect, name: string, reason: string, remedy?: string): Decision {
  return { effect, rule: { layer: "defaults", name, reason, remedy } };
}
