// Each unmodified agent signs in, and uses and renews a login whose tokens it never has.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { passed } from "../kernel/egress/servers.js";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { makeWorld, until, USERS } from "../support/world.js";
import { AGENTS, assertFixed, fixingSteps, makeProject, pathWithAgents } from "./agents.js";
import { ACCOUNTS } from "./mock-login.js";
import { startVendors } from "./mock-vendor.js";
import { refusedInTerminal, startInTerminal } from "./terminal.js";

const STATE = ".local/state/cellward";
const isInference = ({ path }) => /messages$|responses$/.test(path);

const LOGINS = {
  claude: {
    async signIn(start) {
      const { child, output, done } = start(["auth", "login"], { keepInput: true });
      await Promise.race([until(() => output.stdout.includes("Paste code"), "the question"), done.then(passed)]);
      child.stdin.write("code#state\n");
      return done;
    },
    async signInOnScreen({ ready, type, keys, shows, press }) {
      await ready();
      await type("/login");
      await shows(/Select login method/);
      await press("Enter", /Paste code/);
      await keys("-l", "code#state");
      await press("Enter", /Login successful/);
      await press("Enter", /bypass permissions/);
    },
    signOut: ["auth", "logout"],
    /** As the agent has left it in its home under the first release. */
    oldFile(logins) {
      const { access_token: accessToken, refresh_token: refreshToken, scope } = logins.signIn("anthropic");
      const login = { accessToken, refreshToken, expiresAt: Date.now() + 36e6, scopes: scope.split(" ") };
      return [".claude/.credentials.json", { claudeAiOauth: { ...login, subscriptionType: "max" } }];
    },
  },
  codex: {
    signIn: (start) => start(["login", "--device-auth"]).done,
    async signInOnScreen({ ready, shows, press }) {
      await shows(/Sign in with Device Code/);
      await press("Down", /> 2\. Sign in with Device Code/);
      await press("Enter", /Signed in with|Trust this folder/);
      await press("Enter", /Trust this folder/);
      await ready();
    },
    signOut: ["logout"],
    oldFile(logins) {
      const { id_token, access_token, refresh_token } = logins.signIn("openai");
      const tokens = { id_token, access_token, refresh_token, account_id: ACCOUNTS.own.uuid };
      return [".codex/auth.json", { auth_mode: "chatgpt", OPENAI_API_KEY: null, tokens, last_refresh: new Date() }];
    },
  },
};

/** Searches the homes, each run's /tmp, the log and the workspace. Finding the store is the control. */
function assertOnlyStored(world, name, { logins }, shown = "") {
  const { stdout } = spawnSync("grep", ["-rlasFf-", world.root], {
    input: logins.secrets.join("\n"),
    encoding: "utf8",
  });
  assert.equal(stdout, `${world.home}/${STATE}/logins/${name}.json\n`);
  assert.ok(!logins.secrets.some((secret) => shown.includes(secret)), shown);
}

async function setUp(t, name, user) {
  const world = await makeWorld(t, { user, setup: "git init -q ../second" });
  const vendors = await startVendors(t, world, []);
  const start = (flags, args, { env, ...options } = {}) =>
    world.startCellward(["agent", name, ...vendors.flags, "--ask", "deny", ...flags, "--", ...args], {
      env: { PATH: pathWithAgents(world), ...env },
      ...options,
    });
  return { world, vendors, start, prompt: AGENTS[name].headless("Say hello") };
}

/** One run in each mode, each in its own workspace. The token expires once both have sent a request with it. */
async function assertRenewedOnce(name, { world, vendors, start, prompt }) {
  const { logins } = vendors;
  const senders = new Set();
  const issued = logins.issued.length;
  vendors.before = async (request) => {
    if (!isInference(request) || logins.issued.length > issued) return;
    senders.add(request.body.includes(`${world.home}/second`));
    await until(() => senders.size === 2, "both runs");
    logins.all.at(-1).expiresAt = logins.issued.length > issued ? Infinity : 0;
  };
  const started = [start(["--own-tools"], prompt), start(["--sealed"], prompt, { cwd: `${world.home}/second` })];
  const runs = await Promise.all(started.map(({ done }) => done));
  for (const run of runs) assert.match(passed(run), /All done/);
  assert.deepEqual([logins.issued.length, logins.all.at(-1).revoked], [issued + 1, false]);
  await vendors.assertRefusals();
  assertOnlyStored(world, name, vendors, JSON.stringify(runs));
  vendors.before = () => undefined;
}

for (const [index, [name, login]] of Object.entries(LOGINS).entries()) {
  const user = USERS[index % USERS.length];

  if (ALL_COMBINATIONS || name === "codex")
    test(`${name} signs in by its command, renews once for two runs, and signs out, as ${user.name}`, async (t) => {
      const made = await setUp(t, name, user);
      const { vendors, start, prompt } = made;
      const signedIn = await login.signIn((args, options) => start(["--login"], args, options));
      passed(signedIn);
      assert.match(signedIn.stderr, /signed in as dev@example\.test/);
      await vendors.assertRefusals();
      await assertRenewedOnce(name, made);

      assert.match(passed(await start([], prompt, { env: { [AGENTS[name].key]: vendors.key } }).done), /All done/);
      await vendors.assertRefusals();
      assert.ok(JSON.stringify(vendors.requests.findLast(isInference).headers).includes(vendors.key), "a key wins");
      const atGateway = await start(["--model-url", "https://gateway.example.test/team"], prompt).done;
      assert.match(atGateway.stderr, /_API_KEY is not set/, "only --login sends the token to a gateway");

      passed(await start([], login.signOut).done);
      assert.equal(vendors.logins.all[0].revoked, true);
      assert.match((await start([], prompt).done).stderr, new RegExp(`sign in with .cellward agent ${name} --login`));
    });

  if (ALL_COMBINATIONS || name === "claude")
    test(`${name} keeps its login of the first release, and renews it once for two runs`, async (t) => {
      const made = await setUp(t, name, user);
      const [file, content] = login.oldFile(made.vendors.logins);
      made.world.write(`../${STATE}/homes/agent-${name}/${file}`, JSON.stringify(content));
      await assertRenewedOnce(name, made);
    });

  for (const sealed of [false, true].filter((one) => ALL_COMBINATIONS || (name === "claude" && !one)))
    test(`${name} signs in on its own screen and fixes a project, ${sealed ? "sealed" : "with its own tools"}`, async (t) => {
      const world = await makeProject(t, USERS.at(-1));
      const vendors = await startVendors(t, world, fixingSteps(AGENTS[name], sealed, world));
      const flags = [sealed ? "--sealed" : "--own-tools", "--login", ...vendors.flags];
      const terminal = await startInTerminal(world, name, flags, { PATH: pathWithAgents(world) });
      await login.signInOnScreen(terminal);
      await terminal.type("Fix the tests");
      await terminal.shows(/All done/);

      assertFixed(world, vendors.model.results);
      await vendors.assertRefusals(refusedInTerminal(name));
      assert.deepEqual(vendors.logins.grants, ["authorization_code"], "the first attempt to sign in works");
      assertOnlyStored(world, name, vendors);
    });
}

if (ALL_COMBINATIONS)
  test("in a terminal, claude has the model of its plan from the first prompt on", async (t) => {
    const { world, vendors, start } = await setUp(t, "claude", USERS.at(-1));
    passed(await LOGINS.claude.signIn((args, options) => start(["--sealed", "--login"], args, options)));
    const terminal = await startInTerminal(world, "claude", vendors.flags, { PATH: pathWithAgents(world) });
    await terminal.ready();
    await terminal.type("Say hello");
    await terminal.shows(/All done/);
    const { body } = vendors.requests.findLast((request) => isInference(request) && request.body.includes("Bash"));
    assert.match(JSON.parse(body).model, /opus/);
  });
