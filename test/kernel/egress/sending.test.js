// Real git and npm: what comes in is allowed, and what goes out in bulk asks.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import test from "node:test";
import { makeWorld, USERS } from "../../support/world.js";
import { withAnswers } from "../logins/forge.js";
import { CURL, listen, passed, privateCa, webServer } from "./servers.js";

const ORIGIN = "git clone -q --bare . ../origin.git && git -C ../origin.git config http.receivepack true";
const COMMIT = "git -c user.name=Dev -c user.email=dev@example.test commit -q --allow-empty -m second";

/** Gives the question about the push. */
async function cloneThenPush(world, url, flags, change = "") {
  const pushed = async () => passed(await world.host("git -C ../origin.git log -1 --format=%s"));
  const script = `git clone -q ${url} /tmp/copy; cd /tmp/copy; cat src/a.txt; ${change}
    ${COMMIT}; git push -q origin main`;
  const refused = await world.inCell(script, { flags: [...flags, "--ask", "deny"] });
  assert.equal(refused.stdout, "hello\n", refused.stderr);
  assert.match(refused.stderr, /network\/push/);
  assert.equal(await pushed(), "first\n");
  const waiting = world.inCell(script, { flags: [...flags, "--ask", "wait"] });
  const question = await world.pendingApproval();
  passed(await world.cellward(["approvals", "approve", question.id]));
  passed(await waiting);
  assert.equal(await pushed(), "second\n");

  const [, remedy] = /^ +cellward (policy allow network\.lift\.push .*)$/m.exec(refused.stderr);
  const policy = world.read(flags.at(-1));
  passed(await world.cellward(remedy.split(" ")));
  passed(await world.inCell(`git push -q ${url} main:lifted`, { flags: [...flags, "--ask", "deny"] }));
  world.write(flags.at(-1), policy);
  return question;
}

test("git clones over HTTPS, and a large push asks once, with its refs", async (t) => {
  const world = await makeWorld(t, { setup: ORIGIN });
  const ca = await privateCa(world);
  const answer = ({ method, url, headers, body }, response) => {
    const [PATH_INFO, QUERY_STRING = ""] = url.split("?");
    const env = {
      ...world.env,
      PATH_INFO,
      QUERY_STRING,
      REQUEST_METHOD: method,
      CONTENT_TYPE: headers["content-type"],
    };
    Object.assign(env, {
      GIT_PROJECT_ROOT: world.home,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: headers["git-protocol"],
    });
    const backend = spawn("git", ["http-backend"], { env, ...world.user.ids });
    // For a GET it reads nothing, and may have ended already.
    backend.stdin.on("error", () => {}).end(body);
    backend.stdout.toArray().then((chunks) => {
      const all = Buffer.concat(chunks);
      response
        .setHeader("content-type", /Content-Type: (.*)\r/.exec(all)[1])
        .end(all.subarray(all.indexOf("\r\n\r\n") + 4));
    });
  };
  const forge = await webServer(t, { tls: ca.tls, answer });
  const { detail, covers } = await cloneThenPush(
    world,
    `${forge.url}/origin.git`,
    world.policy(`[network]\nallow = ["${forge.authority}"]\nca = ["${ca.file}"]`),
    "head -c 1500000 /dev/urandom > large; git add large",
  );
  assert.match(
    detail,
    /^an upload .*\nupdate refs\/heads\/main from \w{12} to \w{12}\n\[and \d+ bytes of git objects\]$/,
  );
  assert.deepEqual(covers, []);
});

test("git works over SSH with a key that stays outside, and nothing else runs there", async (t) => {
  const setup = `${ORIGIN}; mkdir ~/.ssh; cd ~/.ssh; for key in id_ed25519 host; do ssh-keygen -q -t ed25519 -N '' -f $key; done`;
  const world = await makeWorld(t, { setup, user: USERS.at(-1) });
  const ssh = `${world.home}/.ssh`;
  const options = [
    `HostKey=${ssh}/host`,
    `AuthorizedKeysFile=${ssh}/id_ed25519.pub`,
    "StrictModes=no",
    "AcceptEnv=GIT_PROTOCOL",
  ];
  const sshd = [
    "/usr/sbin/sshd",
    "-i",
    "-f",
    "/dev/null",
    ...[...options, "PermitUserRC=no"].flatMap((option) => ["-o", option]),
  ];
  // Started by root, sshd wants a folder in /run. It gets a private one.
  const argv =
    process.getuid() === 0 ? ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/run", "--dir", "/run/sshd", ...sshd] : sshd;
  const server = net.createServer((socket) => {
    const child = spawn(argv[0], argv.slice(1), { env: world.env, stdio: ["pipe", "pipe", "ignore"] });
    socket.pipe(child.stdin.on("error", () => {}));
    child.stdout.pipe(socket);
  });
  const port = await listen(t, server);
  const url = `ssh://127.0.0.1:${port}${world.home}/origin.git`;
  const flags = world.policy(`[network]\nallow = ["127.0.0.1:${port}"]`);
  assert.match((await world.inCell(`git ls-remote ${url}`, { flags })).stderr, /Host key verification failed/);
  world.write(`${ssh}/known_hosts`, `[127.0.0.1]:${port} ${fs.readFileSync(`${ssh}/host.pub`)}`);
  await cloneThenPush(world, url, flags);

  // With no rule it is one question, and a rule from that answer does not cover a push.
  const closed = await withAnswers(world, `git ls-remote ${url}; git ls-remote ${url}; git push -q ${url} main:other`, {
    flags: [],
    answer: (text) => (text.includes("network/closed") ? "approve --for run" : "approve"),
  });
  assert.match(passed(closed), /refs\/heads\/main/);
  assert.deepEqual(
    closed.asked.map((line) => line.split(" ")[1]),
    ["git-upload-pack", "git-receive-pack"],
  );

  const script = `! cat ${ssh}/id_ed25519; git ls-remote --upload-pack='touch ${world.home}/ran;' ${url}`;
  assert.match((await world.inCell(script, { flags })).stderr, /only git's fetch and push/);
  assert.equal(world.exists("../ran"), false);
});

test("npm installs from a registry over HTTPS, and publishing asks", async (t) => {
  const setup = `mkdir package; echo '{"name":"@demo/a","version":"1.0.0"}' > package/package.json
    echo 'console.log("installed")' > package/index.js; tar czf a.tgz package; echo {} > package.json`;
  const world = await makeWorld(t, { repository: false, setup });
  const ca = await privateCa(world);
  const answer = ({ url }, response) => {
    const versions = { "1.0.0": { name: "@demo/a", version: "1.0.0", dist: { tarball: `${registry.url}/a.tgz` } } };
    if (url === "/a.tgz") response.end(fs.readFileSync(world.path("a.tgz")));
    else if (url.toLowerCase() !== "/@demo%2fa") response.writeHead(404).end();
    else response.end(JSON.stringify({ name: "@demo/a", "dist-tags": { latest: "1.0.0" }, versions }));
  };
  const registry = await webServer(t, { tls: ca.tls, answer });
  world.write(
    "settings",
    `registry=${registry.url}\n//${registry.authority}/:_authToken=made-up\naudit=false\nupdate-notifier=false`,
  );
  const flags = world.policy(`[network]\nallow = ["${registry.authority}"]\nca = ["${ca.file}"]`);
  const script = `export npm_config_userconfig=$PWD/settings; npm install -s @demo/a; node -e 'require("@demo/a")'
    cd package; sed -i s/1.0.0/2.0.0/ package.json; ! npm publish -s`;
  const result = await world.inCell(script, { flags: [...flags, "--ask", "deny"] });
  assert.equal(passed(result), "installed\n");
  assert.match(result.stderr, /network\/publish[^]*cellward policy allow network\.lift\.publish 127/);
  assert.ok(registry.seen.every(({ method }) => method === "GET"));
});

test("a large upload asks, whether or not its size is told", async (t) => {
  const world = await makeWorld(t, { repository: false, setup: "head -c 6000000 /dev/zero > big" });
  const web = await webServer(t);
  const script = `${CURL} status -d small ${web.url}; status -T big ${web.url}/told; status -T - ${web.url}/untold < big`;
  for (const more of ["", `ask_upload_over = "4MB"`]) {
    const flags = world.policy(`[network]\nallow = ["${web.authority}"]\n${more}`);
    assert.equal(passed(await world.inCell(script, { flags: [...flags, "--ask", "deny"] })), "200 403 403 ");
    assert.ok(web.seen.every(({ url, whole, body }) => url === "/" || (more && !whole && body.length <= 4 << 20)));
  }
  const flags = world.policy(`[network]\nallow = ["${web.authority}"]`);
  const waiting = world.inCell(`curl -sS -T - ${web.url} < big`, { flags: [...flags, "--ask", "wait"] });
  const { id, detail } = await world.pendingApproval();
  assert.match(detail, /^an upload of at least \d+ bytes\n\[\d+ bytes that are not text, NOT SHOWN\]$/);
  passed(await world.cellward(["approvals", "approve", id]));
  assert.equal(passed(await waiting), "ok\n");
  assert.equal(web.seen.at(-1).body.length, 6_000_000);
});
