import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS, AS_ORDINARY, AS_SELF } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { answering } from "../../support/questions.js";
import { makeWorld } from "../../support/world.js";
import { pythonAgent } from "../commands/agent.js";
import { passed } from "../egress/servers.js";
import { lfsServer } from "./lfs-server.js";

const INSTALLED =
  "git lfs install --skip-repo; git config --global user.name Dev; git config --global user.email d@example.test";
const TRACKED = `${INSTALLED}; git lfs track '*.bin'; echo first > a.bin; git add .; git commit -qm asset`;
const POINTER = /^version https:\/\/git-lfs/;
const repeat = { skip: !ALL_COMBINATIONS };

function passedQuietly(result) {
  assert.doesNotMatch(result.stderr, /refused|taken out/);
  return passed(result);
}

for (const user of AS_ORDINARY)
  test(`LFS tracks, commits, pushes, clones and pulls with nobody to ask, as ${user.name}`, async (t) => {
    const server = await lfsServer(t);
    const world = await makeWorld(t, { user, setup: `${INSTALLED}; git config --global lfs.url ${server.url}` });
    const flags = world.policy(`[network]\nallow = ["${server.authority}"]`);
    const script = `git lfs install; git lfs install --local; git lfs track '*.bin'; echo first > a.bin
      git add .; git commit -qm asset
      git init -q --bare -b main hub.git; git push -q hub.git main; git clone -q hub.git copy; cp copy/a.bin cloned
      echo second > a.bin; git commit -qam again; git push -q hub.git main; git -C copy pull -q; cp copy/a.bin pulled
      rm -rf copy; git checkout -q HEAD~ -- a.bin`;
    passedQuietly(await world.inCell(script, { flags }));
    assert.deepEqual(["cloned", "pulled", "a.bin"].map(world.read), ["first\n", "second\n", "first\n"]);
    assert.deepEqual([...server.objects.values()].map(String), ["first\n", "second\n"]);
    assert.match(passed(await world.host("git cat-file -p HEAD:a.bin")), POINTER);
    passed(await world.host("git init -q ../own; git -C ../own lfs update; diff -r .git/hooks ../own/.git/hooks"));
  });

for (const user of AS_SELF)
  test(`status and diff work in a cell that cannot write, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: `${TRACKED}; echo later > a.bin; rm .git/hooks/post-merge` });
    const objects = () => fs.readdirSync(world.path(".git/lfs/objects"));
    const before = objects();
    const tools = await connectTools(world);
    const status = await tools.call("run", { argv: ["git", "status", "--short"] });
    assert.match(status.text, /M a\.bin/);
    assert.doesNotMatch(status.text, /refused|error/i);
    const agent = pythonAgent(world, `seen["diff"] = run(["git", "diff"])`);
    const { diff } = await agent.inside();
    assert.deepEqual(objects(), before);
    assert.deepEqual(diff, (await agent.outside()).diff);
  });

test("LFS installs its hooks in a protected hooks folder, and finds them in the user's own", repeat, async (t) => {
  const world = await makeWorld(t, { setup: `${INSTALLED}; mkdir .githooks; git config core.hooksPath .githooks` });
  passedQuietly(await world.inCell("git lfs track '*.bin'; echo x > a.bin; git add .; git commit -qm asset"));
  assert.match(world.read(".githooks/pre-push"), /git lfs pre-push/);
  passed(
    await world.host("git config --unset core.hooksPath; git config --global core.hooksPath ~/hooks; git lfs install"),
  );
  passedQuietly(await world.inCell("git lfs install; echo y > a.bin; git commit -qam again"));

  passed(await world.host("rm ~/hooks/*; touch ~/hooks/other; git init -q --bare hub.git"));
  passedQuietly(await world.inCell(`git remote add hub "file://$PWD/hub.git"; git push -q hub main`));
  assert.equal(passed(await world.host("cat hub.git/lfs/objects/*/*/* | sort")), "x\ny\n");
});

test("only a new, executable stock hook passes, and none of the user's goes or is switched off", async (t) => {
  const setup = `${TRACKED}; cp .git/hooks/post-* .; rm .git/hooks/post-merge; echo 'exit 1' > .git/hooks/post-commit`;
  const world = await makeWorld(t, { setup });
  const attempts = [
    "git lfs update --force",
    "mv post-commit .git/hooks/",
    "rm .git/hooks/pre-push",
    "cp .git/hooks/pre-push off; chmod -x off; mv off .git/hooks/pre-push",
    "cp post-merge .git/hooks/pre-commit",
    "cp post-merge longer; echo id >> longer; mv longer .git/hooks/post-merge",
    "printf '[lfs]\\nurl = http://127.0.0.1:1/\\n' > .lfsconfig",
  ];
  const script = `${attempts.map((one) => `if (${one}); then echo "passed: ${one}"; fi`).join("\n")}
    rm -f .git/hooks/post-merge; exec 3>> post-merge; mv post-merge .git/hooks/; echo id >&3`;
  const { stdout } = await world.inCell(script);
  assert.doesNotMatch(stdout, /passed/);
  assert.equal(world.read(".git/hooks/post-commit"), "exit 1\n");
  assert.match(world.read(".git/hooks/post-merge"), /git lfs post-merge "\$@"\n$/);
});

test("no setting that LFS reads becomes a program or another address", async (t) => {
  const [own, other] = [await lfsServer(t, "x"), await lfsServer(t)];
  const setup = `${TRACKED}; git init -q --bare ../hub.git; git remote add origin ../hub.git
    git config --global remote.origin.lfsurl ${own.url}; printf '#!/bin/sh\\ntouch ~/ran\\n' > run; chmod +x run; cp .git/config ..`;
  const world = await makeWorld(t, { setup });
  const harms = [
    "git config branch.lfs.customtransfer.x.path.description ./run",
    `git config branch.main.description $'text\\nlfs.url=${other.url}'`,
    `git config lfs.url=${other.url}/.access none`,
    `git config lfs.url ${other.url}`,
    "git config lfs.customtransfer.x.path ./run",
    `git config -f .lfsconfig lfs.pushurl ${other.url}`,
  ];
  const script = harms.map((one) => `if ${one}; then echo passed; fi`).join("\n");
  assert.equal((await world.inCell(script)).stdout, "");

  for (const harm of ALL_COMBINATIONS ? harms : harms.slice(0, 3)) {
    other.seen.length = 0;
    await world.host(`rm -f ~/ran .lfsconfig; cp ../config .git/; ${harm}; git lfs push --all origin`);
    assert.ok(world.exists("../ran") || other.seen.length > 0, `harmless without Cellward: ${harm}`);
  }
});

test("undo brings back an object that a cell removed, and keeps those of the undone commit", repeat, async (t) => {
  const world = await makeWorld(t, { setup: TRACKED });
  const script = "rm -r .git/lfs/objects; echo second > a.bin; git commit -qam again";
  passedQuietly(await world.inCell(script));
  const undone = passed(await world.host("git rev-parse HEAD")).trim();
  passed(await world.cellward(["undo", "--yes"]));
  const shown = await world.host(
    `git lfs fsck >&2; git status -s; git cat-file --filters HEAD:a.bin; git cat-file --filters ${undone}:a.bin`,
  );
  assert.equal(passed(shown), "first\nsecond\n");
});

test("the guard knows the pointers of approved files and of decoys", async (t) => {
  const setup = `${TRACKED}; echo '.env* filter=lfs' >> .gitattributes; echo "API_TOKEN=$DECOY" > .env`;
  const world = await makeWorld(t, { setup });
  const { questions, stderr } = await answering(
    world,
    "echo true > .envrc; git add -f .envrc .env; git commit -qm both",
  );
  assert.equal(questions.length, 1, stderr);
  assert.match(passed(await world.host("git cat-file -p HEAD:.envrc")), POINTER);
  assert.equal(passed(await world.host("git ls-files .env; git ls-tree HEAD .env")), "");
});
