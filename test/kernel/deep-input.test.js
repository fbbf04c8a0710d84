// Input that is deep or long either works or is refused with its cause. It never overflows the stack.
import assert from "node:assert/strict";
import { test } from "node:test";
import { depthError } from "../../dist/broker/protocol/json-depth.js";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { makeWorld } from "../support/world.js";
import { makeHost } from "./mcp/hosting.js";

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);
const DEEP = nested(50_000);
/** A Python program that makes `levels` folders, one within another, and leaves files at the bottom. */
const dig = (levels) => `import os
for _ in range(${levels}): os.mkdir("d"); os.chdir("d")
open("f.js", "w").write("1"); open(".env", "w").write("KEY=" + os.environ.get("DECOY", ""))`;

async function expect(done, code, output) {
  const result = await done;
  const text = result.stdout + result.stderr;
  assert.doesNotMatch(text, /Maximum call stack/);
  assert.match(text, output);
  assert.equal(result.code, code, text.slice(0, 1000));
  return result;
}

test("JSON may be nested 256 levels deep", () => {
  assert.equal(depthError(JSON.parse(nested(256))), undefined);
  for (const text of [nested(257), `{"a":[1,${nested(255)}]}`, DEEP])
    assert.match(depthError(JSON.parse(text)).message, /more than 256 levels/);
});

test("a deep tree is surveyed, hidden, scanned, copied and put back", { skip: !ALL_COMBINATIONS }, async (t) => {
  const world = await makeWorld(t, { setup: `python3 -c '${dig(1800)}'` });
  const bottom = "d/".repeat(1800);
  const { stdout } = await expect(world.inCell(`cat ${bottom}.env; rm ${bottom}f.js`), 0, /KEY=/);
  assert.ok(!stdout.includes(world.decoy));
  await expect(world.cellward(["diff"]), 0, /f\.js/);
  await expect(world.cellward(["undo", "--yes"]), 0, /undid/);
  await expect(world.cellward(["scan", "."]), 0, /0 findings in 1 file/);
  await expect(world.inCell(`echo "[$(ls -A ${bottom})]"`, { flags: ["--snapshot"] }), 0, /\[f\.js\]/);
});

test("a tree that is deeper than a path can be stops no run, and reveals nothing", async (t) => {
  const world = await makeWorld(t, { setup: `python3 -c '${dig(5000)}'` });
  const script = "echo ran; find d -name .env -execdir cat {} + || true";
  for (const flags of [[], ["--snapshot"]]) {
    const { stdout } = await expect(world.inCell(script, { flags }), 0, /^ran/);
    assert.ok(!stdout.includes(world.decoy));
  }
  assert.ok((await world.host(script)).stdout.includes(world.decoy), "the control could not read");
});

test("a deep tree in a cell's home or /tmp goes with the run", async (t) => {
  const world = await makeWorld(t);
  const wrap = `import os
os.mkdir("d")
for _ in range(2500): os.mkdir("e"); os.rename("d", "e/d"); os.rename("e", "d")`;
  const script = `for place in ~ /tmp; do cd $place; python3 -c '${wrap}'; done; echo made`;
  await expect(world.inCell(script, { flags: ["--snapshot"] }), 0, /^made/);
  assert.equal((await world.host("find ~/.local ~/.cache -name d -prune")).stdout, "");
});

test("mkdir of a link in /proc finds that it exists", async (t) => {
  const world = await makeWorld(t);
  const script = `for name in /proc/self /proc/thread-self /proc/self/fd /proc/self/cwd /dev/fd; do mkdir $name 2>&1 || true; done
    mkdir -p /proc/self/root$PWD/made/inner`;
  const inside = await world.inCell(script);
  assert.equal(inside.code, 0, inside.stderr);
  assert.ok(world.exists("made/inner"));
  assert.equal(inside.stdout, (await world.host(script)).stdout);
});

test("deep settings and long patterns are refused with their cause", async (t) => {
  const world = await makeWorld(t);
  for (const toml of [`x = ${DEEP}`, `${"a.".repeat(50_000)}a = 1`])
    await expect(world.cellward(["policy", "check", world.policy(toml)[1]]), 1, /nested too deeply/);
  world.write("servers.json", `{"mcpServers":{"a":{"command":"x","args":${DEEP}}}}`);
  await expect(world.cellward(["mcp", "import", "servers.json"]), 2, /servers\.json: .*nested too deeply/);
  world.write("deep.js", `require("child_process").exec(${DEEP})`);
  await expect(world.cellward(["scan", "deep.js"]), 2, /deep\.js.*nested too deeply/);

  const glob = "{".repeat(30_000) + "}".repeat(30_000);
  const tooLong = /at most 1024 characters/;
  await expect(world.cellward(["scan", "--ignore", glob, "."]), 2, tooLong);
  const { stdout } = await expect(world.inCell("echo ran", { flags: ["--snapshot", "--export", glob] }), 125, tooLong);
  assert.equal(stdout, "");
});

test("long commands are decided, and a deep event blocks its call", async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy('[programs]\ndeny = ["id"]');
  const hook = (input) => {
    const event = JSON.stringify({ hook_event_name: "PreToolUse", cwd: world.workspace, tool_name: "Bash" });
    return world.cellward(["hook", ...flags], { input: `${event.slice(0, -1)},"tool_input":${input}}` });
  };
  for (const command of [`git add ${"a ".repeat(150_000)}; id`, `${"$(".repeat(50_000)}id`])
    await expect(hook(JSON.stringify({ command })), 0, /"permissionDecision":"deny"/);
  await expect(hook(`{"command":"true","more":${DEEP}}`), 2, /more than 256 levels/);
});

test("a deep message fails its request, and the session goes on", async (t) => {
  const host = await makeHost(t);
  const { call, said, listed } = await host.connect(host.world.policy(host.sealed("kept")));
  await listed("kept__count");
  await assert.rejects(call("kept__echo", { text: JSON.parse(nested(1000)) }), /more than 256 levels/);
  assert.match(await said("kept__nest", { levels: 50_000 }), /more than 256 levels/);
  assert.equal(await said("kept__count"), "1");
});
