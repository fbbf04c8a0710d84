// How the fetch tool reaches a server that a command of the run has started.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { LOOPBACK_HOSTS } from "../../../../native/binding/tcp.js";
import { formatAuthority } from "../../../../policy/decide/address.js";
import { CLOSED, isClosed } from "../../../../policy/decide/endpoint.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import { remedyToAdd } from "../../../../policy/model/remedy.js";
import { NetworkError } from "../../../protocol/proxy/errors.js";
import type { Authorized } from "../../authorized.js";
import type { Run } from "../../context.js";
import { holdValue, NEVER_ASKS, type Operation } from "../../operation.js";
import type { CellNetwork } from "../cell-network.js";
import { describeEndpoint, type Destination, type Route } from "../endpoint.js";
import { policysDecision } from "../verdict.js";
import { RUNS_SERVER } from "./connections.js";

/** `host` is normalised. A server often prints its address as 0.0.0.0. */
export function namesLoopback(host: string | undefined): boolean {
  return [...LOOPBACK_HOSTS, "0.0.0.0", "::"].some((one) => one === host);
}

export function isRunsServer({ reachesRun, cell: { run } }: CellNetwork, { host, port }: Destination): boolean {
  return reachesRun && namesLoopback(host) && run.loopback.isServed(port) && !run.loopback.leadsToHost(port);
}

/** Also where nothing listens yet and no rule names the host's port, so that the refusal can speak of both. */
export function meansRun(network: CellNetwork, facts: Destination): boolean {
  if (!network.reachesRun || !namesLoopback(facts.host)) return false;
  if (isRunsServer(network, facts)) return true;
  const { policy, run } = network.cell;
  if (!isClosed(policysDecision(policy.network, facts))) return false;
  const answer = network.answerFor(facts);
  return answer === undefined || (answer === "unasked" && !run.loopback.hostListensAt(facts));
}

function nothingListens({ port }: Destination): Decision {
  const reason = `No command of this run listens on port ${port}, and no rule opens that port of the host.`;
  const lead = "start the server, or wait for it; for one on the host";
  const remedy = remedyToAdd("network.allow", `127.0.0.1:${port}`, lead);
  return builtIn("deny", CLOSED.rule.name, reason, remedy);
}

/** The rules of `[network]` name ports of the host, so they have no say here. */
export function reachInRun<Result>(
  use: (route: Authorized<Route>) => Result,
): Operation<Destination, Route & Disposable, Result> {
  return {
    resolve: (_cell, facts) => holdValue({ facts, way: { address: facts.host }, inRun: true }),
    decide: ({ run }, { facts }) => (run.loopback.isServed(facts.port) ? RUNS_SERVER : nothingListens(facts)),
    describe({ run }, { facts }) {
      const subject = describeEndpoint(facts);
      // Without facts, since `policy learn` would open that port of the host for them.
      return run.loopback.isServed(facts.port)
        ? { ...subject, object: `${subject.object} in the run`, facts: undefined }
        : subject;
    },
    ...NEVER_ASKS,
    perform: (_cell, route) => use(route),
  };
}

export async function connectInRun({ loopback }: Run, { facts }: Authorized<Route>): Promise<Descriptor> {
  const socket = await loopback.connectToCommand({
    host: facts.host.includes(":") ? "::1" : "127.0.0.1",
    port: facts.port,
  });
  if (!socket) throw new NetworkError(502, `the run's server at ${formatAuthority(facts)} has stopped`);
  return socket;
}
