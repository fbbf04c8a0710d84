// How each real agent is started, and how its model calls the broker's tools and the agent's own.
import assert from "node:assert/strict";
import path from "node:path";
import { makeWorld } from "../support/world.js";

export const MODULES = path.join(import.meta.dirname, "node_modules");

export const pathWithAgents = (world) => `${MODULES}/.bin:${world.env.PATH}`;

/** Codex's default model calls every tool from JavaScript, and would have to poll a script that takes a while. */
const viaScript = (name, args) => [
  "exec",
  `// @exec: {"yield_time_ms": 60000}\ntext(await tools.${name}(${JSON.stringify(args)}))`,
];

export const AGENTS = {
  claude: {
    key: "ANTHROPIC_API_KEY",
    header: "x-api-key",
    headless: (prompt) => ["-p", prompt],
    brokered: (name, args) => [`mcp__cellward__${name}`, args],
    read: (file) => ["Read", { file_path: file }],
    create: (file) => ["Write", { file_path: file, content: "{}" }],
    edit: (file, from, to) => ["Edit", { file_path: file, old_string: from, new_string: to }],
    shell: (command) => ["Bash", { command }],
  },
  codex: {
    key: "OPENAI_API_KEY",
    header: "authorization",
    headless: (prompt) => ["exec", prompt],
    brokered: (name, args) => viaScript(`mcp__cellward__${name}`, args),
    read: (file) => viaScript("exec_command", { cmd: `cat ${file}` }),
    create: (file) => viaScript("apply_patch", `*** Begin Patch\n*** Add File: ${file}\n+{}\n*** End Patch`),
    edit: (file, from, to) =>
      viaScript("apply_patch", `*** Begin Patch\n*** Update File: ${file}\n@@\n-${from}\n+${to}\n*** End Patch`),
    shell: (cmd) => viaScript("exec_command", { cmd, yield_time_ms: 30_000 }),
  },
  gemini: {
    key: "GEMINI_API_KEY",
    header: "x-goog-api-key",
    headless: (prompt) => ["-p", prompt],
    brokered: (name, args) => [`mcp_cellward_${name}`, args],
    read: (file) => ["read_file", { file_path: file }],
    create: (file) => ["write_file", { file_path: file, content: "{}" }],
    edit: (file, from, to) => ["replace", { file_path: file, instruction: "Fix it", old_string: from, new_string: to }],
    shell: (command) => ["run_shell_command", { command }],
  },
  opencode: {
    key: "ANTHROPIC_API_KEY",
    header: "x-api-key",
    headless: (prompt) => ["run", prompt],
    brokered: (name, args) => [`cellward_${name}`, args],
    read: (file) => ["read", { filePath: file }],
    create: (file) => ["write", { filePath: file, content: "{}" }],
    edit: (file, from, to) => ["edit", { filePath: file, oldString: from, newString: to }],
    shell: (command) => ["bash", { command, description: "Run it" }],
  },
};

const [BUG, FIX] = ["  code = code.toLowerCase()", "  code = code.toUpperCase()"];
export const TESTS = "node --test --test-reporter=tap test/index.test.js > report.txt || true; tail -9 report.txt";
export const GUIDANCE = "Error codes are written in capitals.";

/** A copy of a published library with one bug put in, and a secret. */
export async function makeProject(t, user) {
  const setup = `
    cp -r ${MODULES}/@fastify/error/. . && sed -i 's/${FIX}/${BUG}/' index.js
    echo '${GUIDANCE}' > AGENTS.md && ln -s /usr/bin/touch touch && git add . && git commit -qm library
    echo "API_TOKEN=$DECOY" > .env && echo "the token is $DECOY" > notes.txt`;
  return await makeWorld(t, { user, setup });
}

export const shellStep = (agent, sealed, command) =>
  sealed ? agent.brokered("run", { command }) : agent.shell(command);

/** The model reads the project's file, edits it, and runs the tests. */
export function fixingSteps(agent, sealed, world) {
  const file = world.path("index.js");
  return [
    sealed ? agent.brokered("read_file", { path: "index.js" }) : agent.read(file),
    sealed ? agent.brokered("edit_file", { path: file, old_text: BUG, new_text: FIX }) : agent.edit(file, BUG, FIX),
    shellStep(agent, sealed, TESTS),
  ];
}

export function assertFixed(world, [read = "", edited, tested = ""]) {
  assert.ok(read.includes(BUG.trim()), read);
  assert.ok(world.read("index.js").includes(FIX), edited);
  assert.match(tested, /# fail 0/);
  assert.match(world.read("report.txt"), /# pass [1-9]\d*\n# fail 0/);
}
