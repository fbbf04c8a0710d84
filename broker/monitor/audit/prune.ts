// Removes the oldest rows of the log, by age and by total size. It works in steps, each of which holds the write lock
// for a few milliseconds and leaves a log that verifies.
import { STORE_LIMITS } from "../../protocol/limits.js";
import { readBase, type Base, type Pruned } from "./base.js";
import { append } from "./chain.js";
import { countRow, sumOf, type Counts } from "./counts.js";
import { exportedThrough } from "./cursors.js";
import { isAlive } from "./process-mark.js";
import { lastRowOf } from "./query.js";
import { hashOf, type Row } from "./row.js";
import { sizeOf } from "./space.js";
import type { Store } from "./store.js";
import { readTotals, writeTotals } from "./totals.js";

export interface LogRetention {
  readonly keepMs: number;
  readonly keepBytes: number;
  /** The newest row that may go. It keeps a series of steps from going on to remove its own "pruned" rows. */
  readonly upTo?: number;
}

interface Step {
  readonly base: Base;
  readonly pruned?: Required<Pruned>;
  readonly isLast: boolean;
  /** The rows are not those that were counted, so the totals no longer follow from them. */
  readonly wasAltered: boolean;
}

class Overtaken extends Error {}

/**
 * The time of a run's last row, or Infinity while the run is live. Runs are looked up by their start row, so that row
 * must be kept as long as the run's last one.
 */
function lastActive(store: Store, { seq, run }: Row): number {
  const last = lastRowOf(store, run);
  const start = store.sql<{ owner?: string }>(
    "SELECT body ->> 'owner' AS owner FROM records WHERE seq = ? AND json_valid(body)",
  );
  return last?.kind !== "end" && isAlive(start.get(seq)?.owner ?? "") ? Infinity : (last?.time ?? 0);
}

function planStep(store: Store, { keepMs, keepBytes, upTo = Infinity }: LogRetention): Step {
  const excess = sizeOf(store).used - keepBytes;
  const cutoff = Date.now() - keepMs;
  const newest = Math.min(upTo, exportedThrough(store.folder));
  const base = readBase(store);
  const counts = { ...base.counts };
  let pruned: Step["pruned"];
  let bytes = 0;
  let wasAltered = false;
  for (const row of store.sql<Row>("SELECT * FROM records ORDER BY seq").iterate()) {
    const time = row.kind === "start" ? lastActive(store, row) : row.time;
    if (time === Infinity || (time >= cutoff && bytes >= excess) || row.seq > newest) break;
    if (bytes >= STORE_LIMITS.auditStepBytes) return { base, pruned, isLast: false, wasAltered };
    wasAltered ||= row.hash !== hashOf((pruned ?? base.link).hash, row);
    countRow(counts, row);
    bytes += Buffer.byteLength(row.body) + row.hash.length;
    pruned = { seq: row.seq, hash: row.hash, counts };
  }
  return { base, pruned, isLast: true, wasAltered };
}

/** True if nothing is left to remove. */
export function pruneStep(store: Store, retention: LogRetention): boolean {
  const { base, pruned, isLast, wasAltered } = store.consistently(() => planStep(store, retention));
  return !pruned || (moveBase(store, base, pruned, wasAltered ? "recount" : {}) && isLast);
}

/**
 * Appends a "pruned" row, and removes the rows that it stands for. `added` is what its counts have beyond those rows
 * and the old base, or "recount" to start the totals anew. False if another process has moved the base since `from` was read.
 */
export function moveBase(store: Store, from: Base, to: Required<Pruned>, added: Counts | "recount"): boolean {
  function inTransaction(seq: number): void {
    const before = "SELECT max(seq) AS seq FROM records WHERE run = '' AND kind = 'pruned' AND seq < ?";
    if ((store.sql<{ seq: number | null }>(before).get(seq)?.seq ?? 0) !== from.row) throw new Overtaken();
    const { through, counts } = readTotals(store, from);
    const totals =
      through < to.seq || added === "recount"
        ? { through: to.seq, counts: to.counts }
        : { through, counts: sumOf(counts, added) };
    writeTotals(store, { ...totals, base: seq });
    store.sql("DELETE FROM records WHERE seq <= ?").run(to.seq);
  }
  try {
    append(store, "", "pruned", JSON.stringify(to), { inTransaction });
    return true;
  } catch (error) {
    if (error instanceof Overtaken) return false;
    throw error;
  }
}
