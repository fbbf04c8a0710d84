// Sends the log to a destination. The log is the queue: a cursor moves only once the other side has answered, so events can come
// twice and are never lost, and no request of a cell ever waits for a collector.
import { closeSync, mkdirSync, openSync } from "node:fs";
import path from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Descriptor } from "../../native/binding/descriptor.js";
import { tryLock } from "../../native/binding/lock.js";
import { Owner } from "../../native/binding/owner.js";
import { lastSeq } from "../monitor/audit/base.js";
import { cursorFile, readCursor, writeCursor } from "../monitor/audit/cursors.js";
import type { Destination } from "../protocol/exporter/messages.js";
import { GENESIS, type Link, readHead } from "../monitor/audit/head.js";
import { readRows } from "../monitor/audit/query.js";
import type { Store } from "../monitor/audit/store.js";
import type { Destinations } from "../protocol/exporter/messages.js";
import { FLEET_LIMITS } from "../protocol/limits.js";
import { JOURNAL_SOCKET } from "./journald.js";
import { entriesOf, type Entry } from "./entries.js";
import { journalSink, otlpSink, type Sink } from "./sinks.js";

export function sinksOf({ otlp, journald }: Destinations, tell: (text: string) => void): Map<Destination, Sink> {
  const sinks = new Map<Destination, Sink>();
  if (otlp)
    sinks.set(
      "otlp",
      otlpSink(otlp, (count) => tell(`the collector has rejected ${count} events for good`)),
    );
  if (journald) sinks.set("journald", journalSink(JOURNAL_SOCKET));
  return sinks;
}

/** Whether the chain still holds this link: as a row, or as the last one that retention removed. */
export function holdsLink(store: Store, { seq, hash }: Link): boolean {
  const asRow = "SELECT 1 FROM records WHERE seq = @seq AND hash = @hash";
  const asPruned = `SELECT 1 FROM records
    WHERE run = '' AND kind = 'pruned' AND body ->> 'seq' = @seq AND body ->> 'hash' = @hash`;
  return [asRow, asPruned].some((query) => store.sql(query).get({ seq, hash }) !== undefined);
}

function lost(cursor: Link): Entry {
  const subject = { kind: "log", verb: "lost", object: `row ${cursor.seq}, which had been exported` } as const;
  return { ...cursor, index: -1, run: "", time: Date.now(), outcome: "witnessed", subject };
}

/** False if another process is sending there just now. Throws if the destination does not take them all. */
export async function exportTo(store: Store, name: Destination, sink: Sink, signal: AbortSignal): Promise<boolean> {
  using owner = new Owner();
  const file = cursorFile(store.folder, name);
  mkdirSync(path.dirname(file), { recursive: true });
  const opened = openSync(`${file}.lock`, "a");
  owner.defer(() => closeSync(opened));
  if (!tryLock(owner.own(Descriptor.duplicate(opened)))) return false;

  let cursor = readCursor(store.folder, name);
  if (!cursor) writeCursor(store.folder, name, (cursor = GENESIS));
  // After a log was cut or replaced, its row numbers are used again, and the cursor would skip the new rows.
  const entries: Entry[] = cursor.seq === 0 || holdsLink(store, cursor) ? [] : [lost(cursor)];
  if (entries.length > 0) cursor = GENESIS;
  let bytes = 0;
  const send = async (through: Link): Promise<void> => {
    const head = readHead(store.head);
    await sink(entries.splice(0), head && head.seq > through.seq ? head : through, signal);
    writeCursor(store.folder, name, through);
    bytes = 0;
    await nextTurn(undefined, { signal });
  };
  for (const row of readRows(store, { after: cursor.seq })) {
    for (const entry of entriesOf(row)) entries.push(entry);
    cursor = { seq: row.seq, hash: row.hash };
    if ((bytes += row.body.length) >= FLEET_LIMITS.exportBatchBytes) await send(cursor);
  }
  if (entries.length > 0) await send(cursor);
  return true;
}

export function unexportedRows(store: Store, name: Destination): number {
  const after = readCursor(store.folder, name)?.seq ?? 0;
  // Rows are numbered without gaps, and counting them would read them all.
  const next = store.sql<{ seq: number | null }>("SELECT min(seq) AS seq FROM records WHERE seq > ?").get(after)?.seq;
  return next ? lastSeq(store) - next + 1 : 0;
}
