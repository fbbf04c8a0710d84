import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import datagrams from "unix-dgram";
import { append } from "../../../dist/broker/monitor/audit/chain.js";
import { readCursor } from "../../../dist/broker/monitor/audit/cursors.js";
import { openStore } from "../../../dist/broker/monitor/audit/store.js";
import { exportTo } from "../../../dist/broker/exporter/export.js";
import { journalSink } from "../../../dist/broker/exporter/sinks.js";
import { startDaemon, startScript, stateFolder } from "../../support/daemon.js";
import { prune } from "../../support/store.js";
import { makeWorld, until } from "../../support/world.js";
import { privateCa } from "../egress/servers.js";
import { exportersOf } from "./exporters.js";
import { startReceiver } from "./receiver.js";

const NEVER = new AbortController().signal;

const USER_POLICY = "../.config/cellward/policy.toml";
const exportingTo = (url) => `[audit.export]\notlp = "${url}"\n`;

function recordsAt(collector) {
  const fieldsOf = ({ attributes }) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key.slice("cellward.".length), Object.values(value)[0]]));
  return collector.taken.flatMap(({ body }) => JSON.parse(body).resourceLogs[0].scopeLogs[0].logRecords.map(fieldsOf));
}

const hasEventAbout = (collector, name) => recordsAt(collector).some(({ event }) => event.includes(name));

async function start(t) {
  const [world, collector] = [await makeWorld(t), await startReceiver(t)];
  world.write(USER_POLICY, `version = 1\n${exportingTo(collector.url)}`);
  return { world, collector, records: () => recordsAt(collector) };
}

function openScratchStore(t) {
  const state = fs.mkdtempSync("/var/tmp/cellward-test-");
  const store = openStore({ state });
  t.after(() => fs.rmSync(state, { recursive: true }));
  t.after(() => store[Symbol.dispose]());
  const log = (...objects) => {
    const events = objects.map((object) => ({
      time: 1,
      outcome: "refused",
      subject: { kind: "file", verb: "write", object },
    }));
    append(store, "run", "events", JSON.stringify({ rules: [], events }));
  };
  return { store, log };
}

test("a collector gets every event with the chain's head, which shows a log that was replaced", async (t) => {
  const { world, collector, records } = await start(t);
  await world.inCell("echo a > a.txt; echo > .mcp.json || true");
  assert.equal((await world.cellward(["audit", "export"])).code, 0);
  const logged = await world.log();
  const sent = [...new Map(records().map((record) => [`${record.seq} ${record.index}`, record])).values()];
  assert.deepEqual(
    sent.map(({ hash, outcome }) => [hash, outcome]),
    logged.map(({ hash, outcome }) => [hash, outcome]),
  );
  assert.match(JSON.parse(sent.find(({ outcome }) => outcome === "refused").event).subject.object, /\.mcp\.json$/);
  assert.equal(collector.taken[0].path, "/v1/logs");

  const check = ["audit", "check", sent.at(-1)["head.seq"], sent.at(-1)["head.hash"]];
  assert.equal((await world.cellward(check)).code, 0);
  await world.host(`cd ${stateFolder(world)}; rm state.db* audit.head`);
  await world.inCell("true");
  assert.equal((await world.cellward(["log", "--verify"])).code, 0, "the machine alone cannot tell");
  assert.equal((await world.cellward(check)).code, 1);
  await world.cellward(["audit", "export"]);
  assert.ok(records().some(({ event }) => JSON.parse(event).subject.verb === "lost"));
  assert.equal(records().at(-1).hash, (await world.log()).at(-1).hash);
});

test("a collector that hangs or fails holds up no run, and the daemon later sends all that it missed", async (t) => {
  const { world, collector, records } = await start(t);
  const hashes = [];
  for (const status of ["hang", 503]) {
    collector.status = status;
    const { code, stderr } = await world.inCell(`echo > ${status}.txt`);
    assert.equal(code, 0);
    assert.match(stderr, /export to otlp is behind, and its events are kept: it (was slow|answered with status 503)/);
    hashes.push(...(await world.log()).map(({ hash }) => hash));
  }
  const failed = await world.cellward(["audit", "export"]);
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /\d+ rows are left: it answered with status 503/);
  assert.match(
    (await world.cellward(["metrics"])).stdout,
    /^cellward_export_backlog_rows\{destination="otlp"\} [1-9]/m,
  );
  collector.status = 200;
  await startDaemon(world);
  await until(() => records().length >= hashes.length, "the backlog");
  assert.deepEqual(
    records().map(({ hash }) => hash),
    hashes,
  );
});

test("runs share one exporter, which holds no secret of theirs, is replaced if killed, and ends with them", async (t) => {
  const [world, collector] = [await makeWorld(t), await startReceiver(t)];
  world.write(USER_POLICY, `version = 1\n${exportingTo(collector.url.replace("//", `//me:${world.decoy}@`))}`);
  const options = { keepInput: true, env: { SOME_KEY: world.decoy } };
  const runs = await Promise.all([1, 2].map((n) => startScript(world, `echo up; read; echo > last-${n}`, options)));
  await until(() => collector.taken.length > 0, "the first events");
  assert.equal(collector.taken[0].headers.authorization, `Basic ${btoa(`me:${world.decoy}`)}`);
  const [first, ...others] = exportersOf(world);
  assert.deepEqual(others, []);
  for (const file of ["cmdline", "environ"]) assert.ok(!world.read(`/proc/${first}/${file}`).includes(world.decoy));

  process.kill(first, "SIGKILL");
  for (const [index, run] of runs.entries()) {
    run.child.stdin.end("\n");
    const { stderr } = await run.done;
    // On a busy machine the half second may pass, which the run must then say.
    assert.ok(hasEventAbout(collector, `last-${index + 1}`) || stderr.includes("it was slow"), stderr);
  }
  assert.ok(hasEventAbout(collector, "last-1"));
  await until(() => exportersOf(world).length === 0, "the exporter's exit");
});

test("a reload starts and ends the export, and each collector that a live run names gets the events", async (t) => {
  const [world, one, other] = [await makeWorld(t), await startReceiver(t), await startReceiver(t)];
  world.write(USER_POLICY, "version = 1\n");
  await startScript(world, "echo > early; echo up; sleep 600");
  assert.deepEqual(exportersOf(world), []);
  world.write(USER_POLICY, `version = 1\n${exportingTo(one.url)}`);
  await until(() => hasEventAbout(one, "early"), "the events from before the reload");

  const flags = world.policy(exportingTo(other.url));
  const second = await startScript(world, "echo > shared; echo up; read", { flags, keepInput: true });
  await until(() => hasEventAbout(one, "/shared") && hasEventAbout(other, "/shared"), "the event at both");
  second.child.stdin.end();
  await second.done;
  world.write(USER_POLICY, "version = 1\n");
  await until(() => exportersOf(world).length === 0, "the exporter's exit");
});

test("a run says so if the exporter cannot start, and its rows are kept for later", async (t) => {
  const { world } = await start(t);
  world.write(`${stateFolder(world)}/run/exporter.lock/in-the-way`, "");
  const run = await startScript(world, "echo up; sleep 600");
  await until(() => /export to otlp is behind.*exporter is not running: EISDIR/.test(run.output.stderr), "the warning");
  assert.equal(readCursor(stateFolder(world), "otlp").seq, 0);
});

test("retention keeps what has not been exported", async (t) => {
  const { store, log } = openScratchStore(t);
  const objects = [];
  const sink = async (entries) => void objects.push(...entries.map(({ subject }) => subject.object));
  log("sent");
  await exportTo(store, "otlp", sink, NEVER);
  log("waiting");
  await assert.rejects(
    exportTo(store, "otlp", () => Promise.reject(new Error("down")), NEVER),
    /down/,
  );
  prune(store, -60_000);
  assert.deepEqual(store.sql("SELECT seq FROM records ORDER BY seq").pluck().all(), [2, 3]);
  await exportTo(store, "otlp", sink, NEVER);
  assert.deepEqual(objects, ["sent", "waiting", "log"]);

  fs.writeFileSync(`${store.folder}/export-v1/journald`, `12 ${"a".repeat(64)}\n`);
  assert.deepEqual(readCursor(store.folder, "journald"), { seq: 12, hash: "a".repeat(64) });
});

test("the journal gets an entry for each event once it listens, and a name cannot add a field", async (t) => {
  const { store, log } = openScratchStore(t);
  const socket = `${store.folder}/journal`;
  log("a\nPRIORITY=0\x1b", "é".repeat(300_000), ...Array.from({ length: 600 }, (_, index) => `file ${index}`));
  await assert.rejects(exportTo(store, "journald", journalSink(socket), NEVER), /nothing takes messages/);
  const entries = [];
  const journal = datagrams.createSocket("unix_dgram", (bytes) => entries.push(String(bytes).trimEnd().split("\n")));
  journal.bind(socket);
  t.after(() => journal.close());
  await exportTo(store, "journald", journalSink(socket), NEVER);
  await until(() => entries.length === 602, "all entries");
  assert.deepEqual(entries[0].slice(0, 2), ["MESSAGE=refused: write a\\x0aPRIORITY=0\\x1b", "PRIORITY=4"]);
  assert.ok(entries[0].includes(`CELLWARD_HEAD_HASH=${readCursor(store.folder, "journald").hash}`));
  assert.ok(entries[1].some((field) => field.includes('"cut":true')));
});

test("a run in the daemon reaches a collector that has a private CA", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const ca = await privateCa(world);
  const collector = await startReceiver(t, ca.tls);
  const env = { NODE_EXTRA_CA_CERTS: ca.file };
  await startDaemon(world, { env });
  const script = "echo a > a.txt; sleep 600";
  world.startCellward(["run", ...world.policy(exportingTo(collector.url)), "--", "sh", "-c", script], { env });
  await until(() => hasEventAbout(collector, "a.txt"), "the event");
});
