// Ports of a run, offered on the host's loopback by `network.expose` or by `cellward expose`. Each leads to the newest
// cell that listens on it. The proxy carries the bytes, and scans what the cell answers.
import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { VISITOR } from "../../../protocol/proxy/witness.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { exposureConflict } from "../../../../policy/decide/exposure.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import type { Exposure, NetworkPolicy } from "../../../../policy/model/confinement.js";
import { CellwardError, messageOf } from "../../../protocol/errors.js";
import type { Cell, Run } from "../../context.js";
import { withoutQuestion } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { detach } from "../connect.js";
import type { Connections } from "./connections.js";
import { reachNewest, type Member } from "./member.js";

const BY_POLICY = builtIn("allow", "network.expose", "The policy offers this port on the host.");
const BY_PERSON = builtIn("allow", "network/exposed", "A person has offered this port with `cellward expose`.");
const WITHDRAWN = builtIn("deny", "network.expose", "This port is no longer offered.");

interface Offer {
  readonly server: Server;
  readonly listening: Promise<unknown>;
  /** The run's port, if a person has opened it. Otherwise each cell's policy says where it leads. */
  opened?: number;
}

const portsIn = ({ expose }: NetworkPolicy, host: number): number[] =>
  expose.filter((exposure) => exposure.host === host).map(({ cell }) => cell);

export class ExposedPorts {
  /** By the host's port. */
  readonly #offers = new Map<number, Offer>();

  constructor(
    private readonly run: Run,
    private readonly connections: Connections,
    private readonly members: () => Member[],
  ) {}

  has(host: number): boolean {
    return this.#offers.has(host);
  }

  /** Before a cell with this policy starts. */
  async followPolicy(network: NetworkPolicy): Promise<void> {
    for (const exposure of network.expose) await this.#offer(exposure.host, " from network.expose");
  }

  /** For `cellward expose`. `person` is a requester that stands for the command line. */
  async open(person: Cell, exposure: Exposure): Promise<void> {
    const { host, cell: port } = exposure;
    const operation = withoutQuestion({
      decide: ({ policy }) => policy.network.barsExposure(exposure) ?? BY_PERSON,
      describe: () => ({ kind: "network", verb: "expose", object: `port ${port} of the run at 127.0.0.1:${host}` }),
      perform: async ({ policy }) => {
        const taken = this.#portsBehind(host);
        if (taken.length > 0 && !taken.includes(port))
          throw new CellwardError("invalid", `the host's port ${host} already leads to port ${taken.join(" and ")}`);
        const isHosts = this.run.loopback.leadsToHost(port);
        const conflict = exposureConflict(exposure, policy.network, isHosts);
        if (conflict) throw new CellwardError("invalid", conflict);
        (await this.#offer(host)).opened = port;
      },
    });
    await submit(person, operation, undefined);
  }

  /** Undoes `open`. Connections that are open go on. */
  close({ host }: Exposure): void {
    const offer = this.#offers.get(host);
    if (portsIn(this.run.policy.network, host).length > 0)
      throw new CellwardError("invalid", `the policy offers port ${host}; remove it from network.expose`);
    if (!offer) throw new CellwardError("invalid", `the run offers nothing at the host's port ${host}`);
    this.#offers.delete(host);
    offer.server.close();
    const subject = { kind: "network", verb: "stop exposing", object: `127.0.0.1:${host}` } as const;
    this.run.audit.record({ cell: "run", outcome: "noted", subject });
  }

  async #offer(host: number, source = ""): Promise<Offer> {
    const offer = this.#offers.get(host) ?? this.#listen(host);
    await offer.listening.catch((error: NodeJS.ErrnoException) => {
      this.#offers.delete(host);
      const taken = `another program or run listens there; choose another port of the host, as in "HOST_PORT:CELL_PORT"`;
      const cause = error.code === "EADDRINUSE" ? taken : messageOf(error);
      throw new CellwardError("unavailable", `cannot offer port ${host}${source}: ${cause}`);
    });
    return offer;
  }

  #listen(host: number): Offer {
    const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
      try {
        const visitor = detach(socket);
        this.connections.admit(visitor, () => this.#deliver(visitor, host));
      } catch {
        // The monitor is out of descriptors, and the visitor's connection is closed.
      }
    });
    server.on("error", () => undefined).listen({ host: "127.0.0.1", port: host, signal: this.run.ended });
    const offer = { server, listening: once(server, "listening") };
    this.#offers.set(host, offer);
    return offer;
  }

  /** A person's choice leads only to commands. The policy's also leads to an agent. */
  #decide({ cell, isCommand }: Member, exposure: Exposure): Decision {
    const { network } = cell.policy;
    if (portsIn(network, exposure.host).includes(exposure.cell)) return BY_POLICY;
    if (!isCommand || this.#offers.get(exposure.host)?.opened !== exposure.cell) return WITHDRAWN;
    return network.barsExposure(exposure) ?? BY_PERSON;
  }

  #portsBehind(host: number): number[] {
    const opened = this.#offers.get(host)?.opened;
    return opened === undefined ? portsIn(this.run.policy.network, host) : [opened];
  }

  async #deliver(visitor: Descriptor, host: number): Promise<void> {
    for (const port of this.#portsBehind(host)) {
      const decide = (member: Member): Decision => this.#decide(member, { host, cell: port });
      const offering = this.members().filter((member) => decide(member).effect === "allow");
      const reached = await reachNewest(offering, { host: "127.0.0.1", port });
      if (!reached) continue;
      using server = reached.socket;
      const operation = withoutQuestion({
        decide: () => decide(reached.member),
        describe: () => ({ kind: "network", verb: "accept a connection to", object: `port ${port} of the cell` }),
        perform: () => this.connections.joinScanned(visitor, server, reached.member, `${VISITOR}${port}`),
      });
      return await submit(reached.member.cell, operation, undefined);
    }
  }
}
