// The Operations behind every connection, whether a cell asked for it, the fetch tool, or a remote MCP server.
import { formatAuthority, type Authority } from "../../../policy/decide/address.js";
import { CLOSED, isClosed } from "../../../policy/decide/endpoint.js";
import { builtIn, strictest, type Decision, type RuleRef } from "../../../policy/model/decision.js";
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
  decideWay,
  describeEndpoint,
  knownWay,
  type EndpointRequest,
  type Route,
  type Way,
} from "./endpoint.js";
import { meansRun, reachInRun } from "./loopback/fetch-route.js";
import { secretsSentTo, targetOf } from "./targets.js";
import { judgeName, policysDecision, targetsOf, type Verdict } from "./verdict.js";

interface Reach extends EndpointRequest {
  readonly network: CellNetwork;
  /** The rules for which a person has approved the name. What is left to decide is its address. */
  readonly approved?: readonly RuleRef[];
  readonly onApproved?: () => void;
  use(route: Authorized<Route>): unknown;
}

type HeldEndpoint = Reach &
  Disposable & {
    readonly way?: Way;
    readonly failure?: Error;
    /** The verdict that the pipeline went by. */
    verdict?: Verdict;
  };

function hasWay<Held extends HeldEndpoint>(held: Held): held is Held & Route {
  return held.way !== undefined;
}

/** An endpoint is a value, so nothing can change during a wait. */
const unchanged = (): boolean => true;

function question(cell: Cell, { facts, content }: EndpointRequest): Question {
  const { sha256 = "", shown = "" } = content ?? {};
  const size = facts.uploadBytes ? `an upload of at least ${facts.uploadBytes} bytes\n` : "";
  return { binding: `${JSON.stringify(facts)} ${sha256}`, detail: size + cell.run.witness.scrub(shown) };
}

/** A rule that has begun to ask since the approval, as the one for flows can during a look-up, asks again. */
function judge(request: Reach): Verdict {
  const verdict = judgeName(request.network, request);
  const isApproved = (rule: RuleRef): boolean =>
    request.approved?.some(({ layer, name }) => layer === rule.layer && name === rule.name) ?? false;
  if (verdict.decision.effect !== "ask" || !verdict.asking.every(isApproved)) return verdict;
  return { ...verdict, decision: { ...verdict.decision, effect: "allow" } };
}

/** The message leaves out the value, which may hold a password. */
function unusableProxy(variable: string): NetworkError {
  const form = "http://[USER:PASSWORD@]HOST:PORT, or https://, with special characters in the login percent-encoded";
  return new NetworkError(502, `${variable} names no proxy that Cellward can use; write ${form}`);
}

const reachEndpoint: Operation<Reach, HeldEndpoint, unknown> = {
  leavesRun: true,
  restartsOnReload: true,
  resolve(cell, request) {
    const { facts, network } = request;
    const caller = callersProxy(cell, facts);
    if (caller && !caller.url) return holdValue({ ...request, failure: unusableProxy(caller.variable) });
    const proxy = caller?.url;
    const way = knownWay(cell, facts.host, proxy);
    if (way) return holdValue({ ...request, way });
    // A look-up already tells the name to the outside, so it waits for the answer to any question.
    if (judge(request).decision.effect !== "allow") return holdValue(request);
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
    const { decision, isOpened } = (endpoint.verdict = judge(endpoint));
    return strictest(decision, endpoint.way && decideWay(cell, endpoint.facts, endpoint.way, isOpened));
  },
  describe({ policy }, { facts, way, logins, verdict }) {
    const subject = describeEndpoint(facts, way);
    // No rule opens the endpoint, so it is the person's answer that lets a secret go there.
    const secrets = verdict?.isOpened ? secretsSentTo(policy, facts) : undefined;
    const carried = [secrets, logins].filter(Boolean).join(" and ");
    return carried === "" ? subject : { ...subject, object: `${subject.object} with ${carried}` };
  },
  question,
  targets: (_cell, { network, facts, verdict }) => verdict && targetsOf(network, facts, verdict),
  openings: ({ policy }, { facts, verdict }) =>
    verdict?.asking.includes(CLOSED.rule) ? [targetOf(policy, facts, CLOSED.rule)] : [],
  unchanged,
  perform(cell, endpoint, { signal }) {
    const { facts, failure, verdict } = endpoint;
    endpoint.onApproved?.();
    if (failure) throw failure;
    if (!hasWay(endpoint)) {
      const named = { ...endpoint, approved: verdict?.asking, isOpened: verdict?.isOpened };
      return submit(cell, reachEndpoint, named, signal);
    }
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
  const { cell } = network;
  const { facts } = request;
  const { budget } = cell.run.approvals;
  const authority = formatAuthority(facts);
  const isQuestion = (): boolean => !request.isOpened && network.answerFor(facts) === "unasked";
  // Requests for one closed endpoint take turns, so that each question is counted before the next is asked.
  while (isQuestion() && budget.questionAbout(authority)) await budget.questionAbout(authority);
  signal.throwIfAborted();
  const endQuestion = isQuestion() ? budget.begin(authority) : undefined;
  const reads = !request.writes && facts.method === "GET";
  const operation = reads && network.hasReached(facts) ? reachEndpointAgain : reachEndpoint;
  try {
    return (await submit(
      cell,
      operation,
      { ...request, network, use, onApproved: () => endQuestion?.(true) },
      signal,
    )) as Result;
  } finally {
    endQuestion?.(false);
  }
}

/** Lets a stream that is already open grow into a large upload. */
export const continueUpload: Operation<EndpointRequest, EndpointRequest & Disposable, void> = {
  restartsOnReload: true,
  resolve: (_cell, request) => holdValue(request),
  decide: (cell, { facts, isOpened }) => cell.policy.network.decide(facts, isOpened),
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
export function admit(network: CellNetwork, to: Authority): undefined {
  const { cell } = network;
  const facts = { scheme: "https", ...to } as const;
  const decision = policysDecision(cell.policy.network, facts);
  if (decision.effect !== "deny") return;
  const subject = describeEndpoint(facts);
  if (!mayBeOpened(network, to)) deny(cell, to.port === undefined ? withPortHint(decision) : decision, subject);
  // No request may follow, and a name can carry data by itself.
  if (to.port === undefined)
    cell.run.audit.record({ cell: cell.label, outcome: "noted", subject, rule: decision.rule });
}

/** The remedy for a look-up can only guess the port. */
function withPortHint(decision: Decision): Decision {
  if (!isClosed(decision)) return decision;
  const hint = "A look-up does not tell the port: for another than 443, such as a database's, allow NAME:PORT instead.";
  return { ...decision, rule: { ...decision.rule, reason: `${decision.rule.reason} ${hint}` } };
}

/** `admit` for a connection whose client cannot be shown a refusal. */
export function admitsConnection(network: CellNetwork, to: Authority): boolean {
  try {
    admit(network, to);
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** A connection is let in, and the question waits for its request. A look-up is judged by the web's ports, and by added rules. */
function mayBeOpened(network: CellNetwork, { host, port }: Authority): boolean {
  const { policy, run } = network.cell;
  const name = { scheme: "https", host } as const;
  const isClosedName = port === undefined && network.mayAskAbout(name) && isClosed(policy.network.decide(name));
  if (isClosedName && run.approvals.hasRuleForHost(host)) return true;
  return (port === undefined ? [80, 443] : [port]).some((port) =>
    (["https", "tcp"] as const).some((scheme) => network.answerFor({ scheme, host, port }) !== undefined),
  );
}

/** Where a cell has hosts, a refused name still gets an address, so that its client is shown the refusal. */
export async function addressOf(network: CellNetwork, host: string): Promise<{ address?: string }> {
  const exists = network.cell.policy.network.open || mayBeOpened(network, { host });
  return { address: exists ? await network.addressOf?.(host) : undefined };
}

/** Refuses a request that could mean one endpoint to the proxy and another to a server. */
export function refuseAmbiguous(cell: Cell, object: string, reason: string): never {
  const remedy = "name one host and one path, in their plain spelling";
  const decision = builtIn("deny", "network/ambiguous", cell.run.witness.scrub(reason), remedy);
  deny(cell, decision, { kind: "network", verb: "connect to", object });
}
