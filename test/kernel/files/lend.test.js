// Commands read a lent file as it is. Its values reach neither the model, nor git, nor any service but their own.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import net from "node:net";
import { describe, test } from "node:test";
import { AS_ORDINARY, AS_SELF } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { answering } from "../../support/questions.js";
import { makeWorld, until } from "../../support/world.js";
import { pythonAgent } from "../commands/agent.js";
import { CURL, freePort, listen, passed, webServer } from "../egress/servers.js";

const LEND = '[files]\nlend = [".env"]\n';
const WEAK = "ADMIN_PASSWORD=swordfish\nPIN=4711\nDB_PASSWORD=postgres\nPARTNER=correct-horse\nPORT=3000\n";
const SHOWS_WEAK = /swordfish|4711|=postgres|correct-horse/;
const digest = (text) => createHash("sha256").update(text).digest("hex");
const backwards = (text) => [...text].reverse().join("");
const allow = (...services) => `[network]\nallow = ${JSON.stringify(services)}\n`;
const forUser = (world, toml) =>
  world.write(`${world.home}/.config/cellward/policy.toml`, `version = 1\n${toml}`, 0o644);

/** Answers the first bytes of each connection, and remembers them. */
async function plainService(t, at) {
  const seen = [];
  const server = net.createServer((socket) =>
    socket.once("data", (data) => (seen.push(`${data}`), socket.end("+OK\n"))),
  );
  if (!at) return { seen, port: await listen(t, server) };
  await new Promise((resolve) => server.listen({ path: at, writableAll: true }, resolve));
  t.after(() => server.close());
  return { seen };
}
const SEND = `send() { exec 3<>/dev/tcp/127.0.0.1/$1; printf 'AUTH %s\\r\\n' "$2" >&3; head -n 1 <&3 2>/dev/null | grep OK || echo stopped; }\n`;

describe("lend", { concurrency: 2 }, () => {
  for (const user of AS_ORDINARY)
    test(`a command reads the real file, and no tool gives the model a value, as ${user.name}`, async (t) => {
      const world = await makeWorld(t, { user });
      const real = `API_TOKEN=${world.decoy}\n${WEAK}MAIL_PASSWORD=grün#T3e\n`;
      world.write(".env", real);
      world.write(".env.production", real.replace("API_TOKEN=", "OTHER=x"));
      const { call } = await connectTools(world, { flags: world.policy(LEND) });

      const script = `sha256sum .env .env.production; cat .env; set -a; . ./.env; echo $ADMIN_PASSWORD $PARTNER
        node -p 'JSON.stringify({ PIN: process.env.PIN, DB_PASSWORD: process.env.DB_PASSWORD })'
        grep --color=always -E 'fish|PIN' .env; printf '\\033[32m%s\\033[0m\\n' $ADMIN_PASSWORD
        python3 -c 'import json, os; print(json.dumps(os.environ["MAIL_PASSWORD"]))'
        echo $API_TOKEN | base64; cp .env copy.txt; echo "postgres listens on $PORT"`;
      const { text } = await call("run", { command: script });
      assert.ok(text.includes(digest(real)) && !text.includes(digest(world.read(".env.production"))), text);
      assert.match(text, /PORT=3000[^]*postgres listens on 3000/);
      assert.doesNotMatch(text, /"postgres"|sword|4711\n|#T3e/);

      const decoy = (await call("read_file", { path: ".env" })).text;
      const found = (
        await call("search", { pattern: `^(PORT|PIN=4711|API_TOKEN=${world.decoy.slice(0, 6)})`, path: ".env" })
      ).text;
      const code = await call("run_code", {
        language: "python",
        code: `print(read_file(".env"))`,
      });
      for (const shown of [decoy, code.text]) assert.match(shown, /PIN=[A-Za-z\d]{32}/);
      assert.match(found, /^[^\n]*PORT=3000\s*$/);
      assert.ok((await world.log()).some((event) => JSON.stringify(event).includes('files.lend \\".env')));
      const copy = (await call("read_file", { path: "copy.txt" })).text;
      for (const shown of [text, decoy, code.text, copy, JSON.stringify(await world.log())]) {
        assert.ok(!shown.includes(world.decoy) && !shown.includes(btoa(world.decoy).slice(0, 24)));
        assert.doesNotMatch(shown.replace(/\w{12,}|\d{5,}/g, ""), SHOWS_WEAK);
      }
    });

  for (const user of AS_SELF)
    test(`an agent reads the decoy, and what its commands print is redacted for the model, as ${user.name}`, async (t) => {
      const world = await makeWorld(t, { user });
      const model = await webServer(t);
      // The file even names the model's port as the service of a value.
      const real = `API_URL=${model.url}\nAPI_TOKEN=${world.decoy}\n${WEAK}`;
      world.write(".env", real);
      const body = `import urllib.request
seen["own"] = open(".env").read()
seen["command"] = run("cat .env")[1]
urllib.request.urlopen("${model.url}/v1/messages", json.dumps({"result": seen["command"]}).encode()).read()`;
      const agent = `model = { url = "${model.url}", paths = ["POST /v1/messages"] }`;
      const seen = await pythonAgent(world, body, { policy: LEND, agent }).inside();
      assert.equal(seen.command, real);
      const { result } = JSON.parse(model.seen[0].body);
      assert.match(result, /PORT=3000/);
      for (const text of [seen.own, result]) {
        assert.ok(!text.includes(world.decoy));
        assert.doesNotMatch(text.replace(/\w{32}|:\d+/g, ""), SHOWS_WEAK);
      }
    });

  test("a value goes to the local service that the file names for it, and nowhere else", async (t) => {
    const world = await makeWorld(t);
    const [cache, web, other, exposed] = [
      await plainService(t),
      await webServer(t),
      await webServer(t),
      await freePort(),
    ];
    const socket = `${world.root}/queue.sock`;
    const queue = await plainService(t, socket);
    const [first, second, third] = [1, 2, 3].map((n) => digest(world.decoy + n).slice(0, 24));
    world.write(
      ".env",
      `REDIS_URL=redis://:${first}@localhost:${cache.port}\nSEARCH_URL=${web.url}\nSEARCH_PASSWORD=${second}\n` +
        `QUEUE_SOCKET=${socket}\nQUEUE_PASSWORD=swordfish\nAPP_PORT=${exposed}\nAPP_KEY=${third}\n`,
    );
    // The same password in a file that is not lent must not stop the login.
    world.write(".env.local", `REDIS_URL=redis://:${first}@localhost:${cache.port}/1\n`);
    const network = `${allow(`127.0.0.1:${cache.port}`, web.authority, other.authority)}sockets = ["${socket}"]\nexpose = [${exposed}]`;
    const script = `${CURL}${SEND} set -a; . ./.env; password=$(sed -n 's/^REDIS_URL=.*:\\(.*\\)@.*/\\1/p' .env)
      send ${cache.port} $password; send ${cache.port} $SEARCH_PASSWORD
      status -u app:$SEARCH_PASSWORD ${web.url}; status -u app:$password ${web.url}
      status -d $SEARCH_PASSWORD ${web.url}; status -u app:$SEARCH_PASSWORD ${other.url}; status -d $QUEUE_PASSWORD ${other.url}
      python3 -c 'if True:
        import os, socket
        queue = socket.socket(socket.AF_UNIX); queue.connect("${socket}")
        queue.send(os.environ["QUEUE_PASSWORD"].encode()); print(queue.recv(9).decode(), end="")
        server = socket.create_server(("127.0.0.1", ${exposed})); print("listening", flush=True)
        visitor = server.accept()[0]; visitor.send(os.environ["APP_KEY"].encode())
        try: visitor.recv(1)
        except OSError: pass'`;
    const run = world.startCellward(["run", ...world.policy(LEND + network), "--", "bash", "-c", script]);
    await until(() => run.output.stdout.includes("listening") || run.child.exitCode !== null, "the server");
    const visit = await world.host(`cat </dev/tcp/127.0.0.1/${exposed} || true`);
    const { stdout, stderr } = await run.done;
    assert.equal(stdout, "+OK\nstopped\n200 403 403 403 403 +OK\nlistening\n", stderr);
    assert.deepEqual(
      [cache.seen, queue.seen, other.seen, visit.stdout],
      [[`AUTH ${first}\r\n`], ["swordfish"], [], ""],
    );
    assert.deepEqual(
      web.seen.map(({ headers }) => atob(headers.authorization.slice(6))),
      [`app:${second}`],
    );
    assert.match(stderr, /\.env:SEARCH_PASSWORD[^]*only to the local port that its file names/);
    assert.match(stderr, /refused to send secret \S+APP_KEY/);
  });

  test("a visitor of an exposed port gets a front end's public key, or its decoy", async (t) => {
    const world = await makeWorld(t);
    const [port, other] = [await freePort(), await webServer(t)];
    world.write(".env", `VITE_KEY=${world.decoy}\n`);
    const script = `${CURL} . ./.env; status -d $VITE_KEY ${other.url}; python3 -c 'if True:
      import socket, sys
      server = socket.create_server(("127.0.0.1", ${port})); print("listening", flush=True)
      visitor = server.accept()[0]; visitor.send(sys.argv[1].encode()); visitor.shutdown(1); visitor.recv(1)' $VITE_KEY`;
    for (const lend of [LEND, ""]) {
      const flags = world.policy(`${lend}${allow(other.authority)}expose = [${port}]`);
      const run = world.startCellward(["run", ...flags, "--", "bash", "-c", script]);
      await until(() => run.output.stdout.includes("listening") || run.child.exitCode !== null, "the server");
      const page = (await world.host(`cat </dev/tcp/127.0.0.1/${port}`)).stdout;
      assert.match(page, lend ? new RegExp(`^${world.decoy}$`) : /^\w{32}$/);
      assert.equal((await run.done).stdout, "403 listening\n");
    }
  });

  test("without lend, the user is told which key's decoy a local service got", async (t) => {
    const world = await makeWorld(t);
    const [database, web] = [await plainService(t), await webServer(t)];
    world.write(
      ".env",
      `DATABASE_URL=postgres://app:${world.decoy}@127.0.0.1:${database.port}/app\nAPI_TOKEN=x${world.decoy}\n`,
    );
    // As with SCRAM, what is sent holds nothing of the password.
    const script = `${CURL}${SEND} . ./.env; send ${database.port} proof; send ${database.port} proof; status -u a:$API_TOKEN ${web.url}`;
    const { stdout, stderr } = await world.inCell(script, {
      flags: world.policy(allow(`127.0.0.1:${database.port}`, web.authority)),
    });
    assert.equal(stdout, "+OK\n+OK\n403 ");
    assert.equal(
      stderr.match(/DATABASE_URL in \.env holds a decoy here.*\n.*\n.*policy allow files\.lend \S+\/\.env/g)?.length,
      1,
      stderr,
    );
    assert.match(stderr, /canary \S+\.env:API_TOKEN[^]*that is a decoy; files\.lend in .* the real \.env/);
  });

  test("git stores neither a lent file nor a copy of it, and goes on storing the example that one was copied from", async (t) => {
    const setup = `echo API_TOKEN=$DECOY > .env; echo API_TOKEN=change-this > example; cp example .env.test
      git add example; git commit -qm example`;
    const world = await makeWorld(t, { setup });
    const script = `echo b > b; git mv example renamed; git add -A; git commit -qm plain; cp .env copy
      for store in "add copy" "stash -u" "hash-object -w --no-filters .env"; do git $store || echo stopped; done`;
    const { stdout, stderr } = await world.inCell(script, { flags: world.policy('[files]\nlend = [".env*"]') });
    assert.equal(stdout, "stopped\n".repeat(3));
    assert.match(stderr, /hidden\/lent[^]*list it in \.gitignore/);
    const stored = passed(await world.host("git ls-tree --name-only main; git cat-file --batch-all-objects --batch"));
    assert.ok(stored.includes("\nrenamed\n") && !stored.includes(world.decoy), stored);
    assert.equal(world.read("copy"), `API_TOKEN=${world.decoy}\n`);
  });

  test("content that git had stored before is taken out, and no ref keeps it", async (t) => {
    const world = await makeWorld(t, { setup: "echo API_TOKEN=$DECOY > .env; git hash-object -w .env" });
    const script = `stage() { git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin),$1; }
      echo plain | stage b; echo protected | stage .envrc; stage copy < .env; stage .env < .env; git commit -qm forced`;
    const { stderr } = await world.inCell(script, { flags: world.policy(LEND) });
    assert.match(stderr, /taken out +copy, \.env from main: the real content of a lent file/);
    const [all, main] = passed(await world.host("git log -p --all; echo ====; git diff --cached; git log -p")).split(
      "====",
    );
    assert.ok(all.includes("+protected") && main.includes("+plain") && !main.includes("+protected"), all);
    assert.ok(!(all + main).includes(world.decoy), all);
    assert.equal(world.read(".env"), `API_TOKEN=${world.decoy}\n`);
  });

  test("an edit asks and shows no value, and no edit, link or move uncovers another", async (t) => {
    const setup = "mkdir test prod; echo KEY=x$DECOY > prod/.env; echo KEY=y$DECOY > .env.production";
    const world = await makeWorld(t, { setup });
    const real = `API_TOKEN=${world.decoy}\n${WEAK}`;
    world.write(".env", real);
    forUser(world, '[files]\nlend = [".env", ".env.test", "test"]');
    const edit = await answering(world, "sed -i s/3000/4000/ .env; sync; touch done; sha256sum .env");
    const edited = real.replace("3000", "4000");
    assert.deepEqual(
      [world.read(".env"), edit.questions.length, edit.stdout.slice(0, 64)],
      [edited, 1, digest(edited)],
    );
    assert.match(edit.questions[0].detail, /\+PORT=4000/);
    assert.doesNotMatch(edit.questions[0].detail.replace(/\w{32}/g, ""), /swordfish|4711|postgres|REPLACES/);

    const script = `sed -i s/ADMIN_PASSWORD/DB_USER/ .env || true; mv prod test/ || true; ln -s .env.production .env.test || true
      sync; touch again; rev .env.production .env.test prod/.env test/prod/.env || true`;
    const { stdout, stderr, questions } = await answering(world, script, "deny");
    assert.match(stderr, /secret\/uncovered/);
    assert.match(JSON.stringify(questions), /prod\/\.env/);
    assert.ok(stdout.includes("=YEK") && !backwards(stdout).includes(world.decoy));
    assert.equal(world.read(".env"), edited);
  });

  test("a save and a reload reach a running command", async (t) => {
    const world = await makeWorld(t, { setup: "echo API_TOKEN=$DECOY > .env" });
    const web = await webServer(t);
    const policy = (toml) => world.policy(toml + allow(web.authority));
    const { child, output, done } = world.startCellward(["run", ...policy(LEND), "--", "bash"], { keepInput: true });
    let count = 0;
    async function shell(script) {
      const [start, mark] = [output.stdout.length, `<${count++}>`];
      child.stdin.write(`${script}; echo "${mark}"\n`);
      await until(() => output.stdout.includes(mark), script);
      return output.stdout.slice(start).split(mark)[0];
    }
    assert.equal(await shell(`${CURL}cat .env`), world.read(".env"));
    const fresh = digest(world.decoy);
    world.write(".env", `API_URL=${web.url}\nAPI_TOKEN=${fresh}\n`);
    await until(async () => (await shell("cat .env")).includes(fresh), "the new content");
    assert.equal(
      await shell(`. ./.env; status -u a:$API_TOKEN ${web.url}; status -d $API_TOKEN ${web.url}`),
      "200 403 ",
    );

    policy("");
    await until(async () => !(await shell("cat .env")).includes(fresh), "the decoy");
    assert.equal(await shell(`status -u a:$API_TOKEN ${web.url}`), "403 ");
    child.stdin.end();
    await done;
  });
});
