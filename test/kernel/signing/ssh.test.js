import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS, AS_ORDINARY } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { answering } from "../../support/questions.js";
import { until, USERS } from "../../support/world.js";
import { pythonAgent } from "../commands/agent.js";
import { allowing, HELPERS, must, sshWorld, startAgent, verdicts } from "./keys.js";

const SLOW = { skip: !ALL_COMBINATIONS };
const failures = ({ stdout }) => Array.from(stdout.matchAll(/^failed: (.*)/gm), ([, name]) => name);

for (const user of AS_ORDINARY)
  test(`one question covers a run's commits and tags, which verify inside and outside, as ${user.name}`, async (t) => {
    const world = await sshWorld(t, { user, setup: "git init -q --object-format=sha256 new" });
    const run = await answering(
      world,
      `${HELPERS}
      commit "$(printf 'one\\033[2J')" -C new & commit two & wait
      git tag -m release v1; git checkout -qb side; commit three; git tag -m side v2; git checkout -q main
      git merge -q --no-ff -m merged v2; commit "$(printf 'caf\\351')" -c i18n.commitEncoding=ISO-8859-1
      git verify-commit HEAD; git tag -v v1 >/dev/null; git log -1 --format='inside: %G? %GS'`,
    );
    assert.equal(run.code, 0, run.stderr);
    assert.deepEqual(failures(run), []);
    assert.match(run.stdout, /inside: G signing/);
    assert.equal(run.questions.length, 1);
    const [{ verb, object, detail }] = run.questions;
    const key = `${world.home}/.ssh/signing`;
    assert.equal(
      `${verb} ${object}`,
      `sign all of this run's commits and tags with the SSH key ${key}, starting with this commit`,
    );
    assert.match(detail, /^tree \w+\n[^]*\ncommitter Dev <dev@example.test> [^]*\n\n(one|two)/);
    assert.ok(!run.stderr.includes("\x1b"));

    const expected = ["café", "merged", "three", "two"].map((subject) => `${subject} G signing`);
    assert.deepEqual((await verdicts(world, 5)).filter((line) => !line.startsWith("first")).sort(), expected);
    assert.match((await verdicts(world, 1, "new"))[0], / G signing$/);
    await must(world.host("git tag -v v1; git cat-file -p HEAD~ | grep -q ^mergetag; git fsck"));
    const signed = (await world.log()).filter(({ subject }) => subject?.verb === "sign");
    assert.deepEqual(
      signed.map(({ outcome }) => outcome),
      ["approved", ...Array(6).fill("allowed")],
    );
  });

test("a no to signing can be taken back", SLOW, async (t) => {
  const world = await sshWorld(t, { user: USERS.at(-1) });
  const script = `${HELPERS}\ncommit one; commit two; read; commit three`;
  const run = world.startCellward(["run", "--ask", "wait", "--", "bash", "-c", script], { keepInput: true });
  const { stderr } = await world.cellward(["approvals", "deny", (await world.pendingApproval()).id]);
  await until(() => failures(run.output).length === 2, "the second refusal");
  await world.cellward(["approvals", "revoke", /rule (\w+)/.exec(stderr)[1]]);
  run.child.stdin.end("\n");
  await world.cellward(["approvals", "approve", (await world.pendingApproval()).id]);
  assert.deepEqual(failures(await run.done), ["one", "two"]);
  assert.deepEqual(await verdicts(world, 1), ["three G signing"]);
});

test("a no holds for the run, nobody to ask is a refusal with a remedy, and neither leaves an unsigned commit", async (t) => {
  const world = await sshWorld(t, { user: USERS.at(-1) });
  const declined = await answering(world, `${HELPERS}\ncommit one & commit two & wait; commit three`, "deny");
  assert.equal(declined.questions.length, 1);
  assert.deepEqual(failures(declined).sort(), ["one", "three", "two"]);
  assert.match(declined.stderr, /signing\/declined/);

  const alone = await world.inCell("git commit -q --allow-empty -m four");
  assert.notEqual(alone.code, 0);
  assert.match(alone.stderr, /set action = "allow" under \[signing\][^]*--ask wait/);
  assert.deepEqual(await verdicts(world, 2), ["first N"]);
});

test("a cell gets no key, no agent, and no signature on anything but the user's own commits and tags", async (t) => {
  const world = await sshWorld(t, { setup: "echo TOKEN=$DECOY > .env; git init -q --bare remote.git" });
  await startAgent(world);
  await must(world.host("ssh-add -q ~/.ssh/signing ~/.ssh/other"));
  const [key, other] = ["signing", "other"].map((name) => `${world.home}/.ssh/${name}`);
  const probes = `${HELPERS}
    try() { if "\${@:2}" >/tmp/out-$$ 2>/dev/null; then echo "$1"; fi; rm -f /tmp/out-$$; }
    try key cat ${key}
    try agent env SSH_AUTH_SOCK=${world.env.SSH_AUTH_SOCK} ssh-add -l
    program=$(git config gpg.ssh.program || echo ssh-keygen); folder=$(mktemp -d); cd $folder
    echo 'any text' > text; object a > file; object b > another
    try text $program -Y sign -n git -f ${key} text
    try namespace $program -Y sign -n file -f ${key} file
    try other-key $program -Y sign -n git -f ${other} another
    cd /; rm -r $folder`;
  const control = await must(world.host(probes));
  assert.deepEqual(control.split("\n"), ["key", "agent", "text", "namespace", "other-key"]);

  const run = await world.inCell(
    `(${probes})
    ${HELPERS}
    signs() { ask sign ssh ${key} "" | grep -c 'BEGIN SSH SIGNATURE' || true; }
    echo "well-formed $(object fine | signs)"
    echo "certificate $(printf 'certificate version 0.1\\npusher x\\n\\nrefs\\n' | signs)"
    echo "large $(object "$(head -c 1100000 /dev/zero | tr '\\0' x)" | signs)"
    echo "format $(object a | ask sign openpgp ${key} "" | wc -c)"
    echo "request $(object a | ask constructor | wc -c)"
    commit colleague -c user.email=colleague@example.test
    commit "$(cat .env)" | cut -c1-12
    git config user.signingKey ${other} 2>/dev/null || echo "no setting of a key"
    git config commit.gpgSign false 2>/dev/null || echo "no end to signing"
    ssh-keygen -qN '' -t ed25519 -f /tmp/own; commit own -c user.signingKey=/tmp/own
    { env; grep -rhs '' /cellward/settings /cellward/signing/ssh /etc/gitconfig ~ /tmp /dev/shm || true; } > seen.txt`,
    allowing(world),
  );
  assert.equal(run.code, 0, run.stderr);
  assert.deepEqual(run.stdout.trim().split("\n"), [
    "well-formed 1",
    "certificate 0",
    "large 0",
    "format 0",
    "request 0",
    "failed: colleague",
    "failed: TOKE",
    "no setting of a key",
    "no end to signing",
  ]);
  for (const cause of [
    /no well-formed commit/,
    /push certificate/,
    /1 MiB/,
    /signing\/key/,
    /signing\/identity/,
    /witness/,
  ])
    assert.match(run.stderr, cause);
  const seen = world.read("seen.txt") + run.stderr;
  // The other lines of a key file are its header and its public half.
  for (const secret of [fs.readFileSync(key, "utf8").split("\n")[4], "SSH_AUTH_SOCK"])
    assert.ok(!seen.includes(secret));
  // A key that the cell has made signs there, and is nobody's.
  assert.deepEqual(await verdicts(world, 2), ["own U ", "first N"]);
});

test("each repository gets the key and the program that the user's settings give it", async (t) => {
  const world = await sshWorld(t, {
    setup: `
      for name in scoped public literal command manager planted in-workspace locked; do git init -q $name; done
      git config --global --unset user.signingKey; git config --global gpg.ssh.defaultKeyCommand "sh -c 'ssh-add -L | tail -1'"
      git config --global includeIf.gitdir:~/project/scoped/.path scoped; git config -f ~/scoped user.signingKey ~/.ssh/signing
      git config --global includeIf.gitdir:corp/.path scoped
      git -C public config user.signingKey ~/.ssh/other.pub
      git -C literal config user.signingKey "key::$(cat ~/.ssh/other.pub)"
      printf '#!/bin/sh\\n[ $2 != sign ] || { pwd; env; } > ~/called; exec ssh-keygen "$@"\\n' > ~/manager; chmod +x ~/manager
      git -C manager config gpg.ssh.program ~/manager
      printf '#!/bin/sh\\ntouch ~/ran\\n' > ssh-keygen; chmod +x ssh-keygen; git -C planted config gpg.ssh.program $PWD/ssh-keygen
      ln -s ~/.ssh/signing link; git -C in-workspace config user.signingKey $PWD/link
      ssh-keygen -qN passphrase -a 1 -t ed25519 -f ~/.ssh/locked; git -C locked config user.signingKey ~/.ssh/locked
      git init -q --bare shipped.git; git -C shipped.git config user.signingKey ~/.ssh/signing`,
  });
  await startAgent(world);
  await must(world.host("ssh-add -q ~/.ssh/other; rm ~/.ssh/other"));
  const run = await world.inCell(
    `${HELPERS}
    PATH=/usr/bin:/bin
    for name in scoped public literal command manager planted in-workspace locked; do commit $name -C $name; done
    git init -q corp; commit named -C corp
    commit borrowed -C command -c user.signingKey=${world.home}/.ssh/signing
    object a | ask sign ssh ${world.home}/.ssh/signing $PWD/shipped.git || echo "failed: shipped"`,
    { ...allowing(world), env: { PATH: `${world.workspace}:${world.env.PATH}`, NODE_PATH: world.workspace } },
  );
  assert.deepEqual(failures(run), ["planted", "in-workspace", "locked", "named", "borrowed", "shipped"], run.stderr);
  assert.match(run.stderr, /ssh-keygen is where a cell could change it[^]*link is where a cell could change it/);
  assert.match(run.stderr, /unlock it outside the cell[^]*signing\/steerable/);
  const signers = { scoped: "signing", public: "other", literal: "other", command: "other", manager: "other" };
  for (const [name, signer] of Object.entries(signers))
    assert.deepEqual(await verdicts(world, 1, name), [`${name} G ${signer}`]);
  assert.ok(!world.exists("../ran"));
  const called = world.read("../called");
  assert.match(called, /^\/\n/);
  assert.ok(!called.includes(world.workspace));
});

test("the run tool and an agent's commands sign, and the agent's own cell and a read-only one cannot", async (t) => {
  const world = await sshWorld(t);
  const tools = await connectTools(world, allowing(world));
  const made = await tools.call("run", { argv: ["git", "commit", "--allow-empty", "-m", "tool"] });
  assert.ok(!made.isError, made.text);
  tools.child.stdin.end();
  await tools.done;

  const body = `
seen["commit"] = run(["git", "commit", "-q", "--allow-empty", "-m", "agent"])
seen["socket"] = os.path.exists("/cellward/signing.sock")
open("/tmp/monitor", "w").write(${JSON.stringify(`${HELPERS}\nobject a | ask sign ssh ${world.home}/.ssh/signing ""; exit 1`)})
seen["reading"] = run(["git", "status"], env={**os.environ, "GIT_TEST_FSMONITOR": "bash /tmp/monitor"})[2]`;
  const seen = await pythonAgent(world, body, { policy: '[signing]\naction = "allow"' }).inside();
  assert.deepEqual([seen.commit, seen.socket], [[0, "", ""], false]);
  assert.match(seen.reading, /refused to sign[^]*programs\/read-only/);
  assert.deepEqual(await verdicts(world, 2), ["agent G signing", "tool G signing"]);
});

test("a key that a cell's remote or branch selects always asks, and a run has one approved key", SLOW, async (t) => {
  const world = await sshWorld(t, {
    setup: `git config -f ~/work user.signingKey ~/.ssh/other
      git config --global 'includeIf.hasconfig:remote.*.url:https://corp.example.test/**.path' work
      git config --global includeIf.onbranch:work/.path work`,
  });
  const steered = await world.inCell(
    `${HELPERS}
    git checkout -qb work/a; commit branch; git checkout -q main; commit usual
    git remote add origin https://corp.example.test/team/a.git; commit remote`,
    allowing(world),
  );
  assert.deepEqual(failures(steered), ["branch", "remote"]);
  assert.equal(steered.stderr.match(/rule +defaults: signing\/steerable/g).length, 1);

  const asked = await answering(world, `${HELPERS}\ncommit work; git init -q /tmp/a; commit second -C /tmp/a`);
  assert.deepEqual(failures(asked), ["second"]);
  assert.match(asked.stderr, /signing\/second-key/);
  assert.deepEqual(await verdicts(world, 2), ["work G other", "usual G signing"]);
});

test(
  "the git guard takes a protected file out of a signed commit, and says that the copy is not signed",
  SLOW,
  async (t) => {
    const world = await sshWorld(t);
    // The wait for the signature often makes the commit land while the guard is checking the index.
    for (let round = 0; round < 20; round++) {
      const stage = `git update-index --add --cacheinfo 100644,$(echo ${round} | git hash-object -w --stdin),.envrc`;
      const run = await world.inCell(`${stage}; git commit -qm one`, allowing(world));
      assert.match(run.stderr, /not signed[^]*taken out +\.envrc/);
      assert.equal(await must(world.host("git ls-tree HEAD .envrc; git ls-files .envrc")), "");
    }
    assert.deepEqual(await verdicts(world), ["one N"]);
    await must(world.host("git rebase -q --force-rebase --gpg-sign HEAD~"));
    assert.deepEqual(await verdicts(world), ["one G signing"]);
  },
);

test("requests that wait for a question share its end, and a later one asks anew", SLOW, async (t) => {
  const world = await sshWorld(t);
  const flags = [...world.policy('[approvals]\ntimeout = "3s"'), "--ask", "wait"];
  const signs = `object a | ask sign ssh ${world.home}/.ssh/signing "" || true`;
  const run = await world.inCell(`${HELPERS}\n(${signs}) & (${signs}) & wait; ${signs}`, { flags });
  assert.equal(run.stderr.match(/approvals approve/g).length, 2);
  assert.match(run.stderr, /signing\/unanswered/);
});
