// Git and Git LFS use the user's own login over HTTPS, and no cell sees it.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { ALL_COMBINATIONS, AS_ORDINARY, AS_SELF } from "../../support/combinations.js";
import { makeWorld, until } from "../../support/world.js";
import { passed } from "../egress/servers.js";
import { startForge, withAnswers } from "./forge.js";

const PRIVATE = "https://forge.test/org/private.git";
const HEAD = /^[0-9a-f]{40}\tHEAD$/m;
/** Notes each call in ~/calls, and knows no login. */
const SPY = `git config --global --add credential.helper '!echo >> ~/calls'`;
const STORE = `git config --global --add credential.helper store
  echo "https://dev:$DECOY@forge.test" > ~/.git-credentials`;

async function withForge(t, setup, { user, logins } = {}) {
  const world = await makeWorld(t, { user });
  const forge = await startForge(t, world, { "/": `dev:${world.decoy}`, ...logins });
  const repositories = ["org/private", "org/public", "team/private"];
  const clones = repositories.map((name) => `git clone -q --bare . ${forge.root}/${name}.git`);
  passed(await world.host([...clones, setup].join("\n")));
  const calls = () => (world.exists("../calls") ? world.read("../calls").trim().split("\n") : []);
  return { world, forge, calls };
}

for (const user of AS_ORDINARY)
  test(`fetch, push and Git LFS work after one question about the login, as ${user.name}`, async (t) => {
    const setup = `${SPY}; ${STORE}; git lfs install --skip-repo; git lfs install --local; git remote add origin ${PRIVATE}
      git config lfs.${PRIVATE}/info/lfs.locksverify false
      git lfs track '*.bin'; head -c 3000 /dev/urandom > asset.bin; git add -A; git commit -qm asset`;
    const { world, forge, calls } = await withForge(t, setup, { user });
    const stored = world.read("../.git-credentials");
    const script = String.raw`git fetch -q; git push -q origin main
      git clone -q ${PRIVATE} /tmp/copy; cmp asset.bin /tmp/copy/asset.bin
      printf 'protocol=https\nhost=forge.test\n\n' | git credential fill | tee /tmp/login
      git credential reject < /tmp/login; sed 's/^password=.*/password=planted/' /tmp/login | git credential approve
      pair=$(sed -n 's/^password=/cellward:/p' /tmp/login)
      for url in forge.test/api/v3/user other.test/org/private.git/x; do curl -sS -u $pair https://$url; done
      env; git config --list`;
    const result = await withAnswers(world, script, { flags: forge.policy('allow = ["forge.test", "other.test"]') });
    const output = passed(result);

    assert.equal(result.asked.length, 2, result.stderr);
    assert.match(result.asked[0], /info\/refs.* with your login from git's credential helper, .*rest of the run/);
    assert.match(result.asked[1], /POST .*git-receive-pack.* with your login from git's credential helper/);
    const [local, pushed] = passed(
      await world.host(`git rev-parse main; git -C ${forge.root}/org/private.git rev-parse main`),
    ).split("\n");
    assert.equal(pushed, local);
    assert.equal(forge.objects.size, 1);

    assert.deepEqual(calls(), ["get"]);
    assert.equal(world.read("../.git-credentials"), stored);
    assert.equal(output.match(/go without your login: it is for another address/g).length, 2);
    assert.deepEqual(
      forge.seen.slice(-2).map(({ headers }) => headers.authorization),
      [undefined, undefined],
    );
    const log = JSON.stringify(await world.log());
    for (const text of [output, result.stderr, log])
      assert.ok(!text.includes(world.decoy) && !text.includes(btoa(`dev:${world.decoy}`).slice(8, 40)));
  });

for (const user of AS_SELF)
  test(`without a yes no helper runs, a public fetch works, and a private one names the remedy, as ${user.name}`, async (t) => {
    const { world, forge, calls } = await withForge(t, `${SPY}; ${STORE}`, { user });
    assert.match(passed(await world.host(`git ls-remote ${PRIVATE}; rm ~/calls`, { env: forge.hostEnv })), HEAD);
    forge.seen.length = 0;
    const flags = forge.policy('allow = ["forge.test"]\nlift."*" = ["forge.test"]');
    const script = `git ls-remote https://forge.test/org/public.git; for _ in 1 2; do ! git ls-remote ${PRIVATE} 2>&1; done`;

    const alone = passed(await world.inCell(script, { flags }));
    assert.match(alone, HEAD);
    assert.match(alone, /remote: cellward: .*nobody has approved it.*policy allow network.lift.login forge.test /);
    const refused = await withAnswers(world, script, { flags, answer: "deny" });
    assert.equal(passed(refused).match(/remote: cellward: .*you refused it for this run/g).length, 2);
    assert.equal(refused.asked.length, 1);
    assert.deepEqual(calls(), []);
    assert.ok(forge.seen.every(({ headers }) => headers.authorization === undefined));
  });

test("a no to a login can be taken back", async (t) => {
  const { world, forge } = await withForge(t, STORE);
  const flags = ["--ask", "wait", ...forge.policy('allow = ["forge.test"]')];
  const script = `! git ls-remote ${PRIVATE}; echo refused; read -r; git ls-remote ${PRIVATE}`;
  const run = world.startCellward(["run", ...flags, "--", "bash", "-ec", script], { keepInput: true });
  passed(await world.cellward(["approvals", "deny", (await world.pendingApproval()).id]));
  await until(() => run.output.stdout.includes("refused"), "the refusal");
  const [denial] = JSON.parse(passed(await world.cellward(["approvals", "rules", "--json"])));
  passed(await world.cellward(["approvals", "revoke", denial.id]));
  run.child.stdin.end("\n");
  await until(() => run.output.stderr.match(/ asks to /g).length === 2 || run.child.exitCode !== null, "a question");
  assert.equal(run.child.exitCode, null, run.output.stderr);
  passed(await world.cellward(["approvals", "approve", (await world.pendingApproval()).id]));
  assert.match(passed(await run.done), HEAD);
});

test("the user's settings choose the login, and nothing that a cell can change is run", async (t) => {
  const [team, alice] = [0, 1].map(() => randomBytes(20).toString("hex"));
  const setup = String.raw`mkdir -p ~/bin tools 'my tools'
    for name in tools/git-credential-planted 'my tools/helper' linked; do
      printf '#!/bin/sh\ntouch ~/ran\n' > "$name"; chmod +x "$name"; done
    ln -s $PWD/linked ~/bin/git-credential-linked
    for helper in planted linked "!'$PWD/my tools/helper'" '!sh $HOME/project/linked' store; do
      git config --global --add credential.helper "$helper"; done
    git config credential.helper '!touch ~/ran; :'
    printf '[credential]\nhelper = !touch ~/ran\n' > included; git config --global include.path $PWD/included
    git config --global credential.https://forge.test.useHttpPath true
    printf '%s\n' "https://dev:$DECOY@forge.test/org/private.git" https://bot:${team}@forge.test/team/private.git \
      https://dev:wrong-one@other.test https://alice:${alice}@other.test > ~/.git-credentials`;
  const logins = { "/team": `bot:${team}`, "/org/public": `alice:${alice}` };
  const { world, forge } = await withForge(t, setup, { logins });
  const env = { PATH: `${world.workspace}/tools:${world.home}/bin:${world.env.PATH}` };
  passed(await world.host(`git ls-remote ${PRIVATE}; rm ~/ran`, { env: { ...env, ...forge.hostEnv } }));

  const flags = forge.policy('allow = ["*.test"]\nlift.login = ["*.test"]');
  const script = String.raw`git ls-remote ${PRIVATE}; git ls-remote https://forge.test/team/private.git
    password=$(printf 'protocol=https\nhost=other.test\n\n' | git credential fill | sed -n 's/^password=//p')
    ask() { curl -sS -H "Authorization: Basic $(printf "$1:$password" | base64 -w0)" "https://$2/info/refs?service=git-receive-pack" | tr -d '\0'; }
    ask alice other.test/org/public.git; ask cellward forge.test/unknown.git
    ask cellward 'other.test/x%0Ahost=forge.test%0Apath=org/private.git'`;
  const output = passed(await world.inCell(script, { flags, env }));
  assert.equal(output.match(/\tHEAD$/gm).length, 2);
  assert.match(output, /service=git-receive-pack\n.*refs\/heads\/main/);
  assert.match(output, /a helper was not run, since a cell could change .*linked/);
  assert.match(output, /the repository has a control character/);
  assert.ok(!world.exists("../ran"));
  const toOther = forge.seen.filter(({ headers }) => headers.host === "other.test");
  assert.ok(toOther.every(({ headers }) => headers.authorization !== `Basic ${btoa(`dev:${world.decoy}`)}`));
});

test("a secret of the policy keeps its host", async (t) => {
  const setup = `${SPY}; git config credential.helper '!f() { echo username=dev; echo password=$TOKEN; }; f'`;
  const { world, forge, calls } = await withForge(t, setup);
  const flags = forge.policy('allow = ["forge.test"]\n[secrets.TOKEN]\nfrom = "env:TOKEN"\nhosts = ["forge.test"]');
  assert.match(passed(await world.inCell(`git ls-remote ${PRIVATE}`, { flags, env: { TOKEN: world.decoy } })), HEAD);
  assert.deepEqual(calls(), []);
});

for (const user of ALL_COMBINATIONS ? AS_SELF : [])
  test(`with the group, Git LFS downloads unasked and may not upload, as ${user.name}`, async (t) => {
    const setup = `${STORE.replace("forge.test", "github.com")}; git lfs install; git lfs track '*.bin'
      git remote add origin https://github.com/org/private.git; echo one > one.bin; git add -A; git commit -qm one`;
    const { world, forge } = await withForge(t, setup, { user });
    passed(await world.host("git push -q origin main", { env: forge.hostEnv }));
    const script = `git clone -q https://github.com/org/private.git /tmp/copy; cd /tmp/copy; cat one.bin
      echo two > two.bin; git add -A; git -c user.name=a -c user.email=a@a.test commit -qm two; ! git push -q`;
    const result = await world.inCell(script, {
      flags: forge.policy('groups = ["github"]\nlift.login = ["github.com"]'),
    });
    assert.match(passed(result), /^one\n/);
    assert.match(result.stderr, /refused to send POST .*objects\/batch.*\n.*network\/write/);
    assert.equal(forge.objects.size, 1);
  });

test("with the group, one question covers the objects of a Git LFS batch, and nothing else", async (t) => {
  const setup = `${STORE.replace("forge.test", "codeberg.org")}; git lfs install; git lfs track '*.bin'
    git remote add origin https://codeberg.org/org/private.git
    for name in one two three; do echo $name > $name.bin; done; git add -A; git commit -qm assets`;
  const { world, forge } = await withForge(t, setup);
  const script = String.raw`git lfs push origin main
    lfs=https://codeberg.org/org/private.git/info/lfs/objects; oid=$(echo four | sha256sum | cut -c-64)
    send() { curl -so /dev/null -w '%{http_code} ' -u cellward:$password "$@"; }
    password=$(printf 'protocol=https\nhost=codeberg.org\n\n' | git credential fill | sed -n 's/^password=//p')
    send -H content-type:application/vnd.git-lfs+json $lfs/batch \
      -d '{"operation":"upload","objects":[{"oid":"'$oid'","size":5}]}'
    put() { echo $1 | send -X PUT --data-binary @- $2/$oid/5; }
    put five $lfs; put four $(echo $lfs | sed s/org.private/team\\/private/); put four $lfs; put four $lfs`;
  const result = await withAnswers(world, script, {
    flags: forge.policy('groups = ["codeberg"]\nlift.login = ["codeberg.org"]'),
    answer: (text) => (text.includes("objects/batch") ? "approve" : "deny"),
  });
  // Other content, another place and a second upload each ask.
  assert.match(passed(result), /200 403 403 200 403 $/);
  assert.match(result.stderr, /upload of these 3 objects, of 14 bytes in all/);
  assert.deepEqual(
    result.asked.map((line) => line.split(" ")[1]),
    ["POST", "POST", "PUT", "PUT", "PUT"],
  );
  assert.equal(forge.objects.size, 4);
});

const OTHER_PLACES = {
  "git's cache": String.raw`git config --global credential.helper 'cache --timeout 30'
    printf 'protocol=https\nhost=forge.test\nusername=dev\npassword=%s\n' $DECOY | git credential approve >/dev/null 2>&1`,
  "gh as a helper": String.raw`git config --global credential.https://forge.test.helper '!gh auth git-credential'
    mkdir -p ~/.config/gh; printf 'forge.test:\n    user: dev\n    oauth_token: %s\n' $DECOY > ~/.config/gh/hosts.yml`,
  "a helper for one folder": String.raw`git config --global 'includeIf.gitdir:~/project/.path' ~/work
    git config -f ~/work credential.helper "!f() { echo username=dev; echo password=$DECOY; }; f"`,
  "an extra header": `git config --global http.https://forge.test/.extraHeader "Authorization: Basic $(printf dev:$DECOY | base64 -w0)"`,
  "a rewritten URL": `git config --global url.https://dev:$DECOY@forge.test/.insteadOf https://forge.test/`,
  "~/.netrc": `echo "machine forge.test login dev password $DECOY" > ~/.netrc`,
};

for (const [place, setup] of ALL_COMBINATIONS ? Object.entries(OTHER_PLACES) : [])
  test(`a login in ${place} works after one question`, async (t) => {
    const { world, forge } = await withForge(t, setup);
    const script = `git ls-remote ${PRIVATE}; git ls-remote ${PRIVATE}; git config --list; cat ~/.netrc || true`;
    const result = await withAnswers(world, script, { flags: forge.policy('allow = ["forge.test"]') });
    await world.host("git credential-cache exit");
    assert.match(passed(result), HEAD);
    assert.equal(result.asked.length, 1);
    assert.ok(![world.decoy, btoa(`dev:${world.decoy}`)].some((secret) => result.stdout.includes(secret)));
  });
