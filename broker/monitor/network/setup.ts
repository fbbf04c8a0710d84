// Sets up a cell's way to the network. It gets listening sockets, and the proxy serves them. The monitor reads none of it.
import { isAgentsNews } from "../../../policy/decide/closed.js";
import { messageOf } from "../../protocol/errors.js";
import { visible } from "../../protocol/visible.js";
import type { Cell, CellRequest } from "../context.js";
import type { NetworkOptions } from "./cell-network.js";
import { clientSettings } from "./client-settings.js";
import { Layout, nameFiles, proxyVariables } from "./layout.js";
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

/** Only what a person may have meant is worth their time: a command's request, or that of an agent's own tool. */
function questionsOf(request: CellRequest): NetworkOptions["asksAbout"] {
  if (request.runsUsersTools) return () => true;
  return request.commands && ((facts) => !isAgentsNews(facts));
}

export const setUpNetwork: Gate = async (cell, request, settings) => {
  // Each reply on the socket is scanned, so the proxy may as well start while the cell does.
  if (request.socket) cell.run.proxy.session().catch(() => undefined);
  const { policy, run } = cell;
  const { network } = policy;
  // An approval or a reload can open a host at any time, and a program reads whom it trusts before it connects.
  const mayGetHosts = !network.isCutOff && (request.runsUsersTools === true || request.isAgent === true);
  const isConnected = network.open || mayGetHosts;
  const role = loopbackRoleOf(cell, request);
  const layout = new Layout(isConnected, role !== undefined);
  const ports = layout.atStart(network);
  const certificates = isConnected ? await readCertificates(cell, settings.certificates()) : undefined;
  const { loopback } = run;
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
      let followed = Promise.resolve();
      const listeners = owner.own(
        new CellListeners(cell, served, {
          roots: certificates?.roots,
          authority: certificates?.authority,
          hostSockets: network.sockets,
          asksAbout: questionsOf(request),
          // A name gets its address only once the listeners are there.
          addressOf: isConnected ? (host) => followed.then(() => layout.addressOf(host)) : undefined,
        }),
      );
      const proxyPorts = ports.flatMap(({ listener }) =>
        listener.kind === "tcp" ? [{ host: listener.address, port: listener.port }] : [],
      );
      if (role || isExposed)
        owner.own(
          loopback.join({
            cell,
            role,
            spawned,
            proxyPorts,
            network: () => listeners.network(),
            nameAt: (address) => layout.nameAt(address),
            admits: async (to) => (await import("./reach.js")).admitsConnection(await listeners.network(), to),
          }),
        );

      const follow = async (): Promise<void> => {
        await (await import("./added-listeners.js")).addListeners(cell, spawned, layout, listeners);
        const now = cell.policy.network;
        if (role && now.expose.length > 0) await (await loopback.exposed()).followPolicy(now);
      };
      const onReload = (): void => {
        followed = followed.then(follow).catch((error: unknown) => run.tell(visible(messageOf(error))));
      };
      if (mayGetHosts) {
        run.events.addEventListener("reload", onReload);
        owner.defer(() => run.events.removeEventListener("reload", onReload));
        if (cell.policy.version !== policy.version) onReload();
      }
      return owner;
    },
  };
};
