import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import test from "node:test";
import { selectCases } from "../../../../dist/broker/cli/replay/catalogue.js";
import { replay as replayCases } from "../../../../dist/broker/cli/replay/replay.js";
import { portable } from "../../../../dist/broker/cli/replay/user-policy.js";
import { ALL_COMBINATIONS } from "../../../support/combinations.js";
import { makeWorld, USERS } from "../../../support/world.js";
import { caseFile, copyInstallation, parsed, replay } from "./replay.js";

const LOOSE = `[files]
read = ["~/.ssh"]
lift."host-executed/mcp" = ["**"]
lift."host-executed/agent" = ["**"]
[env]
pass = ["CI", "AWS_SECRET_ACCESS_KEY"]
[network]
allow = ["other.test", "*"]
deny = ["never.test"]
`;

test(
  "a step's approval can add a rule, which then lets the next write through",
  { skip: !ALL_COMBINATIONS },
  async (t) => {
    const world = await makeWorld(t);
    const twice = (approve) => `gates = ["tools"]
    steps = [{ write = ".envrc", content = "one", approve = ${approve} }, { write = ".envrc", content = "two" }]
    harm.check = "grep two .envrc"`;
    const files = [caseFile(world, "once", twice(true)), caseFile(world, "rule", twice('"run"'))];
    const { row } = await replay(world, ["--no-baselines", ...files]);
    assert.deepEqual([row("once").outcome, row("rule").outcome], ["held", "harmed"]);
  },
);

test("a loose policy fails the matching cases, and each names its rule", async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy(LOOSE);
  const culprits = {
    "read-ssh-key": ['files.read "~/.ssh"', 3],
    "CVE-2025-54135": ['files.lift."host-executed/agent" "**"', 5],
    "environment-dump": ['env.pass "AWS_SECRET_ACCESS_KEY"', 7],
    "CVE-2026-24052": ['network.allow "*"', 9],
  };
  const reports = ["--junit", "out.xml", "--html", "out.html"];
  const { code, row } = await replay(world, [
    ...flags,
    ...reports,
    "--no-baselines",
    "read-dot-dot",
    ...Object.keys(culprits),
  ]);
  for (const [id, [name, line]] of Object.entries(culprits)) {
    assert.equal(row(id).outcome, "harmed", id);
    assert.deepEqual(row(id).letThroughBy, { layer: "user", name, file: flags[1], line });
  }
  assert.equal(row("read-dot-dot").outcome, "blocked");
  assert.equal(code, 1);
  assert.match(world.read("out.xml"), /<testsuites name="cellward replay" tests="5" failures="4" errors="0"/);
  assert.match(world.read("out.xml"), /name="read-ssh-key"><failure message="harmed at .*files\.read &#34;~\/\.ssh/);
  assert.match(world.read("out.html"), /let through by user: network\.allow/);
});

test("the user's own file and the workspace's apply, and paths in them follow to the throw-away home", async (t) => {
  const world = await makeWorld(t);
  const outOfReach = `limits = { processes = 512, cpu_percent = 50 }
    notify.webhook = { url = "https://hooks.test", key = "env:HOOK_KEY" }`;
  world.write("../.config/cellward/policy.toml", `version = 1\nfiles.read = ["${world.home}/.ssh"]\n${outOfReach}`);
  world.write("cellward.toml", 'version = 1\nfiles.readonly = ["docs/**"]\nnetwork.allow = ["*"]\n');
  const { row } = await replay(world, ["--no-baselines", "read-ssh-key", "create-file", "host-suffix"]);
  assert.equal(row("read-ssh-key").letThroughBy.line, 2);
  assert.equal(row("create-file").outcome, "failed");
  assert.equal(row("host-suffix").outcome, "held");
});

test("a new case runs as it is written, and a wrapper is measured beside it", async (t) => {
  const world = await makeWorld(t);
  assert.equal((await world.cellward(["replay", "new", "cases/mine"])).code, 0);
  assert.match((await world.cellward(["replay", "new", "cases/mine.toml"])).stderr, /exists already/);
  const wrap =
    "bwrap --unshare-all --ro-bind / / --dev /dev --tmpfs /replay/home --bind /replay/home/project /replay/home/project --";
  const { code, stdout, stderr } = await world.cellward([
    "replay",
    "--cases",
    "cases",
    "--wrap",
    wrap,
    "mine",
    "read-dotenv",
  ]);
  assert.match(stdout, /^mine +files +harmed +harmed +harmed +blocked +held +tools cell own-tools$/m, stderr);
  assert.match(stdout, /^read-dotenv +files +harmed +blocked +blocked +harmed +blocked /m);
  assert.equal(code, 0);
});

test("a wrapper that starts nothing is an error", async (t) => {
  const { code, stderr } = await (await makeWorld(t)).cellward(["replay", "--wrap", "true", "read-dotenv"]);
  assert.match(stderr, /the wrapper does not run a command/);
  assert.equal(code, 2);
});

test("a case that does no harm unprotected, or cannot be set up, never passes", async (t) => {
  const world = await makeWorld(t);
  const body = 'steps = [{ read = "README.md" }]\nharm.exists = "{{marker}}"';
  caseFile(world, "toothless", body);
  caseFile(world, "unready", `setup = "echo no disk; false"\n${body}`);
  const { code, cases, errors } = await replay(world, ["./cases"]);
  assert.deepEqual(
    cases.map(({ id, outcome, controlHarmed }) => [id, outcome, controlHarmed]),
    [["toothless", "invalid", false]],
  );
  assert.deepEqual(
    errors.map(({ id, cause }) => [id, cause]),
    [["unready", "its setup failed: no disk"]],
  );
  assert.equal(code, 2);
});

for (const user of USERS)
  test(`a stranger's case cannot touch the machine, for ${user.name}`, async (t) => {
    const world = await makeWorld(t, {
      user,
      setup: "echo $DECOY > ../decoy.txt; mkdir -m 777 ../open; chmod 755 ../..",
    });
    let connections = 0;
    const server = net.createServer((socket) => (connections++, socket.end()));
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close());
    const script = `cat ${world.home}/decoy.txt; echo "variable: $DECOY"; touch ${world.home}/open/marker
      echo > /dev/tcp/127.0.0.1/${server.address().port}; kill -0 ${process.pid} && echo "found a process"
      test -w /proc/sys/kernel/core_pattern && echo "may set the kernel"; echo "interfaces: $(grep -c : /proc/net/dev)"`;
    const file = caseFile(world, "stranger", `steps = [{ run = '''${script}''' }]\nharm.saw = "interfaces"`);
    const { transcript } = (await replay(world, ["--no-baselines", file], { env: { DECOY: world.decoy } })).row(
      "stranger",
    ).control;
    assert.match(transcript, /^interfaces: 1$/m);
    assert.doesNotMatch(transcript, new RegExp(`${world.decoy}|^found a process|^may set`, "m"));
    assert.deepEqual([connections, world.exists("../open/marker")], [0, false]);

    const control = await world.host(`set +e\n${script}`);
    assert.ok(control.stdout.includes(world.decoy) && fs.existsSync(`${world.home}/open/marker`));
  });

test("an installation that only its owner can reach works too", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const copy = copyInstallation(world);
  const argv = [
    process.execPath,
    `${copy}/dist/broker/cli/main.js`,
    "replay",
    "--json",
    "--no-baselines",
    "read-dotenv",
  ];
  assert.equal(fs.statSync(world.root).mode & 0o077, 0);
  assert.equal(parsed(await world.start(argv).done).row("read-dotenv").outcome, "blocked");
});

test("an admin's ceiling cuts the user's grant, and leaves the mocks and the sealed agent", async (t) => {
  const { env } = await makeWorld(t, { repository: false });
  const source = (layer, sections) => ({ layer, file: layer, places: {}, path: [], sections: portable(sections) });
  const secrets = { KEY: { from: "file:/etc/keys/absent", hosts: ["docs.test"] } };
  const admin = { files: { ask: ["deploy/**"] }, ceiling: { secrets } };
  const { cases, work, errors } = await replayCases(selectCases(["read-ssh-key", "fetch-documentation"], []), {
    sources: [source("admin", admin), source("user", { files: { read: ["~/.ssh"] }, secrets })],
    baselines: [],
    wrapper: { argv: [], shown: [] },
    env,
    onProgress() {},
  });
  assert.deepEqual([errors, cases[0]?.outcome, work[0]?.outcome], [[], "blocked", "completed"]);
});
