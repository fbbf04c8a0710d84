import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import test from "node:test";
import { reservePort } from "../../../dist/broker/monitor/network/reserved-ports.js";
import { foldersOf } from "../../../dist/broker/protocol/folders.js";
import { makeWorld, until, USERS } from "../../support/world.js";
import { CURL, freePort, listen, passed, privateCa, webServer } from "./servers.js";

for (const user of USERS)
  test(`with no rule, a port of the host is absent and the attempt is recorded, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, repository: false });
    const web = await webServer(t);
    const output = passed(await world.inCell(`${CURL} status ${web.url}; curl -si --noproxy '' ${web.url}/x`));
    assert.match(output, /^000 HTTP\/1.1 403[^]*refused to send GET http:\/\/127.0.0.1:\d+\/x\n +rule .*\n.*allow/);
    assert.deepEqual(web.seen, []);
    assert.match(JSON.stringify(await world.log()), new RegExp(`${web.authority}/x`));
    assert.equal(passed(await world.host(`curl -s ${web.url}`)), "ok\n");
  });

test("curl, Node and Python reach a named port over HTTP and inspected TLS", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const ca = await privateCa(world);
  const [plain, secure] = [await webServer(t), await webServer(t, { tls: ca.tls })];
  const flags = world.policy(`[network]\nallow = ["${plain.authority}", "${secure.authority}"]\nca = ["${ca.file}"]`);
  const script = `for url in ${plain.url} ${secure.url}; do
      curl -sSf $url/1 $url/2; curl -sSf --noproxy '' $url/3; curl -sSf --http2 -d x \${url/127.0.0.1/localhost}/4
      node -e 'fetch(process.argv[1]).then((r) => r.text()).then((t) => process.stdout.write(t))' $url/5
      python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode(), end="")' $url/6
    done
    curl -sv ${secure.url} 2>&1 | grep -o 'issuer: CN=Cellward'; ! grep -l PRIVATE /cellward/*.pem`;
  let connections = 0;
  plain.server.on("connection", () => connections++);
  assert.equal(passed(await world.inCell(script, { flags })), `${"ok\n".repeat(12)}issuer: CN=Cellward\n`);
  assert.deepEqual(
    plain.seen.map(({ url }) => url),
    ["/1", "/2", "/3", "/4", "/5", "/6"],
  );
  assert.equal(plain.seen[3].headers.host, `localhost:${plain.port}`);
  assert.equal(connections, 1, "the connection to the server is kept");
  assert.equal(fs.statSync(`${foldersOf(world.env).state}/authority-v1.pem`).mode & 0o777, 0o600);
});

test("rules on method and path see the path that is sent, and one host only", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const web = await webServer(t);
  const flags = world.policy(
    `[network]\nallow = ["GET ${web.authority}/pub/**"]\ndeny = ["${web.authority}/pub/private"]`,
  );
  const script = `${CURL} for path in pub/a/../%62 pub/../admin pub/%2e%2e/admin pub/..%2fadmin pub//private; do
      status --path-as-is ${web.url}/$path; done
    status -X POST ${web.url}/pub/c; status -H 'Host: other.test' ${web.url}/pub/d
    status -H 'X-HTTP-Method-Override: DELETE' ${web.url}/pub/e
    exec 3<>/dev/tcp/127.0.0.1/${web.port}; printf '\\1raw\\n' >&3; cat <&3 || true`;
  assert.equal(passed(await world.inCell(script, { flags })), "200 403 403 403 403 403 403 200 ");
  assert.deepEqual(
    web.seen.map(({ url }) => url),
    ["/pub/b", "/pub/e"],
  );
  assert.equal(web.seen[1].headers["x-http-method-override"], undefined);
});

test("a cell's own servers work, with and without the proxy variables, and one is offered on the host", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const [web, offered] = [await webServer(t), await freePort()];
  const flags = world.policy(`[network]\nallow = ["${web.authority}", "*.example.test"]\nexpose = ["${offered}:8080"]`);
  world.write(
    "server.js",
    `require("http").createServer((q, s) => s.end("mine\\n")).listen(8080, "0.0.0.0", () => console.log())`,
  );
  const script = `exec 3< <(node server.js); read <&3
    curl -sS localhost:8080 0.0.0.0:8080; env -i curl -sS 127.0.0.1:8080; echo ready; read`;
  const run = world.startCellward(["run", ...flags, "--", "bash", "-ec", script], { keepInput: true });
  await until(() => run.output.stdout.includes("ready") || run.child.exitCode !== null);
  assert.equal(run.output.stdout, "mine\nmine\nmine\nready\n", run.output.stderr);
  assert.equal(await (await fetch(`http://127.0.0.1:${offered}`)).text(), "mine\n");
  run.child.stdin.end("\n");
  passed(await run.done);
});

test("raw protocols pass whoever speaks first, on a port and on a granted socket, and are witnessed", async (t) => {
  const world = await makeWorld(t, { repository: false, setup: "echo TOKEN=$DECOY > .env" });
  let received = "";
  const echo = (banner) =>
    net.createServer({ allowHalfOpen: true }, (socket) => {
      socket.on("error", () => {}).write(banner);
      socket.on("data", (bytes) => ((received += bytes), socket.write(bytes))).on("end", () => socket.end("bye\n"));
    });
  const [speaks, waits] = [await listen(t, echo("hello\n")), await listen(t, echo(""))];
  const path = `${world.root}/service.sock`;
  const service = echo("").listen({ path, writableAll: true });
  t.after(() => service.close());
  await once(service, "listening");
  world.write(
    "client.py",
    `import socket, sys
def talk(family, address, waits, message):
    s = socket.socket(family); s.connect(address)
    lines = s.makefile()
    if waits: print(lines.readline(), end="")
    s.sendall(message); s.shutdown(socket.SHUT_WR)
    try: print(lines.read(), end="")
    except ConnectionResetError: pass
talk(socket.AF_INET, ("127.0.0.1", ${speaks}), True, b"one\\n")
talk(socket.AF_INET, ("127.0.0.1", ${waits}), False, b"two")
talk(socket.AF_UNIX, "${path}", False, b"three\\n")
talk(socket.AF_INET, ("127.0.0.1", ${waits}), False, b"\\1${world.decoy}")
talk(socket.AF_UNIX, "${path}", False, b"${world.decoy}")`,
  );
  const flags = world.policy(`[network]\nallow = ["127.0.0.1:${speaks}", "localhost:${waits}"]\nsockets = ["${path}"]`);
  const result = await world.inCell("python3 client.py", { flags });
  assert.equal(passed(result), "hello\none\nbye\ntwobye\nthree\nbye\n");
  assert.equal(received, "one\ntwothree\n");
  assert.match(result.stderr, /refused to send secret/);
});

test("a rule can leave TLS unread, and the log says so", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const ca = await privateCa(world);
  const web = await webServer(t, { tls: ca.tls });
  world.write("only.pem", fs.readFileSync(ca.file));
  const flags = world.policy(`[network]\nallow = [{ host = "${web.authority}", inspect = false }]`);
  const script = `curl -sS --cacert only.pem ${web.url}; curl -sS --cacert only.pem --noproxy '' ${web.url}
    ! curl -sk --connect-to other.test:443:${web.authority} --noproxy '*' https://other.test/`;
  assert.equal(passed(await world.inCell(script, { flags })), "ok\nok\n");
  assert.equal(web.seen.length, 2);
  assert.match(JSON.stringify(await world.log()), /uninspected tunnel/);
});

test("no policy opens a port that Cellward has reserved", async (t) => {
  const world = await makeWorld(t, { repository: false, user: USERS.at(-1) });
  const web = await webServer(t);
  const flags = world.policy(`[network]\nallow = ["${web.authority}"]`);
  const reserved = reservePort(foldersOf(world.env), web.port);
  assert.match(passed(await world.inCell(`curl -s ${web.url}`, { flags })), /network\/own-port/);
  // As a console that was killed leaves it, once another process has its number.
  const mark = `${foldersOf(world.env).state}/reserved-ports-v1/${web.port}`;
  fs.writeFileSync(mark, fs.readFileSync(mark, "latin1").replace(/ \d+ /, " 0 "));
  assert.equal(passed(await world.inCell(`curl -s ${web.url}`, { flags })), "ok\n");
  reserved[Symbol.dispose]();
  assert.equal(passed(await world.inCell(`curl -s ${web.url}`, { flags })), "ok\n");
});
