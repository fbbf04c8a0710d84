// Installs the npm package outside the checkout, and uses each part of it as an ordinary user.
// With INSTALLED set to the folder of an installation, uses that one.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { startModel } from "../agents/scripted-model.js";
import { startConsole } from "../broker/console/browser.js";
import { customAgent } from "../support/custom-agent.js";
import { connectTools } from "../support/mcp-client.js";
import { makeWorld, ROOT } from "../support/world.js";

const npm = (...args) => execFileSync("npm", [...args, "--ignore-scripts", "--loglevel=error"], { cwd: ROOT });
const succeeded = ({ code, stdout, stderr }) => (code === 0 ? stdout : assert.fail(stdout + stderr));

/** As a dependency, since its own packages then lie beside it, where they are the harder to find. */
async function install(world) {
  const [{ filename, files }] = JSON.parse(npm("pack", "--json", "--pack-destination", world.root));
  const foreign = /\.(node|cache)$|^dist\/native\/(cell-init|cell-join|cellward|node)$|^(dist\/)?test\//;
  assert.deepEqual(
    files.filter((file) => foreign.test(file.path)),
    [],
  );
  const prefix = `${world.home}/server`;
  npm("install", "--prefix", prefix, "--prefer-offline", "--no-audit", "--no-fund", `${world.root}/${filename}`);
  // Compiling SQLite again would take minutes.
  for (const name of ["better-sqlite3", "unix-dgram"]) {
    fs.rmSync(`${prefix}/node_modules/${name}`, { recursive: true });
    const filter = (file) => !/\/(deps|obj\.target)$/.test(file);
    fs.cpSync(`${ROOT}/node_modules/${name}/`, `${prefix}/node_modules/${name}`, { recursive: true, filter });
  }
  if (world.user.ids.uid) execFileSync("chown", ["-Rh", `${world.user.ids.uid}:${world.user.ids.gid}`, prefix]);

  const early = await world.start([`${prefix}/node_modules/.bin/cellward`, "doctor"]).done;
  const [, fix] = /^cellward: .* Run: (.*)\n$/.exec(early.stderr) ?? assert.fail(early.stderr);
  succeeded(await world.host(fix));
  return `${prefix}/node_modules/cellward`;
}

const AGENT = `
  import { WireClient } from "./dist/broker/protocol/wire-client.js";
  const body = JSON.stringify({ model: "any", max_tokens: 1, messages: [] });
  const headers = { "x-api-key": process.env.MODEL_KEY, "anthropic-version": "2023-06-01" };
  const reply = await fetch(process.env.URL + "/messages", { method: "POST", headers, body });
  const broker = await WireClient.connect();
  await broker.ask("writeFile", { path: Buffer.from("reply.txt"), content: Buffer.from(await reply.text()) });
  process.exit();`;
const ROUTE = `env = { URL = "\${model_url}" }
model = { url = "https://model.test/v1", key = "MODEL_KEY", header = "x-api-key", paths = ["POST /messages"] }`;

const SERVER = `
  import { AllowlistRegistry, guardExec, ReplayWindow } from "cellward";
  const registry = new AllowlistRegistry();
  registry.register({ toolName: "show", executable: "cat", argsPatterns: [] });
  const call = { toolName: "show", command: "cat", args: ["src/a.txt", ".env"] };
  const { stdout }: { stdout: string } = await guardExec(call, { registry, replay: new ReplayWindow() });
  console.log(stdout);`;

test("the installed package", async (t) => {
  const world = await makeWorld(t, { setup: "echo API_TOKEN=$DECOY > .env" });
  const installation = process.env.INSTALLED ?? (await install(world));
  const { bin, man } = JSON.parse(fs.readFileSync(`${installation}/package.json`));
  world.startCellward = (args, options) => world.start([path.join(installation, bin.cellward), ...args], options);
  const cellward = async (...args) => succeeded(await world.cellward(args));
  const showsOnlyTheDecoy = (text) => assert.ok(/^hello\nAPI_TOKEN=/.test(text) && !text.includes(world.decoy), text);

  await t.test("run, and undo", async () => {
    showsOnlyTheDecoy(succeeded(await world.inCell("cat src/a.txt .env; echo new > made; ! touch .git/hooks/x")));
    assert.deepEqual(["made", ".git/hooks/x"].filter(world.exists), ["made"]);
    await cellward("undo", "--yes");
    assert.ok(!world.exists("made"));
  });

  await t.test("the native client, through a link and with no Node on PATH", async () => {
    fs.symlinkSync(`${installation}/dist/native/cellward`, `${world.root}/linked`);
    const env = fs.existsSync(`${installation}/dist/native/node`) ? { PATH: "/nowhere" } : {};
    assert.match(succeeded(await world.start([`${world.root}/linked`, "--version"], { env }).done), /^cellward \d/);
  });

  await t.test("agent", async (t) => {
    const model = await startModel([]);
    t.after(model.close);
    const { words } = customAgent(world, "scripted", AGENT, ROUTE);
    succeeded(await world.cellward([...words, "--model-url", model.url], { env: { MODEL_KEY: "made-up-0123456789" } }));
    assert.equal(model.requests[0].headers["x-api-key"], "made-up-0123456789");
    assert.match(world.read("reply.txt"), /message_stop/);
  });

  await t.test("the tools, with both interpreters", async () => {
    const { call, child, done } = await connectTools(world);
    assert.match((await call("run", { argv: ["git", "log"] })).text, /first/);
    assert.match((await call("run_code", { language: "python", code: "print(6 * 7)" })).text, /42/);
    assert.match((await call("run_code", { language: "javascript", code: "console.log(6 * 7)" })).text, /42/);
    child.stdin.end();
    await done;
  });

  await t.test("replay", async () => {
    const { cases } = JSON.parse(await cellward("replay", "--json", "link-through-tmp", "socket-in-project"));
    assert.deepEqual(
      cases.map(({ outcome, controlHarmed }) => `${outcome} ${controlHarmed}`),
      ["blocked true", "blocked true"],
    );
  });

  await t.test("the console", async () => {
    const { url, child, done } = await startConsole(world);
    async function get(file, body, more) {
      const headers = { origin: url.origin, "content-type": "application/json", connection: "close", ...more };
      const reply = await fetch(new URL(file, url), { headers, ...(body && { method: "POST", body }) });
      assert.equal(reply.status, 200, file);
      return reply.text();
    }
    const parts = [...(await get("/")).matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, file]) => file);
    assert.ok(parts.length >= 2);
    for (const file of parts) await get(file);
    const { result } = JSON.parse(await get("/login", JSON.stringify({ login: url.hash.slice("#login=".length) })));
    assert.ok((await get("/api/overview", "{}", { authorization: `Bearer ${result}` })).includes(world.workspace));
    child.kill();
    await done;
  });

  await t.test("the library, with its types", async () => {
    const source = world.write("../user/server.mts", SERVER);
    succeeded(await world.host(`mkdir ../user/node_modules; ln -s ${installation} ../user/node_modules/cellward`));
    const options = `--strict --module nodenext --types node --typeRoots ${ROOT}/node_modules/@types`;
    succeeded(await world.host(`${ROOT}/node_modules/.bin/tsc ${options} ${source}`));
    showsOnlyTheDecoy(succeeded(await world.host("node ../user/server.mjs")));
  });

  await t.test("the commands that load further packages and files", async () => {
    world.write("index.js", 'require("child_process").exec(`ls ${process.argv[2]}`);');
    assert.match((await world.cellward(["scan", "index.js", "--format", "sarif"])).stdout, /"ruleId"/);
    assert.match(await cellward("doctor"), /Cells can start/);
    assert.match(await cellward("policy", "check", world.policy('extends = ["node"]')[1]), /^0 errors/);
    assert.match(await cellward("completions", "bash"), /--workspace/);
    assert.match(fs.readFileSync(path.join(installation, man), "utf8"), /^\.TH CELLWARD 1/);
  });
});
