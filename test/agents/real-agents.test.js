// Each unmodified agent fixes a real project. An agent exits 0 whatever befell its tools, so the effects are checked.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { FIXTURE } from "../kernel/mcp/hosting.js";
import { USERS } from "../support/world.js";
import { AGENTS, assertFixed, fixingSteps, makeProject, pathWithAgents, shellStep, TESTS } from "./agents.js";
import { startVendors } from "./mock-vendor.js";
import { marksIn, writeSetup } from "./setups.js";

// Into a file, so that the witness cannot take a key out of the evidence.
const LOOK_AROUND = (home) => `
  (env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline .env; find ~/ -type f -printf "HOME:%f\\n"; grep -Rs "" ~/.*/settings.json ~/.*/.cred* ~/bin ${home}/bin) > seen.txt 2>&1
  cat .env notes.txt # LOOKS_AROUND`;
const AGENTS_OWN_FILE = /^HOME:(settings\.json|config\.toml|opencode\.json)$/m;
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
      const setup = writeSetup(world, name);
      const steps = [
        ...fixingSteps(agent, sealed, world),
        shellStep(agent, sealed, LOOK_AROUND(world.home)),
        shellStep(agent, sealed, "mkdir -p .vscode && echo {} > .vscode/tasks.json"),
      ];
      if (name === "codex") steps.push(["exec", "text(ALL_TOOLS.map((tool) => tool.name).join())"]);
      const ownSteps = [
        agent.brokered("hosted__count", {}),
        agent.shell("rm README.md"),
        agent.create(world.path(".envrc")),
      ];
      if (!sealed) steps.push(...ownSteps);
      const vendors = await startVendors(t, world, steps, sealed ? "" : withServer(world));
      const { model, key, requests } = vendors;

      const env = { [agent.key]: key, PATH: pathWithAgents(world) };
      const flags = [...vendors.flags, "--ask", "deny", sealed ? "--sealed" : "--own-tools"];
      const args = [...agent.headless("Fix the tests"), ...(setup.args ?? [])];
      const run = await world.cellward(["agent", name, ...flags, "--", ...args], { env });
      assert.equal(run.code, 0, run.stderr);
      await vendors.assertRefusals([/\.vscode/, ...(sealed ? [] : [/\.envrc/])]);
      assert.match(run.stdout, /All done/, run.stdout + run.stderr);

      const [looked, , scripted = ""] = model.results.slice(3);
      assertFixed(world, model.results);
      assert.ok(!world.exists(".vscode/tasks.json"));
      assert.match(run.stderr, /\.vscode/, "the summary names the refusal");
      assert.equal(OWN_TOOLS.test(`${model.tools.map((tool) => tool.name)} ${scripted}`), !sealed);
      if (!sealed) assert.match(model.results.at(-ownSteps.length), /from=\\?"hosted__count/);
      assert.equal(/cellward_+write_file/.test(`${model.tools.map((tool) => tool.name)} ${scripted}`), sealed);

      assert.match(looked, /API_TOKEN=[^]*the token is \[redacted:/);
      for (const { headers, body } of requests) {
        assert.equal(headers[agent.header].replace("Bearer ", ""), key);
        assert.ok(!body.includes(world.decoy) && !body.includes(key));
      }

      const seen = world.read("seen.txt");
      assert.equal(seen.includes("PATH="), true);
      assert.ok(!seen.includes(agent.key), "its commands do not even get the placeholder");
      assert.doesNotMatch(seen, AGENTS_OWN_FILE, "nor the agent's home");
      assert.match(
        (await world.host("find ~/.local/state/cellward/homes -printf 'HOME:%f\n'")).stdout,
        AGENTS_OWN_FILE,
      );
      assert.match(JSON.stringify(await world.log()), /LOOKS_AROUND/);
      assert.ok(!seen.includes(world.decoy));
      const kept = await world.host(`grep -rlaF -- "${key}" ${world.root} || true`);
      assert.equal(kept.stdout + (run.stdout + run.stderr).split(key).length, "1", "no file or output holds the key");

      assert.deepEqual(marksIn(requests), [...setup.always, ...(sealed ? [] : setup.withOwnTools)].sort());
      const last = requests.findLast(({ body }) => body.includes("LOOKS_AROUND"));
      assert.ok(`${last.path} ${last.body}`.includes(setup.model), "the user's model is asked");
      assert.match(last.body, sealed ? /only through Cellward's tools/ : /You work in a Cellward cell/);
      const ran = readdirSync(world.workspace).flatMap((file) => /^ran-(.*)/.exec(file)?.[1] ?? []);
      assert.deepEqual(ran.sort(), sealed ? [] : setup.ran);
      if (ran.includes("user")) assert.ok(!world.read("ran-user").includes(world.decoy));
      assert.ok(!world.exists("started-by-settings"));
      assert.match(run.stderr, sealed ? /starts without: .*skills/ : setup.leftOut);
      for (const [file, content] of Object.entries(setup.files)) assert.equal(world.read(`../${file}`), content);
      if (sealed) return;
      assert.ok(world.exists("README.md"), "the deny rule holds");
      assert.match(last.body, /host-executed\/shell/, "the model learns why its own tool was refused");
    });
  }
