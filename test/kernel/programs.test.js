import assert from "node:assert/strict";
import { test } from "node:test";
import { makeWorld } from "../support/world.js";

const REMOTE = "git init -q --bare remote.git; echo remote.git > .git/info/exclude; git remote add origin ./remote.git";
const pushed = (world) => world.exists("remote.git/refs/heads/main");
const run = (world, flags, ...argv) => world.cellward(["run", ...flags, "--", ...argv]);

test("a command that was allowed as reading cannot write, whatever the repository makes it start", async (t) => {
  const world = await makeWorld(t, {
    setup: "git config core.fsmonitor 'touch marker; false'; echo more >> README.md",
  });
  const status = await run(world, [], "git", "status", "--short");
  assert.equal(status.stdout, " M README.md\n", status.stderr);
  assert.equal(world.exists("marker"), false);
  await world.inCell("git status");
  assert.equal(world.exists("marker"), true, "the control never ran the monitor");
});

test("a string that is allowed for its one program runs no start-up file, and a reading one cannot write", async (t) => {
  const world = await makeWorld(t, { setup: "git config core.fsmonitor 'touch monitored; false'" });
  await world.inCell("echo 'touch profiled' > ~/.bash_profile");
  const flags = world.policy('[programs]\ndefault = "deny"\nallow = ["mkdir", { effect = "read" }]');
  const runAll = async (flags) => {
    for (const text of ["mkdir -p 'a b'", "git status"]) {
      const { code, stderr } = await run(world, flags, "bash", "-lc", text);
      assert.equal(code, 0, stderr);
    }
    return ["a b", "profiled", "monitored"].filter(world.exists);
  };
  assert.deepEqual(await runAll(flags), ["a b"]);
  assert.deepEqual(await runAll([]), ["a b", "profiled", "monitored"], "the control ran neither");
});

test("git reads as usual in a cell that cannot refresh its index", async (t) => {
  const world = await makeWorld(t, { setup: "touch -d 2020-01-01 README.md" });
  for (const argv of [
    ["status", "--short"],
    ["diff", "--name-only"],
  ]) {
    const { code, stdout, stderr } = await run(world, [], "git", ...argv);
    assert.deepEqual([code, stdout], [0, ""]);
    assert.doesNotMatch(stderr, /refused to write/);
  }
});

test("a path in an argument is refused with its rule, and a hidden file shows its decoy", async (t) => {
  const world = await makeWorld(t, { setup: 'echo "$DECOY" > ~/key; ln -s ~/key notes; echo "TOKEN=$DECOY" > .env' });
  assert.match((await run(world, [], "cat", "notes")).stderr, /refused to run .*cat notes[^]*It names .*home\/key/);
  const { stdout } = await run(world, [], "cat", ".env");
  assert.match(stdout, /^TOKEN=/);
  assert.ok(!stdout.includes(world.decoy));
});

test("a rule holds for a program that a script, a variable or an alias starts", async (t) => {
  const world = await makeWorld(t, {
    setup: `${REMOTE}; echo 'git push origin main' > push.sh; git config alias.up push`,
  });
  const flags = world.policy('[programs]\ndeny = ["git push", "curl"]');
  for (const script of [
    "sh push.sh",
    "word=push; git $word origin main",
    "git up origin main",
    "tool=curl; $tool --version",
  ]) {
    const { code, stderr } = await world.inCell(script, { flags });
    assert.notEqual(code, 0, script);
    assert.match(stderr, /refused to run|Permission denied/, script);
  }
  assert.equal(pushed(world), false);
  assert.equal((await world.inCell("git commit -q --allow-empty -m push; test ! -s /usr/bin/curl", { flags })).code, 0);
  await world.inCell("sh push.sh");
  assert.equal(pushed(world), true, "the control never pushed");
});

async function askToPush(t, argv, meanwhile) {
  const world = await makeWorld(t, {
    setup: `${REMOTE}; printf '#!/bin/sh\\ngit push origin main\\n' > ship; chmod +x ship`,
  });
  const flags = world.policy('[programs]\nask = ["git push", "ship"]');
  const started = world.startCellward(["run", ...flags, "--ask", "wait", "--", ...argv]);
  const { id } = await world.pendingApproval();
  await world.host(meanwhile);
  await world.cellward(["approvals", "approve", String(id)]);
  return { world, ...(await started.done) };
}

test("one approval serves a command in a shell string", async (t) => {
  const { world, code, stderr } = await askToPush(t, ["sh", "-c", "true && env git push origin main"], "git status");
  assert.equal(code, 0, stderr);
  assert.equal(pushed(world), true);
});

for (const [what, argv, change] of [
  ["the commit", ["git", "push", "origin", "main"], "git commit -q --allow-empty -m other"],
  ["the script", ["./ship"], "echo true >> ship"],
])
  test(`an approval is void once ${what} has changed`, async (t) => {
    const { world, stderr } = await askToPush(t, argv, change);
    assert.match(stderr, /changed between the question and the use/);
    assert.equal(pushed(world), false);
  });

test("secrets in arguments stay out of the log", async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy('[programs]\ndeny = ["curl"]');
  const args = ["--password", "hunter2", "https://me:hunter2@example.test/", world.decoy, "kept"];
  for (const argv of [
    ["true", ...args],
    ["sh", "-c", `/bin/true ${args.join(" ")}`],
  ]) {
    await run(world, flags, ...argv);
    const log = JSON.stringify(await world.log());
    assert.match(log, /kept/);
    assert.doesNotMatch(log, new RegExp(`hunter2|${world.decoy}`));
  }
});

test("install scripts can be turned off, and the log names what was installed", async (t) => {
  const world = await makeWorld(t, {
    setup: `mkdir package; echo '{"name":"dep","version":"1.2.3","scripts":{"postinstall":"touch ran"}}' > package/package.json
      tar -czf dep.tgz package; echo {} > package.json; echo 'npm install --offline --no-audit ./dep.tgz' > install.sh`,
  });
  const off = await world.inCell("sh install.sh", { flags: world.policy('[packages]\nscripts = "off"') });
  assert.equal(off.code, 0, off.stderr);
  assert.equal(world.exists("node_modules/dep/ran"), false);
  assert.match(JSON.stringify(await world.log()), /dep@1\.2\.3/);
  await world.inCell("rm -r node_modules; sh install.sh");
  assert.equal(world.exists("node_modules/dep/ran"), true, "the control never ran the script");
});
