// HTTP as a cell speaks it: to the proxy, or on a connection that already has a target.
import { isAscii } from "node:buffer";
import http, { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { Socket } from "node:net";
import { formatAuthority, parseAuthority } from "../../../policy/decide/address.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { NetworkError, RecordedRefusal } from "../../protocol/proxy/errors.js";
import { meantAt, type Egress, type Target } from "../egress.js";
import { explained } from "../monitor.js";
import type { Network } from "../network.js";
import { DEFAULT_PORTS, sendHttp, type HttpRequest, type Origin } from "./send.js";

/** Where a request arrived: at the proxy, which can also start connections, or on one that has a target. */
type Entrance =
  | { serveConnection(egress: Egress, client: Socket, target: Target, closed: AbortSignal): Promise<void> }
  | (Target & Pick<Origin, "scheme">);
type Incoming = IncomingMessage | Http2ServerRequest;

function hasBody(request: Incoming): boolean {
  if ("stream" in request) return !request.stream.endAfterHeaders;
  return request.headers["transfer-encoding"] !== undefined || Number(request.headers["content-length"]) > 0;
}

/** curl sends a query as it was typed. Servers read both forms alike. `text` has one character a byte. */
function percentEncoded(text: string): string {
  return text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** Node's parser refuses a URL that is not ASCII, and can be handed a changed one only before it has started. */
function withAsciiUrl(first: Buffer): Buffer {
  const lineEnd = first.indexOf("\n");
  const line = first.subarray(0, lineEnd < 0 ? first.length : lineEnd);
  if (isAscii(line)) return first;
  return Buffer.concat([Buffer.from(percentEncoded(line.toString("latin1"))), first.subarray(line.length)]);
}

/** The connection's target, the URL and the Host header must all name the same host and port. */
async function parseRequest(egress: Egress, entrance: Entrance, request: Incoming): Promise<HttpRequest> {
  const { headers, method = "" } = request;
  const url = percentEncoded(request.url ?? "");
  const [, protocol, inUrl, rest = url] = /^(https?|wss?):\/\/([^/?]*)(.*)$/i.exec(url) ?? [];
  const target = "scheme" in entrance ? entrance : undefined;
  const scheme = target?.scheme ?? (/^(https|wss)$/i.test(protocol ?? "") ? "https" : "http");
  const written = [inUrl, headers[":authority"] as string | undefined, headers.host].filter(
    (name) => name !== undefined,
  );
  const names = written.map((text) => {
    if (egress.lastAuthority?.text !== text) egress.lastAuthority = { text, parsed: parseAuthority(text) };
    const { parsed } = egress.lastAuthority;
    return parsed && { ...parsed, host: meantAt(target, parsed.host, text) };
  });
  const host = target?.host ?? names[0]?.host;
  const port = target?.port ?? names[0]?.port ?? DEFAULT_PORTS[scheme];
  if (host === undefined || names.some((name) => name?.host !== host || (name.port ?? port) !== port)) {
    const object = target?.host === undefined ? (written[0] ?? "(unnamed)") : formatAuthority(target as Origin);
    const reason = `The request does not name this one host plainly (${written.join(", ")}).`;
    return egress.network.refuseAmbiguous(object, reason);
  }
  return {
    origin: { scheme, host, port },
    method,
    target: inUrl === undefined || rest.startsWith("/") ? rest : `/${rest}`,
    headers: { ...headers, host: written[0] },
    body: hasBody(request) ? request : undefined,
    http2: "stream" in request,
  };
}

function errorReply(network: Network, error: unknown): { status: number; headers: IncomingHttpHeaders; text: string } {
  const text = `cellward: ${network.run.scanner.scrub(messageOf(error))}\n`;
  return {
    status: error instanceof RecordedRefusal ? 403 : error instanceof NetworkError ? error.status : 502,
    headers: {
      "content-type": "text/plain; charset=utf-8",
      "content-length": String(Buffer.byteLength(text)),
      "x-cellward-error": error instanceof CellwardError ? error.code : "unavailable",
    },
    text,
  };
}

/** Closing a connection on which the client still sends would reset it, and the client might never read the answer. */
function linger(request: IncomingMessage, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    request
      .unpipe()
      .resume()
      .once("close", () => {
        clearTimeout(timer);
        resolve();
      });
  });
}

async function forward(
  egress: Egress,
  entrance: Entrance,
  request: Incoming,
  response: ServerResponse | Http2ServerResponse,
): Promise<void> {
  const { requestsPerCell } = egress.network.limits;
  const gone = new AbortController();
  const to = response as ServerResponse;
  const abort = (): void => gone.abort();
  // A pipelined request that still waits for its turn hears of the connection's end only from the socket.
  const socket = ("stream" in request ? request.stream : request.socket).setMaxListeners(0).once("close", abort);
  try {
    // One connection can carry many requests at once, and each may need a connection to the server.
    if (++egress.requests > requestsPerCell)
      throw new NetworkError(503, `more than ${requestsPerCell} requests are open`);
    const reply = await sendHttp(egress.upstream, await parseRequest(egress, entrance, request), gone.signal);
    to.writeHead(reply.status, reply.headers);
    // A reply of unknown length may be a stream of events, whose first is far off.
    if (reply.headers["content-length"] === undefined && reply.body.readableLength === 0 && !("stream" in response))
      to.flushHeaders();
    // A short reply is here whole, and needs no pipe.
    if ("complete" in reply.body && reply.body.complete)
      for (let chunk: unknown; (chunk = reply.body.read()) !== null;) to.write(chunk);
    else
      await new Promise((resolve, reject) =>
        reply.body.once("end", resolve).on("error", reject).pipe(to, { end: false }),
      );
    const trailers =
      "grpc-status" in reply.headers ? { "grpc-status": reply.headers["grpc-status"] } : reply.trailers();
    to.addTrailers(trailers);
    to.end();
  } catch (caught) {
    if (gone.signal.aborted) return;
    gone.abort();
    const error = await explained(caught);
    if (to.headersSent) {
      egress.network.report(error instanceof CellwardError ? error : new NetworkError(502, "a reply broke off", error));
      to.destroy(error as Error);
      return;
    }
    const { status, headers, text } = errorReply(egress.network, error);
    to.writeHead(status, headers).write(text);
    if (!("stream" in request) && !request.complete) await linger(request, egress.network.limits.lingerMs);
    to.end();
  } finally {
    egress.requests--;
    socket.off("close", abort);
    // After an early answer the rest of the body is thrown away, so that a client which still sends gets to read it.
    if (hasBody(request) && !request.readableEnded) {
      abort();
      request.unpipe().resume();
    }
  }
}

/** For a connection that the HTTP parser has let go of. */
function writeHead(client: Socket, status: number, headers: IncomingHttpHeaders): void {
  const lines = Object.entries(headers).flatMap(([name, value]) =>
    [value].flat().map((each) => `${name}: ${each}\r\n`),
  );
  client.write(`HTTP/1.1 ${status} ${http.STATUS_CODES[status] ?? ""}\r\n${lines.join("")}\r\n`, "latin1");
}

function endWith(network: Network, client: Socket, error: unknown): void {
  const { status, headers, text } = errorReply(network, error);
  writeHead(client, status, { ...headers, connection: "close" });
  client.end(text).resume();
}

/** CONNECT, or the start of a WebSocket. */
async function takeOver(egress: Egress, entrance: Entrance, request: IncomingMessage, client: Socket): Promise<void> {
  const { network } = egress;
  const closed = new AbortController();
  client.once("close", () => closed.abort());
  let carry: () => Promise<void>;
  try {
    if (request.method === "CONNECT") {
      const spelled = request.url ?? "";
      const { host, port } = parseAuthority(spelled) ?? {};
      if (host === undefined || port === undefined || "scheme" in entrance)
        return await network.refuseAmbiguous(spelled, "CONNECT goes to the proxy, and names a host and a port.");
      await network.admit({ host, port }, spelled);
      writeHead(client, 200, {});
      carry = () => entrance.serveConnection(egress, client, { host, port }, closed.signal);
    } else {
      const { joinWebSocket } = await import("./websocket.js");
      const asked = { ...(await parseRequest(egress, entrance, request)), webSocket: true };
      const reply = await sendHttp(egress.upstream, asked, closed.signal);
      const upgraded = reply.status === 101;
      writeHead(client, reply.status, {
        ...reply.headers,
        ...(upgraded ? { connection: "Upgrade", upgrade: "websocket" } : { connection: "close" }),
      });
      carry = upgraded
        ? () => joinWebSocket(network, client, reply, closed.signal)
        : async () => {
            reply.body.on("error", () => client.destroy()).pipe(client.resume());
          };
    }
  } catch (error) {
    return endWith(network, client, await explained(error));
  }
  await carry();
}

/** Node would hand over the connection for any upgrade. Others, such as to h2c, are plain requests here. */
class Request extends http.IncomingMessage {
  declare wantsUpgrade: boolean;

  get upgrade(): boolean {
    const webSocket = this.method === "GET" && this.wantsUpgrade && this.headers.upgrade?.toLowerCase() === "websocket";
    return this.method === "CONNECT" || webSocket;
  }

  set upgrade(wanted: boolean) {
    this.wantsUpgrade = wanted;
  }
}

export function serveHttp(egress: Egress, client: Socket, entrance: Entrance): void {
  const { headerBytes, clientIdleMs } = egress.network.limits;
  const fail = (error: unknown): void => {
    egress.network.report(error);
    client.destroy();
  };
  const options = { IncomingMessage: Request, maxHeaderSize: headerBytes, keepAliveTimeout: clientIdleMs };
  let unanswered = 0;
  let reused = false;
  const server = http.createServer(options, (request, response) => {
    unanswered++;
    reused = true;
    forward(egress, entrance, request, response)
      .catch(fail)
      .finally(() => unanswered--);
  });
  for (const event of ["connect", "upgrade"])
    server.on(event, (request: IncomingMessage, _socket: unknown, head: Buffer) => {
      client.setTimeout(0).unshift(head);
      takeOver(egress, entrance, request, client).catch(fail);
    });
  server.once("request", () => client.setTimeout(0));
  server.on("clientError", (error: NodeJS.ErrnoException) => {
    const badUrl = error.code === "HPE_INVALID_URL";
    // An answer now would land in the middle of an earlier request's reply.
    const canAnswer = error.code?.startsWith("HPE_") && client.writable && unanswered === 0;
    // When a reused connection closes with no answer, the client repeats its request on a new one (RFC 9112, 9.3.1).
    // There the URL can be encoded.
    if (!canAnswer || (badUrl && reused)) {
      client.destroy();
      return;
    }
    const remedy = badUrl ? "; percent-encode what is not ASCII" : "";
    endWith(egress.network, client, new NetworkError(400, `the request is not valid HTTP (${error.message})${remedy}`));
  });

  const hangUp = (): unknown => client.destroy();
  client.setTimeout(clientIdleMs).once("timeout", hangUp).once("end", hangUp);
  client.once("data", (first: Buffer) => {
    client.pause().off("timeout", hangUp).off("end", hangUp).unshift(withAsciiUrl(first));
    server.emit("connection", client);
    client.resume();
  });
  client.resume();
}

export async function serveHttp2(egress: Egress, client: Socket, entrance: Entrance): Promise<void> {
  const { createServer } = await import("node:http2");
  const server = createServer({ settings: { maxConcurrentStreams: 100 } }, (request, response) => {
    forward(egress, entrance, request, response).catch(() => client.destroy());
  });
  server.emit("connection", client);
}
