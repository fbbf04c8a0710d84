// The network as a cell sees it: made-up loopback addresses, behind which the proxy listens.
import type { GeneratedFile, Listener } from "../../../cell-launcher/plan/spec.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { isLoopback } from "../../../policy/decide/address.js";
import { isHostsPort } from "../../../policy/decide/exposure.js";
import type { HostAndPort, NetworkPolicy } from "../../../policy/model/policy.js";
import { LOOPBACK_LIMITS } from "../../protocol/limits.js";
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

const numbered = (block: string, index: number): string => `${block}.${index >> 7}.${(index & 127) + 1}`;

/** No listener is on a wildcard address, so a cell can bind any port on 127.0.0.1 that no rule gives to the host. */
export class Layout {
  /** Hosts that have an address of their own, since a client of another protocol than HTTP or TLS names no host. */
  readonly #addresses = new Map<string, string>();
  /** The listeners that have been given out. */
  readonly #given = new Set<string>();

  /** Names that got an address when the cell looked them up. Their ports are opened as it connects. */
  readonly #lookedUp = new Map<string, string>();
  /** By address. None is ever given to a second name. */
  readonly #names = new Map<string, string>();
  /** The ports at a rule's address that are opened as the cell connects, and so get no listener after a reload. */
  readonly #forwarded = new Set<string>();

  /**
   * `isConnected` is false for a cell in which every request will be refused, for as long as it runs. `opensOnConnect`
   * is true if its `connect` calls are trapped.
   */
  constructor(
    private readonly isConnected: boolean,
    private readonly opensOnConnect: boolean,
  ) {}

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
    return ports.filter(({ listener }) => {
      const key = JSON.stringify(listener);
      return !this.#forwarded.has(key) && this.#given.size < this.#given.add(key).size;
    });
  }

  /** For a listener that could not be opened, so that the next reload tries again. */
  forget(listener: Listener): void {
    this.#given.delete(JSON.stringify(listener));
  }

  addressOf(host: string): string {
    const known = this.#addresses.get(host) ?? this.#lookedUp.get(host);
    if (known) return known;
    if (!this.opensOnConnect || this.#lookedUp.size >= LOOPBACK_LIMITS.namesPerCell) return SHARED_ADDRESS;
    const address = numbered("127.79", this.#lookedUp.size);
    this.#lookedUp.set(host, address);
    this.#names.set(address, host);
    return address;
  }

  /** For a connection to a made-up address. Undefined if it stands for no one name, or has a listener at that port. */
  nameAt({ host: address, port }: HostAndPort): string | undefined {
    const name = this.#names.get(address);
    const key = JSON.stringify(tcp(address, port, { kind: "direct", port }).listener);
    if (name === undefined || this.#given.has(key)) return undefined;
    if (this.#addresses.get(name) === address) this.#forwarded.add(key);
    return name;
  }

  #ways(network: NetworkPolicy): CellPort[] {
    const addresses = this.#addresses;
    const ports = [tcp(SHARED_ADDRESS, GIT_PORT, { kind: "git" })];
    for (const { host, port } of network.addresses)
      if (givesToHost(network, { host, port })) ports.push(tcp(host, port, { kind: "direct", host, port }));
    const sharedPorts = [80, 443, ...network.wildcardPorts];
    for (const port of sharedPorts) ports.push(tcp(SHARED_ADDRESS, port, { kind: "direct", port }));
    for (const { host, port: own } of network.names.filter(({ port }) => port !== 80 && port !== 443)) {
      const address = addresses.get(host) ?? numbered("127.78", addresses.size);
      this.#names.set(address, host);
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
