// The servers in an agent's own settings, from the question to the call. A script stands in for the agent.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import { customAgent } from "../../support/custom-agent.js";
import { CELLWARD, until } from "../../support/world.js";
import { FIXTURE, makeHost } from "./hosting.js";

const AGENT = `
  import { once } from "node:events";
  import { WireClient } from "./dist/broker/protocol/wire-client.js";
  const broker = await WireClient.connect();
  broker.ask("keepSession", { session: 1 }, undefined, () => {});
  console.log("servers:", JSON.stringify((await broker.ask("listServers", {})).names ?? []));
  for (const [server, name, args] of JSON.parse(process.env.CALLS ?? "[]")) {
    const params = JSON.stringify({ name, arguments: args });
    const asked = broker.ask("askServer", { session: 1, server, method: "tools/call", params });
    console.log(name + ":", await asked.then(({ json }) => json, (error) => error.message));
  }
  if (process.stdin.isTTY) console.log("heard", String(await once(process.stdin, "data")));
  process.exit();`;

test("a server is hosted after a yes, with what the question showed, until its entry changes", async (t) => {
  const { world, script } = await makeHost(t, { setup: "echo API_TOKEN=x$DECOY > .env; mkdir ~/other" });
  const heard = [];
  const remote = http.createServer((request, response) => {
    heard.push(request.headers.authorization);
    response.writeHead(500, { connection: "close" }).end();
  });
  await once(remote.listen(0, "127.0.0.1"), "listening");
  t.after(() => remote.close());
  const address = `127.0.0.1:${remote.address().port}`;

  const [inline, variable] = [`inline${world.decoy}`, `variable${world.decoy}`];
  const mine = { url: `http://${address}/mcp`, headers: { Authorization: `Bearer ${inline}` } };
  world.write("../.claude.json", JSON.stringify({ mcpServers: { mine } }));
  world.write("tools/server.cjs", FIXTURE);
  const team = { command: "node", args: ["tools/server.cjs"], env: { API_KEY: "${MY_KEY}", COPY: "${MY_KEY}" } };
  const settings = (servers) => world.write(".mcp.json", JSON.stringify({ mcpServers: servers }));
  const unwanted = { command: "node", args: [script] };
  settings({ team, unwanted });

  const { words } = customAgent(world, "claude", AGENT, '[env]\npass = ["CALLS"]');
  const env = { ANTHROPIC_API_KEY: "made-up-0123456789", MY_KEY: variable };
  const headless = (calls = [], ...flags) =>
    world.cellward([...words, "--sealed", ...flags], { env: { ...env, CALLS: JSON.stringify(calls) } });

  const unasked = await headless();
  assert.equal(unasked.stdout, "servers: []\n");
  assert.match(unasked.stderr, /^cellward: .*not hosted: team, unwanted, mine .*`cellward mcp offer claude`\)\n$/);

  const line = `exec ${process.execPath} ${CELLWARD} ${words.join(" ")} --sealed`;
  const { child, output, done } = world.start(["script", "-qec", line, "/dev/null"], { env, keepInput: true });
  for (const [prompt, keys] of [
    [/Host team .*\[y\/n\]/, "y"],
    [/Host unwanted .*\[y\/n\]/, "n"],
    [/Host mine .*\[y\/n\]/, "y"],
    [/servers: /, "the agent's keys"],
  ]) {
    await until(() => prompt.test(output.stdout), prompt);
    child.stdin.write(`${keys}\n`);
  }
  const { stdout: screen } = await done;
  assert.match(screen, /this project's settings .* team [^]*runs +node tools\/server.cjs[^]*YOUR VARIABLE MY_KEY/);
  assert.ok(screen.includes(`reads ${script}, OUTSIDE THE WORKSPACE`), screen);
  assert.ok(screen.includes(`a key that the entry holds, sent to ${address}`), screen);
  assert.match(screen, /servers: \["mine","team"\][^]*heard the agent's keys/);

  const used = await headless([
    ["team", "read", { path: "src/a.txt" }],
    ["team", "read", { path: ".env" }],
    ["team", "read", { path: `${world.home}/.claude.json` }],
    ["team", "write", { path: "made", text: "x" }],
    ["team", "environment"],
    ["mine", "any"],
  ]);
  assert.match(used.stdout, /read: .*hello.*\nread: .*API_TOKEN.*\nread: .*ENOENT.*\nwrite: .*"isError":true/);
  assert.match(used.stdout, /API_KEY\W+cellward-placeholder-.*/);
  assert.doesNotMatch(used.stderr, /not hosted/);
  assert.equal(world.exists("made"), false);
  assert.deepEqual([...new Set(heard)], [`Bearer ${inline}`]);
  assert.ok(!(screen + used.stdout + used.stderr).includes(world.decoy));
  const holders = async () => (await world.host("grep -rl $DECOY ~/.local/state || true")).stdout;
  assert.match(await holders(), /^.*\/mine-\w+\.server\/MINE_AUTHORIZATION_\w+\n$/);

  world.write("tools/server.cjs", `${FIXTURE}\n// changed`);
  assert.match((await headless([["team", "count"]])).stdout, /count: [^]*changed after it was pinned/);
  assert.match((await world.cellward(["mcp", "pin", "team", "--yes"], { env })).stdout, /team: pinned/);

  const elsewhere = await headless([], "--workspace", `${world.home}/other`);
  assert.deepEqual([elsewhere.stdout, /not hosted: mine /.test(elsewhere.stderr)], ["servers: []\n", true]);

  const copy = await headless([], "--snapshot");
  assert.deepEqual([copy.stdout, /not hosted: team, mine \(a throw-away/.test(copy.stderr)], ["servers: []\n", true]);

  settings({ team: { ...team, env: { GITHUB_TOKEN: "${MY_KEY}" } }, unwanted });
  const job = `version = 1\nagent = "claude"\npolicy = "${words.at(-1)}"\nworkspace = "project"\n`;
  const unattended = await world.cellward(["service", "job", world.write("../job.toml", job)], { env });
  assert.deepEqual([unattended.stdout, /not hosted: team \(/.test(unattended.stderr)], ['servers: ["mine"]\n', true]);

  assert.equal((await world.cellward(["mcp", "offer", "claude", "mine", "--no"])).stdout, "mine: not hosted\n");
  const changed = await headless();
  assert.deepEqual([changed.stdout, /not hosted: team \(/.test(changed.stderr)], ["servers: []\n", true]);
  assert.equal(await holders(), "");
});
