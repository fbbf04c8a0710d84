// Removes the homes and other state of workspaces that have been deleted, after a grace period.
import { chmodSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { pathBytes, type RawPath } from "../../../native/binding/raw-path.js";
import { sha256 } from "../../protocol/digest.js";
import { RETENTION_LIMITS } from "../../protocol/limits.js";
import { eachRun } from "../audit/query.js";
import type { Store } from "../audit/store.js";
import { homeName, removeTree } from "../run/private-folders.js";
import { presenceOf, type Presence } from "./presence.js";
import { readRecords, recordFile, saveRecord, type WorkspaceRecord } from "./workspace-records.js";

/**
 * Gives what is kept for a workspace. Without any of it, a later workspace at that path is asked more, never less. Pins
 * and the git guard's unfinished checks protect, so they stay.
 */
function stateFinder(state: string): (workspace: RawPath) => string[] {
  const byKey = new Map<string, string[]>();
  const keys = { homes: /-[0-9a-f]{16}$/, offers: /^\w+/, rules: /^\w+/, trust: /^\w+/, "written-v1": /^\w+/ };
  for (const [folder, key] of Object.entries(keys))
    for (const name of unless(["ENOENT"], () => readdirSync(`${state}/${folder}`)) ?? []) {
      const [found = ""] = key.exec(name) ?? [];
      byKey.set(found, [...(byKey.get(found) ?? []), `${state}/${folder}/${name}`]);
    }
  // The stores differ in how they encode a path that is not ASCII.
  const keysOf = (workspace: RawPath): Set<string> =>
    new Set([homeName("", workspace), sha256(workspace), sha256(pathBytes(workspace))]);
  return (workspace) => [...keysOf(workspace)].flatMap((key) => byKey.get(key) ?? []);
}

export async function expireWorkspaces(store: Store, home: string): Promise<void> {
  const { folder: state } = store;
  const stateOf = stateFinder(state);
  const logged = new Set<RawPath>();
  const inUse = new Set<RawPath>();
  for (const run of eachRun(store)) (run.state === "running" ? inUse : logged).add(run.workspace);
  const records = new Map(readRecords(state).map((record) => [record.workspace, record]));
  // An earlier release, or a run that was killed, has left no record.
  for (const workspace of logged)
    if (!records.has(workspace) && stateOf(workspace).length > 0) records.set(workspace, { workspace });

  const trash = `${state}/trash`;
  for (const record of records.values()) {
    const presence = inUse.has(record.workspace)
      ? "unreachable"
      : presenceOf(record.workspace, record.fileSystem, home);
    if (!isExpired(state, record, presence)) continue;
    // Moved aside at once, so that a run that starts there later never finds half of a home.
    mkdirSync(trash, { recursive: true, mode: 0o700 });
    const aside = mkdtempSync(`${trash}/`);
    for (const [index, kept] of stateOf(record.workspace).entries())
      unless(["ENOENT"], () => moveAside(kept, path.join(aside, `${index}`)));
    rmSync(recordFile(state, record.workspace), { force: true });
  }
  await removeTree(trash);
}

/** Updates the record as well. */
function isExpired(state: string, record: WorkspaceRecord, presence: Presence): boolean {
  const { workspace, fileSystem, missing } = record;
  if (presence !== "deleted") {
    // Only a run records the file system. What is present here may be just the empty mount point of the workspace.
    saveRecord(state, { workspace, fileSystem });
    return false;
  }
  const now = Date.now();
  const since = Math.min(missing?.since ?? now, now);
  const sweeps = (missing?.sweeps ?? 0) + 1;
  saveRecord(state, { workspace, fileSystem, missing: { since, sweeps } });
  return now - since >= RETENTION_LIMITS.goneMs && sweeps >= RETENTION_LIMITS.goneSweeps;
}

function moveAside(from: string, to: string): void {
  // A cell can make its home read-only, and moving a folder writes to it.
  if (lstatSync(from).isDirectory()) chmodSync(from, 0o700);
  renameSync(from, to);
}
