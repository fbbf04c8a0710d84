// guardExec as a server's author calls it: from a process of its own, on the real kernel.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import test from "node:test";
import { AS_ORDINARY } from "../../support/combinations.js";
import { commandLineOf, liveRuns, monitorsOf, processesWith, startDaemon } from "../../support/daemon.js";
import { makeWorld, ROOT, until } from "../../support/world.js";

/** In `body`, `sh(profile, script, input, deps)` gives a result, or the error's code and message. */
function caller(world, body) {
  return world.write(
    "caller.mjs",
    `import * as cellward from "${ROOT}/dist/broker/library/index.js";
    const [registry, replay] = [new cellward.AllowlistRegistry(), new cellward.ReplayWindow()];
    for (const toolName of ["strict", "standard", "permissive"])
      registry.register({ toolName, executable: "bash", positionalPatterns: ["-c", "[^]*"], sandboxProfile: toolName });
    const sh = (toolName, script, input, deps, guard = cellward.guardExec) =>
      guard({ toolName, command: "bash", args: ["-c", script], ...input }, { registry, replay, ...deps })
        .catch(({ code, message }) => ({ code, message }));
    console.log(JSON.stringify(await (async () => { ${body} })()));`,
  );
}

async function resultOf(done) {
  const { code, stdout, stderr } = await done;
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}
const call = (world, body, options) => resultOf(world.start(["node", caller(world, body)], options).done);

for (const user of AS_ORDINARY)
  test(`a command runs in a cell, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: 'echo "$DECOY" > ~/private; echo "KEY=$DECOY" > .env' });
    const script = `cat .env ${world.home}/private; echo "[$TOKEN] $GIVEN"; echo x > made; echo x > AGENTS.md; exit 3`;
    const [first, again, blocked, hashed] = await call(
      world,
      `const run = (input, deps) => sh("standard", ${JSON.stringify(script)}, { env: { GIVEN: "given" }, ...input }, deps);
       return [await run(), await run(), await run({ blockOnReplay: true }),
         await sh("standard", "echo out; echo err >&2", {}, { replay: undefined }, cellward.guardSpawn)];`,
      { env: { TOKEN: world.decoy } },
    );
    assert.match(first.stdout, /^KEY=\w+\n\[\] given\n$/);
    assert.ok(!JSON.stringify(first).includes(world.decoy));
    assert.deepEqual([first.exitCode, first.trustTier, first.isReplay, again.isReplay], [3, "CRITICAL", false, true]);
    assert.equal(again.canonicalHash, first.canonicalHash);
    assert.match(first.refusals.join(), /AGENTS\.md/);
    assert.ok(world.exists("made") && !world.exists("AGENTS.md"));
    assert.equal(blocked.code, "SHELLGUARD_DENIED");
    const sha256 = (text) => createHash("sha256").update(text).digest("hex");
    assert.deepEqual(
      [hashed.stdoutHash, hashed.stderrHash, hashed.stdout],
      [sha256("out\n"), sha256("err\n"), undefined],
    );
    assert.equal(hashed.trustTier, "HIGH");
    const control = await world.host(script.replace("exit 3", ""), { env: { TOKEN: world.decoy } });
    assert.equal(control.stdout.split(world.decoy).length, 4);
  });

const OPEN_FILES = "n=0; while ((n < 2000)) && exec {fd}</dev/null; do ((n++)); done; echo $n";
const ALLOCATE = (mib) => `exec dd if=/dev/zero of=/dev/null bs=${mib}M count=1`;

test("each limit bites", async (t) => {
  const world = await makeWorld(t);
  const got = await call(
    world,
    `return {
      time: await sh("strict", "sleep 60; touch late", { timeoutMs: 1e9 }),
      tightened: await sh("permissive", "setsid sleep 60 & sleep 60", { timeoutMs: 100 }),
      aborted: await sh("permissive", "sleep 60; touch late", {}, { signal: AbortSignal.timeout(1000) }),
      stdoutAt: (await sh("strict", "head -c 1048576 /dev/zero")).stdout?.length,
      stdout: await sh("strict", "head -c 1048577 /dev/zero"),
      endless: await sh("standard", "yes"),
      stderr: await sh("strict", "head -c 262145 /dev/zero >&2"),
      files: await sh("strict", ${JSON.stringify(OPEN_FILES)}, { fdBudget: 1000 }),
      fewer: await sh("permissive", ${JSON.stringify(OPEN_FILES)}, { fdBudget: 16 }),
      memory: await sh("strict", "${ALLOCATE(300)}"),
      roomy: await sh("standard", "${ALLOCATE(300)}"),
    };`,
  );
  assert.deepEqual([got.time.code, got.time.message], ["SHELLGUARD_TIMEOUT", "it ran for more than 5000 ms"]);
  assert.equal(got.tightened.code, "SHELLGUARD_TIMEOUT");
  assert.deepEqual([got.aborted.code, world.exists("late")], [DOMException.TIMEOUT_ERR, false]);
  assert.equal(got.stdoutAt, 2 ** 20);
  assert.deepEqual([got.stdout.code, got.endless.code], ["SHELLGUARD_STDOUT_LIMIT", "SHELLGUARD_STDOUT_LIMIT"]);
  assert.equal(got.stderr.code, "SHELLGUARD_STDERR_LIMIT");
  // Bash hands out descriptors from 10 upwards.
  assert.deepEqual([got.files.stdout, got.fewer.stdout], ["22\n", "6\n"]);
  assert.ok(got.memory.exitCode > 0, JSON.stringify(got.memory));
  assert.equal(got.roomy.exitCode, 0);
});

test("the limit on processor time bites", async (t) => {
  const world = await makeWorld(t);
  // On a busy machine the clock runs out first. A tighter policy then shows the same limit under a longer clock.
  let spun = await call(world, 'return sh("strict", "ulimit -t; while :; do :; done")');
  if (spun.code === "SHELLGUARD_TIMEOUT") {
    assert.equal((await call(world, 'return sh("strict", "ulimit -t")')).stdout, "2\n");
    const [, policyFile] = world.policy('[limits]\ncpu_time = "2s"');
    spun = await call(
      world,
      `return sh("permissive", "ulimit -t; while :; do :; done", {}, { policyFile: "${policyFile}" })`,
    );
  }
  assert.equal(spun.stdout, "2\n");
  assert.match(spun.signal, /SIGKILL|SIGXCPU/);
});

test("the policy decides after the allowlist, and no cell means no command", async (t) => {
  const world = await makeWorld(t);
  const [, policyFile] = world.policy('[programs]\ndeny = ["bash"]');
  const [denied, homeless] = await call(
    world,
    `return [await sh("strict", "touch ran", {}, { policyFile: "${policyFile}" }),
      await sh("strict", "touch project/ran", {}, { workspace: process.env.HOME })]`,
  );
  assert.equal(denied.code, "SHELLGUARD_DENIED");
  assert.match(homeless.message, /home folder/);
  assert.ok(!world.exists("ran"));
});

test("a caller in a cell gets a sibling", async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy(`[files]\nread = ["${ROOT}", "${fs.realpathSync(`${ROOT}/node_modules`)}"]`);
  const script = caller(
    world,
    `const own = (await import("node:fs")).readlinkSync("/proc/self/ns/pid");
     return [own, ...await Promise.all([1, 2, 3].map(() => sh("standard", "readlink /proc/self/ns/pid; ulimit -n; sleep 1")))]`,
  );
  const [own, ...siblings] = await resultOf(world.cellward(["run", "--socket", ...flags, "--", "node", script]));
  for (const { stdout } of siblings) assert.match(stdout, /^pid:\[\d+\]\n256\n$/);
  assert.ok(siblings.every(({ stdout }) => !stdout.includes(own)));
  assert.ok((await world.log()).some(({ subject }) => subject?.object.includes("ulimit -n")));
  const [, without] = await resultOf(world.cellward(["run", ...flags, "--", "node", script]));
  assert.match(without.message, /cellward run --socket/);
});

test("the policy's limits on a run hold for a call", async (t) => {
  const world = await makeWorld(t);
  const fill = "dd if=/dev/zero of=a bs=1k count=600 status=none; cp a b; cp a c";
  for (const [limit, script, code] of [
    ['wall_timeout = "1s"', "while :; do echo; sleep 0.1; done", "SHELLGUARD_TIMEOUT"],
    ['idle_timeout = "1s"', "sleep 20", "SHELLGUARD_TIMEOUT"],
    ['output = "1KiB"', "head -c 1025 /dev/zero", "SHELLGUARD_STDOUT_LIMIT"],
    ['output = "1KiB"', "yes >&2", "SHELLGUARD_STDERR_LIMIT"],
    ['written = "1MiB"', `${fill}; sleep 20`, "SHELLGUARD_WRITE_LIMIT"],
  ]) {
    const [, policyFile] = world.policy(`[limits]\n${limit}`);
    const result = await call(
      world,
      `return sh("standard", ${JSON.stringify(script)}, {}, ${JSON.stringify({ policyFile })})`,
    );
    assert.equal(result.code, code, limit);
    assert.ok(result.message.includes(`[limits] ${limit.split(" ")[0]}`), result.message);
  }
  const [, policyFile] = world.policy('[limits]\nwall_timeout = "1m"\nidle_timeout = "1m"\noutput = "1KiB"');
  const within = await call(
    world,
    `return sh("standard", "head -c 1024 /dev/zero", {}, ${JSON.stringify({ policyFile })})`,
  );
  assert.deepEqual([within.exitCode, within.stdout.length], [0, 1024]);
});

test("a call says which parts of the policy had no effect", async (t) => {
  const world = await makeWorld(t);
  assert.deepEqual((await call(world, 'return sh("standard", "true")')).warnings, []);
  world.write("cellward.toml", 'version = 1\n[env]\npass = ["CI"]');
  assert.match((await call(world, 'return sh("standard", "true")')).warnings.join(), /not trusted/);
});

test("a call's monitor is another process, the daemon's if there is one, and its death fails only that call", async (t) => {
  const world = await makeWorld(t);
  const mark = `8000.${process.pid}`;
  const script = caller(world, `return [await sh("standard", "sleep ${mark}"), await sh("standard", "echo next")]`);
  for (const withDaemon of [false, true]) {
    const daemon = withDaemon ? await startDaemon(world) : undefined;
    const started = world.start(["node", script]);
    await until(() => processesWith(`sleep\0${mark}`), "the command");
    const [{ pid }] = await liveRuns(world);
    assert.ok(monitorsOf(daemon ?? started).includes(pid));
    process.kill(pid, "SIGKILL");
    const [killed, next] = await resultOf(started.done);
    assert.deepEqual([killed.code, next.stdout], ["SHELLGUARD_UNAVAILABLE", "next\n"]);
    assert.match(killed.message, /monitor has died/);
    await until(() => !processesWith(`sleep\0${mark}`), "the cell's end");
  }
});

test("a caller's monitor serves its next call in the same workspace, and exits with it", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir ~/other" });
  const monitors = await call(
    world,
    `const { childrenOf, commandLineOf } = await import("${ROOT}/test/support/daemon.js");
     const { until } = await import("${ROOT}/test/support/world.js");
     async function monitorAfter(deps) {
       const { exitCode, message } = await sh("standard", "true", {}, deps);
       if (exitCode !== 0) throw new Error(message);
       const running = () => childrenOf(process.pid).filter(commandLineOf);
       return (await until(() => running().length === 1 && running()))[0];
     }
     const other = { workspace: "../other" };
     const monitors = [await monitorAfter(), await monitorAfter(), await monitorAfter(other)];
     process.kill(monitors[2], "SIGKILL");
     return [...monitors, await monitorAfter(other)];`,
  );
  assert.deepEqual(
    monitors.map((pid) => monitors.indexOf(pid)),
    [0, 0, 2, 3],
  );
  await until(() => commandLineOf(monitors[3]) === "", "the monitor to exit");
});
