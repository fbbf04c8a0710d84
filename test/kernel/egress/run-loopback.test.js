// A run's commands reach each other's servers, and no cell gets another's rights that way.
import assert from "node:assert/strict";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { LOOPBACK_LIMITS } from "../../../dist/broker/protocol/limits.js";
import { ALL_COMBINATIONS, AS_ORDINARY, AS_SELF, scaled } from "../../support/combinations.js";
import { startDaemon, startScript } from "../../support/daemon.js";
import { connectTools } from "../../support/mcp-client.js";
import { makeWorld, until } from "../../support/world.js";
import { pythonAgent } from "../commands/agent.js";
import { makeHost } from "../mcp/hosting.js";
import { freePort, listen, passed, webServer } from "./servers.js";

/** `serve.py HOST,PORT...` answers each request with the address that it was given, or as the path asks. */
const SERVER = `
import http.server, os, socket, sys, threading
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/to?"):
            self.send_response(302); self.send_header("location", self.path[4:]); self.end_headers(); return
        page = os.environ["CELLWARD_CANARY_TOKEN"] if self.path == "/canary" else "page of " + self.server.name
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\n\\r\\n{page}\\n".encode())
    def log_message(*_): pass
for name in sys.argv[1:]:
    host, port = name.split(",")
    class Server(http.server.ThreadingHTTPServer): address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server = Server((host, int(port)), Page); server.name = name
    threading.Thread(target=server.serve_forever).start()
print("up", flush=True)
`;
const OLDER_KERNEL = {
  NODE_OPTIONS: `--require ${path.join(import.meta.dirname, "../launcher/older-landlock.cjs")}`,
  LANDLOCK_ABI: "6",
};

function toolsOf(session) {
  const run = async (command) => (await session.call("run", { command })).text;
  /** Gives a function that stops the job. */
  async function background(command) {
    let { text } = await session.call("run", { command, background: true, timeout_seconds: 0 });
    const job = Number(/job (\d+)/.exec(text)[1]);
    await until(async () =>
      /^up$/m.test((text += `\n${(await session.call("run", { job, timeout_seconds: 0.05 })).text}`)),
    );
    return Object.assign(() => session.call("run", { job, stop: true }), { job });
  }
  return { ...session, run, background, fetch: (url) => session.call("fetch", { url }) };
}

const page = async (port) => (await fetch(`http://127.0.0.1:${port}`, { headers: { connection: "close" } })).text();

for (const [kernel, env] of scaled([["this kernel"]], [["this kernel"], ["an older kernel", OLDER_KERNEL]]))
  for (const user of AS_ORDINARY)
    test(`commands and fetch reach a server of their own run, as ${user.name} on ${kernel}`, async (t) => {
      const world = await makeWorld(t, { user, repository: false, setup: "echo TOKEN=$DECOY > .env" });
      world.write("serve.py", SERVER);
      const port = await freePort();
      const redirect = (_request, response) => response.writeHead(302, { location: `http://localhost:${port}/` }).end();
      const elsewhere = await webServer(t, { answer: redirect, host: "127.0.0.2" });
      const flags = world.policy(`[network]\nallow = ["127.0.0.2:${elsewhere.port}"]`);
      const tools = toolsOf(await connectTools(world, { flags, env }));

      assert.match((await tools.fetch(`http://localhost:${port}/`)).text, /No command of this run listens on port/);
      const names = [
        `localhost,${port}`,
        "127.0.0.1,3001",
        "::1,3002",
        "0.0.0.0,3003",
        "::,3004",
        "::ffff:7f00:1,3005",
      ];
      const stop = await tools.background(`python3 serve.py ${names.join(" ")}`);
      const urls = `localhost:${port} 127.0.0.1:3001 [::1]:3002 localhost:3002 0.0.0.0:3003 [::1]:3004 127.0.0.1:300{4,5}`;
      const pages = (await tools.run(`curl -sS ${urls}`)).match(/\d+$/gm);
      assert.deepEqual(pages, [`${port}`, "3001", "3002", "3002", "3003", "3004", "3004", "3005"]);
      assert.match(await tools.run("python3 serve.py 0.0.0.0,3001"), /Address already in use/);
      // Between commands nothing is witnessed, so tests can log in to a database that another command runs.
      assert.match(await tools.run('curl -sS -H "x: $CELLWARD_CANARY_TOKEN" localhost:3001'), /page of/);

      assert.match((await tools.fetch(`http://localhost:${port}/`)).text, /page of localhost/);
      assert.match((await tools.fetch("http://0.0.0.0:3003/to?http://[::1]:3002/")).text, /page of ::1/);
      assert.match((await tools.fetch(`http://localhost:3001/?${world.decoy}`)).text, /refused[^]*witness/);
      assert.match(
        (await tools.fetch(`http://127.0.0.2:${elsewhere.port}/`)).text,
        /refused to send GET http:\/\/127.0.0.1/,
      );

      const other = await world.inCell(`curl -s localhost:${port} || echo $?`);
      assert.equal(other.stdout, "7\n", "another run");
      await assert.rejects(page(port), /fetch failed/, "the host");

      // One cell sees the server go, takes the port itself, and is reached by a client that exits without waiting.
      const successor = await tools.background(`curl -s localhost:3001; echo up
        while curl -s localhost:3001 > /dev/null; do sleep 0.02; done; curl -s localhost:3001; echo "curl $?" > /tmp/ended
        python3 -c 'import socket; s = socket.create_server(("", 3001)); open("/tmp/again", "w"); print(s.accept()[0].makefile().read())'`);
      await stop();
      await tools.run("until [ -e /tmp/again ]; do sleep 0.02; done; echo last words > /dev/tcp/127.0.0.1/3001");
      assert.match((await tools.call("run", { job: successor.job, timeout_seconds: 60 })).text, /last words/);
      assert.match(await tools.run("cat /tmp/ended"), /curl 7/);

      tools.child.stdin.end();
      const [, id] = /run (\w{12})/.exec((await tools.done).stderr);
      const log = passed(await world.cellward(["log", id]));
      assert.match(log, new RegExp(`allowed.*GET http://127.0.0.1:${port}/ in the run`));
    });

test("a command that only reads, and a hosted server with `loopback`, reach a server and never its way out", async (t) => {
  const host = await makeHost(t);
  host.world.write("serve.py", SERVER);
  const web = await webServer(t);
  const servers = host.sealed("browser", "loopback = true") + host.sealed("other");
  const policy = (text) => host.world.policy(`[network]\nallow = ["${web.authority}"]\n${text}`);
  const tools = toolsOf(await host.connect(policy(servers)));
  await Promise.all(["browser__get", "other__get"].map(tools.listed));
  const get = (server, url) => tools.said(`${server}__get`, { url });
  // The second server has the port at whose other address the proxy listens for this cell.
  await tools.background(`curl -s ${web.url}/control; python3 serve.py 127.0.0.1,3000 ::1,${web.port}`);

  assert.equal(await get("browser", "http://localhost:3000/"), "200");
  assert.match(await get("other", "http://localhost:3000/"), /ECONNREFUSED/);
  assert.match(await get("browser", "http://localhost:3000/canary"), /ECONNRESET/);
  assert.equal(await get("browser", `${web.url}/borrowed`), "200");
  assert.deepEqual(
    web.seen.map(({ url }) => url),
    ["/control"],
  );

  // Git only reads here, and starts the program that the repository's settings name.
  const driver = `curl -s localhost:3000 ${web.url}/borrowed; true`;
  passed(await host.world.host(`git config diff.page.textconv '${driver}'; echo '* diff=page' > .gitattributes`));
  const shown = (await tools.call("run", { argv: ["git", "show", "HEAD", "--", "README.md"] })).text;
  assert.match(shown, new RegExp(`page of 127.0.0.1,3000\\n.page of ::1,${web.port}`));
  assert.equal(web.seen.length, 1);

  policy(servers.replace("loopback = true", ""));
  await until(() => tools.output.stderr.includes("the policy was reloaded"), "the reload");
  assert.match(await get("browser", "http://localhost:3000/"), /ECONNREFUSED/);
  await tools.end();
  assert.match(passed(await host.world.cellward(["log"])), /connect to port 3000 of the run +\[server browser/);
});

for (const user of AS_SELF)
  test(`an agent reaches its commands' servers, and they do not reach its own, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, repository: false });
    world.write("serve.py", SERVER);
    const [model, database] = [await webServer(t), await webServer(t)];
    const body = `
import urllib.request
get = lambda port: attempt(lambda: socket.create_connection(("127.0.0.1", port)).close() or urllib.request.urlopen(f"http://127.0.0.1:{port}/").read().decode())
own = socket.create_server(("127.0.0.1", 4096))
seen["own"] = run("curl -s 127.0.0.1:4096")[0]
seen["model"] = run("curl -sd x ${model.url}/v1/messages")[0]
seen["hint"] = run("curl -s ${database.url}")[2]
server = Popen(["python3", "serve.py", "127.0.0.1,3000", "127.0.0.1,4096"], stdout=PIPE)
server.stdout.readline()
seen["page"] = get(3000)
own.close()
seen["impostor"] = get(4096)
server.kill()`;
    const agent = `model = { url = "${model.url}", paths = ["POST /v1/messages"] }`;
    const { stderr, hint, ...seen } = await pythonAgent(world, body, { agent }).inside();
    assert.deepEqual(seen, { own: 7, model: 7, page: "page of 127.0.0.1,3000\n", impostor: "Connection refused" });
    for (const text of [hint, stderr]) assert.match(text, new RegExp(`add "${database.authority}" to`));
    assert.deepEqual([model.seen, database.seen], [[], []]);
  });

for (const daemon of scaled([false], [false, true]))
  test(`\`cellward expose\` opens and closes a port in mid-run, ${daemon ? "with" : "without"} the daemon`, async (t) => {
    const world = await makeWorld(t, { repository: false });
    world.write("serve.py", SERVER);
    if (daemon) await startDaemon(world);
    const [web, port] = [await webServer(t), await freePort()];
    const flags = world.policy(`[network]\nallow = ["${web.authority}"]`);
    const run = await startScript(world, "python3 serve.py ::1,3000 & read", { flags, keepInput: true });
    const expose = async (...words) => (await world.cellward(["expose", ...words])).stderr;

    assert.match(await expose(`${port}:3000`), new RegExp(`127.0.0.1:${port} leads to port 3000 of run`));
    assert.equal(await page(port), "page of ::1,3000\n");
    assert.match(await expose(`${port + 1}:${web.port}`), /allow gives 127.0.0.1:\d+ to the host/);
    if (ALL_COMBINATIONS) {
      assert.match(await expose(`${port}:3001`), /already leads to port 3000/);
      assert.match(await expose(`${web.port}:3000`), /another program or run listens there/);
      assert.match(await expose("70000"), /"70000": expected a port/);
    }
    assert.match(await expose("--close", `${port}`), /no longer leads/);
    await assert.rejects(page(port), /fetch failed/);

    run.child.stdin.end("\n");
    passed(await run.done);
    const log = passed(await world.cellward(["log"]));
    assert.match(log, /expose port 3000 of the run[^]*accept a connection to port 3000[^]*stop exposing/);
  });

test("a port that is both exposed and allowed is the cell's own, and no secret is sent to it", async (t) => {
  const world = await makeWorld(t, { repository: false });
  world.write("serve.py", SERVER);
  const port = await freePort();
  const allow = `[network]\nallow = ["localhost:${port}", "*.example.test:${port}"]`;
  const secret = `[secrets.KEY]\nfrom = "env:KEY"\nhosts = ["127.0.0.1:${port}"]`;
  const flags = world.policy(`${allow}\nexpose = [${port}]\n${secret}`);
  const script = `curl -s localhost:${port}; echo "early $?"; exec 3< <(python3 serve.py 127.0.0.1,${port}); read <&3
    curl -s localhost:${port}; curl -s --noproxy "" -H "authorization: $KEY" 127.0.0.1:${port}; echo up; read`;
  const run = await startScript(world, script, { flags, keepInput: true, env: { KEY: world.decoy } });
  assert.match(run.output.stdout, /^early 7\npage of .*\n.*leads back into a cell, so no secret can go there/);
  assert.equal(await page(port), `page of 127.0.0.1,${port}\n`);
  if (ALL_COMBINATIONS) {
    const second = await world.inCell("true", { flags, env: { KEY: world.decoy } });
    assert.match(second.stderr, /another program or run listens there/);
    const client = ["--policy", world.write(`${world.root}/client.toml`, `version = 1\n${allow}`)];
    assert.match(passed(await world.inCell(`curl -s localhost:${port}`, { flags: client })), /page of/);
  }
  run.child.stdin.end("\n");
  assert.doesNotMatch((await run.done).stderr, /on the host/);
});

test("a closed port of the host is explained once, only if the host listens, and only for a few ports", async (t) => {
  const world = await makeWorld(t, { repository: false });
  let connections = 0;
  const open = (host) =>
    listen(
      t,
      net.createServer(() => connections++),
      0,
      host,
    );
  const [usual, six, denied, restarted, late] = await Promise.all(
    ["127.0.0.1", "::1", "127.0.0.1", "127.0.0.1", "127.0.0.1"].map((host) => open(host)),
  );
  world.write(
    "try.py",
    `import socket
def attempt(port, kind=socket.SOCK_STREAM): return socket.socket(type=kind).connect_ex(("127.0.0.1", port))
attempt(${late}, socket.SOCK_DGRAM)
socket.create_server(("127.0.0.1", ${restarted})).close()
ports = [${usual}, ${usual}, ${six}, ${denied}, ${restarted}, *[${await freePort()}] * 50]
# Only the cell's own loopback is tried, and these ports use up what is looked up on the host.
ports += [${await Promise.all(Array.from({ length: LOOPBACK_LIMITS.hostPorts }, freePort))}, ${late}]
print({attempt(port) for port in ports})`,
  );
  const flags = world.policy(`[network]\ndeny = ["localhost:${denied}"]`);
  const { stdout, stderr } = await world.inCell("python3 try.py", { flags });
  assert.equal(stdout, "{111}\n");
  const told = [...stderr.matchAll(/^cellward: refused to connect to (\S+) on the host\n(.*\n.*)/gm)];
  assert.deepEqual(
    told.map(([, authority]) => authority),
    [`127.0.0.1:${usual}`, `[::1]:${six}`, `127.0.0.1:${denied}`],
  );
  assert.match(told[2][2], /network\.deny/);
  assert.equal(connections, 0);

  // The model is told too, and the remedy works for its next command.
  const web = await webServer(t);
  const tools = toolsOf(await connectTools(world, { flags }));
  const [, remedy] = /add (".*") to network\.allow/.exec(await tools.run(`curl -s localhost:${web.port}`));
  await until(() => tools.output.stderr.includes(remedy), "the message to the person");
  world.policy(`[network]\nallow = [${remedy}]`);
  await until(() => tools.output.stderr.includes("the policy was reloaded"), "the reload");
  assert.match(await tools.run(`curl -s localhost:${web.port}`), /^ok/);
});

if (ALL_COMBINATIONS)
  test("many ports and connections are carried, up to the limit", async (t) => {
    const { forwardersPerCell, connectionsPerRun } = LOOPBACK_LIMITS;
    const world = await makeWorld(t, { repository: false });
    const prelude = `
import resource, selectors, socket
resource.setrlimit(resource.RLIMIT_NOFILE, [${connectionsPerRun * 2}] * 2)
ports = range(3000, ${3000 + forwardersPerCell + 6})`;
    world.write(
      "server.py",
      `${prelude}
waiting, kept = selectors.DefaultSelector(), []
for port in ports: waiting.register(socket.create_server(("", port)), selectors.EVENT_READ)
print("up", flush=True)
while True:
    for key, _ in waiting.select(): kept.append(key.fileobj.accept()[0]); kept[-1].send(b"x")`,
    );
    world.write(
      "client.py",
      `${prelude}
kept, answers = [], b""
for port in [*ports, *[3000] * ${connectionsPerRun}]:
    kept.append(socket.create_connection(("127.0.0.1", port))); answers += kept[-1].recv(1)
print("answers", len(answers))`,
    );
    const tools = toolsOf(await connectTools(world));
    await tools.background("python3 server.py");
    assert.match(await tools.run("python3 client.py"), new RegExp(`answers ${connectionsPerRun}\\n`));
    await until(() => tools.output.stderr.includes(`${connectionsPerRun} are open`), "the message");
  });
