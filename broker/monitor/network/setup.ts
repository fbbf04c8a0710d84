// Sets up a cell's way to the network. It gets listening sockets, and the proxy serves them. The monitor reads none of it.
import type { Cell } from "../context.js";
import { clientSettings } from "./client-settings.js";
import { layOut, nameFiles, proxyVariables } from "./layout.js";
import { CellListeners } from "./listeners.js";
import { loopbackRoleOf } from "./loopback/role.js";
import { Owner } from "../../../native/binding/owner.js";
import { certificatesIn } from "./pem.js";
import type { Gate } from "../gates/gate.js";

interface Certificates {
  readonly authority: string;
  readonly roots: string;
  readonly client: ReturnType<typeof clientSettings>;
}

/** Read before the cell starts, so that nothing it writes can change whom the proxy trusts for it. */
async function readCertificates(cell: Cell, fromSettings: string): Promise<Certificates> {
  const { readAuthority, readRoots } = await import("./trust.js");
  const [authority, { system, added }] = await Promise.all([
    readAuthority(cell.run.folders),
    readRoots(cell, fromSettings),
  ]);
  return { authority, roots: system + added, client: clientSettings(cell, system, certificatesIn(authority) + added) };
}

export const setUpNetwork: Gate = async (cell, request, settings) => {
  // Each reply on the socket is scanned, so the proxy may as well start while the cell does.
  if (request.socket) cell.run.proxy.session().catch(() => undefined);
  const { network } = cell.policy;
  const ports = layOut(network);
  const certificates = network.open ? await readCertificates(cell, settings.certificates()) : undefined;
  const { loopback } = cell.run;
  const role = loopbackRoleOf(cell, request);
  const isExposed = network.expose.length > 0;
  if (isExposed) await (await loopback.exposed()).followPolicy(network);
  return {
    env: { ...proxyVariables(), ...certificates?.client.env },
    files: [...nameFiles(), ...(certificates?.client.files ?? [])],
    listeners: ports.map(({ listener }) => listener),
    serve(spawned, descriptors) {
      const served = ports.map(({ service }, index) => {
        const listener = descriptors[index];
        if (!listener) throw new Error("the cell came without its sockets");
        return { service, listener };
      });
      const owner = new Owner();
      const options = { roots: certificates?.roots, authority: certificates?.authority, hostSockets: network.sockets };
      const listeners = owner.own(new CellListeners(cell, served, options));
      const proxyPorts = ports.flatMap(({ listener }) =>
        listener.kind === "tcp" ? [{ host: listener.address, port: listener.port }] : [],
      );
      if (role || isExposed)
        owner.own(loopback.join({ cell, role, spawned, proxyPorts, network: () => listeners.network() }));
      return owner;
    },
  };
};
