// The MCP servers of an agent's own settings that the user has agreed to host in one workspace. Each is a small policy
// file in the state folder, which no cell sees. broker/cli/mcp-offer writes them.
import { readdirSync } from "node:fs";
import path from "node:path";
import { sha256 } from "../../broker/protocol/digest.js";
import type { Folders } from "../../broker/protocol/folders.js";
import { unless } from "../../native/binding/errno.js";
import { pathBytes, type RawPath } from "../../native/binding/raw-path.js";

const HOSTED = ".server";

export interface AcceptedScope {
  readonly folders: Folders;
  readonly workspace: RawPath;
  readonly agent: string;
}

export function answersFolder({ folders, workspace, agent }: AcceptedScope): string {
  return path.join(folders.state, "offers", `${sha256(pathBytes(workspace))}.${encodeURIComponent(agent)}`);
}

/** Holds a server's policy file and its keys, for as long as it is hosted. */
export function serverFolder(scope: AcceptedScope, id: string): string {
  return path.join(answersFolder(scope), id + HOSTED);
}

export function serverFile(scope: AcceptedScope, id: string): string {
  return path.join(serverFolder(scope, id), "policy.toml");
}

export function hostedIds(scope: AcceptedScope): string[] {
  const names = unless(["ENOENT", "ENOTDIR"], () => readdirSync(answersFolder(scope))) ?? [];
  return names.flatMap((name) => (name.endsWith(HOSTED) ? [name.slice(0, -HOSTED.length)] : [])).sort();
}
