// The totals and the list of runs must say what reading every row says, whoever wrote and pruned the log.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { isoTimes } from "../../../../dist/broker/cli/iso-times.js";
import { countersOf } from "../../../../dist/broker/exporter/counters.js";
import { append } from "../../../../dist/broker/monitor/audit/chain.js";
import { batchOf } from "../../../../dist/broker/monitor/audit/events.js";
import { readHead, writeHead } from "../../../../dist/broker/monitor/audit/head.js";
import { processMark } from "../../../../dist/broker/monitor/audit/process-mark.js";
import { listRuns, runById } from "../../../../dist/broker/monitor/audit/query.js";
import { hashOf } from "../../../../dist/broker/monitor/audit/row.js";
import { openStore } from "../../../../dist/broker/monitor/audit/store.js";
import { verify } from "../../../../dist/broker/monitor/audit/verify.js";
import { scaled } from "../../../support/combinations.js";
import { addRows, makeFirstReleaseLog } from "../../../support/large-log.js";
import { begin, event, makeStore, prune } from "../../../support/store.js";

const WORKSPACES = ["/w", "/w/a", "/w/ab", "/w/\xff\n'"];
const allRows = (store) => store.sql("SELECT * FROM records ORDER BY seq").all();

/** As the first release appends: it knows nothing of the totals. */
function appendAsBefore(store, run, kind, body) {
  const previous = readHead(store.head);
  const row = { seq: previous.seq + 1, time: Date.now(), run, kind, body };
  const hash = hashOf(previous.hash, row);
  store.sql("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)").run(row.seq, row.time, run, kind, body, hash);
  writeHead(store.head, { seq: row.seq, hash });
}

function plainCounts(rows) {
  const keysOf = ({ kind, body }) =>
    kind === "start" ? ["runs"] : (JSON.parse(body).events ?? []).map((one) => `${one.outcome} ${one.subject.kind}`);
  const counts = {};
  for (const key of rows.flatMap(keysOf)) counts[key] = (counts[key] ?? 0) + 1;
  return counts;
}

function plainRuns(rows) {
  const runOf = (start) => {
    const { owner, ...given } = JSON.parse(start.body);
    const run = { ...given, id: start.run, started: start.time };
    const last = rows.findLast((row) => row.run === start.run && row.kind !== "rule");
    if (last.kind === "end") return { ...run, ...JSON.parse(last.body), state: "ended", ended: last.time };
    return { ...run, state: owner === processMark() ? "running" : "killed" };
  };
  return rows
    .filter(({ kind }) => kind === "start")
    .map(runOf)
    .reverse();
}

const anEvent = fc.record({
  outcome: fc.constantFrom("allowed", "refused", "noted"),
  subject: fc.record({ kind: fc.constantFrom("file", "network") }),
  // What a cell can put into an event must not count as one.
  data: fc.constantFrom("", { outcome: "allowed", subject: { kind: "tool" } }, "x".repeat(200_000)),
});
const aStep = fc.record({
  kind: fc.constantFrom("start", "start", "events", "events", "events", "rule", "end", "end", "prune", "read"),
  isEarlierRelease: fc.constantFrom(false, false, false, true),
  number: fc.nat(100),
  events: fc.array(anEvent, { maxLength: 3 }),
});

test("totals and runs equal the plain computation, and the log verifies, after any history", async (t) => {
  let now = 1_000_000;
  t.mock.method(Date, "now", () => now);
  async function check(steps) {
    const cleanUps = [];
    const store = makeStore({ after: (cleanUp) => cleanUps.push(cleanUp) });
    /** The rows that the counters stand for, by number. */
    let counted = new Map();
    const runs = [];
    async function compare() {
      const rows = allRows(store);
      assert.equal(verify(store).fault, undefined);
      assert.deepEqual(await countersOf(store), plainCounts([...counted.values()]));
      assert.equal(verify(store).fault, undefined);
      const expected = plainRuns(rows);
      assert.deepEqual(listRuns(store), expected);
      for (const id of runs)
        assert.deepEqual(
          runById(store, id),
          expected.find((run) => run.id === id),
        );
      for (const workspace of WORKSPACES) {
        const holding = expected.filter((run) => `${workspace}/`.startsWith(`${run.workspace}/`));
        assert.deepEqual(listRuns(store, { workspace, limit: 3 }), holding.slice(0, 3));
      }
    }
    try {
      for (const { kind, isEarlierRelease, number, events } of steps) {
        now += 10;
        const write = (run, content) =>
          (isEarlierRelease ? appendAsBefore : append)(store, run, kind, JSON.stringify(content));
        const run = runs[number % runs.length];
        if (kind === "read") await compare();
        else if (kind === "start") {
          const owner = number % 5 === 0 ? processMark() : `${number % 2 ? process.pid : 1} 1 gone`;
          runs.push(`run${runs.length}`);
          write(runs.at(-1), { workspace: WORKSPACES[number % 4], command: ["a"], policy: "p", owner });
        } else if (kind === "prune" && isEarlierRelease && counted.size > 0) {
          const rows = allRows(store);
          const { seq, hash } = rows[number % rows.length];
          appendAsBefore(store, "", "pruned", JSON.stringify({ seq, hash }));
          store.sql("DELETE FROM records WHERE seq <= ?").run(seq);
          counted = new Map();
        } else if (kind === "prune") prune(store, number * 2);
        else if (run && kind === "end") write(run, { exit: { code: number }, omitted: { routine: 0, refused: 1 } });
        else if (run) write(run, batchOf(events.map((one) => [now, one])));
        for (const row of allRows(store)) counted.set(row.seq, row);
      }
      await compare();
    } finally {
      cleanUps.forEach((cleanUp) => cleanUp());
    }
  }
  await fc.assert(fc.asyncProperty(fc.array(aStep, { maxLength: 40, size: "max" }), check), {
    seed: 20,
    numRuns: scaled(12, 150),
  });
});

test("appending keeps the totals up to date, with the text as it was scrubbed", async (t) => {
  const store = makeStore(t);
  const audit = begin(store, { scrub: (text) => text.replaceAll("witnessed", "[secret]") });
  audit.record(event("a"), true);
  audit.record(event("b", "witnessed"));
  const uncounted = () => allRows(store).length - store.sql("SELECT through FROM totals_v1").get().through;
  for (let index = 0; index < 100; index++) audit.record(event("c"));
  assert.ok(uncounted() < 32);
  audit.end({ code: 0 });
  assert.equal(uncounted(), 0);
  assert.deepEqual(await countersOf(store), plainCounts(allRows(store)));
  for (const damage of [
    "UPDATE totals_v1 SET counts = '{'",
    "UPDATE totals_v1 SET through = 9999",
    "DELETE FROM totals_v1",
  ]) {
    store.database.exec(damage);
    begin(store).end({ code: 0 });
    assert.deepEqual(await countersOf(store), plainCounts(allRows(store)), damage);
  }
});

test("a damaged row stops being an alarm once it is pruned", (t) => {
  const store = makeStore(t);
  const audit = begin(store);
  audit.record(event("a"));
  audit.end({ code: 0 });
  store.database.exec("UPDATE records SET body = '{' WHERE seq = 2");
  assert.equal(verify(store).fault, "row 2 was altered");
  prune(store, -1_000);
  assert.equal(verify(store).fault, undefined);
});

test("an earlier release's log keeps its counters, also those of rows that are gone", async (t) => {
  const state = fs.mkdtempSync("/dev/shm/cellward-test-");
  t.after(() => fs.rmSync(state, { recursive: true }));
  makeFirstReleaseLog(state);
  addRows(state, { runs: 600, rows: 6_000 });
  const store = openStore({ state });
  t.after(() => store[Symbol.dispose]());
  const rows = allRows(store);
  assert.deepEqual(listRuns(store), plainRuns(rows));

  const counts = plainCounts(rows.slice(0, 100));
  const file = { through: rows[99], counts: { ...counts, runs: counts.runs + 7, "noted run": 9 } };
  fs.writeFileSync(`${state}/metrics-v1.json`, JSON.stringify(file));
  const expected = { ...plainCounts(rows), runs: 607 };
  assert.deepEqual(await Promise.all([countersOf(store), countersOf(store)]), [expected, expected]);
  assert.equal(fs.existsSync(`${state}/metrics-v1.json`), false);
  prune(store, -1_000);
  assert.deepEqual([await countersOf(store), listRuns(store), verify(store).fault], [expected, [], undefined]);
  assert.equal(store.database.pragma("user_version", { simple: true }), 1, "the earlier release still opens it");
});

test("times are printed as Date prints them", () => {
  const iso = isoTimes();
  const times = fc.tuple(fc.integer({ min: -2, max: 30_000 }), fc.integer({ min: -86_400_000, max: 86_400_000 }));
  const isSame = ([day, ms]) =>
    [ms, ms + 1, 0]
      .map((later) => day * 86_400_000 + later)
      .every((time) => iso(time) === new Date(time).toISOString());
  fc.assert(fc.property(times, isSame), { seed: 20, numRuns: 1_000 });
});
