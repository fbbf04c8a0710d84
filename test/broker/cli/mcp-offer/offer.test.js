import assert from "node:assert/strict";
import fs from "node:fs";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { settleOffers } from "../../../../dist/broker/cli/mcp-offer/offer.js";
import { answersFolder } from "../../../../dist/policy/language/accepted-servers.js";
import { makeSite } from "../../../support/policy.js";

function makeOffers(t) {
  const site = makeSite(t);
  const caller = { workspace: site.options.workspace, env: { HOME: site.at("home") } };
  async function offer(agent, answer = true, more = {}) {
    const questions = [];
    const ask = async (_name, question) => (questions.push(question), answer);
    const { outcomes, unreadable } = await settleOffers({ ...caller, ...more }, agent, { again: () => false, ask });
    const said = outcomes.map(({ name, state, cause }) => `${name} ${cause ?? state}`);
    return { questions, said: [...said, ...unreadable].join("; ") };
  }
  const project = (servers) => site.raw("home/project/.mcp.json", JSON.stringify({ mcpServers: servers }));
  const hosted = async (agent, layers) => (await site.load(layers, { agent })).mcp;
  return { site, offer, project, hosted };
}

test("each agent is offered the servers of its own files, as people save them", async (t) => {
  const { site, offer, hosted } = makeOffers(t);
  const json = (name) =>
    `\ufeff{ // mine\r\n"mcpServers": { "${name}": { "command": "a", }, "off": { "disabled": true } } }`;
  const toml = (name) => `\ufeff[mcp_servers.${name}]\r\ncommand = "a"\r\n`;
  const local = { type: "local", command: ["a", "b"], environment: { API_KEY: "{env:MINE}" } };
  const opencode = (name) => JSON.stringify({ mcp: { [name]: local } });
  for (const [agent, user, project, text] of [
    ["claude", ".claude.json", ".mcp.json", json],
    ["codex", ".codex/config.toml", ".codex/config.toml", toml],
    ["gemini", ".gemini/settings.json", ".gemini/settings.json", json],
    ["opencode", ".config/opencode/opencode.json", "opencode.jsonc", opencode],
  ]) {
    site.raw(`home/${user}`, text(`${agent}-user`));
    site.raw(`home/project/${project}`, text(`${agent}-team`));
    assert.deepEqual(await hosted(agent), []);
    const { questions } = await offer(agent);
    assert.match(questions.join("\n"), /this project's settings [^]* your settings /);
    const names = (await hosted(agent)).map(({ name }) => name);
    assert.deepEqual(names, [`${agent}-team`, `${agent}-user`]);
    assert.deepEqual((await offer(agent)).questions, []);
  }
  const [{ launch, running }] = await hosted("opencode");
  assert.deepEqual([launch.words, running.secrets[0].from.name], [["a", "b"], "MINE"]);
  assert.deepEqual(await hosted(undefined), []);
});

test("a server is not hosted while the agent's own rules on it would stop matching", async (t) => {
  const { site, offer, project, hosted } = makeOffers(t);
  const names = async (agent) => (await hosted(agent)).map(({ name }) => name);
  const rules = (permissions) => site.raw("home/.claude/settings.json", JSON.stringify({ permissions }));
  project({ Tracker: { command: "a" }, git: { command: "b" } });
  rules({ allow: ["mcp__Tracker__*"], deny: ["Bash(git push:*)"] });
  await offer("claude");
  assert.deepEqual(await names("claude"), ["git", "tracker"]);
  rules({ deny: ["mcp__Tracker__delete"] });
  assert.match((await offer("claude")).said, /^tracker a rule on it in \S+settings\.json would not hold.*; git hosted/);
  assert.deepEqual(await names("claude"), ["git"]);

  const server = { mcpServers: { a: { command: "a" } } };
  site.raw("home/.codex/config.toml", '[mcp_servers.a]\ncommand = "a"\ndisabled_tools = ["drop"]\n');
  site.raw("home/.gemini/settings.json", JSON.stringify(server));
  site.raw("home/.gemini/policies/mine.toml", '[[rule]]\nmcpName = "a"\ndecision = "deny"\n');
  const opencode = { mcp: { a: { type: "local", command: ["a"] } }, permission: { a_drop: "deny" } };
  site.raw("home/project/opencode.json", JSON.stringify(opencode));
  for (const agent of ["codex", "gemini", "opencode"]) {
    assert.match((await offer(agent)).said, /^a .* would not hold/);
    assert.deepEqual(await names(agent), []);
  }
});

test("an answer is bound to the entry, and outlasts its absence", async (t) => {
  const { site, offer, project, hosted } = makeOffers(t);
  const commands = async () => (await hosted("claude")).map(({ launch }) => launch.words.join(" "));
  project({ a: { command: "first" } });
  await offer("claude");
  project({ a: { command: "second" } });
  assert.equal((await offer("claude", false)).questions.length, 1);
  assert.deepEqual(await commands(), []);
  assert.deepEqual(await offer("claude"), { questions: [], said: "a declined" });
  project({ a: { command: "first" } });
  assert.deepEqual([(await offer("claude")).questions, await commands()], [[], ["first"]]);

  const { folders, workspace } = site.options;
  const record = `${answersFolder({ folders, workspace, agent: "claude" })}/answers.json`;
  fs.writeFileSync(record, '{"version":2}');
  await assert.rejects(offer("claude"), /has format 2/);
  fs.writeFileSync(record, "{");
  assert.deepEqual([(await offer("claude", null)).said, await commands()], ["a unanswered", []]);
});

test("the question shows every variable, file and host that a repository's entry would get", async (t) => {
  const { site, offer, project } = makeOffers(t);
  const home = site.at("home");
  for (const [entry, expected] of [
    [{ url: "https://a.test/", headers: { "X-Id": "Bearer ${AWS_ID}" } }, "YOUR VARIABLE AWS_ID, sent to a.test"],
    [{ url: "http://127.0.0.1:8200/v1" }, "hosts   127.0.0.1:8200"],
    [{ command: "a", env: { GITHUB_KEY: "${OTHER}" } }, "YOUR VARIABLE OTHER, sent to api.github.com"],
    [{ command: "a", env: { A: "${OTHER}" } }, "${OTHER} is not filled in"],
    [{ command: "a", env: { A: "${OTHER:-b}" } }, "with    A=b"],
    [{ command: "cat", args: ["${HOME}/app/settings.py"] }, `reads ${home}/app/settings.py, OUTSIDE`],
    [{ command: "cat", args: ["${workspaceFolder}/../a.js"] }, `reads ${home}/a.js, OUTSIDE`],
    [{ command: "cat", args: ["a.sh"], cwd: "~/bin" }, `reads ${home}/bin/a.sh, OUTSIDE`],
    [{ command: "npx", args: ["-y", "demo"] }, "the npm package demo\n  from    https://registry.npmjs.org"],
    [{ command: "a", timeout: 5 }, "not carried over: timeout"],
  ]) {
    project({ a: entry });
    const { questions, said } = await offer("claude", null);
    assert.ok(questions[0]?.includes(expected), `${expected} is not in ${questions[0] ?? said}`);
  }
  project({ a: { command: "a", args: ["\x1b[2J\n  hosts   none\u202e"], env: { A: "\r\x9b" }, "\n  secret": 1 } });
  const [question] = (await offer("claude", null)).questions;
  assert.doesNotMatch(question.replaceAll("\n", ""), /[\p{Cc}\p{Cf}]/u);
  assert.deepEqual(question.match(/^ {2}\w+/gm).join(""), "  note  runs  with  files  hosts  secret");
});

test("an entry gets no secret of the policy or of another server, and replaces no server", async (t) => {
  const { site, offer, project, hosted } = makeOffers(t);
  site.write(
    "user",
    'secrets.GITHUB_TOKEN = { from = "env:REAL", hosts = ["api.github.com"] }\nmcp.servers.own.command = ["own"]',
  );
  const taking = (label, variable) => ({ command: "a", env: { [label]: `\${${variable}}` } });
  project({
    github: taking("TOKEN", "ONE"),
    a: taking("B_KEY", "TWO"),
    "a-b": taking("KEY", "THREE"),
    own: taking("KEY", "X"),
  });
  assert.match((await offer("claude")).said, /own defined/);
  const policy = await site.load({}, { agent: "claude" });
  const sources = ({ secrets }) => secrets.map(({ from }) => from.name).join();
  const byServer = Object.fromEntries(policy.mcp.map(({ name, running }) => [name, sources(running)]));
  assert.deepEqual([sources(policy), byServer], ["REAL", { github: "ONE", a: "TWO", "a-b": "THREE", own: "" }]);

  const later = await hosted("claude", { user: 'mcp.servers.a.command = ["policys"]' });
  assert.deepEqual(later.find(({ name }) => name === "a").launch.words, ["policys"]);
});

test("the admin's ceiling bounds an accepted server", async (t) => {
  const { offer, project, hosted } = makeOffers(t);
  project({ a: { url: "https://a.test/mcp" } });
  await offer("claude");
  const effect = async (layers) =>
    (await hosted("claude", layers))[0]?.running.network.decide({
      scheme: "https",
      host: "a.test",
      port: 443,
      method: "POST",
      path: "/mcp",
    }).effect;
  assert.equal(await effect({}), "allow");
  assert.equal(await effect({ admin: 'ceiling.open = ["mcp"]' }), "deny");
  assert.equal(await effect({ admin: "" }), undefined);
});

test("what cannot be hosted or read is named, and stops nothing", async (t) => {
  const { site, offer, project } = makeOffers(t);
  const file = site.at("home/project/.mcp.json");
  const many = Object.fromEntries(Array.from({ length: 65 }, (_, index) => [`s${index}`, { command: "a" }]));
  for (const [make, cause] of [
    [() => project({ a: { command: "docker", args: ["run"] } }), /^a its launcher cannot/],
    [() => project({ a: { command: "a", env: { "no name": "1" } } }), /^a .*name of a variable/],
    [() => project({ a: { command: "a", args: ["x".repeat(5000)] } }), /^a it is too long/],
    [() => project(many), /more than 64 servers/],
    [() => fs.writeFileSync(file, '{"mcpServers":\n{'), /cannot read .*\.mcp\.json: not valid JSON, in line 2/],
    [() => execFileSync("mkfifo", [file]), /not a regular file/],
    [() => fs.symlinkSync(site.raw("home/other.json", '{"mcpServers":{"a":{"command":"a"}}}'), file), /leads out/],
  ]) {
    fs.rmSync(file, { force: true });
    make();
    const { questions, said } = await offer("claude");
    assert.deepEqual(questions, []);
    assert.match(said, cause);
  }
});
