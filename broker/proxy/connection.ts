// A connection to one port, made directly or by CONNECT. HTTP and TLS are read; the rest needs a rule for tunnels.
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { formatAuthority, normalizeHost } from "../../policy/decide/address.js";
import type { Endpoint } from "../protocol/proxy/messages.js";
import { meantAt, type Egress, type Target } from "./egress.js";
import { FirstBytes, parseGreeting, startsTls, type Greeting } from "./greeting.js";
import { serveHttp, serveHttp2 } from "./http/serve.js";
import type { Network } from "./network.js";
import { acceptTls } from "./tls/accept.js";
import { joinTunnel, openTunnel, tunnelFacts, type Tunnel } from "./tunnel.js";

interface Opening {
  readonly greeting: Greeting | undefined;
  readonly bytes: Buffer;
  /** A tunnel that was asked for while the client was silent. */
  readonly early: Promise<Tunnel> | undefined;
  dropEarly(): void;
}

/** In some protocols the server speaks first. It gets its turn when the client stays silent. */
async function readOpening(egress: Egress, client: Socket, target: Target, closed: AbortSignal): Promise<Opening> {
  const { network, upstream } = egress;
  const unneeded = new AbortController();
  let early: Promise<Tunnel> | undefined;
  let hasGreeted = false;

  async function letServerSpeak(facts: Endpoint): Promise<void> {
    const { isDenied, asks } = await network.ask("profile", { facts });
    if (asks) await sleep(network.limits.askingGreetingMs, undefined, { ref: false });
    if (isDenied || hasGreeted || startsTls(first.bytes)) return;
    early ??= openTunnel(upstream.dialer, facts, AbortSignal.any([closed, unneeded.signal]));
    // The client may only be slow. However long a person takes, and whatever the answer, it may yet speak HTTP or TLS.
    first.stopAfter(undefined);
    const { server } = await early;
    const stop = (): void => first.stop();
    if (first.bytes.length > 0) stop();
    else server.once("readable", stop).once("close", stop);
  }

  const silence = setTimeout(() => {
    const { host, port } = target;
    if (host === undefined) return;
    letServerSpeak(tunnelFacts({ host, port })).catch(() => first.stopAfter(network.limits.lateGreetingMs));
  }, network.limits.greetingMs);
  const parse = (bytes: Buffer): Greeting | undefined => {
    silence.refresh();
    return parseGreeting(bytes);
  };
  const first = new FirstBytes(client, parse, network.limits);
  const greeting = await first.parsed;
  hasGreeted = true;
  clearTimeout(silence);

  function dropEarly(): void {
    unneeded.abort();
    early?.then(({ server }) => server.destroy()).catch(() => undefined);
  }
  return { greeting, bytes: first.bytes, early, dropEarly };
}

/** Whether a rule chose to leave TLS to this endpoint unread. */
async function isTunnelled(network: Network, facts: Endpoint): Promise<boolean> {
  const { isDenied, inspect } = await network.ask("profile", { facts });
  return !isDenied && !inspect;
}

export async function serveConnection(
  egress: Egress,
  client: Socket,
  target: Target,
  closed: AbortSignal,
): Promise<void> {
  const { network, upstream } = egress;
  const { port } = target;
  const { greeting, bytes, early, dropEarly } = await readOpening(egress, client, target, closed);
  try {
    if (client.destroyed || (early === undefined && bytes.length === 0)) {
      client.destroy();
      return;
    }
    if (greeting?.kind === "http" || greeting?.kind === "http2") {
      client.unshift(bytes);
      return await (greeting.kind === "http" ? serveHttp : serveHttp2)(egress, client, { ...target, scheme: "http" });
    }

    const tlsName = greeting?.kind === "tls" ? greeting.name : undefined;
    const host = tlsName === undefined ? target.host : meantAt(target, normalizeHost(tlsName), tlsName);
    if (host === undefined || host !== (target.host ?? host)) {
      const reason = tlsName === undefined ? "The client named no host; use the proxy." : `The TLS name is ${tlsName}.`;
      return await network.refuseAmbiguous(formatAuthority({ host: target.host ?? "(unnamed)", port }), reason);
    }

    const facts = tunnelFacts({ host, port });
    if (greeting?.kind === "tls" && !(await isTunnelled(network, facts))) {
      dropEarly();
      client.unshift(bytes);
      const secure = await acceptTls(egress, client, host);
      const serve = secure.alpnProtocol === "h2" ? serveHttp2 : serveHttp;
      return await serve(egress, secure, { scheme: "https", host, port });
    }
    if (tlsName !== undefined) await network.admit(facts, tlsName);
    await joinTunnel(network, await (early ?? openTunnel(upstream.dialer, facts, closed)), client, bytes);
  } finally {
    dropEarly();
  }
}
