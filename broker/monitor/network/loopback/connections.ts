// Connections to a run's servers from outside their cell. The monitor connects both ends, and the proxy carries the bytes.
import { Descriptor } from "../../../../native/binding/descriptor.js";
import type { LoopbackAddress } from "../../../../native/binding/tcp.js";
import { builtIn } from "../../../../policy/model/decision.js";
import type { HostAndPort } from "../../../../policy/model/policy.js";
import { LOOPBACK_LIMITS } from "../../../protocol/limits.js";
import type { Run } from "../../context.js";
import { withoutQuestion } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { reachNewest, type Member } from "./member.js";

export const RUNS_SERVER = builtIn("allow", "network/run-loopback", "A command of this run listens there.");
const WITHDRAWN = builtIn(
  "deny",
  "network/run-loopback",
  "The policy no longer lets this server reach the run's ports.",
);

/** Moves the descriptors to a message, so that the monitor holds none while the connection lasts. */
function handOver(...sockets: Descriptor[]): Descriptor[] {
  return sockets.map((socket) => new Descriptor(socket.release()));
}

export class Connections {
  #open = 0;
  #hasToldOfLimit = false;

  constructor(
    private readonly run: Run,
    private readonly commands: () => Member[],
  ) {}

  /** Owns `client`, which `carry` may take over. A failure closes the connection, and the pipeline has recorded it. */
  admit(client: Descriptor, carry: () => void | Promise<void>): void {
    const { connectionsPerRun } = LOOPBACK_LIMITS;
    const serve = async (): Promise<void> => {
      using _client = client;
      if (this.#open <= connectionsPerRun) return await carry();
      if (!this.#hasToldOfLimit)
        this.run.tell(`closed a connection to a server of this run: ${connectionsPerRun} are open`);
      this.#hasToldOfLimit = true;
    };
    this.#open++;
    const release = (): number => this.#open--;
    serve().then(release, release);
  }

  /** Takes over both sockets, and settles when they are closed. What the server answers the client `name` is scanned. */
  async joinScanned(client: Descriptor, server: Descriptor, member: Member, name: string): Promise<void> {
    const { session, handle } = await member.network();
    await session.call("joinExposed", { network: handle, name, descriptors: handOver(client, server) });
  }

  /** Owns `client`. The proxy serves it as it does a port that a rule gives to the host, so each request is decided. */
  forwardToHost(from: Member, client: Descriptor, { host, port }: HostAndPort): void {
    this.admit(client, async () => {
      const { session, handle } = await from.network();
      await session.call("accept", { network: handle, host, port, descriptors: handOver(client) });
    });
  }

  /** Owns `client`, which has connected to a forwarder in the cell `from`. */
  forward(from: Member, client: Descriptor, to: LoopbackAddress): void {
    // Commands and their agent share files, so nothing leaves them this way. A hosted server has hosts of its own.
    const staysInCell = from.role !== "server";
    const operation = withoutQuestion({
      staysInCell,
      routine: true,
      decide: ({ policy }) => (policy.network.loopback ? RUNS_SERVER : WITHDRAWN),
      describe: () => ({ kind: "network", verb: "connect to", object: `port ${to.port} of the run` }),
      perform: async () => {
        const reached = await reachNewest(this.commands(), to);
        if (!reached) return;
        using server = reached.socket;
        if (!staysInCell)
          return await this.joinScanned(client, server, reached.member, `${from.cell.label} at port ${to.port}`);
        const session = await this.run.proxy.session();
        await session.call("joinInRun", { descriptors: handOver(client, server) });
      },
    });
    this.admit(client, () => submit(from.cell, operation, undefined));
  }
}
