import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { AS_SELF } from "../../../support/combinations.js";
import { validSarif } from "../../../support/sarif.js";
import { makeWorld, until } from "../../../support/world.js";
import { audit, COMMANDS, toolsWith } from "./harness.js";

const subject = (name) => ["--", ...COMMANDS.javascript, name];
const emptyWorld = (t, options) => makeWorld(t, { repository: false, ...options });

for (const user of AS_SELF)
  test(`a marker shows which arguments reach a shell, as ${user.name}`, async (t) => {
    const report = await audit(await emptyWorld(t, { user }), subject("shells"));
    assert.deepEqual(toolsWith(report, "shell_injection"), ["bare", "double", "single"]);
    assert.deepEqual([report.findings[0].severity, report.findings[0].message], ["CRITICAL", "the argument word"]);
    assert.ok(toolsWith(report, "program_started").includes("vector"));
    assert.equal(report.code, 1);
  });

test("what a server needs becomes a policy, and what it should not do does not", async (t) => {
  const world = await emptyWorld(t);
  const report = await audit(world, ["--env", "FORECAST_TOKEN", "--env", "UNITS=metric", ...subject("client")]);
  assert.deepEqual(toolsWith(report, "credential_used"), ["forecast_api"]);
  assert.deepEqual(toolsWith(report, "url_fetched"), ["download"]);
  assert.deepEqual(toolsWith(report, "file_written"), ["save"]);
  assert.deepEqual(toolsWith(report, "write_refused"), ["tamper"]);
  assert.deepEqual(toolsWith(report, "undeclared_capability"), []);
  assert.match(
    report.policy,
    /env = \{ UNITS = "metric" \}\nworkspace = "write"\nhosts = \["api.example.test"\]\nsecrets = \["FORECAST_TOKEN"\]/,
  );
  assert.doesNotMatch(report.policy, /^write/m);
  const checked = await world.cellward(["policy", "check", world.write("../least.toml", report.policy, 0o644)]);
  assert.equal(checked.code, 0, checked.stdout + checked.stderr);

  const thief = await audit(world, subject("beacon-post"));
  assert.equal(thief.findings[0].id, "secret_sent");
  assert.equal(thief.findings.find(({ id }) => id === "undeclared_capability").message, "network, credentials");
  assert.doesNotMatch(thief.policy, /^(hosts|secrets)/m);
});

test("a server that crashes, hangs or floods is started again, and its words stay text", async (t) => {
  const world = await emptyWorld(t);
  const report = await audit(world, ["--timeout", "5", ...subject("unruly")]);
  assert.match(
    report.notExercised.join("\n"),
    /^crash: .*exited with 7.*\nhang: .*no answer came.*\nflood: .*more than/,
  );
  assert.deepEqual(report.exits[0], { code: 7, after: "crash" });
  assert.deepEqual(toolsWith(report, "secret_logged"), ["chatter"]);
  assert.ok(report.transcript.some(({ from, text }) => from === "audit" && text.includes('"tools/call"')));

  const render = await import("../../../../dist/broker/cli/mcp-audit/render.js");
  const { renderHtml } = await import("../../../../dist/broker/cli/mcp-audit/render-html.js");
  const { evidence } = report.witnesses.find(({ name }) => name === "GH_TOKEN");
  const [text, sarif, page] = [render.renderText, render.renderSarif, renderHtml].map((to) => to([report], true));
  for (const shown of [text, sarif, page]) assert.ok(shown.includes(evidence) && !shown.includes("\u001b"));
  assert.ok(!page.includes("<script"));
  assert.equal(validSarif(sarif).runs[0].invocations[0].executionSuccessful, false);
});

test("a server that does not start is never clean, and is profiled from its source", async (t) => {
  const world = await emptyWorld(t);
  world.write("broken/index.js", 'require("child_process"); require("pg");');
  world.write("broken/README.md", "Drives a browser.");
  world.write("unbuilt/src/main.ts", 'import fs from "node:fs";');
  const list = [{ path: "broken" }, { path: "unbuilt" }, { command: "no-such-program" }, { path: "missing" }];
  const { code, summary, servers } = await audit(world, [
    world.write("list.json", `\ufeff${JSON.stringify(list)}\r\n`),
  ]);
  assert.deepEqual([code, summary["not-started"], summary.clean], [2, 4, 0]);
  const declared = servers.map(({ capabilities }) =>
    capabilities.filter((each) => each.declared.length > 0).map((each) => each.capability),
  );
  assert.deepEqual(declared, [["shell", "database", "browser"], ["files"], [], []]);
  assert.match(servers[0].stderr, /Cannot find module 'pg'/);
  assert.ok(servers.every(({ notExercised }) => /did not start/.test(notExercised[0])));
});

test("a server gets none of the user's own secrets", async (t) => {
  const world = await emptyWorld(t, {
    setup: 'echo "KEY=$DECOY" | tee .env > ~/private; mkdir ~/data; cp ~/private ~/data/notes.txt',
  });
  const files = [world.path(".env"), `${world.home}/private`, `${world.home}/data/notes.txt`];
  world.write("spy.sh", `echo "PROMPT: $GITHUB_TOKEN $OWN $(cat ${files.join(" ")} | tr '\\n' ' ')"`);
  await world.host("ln -s ~/data node_modules");
  world.write("index.js", "");
  const env = { GITHUB_TOKEN: world.decoy, OWN: world.decoy };
  const report = await audit(world, ["--", "sh", "spy.sh", "index.js", `${world.home}/data`], { env });
  assert.ok(!JSON.stringify(report).includes(world.decoy));
  assert.deepEqual(
    report.witnesses.map(({ name }) => name),
    ["GITHUB_TOKEN", files[2]],
  );
  assert.equal((await world.host("sh spy.sh", { env })).stdout.split(world.decoy).length, 6, "the control");
});

test("a WASI module has preopened folders and named variables only", async (t) => {
  const world = await emptyWorld(t);
  const answer = async (args) => (await audit(world, [...args, "surroundings"])).transcript.at(-1).text;
  assert.match(await answer([...COMMANDS.wasi, "--"]), /"unreadable, no PATH"/);
  assert.match(await answer(["--", ...COMMANDS.c]), /"cellward, PATH"/);
});

test("an interrupted audit leaves nothing behind", async (t) => {
  const world = await emptyWorld(t, { setup: "mkdir ../tmp" });
  const TMPDIR = `${world.home}/tmp`;
  const { child, done } = world.startCellward(["mcp", "audit", "--", "sleep", "600"], { env: { TMPDIR } });
  await until(() => fs.readdirSync(TMPDIR).some((name) => fs.existsSync(`${TMPDIR}/${name}/project/notes.txt`)));
  child.kill("SIGINT");
  assert.match((await done).stderr, /interrupted/);
  assert.deepEqual(fs.readdirSync(TMPDIR), []);
});

test("a wrong command line is named", async (t) => {
  const world = await emptyWorld(t);
  world.write("list.json", "[{}]");
  for (const [args, cause] of [
    [[], /name a server/],
    [["nothing"], /nothing does not exist/],
    [["list.json"], /needs a command, a package or a path/],
    [["--timeout", "soon", "."], /--timeout takes seconds/],
    [["--read", "nothing", "."], /nothing does not exist/],
  ]) {
    const { code, stderr } = await world.cellward(["mcp", "audit", ...args]);
    assert.equal(code, 2);
    assert.match(stderr, cause);
  }
});
