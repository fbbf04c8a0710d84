// Shared by the `policy` commands.
import { existsSync } from "node:fs";
import path from "node:path";
import { beneath } from "../../native/binding/raw-path.js";
import { layerPaths, type LoadOptions } from "../../policy/language/layers.js";
import { choosePlace } from "../monitor/files/workspace.js";
import { loadOptionsOf } from "../monitor/run/run.js";

export { WORKSPACE_OPTION } from "./command.js";
export const JSON_OPTION = { json: { type: "boolean", help: "print JSON" } } as const;

/** `folder` is where the command counts as started, if not in the current folder. */
export function loadOptions(
  options: { workspace?: string; policy?: string; agent?: string },
  folder?: string,
): LoadOptions {
  const load = loadOptionsOf({
    ...choosePlace(options.workspace, process.env, folder),
    policyFile: options.policy === undefined ? undefined : path.resolve(options.policy),
    agent: options.agent,
    env: process.env,
  });
  return { ...load, callerEnv: process.env };
}

/** For a command that was given no file: the nearest cellward.toml in the workspace, else the user's or the admin's. */
export function nearestFile(options: LoadOptions): string {
  const { workspace, user, admin } = layerPaths(options);
  const inner = (options.otherTops ?? [])
    .filter((top) => beneath(options.workspace, top) !== undefined)
    .map((top) => layerPaths({ ...options, workspace: top }).workspace);
  const file = [...inner, workspace, user, admin].find((one) => existsSync(one));
  if (file === undefined) throw new Error("there is no policy file here; `cellward policy init` writes one");
  return file;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;
