// For kernels on which Landlock does not keep a cell from the host's sockets. The monitor connects the cell's socket
// itself: if the kernel did, it would read the address a second time, and the cell could have changed it by then.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { SystemError } from "../../../native/binding/errno.js";
import { connectAtOnce, unixAddress, unixPathIn } from "../../../native/binding/socket-address.js";
import { pathText } from "../../../native/binding/raw-path.js";
import { builtIn, type Decision } from "../../../policy/model/decision.js";
import { remedyToAdd } from "../../../policy/model/remedy.js";
import { visiblePath } from "../../protocol/visible.js";
import { holdValue, NEVER_ASKS, type Operation } from "../operation.js";
import type { Authorized } from "../authorized.js";
import type { HeldFile } from "./resolve.js";

interface ToAddress {
  readonly socket: Descriptor;
  readonly address: Buffer;
}

interface ToFile {
  readonly socket: Descriptor;
  readonly file: HeldFile;
}

const OWN = builtIn("allow", "own-socket", "The socket was made in this run.");
const OWN_NETWORK = builtIn("allow", "own-network", "The address lies in the cell's own network namespace.");
const onHost = (remedy?: string): Decision =>
  builtIn("deny", "host-socket", "A program outside the cell listens there.", remedy);

/** Returns 0 or a negative errno. */
function connect({ socket, address }: Authorized<ToAddress>): number {
  return connectAtOnce(socket, address);
}

/** Connects to a socket in the file system. The caller keeps socket and file held. */
export const connectToFile: Operation<ToFile, ToFile & ToAddress & Disposable, number> = {
  routine: true,
  resolve(_cell, { socket, file }) {
    if (!file.object) throw new SystemError("ENOENT");
    if (file.status?.type !== "socket") throw new SystemError("ECONNREFUSED");
    return holdValue({ socket, file, address: unixAddress(file.object.magicLink) });
  },
  decide: (cell, { file }) =>
    file.root?.kind === "cell" || (file.status && cell.survey.hidden.isOwn(file.status))
      ? OWN
      : onHost(remedyToAdd("network.sockets", pathText(file.path))),
  describe: (_cell, { file }) => ({ kind: "file", verb: "connect to", object: visiblePath(file.path) }),
  ...NEVER_ASKS,
  perform: (_cell, held) => connect(held),
};

/** Connects to an IP address or an abstract name. The kernel looks those up in the socket's network namespace. */
export const connectInCell: Operation<ToAddress, ToAddress & Disposable, number> = {
  staysInCell: true,
  resolve: (_cell, request) => holdValue(request),
  // The kernel would look a path up in the monitor's file system, which is the host's.
  decide: (_cell, { address }) => (unixPathIn(address) ? onHost() : OWN_NETWORK),
  describe: () => ({ kind: "network", verb: "connect to", object: "an address in the cell" }),
  ...NEVER_ASKS,
  perform: (_cell, held) => connect(held),
};
