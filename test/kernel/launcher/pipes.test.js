import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../support/world.js";
import { PIPELINES } from "./pipelines.js";
import { forEachUser, launcherWorld } from "./support.js";

forEachUser((open) => {
  test("the files behind the standard streams are out of a cell's reach", async (t) => {
    const world = await open(t, "echo input > in; echo earlier > out");
    const script = "cat; echo changed > /proc/self/fd/0; echo later > /dev/stdout; chmod 0 /dev/stdout";
    await world.host(`cp in in2; cp out out2; bash -c '${script}' < in2 >> out2; chmod 600 out2`);
    assert.deepEqual([world.read("in2"), world.read("out2")], ["changed\n", "later\n"]);
    await world.host(`$RELAYED '${script}' < in >> out`);
    assert.deepEqual([world.read("in"), world.read("out")], ["input\n", "earlier\ninput\nlater\n"]);
  });
});

for (const [name, [script, expected]] of Object.entries(PIPELINES))
  test(name, async (t) => assert.equal((await (await launcherWorld(t)).host(script)).stdout.trim(), expected));

test("signals are forwarded, and open input does not hold up the end", async (t) => {
  const world = await launcherWorld(t);
  const script =
    "trap 'echo INT' INT; trap 'echo HUP' HUP; trap 'exit 9' TERM; echo up; while :; do sleep 600 & wait; done";
  const { child, output, done } = world.start(world.relayed(script), { keepInput: true });
  for (const [seen, signal] of [
    ["up", "SIGINT"],
    ["INT", "SIGHUP"],
    ["HUP", "SIGTERM"],
  ]) {
    await until(() => output.stdout.includes(seen), seen);
    child.kill(signal);
  }
  assert.equal((await done).code, 9);
});
