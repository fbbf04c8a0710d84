// Builds on a connection that the monitor has made: through the company proxy, and with verified TLS.
import { once } from "node:events";
import type { Socket } from "node:net";
import type { SecureContext, TLSSocket } from "node:tls";
import { formatAuthority, isAddress } from "../../../policy/decide/address.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import { descriptorAt } from "../../protocol/proxy/transport.js";
import { basicLogin } from "../credentials/credentials.js";
import type { Network, Route } from "../network.js";

export function proxyHeaders(proxy: URL): Record<string, string> {
  const login = basicLogin(proxy);
  return login === undefined ? {} : { "proxy-authorization": `Basic ${login}` };
}

export class Dialer {
  #context: SecureContext | undefined;

  constructor(readonly network: Network) {}

  /** The first hop: the endpoint's address, or the company proxy. */
  async firstHop({ ticket, proxy }: Route): Promise<Socket> {
    const socket = this.network.open(descriptorAt(await this.network.ask("connect", { ticket })));
    const url = proxy === undefined ? undefined : new URL(proxy);
    if (url?.protocol !== "https:") return socket;
    return this.#verify(socket, url.hostname.replace(/^\[|\]$/g, ""), ["http/1.1"]);
  }

  async stream(route: Route): Promise<Socket> {
    const socket = await this.firstHop(route);
    if (route.proxy === undefined) return socket;
    const { request } = await import("node:http");
    const path = formatAuthority(route.facts);
    const headers = { host: path, ...proxyHeaders(new URL(route.proxy)) };
    const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
    const failure = `the company proxy did not connect to ${path}`;
    const [reply, , head] = await this.#until(socket, asking, "connect", failure);
    const { statusCode } = reply as { statusCode: number };
    if (statusCode !== 200) {
      socket.destroy();
      throw new NetworkError(
        502,
        failure,
        statusCode === 407 ? "it wants another login (407)" : `status ${statusCode}`,
      );
    }
    socket.unshift(head);
    return socket;
  }

  /** Settles only after the certificate is verified, so no credential can be written before that. */
  async secure(route: Route, protocols: string[]): Promise<TLSSocket> {
    return this.#verify(await this.stream(route), route.facts.host, protocols);
  }

  async #verify(plain: Socket, host: string, ALPNProtocols: string[]): Promise<TLSSocket> {
    const tls = await import("node:tls");
    this.#context ??= tls.createSecureContext({ ca: this.network.roots });
    const socket = tls.connect({
      socket: plain,
      servername: isAddress(host) ? undefined : host,
      ALPNProtocols,
      secureContext: this.#context,
      // Stated, since NODE_TLS_REJECT_UNAUTHORIZED would change the default.
      rejectUnauthorized: true,
      checkServerIdentity: (_name, certificate) => {
        const mismatch = tls.checkServerIdentity(host, certificate);
        const isLocalhost = host === "127.0.0.1" || host === "::1";
        return mismatch && isLocalhost ? tls.checkServerIdentity("localhost", certificate) : mismatch;
      },
    });
    const failure = `no verified TLS connection to ${host} (a private CA belongs in network.ca)`;
    await this.#until(this.network.own(socket), socket, "secureConnect", failure);
    return socket;
  }

  async #until(socket: Socket, emitter: NodeJS.EventEmitter, event: string, failure: string): Promise<unknown[]> {
    const signal = AbortSignal.timeout(this.network.limits.connectMs);
    try {
      return (await once(emitter, event, { signal })) as unknown[];
    } catch (error) {
      socket.destroy();
      if (signal.aborted) throw new NetworkError(504, failure, `no answer in ${this.network.limits.connectMs} ms`);
      throw new NetworkError(502, failure, error);
    }
  }
}
