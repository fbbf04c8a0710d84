// The log as one kind of entry: starts, ends and prunings take the shape of events.
import { pathText, type RawPath } from "../../native/binding/raw-path.js";
import { holdsEvents, type Row } from "../monitor/audit/row.js";
import { eventsOf, type LoggedEvent } from "../monitor/audit/query.js";
import type { Json, Subject } from "../monitor/subject.js";

export interface Entry extends Omit<LoggedEvent, "subject" | "cell"> {
  /** Its position in its row. Together with `hash`, it identifies the entry. */
  readonly index: number;
  readonly cell?: string;
  readonly subject: Omit<Subject, "kind"> & { readonly kind: Subject["kind"] | "run" | "log" };
}

export function entriesOf(row: Row): Entry[] {
  if (holdsEvents(row)) return eventsOf(row).map((event, index) => ({ ...event, index }));
  const { seq, hash, run, time, kind, body } = row;
  const given = JSON.parse(body) as Record<string, Json>;
  const data = kind === "start" ? { ...given, workspace: pathText(given.workspace as RawPath) } : given;
  const subject =
    kind === "pruned" ? ({ kind: "log", object: "log" } as const) : ({ kind: "run", object: `run ${run}` } as const);
  return [{ seq, index: 0, run, time, outcome: "noted", subject: { ...subject, verb: kind }, data, hash }];
}
