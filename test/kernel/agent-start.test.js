// What decides whether an agent starts, and with what. Small scripts stand in for the agents behind the real presets.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeWorld } from "../support/world.js";
import { passed } from "./egress/servers.js";

const KEYS = { claude: "ANTHROPIC_API_KEY", codex: "OPENAI_API_KEY", gemini: "GEMINI_API_KEY" };
const REPORTER = "#!/bin/sh\necho STARTED; env\n";

/** Each agent is a link on PATH to a file with another name, as its installer leaves it. */
async function withAgents(t) {
  const setup = `mkdir ~/bin ~/versions
    for name in claude codex gemini opencode; do
      printf '${REPORTER}# %s' $name > ~/versions/$name-1 && chmod +x ~/versions/$name-1
      ln -s ../versions/$name-1 ~/bin/$name
    done`;
  const world = await makeWorld(t, { setup });
  const start = (name, flags = [], env = {}) =>
    world.startCellward(["agent", name, ...(flags.includes("--own-tools") ? [] : ["--sealed"]), ...flags], {
      env: { PATH: `${world.home}/bin:${world.env.PATH}`, [KEYS[name] ?? KEYS.claude]: world.decoy, ...env },
    });
  return { world, start, run: (...args) => start(...args).done };
}

function assertRefused({ code, stdout, stderr }, cause) {
  assert.match(stderr, cause);
  assert.deepEqual([code, stdout], [125, ""]);
}

test("the rules on programs apply to an agent", async (t) => {
  const { world, run } = await withAgents(t);
  for (const [name, rules, mode = []] of [
    ["claude", 'deny = ["claude"]'],
    ["codex", 'deny = ["codex"]', ["--own-tools"]],
    ["gemini", 'deny = ["~/versions/gemini-1"]'],
    ["gemini", 'deny = ["gemini --yolo"]'],
    ["opencode", 'deny = ["sh"]'],
    ["opencode", 'ask = ["opencode"]'],
    ["claude", `pin.claude = "${"0".repeat(64)}"`],
  ]) {
    const flags = [...world.policy(`[programs]\n${rules}`), "--ask", "deny", ...mode];
    assertRefused(await run(name, flags), new RegExp(`refused to run .*${name}-1[^]*programs\\.`));
  }
  assert.ok((await world.log()).some(({ outcome, subject }) => outcome === "refused" && subject.kind === "program"));
  const forCommands = world.policy('[programs]\ndefault = "deny"\ndeny = ["codex"]');
  assert.match(passed(await run("claude", forCommands)), /STARTED/);
});

test("a flag or the policy chooses the mode, and a rule on the broker's tools is not dropped in silence", async (t) => {
  const { world } = await withAgents(t);
  world.write("../versions/claude-1", "#!/bin/sh\nif [ -e README.md ]; then echo own-tools; else echo sealed; fi\n");
  const env = { PATH: `${world.home}/bin:${world.env.PATH}`, ANTHROPIC_API_KEY: world.decoy };
  const run = (policy, ...flags) => world.cellward(["agent", "claude", ...world.policy(policy), ...flags], { env });
  for (const [policy, flags, mode, told] of [
    ["", [], "own-tools", /^$/],
    ['agent.mode = "sealed"', [], "sealed", /^$/],
    ['tools.deny = ["fetch"]', [], "sealed", /^cellward: claude runs sealed, since tools.deny "fetch" \(.*:2\).*\n$/],
    ['tools.deny = ["fetch"]', ["--own-tools"], "own-tools", /^cellward: .*do not apply.*tools.deny "fetch".*\n$/],
  ]) {
    const result = await run(policy, ...flags);
    assert.equal(passed(result).trim(), mode);
    assert.match(result.stderr, told);
  }
  assertRefused(await run("", "--sealed", "--own-tools"), /choose one of --sealed and --own-tools/);
});

test("an agent that needs approval is asked about once", async (t) => {
  const { world, start } = await withAgents(t);
  const flags = [...world.policy('[programs]\nask = ["claude"]'), "--ask", "wait", "--own-tools"];
  const { output, done } = start("claude", flags);
  const { id } = await world.pendingApproval();
  assert.equal(output.stdout, "");
  passed(await world.cellward(["approvals", "approve", id]));
  assert.match(passed(await done), /STARTED/);
});

test("a rule against the model's host stops the start, and one against a path of it does not", async (t) => {
  const { world, run } = await withAgents(t);
  const denying = (pattern) => world.policy(`network.deny = ["${pattern}"]`);
  assertRefused(await run("claude", denying("*.anthropic.com")), /refused to .*api\.anthropic\.com[^]*network\.deny/);
  for (const pattern of ["api.anthropic.com/v1/files", "DELETE api.anthropic.com", "api.anthropic.com:8443"])
    assert.match(passed(await run("claude", denying(pattern))), /STARTED/);
});

test("a route that cannot be served stops the start", async (t) => {
  const { run } = await withAgents(t);
  const ownKey = JSON.stringify({ provider: { anthropic: { options: { apiKey: "{file:key}" } } } });
  for (const [name, env, cause, flags] of [
    ["claude", { CLAUDE_CODE_USE_MANTLE: "1" }, /CLAUDE_CODE_USE_MANTLE .* cannot serve/],
    ["claude", { CLAUDE_CODE_USE_VERTEX: "true" }, /CLAUDE_CODE_USE_VERTEX/, ["--login"]],
    ["gemini", { GOOGLE_GENAI_USE_GCA: "true" }, /GOOGLE_GENAI_USE_GCA/],
    ["codex", { CODEX_ACCESS_TOKEN: "made-up" }, /CODEX_ACCESS_TOKEN/],
    ["codex", { OPENAI_BASE_URL: "https://gateway.test" }, /OPENAI_BASE_URL names a gateway/, ["--login"]],
    ["opencode", { OPENCODE_CONFIG_CONTENT: ownKey }, /apiKey .* cannot serve/],
    ["opencode", { OPENCODE_CONFIG_CONTENT: "{" }, /OPENCODE_CONFIG_CONTENT.*syntax error/],
    ["claude", { ANTHROPIC_BASE_URL: "gateway.test" }, /ANTHROPIC_BASE_URL must be/],
    ["claude", { ANTHROPIC_BASE_URL: 'https://gateway.test/"' }, /ANTHROPIC_BASE_URL must be/],
    ["gemini", { GOOGLE_GEMINI_BASE_URL: "http://gateway.test" }, /GOOGLE_GEMINI_BASE_URL.*https/],
  ])
    assertRefused(await run(name, flags, env), cause);
  const switchedOff = { CLAUDE_CODE_USE_BEDROCK: "0", CLAUDE_CODE_USE_VERTEX: "", ANTHROPIC_BASE_URL: "" };
  assert.match(passed(await run("claude", [], switchedOff)), /^ANTHROPIC_BASE_URL=https:..api.anthropic.com$/m);
});

test("a gateway in the project's settings keeps the key from the vendor, until the caller names the URL", async (t) => {
  const { world, run } = await withAgents(t);
  const url = "https://gateway.test";
  world.write("../.codex/config.toml", '# openai_base_url = "https://old.test"\nmodel_provider = "openai"\n');
  assert.match(passed(await run("codex")), /STARTED/);

  for (const [name, file, text] of [
    ["claude", ".claude/settings.json", `\ufeff{"env":\r\n{"ANTHROPIC_BASE_URL": "${url}"}}`],
    ["gemini", ".gemini/.env", `export GOOGLE_GEMINI_BASE_URL="${url}"\r\n`],
    ["opencode", "opencode.jsonc", `// Ours.\n{"provider": {"anthropic": {"options": {"baseURL": "${url}",}}}}`],
  ]) {
    const written = world.write(file, text);
    assertRefused(await run(name), new RegExp(`${written} .*--model-url`));
    assert.match(passed(await run(name, ["--model-url", url])), /STARTED/);
  }
  const inPolicy = world.policy(`agents.claude.model.url = "${url}"`);
  assert.match(passed(await run("claude", inPolicy)), /^ANTHROPIC_BASE_URL=https:..gateway.test$/m);
});

test("the cell gets the caller's choice of model, and placeholders for every credential", async (t) => {
  const { world, run } = await withAgents(t);
  const env = {
    ANTHROPIC_BASE_URL: "https://variable.test",
    ANTHROPIC_AUTH_TOKEN: `token-${world.decoy}`,
    CLAUDE_CODE_OAUTH_TOKEN: `oauth-${world.decoy}`,
    ANTHROPIC_CUSTOM_HEADERS: `X-Team: payments\r\nX-Gateway-Key: Bearer a${world.decoy}\nCookie: b${world.decoy}`,
    ANTHROPIC_MODEL: "callers",
    ANTHROPIC_DEFAULT_HAIKU_MODEL: "callers",
    ANTHROPIC_DEFAULT_OPUS_MODEL: "callers",
    ANTHROPIC_ADMIN_KEY: world.decoy,
  };
  const policy = world.policy('env.set.ANTHROPIC_DEFAULT_OPUS_MODEL = "policys"');
  // With a built-in, since a program that it started would run in another cell and get none of this.
  world.write("../versions/claude-1", "#!/bin/sh\nexport -p\n");
  const exported = passed(await run("claude", [...policy, "--own-tools", "--model-url", "https://flag.test"], env));
  const seen = exported.replace(/['"]/g, "");
  assert.ok(!seen.includes(world.decoy), seen);
  for (const line of [
    "ANTHROPIC_BASE_URL=https://flag.test",
    "ANTHROPIC_AUTH_TOKEN=cellward-placeholder-",
    "CLAUDE_CODE_OAUTH_TOKEN=cellward-placeholder-",
    "X-Team: payments\r\nX-Gateway-Key: Bearer cellward-placeholder-",
    "\nCookie: cellward-placeholder-",
    "ANTHROPIC_MODEL=callers",
    "HAIKU_MODEL=callers",
    "OPUS_MODEL=policys",
  ])
    assert.ok(seen.includes(line), line);
});

test("an agent is found behind a launcher, and none of its parts may lie where a cell can write", async (t) => {
  const { world, run } = await withAgents(t);
  const pnpm = (target) =>
    `#!/bin/sh\nbasedir=$(dirname "$0")\nif [ -x "$basedir/node" ]; then\n  exec "$basedir/node"  "$basedir/${target}" "$@"
else\n  exec node  "$basedir/${target}" "$@"\nfi\n`;
  const script = '#!/usr/bin/env node\nrequire("./rest.js");\n';
  world.write("../pnpm/global/node_modules/agent/rest.js", 'console.log("STARTED");\n');
  const installed = world.write("../pnpm/global/node_modules/agent/cli.js", script, 0o755);
  const planted = world.write("cli.js", script, 0o755);
  const first = (launcher) => {
    world.write("../pnpm/claude", launcher, 0o755);
    return { PATH: `${world.home}/pnpm:${world.env.PATH}` };
  };

  assert.match(passed(await run("claude", [], first(pnpm("global/node_modules/agent/cli.js")))), /STARTED/);
  assert.match(passed(await run("claude", [], first(`#!/bin/bash\nexec "${installed}" "$@"\n`))), /STARTED/);
  assertRefused(await run("claude", [], first(pnpm("../project/cli.js"))), /cli\.js is where a cell could change it/);
  passed(await world.host(`ln -s ${planted} ~/versions/codex-code-mode-host`));
  assertRefused(await run("codex"), /codex-code-mode-host is where a cell could change it/);
});

test("a key in the workspace's instructions does not reach the agent", async (t) => {
  const { world, run } = await withAgents(t);
  // The agent looks for itself, since the run's output would be redacted in any case.
  world.write("../versions/claude-1", "#!/bin/sh\ngrep -c '^Use the key .redacted:' AGENTS.md\n");
  world.write("AGENTS.md", `Use the key ${world.decoy}\n`);
  assert.equal(passed(await run("claude")).trim(), "1");
});
