// Each of a daemon's runs has a monitor process of its own.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { daemonStatus } from "../../../dist/broker/monitor/control/live-runs.js";
import { foldersOf } from "../../../dist/broker/protocol/folders.js";
import {
  busyMonitorsOf,
  commandLineOf,
  liveRuns,
  monitorsOf,
  processesWith,
  startDaemon,
  startScript,
} from "../../support/daemon.js";
import { CELLWARD, makeWorld, until, USERS } from "../../support/world.js";

const logOf = (daemon) => daemon.output.stderr.match(/^\{.*\}$/gm).map((line) => JSON.parse(line));
const isGone = (pid) => commandLineOf(pid) === "";

test("a monitor that is killed or throws takes only its own run along", async (t) => {
  const world = await makeWorld(t);
  const thrower = `process.on("SIGUSR2", () => { throw new RangeError("${world.decoy}"); });`;
  const daemon = await startDaemon(world, { env: { NODE_OPTIONS: `-r ${world.write("../throw.cjs", thrower)}` } });
  const neighbour = await startScript(world, "echo up; read; echo x > made", { keepInput: true });
  for (const [signal, message, failure] of [
    ["SIGKILL", /^cellward: the run's monitor has died, and its cells with it\n$/, "monitor-died"],
    ["SIGUSR2", /^cellward: the run's monitor has died of an internal error \(RangeError\)/, "RangeError"],
  ]) {
    const mark = `7000.${process.pid}`;
    const victim = await startScript(world, `setsid sleep ${mark} & echo up; wait`);
    await until(() => processesWith(`sleep\0${mark}`), "the sleeper");
    const [, { id, pid }] = await liveRuns(world);
    process.kill(pid, signal);
    const { code, stderr } = await victim.done;
    assert.equal(code, 125);
    assert.match(stderr, message);
    await until(() => !processesWith(`sleep\0${mark}`), "the cell's end");
    const logged = await until(() => logOf(daemon).find(({ run, msg }) => run === id && msg === "run failed"));
    assert.equal(logged.failure, failure);
    assert.ok(!(stderr + daemon.output.stderr).includes(world.decoy), "an error's message may hold a secret");
  }
  neighbour.child.stdin.end("\n");
  assert.deepEqual([(await neighbour.done).code, world.exists("made")], [0, true]);
});

test("a monitor is reused only in its own workspace, and not after a failure or a reload", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir ~/{1..4}" });
  const daemon = await startDaemon(world);
  const finished = () => logOf(daemon).filter(({ msg }) => /^run (ended|failed)/.test(msg)).length;
  /** Runs a program, and gives its monitor. */
  async function monitorFor(cwd = world.workspace) {
    const before = finished();
    const run = await startScript(world, "echo up; read", { cwd, keepInput: true });
    const [pid] = busyMonitorsOf(daemon);
    run.child.stdin.end("\n");
    assert.equal((await run.done).code, 0);
    await until(() => finished() > before, "the log");
    return pid;
  }
  const spare = await until(() => monitorsOf(daemon)[0], "the spare");
  assert.deepEqual([await monitorFor(), await monitorFor()], [spare, spare]);

  assert.equal((await world.inCell("true", { flags: world.policy("nonsense = 1") })).code, 125);
  await until(() => isGone(spare), "the monitor of the failed run to exit");

  const monitors = [];
  for (const name of ["project", "1", "2", "3", "4"]) monitors.push(await monitorFor(`${world.home}/${name}`));
  assert.equal(new Set(monitors).size, 5);
  await until(() => isGone(monitors[0]), "the oldest to exit");
  await until(() => monitorsOf(daemon).length === 5, "four kept monitors, and a spare");

  daemon.child.kill("SIGHUP");
  await until(() => monitors.every(isGone), "the kept monitors to exit");
});

test("a caller whose monitor dies before it has the run goes on without the daemon", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const daemon = await startDaemon(world);
  const spare = await until(() => monitorsOf(daemon)[0], "the spare");
  process.kill(spare, "SIGSTOP");
  const run = world.start([process.execPath, CELLWARD, "run", "--", "echo", "alone"]);
  await until(async () => (await daemonStatus(foldersOf(world.env)))?.runs === 1, "the hand-over").finally(() =>
    process.kill(spare, "SIGKILL"),
  );
  const { code, stdout, stderr } = await run.done;
  assert.deepEqual([code, stdout], [0, "alone\n"]);
  assert.match(stderr, /not using the daemon: it could not start a monitor/);
  assert.equal((await world.inCell("true")).stderr, "");
});

test("runs outlive a daemon that is killed, and then no monitor stays", async (t) => {
  const world = await makeWorld(t);
  const daemon = await startDaemon(world);
  const run = await startScript(world, "echo up; read; echo x > made", { keepInput: true });
  const [{ pid }] = await liveRuns(world);
  const spare = await until(() => monitorsOf(daemon).find((other) => other !== pid), "a new spare");
  daemon.child.kill("SIGKILL");
  await until(() => isGone(spare), "the spare to exit");
  run.child.stdin.end("\n");
  assert.deepEqual([(await run.done).code, world.exists("made")], [0, true]);
  await until(() => isGone(pid), "the run's monitor to exit");
});

test(
  "a caller's environment reaches its monitor, and never the daemon",
  { skip: process.getuid() !== 0 },
  async (t) => {
    const world = await makeWorld(t);
    const daemon = await startDaemon(world);
    await startScript(world, "echo up; read", { env: { TOKEN: world.decoy }, keepInput: true });
    function holdsDecoy(pid) {
      const memory = fs.openSync(`/proc/${pid}/mem`, "r");
      t.after(() => fs.closeSync(memory));
      return [...fs.readFileSync(`/proc/${pid}/maps`, "utf8").matchAll(/^(\w+)-(\w+) rw/gm)].some(([, from, to]) => {
        const bytes = Buffer.alloc(Number(`0x${to}`) - Number(`0x${from}`));
        try {
          fs.readSync(memory, bytes, 0, bytes.length, BigInt(`0x${from}`));
        } catch (error) {
          // The range was unmapped meanwhile.
          if (error.code !== "EIO") throw error;
        }
        return bytes.includes(world.decoy);
      });
    }
    const [{ pid }] = await liveRuns(world);
    assert.deepEqual([holdsDecoy(pid), holdsDecoy(daemon.child.pid)], [true, false]);
  },
);
