// A run's part in retention. It does one small step itself, and leaves anything larger to the housekeeper.
import { readdirSync, statSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { liveFolder } from "../../protocol/control/sockets.js";
import { RETENTION_LIMITS, STORE_LIMITS } from "../../protocol/limits.js";
import { pruneStep } from "../audit/prune.js";
import { canShrink, hasRoomToRewrite, hasSpareSpace } from "../audit/space.js";
import type { Store } from "../audit/store.js";
import { catchUp } from "../audit/totals.js";
import type { Run } from "../context.js";
import { lockChore, lockFile, startHousekeeper, type Chores } from "./housekeeper.js";
import { fileSystemOf, type FileSystem } from "./presence.js";
import { saveRecord } from "./workspace-records.js";

type RetainedRun = Pick<Run, "id" | "folders" | "workspace" | "policy" | "isThrowaway">;

/**
 * Dispose of the result after the run's last row. It also looks once while the run lasts, because a container or a
 * systemd unit that ends with the run takes the housekeeper along.
 */
export function keepHouse(run: RetainedRun, store: Store): Disposable {
  // Found now, while the workspace is known to be there: its disk may be gone by the run's end.
  const fileSystem = run.isThrowaway ? undefined : unless(["EACCES", "ENOENT"], () => fileSystemOf(run.workspace));
  const timer = setTimeout(() => look(run, store, fileSystem), RETENTION_LIMITS.firstLookMs).unref();
  return {
    [Symbol.dispose]() {
      clearTimeout(timer);
      look(run, store, fileSystem);
    },
  };
}

function look(run: RetainedRun, store: Store, fileSystem: FileSystem | undefined): void {
  const { folders, workspace, policy } = run;
  try {
    if (fileSystem) saveRecord(folders.state, { workspace, fileSystem });
    const keepMs = policy.audit.keepMs ?? STORE_LIMITS.auditKeepMs;
    const chores: Chores = {
      ...(isLogDue(run, store, keepMs) && { log: { keepMs } }),
      ...(isSweepDue(folders.state) && {
        sweep: { home: folders.home },
        journals: { workspace, settings: policy.undo },
      }),
    };
    if (chores.log ?? chores.sweep) startHousekeeper(folders.state, chores);
  } catch {
    // Retention never fails a run, and the next run tries again.
  }
}

function isLogDue(run: RetainedRun, store: Store, keepMs: number): boolean {
  using lock = lockChore(store.folder, "log");
  if (!lock) return false;
  if (!pruneStep(store, { keepMs, keepBytes: STORE_LIMITS.auditKeepBytes }) || !catchUp(store)) return true;
  if (!hasSpareSpace(store)) return false;
  const live = unless(["ENOENT"], () => readdirSync(liveFolder(run.folders))) ?? [];
  return canShrink(store) || (live.every((id) => id === run.id) && hasRoomToRewrite(store));
}

/** The lock's time is that of the last sweep. The first sweep comes a day after the first run. */
function isSweepDue(state: string): boolean {
  const sweptMs = statSync(lockFile(state, "sweep"), { throwIfNoEntry: false })?.mtimeMs;
  if (sweptMs !== undefined && Math.abs(Date.now() - sweptMs) < RETENTION_LIMITS.sweepMs) return false;
  using lock = lockChore(state, "sweep");
  return lock !== undefined && sweptMs !== undefined;
}
