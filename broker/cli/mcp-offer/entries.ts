// Finds the MCP servers that an agent would start by itself in a workspace.
import { existsSync } from "node:fs";
import path from "node:path";
import { beneath, foldersUpTo, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { AcceptedScope } from "../../../policy/language/accepted-servers.js";
import { truePath } from "../../../policy/language/true-path.js";
import { sha256 } from "../../protocol/digest.js";
import { messageOf } from "../../protocol/errors.js";
import type { Environment } from "../../protocol/folders.js";
import { OFFER_LIMITS } from "../../protocol/limits.js";
import { agentFiles, serversIn, type Written } from "../mcp-import/clients.js";
import { serverName } from "../mcp-import/server-name.js";

export interface Found extends Written {
  readonly file: string;
  /** Whoever wrote the repository wrote this. */
  readonly isProjects: boolean;
  /** What an answer is bound to. */
  readonly digest: string;
  /** As the agent's own rules name it. */
  readonly writtenName: string;
  /** Why hosting it would remove a guard. */
  readonly guarded?: string;
}

async function entriesOf(file: string, isProjects: boolean, workspace: RawPath): Promise<Found[]> {
  // A symlink could pass off another file of the user's, with its keys, as the project's.
  if (isProjects && beneath(workspace, truePath(rawPath(file)).path) === undefined)
    throw new Error(`${file} leads out of the workspace`);
  const written = await serversIn(file, pathText(workspace));
  if (written.length > OFFER_LIMITS.serversPerFile)
    throw new Error(`${file} has more than ${OFFER_LIMITS.serversPerFile} servers`);
  return written
    .filter(({ entry }) => entry.disabled !== true && entry.enabled !== false)
    .map((one) => ({ ...one, name: serverName(one.name), writtenName: one.name, isLocal: one.isLocal && !isProjects }))
    .filter(({ name }) => name !== "cellward")
    .map((one) => ({ ...one, file, isProjects, digest: sha256(JSON.stringify([file, one.name, one.entry])) }));
}

/** In the agents' order of precedence. `unreadable` has the cause for each file that was passed over. */
export async function findEntries(
  { workspace, agent }: AcceptedScope,
  startFolder: RawPath,
  env: Environment,
): Promise<{ entries: Found[]; unreadable: string[] }> {
  const { user = [], project = [] } = agentFiles(env).get(agent) ?? {};
  const entries: Found[] = [];
  const unreadable: string[] = [];
  const folders = foldersUpTo(workspace, startFolder).map(pathText);
  const projectFiles = folders.flatMap((folder) => project.map((name) => path.join(folder, name)));
  for (const file of new Set([...projectFiles, ...user].filter(existsSync)))
    try {
      entries.push(...(await entriesOf(file, !user.includes(file), workspace)));
    } catch (error) {
      unreadable.push(messageOf(error));
    }
  if (entries.length === 0) return { entries, unreadable };
  const guardOn = await (await import("./guards.js")).readGuards(agent, folders, env);
  const judged = entries.map((one) => ({ ...one, guarded: guardOn({ ...one, name: one.writtenName }) }));
  return { entries: judged.sort((a, b) => Number(b.isLocal) - Number(a.isLocal)), unreadable };
}
