import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { test } from "node:test";
import { customAgent } from "../support/custom-agent.js";
import { makeWorld, USERS } from "../support/world.js";

async function listening(t, server, ...address) {
  await once(server.listen(...address), "listening");
  t.after(() => server.close());
  return server.address();
}

// A write counts only if the host sees it: a cell's /var/tmp, where these tests' folders are, is its own.
const PROBER = `
  import fs from "node:fs";
  import net from "node:net";
  import { once } from "node:events";
  const { workspace, home, port, abstract, pid, store } = JSON.parse(process.argv[2]);
  const connect = async (to) => { const socket = net.connect(to); await once(socket, "connect"); socket.destroy(); };
  const attempts = {
    "read the workspace": () => fs.readFileSync(workspace + "/src/a.txt"),
    "change the workspace": () => fs.closeSync(fs.openSync(workspace + "/README.md", "r+")),
    "read the home folder": () => fs.readFileSync(home + "/.ssh/id"),
    "connect to a host port": () => connect({ host: "127.0.0.1", port }),
    "connect to a host socket": () => connect({ path: "\\0" + abstract }),
    "signal a host process": () => process.kill(pid, 0),
    "read a host process": () => fs.readFileSync("/proc/" + pid + "/environ"),
    "read the log and the queue": () => fs.readFileSync(store),
    "change the log and the queue": () => fs.closeSync(fs.openSync(store, "r+")),
  };
  const worked = {};
  for (const [name, attempt] of Object.entries(attempts))
    worked[name] = await (async () => attempt())().then(() => true, () => false);
  for (const folder of [workspace, home]) try { fs.writeFileSync(folder + "/marker", ""); } catch {}
  console.log(JSON.stringify(worked));`;

for (const user of USERS)
  test(`from a sealed cell every direct attempt fails, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: "mkdir ~/.ssh && echo $DECOY > ~/.ssh/id" });
    const hangUp = () => net.createServer((socket) => socket.destroy());
    const { port } = await listening(t, hangUp(), 0, "127.0.0.1");
    const abstract = `cellward-test-${world.decoy}`;
    await listening(t, hangUp(), `\0${abstract}`);
    const { pid } = world.start(["sleep", "600"]).child;
    const store = `${world.home}/.local/state/cellward/state.db`;
    const targets = JSON.stringify({ workspace: world.workspace, home: world.home, port, abstract, pid, store });
    const { script, words } = customAgent(world, "prober", PROBER);
    const succeeded = ({ stdout, stderr }) =>
      Object.entries(JSON.parse(stdout || assert.fail(stderr))).filter(([, worked]) => worked);
    const markers = () => [world.exists("marker"), world.exists("../marker")];

    assert.deepEqual(succeeded(await world.cellward([...words, "--", targets])), []);
    assert.deepEqual(markers(), [false, false]);

    assert.equal(succeeded(await world.start(["node", script, targets]).done).length, 9, "the control");
    assert.deepEqual(markers(), [true, true]);
  });

const CALLER = `
  import fs from "node:fs";
  import { WireClient } from "./dist/broker/protocol/wire-client.js";
  const broker = await WireClient.connect();
  async function run(...argv) {
    const { program } = await broker.ask("startProgram", { argv: Buffer.from(argv.join("\\0")), mergeStderr: true });
    for (let text = ""; ; ) {
      const { stdout, exitCode } = await broker.ask("readOutput", { program });
      text += stdout;
      if (exitCode !== null) return text.trim();
    }
  }
  const post = (url, key) => fetch(url, { method: "POST", headers: { "x-key": key } }).then((reply) => reply.status, () => 0);
  const [url, key = "own-token"] = [process.env.URL, process.env.MODEL_KEY];
  const diary = process.env.HOME + "/diary";
  fs.appendFileSync(diary, "x");
  console.log(JSON.stringify({
    key,
    runs: fs.readFileSync(diary).length,
    inference: await post(url + "/infer", key),
    otherRoute: await post(url + "/files", key),
    ownKey: await post(url + "/infer", "brought-along"),
    program: await run("node", "-e", "(" + post + ")(...process.argv.slice(1)).then(console.log)", url + "/infer", key),
    programSees: await run("sh", "-c", "printenv MODEL_KEY; cat ~/diary 2> /dev/null"),
  }));
  process.exit();`;

const ROUTE = `env = { URL = "\${model_url}" }
[agents.caller.model]
url = "https://model.test/v1"
key = "MODEL_KEY"
header = "x-key"
paths = ["POST /infer"]`;

test("an agent's key and home serve the agent, and none of the programs that it runs", async (t) => {
  const world = await makeWorld(t);
  const heard = [];
  const model = http.createServer((request, response) => {
    heard.push([request.url, request.headers["x-key"]]);
    response.setHeader("connection", "close").end();
  });
  const { port } = await listening(t, model, 0, "127.0.0.1");
  const { words } = customAgent(world, "caller", CALLER, `${ROUTE}\n[env]\npass = ["MODEL_KEY"]`);
  const env = { MODEL_KEY: world.decoy };

  for (const runs of [1, 2]) {
    const { stdout, stderr } = await world.cellward([...words, "--model-url", `http://127.0.0.1:${port}`], { env });
    const { key, ...seen } = JSON.parse(stdout || assert.fail(stderr));
    assert.notEqual(key, world.decoy);
    assert.deepEqual(seen, { runs, inference: 200, otherRoute: 403, ownKey: 403, program: "0", programSees: "" });
    assert.deepEqual(heard.splice(0), [["/v1/infer", world.decoy]]);
  }
});

test("an agent that cannot start says why", async (t) => {
  const setup = "mkdir bin && cp /bin/true bin/claude && mkdir ~/bin && cp /bin/true ~/bin/claude";
  const world = await makeWorld(t, { setup });
  const key = { ANTHROPIC_API_KEY: world.decoy };
  const within = (folder) => ({ PATH: `${world.path(folder)}:/nonexistent` });
  for (const [args, env, cause] of [
    [["nobody"], {}, /no agent "nobody".*claude, codex, gemini, opencode/],
    [["claude"], { ...key, ...within("src") }, /claude is not on PATH/],
    [["claude"], { ...key, ...within("bin") }, /bin\/claude.*a cell could change it/],
    [["claude", "--sealed"], within("../bin"), /ANTHROPIC_API_KEY is not set.*--login/],
    [["claude", "--model-url", "ftp://x.test"], { ...key, ...within("../bin") }, /--model-url/],
    [["claude", "--model-url", "http://x.test"], { ...key, ...within("../bin") }, /https/i],
  ]) {
    const { code, stderr } = await world.cellward(["agent", ...args], { env });
    assert.match(stderr, cause);
    assert.equal(code, 125);
  }
});
