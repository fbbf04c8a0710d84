// Counts the runs and events in rows of the log.
import type { Batch } from "./events.js";
import { holdsEvents, type Row } from "./row.js";

/** By `OUTCOME KIND`, and `runs`. */
export type Counts = Record<string, number>;

/** `content` is the row's body before it was serialized, if the caller has that. */
export function countRow(counts: Counts, row: Pick<Row, "kind" | "body">, content?: object): void {
  if (row.kind === "start") counts.runs = (counts.runs ?? 0) + 1;
  else if (holdsEvents(row))
    for (const { outcome, subject } of eventsIn(row.body, content)) {
      const key = `${outcome} ${subject?.kind}`;
      counts[key] = (counts[key] ?? 0) + 1;
    }
}

/** A damaged row has no events. It must not stop retention, and verification reports it. */
function eventsIn(body: string, content: object | undefined): Partial<Batch["events"][number]>[] {
  const { events } = (content ?? parsedObject(body) ?? {}) as { events?: unknown };
  return Array.isArray(events) ? (events as Batch["events"]).filter(Boolean) : [];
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
