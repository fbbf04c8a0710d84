// A full-screen agent in tmux fixes a project. Then the broker asks in the same terminal, and gives it back.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { AGENTS, assertFixed, fixingSteps, makeProject, pathWithAgents, shellStep } from "./agents.js";
import { startVendors } from "./mock-vendor.js";
import { refusedInTerminal, startInTerminal } from "./terminal.js";

/** Whether it is sealed: in `make test`, and in `make test-all`. sessions.test.js has more of Claude Code and Codex. */
const MODES = {
  claude: [[], [true]],
  codex: [[], [true]],
  gemini: [[true], [true, false]],
  opencode: [[], [true, false]],
};

for (const [name, agent] of Object.entries(AGENTS))
  for (const sealed of MODES[name][Number(ALL_COMBINATIONS)])
    test(`${name} works in a terminal, ${sealed ? "sealed" : "with its own tools"}, with an approval`, async (t) => {
      const world = await makeProject(t);
      const write = sealed
        ? agent.brokered("write_file", { path: ".envrc", content: "use node\n" })
        : shellStep(agent, sealed, "echo use node > .envrc");
      const vendors = await startVendors(t, world, [...fixingSteps(agent, sealed, world), write]);
      const env = { [agent.key]: vendors.key, PATH: pathWithAgents(world) };
      // Claude Code sends a prompt from its command line at the first moment, when its tools may not be connected.
      const atOnce = name === "claude" ? ["--", "Fix the tests"] : [];
      const flags = [...vendors.flags, sealed ? "--sealed" : "--own-tools", ...atOnce];
      const { keys, shows, waitFor, ready, type } = await startInTerminal(world, name, flags, env);

      await ready();
      if (atOnce.length === 0) await type("Fix the tests");
      await shows(sealed ? /\.envrc[^]*\+use node/ : /\.envrc/);
      await shows(/Allow this\?/);
      assert.equal(world.exists(".envrc"), false);
      await keys("y", "Enter");
      await waitFor(() => world.exists(".envrc") && world.read(".envrc") === "use node\n", "the approved write");
      await shows(/All done/);
      await keys("-l", "Thank you");
      await shows(/Thank you/);
      assertFixed(world, vendors.model.results);
      await vendors.assertRefusals(refusedInTerminal(name));
    });
