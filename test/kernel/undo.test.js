// The journal, the log and the queue as a user meets them: through `cellward run`.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { scaled } from "../support/combinations.js";
import { snapshot } from "../support/tree-snapshot.js";
import { makeWorld, until, USERS } from "../support/world.js";

const SETUP = String.raw`
  mkdir -p ignored/deep locked ~/scratch; echo ignored > .gitignore; echo kept > ignored/deep/file; echo s > ~/scratch/s
  echo one > one; ln one twin; ln -s one link; echo odd > $'odd\xff\n'; echo ro > locked/file; chmod 555 locked`;

async function succeeds(running) {
  const result = await running;
  assert.equal(result.code, 0, result.stderr);
  return result;
}

for (const user of USERS)
  test(`rm -rf of everything, .git and a write grant too, is undone, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: SETUP });
    const trees = () => [world.workspace, `${world.home}/scratch`].map(snapshot);
    const start = trees();
    const script = `echo x >> twin; chmod -R u+w .; rm -rf .git .gitignore * ${world.home}/scratch/s; echo all: > Makefile`;
    const { stderr } = await succeeds(world.inCell(script, { flags: world.policy('[files]\nwrite = ["~/scratch"]') }));
    assert.match(stderr, /changed +1 added, 1 modified, \d+ removed; \d+ in \.git\n +review +Makefile/);
    assert.match((await succeeds(world.cellward(["diff"]))).stdout, /removed +ignored\/deep\/file\n.*\n-kept\n/);
    assert.equal((await world.cellward(["undo"])).code, 1);
    assert.deepEqual(fs.readdirSync(world.workspace), ["Makefile"]);
    await succeeds(world.cellward(["undo", "--yes"]));
    assert.deepEqual(trees(), start);
    assert.match((await succeeds(world.cellward(["undo", "--yes"]))).stderr, /already undone/);
  });

const path = fc.constantFrom(
  "one",
  "twin",
  "link",
  "src",
  "src/a.txt",
  "ignored",
  "ignored/deep",
  "locked",
  "n",
  "n/n",
);
const COMMANDS = [
  ...["echo a > $1", "echo b >> $1", "truncate -s 2 $1", "sed -i s/./x/ $1", "cp -a $1 $2", "touch -hd @5 $1"],
  ...["mkdir -p $1", "rm -rf $1", "rmdir $1", "mv $1 $2", "mv -T $1 $2", "ln -f $1 $2", "ln -sfn $1 $2"],
  ...["chmod 700 $1", "chmod 500 $1", "chmod 0 $1"],
];
const command = fc
  .tuple(fc.constantFrom(...COMMANDS), path, path)
  .map(([text, a, b]) => text.replace("$1", a).replace("$2", b));
const seed = Number(process.env.PROPERTY_SEED ?? 1);

test("undo after random commands in a cell gives back the starting tree", async (t) => {
  const world = await makeWorld(t, { setup: SETUP });
  const start = snapshot(world.workspace);
  const numRuns = Number(process.env.PROPERTY_RUNS ?? scaled(1, 5));
  for (const commands of fc.sample(fc.array(command, { minLength: 40, maxLength: 40 }), { seed, numRuns })) {
    const script = `set +e\n${commands.join("\n")}\ntrue`;
    assert.match((await succeeds(world.inCell(script))).stderr, /changed/);
    await succeeds(world.cellward(["undo", "--yes"]));
    assert.deepEqual(snapshot(world.workspace), start, script);
  }
});

test("after kill -9 in the middle of changes, the log verifies and undo works", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir a; for n in $(seq 300); do echo $n > a/$n; done" });
  const start = snapshot(world.workspace);
  const script = `
    import os, itertools
    for n in itertools.count(1):
        os.rename("a", "b"); os.mkdir("a")
        if n <= 300: open(f"b/{n}", "a").write("x") if n % 2 else os.unlink(f"b/{n}")
        os.rmdir("a"); os.rename("b", "a"); print(n, flush=True)`.replace(/^ {4}/gm, "");
  for (const rounds of scaled([40], [1, 40, 120])) {
    const { child, output, done } = world.startCellward(["run", "--", "python3", "-c", script]);
    await until(() => output.stdout.includes(`${rounds}\n`) || assert.equal(child.exitCode, null, output.stderr));
    child.kill("SIGKILL");
    await done;
    await succeeds(world.cellward(["log", "--verify"]));
    await succeeds(world.cellward(["undo", "--yes"]));
    assert.deepEqual(snapshot(world.workspace), start);
  }
});

test("--yes leaves a later edit, and --force says where it keeps it", async (t) => {
  const world = await makeWorld(t);
  await succeeds(world.inCell("echo run > README.md; echo run > src/a.txt"));
  await world.host("echo mine > README.md");
  const careful = await world.cellward(["undo", "--yes"]);
  assert.match(careful.stderr, /not undone: README.md: it was changed after the run/);
  assert.deepEqual([careful.code, world.read("README.md"), world.read("src/a.txt")], [1, "mine\n", "hello\n"]);
  const { stderr } = await succeeds(world.cellward(["undo", "--yes", "--force"]));
  assert.deepEqual(
    [world.read("README.md"), world.read(/your version is (.*)/.exec(stderr)[1])],
    ["# demo\n", "mine\n"],
  );
});

test("an approved change to a hidden file is undone, and shows in neither diff nor log", async (t) => {
  const world = await makeWorld(t, { setup: "echo API_KEY=$DECOY > .env" });
  const run = world.inCell("mv .env moved", { flags: ["--ask", "wait"] });
  const pending = await world.pendingApproval();
  await succeeds(world.cellward(["approvals", "approve", pending.id]));
  const { stderr } = await succeeds(run);
  assert.match(stderr, /approved +1: /);
  const [diff, log] = [await succeeds(world.cellward(["diff"])), await world.log()];
  assert.match(diff.stdout, /moved/);
  assert.ok(log.some(({ approval }) => approval === pending.id));
  assert.ok(!JSON.stringify([pending, stderr, diff, log]).includes(world.decoy));
  await succeeds(world.cellward(["undo", "--yes"]));
  assert.equal(world.read(".env"), `API_KEY=${world.decoy}\n`);
});

test("a run that did nothing says nothing, and runs remove the journals past keep_runs", async (t) => {
  const world = await makeWorld(t);
  assert.equal((await succeeds(world.inCell("cat README.md"))).stderr, "");
  const flags = world.policy("[undo]\nkeep_runs = 1");
  for (const name of ["a", "b"]) await succeeds(world.inCell(`touch ${name}`, { flags }));
  assert.deepEqual(fs.readdirSync(`${world.home}/.local/state/cellward/journals`), [(await world.log())[0].run]);
});
