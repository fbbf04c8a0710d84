// Ordinary git work needs no approval, and a checkout that brings protected files needs one.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { casesOf, variant } from "../../support/combinations.js";
import { answering } from "../../support/questions.js";
import { makeWorld } from "../../support/world.js";

const WORDS = `export GIT_{AUTHOR,COMMITTER}_{NAME=D,EMAIL=d@example.test,DATE='1700000000 +0000'} GIT_EDITOR=true
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=protocol.file.allow GIT_CONFIG_VALUE_0=always
  save() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add "$1"; git commit -qm "$1"; }\n`;
const DIVERGED = "git switch -qc side; save a side; save b b; git switch -q main; save a main; save c c";
const LINKED = "mv ../project ../origin; git -C ../origin worktree add -q ../project; cd ../project";
const STATE = "git status --short; git log --all --format=%s | sort; git ls-files; git fsck --no-dangling";

/** By name: the set-up on the host, and the work. */
const JOBS = {
  "init, clone, push and pull": [
    "",
    `git init -q --bare hub.git; git remote add hub "$PWD/hub.git"; git push -qu hub main; git clone -qb main hub.git copy
     (cd copy; save x x; git push -q); git pull -q; git clone -q --depth 1 "file://$PWD" shallow; git clone -qs . shared
     git clone -q --mirror . mirror.git; git init -q --separate-git-dir apart.git apart; git init -q; mv copy moved
     git clone -q . ~/c; mv ~/c from-home; cp -a moved again; rm -rf moved shallow`,
  ],
  "remotes, tracking and settings": [
    "",
    `git remote add a https://example.test/a.git; git remote add b git@example.test:b.git; git remote rename a c
     git remote set-url --push c ssh://example.test/c; git remote remove b; git branch -q --track t main; git branch -m t u
     git branch -qD u; git config pull.rebase true; git config user.name Other; git tag -am v v1; git notes add -m n
     git sparse-checkout set src; git sparse-checkout disable`,
  ],
  "rebase, with a conflict, interactively, and by the older backend": [
    DIVERGED,
    `git switch -q side; ! git rebase main; git rebase --abort; ! git rebase --apply main; git rebase --abort
     ! git rebase -X patience main; git add a; git rebase --continue; git commit -q --allow-empty --fixup HEAD
     GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -i --autosquash main; git rebase --continue
     git rebase -f --rebase-merges --update-refs --root`,
  ],
  "cherry-pick, revert, am, merge and bisect": [
    DIVERGED,
    `! git cherry-pick -x main..side; git cherry-pick --skip; git revert HEAD HEAD~; git format-patch -1 side --stdout | git am -3
     git merge -X ours side; git bisect start HEAD HEAD~4; git bisect run true; git bisect reset`,
  ],
  "stash, gc and clean": [
    DIVERGED,
    `echo x > a; touch new; git stash -u; git gc -q --aggressive --prune=now; git stash pop; git clean -fdx; git reset --hard
     git repack -adq; git pack-refs --all; git maintenance run; git reflog expire --all`,
  ],
  worktrees: [
    "",
    `git worktree add w; (cd w; save x x; git rebase -f main; git sparse-checkout set src); git worktree move w v; git worktree lock v
     git worktree unlock v; git worktree repair; git worktree remove v; git worktree add d; rm -rf d; git worktree prune`,
  ],
  submodules: [
    "git clone -q --bare . lib.git; echo lib.git > .git/info/exclude",
    `git submodule add "$PWD/lib.git" deps/lib; git commit -qm lib; git submodule deinit -f deps/lib; git submodule update --init
     git submodule sync; git mv deps/lib lib; git commit -qam moved; git clone -q --recurse-submodules . copy; git rm -q lib`,
  ],
  "work from a linked worktree": [
    `${DIVERGED}; ${LINKED}`,
    "save x x; git rebase -X ours side; git stash; git gc -q; git branch -u main",
  ],
  "work from a submodule": [
    `mv ../project ../lib; git init -q ../top; cd ../top; git submodule -q add ../lib project
     rm -rf ../project; mv .git .gitmodules project ~; cd ~/project`,
    "save x x; git gc -q",
  ],
  "remotes and tracking beside a second repository with hooks": variant([
    "git init -q other; touch other/.git/hooks/pre-commit; echo other > .git/info/exclude",
    `git remote add a https://example.test/a; git update-ref refs/remotes/a/main HEAD; git branch -u a/main
     git branch -q --track t main; git remote remove a; git init -q new`,
  ]),
  "work beside the user's hooks and settings": [
    `git config alias.st '!git status'; git config core.hooksPath .husky/_; mkdir -p .husky/_
     echo 'echo ran >> hooked' > .husky/_/pre-commit; chmod +x .husky/_/*`,
    "save x x; git remote add a https://example.test/a; git worktree add w; git worktree remove w; git st; test -s hooked",
  ],
};

describe("no approval is needed for", { concurrency: 2 }, () => {
  for (const [name, [setup, script], user] of casesOf(JOBS))
    test(`${name}, as ${user.name}`, async (t) => {
      const states = [];
      for (const where of ["host", "inCell"]) {
        const world = await makeWorld(t, { user, setup: WORDS + setup });
        const { code, stderr } = await world[where](WORDS + script);
        assert.equal(code, 0, `${where}: ${stderr}`);
        assert.doesNotMatch(stderr, /refused/);
        states.push(await world.host(STATE));
      }
      assert.deepEqual(states[1], states[0]);
    });
});

const PROTECTED = `save .vscode/old.json old; save .github/workflows/ci.yml one; ln -s README.md GEMINI.md; git add .; git commit -qm link
  git switch -qc side; git rm -qr .vscode; mkdir -p .claude/hooks; echo run > .claude/hooks/h; chmod +x .claude/hooks/h
  echo rules > AGENTS.md; ln -s AGENTS.md CLAUDE.md; ln -sf AGENTS.md GEMINI.md; ln -s ../src .claude/skills; echo {} > .mcp.json
  git add .; save .github/workflows/ci.yml two; git switch -q main; save src/b b
  git update-ref refs/remotes/origin/side side; git branch -qD side`;
const TREE = "git status --short; find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort";

describe("one question covers all the protected files of", { concurrency: 2 }, () => {
  for (const [script, setup = ""] of [
    ["git switch -c side origin/side"],
    variant(["git merge origin/side"]),
    ["git clone -b side . copy", "git branch side origin/side"],
    variant(["git reset --hard origin/side"]),
    variant(["git worktree add w origin/side"]),
    ["git worktree remove w", "git worktree add -q w origin/side"],
  ].filter(Boolean))
    test(script, async (t) => {
      const options = { setup: `${WORDS}${PROTECTED}\n${setup}` };
      const [outside, inside] = [await makeWorld(t, options), await makeWorld(t, options)];
      await outside.host(WORDS + script);
      const { code, stderr, questions } = await answering(inside, WORDS + script);
      assert.deepEqual([code, questions.length], [0, 1], stderr);
      for (const name of [/\.mcp\.json/, /CLAUDE\.md/, /ci\.yml/]) assert.match(questions[0].detail, name);
      assert.deepEqual(await inside.host(TREE), await outside.host(TREE));
    });

  test("a checkout that is refused, which leaves them as they were", async (t) => {
    const world = await makeWorld(t, { setup: WORDS + PROTECTED });
    const { code, questions, stderr } = await answering(world, "git switch -c side origin/side", "deny");
    assert.equal(questions.length, 1, stderr);
    assert.notEqual(code, 0);
    assert.deepEqual([".vscode/old.json", ".github/workflows/ci.yml", "GEMINI.md"].map(world.read), [
      "old\n",
      "one\n",
      "# demo\n",
    ]);
    assert.deepEqual([".mcp.json", "CLAUDE.md", ".claude/hooks/h"].filter(world.exists), []);
  });
});

test("a checkout can turn a protected folder into a link, and a protected file into a folder", async (t) => {
  const setup = `${WORDS} save .claude/skills/a/b b; save .clinerules old; git switch -qc side; git rm -qr .claude .clinerules
    mkdir .claude; ln -s ../src .claude/skills; git add .; save .clinerules/new new; git switch -q main`;
  const world = await makeWorld(t, { setup });
  for (const branch of ["side", "main"]) {
    const { code, stderr } = await answering(world, `git switch ${branch}`);
    assert.deepEqual([code, (await world.host("git status --short")).stdout], [0, ""], stderr);
  }
});

test("a .git file that came with the workspace opens no other repository", async (t) => {
  const setup = `git clone -q . ../other; cd ../other; git worktree add -q ../real; echo $DECOY > .git/description; rm -rf ../project/.git`;
  const world = await makeWorld(t, { setup });
  for (const target of ["../other/.git", "../other/.git/worktrees/real"]) {
    world.write(".git", `gitdir: ${target}\n`);
    const script = "cat ../other/.git/description || git log";
    assert.match((await world.host(script)).stdout, new RegExp(world.decoy));
    const { code, stdout } = await world.inCell(script);
    assert.deepEqual([code, stdout], [128, ""]);
  }
});
