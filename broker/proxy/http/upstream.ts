// Carries one checked HTTP request to its route, over connections that are kept for the next.
import http, { type IncomingHttpHeaders, type OutgoingHttpHeaders } from "node:http";
import type { ClientHttp2Session } from "node:http2";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { formatAuthority } from "../../../policy/decide/address.js";
import { CellwardError } from "../../protocol/errors.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import type { Profile } from "../../protocol/proxy/messages.js";
import { remembered } from "../../protocol/remembered.js";
import type { Network, Route } from "../network.js";
import { Dialer, proxyHeaders } from "../tls/dial.js";
import { LfsUploads } from "./lfs-uploads.js";

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders & { host: string };
  readonly body: Uint8Array | Readable | undefined;
  readonly http2: boolean;
  readonly idleMs: number;
}

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** After status 101, the connection itself. */
  readonly body: Readable;
  /** Known once the body has ended. */
  trailers(): IncomingHttpHeaders;
}

const NO_COMMON_PROTOCOL = "ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL";

function codeOf(error: unknown): unknown {
  return error instanceof Error ? ("cause" in error ? codeOf(error.cause) : "code" in error && error.code) : undefined;
}

function write(body: Outgoing["body"], to: Writable): void {
  if (body === undefined || body instanceof Uint8Array) to.end(body);
  else if (body.errored) to.destroy(body.errored);
  else body.once("error", (error) => to.destroy(error)).pipe(to);
}

export class Upstream {
  readonly dialer: Dialer;
  /** The last profile of each origin that is open and no model. */
  readonly profiles = new Map<string, Profile>();
  readonly lfsUploads = new LfsUploads();
  readonly #pools = new Map<string, http.Agent>();
  readonly #sessions = new Map<string, Promise<ClientHttp2Session | undefined>>();

  constructor(readonly network: Network) {
    this.dialer = new Dialer(network);
  }

  /** Speaks the client's version of HTTP, and the other where the server has only that. */
  async send(route: Route, request: Outgoing, signal: AbortSignal): Promise<Reply> {
    const { facts } = route;
    const key = `${facts.scheme} ${facts.host} ${facts.port} ${route.address ?? route.proxy}`;
    try {
      if (!request.http2 && !this.#sessions.has(key)) {
        try {
          return await this.#sendHttp1(key, route, request, signal);
        } catch (error) {
          if (codeOf(error) !== NO_COMMON_PROTOCOL) throw error;
        }
      }
      const session = request.headers.upgrade ? undefined : await this.#session(key, route);
      return await (session
        ? this.#sendHttp2(session, route, request, signal)
        : this.#sendHttp1(key, route, request, signal));
    } catch (error) {
      throw error instanceof CellwardError
        ? error
        : new NetworkError(502, `no reply from ${formatAuthority(facts)}`, error);
    }
  }

  /** A new connection spends the ticket of the request that needs it. Node passes that request's options on. */
  #makePool(): http.Agent {
    const pool = new http.Agent({ keepAlive: true, timeout: this.network.limits.pooledIdleMs });
    const createConnection = ({ route }: { route: Route }, done: (error: unknown, socket?: Socket) => void): void => {
      const isSecure = route.facts.scheme === "https";
      const connecting = isSecure ? this.dialer.secure(route, ["http/1.1"]) : this.dialer.firstHop(route);
      connecting.then((socket) => done(null, socket), done);
    };
    return Object.assign(pool, { createConnection });
  }

  #sendHttp1(key: string, route: Route, request: Outgoing, signal: AbortSignal): Promise<Reply> {
    const agent = remembered(this.#pools, key, () => this.#makePool());
    const viaProxy = route.proxy !== undefined && route.facts.scheme === "http" ? new URL(route.proxy) : undefined;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const options: http.RequestOptions & { route: Route } = {
        agent,
        route,
        method: request.method,
        path: viaProxy ? `http://${request.headers.host}${request.path}` : request.path,
        headers: viaProxy ? { ...request.headers, ...proxyHeaders(viaProxy) } : request.headers,
        maxHeaderSize: this.network.limits.headerBytes,
      };
      const sent = http.request(options);
      // Node's own option for a signal costs a tenth of a short request.
      const abort = (): unknown => sent.destroy(new Error("the request was withdrawn"));
      signal.addEventListener("abort", abort);
      sent.once("close", () => signal.removeEventListener("abort", abort));
      let reply: http.IncomingMessage | undefined;
      const answer = (message: http.IncomingMessage, body: Readable): void =>
        resolve({
          status: message.statusCode ?? 502,
          headers: message.headers,
          body,
          trailers: () => message.trailers,
        });
      sent.setTimeout(request.idleMs, () => (reply ?? sent).destroy(silence(route, request)));
      sent.on("response", (message) => answer((reply = message), message));
      if (request.headers.upgrade)
        sent.on("upgrade", (message, socket, head) => {
          socket.setTimeout(0).unshift(head);
          answer(message, socket);
        });
      sent.on("error", (error) => {
        // A server may close an idle connection just as it is used again. Only a read is safe to repeat.
        const stale = sent.reusedSocket && !reply && codeOf(error) === "ECONNRESET";
        if (stale && request.method === "GET" && !request.body) resolve(this.#sendHttp1(key, route, request, signal));
        else reject(error);
      });
      sent.once("socket", () => write(request.body, sent));
    });
  }

  #session(key: string, route: Route): Promise<ClientHttp2Session | undefined> {
    const forget = (): unknown => this.#sessions.delete(key);
    const open = async (): Promise<ClientHttp2Session | undefined> => {
      const { connect } = await import("node:http2");
      const secure = route.facts.scheme === "https" ? await this.dialer.secure(route, ["h2", "http/1.1"]) : undefined;
      if (secure && secure.alpnProtocol !== "h2") {
        secure.destroy();
        return undefined;
      }
      const socket = secure ?? (await this.dialer.stream(route));
      const session = connect(`${route.facts.scheme}://${formatAuthority(route.facts)}`, {
        createConnection: () => socket,
        settings: { enablePush: false },
      });
      session.setTimeout(this.network.limits.pooledIdleMs, () => {
        forget();
        session.close();
      });
      return this.network.own(session).once("close", forget).once("goaway", forget);
    };
    return remembered(this.#sessions, key, () => {
      const opening = open();
      opening.catch(forget);
      return opening;
    });
  }

  #sendHttp2(session: ClientHttp2Session, route: Route, request: Outgoing, signal: AbortSignal): Promise<Reply> {
    const { host, "transfer-encoding": _framing, ...headers } = request.headers;
    const pseudo = { ":method": request.method, ":path": request.path, ":authority": host };
    return new Promise((resolve, reject) => {
      const stream = session.request({ ...pseudo, ...headers }, { endStream: request.body === undefined, signal });
      let trailers: IncomingHttpHeaders = {};
      stream.setTimeout(request.idleMs, () => stream.destroy(silence(route, request)));
      stream.on("error", reject).once("close", () => reject(new Error("the server closed the stream")));
      stream.once("trailers", (received: IncomingHttpHeaders) => (trailers = received));
      stream.once("response", (received) =>
        resolve({ status: received[":status"] ?? 502, headers: received, body: stream, trailers: () => trailers }),
      );
      if (request.body) write(request.body, stream);
    });
  }
}

function silence({ facts }: Route, { idleMs }: Outgoing): NetworkError {
  return new NetworkError(504, `${formatAuthority(facts)} sent nothing for ${idleMs} ms`);
}
