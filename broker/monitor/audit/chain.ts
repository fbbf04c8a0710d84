// Appends rows to the audit log, and prunes old ones. All runs share one hash chain: each row's hash covers its own
// columns and the previous row's hash.
import { createHash } from "node:crypto";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { exportedThrough } from "./cursors.js";
import { GENESIS, readHead, writeHead, type Link } from "./head.js";
import { isAlive } from "./process-mark.js";
import type { Store } from "./store.js";

export interface Row extends Link {
  readonly time: number;
  readonly run: string;
  /** A "rule" row holds events too. The command that adds or takes back a rule writes it, even after the run's end. */
  readonly kind: "start" | "events" | "rule" | "end" | "pruned";
  /** JSON. */
  readonly body: string;
}

export function hashOf(previous: string, { seq, time, run, kind, body }: Omit<Row, "hash">): string {
  return createHash("sha256")
    .update(JSON.stringify([previous, seq, time, run, kind]))
    .update(body)
    .digest("hex");
}

/**
 * The link that the next row follows. If rows or the head file were removed, this leaves a gap in the chain on purpose,
 * so that later runs do not hide the removal.
 */
function previousLink(store: Store): Link {
  const last = store.sql<Link>("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1").get() ?? GENESIS;
  const head = readHead(store.head);
  if (!head) return { seq: last.seq + 1, hash: last.hash };
  return head.seq >= last.seq ? head : last;
}

/** `inTransaction` runs in the same transaction as the insert. */
export function append(store: Store, run: string, kind: Row["kind"], body: string, inTransaction?: () => void): void {
  const link = store.exclusively(() => {
    const previous = previousLink(store);
    const row = { seq: previous.seq + 1, time: Date.now(), run, kind, body };
    const hash = hashOf(previous.hash, row);
    store.sql("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)").run(row.seq, row.time, run, kind, body, hash);
    inTransaction?.();
    return { seq: row.seq, hash };
  });
  // Update the head after the commit, so that a crash can leave it behind the rows but never ahead of them. Hold the
  // write lock, so that two processes cannot move it backwards.
  store.exclusively(() => {
    if ((readHead(store.head)?.seq ?? 0) < link.seq) writeHead(store.head, link);
  });
}

/** The last row that the run's monitor wrote. */
export function lastRowOf(store: Store, run: string): Row | undefined {
  return store.sql<Row>("SELECT * FROM records WHERE run = ? AND kind != 'rule' ORDER BY seq DESC LIMIT 1").get(run);
}

export function holdsEvents({ kind }: Row): boolean {
  return kind === "events" || kind === "rule";
}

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

/**
 * Removes the oldest rows, by age and by total size. A "pruned" row records the last link that was removed, and
 * verification starts from that link.
 */
export function prune(store: Store, keepMs: number, keepBytes: number = STORE_LIMITS.auditKeepBytes): void {
  const pages = (name: string): number => store.database.pragma(name, { simple: true }) as number;
  let excess = (pages("page_count") - pages("freelist_count")) * pages("page_size") - keepBytes;
  const cutoff = Date.now() - keepMs;
  const exported = exportedThrough(store.folder);
  let through: Link | undefined;
  const oldest = "SELECT seq, hash, time, run, kind, octet_length(body) AS bytes FROM records ORDER BY seq";
  for (const row of store.sql<Row & { bytes: number }>(oldest).iterate()) {
    const { seq, hash, bytes } = row;
    const time = row.kind === "start" ? lastActive(store, row) : row.time;
    if (time === Infinity || (time >= cutoff && excess <= 0) || seq > exported) break;
    excess -= bytes;
    through = { seq, hash };
  }
  if (!through) return;
  const { seq } = through;
  append(store, "", "pruned", JSON.stringify(through), () => store.sql("DELETE FROM records WHERE seq <= ?").run(seq));
}
