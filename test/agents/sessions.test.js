// A person uses the real Claude Code and Codex in tmux, with no option. `make test-all` does the same outside any cell,
// against the same scripted model, and compares.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { FIXTURE } from "../kernel/mcp/hosting.js";
import { AGENTS } from "./agents.js";
import * as claude from "./sessions/claude.js";
import * as codex from "./sessions/codex.js";
import { differences, observe } from "./sessions/compare.js";
import { makePlace } from "./sessions/place.js";
import { refusedInTerminal } from "./terminal.js";

const ABOUT_THE_CELL = /^model, only inside: You work in a Cellward cell/;
/** Every difference that is expected. docs/agents.md explains each. */
const KNOWN = {
  claude: [
    ABOUT_THE_CELL,
    /^model, only inside: (Codebase and user instructions are shown below|Contents of \S+\/cellward\.md)/,
    // Its home is another folder.
    /^model, only \w+: You have a persistent file-based memory at /,
    /^model, only \w+: No plan file exists yet/,
    // It cannot move a session to the background.
    /^model, only outside: - claude: Catch-all/,
  ],
  codex: [
    ABOUT_THE_CELL,
    // Its home is another folder.
    /^model, only \w+: - `rN` = `\S+\/\.codex\/skills\/\.system`/,
  ],
};

const SERVER_SETTINGS = {
  claude: [".mcp.json", JSON.stringify({ mcpServers: { team: { command: "node", args: ["team.cjs"] } } })],
  codex: [".codex/config.toml", '[mcp_servers.team]\ncommand = "node"\nargs = ["team.cjs"]\n'],
};

async function assertNoRefusals({ world }, name) {
  const refused = (await world.log()).filter(({ outcome }) => outcome === "refused");
  const unexpected = refused
    .map(({ subject }) => `${subject.verb} ${subject.object}`)
    .filter((refusal) => !refusedInTerminal(name).some((pattern) => pattern.test(refusal)));
  assert.deepEqual(unexpected, []);
}

for (const [name, script] of Object.entries({ claude, codex })) {
  async function resume(place, task, flags) {
    await script.resume(place, task, flags);
    assert.match(place.sent(task), /TASK_mention.*Finished plan/);
  }

  /** In the other mode, where the model has the broker's tools. */
  async function resumeSealed(place) {
    await resume(place, "sealed", ["--sealed"]);
    assert.equal(place.world.read("resumed.txt"), "yes\n");
  }

  test(`a session with ${name} works as it does outside a cell`, async (t) => {
    const inside = await makePlace(t, name, true, script.tasks);
    await script.session(inside);
    assert.ok(inside.screens.exit.includes(`cellward agent ${name} --`), inside.screens.exit);
    await assertNoRefusals(inside, name);

    if (ALL_COMBINATIONS) {
      await resume(inside, "again");
      const outside = await makePlace(t, name, false, script.tasks);
      await script.session(outside);
      await resume(outside, "again");
      const found = differences(await observe(inside), await observe(outside));
      const isKnown = (line) => KNOWN[name].some((pattern) => pattern.test(line));
      const gone = KNOWN[name].filter((pattern) => !found.some((line) => pattern.test(line)));
      assert.deepEqual({ unknown: found.filter((line) => !isKnown(line)), gone }, { unknown: [], gone: [] });
    }
    await resumeSealed(inside);
  });

  if (ALL_COMBINATIONS)
    test(`${name} uses a server of the project's settings after a yes at its start`, async (t) => {
      // Claude Code sends a prompt before its servers have connected, outside a cell too. Its search waits for them.
      const search = name === "claude" ? [["ToolSearch", { query: "select:mcp__cellward__team__read" }]] : [];
      const tasks = () => ({ call: [...search, AGENTS[name].brokered("team__read", { path: "notes.txt" })] });
      const { world, model, open } = await makePlace(t, name, true, tasks);
      world.write("team.cjs", FIXTURE);
      world.write(...SERVER_SETTINGS[name]);
      const { keys, ready, shows, type } = await open();
      await shows(/Host team in this workspace\?/);
      await keys("y", "Enter");
      await ready();
      await type("TASK_call");
      await shows(/Finished call/);
      assert.match(model.tasks.call.results.join(), /MARK_MENTION/);
    });

  for (const [title, check] of Object.entries(ALL_COMBINATIONS ? script.more : {}))
    for (const inside of [true, false])
      test(`${title}, ${inside ? "inside Cellward" : "outside any cell"}`, async (t) =>
        check(await makePlace(t, name, inside, script.tasks)));
}
