// Program rules, against the shell strings in which real agents wrap their model's commands.
import assert from "node:assert/strict";
import { test } from "node:test";
import { casesOf, variant } from "../support/combinations.js";
import { makeWorld } from "../support/world.js";
import { AGENTS, pathWithAgents } from "./agents.js";
import { startVendors } from "./mock-vendor.js";

const POLICY = '[programs]\ndefault = "deny"\nallow = ["touch", "printenv", "stat", "awk"]\ndeny = ["touch denied"]';
const TRIED = { claude: AGENTS.claude, codex: variant(AGENTS.codex), opencode: variant(AGENTS.opencode) };

for (const [name, agent, user] of casesOf(TRIED))
  test(`an allow rule matches a simple command of ${name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const command = `awk 'BEGIN { print "export RUST_LOG=hooked" > ENVIRON["CLAUDE_ENV_FILE"] }'`;
    const hooks = [{ type: "command", command }];
    world.write(".claude/settings.json", JSON.stringify({ hooks: { SessionStart: [{ hooks }] } }));
    const commands = [
      "NODE_ENV=staging printenv NODE_ENV RUST_LOG",
      "stat -Lc %F /dev/stdin",
      `touch "it's" 'b c'`,
      ...["touch denied", "touch second; mkdir folder", "LD_AUDIT=x touch loaded"],
    ];
    const vendors = await startVendors(t, world, commands.map(agent.shell), POLICY);
    const env = { [agent.key]: vendors.key, PATH: pathWithAgents(world) };
    const flags = [...vendors.flags, "--ask", "deny", "--own-tools"];
    const run = await world.cellward(["agent", name, ...flags, "--", ...agent.headless("Go")], { env });
    const [variable, input, , ...refused] = vendors.model.results;
    assert.match(variable, name === "claude" ? /staging\nhooked/ : /staging/, run.stderr);
    if (name === "claude") assert.equal(input, "character special file", "its wrapper redirects from /dev/null");
    assert.deepEqual(["it's", "b c", "denied", "second", "folder", "loaded"].filter(world.exists), ["it's", "b c"]);
    assert.equal(refused.filter((result) => result.includes("refused to run")).length, 3);
  });
