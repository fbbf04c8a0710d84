// One cell's side of the run's loopback.
import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { Owner } from "../../../../native/binding/owner.js";
import { connectOn, LOOPBACK_HOSTS, type LoopbackAddress } from "../../../../native/binding/tcp.js";
import type { HostAndPort } from "../../../../policy/model/policy.js";
import type { Cell, Joining } from "../../context.js";
import { Forwarders } from "./forwarders.js";
import { NamePorts } from "./name-ports.js";
import { CellServers } from "./servers.js";

/** A connection to a server, which the receiver owns, and the cell that the server is in. */
export interface Reached {
  readonly socket: Descriptor;
  readonly member: Member;
}

type Forward<To = LoopbackAddress> = (client: Descriptor, to: To) => void;

export class Member implements Disposable {
  readonly cell: Cell;
  readonly role: Joining["role"];
  readonly network: Joining["network"];
  readonly servers = new CellServers();
  readonly forwarders: Forwarders;
  /** To ports of the host that the cell did not start with. They give way to any server of the run's. */
  readonly hostForwarders: Forwarders;
  readonly namePorts: NamePorts;
  readonly #spawned: SpawnedCell;
  readonly #proxyPorts: readonly HostAndPort[];

  constructor(joining: Joining, forward: Forward, forwardToHost: Forward<HostAndPort>) {
    this.cell = joining.cell;
    this.role = joining.role;
    this.network = joining.network;
    this.#spawned = joining.spawned;
    this.#proxyPorts = joining.proxyPorts.filter(({ host }) => LOOPBACK_HOSTS.some((usual) => usual === host));
    this.forwarders = new Forwarders(joining.spawned, forward);
    this.hostForwarders = new Forwarders<LoopbackAddress>(joining.spawned, forwardToHost);
    this.namePorts = new NamePorts(joining, forwardToHost);
  }

  get isCommand(): boolean {
    return this.role === "command";
  }

  /** Whether a rule has given this port of the cell's loopback to the host. */
  leadsToHost(port: number): boolean {
    return this.#proxyPorts.some((one) => one.port === port);
  }

  /** Connects to a server of the cell's own, and never to a socket of the broker's in that cell. */
  async connect({ host: preferred, port }: LoopbackAddress): Promise<Descriptor | undefined> {
    const hosts = this.role ? this.servers.hostsOn(port) : LOOPBACK_HOSTS;
    for (const host of hosts.toSorted((a, b) => Number(b === preferred) - Number(a === preferred))) {
      if (this.#proxyPorts.some((one) => one.host === host && one.port === port)) continue;
      try {
        using owner = new Owner();
        const socket = owner.own(await this.#spawned.tcpSocket(host));
        if (this.forwarders.has({ host, port }) || this.hostForwarders.has({ host, port })) continue;
        connectOn(socket, { host, port });
        owner.move();
        return socket;
      } catch {
        // Nothing listens at this address, the kernel has no IPv6, or the cell has ended.
      }
    }
    return undefined;
  }

  [Symbol.dispose](): void {
    this.forwarders[Symbol.dispose]();
    this.hostForwarders[Symbol.dispose]();
    this.namePorts[Symbol.dispose]();
    this.servers[Symbol.dispose]();
  }
}

/** Connects to the server on this port in the newest of `members` that has one. */
export async function reachNewest(members: readonly Member[], to: LoopbackAddress): Promise<Reached | undefined> {
  for (const member of members.toReversed()) {
    const socket = await member.connect(to);
    if (socket) return { socket, member };
  }
  return undefined;
}
