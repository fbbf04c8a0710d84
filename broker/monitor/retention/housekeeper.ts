// Starts the housekeeper (main.ts): a short-lived process for the removals that would keep a run waiting. All its work
// is done in steps that leave the state valid, so it can be killed at any time, and the next one goes on from there.
import { spawn } from "node:child_process";
import { mkdirSync } from "node:fs";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { installed } from "../../../native/binding/installation.js";
import { tryLock } from "../../../native/binding/lock.js";
import { O, openBeneath, openTrusted } from "../../../native/binding/open.js";
import { rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { Policy } from "../../../policy/model/policy.js";

export type JournalRetention = Pick<Policy["undo"], "keepRuns" | "keepMs" | "keepBytes">;

export interface Chores {
  readonly log?: { readonly keepMs: number };
  readonly journals?: { readonly workspace: RawPath; readonly settings: JournalRetention };
  /** The daily look at all other state. */
  readonly sweep?: { readonly home: string };
}

export function lockFile(state: string, chore: "log" | "sweep"): string {
  return `${state}/locks/${chore}`;
}

/** Undefined if another process is at that chore. */
export function lockChore(state: string, chore: "log" | "sweep"): Descriptor | undefined {
  mkdirSync(`${state}/locks`, { recursive: true, mode: 0o700 });
  using folder = openTrusted(rawPath(`${state}/locks`), O.PATH | O.DIRECTORY);
  const file = openBeneath(folder, chore, O.RDONLY | O.CREAT, 0o600);
  if (tryLock(file)) return file;
  file[Symbol.dispose]();
  return undefined;
}

/** If it cannot start, the work is still due at the end of the next run. */
export function startHousekeeper(state: string, chores: Chores): void {
  const args = [installed("dist/broker/monitor/retention/main.js"), state, JSON.stringify(chores)];
  // It gets no variable, since a run's environment holds keys, and no stream, since a caller waits for those to close.
  spawn(process.execPath, args, { detached: true, cwd: "/", env: {}, stdio: "ignore" })
    .on("error", () => undefined)
    .unref();
}
