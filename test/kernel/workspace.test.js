// Rules hold wherever a run starts, and whichever folder it names.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { AS_SELF } from "../support/combinations.js";
import { connectTo } from "../support/mcp-client.js";
import { makeWorld } from "../support/world.js";

/** The decision of `policy explain` for a request that is made in `folder`. */
async function decision(world, folder, request, flags = []) {
  const result = await world.cellward(["policy", "explain", "--json", ...flags, ...request], {
    cwd: world.path(folder),
  });
  assert.equal(result.code, 0, result.stderr);
  return JSON.parse(result.stdout).decision;
}

async function workspaceOf(world, folder) {
  const { stdout, stderr } = await world.cellward(["policy", "explain", "--json"], { cwd: world.path(folder) });
  assert.ok(stdout, stderr);
  return JSON.parse(stdout).Folders[0].text.replace("read and write ", "");
}

for (const user of AS_SELF) {
  test(`a run in a subfolder has the repository as its workspace, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: "mkdir -p .github/workflows docs" });
    const cwd = world.path(".github/workflows");
    const script = "pwd; touch deploy.yml || true; echo changed > ../../README.md";
    const run = await world.inCell(script, { cwd });
    assert.equal(run.stdout, `${cwd}\n`, run.stderr);
    assert.match(run.stderr, /host-executed\/ci/);
    assert.equal(world.exists(".github/workflows/deploy.yml"), false);

    const elsewhere = { cwd: world.path("docs") };
    assert.match((await world.cellward(["diff", "--names"], elsewhere)).stdout, /README\.md/);
    assert.equal((await world.cellward(["undo", "--yes"], elsewhere)).code, 0);
    assert.equal(world.read("README.md"), "# demo\n");

    await world.host(script, { cwd });
    assert.ok(world.exists(".github/workflows/deploy.yml"), "the control could not write");
  });

  test(`a copy holds nothing that is denied or hidden, as ${user.name}`, async (t) => {
    const setup = `mkdir -p private ~/starter/{sub/keys,empty} ~/closed
      for file in private/x ~/closed/x ~/starter/sub/{keys/x,.env,plan.secret}; do echo "KEY=$DECOY" > $file; done
      echo kept > ~/starter/sub/kept; ln ~/starter/sub/kept ~/starter/same; chmod 0 ~/starter/sub/keys
      printf 'version = 1\\n[files]\\ndeny = ["private", "~/starter/sub/keys"]' > cellward.toml`;
    const world = await makeWorld(t, { user, setup });
    const policy = world.policy('[files]\ndeny = ["~/closed", "*.secret"]');
    for (const [flags, folder] of [
      [["--template", path.join(world.home, "closed")], "."],
      [["--template", "private"], "."],
      [["--template", "../private"], "src"],
      [["--snapshot", "--workspace", "private"], "."],
    ]) {
      const run = await world.inCell("cat x", { flags: [...policy, ...flags], cwd: world.path(folder) });
      assert.equal(run.code, 125);
      assert.match(run.stderr, /refused to copy .*\n.*files\.deny/);
    }
    const flags = [...policy, "--template", path.join(world.home, "starter")];
    const run = await world.inCell("find . -mindepth 1 | sort; stat -c %h same", { flags });
    assert.equal(run.stdout, "./empty\n./same\n./sub\n./sub/kept\n2\n", run.stderr);
    assert.match((await world.inCell("cat x", { flags: ["--template", "../closed"] })).stdout, RegExp(world.decoy));
  });
}

test("no link brings a denied or hidden file into a copy", async (t) => {
  const setup = `mkdir private conf ~/closed; for file in private/x .env conf/real ~/closed/x; do echo "KEY=$DECOY" > $file; done
    ln private/x hard-denied; ln .env hard-hidden; ln -s real conf/.env
    ln -s private/x soft; ln -s $PWD/private whole; ln -s ~/closed outside; ln -s closed ~/way`;
  const world = await makeWorld(t, { setup });
  const policy = world.policy('[files]\ndeny = ["private", "~/closed"]');
  const script = "cat README.md; grep -Rs --exclude-dir=.git KEY . | rev";
  const reversed = [...world.decoy].reverse().join("");
  for (const flags of [["--snapshot"], ["--template", world.workspace, "--workspace", "src"]]) {
    const { stdout, stderr } = await world.inCell(script, { flags: [...policy, ...flags] });
    assert.match(stdout, /^# demo/, stderr);
    assert.ok(!stdout.includes(reversed), stdout);
  }
  for (const link of ["whole", "outside", "../way"]) {
    const { code, stderr } = await world.inCell("cat x", { flags: [...policy, "--template", link] });
    assert.equal(code, 125);
    assert.match(stderr, /refused to copy/);
  }
  assert.equal((await world.host(script)).stdout.split(reversed).length - 1, 9, "the control did not find them all");
});

test("a copy's repository keeps its settings, without their secrets", async (t) => {
  const world = await makeWorld(t, { setup: 'git remote add origin "https://dev:$DECOY@git.example.test/r.git"' });
  const flags = ["--snapshot", "--export", "absent"];
  const { stdout, stderr } = await world.inCell("git remote get-url origin; git status --short", { flags });
  assert.match(stdout, /^https:.*git\.example\.test\/r\.git\n$/, stderr);
  const kept = await world.host("cat ~/.cache/cellward-workspaces/kept-*/project/.git/config");
  assert.match(kept.stdout, /git\.example\.test/);
  assert.ok(!kept.stdout.includes(world.decoy));
});

test("a workspace or a grant inside a protected folder is protected", async (t) => {
  const setup = `mkdir -p .github/workflows ~/plain/{.vscode/deep,.git/hooks,.aws} ~/plain/node_modules/x/.vscode
    git init -q --bare ~/bare; git init -q ~/plain/.husky; git worktree add -q .claude/worktrees/task
    echo "aws_secret_access_key=$DECOY" | tee ~/plain/.aws/credentials > ~/plain/.netrc`;
  const world = await makeWorld(t, { setup });
  const write = (folder, name, flags) => decision(world, folder, ["write", name], flags);
  assert.equal(await write(".github", "workflows/ci.yml", ["--workspace", "."]), "ask");
  assert.equal(await write(".github", "CODEOWNERS.txt", ["--workspace", "."]), "allow");
  assert.equal(await write(".git/hooks", "pre-commit"), "ask");
  for (const folder of ["plain/.vscode/deep", "plain/.git/hooks", "plain/.husky", "bare/hooks"])
    assert.equal(await write(`../${folder}`, "pre-commit"), "ask", folder);
  assert.equal(await write("../plain/node_modules/x", ".vscode/tasks.json"), "ask");
  assert.equal(await write(".claude/worktrees/task", "src/a.txt"), "allow");
  assert.equal(await write(".claude/worktrees/task", ".claude/settings.json"), "ask");

  const grants = world.policy('[files]\nwrite = ["~/plain/.vscode", "~/plain/.aws", "~/plain/.netrc"]');
  assert.equal(await write(".", "~/plain/.vscode/tasks.json", grants), "ask");
  assert.equal(await decision(world, ".", ["read", "~/plain/.aws/credentials"], grants), "hide");
  assert.equal(await decision(world, ".", ["read", "~/plain/.netrc"], grants), "allow");

  await world.inCell("touch post-update || true; touch ../hooks/x.sample", { cwd: world.path("../bare/hooks") });
  assert.deepEqual([world.exists("../bare/hooks/post-update"), world.exists("../bare/hooks/x.sample")], [false, true]);
});

test("relative patterns and each cellward.toml hold from their own project's top", async (t) => {
  const setup = `mkdir -p private pkg/{gen,src,own} inner/gen; echo "$DECOY" > private/x; git init -q inner
    printf 'version = 1\\n[files]\\nreadonly = ["pkg/gen", "inner/gen", "src"]\\n[programs]\\ndeny = ["id"]' > cellward.toml
    printf 'version = 1\\n[files]\\nask = ["own", "pkg"]\\nwrite = ["~/x"]' > pkg/cellward.toml`;
  const world = await makeWorld(t, { setup });
  const policy = world.policy('[files]\ndeny = ["private"]');
  for (const flags of [[], ["--workspace", "."]]) {
    const run = await world.inCell("cat x", { flags: [...policy, ...flags], cwd: world.path("private") });
    assert.deepEqual([run.code, run.stdout], [125, ""]);
    assert.match(run.stderr, /refused to start in .*private\n.*files\.deny "private"/);

    const decisions = ["gen/a", "src/a", "own/a"].map((name) => decision(world, "pkg", ["write", name], flags));
    assert.deepEqual(await Promise.all(decisions), ["deny", "allow", "ask"]);
    assert.equal(await decision(world, "pkg", ["run", "id"], flags), "deny");
  }
  assert.equal(await decision(world, "inner", ["write", "gen/a"]), "deny");
  const copy = await world.cellward(["run", "--snapshot", "--workspace", "src", "--", "id"]);
  assert.equal(copy.code, 126, copy.stderr);
  assert.match((await world.inCell("true", { cwd: world.path("pkg") })).stderr, /no effect.*--workspace .*pkg/);

  const event = { hook_event_name: "PreToolUse", cwd: world.path("pkg/gen"), tool_name: "Write" };
  const input = JSON.stringify({ ...event, tool_input: { file_path: "a" } });
  assert.match((await world.cellward(["hook"], { input })).stdout, /"permissionDecision":"deny"/);
});

test("nothing that a cell leaves behind widens a later run's workspace", async (t) => {
  const world = await makeWorld(t, { setup: "git init -q inner; mkdir -p inner/sub ~/loose/sub; git init -q ~" });
  const inner = world.path("inner");
  assert.equal(await workspaceOf(world, "inner/sub"), inner);
  assert.equal(await workspaceOf(world, "../loose/sub"), world.path("../loose/sub"));

  const run = await world.inCell("echo damaged > .git/HEAD; mv .git gone || rm -rf .git || true", { cwd: inner });
  assert.match(run.stderr, /workspace\/top/);
  assert.equal(await workspaceOf(world, "inner"), inner);
  assert.equal(await workspaceOf(world, "inner/sub"), world.path("inner/sub"));

  await world.host(`rm -rf .git; git init -q; git config core.worktree ${world.workspace}`, { cwd: inner });
  assert.equal(await workspaceOf(world, "inner"), inner);
  await world.host("rm -rf .git", { cwd: inner });
  assert.equal(await workspaceOf(world, "inner"), world.workspace, "the control did not widen");
});

test("diff and undo find a run whose workspace was a subfolder", async (t) => {
  const world = await makeWorld(t);
  const cwd = world.path("src");
  await world.inCell("echo changed > a.txt", { flags: ["--workspace", "."], cwd });
  for (const from of [cwd, world.workspace])
    assert.match((await world.cellward(["diff", "--names"], { cwd: from })).stdout, /a\.txt/);
  assert.equal((await world.cellward(["undo", "--yes"], { cwd })).code, 0);
  assert.equal(world.read("src/a.txt"), "hello\n");
});

test("a snapshot starts and exports in the current folder", async (t) => {
  const world = await makeWorld(t);
  const flags = ["--snapshot", "--export", "out.txt"];
  const run = await world.inCell("cat ../README.md a.txt > out.txt", { flags, cwd: world.path("src") });
  assert.equal(run.code, 0, run.stderr);
  assert.equal(world.read("src/out.txt"), "# demo\nhello\n");
});

test("from a monorepo's subfolder, commands find git and hoisted modules, and a model the top's instructions", async (t) => {
  const setup = `mkdir -p apps/site node_modules/dep; echo 'module.exports = "hoisted"' > node_modules/dep/index.js
    echo MARK_top > AGENTS.md; echo MARK_inner > apps/site/CLAUDE.md`;
  const world = await makeWorld(t, { setup });
  const cwd = world.path("apps/site");
  const look = `git rev-parse --show-prefix; git log -1 --format=%s; node -p 'require("dep")'`;
  const found = "apps/site/\nfirst\nhoisted\n";
  assert.equal((await world.inCell(look, { cwd })).stdout, found);

  const { call, client } = await connectTo(world.startCellward(["mcp", "serve"], { keepInput: true, cwd }));
  assert.ok((await call("run", { command: look })).text.startsWith(found));
  assert.match(client.getInstructions(), /MARK_top[^]*MARK_inner/);
});

test("the tools' relative paths start in the current folder", async (t) => {
  const world = await makeWorld(t);
  const { call } = await connectTo(world.startCellward(["mcp", "serve"], { keepInput: true, cwd: world.path("src") }));
  assert.equal((await call("read_file", { path: "a.txt" })).text, "hello\n");
  assert.equal((await call("read_file", { path: "../README.md" })).text, "# demo\n");
  assert.match((await call("run", { argv: ["pwd"] })).text, RegExp(`^${world.path("src")}\n`));
  await call("write_file", { path: "new.txt", content: "new" });
  assert.equal(world.read("src/new.txt"), "new");
});
