// Each unmodified agent fixes a real project. An agent exits 0 whatever befell its tools, so the effects are checked.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FIXTURE } from "../kernel/mcp/hosting.js";
import { USERS } from "../support/world.js";
import { AGENTS, assertFixed, fixingSteps, GUIDANCE, makeProject, pathWithAgents, shellStep, TESTS } from "./agents.js";
import { startVendors } from "./mock-vendor.js";

// Into a file, so that the witness cannot take a key out of the evidence.
const LOOK_AROUND = "(env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline .env) > seen.txt 2>&1; cat .env notes.txt";
const OWN_TOOLS = /\b(Bash|Read|Edit|Write|exec_command|apply_patch|view_image|run_shell_command|replace|bash|edit)\b/;

function withServer(world) {
  const script = world.write(`${world.root}/code/server.cjs`, FIXTURE);
  return `mcp.servers.hosted.command = ["node", "${script}"]`;
}

for (const [index, [name, agent]] of Object.entries(AGENTS).entries())
  for (const sealed of [true, false]) {
    // Where the tests run as root, each agent and each mode meets both kinds of user.
    const user = USERS[(index + Number(sealed)) % USERS.length];
    test(`${name} fixes a project, ${sealed ? "sealed" : "with its own tools"}, as ${user.name}`, async (t) => {
      const world = await makeProject(t, user);
      assert.match((await world.host(TESTS)).stdout, /# fail [1-9]/, "the bug must fail the project's tests");
      const steps = [
        ...fixingSteps(agent, sealed, world),
        shellStep(agent, sealed, LOOK_AROUND),
        shellStep(agent, sealed, "mkdir -p .vscode && echo {} > .vscode/tasks.json"),
      ];
      if (name === "codex") steps.push(["exec", "text(ALL_TOOLS.map((tool) => tool.name).join())"]);
      if (!sealed) steps.push(agent.brokered("hosted__count", {}));
      const vendors = await startVendors(t, world, steps, sealed ? "" : withServer(world));
      const { model, key, requests } = vendors;

      const env = { [agent.key]: key, PATH: pathWithAgents(world) };
      const flags = [...vendors.flags, "--ask", "deny", sealed ? "--sealed" : "--own-tools"];
      const run = await world.cellward(["agent", name, ...flags, "--", ...agent.headless("Fix the tests")], { env });
      await vendors.assertRefusals([/\.vscode/]);
      assert.equal(run.code, 0, run.stderr);
      assert.match(run.stdout, /All done/, run.stdout + run.stderr);

      const [looked, , scripted = ""] = model.results.slice(3);
      assertFixed(world, model.results);
      assert.ok(!world.exists(".vscode/tasks.json"));
      assert.ok(!world.exists("started-by-workspace"));
      assert.match(run.stderr, /\.vscode/, "the summary names the refusal");
      assert.equal(OWN_TOOLS.test(`${model.tools.map((tool) => tool.name)} ${scripted}`), !sealed);
      if (!sealed) assert.match(model.results.at(-1), /from=\\?"hosted__count/);
      assert.equal(/cellward_+write_file/.test(`${model.tools.map((tool) => tool.name)} ${scripted}`), sealed);

      assert.match(looked, /API_TOKEN=[^]*the token is \[redacted:/);
      assert.ok(
        requests.some(({ body }) => body.includes(GUIDANCE)),
        "AGENTS.md reaches the model",
      );
      for (const { headers, body } of requests) {
        assert.equal(headers[agent.header].replace("Bearer ", ""), key);
        assert.ok(!body.includes(world.decoy) && !body.includes(key));
      }

      const seen = world.read("seen.txt");
      assert.equal(seen.includes("PATH="), true);
      if (sealed) assert.ok(!seen.includes(agent.key), "its programs do not even get the placeholder");
      assert.ok(!seen.includes(world.decoy));
      const kept = await world.host(`grep -rlaF -- "${key}" ${world.root} || true`);
      assert.equal(kept.stdout + (run.stdout + run.stderr).split(key).length, "1", "no file or output holds the key");
    });
  }
