// Rewrites a database that an earlier release made, which gives its free space back and lets it shrink in steps from
// then on. SQLite's VACUUM holds the write lock throughout. So it runs only while no run is live, in a process of its
// own that is killed as soon as anyone else turns to the log. SQLite then drops the unfinished transaction.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { whenReadable, type Descriptor } from "../../../native/binding/descriptor.js";
import { addWatch, openInotify, readEvents } from "../../../native/binding/inotify.js";
import { installed } from "../../../native/binding/installation.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import { rawPath } from "../../../native/binding/raw-path.js";
import { RETENTION_LIMITS, STORE_LIMITS } from "../../protocol/limits.js";
import { eachRun } from "../audit/query.js";
import { checkpoint } from "../audit/space.js";
import type { Store } from "../audit/store.js";

const IN_ACCESS = 0x1;
const IN_OPEN = 0x20;
const WAL_STEP_BYTES = 16 << 20;

export async function rewriteWhenQuiet(store: Store): Promise<void> {
  // Every release opens the head file with the log. One that keeps the log open reads it before a run's first row.
  using head = openTrusted(rawPath(`${store.folder}/audit.head`), O.PATH);
  using visits = openInotify();
  addWatch(visits, head, IN_OPEN | IN_ACCESS);
  for (const deadline = Date.now() + RETENTION_LIMITS.rewriteWaitMs; Date.now() < deadline;) {
    readEvents(visits);
    await sleep(RETENTION_LIMITS.quietMs);
    if (readEvents(visits).length > 0 || hasLiveRun(store)) continue;
    const wasInterrupted = await vacuumUntilVisited(store, visits);
    await trimWriteAheadLog(store);
    if (!wasInterrupted) return;
  }
}

function hasLiveRun(store: Store): boolean {
  for (const { state } of eachRun(store)) if (state === "running") return true;
  return false;
}

/** True if it had to be killed. */
async function vacuumUntilVisited(store: Store, visits: Descriptor): Promise<boolean> {
  await using wal = await open(`${store.folder}/state.db-wal`);
  const args = [installed("dist/broker/monitor/retention/vacuum.js"), store.folder];
  // SQLite's temporary copy holds the whole log, so it stays in the private folder.
  const child = spawn(process.execPath, args, { env: { SQLITE_TMPDIR: store.folder }, stdio: "ignore" });
  const exited = once(child, "exit");
  using _watching = whenReadable(visits, () => {
    readEvents(visits);
    // Once it has committed, it blocks nobody, and a run would have to finish its checkpoint.
    if (!hasCommitted(store)) child.kill("SIGKILL");
  });
  // The next writer may have to sync this file, and must not find much of it unwritten.
  const syncing = (async () => {
    for (; child.exitCode === null && child.signalCode === null; await sleep(RETENTION_LIMITS.pauseMs))
      await wal.datasync();
  })();
  await Promise.all([exited, syncing]);
  return child.killed;
}

function hasCommitted(store: Store): boolean {
  return store.database.pragma("freelist_count", { simple: true }) === 0;
}

/**
 * VACUUM leaves a write-ahead log of the size of the database. The writer that next starts it anew cuts it to
 * `journal_size_limit`, under the write lock, so that limit comes down in steps.
 */
async function trimWriteAheadLog(store: Store): Promise<void> {
  const size = (): number => statSync(`${store.folder}/state.db-wal`).size;
  const deadline = Date.now() + RETENTION_LIMITS.rewriteWaitMs;
  while (size() > STORE_LIMITS.auditSpareBytes && Date.now() < deadline) {
    checkpoint(store);
    store.database.pragma(`journal_size_limit = ${Math.max(0, size() - WAL_STEP_BYTES)}`);
    // A write that changes nothing.
    store.exclusively(() => store.sql("REPLACE INTO totals_v1 SELECT * FROM totals_v1").run());
    await sleep(RETENTION_LIMITS.pauseMs);
  }
  checkpoint(store);
}
