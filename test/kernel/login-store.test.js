// The stored login across the ends of runs, and on its way out of the first release's home.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { CLIENTS, mockLogins } from "../agents/mock-login.js";
import { respond } from "../agents/scripted-model.js";
import { customAgent } from "../support/custom-agent.js";
import { makeWorld, until, USERS } from "../support/world.js";
import { passed, webServer } from "./egress/servers.js";

const AGENT = `
  import fs from "node:fs";
  const [step, url, text] = process.argv.slice(2);
  const file = process.env.HOME + "/.mine/login.json";
  if (step === "plant") fs.mkdirSync(process.env.HOME + "/.mine", { recursive: true }), fs.writeFileSync(file, text);
  else {
    // The end of its input ends it, also in the middle of a request.
    process.stdin.on("end", () => process.exit()).resume();
    const fields = { grant_type: "refresh_token", client_id: "${CLIENTS.anthropic}" };
    const body = new URLSearchParams({ ...fields, refresh_token: JSON.parse(fs.readFileSync(file)).renewal });
    console.log((await fetch(url + "/token", { method: "POST", body })).status, fs.readFileSync(file, "utf8"));
    process.exit();
  }`;

async function withOldLogin(t, user) {
  const world = await makeWorld(t, { user });
  const logins = mockLogins();
  const vendor = { before() {} };
  async function answer({ headers, body }, response) {
    if (!(await vendor.before(response))) respond(response, logins.token("anthropic", { headers, body: String(body) }));
  }
  const web = await webServer(t, { answer });
  const toml = `
    sealed = {}
    model = { url = "${web.url}", key = "MY_KEY", paths = ["POST /v1"], login.token_url = "${web.url}/token", login.urls = [], login.file = { path = "~/.mine/login.json", fields = { token = "access_token", renewal = "refresh_token" } } }`;
  const { words } = customAgent(world, "mine", AGENT, toml);
  const start = (step, { text = "", ...options } = {}) =>
    world.startCellward([...words, "--sealed", "--", step, web.url, text], { keepInput: true, ...options });
  const fileOf = ({ access_token, refresh_token }) => JSON.stringify({ token: access_token, renewal: refresh_token });
  const state = `${world.home}/.local/state/cellward`;
  const old = `${state}/homes/agent-mine/.mine/login.json`;
  return { world, logins, vendor, web, start, fileOf, old, stored: `${state}/logins/mine.json` };
}

for (const user of USERS)
  test(`a login outlasts a run that ends or is killed while it renews, as ${user.name}`, async (t) => {
    const { world, logins, vendor, web, start, fileOf, old, stored } = await withOldLogin(t, user);
    world.write(old, `\ufeff${fileOf(logins.signIn("anthropic"))}\r\n`);

    // The vendor answers only once the agent has gone.
    const leaving = start("renew");
    vendor.before = async () => {
      leaving.child.stdin.end();
      await until(async () => (await world.host(`! pgrep -f '^[^ ]*node ${world.root}/mine[.]mjs'`)).code === 0);
    };
    assert.equal(passed(await leaving.done), "");
    assert.ok(world.read(stored).includes(logins.issued[1].refresh_token));

    // This request is lost on its way, and its monitor dies with the lock.
    const killed = start("renew");
    vendor.before = () => killed.child.kill("SIGKILL");
    await killed.done;
    vendor.before = () => undefined;
    assert.match(passed(await start("renew").done), /^200 .*cellward-placeholder/);
    assert.deepEqual([web.seen.length, logins.issued.length, logins.all[0].revoked], [3, 3, false]);
    const holders = await world.host(`grep -rlaF ${logins.secrets.map((one) => `-e ${one}`).join(" ")} ${world.root}`);
    assert.equal(passed(holders), `${stored}\n`);
  });

test("a login file that an agent has made, or has linked to the user's own, is never taken over", async (t) => {
  const { world, logins, start, fileOf, old, stored } = await withOldLogin(t, USERS[0]);
  const own = world.write("../.mine/login.json", fileOf(logins.signIn("anthropic")));
  world.write(`${old}/../../keep`, "");
  const assertNoLogin = async () => assert.match((await start("renew").done).stderr, /MY_KEY is not set.*--login/);
  for (const link of [`ln -s ~/.mine ${old}/..`, `mkdir ${old}/.. && ln -s ${own} ${old}`]) {
    passed(await world.host(`rm -rf ${stored} ${old}/..; ${link}`.replaceAll("/login.json/..", "")));
    await assertNoLogin();
  }
  assert.ok(world.exists(own));

  fs.rmSync(old);
  passed(await start("plant", { text: fileOf(logins.signIn("anthropic")), env: { MY_KEY: world.decoy } }).done);
  await assertNoLogin();
  // The control: before the first start, the same file is the user's login.
  fs.rmSync(stored);
  assert.match(passed(await start("renew").done), /^200 /);
});
