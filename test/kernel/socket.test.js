import assert from "node:assert/strict";
import { test } from "node:test";
import { customAgent } from "../support/custom-agent.js";
import { connectTools } from "../support/mcp-client.js";
import { makeWorld } from "../support/world.js";

const FAULTY = `
  import net from "node:net";
  import { frame } from "./dist/broker/protocol/frames.js";
  import { cellward } from "./dist/broker/protocol/generated/cell.js";
  const request = (fields) => frame(cellward.Request.encode({ version: 1, ...fields }).finish());
  const read = (id) => request({ id, readFile: { path: Buffer.from("big.txt") } });
  const write = (id) => request({ id, writeFile: { path: Buffer.from(".mcp.json" ), content: Buffer.alloc(15 << 20, "\\n") } });
  const open = () => net.connect("/cellward/broker.sock").on("error", () => {});
  const send = (...frames) => open().write(Buffer.concat(frames));
  const many = (count, make) => Array.from({ length: count }, (_, id) => make(id));
  ({
    malformed: () => send(frame(Buffer.from("GET / HTTP/1.1"))),
    empty: () => send(Buffer.alloc(4), Buffer.alloc(4)),
    unknown: () => send(request({ id: 1 })),
    version: () => send(request({ version: 2, cancel: {} })),
    oversized: () => send(Buffer.of(255, 255, 255, 255)),
    repeated: () => send(read(1), read(1)),
    flooding: () => send(...many(1000, read)),
    deaf: () => { let id = 0; const socket = open().pause(); setInterval(() => socket.write(read(id++)), 1); },
    hoarding: () => send(...many(3, write)),
    connecting: () => many(17, open),
  })[process.argv[2]]();
  setInterval(() => {}, 1000);`;

test("a client that breaks the protocol ends its own run, and no other", async (t) => {
  const world = await makeWorld(t, { setup: "seq 200000 > big.txt; yes '' | head -c $(((15 << 20) - 1)) > .mcp.json" });
  const bystander = await connectTools(world);
  const { words } = customAgent(world, "faulty", FAULTY);
  for (const [fault, cause] of Object.entries({
    malformed: /wire type|out of range|end group/,
    empty: /version 0/,
    unknown: /no known kind/,
    version: /version 2/,
    oversized: /4294967295 bytes is over the limit/,
    repeated: /two requests with the id 1/,
    flooding: /too many requests/,
    deaf: /too many requests/,
    hoarding: /too many bytes/,
    connecting: /more than 16 connections/,
  }))
    await t.test(fault, async () => {
      const { code, stderr } = await world.cellward([...words, "--ask", "wait", "--", fault]);
      assert.match(stderr, /agent faulty broke the broker's protocol/);
      assert.match(stderr, cause);
      assert.equal(code, 125);
      assert.equal((await bystander.call("read_file", { path: "src/a.txt" })).text, "hello\n");
    });
});

const ORDERLY = `
  import { WireClient } from "./dist/broker/protocol/wire-client.js";
  const [broker, other] = [await WireClient.connect(), await WireClient.connect()];
  const failure = (asking) => asking.then(() => "none", (error) => error.code);
  const start = (script, more) => broker.ask("startProgram", { argv: Buffer.from("sh\\0-c\\0" + script), ...more });
  async function finish({ program }) {
    for (const all = { stdout: "", stderr: "", refusals: 0 }; ; ) {
      const { stdout, stderr, refusals, exitCode } = await broker.ask("readOutput", { program });
      all.stdout += stdout, all.stderr += stderr, all.refusals += refusals.length;
      if (exitCode !== null) return { ...all, exitCode };
    }
  }
  const seen = {};
  for (const byte of [0xfe, 0xff]) await broker.ask("writeFile", { path: Buffer.of(0x6e, 47, byte), content: Buffer.of(byte) });
  seen.bytes = [...(await broker.ask("readFile", { path: Buffer.of(0x6e, 47, 0xfe) })).content];
  seen.apart = await finish(await start("echo out; echo err >&2; exit 7"));
  seen.narrowed = await finish(await start("echo $A $(ulimit -n); (: > .mcp.json) 2> /dev/null", { env: Buffer.from("A=b=c"), descriptors: 40 }));

  const { program } = await start("exec sleep 600");
  seen.foreign = await failure(other.ask("stopProgram", { program }));
  const cancel = new AbortController();
  const waits = Array.from({ length: 200 }, () => failure(broker.ask("readOutput", { program }, cancel.signal)));
  cancel.abort();
  seen.cancelled = [...new Set(await Promise.all(waits))];

  // A request that is answered at once passes its signal on, and one that waits or is cancelled does not.
  const quick = () => failure(broker.ask("readFile", { path: Buffer.from("README.md") }));
  const later = new AbortController();
  seen.signals = [await quick()];
  const waiting = failure(broker.ask("readOutput", { program }, later.signal));
  seen.signals.push(await quick());
  const spared = failure(broker.ask("readOutput", { program }));
  later.abort();
  seen.signals.push(await waiting, await quick());
  await broker.ask("stopProgram", { program });
  seen.signals.push(await spared);

  const flood = await start("head -c 100M /dev/zero; touch flooded");
  await finish(await start("true"));
  seen.unread = await failure(broker.ask("readFile", { path: Buffer.from("flooded") }));
  await broker.ask("stopProgram", flood);
  seen.held = (await finish(flood)).stdout.length < 1 << 20;
  console.log(JSON.stringify(seen));
  process.exit();`;

test("an orderly client gets bytes, streams apart, cancellation and back-pressure", async (t) => {
  const world = await makeWorld(t);
  const { stdout, stderr } = await world.cellward(customAgent(world, "orderly", ORDERLY).words);
  assert.deepEqual(JSON.parse(stdout || assert.fail(stderr)), {
    bytes: [0xfe],
    apart: { stdout: "out\n", stderr: "err\n", refusals: 0, exitCode: 7 },
    narrowed: { stdout: "b=c 40\n", stderr: "", refusals: 1, exitCode: 2 },
    foreign: "invalid",
    cancelled: ["cancelled"],
    signals: ["none", "none", "cancelled", "none", "none"],
    unread: "system",
    held: true,
  });
});

test("a work cell has no socket", async (t) => {
  const world = await makeWorld(t);
  assert.equal((await world.inCell("test -d /cellward && test ! -e /cellward/broker.sock")).code, 0);
});
