// The counts of the whole log, kept in the table `totals_v1` so that `metrics` need not read every row. They hold
// nothing that the chain does not: verification computes them again, and totals that do not fit the log are recounted.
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
 * Call it in a transaction. The totals are behind the log if an earlier release has appended to it, and start anew if
 * one has pruned it.
 */
export function readTotals(store: Store, base: Base = readBase(store)): Totals {
  const stored = storedTotals(store);
  const fits = stored?.base === base.row && stored.through >= base.link.seq && stored.through <= lastSeq(store);
  return fits ? stored : { base: base.row, through: base.link.seq, counts: { ...base.counts } };
}

/** Call it in the transaction that appends `row` after row `last`. Totals that are behind are left to `catchUp`. */
export function countAppended(store: Store, last: number, row: Omit<Row, "hash">, content?: object): void {
  const totals = storedTotals(store);
  if (totals?.through !== last) return;
  countRow(totals.counts, row, content);
  writeTotals(store, { ...totals, through: row.seq });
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

export function isBehind(store: Store): boolean {
  return store.consistently(() => readTotals(store).through < lastSeq(store));
}

/** One step of counting the rows that the totals lack. True if they are up to date. */
export function catchUp(store: Store): boolean {
  if (!isBehind(store)) return true;
  const { before, after } = store.consistently(() => {
    const before = readTotals(store);
    return { before, after: countOn(store, before) };
  });
  return store.exclusively(() => {
    const now = readTotals(store);
    if (now.base !== before.base || now.through !== before.through) return false;
    // The last rows are counted under the lock, or a busy run would always be a row ahead.
    const next = after.isComplete ? countOn(store, after) : after;
    writeTotals(store, next);
    return next.isComplete;
  });
}
