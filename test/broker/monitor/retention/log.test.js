import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { listRuns } from "../../../../dist/broker/monitor/audit/query.js";
import { canShrink } from "../../../../dist/broker/monitor/audit/space.js";
import { openStore } from "../../../../dist/broker/monitor/audit/store.js";
import { verify } from "../../../../dist/broker/monitor/audit/verify.js";
import { tidyLog } from "../../../../dist/broker/monitor/retention/log.js";
import { addRows, diskBytes, housekeepersOf, makeFirstReleaseLog } from "../../../support/large-log.js";
import { begin, event, prune } from "../../../support/store.js";
import { makeWorld, until, USERS } from "../../../support/world.js";

const DAY_MS = 86_400_000;
const OLD = { runs: 80, rows: 8_000, time: Date.now() - 100 * DAY_MS };

test("a run has the housekeeper prune an earlier release's log and give the space back, as it does again later", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false });
  const state = `${world.home}/.local/state/cellward`;
  makeFirstReleaseLog(state);
  for (const round of [1, 2]) {
    addRows(state, { ...OLD, time: OLD.time + round });
    assert.ok(diskBytes(state) > 3e6);
    // As a daemon's monitor does, this keeps the database open between runs.
    const store = openStore({ state });
    t.after(() => store[Symbol.dispose]());
    assert.equal(canShrink(store), round === 2);
    assert.equal((await world.cellward(["run", "--", "true"])).code, 0);
    await until(() => housekeepersOf(state).length === 0, "the housekeeper's end");
    assert.ok(fs.statSync(`${state}/state.db`).size < 1e5);
    assert.deepEqual([listRuns(store).length, verify(store).fault], [1, undefined]);
    assert.match((await world.cellward(["metrics"])).stdout, new RegExp(`runs_started_total ${81 * round}\n`));
    // The next round's old rows must be the oldest.
    t.mock.method(Date, "now", () => OLD.time);
    prune(store, -200 * DAY_MS);
    t.mock.restoreAll();
  }
});

function firstReleaseStore(t, ...batches) {
  const state = fs.mkdtempSync("/dev/shm/cellward-test-");
  makeFirstReleaseLog(state);
  for (const batch of batches) addRows(state, batch);
  const store = openStore({ state });
  t.after(() => {
    store[Symbol.dispose]();
    fs.rmSync(state, { recursive: true });
  });
  return store;
}

test("a log is pruned to its size in steps, between which it verifies and a live run writes", async (t) => {
  const store = firstReleaseStore(t, { runs: 80, rows: 8_000 });
  const audit = begin(store);
  let isDone = false;
  const tidying = tidyLog(store.folder, Infinity, 1e6).then(() => (isDone = true));
  const sizes = new Set();
  while (listRuns(store).length > 30) {
    audit.record(event("a"));
    assert.equal(verify(store).fault, undefined);
    sizes.add(listRuns(store).length);
    await new Promise((resolve) => setTimeout(resolve));
  }
  assert.ok(sizes.size >= 3, `${[...sizes]}`);
  assert.deepEqual([isDone, canShrink(store)], [false, false], "no rewrite while a run is live");
  audit.end({ code: 0 });
  await tidying;
  assert.ok(diskBytes(store.folder) < 2.5e6);
  assert.ok(listRuns(store).length > 10);
  assert.equal(verify(store).fault, undefined);
});

test("the rewrite gives way to a run that starts, and is made afterwards", async (t) => {
  const store = firstReleaseStore(t, OLD, { runs: 10, rows: 100 });
  const tidying = tidyLog(store.folder, 90 * DAY_MS);
  // Holding the write lock keeps the rewrite from ending before the run comes.
  await until(() => listRuns(store).length === 10);
  await until(() => store.sql("SELECT through FROM totals_v1").get().through > 8_100);
  const blocker = openStore({ state: store.folder });
  blocker.database.exec("BEGIN IMMEDIATE");
  const [vacuum] = await until(() => housekeepersOf(store.folder).length > 0 && housekeepersOf(store.folder));
  process.kill(vacuum, "SIGSTOP");
  blocker[Symbol.dispose]();
  const audit = begin(store);
  await until(() => !housekeepersOf(store.folder).includes(vacuum), "the rewrite to be killed");
  audit.end({ code: 0 });
  await tidying;
  assert.deepEqual([listRuns(store).length, canShrink(store), verify(store).fault], [11, true, undefined]);
});
