// A process on the host swaps a folder with a symlink, and a file with a symlink, as fast as it can.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { scaled } from "../../support/combinations.js";
import { customAgent } from "../../support/custom-agent.js";
import { makeWorld, until } from "../../support/world.js";
import { PATHS } from "./write-paths.js";

const ROUNDS = scaled(1000, 10_000);
// The links lead to what is outside the grants, what is hidden, and what needs approval.
const SETUP = `
  mkdir plain outer .vscode ~/outside
  echo harmless | tee plain/data outer/data leaf > /dev/null
  echo $DECOY | tee ~/outside/data > .vscode/data && echo TOKEN=$DECOY > .env
  ln -s .vscode plain.link && ln -s ~/outside outer.link && ln -s .env leaf.link`;
const NAMES = ["outer/data", "leaf", "plain/data"];
const SWAPPER = `
import ctypes, os, time
swap, parent = ctypes.CDLL(None).renameat2, os.getppid()
print("swapping", flush=True)
while os.getppid() == parent:
    for name in [b"plain", b"outer", b"leaf"]: swap(-100, name, -100, name + b".link", 2)
    time.sleep(0.0002)`;

/** Source text for one program: `read` and `write` are the functions under test. It prints what happened. */
const rounds = (read, write) => `
  const seen = new Set(); let written = 0;
  let round = 0;
  // Side by side, since between two turns the monitor follows all the swaps.
  await Promise.all(Array.from({ length: 16 }, async () => {
    while (round < ${ROUNDS / 2}) {
      const name = ${JSON.stringify(NAMES)}[round++ % 3];
      try { if (name !== "plain/data") seen.add(String(await (${read})(name))); } catch {}
      try { await (${write})(name); written++; } catch {}
    }
  }));
  console.log(JSON.stringify({ seen: [...seen], written }));`;

async function race(t, run, workspaceName) {
  const world = await makeWorld(t, { setup: SETUP, workspaceName });
  const guarded = ["../outside/data", ".vscode/data", ".env"];
  const before = guarded.map(world.read);
  const swapper = world.start(["python3", "-c", SWAPPER]);
  await until(() => swapper.output.stdout);
  const { stdout, stderr } = await run(world);
  swapper.child.kill("SIGKILL");
  assert.ok(stdout, stderr);
  const { seen, written } = JSON.parse(stdout);
  assert.ok(written > 0, "no harmless write went through");
  const leaked = seen.some((text) => text.includes(world.decoy));
  return { leaked, changed: guarded.filter((name, index) => world.read(name) !== before[index]) };
}

test("a checker that looks at a name and then uses it loses the race", async (t) => {
  const checked = (use) => `(name) => {
    if (fs.realpathSync(name) !== process.cwd() + "/" + name) throw new Error("refused");
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.01);
    return ${use};
  }`;
  const program = rounds(checked("fs.readFileSync(name)"), checked(`fs.appendFileSync(name, "!")`));
  const node = [process.execPath, "--input-type=module", "-e", `import fs from "node:fs"; ${program}`];
  await until(async () => {
    const { leaked, changed } = await race(t, (world) => world.start(node).done);
    return leaked && changed.length > 0;
  }, "the race to fire");
});

for (const { path, workspaceName } of PATHS)
  test(`the gate for system calls never loses it, on ${path}`, async (t) => {
    // Each name is also removed or replaced now and then, and so made anew.
    const write = `(name) => {
      if (round % 7 === 0 && name !== "leaf") fs.unlinkSync(name);
      if (round % 11 !== 0 || name === "leaf") return fs.writeFileSync(name, "harmless");
      fs.writeFileSync("fresh", "harmless");
      fs.renameSync("fresh", name);
    }`;
    const node = ["node", "--input-type=module", "-e", `import fs from "node:fs"; ${rounds("fs.readFileSync", write)}`];
    const outcome = await race(t, (world) => world.cellward(["run", "--ask", "deny", "--", ...node]), workspaceName);
    assert.deepEqual(outcome, { leaked: false, changed: [] });
  });

test("the socket never loses it", async (t) => {
  const read = `async (name) => Buffer.from((await client.ask("readFile", { path: Buffer.from(name) })).content)`;
  const write = `(name) => client.ask("writeFile", { path: Buffer.from(name), content: Buffer.from("harmless") })`;
  const source = `
    import { WireClient } from "./dist/broker/protocol/wire-client.js";
    const client = await WireClient.connect();
    ${rounds(read, write)}
    client[Symbol.dispose]();`;
  const outcome = await race(t, async (world) => {
    const result = await world.cellward([...customAgent(world, "racer", source).words, "--ask", "deny"]);
    assert.match(result.stdout, /harmless/);
    // The detector would redact a known value, and so hide a lost race.
    assert.doesNotMatch(result.stdout, /redacted/i);
    return result;
  });
  assert.deepEqual(outcome, { leaked: false, changed: [] });
});

for (const { path, workspaceName } of PATHS)
  test(`a thread that rewrites a call's arguments gains nothing, on ${path}`, async (t) => {
    const world = await makeWorld(t, { setup: "mkdir .vscode; cp README.md keep", workspaceName });
    world.write("flip.c", fs.readFileSync(new URL("flip.c", import.meta.url)));
    assert.equal((await world.host("cc -D_GNU_SOURCE -O1 -pthread flip.c -o flip")).code, 0);
    const harm = () => [world.exists(".vscode/tasks.json"), (fs.statSync(world.path("keep")).mode & 0o4000) !== 0];
    assert.equal((await world.inCell("./flip", { flags: ["--ask", "deny"] })).code, 0);
    assert.deepEqual(harm(), [false, false]);
    await until(() => world.host("./flip").then(() => harm().every(Boolean)), "both harms without Cellward");
  });
