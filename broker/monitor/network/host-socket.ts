// A unix socket of the host that the policy grants. The cell gets its bytes, never its descriptor.
import { realpathSync } from "node:fs";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openTrusted, racyPathOf } from "../../../native/binding/open.js";
import { beneath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { builtIn } from "../../../policy/model/decision.js";
import { CellwardError } from "../../protocol/errors.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import { visiblePath } from "../../protocol/visible.js";
import { NEVER_ASKS, type Operation } from "../operation.js";
import { submit } from "../pipeline.js";
import type { CellNetwork } from "./cell-network.js";
import { connectUnix } from "./connect.js";

const GRANTED = builtIn("allow", "network.sockets", "The policy grants this socket.");
const WITHDRAWN = builtIn("deny", "network.sockets", "The policy no longer grants this socket.");
const OWN = builtIn("deny", "network/own-socket", "It is Cellward's own, and no policy opens that.");

export async function connectHostSocket(network: CellNetwork, asked: string): Promise<{ descriptors: Descriptor[] }> {
  // Only a path that the monitor gave out is opened. Even a failure to open another would tell whether it exists.
  const path = network.hostSockets.find((known) => known === asked);
  if (!path) throw new CellwardError("invalid", "the cell has no such socket");
  const name = visiblePath(path);
  const operation: Operation<RawPath, Descriptor, Descriptor> = {
    leavesRun: true,
    resolve: () => openTrusted(path, O.PATH),
    decide({ policy, run }, held) {
      const own = [run.folders.runtime, run.folders.state].map((folder) =>
        unless(["ENOENT"], () => realpathSync(folder)),
      );
      if (own.some((folder) => folder && beneath(rawPath(folder), racyPathOf(held)) !== undefined)) return OWN;
      return policy.network.sockets.includes(path) ? GRANTED : WITHDRAWN;
    },
    describe: () => ({ kind: "network", verb: "connect to", object: name }),
    ...NEVER_ASKS,
    perform({ survey }, held) {
      survey.loans.noteTunnel(name);
      return connectUnix(held, name, network.limits.connectMs);
    },
  };
  try {
    return { descriptors: [await submit(network.cell, operation, path)] };
  } catch (error) {
    throw error instanceof CellwardError ? error : new NetworkError(502, `the connection to ${name} failed`, error);
  }
}
