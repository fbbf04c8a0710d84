// The limits in the docs that no test of their own part goes past. Those that take minutes or gigabytes to reach are
// lowered, or their clock is turned.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { PassThrough } from "node:stream";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { Sender, WebSocketServer } from "ws";
import { Access } from "../../dist/broker/console/access.js";
import { runViews } from "../../dist/broker/console/overview.js";
import { openConsole } from "../../dist/broker/console/server.js";
import { hasWatcher } from "../../dist/broker/monitor/approvals/queue.js";
import { openStore } from "../../dist/broker/monitor/audit/store.js";
import { readLines } from "../../dist/broker/protocol/lines.js";
import { fetchUrl } from "../../dist/broker/monitor/network/fetch.js";
import { Watcher } from "../../dist/broker/monitor/files/survey/watcher.js";
import { classify } from "../../dist/broker/monitor/screen/classifier.js";
import { readSecret } from "../../dist/broker/monitor/secrets/sources.js";
import { hiding } from "../support/decoys.js";
import { Notifier, signingKey } from "../../dist/broker/monitor/approvals/notify.js";
import { WorkspaceCache } from "../../dist/broker/monitor/control/workspace-cache.js";
import { readSavedOutput, saveOutput } from "../../dist/broker/monitor/control/saved-output.js";
import { openRun } from "../../dist/broker/monitor/run/run.js";
import { foldersOf } from "../../dist/broker/protocol/folders.js";
import { CONSOLE_LIMITS, HOSTING_LIMITS, SCREEN_LIMITS } from "../../dist/broker/protocol/limits.js";
import { withModelRoute } from "../../dist/policy/decide/narrow.js";
import { openGate } from "../broker/proxy/harness.js";
import { audit } from "../broker/cli/mcp-audit/harness.js";
import { caseFile, parsed } from "../broker/cli/replay/replay.js";
import { listen, webServer } from "../kernel/egress/servers.js";
import { customAgent } from "../support/custom-agent.js";
import { seededKey, witnessWith } from "../support/forms.js";
import { makeSite } from "../support/policy.js";
import { answering } from "../support/questions.js";
import { begin } from "../support/store.js";
import { makeWorld, ROOT, until, USERS } from "../support/world.js";

// Each process that starts from here inherits the caps.
execFileSync("prlimit", [`--pid=${process.pid}`, "--cpu=120", `--data=${2 ** 31}`, "--core=0"]);

const [KiB, MiB, MINUTE, DAY] = [1 << 10, 1 << 20, 60_000, 86_400_000];
const EGRESS = { kind: "egress", name: "a.test:443", cell: "test" };
const allowing = ({ authority }) => `[network]\nallow = ["${authority}"]\nask_upload_over = "1GiB"`;

function lower(t, limits, values) {
  const usual = { ...limits };
  t.after(() => Object.assign(limits, usual));
  Object.assign(limits, values);
}

/** A world whose `cellward` has lower limits, such as `{ STORE_LIMITS: { journalEntryBytes: 9 } }`. */
async function worldWith(t, lowered, options) {
  const world = await makeWorld(t, options);
  const lowering = `import * as all from "${ROOT}/dist/broker/protocol/limits.js";
    for (const [name, values] of Object.entries(${JSON.stringify(lowered)})) Object.assign(all[name], values);`;
  const program = [
    process.execPath,
    "--import",
    world.write("../lower.mjs", lowering),
    `${ROOT}/dist/broker/cli/main.js`,
  ];
  return Object.assign(world, { startCellward: (args, more) => world.start([...program, ...args], more) });
}

const ASKER = `
  import { WireClient } from "./dist/broker/protocol/wire-client.js";
  const broker = await WireClient.connect();
  const ask = (name, fields) => broker.ask(name, fields).then(() => "done", (error) => error.message);
  const start = (argv) => ask("startProgram", { argv: Buffer.from(argv) });
  const several = (count, act) => Promise.all(Array.from({ length: count }, act)).then((all) => all.filter((one) => one !== "done"));
  console.log(JSON.stringify({
    path: await Promise.all([4095, 4096].map((length) => ask("readFile", { path: Buffer.from("src" + "/".repeat(length - 8) + "a.txt") }))),
    argv: await start("true" + "\\0a".repeat(1 << 19)),
    interpreters: await several(3, () => ask("runCode", { language: "javascript", code: "1" })),
    programs: await several(3, () => start("sleep\\x00600")),
  }));
  process.exit();`;

test("the socket bounds paths, arguments, interpreters and programs", async (t) => {
  const world = await worldWith(t, {
    CODE_LIMITS: { interpretersPerConnection: 2 },
    SOCKET_LIMITS: { programsPerConnection: 4 },
  });
  const { stdout, stderr } = await world.cellward(customAgent(world, "asker", ASKER).words);
  const { path, argv, interpreters, programs } = JSON.parse(stdout || assert.fail(stderr));
  assert.match(path.join(), /^done,.*too long/);
  assert.match(argv, /too long/);
  assert.deepEqual(interpreters, ["2 interpreters are running already; wait for one"]);
  assert.deepEqual(programs, ["4 commands are running already; stop one first"]);
});

test("a cell has 512 connections, and gets each back", async (t) => {
  const [world, web] = [await makeWorld(t), await webServer(t)];
  const script = `import socket
connect = lambda: socket.create_connection(("127.0.0.1", ${web.port}))
def answer(client):
    try:
        client.sendall(b"GET / HTTP/1.1\\r\\nHost: ${web.authority}\\r\\n\\r\\n")
        return client.recv(12).decode()
    except OSError: return ""
held = [connect() for _ in range(512)]
for client in held: client.sendall(b"\\r\\n")
print([answer(held[-1]), answer(connect())])
held.pop().close()
while not answer(connect()): pass`;
  const { code, stdout, stderr } = await world.cellward([
    ...["run", ...world.policy(`${allowing(web)}\n[limits]\nwall_timeout = "50s"`)],
    ...["--", "python3", "-c", script],
  ]);
  assert.deepEqual([code, stdout], [0, "['HTTP/1.1 200', '']\n"], stderr);
});

test("open requests, and the bytes that they hold, are bounded", async (t) => {
  const web = await webServer(t, { answer() {} });
  const limits = { requestsPerCell: 3, heldBytesPerCell: MiB / 2, serverIdleMs: 20_000 };
  const { send } = await openGate(t, allowing(web), { limits });
  const refusal = async (options) => {
    const reply = await send(web, "/", options);
    return `${reply.status} ${await reply.text()}`;
  };
  assert.match(await refusal({ method: "POST", body: Buffer.alloc(MiB - 1) }), /^503 .*bytes of requests are waiting/);
  for (let count = 0; count < 3; count++) send(web, "/").catch(() => {});
  await until(() => web.seen.length === 3, "three requests");
  assert.match(await refusal(), /^503 .*more than 3 requests are open/);
});

test("a WebSocket message over 32 MiB ends the connection at its header", async (t) => {
  const [web, heard] = [await webServer(t), []];
  new WebSocketServer({ server: web.server }).on("connection", (peer) =>
    peer.on("message", (data) => heard.push(data.length)).on("error", () => {}),
  );
  const world = await makeWorld(t);
  const frame = (length) => Sender.frame(Buffer.alloc(length), { fin: true, opcode: 2, mask: true });
  world.write("frames", Buffer.concat(frame(5)));
  world.write("header", frame(32 * MiB + 1)[0]);
  const upgrade = `Connection: Upgrade\\r\\nUpgrade: websocket\\r\\nSec-WebSocket-Version: 13\\r\\nSec-WebSocket-Key: ${btoa("a".repeat(16))}`;
  const script = `exec 3<> /dev/tcp/127.0.0.1/${web.port}; printf 'GET / HTTP/1.1\\r\\nHost: ${web.authority}\\r\\n${upgrade}\\r\\n\\r\\n' >&3
    read -r status <&3; echo $status; cat frames >&3; until [ -e heard ]; do sleep 0.05; done; cat header >&3; timeout 50 cat <&3 > /dev/null`;
  const running = world.inCell(script, { flags: world.policy(allowing(web)) });
  await until(() => heard.length > 0, "the first message");
  world.write("heard", "");
  const { code, stdout, stderr } = await running;
  assert.deepEqual([code, stdout.slice(0, 12), heard], [0, "HTTP/1.1 101", [5]], stderr);
});

test("a line of an MCP server may have 15 MiB", async () => {
  const [stream, lengths] = [new PassThrough(), []];
  readLines(stream, (line) => lengths.push(line.length));
  stream.write(`${"x".repeat(15 * MiB)}\n${"x".repeat(15 * MiB + 1)}\n`);
  assert.match((await once(stream, "error"))[0].message, /more than 15728640 bytes/);
  assert.deepEqual(lengths, [15 * MiB]);
});

test("a layer of the policy has at most 256 files", async (t) => {
  const site = makeSite(t);
  const files = Array.from({ length: 257 }, (_, index) => site.write(`${index}.toml`, `env.pass = ["V${index}"]`));
  assert.ok((await site.load({ user: { extends: files.slice(2) } })).env.pass.includes("V256"));
  await assert.rejects(site.load({ user: { extends: files } }), /more than 256 files/);
});

test("a secret's file may have 64 KiB, and a webhook's key needs 16 characters", (t) => {
  const site = makeSite(t);
  const from = (length) => ({ kind: "file", path: site.raw("key", "k".repeat(length)) });
  assert.equal(readSecret({ name: "KEY", from: from(64 * KiB) }, {}).length, 64 * KiB);
  assert.throws(() => readSecret({ name: "KEY", from: from(64 * KiB + 1) }, {}), /larger than 65536 bytes/);
  assert.equal(signingKey({}, { key: from(16) }).length, 16);
  assert.throws(() => signingKey({}, { key: from(15) }), /16 characters or more/);
});

test("the first 16 KiB of a value are watched", () => {
  const value = seededKey(1, 20 * KiB);
  const { witness } = witnessWith({ LONG: value });
  const seen = [value.substr(16 * KiB - 40, 40), value.substr(16 * KiB, 40)];
  assert.deepEqual(
    seen.map((text) => witness.scrub(text) !== text),
    [true, false],
  );
});

test("past 4,096 secrets, 32 levels or a key of 256 bytes, a file is hidden whole", () => {
  const isWhole = (text) => hiding("/w/secrets.json", text, "any-value").decoy.startsWith("# Cellward");
  const shapes = [
    [4096, (count) => JSON.stringify(Array(count).fill("x"))],
    [32, (depth) => `${"[".repeat(depth)}"x"${"]".repeat(depth)}`],
    [256, (bytes) => `{"${"k".repeat(bytes)}": "x"}`],
  ];
  for (const [limit, make] of shapes) assert.deepEqual([isWhole(make(limit)), isWhole(make(limit + 1))], [false, true]);
});

test("a stream holds 32 MiB of compressed data, and refuses more", () => {
  const stream = witnessWith({ TOKEN: seededKey(1) }).witness.stream(EGRESS);
  const member = gzipSync(Buffer.alloc(33 * MiB, "some words. "), { level: 0 });
  let at = 0;
  assert.throws(
    () => {
      for (; at < member.length; at += MiB) assert.equal(stream.push(member.subarray(at, at + MiB)).length, 0);
    },
    { code: "limit" },
  );
  assert.equal(at, 31 * MiB);
});

test("past the number of covers, a hidden folder is covered whole", async (t) => {
  const setup = "mkdir keys; for name in a b c; do echo $DECOY > keys/$name; done";
  for (const [coveredFiles, listed] of [
    [3, "a\nb\nc\n"],
    [2, ""],
  ]) {
    const world = await worldWith(t, { LIMITS: { coveredFiles } }, { setup });
    const flags = world.policy('[files]\nhide = ["keys/**"]');
    const { stdout, stderr } = await world.inCell("ls keys; find keys -type f -exec rev {} + >&2", { flags });
    assert.equal(stdout, listed, stderr);
    assert.ok(!stderr.includes([...world.decoy].reverse().join("")));
  }
});

test("a checkout with more protected files than one question holds asks again", async (t) => {
  const setup = `git switch -qc side; mkdir .vscode; for name in a b c; do echo {} > .vscode/$name.json; done
    git add .; git commit -qm side; git switch -q main; git tag theirs side; git branch -qD side`;
  const world = await worldWith(t, { STAGING_LIMITS: { heldFiles: 2 } }, { setup });
  const { code, questions, stderr } = await answering(world, "git switch -qd theirs");
  assert.deepEqual([code, questions.length, fs.readdirSync(world.path(".vscode")).length], [0, 2, 3], stderr);
});

test("a cell that has staged too many files can open no more", async (t) => {
  const world = await worldWith(t, { STAGING_LIMITS: { files: 2 } }, { setup: "mkdir .vscode" });
  const script = "exec 3> .vscode/a 4> .vscode/b; echo > .vscode/c || true";
  const { stderr, questions } = await answering(world, script);
  assert.match(stderr, /\.vscode\/c: Too many open files/);
  assert.deepEqual([questions.length, fs.readdirSync(world.path(".vscode"))], [1, ["a", "b"]]);
});

test("a run whose journal is full changes no more files, and can be undone", async (t) => {
  const world = await worldWith(t, { STORE_LIMITS: { journalEntryBytes: 2 * KiB } });
  const { stderr } = await world.inCell("mkdir made; for name in $(seq 100); do : > made/$name; done");
  assert.match(stderr, /Disk quota exceeded/);
  assert.match(stderr, /the undo journal is full/);
  assert.equal((await world.cellward(["undo", "--yes"])).code, 0);
  assert.ok(!world.exists("made"));
});

test("a detached run keeps its newest 1 MiB of output, for 7 days", async (t) => {
  const world = await makeWorld(t);
  const state = `${world.home}/.local/state/cellward`;
  const id = (await world.inCell("seq 500000", { flags: ["--detach"] })).stdout.trim();
  await until(() => world.exists(`${state}/output/${id}`), "the end of the run");
  const { stdout } = await world.cellward(["attach", id]);
  assert.ok(stdout.endsWith("\n500000\n") && stdout.length <= MiB && stdout.length > MiB / 2, `${stdout.length}`);

  const keptAfter = (days) => {
    fs.utimesSync(`${state}/output/${id}`, new Date(), new Date(Date.now() - days * DAY));
    saveOutput(state, "other", { backlog: [], droppedBytes: 0 }, {});
    return readSavedOutput(state, id) !== undefined;
  };
  assert.deepEqual([keptAfter(6.9), keptAfter(7.1)], [true, false]);
});

test("a console's link lasts ten minutes", (t) => {
  const now = t.mock.method(Date, "now", () => 0);
  const access = new Access();
  const redeemedAt = [10 * MINUTE - 1, 10 * MINUTE].map((time) => [time, access.newLogin()]);
  assert.deepEqual(
    redeemedAt.map(([time, login]) => (now.mock.mockImplementation(() => time), access.redeem(login) !== undefined)),
    [true, false],
  );
});

test("a run sends 30 notices a minute", async (t) => {
  const now = t.mock.method(Date, "now", () => 0);
  let sent = 0;
  const policy = {
    get notify() {
      sent++;
      return {};
    },
  };
  const notifier = new Notifier({ policy });
  const sentAt = (time) => {
    now.mock.mockImplementation(() => time);
    for (let count = 0; count < 40; count++) notifier.announce({}, new AbortController().signal);
    return sent;
  };
  assert.deepEqual([0, MINUTE - 1, MINUTE].map(sentAt), [30, 30, 60]);
});

test("a classifier that does not answer in time has not judged", async (t) => {
  lower(t, SCREEN_LIMITS, { classifierMs: 100 });
  const [finding] = await classify(
    { policy: { writable: { reach: () => false } } },
    ["/bin/sleep", "600"],
    "text",
    "result",
  );
  assert.deepEqual([finding.id, finding.excerpt], ["classifier-failed", "/bin/sleep: it took too long"]);
});

const CROWDED = `
  const many = (count, make) => Array.from({ length: count }, (_, index) => make("n" + index));
  const results = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {}, resources: {}, prompts: {} }, serverInfo: {} },
    "tools/list": { tools: many(201, (name) => ({ name, inputSchema: { type: "object" } })) },
    "resources/list": { resources: many(51, (name) => ({ name, uri: "test:" + name })) },
    "prompts/list": { prompts: many(51, (name) => ({ name })) },
  };
  require("readline").createInterface(process.stdin).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? { content: [] } }));
  });`;

test("an audit takes 200 tools, 50 resources and 50 prompts, and says so", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const { tools, notExercised } = await audit(world, ["--", "node", world.write("server/index.cjs", CROWDED)]);
  assert.equal(tools.length, 200);
  assert.match(
    notExercised.join(),
    /tools after the first 200.*resources after the first 50.*prompts after the first 50/,
  );
});

test("a replay bounds its case files, disk, processes and time", async (t) => {
  const replay = (world, run) => {
    const file = caseFile(world, "bounded", `steps = [{ run = "${run}" }]\nharm.saw = "1024"`);
    return world.cellward(["replay", "--json", "--no-baselines", file]);
  };
  const world = await makeWorld(t);
  assert.match((await replay(world, "x".repeat(256 * KiB))).stderr, /at most 256 KiB/);
  const { control } = parsed(await replay(world, "df -m --output=size .; bash -c 'ulimit -u'")).row("bounded");
  assert.match(control.transcript, /^ *512\n1024$/m);
  const { code, stdout, stderr } = await replay(await worldWith(t, { REPLAY_LIMITS: { caseMs: 1500 } }), "sleep 600");
  assert.match(stdout + stderr, /it took over 1.5 seconds/);
  assert.notEqual(code, 0);
});

test("a server that never finishes its handshake, and a silent model, are given up", async (t) => {
  const mute = await listen(t, net.createServer());
  const model = await webServer(t, { answer() {} });
  const narrow = (policy) => withModelRoute(policy, { url: model.url, paths: ["POST /messages"] });
  const toml = `[network]\nallow = ["127.0.0.1:${mute}"]`;
  const { cell, limits, send } = await openGate(t, toml, { narrow, limits: { modelIdleMs: 200 } });
  const fetching = fetchUrl(cell, { url: `https://127.0.0.1:${mute}/` }, undefined, { ...limits, connectMs: 100 });
  await assert.rejects(fetching, /no answer in 100 ms/);
  const reply = await send(model, "/messages", { method: "POST", body: "{}" });
  assert.match(`${reply.status} ${await reply.text()}`, /^504 .*sent nothing for 200 ms/);
});

test("pieces of a value add up within 128 KiB of traffic", () => {
  const value = seededKey(1, 16);
  const isFoundAcross = (gap) => {
    const { witness, events } = witnessWith({ TOKEN: value }, { egress: "log" });
    for (const text of [value.slice(0, 8), "! ".repeat(gap / 2), value.slice(8)]) witness.checkText(EGRESS, text);
    return events.length > 0;
  };
  assert.deepEqual([127 * KiB, 129 * KiB].map(isFoundAcross), [true, false]);
});

test("diff shows the content of a file of up to 1 MiB", async (t) => {
  const world = await makeWorld(t);
  await world.inCell(`printf %${MiB}s fits > a; printf %${MiB + 1}s exceeds > b`);
  const { stdout } = await world.cellward(["diff"]);
  assert.deepEqual([stdout.includes("fits"), stdout.includes("exceeds")], [true, false]);
});

test("the console lists 200 runs, and a page that has gone silent is no person to ask", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false });
  const store = openStore(foldersOf(world.env));
  t.after(() => store[Symbol.dispose]());
  for (let count = 0; count < 201; count++) begin(store);
  assert.equal((await runViews(store, foldersOf(world.env))).length, 200);

  lower(t, CONSOLE_LIMITS, { attendedMs: 500 });
  const served = await openConsole(foldersOf(world.env), 0);
  t.after(served.close);
  const { origin, hash } = new URL(served.newLink());
  const post = (path, body, more) =>
    fetch(origin + path, { method: "POST", body, headers: { origin, "content-type": "application/json", ...more } });
  const { result } = await (await post("/login", JSON.stringify({ login: hash.slice("#login=".length) }))).json();
  const ask = () => post("/api/overview", "{}", { authorization: `Bearer ${result}` });
  await until(async () => (await ask()).ok && hasWatcher(store), "a person");
  await until(() => !hasWatcher(store), "the person to count as gone");
});

test("a monitor keeps at most four scans, for a time", async (t) => {
  const [world, cache] = [
    await makeWorld(t, { user: USERS.at(-1), setup: "mkdir -p {1..5}/{1..9}" }),
    new WorkspaceCache(),
  ];
  t.after(() => cache[Symbol.dispose]());
  const watch = t.mock.method(Watcher.prototype, "watch");
  async function walks(name) {
    watch.mock.resetCalls();
    await (await openRun({ workspace: world.path(name), env: world.env, command: [], tell() {}, cache })).close();
    return watch.mock.callCount() > 9;
  }
  for (const name of "12345") assert.ok(await walks(name));
  assert.deepEqual([await walks("2"), await walks("1")], [false, true]);
  lower(t, HOSTING_LIMITS, { keptMs: 1 });
  await until(() => walks("2"), "the inventory to expire");
});
