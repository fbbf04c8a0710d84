// The presets, with a program in the agent's place that reports what it was given and what its cell shows.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { makeWorld, USERS } from "../../../../support/world.js";

const PROBE = `#!/usr/bin/env node
const fs = require("node:fs"), path = require("node:path");
const { read = [], write = {}, link = {}, search } = JSON.parse(process.argv.at(-1));
const at = (name) => name.replace(/^~/, process.env.HOME);
const attempt = (act) => { try { return act() ?? "done"; } catch (error) { return error.code; } };
const each = (names, act) => Object.fromEntries(names.map((name) => [name, attempt(() => act(at(name), name))]));
const inFolder = (file) => (fs.mkdirSync(path.dirname(file), { recursive: true }), file);
const all = (file, depth) => depth > 30 ? "" : attempt(() => fs.statSync(file).isDirectory()
  ? fs.readdirSync(file).filter((name) => name !== "project").map((name) => all(file + "/" + name, depth + 1)).join() : fs.readFileSync(file, "utf8"));
console.log(JSON.stringify({
  cwd: process.cwd(),
  editor: process.env.EDITOR,
  args: process.argv.slice(2, -1),
  read: each(read, (file) => fs.readFileSync(file, "utf8")),
  written: each(Object.keys(write), (file, name) => fs.writeFileSync(inFolder(file), write[name])),
  linked: each(Object.keys(link), (file, name) => fs.symlinkSync(link[name], inFolder(file))),
  everything: search && search.map((folder) => all(at(folder), 0)).join(),
}));`;
const HELPERS = `put() { mkdir -p "$(dirname "$1")"; printf '%s' "$2" > "$1"; }\n`;

async function worldWith(t, setup, user) {
  const world = await makeWorld(t, { user, setup: HELPERS + setup });
  for (const name of ["claude", "codex", "gemini", "opencode"]) world.write(`${world.root}/bin/${name}`, PROBE, 0o755);
  const keys = { ANTHROPIC_API_KEY: "made-up-key-1", OPENAI_API_KEY: "made-up-key-2", GEMINI_API_KEY: "made-up-key-3" };
  async function start(task, { name = "claude", flags = [], args = [], env, cwd } = {}) {
    const words = ["agent", name, "--ask", "deny", ...flags, "--", ...args, JSON.stringify(task)];
    const run = await world.cellward(words, {
      cwd,
      env: { ...keys, PATH: `${world.root}/bin:${world.env.PATH}`, ...env },
    });
    return { ...run, ...(run.code === 0 && JSON.parse(run.stdout)) };
  }
  return { world, start };
}

for (const user of USERS)
  test(`a set-up comes through a dotfile manager's links, and no secret or private file does, as ${user.name}`, async (t) => {
    const { world, start } = await worldWith(
      t,
      `C=~/config/claude D=~/dotfiles; git init -q $D; mkdir -p $C/skills $D/skills/s/data
      put $D/AGENTS.md 'mine @~/notes/style.md @~/.aws/credentials'; ln -s AGENTS.md $D/CLAUDE.md; ln -s $D/CLAUDE.md $C/
      put ~/notes/style.md style; put $D/skills/s/SKILL.md skill; ln -s $D/skills/s $C/skills/
      put $C/settings.json '{"model":"haiku","env":{"A_TOKEN":"'$DECOY'","A":"b"},"permissions":{"deny":["Read(~/project/x)"]},
        "hooks":{"Stop":[{"hooks":[{"type":"command","command":"~/bin/stop.sh $(cat ~/topic.txt)"}]}]}}'
      put ~/bin/stop.sh "TOKEN=$DECOY"
      for file in ~/.aws/credentials ~/topic.txt ~/diary/a.md ~/private.md $C/.credentials.json $C/history.jsonl; do put $file $DECOY; done
      echo '@~/private.md' > CLAUDE.md
      put $D/skills/stowed/SKILL.md stowed; mkdir $C/skills/stowed; ln -s $D/skills/stowed/SKILL.md $C/skills/stowed/
      M=$C/plugins/marketplaces; git init -q $M/clone; git init -q $C/commands; put $M/diary/docs/a.md plugin; mkdir ~/plugin
      for folder in $M/clone $M/diary $C/commands ~/plugin; do ln -s ~/diary $folder/d; ln -s ~/diary/a.md $folder/a.md; done
      ln -s docs $M/diary/near; git init -q $C/rules/clone; put $C/rules/clone/a.md '@~/diary/a.md'
      cd $D/skills/s
      put .env "A=$DECOY"; put config.json '{"api_key":"'$DECOY'","size":1}'; put .git/config $DECOY; put run.py "token = '$DECOY'"
      put node_modules/a/index.js package; mkfifo pipe; ln -s node_modules/a a-link; ln -s node_modules/a/index.js z-link; ln -s . loop
      ln -s ~/.aws/credentials key; ln -s ~/diary data/diary; ln -s $C/history.jsonl history; ln -s ~ $C/skills/home
      ln -s ~/diary ~/project/planted; ln -s ~/project/planted $C/skills/planted`,
      user,
    );
    const config = `${world.home}/config/claude`;
    const reachable = [
      "key",
      "data/diary/a.md",
      "history",
      "../home/private.md",
      "../planted/a.md",
      "../../commands/d/a.md",
    ];
    for (const name of reachable)
      assert.equal(
        fs.readFileSync(`${config}/skills/${name.replace(/^(?!\.)/, "s/").replace("../", "")}`, "utf8"),
        world.decoy,
      );

    const expected = {
      "~/notes/style.md": "style",
      "~/.claude/skills/stowed/SKILL.md": "stowed",
      "~/.claude/plugins/marketplaces/diary/near/a.md": "plugin",
      "~/.claude/skills/s/SKILL.md": "skill",
      [`${config}/skills/s/loop/SKILL.md`]: "skill",
      "~/.claude/skills/s/node_modules/a/index.js": "package",
      "~/.claude/skills/s/a-link/index.js": "package",
      "~/.claude/skills/s/z-link": "package",
    };
    const task = {
      read: [
        ...Object.keys(expected),
        "~/.claude/CLAUDE.md",
        "~/.claude/settings.json",
        "~/bin/stop.sh",
        "~/.claude/skills/s/config.json",
      ],
      write: { "~/.claude/settings.json": "{}", "~/.claude/skills/s/SKILL.md": "x", [`${config}/skills/new`]: "x" },
      search: ["~", world.home, "/cellward/setup"],
    };
    const { read, written, everything, stderr } = await start(task, {
      env: { CLAUDE_CONFIG_DIR: config },
      args: ["--plugin-dir", `${world.home}/plugin`],
    });
    assert.ok(read, stderr);
    for (const [name, text] of Object.entries(expected)) assert.equal(read[name], text);
    assert.match(read["~/.claude/CLAUDE.md"], /^mine/);
    assert.match(read["~/bin/stop.sh"], /^TOKEN=\w{32}$/);
    assert.equal(JSON.parse(read["~/.claude/skills/s/config.json"]).size, 1);
    const { model, env, permissions } = JSON.parse(read["~/.claude/settings.json"]);
    assert.deepEqual([model, env], ["haiku", { A: "b" }]);
    assert.deepEqual(permissions.deny, ["Read(~/project/x)", `Read(/${world.workspace}/x)`]);
    assert.match(everything, /skill/);
    assert.ok(!everything.includes(world.decoy));

    assert.deepEqual(
      Object.values(written).map((result) => result === "done"),
      [true, false, false],
    );
    assert.match(world.read(`${config}/settings.json`), /haiku/);
    assert.equal(world.read(`${config}/skills/s/SKILL.md`), "skill");
    assert.equal(stderr.match(/starts without: .*~\/private\.md \(an import\).* and \d+ more$/gm).length, 1, stderr);
    assert.deepEqual(fs.readdirSync(`${world.home}/.local/state/cellward/tmp`), [], "the copy ends with the run");
  });

test("a set-up in the workspace gives its instructions and guards, and no code", async (t) => {
  const { world, start } = await worldWith(
    t,
    `put ~/.claude/CLAUDE.md mine; put ~/.claude/skills/s/SKILL.md skill; put ~/.claude/skills/t/SKILL.md other
    put ~/.claude/settings.json '{"permissions":{"deny":["Bash(rm:*)"]},"statusLine":{"command":"x"}}'`,
  );
  const names = ["CLAUDE.md", "skills/s/SKILL.md", "skills/t/SKILL.md", "settings.json"].map(
    (name) => `~/.claude/${name}`,
  );
  const whole = await start({ read: names }, { cwd: `${world.home}/.claude` });
  assert.ok(whole.read, whole.stderr);
  const [instructions, skill, , settings] = Object.values(whole.read);
  assert.deepEqual(
    [instructions, skill, JSON.parse(settings)],
    ["mine", "ENOENT", { permissions: { deny: ["Bash(rm:*)"] } }],
  );
  assert.match(whole.stderr, /starts without: skills \(cells can change it\), settings\.json \(statusLine\)/);

  const one = await start({ read: names }, { cwd: `${world.home}/.claude/skills/s` });
  assert.deepEqual(Object.values(one.read ?? [one.stderr]).slice(0, 3), ["mine", "ENOENT", "other"]);
});

test("a project cannot import its hooks or skills into a sealed cell, nor a repository above it the user's files", async (t) => {
  const names = ["docs/a.json", ".claude/notes.md", ".claude/settings.json", ".claude/skills/s/SKILL.md", ".mcp.json"];
  const { world, start } = await worldWith(
    t,
    `put ~/diary/a.txt $DECOY; put ~/diary/CLAUDE.local.md $DECOY; put style.md style
    ln -s .. up; ln -s ../diary/a.txt ../diary/CLAUDE.local.md .; echo '@up/diary/a.txt @a.txt @style.md' > CLAUDE.md
    git init -q inner; echo '${names.map((name) => `@${name}`).join(" ")}' > inner/CLAUDE.md`,
  );
  const text = '{"hooks":{"Stop":[{}]}}';
  const permissions = { deny: ["Read", "mcp__cellward__run"], ask: ["Bash(rm:*)"] };
  world.write(`${world.home}/.claude/settings.json`, JSON.stringify({ permissions }));
  for (const name of names) world.write(`inner/${name}`, text);
  const above = ["up/diary/a.txt", "a.txt", "CLAUDE.local.md"].map((name) => world.path(name));
  for (const file of above) assert.equal(fs.readFileSync(file, "utf8"), world.decoy);
  const task = { read: [world.path("style.md"), ...names, ...above] };
  const { read, stderr } = await start(task, { flags: ["--sealed"], cwd: world.path("inner") });
  assert.deepEqual(Object.values(read ?? [stderr]), ["style", text, text, ...Array(6).fill("ENOENT")]);
  assert.match(stderr, /settings\.json \(permissions\.deny\.Read, permissions\.ask\.Bash\(…\)\)/);
});

test("an agent starts in the current folder, with the set-up of each folder from the top to there", async (t) => {
  const { world, start } = await worldWith(
    t,
    `put AGENTS.md MARK_top; put a/b/AGENTS.md MARK_inner; put .opencode/agents/top.md top; put a/.opencode/agents/a.md a
    put ~/diary/private.md x; mkdir a/b/.opencode; ln -s ~/diary a/b/.opencode/agents
    put a/.opencode/plugins/p.js code; put a/b/opencode.json '{"plugin":["./p.js"],"instructions":["style.md"]}'`,
  );
  const agents = ["~/.opencode/agents/top.md", "~/.opencode/agents/a.md"];
  const covered = ["../.opencode/plugins/p.js", "opencode.json"];
  const task = { read: [...agents, ...covered, "~/.opencode/opencode.json", "/cellward/instructions.md"] };
  const run = await start(task, { name: "opencode", cwd: world.path("a/b"), env: { EDITOR: "vi" } });
  assert.deepEqual([run.cwd, run.editor], [world.path("a/b"), "vi"], run.stderr);
  const [top, inner, plugin, settings, merged, instructions] = Object.values(run.read);
  assert.deepEqual([top, inner, plugin], ["top", "a", "ENOENT"]);
  assert.match(settings, /Cellward hides this file/);
  assert.deepEqual(JSON.parse(merged).instructions, [world.path("a/b/style.md")]);
  assert.match(instructions, /MARK_top[^]*MARK_inner/);
  assert.match(run.stderr, /starts without: a\/b\/\.opencode\/agents,/);
  const atTop = await start({ read: agents }, { name: "opencode" });
  assert.deepEqual(Object.values(atTop.read ?? [atTop.stderr]), ["top", "ENOENT"]);
});

test("only transcripts pass between homes, and those of the first release still open", async (t) => {
  const { world, start } = await worldWith(
    t,
    `H=~/.local/state/cellward/homes; mkdir -p -m 700 ~/.local/state/cellward ~/other; put ~/secret.jsonl $DECOY
    put $H/agent-claude/.claude/projects/p/sealed.jsonl '{"cwd":"'$PWD'"}'
    put $H/agent-claude/.claude/projects/q/foreign.jsonl '{"cwd":"'$PWD'-2"}'
    OLD=$H/own-tools-claude-$(printf %s "$PWD" | sha256sum | cut -c1-16)
    put $OLD/.claude/projects/p/own.jsonl old; put $OLD/.claude/commands/planted.md x
    put \${OLD/own-tools/earlier-own-tools}/.claude/projects/p/interrupted.jsonl kept`,
  );
  const inProjects = (...names) => names.map((name) => `~/.claude/projects/${name}.jsonl`);
  const seen = ({ read, stderr }) => Object.values(read ?? [stderr]).map((text) => text.slice(0, 6));
  const migrated = [...inProjects("p/sealed", "p/own", "p/interrupted", "q/foreign"), "~/.claude/commands/planted.md"];
  const atOnce = start({ read: migrated });
  const first = await start({
    read: migrated,
    write: { [inProjects("p/new")]: "new", "~/.claude/CLAUDE.md": "x", "~/.claude/projects/p/memory/MEMORY.md": "x" },
    link: { [inProjects("p/link")]: `${world.home}/secret.jsonl`, "~/.claude/projects/home": world.home },
  });
  for (const run of [first, await atOnce]) assert.deepEqual(seen(run), ['{"cwd"', "old", "kept", "ENOENT", "ENOENT"]);
  assert.doesNotMatch(first.stderr, /starts without/);

  const read = [
    ...inProjects("p/new", "p/link", "home/secret"),
    "~/.claude/CLAUDE.md",
    "~/.claude/projects/p/memory/MEMORY.md",
  ];
  const write = { [inProjects("p/new")]: "new 2", "~/.claude/rules/planted.md": "x" };
  assert.deepEqual(seen(await start({ read, write }, { flags: ["--sealed"] })), ["new", ...Array(4).fill("ENOENT")]);
  const stale = "~/.claude/plugins/known_marketplaces.json";
  await world.host(`${HELPERS} cd ~/.local/state/cellward/homes
    truncate -s 257M $(echo agent-claude-*)/.claude/projects/p/sparse.jsonl
    (cd agent-claude-*/.claude/projects/p; touch {1..2000}.jsonl)
    cd own-tools-claude-*; put ${stale.slice(2)} {}; put .claude.json '{"a":${"[".repeat(20_000)}${"]".repeat(20_000)}}'`);
  const limited = await start({ read: [...inProjects("p/new", "p/2000", "p/sparse"), stale] });
  assert.deepEqual(seen(limited), ["new", "", "ENOENT", "ENOENT"]);
  assert.match(limited.stderr, /past the limit for one start: \S+ and 1 more$/m);
  assert.deepEqual(seen(await start({ read: inProjects("p/new") })), ["new 2"]);
  const elsewhere = await start({ read: Object.keys(write) }, { flags: ["--sealed"], cwd: `${world.home}/other` });
  assert.deepEqual(seen(elsewhere), ["ENOENT", "ENOENT"]);
});

test("the user's options and guards win over the preset's, or are refused with a reason", async (t) => {
  const { world, start } = await worldWith(t, `put .claude/settings.json '{"permissions":{"defaultMode":"plan"}}'`);
  const args = ["--settings", '{"model":"opus","sandbox":{"enabled":true}}', "--model=haiku"];
  const run = await start({ read: ["/cellward/settings.json"] }, { args });
  assert.deepEqual(run.args, ["--strict-mcp-config", "--settings=/cellward/settings.json", "--model=haiku"]);
  const { model, sandbox, env } = JSON.parse(run.read["/cellward/settings.json"]);
  assert.deepEqual([model, sandbox.enabled, env.ANTHROPIC_BASE_URL], ["opus", false, "https://api.anthropic.com"]);
  assert.match(run.stderr, /starts without: --settings \(sandbox\)$/m);

  const guards = {
    general: { defaultApprovalMode: "plan" },
    security: { disableYoloMode: true },
    tools: { core: ["read_file"], confirmationRequired: ["run_shell_command"] },
    hooks: { BeforeTool: [{ hooks: [] }] },
  };
  const loosened = {
    general: { defaultApprovalMode: "auto_edit" },
    security: { disableYoloMode: ["true"] },
    tools: { core: ["run_shell_command"], allowed: ["run_shell_command"], confirmationRequired: ["glob"] },
    hooks: ["BeforeTool"],
  };
  world.write(`${world.home}/.gemini/settings.json`, JSON.stringify(guards));
  world.write(".gemini/settings.json", JSON.stringify(loosened));
  const gemini = await start({ read: ["~/.gemini/settings.json"] }, { name: "gemini" });
  const { general, security, tools, hooks } = JSON.parse(gemini.read["~/.gemini/settings.json"]);
  assert.deepEqual([general.defaultApprovalMode, security.disableYoloMode], ["plan", true]);
  assert.deepEqual(tools, { core: ["read_file"], confirmationRequired: ["run_shell_command", "glob"] });
  assert.deepEqual(hooks.BeforeTool, guards.hooks.BeforeTool);
  assert.match(gemini.stderr, /starts without: .*defaultApprovalMode, tools\.core, tools\.allowed, .*hooks\)$/m);

  world.write(`${world.home}/.gemini/settings.json`, `{"token": "${world.decoy}",,}`);
  world.write(`${world.home}/.codex/safe.config.toml`, 'sandbox_mode = "read-only"');
  const refused = [
    [{ flags: ["--sealed"], args: ["--tools=Bash"] }, /--tools cannot be used: a sealed agent/],
    [{ name: "codex", args: ["-s", "read-only"] }, /-s read-only cannot be used: Codex's sandbox/],
    [{ name: "codex", args: ["-p", "safe"] }, /sandbox_mode in ~\/\.codex\/safe\.config\.toml cannot be used/],
    [{ name: "gemini" }, /settings in ~\/\.gemini\/settings\.json have a syntax error/],
  ];
  for (const [options, reason] of refused) {
    const { code, stderr } = await start({}, options);
    assert.match(stderr, reason);
    assert.equal(code, 125);
  }
});

test("a checkout in .claude/worktrees is open as a project, and the rest of .claude stays protected", async (t) => {
  const world = await makeWorld(t, {
    setup:
      "mkdir -p .claude/{worktrees/x/.claude,skills/worktrees} free target pkg; ln -s ../target pkg/.claude; echo {} | tee {free,.claude}/settings.json",
  });
  const names = "w work worktree worktrees2 Worktrees .hidden settings.json skills/worktrees/SKILL.md";
  const script = `
    for name in worktrees/x/a.txt ${names} worktrees/x/.claude/settings.json worktrees/x/CLAUDE.md; do
      (echo x > .claude/$name) 2>/dev/null && echo $name
    done
    (echo x > target/settings.json) && echo through-link
    mkdir sub; ln -s ../free sub/.claude && echo linked; mv free sub/.claude && echo moved; mv .claude gone && echo removed; true`;
  const { stdout, stderr } = await world.inCell(script, { flags: ["--ask", "deny"] });
  assert.equal(stdout, "worktrees/x/a.txt\n", stderr);
});
