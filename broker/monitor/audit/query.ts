// Reads runs and events from the audit log.
import { realpathSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { beneath, pathBytes, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { CellwardError } from "../../protocol/errors.js";
import { visible, visiblePath } from "../../protocol/visible.js";
import type { Json } from "../subject.js";
import type { AuditEvent, Batch } from "./events.js";
import { isAlive, rememberingIsAlive } from "./process-mark.js";
import { holdsEvents, type Row } from "./row.js";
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

type StartRow = [seq: number, run: string, time: number, body: string, lastTime: number, last: string | null];

/**
 * Each start row with its run's newest row. `last` is that row's body if it is the end, null if it is a "rule" row, and
 * otherwise empty.
 */
const STARTS = `
  SELECT start.seq, start.run, start.time, start.body, last.time,
    CASE last.kind WHEN 'end' THEN last.body WHEN 'rule' THEN NULL ELSE '' END
  FROM records AS start JOIN records AS last ON last.seq = (SELECT max(seq) FROM records WHERE run = start.run)
  WHERE start.kind = 'start'`;
const RUNS_PER_PAGE = 256;

/** The last row that the run's monitor wrote. */
export function lastRowOf(store: Store, run: string): Row | undefined {
  return store.sql<Row>("SELECT * FROM records WHERE run = ? AND kind != 'rule' ORDER BY seq DESC LIMIT 1").get(run);
}

function runOf(store: Store, [, id, started, body, ended, end]: StartRow, isRunning = isAlive): RunInfo {
  if (end === null) {
    const last = lastRowOf(store, id);
    return runOf(store, [0, id, started, body, last?.time ?? 0, last?.kind === "end" ? last.body : ""], isRunning);
  }
  const { workspace, command, policy, owner } = JSON.parse(body) as RunInfo & { owner: string };
  if (end === "") return { workspace, command, policy, id, started, state: isRunning(owner) ? "running" : "killed" };
  const { exit, omitted } = JSON.parse(end) as RunInfo;
  return { workspace, command, policy, id, started, exit, omitted, state: "ended", ended };
}

/**
 * Newest first. `workspace` may also be a folder inside one. Reads a page at a time, so that the caller can wait between
 * runs without keeping a query open.
 */
export function* eachRun(store: Store, workspace?: RawPath): Generator<RunInfo> {
  // This finds every workspace that holds the folder, and some others, which `beneath` then drops.
  const near = workspace === undefined ? "" : "AND instr(@workspace, start.body ->> 'workspace') = 1";
  const page = store.sql<StartRow>(`${STARTS} ${near} AND start.seq < @before ORDER BY start.seq DESC LIMIT @limit`);
  const isRunning = rememberingIsAlive();
  // Most callers want only the first few.
  for (let before = Number.MAX_SAFE_INTEGER, limit = 1; ; limit = Math.min(limit * 4, RUNS_PER_PAGE)) {
    const rows = page.raw().all({ workspace, before, limit });
    for (const row of rows) {
      before = row[0];
      const run = runOf(store, row, isRunning);
      if (workspace === undefined || beneath(run.workspace, workspace) !== undefined) yield run;
    }
    if (rows.length < limit) return;
  }
}

export function listRuns(store: Store, filter: { workspace?: RawPath; limit?: number } = {}): RunInfo[] {
  const runs: RunInfo[] = [];
  for (const run of eachRun(store, filter.workspace)) if (runs.push(run) === filter.limit) break;
  return runs;
}

export function runById(store: Store, id: string): RunInfo | undefined {
  // A start is its run's first row. Asking for it by kind would read all rows of a run whose start was pruned.
  const first = store.sql<StartRow>(`${STARTS} AND start.seq = (SELECT min(seq) FROM records WHERE run = ?)`);
  const row = first.raw().get(id);
  return row && runOf(store, row);
}

/** The run with this id, or else the workspace's latest. */
export function findRun(store: Store, { id, workspace }: { id?: string; workspace: RawPath }): RunInfo {
  if (id !== undefined) {
    const run = runById(store, id);
    if (run) return run;
    throw new CellwardError("invalid", `there is no run "${visible(id)}"; \`cellward log --runs\` lists them`);
  }
  // The folder may no longer exist: a run may have removed it.
  const real = unless(["ENOENT"], () => rawPath(realpathSync.native(pathBytes(workspace), "buffer"))) ?? workspace;
  const [latest] = listRuns(store, { workspace: real, limit: 1 });
  if (latest) return latest;
  throw new CellwardError("invalid", `nothing has run in ${visiblePath(real)}; \`cellward log --runs\` lists all runs`);
}

interface RowFilter {
  readonly run?: string;
  readonly after?: number;
  /** Text that the row's JSON must have. The others are passed over without being parsed. */
  readonly containing?: string;
}

/** Oldest first. Reads a page at a time, so that the caller can wait between rows without keeping a query open. */
export function* readRows(store: Store, { run, after = 0, containing }: RowFilter = {}): Generator<Row> {
  const ofRun = run === undefined ? "" : "AND run = @run";
  const withText = containing === undefined ? "" : "AND instr(body, @containing)";
  const page = store.sql<Row>(`SELECT * FROM records WHERE seq > @after ${ofRun} ${withText} ORDER BY seq LIMIT 64`);
  for (let rows; (rows = page.all({ run, after, containing })).length > 0;) {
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

export function* readEvents(store: Store, filter: RowFilter = {}): Generator<LoggedEvent> {
  for (const row of readRows(store, filter)) yield* eventsOf(row);
}
