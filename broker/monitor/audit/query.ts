// Reads runs and events from the audit log.
import { realpathSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { beneath, pathBytes, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { CellwardError } from "../../protocol/errors.js";
import { visible, visiblePath } from "../../protocol/visible.js";
import type { Json } from "../subject.js";
import { holdsEvents, lastRowOf, type Row } from "./chain.js";
import type { AuditEvent, Batch } from "./events.js";
import { isAlive } from "./process-mark.js";
import type { Store } from "./store.js";

export interface RunInfo {
  readonly id: string;
  readonly workspace: RawPath;
  readonly command: readonly string[];
  /** The policy's version. */
  readonly policy: string;
  readonly started: number;
  readonly state: "running" | "ended" | "killed";
  readonly ended?: number;
  readonly exit?: Json;
  readonly omitted?: { readonly routine: number; readonly refused: number };
}

/** Events of one batch share `seq` and `hash`. */
export type LoggedEvent = AuditEvent & Pick<Row, "seq" | "hash" | "time" | "run">;

function runOf(store: Store, start: Row): RunInfo {
  const { owner, ...given } = JSON.parse(start.body) as RunInfo & { owner: string };
  const run = { ...given, id: start.run, started: start.time };
  const last = lastRowOf(store, start.run);
  if (last?.kind !== "end") return { ...run, state: isAlive(owner) ? "running" : "killed" };
  return { ...run, ...(JSON.parse(last.body) as object), state: "ended", ended: last.time };
}

/** Newest first. `workspace` may also be a folder inside one. */
export function listRuns(store: Store, filter: { workspace?: RawPath; limit?: number } = {}): RunInfo[] {
  const { workspace, limit = Infinity } = filter;
  const starts: Row[] = [];
  for (const row of store.sql<Row>("SELECT * FROM records WHERE kind = 'start' ORDER BY seq DESC").iterate()) {
    if (starts.length >= limit) break;
    if (!workspace || beneath((JSON.parse(row.body) as RunInfo).workspace, workspace) !== undefined) starts.push(row);
  }
  return starts.map((start) => runOf(store, start));
}

/** The run with this id, or else the workspace's latest. */
export function findRun(store: Store, { id, workspace }: { id?: string; workspace: RawPath }): RunInfo {
  if (id !== undefined) {
    const start = store.sql<Row>("SELECT * FROM records WHERE run = ? AND kind = 'start'").get(id);
    if (start) return runOf(store, start);
    throw new CellwardError("invalid", `there is no run "${visible(id)}"; \`cellward log --runs\` lists them`);
  }
  // The folder may no longer exist: a run may have removed it.
  const real = unless(["ENOENT"], () => rawPath(realpathSync.native(pathBytes(workspace), "buffer"))) ?? workspace;
  const [latest] = listRuns(store, { workspace: real, limit: 1 });
  if (latest) return latest;
  throw new CellwardError("invalid", `nothing has run in ${visiblePath(real)}; \`cellward log --runs\` lists all runs`);
}

/** Oldest first. Reads a page at a time, so that the caller can wait between rows without keeping a query open. */
export function* readRows(store: Store, { run, after = 0 }: { run?: string; after?: number } = {}): Generator<Row> {
  const where = run === undefined ? "" : "run = @run AND";
  const page = store.sql<Row>(`SELECT * FROM records WHERE ${where} seq > @after ORDER BY seq LIMIT 64`);
  for (let rows; (rows = page.all({ run, after })).length > 0;) {
    for (const row of rows) {
      after = row.seq;
      yield row;
    }
  }
}

export function eventsOf(row: Row): LoggedEvent[] {
  if (!holdsEvents(row)) return [];
  const { seq, hash, run, body } = row;
  const { rules, events } = JSON.parse(body) as Batch;
  return events.map((event) => ({ seq, run, ...event, rule: rules[event.rule ?? -1], hash }));
}

export function* readEvents(store: Store, filter: { run?: string; after?: number } = {}): Generator<LoggedEvent> {
  for (const row of readRows(store, filter)) yield* eventsOf(row);
}
