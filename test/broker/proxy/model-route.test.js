import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import test from "node:test";
import { gzipSync } from "node:zlib";
import { WebSocket, WebSocketServer } from "ws";
import { withModelRoute } from "../../../dist/policy/decide/narrow.js";
import { webServer } from "../../kernel/egress/servers.js";
import { openGate } from "./harness.js";

async function modelGate(t, route = () => ({ key: "KEY", header: "x-api-key" }), more = () => "") {
  const model = await webServer(t);
  const narrow = (policy) => withModelRoute(policy, { url: model.url, paths: ["POST /v1/messages"], ...route(model) });
  return { model, ...(await openGate(t, `[network]\nallow = ["${model.authority}"]\n${more(model)}`, { narrow })) };
}

test("on a model's host only inference is open, and only with the broker's key", async (t) => {
  const { model, world, send, placeholder } = await modelGate(t);
  const status = async (path, headers, method = "POST") =>
    (await send(model, path, { method, headers, body: "" })).status;
  const own = { "x-api-key": placeholder };
  for (const path of ["/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/messages?key=theirs"])
    assert.equal(await status(path, own), 403, path);
  assert.equal(await status("/v1/messages?%24httpHeaders=x-api-key:theirs", own), 403);
  for (const headers of [
    { "x-api-key": "theirs" },
    { ...own, authorization: "Bearer theirs" },
    { ...own, cookie: "s=1" },
  ])
    assert.equal(await status("/v1/messages", headers), 403);
  assert.equal(await status("/v1/messages", { "x-api-key": [placeholder, "theirs"] }), 403);
  assert.equal(await status("/v1/messages", own, "GET"), 403);
  assert.deepEqual(model.seen, []);
  assert.equal(await status("/v1/messages?beta=true", own), 200);
  assert.equal(model.seen[0].headers["x-api-key"], world.decoy);
});

test("a secret in a request to the model is redacted, and the JSON stays valid", async (t) => {
  const { model, world, send, events } = await modelGate(t);
  const json = JSON.stringify({ long: "word ".repeat(500_000), text: `key\n${world.decoy}\n"${btoa(world.decoy)}"` });
  for (const [headers, body] of [
    [{}, json],
    [{ "content-encoding": "gzip" }, gzipSync(json)],
  ]) {
    assert.equal((await send(model, "/v1/messages", { method: "POST", headers, body })).status, 200);
    assert.match(JSON.parse(model.seen.at(-1).body).text, /^key\n\[redacted:KEY\]\n"\[redacted:KEY\]=*"$/);
  }
  assert.ok(events.some(({ outcome, data }) => outcome === "witnessed" && data.sink.kind === "model-request"));
});

test("a dummy or guessable key in a model's reply stays as it is, and a real one never reaches the cell", async (t) => {
  const real = "sk-Zq8Xv3LmT7pRw2Kd9YhB4nFs";
  const echo = ({ url, headers }, response) =>
    response.writeHead(url.endsWith("error") ? 401 : 200).end(`import ${headers["x-api-key"]}\n`);
  const model = await webServer(t, { answer: echo });
  const route = { url: model.url, paths: ["POST /v1/messages"], key: "KEY", header: "x-api-key" };
  for (const [KEY, inReply, inError, inRequest] of [
    ["ollama", true, true, true],
    ["hunter2", true, false, false],
    [real, false, false, false],
  ]) {
    const { send, placeholder } = await openGate(t, "", { narrow: (one) => withModelRoute(one, route), env: { KEY } });
    const request = { method: "POST", headers: { "x-api-key": placeholder }, body: JSON.stringify(`import ${KEY}`) };
    const reply = async (query) => (await send(model, `/v1/messages${query}`, request)).text();
    assert.equal(await reply(""), `import ${inReply ? KEY : placeholder}\n`);
    assert.equal(await reply("?error"), `import ${inError ? KEY : placeholder}\n`);
    assert.equal(JSON.parse(model.seen.at(-1).body), `import ${inRequest ? KEY : "[redacted:KEY]"}`);
  }
});

const ELSEWHERE = "https://other.example.test/a";
/** By route: requests that have the vendor contact another host, and one that only speaks of it. */
const RELAYS = {
  "/v1/messages": [
    [
      { tools: [{ type: "web_fetch_20250910", name: "web_fetch" }] },
      { mcp_servers: [{ name: "a", type: "url", url: ELSEWHERE }] },
      { messages: [{ content: [{ type: "image", source: { url: ELSEWHERE, type: "url" } }] }] },
    ],
    { messages: [{ content: [{ type: "tool_use", input: { url: ELSEWHERE, image_url: ELSEWHERE } }] }] },
  ],
  "/v1/responses": [
    [
      { tools: [{ type: "mcp", server_url: ELSEWHERE }] },
      { tools: [{ type: "web_search" }] },
      { tools: [{ type: "web_search_preview_2025_03_11" }] },
      { input: [{ content: [{ type: "input_file", file_url: ELSEWHERE }] }] },
      { input: [{ content: [{ type: "input_image", image_url: ELSEWHERE }] }] },
    ],
    { input: [{ image_url: "data:image/png;base64,AA" }], tools: [{ parameters: { url: { type: "string" } } }] },
  ],
  "/model/m/converse": [
    [{ messages: [{ content: [{ document: { source: { s3Location: { uri: "s3://theirs/a" } } } }] }] }],
    { messages: [{ content: [{ toolUse: { input: { image_url: ELSEWHERE, s3Location: {} } } }] }] },
  ],
  "/v1/chat/completions": [
    [
      { tools: [{ type: "openrouter:web_fetch" }] },
      { data_sources: [{ type: "azure_search", parameters: { endpoint: ELSEWHERE } }] },
      { messages: [{ content: [{ type: "file", file: { file_data: ELSEWHERE } }] }] },
    ],
    { messages: [{ content: [{ type: "file", file: { file_data: "data:application/pdf;base64,AA" } }] }] },
  ],
  "/v1beta/models/m:generateContent": [
    [
      { tools: [{ urlContext: {} }] },
      { tools: [{ url_context: {} }] },
      { contents: [{ parts: [{ fileData: { fileUri: ELSEWHERE } }] }] },
    ],
    { contents: [{ parts: [{ functionCall: { args: { url: ELSEWHERE } } }] }] },
  ],
};

test("a request that has the model's vendor contact other hosts needs approval, unless that is lifted", async (t) => {
  const route = () => ({ paths: Object.keys(RELAYS).map((path) => `POST ${path}`) });
  const guarded = await modelGate(t, route);
  const lifted = await modelGate(t, route, ({ authority }) => `lift.relay = ["${authority}"]`);
  for (const [path, [relays, plain]] of Object.entries(RELAYS)) {
    const post = ({ model, send }, body) => send(model, path, { method: "POST", body });
    for (const written of relays.map((relay) => JSON.stringify(relay)))
      for (const body of [written, written.replaceAll("e", "\\u0065").replaceAll('":', '"\n: ')]) {
        assert.match(await (await post(guarded, body)).text(), /network\/relay[^]*The request has "\w+"/, body);
        assert.equal((await post(lifted, body)).status, 200, body);
      }
    assert.equal((await post(guarded, JSON.stringify({ ...plain, text: JSON.stringify(relays) }))).status, 200, path);
  }
  assert.equal(guarded.model.seen.length, Object.keys(RELAYS).length);
});

test("a message on a WebSocket to a model is judged for relays too", async (t) => {
  const { model, door } = await modelGate(t, () => ({ paths: ["GET /v1/responses"] }));
  const heard = [];
  new WebSocketServer({ server: model.server }).on("connection", (socket) =>
    socket.on("message", (message) => (heard.push(String(message)), socket.send("heard"))),
  );
  const port = await door(model.port);
  const client = new WebSocket(`ws://${model.authority}/v1/responses`, {
    createConnection: () => net.connect(port, "127.0.0.1"),
  });
  await once(client, "open");
  client.send("{}");
  await once(client, "message");
  client.send(JSON.stringify({ type: "response.create", tools: [{ type: "mcp", server_url: ELSEWHERE }] }));
  assert.equal(await Promise.race(["close", "message"].map((event) => once(client, event).then(() => event))), "close");
  assert.deepEqual(heard, ["{}"]);
});

test("a lifted relay is still a write to the outside for flows", async (t) => {
  const labels = ({ authority }) =>
    `lift.relay = ["${authority}"]\n[flows]\nuntrusted.tools = ["mail"]\nprivate.tools = ["mail"]`;
  const { model, cell, send } = await modelGate(t, undefined, labels);
  cell.run.flows.took(cell.policy, { kind: "tool", tool: "mail" });
  const post = (body) => send(model, "/v1/messages", { method: "POST", body: JSON.stringify(body) });
  assert.equal((await post({})).status, 200);
  assert.match(await (await post(RELAYS["/v1/messages"][0][0])).text(), /defaults: flows/);
});
