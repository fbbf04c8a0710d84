import { boundWith, confine, meet } from "../decide/meet.js";
import { routesOf } from "../decide/narrow.js";
import { withoutOpening } from "../decide/closed.js";
import { BEYOND_CEILING, builtIn } from "../model/decision.js";
import { AREAS, type Area, type NetworkPolicy } from "../model/policy.js";
import type { Confinement } from "../model/confinement.js";
import type { Compiled } from "./compile.js";
import type { Layers } from "./layers.js";

const NOT_EXPOSABLE = builtIn("deny", "network.expose", "The admin's policy does not list this port.", BEYOND_CEILING);

/**
 * The areas in which a user's own policy could not end every question. An open area in which the admin asks about
 * something is one of them: a decision names a single rule, and the admin's may stand behind it.
 */
export function adminAreas({ admin, open }: Pick<Layers, "admin" | "open">): Area[] {
  const asks = (area: Area): boolean =>
    admin.some(({ sections }) =>
      Object.entries((sections as Partial<Record<Area, object>>)[area] ?? {}).some(
        ([key, value]) => value === "ask" || (key === "ask" && (value as unknown[]).length > 0),
      ),
    );
  return AREAS.filter((area) => !open.includes(area) || asks(area));
}

/** Bounds every area that the admin has not left `open`. */
export function underCeiling(wanted: Compiled, ceiling: Compiled, open: readonly Area[]): ReturnType<typeof meet> {
  const fixed = { ...ceiling, network: withoutOpening(ceiling.network) };
  const { met: bounded, cut: changed } = meet(wanted, fixed, boundWith(BEYOND_CEILING), open);
  // Users who may add servers cannot give them more than they could have themselves.
  const mcp = bounded.mcp.map((server) => {
    if (!open.includes("mcp")) return server;
    const admins = ceiling.mcp.find(({ name }) => name === server.name);
    const within = (stage: "running" | "installing"): Confinement =>
      confine(server[stage], admins?.[stage] ?? ceiling, boundWith(BEYOND_CEILING), open);
    return { ...(admins ?? server), running: within("running"), installing: within("installing") };
  });
  // A required mode is a restriction, so it holds even where the section is open.
  const { required } = ceiling.agent;
  const env = open.includes("env") ? bounded.env : { ...bounded.env, ceiling: ceiling.env };
  // The user's own logins are secrets that the admin has not listed.
  const network = open.includes("secrets") ? bounded.network : { ...bounded.network, barsLogins: true };
  const met = { ...bounded, network, mcp, env, agent: required ? ceiling.agent : bounded.agent };
  const { mode } = wanted.agent;
  const isOverruled = met.agent.mode.value !== mode.value && mode.rule.file !== undefined;
  const cut = [...changed.filter((area) => area !== "agent"), ...(isOverruled ? (["agent"] as const) : [])];
  if (open.includes("network")) return { met, cut };

  // Neither --model-url nor a user's own agent leads where the admin's agents and rules do not.
  const defined = Object.values(ceiling.agents).flatMap(({ model }) => (model ? routesOf(model) : []));
  const barsModel: NetworkPolicy["barsModel"] = (facts) => {
    const { effect, rule } = ceiling.network.decide({ ...facts, uploadBytes: 0 });
    const within =
      effect === "allow" || defined.some(({ host, port }) => host === facts.host && port === (facts.port ?? port));
    return (
      met.network.barsModel(facts) ??
      (within ? undefined : { effect: "deny", rule: { ...rule, remedy: BEYOND_CEILING } })
    );
  };
  const barsExposure: NetworkPolicy["barsExposure"] = ({ host, cell }) =>
    ceiling.network.expose.some((most) => most.host === host && most.cell === cell) ? undefined : NOT_EXPOSABLE;
  // A user's policy cannot choose a proxy here, so the user's variables cannot either.
  const direct = ceiling.network.proxy === undefined ? (): boolean => true : met.network.direct;
  return { met: { ...met, network: { ...met.network, barsModel, barsExposure, direct } }, cut };
}
