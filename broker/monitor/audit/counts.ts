// Counts the runs and events in rows of the log.
import type { Batch } from "./events.js";
import { holdsEvents, type Row } from "./row.js";

/** By `OUTCOME KIND`, and `runs`. */
export type Counts = Record<string, number>;

/** `content` is the row's body before it was serialized, if the caller has that. */
export function countRow(counts: Counts, row: Pick<Row, "kind" | "body">, content?: object): void {
  if (row.kind === "start") counts.runs = (counts.runs ?? 0) + 1;
  if (!holdsEvents(row)) return;
  const events = eventsIn(row.body, content);
  // A batch has long stretches of one sort of event, and making a key for each would slow every write of a cell.
  for (let start = 0, end = 0; start < events.length; start = end) {
    const { outcome, subject } = events[start] ?? {};
    while (end < events.length && events[end]?.outcome === outcome && events[end]?.subject?.kind === subject?.kind)
      end++;
    const key = `${outcome} ${subject?.kind}`;
    counts[key] = (counts[key] ?? 0) + end - start;
  }
}

/** A damaged row has no events. It must not stop retention, and verification reports it. */
function eventsIn(body: string, content: object | undefined): readonly Partial<Batch["events"][number]>[] {
  const { events } = (content ?? parsedObject(body) ?? {}) as { events?: unknown };
  return Array.isArray(events) ? (events as Batch["events"]) : [];
}

export function parsedObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return (typeof value === "object" && value) || undefined;
  } catch {
    return undefined;
  }
}

export function sumOf(a: Counts, b: Counts): Counts {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, (a[key] ?? 0) + (b[key] ?? 0)]));
}

export function isSameCounts(a: Counts, b: Counts): boolean {
  return Object.keys({ ...a, ...b }).every((key) => (a[key] ?? 0) === (b[key] ?? 0));
}
