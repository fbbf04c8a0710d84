// --env, and the hint about a variable that was set for the command.
import assert from "node:assert/strict";
import { test } from "node:test";
import { whyNotGiven } from "../../dist/policy/decide/environment.js";
import { casesOf, variant } from "../support/combinations.js";
import { customAgent } from "../support/custom-agent.js";
import { COMMAND, startDaemon } from "../support/daemon.js";
import { connectTools } from "../support/mcp-client.js";
import { makeSite } from "../support/policy.js";
import { makeWorld } from "../support/world.js";

const FLAGS = ["--env", "PASSED", "--env=GIVEN=plain words=1", "--env", "EMPTY=", "--env", "LAST=a", "--env", "LAST=b"];
const PRINT = 'echo "$PASSED,$GIVEN,${EMPTY-unset},$LAST,${OTHER-unset}"';
const PRINTED = "inherited,plain words=1,,b,unset\n";
const env = { PASSED: "inherited", OTHER: "dropped" };

test("--env reaches commands, with and without the daemon, and its values are not kept", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const flags = [...FLAGS, ...world.policy('env.set.LAST = "policy"')];
  const run = await world.inCell(PRINT, { flags, env });
  assert.deepEqual([run.stdout, run.stderr], [PRINTED, ""]);

  await startDaemon(world);
  const { call } = await connectTools(world, { flags, env });
  assert.ok((await call("run", { command: PRINT })).text.startsWith(PRINTED));
  const source = `import { execSync } from "node:child_process";
    process.stdout.write(process.env.GIVEN + ";" + execSync(${JSON.stringify(PRINT)}));`;
  const agent = await world.cellward([...customAgent(world, "probe", source).words, "--own-tools", ...FLAGS], { env });
  assert.equal(agent.stdout, `plain words=1;${PRINTED}`, agent.stderr);

  const kept = await world.host(`${COMMAND} ps --json; grep -rhaoE 'GIVEN=.{8}|plain words|inherited' ~/.local/state`);
  assert.match(kept.stdout, /"host":"daemon"/);
  assert.match(kept.stdout, /^GIVEN=\[masked\]$/m);
  assert.doesNotMatch(kept.stdout, /plain words|inherited/);
});

test("--env passes no secret under any name, and says what it cannot pass", async (t) => {
  const world = await makeWorld(t, { repository: false, setup: 'echo "file$DECOY" | rev > ~/token' });
  const fromFile = world.read("../token").trim();
  const policy = world.policy(`
    secrets.API = { from = "env:REAL", hosts = ["a.test"] }
    secrets.SERVERS = { from = "file:~/token", hosts = ["a.test"] }
    mcp.servers.one = { command = ["true"], secrets = ["SERVERS"] }`);
  const run = (...flags) =>
    world.inCell("env", { flags: [...policy, ...flags], env: { REAL: world.decoy, COPY: world.decoy } });
  const refused = casesOf({
    REAL: variant(/--env REAL is refused: it holds a secret/),
    COPY: /--env COPY is refused: it holds the secret API/,
    [`URL=https://me:${fromFile}@a.test`]: /--env URL is refused: it holds the secret SERVERS/,
    "HOME=/": variant(/--env HOME is refused: Cellward sets/),
    [`A-B=${world.decoy}`]: /--env takes NAME or NAME=VALUE/,
  });
  for (const [option, message] of refused) {
    const { code, stdout, stderr } = await run("--env", option);
    assert.deepEqual([code, stdout], [125, ""]);
    assert.match(stderr, message);
    assert.ok(!stderr.includes(world.decoy) && !stderr.includes(fromFile));
  }
  const { code, stderr } = await run("--env", "UNSET", "--env", "npm_config_update_notifier=true");
  assert.match(stderr, /--env UNSET passes nothing.*\n.*--env npm_config_update_notifier has no effect/);
  assert.equal(code, 0);
});

test("--env stays under the admin's ceiling", async (t) => {
  const site = makeSite(t);
  const allowed = async (admin) => {
    const policy = await site.load({ admin, user: { env: { pass: ["*"] } } });
    return ["APP_MODE", "APP_FIXED", "OTHER", "TZ"].filter((name) => whyNotGiven(policy, name) === undefined);
  };
  const env = { set: { APP_FIXED: "1" } };
  assert.deepEqual(await allowed({ env, ceiling: { env: { pass: ["APP_*"] } } }), ["APP_MODE", "TZ"]);
  assert.deepEqual(await allowed({ env, ceiling: { open: ["env"] } }), ["APP_MODE", "APP_FIXED", "OTHER", "TZ"]);
});

test("the hint names what was set for the command, and nothing that the shell has exported", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const exported = Array.from({ length: 1000 }, (_, index) => `export TOOL_${index}=$HOME`);
  world.write(
    "../.bash_profile",
    ["export NODE_ENV=development DEBUG=app", `PATH=${world.env.PATH}`, ...exported].join("\n"),
  );
  const stderrOf = async (shell, line) => {
    const script = `${line.replace("cellward", COMMAND)} -- true; exit`;
    return (await world.start([shell, "-lc", script], { env: { SHELL: "/bin/bash" } }).done).stderr;
  };
  // Bash lists LATER before SHELL, where it puts the variables of a command.
  assert.equal(await stderrOf("bash", "export LATER=1 RUST_LOG=info; cellward run"), "");
  const set =
    "NODE_ENV=test MY_FLAG=value1 GIVEN=1 MY_TOKEN=value2 TZ=UTC PIP_INDEX_URL=https://a.test XDG_CACHE_HOME=~/c";
  assert.equal(
    await stderrOf("bash", `${set} cellward run --env GIVEN`),
    "cellward: commands do not get MY_FLAG, NODE_ENV; add --env MY_FLAG --env NODE_ENV, or run `cellward policy allow env.pass MY_FLAG NODE_ENV`\n" +
      "cellward: commands do not get MY_TOKEN; [secrets] in a policy gives them a placeholder\n",
  );
  // Another shell's order says nothing, so only well-known names are told.
  world.write("../.profile", `export DEBUG=app EDITOR=vi PATH=${world.env.PATH}`);
  assert.match(await stderrOf("sh", "NODE_ENV=test cellward run"), /^cellward: commands do not get NODE_ENV;.*\n$/);
});
