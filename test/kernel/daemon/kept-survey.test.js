// A kept monitor does not walk a workspace twice. Whatever happened between two runs, the second must see no secret.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { COMMAND, startDaemon } from "../../support/daemon.js";
import { makeWorld, USERS } from "../../support/world.js";

test("secrets that came between two runs are hidden, also behind a locked folder", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir -p a/b; echo KEY=$DECOY > a/b/.env" });
  await startDaemon(world);
  assert.equal((await world.inCell("echo KEY=mine > .env; echo x > src/k.pem")).code, 0);
  const changes = [
    "echo KEY=$DECOY > .env; printf -- '-----BEGIN PRIVATE KEY-----\\n%s\\n' $DECOY > src/k.pem; ln a/b/.env plain",
    "mkdir a/b/c; echo KEY=$DECOY > a/b/c/.env; chmod 0 a",
  ];
  const search = "chmod 755 a; grep -rh . .env src a plain";
  for (const change of changes) {
    await world.host(change);
    const { stdout } = await world.inCell(search);
    assert.ok(stdout.includes("KEY=") && !stdout.includes(world.decoy), stdout);
    assert.ok((await world.host(search)).stdout.includes(world.decoy), "the control");
  }
});

test("so are those on a file system that was mounted in between", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const script = `${COMMAND} serve 2> ../log & trap "kill -9 $!" EXIT
    until grep -qs ready ../log; do sleep 0.05; done
    ${COMMAND} run -- true; mount -t tmpfs tmpfs src; echo KEY=${world.decoy} > src/.env
    ${COMMAND} run -- cat src/.env; grep -c "run started" ../log`;
  const unshare = ["unshare", process.getuid() === 0 ? "-m" : "-rm"];
  const { stdout, stderr } = await world.start([...unshare, "timeout", "100", "bash", "-c", script]).done;
  assert.match(stdout, /^KEY=\S+\n2\n$/, stderr);
  assert.ok(!stdout.includes(world.decoy));
});

test("a bundle of roots and a tool's settings that changed between two runs count at once", async (t) => {
  const world = await makeWorld(t);
  await startDaemon(world);
  const env = { SSL_CERT_FILE: `${world.home}/roots.pem` };
  // The two have the same size, and get the same times.
  for (const mark of ["AAAA", "BBBB"]) {
    world.write(env.SSL_CERT_FILE, `-----BEGIN CERTIFICATE-----\nroot${mark}\n-----END CERTIFICATE-----\n`);
    fs.utimesSync(env.SSL_CERT_FILE, 1, 1);
    world.write("../.npmrc", `tag=${mark}\n`);
    const { stdout } = await world.inCell('grep -E "^root(AAAA|BBBB)$" $SSL_CERT_FILE; cat ~/.npmrc', { env });
    assert.equal(stdout, `root${mark}\ntag=${mark}\n`);
  }
});
