import assert from "node:assert/strict";
import { test } from "node:test";
import { AS_SELF } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { makeWorld, until } from "../../support/world.js";

const WAIT = ["--ask", "wait"];
const TASKS = ".vscode/tasks.json";
const SETUP = `mkdir .vscode; echo old > ${TASKS}`;
const inCell = (world, script, options) => world.startCellward(["run", ...WAIT, "--", "bash", "-c", script], options);
const answer = async (world, how, { id }) => (await world.cellward(["approvals", how, String(id)])).code;

for (const user of AS_SELF)
  test(`an approval shows the true object and a diff, and is spent once, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: `${SETUP}; ln -s .vscode build` });
    const run = inCell(
      world,
      `for text in $'new\\e[2J' again; do echo "$text" > t; mv t build/tasks.json; echo $?; done`,
    );
    const first = await world.pendingApproval();
    const { stdout: shown } = await world.cellward(["approvals", "list"]);
    assert.match(shown, /-old\n.*\+new[^]*\.vscode\/tasks\.json[^]*reached as .*build\/tasks\.json/);
    assert.ok(!shown.includes("\x1b[2J"));
    assert.equal(world.read(TASKS), "old\n");
    assert.equal(await answer(world, "approve", first), 0);
    await until(() => run.output.stdout);
    assert.notEqual(await answer(world, "approve", first), 0);
    await answer(world, "deny", await world.pendingApproval());
    assert.equal((await run.done).stdout, "0\n1\n");
    assert.equal(world.read(TASKS), "new\x1b[2J\n");
    const outcomes = (await world.log()).map(({ outcome }) => outcome);
    assert.deepEqual(
      outcomes.filter((one) => one === "approved" || one === "refused"),
      ["approved", "refused"],
    );
  });

const CHANGES = {
  "the file is edited": `echo user > ${TASKS}`,
  "the file is replaced by one like it": `cp -p ${TASKS} t2; mv t2 ${TASKS}`,
  "its folder is swapped": "mv .vscode elsewhere; cp -a elsewhere .vscode",
};
for (const [what, change] of Object.entries(CHANGES))
  test(`an approved write fails at both gates if ${what} first`, async (t) => {
    const world = await makeWorld(t, { setup: SETUP });
    const meddle = async () => {
      const pending = await world.pendingApproval();
      await world.host(change);
      await answer(world, "approve", pending);
    };
    const run = inCell(world, `echo new > ${TASKS}`);
    await meddle();
    assert.match((await run.done).stderr, /changed between the question and the use/);
    await world.host("rm -rf elsewhere");
    const tools = await connectTools(world, { flags: WAIT });
    const [result] = await Promise.all([tools.call("write_file", { path: TASKS, content: "new" }), meddle()]);
    assert.match(result.text, /changed between the question and the use/);
    assert.equal((await world.host("grep -rl new .vscode elsewhere")).stdout, "");
  });

test("what was approved cannot be rewritten through a descriptor that is still open", async (t) => {
  const script = `exec 3> t; echo shown >&3; mv t ${TASKS}; echo smuggled >&3`;
  const world = await makeWorld(t, { setup: SETUP });
  const run = inCell(world, script);
  await answer(world, "approve", await world.pendingApproval());
  assert.equal((await run.done).code, 0);
  assert.equal(world.read(TASKS), "shown\n");
  await world.host(script);
  assert.equal(world.read(TASKS), "shown\nsmuggled\n");
});

test("a question says each thing once", async (t) => {
  const world = await makeWorld(t, { setup: "touch .envrc" });
  const run = world.inCell(`python3 -c 'import os; os.chmod(".envrc", 0o100600)'; rm .envrc`, {
    flags: ["--ask", "wait"],
  });
  for (const action of ["set mode 600 on", "remove"]) {
    const { id, detail } = await world.pendingApproval();
    assert.equal(detail, `${action} ${world.path(".envrc")}`);
    await world.cellward(["approvals", "approve", id]);
  }
  assert.deepEqual([(await run).code, world.exists(".envrc")], [0, false]);
});

test("content that the cell changes while it waits is not installed", async (t) => {
  const world = await makeWorld(t, { setup: SETUP });
  const run = inCell(world, `exec 3> t; echo shown >&3; mv t ${TASKS} & read; echo more >&3; echo done; wait`, {
    keepInput: true,
  });
  const pending = await world.pendingApproval();
  run.child.stdin.end("\n");
  await until(() => run.output.stdout);
  await answer(world, "approve", pending);
  await run.done;
  assert.equal(world.read(TASKS), "old\n");
});

test("other writes go on while one waits, and Ctrl-C withdraws the question", async (t) => {
  const world = await makeWorld(t, { setup: SETUP });
  const run = inCell(world, `exec 3<&0; (read <&3; echo free > src/b.txt) & exec python3 -c 'open("${TASKS}", "w")'`, {
    keepInput: true,
  });
  const pending = await world.pendingApproval();
  run.child.stdin.end("\n");
  await until(() => world.exists("src/b.txt"));
  run.child.kill("SIGINT");
  assert.equal((await run.done).code, 130);
  assert.notEqual(await answer(world, "approve", pending), 0);
  assert.equal(world.read(TASKS), "old\n");
});
