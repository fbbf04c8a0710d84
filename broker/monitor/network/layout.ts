// The network as a cell sees it: made-up loopback addresses, behind which the proxy listens.
import type { GeneratedFile, Listener } from "../../../cell-launcher/plan/spec.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { isLoopback } from "../../../policy/decide/address.js";
import { isHostsPort } from "../../../policy/decide/exposure.js";
import type { HostAndPort, NetworkPolicy } from "../../../policy/model/policy.js";
import type { Service } from "../../protocol/proxy/messages.js";

/** Stands for every name that has no address of its own. There the client's first bytes tell the name. */
export const SHARED_ADDRESS = "127.77.0.1";
// A cell cannot bind ports this low, so they never stand in the way of its own servers.
const DNS_PORT = 53;
export const PROXY_PORT = 880;
export const GIT_PORT = 881;

/** A socket in the cell's namespaces, and what the proxy serves on it. */
export interface CellPort {
  readonly listener: Listener;
  readonly service: Service;
}

function tcp(address: string, port: number, service: Service): CellPort {
  return { listener: { kind: "tcp", address, port }, service };
}

/** No listener is on a wildcard address, so a cell can bind any port on 127.0.0.1 that no rule gives to the host. */
export class Layout {
  /** Hosts that have an address of their own, since a client of another protocol than HTTP or TLS names no host. */
  readonly #addresses = new Map<string, string>();
  /** The listeners that have been given out. */
  readonly #given = new Set<string>();

  /** `isConnected` is false for a cell in which every request will be refused, for as long as it runs. */
  constructor(private readonly isConnected: boolean) {}

  atStart(network: NetworkPolicy): CellPort[] {
    const dns: CellPort = {
      listener: { kind: "udp", address: SHARED_ADDRESS, port: DNS_PORT },
      service: { kind: "dns" },
    };
    const sockets = network.sockets.map((path): CellPort => ({
      listener: { kind: "unix", path },
      service: { kind: "host-socket", path },
    }));
    return [dns, ...this.follow(network), ...sockets];
  }

  /** The TCP listeners that this policy needs, beyond those given before. Of two at one place, the first stays. */
  follow(network: NetworkPolicy): CellPort[] {
    const ports = [
      tcp(SHARED_ADDRESS, PROXY_PORT, { kind: "proxy" }),
      ...(this.isConnected ? this.#ways(network) : []),
    ];
    return ports.filter(({ listener }) => this.#given.size < this.#given.add(JSON.stringify(listener)).size);
  }

  /** For a listener that could not be opened, so that the next reload tries again. */
  forget(listener: Listener): void {
    this.#given.delete(JSON.stringify(listener));
  }

  addressOf(host: string): string {
    return this.#addresses.get(host) ?? SHARED_ADDRESS;
  }

  #ways(network: NetworkPolicy): CellPort[] {
    const addresses = this.#addresses;
    const ports = [tcp(SHARED_ADDRESS, GIT_PORT, { kind: "git" })];
    for (const { host, port } of network.addresses)
      if (givesToHost(network, { host, port })) ports.push(tcp(host, port, { kind: "direct", host, port }));
    const sharedPorts = [80, 443, ...network.wildcardPorts];
    for (const port of sharedPorts) ports.push(tcp(SHARED_ADDRESS, port, { kind: "direct", port }));
    for (const { host, port: own } of network.names.filter(({ port }) => port !== 80 && port !== 443)) {
      const address = addresses.get(host) ?? `127.78.${addresses.size >> 7}.${(addresses.size & 127) + 1}`;
      addresses.set(host, address);
      ports.push(tcp(address, own, { kind: "direct", host, port: own }));
    }
    for (const [host, address] of addresses)
      for (const port of sharedPorts) ports.push(tcp(address, port, { kind: "direct", host, port }));
    return ports;
  }
}

/** Whether a rule gives this address of a cell's loopback to the host. */
export function givesToHost(network: NetworkPolicy, { host, port }: HostAndPort): boolean {
  if (host === "127.0.0.1") return isHostsPort(network, port);
  return isLoopback(host) && network.addresses.some((named) => named.host === host && named.port === port);
}

export function file(at: string, content: string, executable = false): GeneratedFile {
  return { at: at as RawPath, content, executable };
}

export function nameFiles(): GeneratedFile[] {
  return [
    file("/etc/resolv.conf", `nameserver ${SHARED_ADDRESS}\n`),
    file("/etc/hosts", "127.0.0.1 localhost cellward\n::1 ip6-localhost ip6-loopback\n"),
    file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
  ];
}

/** Loopback stays direct: it is the cell's own, but for the ports at which the proxy listens. */
export function proxyVariables(): Record<string, string> {
  const proxy = `http://${SHARED_ADDRESS}:${PROXY_PORT}`;
  const direct = "localhost,127.0.0.1,::1,0.0.0.0,cellward";
  return {
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    NO_PROXY: direct,
    http_proxy: proxy,
    https_proxy: proxy,
    no_proxy: direct,
  };
}
