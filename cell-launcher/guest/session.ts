// One MCP client, served with Cellward's own tools and the policy's servers. The monitor does not trust this.
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import type { WireClient } from "../../broker/protocol/wire-client.js";
import {
  type Fields,
  fieldsOf,
  LOG_LEVELS,
  MCP_VERSIONS,
  Peer,
  type RequestId,
  RPC_CODES,
  RpcError,
} from "../../broker/protocol/json-rpc.js";
import { type Call, Servers } from "./hosted/servers.js";
import { instructionsFrom } from "../../broker/protocol/instructions.js";
import type { Interpreter } from "./interpreters.js";
import { Jobs } from "./jobs.js";
import { listedForPaging, LongResults, type Paging } from "./long-results.js";
import { explain, listed, TOOLS } from "./own-tools.js";
import { textResult, type Tool } from "./tool.js";

/** Clients that time a call out start counting again at each report. */
const PROGRESS_MS = 10_000;
/** So small that a server's own reports, if any follow, are still greater. */
const PROGRESS_STEP = 1e-9;
const PAGE_ITEMS = 1000;

export interface SessionOptions {
  readonly version: string;
  /** Tells this session from the others on the connection. */
  readonly session?: number;
  /** Offers only this hosted server, under its own names. */
  readonly only?: string;
  /** Leaves out Cellward's own tools and instructions. */
  readonly hostedOnly?: boolean;
  /** Leaves out the workspace's guidance, which the client reads itself. */
  readonly noGuidance?: boolean;
  /** How far beneath the workspace's top the run has started. Each folder on the way may have guidance. */
  readonly depth?: number;
  /** Cuts long results into pages, for a client that has no other tools. */
  readonly paging?: Paging;
  /** Called once the client has a list of tools, and the answers to what else it had asked by then. */
  readonly onListed?: () => void;
}

function paged(key: string, items: Fields[], { cursor = "0" }: Fields): Fields {
  if (typeof cursor !== "string" || !/^\d+$/.test(cursor)) throw new RpcError(RPC_CODES.badParams, "no such cursor");
  const end = Number(cursor) + PAGE_ITEMS;
  return { [key]: items.slice(Number(cursor), end), ...(end < items.length && { nextCursor: String(end) }) };
}

export class Session implements Disposable {
  readonly #client: Peer;
  readonly #jobs: Jobs;
  readonly #interpreters = new Map<string, Interpreter>();
  readonly #calls = new Set<Promise<unknown>>();
  readonly #withOwn: boolean;
  readonly #own: Map<string, Tool>;
  readonly #longResults: LongResults | undefined;
  #servers: Servers | undefined;
  #introduced: Promise<unknown> | undefined;

  constructor(
    private readonly broker: WireClient,
    transport: Transport,
    private readonly options: SessionOptions,
  ) {
    this.#jobs = new Jobs(broker);
    this.#withOwn = options.only === undefined && !options.hostedOnly;
    this.#own = new Map(this.#withOwn ? TOOLS : []);
    this.#longResults = options.paging && new LongResults(options.paging);
    if (this.#longResults) this.#own.set("read_result", this.#longResults.tool);
    this.#client = new Peer(
      (message, during) => transport.send(message as JSONRPCMessage, { relatedRequestId: during }),
      {
        request: (method, params, signal, id) => this.#answerWithProgress(method, params, signal, id),
        notification: (method) =>
          method === "notifications/roots/list_changed" && this.#servers?.channel.peer.notify(method),
      },
    );
    transport.onmessage = (message) => this.#client.receive(message);
  }

  get isBusy(): boolean {
    return this.#calls.size > 0;
  }

  /** Settles when the requests made so far have their answers. */
  async drained(): Promise<void> {
    await new Promise(setImmediate);
    await Promise.allSettled(this.#calls);
    await new Promise(setImmediate);
  }

  async #answerWithProgress(method: string, params: Fields, signal: AbortSignal, id: RequestId): Promise<Fields> {
    const { progressToken } = fieldsOf(params._meta);
    const report = (fields: Fields): void =>
      this.#client.notify("notifications/progress", { ...fields, progressToken }, id);
    let ticks = 0;
    const tick = (): void => report({ progress: ++ticks * PROGRESS_STEP });
    const timer = progressToken === undefined ? undefined : setInterval(tick, PROGRESS_MS);
    const progress = (fields: Fields): void => {
      clearInterval(timer);
      if (progressToken !== undefined && (ticks === 0 || Number(fields.progress) > 0)) report(fields);
    };
    const answer = this.#answer(method, params, { id, signal, progress });
    this.#calls.add(answer);
    try {
      const result = await answer;
      return method === "tools/call" && this.#longResults ? this.#longResults.fit(String(params.name), result) : result;
    } catch (error) {
      if (error instanceof RpcError) throw error;
      const text = explain(error, fieldsOf(params.arguments));
      if (method === "tools/call") return textResult(text, true);
      throw new RpcError(RPC_CODES.internal, text);
    } finally {
      this.#calls.delete(answer);
      clearInterval(timer);
    }
  }

  async #answer(method: string, params: Fields, call: Call): Promise<Fields> {
    if (method === "initialize" && !this.#servers) return (this.#introduced = this.#initialize(params));
    const tool = method === "tools/call" ? this.#own.get(params.name as string) : undefined;
    if (tool)
      return tool.call(params.arguments, {
        broker: this.broker,
        jobs: this.#jobs,
        interpreters: this.#interpreters,
        signal: call.signal,
      });
    await this.#introduced;
    const servers = this.#servers;
    if (!servers) throw new RpcError(RPC_CODES.noMethod, "the session begins with initialize");
    switch (method) {
      case "tools/list": {
        const tools = [...[...this.#own].map(listed), ...(await servers.definitions("tools"))];
        void this.drained().then(this.options.onListed);
        return paged("tools", this.#longResults ? tools.map(listedForPaging) : tools, params);
      }
      case "prompts/list":
        return paged("prompts", await servers.definitions("prompts"), params);
      case "resources/list":
        return paged("resources", await servers.resources.list("resources"), params);
      case "resources/templates/list":
        return paged("resourceTemplates", await servers.resources.list("resourceTemplates"), params);
      case "tools/call":
      case "prompts/get":
        return servers.byName(method, params, call);
      case "resources/read":
      case "resources/subscribe":
      case "resources/unsubscribe":
        return servers.byUri(method, params, call);
      case "completion/complete":
        return servers.complete(params, call);
      case "logging/setLevel":
        if (!LOG_LEVELS.some((known) => known === params.level))
          throw new RpcError(RPC_CODES.badParams, "no such level");
        servers.channel.peer.notify(method, params);
        return {};
      default:
        throw new RpcError(RPC_CODES.noMethod, "no such method");
    }
  }

  async #initialize({ protocolVersion, capabilities }: Fields): Promise<Fields> {
    const { broker } = this;
    const { version, session = 0, only, noGuidance, depth } = this.options;
    this.#servers = new Servers(broker, this.#client, { session, capabilities: fieldsOf(capabilities), only });
    const read = async (name: string): Promise<Uint8Array> =>
      (await broker.ask("readFile", { path: Buffer.from(name) })).content;
    const [hosted, own] = await Promise.all([
      this.#servers.introduce(),
      this.#withOwn ? instructionsFrom(noGuidance ? undefined : read, false, depth) : [],
    ]);
    return {
      protocolVersion: MCP_VERSIONS.find((known) => known === protocolVersion) ?? MCP_VERSIONS[0],
      serverInfo: { name: "cellward", version },
      capabilities: hosted.capabilities,
      instructions: [own, hosted.instructions].flat().join("\n\n") || undefined,
    };
  }

  [Symbol.dispose](): void {
    this.#client.close(new Error("the client has gone"));
    this.#servers?.[Symbol.dispose]();
    void this.#jobs.stopAll();
    for (const interpreter of this.#interpreters.values()) void interpreter.close();
  }
}
