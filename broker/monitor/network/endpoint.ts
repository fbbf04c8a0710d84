// From a name to an endpoint: one look-up, for an allowed name only, and a decision on the address that it gave.
import { decideAddress } from "../../../policy/decide/address-decision.js";
import { formatAuthority, isAddress, isLoopback, normalizeHost } from "../../../policy/decide/address.js";
import { callerProxyFor, type CallerProxy } from "../../../policy/decide/caller-proxy.js";
import { decideEndpoint } from "../../../policy/decide/endpoint.js";
import { builtIn, strictest, type Decision } from "../../../policy/model/decision.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import type { Policy } from "../../../policy/model/policy.js";
import { remembered } from "../../protocol/remembered.js";
import type { Cell } from "../context.js";
import type { Subject } from "../subject.js";
import { isReserved } from "./reserved-ports.js";

export type Destination = EndpointFacts & { readonly port: number };

/**
 * How an endpoint is reached: at one address, or by name through the company proxy. `resolvesTo` is the address that
 * the name has on this machine, and so most likely for the proxy too.
 */
export type Way = { readonly address: string } | { readonly proxy: URL; readonly resolvesTo?: string };

export interface EndpointRequest {
  readonly facts: Destination;
  /** Whether the cell sends something that a server would keep. */
  readonly writes: boolean;
  /** What is about to be sent, as far as it is known. An approval is bound to it. */
  readonly content?: { readonly sha256: string; readonly shown: string };
  /** Names the user's own logins that it is sent with. */
  readonly logins?: string;
  /** No rule opens the endpoint, and a person has already opened it for this request. */
  readonly isOpened?: boolean;
}

/** An endpoint, and the way to it. */
export interface Route {
  readonly facts: Destination;
  readonly way: Way;
  /** The address is that of the run's loopback, and not the host's. */
  readonly inRun?: boolean;
}

const OWN_PORT = builtIn("deny", "network/own-port", "Cellward itself listens there, and no policy opens that.");

/** Most requests name one of a few hosts, and parsing one is slow. */
const normalHosts = new Map<string, boolean>();

/** Rules match a host as text. Any other spelling could miss a rule, and still be looked up as the same host. */
export function isNormalHost(name: string): boolean {
  return remembered(normalHosts, name, () => normalizeHost(name) === name);
}

/** What the policy alone says before any look-up. verdict.ts adds a person's part. */
export function decideName(cell: Cell, { facts, writes }: EndpointRequest): Decision {
  const flow = cell.run.flows.decide(cell.policy, { kind: "network", ...facts }, writes);
  return strictest(decideEndpoint(cell.policy, facts), flow);
}

function skipsProxy(policy: Policy, host: string): boolean {
  // A proxy would take a name under `localhost` to its own loopback, past the check of addresses.
  return isLoopback(host) || host.endsWith(".localhost") || policy.network.direct(host);
}

/** The proxy of the caller's variables, where the policy names none. SSH and database clients ignore those variables. */
export function callersProxy(cell: Cell, facts: Destination): CallerProxy | undefined {
  const isUnreadTls = facts.scheme === "tcp" && !decideEndpoint(cell.policy, facts).inspect;
  const scheme = isUnreadTls ? "https" : facts.scheme;
  if (scheme !== "http" && scheme !== "https") return undefined;
  const proxy = callerProxyFor(cell.run.callerEnv, { ...facts, scheme });
  // The admin's ceiling rules this proxy out in the run's policy, which therefore decides for hosted servers too.
  return proxy && cell.policy.network.proxy === undefined && !skipsProxy(cell.run.policy, facts.host)
    ? proxy
    : undefined;
}

/** The way to a host that needs no look-up here. `proxy` is the caller's. */
export function knownWay(cell: Cell, host: string, proxy?: URL): Way | undefined {
  const named = cell.policy.network.proxy;
  if (named !== undefined && !skipsProxy(cell.policy, host)) return { proxy: new URL(named) };
  if (!isAddress(host)) return undefined;
  return proxy ? { proxy } : { address: host };
}

// The kernel takes an unspecified address to mean loopback.
export function isThisMachine(address = ""): boolean {
  return isLoopback(address) || address === "0.0.0.0" || address === "::";
}

/** `isOpened` is true where a person opens the endpoint. */
export function decideWay(cell: Cell, { host, port }: Destination, way: Way, isOpened = false): Decision | undefined {
  const address = "address" in way ? way.address : isAddress(host) ? host : way.resolvesTo;
  // A proxy on this machine reaches its loopback, whatever address the name has for the monitor.
  const isLocal = isThisMachine(address) || ("proxy" in way && isThisMachine(normalizeHost(way.proxy.hostname)));
  if (isLocal && isReserved(cell.run.folders, port)) return OWN_PORT;
  // They see an address only where the request names it. What a name leads to stays for the policy to decide.
  if (isOpened && isAddress(host)) return undefined;
  return address === undefined ? undefined : decideAddress(cell.policy.network, address, port);
}

export function describeEndpoint(facts: EndpointFacts, way?: Way): Subject {
  const { scheme, host, port, method, path = "" } = facts;
  const authority = formatAuthority(facts);
  const via = way && ("proxy" in way ? `the proxy ${way.proxy.host}` : way.address);
  const at = via === undefined || via === host ? "" : ` at ${via}`;
  const subject = { kind: "network", facts } as const;
  if (port === undefined) return { ...subject, verb: "look up", object: host };
  if (scheme === "tcp") return { ...subject, verb: "open an uninspected tunnel to", object: `${authority}${at}` };
  if (method === undefined) return { ...subject, verb: "connect to", object: authority };
  const verb = scheme === "ssh" ? "run" : "send";
  return { ...subject, verb, object: `${method} ${scheme}://${authority}${path}${at}` };
}
