// The two Operations of the gateway: what a client asks of a server, and what a server asks of the client.
import { decideTool } from "../../../policy/decide/tool.js";
import { builtIn, type Decision, strictest } from "../../../policy/model/decision.js";
import type { ToolFacts } from "../../../policy/model/facts.js";
import type { Server } from "../../../policy/model/servers.js";
import { sha256 } from "../../protocol/digest.js";
import { type Fields, fieldsOf, RPC_CODES, RpcError } from "../../protocol/json-rpc.js";
import { revealedAll } from "../../protocol/untrusted.js";
import type { Cell, Run } from "../context.js";
import { holdValue, type Operation } from "../operation.js";
import type { Question, Subject } from "../subject.js";
import { refuse } from "../pipeline.js";
import { fromServer } from "./connection.js";
import { scanFields } from "./scan.js";

/**
 * The only methods that are forwarded to a server. The rules on tools and the flow rule apply to those with `fetches`.
 */
export const METHODS: Readonly<Record<string, { readonly fetches: boolean; readonly pinned?: "tool" | "prompt" }>> = {
  "tools/call": { fetches: true, pinned: "tool" },
  "prompts/get": { fetches: true, pinned: "prompt" },
  "resources/read": { fetches: true },
  "resources/subscribe": { fetches: true },
  "resources/unsubscribe": { fetches: false },
  "resources/list": { fetches: false },
  "resources/templates/list": { fetches: false },
  "completion/complete": { fetches: true },
};

const MINUTE_MS = 60_000;
const HOUSEKEEPING = builtIn("allow", "mcp/housekeeping", "It calls no tool, and reads no resource or prompt.");
const ROOTS = builtIn("allow", "mcp/roots", "Roots are information. What a server can reach is set by its cell.");
const LINKS = builtIn("deny", "mcp/elicit-url", "A server may not send the user to a web page.");
/** The times of the last minute's calls. They are kept for each run, so that opening a new session resets nothing. */
const recentCalls = new WeakMap<Run, Map<string, number[]>>();

export interface Forwarded {
  readonly server: Server;
  readonly method: string;
  readonly params: Fields;
  /** Why the pin blocks this request right now, if it does. */
  blockedReason(): Decision | undefined;
  forward(params: Fields, signal?: AbortSignal): Promise<Fields>;
}
type Held = Forwarded & Disposable;

/** A server's error is an answer like any other: its text is scanned and marked. */
export type Answer = { readonly result: Fields } | { readonly error: Fields };

export function factsOf({ server, method, params }: Pick<Forwarded, "server" | "method" | "params">): ToolFacts {
  const isCall = method === "tools/call";
  const tool = isCall ? String(params.name) : method;
  return { server: server.name, tool, arguments: isCall ? fieldsOf(params.arguments) : params };
}

function callsOf(run: Run, { name }: Server): number[] {
  const byServer = recentCalls.get(run) ?? new Map<string, number[]>();
  const times = byServer.get(name) ?? [];
  recentCalls.set(run, byServer.set(name, times));
  while ((times[0] ?? Infinity) < performance.now() - MINUTE_MS) times.shift();
  return times;
}

function overLimit(run: Run, { server, method, params }: Forwarded): Decision | undefined {
  const over = (key: string, reason: string): Decision => {
    const name = `mcp.servers.${server.name}.limits.${key}`;
    const remedy = `to allow it, raise ${name} in ${server.rule.file}`;
    return { effect: "deny", rule: { ...server.rule, name, reason, remedy } };
  };
  if (Buffer.byteLength(JSON.stringify(params)) > server.argumentsBytes)
    return over("arguments_size", `The arguments are larger than ${server.argumentsBytes} bytes.`);
  if (method === "tools/call" && callsOf(run, server).length >= (server.callsPerMinute ?? Infinity))
    return over("calls_per_minute", `The server has had ${server.callsPerMinute} calls within a minute.`);
  return undefined;
}

function passingOn({ name }: Server, what: string): Subject {
  return { kind: "tool", verb: "pass on", object: `${what} of ${name}` };
}

function question(_cell: Cell, { params }: Forwarded): Question {
  const detail = JSON.stringify(params, null, 2);
  return { binding: sha256(detail), detail };
}

export const askServer: Operation<Forwarded, Held, Answer> = {
  async resolve(cell, request) {
    const sink = { kind: "tool-arguments", name: `${request.server.name}__${factsOf(request).tool}` } as const;
    const params = await scanFields(cell.run.witness, { ...sink, cell: cell.label }, request.params);
    return holdValue({ ...request, params });
  },
  decide({ policy, run }, request) {
    const facts = factsOf(request);
    const flow = run.flows.decide(policy, { kind: "tool", ...facts }, false);
    const ruled = METHODS[request.method]?.fetches ? decideTool(policy, facts) : HOUSEKEEPING;
    // On a tie the flow rule wins, because it is what a person most needs to know when asked.
    return request.blockedReason() ?? strictest(strictest(flow ?? ruled, ruled), overLimit(run, request));
  },
  describe(_cell, request) {
    const { server, tool } = factsOf(request);
    return { kind: "tool", verb: "call", object: `${server}__${tool}`, facts: { server, tool } };
  },
  question,
  // The arguments are the monitor's own copy. The definition is the server's, and may have changed.
  unchanged: (_cell, request) => request.blockedReason() === undefined,
  async perform(cell, request, { signal }) {
    const { policy, run } = cell;
    const { server, method } = request;
    if (server.callsPerMinute && method === "tools/call") callsOf(run, server).push(performance.now());
    if (METHODS[method]?.fetches) run.flows.took(policy, { kind: "tool", ...factsOf(request) });
    try {
      return { result: await request.forward(request.params, signal) };
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      // This error is the other way in which MCP lets a server send the user to a page.
      if (error.code === RPC_CODES.visitUrl) refuse(cell, passingOn(server, "a link"), LINKS, "refused");
      return { error: error.toJSON() };
    }
  },
};

/**
 * For a tool whose first call has been logged. Later calls may be logged in a batch: whatever the server then does to a
 * file or a host is a request of its own, and logging that one flushes the batch first.
 */
export const askServerAgain = { ...askServer, routine: true };

/** All that a server may ask, by the capability that it needs. */
export const CLIENT_METHODS: Readonly<Record<string, "sampling" | "elicitation" | "roots">> = {
  "sampling/createMessage": "sampling",
  "elicitation/create": "elicitation",
  "roots/list": "roots",
};

export const askClient: Operation<Forwarded, Held, Fields> = {
  routine: true,
  async resolve({ run }, request) {
    // Drop `includeContext`: with it, the model's answer could reveal what other servers have returned.
    const { includeContext: _dropped, ...params } = request.params;
    const { server, method } = request;
    const kind = CLIENT_METHODS[method];
    if (kind === undefined || kind === "roots" || server[kind].effect !== "ask")
      return holdValue({ ...request, params });
    // A person will see this in a question, before the socket scans it on its way to the client.
    return holdValue({
      ...request,
      params: revealedAll(await scanFields(run.witness, fromServer(server.name), params)),
    });
  },
  decide(_cell, { server, method, params, blockedReason }) {
    const kind = CLIENT_METHODS[method];
    if (kind === "roots") return ROOTS;
    return (
      blockedReason() ?? (kind === "sampling" ? server.sampling : params.url === undefined ? server.elicitation : LINKS)
    );
  },
  describe: (_cell, { server, method }) => passingOn(server, method),
  question,
  unchanged: (_cell, request) => request.blockedReason() === undefined,
  async perform(cell, { server, params, forward }, { signal }) {
    const sink = { kind: "tool-arguments", name: server.name, cell: cell.label } as const;
    const result = await forward(params, signal).catch(async (error: unknown) => {
      // The client wrote this error, and it goes to the server as a result does.
      throw error instanceof RpcError ? RpcError.from(await scanFields(cell.run.witness, sink, error.toJSON())) : error;
    });
    return await scanFields(cell.run.witness, sink, result);
  },
};
