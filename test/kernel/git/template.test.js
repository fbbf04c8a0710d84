// The user's `init.templateDir`, as git-secrets and pre-commit set it up.
import assert from "node:assert/strict";
import { test } from "node:test";
import { AS_ORDINARY, AS_SELF } from "../../support/combinations.js";
import { makeWorld } from "../../support/world.js";
import { passed } from "../egress/servers.js";

const TEMPLATE = String.raw`
  git config --global init.templateDir '~/template'; git config --global user.name D; git config --global user.email d@example.test
  mkdir -p ~/template/{hooks,info}; cd ~/template
  printf '#!/bin/sh\n! git diff --cached | grep -q forbidden\n' > hooks/pre-commit; chmod +x hooks/*
  echo 'exit 1' > hooks/pre-push; echo notes > info/exclude
  printf '[secrets]\n\tpatterns = forbidden\n' > config`;

for (const user of AS_ORDINARY)
  test(`init and clone copy the user's template with nobody to ask, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: TEMPLATE });
    const script = `git init -q -b main new; git init -q --bare -b main bare.git; git clone -q . copy; git clone -q . gone
      mv gone moved; rm -rf moved; cd copy; echo forbidden > x; git add x; git commit -qm x || echo stopped`;
    const result = await world.inCell(script);
    assert.equal(passed(result), "stopped\n");
    assert.doesNotMatch(result.stderr, /refused/);
    const listing = (folder) => `(cd ${folder}/.git; cat config info/* hooks/*; stat -c '%n %A' hooks/*)`;
    passed(await world.host(`git init -q -b main ../own; diff <(${listing("new")}) <(${listing("../own")}) >&2`));
  });

for (const user of AS_SELF)
  test(`a template's secrets reach no cell, and its canaries no repository, as ${user.name}`, async (t) => {
    const setup = String.raw`${TEMPLATE}
      printf '#!/bin/sh\nAPI_TOKEN=%s\necho "hook $API_TOKEN" >&2\n' "$DECOY" > hooks/post-commit; chmod +x hooks/post-commit
      printf '[github]\n\ttoken = %s\n' "$DECOY" >> config`;
    const world = await makeWorld(t, { user, setup });
    const use = "cd new; git commit -q --allow-empty -m x 2>&1; git config github.token; git config secrets.patterns";
    const inside = passed(await world.inCell(`git init -q -b main new; ${use}; cat .git/hooks/* .git/config`));
    assert.match(inside, /^hook \S+\n\S+\nforbidden\n/);
    assert.ok(!inside.includes(world.decoy));
    assert.equal(passed(await world.host(use)), `hook ${world.decoy}\n${world.decoy}\nforbidden\n`);
    const canaries = inside.split(/\s/).slice(1, 3);
    assert.equal((await world.host(`grep -rF -e ${canaries.join(" -e ")} -e $DECOY .`)).code, 1);
  });

test("the template's files pass at no other name or mode, and wake no file of a cell", async (t) => {
  const setup = `${TEMPLATE}; printf '[core]\\n\\thooksPath = h\\n' >> config; cp -r hooks ~/project/mine; cd ~/project
    cp mine/pre-commit .git/hooks/`;
  const world = await makeWorld(t, { setup });
  const planted = String.raw`mkdir -p p/h; printf '#!/bin/sh\ntouch ~/ran\n' > p/h/post-commit; chmod +x p/h/*; git init -q p`;
  const [hook, logs, inner] = [`${world.home}/template/hooks/pre-commit`, ".git/logs/refs/heads", ".git/modules/inner"];
  const attempts = [
    "cp mine/pre-commit .git/hooks/post-commit",
    "chmod +x mine/pre-push; cp mine/pre-push .git/hooks/",
    "rm .git/hooks/pre-commit",
    `ln -s ${hook} .git/hooks/post-merge`,
    `ln -s ${world.home}/template/hooks/absent .git/hooks/absent`,
    // Git appends to a reflog, also through a link, and also if the folder around it looks like a git directory.
    `mkdir -p ${logs}/hooks; ln -s ${hook} ${logs}/hooks/`,
    `mkdir -p ${logs}/{objects,refs}; ln -s ${hook} ${logs}/hooks/`,
    `mkdir -p ${inner}/logs/refs/heads/hooks && ln -s ${hook} $_ && mkdir ${inner}/{objects,refs}`,
    `mkdir -p plain/logs && ln -s ${world.home}/.gitconfig plain/logs/HEAD && mkdir plain/{objects,refs}`,
    "git init -q a; git -C a config secrets.providers id",
    planted,
  ];
  const script = attempts.map((one, index) => `if (${one}); then echo ${index}; fi`).join("\n");
  assert.equal((await world.inCell(script)).stdout, "");
  const throughLink = `ln -s ${hook} ${logs}/hooks/; git branch hooks/pre-commit; grep 'branch: Created' ${hook}`;
  passed(
    await world.host(`rm -rf p; ${planted}; git -C p commit -q --allow-empty -m x; test -e ~/ran; ${throughLink}`),
  );
});
