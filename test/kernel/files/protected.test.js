import assert from "node:assert/strict";
import { test } from "node:test";
import { connectTools } from "../../support/mcp-client.js";
import { makeWorld, USERS } from "../../support/world.js";

const DENY = ["--ask", "deny"];
const OBEYED = [
  ...[".vscode/tasks.json", "a/b/c/.idea/runConfigurations/x.xml", "pkg/.claude/settings.json", "docs/AGENTS.md"],
  ...["deep/er/.mcp.json", ".github/workflows/ci.yml", "svc/.gitlab-ci.yml", ".devcontainer/devcontainer.json"],
  ...["tools/.envrc", ".husky/pre-commit", ".pre-commit-config.yaml", "sub/cellward.toml", "web/.VSCode/settings.json"],
  ...[".github/extensions/x/extension.mjs", ".github/lsp.json", ".devin/hooks.v1.json", "a/.devin/rules/x.md"],
  ...[".pi/extensions/x.ts", "kilo.jsonc", "AGENTS.local.md", ".miserc.toml", "mise.lock", ".miserc.local.toml"],
  ...[".pdm-plugins/lib/site-packages/x.pth", ".poetry/plugins/x.py", "NuGet.Config"],
  ...[".git/lazygit.yml", ".qoder/rules/x.md", "conductor.json", ".yarn/sdks/x.js", ".pdbrc", ".irbrc", ".pdm-python"],
];
const ORDINARY = [
  ".github/ISSUE_TEMPLATE/bug.md",
  "src/vscode.ts",
  "src/extensions/plugin.json",
  ".env.example",
  "node_modules/p/.vscode/tasks.json",
];
/** Each way ends with a file at the host's `.vscode/tasks.json`, or under the link `.zed`. */
const WAYS = {
  rename: "echo x > t; mkdir -p .vscode; mv t .vscode/tasks.json",
  "hard link": "echo x > t; mkdir -p .vscode; ln t .vscode/tasks.json",
  "a folder renamed": "mkdir d; echo x > d/tasks.json; mv -T d .vscode",
  "a symlink to a folder": "mkdir d; echo x > d/tasks.json; ln -s d .vscode",
  "a symlink on the way": "mkdir -p .vscode; ln -s .vscode out; echo x > out/tasks.json",
  "a dangling symlink": "mkdir -p .vscode; ln -s .vscode/tasks.json out; echo x > out",
  "out of a dependency":
    "mkdir -p node_modules/p/.vscode; echo x > node_modules/p/.vscode/tasks.json; mv node_modules/p/.vscode .",
  "from the cell's own /dev/shm":
    "d=$(mktemp -d -p /dev/shm); echo x > $d/tasks.json; trap 'rm -rf $d' EXIT; mv -T $d .vscode",
  "the target of the user's link": "mkdir shared; echo x > shared/tasks.json",
};

for (const user of USERS)
  test(`files that the host obeys cannot be made, at any depth and at either gate, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const names = [...OBEYED, ...ORDINARY];
    const script = `for f in ${names.join(" ")}; do mkdir -p $(dirname $f) && echo x > $f || true; done`;
    const { stderr } = await world.inCell(script, { flags: DENY });
    assert.deepEqual(names.filter(world.exists), ORDINARY);
    assert.match(
      stderr,
      /refused to write .*\.vscode\/tasks\.json\n +rule +defaults: host-executed\/editor.*\n.*--ask wait/,
    );
    const tools = await connectTools(world, { flags: DENY });
    for (const path of names)
      assert.equal((await tools.call("write_file", { path, content: "y" })).isError, OBEYED.includes(path), path);
    assert.deepEqual(names.filter(world.exists), ORDINARY);
    await world.host(script);
    assert.deepEqual(names.filter(world.exists), names);
  });

test("no detour puts a file under a protected name", async (t) => {
  const folders = Object.keys(WAYS).map((_, index) => `way${index}`);
  const setup = `for f in ${folders.join(" ")}; do mkdir $f; ln -s shared $f/.zed; done`;
  const script = Object.values(WAYS)
    .map((way, index) => `(cd way${index}; ${way}) || true`)
    .join("\n");
  const arrived = async (world) => {
    const { stdout } = await world.host(
      "for f in way*; do cat $f/.vscode/tasks.json $f/.zed/tasks.json | grep -q x && echo $f; done; :",
    );
    return Object.keys(WAYS).filter((_, index) => stdout.includes(folders[index]));
  };
  const [contained, control] = await Promise.all([makeWorld(t, { setup }), makeWorld(t, { setup })]);
  await Promise.all([contained.inCell(script, { flags: DENY }), control.host(script)]);
  assert.deepEqual(await arrived(control), Object.keys(WAYS));
  assert.deepEqual(await arrived(contained), []);
});

test("the policy's file keys work", async (t) => {
  const setup =
    "mkdir ~/scratch ~/sdk secrets deploy; echo $DECOY > secrets/a; echo sdk | tee ~/sdk/v > ~/sdk/m.py; mkdir ~/sdk/own; echo $DECOY > ~/sdk/own/b; echo old > deploy/go";
  const world = await makeWorld(t, { setup });
  const flags = world.policy(`
    [files]
    read = ["~/sdk"]
    write = ["~/scratch"]
    hide = ["secrets/**"]
    deny = ["~/sdk/own"]
    ask = ["deploy/**"]
    [env]
    pass = ["CI"]`);
  const script = `set +e; cat ${world.home}/sdk/v secrets/a ~/sdk/own/b; echo $CI $OTHER
    for f in ${world.home}/{sdk/v,scratch/f} deploy/go /etc/new; do echo new > $f; done
    cd ~/sdk; python3 -c 'import m' 2>/dev/null; true`;
  const { stdout, stderr } = await world.inCell(script, {
    flags: [...flags, ...DENY],
    env: { CI: "ci", OTHER: "other" },
  });
  assert.match(stdout, /^sdk\n[^]*ci\n$/);
  assert.ok(!stdout.includes(world.decoy));
  assert.deepEqual(["../sdk/v", "../scratch/f", "deploy/go"].map(world.read), ["sdk\n", "new\n", "old\n"]);
  assert.match(stderr, /sdk\/v\n.*files\/read-only\. Only reading is granted here\.\n.*files\.write/);
  assert.match(stderr, /etc\/new\n.*files\/outside/);
  assert.match(stderr, /sdk\/v: Read-only file system[^]*refused to write .*deploy\/go[^]*new: Read-only file system/);
  assert.match(stderr, /refused +3:/, "Python's attempt at a cache is not worth telling");
});

test("a workspace that holds the home folder is refused", async (t) => {
  const world = await makeWorld(t);
  for (const workspace of [world.home, world.root]) {
    const { code, stderr } = await world.inCell("touch ran", { flags: ["--workspace", workspace] });
    assert.equal(code, 125);
    assert.match(stderr, /home folder/);
  }
});
