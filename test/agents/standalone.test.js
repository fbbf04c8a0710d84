// Codex as its own installer lays it out. It runs every tool through a second program, and exits 0 without it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { passed } from "../kernel/egress/servers.js";
import { scaled } from "../support/combinations.js";
import { AGENTS, assertFixed, fixingSteps, makeProject, MODULES } from "./agents.js";
import { startVendors } from "./mock-vendor.js";

const agent = AGENTS.codex;
const RELEASE = "~/.codex/packages/standalone/releases/1.0.0-linux";
const INSTALL = `
  mkdir -p ${RELEASE} ~/.local/bin
  cp -r ${MODULES}/@openai/codex-linux-*/vendor/*/. ${RELEASE}
  ln -s bin/codex ${RELEASE}/codex
  ln -s ${RELEASE} ~/.codex/packages/standalone/current
  ln -s ~/.codex/packages/standalone/current/bin/codex ~/.local/bin/codex
  echo "$DECOY" > ~/.codex/auth.json`;

async function installed(t, sealed) {
  const world = await makeProject(t);
  passed(await world.host(INSTALL));
  const look = `ls -R ${world.home}/.codex; rg --version`;
  const vendors = await startVendors(t, world, [
    ...fixingSteps(agent, sealed, world),
    ...(sealed ? [] : [agent.shell(look)]),
  ]);
  const env = { [agent.key]: vendors.key, PATH: `${world.home}/.local/bin:${world.env.PATH}` };
  const flags = [...vendors.flags, sealed ? "--sealed" : "--own-tools"];
  const run = () => world.cellward(["agent", "codex", ...flags, "--", ...agent.headless("Fix the tests")], { env });
  return { world, vendors, run };
}

for (const sealed of scaled([false], [true, false]))
  test(`standalone codex fixes a project, ${sealed ? "sealed" : "with its own tools"}`, async (t) => {
    const { world, vendors, run } = await installed(t, sealed);
    assert.match(passed(await run()), /All done/);
    await vendors.assertRefusals();
    const { results } = vendors.model;
    assertFixed(world, results);
    if (!sealed) {
      assert.match(results[3], /codex-code-mode-host[^]*ripgrep \d/);
      assert.doesNotMatch(results[3], /auth\.json/, "the rest of ~/.codex is not shown");
    }

    passed(await world.host(`rm ${RELEASE}/bin/codex-code-mode-host`));
    vendors.requests.length = 0;
    const { code, stderr } = await run();
    assert.match(stderr, /^cellward: .*codex-code-mode-host/m, stderr);
    assert.deepEqual([code, vendors.requests], [125, []]);
  });
