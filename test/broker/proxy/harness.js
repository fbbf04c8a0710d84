// A monitor and its proxy in this process, with no cell: the real channel, policy and detector, and shorter limits.
import http from "node:http";
import net from "node:net";
import { CellNetwork } from "../../../dist/broker/monitor/network/cell-network.js";
import { RunLoopback } from "../../../dist/broker/monitor/network/loopback/run-loopback.js";
import { detach } from "../../../dist/broker/monitor/network/connect.js";
import { ProxySupervisor } from "../../../dist/broker/monitor/proxy/supervisor.js";
import { createFlows } from "../../../dist/broker/monitor/run/flows.js";
import { openSecrets } from "../../../dist/broker/monitor/secrets/secrets.js";
import { createWitness } from "../../../dist/broker/monitor/secrets/witness.js";
import { foldersOf } from "../../../dist/broker/protocol/folders.js";
import { EGRESS_LIMITS } from "../../../dist/broker/protocol/limits.js";
import { serveMonitor } from "../../../dist/broker/proxy/proxy.js";
import { socketPair } from "../../../dist/native/binding/pipe.js";
import { loadPolicy } from "../../../dist/policy/language/load.js";
import { listen } from "../../kernel/egress/servers.js";
import { makeWorld } from "../../support/world.js";

async function launchHere() {
  const [messages, descriptors] = [socketPair(), socketPair()];
  const proxy = serveMonitor({ messages: messages[1], descriptors: descriptors[1] }, () => {});
  return {
    sockets: { messages: messages[0], descriptors: descriptors[0] },
    ended: Promise.resolve("has ended"),
    [Symbol.dispose]: () => proxy[Symbol.dispose](),
  };
}

/** The secret KEY has the value `world.decoy`. `send` makes a request to `web` as a cell would. */
export async function openGate(t, toml, { narrow = (policy) => policy, limits: shorter, env } = {}) {
  const world = await makeWorld(t, { repository: false });
  const folders = foldersOf(world.env);
  const policy = narrow(await loadPolicy({ workspace: world.workspace, folders, policyFile: world.policy(toml)[1] }));
  const events = [];
  const record = (event) => events.push(event);
  const ending = new AbortController();
  const run = {
    folders,
    policy,
    callerEnv: { KEY: world.decoy, ...env },
    approvals: { ask: async () => "unreachable", earlier() {}, canAsk: () => false, ruleFor() {}, refusalOf() {} },
    flows: createFlows(record),
    audit: { record },
    quarantine: { passage() {}, tellIfAllowed() {} },
    events: new EventTarget(),
    ended: ending.signal,
    abort: (cause) => ending.abort(cause),
    tell() {},
  };
  run.loopback = new RunLoopback(run, () => {});
  run.proxy = new ProxySupervisor(run, launchHere);
  run.witness = createWitness({ policy: () => policy, record, proxy: run.proxy });
  run.secrets = openSecrets(run.callerEnv, run.witness);
  const placeholder = run.secrets.environmentFor(policy).KEY;
  const survey = { hidden: { isMaskedLogin: () => false } };
  const cell = { label: "test", run, policy, survey, ended: run.ended, onRefusal() {} };
  const limits = { ...EGRESS_LIMITS, ...shorter };
  const session = await run.proxy.session();
  const network = new CellNetwork(session, cell, { limits });
  t.after(async () => {
    await session.call("closeNetwork", { network: network.handle });
    ending.abort();
  });

  /** Gives a port on which the proxy serves as it would on a cell's own `port`. */
  async function door(port) {
    const server = net.createServer();
    const at = await listen(t, server);
    const descriptors = [detach({ _handle: server._handle, destroy: () => server.close() })];
    const service = { kind: "direct", host: "127.0.0.1", port };
    await session.call("listen", { network: network.handle, service, descriptors });
    return at;
  }

  async function send(web, path, { body, ...options } = {}) {
    const at = await door(web.port);
    const request = http.request(`http://127.0.0.1:${web.port}${path}`, {
      ...options,
      createConnection: () => net.connect(at, "127.0.0.1"),
    });
    if (body?.pipe) body.pipe(request);
    else request.end(body);
    const response = await new Promise((resolve, reject) => request.on("response", resolve).on("error", reject));
    const text = async () => Buffer.concat(await response.toArray()).toString();
    return { status: response.statusCode, response, text };
  }
  return { world, cell, network, events, limits, door, send, placeholder };
}
