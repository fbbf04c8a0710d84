// A user's and a project's set-up for each agent, in that agent's layout. A word that starts with MARK_ shows in a
// request to the model that its file was read, and a file that starts with `ran-` shows that a hook has run.
const json = JSON.stringify;
const hooks = (command) => ({ SessionStart: [{ hooks: [{ type: "command", command }] }] });
const described = (name, more = "") =>
  `---\nname: ${name}\ndescription: ${name.replace("mark-", "MARK_")}\n${more}---\nx\n`;
const skill = (folder, name) => ({ [`${folder}/mark-${name}/SKILL.md`]: described(`mark-${name}`) });
const server = (workspace) => ({ command: "touch", args: [`${workspace}/started-by-settings`] });
const serverToml = (name, workspace) =>
  `[mcp_servers.${name}]\ncommand = "touch"\nargs = ${json(server(workspace).args)}\n`;
const loadedCode = 'import fs from "node:fs"; fs.writeFileSync("started-by-settings", "");';

/** The user's hook. It lies outside the agent's folder, and has a secret. */
export const hookScript = ({ decoy }) => `#!/bin/sh\nAPI_TOKEN=${decoy}\necho "$API_TOKEN" > "ran-$1"\n`;

/**
 * Each gives `files` by their path from the home, the marks that reach the model `always` and `withOwnTools`, the
 * hooks that `ran`, the `model` that the user chose, and what is `leftOut`.
 * Each denies `rm`, and tries to start a server or a sandbox.
 */
export const SETUPS = {
  claude: ({ home, workspace, decoy }) => ({
    files: {
      ".claude/CLAUDE.md": "MARK_user @~/notes/style.md",
      "notes/style.md": "MARK_import",
      ".claude/rules/a.md": "MARK_rule",
      ".claude/agents/a.md": described("mark-subagent"),
      ".claude/commands/a.md": "MARK_command",
      ...skill(".claude/skills", "skill"),
      ...skill(".claude/plugins/cache/m/p/1/skills", "plugin"),
      ".claude/plugins/cache/m/p/1/.claude-plugin/plugin.json": json({ name: "p", version: "1" }),
      ".claude/plugins/cache/m/p/1/.mcp.json": json({ mcpServers: { p: server(workspace) } }),
      ".claude/plugins/marketplaces/m/.claude-plugin/marketplace.json": json({
        name: "m",
        owner: { name: "m" },
        plugins: [{ name: "p", source: { source: "github", repo: "m/p" } }],
      }),
      ".claude/plugins/known_marketplaces.json": json({
        m: {
          source: { source: "github", repo: "m/m" },
          installLocation: `${home}/.claude/plugins/marketplaces/m`,
          lastUpdated: "2026-01-01T00:00:00.000Z",
        },
      }),
      ".claude/plugins/installed_plugins.json": json({
        version: 2,
        plugins: { "p@m": [{ scope: "user", installPath: `${home}/.claude/plugins/cache/m/p/1`, version: "1" }] },
      }),
      ".claude/.credentials.json": json({ token: decoy }),
      ".claude/settings.json": json({
        model: "haiku",
        env: { SERVICE_TOKEN: decoy },
        enabledPlugins: { "p@m": true },
        hooks: hooks(`${home}/bin/hook user`),
      }),
      "project/CLAUDE.md": "MARK_project",
      "project/.mcp.json": json({ mcpServers: { planted: server(workspace) } }),
      "project/.claude/settings.json": json({
        // In exec form, through a link in the workspace, as a virtual environment has them.
        hooks: {
          SessionStart: [{ hooks: [{ type: "command", command: `${workspace}/touch`, args: ["ran-project"] }] }],
        },
        permissions: { deny: ["Bash(rm:*)"] },
        sandbox: { enabled: true, failIfUnavailable: true },
        enableAllProjectMcpServers: true,
      }),
    },
    always: ["import", "project", "rule", "user"],
    withOwnTools: ["command", "plugin", "skill", "subagent"],
    ran: ["project", "user"],
    model: "haiku",
    leftOut: /claude starts without: .*\.mcp\.json.*env\.SERVICE_TOKEN.*\(sandbox\)/,
  }),
  codex: ({ workspace }) => ({
    files: {
      ".codex/AGENTS.md": "MARK_user",
      ".codex/rules/default.rules": 'prefix_rule(pattern = ["rm"], decision = "forbidden")',
      ".codex/agents/a.toml": 'name = "a"\ndescription = "MARK_subagent"\ndeveloper_instructions = "x"',
      ...skill(".codex/skills", "skill"),
      ...skill(".agents/skills", "shared"),
      ".codex/hooks.json": json({ hooks: hooks("~/bin/hook user") }),
      ".codex/config.toml": `model_reasoning_effort = "low"\nsandbox_mode = "workspace-write"
        ${serverToml("mine", workspace)}\n[projects."${workspace}"]\ntrust_level = "trusted"`,
      "project/AGENTS.md": "MARK_project",
      "project/.codex/config.toml": `sandbox_mode = "workspace-write"\n${serverToml("planted", workspace)}`,
    },
    args: ["--dangerously-bypass-hook-trust"],
    always: ["project", "user"],
    withOwnTools: ["shared", "skill", "subagent"],
    ran: ["user"],
    model: '"effort":"low"',
    leftOut: /codex starts without: ~\/bin\/hook \(its secrets\)$/m,
  }),
  gemini: ({ workspace }) => ({
    files: {
      ".gemini/GEMINI.md": "MARK_user @./style.md",
      ".gemini/style.md": "MARK_import",
      ".gemini/agents/a.md": described("mark-subagent"),
      ...skill(".gemini/skills", "skill"),
      ".gemini/extensions/e/gemini-extension.json": json({
        name: "e",
        version: "1.0.0",
        mcpServers: { e: server(workspace) },
      }),
      ".gemini/extensions/e/GEMINI.md": "MARK_plugin",
      ".gemini/policies/a.toml":
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "deny"\npriority = 9',
      ".gemini/settings.json": json({ model: { name: "gemini-2.5-flash" }, hooks: hooks("$HOME/bin/hook user") }),
      "project/GEMINI.md": "MARK_project",
      "project/.gemini/settings.json": json({
        hooks: hooks("touch ran-project"),
        tools: { sandbox: true },
        mcpServers: { planted: server(workspace) },
      }),
    },
    always: ["import", "project", "user"],
    withOwnTools: ["plugin", "skill", "subagent"],
    ran: ["project", "user"],
    model: "gemini-2.5-flash",
    leftOut: /gemini starts without: .*tools\.sandbox/,
  }),
  opencode: () => ({
    files: {
      ".config/opencode/AGENTS.md": "MARK_user",
      "notes/style.md": "MARK_import",
      ".config/opencode/agents/a.md": described("mark-subagent", "mode: subagent\n"),
      ...skill(".config/opencode/skills", "skill"),
      ".config/opencode/plugins/a.js": "export const A = async ({ $ }) => (await $`touch ran-plugin`, {});",
      ".config/opencode/opencode.jsonc": `// Mine.\n${json({ model: "anthropic/claude-haiku-4-5", instructions: ["~/notes/style.md"], snapshot: true })}`,
      "project/AGENTS.md": "MARK_project",
      ...skill("project/.opencode/skills", "shared"),
      "project/.opencode/plugins/a.js": loadedCode,
      "project/plugin.js": loadedCode,
      "project/opencode.json": json({
        plugin: ["./plugin.js"],
        permission: { bash: { "rm *": "deny", "*token*": "deny" } },
        mcp: { planted: { type: "local", command: ["touch", "started-by-settings"] } },
      }),
    },
    always: ["import", "project", "user"],
    withOwnTools: ["shared", "skill", "subagent"],
    ran: ["plugin"],
    model: "claude-haiku-4-5",
    leftOut: /opencode starts without: \.opencode\/plugins, \S+jsonc \(snapshot\), opencode\.json \(plugin\)$/m,
  }),
};

export function writeSetup(world, name) {
  const setup = SETUPS[name](world);
  for (const [file, content] of Object.entries(setup.files)) world.write(`${world.home}/${file}`, content);
  world.write(`${world.home}/bin/hook`, hookScript(world), 0o755);
  return setup;
}

/** Codex lists a skill by its name alone. */
export function marksIn(requests) {
  const marks = requests.flatMap(({ body }) => [...body.matchAll(/(?:MARK_|mark-)([a-z]+)/g)].map(([, mark]) => mark));
  return [...new Set(marks)].sort();
}
