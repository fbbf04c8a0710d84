// Chooses the run that `diff` or `undo` is about. The log names it, but neither depends on the log.
import { existsSync } from "node:fs";
import path from "node:path";
import { rawPath } from "../../native/binding/raw-path.js";
import { damageRemedy, isDamage } from "../monitor/audit/damage.js";
import type { Store } from "../monitor/audit/store.js";
import { PRIVATE } from "../monitor/files/change/places.js";
import { truePath } from "../monitor/git/host-files.js";
import { listRuns, readEvents } from "../monitor/audit/query.js";
import { fromJournal, latestJournal, located, pastRunOf, type PastRun } from "./undo/past-journal.js";
import { messageOf } from "../protocol/errors.js";
import { foldersOf } from "../protocol/folders.js";
import { visible, visibleLines } from "../protocol/visible.js";
import { openUserStore, RUNS_TO_SEARCH, selectRun } from "./past-run.js";

/** The run with this id, or else the latest of the workspace that holds the folder, even if that was renamed. */
export function selectPastRun(id: string | undefined, workspace: string | undefined): PastRun {
  const folders = foldersOf(process.env);
  const named = rawPath(path.resolve(workspace ?? "."));
  const near = truePath(named) ?? named;
  let logged: PastRun | undefined;
  let failure: unknown;
  try {
    using store = openUserStore();
    logged = pastRunOf(folders, selectRun(store, id, workspace));
  } catch (error) {
    failure = error;
  }
  const journaled =
    id === undefined ? latestJournal(folders, near) : logged ? undefined : fromJournal(folders, id, near);
  const run =
    journaled && journaled.id !== logged?.id && journaled.started > (logged?.started ?? -1) ? journaled : logged;
  if (!run) throw failure;
  if (isDamage(failure))
    process.stderr.write(
      `cellward: the audit log is damaged, so only the journals were searched\n  ${damageRemedy(folders.state)}\n`,
    );
  return located(run, near, id !== undefined && workspace !== undefined);
}

/** For a run that has no journal. `isGone`: it did change files. */
export function explainNoJournal(run: PastRun): { readonly text: string; readonly isGone: boolean } {
  try {
    using store = openUserStore();
    const isGone = changedFiles(store, run.id);
    const folders = foldersOf(process.env);
    const other = listRuns(store, { workspace: run.workspace, limit: RUNS_TO_SEARCH }).find((one) =>
      existsSync(`${pastRunOf(folders, one).folder}/entries`),
    );
    const cause = isGone ? "changed files, but its journal is not kept" : "changed no file";
    return { text: `run ${run.id} ${cause}${other ? `; the latest run with a journal is ${other.id}` : ""}`, isGone };
  } catch (error) {
    return { text: `run ${run.id} has no journal: ${visibleLines(messageOf(error))}`, isGone: true };
  }
}

function changedFiles(store: Store, run: string): boolean {
  for (const { outcome, subject, rule } of readEvents(store, { run, containing: '"write"' })) {
    const isWrite = subject.kind === "file" && (subject.facts as { access?: string } | undefined)?.access === "write";
    if (isWrite && (outcome === "allowed" || outcome === "approved") && rule?.name !== PRIVATE.rule.name) return true;
  }
  return false;
}

export function pointNumber(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new Error(`--before takes a number from \`cellward undo --list\`, not "${visible(text)}"`);
}
