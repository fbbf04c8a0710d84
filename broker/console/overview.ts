import { listPending } from "../monitor/approvals/queue.js";
import { listRules } from "../monitor/approvals/rules.js";
import { findRun, listRuns, runById, type RunInfo } from "../monitor/audit/query.js";
import type { Store } from "../monitor/audit/store.js";
import { describeRule } from "../monitor/refusal.js";
import { rawPath } from "../../native/binding/raw-path.js";
import { listLiveRuns } from "../monitor/control/live-runs.js";
import type { LiveStatus } from "../protocol/control/messages.js";
import { CellwardError } from "../protocol/errors.js";
import type { Folders } from "../protocol/folders.js";
import { CONSOLE_LIMITS } from "../protocol/limits.js";
import { visible, visibleLines, visiblePath } from "../protocol/visible.js";
import type { ApprovalView, RuleView, RunView } from "./views.js";

export function runWithId(store: Store, id: string): RunInfo {
  return findRun(store, { id, workspace: rawPath("/") });
}

export function runView({ id, command, workspace, started, ended, state, exit }: RunInfo, live?: LiveStatus): RunView {
  const { memoryBytes = 0, requests = 0 } = live?.usage ?? {};
  return {
    id,
    started,
    ended,
    command: visible(command.join(" ")),
    workspace: visiblePath(workspace),
    state: live?.state ?? state,
    exitCode: (exit as { code?: number } | undefined)?.code,
    usage: live?.usage && { cells: live.cells?.length ?? 0, memoryBytes, requests },
  };
}

/** The latest runs, and every live one however old. */
export async function runViews(store: Store, folders: Folders): Promise<RunView[]> {
  const live = new Map((await listLiveRuns(folders)).map((status) => [status.id, status]));
  const latest = listRuns(store, { limit: CONSOLE_LIMITS.runs });
  const older = [...live.keys()]
    .flatMap((id) => (latest.some((run) => run.id === id) ? [] : (runById(store, id) ?? [])))
    .sort((a, b) => b.started - a.started);
  return [...latest, ...older].map((run) => runView(run, live.get(run.id)));
}

export function approvalViews(store: Store): ApprovalView[] {
  return listPending(store).map(({ id, run, workspace, cell, verb, object, reachedAs, rule, expires, covers }) => ({
    id,
    run,
    expires,
    workspace: visible(workspace),
    cell: visible(cell),
    rule: describeRule(rule),
    verb: visible(verb),
    object: visible(object),
    reachedAs: reachedAs && visible(reachedAs),
    covers: covers.map(visible),
  }));
}

export function ruleViews(store: Store): RuleView[] {
  return listRules(store).map(({ id, effect, scope, run, added, label, workspace, rule }) => ({
    id,
    effect,
    scope,
    run,
    added,
    label: visible(label),
    workspace: visible(workspace),
    rule: visible(`${rule.layer}: ${rule.name}`),
  }));
}

export function approvalDetail(store: Store, id: string): string[] {
  const detail = listPending(store).find((pending) => pending.id === id)?.detail;
  if (detail === undefined) throw noLongerWaiting();
  return detail === "" ? [] : visibleLines(detail).replace(/\n$/, "").split("\n");
}

export function noLongerWaiting(): CellwardError {
  return new CellwardError("invalid", "that request is no longer waiting: it was answered, expired or was withdrawn");
}
