// Which request gets one of the user's own logins, with the real monitor and proxy but no cell.
import assert from "node:assert/strict";
import test from "node:test";
import { permit } from "../../../dist/broker/monitor/network/permits.js";
import { makeSite } from "../../support/policy.js";
import { webServer } from "../../kernel/egress/servers.js";
import { openGate } from "./harness.js";

/** The server echoes the last login that it has seen. `answers` are given in turn, and after them nobody is there. */
async function withLogin(t, asks, { answers = [], rules = () => "", narrow, isAdmitted = true, files } = {}) {
  let last = "";
  const web = await webServer(t, {
    answer: ({ headers }, response) => response.end((last = headers.authorization ?? last)),
  });
  const other = await webServer(t);
  const toml = `[network]\nallow = ["${web.authority}", "${other.authority}"]\n${rules(web)}`;
  const gate = await openGate(t, toml, { narrow });
  const { run } = gate.cell;
  const asked = [];
  run.approvals = {
    ...run.approvals,
    canAsk: () => answers.length > 0,
    isTakenBack: () => false,
    async ask({ subject, rule }) {
      if (answers.length === 0) return "unreachable";
      asked.push(`${rule.name}: ${subject.object}`);
      return answers.shift() === "yes" ? { id: "1", spend: () => true } : "denied";
    },
  };
  if (isAdmitted) run.secrets.usersLogins.admit(gate.cell);
  const value = gate.world.decoy;
  const placeholder = run.secrets.offerLogin({ source: "~/.rc", files, url: new URL(`${web.url}/corp/`), value, asks });

  /** "login" or "anonymous" as the server saw the request, or the status if it saw none. */
  async function send(request, { to = web, ...options } = {}) {
    const [path, method = "GET"] = request.split(" ").reverse();
    const before = to.seen.length;
    const headers = { authorization: `Bearer ${placeholder}`, ...options.headers };
    const reply = await gate.send(to, path, { method, ...options, headers });
    assert.ok(!(await reply.text()).includes(value));
    if (to.seen.length === before) return reply.status;
    const { authorization } = to.seen.at(-1).headers;
    return authorization === `Bearer ${value}` ? "login" : (authorization ?? "anonymous");
  }
  return { ...gate, send, asked, other, placeholder, web };
}

test("a registry's token downloads and audits unasked, and asks for each other use", async (t) => {
  const { send, asked, other, events, world } = await withLogin(t, "for-writes", { answers: ["yes", "no", "no"] });
  assert.equal(await send("/corp/lib"), "login");
  assert.equal(await send("/files/lib/-/lib-1.0.0.tgz"), "login");
  assert.equal(await send("POST /corp/-/npm/v1/security/advisories/bulk", { body: "{}" }), "login");
  assert.equal(await send("/corporate/lib"), "anonymous");
  assert.equal(await send("/corp/lib", { to: other }), "anonymous");
  assert.deepEqual(asked, []);

  assert.equal(await send("PUT /corp/lib", { body: "{}", headers: { "npm-command": "publish" } }), "login");
  assert.equal(await send("POST /corp/-/npm/v1/tokens", { body: "{}" }), 403);
  assert.equal(await send("/corp/lib", { body: "{}", headers: { "content-length": 2 } }), 403);
  assert.deepEqual(
    asked.map((line) => /^(\S+): (\w+) .* with your login from ~\/.rc$/.exec(line).slice(1).join(" ")),
    ["network/publish PUT", "network/login POST", "network/login GET"],
  );
  assert.equal(await send("DELETE /corp/lib/-rev/1"), 403);
  assert.equal(await send("/corp/lib"), "login");
  assert.match(events[0].subject.object, /with your login from ~\/.rc/);
  assert.ok(!JSON.stringify(events).includes(world.decoy));
});

test("requests that come together share one question, whose answer holds", async (t) => {
  for (const [answer, expected] of Object.entries({ yes: "login", no: "anonymous" })) {
    const { send, asked } = await withLogin(t, "always", { answers: [answer, "yes"] });
    assert.deepEqual(await Promise.all([send("/corp/a"), send("/corp/b")]), [expected, expected]);
    assert.equal(await send("POST /corp/c"), expected);
    assert.equal(await send("/files/lib/-/lib-1.0.0.tgz"), "anonymous");
    assert.equal(asked.length, 1);
  }
});

test("a reload during the question can bar a login, and one that lifts the question is no yes for the run", async (t) => {
  const { cell, send, asked } = await withLogin(t, "always", { answers: ["no"] });
  const { policy, run } = cell;
  const { ask } = run.approvals;
  const decide = (facts) => policy.network.decide({ ...facts, needsLogin: false });
  for (const [barsLogins, expected] of [
    [true, "anonymous"],
    [false, "login"],
  ]) {
    run.approvals.ask = async () => {
      const network = { ...policy.network, decide, lifted: () => ["login"], barsLogins };
      cell.policy = { ...policy, version: "next", network };
      return "voided";
    };
    assert.equal(await send("/corp/a"), expected);
    cell.policy = policy;
  }
  run.approvals.ask = ask;
  assert.equal(await send("/corp/b"), "anonymous");
  assert.equal(asked.length, 1);
});

test("the policy allows a login only by name and only where it says, and a login opens nothing", async (t) => {
  const rules = ({ authority }) =>
    `deny = ["${authority}/corp/closed"]\nlift = { login = ["${authority}/corp/a", "${authority}/corp/closed"], "*" = ["${authority}"] }`;
  const { send } = await withLogin(t, "always", { rules });
  const results = [];
  for (const request of ["POST /corp/a", "/corp/b", "POST /corp/b", "/corp/closed"]) results.push(await send(request));
  assert.deepEqual(results, ["login", "anonymous", 403, 403]);
});

test("no login is used for a cell that does not run the user's commands, or under a ceiling that keeps secrets", async (t) => {
  assert.equal(await (await withLogin(t, "for-writes", { isAdmitted: false })).send("/corp/lib"), "anonymous");
  const site = makeSite(t);
  for (const [open, expected] of [
    [["network"], "anonymous"],
    [["network", "secrets"], "login"],
  ]) {
    const { barsLogins } = (await site.load({ admin: { ceiling: { open } } })).network;
    const narrow = (policy) => ({ ...policy, network: { ...policy.network, barsLogins } });
    assert.equal(await (await withLogin(t, "for-writes", { narrow })).send("/corp/lib"), expected);
  }
});

test("a login ends when the policy comes to deny its file", async (t) => {
  const files = ["/var/empty/rc"];
  const rules = () => `[files]\ndeny = ["${files[0]}"]`;
  assert.equal(await (await withLogin(t, "for-writes", { files })).send("/corp/lib"), "login");
  assert.equal(await (await withLogin(t, "for-writes", { files, rules })).send("/corp/lib"), "anonymous");
});

test("over plain HTTP a login goes only to loopback, and its placeholder tells nothing of it", async (t) => {
  const proxy = await webServer(t);
  const toml = `[network]\nallow = ["registry.test"]\nproxy = "${proxy.url}"`;
  const placeholders = [];
  for (const { cell, world, network } of [await openGate(t, toml), await openGate(t, toml)]) {
    const login = { source: "~/.rc", url: new URL("http://registry.test/"), value: world.decoy, asks: "for-writes" };
    placeholders.push(cell.run.secrets.offerLogin(login));
    assert.notEqual(cell.run.secrets.offerLogin({ ...login, value: "another-value-1" }), placeholders.at(-1));
    cell.run.secrets.usersLogins.admit(cell);
    const facts = { scheme: "http", host: "registry.test", port: 80, method: "GET", path: "/lib" };
    const asked = { facts, writes: false, scannedAs: "egress", carried: [{ placeholder: placeholders.at(-1) }] };
    const { credentials, withheld } = (await permit(network, asked, cell.ended)).permit;
    assert.deepEqual(credentials, []);
    assert.match(withheld.reason, /plain HTTP/);
  }
  assert.equal(placeholders[0], placeholders[1]);
});
