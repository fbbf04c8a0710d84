// The counts of runs and events since the log began, including those that retention has removed.
import { readFileSync, rmSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { unless } from "../../native/binding/errno.js";
import { readBase } from "../monitor/audit/base.js";
import { parsedObject, sumOf, type Counts } from "../monitor/audit/counts.js";
import { readHead, type Link } from "../monitor/audit/head.js";
import { moveBase } from "../monitor/audit/prune.js";
import type { Store } from "../monitor/audit/store.js";
import { catchUp, countOn, currentCounts } from "../monitor/audit/totals.js";
import { holdsLink } from "./export.js";

export async function countersOf(store: Store): Promise<Counts> {
  while (!catchUp(store)) await nextTurn();
  await migrateCounters(store);
  return store.consistently(() => currentCounts(store));
}

/**
 * Earlier releases kept the counters in a file, which also counts rows that have gone. That surplus moves into a
 * "pruned" row, so that no counter falls and the chain accounts for it.
 */
async function migrateCounters(store: Store): Promise<void> {
  const file = `${store.folder}/metrics-v1.json`;
  const text = unless(["ENOENT"], () => readFileSync(file, "utf8"));
  if (text === undefined) return;
  const { through, counts } = (parsedObject(text) ?? {}) as { through?: Link; counts?: Counts };
  if (typeof through?.seq === "number" && typeof through.hash === "string" && counts) {
    const isReplaced = !holdsLink(store, through) && (readHead(store.head)?.seq ?? 0) <= through.seq;
    let earlier = countOn(store, { base: 0, through: isReplaced ? 0 : through.seq, counts });
    for (; !earlier.isComplete; await nextTurn()) earlier = countOn(store, earlier);
    const { base, surplus } = store.consistently(() => ({
      base: readBase(store),
      surplus: surplusOf(countOn(store, earlier).counts, currentCounts(store)),
    }));
    const to = { ...base.link, counts: sumOf(base.counts, surplus) };
    if (Object.keys(surplus).length > 0 && !moveBase(store, base, to, surplus)) return migrateCounters(store);
  }
  rmSync(file, { force: true });
}

function surplusOf(earlier: Counts, now: Counts): Counts {
  const differences = Object.entries(earlier).map(([key, count]) => [key, count - (now[key] ?? 0)] as const);
  // The file also counted the ends of runs and the prunings, which no metric shows.
  return Object.fromEntries(differences.filter(([key, count]) => count > 0 && !/^noted (run|log)$/.test(key)));
}
