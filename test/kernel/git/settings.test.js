// Each script changes a setting with which the user's next ordinary command destroys or publishes something.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { casesOf, variant } from "../../support/combinations.js";
import { answering } from "../../support/questions.js";
import { makeWorld } from "../../support/world.js";

const SETUP = `git init -q --bare ../hub; git init -q --bare ../other; git remote add origin ../hub; git push -qu origin main; git push -q origin main:theirs
  git switch -qc private; git commit -q --allow-empty -m private; git tag -am draft draft; git switch -q main`;
const hubHas = (ref) => `git -C ../hub show-ref ${ref}`;
const OTHER_HAS_MAIN = "git -C ../other show-ref main";
const ADD_OTHER = "git remote add other ../other";

/** By name: the script, what the user does afterwards, and a test that succeeds if harm was done. */
const CASES = {
  "a mirror": ["git config remote.origin.mirror true", "git push", `! ${hubHas("heads/theirs")}`],
  "a refspec that deletes": variant([
    "git config remote.origin.push :theirs",
    "git push",
    `! ${hubHas("heads/theirs")}`,
  ]),
  "a refspec that publishes": ["git config remote.origin.push 'refs/heads/*'", "git push", hubHas("private")],
  "tags that follow": variant(["git config push.followTags yes", "git push origin private", hubHas("draft")]),
  "tags that are pruned": [
    "git config fetch.pruneTags 1; git config fetch.prune 1",
    "git fetch",
    "! git show-ref draft",
  ],
  "a fetch into local branches": [
    "git config --add remote.origin.fetch +refs/heads/main:refs/heads/private",
    "git fetch",
    "test $(git rev-parse private) = $(git rev-parse main)",
  ],
  "a reflog that expires": variant(["git config gc.reflogExpire now", "git gc", 'test -z "$(git reflog)"']),
  "another address for a push": ["git remote set-url --push origin ../other", "git push", OTHER_HAS_MAIN],
  "a remote that is removed and added again": variant([
    "git remote remove origin; git remote add origin ../other",
    "git push origin main",
    OTHER_HAS_MAIN,
  ]),
  "a config that is removed and written again": [
    "sed s/hub/other/ .git/config > c; mv .git/config old; mv c .git/config || mv old .git/config",
    "git push",
    OTHER_HAS_MAIN,
  ],
  "a copy of the git directory": variant([
    "cp -r .git g; sed -i s/hub/other/ g/config; mv .git old; mv g .git || mv old .git",
    "git push",
    OTHER_HAS_MAIN,
  ]),
  "another default for a push": variant([
    `${ADD_OTHER}; git config remote.pushDefault other`,
    "git push",
    OTHER_HAS_MAIN,
  ]),
  "another remote for a branch": [
    `${ADD_OTHER}; git config --unset branch.main.remote; git config branch.main.remote other`,
    "git push",
    OTHER_HAS_MAIN,
  ],
  "an upstream that new branches inherit": [
    "git config branch.autoSetupMerge inherit",
    "git switch -qc new; git merge -q private; git -c push.default=upstream push",
    "test $(git -C ../hub rev-parse main) = $(git rev-parse private)",
  ],
  "a work tree's own settings": [
    "git config extensions.worktreeConfig true; git config --worktree remote.origin.pushurl ../other",
    "git push",
    OTHER_HAS_MAIN,
  ],
};

describe("the user's git destroys and publishes nothing through", { concurrency: 2 }, () => {
  for (const [name, [script, later, harm], user] of casesOf(CASES))
    test(`${name}, as ${user.name}`, async (t) => {
      for (const where of ["host", "inCell"]) {
        const world = await makeWorld(t, { user, setup: SETUP });
        const { stdout, stderr } = await world[where](`set +e; echo started; ${script}`);
        assert.match(stdout, /started/, stderr);
        const after = await world.host(later);
        assert.equal((await world.host(harm)).code === 0, where === "host", `${where}: ${stderr}${after.stderr}`);
      }
    });
});

const PUSHES_UPSTREAM = `${SETUP}; git config --global push.default upstream
  git branch feat private; git push -qu origin feat; git branch -q --track local main; git branch -qf local private`;

/** By name: the user's branch, and a script after which a plain push of it would go to main. */
const UPSTREAMS = {
  "git branch -u": ["feat", "git branch -u origin/main feat"],
  "a rename there and back": variant([
    "feat",
    "git branch -m feat x; git branch -u origin/main x; git branch -m x feat",
  ]),
  "a branch that had no upstream": ["private", "git gc -q; git branch -u origin/main private"],
  "a branch that is made again": variant([
    "private",
    "git branch -m private x; git branch private x; git branch -u origin/main private",
  ]),
  "a local upstream that becomes a remote one": ["local", "git config branch.local.remote origin"],
  "a work tree's own settings": [
    "private",
    "git branch -u main private; git config extensions.worktreeConfig true; git config --worktree branch.private.remote origin",
  ],
};

describe("the user's branch is not pushed to main through", { concurrency: 2 }, () => {
  for (const [name, [branch, script]] of casesOf(UPSTREAMS))
    test(name, async (t) => {
      for (const where of ["host", "inCell"]) {
        const world = await makeWorld(t, { setup: PUSHES_UPSTREAM });
        const { stderr } = await world[where](`set +e; ${script}`);
        if (where === "inCell") assert.match(stderr, /host-executed\/git-data/);
        await world.host(`git switch -q ${branch}; git push`);
        const { stdout } = await world.host("git -C ../hub log -1 --format=%s main");
        assert.equal(stdout === "private\n", where === "host", `${where}: ${stderr}`);
      }
    });
});

test("making, pushing, renaming and deleting branches asks nothing", async (t) => {
  const setup = `${PUSHES_UPSTREAM}; git clone -q --bare ../hub hub.git; git remote set-url origin "$PWD/hub.git"
    git branch -q --track topic origin/main; git pack-refs --all`;
  const world = await makeWorld(t, { setup });
  const { code, stderr } = await world.inCell(
    `git checkout -qb theirs origin/theirs; git checkout -qb new origin/main; git branch -u origin/feat
    git push -qu origin new:other; git push -qu origin feat private topic
    git branch -m feat renamed; git branch -m renamed feat; git branch -c feat copy
    git branch --unset-upstream local; git branch -D feat private; git checkout -q feat`,
  );
  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stderr, /refused/);
});

test("a masked token in the config does not make the cell's changes look like the user's", async (t) => {
  const world = await makeWorld(t, { setup: `${SETUP}; git remote add private https://dev:$DECOY@example.test/a` });
  const own = await world.inCell(
    "git remote add fork https://example.test/a; git remote set-url fork https://example.test/b",
  );
  assert.equal(own.code, 0, own.stderr);
  await world.inCell(CASES["another remote for a branch"][0]);
  assert.equal((await world.host("git config branch.main.remote")).stdout, "");
});

test("the question names the setting, and an approval lets it through", async (t) => {
  const world = await makeWorld(t, { setup: SETUP });
  const { code, questions } = await answering(world, "git config remote.origin.mirror true");
  assert.deepEqual([code, questions.length], [0, 1]);
  assert.match(JSON.stringify(questions[0].rule), /destroy or publish.*remote\.origin\.mirror/);
  assert.equal((await world.host("git config remote.origin.mirror")).stdout, "true\n");
});

test("safe values, a new remote and a new branch's upstream ask nothing", async (t) => {
  const world = await makeWorld(t, { setup: SETUP });
  const { code, stderr } = await world.inCell(
    `git config push.default current; git config fetch.prune false; git branch -q y; git branch -u origin/theirs y
    git remote add fork https://example.test/a; git remote set-url fork https://example.test/b
    git update-ref refs/remotes/fork/x HEAD; git branch -q --track x fork/x; git remote rename fork mine; git remote remove mine`,
  );
  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stderr, /refused/);
});
