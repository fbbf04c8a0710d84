// What a hostile agent can do with a login's endpoints, and what several runs do to one login.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import fc from "fast-check";
import { HeldLogin } from "../../../dist/broker/monitor/secrets/login/held-login.js";
import { LoginStore } from "../../../dist/broker/monitor/secrets/login/store.js";
import { valueAt } from "../../../dist/broker/protocol/value-at.js";
import { withModelRoute } from "../../../dist/policy/decide/narrow.js";
import { ACCOUNTS, CLIENTS, mockLogins } from "../../agents/mock-login.js";
import { respond } from "../../agents/scripted-model.js";
import { webServer } from "../../kernel/egress/servers.js";
import { openGate } from "./harness.js";

const client_id = CLIENTS.openai;

/** `openRun` gives a monitor and a proxy. All runs have one store. */
async function startVendor(t) {
  const logins = mockLogins();
  const state = fs.mkdtempSync("/var/tmp/cellward-test-");
  t.after(() => fs.rmSync(state, { recursive: true }));
  const vendor = { logins, store: new LoginStore({ state }, "mine"), before() {} };
  async function answer(request, response) {
    if (await vendor.before(request, response)) return;
    const asked = { headers: request.headers, body: String(request.body) };
    if (request.url === "/token") response.setHeader("set-cookie", `session=${logins.secrets.at(-1)}`);
    if (request.url === "/token") return respond(response, logins.token("openai", asked));
    if (request.url === "/revoke") return respond(response, logins.revoke(asked));
    const token = request.headers.authorization?.replace("Bearer ", "");
    response.writeHead(logins.isCurrent(token) ? 200 : 401).end(`you sent ${token}`);
  }
  const web = await webServer(t, { answer });
  const other = await webServer(t);
  const login = {
    tokenUrl: `${web.url}/token`,
    revokeUrl: `${web.url}/revoke`,
    urls: [`GET ${web.url}/account`],
    signInUrls: [`POST ${web.url}/device`],
    account: ["id_token.email", "id_token.https://api.openai.com/auth.chatgpt_account_id"],
    details: [],
  };

  async function openRun({ signsIn = false, definition = login } = {}) {
    const route = { url: web.url, paths: ["POST /v1/messages"], login: definition, signsIn };
    const narrow = (policy) => withModelRoute(policy, route);
    const gate = await openGate(t, `network.allow = ["${other.authority}"]`, { narrow });
    const { run } = gate.cell;
    run.secrets.useLogin(new HeldLogin(definition, vendor.store, run.witness));
    async function post(path, fields, headers = { "content-type": "application/json" }) {
      const body = typeof fields === "string" ? fields : JSON.stringify({ client_id, ...fields });
      const { status, response, text } = await gate.send(web, path, { method: "POST", headers, body });
      const whole = await text();
      for (const secret of logins.secrets) assert.ok(!`${response.rawHeaders} ${whole}`.includes(secret), whole);
      return { status, text: whole, ...(whole.startsWith("{") && JSON.parse(whole)) };
    }
    return {
      ...gate,
      post,
      signIn: () => post("/token", { grant_type: "authorization_code", code: "a", code_verifier: "b" }),
      renew: ({ refresh_token }, more) => post("/token", { grant_type: "refresh_token", refresh_token, ...more }),
      infer: ({ access_token }, body = {}, path = "/v1/messages") =>
        post(path, body, { authorization: `Bearer ${access_token}` }),
    };
  }
  return Object.assign(vendor, { web, other, login, openRun });
}

test("a sign-in leaves the cell placeholders with the claims, which work on the login's routes alone", async (t) => {
  const { logins, web, other, store, openRun } = await startVendor(t);
  const run = await openRun({ signsIn: true });
  const held = await run.signIn();
  const [real] = logins.issued;
  assert.equal(held.id_token.split(".")[1], real.id_token.split(".")[1]);
  assert.deepEqual([held.scope, held.session], [real.scope, undefined]);
  assert.equal(fs.statSync(store.file).mode & 0o777, 0o600);

  assert.equal((await run.infer(held)).status, 200);
  assert.equal(web.seen.at(-1).headers.authorization, `Bearer ${real.access_token}`);
  const headers = { authorization: `Bearer ${held.access_token}` };
  assert.equal((await run.send(web, "/account", { headers })).status, 200);
  assert.equal((await run.send(other, "/", { headers })).status, 200);
  assert.equal(other.seen[0].headers.authorization, headers.authorization);
  web.seen.length = 0;
  for (const path of ["/v1/files", "/device", "/token"]) assert.equal((await run.infer(held, {}, path)).status, 403);
  assert.deepEqual(web.seen, []);
});

test("a credential that the cell brings itself never reaches the vendor", async (t) => {
  const { logins, web, openRun } = await startVendor(t);
  const run = await openRun({ signsIn: true });
  const held = await run.signIn();
  logins.account = ACCOUNTS.other;
  const theirs = logins.signIn("openai");
  logins.secrets.length = web.seen.length = 0;
  const besides = { authorization: `Bearer ${held.access_token}`, "x-api-key": "theirs" };
  for (const reply of [
    await run.infer(theirs),
    await run.infer({ access_token: `${theirs.access_token} ${held.refresh_token}` }),
    await run.post("/v1/messages", {}, besides),
    await run.renew(theirs),
    await run.post("/revoke", { token: theirs.refresh_token }),
  ])
    assert.match(reply.text, /model\/own-credential/);
  for (const grant_type of ["urn:ietf:params:oauth:grant-type:token-exchange", "password", ["refresh_token"], null])
    assert.match((await run.post("/token", { grant_type, subject_token: held.id_token })).text, /model\/other-grant/);
  assert.deepEqual(web.seen, []);

  // A server that reads the query, or ignores case, would take these for a sign-in or for the other account's token.
  const smuggled = { GRANT_TYPE: "authorization_code", code: "a", Refresh_Token: theirs.refresh_token };
  const fields = { grant_type: "refresh_token", refresh_token: held.refresh_token, ...smuggled };
  assert.equal((await run.post("/token?grant_type=authorization_code", fields)).status, 200);
  assert.equal(web.seen[0].url, "/token");
  assert.deepEqual(Object.keys(JSON.parse(web.seen[0].body)), ["grant_type", "refresh_token", "client_id"]);
});

test("a sign-in needs --login, and another account a person, also after a sign-out", async (t) => {
  const vendor = await startVendor(t);
  const { logins, web, openRun } = vendor;
  const [plain, run] = [await openRun(), await openRun({ signsIn: true })];
  for (const reply of [await plain.signIn(), await plain.post("/device", {})])
    assert.match(reply.text, /model\/sign-in[^]*--login/);
  assert.deepEqual(web.seen, []);

  const first = await run.signIn();
  const second = await run.signIn();
  assert.equal((await run.post("/revoke", { token: first.refresh_token })).status, 200);
  assert.equal((await plain.infer(second)).status, 200, "revoking the replaced login leaves the new one");

  logins.account = ACCOUNTS.other;
  const before = vendor.store.read();
  assert.match((await run.signIn()).text, /other@example\.test[^]*model\/other-account/);
  assert.deepEqual(vendor.store.read(), before);

  assert.equal((await plain.post("/revoke", { token: second.refresh_token })).status, 200);
  assert.deepEqual([logins.all[1].revoked, vendor.store.read().grant], [true, undefined]);
  assert.deepEqual([(await plain.infer(second)).status, (await plain.renew(second)).error], [401, "invalid_grant"]);
  assert.match((await run.signIn()).text, /model\/other-account/);

  run.cell.run.approvals.ask = async ({ question }) => {
    assert.match(question().detail, /dev@example\.test[^]*other@example\.test/);
    return { id: "a", spend: () => true };
  };
  assert.equal((await plain.infer(await run.signIn())).status, 200);
  assert.equal(vendor.store.read().account[0], ACCOUNTS.other.email);
});

test("runs that renew at once spend the refresh token once, and each watches the new tokens", async (t) => {
  const vendor = await startVendor(t);
  const { logins, web, other, openRun } = vendor;
  const runs = [await openRun({ signsIn: true }), await openRun(), await openRun()];
  let held = await runs[0].signIn();
  for (let round = 1; round <= 3; round++) {
    const replies = await Promise.all([...runs, ...runs].map((run) => run.renew(held)));
    assert.deepEqual(new Set(replies.map(({ refresh_token }) => refresh_token)).size, 1);
    assert.equal(logins.issued.length, 1 + round);
    for (const run of runs) assert.equal((await run.infer(held)).status, 200);
    [held] = replies;
  }

  const { access_token, refresh_token, device_secret } = logins.issued.at(-1);
  for (const run of runs)
    for (const token of [access_token, refresh_token, device_secret]) {
      assert.match(run.cell.run.witness.scrub(token), /\[redacted:login\/\w+\]$/);
      assert.equal((await run.send(other, "/", { method: "POST", body: token })).status, 403);
      await run.infer(held, { token });
      assert.match(String(web.seen.at(-1).body), /\[redacted:login\//);
    }

  // The control: without the lock and the second look, the same requests lose the login.
  const body = JSON.stringify({ client_id, grant_type: "refresh_token", refresh_token });
  const renew = () => fetch(`${web.url}/token`, { method: "POST", headers: { "content-type": "text/json" }, body });
  await Promise.all([renew(), renew()]);
  assert.equal((await runs[0].infer(held)).status, 401);
});

test("a renewal that fails leaves the login as it was, and its error has no token", async (t) => {
  const vendor = await startVendor(t);
  const run = await vendor.openRun({ signsIn: true });
  const held = await run.signIn();
  const before = vendor.store.read();
  for (const [status, fail] of [
    [429, ({ body }, response) => response.writeHead(429).end(JSON.stringify({ error: String(body) }))],
    [502, ({ body }, response) => response.writeHead(307, { location: `/?${body}` }).end()],
    [502, ({ body }, response) => response.end(`<p>${body}`)],
    [502, (_request, response) => response.end(" ".repeat(1 << 20))],
    [502, (_request, response) => response.destroy()],
  ]) {
    vendor.before = fail;
    assert.equal((await run.renew(held)).status, status);
    assert.deepEqual(vendor.store.read(), before);
  }
  vendor.before = () => undefined;
  assert.equal((await run.infer(await run.renew(held))).status, 200);
});

test("a token that has expired in the store is renewed, and one of another endpoint is not used", async (t) => {
  const { logins, login, web, openRun } = await startVendor(t);
  const run = await openRun({ signsIn: true });
  logins.seconds.push(1, 1);
  const first = await run.signIn();
  await run.renew(first);
  assert.ok((await run.renew(first)).expires_in > 3600);

  const elsewhere = await openRun({ definition: { ...login, tokenUrl: `${web.url}/elsewhere` } });
  assert.equal((await elsewhere.infer(first)).status, 401);
  const fields = { grant_type: "refresh_token", refresh_token: first.refresh_token };
  assert.equal((await elsewhere.post("/elsewhere", fields)).error, "invalid_grant");
  assert.equal(logins.issued.length, 3);
});

test("a key finds its value, whatever dots its names have", () => {
  const names = fc.array(fc.stringMatching(/^[ab./]{1,4}$/), { minLength: 1, maxLength: 4 });
  const finds = (path) => {
    const document = path.reduceRight((inner, name) => ({ [name]: inner }), "found");
    return valueAt(document, path.join(".")) === "found" && valueAt(document, "constructor.name") === undefined;
  };
  fc.assert(fc.property(names, finds), { seed: 1 });
});
