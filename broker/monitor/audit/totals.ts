// The counts of the whole log, kept in the table `totals_v1` so that `metrics` need not read every row. They hold
// nothing that the chain does not: verification computes them again, and totals that do not fit the log are recounted.
import { isDeepStrictEqual } from "node:util";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { lastSeq, readBase, type Base } from "./base.js";
import { countRow, parsedObject, type Counts } from "./counts.js";
import type { Row } from "./row.js";
import type { Store } from "./store.js";

/** The counts of the "pruned" row `base`, plus those of the rows that are left, up to row `through`. */
export interface Totals {
  readonly base: number;
  readonly through: number;
  readonly counts: Counts;
}

function storedTotals(store: Store): Totals | undefined {
  const row = store.sql<Omit<Totals, "counts"> & { counts: string }>("SELECT * FROM totals_v1 WHERE id = 1").get();
  const counts = row && (parsedObject(row.counts) as Counts | undefined);
  return counts && { base: row.base, through: row.through, counts };
}

export function writeTotals(store: Store, { base, through, counts }: Totals): void {
  store.sql("REPLACE INTO totals_v1 VALUES (1, ?, ?, ?)").run(base, through, JSON.stringify(counts));
}

/**
 * Call it in a transaction. The totals can be far behind the log if an earlier release has appended to it, and start
 * anew if one has pruned it.
 */
export function readTotals(store: Store, base: Base = readBase(store)): Totals {
  const stored = storedTotals(store);
  const fits = stored?.base === base.row && stored.through >= base.link.seq && stored.through <= lastSeq(store);
  return fits ? stored : { base: base.row, through: base.link.seq, counts: { ...base.counts } };
}

/**
 * Call it in the transaction that appends `row` after row `last`, before the insert. Writing the totals would add a
 * quarter to the cost of a small row, so those are counted in groups. Totals that are far behind are left to `catchUp`.
 */
export function countAppended(store: Store, last: number, row: Omit<Row, "hash">, content?: object): void {
  const { rows, rowBytes } = STORE_LIMITS.auditCountLater;
  if (row.kind !== "end" && row.body.length < rowBytes && row.seq % rows !== 0) return;
  const stored = storedTotals(store);
  if (!stored || stored.through > last || last - stored.through > 2 * rows) return;
  const totals = countOn(store, stored);
  if (totals.isComplete) countRow(totals.counts, row, content);
  writeTotals(store, totals.isComplete ? { ...totals, through: row.seq } : totals);
}

/** Adds the next rows, up to the size of one step. */
export function countOn(store: Store, totals: Totals): Totals & { readonly isComplete: boolean } {
  const counts = { ...totals.counts };
  let { through } = totals;
  let bytes = 0;
  const rows = store.sql<[number, Row["kind"], string]>("SELECT seq, kind, body FROM records WHERE seq > ? ORDER BY 1");
  for (const [seq, kind, body] of rows.raw().iterate(through)) {
    if (bytes >= STORE_LIMITS.auditStepBytes) return { ...totals, through, counts, isComplete: false };
    countRow(counts, { kind, body });
    through = seq;
    bytes += body.length;
  }
  return { ...totals, through, counts, isComplete: true };
}

/** One step of counting the rows that the totals lack. True if they now lack at most a few. */
export function catchUp(store: Store): boolean {
  const { before, after, fits } = store.consistently(() => {
    const before = readTotals(store);
    return { before, after: countOn(store, before), fits: isDeepStrictEqual(before, storedTotals(store)) };
  });
  const isNear = after.isComplete && after.through - before.through <= STORE_LIMITS.auditCountLater.rows;
  if (isNear && fits) return true;
  return store.exclusively(() => {
    const now = readTotals(store);
    if (now.base !== before.base || now.through !== before.through) return false;
    // The last rows are counted under the lock, or a busy run would always be ahead.
    const next = after.isComplete ? countOn(store, after) : after;
    writeTotals(store, next);
    return next.isComplete;
  });
}

/** The counts of the whole log. Call it in a transaction, and after `catchUp`, or it may take long. */
export function currentCounts(store: Store): Counts {
  let totals = countOn(store, readTotals(store));
  while (!totals.isComplete) totals = countOn(store, totals);
  return totals.counts;
}
