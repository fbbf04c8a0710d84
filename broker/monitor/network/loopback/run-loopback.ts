// The loopback that a run's commands have in common. Each cell keeps its own network namespace, since the proxy knows a
// cell by the sockets in it. When a cell connects to a port on which another command listens, the monitor first opens
// a forwarder at that port in the caller's namespace. It connects what arrives there to the server, and the proxy
// carries the bytes. No cell ever holds a socket of another's namespace.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { LOOPBACK_HOSTS, type LoopbackAddress } from "../../../../native/binding/tcp.js";
import type { HostAndPort } from "../../../../policy/model/policy.js";
import type { Cell, Joining, Loopback, Run } from "../../context.js";
import type { Refusal } from "../../refusal.js";
import { givesToHost } from "../layout.js";
import { ClosedPorts, hasAddedRule } from "./closed-ports.js";
import { Connections } from "./connections.js";
import type { ExposedPorts } from "./expose.js";
import { Member, reachNewest } from "./member.js";

export class RunLoopback implements Loopback {
  readonly #connections: Connections;
  readonly #closedPorts: ClosedPorts;
  /** Oldest first. */
  readonly #members = new Map<Cell, Member>();
  /** A client that waits for one of these to come back is not looking for the host. */
  readonly #portsEverServed = new Set<number>();
  #exposed: ExposedPorts | undefined;

  constructor(
    private readonly run: Run,
    showPerson: (refusal: Refusal) => void,
  ) {
    this.#connections = new Connections(run, () => this.#commands());
    this.#closedPorts = new ClosedPorts(showPerson);
  }

  join(joining: Joining): Disposable {
    const member: Member = new Member(
      joining,
      (client, to) => this.#connections.forward(member, client, to),
      (client, to) => this.#connections.forwardToHost(member, client, to),
    );
    this.#members.set(member.cell, member);
    return {
      [Symbol.dispose]: () => {
        this.#members.delete(member.cell);
        member[Symbol.dispose]();
      },
    };
  }

  async exposed(): Promise<ExposedPorts> {
    const { ExposedPorts } = await import("./expose.js");
    return (this.#exposed ??= new ExposedPorts(this.run, this.#connections, () => [...this.#members.values()]));
  }

  isExposedAt(hostPort: number): boolean {
    return this.#exposed?.has(hostPort) ?? false;
  }

  isServed(port: number): boolean {
    return this.#commands().some(({ servers }) => servers.hostsOn(port).length > 0);
  }

  leadsToHost(port: number): boolean {
    return this.#commands().some((member) => member.leadsToHost(port));
  }

  hostListensAt({ host, port }: HostAndPort): boolean {
    return this.#closedPorts.hostListensAt(port).some((one) => one === host);
  }

  async connectToCommand(to: LoopbackAddress): Promise<Descriptor | undefined> {
    return (await reachNewest(this.#commands(), to))?.socket;
  }

  prepareConnect(cell: Cell, to: LoopbackAddress, isTcp: () => boolean): Promise<void> | undefined {
    const { port } = to;
    const member = this.#members.get(cell);
    if (!member || member.leadsToHost(port)) return undefined;
    // No command may take the place of a server that an agent or a hosted server has run for itself.
    const isOwn = member.isCommand ? member.servers.hostsOn(port).length > 0 : member.servers.hasEverUsed(port);
    if (isOwn) return undefined;
    const { forwarders, hostForwarders } = member;
    if (this.isServed(port)) {
      hostForwarders.closePort(port);
      if (forwarders.has(to) || !isTcp()) return undefined;
      return forwarders.open(to).catch(() => undefined);
    }
    forwarders.closePort(port);
    if (member.role === "server" || this.isExposedAt(port) || !isTcp()) return undefined;
    if (this.#meansHost(member, to))
      return hostForwarders.has(to) ? undefined : hostForwarders.open(to).catch(() => undefined);
    hostForwarders.close(to);
    return undefined;
  }

  prepareConnectToName(cell: Cell, to: HostAndPort, isTcp: () => boolean): Promise<void> | undefined {
    return this.#members.get(cell)?.namePorts.prepareConnect(to, isTcp);
  }

  /** For a port on which nothing in the run listens. */
  #meansHost({ cell, isCommand }: Member, to: LoopbackAddress): boolean {
    const { port } = to;
    const isWaitedFor = this.#portsEverServed.has(port);
    const open = LOOPBACK_HOSTS.filter(
      (host) =>
        givesToHost(cell.policy.network, { host, port }) || (!isWaitedFor && hasAddedRule(cell, { host, port })),
    );
    // A client that tries both addresses of `localhost` is to find the one that is open, and not a question.
    if (open.length > 0) return open.includes(to.host);
    return isCommand && !isWaitedFor && this.#closedPorts.isQuestion(cell, to);
  }

  prepareBind(cell: Cell, port: number): boolean {
    const member = this.#members.get(cell);
    if (!member) return true;
    const isTaken = (other: Member): boolean => other !== member && other.servers.hostsOn(port).length > 0;
    if (member.isCommand && this.#commands().some(isTaken)) return false;
    member.forwarders.closePort(port);
    member.hostForwarders.closePort(port);
    member.namePorts.closePort(port);
    return true;
  }

  addServer(cell: Cell, socket: Descriptor): void {
    const member = this.#members.get(cell);
    const port = member?.servers.add(socket);
    if (member?.isCommand && port !== undefined) this.#portsEverServed.add(port);
  }

  #commands(): Member[] {
    return [...this.#members.values()].filter(({ isCommand }) => isCommand);
  }
}
