// Rules for commands, with real programs. The other kinds of target are tested with their subjects.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeWorld, until } from "../support/world.js";

const rulesOf = async (world) => JSON.parse((await world.cellward(["approvals", "rules", "--json"])).stdout);

async function addRule(world, flags, argv) {
  const run = world.startCellward(["run", "--ask", "wait", ...flags, "--", ...argv]);
  const { id, covers } = await world.pendingApproval();
  const answered = await world.cellward(["approvals", "approve", id, "--for", "workspace"]);
  assert.deepEqual([answered.code, (await run.done).code], [0, 0], answered.stderr + run.output.stderr);
  return covers;
}

test("a rule for a command covers no other arguments, folder, variables, wrapper or content", async (t) => {
  const world = await makeWorld(t, {
    setup: `printf '#!/bin/sh\necho ran "$@"\n' > deploy; chmod +x deploy; echo 1 > plan`,
  });
  const flags = world.policy('[programs]\nask = ["deploy"]');
  const deploy = world.path("deploy");
  const [covers] = await addRule(world, flags, [deploy, "plan"]);
  assert.ok(covers.startsWith(`running ${deploy} plan in ${world.workspace}`), covers);
  const ran = async (argv, options) =>
    (await world.cellward(["run", "--ask", "deny", ...flags, "--", ...argv], options)).stdout;

  assert.equal(await ran([deploy, "plan"]), "ran plan\n");
  const [{ id }] = await rulesOf(world);
  assert.deepEqual((await world.log()).find(({ outcome }) => outcome === "approved").addedRules, [id]);
  const stretched = await Promise.all([
    ran([deploy, "plan", "now"]),
    ran([deploy, "plan"], { cwd: world.path("src") }),
    ran(["env", "MODE=other", deploy, "plan"]),
  ]);
  assert.deepEqual(stretched, ["", "", ""]);

  // A script's own commands meet the rule at their exec.
  world.write(
    "steps",
    `try() { echo -n "$1:"; \${2:-${deploy}} plan; }
    try same; (cd src; try elsewhere); mkdir copy; cp deploy copy; try copied copy/deploy
    echo 'echo more' >> deploy; try rewritten; cp copy/deploy deploy; try restored; echo 2 > plan; try replanned`,
  );
  assert.equal(await ran(["bash", "steps"]), "same:ran plan\nelsewhere:copied:rewritten:restored:ran plan\nreplanned:");
});

test("a rule for a program in a shell string does not follow the shell to another folder, and a deny beats it", async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy('[programs]\nask = ["ls"]');
  await addRule(world, flags, ["bash", "-c", "true; ls"]);
  const ran = async (script) => (await world.inCell(script, { flags: ["--ask", "deny", ...flags] })).stdout;
  assert.equal(await ran("echo other; ls; cd src; ls"), "other\nREADME.md\nsrc\n");
  world.policy('[programs]\nask = ["ls"]\ndeny = ["ls"]');
  assert.equal(await ran("true; ls"), "");
});

test('in a running run, a rule and a "no" hold until they are taken back, and end with the run', async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy('[programs]\nask = ["uname"]');
  world.write("loop", "while read; do uname 2>/dev/null || echo refused; done");
  const run = world.startCellward(["run", "--ask", "wait", ...flags, "--", "bash", "loop"], { keepInput: true });
  const approvals = (...words) => world.cellward(["approvals", ...words]);
  async function next(...answer) {
    const before = run.output.stdout.length;
    run.child.stdin.write("\n");
    if (answer.length > 0) {
      const { id } = await world.pendingApproval();
      assert.equal((await approvals(...answer, id)).code, 0);
    }
    return (await until(() => run.output.stdout.slice(before), "the program's turn")).trim();
  }

  assert.deepEqual([await next("deny"), await next()], ["refused", "refused"]);
  const [, denial] = await until(() => /approvals revoke (\w+)/.exec(run.output.stderr), "the remedy");
  assert.equal((await approvals("revoke", denial)).code, 0);
  assert.deepEqual([await next("approve", "--for", "run"), await next()], ["Linux", "Linux"]);
  const [rule] = await rulesOf(world);
  assert.deepEqual([(await approvals("revoke", rule.id)).code, await next("deny")], [0, "refused"]);
  run.child.stdin.end();
  await run.done;

  const [rules, log, again, mistyped] = await Promise.all([
    rulesOf(world),
    world.log(),
    approvals("revoke", rule.id),
    approvals("approve", "3f9c01ab", "--for", "ever"),
  ]);
  assert.deepEqual([rules, again.code, mistyped.code], [[], 1, 2]);
  const logged = log.filter(({ cell }) => cell === "person").map(({ subject, data }) => `${subject.verb} ${data.id}`);
  assert.deepEqual(logged, [`take back ${denial}`, `add ${rule.id}`, `take back ${rule.id}`]);
});

test("a rule turns install scripts on for no other install", async (t) => {
  const manifest = `echo '{"scripts":{"preinstall":"touch ran"}}'`;
  const setup = `mkdir other; ${manifest} > other/package.json; echo 'cd other; npm install --offline --no-audit' > more.sh`;
  const world = await makeWorld(t, { setup });
  const flags = world.policy('[packages]\nscripts = "ask"\n[programs]\nask = ["uname"]');
  await addRule(world, flags, ["bash", "-c", "uname; true"]);
  await world.inCell("uname; false && npm install --ignore-scripts; sh more.sh", { flags });
  assert.ok(!world.exists("other/ran"));

  const run = world.inCell("cd other; npm install --offline --no-audit", { flags: ["--ask", "wait", ...flags] });
  const { id, covers = [] } = await world.pendingApproval();
  assert.deepEqual(covers, []);
  await world.cellward(["approvals", "approve", id]);
  await run;
  assert.ok(world.exists("other/ran"));
});
