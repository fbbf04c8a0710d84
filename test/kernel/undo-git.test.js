// Undo treats a repository as one object.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { variant } from "../support/combinations.js";
import { makeWorld, until, USERS } from "../support/world.js";

const COMMIT = "echo two > src/a.txt; git commit -qam agent";
const MINE = "echo mine > mine; git add mine; git commit -qm user";
const STATE = `git for-each-ref; cat $(git rev-parse --git-dir)/HEAD; git ls-files -s; git stash list; git status; git worktree list`;

async function host(world, script) {
  const { code, stdout, stderr } = await world.host(script);
  assert.equal(code, 0, `${script}: ${stdout}${stderr}`);
  return stdout.trim();
}

async function run(world, script) {
  const { code, stderr } = await world.inCell(script);
  assert.equal(code, 0, stderr);
  return /run (\w{12})/.exec(stderr)[1];
}

/** Also checks that the repository is sound afterwards. */
async function undo(world, expectedCode, ...args) {
  const { code, stderr } = await world.cellward(["undo", "--yes", ...args]);
  assert.equal(code, expectedCode, stderr);
  const faults = await host(world, "git fsck --no-dangling --no-progress 2>&1; git log --all --reflog >/dev/null");
  assert.equal(faults.replace(/^notice: .*\n?/gm, ""), "");
  assert.equal(await host(world, "find .git -name '*.lock'"), "");
  return stderr;
}

const subjects = async (world, ref = "HEAD") =>
  (await host(world, `git log --format=%s ${ref} --`)).replaceAll("\n", " ");

const SIDE = "git checkout -qb side; echo side > src/a.txt; git commit -qam side; git checkout -q main";
const STASHES = "for n in 1 2; do echo $n > README.md; git stash -q; done";
const PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now";
/** What is done, the set-up, the run's script, and what the user does afterwards. */
const UNDONE = [
  ["a commit, after git status", "", COMMIT, "touch README.md; git status"],
  variant(["a commit, after git gc", "", COMMIT, "git gc -q --prune=now"]),
  ["a commit on what the user had staged", "echo staged > s; git add s; echo more >> s", COMMIT],
  [
    "a first commit",
    "rm -rf .git; git init -q -b main; git config user.name D; git config user.email d@e",
    `git add .; ${COMMIT}`,
  ],
  ["a new branch and tag, which git gc packed", "", `git checkout -qb a/b; ${COMMIT}; git tag -am t v1`, "git gc -q"],
  variant(["a branch in the place of a folder of branches", "git branch a/b", "git branch -D a/b; git branch a"]),
  variant(["a switch to another branch", SIDE, "git checkout -q side"]),
  ["a detached HEAD", SIDE, `git checkout -q --detach side; ${COMMIT}`],
  variant(["a renamed branch", "", "git branch -m main other"]),
  ["a deleted and pruned branch", `${SIDE}; git gc -q`, `git branch -D side; ${PRUNE}`],
  variant(["a stash", STASHES, "echo 3 > README.md; git stash -q"]),
  variant(["a popped stash", STASHES, "git stash pop -q"]),
  ["a dropped older stash", STASHES, "git stash drop -q 1"],
  variant(["cleared stashes", STASHES, `git stash clear; ${PRUNE}`]),
  ["an unfinished rebase", SIDE, `${COMMIT}; git rebase side || true`],
  variant(["an aborted merge of the user's", `${SIDE}; ${COMMIT}; git merge side || true`, "git merge --abort"]),
  ["a linked work tree", "", `git worktree add -q wt; cd wt; ${COMMIT}`, "git -C wt status"],
  variant(["a ref that was written by hand", SIDE, "git rev-parse side > .git/refs/heads/main"]),
  ["an overwritten object", "", "f=$(find .git/objects -type f | head -1); chmod u+w $f; echo junk > $f"],
  ["removed objects and refs", SIDE, "rm -rf .git/objects/?? .git/refs/heads .git/logs"],
  variant(["a moved folder of refs", SIDE, "mv .git/refs/heads .git/refs/tags/old"]),
  ["a split index", "git update-index --split-index", COMMIT],
  [
    "a commit with SHA-256",
    "rm -rf .git; git init -q --object-format=sha256; git config user.name D; git config user.email d@e; git add .; git commit -qm 1",
    COMMIT,
    "touch README.md; git status",
  ],
  [
    "a commit in a shallow, partial clone",
    `${COMMIT}; git config uploadpack.allowFilter true; mv ../project ../origin; git clone -q --depth 1 --filter=blob:none file://$HOME/origin $HOME/project; cd ~/project; git config user.name D; git config user.email d@e`,
    "git checkout -qb x; git branch -D main; git commit -q --allow-empty -m agent",
  ],
];

describe("undo and git", { concurrency: 2 }, () => {
  for (const [index, [what, setup, script, afterwards = ""]] of UNDONE.filter(Boolean).entries())
    test(`puts back ${what}, and takes that back`, async (t) => {
      const world = await makeWorld(t, { user: USERS.at(-(index % 2)), setup });
      const before = await host(world, STATE);
      await run(world, script);
      await host(world, afterwards);
      const after = (await world.host(STATE)).stdout;
      await undo(world, 0);
      assert.equal(await host(world, STATE), before);
      if (/junk|rm -rf|mv /.test(script)) return;
      await undo(world, 0, "--redo");
      assert.equal((await world.host(STATE)).stdout, after);
    });

  test("leaves a backup branch whole, and the undone commit in the reflog", async (t) => {
    const world = await makeWorld(t);
    const id = await run(world, COMMIT);
    await host(world, "git branch backup");
    await undo(world, 0);
    assert.deepEqual([await subjects(world), await subjects(world, "backup")], ["first", "agent first"]);
    assert.equal(await host(world, "git log -g -1 --format=%gs main"), `cellward: undo of run ${id}`);
    assert.equal(await subjects(world, "main@{1}"), "agent first");
  });

  test("names the user's commit that stands in the way, and force keeps it", async (t) => {
    const world = await makeWorld(t);
    await run(world, `git branch other; ${COMMIT}`);
    const commit = (await host(world, `${MINE}; git rev-parse HEAD`)).slice(0, 12);
    assert.match(await undo(world, 1), new RegExp(`not undone: .git/refs/heads/main: commit ${commit} "user"`));
    assert.equal(await subjects(world), "user agent first");
    assert.equal(await host(world, "git status -s; git branch"), "M src/a.txt\n* main");
    const [, kept] = /main; your version is (\S+)/.exec(await undo(world, 0, "--force"));
    assert.deepEqual([await subjects(world), await subjects(world, kept)], ["first", "user agent first"]);
  });

  test("leaves a branch on which the user committed between two of the run's commits", async (t) => {
    const world = await makeWorld(t);
    const script = `${COMMIT}; echo up; read; git commit -q --allow-empty -m again`;
    const { child, output, done } = world.startCellward(["run", "--", "bash", "-c", script], { keepInput: true });
    await until(() => output.stdout.includes("up"));
    await host(world, MINE);
    child.stdin.end("\n");
    await done;
    assert.match(await undo(world, 1), /main: commit \w+ "user"/);
    assert.equal(await subjects(world), "again user agent first");
  });

  test("leaves a remote's branch that was fetched again, without a word", async (t) => {
    const world = await makeWorld(t, { setup: `${SIDE}; git remote add origin .` });
    await run(world, "git fetch -q origin");
    await host(world, `${MINE}; git fetch -q origin`);
    await undo(world, 0);
    assert.equal(await host(world, "git branch -r --format='%(refname:short) %(subject)'"), "origin/main user");
  });

  test("keeps the user's commit when only the run's tag still leads to it", async (t) => {
    const world = await makeWorld(t);
    const script = `${COMMIT}; echo up; read; git tag v1; git reset -q --hard HEAD~; git branch -m main; git branch -m main`;
    const { child, output, done } = world.startCellward(["run", "--", "bash", "-c", script], { keepInput: true });
    await until(() => output.stdout.includes("up"));
    await host(world, MINE);
    child.stdin.end("\n");
    await done;
    const [, kept] = /main; your version is (\S+)/.exec(await undo(world, 1));
    assert.deepEqual([await host(world, "git tag"), await subjects(world, kept)], ["", "user agent first"]);
  });

  test("names a later run, and goes ahead once that is undone", async (t) => {
    const world = await makeWorld(t);
    const first = await run(world, COMMIT);
    const second = await run(world, MINE);
    assert.match(await undo(world, 1, first), new RegExp(`"user" of run ${second} has built on it`));
    await undo(world, 0, second);
    await undo(world, 0, first);
    assert.deepEqual([await subjects(world), await host(world, "git status -s")], ["first", ""]);
  });

  for (const [what, script, afterwards, reason] of [
    ["what the user staged", COMMIT, "echo mine > mine; git add mine", /index: .* changed what is staged/],
    ["an index that the user committed", "echo n > n; git add n", "git commit -qm user", /index: commit \w+ "user"/],
    ["a branch that the user checked out", "git branch new", "git checkout -q new", /new: .* checked it out/],
    ["a ref whose commit was pruned", "git branch -D side", PRUNE, /side: git no longer has all the objects/],
    ["an index whose files were pruned", "git rm -q --cached s", PRUNE, /index: git no longer has all the objects/],
    variant([
      "a ref that another git has locked",
      "git branch new",
      "touch .git/refs/heads/new.lock",
      /new.lock exists/,
    ]),
  ].filter(Boolean))
    test(`leaves ${what}`, async (t) => {
      const world = await makeWorld(t, { setup: `${SIDE}; echo staged > s; git add s` });
      await run(world, script);
      const state = "git for-each-ref; cat .git/HEAD; git ls-files -s";
      const before = await host(world, `${afterwards}; ${state}`);
      const { code, stderr } = await world.cellward(["undo", "--yes"]);
      assert.deepEqual([code, await host(world, `${state}; git fsck --no-dangling`)], [1, before]);
      assert.match(stderr, reason);
    });

  const ON_NEW_BRANCH = `git checkout -qb new; ${COMMIT}`;
  for (const [locked, script, afterwards = "true"] of [
    ["index", COMMIT],
    variant(["refs/heads/main", COMMIT]),
    variant(["HEAD", ON_NEW_BRANCH]),
    variant(["refs/heads/new", ON_NEW_BRANCH]),
    ["packed-refs", ON_NEW_BRANCH, "git pack-refs --all"],
  ].filter(Boolean))
    test(`moves none of HEAD, its branch and its index while ${locked} is locked, and all afterwards`, async (t) => {
      const world = await makeWorld(t);
      const state = () => host(world, "git for-each-ref; cat .git/HEAD; git ls-files -s; find .git -name '*.lock'");
      const before = await state();
      await run(world, script);
      await host(world, `${afterwards}; touch .git/${locked}.lock`);
      const after = await state();
      const { code, stderr } = await world.cellward(["undo", "--yes"]);
      assert.deepEqual([code, await state()], [1, after]);
      assert.match(stderr, /\.lock exists/);
      await host(world, `rm .git/${locked}.lock`);
      await undo(world, 0);
      assert.equal(await state(), before);
    });

  const INIT = "git init -q sub; cd sub; echo s > s; git add s; git -c user.name=A -c user.email=a@b commit -qm agent";
  const commitIn = (folder) => `git -C ${folder} -c user.name=U -c user.email=u@b commit -q --allow-empty -m user`;

  test("removes a repository that the run made, unless the user has committed in it", async (t) => {
    const world = await makeWorld(t);
    await run(world, INIT);
    await host(world, "touch sub/.git/index; git -C sub gc -q");
    await undo(world, 0);
    assert.equal(world.exists("sub"), false);
    await undo(world, 0, "--redo");
    assert.equal(await host(world, "git -C sub fsck; git -C sub log --format=%s; rm -rf sub"), "agent");
    await run(world, INIT);
    await host(world, commitIn("sub"));
    assert.match(await undo(world, 1), /sub\/\.git: refs\/heads\/\w+: commit \w+ "user"/);
    assert.equal(await host(world, "git -C sub fsck --no-dangling; git -C sub log --format=%s"), "user\nagent");
  });

  for (const [what, setup, script, folder] of [
    variant(["made", "", INIT, "sub"]),
    variant(["made with SHA-256", "", INIT.replace("init", "init --object-format=sha256"), "sub"]),
    ["removed", INIT, "rm -rf sub", "sub"],
    variant(["replaced", INIT, "cd sub; rm -rf .git; git init -q; git add s", "sub"]),
    ["added as a linked work tree", "", "git worktree add -q wt", "wt"],
  ].filter(Boolean))
    test(`git status between undo and redo is no obstacle for a repository that the run ${what}`, async (t) => {
      const world = await makeWorld(t, { setup });
      // The index is written anew, as `git status` does whenever a file's times have changed.
      const refresh = `git update-index -q --refresh --force-write-index; git ls-files -s; git for-each-ref`;
      const state = () => host(world, `if test -e ${folder}; then cd ${folder}; ${refresh}; fi`);
      const before = await state();
      await run(world, script);
      const after = await state();
      for (const [expected, ...args] of [[before], [after, "--redo"], [before]]) {
        await undo(world, 0, ...args);
        assert.equal(await state(), expected);
      }
    });

  test("leaves a repository that a redo brought back, once the user has staged or committed in it", async (t) => {
    const world = await makeWorld(t);
    await run(world, INIT);
    await undo(world, 0);
    await undo(world, 0, "--redo");
    await host(world, "cd sub; echo mine > mine; git add mine");
    assert.match(await undo(world, 1), /index: someone else has since changed what is staged/);
    await host(world, commitIn("sub"));
    assert.match(await undo(world, 1), /commit \w+ "user"/);
  });

  test("puts back a commit in a submodule, and one from a linked work tree", async (t) => {
    const setup = `git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library
      git commit -qm library; git worktree add -q ../linked`;
    const world = await makeWorld(t, { setup });
    const state = () => host(world, `for at in . library ../linked; do (cd $at; ${STATE}); done`);
    const before = await state();
    await run(world, `${commitIn("library")}; git commit -qam agent`);
    await undo(world, 0);
    const linked = { cwd: `${world.home}/linked` };
    assert.equal((await world.inCell(COMMIT, linked)).code, 0);
    assert.equal((await world.cellward(["undo", "--yes"], linked)).code, 0);
    assert.equal(await state(), before);
  });

  test("does not mix a removed repository into the user's new one", async (t) => {
    const world = await makeWorld(t);
    await run(world, "rm -rf .git");
    await host(world, `git init -q; ${commitIn(".")}`);
    assert.match(await undo(world, 1, "--force"), /another repository has taken its place/);
    await host(world, "mv .git ../new");
    await undo(world, 0);
    assert.equal(await subjects(world), "first");
  });

  test("brings back a removed repository with the objects that the user's branch needs", async (t) => {
    const world = await makeWorld(t);
    const script = `${COMMIT}; echo up; read; rm -rf .git`;
    const { child, output, done } = world.startCellward(["run", "--", "bash", "-c", script], { keepInput: true });
    await until(() => output.stdout.includes("up"));
    await host(world, `${MINE}; git checkout -qb mine; git commit -q --allow-empty -m more`);
    child.stdin.end("\n");
    await done;
    const [, kept] = /main; your version is (\S+)/.exec(await undo(world, 0));
    assert.equal(await subjects(world, "mine"), "more user agent first");
    assert.equal(await subjects(world, kept), "user agent first");
  });

  test("with --force, keeps each stash that the user has made since", async (t) => {
    const stash = (...names) => names.map((name) => `echo ${name} > README.md; git stash -qm ${name}`).join("; ");
    const world = await makeWorld(t, { setup: stash("old") });
    await run(world, stash("agent"));
    await host(world, stash("mine1", "mine2"));
    await undo(world, 0, "--force");
    const kept = await host(world, "git for-each-ref --sort=subject --format='%(subject)' refs/cellward refs/stash");
    assert.equal(kept.replaceAll("On main: ", ""), "mine1\nmine2\nold");
  });

  test("runs nothing from the repository's config or hooks", async (t) => {
    const world = await makeWorld(t);
    await run(world, COMMIT);
    await host(
      world,
      String.raw`printf '#!/bin/sh\ntouch ~/ran\n' > ../mark; chmod +x ../mark
      for hook in reference-transaction post-index-change; do cp ../mark .git/hooks/$hook; done
      for key in core.fsmonitor core.pager core.alternateRefsCommand; do git config $key ~/mark; done`,
    );
    assert.equal((await world.cellward(["undo", "--yes"])).code, 0);
    assert.equal(world.exists("../ran"), false);
    assert.equal(await subjects(world), "first");
    await host(world, "git status");
    assert.equal(world.exists("../ran"), true, "the control");
  });

  test("writes no ref and no reflog through a link", async (t) => {
    const world = await makeWorld(t, { setup: "git branch a/b; mkdir ../outside; echo safe > ../outside/log" });
    await run(world, `git branch -D a/b; ${COMMIT}`);
    await host(
      world,
      "ln -s ~/outside .git/refs/heads/a; ln -sf ~/outside/log .git/logs/HEAD; ln -f ~/outside/log .git/logs/refs/heads/main",
    );
    assert.equal((await world.cellward(["undo", "--yes", "--force"])).code, 1);
    assert.equal(await host(world, "cd ~/outside; ls; cat log"), "log\nsafe");
  });
});
