// Where each workspace was when it was last seen. Its other state is named by a digest, which does not tell that.
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { pathBytes, type RawPath } from "../../../native/binding/raw-path.js";
import { sha256 } from "../../protocol/digest.js";
import { parsedObject } from "../audit/counts.js";
import type { FileSystem } from "./presence.js";

export interface WorkspaceRecord {
  readonly workspace: RawPath;
  /** Absent if only an earlier release has seen the workspace. */
  readonly fileSystem?: FileSystem;
  /** The first of the sweeps in a row that found it deleted, and how many they are. */
  readonly missing?: { readonly since: number; readonly sweeps: number };
}

const folderOf = (state: string): string => `${state}/workspaces-v1`;

export function recordFile(state: string, workspace: RawPath): string {
  return `${folderOf(state)}/${sha256(pathBytes(workspace))}`;
}

export function saveRecord(state: string, record: WorkspaceRecord): void {
  const file = recordFile(state, record.workspace);
  const text = JSON.stringify(record);
  if (unless(["ENOENT"], () => readFileSync(file, "utf8")) === text) return;
  mkdirSync(folderOf(state), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, text, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}

/** A damaged record counts as none, so its workspace keeps its state. */
export function readRecords(state: string): WorkspaceRecord[] {
  return (unless(["ENOENT"], () => readdirSync(folderOf(state))) ?? []).flatMap((name) => {
    const file = `${folderOf(state)}/${name}`;
    const record = parsedObject(unless(["ENOENT"], () => readFileSync(file, "utf8")) ?? "") as Partial<WorkspaceRecord>;
    const { workspace } = { ...record };
    return typeof workspace === "string" && recordFile(state, workspace) === file ? { ...record, workspace } : [];
  });
}
