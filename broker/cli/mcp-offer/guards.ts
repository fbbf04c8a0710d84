// An agent knows a hosted server's tools by other names, so the rules in its own settings would no longer match them.
// A server that such a rule is about is therefore not offered.
import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { valuesAt } from "../../monitor/run/agents/setup/documents.js";
import { type Environment, foldersOf } from "../../protocol/folders.js";
import { parseSettings, type Written } from "../mcp-import/clients.js";

interface Guards {
  /** Absolute, or relative to a folder of the project. A folder stands for the files in it. */
  readonly files: readonly string[];
  /** Keys with rules that restrict, or with hooks. */
  readonly rules: readonly string[];
  /** What a rule about this server holds, as JSON. */
  mentions(server: string): readonly string[];
  /** An organisation's lists of the only servers that may run, by file. */
  readonly lists?: Readonly<Record<string, string>>;
}

function guardsOf(agent: string, env: Environment): Guards | undefined {
  const { home, config } = foldersOf(env);
  const codex = env.CODEX_HOME || `${home}/.codex`;
  const gemini = `${env.GEMINI_CLI_HOME || home}/.gemini`;
  const opencode = (folder: string): string[] => [`${folder}/opencode.json`, `${folder}/opencode.jsonc`];
  const all: Record<string, Guards> = {
    claude: {
      files: [
        "/etc/claude-code/managed-settings.json",
        "/etc/claude-code/managed-settings.d",
        `${env.CLAUDE_CONFIG_DIR || `${home}/.claude`}/settings.json`,
        ".claude/settings.json",
        ".claude/settings.local.json",
      ],
      rules: ["permissions.deny", "permissions.ask", "hooks.PreToolUse", "disabledMcpjsonServers", "deniedMcpServers"],
      mentions: (server) => [`mcp__${server}`, `"${server}"`, '"serverCommand"', '"serverUrl"'],
      lists: { "/etc/claude-code/managed-mcp.json": "mcpServers" },
    },
    codex: {
      files: [`${codex}/config.toml`, `${codex}/hooks.json`, ".codex/config.toml", ".codex/hooks.json"],
      rules: ["hooks.PreToolUse"],
      mentions: (server) => [`mcp__${server}`],
      lists: { "/etc/codex/requirements.toml": "mcp_servers" },
    },
    gemini: {
      files: ["/etc/gemini-cli", gemini, ".gemini"].flatMap((folder) => [
        `${folder}/settings.json`,
        `${folder}/policies`,
      ]),
      rules: ["tools.exclude", "tools.confirmationRequired", "hooks.BeforeTool", "mcp.excluded", "rule"],
      mentions: (server) => [`mcp_${server}_`, `"${server}"`],
      lists: { "/etc/gemini-cli/settings.json": "mcp.allowed" },
    },
    opencode: {
      files: ["/etc/opencode", path.join(config, "../opencode"), ".", ".opencode"].flatMap(opencode),
      rules: ["permission", "tools", "agent.*.permission", "agent.*.tools"],
      mentions: (server) => [`"${server}_`, `"${server}*`],
    },
  };
  return Object.hasOwn(all, agent) ? all[agent] : undefined;
}

function filesAt(place: string): string[] {
  const names = unless(["ENOENT", "ENOTDIR"], () => readdirSync(place));
  if (names) return names.filter((name) => /\.(json|toml)$/.test(name)).map((name) => path.join(place, name));
  return existsSync(place) ? [place] : [];
}

/** Undefined if the file cannot be read. It may then hold any rule. */
async function textsAt(file: string, keys: readonly string[]): Promise<string[] | undefined> {
  const patterns = keys.map((key) => key.split("."));
  const document = await parseSettings(file).catch(() => undefined);
  return document === undefined
    ? undefined
    : [...valuesAt(document, patterns)].map(([, value]) => JSON.stringify(value));
}

/** Gives a function that says why a server, under the name that its agent knows, must not be offered. */
export async function readGuards(
  agent: string,
  projectFolders: readonly string[],
  env: Environment,
): Promise<(server: Written) => string | undefined> {
  const { files = [], rules = [], lists = {}, mentions = () => [] } = guardsOf(agent, env) ?? {};
  for (const [file, key] of Object.entries(lists))
    if (existsSync(file) && (await textsAt(file, [key]))?.length !== 0)
      return () => `${file} lists the servers that may run`;

  const texts = new Map<string, string[] | undefined>();
  const places = new Set(projectFolders.flatMap((folder) => files.map((file) => path.resolve(folder, file))));
  for (const file of [...places].flatMap(filesAt)) texts.set(file, await textsAt(file, rules));
  return ({ name, entry }) => {
    const ownList = Object.keys(entry).find((key) => /tools$/i.test(key));
    if (ownList) return `its ${ownList} would not hold`;
    for (const [file, found] of texts) {
      if (!found) return `${file} may have rules on it, and cannot be read`;
      if (found.some((text) => mentions(name).some((word) => text.includes(word))))
        return `a rule on it in ${file} would not hold`;
    }
    return undefined;
  };
}
