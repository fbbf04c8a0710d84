// Carries a connection between two cells of the run. Nothing is scanned, since nothing leaves the run's commands.
import { Socket } from "node:net";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { join } from "./tunnel.js";

function open(descriptor: Descriptor): Socket {
  const socket = new Socket({ fd: descriptor.release(), readable: true, writable: true });
  return socket.on("error", () => undefined);
}

/** It belongs to neither cell's network, so what one side has sent arrives even if its cell has ended since. */
export async function joinInRun(from: Descriptor, to: Descriptor): Promise<void> {
  const [client, server] = [open(from), open(to)];
  await join(client, client, server, server).catch(() => undefined);
}
