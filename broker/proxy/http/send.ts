// One HTTP request of a cell: scanned as the cell wrote it, decided, given its credential, and answered without it.
import type { IncomingHttpHeaders } from "node:http";
import { Readable } from "node:stream";
import { formatAuthority, normalizeTarget } from "../../../policy/decide/address.js";
import { USERS_LOGIN_LIMITS } from "../../protocol/limits.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import type { Endpoint, Profile } from "../../protocol/proxy/messages.js";
import type { Sink } from "../../protocol/proxy/witness.js";
import { remembered } from "../../protocol/remembered.js";
import { basicPair, foreignCredentialIn, inject, placeholdersIn } from "../credentials/credentials.js";
import { exchangeTokens, withPlainPlaceholder } from "../credentials/login.js";
import { echoCleaner, type ReplyCleaner } from "../credentials/reply-cleaners.js";
import { unreadableFormatIn } from "../detector/unreadable-formats.js";
import { policyChanged, type ChunkCheck, type Route } from "../network.js";
import { decoded, filtering, through } from "./body.js";
import { endToEnd, isConversational, mapValues, publishes } from "./headers.js";
import { uploadsIn } from "./lfs-batch.js";
import { isLfsBatch, onlyReads } from "./only-reads.js";
import { checkBody, type CheckedBody } from "./request-body.js";
import type { Outgoing, Reply, Upstream } from "./upstream.js";
import { vendorFetchIn } from "./vendor-fetches.js";

export interface Origin {
  readonly scheme: "http" | "https";
  readonly host: string;
  readonly port: number;
}

export interface HttpRequest {
  readonly origin: Origin;
  readonly method: string;
  /** The path and the query. */
  readonly target: string;
  readonly headers: IncomingHttpHeaders;
  readonly body?: Readable;
  readonly http2?: boolean;
  readonly webSocket?: boolean;
}

/** A reply, and what a WebSocket needs to go on checking its messages. */
export interface Exchange extends Reply {
  readonly facts: Endpoint;
  readonly sink: Sink;
  readonly check: ChunkCheck;
  readonly cleaner: ReplyCleaner | undefined;
}

/** A request that the monitor has permitted. */
interface Permitted {
  readonly route: Route;
  readonly sink: Sink;
  readonly headers: IncomingHttpHeaders;
  readonly body: CheckedBody | undefined;
}

const NO_BODY = new Uint8Array();

export const DEFAULT_PORTS = { http: 80, https: 443 } as const;

export async function sendHttp(upstream: Upstream, request: HttpRequest, signal: AbortSignal): Promise<Exchange> {
  const { network, profiles } = upstream;
  const { origin, method } = request;
  const name = formatAuthority(origin);
  const target = normalizeTarget(request.target);
  if (!target) return network.refuseAmbiguous(name + request.target, "Servers disagree about what this path means.");
  // HTTP/2 lets a method through in any case, and the HTTP/1.1 client would change it after the decision.
  if (!/^[A-Z-]+$/.test(method)) return network.refuseAmbiguous(name, "The method is not in capital letters.");
  const path = target.path + target.query;
  const facts: Endpoint = { ...origin, method, path, publishes: publishes(method, path, request.headers) };

  // A request with no body goes by the origin's last profile, which saves a call. The monitor notices if that is wrong.
  const { authorization } = request.headers;
  const key = `${origin.scheme} ${name} ${authorization}`;
  const last = request.body ? undefined : profiles.get(key);
  const quick = last && (await sendAs(upstream, request, facts, last, signal));
  if (quick) return quick;

  profiles.delete(key);
  const login = authorization === undefined ? undefined : (basicPair(authorization) ?? authorization);
  const profile = await network.ask("profile", { facts, login }, signal);
  if (!profile.isDenied && !profile.model) remembered(profiles, key, () => profile);
  const exchange = await sendAs(upstream, request, facts, profile, signal);
  if (!exchange) throw policyChanged();
  return exchange;
}

/** Undefined if `profile` is out of date. Nothing has been sent then. */
async function sendAs(
  upstream: Upstream,
  request: HttpRequest,
  plain: Endpoint,
  { isDenied, model, dropsLogin }: Profile,
  signal: AbortSignal,
): Promise<Exchange | undefined> {
  const { network } = upstream;
  const { scanner } = network.run;
  const { origin, method, body: source, webSocket = false } = request;
  const path = plain.path ?? "/";
  const headers = endToEnd(request.headers);
  if (dropsLogin) delete headers.authorization;
  if (model?.login && headers.authorization) headers.authorization = withPlainPlaceholder(headers.authorization);
  const pairs = Object.entries(headers).map(([key, value]): [string, string] => [key, String(value)]);
  const isForeign = model && foreignCredentialIn(model.placeholders, pairs, path) !== undefined;
  let facts: Endpoint = isForeign ? { ...plain, ownCredential: true } : plain;
  const writes = source !== undefined || webSocket || !["GET", "HEAD", "OPTIONS"].includes(method);
  if (isDenied) {
    // This only puts the refusal on record. A request that was not scanned never gets a permit.
    // The monitor's own scrubber cannot look into compressed data, so the path is scrubbed here for the log.
    await network.reach({ facts: { ...facts, path: `/${scanner.scrub(path.slice(1))}` }, writes }, signal);
    return undefined;
  }

  const scannedAs = model ? "model-request" : "egress";
  const sink = network.sink(formatAuthority(origin), "body", scannedAs);
  const checkHead = (): void => {
    scanner.checkName({ ...sink, part: "url" }, `${request.headers.host ?? origin.host}${request.target}`);
    scanner.checkName({ ...sink, part: "headers" }, `${method}\n${pairs.map((pair) => pair.join(": ")).join("\n")}`);
  };
  const { watchedCount } = scanner;
  checkHead();

  using body = source && (await checkBody(network, source, headers, sink));
  if ((model?.login === "token" || model?.login === "revoke") && !isForeign) {
    const send = sendLoginStep.bind(undefined, upstream, request);
    const reply = await exchangeTokens(network, { endpoint: model.login, headers, body: body?.known ?? NO_BODY, send });
    return { ...reply, facts, sink, check: network.chunkCheck(), cleaner: undefined };
  }
  const relay = model && body ? vendorFetchIn(path, body.known) : undefined;
  const unreadable = !model && body ? unreadableFormatIn(body.known) : undefined;
  if (body) facts = { ...facts, uploadBytes: body.size, relay, unreadable };
  if (body?.isStreamed === false && onlyReads(method, path, headers, body.known)) facts = { ...facts, onlyReads: true };
  if (body?.isStreamed === false && upstream.lfsUploads.take(facts, body.known))
    facts = { ...facts, isAnnounced: true };
  const carried = pairs.flatMap((pair) => placeholdersIn(...pair)).slice(0, USERS_LOGIN_LIMITS.perRequest);
  const route = await network.reach(
    {
      facts,
      writes: writes && (!model || relay !== undefined),
      scannedAs,
      streams: webSocket || body?.isStreamed,
      content: body?.known,
      carried: carried.length > 0 ? carried : undefined,
    },
    signal,
  );
  if (!route) return undefined;
  if (webSocket) network.releaseOn(signal, route.ticket);
  try {
    // New values come by the same channel as the permit, and may have arrived only after the scan.
    if (scanner.watchedCount !== watchedCount) {
      checkHead();
      if (body?.isStreamed === false) scanner.requireClean(sink, body.known);
    }
    return await exchange(upstream, request, { route, sink, headers, body }, signal);
  } catch (error) {
    if (body?.isStreamed) network.release(route.ticket);
    throw error;
  }
}

/** The monitor has named `url`, so the cell chooses neither the scheme nor a query. No question shows the body. */
async function sendLoginStep(
  upstream: Upstream,
  request: HttpRequest,
  url: URL,
  headers: IncomingHttpHeaders,
  body: Buffer,
  signal: AbortSignal,
): Promise<Reply> {
  const { network } = upstream;
  const origin = { ...request.origin, scheme: url.protocol === "https:" ? "https" : "http" } as const;
  const facts = { ...origin, method: "POST", path: url.pathname };
  const route = await network.reach({ facts, writes: false, scannedAs: "model-request" }, signal);
  if (!route) throw policyChanged();
  const outgoing: Outgoing = {
    method: facts.method,
    path: facts.path,
    headers: { ...headers, host: hostHeader(origin, request.headers.host) },
    body,
    http2: request.http2 === true,
    idleMs: network.limits.serverIdleMs,
  };
  return upstream.send(route, outgoing, signal);
}

async function exchange(
  upstream: Upstream,
  request: HttpRequest,
  { route, sink, headers, body }: Permitted,
  signal: AbortSignal,
): Promise<Exchange> {
  const { network } = upstream;
  const { cleaners } = network.run;
  const { facts, credentials, withheld, ticket } = route;
  const isModel = sink.kind === "model-request";
  const hasSecrets = credentials.length > 0;
  // A company proxy answers plain HTTP itself at times, and its error page or its reply to TRACE may quote the login.
  const quotesLogin = route.proxy !== undefined && facts.scheme === "http";
  const ofSecrets = hasSecrets || route.knowsLogin ? cleaners.ofServers : undefined;
  const cleaner = quotesLogin ? cleaners.ofCompanyProxy(new URL(route.proxy)) : ofSecrets;
  const check = network.chunkCheck(ticket, signal);
  const kept = withheld ? without(withheld.placeholders, headers) : headers;
  const isBatch = route.isApprovedWrite && isLfsBatch(facts.path ?? "") && body?.isStreamed === false;
  const batch = isBatch ? uploadsIn(body.known) : undefined;
  const outgoing: Outgoing = {
    method: request.method,
    path: facts.path ?? "/",
    headers: {
      host: hostHeader(request.origin, request.headers.host),
      ...(hasSecrets ? mapValues(kept, (key, value) => inject(credentials, key, value)) : kept),
      ...((cleaner ?? batch) && { "accept-encoding": "identity" }),
      ...(request.webSocket && { connection: "Upgrade", upgrade: "websocket" }),
    },
    body: body?.open(check, () => network.release(ticket)),
    http2: request.http2 === true,
    idleMs: isModel ? network.limits.modelIdleMs : network.limits.serverIdleMs,
  };
  // A server that fails, or answers early, leaves the rest of a streamed body unread.
  if (outgoing.body instanceof Readable) {
    const stream = outgoing.body;
    const abandon = (): unknown => stream.destroy();
    signal.addEventListener("abort", abandon, { once: true });
    stream.once("close", () => signal.removeEventListener("abort", abandon));
  }
  let reply = await upstream.send(route, outgoing, signal);
  if (withheld && reply.status === 401) {
    // The client would blame its login, and some would ask for another.
    reply.body.destroy();
    throw new NetworkError(403, withheld.reason);
  }
  // Some servers hand the login back in a batch's reply, for the client to send with each object.
  const [sent = "", written = ""] = [outgoing.headers.authorization, headers.authorization];
  if (sent !== written && isLfsBatch(outgoing.path) && basicPair(sent) !== undefined)
    reply = cleanReply(reply, request.method, echoCleaner(sent, written));
  if (batch && reply.status === 200) reply = { ...reply, body: upstream.lfsUploads.noteReply(batch, reply.body) };
  // An error comes from the server, not from the model, and may quote the key.
  const isFromModel = isModel && hasSecrets && reply.status === 200;
  const cleaned = cleanReply(reply, request.method, isFromModel ? cleaners.ofModels : cleaner);
  return { ...cleaned, facts, sink, check, cleaner };
}

/** With a placeholder for a login, a server would refuse even what is public. */
function without(placeholders: readonly string[], headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const holdsNone = ([name, value]: [string, unknown]): boolean =>
    placeholdersIn(name, String(value)).every(({ placeholder }) => !placeholders.includes(placeholder));
  return Object.fromEntries(Object.entries(headers).filter(holdsNone));
}

/** Rebuilt from what was decided. Only `localhost` keeps its spelling, since local servers often require it. */
function hostHeader({ scheme, host, port }: Origin, written = ""): string {
  const name = /^localhost(:|$)/.test(written) && (host === "127.0.0.1" || host === "::1") ? "localhost" : host;
  return formatAuthority({ host: name, port: port === DEFAULT_PORTS[scheme] ? undefined : port });
}

/** Any reply from a secret's host may hold the secret, also one to a request that did not carry it. */
function cleanReply(reply: Reply, method: string, cleaner: ReplyCleaner | undefined): Reply {
  const headers = endToEnd(reply.headers);
  if (!cleaner) return { ...reply, headers };
  const clean = (fields: IncomingHttpHeaders): IncomingHttpHeaders =>
    mapValues(fields, (_name, value) => cleaner.clean(value));
  if (method === "HEAD" || [101, 204, 304].includes(reply.status)) return { ...reply, headers: clean(headers) };
  const { "content-encoding": _coding, "content-length": _length, ...kept } = headers;
  return {
    status: reply.status,
    headers: clean(kept),
    body: through(
      decoded(reply.body, headers, 502) ?? reply.body,
      filtering(cleaner.stream({ hold: !isConversational(headers) })),
    ),
    trailers: () => clean(reply.trailers()),
  };
}
