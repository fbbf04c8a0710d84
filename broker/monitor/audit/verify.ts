// Verifies the audit log, for `cellward log --verify`: the hash chain, and all that readers use in the place of its rows.
import { readBase } from "./base.js";
import { countRow, isSameCounts } from "./counts.js";
import { readHead, type Link } from "./head.js";
import { hashOf, type Row } from "./row.js";
import type { Store } from "./store.js";
import { readTotals } from "./totals.js";

export type Verdict = { readonly rows: number; readonly head: Link } | { readonly fault: string };

/** Checks the whole chain, while other processes may append to it. */
export function verify(store: Store): Verdict {
  // Read the head before the rows. It is written after them, so it can then never be ahead of the rows that we see.
  const head = store.exclusively(() => readHead(store.head));
  if (!head) return { fault: "the file audit.head is missing or damaged" };
  return store.consistently(() => {
    const verdict = walk(store, head);
    if ("fault" in verdict) return verdict;
    // Runs are found through indexes, so an index that lacks a row would hide it.
    const indexes = store.database.pragma("integrity_check(records)", { simple: true });
    return indexes === "ok" ? verdict : { fault: `an index does not match the rows: ${String(indexes)}` };
  });
}

function walk(store: Store, head: Link): Verdict {
  // Start from the last pruned link. The row that records it is part of the chain, so the loop below verifies it too.
  const base = readBase(store);
  const totals = readTotals(store, base);
  const counts = { ...base.counts };
  let previous = base.link;
  let rows = 0;
  for (const row of store.sql<Row>("SELECT * FROM records ORDER BY seq").iterate()) {
    if (row.seq !== previous.seq + 1) return { fault: `a row is missing or misplaced before row ${row.seq}` };
    const intact = row.hash === hashOf(previous.hash, row) && (row.seq !== head.seq || row.hash === head.hash);
    if (!intact) return { fault: `row ${row.seq} was altered` };
    if (row.seq <= totals.through) countRow(counts, row);
    previous = { seq: row.seq, hash: row.hash };
    rows++;
  }
  if (previous.seq < head.seq) return { fault: `the rows after ${previous.seq} were removed` };
  return isSameCounts(counts, totals.counts) ? { rows, head: previous } : { fault: "the totals do not match the rows" };
}
