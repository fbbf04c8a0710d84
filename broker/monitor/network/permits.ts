// What the proxy needs in order to carry one request: the endpoint's profile, a permit, a connection, a certificate.
import { isLoopback } from "../../../policy/decide/address.js";
import { decideEndpoint, GROUP_WRITE } from "../../../policy/decide/endpoint.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import type { Endpoint, Permit, Placeholder, Profile, Reach, Requests } from "../../protocol/proxy/messages.js";
import type { Authorized } from "../authorized.js";
import { LOGIN_HEADER } from "../secrets/login/held-login.js";
import type { CellNetwork } from "./cell-network.js";
import { connectRoute } from "./connect.js";
import { isThisMachine, type EndpointRequest, type Route } from "./endpoint.js";
import { connectInRun, isRunsServer } from "./loopback/fetch-route.js";
import { chunkCheck } from "./open-stream.js";
import { reach } from "./reach.js";
import type { PermittedLogins } from "./with-logins.js";

export function profileOf(network: CellNetwork, { facts, login }: { facts: Endpoint; login?: string }): Profile {
  const { policy, run, survey } = network.cell;
  const { effect, inspect, model, login: loginRoute } = decideEndpoint(policy, facts);
  const placeholders = (): Placeholder[] => [
    ...run.secrets.placeholdersOf(policy),
    ...(loginRoute === "bearer" ? [LOGIN_HEADER] : []),
  ];
  // A tool whose settings are masked logs in with the stand-in. That is no leak, and without it a public package loads.
  const dropsLogin = login !== undefined && survey.hidden.isMaskedLogin(facts.host, login);
  if (dropsLogin)
    network.tellOnce(`requests to ${facts.host} go without their login, which is hidden; see [secrets] to grant it`);
  const answer = effect === "deny" ? network.answerFor(facts) : undefined;
  return {
    isDenied: effect === "deny" && !answer && !isRunsServer(network, facts),
    asks: answer === "unasked" || answer === "no",
    inspect,
    model: model ? { placeholders: placeholders(), login: loginRoute } : undefined,
    dropsLogin,
  };
}

/** Gives no permit for a request that was not scanned as the policy now demands. */
export async function permit(
  network: CellNetwork,
  { facts, writes, scannedAs, streams, content, carried = [] }: Omit<Reach, "network">,
  signal: AbortSignal,
): Promise<{ permit?: Permit }> {
  const { cell } = network;
  // As for the profile: what the scan has found does not change where the request is going.
  const { model, login } = decideEndpoint(cell.policy, { ...facts, relay: undefined, ownCredential: undefined });
  const isScanned = scannedAs === (model ? "model-request" : "egress");
  // Nor is it shown in a question.
  if (!isScanned && (decideEndpoint(cell.policy, facts).effect !== "deny" || network.answerFor(facts))) return {};

  const request: EndpointRequest = { facts, writes, content };
  const stream = streams ? { check: chunkCheck(network, request) } : undefined;
  const grant = (route: Authorized<Route>, logins?: PermittedLogins): Permit | undefined => {
    // It was to be refused, and a reload has allowed it meanwhile.
    if (!isScanned) return undefined;
    signal.throwIfAborted();
    const { way } = route;
    const secure = facts.scheme === "https";
    // Over plain HTTP the company proxy would see a secret.
    const takesSecrets = facts.scheme !== "tcp" && (secure || "address" in way);
    const { secrets } = cell.run;
    const takesToken = login === "bearer" && (secure || isLoopback(facts.host));
    const token = takesToken ? (secrets.loginOf(cell.policy)?.credentials() ?? []) : [];
    const credentials =
      takesSecrets && !route.inRun
        ? [...secrets.forEndpoint(cell.policy, { ...facts, secure }), ...token, ...(logins?.credentials ?? [])]
        : [];
    if (
      credentials.length > 0 &&
      "address" in way &&
      isThisMachine(way.address) &&
      cell.run.loopback.isExposedAt(facts.port)
    )
      throw new NetworkError(
        502,
        `port ${facts.port} is exposed and leads back into a cell, so no secret can go there`,
      );
    return {
      credentials,
      withheld: logins?.withheld,
      // No added rule answers that question.
      isApprovedWrite: writes && decideEndpoint(cell.policy, facts).asking?.includes(GROUP_WRITE.rule),
      knowsLogin: secrets.usersLogins.wasSentTo(facts),
      ticket: network.tickets.issue(cell.policy.version, { route, stream }),
      ...("address" in way ? { address: way.address } : { proxy: way.proxy.href }),
    };
  };
  // A model's route takes the agent's own key and no other.
  const own = model ? [] : carried.filter(({ placeholder }) => cell.run.secrets.usersLogins.has(placeholder));
  if (own.length === 0) return { permit: await reach(network, request, grant, signal) };
  const { reachWithLogins } = await import("./with-logins.js");
  return { permit: await reachWithLogins(network, request, own, grant, signal) };
}

export async function connect(network: CellNetwork, ticket: number): Promise<Requests["connect"][1]> {
  const { cell, tickets, limits } = network;
  await cell.run.quarantine.passage();
  const route = tickets.spend(ticket, cell.policy.version);
  if (!route) throw new NetworkError(503, "the request's permit has expired, or the policy changed; repeat it");
  return { descriptors: [await (route.inRun ? connectInRun(cell.run, route) : connectRoute(route, limits.connectMs))] };
}

/** Settles when a chunk may leave. */
export async function pass(
  { cell, tickets }: CellNetwork,
  { ticket, bytes }: { ticket?: number; bytes: number },
  signal: () => AbortSignal,
): Promise<undefined> {
  await (ticket === undefined ? cell.run.quarantine.passage() : tickets.stream(ticket).check(bytes, signal));
}

/** A closed host gets one too, so that its client can be shown the refusal. */
export async function certificateFor({ authority }: CellNetwork, host: string): Promise<Requests["certificate"][1]> {
  if (authority === undefined) throw new NetworkError(502, "this cell has no network");
  const { issue } = await import("./certificates.js");
  return issue(authority, host);
}
