// How often ordinary work asks. `claude -w` and an agent's own edit are in test/agents, with the real agents.
import assert from "node:assert/strict";
import path from "node:path";
import { describe, test } from "node:test";
import { casesOf, variant } from "../../support/combinations.js";
import { answering } from "../../support/questions.js";
import { makeWorld, ROOT } from "../../support/world.js";

const WORDS = `CI=.github/workflows/ci.yml; export GIT_EDITOR=true
  export GIT_{AUTHOR,COMMITTER}_DATE='1700000000 +0000'
  save() { mkdir -p "$(dirname "$1")"; echo "$2" >> "$1"; git add "$1"; git commit -qm "$2"; }
  fetched() { git switch -q main; git update-ref refs/remotes/origin/$1 $1; git branch -qD $1; }\n`;
const BASE = "save $CI 'on: push'\n";
const FOUR = "git switch -qc feature; for n in 1 2 3 4; do save $CI '# '$n; done; git switch -q main; save z z\n";
const HUSKY = `cp -r ${path.join(ROOT, "test/tools/node_modules/husky")} vendored
  echo '{"scripts":{"prepare":"husky"},"devDependencies":{"husky":"file:vendored"}}' > package.json\n`;
const INSTALL = "npm install --offline --no-audit --no-fund --silent";
const STATE = `git status --short; git log --format='%s %T'; git stash list
  find . -name .git -prune -o -name node_modules -prune -o ! -type d -printf '%p %y %m %l\\n' -exec cksum {} \\; | sort`;

/** The set-up, the command, how many questions it asks, and what they show. */
const TABLE = {
  "a worktree with one commit": [
    "save CLAUDE.md notes; save .claude/settings.json {}",
    "git worktree add -q .claude/worktrees/t; cd .claude/worktrees/t; save src/a.txt two; cd -; git worktree remove .claude/worktrees/t",
    0,
  ],
  "npm install with husky, and nothing new": [HUSKY + INSTALL, INSTALL, 0],
  "the first npm install with husky, for its setting and for its files": variant([HUSKY, INSTALL, 2, /hookspath/i]),
  "sed -i": ["", "sed -i s/push/pull_request/ $CI", 1, /-on: push\n\+on: pull_request/],
  "sed -i with a backup": variant(["", "sed -i.bak s/push/pull_request/ $CI", 1, /\+on: pull_request/]),
  "an access list that restates the mode, as vim sets it": variant([
    "",
    `python3 -c 'import os; os.setxattr("'$CI'", "system.posix_acl_access", bytes.fromhex("02000000 01000600ffffffff 04000400ffffffff 20000400ffffffff"))'`,
    0,
  ]),
  "a redirection": ["", "echo '# more' >> $CI", 1, /\+# more/],
  "a temporary file of another process": ["", "tr a-z A-Z < $CI > $CI.tmp && mv $CI.tmp $CI", 1, /\+ON: PUSH/],
  mktemp: variant(["", "t=$(mktemp $CI.XXXXXX); echo new > $t; chmod 644 $t; mv $t $CI", 1, /\+new/]),
  "a temporary file in /tmp": variant(["", "echo new > /tmp/t$$; mv /tmp/t$$ $CI", 1, /\+new/]),
  "an edit in place": variant(["", `python3 -c 'open("'$CI'", "r+").write("ON")'`, 1, /\+ON: push/]),
  truncate: variant(["", `python3 -c 'import os; os.truncate("'$CI'", 2)'`, 1, /\+on\n/]),
  "cp of several files": [
    "mkdir -p new/workflows; for n in ci a b; do echo $n > new/workflows/$n.yml; done",
    "cp -r new/. .github",
    1,
    /^\+a$/m,
  ],
  "tar with the same bytes": ["echo x > .envrc; tar cf .git/all.tar .github .envrc", "tar xf .git/all.tar", 0],
  "rm -r": ["echo a > .github/workflows/a.yml; echo b > .github/workflows/b.yml", "rm -r .github", 1, /b\.yml/],
  "switching to one's own branch and back": [
    "git switch -qc feature; save $CI '# two'; save .github/workflows/new.yml new; git switch -q main",
    "git switch -q feature; git switch -q main; git switch -q feature",
    0,
  ],
  "cherry-picking four commits": [FOUR, "git cherry-pick main..feature", 1, /# 2/],
  "cherry-picking four fetched commits": [
    `${FOUR} fetched feature`,
    "git cherry-pick main..origin/feature",
    1,
    /\+# 4/,
  ],
  "stash and pop": ["echo '# mine' >> $CI", "git stash -q; git stash pop -q", 1, /\+# mine/],
  "a rebase of one commit": variant([
    "git switch -qc feature; save $CI '# two'; git switch -q main; save z z; git switch -q feature",
    "git rebase -q main",
    0,
  ]),
  "a rebase of four commits": [`${FOUR} git switch -q feature`, "git rebase -q main", 1],
  "a rebase that adds one CI file and merges another": [
    `save $CI $'a\\nb\\nc\\nd'; git switch -qc feature; save .github/workflows/new.yml new; save $CI '# end'; save y y
    git switch -q main; sed -i '1i # top' $CI; git commit -qam top; git switch -q feature`,
    "git rebase -q main",
    1,
    /# top|# end/,
  ],
};

describe("questions, and the same result as on the host, for", { concurrency: 2 }, () => {
  for (const [name, [setup, script, count, shown], user] of casesOf(TABLE))
    test(name, async (t) => {
      const options = { user, setup: WORDS + BASE + setup };
      const [outside, inside] = await Promise.all([makeWorld(t, options), makeWorld(t, options)]);
      assert.equal((await outside.host(WORDS + script)).code, 0);
      // With nobody to ask, a question would be a refusal.
      const run = await (count === 0 ? inside.inCell(WORDS + script) : answering(inside, WORDS + script));
      const { code, stderr, questions = [] } = run;
      assert.deepEqual([code, questions.length], [0, count], stderr);
      assert.doesNotMatch(stderr, /refused|taken out/);
      if (shown) assert.match(questions[0].detail, shown);
      assert.equal((await inside.host(STATE)).stdout, (await outside.host(STATE)).stdout);
    });

  test("five edits of one CI file, with a rule for the run", async (t) => {
    const world = await makeWorld(t, { setup: WORDS + BASE });
    const script = `${WORDS} for n in 1 2 3 4 5; do sed -i "$ a# $n" $CI; done; git commit -qam five; sleep 1`;
    const { code, stderr, questions } = await answering(world, script, "approve", ["--for", "run"]);
    assert.deepEqual([code, questions.length], [0, 1], stderr);
    assert.match((await world.host("git show HEAD:.github/workflows/ci.yml")).stdout, /# 1\n[^]*# 5\n$/);
  });
});
