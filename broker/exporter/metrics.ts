// Prometheus's text format. It holds counts, and no name, path or other text from a run.
import { listPending } from "../monitor/approvals/queue.js";
import { DESTINATIONS, readCursor } from "../monitor/audit/cursors.js";
import { readHead } from "../monitor/audit/head.js";
import { openStore } from "../monitor/audit/store.js";
import type { Folders } from "../protocol/folders.js";
import { daemonStatus, listLiveRuns } from "../monitor/control/live-runs.js";
import { countersOf } from "./counters.js";
import { unexportedRows } from "./export.js";

type Sample = readonly [labels: Readonly<Record<string, string>>, value: number];

const OUTCOMES = ["allowed", "approved", "refused", "witnessed", "noted"];
const KINDS = ["file", "program", "network", "tool"];
const STATES = ["running", "paused", "stopping", "unresponsive"];

function family(name: string, help: string, samples: number | readonly Sample[]): string {
  const lines = (typeof samples === "number" ? [[{}, samples] as const] : samples).map(([labels, value]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${text}"`);
    return `cellward_${name}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  const type = name.endsWith("_total") ? "counter" : "gauge";
  return `# HELP cellward_${name} ${help}\n# TYPE cellward_${name} ${type}\n${lines.join("")}`;
}

export async function metricsOf(folders: Folders): Promise<string> {
  using store = openStore(folders);
  const [live, daemon] = await Promise.all([listLiveRuns(folders), daemonStatus(folders)]);
  const counts = await countersOf(store);
  const sum = (of: (run: (typeof live)[number]) => number | undefined): number =>
    live.reduce((total, run) => total + (of(run) ?? 0), 0);
  const events = OUTCOMES.flatMap((outcome) =>
    KINDS.map((kind): Sample => [{ outcome, kind }, counts[`${outcome} ${kind}`] ?? 0]),
  );
  const runs = STATES.map((state): Sample => [{ state }, sum((run) => Number(run.state === state))]);
  const backlog = DESTINATIONS.filter((destination) => readCursor(store.folder, destination)).map(
    (destination): Sample => [{ destination }, unexportedRows(store, destination)],
  );
  return [
    family("daemon_up", "Whether the daemon answers.", Number(daemon !== undefined)),
    family("runs", "Live runs.", runs),
    family("runs_started_total", "Runs that have started.", counts.runs ?? 0),
    family(
      "cells",
      "Live cells.",
      sum((run) => run.cells?.length),
    ),
    family(
      "cell_processes",
      "Processes in live cells.",
      sum((run) => run.usage?.processes),
    ),
    family(
      "cell_memory_bytes",
      "Memory of live cells.",
      sum((run) => run.usage?.memoryBytes),
    ),
    family("approvals_waiting", "Questions that wait for a person.", listPending(store).length),
    family("events_total", "Events in the audit log.", events),
    family("audit_head_row", "The number of the newest row of the log.", readHead(store.head)?.seq ?? 0),
    family("export_backlog_rows", "Rows that a destination has not taken yet.", backlog),
  ].join("");
}
