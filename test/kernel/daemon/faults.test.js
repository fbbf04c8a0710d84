// After each fault: no cell is left, no approval counts twice, the log verifies, and undo works.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { answer, listPending } from "../../../dist/broker/monitor/approvals/queue.js";
import { listRuns, readEvents } from "../../../dist/broker/monitor/audit/query.js";
import { openStore } from "../../../dist/broker/monitor/audit/store.js";
import { verify } from "../../../dist/broker/monitor/audit/verify.js";
import { scaled } from "../../support/combinations.js";
import {
  COMMAND,
  liveRuns,
  monitorsOf,
  processesWith,
  startDaemon,
  startScript,
  stateFolder,
  stateOf,
} from "../../support/daemon.js";
import { snapshot } from "../../support/tree-snapshot.js";
import { makeWorld, until, USERS } from "../../support/world.js";

const KILLS = Number(process.env.CELLWARD_KILLS ?? scaled(2, 6));
const user = USERS.at(-1);
const setup = "mkdir data asked; for n in $(seq 30); do echo $n > data/$n; done";
const contentOf = (world) =>
  Object.entries(snapshot(world.workspace)).map(([name, { mode, content, target }]) => [name, mode, content, target]);

test("kill -9 of the monitor at random moments", async (t) => {
  const world = await makeWorld(t, { user, setup });
  const before = contentOf(world);
  const flags = [...world.policy('[files]\nask = ["asked/*"]'), "--ask", "wait"];
  const mark = `3000.${process.pid}`;
  const script = `setsid sleep ${mark} & for ((n = 1; n < 20000; n++)); do mkdir asked/$n; done &
    for ((n = 1; n < 20000; n++)); do f=data/$((n % 30 + 1)); echo $n >> $f; mv $f $f.old; echo new > $f; rm $f.old; done`;
  const store = openStore({ state: stateFolder(world) });
  t.after(() => store[Symbol.dispose]());
  const answered = new Set();
  const person = setInterval(
    () => listPending(store).forEach(({ id }) => answer(store, id, true) && answered.add(id)),
    10,
  );
  t.after(() => clearInterval(person));

  const moments = fc.sample(fc.integer({ min: 0, max: 500 }), { seed: 9, numRuns: KILLS });
  for (const [round, moment] of moments.entries()) {
    const daemon = round % 2 ? await startDaemon(world) : undefined;
    const spare = daemon && (await until(() => monitorsOf(daemon)[0], "the spare monitor"));
    const run = world.startCellward(["run", ...flags, "--", "bash", "-c", script]);
    // Every third kill meets a cell that is still being built.
    await until(() => (round % 3 === 2 ? listRuns(store).length > round : world.exists("asked/1")), "the start");
    await sleep(round % 3 === 2 ? moment / 25 : moment);
    process.kill(spare ?? run.child.pid, "SIGKILL");
    const { code, stderr } = await run.done;
    if (daemon) assert.deepEqual([code, /monitor has died/.test(stderr)], [125, true], stderr);
    await until(() => !processesWith(`sleep\0${mark}`) && !processesWith(`bash\0-c\0${script}`), "the cell's end");

    daemon?.child.kill("SIGTERM");
    await daemon?.done;
    const [{ id, state }] = listRuns(store);
    const spent = [...readEvents(store, { run: id })].flatMap(({ approval }) => approval ?? []);
    assert.equal(state, "killed");
    assert.equal(new Set(spent).size, spent.length);
    assert.ok(spent.every((approval) => answered.has(approval)));
    assert.ok(fs.readdirSync(world.path("asked")).length <= spent.length, "each act had an approval of its own");
    assert.deepEqual([listPending(store), [...answered].some((old) => answer(store, old, true))], [[], false]);
    assert.equal(verify(store).fault, undefined);
    const undone = await world.cellward(["undo", "--yes"]);
    assert.deepEqual(contentOf(world), before, undone.stderr);
  }
  assert.deepEqual(await liveRuns(world), []);
  await world.inCell("true");
  assert.deepEqual(fs.readdirSync(`${stateFolder(world)}/tmp`), [], "the next run clears up");
});

test("a locked database refuses what cannot be logged, and the run recovers", async (t) => {
  const world = await makeWorld(t, { user, setup });
  const before = contentOf(world);
  await startDaemon(world);
  const flags = [...world.policy('[files]\nask = ["asked/*"]'), "--ask", "wait"];
  const script =
    "echo x > data/1; echo up; mkdir asked/one; echo first=$?; read; mkdir asked/one; echo second=$?; sleep 600";
  const run = await startScript(world, script, { flags, keepInput: true });
  const store = openStore({ state: stateFolder(world) });
  t.after(() => store[Symbol.dispose]());
  const { id } = await until(() => listPending(store)[0], "the question");

  // A monitor that is stopped while it writes its batch would keep the lock for itself.
  await until(() => [...readEvents(store)].some(({ subject }) => subject.object.endsWith("data/1")), "the batch");
  // Approved, and locked before the monitor can spend that.
  const [{ pid }] = await liveRuns(world);
  process.kill(pid, "SIGSTOP");
  await until(() => stateOf(pid) === "T", "the stop");
  assert.ok(answer(store, id, true));
  store.database.exec("BEGIN IMMEDIATE");
  process.kill(pid, "SIGCONT");
  await until(() => run.output.stdout.includes("first="), "the refusal");
  assert.deepEqual([run.output.stdout.includes("first=1"), world.exists("asked/one")], [true, false]);
  store.database.exec("ROLLBACK");

  run.child.stdin.write("\n");
  const again = await until(() => listPending(store)[0], "a new question");
  assert.deepEqual([again.id === id, world.exists("asked/one")], [false, false]);
  assert.equal((await world.cellward(["stop"])).code, 0);
  assert.equal((await run.done).code, 143);
  assert.equal(verify(store).fault, undefined);
  await world.cellward(["undo", "--yes"]);
  assert.deepEqual(contentOf(world), before);
});

test("on a full disk nothing changes that could not be undone, and the run can be stopped", async (t) => {
  const world = await makeWorld(t, { user, setup });
  const before = contentOf(world);
  const [state, mark] = [stateFolder(world), `4000.${process.pid}`];
  world.write(
    `${world.root}/scenario`,
    `await() { until eval "$1"; do sleep 0.05; done; }
    mkdir -p ${state}; mount -t tmpfs -o size=2m tmpfs ${state}; cd ${world.workspace}; mkfifo ../go
    ${COMMAND} serve 2> ../daemon.log & daemon=$!
    trap 'kill -9 $daemon' EXIT
    await 'grep -qs ready ../daemon.log'
    ${COMMAND} run -- bash -c 'echo x > data/1; echo up; read; for f in data/*; do echo y > $f; done; echo tried
      sleep ${mark}' <> ../go > ../out 2> ../errors & client=$!
    await 'grep -qs up ../out'
    head -c 3000000 /dev/zero > ${state}/filler; echo > ../go
    await 'grep -qs tried ../out'
    echo "kept $(cat data/30)"
    ${COMMAND} stop; wait $client; echo "ended $?"
    ${COMMAND} run -- touch unlogged; echo "start $?"
    rm ${state}/filler
    await '! ${COMMAND} log --runs | grep -q running'
    ${COMMAND} log --verify; ${COMMAND} undo --yes >&2; ${COMMAND} run -- echo recovered`,
  );
  const unshare = process.getuid() === 0 ? ["unshare", "-m"] : ["unshare", "-rm"];
  const { stdout, stderr } = await world.start([...unshare, "timeout", "200", "bash", `${world.root}/scenario`]).done;
  assert.match(stdout, /^kept 30\nended (125|143)\nstart 125\nthe log is intact.*\nrecovered\n$/, stdout + stderr);
  assert.equal(processesWith(`sleep\0${mark}`), undefined);
  assert.deepEqual(contentOf(world), before, stderr);
});
