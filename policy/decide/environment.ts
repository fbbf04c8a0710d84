import type { Environment } from "../../broker/protocol/folders.js";
import { BEYOND_CEILING } from "../model/decision.js";
import type { Policy } from "../model/policy.js";
import { holdsProxyLogin } from "./caller-proxy.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";

export function passes({ env }: Pick<Policy, "env">, name: string): boolean {
  return !env.withheld.includes(name) && env.pass.some((pattern) => wildcardMatches(pattern, name));
}

/** A cell's view and its git settings depend on these. */
const CELLS_OWN = /^(HOME|PATH|GIT_CONFIG_SYSTEM|CELLWARD_\w+)$/;

/** Why --env may not give cells this variable. */
export function whyNotGiven({ env: { withheld, ceiling } }: Pick<Policy, "env">, name: string): string | undefined {
  if (withheld.includes(name)) return "it holds a secret, for which cells get a placeholder";
  if (CELLS_OWN.test(name)) return "Cellward sets that variable for each cell";
  const isWithin = !ceiling || (!Object.hasOwn(ceiling.set, name) && passes({ env: { ...ceiling, withheld } }, name));
  return isWithin ? undefined : BEYOND_CEILING;
}

/** The variables of the caller's environment that a cell gets. The placeholders of secrets are added later. */
export function cellEnvironment(policy: Policy, callerEnv: Environment): Record<string, string> {
  const passed = Object.entries(callerEnv).filter(
    ([name, value]) => value !== undefined && passes(policy, name) && !holdsProxyLogin(name, value),
  );
  return { ...(Object.fromEntries(passed) as Record<string, string>), ...policy.env.set };
}
