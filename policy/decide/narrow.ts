// Policies for one cell, derived from its run's. Each keeps the run's version, to which approvals are bound.
import { CellwardError } from "../../broker/protocol/errors.js";
import { visible } from "../../broker/protocol/visible.js";
import { parseEndpoint } from "../language/notation.js";
import { builtIn, type Decision } from "../model/decision.js";
import type { EndpointFacts } from "../model/facts.js";
import type { FileCursor } from "../model/files.js";
import type { EndpointDecision, HostAndPort, ModelRoute, Policy, Secret } from "../model/policy.js";
import type { Server } from "../model/servers.js";
import { normalizeHost } from "./address.js";
import { endpointLookup, type EndpointPattern, sendingQuestions } from "./endpoint.js";
import { boundWith, meetFiles } from "./meet.js";
import { listOpenings } from "./openings.js";

const READ_ONLY = builtIn("deny", "programs/read-only", "This command was allowed because it only reads.");
const INFERENCE = builtIn("allow", "model/route", "This is the agent's way to its model.");
const OTHER_ROUTE = builtIn("deny", "model/other-route", "On a model's host only the inference routes are open.");
export const OWN_CREDENTIAL = builtIn(
  "deny",
  "model/own-credential",
  "With another's key, the model's host would hold the data for them.",
);
export const SIGN_IN_CLOSED = builtIn(
  "deny",
  "model/sign-in",
  "A new login would serve every workspace.",
  "to sign in, start the agent with --login",
);

/** No writes, no signatures, and no network but the run's own loopback. */
export function readOnly(policy: Policy): Policy {
  const reading: FileCursor = {
    child: () => reading,
    read: { ...READ_ONLY, effect: "allow" },
    write: READ_ONLY,
    hide: undefined,
    lend: READ_ONLY.rule,
    leadsTo: undefined,
  };
  const files = meetFiles(policy.files, { grants: [], places: () => "", at: () => reading }, boundWith());
  const decide = (): EndpointDecision => ({ ...READ_ONLY, inspect: true, model: false });
  const nothing = { ...listOpenings([]), expose: [], sockets: [], model: undefined };
  const network = { ...policy.network, ...nothing, decide, isCutOff: true };
  return { ...policy, files, network, secrets: [], signing: READ_ONLY };
}

export function serverNamed({ mcp }: Policy, name: string): Server {
  const server = mcp.find((one) => one.name === name);
  if (server) return server;
  const known = mcp.length > 0 ? `it has ${mcp.map((one) => one.name).join(", ")}` : "add one under [mcp.servers]";
  throw new CellwardError("invalid", `the policy has no server ${visible(JSON.stringify(name))}; ${known}`);
}

/** A hosted server's own grants in the place of the run's. One that a reload has removed can do nothing more. */
export function forServer(policy: Policy, server: Server, stage: "running" | "installing"): Policy {
  const current = policy.mcp.find(({ name }) => name === server.name);
  const env = { ...policy.env, pass: ["LANG", "LC_*", "TZ"], set: {} };
  const confined = { ...policy, ...(current ?? server)[stage], env, mcp: [] };
  return current ? confined : readOnly({ ...confined, network: { ...confined.network, loopback: false } });
}

export function endpointOf(text: string): HostAndPort & { path: string } {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const host = url && /^https?:$/.test(url.protocol) ? normalizeHost(url.hostname) : undefined;
  if (!url || !host) throw new CellwardError("invalid", "a model's URL must be http:// or https:// and a host");
  return { host, port: Number(url.port || (url.protocol === "https:" ? 443 : 80)), path: url.pathname };
}

type Purpose = "inference" | "sign-in" | NonNullable<EndpointDecision["login"]>;

/** Every request that a model's route is made of. Where two match, the earlier says what a request is for. */
export function routesOf({
  url,
  paths,
  urls = [],
  login,
}: ModelRoute): (EndpointPattern & HostAndPort & { purpose: Purpose })[] {
  const beneath = (base: string, route: string): EndpointPattern & HostAndPort => {
    const { host, port, path } = endpointOf(base);
    return { ...parseEndpoint(route.replace(" ", () => ` any${path}`)), host, port };
  };
  const whole = (text: string): EndpointPattern & HostAndPort => {
    const pattern = parseEndpoint(text);
    return { ...pattern, port: typeof pattern.port === "number" ? pattern.port : (pattern.schemePort ?? 443) };
  };
  const inference = paths.map((route) => beneath(url, route));
  const byPurpose: [Purpose, (EndpointPattern & HostAndPort)[]][] = login
    ? [
        ["token", [beneath(login.tokenUrl, "POST /")]],
        ["revoke", login.revokeUrl ? [beneath(login.revokeUrl, "POST /")] : []],
        ["sign-in", login.signInUrls.map(whole)],
        ["bearer", [...inference, ...login.urls.map(whole)]],
      ]
    : [["inference", [...inference, ...urls.map(whole)]]];
  return byPurpose.flatMap(([purpose, routes]) => routes.map((route) => ({ ...route, purpose })));
}

/** Opens the inference routes, closes the rest of their hosts, and makes the key a secret for the model alone. */
export function withModelRoute(policy: Policy, model: ModelRoute): Policy {
  const routes = routesOf(model);
  const find = endpointLookup(routes.map((pattern, value) => ({ pattern, reading: "exact", value })));
  const onModelHost = (facts: EndpointFacts): boolean =>
    routes.some(({ host, port }) => host === facts.host && port === (facts.port ?? port));
  const decideModel = (facts: EndpointFacts, purpose: Purpose | undefined): Decision => {
    if (facts.ownCredential) return OWN_CREDENTIAL;
    if (purpose === undefined) return OTHER_ROUTE;
    return purpose === "sign-in" && facts.method !== undefined && !model.signsIn ? SIGN_IN_CLOSED : INFERENCE;
  };
  const decide = (facts: EndpointFacts, ifOpened?: boolean): EndpointDecision => {
    if (!onModelHost(facts)) return policy.network.decide(facts, ifOpened);
    const purpose = routes[Math.min(...find(facts))]?.purpose;
    const isUnread = facts.scheme === "tcp" || facts.scheme === "ssh";
    const decision = isUnread ? OTHER_ROUTE : (policy.network.barsModel(facts) ?? decideModel(facts, purpose));
    const relays = decision === INFERENCE && facts.relay !== undefined;
    const [question] = relays ? sendingQuestions(facts, policy.network.lifted(facts), Infinity) : [];
    const login = purpose === "inference" || purpose === "sign-in" ? undefined : purpose;
    return { ...(question ?? decision), inspect: true, model: decision === INFERENCE && !relays, login };
  };

  const keyed = [endpointOf(model.url), ...routes.filter(({ purpose }) => purpose === "inference")];
  const { key, header, credentials = [] } = model;
  const usual = key ? [{ name: key, from: { kind: "env", name: key }, header: header?.toLowerCase() } as const] : [];
  const keys = [...usual, ...credentials].map((credential): Secret => ({
    ...credential,
    hosts: [...new Set(keyed.map(({ host }) => host))],
    isFor: (endpoint) => keyed.some(({ host, port }) => endpoint.host === host && endpoint.port === port),
    rule: INFERENCE.rule,
  }));
  const opened = routes.map(({ host, port }) => ({ host, port, explicit: port !== 80 && port !== 443 }));
  return {
    ...policy,
    network: { ...policy.network, ...listOpenings([...policy.network.opened, ...opened]), decide, model },
    secrets: [...policy.secrets.filter(({ name }) => !keys.some((one) => one.name === name)), ...keys],
  };
}
