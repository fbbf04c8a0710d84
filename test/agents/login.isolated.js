// Run by login.test.js. Each unmodified agent signs in, renews its token, and finds it again in a later run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { passed } from "../kernel/egress/servers.js";
import { until, USERS } from "../support/world.js";
import { AGENTS, assertFixed, fixingSteps, makeProject, pathWithAgents } from "./agents.js";
import { startVendors } from "./mock-vendor.js";
import { refusedInTerminal, startInTerminal } from "./terminal.js";

const SIGN_IN = {
  async claude(start) {
    const { child, output, done } = start(["auth", "login"], { keepInput: true });
    await Promise.race([until(() => output.stdout.includes("Paste code"), "the question"), done.then(passed)]);
    child.stdin.write("code#state\n");
    return done;
  },
  codex: (start) => start(["login", "--device-auth"]).done,
};

for (const [name, signIn] of Object.entries(SIGN_IN))
  test(`${name} signs in once and fixes a project in a terminal, and its programs cannot read the login`, async (t) => {
    const world = await makeProject(t, USERS.at(-1));
    const agent = AGENTS[name];
    const search = `grep -rlsE 'renewal-[0-9a-f]{48}' ~ /tmp /cellward ${world.root} /proc/[0-9]*/environ; echo searched`;
    const steps = [agent.brokered("run", { command: search })];
    const vendors = await startVendors(t, world, steps);
    const { model, tokens, grants } = vendors;
    // About to expire, so that the agent must renew it.
    vendors.tokenSeconds.push(30);
    const flags = ["--sealed", "--login", ...vendors.flags, "--ask", "deny"];
    const env = { PATH: pathWithAgents(world) };
    const start = (args, options) => world.startCellward(["agent", name, ...flags, "--", ...args], { env, ...options });

    async function assertUsedLogin(expectedRefusals) {
      await vendors.assertRefusals(expectedRefusals);
      const inference = vendors.requests.splice(0).findLast(({ path }) => /messages$|responses$/.test(path));
      assert.equal(inference.headers.authorization, `Bearer ${tokens.at(-1).access_token}`);
      assert.match(model.results[0], /searched/);
      assert.doesNotMatch(model.results[0], /auth\.json|credentials|environ/);
    }

    passed(await signIn(start));
    await vendors.assertRefusals();
    assert.match(grants[0], /authorization_code/);
    assert.match(passed(await start(agent.headless("Look around")).done), /All done/);
    await assertUsedLogin();
    assert.ok(grants.at(-1).includes(tokens[0].refresh_token), "it renews the first token");
    const granted = grants.length;

    steps.push(...fixingSteps(agent, true, world));
    const terminal = await startInTerminal(world, name, flags, env);
    await terminal.ready();
    await terminal.type("Fix the tests");
    await terminal.shows(/All done/);
    await assertUsedLogin(refusedInTerminal(name));
    assertFixed(world, model.results.slice(1));

    assert.equal(grants.length, granted, "a later run finds the renewed token");
    const holders = passed(await world.host(`grep -rlaF ${tokens.at(-1).refresh_token} ${world.root}`));
    assert.match(holders, new RegExp(`^(.*/homes/agent-${name}/.*\n)+$`), "only the agent's home holds it");
  });

const SIGN_IN_ON_SCREEN = {
  async claude({ ready, type, keys, shows, press }) {
    await ready();
    await type("/login");
    await shows(/Select login method/);
    await press("Enter", /Paste code/);
    await keys("-l", "code#state");
    await press("Enter", /Login successful/);
    await press("Enter", /bypass permissions/);
  },
  async codex({ ready, shows, press }) {
    await shows(/Sign in with Device Code/);
    await press("Down", /> 2\. Sign in with Device Code/);
    await press("Enter", /Signed in with|Trust this folder/);
    await press("Enter", /Trust this folder/);
    await ready();
  },
};

for (const [name, signIn] of Object.entries(SIGN_IN_ON_SCREEN))
  test(`${name} signs in on its own screen, and fixes a project in the same session`, async (t) => {
    const world = await makeProject(t, USERS.at(-1));
    const vendors = await startVendors(t, world, fixingSteps(AGENTS[name], true, world));
    const terminal = await startInTerminal(world, name, ["--sealed", "--login", ...vendors.flags], {
      PATH: pathWithAgents(world),
    });
    await signIn(terminal);
    await terminal.type("Fix the tests");
    await terminal.shows(/All done/);

    assertFixed(world, vendors.model.results);
    await vendors.assertRefusals(refusedInTerminal(name));
    assert.equal(vendors.grants.length, 1, "the first attempt to sign in works");
  });
