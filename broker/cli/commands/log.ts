import { pathText } from "../../../native/binding/raw-path.js";
import { eachRun, eventsOf, readRows, type LoggedEvent, type RunInfo } from "../../monitor/audit/query.js";
import { holdsEvents } from "../../monitor/audit/row.js";
import type { Store } from "../../monitor/audit/store.js";
import { verify } from "../../monitor/audit/verify.js";
import { messageOf } from "../../protocol/errors.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { visible, visiblePath } from "../../protocol/visible.js";
import { command } from "../command.js";
import { isoTimes, type IsoTime } from "../iso-times.js";
import { openUserStore, PAST_RUN_OPTIONS, selectRun } from "../past-run.js";
import { jsonLine, printLines } from "../print-lines.js";

function runLine({ id, started, state, workspace, command }: RunInfo, iso: IsoTime): string {
  return `${id}  ${iso(started)}  ${state.padEnd(7)}  ${visiblePath(workspace)}  ${visible(command.join(" "))}`;
}

function runJson(run: RunInfo, iso: IsoTime): string {
  const { workspace, started, ended } = run;
  return jsonLine({ ...run, workspace: pathText(workspace), started: iso(started), ended: ended && iso(ended) });
}

function* runLines(store: Store, json: boolean): Generator<string> {
  // Each run's rows lie on other pages. Mapping the file saves a system call and a copy for each of them.
  store.database.pragma(`mmap_size = ${STORE_LIMITS.auditKeepBytes}`);
  const iso = isoTimes();
  for (const run of eachRun(store)) yield json ? runJson(run, iso) : runLine(run, iso);
}

/** An agent puts a long preamble before each command. JSON has all of it. */
function abridged(text: string): string {
  const [start, end] = [60, 240];
  const omitted = text.length - start - end;
  return omitted > end ? `${text.slice(0, start)}[${omitted} more with --json]${text.slice(-end)}` : text;
}

function eventLine(
  { time, outcome, cell, subject, rule, code, approval, addedRules, data }: LoggedEvent,
  iso: IsoTime,
): string {
  const added = addedRules && `added rule ${addedRules.join(", ")}`;
  const parts = [
    `${iso(time)}  ${outcome.padEnd(9)}  ${subject.verb} ${subject.kind === "program" ? abridged(subject.object) : subject.object}`,
    subject.reachedAs !== undefined && `(reached as ${subject.reachedAs})`,
    `[${[cell, rule && `${rule.layer}: ${rule.name}`, code, approval, added].filter(Boolean).join("; ")}]`,
    data !== undefined && JSON.stringify(data),
  ];
  return visible(parts.filter(Boolean).join("  "));
}

function* lines(store: Store, run: RunInfo, json: boolean): Generator<string> {
  const iso = isoTimes();
  for (const row of readRows(store, { run: run.id })) {
    for (const event of eventsOf(row))
      yield json ? jsonLine({ ...event, time: iso(event.time) }) : eventLine(event, iso);
    if (holdsEvents(row)) continue;
    const { seq, time, hash, kind } = row;
    const { workspace, command, policy, exit, omitted } = run;
    const data = kind === "start" ? { workspace: pathText(workspace), command, policy } : { exit, omitted };
    const subject = { kind: "run", verb: kind, object: run.id };
    yield json
      ? jsonLine({ seq, run: run.id, time: iso(time), outcome: "noted", subject, data, hash })
      : `${iso(time)}  ${kind.padEnd(9)}  run ${run.id}  ${visible(JSON.stringify(data))}`;
  }
}

function check(): ReturnType<typeof verify> {
  try {
    using store = openUserStore();
    return verify(store);
  } catch (error) {
    // A database that was damaged as a file has been altered too.
    const { code } = ((error as Error).cause ?? error) as { code?: string };
    if (!/^SQLITE_(CORRUPT|NOTADB|ERROR)/.test(code ?? "")) throw error;
    return { fault: messageOf(error) };
  }
}

export default command({
  summary: "Show the audit log of a run, or check that the log was not altered",
  usage: "[RUN]",
  example: "cellward log --json | jq 'select(.outcome == \"refused\")'",
  operands: [0, 1],
  options: {
    json: { type: "boolean", help: "One JSON object a line" },
    verify: { type: "boolean", help: "Check the hash chain of all runs; exit 1 if it is broken" },
    runs: { type: "boolean", help: "List the runs, newest first" },
    ...PAST_RUN_OPTIONS,
  },
  async run({ options: { json = false, verify, runs, workspace }, operands: [id] }) {
    if (runs && (verify || id !== undefined || workspace !== undefined))
      throw new Error("--runs lists every run, and goes only with --json");
    if (verify) {
      const verdict = check();
      const intact = "rows" in verdict;
      if (intact && (id ?? workspace) !== undefined) {
        using store = openUserStore();
        selectRun(store, id, workspace);
      }
      const text = intact
        ? `the log is intact: ${verdict.rows} rows, head ${verdict.head.seq} ${verdict.head.hash}`
        : `the log was altered: ${visible(verdict.fault)}`;
      await printLines([json ? jsonLine({ intact, ...verdict }) : text]);
      return intact ? 0 : 1;
    }
    using store = openUserStore();
    if (runs) await printLines(runLines(store, json));
    else await printLines(lines(store, selectRun(store, id, workspace), json));
    return 0;
  },
});
