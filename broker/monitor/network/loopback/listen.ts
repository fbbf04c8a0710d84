// The monitor makes a cell's `listen` call, so that no server is on record before it accepts connections.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { listen } from "../../../../native/binding/tcp.js";
import { builtIn } from "../../../../policy/model/decision.js";
import { holdValue, NEVER_ASKS, type Operation } from "../../operation.js";

interface Listen {
  /** A TCP socket of the cell's, which the caller keeps held. */
  readonly socket: Descriptor;
  readonly backlog: number;
}

const OWN_NETWORK = builtIn("allow", "own-network", "The socket lies in the cell's own network namespace.");

export const listenInCell: Operation<Listen, Listen & Disposable, void> = {
  staysInCell: true,
  resolve: (_cell, request) => holdValue(request),
  decide: () => OWN_NETWORK,
  describe: () => ({ kind: "network", verb: "listen on", object: "an address in the cell" }),
  ...NEVER_ASKS,
  perform(cell, { socket, backlog }) {
    listen(socket, backlog);
    cell.run.loopback.addServer(cell, socket);
  },
};
