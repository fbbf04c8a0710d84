// Run by names.test.js.
import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import os from "node:os";
import test from "node:test";
import { reservePort } from "../../../dist/broker/monitor/network/reserved-ports.js";
import { reply } from "../../../dist/broker/proxy/dns/dns.js";
import { foldersOf } from "../../../dist/broker/protocol/folders.js";
import { startDaemon } from "../../support/daemon.js";
import { makeWorld, until, USERS } from "../../support/world.js";
import { withAnswers } from "../logins/forge.js";
import { CURL, listen, NO_PROXY_VARIABLES, passed, privateCa, webServer } from "./servers.js";

assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "these tests need a network of their own");

async function setUp(t) {
  const asked = [];
  const addressOf = (name) => {
    asked.push(name);
    if (name.startsWith("unknown.")) return undefined;
    return name.startsWith("rebound.") ? "127.0.0.2" : "127.0.0.1";
  };
  const dns = createSocket("udp4", (query, from) => dns.send(reply(query, addressOf), from.port, from.address));
  await once(dns.bind(53, "127.0.0.1"), "listening");
  t.after(() => dns.close());
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false, setup: "echo TOKEN=$DECOY > .env" });
  const ca = await privateCa(world, "DNS:*.example.test");
  const policy = (toml) => world.policy(`[network]\nprivate = ["127.0.0.1/32"]\nca = ["${ca.file}"]\n${toml}`);
  return { world, ca, policy, lookedUp: () => [...new Set(asked)].sort() };
}

test("allowed names work with and without the proxy, and others are never looked up", async (t) => {
  const { world, ca, policy, lookedUp } = await setUp(t);
  await webServer(t, { port: 80 });
  for (const port of [443, 8443]) await webServer(t, { port, tls: ca.tls });
  await listen(
    t,
    net.createServer((socket) => socket.end("ready\n")),
    5432,
  );
  const flags = policy(
    `allow = ["a.example.test", "*.example.test:8443", "db.example.test:5432"]\nask = ["asks.test"]`,
  );
  const urls =
    "http://a.example.test https://A.example.test. https://b.example.test:8443 http://no.test http://asks.test";
  const script = `${CURL} for url in ${urls} https://no.test; do status $url; done; echo
    ${NO_PROXY_VARIABLES} for url in ${urls} https://no.test; do status $url; done; echo
    status https://${world.decoy}.example.test:8443; cat < /dev/tcp/db.example.test/5432
    node -e 'fetch("https://a.example.test").then((r) => console.log(r.status))
      net.createServer().listen(8443, "127.0.0.1").unref()'`;
  const output = passed(await world.inCell(script, { flags: [...flags, "--ask", "deny"] }));
  assert.equal(output, "200 200 200 403 403 000 \n200 200 200 403 403 403 \n403 ready\n200\n");
  assert.deepEqual(lookedUp(), ["a.example.test", "b.example.test", "db.example.test"]);
});

test("with no rule a name does not exist, and the attempt is recorded", async (t) => {
  const { world, lookedUp } = await setUp(t);
  const script = `node -e 'fetch("https://drop.test").catch((error) => console.log(error.cause.code))'`;
  assert.equal(passed(await world.inCell(script)), "ENOTFOUND\n");
  assert.deepEqual(lookedUp(), []);
  assert.match(JSON.stringify(await world.log()), /drop\.test/);
});

test("an allowed name opens neither another address nor another name", async (t) => {
  const { world, ca, policy } = await setUp(t);
  const inner = await webServer(t, { port: 80, host: "127.0.0.2" });
  const web = await webServer(t, { port: 443, tls: ca.tls });
  const script = `${CURL} curl -s http://rebound.example.test | grep -o network/loopback-address
    status -H 'Host: b.example.test' https://a.example.test
    status --connect-to b.example.test:443:a.example.test:443 https://b.example.test
    status https://deep.a.example.test`;
  const output = passed(await world.inCell(script, { flags: policy(`allow = ["*.example.test"]`) }));
  assert.equal(output, "network/loopback-address\n403 000 502 ");
  assert.deepEqual([inner.seen, web.seen], [[], []]);
  assert.equal(passed(await world.host("curl -s http://rebound.example.test")), "ok\n");
});

test("a name that asks is looked up only after the answer, and a secret needs TLS", async (t) => {
  const { world, ca, policy, lookedUp } = await setUp(t);
  const [plain, secure] = [await webServer(t, { port: 80 }), await webServer(t, { port: 443, tls: ca.tls })];
  const flags = policy(`allow = ["a.example.test"]\nask = ["b.example.test"]
    [secrets.KEY]\nfrom = "env:KEY"\nhosts = ["a.example.test"]`);
  const script = `curl -sS b.example.test; curl -sS -H "Authorization: $KEY" {http,https}://a.example.test`;
  const waiting = world.inCell(script, { flags: [...flags, "--ask", "wait"], env: { KEY: world.decoy } });
  const { id } = await world.pendingApproval();
  assert.deepEqual(lookedUp(), []);
  passed(await world.cellward(["approvals", "approve", String(id)]));
  assert.equal(passed(await waiting), "ok\nok\nok\n");
  assert.match(plain.seen[1].headers.authorization, /placeholder/);
  assert.equal(secure.seen[0].headers.authorization, world.decoy);
});

test("a closed name is one question, and is looked up only after a yes", async (t) => {
  const { world, ca, policy, lookedUp } = await setUp(t);
  const [web, inner] = [
    await webServer(t, { port: 443, tls: ca.tls }),
    await webServer(t, { host: "127.0.0.2", port: 80 }),
  ];
  const script = `${CURL} status https://a.example.test; status https://no.example.test; status http://rebound.example.test
    status https://${world.decoy}.example.test; status https://denied.example.test
    status https://registry.npmjs.org/left-pad
    node -e 'fetch("https://b.example.test").then((r) => console.log(r.status))'`;
  const result = await withAnswers(world, script, {
    flags: policy(`deny = ["denied.example.test"]`),
    answer: (text) => (/no\.example|npmjs/.test(text) ? "deny" : "approve"),
  });
  assert.equal(passed(result), "200 403 403 000 000 403 200\n");
  assert.deepEqual(
    result.asked.map((line) => /\/\/(\w+)/.exec(line)[1]),
    ["a", "no", "rebound", "registry", "b"],
  );
  assert.deepEqual(lookedUp(), ["a.example.test", "b.example.test", "rebound.example.test"]);
  assert.deepEqual([web.seen.length, inner.seen.length], [2, 0]);
  // Both the question and the refusal offer the group.
  assert.equal(result.stderr.match(/group "npm"[^]*?cellward policy allow network.groups npm --policy/g).length, 2);
  assert.ok(!`${result.stderr}${JSON.stringify(await world.log())}`.includes(world.decoy));
});

test("a closed name at another port is a question, or a refusal whose remedy works", async (t) => {
  const { world, policy, lookedUp } = await setUp(t);
  await listen(
    t,
    net.createServer((socket) => socket.once("data", () => socket.end("ready\n"))),
    5432,
  );
  const ask = (name) => `(exec 3<>/dev/tcp/${name}.example.test/5432 && printf '\\1' >&3 && cat <&3) || true`;
  const result = await withAnswers(world, `${ask("db")}; ${ask("no")}`, {
    flags: policy(""),
    answer: (text) => (text.includes("db.example") ? "approve --for workspace" : "deny"),
  });
  assert.equal(passed(result), "ready\n");
  assert.deepEqual(
    result.asked.map((line) => /tunnel to (\S+)/.exec(line)[1]),
    ["db.example.test:5432", "no.example.test:5432"],
  );
  assert.deepEqual(lookedUp(), ["db.example.test"]);

  const flags = [...policy(""), "--ask", "deny", "--fail-on-refusal"];
  assert.equal(passed(await world.inCell(ask("db"), { flags })), "ready\n");
  const [rule] = JSON.parse(passed(await world.cellward(["approvals", "rules", "--json"])));
  passed(await world.cellward(["approvals", "revoke", rule.id]));
  assert.match((await world.inCell(ask("db"), { flags })).stderr, /allow NAME:PORT instead/);
  policy(`allow = ["https://db.example.test"]`);
  const refused = await world.inCell(ask("db"), { flags });
  assert.notEqual(refused.code, 0);
  passed(await world.cellward(/cellward (policy allow .*)/.exec(refused.stderr)[1].split(" ")));
  assert.equal(passed(await world.inCell(ask("db"), { flags })), "ready\n");

  // A name that holds a secret is not looked up, although a rule covers it.
  policy(`allow = ["*.example.test:*"]`);
  const encoded = Buffer.from(world.decoy).toString("base64url");
  assert.equal((await world.inCell([world.decoy, encoded, "other"].map(ask).join(";"), { flags })).stdout, "ready\n");
  assert.deepEqual(lookedUp(), ["db.example.test", "other.example.test"]);
});

test("names that the policy gets later work in a cell that started with no network", async (t) => {
  const { world, ca, policy } = await setUp(t);
  for (const port of [443, 8443]) await webServer(t, { port, tls: ca.tls });
  await listen(
    t,
    net.createServer((socket) => socket.end("ready\n")),
    5432,
  );
  const script = `${CURL} ${NO_PROXY_VARIABLES}
    all() { for url in https://{a.example.test,b.example.test:8443,c.example.test}; do status $url; done
      cat < /dev/tcp/db.example.test/5432 || echo closed; }
    all; read; all`;
  const argv = ["run", "--ask", "deny", ...policy(""), "--", "bash", "-ec", script];
  const { child, output, done } = world.startCellward(argv, { keepInput: true });
  await until(() => output.stdout.includes("\n"), "the first tries");
  policy(`allow = ["a.example.test", "*.example.test:8443", "db.example.test:5432"]`);
  await until(() => output.stderr.includes("reloaded"), "the reload");
  child.stdin.end("\n");
  assert.equal(passed(await done), "000 000 000 closed\n200 200 403 ready\n");
  assert.doesNotMatch(output.stderr, /needs a restart/);
});

test("a company proxy carries what is allowed, under its own credential", async (t) => {
  const { world, ca, policy, lookedUp } = await setUp(t);
  await webServer(t, { port: 443, tls: ca.tls });
  const { carried, authority } = await companyProxy(t);
  const flags = policy(`allow = ["*.example.test"]\nno_proxy = ["near.example.test"]
    proxy = "http://me:p%40ss@${authority}"`);
  const script = `curl -sS http://a.example.test/x https://a.example.test https://near.example.test; curl -so /dev/null no.test`;
  assert.match(passed(await world.inCell(script, { flags })), /^Basic \[redacted:proxy\]=*\nok\nok\n$/);
  assert.deepEqual(carried, ["GET http://a.example.test/x me:p@ss", "CONNECT a.example.test:443 me:p@ss"]);
  assert.deepEqual(lookedUp(), ["near.example.test"]);
  assert.doesNotMatch(JSON.stringify(await world.log()), /p%40ss|p@ss/);
});

/** Like a real proxy, it resolves names itself, reaches this machine's loopback, and quotes a request in its answer. */
async function companyProxy(t) {
  const carried = [];
  const note = ({ method, url, headers }) =>
    carried.push(`${method} ${url} ${atob(headers["proxy-authorization"]?.slice(6) ?? "")}`);
  const proxy = http.createServer((request, response) => {
    note(request);
    response.end(`${request.headers["proxy-authorization"]}\n`);
  });
  proxy.on("connect", (request, client) => {
    note(request);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(net.connect(443, "127.0.0.1").on("error", () => {})).pipe(client);
  });
  return { carried, authority: `127.0.0.1:${await listen(t, proxy)}` };
}

test("the caller's proxy and CA are used, also by the daemon, and the login reaches no cell or log", async (t) => {
  const { world, ca } = await setUp(t);
  await webServer(t, { port: 443, tls: ca.tls });
  const { carried, authority } = await companyProxy(t);
  const flags = world.policy(`[env]\npass = ["*"]\n[network]\nallow = ["*.example.test"]\nprivate = ["127.0.0.1/32"]`);
  const url = `http://me:${world.decoy}%40@${authority}`;
  const env = { HTTPS_PROXY: url, ALL_PROXY: url, no_proxy: "near.example.test", REQUESTS_CA_BUNDLE: ca.file };
  const script = `curl -sS http://a.example.test/x https://{a,near,unknown}.example.test; curl -so /dev/null no.test; env`;
  const login = `me:${world.decoy}@`;
  for (const withDaemon of [false, true]) {
    if (withDaemon) await startDaemon(world);
    const { stdout, stderr } = await world.inCell(script, { flags, env });
    assert.match(stdout, /^Basic \[redacted:proxy\]=*\nok\nok\nok\n/, stderr);
    assert.deepEqual(carried.splice(0), [
      `GET http://a.example.test/x ${login}`,
      `CONNECT a.example.test:443 ${login}`,
      `CONNECT unknown.example.test:443 ${login}`,
    ]);
    assert.ok(!`${stdout}${stderr}${JSON.stringify(await world.log())}`.includes(world.decoy));
  }
});

test("the caller's proxy opens no closed address, and does not displace the policy's", async (t) => {
  const { world, policy } = await setUp(t);
  const [own, company] = [await companyProxy(t), await companyProxy(t)];
  const env = { http_proxy: own.authority };
  passed(await world.host("curl -sf http://rebound.example.test", { env }));
  assert.equal(own.carried.splice(0).length, 1);

  reservePort(foldersOf(world.env), 7070);
  const script = `curl -s --noproxy '' rebound.example.test unknown.example.test:7070 | grep -o 'network/[a-z-]*'`;
  const closed = await world.inCell(script, { flags: policy(`allow = ["*.example.test:*"]`), env });
  assert.equal(passed(closed), "network/loopback-address\nnetwork/own-port\n");

  const flags = policy(`allow = ["a.example.test"]\nproxy = "http://${company.authority}"`);
  passed(await world.inCell("curl -sf a.example.test", { flags, env: { ...env, NO_PROXY: "*" } }));
  assert.deepEqual([own.carried, company.carried], [[], ["GET http://a.example.test/ "]]);
});

test("a proxy that cannot be used fails the request, and the message leaves out its value", async (t) => {
  const { world, policy } = await setUp(t);
  const web = await webServer(t, { port: 80 });
  const options = { flags: policy(`allow = ["a.example.test"]`), env: { ALL_PROXY: "socks5://me:hush@127.0.0.1:1" } };
  const output = passed(await world.inCell("curl -s a.example.test", options));
  assert.match(output, /ALL_PROXY names no proxy that Cellward can use/);
  assert.doesNotMatch(output, /hush/);
  assert.deepEqual(web.seen, []);
});
