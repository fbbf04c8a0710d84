// Streams that are not read as HTTP. What the cell sends is still counted and scanned, as far as it is plain.
import type { Duplex, Readable, Transform } from "node:stream";
import type { Descriptor } from "../../native/binding/descriptor.js";
import type { RawPath } from "../../native/binding/raw-path.js";
import { formatAuthority, type Authority } from "../../policy/decide/address.js";
import type { Endpoint } from "../protocol/proxy/messages.js";
import { descriptorAt } from "../protocol/proxy/transport.js";
import { visiblePath } from "../protocol/visible.js";
import { filtering, through } from "./http/body.js";
import { policyChanged, type ChunkCheck, type Network } from "./network.js";
import type { Dialer } from "./tls/dial.js";

/** Carries both directions until the client's side closes. Rejects with the first failure of a check. */
export function join(client: Duplex, outward: Readable, server: Duplex, inward: Readable): Promise<void> {
  return new Promise<void>((resolve, reject) => {
    client.allowHalfOpen = server.allowHalfOpen = true;
    outward.once("error", reject).pipe(server);
    inward.once("error", reject).pipe(client);
    // A client that has closed in good order may have left bytes that are still being checked.
    client.once("close", () => (client.readableEnded && !server.closed ? server.once("close", resolve) : resolve()));
    if (client.destroyed || server.destroyed) resolve();
  }).finally(() => {
    for (const stream of [client, outward, server, inward]) stream.destroy();
  });
}

/** Checks and scans what a cell sends. It holds nothing back, since the other side may be waiting for these bytes. */
export function outbound(network: Network, name: string, check: ChunkCheck, carriesLogin = false): Transform {
  return filtering(network.run.scanner.stream(network.sink(name, "body"), { hold: false, carriesLogin }), check);
}

export function tunnelFacts({ host, port }: Required<Authority>): Endpoint {
  return { scheme: "tcp", host, port };
}

export interface Tunnel {
  readonly name: string;
  readonly server: Duplex;
  readonly check: ChunkCheck;
}

/** `signal` withdraws the request. The tunnel's permit lasts until the server's side has closed. */
export async function openTunnel(dialer: Dialer, facts: Endpoint, signal: AbortSignal): Promise<Tunnel> {
  const { network } = dialer;
  // A name that was only looked up may have had no scan yet, and the monitor is about to send it to a name server.
  network.run.scanner.checkName(network.sink(formatAuthority(facts), "host"), facts.host);
  const route = await network.reach({ facts, writes: true, scannedAs: "egress", streams: true }, signal);
  if (!route) throw policyChanged();
  const over = new AbortController();
  network.releaseOn(over.signal, route.ticket);
  const server = await dialer.stream(route).catch((error: unknown) => {
    over.abort();
    throw error;
  });
  server.once("close", () => over.abort());
  return { name: formatAuthority(facts), server, check: network.chunkCheck(route.ticket, over.signal) };
}

/** `first` is what was already read from the client. */
export function joinTunnel(network: Network, tunnel: Tunnel, client: Duplex, first: Uint8Array): Promise<void> {
  const { name, server, check } = tunnel;
  const checked = outbound(network, name, check, true);
  checked.write(first);
  return join(client, through(client, checked), server, server);
}

/** A unix socket of the host that the policy grants. */
export async function joinHostSocket(network: Network, path: string, client: Duplex): Promise<void> {
  const server = network.open(descriptorAt(await network.ask("connectHostSocket", { path })));
  const checked = outbound(network, visiblePath(path as RawPath), network.chunkCheck(), true);
  await join(client, through(client, checked), server, server);
}

/** Joins a visitor from the host to a server in the cell. What the server answers leaves the cell, and is scanned. */
export async function joinExposed(network: Network, name: string, from: Descriptor, inside: Descriptor): Promise<void> {
  const visitor = network.open(from);
  const server = network.open(inside);
  await join(server, through(server, outbound(network, name, network.chunkCheck(), true)), visitor, visitor);
}
