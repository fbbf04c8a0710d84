// The host folders behind the cells' homes and /tmp.
import { existsSync, mkdirSync, readdirSync, rmdirSync } from "node:fs";
import path from "node:path";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import { rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { isAlive, processMark } from "../audit/process-mark.js";
import { sha256 } from "../../protocol/digest.js";
import type { Folders } from "../../protocol/folders.js";
import { SYSTEM_PATH } from "../../protocol/system-path.js";

function holdFolder(folder: string): Descriptor {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return openTrusted(rawPath(folder), O.PATH | O.DIRECTORY | O.NOFOLLOW);
}

const suffixOf = (workspace: RawPath): string => `-${sha256(workspace).slice(0, 16)}`;

/** Given a workspace, the home is that workspace's alone, so that one project cannot plant settings for another. */
export function homeName(name: string, workspace?: RawPath): string {
  return name + (workspace ? suffixOf(workspace) : "");
}

export function homeFolder(folders: Folders, name: string, workspace?: RawPath): string {
  return path.join(folders.state, "homes", encodeURIComponent(homeName(name, workspace)));
}

export function holdHome(folders: Folders, name: string, workspace?: RawPath): Descriptor {
  return holdFolder(homeFolder(folders, name, workspace));
}

export function homesOf(folders: Folders, workspace: RawPath): string[] {
  const all = path.join(folders.state, "homes");
  const names = unless(["ENOENT"], () => readdirSync(all)) ?? [];
  return names.filter((name) => name.endsWith(suffixOf(workspace))).map((name) => path.join(all, name));
}

/** A folder that lasts for one run. Its name says whose it is, so that a later run can clear it away. */
export function runFolder(folders: Folders, name: string): string {
  return path.join(folders.state, "tmp", `${name}@${encodeURIComponent(processMark() ?? "")}`);
}

/** Where the copy of an agent's set-up is made. It is removed with the run's /tmp. */
export function setupFolder(folders: Folders, runId: string): string {
  return runFolder(folders, `${runId}-setup`);
}

/** The /tmp that the work cells of one run share. */
export class RunTmp {
  readonly #all: string;
  readonly #own: readonly string[];
  readonly held: Descriptor;

  constructor(folders: Folders, runId: string, folder: string = runFolder(folders, runId)) {
    this.#all = path.dirname(folder);
    this.#own = [folder, setupFolder(folders, runId)];
    this.held = holdFolder(folder);
  }

  /** Once no cell is left. Also removes what killed monitors have left. */
  async remove(): Promise<void> {
    this.held[Symbol.dispose]();
    const orphans = readdirSync(this.#all).filter((name) => !isAlive(decodeURIComponent(name.split("@")[1] ?? "")));
    for (const folder of [...this.#own, ...orphans.map((name) => path.join(this.#all, name))]) await removeTree(folder);
  }
}

/** The system's tools cope with any depth and with locked folders, and follow no symlink. */
export async function removeTree(folder: string): Promise<void> {
  if (!existsSync(folder) || unless(["ENOTEMPTY", "ENOENT"], () => (rmdirSync(folder), true))) return;
  const run = (program: string, ...args: string[]): Promise<unknown> => systemTool(program, [...args, "--", folder]);
  await run("rm", "-rf").catch(() => run("chmod", "-R", "u+rwX").then(() => run("rm", "-rf")));
}

export async function systemTool(
  program: string,
  args: readonly string[],
  { cwd, input }: { cwd?: string; input?: Uint8Array } = {},
): Promise<void> {
  const [{ execFile }, { promisify }] = await Promise.all([import("node:child_process"), import("node:util")]);
  const running = promisify(execFile)(program, args, { cwd, env: { PATH: SYSTEM_PATH } });
  // A tool that fails may leave its input unread. Its exit status tells that.
  running.child.stdin?.on("error", () => undefined).end(input);
  await running;
}
