// What a monitor and the process that started it say to each other, on a socket pair that only those two hold. That
// parent is the daemon, or else the run's caller.
import { realpathSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { UNRESOLVED } from "../search-path.js";
import type { Link } from "./link.js";
import type { RunPaths } from "./messages.js";

export type ToChildMonitor = Link<MonitorReport, ParentOrder>;
export type ToParent = Link<ParentOrder, MonitorReport>;

export type ParentOrder =
  /** Comes with a caller's connection. The run must be one with this `workspaceKey`. */
  | { readonly kind: "host"; readonly key: string; readonly parent: "daemon" | "process" }
  /** Comes with a native client's connection. The monitor takes its run only if that has this `workspaceKey`. */
  | { readonly kind: "offer"; readonly key?: string }
  | { readonly kind: "reload" }
  | { readonly kind: "stop"; readonly cause: string; readonly graceMs?: number };

/** These reach the daemon's log, so they hold no error message: one could quote the caller's files or arguments. */
export type MonitorReport =
  /** The monitor has the connection, so the parent can close its copy. `workspace` is that of an offer. */
  | { readonly kind: "taken"; readonly workspace?: string }
  /** The monitor has left an offer. `request` is there if a monitor with the right key would take it. */
  | { readonly kind: "returned"; readonly request?: RunPaths }
  | { readonly kind: "reloaded" }
  | { readonly kind: "started"; readonly run: string; readonly job: string }
  | { readonly kind: "ended"; readonly code: number; readonly cause?: string; readonly reusable: boolean }
  /** The monitor must get no other run. `failure` is an error's code or class. */
  | { readonly kind: "failed"; readonly failure: string; readonly stack?: string };

/** A monitor's memory has held its workspace's secrets, so all runs of one monitor must have the same key. */
export function workspaceKey({ workspace, throwaway }: RunPaths): string {
  // A symlink may lead to another project next time. If a name leads nowhere, the run itself reports that.
  const truly = (folder: string): string => unless(UNRESOLVED, () => realpathSync.native(folder)) ?? folder;
  return JSON.stringify([truly(workspace), throwaway && truly(throwaway.from)]);
}
