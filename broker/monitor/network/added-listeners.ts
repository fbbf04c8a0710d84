// Opens the listeners that a reloaded policy needs in a cell that is running.
import type { SpawnedCell } from "../../../cell-launcher/plan/spec.js";
import { Owner } from "../../../native/binding/owner.js";
import { listenOn, LOOPBACK_HOSTS } from "../../../native/binding/tcp.js";
import { formatAuthority } from "../../../policy/decide/address.js";
import { messageOf } from "../../protocol/errors.js";
import { visible } from "../../protocol/visible.js";
import type { Cell } from "../context.js";
import type { CellPort, Layout } from "./layout.js";
import type { CellListeners } from "./listeners.js";

/** The usual loopback addresses are left out. There the cell's own servers come first, so `connect` opens the way. */
export async function addListeners(
  cell: Cell,
  spawned: SpawnedCell,
  layout: Layout,
  listeners: CellListeners,
): Promise<void> {
  async function open({ listener, service }: CellPort): Promise<void> {
    if (listener.kind !== "tcp" || LOOPBACK_HOSTS.some((usual) => usual === listener.address)) return;
    const { address: host, port } = listener;
    try {
      using owner = new Owner();
      const socket = owner.own(await spawned.tcpSocket("127.0.0.1"));
      listenOn(socket, { host, port });
      owner.move();
      listeners.add({ listener: socket, service });
    } catch (error) {
      layout.forget(listener);
      const name = formatAuthority({ host: (service.kind === "direct" && service.host) || "*", port });
      const failure = `in the cell "${cell.label}", only programs that use the proxy reach ${name}`;
      if (!cell.ended.aborted) cell.run.tell(visible(`${failure}: ${messageOf(error)}`));
    }
  }
  for (const port of layout.follow(cell.policy.network)) await open(port);
}
