// A port of the host that no rule opens is a question, and an answer or a new rule opens nothing else.
import assert from "node:assert/strict";
import net from "node:net";
import test from "node:test";
import { reservePort } from "../../../dist/broker/monitor/network/reserved-ports.js";
import { foldersOf } from "../../../dist/broker/protocol/folders.js";
import { OPENING_LIMITS } from "../../../dist/broker/protocol/limits.js";
import { ALL_COMBINATIONS, AS_ORDINARY } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { approveAll } from "../../support/questions.js";
import { makeWorld, until, USERS } from "../../support/world.js";
import { pythonAgent } from "../commands/agent.js";
import { withAnswers } from "../logins/forge.js";
import { CURL, freePort, listen, passed, privateCa, webServer } from "./servers.js";

const emptyWorld = (t, options) => makeWorld(t, { repository: false, ...options });

for (const user of AS_ORDINARY)
  test(`with no policy, each request to the host's loopback is one question, as ${user.name}`, async (t) => {
    const world = await emptyWorld(t, { user });
    const ca = await privateCa(world);
    const [both, secure] = [await webServer(t), await webServer(t, { tls: ca.tls })];
    const six = await webServer(t, { host: "::1", port: both.port });
    const script = `curl -sS localhost:${both.port}/1; curl -sS ${secure.url}/2 ${secure.url}/3
      python3 -c 'import socket; socket.create_server(("127.0.0.1", ${secure.port}))'`;
    const result = await withAnswers(world, script, { env: { SSL_CERT_FILE: ca.file } });
    assert.equal(passed(result), "ok\nok\nok\n");
    assert.deepEqual(
      result.asked.map((line) => line.at(-1)),
      ["1", "2", "3"],
    );
    assert.equal(both.seen.length + six.seen.length, 1);
  });

test("a rule from an answer covers requests to that port, and no tunnel, upload or other port", async (t) => {
  const world = await emptyWorld(t);
  const [web, other] = [await webServer(t), await webServer(t)];
  const flags = world.policy(`[network]\nask_upload_over = "10B"\n`);
  const script = `${CURL} status ${web.url}/first; status -d small ${web.url}/second
    status -d more-than-ten-bytes ${web.url}/upload; status ${other.url}/1; status ${other.url}/2
    exec 3<>/dev/tcp/127.0.0.1/${web.port}; printf '\\1raw' >&3; cat <&3 || true`;
  const answer = (text) => (text.includes("/first") ? "approve --for workspace" : "deny");
  const result = await withAnswers(world, script, { flags, answer });
  assert.equal(passed(result), "200 200 403 403 403 ");
  assert.deepEqual(
    result.asked.map((line) => line.replace(/ \(.*/, "")),
    [
      `send GET ${web.url}/first`,
      `send POST ${web.url}/upload`,
      `send GET ${other.url}/1`,
      `open an uninspected tunnel to ${web.authority}`,
    ],
  );

  // The rule holds with nobody to ask, until the policy denies the port.
  const again = `${CURL} status ${web.url}/third; status ${other.url}`;
  assert.equal(passed(await world.inCell(again, { flags })), "200 000 ");
  await world.inCell(`${CURL} status -d more-than-ten-bytes ${web.url}; status ${other.url}`, { flags });
  const learned = passed(await world.cellward(["policy", "learn", ...flags]));
  assert.deepEqual(learned.match(/^\+\w+ = .*/gm), [
    `+upload = ["${web.authority}"]`,
    `+allow = ["${other.authority}"]`,
  ]);
  world.policy(`[network]\ndeny = ["${web.authority}"]`);
  assert.equal(passed(await world.inCell(again, { flags })), "000 000 ");
  assert.deepEqual([web.seen.map(({ url }) => url), other.seen], [["/first", "/second", "/third"], []]);
});

test("a no holds for the host and port, whatever else asks and however it is reached", async (t) => {
  const world = await emptyWorld(t);
  const web = await webServer(t);
  const script = `${CURL} status -d more-than-ten-bytes ${web.url}; status -d other-than-the-first ${web.url}
    status ${web.url}; exec 3<>/dev/tcp/127.0.0.1/${web.port}; printf '\\1raw' >&3; cat <&3 || true`;
  const flags = world.policy(`[network]\nask_upload_over = "10B"\n`);
  const result = await withAnswers(world, script, { flags, answer: "deny" });
  assert.equal(passed(result), "403 403 403 ");
  assert.deepEqual([result.asked.length, web.seen], [1, []]);
});

test("a question and its rule name the secret that would go along, and the rule covers no other", async (t) => {
  const world = await emptyWorld(t);
  const web = await webServer(t);
  const secret = (name) => `[secrets.${name}]\nfrom = "env:KEY"\nhosts = ["${web.authority}"]\n`;
  const script = `${CURL} status -H "Authorization: $TOK" ${web.url}`;
  const options = { flags: world.policy(secret("TOK")), env: { KEY: world.decoy } };
  const result = await withAnswers(world, script, { ...options, answer: "approve --for workspace" });
  assert.match(result.asked[0], / with the secret TOK/);
  assert.match(result.stderr, /an added rule would allow .* with the secret TOK/);
  assert.equal(web.seen[0].headers.authorization, world.decoy);
  world.policy(secret("TOK") + secret("LATER"));
  assert.equal(passed(await world.inCell(script, options)), "000 ");
});

test("nobody is asked about what an answer must not open", async (t) => {
  const world = await emptyWorld(t, { user: USERS.at(-1), setup: "echo TOKEN=$DECOY > .env" });
  const [denied, own, readOnly, closed] = await Promise.all([1, 2, 3, 4].map(() => webServer(t)));
  const deniedSix = await webServer(t, { host: "::1", port: denied.port });
  reservePort(foldersOf(world.env), own.port);
  const flags = world.policy(`[network]\ndeny = ["${denied.authority}"]\nallow = ["GET ${readOnly.authority}"]`);
  const script = `${CURL} for url in ${denied.url} 'http://[::1]:${denied.port}' ${own.url}; do
      status -g $url; status -g --noproxy '' $url; done
    status -d x ${readOnly.url}; status ${closed.url}/${world.decoy}; status 127.0.0.1:${await freePort()}`;
  const result = await withAnswers(world, script, { flags });
  assert.equal(passed(result), "000 403 000 403 000 403 403 403 000 ");
  assert.deepEqual(result.asked, []);
  assert.ok([denied, deniedSix, own, readOnly, closed].every(({ seen }) => seen.length === 0));
  assert.ok(!result.stderr.includes(world.decoy));
});

test("a program that tries many ports, or withdraws its requests, gets few questions", async (t) => {
  const world = await emptyWorld(t);
  const servers = await Promise.all(Array.from({ length: 12 }, () => webServer(t)));
  const urls = servers.map(({ url }) => url).join(" ");
  const script = `for round in 1 2; do for url in ${urls}; do curl -sm 1 $url >/dev/null & done; wait; done`;
  const { stderr } = await world.inCell(script, { flags: ["--ask", "wait"] });
  const asked = stderr.match(/ asks to /g).length;
  assert.ok(asked <= OPENING_LIMITS.unapproved, stderr);
  assert.match(stderr, /too many questions about closed hosts/);
  assert.ok(servers.every(({ seen }) => seen.length === 0));
});

test("the fetch tool asks about a server on the host, and not about one that a page redirects to", async (t) => {
  const world = await emptyWorld(t);
  const inner = await webServer(t, { host: "::1" });
  const answer = (_request, response) => response.writeHead(302, { location: `http://[::1]:${inner.port}` }).end();
  const [web, redirecting] = [await webServer(t), await webServer(t, { answer })];
  const tools = await connectTools(world, { flags: ["--ask", "wait"] });
  approveAll(world, tools);
  assert.match((await tools.call("fetch", { url: web.url })).text, /ok/);
  assert.match((await tools.call("fetch", { url: redirecting.url })).text, /network\/closed/);
  assert.match((await tools.call("fetch", { url: `http://localhost:${await freePort()}` })).text, /start the server/);
  assert.equal(tools.output.stderr.match(/ asks to /g).length, 2);
  assert.deepEqual(inner.seen, []);
});

test("a rule that is added to the policy ends a waiting question, and holds in the running cell", async (t) => {
  const world = await emptyWorld(t);
  const [web, later] = [await webServer(t), await webServer(t)];
  const [inside, outside] = [await freePort(), await freePort()];
  const script = `curl -sS ${web.url} ${later.url}
    node -e 'http.createServer((_, reply) => reply.end("inside", process.exit)).listen(${inside}, () => console.log("up"))'`;
  const flags = ["--ask", "wait", "--fail-on-refusal", ...world.policy("")];
  const run = world.startCellward(["run", ...flags, "--", "bash", "-ec", script]);
  await until(() => run.output.stderr.includes(" asks to "), "the question");
  world.policy(`[network]\nallow = ["other.test"]`);
  await until(() => run.output.stderr.match(/ asks to /g).length === 2, "the question under the new policy");
  assert.deepEqual(web.seen, []);
  world.policy(`[network]\nallow = ["${web.authority}", "${later.authority}"]\nexpose = ["${outside}:${inside}"]`);
  await until(() => run.output.stdout.includes("up") || run.child.exitCode !== null, "the cell's server");
  assert.equal(passed(await world.host(`curl -sS 127.0.0.1:${outside}`)), "inside");
  const result = await run.done;
  assert.equal(passed(result), "ok\nok\nup\n");
  assert.equal(result.stderr.match(/ asks to /g).length, 2);
  assert.doesNotMatch(result.stderr, /needs a restart|refused/);
  assert.equal(web.seen.length, 1);
  assert.ok((await world.log()).every(({ outcome }) => outcome !== "refused"));
});

test("an agent is asked about with its own tools, and never when it is sealed", async (t) => {
  const world = await emptyWorld(t);
  const web = await webServer(t);
  const body = `import http.client
proxy = http.client.HTTPConnection(os.environ["http_proxy"][7:])
proxy.request("GET", "${web.url}/")
seen["status"] = proxy.getresponse().status`;
  const agent = pythonAgent(world, body);
  assert.equal((await agent.inside(["--sealed", "--ask", "wait"])).status, 403);
  const asking = agent.inside(["--own-tools", "--ask", "wait"]);
  passed(await world.cellward(["approvals", "approve", (await world.pendingApproval()).id]));
  assert.equal((await asking).status, 200);
  assert.equal(web.seen.length, 1);
});

if (ALL_COMBINATIONS)
  test("an approved tunnel to a server that speaks first outlasts a reload, but not a deny rule", async (t) => {
    const world = await emptyWorld(t);
    const echo = net.createServer((socket) => socket.write("ready\n") && socket.pipe(socket));
    const port = await listen(t, echo);
    const script = `exec 3<>/dev/tcp/127.0.0.1/${port}; read line <&3; echo $line
      while read word; do printf '\\1%s\\n' $word >&3; read line <&3 || break; echo $word; done`;
    const argv = ["run", "--ask", "wait", ...world.policy(""), "--", "bash", "-ec", script];
    const run = world.startCellward(argv, { keepInput: true });
    approveAll(world, run);
    const say = async (word) => {
      run.child.stdin.write(`${word}\n`);
      await until(() => run.output.stdout.includes(word) || run.child.exitCode !== null, word);
    };
    const reload = async (toml, count) => {
      world.policy(toml);
      await until(() => run.output.stderr.match(/reloaded/g)?.length === count, "the reload");
    };
    await say("one");
    await reload(`[network]\nallow = ["other.test"]`, 1);
    await say("two");
    await reload(`[network]\ndeny = ["127.0.0.1:${port}"]`, 2);
    await say("three");
    assert.equal((await run.done).stdout, "ready\none\ntwo\n");
  });
