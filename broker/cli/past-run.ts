// Shared by the commands that look at a run afterwards.
import path from "node:path";
import { beneath, rawPath } from "../../native/binding/raw-path.js";
import { eachRun, findRun, listRuns, readEvents, type RunInfo } from "../monitor/audit/query.js";
import { openStore, type Store } from "../monitor/audit/store.js";
import { choosePlace, repositoryTop } from "../monitor/files/workspace.js";
import { isRefusal } from "../monitor/run/refusal-count.js";
import { foldersOf } from "../protocol/folders.js";

export const RUNS_TO_SEARCH = 100;

export const PAST_RUN_OPTIONS = {
  workspace: { type: "string", value: "DIR", help: "Whose latest run is meant (default: the current folder)" },
} as const;

export function openUserStore(): Store {
  return openStore(foldersOf(process.env));
}

/** The run with this id, or else the latest whose workspace holds the folder. */
export function selectRun(store: Store, id: string | undefined, workspace?: string): RunInfo {
  const nearby = id === undefined && workspace === undefined ? latestInRepository(store) : undefined;
  return nearby ?? findRun(store, { id, workspace: rawPath(path.resolve(workspace ?? ".")) });
}

/** Of the runs in the same workspace as `latest`, the latest that had a refusal. */
export function latestWithRefusal(store: Store, latest: RunInfo): RunInfo | undefined {
  const hadRefusal = (run: RunInfo): boolean => {
    for (const event of readEvents(store, { run: run.id, containing: '"refused"' })) if (isRefusal(event)) return true;
    return false;
  };
  for (const run of eachRun(store, latest.workspace))
    if (run.workspace === latest.workspace && hadRefusal(run)) return run;
  return undefined;
}

/** Where no run's workspace holds the current folder, one may have had another subfolder of the same repository. */
function latestInRepository(store: Store): RunInfo | undefined {
  const { workspace, startFolder } = choosePlace(undefined, process.env);
  const [own] = listRuns(store, { workspace: startFolder, limit: 1 });
  if (own) return startFolder && own;
  const { home } = foldersOf(process.env);
  const top = rawPath(workspace);
  return listRuns(store, { limit: RUNS_TO_SEARCH }).find(
    (run) => beneath(top, run.workspace) !== undefined && repositoryTop(run.workspace, home) === top,
  );
}
