// Each real agent edits a CI file with its own tool, in its own way of saving.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { makeWorld, until } from "../support/world.js";
import { AGENTS, pathWithAgents } from "./agents.js";
import { startVendors } from "./mock-vendor.js";

const CI = ".github/workflows/ci.yml";

for (const [name, agent] of Object.entries(AGENTS).slice(0, ALL_COMBINATIONS ? undefined : 1))
  test(`an edit of a CI file by ${name} is one question with the diff, and the model hears of a no`, async (t) => {
    const world = await makeWorld(t, { setup: `mkdir -p .github/workflows; echo 'on: push' > ${CI}` });
    const file = world.path(CI);
    const steps = [
      agent.read(file),
      agent.edit(file, "on: push", "on: release"),
      agent.edit(file, "on: release", "on: fork"),
      agent.shell(`echo '# more' >> ${CI}`),
    ];
    const { flags, key, model } = await startVendors(t, world, steps);
    const args = ["agent", name, ...flags, "--ask", "wait", "--", ...agent.headless("Change the trigger")];
    const run = world.startCellward(args, { env: { [agent.key]: key, PATH: pathWithAgents(world) } });
    for (const [answer, shown] of [
      ["approve", /-on: push\n\+on: release/],
      ["deny", /-on: release\n\+on: fork/],
      ["deny", /\+# more/],
    ]) {
      const { id, detail } = await world.pendingApproval();
      assert.match(detail, shown);
      await world.cellward(["approvals", answer, id]);
    }
    await until(() => run.child.exitCode !== null, "the agent's end, with no further question");
    assert.equal(run.child.exitCode, 0, run.output.stderr);
    assert.equal(
      (await world.host("cat .github/workflows/*; ls -A .github/workflows")).stdout,
      "on: release\nci.yml\n",
    );
    assert.match(model.results[2], /refused to \w+ .*ci\.yml|EACCES/);
    assert.doesNotMatch(model.results[2], /success|Script completed/i);
    assert.match(model.results[3], /refused to write/);
  });
