import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { findRun, listRuns, readEvents } from "../../../../dist/broker/monitor/audit/query.js";
import { openStore } from "../../../../dist/broker/monitor/audit/store.js";
import { summarize } from "../../../../dist/broker/monitor/run/summary.js";
import { verify } from "../../../../dist/broker/monitor/audit/verify.js";
import { begin, event, makeStore, prune } from "../../../support/store.js";
import { makeWorld, ROOT, until } from "../../../support/world.js";

const objects = (store, run) => [...readEvents(store, { run })].map(({ subject }) => subject.object);

function fill(store, count = 4) {
  const audit = begin(store);
  for (let index = 0; index < count; index++) audit.record(event(`file${index}`));
  audit.end({ code: 0 });
  return audit;
}

test("a record is there when the call returns, and routine ones keep their order in one row", (t) => {
  const store = makeStore(t);
  const heard = [];
  const audit = begin(store, { onEvent: ({ subject }) => heard.push(subject.object) });
  audit.record(event("a"), true);
  audit.record(event("b"), true);
  assert.deepEqual(heard, ["a", "b"]);
  assert.deepEqual(objects(store), []);
  audit.record(event("c", "refused"));
  const [a, b, c] = readEvents(store);
  assert.deepEqual([a.seq, b.seq, c.seq, c.outcome, b.rule], [2, 2, 3, "refused", event("").rule]);
  assert.equal(fs.statSync(store.folder).mode & 0o777, 0o700);
});

test("a batch is written without another request", async (t) => {
  const store = makeStore(t);
  begin(store).record(event("a"), true);
  await until(() => objects(store).length === 1);
});

test("every string is scrubbed, also one that JSON would escape", (t) => {
  const store = makeStore(t);
  const secret = 'hunter"2\\\n';
  const audit = begin(store, { command: [secret], scrub: (text) => text.replaceAll(secret, "[gone]") });
  const rule = { layer: "user", name: secret, reason: secret };
  for (const routine of [true, false]) {
    audit.record({ ...event(`x${secret}`, "refused"), cell: secret, rule, data: [{ a: [secret] }] }, routine);
    audit.record({ ...event("key"), data: { [secret]: 1 } });
  }
  audit.end({ code: 0 });
  assert.deepEqual(objects(store), ["x[gone]", "key", "x[gone]", "key"]);
  for (const name of fs.readdirSync(store.folder))
    assert.ok(!fs.readFileSync(`${store.folder}/${name}`).includes("hunter"));
  assert.doesNotMatch(summarize(audit, { list: [], lost: 0, undo: {} }), /hunter/);
});

const head = (store) => `${store.folder}/audit.head`;
const TAMPERING = {
  "an altered body": "UPDATE records SET body = replace(body, 'file1', 'fileX')",
  "an altered time": "UPDATE records SET time = time + 1 WHERE seq = 3",
  "an altered run": "UPDATE records SET run = 'other' WHERE seq = 3",
  "an altered kind": "UPDATE records SET kind = 'pruned' WHERE seq = 6",
  "an altered hash": "UPDATE records SET hash = 'x' WHERE seq = 6",
  "a removed first row": "DELETE FROM records WHERE seq = 1",
  "a removed middle row": "DELETE FROM records WHERE seq = 3",
  "a removed last row": "DELETE FROM records WHERE seq = 6",
  "an emptied table": "DELETE FROM records",
  "swapped rows": "UPDATE records SET seq = -seq WHERE seq IN (2, 3); UPDATE records SET seq = 5 + seq WHERE seq < 0",
  "a repeated row": "INSERT INTO records SELECT 7, time, run, kind, body, hash FROM records WHERE seq = 3",
  "altered totals": "UPDATE totals_v1 SET counts = json_set(counts, '$.runs', 0)",
  "totals that pass over a row": `UPDATE totals_v1 SET counts = json_set(counts, '$."allowed file"', 3)`,
  "a run that is missing from an index": (store) => {
    const define = (kind) => `PRAGMA writable_schema = ON; UPDATE sqlite_schema
      SET sql = 'CREATE INDEX records_of_starts ON records (seq) WHERE kind = ''${kind}'''
      WHERE name = 'records_of_starts'; PRAGMA writable_schema = RESET;`;
    store.database.unsafeMode().exec(`${define("none")} REINDEX records_of_starts; ${define("start")}`);
    assert.deepEqual(listRuns(store), []);
  },
  "an emptied head": (store) => fs.truncateSync(head(store)),
};
for (const [what, tamper] of Object.entries(TAMPERING))
  test(`verify finds ${what}, and still does after another run`, (t) => {
    const store = makeStore(t);
    fill(store);
    assert.equal(verify(store).rows, 6);
    if (typeof tamper === "string") store.database.exec(tamper);
    else tamper(store);
    assert.ok(verify(store).fault);
    fill(store);
    assert.ok(verify(store).fault);
  });

test("a head that a crash left behind is no fault", (t) => {
  const store = makeStore(t);
  const audit = begin(store);
  const behind = fs.readFileSync(head(store));
  audit.record(event("a"));
  fs.writeFileSync(head(store), behind);
  assert.equal(verify(store).rows, 2);
  fill(store);
  assert.equal(verify(store).rows, 8);
});

test("retention by age and by size keeps the log verifiable, and hides no later removal", (t) => {
  const store = makeStore(t);
  const clock = t.mock.method(Date, "now", () => 1_000);
  fill(store);
  clock.mock.restore();
  const recent = fill(store, 500);
  prune(store, 86_400_000);
  assert.deepEqual(
    listRuns(store).map(({ id }) => id),
    [recent.id],
  );
  assert.equal(verify(store).rows, 503);
  prune(store, Infinity, 200_000);
  const { rows } = verify(store);
  assert.ok(rows > 1 && rows < 503, `${rows} rows`);
  store.database.exec("DELETE FROM records WHERE seq = (SELECT min(seq) FROM records)");
  assert.match(verify(store).fault, /missing/);
});

test("retention keeps a run that began long ago while it is live, and after it has just ended", (t) => {
  const store = makeStore(t);
  const clock = t.mock.method(Date, "now", () => 1_000);
  fill(store);
  const long = begin(store);
  clock.mock.restore();
  const short = fill(store);
  const ids = () => listRuns(store).map(({ id }) => id);
  prune(store, 0, 0);
  assert.deepEqual(ids(), [short.id, long.id]);
  long.end({ code: 0 });
  prune(store, 86_400_000);
  assert.deepEqual(ids(), [short.id, long.id]);
  prune(store, 0, 0);
  assert.deepEqual([ids(), verify(store).rows], [[], 1]);
});

const OBSTACLES = {
  "a locked database": (store) => {
    const other = openStore({ state: store.folder });
    store.database.pragma("busy_timeout = 1");
    other.database.exec("BEGIN IMMEDIATE");
    return () => other[Symbol.dispose]();
  },
  "a full database": (store) => {
    store.database.pragma("max_page_count = 1");
    return () => store.database.pragma("max_page_count = 1000000");
  },
};
for (const [what, obstruct] of Object.entries(OBSTACLES))
  test(`with ${what} requests are refused, routine ones too, and no accepted record is lost`, async (t) => {
    const store = makeStore(t);
    const failures = [];
    const audit = begin(store, { onFailure: (error) => failures.push(error) });
    const large = "x".repeat(50_000);
    audit.record(event(large), true);
    const clear = obstruct(store);
    await until(() => failures.length > 0);
    let now = Date.now();
    t.mock.method(Date, "now", () => now);
    for (const routine of [true, true, false]) {
      assert.throws(() => audit.record(event("refused"), routine), { code: "unavailable" });
      now += 2_000;
    }
    clear();
    audit.record(event("after"), true);
    assert.deepEqual(objects(store), [large, "after"]);
    assert.equal(verify(store).rows, 3);
  });

test("a flood is counted once its allowance is used, and other requests are then refused", (t) => {
  const store = makeStore(t);
  const audit = begin(store, { allowance: { routine: 1, refused: 1_000, other: 1 } });
  for (let index = 0; index < 5_000; index++) audit.record(event(`f${index}`, "refused"));
  audit.record(event("program"));
  assert.throws(() => audit.record(event("another")), { code: "limit" });
  audit.end({ code: 0 });
  const logged = objects(store).length - 1;
  assert.ok(logged < 10);
  assert.equal(findRun(store, { id: audit.id }).omitted.refused, 5_000 - logged);
  assert.match(
    summarize(audit, { list: [], lost: 0, undo: {} }),
    /refused +5000: write f0; write f1; write f2; and others\n +not logged/,
  );
});

test("the latest run is found from inside its workspace, and only from there", (t) => {
  const store = makeStore(t);
  const [, latest] = ["/w/a", "/w/a", "/w/ab"].map((workspace) => begin(store, { workspace }));
  assert.equal(findRun(store, { workspace: "/w/a/src" }).id, latest.id);
  assert.equal(findRun(store, { id: latest.id }).state, "running");
  assert.throws(() => findRun(store, { workspace: "/w" }), /nothing has run in \/w/);
  assert.throws(() => findRun(store, { id: "../x" }), /there is no run/);
});

test("processes that share a new log, some killed midway, leave one chain; a removed database shows", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const script = `
    import { openStore } from "${ROOT}/dist/broker/monitor/audit/store.js";
    import { begin, event } from "${ROOT}/test/support/store.js";
    const audit = begin(openStore({ state: process.env.HOME + "/.local/state/cellward" }), { workspace: process.cwd() });
    for (let n = 0; n < Number(process.argv[1]); n++) {
      audit.record(event("f\\x1b\\x9b" + n));
      if (n === 20) console.log(audit.id);
    }
    audit.end({ code: 0 });`;
  const writers = ["100", "100", "1e9", "1e9"].map((count) =>
    world.start([process.execPath, "--input-type=module", "-e", script, count]),
  );
  const kill = async ({ child, output }) =>
    (await until(() => output.stdout || output.stderr)) && child.kill("SIGKILL");
  await Promise.all(writers.slice(2).map(kill));
  const results = await Promise.all(writers.map(({ done }) => done));
  assert.deepEqual(
    results.map(({ stderr }) => stderr),
    ["", "", "", ""],
  );
  for (const [flags, { stdout: id }] of [
    [["--json"], results[0]],
    [[], results[1]],
  ]) {
    const { stdout } = await world.cellward(["log", id.trim(), ...flags]);
    assert.equal(stdout.trim().split("\n").length, 102);
    assert.doesNotMatch(stdout, /[^ -~\n]/);
  }
  assert.equal((await world.cellward(["log", "--runs"])).stdout.match(/ killed /g).length, 2);
  assert.equal((await world.cellward(["log", "--verify"])).code, 0);
  for (const damage of ["rm state.db*", "echo garbage garbage garbage > state.db"]) {
    await world.host(`cd ~/.local/state/cellward; ${damage}`);
    assert.equal((await world.cellward(["log", "--verify"])).code, 1, damage);
  }
});

test("the summary is empty for a run that did nothing, and points out what may be run", (t) => {
  const audit = begin(makeStore(t));
  audit.record(event("true"));
  const changes = { workspace: "/w", list: [], lost: 0, undo: { enabled: true, keepRuns: 20, keepMs: 7 * 86_400_000 } };
  assert.equal(summarize(audit, changes), "");
  audit.record(event("x\x1b[2J", "refused"));
  const names = ["web/package.json", "Makefile", "src/a.c", "node_modules/x/package.json", ".git/index"];
  changes.list = names.map((name) => ({ kind: "modified", path: `/w/${name}`, now: { type: "file" } }));
  assert.deepEqual(summarize(audit, changes).split("\n").slice(1), [
    "  changed    4 modified; 1 in .git",
    "  review     Makefile, web/package.json, which you may run outside a cell",
    "  refused    1: write x\\x1b[2J",
    "  see        `cellward diff`, `cellward undo` (kept for 7 days), `cellward log`",
  ]);
});
