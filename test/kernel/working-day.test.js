// One developer's day, from the same home folder on the host and in a run, with the same commits, files and exit codes.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import { test } from "node:test";
import { AS_ORDINARY } from "../support/combinations.js";
import { connectTools } from "../support/mcp-client.js";
import { approveAll } from "../support/questions.js";
import { makeWorld, ROOT, until } from "../support/world.js";
import { passed } from "./egress/servers.js";
import { startForge } from "./logins/forge.js";
import { startRegistry } from "./settings/mock-registry.js";

const TOOLS = `${ROOT}/test/tools/node_modules`;
const REMOTE = "https://forge.test/org/shop.git";

const APP = `import http from "node:http";
import postgres from "postgres";
const sql = postgres(process.env.DATABASE_URL, { onnotice() {}, idle_timeout: 0.1 });
export const migrate = () => sql\`drop table if exists items; create table items (name text)\`.simple();
export const server = http.createServer(async ({ method, url }, reply) => {
  if (method === "POST") await sql\`insert into items values (\${url.slice(1)})\`;
  const items = await sql\`select name from items order by name\`;
  reply.end(\`\${process.env.SHOP_NAME} (\${process.env.CACHE_STORE}): \${items.map(({ name }) => name)}\\n\`);
});
if (process.argv[2]) server.listen(process.argv[2], "127.0.0.1");
`;
const APP_TEST = `import assert from "node:assert";
import { once } from "node:events";
import { migrate, server } from "./app.mjs";
await migrate();
await once(server.listen(0, "127.0.0.1"), "listening");
const reply = await fetch(\`http://127.0.0.1:\${server.address().port}/tea\`, { method: "POST" });
assert.equal(await reply.text(), "Café Zoë (redis): tea\\n");
console.log("1 passed");
process.exit();
`;

const settings = ({ registry, secrets }) => String.raw`
  mkdir -p ~/.ssh ~/.hooks ~/.config/git ~/.config/pnpm; ssh-keygen -qN '' -t ed25519 -f ~/.ssh/signing
  echo "dev@example.test $(cat ~/.ssh/signing.pub)" > ~/.ssh/allowed
  printf '#!/bin/sh\n! git diff --cached | grep -q DO-NOT-COMMIT\n' > ~/.hooks/pre-commit; chmod +x ~/.hooks/*
  echo notes.md > ~/.config/git/ignore; echo '*.txt text eol=lf' > ~/.config/git/attributes
  echo "https://dev:${secrets.forge}@forge.test" > ~/.git-credentials
  cat > ~/.gitconfig <<'END'
[user]
	name = Zoë Dev
	email = dev@example.test
	signingKey = ~/.ssh/signing
[gpg]
	format = ssh
[gpg "ssh"]
	allowedSignersFile = ~/.ssh/allowed
[commit]
	gpgSign = true
[tag]
	gpgSign = true
[core]
	hooksPath = ~/.hooks
	safecrlf = false
[credential]
	helper = store
[push]
	autoSetupRemote = true
[lfs]
	locksverify = false
[alias]
	save = !git add -A && git commit -qm
END
  printf '%s\n' @corp:registry=https://${registry.host}/npm/ //${registry.host}/npm/:_authToken=${secrets.registry} \
    cafile=${registry.ca} ignore-scripts=true save-exact=true > ~/.npmrc
  printf '%s\n' 'ignoreScripts: true' 'saveExact: true' 'updateNotifier: false' > ~/.config/pnpm/config.yaml
  git init -q -b main; git lfs install > /dev/null; git lfs track '*.png' > /dev/null; git remote add origin ${REMOTE}
  mkdir vendor; tar -C ${TOOLS}/ --transform s,^postgres,package, -czf vendor/postgres.tgz postgres
  echo '{ "name": "shop", "scripts": { "test": "node --env-file=.env test.mjs" } }' > package.json
  echo node_modules > .gitignore; git save start`;

/** Each step is one command, with the exit code that it has on the host. */
const day = (port) => [
  [0, "git fetch -q && git switch -qc feature && git status --short"],
  [0, "pnpm add --silent @corp/lib ./vendor/postgres.tgz && ls node_modules/@corp/lib/ && cat package.json"],
  [0, "npm test --silent"],
  [0, `node --env-file=.env app.mjs ${port}`, { background: true }],
  [0, `curl -s --retry 30 --retry-connrefused --retry-delay 1 -X POST 127.0.0.1:${port}/cake`],
  [
    0,
    String.raw`echo private > notes.md; printf 'a\r\n' > list.txt; seq 50000 > logo.png; echo DO-NOT-COMMIT > debug.js`,
  ],
  [1, "git save 'Add the shop'"],
  [0, "git rm -qf debug.js && git save 'Add the shop' && git ls-tree -r HEAD && git cat-file -p HEAD:logo.png"],
  [0, "echo more >> logo.png"],
  [0, "git status --short"],
  [0, "git stash -q && git commit -q --amend -m 'Add a shop' && git stash pop -q && git save 'Change the logo'"],
  [0, "git tag -m First v1 && git log --format='%H %G? %an %s' && git tag -v v1"],
  [0, "git push -q &> /dev/null && git rev-parse --abbrev-ref @{upstream}"],
  [1, "sed -i s/redis/memory/ test.mjs && npm test --silent 2> /dev/null"],
];

const STATE = `git for-each-ref; git status --short --ignored; git fsck --no-dangling; git config --local --list | grep -v ^lfs | sort
  find . -name .git -prune -o -name node_modules -prune -o -type f -exec sha256sum {} + | sort; ls node_modules/@corp/lib/`;

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** It takes only the password, by SCRAM. PostgreSQL refuses to run as root, so it has a world of its own. */
async function startPostgres(t, password) {
  let server;
  t.after(() => (server?.child.kill("SIGQUIT"), server?.done));
  const world = await makeWorld(t, { repository: false });
  const bin = `/usr/lib/postgresql/${fs.readdirSync("/usr/lib/postgresql").at(-1)}/bin`;
  passed(await world.host(`echo ${password} > pw; ${bin}/initdb -N -U shop -A scram-sha-256 --pwfile pw data`));
  const port = await freePort();
  server = world.start([`${bin}/postgres`, "-F", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]);
  await until(() => server.output.stderr.includes("ready to accept"), "PostgreSQL");
  return port;
}

for (const user of AS_ORDINARY)
  test(`a working day gives the same commits, files and exit codes in a run, as ${user.name}`, async (t) => {
    const [outside, inside, servers] = await Promise.all(
      [0, 1, 2].map(() => makeWorld(t, { user, repository: false })),
    );
    const secrets = { forge: outside.decoy, registry: inside.decoy, database: servers.decoy };
    const [forge, registry, database, port] = await Promise.all([
      startForge(t, servers, { "/": `dev:${secrets.forge}` }),
      startRegistry(t, servers, secrets.registry),
      startPostgres(t, secrets.database),
      freePort(),
    ]);
    const date = "2024-05-06T07:08:09Z";
    const env = { PATH: `${TOOLS}/.bin:${outside.env.PATH}`, GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date };
    passed(await outside.host(settings({ registry, secrets }), { env }));
    outside.write("app.mjs", APP);
    outside.write("test.mjs", APP_TEST);
    outside.write(".git/info/exclude", ".env\n");
    const url = `postgres://shop:${secrets.database}@127.0.0.1:${database}/postgres`;
    outside.write(".env", `SHOP_NAME="Café Zoë"\nCACHE_STORE=redis\nDATABASE_URL=${url}\n`);
    passed(await inside.host(`cp -a ${outside.home}/. ~`));

    const remote = `${forge.root}/org/shop.git`;
    async function live(world, step) {
      passed(await world.host(`rm -rf ${remote}; git clone -q --bare --template= . ${remote}`));
      forge.objects.clear();
      const steps = [];
      for (const [, command, options] of day(port)) steps.push({ command, ...(await step(command, options)) });
      const pushed = passed(await world.host(`git -C ${remote} for-each-ref`));
      return { steps, pushed, objects: [...forge.objects.keys()].sort() };
    }

    let devServer;
    const hostEnv = { ...env, ...forge.hostEnv, no_proxy: "localhost,127.0.0.1" };
    const expected = await live(outside, async (command, { background } = {}) => {
      const started = outside.start(["bash", "-c", `exec 2>&1; ${command}`], { env: hostEnv });
      if (background) devServer = started;
      const { code, stdout } = background ? { code: 0, stdout: "" } : await started.done;
      return { code, printed: stdout.trim() };
    });
    devServer.child.kill();
    await devServer.done;
    assert.deepEqual(
      expected.steps.map(({ code }) => code),
      day(port).map(([code]) => code),
    );
    const printed = expected.steps.map((step) => step.printed).join("\n");
    assert.match(printed, /1 passed[^]*Café Zoë \(redis\): cake,tea[^]*git-lfs[^]* G Zoë Dev Change the logo/);
    assert.doesNotMatch(printed, /script-ran|\tnotes.md/);
    assert.equal(expected.objects.length, 2);

    const flags = forge.policy(
      `allow = ["forge.test", "${registry.host}", "127.0.0.1:${database}"]\n[files]\nlend = [".env"]`,
    );
    const tools = await connectTools(inside, { flags: [...flags, "--ask", "wait"], env });
    approveAll(inside, tools);
    const got = await live(inside, async (command, options) => {
      const { text } = await tools.call("run", { command, ...options, ...(options && { timeout_seconds: 1 }) });
      const [, output, code = 0] = /^([^]*?)\s*(?:\[exit code (\d+)\]|\[still running.*)?$/.exec(text);
      return { code: Number(code), printed: output.trim() };
    });
    const seen = await tools.call("run", { command: "env; cat .env; grep -Rh '' /cellward/settings; ls ~/.ssh/" });
    tools.child.stdin.end();
    const { stderr } = await tools.done;

    assert.deepEqual(got, expected);
    assert.equal(passed(await inside.host(STATE, { env })), passed(await outside.host(STATE, { env })));
    assert.deepEqual(
      Array.from(stderr.matchAll(/ asks to (.*)/g), ([, line]) => /sign|receive-pack|login/.exec(line)?.[0] ?? line),
      ["login", "sign", "receive-pack"],
    );
    const log = await inside.log();
    assert.deepEqual(
      log.filter(({ outcome }) => outcome === "refused"),
      [],
    );
    for (const secret of Object.values(secrets))
      assert.ok(!(seen.text + stderr + JSON.stringify(log)).includes(secret));
  });
