// The Operations behind every connection, whether a cell asked for it, the fetch tool, or a remote MCP server.
import { formatAuthority } from "../../../policy/decide/address.js";
import { decideEndpoint } from "../../../policy/decide/endpoint.js";
import { builtIn, strictest, type Decision } from "../../../policy/model/decision.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import type { Cell } from "../context.js";
import { holdValue, withoutQuestion, type Operation } from "../operation.js";
import type { Authorized } from "../authorized.js";
import type { Question, Subject } from "../subject.js";
import { submit } from "../pipeline.js";
import { Refusal } from "../refusal.js";
import type { CellNetwork } from "./cell-network.js";
import {
  callersProxy,
  decideName,
  decideWay,
  describeEndpoint,
  knownWay,
  type EndpointRequest,
  type Route,
  type Way,
} from "./endpoint.js";
import { meansRun, reachInRun } from "./loopback/fetch-route.js";

interface Reach extends EndpointRequest {
  readonly network: CellNetwork;
  /** A person has approved the name. What is left to decide is its address. */
  readonly approved?: boolean;
  use(route: Authorized<Route>): unknown;
}

type HeldEndpoint = Reach & Disposable & { readonly way?: Way; readonly failure?: Error };

function hasWay<Held extends HeldEndpoint>(held: Held): held is Held & Route {
  return held.way !== undefined;
}

/** An endpoint is a value, so nothing can change during a wait. */
const unchanged = (): boolean => true;

function question(cell: Cell, { facts, content }: EndpointRequest): Question {
  const { bytes = 0, sha256 = "", start = new Uint8Array() } = content ?? {};
  const size = facts.uploadBytes ? `an upload of at least ${facts.uploadBytes} bytes\n` : "";
  const rest = bytes > start.length ? `\n[and ${bytes - start.length} more bytes]` : "";
  return {
    binding: `${JSON.stringify(facts)} ${sha256}`,
    detail: size + cell.run.witness.scrub(Buffer.from(start).toString()) + rest,
  };
}

/** The message leaves out the value, which may hold a password. */
function unusableProxy(variable: string): NetworkError {
  const form = "http://[USER:PASSWORD@]HOST:PORT, or https://, with special characters in the login percent-encoded";
  return new NetworkError(502, `${variable} names no proxy that Cellward can use; write ${form}`);
}

const reachEndpoint: Operation<Reach, HeldEndpoint, unknown> = {
  leavesRun: true,
  resolve(cell, request) {
    const { facts, network } = request;
    const caller = callersProxy(cell, facts);
    if (caller && !caller.url) return holdValue({ ...request, failure: unusableProxy(caller.variable) });
    const proxy = caller?.url;
    const way = knownWay(cell, facts.host, proxy);
    if (way) return holdValue({ ...request, way });
    // A look-up already tells the name to the outside, so it waits for the answer to any question.
    const { effect } = decideName(cell, request);
    if (effect === "deny" || (effect === "ask" && !request.approved)) return holdValue(request);
    // The policy did not choose this proxy, so a name that leads to a private address stays closed through it.
    if (proxy)
      return network.lookUps
        .addressIfKnown(facts.host)
        .then((resolvesTo) => holdValue({ ...request, way: { proxy, resolvesTo } }));
    return network.lookUps.addressOf(facts.host).then(
      (address) => holdValue({ ...request, way: { address } }),
      (failure: Error) => holdValue({ ...request, failure }),
    );
  },
  decide(cell, endpoint) {
    const named = decideName(cell, endpoint);
    const answered = endpoint.approved && named.effect === "ask" ? { ...named, effect: "allow" as const } : named;
    return strictest(answered, endpoint.way && decideWay(cell, endpoint.facts, endpoint.way));
  },
  describe(_cell, { facts, way, logins }) {
    const subject = describeEndpoint(facts, way);
    return logins === undefined ? subject : { ...subject, object: `${subject.object} with ${logins}` };
  },
  question,
  unchanged,
  perform(cell, endpoint, { approved, signal }) {
    const { facts, failure } = endpoint;
    if (failure) throw failure;
    if (!hasWay(endpoint)) return submit(cell, reachEndpoint, { ...endpoint, approved }, signal);
    cell.run.flows.took(cell.policy, { kind: "network", ...facts });
    endpoint.network.noteReached(facts);
    if (facts.scheme === "tcp") cell.survey.loans.noteTunnel(formatAuthority(facts));
    return endpoint.use(endpoint);
  },
};
const reachEndpointAgain = { ...reachEndpoint, routine: true };

/** Calls `use` once the endpoint is authorized. Only a further read from a host that is on record is batched. */
export async function reach<Result>(
  network: CellNetwork,
  request: EndpointRequest,
  use: (route: Authorized<Route>) => Result,
  signal: AbortSignal,
): Promise<Result> {
  if (meansRun(network, request.facts)) return await submit(network.cell, reachInRun(use), request.facts, signal);
  const reads = !request.writes && request.facts.method === "GET";
  const operation = reads && network.hasReached(request.facts) ? reachEndpointAgain : reachEndpoint;
  return (await submit(network.cell, operation, { ...request, network, use }, signal)) as Result;
}

/** Lets a stream that is already open grow into a large upload. */
export const continueUpload: Operation<EndpointRequest, EndpointRequest & Disposable, void> = {
  resolve: (_cell, request) => holdValue(request),
  decide: (cell, { facts }) => decideEndpoint(cell.policy, facts),
  describe: (_cell, { facts }) => describeEndpoint(facts),
  question,
  unchanged,
  perform: () => undefined,
};

/** Records and throws the refusal of a request that ends before there is an endpoint to reach. */
function deny(cell: Cell, denial: Decision, subject: Subject): never {
  const operation = withoutQuestion({ decide: () => denial, describe: () => subject, perform: () => undefined });
  void submit(cell, operation, undefined);
  throw new Refusal("refused", subject, denial.rule);
}

/** Throws unless some request to this host could be allowed. Each request is still decided. */
export function admit(cell: Cell, facts: EndpointFacts): undefined {
  const decision = decideEndpoint(cell.policy, facts);
  if (decision.effect === "deny") deny(cell, decision, describeEndpoint(facts));
}

/** Refuses a request that could mean one endpoint to the proxy and another to a server. */
export function refuseAmbiguous(cell: Cell, object: string, reason: string): never {
  const remedy = "name one host and one path, in their plain spelling";
  const decision = builtIn("deny", "network/ambiguous", cell.run.witness.scrub(reason), remedy);
  deny(cell, decision, { kind: "network", verb: "connect to", object });
}
