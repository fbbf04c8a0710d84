// An organisation's settings, the user's options and resumed sessions, with the real agents.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { passed } from "../kernel/egress/servers.js";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { CELLWARD, makeWorld, USERS } from "../support/world.js";
import { AGENTS, pathWithAgents, shellStep } from "./agents.js";
import { startVendors } from "./mock-vendor.js";
import { marksIn } from "./setups.js";

const json = JSON.stringify;
const DENY_RM = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "deny"\npriority = 9';

/** In `etc`, an organisation denies `rm` and chooses the `model`. `project` tries to turn on a sandbox or change the route. */
const MANAGED = {
  claude: {
    etc: {
      "claude-code/managed-settings.json": json({
        model: "haiku",
        sandbox: { enabled: true, failIfUnavailable: true },
      }),
      "claude-code/managed-settings.d/rules.json": json({ permissions: { deny: ["Bash(rm:*)"] } }),
    },
    project: { ".claude/settings.json": json({ env: { CLAUDE_CODE_USE_MANTLE: "1" }, apiKeyHelper: "echo other" }) },
    model: "haiku",
    resume: ["--continue", "-p"],
  },
  codex: {
    etc: {
      "codex/config.toml": 'model_reasoning_effort = "low"',
      "codex/requirements.toml": 'rules.prefix_rules = [{ pattern = [{ token = "rm" }], decision = "forbidden" }]',
    },
    project: { ".codex/config.toml": 'default_permissions = ":workspace"' },
    model: '"effort":"low"',
    first: ["--trust"],
    resume: ["exec", "resume", "--last"],
  },
  gemini: {
    etc: {
      "gemini-cli/settings.json": json({ model: { name: "gemini-2.5-flash" } }),
      "gemini-cli/policies/rules.toml": DENY_RM,
    },
    project: { ".gemini/settings.json": json({ model: { name: "gemini-2.5-pro" } }) },
    model: "gemini-2.5-flash",
    resume: ["--resume", "latest", "-p"],
  },
  opencode: {
    etc: {
      "opencode/opencode.json": json({ model: "anthropic/claude-haiku-4-5", permission: { bash: { "rm *": "deny" } } }),
    },
    project: { "opencode.json": json({ model: "anthropic/claude-opus-4-5" }) },
    model: "claude-haiku-4-5",
    resume: ["run", "--continue"],
    staysInMode: true,
  },
};

/** The words before a command that give it these further files in /etc. */
function withEtc(world, files) {
  for (const [file, content] of Object.entries(files)) world.write(`${world.root}/etc/${file}`, content);
  const added = fs.readdirSync(`${world.root}/etc`);
  const kept = fs.readdirSync("/etc").filter((name) => !added.includes(name));
  return [
    ...["bwrap", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent"],
    ...["--dev-bind", "/", "/", "--tmpfs", "/etc"],
    ...kept.flatMap((name) => ["--ro-bind-try", `/etc/${name}`, `/etc/${name}`]),
    ...added.flatMap((name) => ["--ro-bind", `${world.root}/etc/${name}`, `/etc/${name}`]),
  ];
}

async function withAgent(t, name, files = {}) {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  for (const [file, content] of Object.entries(files)) world.write(file, content);
  const steps = [];
  const vendors = await startVendors(t, world, steps);
  const env = { [AGENTS[name].key]: vendors.key, PATH: pathWithAgents(world) };
  /** Gives the latest request of the conversation. */
  async function run(args, { script = [], flags = [], before = [], cwd } = {}) {
    steps.splice(0, Infinity, ...script);
    vendors.requests.length = 0;
    const words = ["agent", name, ...vendors.flags, "--ask", "deny", ...flags, "--", ...args];
    passed(await world.start([...before, process.execPath, CELLWARD, ...words], { env, cwd }).done);
    const last = vendors.requests.findLast(({ body }) => body.includes('"tools"') && body.includes("Cellward"));
    return { text: `${last.path} ${last.body}`, marks: marksIn([last]) };
  }
  return { world, vendors, run, agent: AGENTS[name] };
}

for (const [name, { etc, project, model, first = [], resume, staysInMode }] of Object.entries(MANAGED))
  test(
    `an organisation's settings hold for ${name} in both modes, and its session resumes`,
    { skip: name !== "claude" && !ALL_COMBINATIONS },
    async (t) => {
      const { world, run, agent } = await withAgent(t, name, project);
      const before = withEtc(world, etc);
      const script = [agent.shell("rm README.md"), agent.shell("touch ran")];
      const own = await run([...agent.headless("MARK_first"), ...first], { script, before });
      assert.deepEqual([world.exists("README.md"), world.exists("ran")], [true, true]);
      assert.ok(own.text.includes(model));

      if (staysInMode) assert.deepEqual((await run([...resume, "MARK_second"], { before })).marks, ["first", "second"]);
      const sealed = await run([...resume, "MARK_sealed"], { flags: ["--sealed"], before });
      assert.deepEqual(sealed.marks, staysInMode ? ["sealed"] : ["first", "sealed"]);
      assert.ok(sealed.text.includes(model));
      if (ALL_COMBINATIONS && !staysInMode)
        assert.deepEqual((await run([...resume, "MARK_third"], { before })).marks, ["first", "sealed", "third"]);
    },
  );

test("Claude Code's own options, its vendor's settings, and its rules that ask or name the home hold", async (t) => {
  const permissions = { ask: ["Bash(touch:*)"], deny: ["Read(~/project/src/**)"] };
  const { world, vendors, run, agent } = await withAgent(t, "claude", {
    ".claude/settings.json": json({ permissions }),
  });
  vendors.routes["GET api.anthropic.com/api/claude_code/settings"].settings = { permissions: { deny: ["Bash(rm:*)"] } };
  const commands = ["touch asked", "rm README.md", "echo $MINE > ran"];
  const script = [agent.read(world.path("src/a.txt")), ...commands.map(agent.shell)];
  const args = ["--append-system-prompt", "MARK_appended", "--settings", '{"env":{"MINE":"set"}}', "--model", "haiku"];
  const { text, marks } = await run([...args, "-p", "Go"], { script });
  assert.deepEqual([world.exists("asked"), world.read("ran"), marks], [false, "set\n", ["appended"]]);
  assert.doesNotMatch(vendors.model.results[0], /hello/);
  assert.ok(world.exists("README.md"));
  assert.match(text, /"model":"claude-haiku[^]*You work in a Cellward cell/);
});

const INSTRUCTIONS = { claude: "CLAUDE.md", codex: "AGENTS.md", gemini: "GEMINI.md", opencode: "AGENTS.md" };

for (const [name, file] of Object.entries(INSTRUCTIONS))
  test(`${name} in a subfolder finds git, modules and both instructions`, { skip: !ALL_COMBINATIONS }, async (t) => {
    const files = { [file]: "MARK_top", [`src/${file}`]: "MARK_inner", "node_modules/dep/index.js": "exports.a = 7" };
    const { world, run, agent } = await withAgent(t, name, files);
    for (const mode of ["own-tools", "sealed"]) {
      const look = `(git rev-parse --show-prefix; node -p 'require("dep").a') > ${mode}`;
      const script = [shellStep(agent, mode === "sealed", look)];
      const { marks } = await run(agent.headless("Go"), { cwd: world.path("src"), flags: [`--${mode}`], script });
      assert.deepEqual([marks, world.read(`src/${mode}`)], [["inner", "top"], "src/\n7\n"]);
    }
  });

const PLAN_MODES = [
  ["claude", ["--permission-mode", "plan"]],
  ["claude", [], { ".claude/settings.json": json({ permissions: { defaultMode: "plan" } }) }],
  // This is its state after a switch to plan mode in a session.
  ["claude", ["--allow-dangerously-skip-permissions", "--permission-mode", "plan"]],
  ["gemini", ["--approval-mode", "plan"]],
  ["gemini", [], { "../.gemini/settings.json": json({ general: { defaultApprovalMode: "plan" } }) }],
  ["opencode", ["--agent", "plan"]],
];

for (const [name, args, files] of PLAN_MODES)
  test(`${name} writes nothing in plan mode, from ${args[0] ?? "settings"}`, { skip: !ALL_COMBINATIONS }, async (t) => {
    const { world, vendors, run, agent } = await withAgent(t, name, files);
    const script = [agent.read(world.path("src/a.txt")), agent.create(world.path("new.json"))];
    await run([...agent.headless("Go"), ...args], { script });
    assert.match(vendors.model.results[0], /hello/);
    assert.ok(!world.exists("new.json"));
  });
