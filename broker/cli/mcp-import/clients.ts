// Where MCP clients keep their servers.
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { parseValue } from "../../monitor/run/agents/setup/documents.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { type Environment, foldersOf } from "../../protocol/folders.js";
import { type Fields, fieldsOf } from "../../protocol/json-rpc.js";
import { SETUP_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";

export interface AgentFiles {
  /** Absolute. */
  readonly user: readonly string[];
  /** Relative to a folder of the project. */
  readonly project: readonly string[];
}

/** By the name of the agent's preset. */
export function agentFiles(env: Environment): ReadonlyMap<string, AgentFiles> {
  const { home, config } = foldersOf(env);
  const from = (variable: string, usual: string, file: string): string => path.resolve(env[variable] || usual, file);
  return new Map(
    Object.entries({
      claude: { user: [from("CLAUDE_CONFIG_DIR", home, ".claude.json")], project: [".mcp.json"] },
      codex: { user: [from("CODEX_HOME", `${home}/.codex`, "config.toml")], project: [".codex/config.toml"] },
      gemini: { user: [from("GEMINI_CLI_HOME", home, ".gemini/settings.json")], project: [".gemini/settings.json"] },
      opencode: {
        user: ["opencode.jsonc", "opencode.json"].map((file) => path.join(config, "../opencode", file)),
        project: [".opencode/opencode.jsonc", ".opencode/opencode.json", "opencode.jsonc", "opencode.json"],
      },
    }),
  );
}

/** The user's own files. A workspace's are whatever its author wrote, so they are read only when named. */
export function usualFiles(env: Environment): string[] {
  const { home, config } = foldersOf(env);
  const inConfig = ["Claude/claude_desktop_config.json", "Code/User/mcp.json", "Code/User/settings.json"];
  return [
    ...[...agentFiles(env).values()].flatMap(({ user }) => user),
    path.join(home, ".cursor/mcp.json"),
    ...inConfig.map((file) => path.join(config, "..", file)),
  ];
}

/** A file whose text does not match `wanted` counts as empty, so that no parser is loaded for it. */
export async function parseSettings(file: string, wanted = /\S/): Promise<unknown> {
  const status = statSync(file);
  if (!status.isFile()) throw new Error("it is not a regular file");
  if (status.size > SETUP_LIMITS.settingsBytes)
    throw new Error(`it is larger than ${SETUP_LIMITS.settingsBytes >> 20} MiB`);
  const text = new TextDecoder().decode(readFileSync(file));
  return wanted.test(text) ? await parseValue(file, text) : {};
}

export interface Written {
  readonly name: string;
  readonly entry: Fields;
  /** The user's file has it for this workspace alone. */
  readonly isLocal: boolean;
}

async function readServers(file: string, workspace: string): Promise<Written[]> {
  const {
    mcpServers,
    servers,
    mcp_servers: codex,
    mcp,
    projects,
  } = fieldsOf(await parseSettings(file, /mcp|servers/i));
  const opencode = Object.fromEntries(Object.entries(fieldsOf(mcp)).filter(([, entry]) => fieldsOf(entry).type));
  const local = fieldsOf(fieldsOf(projects)[workspace]).mcpServers;
  return [mcpServers, servers, codex, fieldsOf(mcp).servers, opencode, local].flatMap((table) =>
    Object.entries(fieldsOf(table)).map(([name, entry]) => ({
      name,
      entry: fieldsOf(entry),
      isLocal: table === local,
    })),
  );
}

export function serversIn(file: string, workspace: string): Promise<Written[]> {
  return readServers(file, workspace).catch((cause: unknown) => {
    throw new CellwardError("invalid", visible(`cannot read ${file}: ${messageOf(cause)}`), { cause });
  });
}
