// Where the log begins. Each pruning appends a "pruned" row that stands for all the rows that have gone.
import { parsedObject, type Counts } from "./counts.js";
import { GENESIS, type Link } from "./head.js";
import type { Store } from "./store.js";

/** The body of a "pruned" row: the last link that was removed, and the counts of all removed rows. */
export interface Pruned extends Link {
  /** Absent if an earlier release wrote the row. */
  readonly counts?: Counts;
}

export interface Base {
  /** The number of the newest "pruned" row, or 0 if there is none. */
  readonly row: number;
  readonly link: Link;
  readonly counts: Counts;
}

export function readBase(store: Store): Base {
  const newest = "SELECT seq, body FROM records WHERE run = '' AND kind = 'pruned' ORDER BY seq DESC LIMIT 1";
  const row = store.sql<{ seq: number; body: string }>(newest).get();
  const { seq = GENESIS.seq, hash = GENESIS.hash, counts } = ((row && parsedObject(row.body)) ?? {}) as Partial<Pruned>;
  return { row: row?.seq ?? 0, link: { seq, hash }, counts: { ...counts } };
}

/** The number of the newest row, or 0 if there is none. */
export function lastSeq(store: Store): number {
  return store.sql<{ seq: number | null }>("SELECT max(seq) AS seq FROM records").get()?.seq ?? 0;
}
