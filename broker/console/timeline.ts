// One run's events, searched and in pages, and the ways that its secrets took.
import { setImmediate as nextTurn } from "node:timers/promises";
import { readRows } from "../monitor/audit/query.js";
import type { Store } from "../monitor/audit/store.js";
import { describeRule } from "../monitor/refusal.js";
import { entriesOf, type Entry } from "../exporter/entries.js";
import { CONSOLE_LIMITS } from "../protocol/limits.js";
import { visible } from "../protocol/visible.js";
import type { EventView, Timeline, WitnessView } from "./views.js";

export interface Search {
  /** Every word must be in an event. */
  readonly words: string;
  /** Empty for all. */
  readonly outcome: string;
  /** `ROW.INDEX` of the first event to look at. */
  readonly from: string;
}

interface Sighting {
  readonly source?: { readonly kind: string; readonly name: string };
  readonly sink?: { readonly kind: string; readonly name: string };
  readonly form?: string;
  readonly partial?: boolean;
  readonly action?: string;
}

function eventView({ time, outcome, cell, subject, rule, data }: Entry): EventView {
  return {
    time,
    outcome,
    action: visible(`${subject.verb} ${subject.object}`),
    cell: cell && visible(cell),
    reachedAs: subject.reachedAs && visible(subject.reachedAs),
    rule: rule && describeRule(rule),
    data: data === undefined ? undefined : visible(JSON.stringify(data)),
  };
}

/** A long log does not keep an answer to an approval waiting. */
async function* entriesFrom(store: Store, run: string, seq = 0, containing?: string): AsyncGenerator<Entry[]> {
  for (const row of readRows(store, { run, after: seq - 1, containing })) {
    yield entriesOf(row);
    await nextTurn();
  }
}

export async function timelineOf(store: Store, run: string, { words, outcome, from }: Search): Promise<Timeline> {
  const [seq = 0, index = 0] = from.split(".").map(Number);
  const wanted = words.toLowerCase().split(/\s+/);
  const events: EventView[] = [];
  let next = from;
  for await (const entries of entriesFrom(store, run, seq))
    for (const entry of entries) {
      if (entry.seq === seq && entry.index < index) continue;
      if (events.length === CONSOLE_LIMITS.eventsPerPage) return { events, next, more: true };
      next = `${entry.seq}.${entry.index + 1}`;
      if (outcome !== "" && entry.outcome !== outcome) continue;
      const event = eventView(entry);
      const text = Object.values({ ...event, time: "" })
        .join(" ")
        .toLowerCase();
      if (wanted.every((word) => text.includes(word))) events.push(event);
    }
  return { events, next, more: false };
}

export async function witnessesOf(store: Store, run: string): Promise<{ ways: WitnessView[]; more: boolean }> {
  const ways = new Map<string, WitnessView>();
  for await (const entries of entriesFrom(store, run, 0, '"witnessed"'))
    for (const { outcome, cell = "", data } of entries) {
      const { source, sink, form = "", partial, action = "" } = (outcome === "witnessed" && (data as Sighting)) || {};
      if (!source || !sink) continue;
      const way = {
        source: visible(source.name),
        sourceKind: source.kind,
        sink: visible(sink.name),
        sinkKind: sink.kind,
        cell: visible(cell),
        form: `${partial ? "in part, " : ""}${form}`,
        action,
        count: 0,
      };
      const key = JSON.stringify(way);
      if (!ways.has(key) && ways.size === CONSOLE_LIMITS.witnesses) return { ways: [...ways.values()], more: true };
      const known = ways.get(key) ?? way;
      ways.set(key, { ...known, count: known.count + 1 });
    }
  return { ways: [...ways.values()], more: false };
}
