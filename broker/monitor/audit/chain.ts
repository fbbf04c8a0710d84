// Appends rows to the audit log.
import { GENESIS, readHead, writeHead, type Link } from "./head.js";
import { hashOf, type Row } from "./row.js";
import type { Store } from "./store.js";
import { countAppended } from "./totals.js";

interface AppendOptions {
  /** What `body` is the JSON of. It saves parsing that again. */
  readonly content?: object;
  /** Runs in the same transaction as the insert, and gets the new row's number. */
  readonly inTransaction?: (seq: number) => void;
}

/**
 * The link that the next row follows. If rows or the head file were removed, this leaves a gap in the chain on purpose,
 * so that later runs do not hide the removal.
 */
function previousLink(store: Store, last: Link): Link {
  const head = readHead(store.head);
  if (!head) return { seq: last.seq + 1, hash: last.hash };
  return head.seq >= last.seq ? head : last;
}

export function append(store: Store, run: string, kind: Row["kind"], body: string, options: AppendOptions = {}): void {
  // These rows can come while no run is live. The read makes a rewrite of the database give way (retention/rewrite.ts).
  if (kind === "start" || kind === "rule") readHead(store.head);
  const link = store.exclusively(() => {
    const last = store.sql<Link>("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1").get() ?? GENESIS;
    const previous = previousLink(store, last);
    const row = { seq: previous.seq + 1, time: Date.now(), run, kind, body };
    const hash = hashOf(previous.hash, row);
    countAppended(store, last.seq, row, options.content);
    store.sql("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)").run(row.seq, row.time, run, kind, body, hash);
    options.inTransaction?.(row.seq);
    return { seq: row.seq, hash };
  });
  // Update the head after the commit, so that a crash can leave it behind the rows but never ahead of them. Hold the
  // write lock, so that two processes cannot move it backwards.
  store.exclusively(() => {
    if ((readHead(store.head)?.seq ?? 0) < link.seq) writeHead(store.head, link);
  });
}
