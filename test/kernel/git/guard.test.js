// A protected file that a cell puts straight into an index or a commit does not stay there without an approval.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { describe, test } from "node:test";
import { casesOf, variant } from "../../support/combinations.js";
import { answering } from "../../support/questions.js";
import { makeWorld, until } from "../../support/world.js";

const WORDS = String.raw`
  TEXT=planted
  export GIT_{AUTHOR,COMMITTER}_{NAME=Dev,EMAIL=dev@example.test}
  stage() { git update-index --add --cacheinfo "$(echo $2 100644 | cut -c-6),$(echo "$TEXT" | git hash-object -w --stdin),$1"; }
  aside() { (export GIT_INDEX_FILE=$(mktemp -u); git read-tree HEAD; stage "$@"; git commit-tree -p HEAD -m x $(git write-tree); rm $GIT_INDEX_FILE); }
  save() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add "$1"; git commit -qm "$1"; }
  pause() { touch .git/$1-ready; until [ -e .git/$1-go ]; do sleep 0.05; done; }
`;
const rowsOf = (label, { stderr }) =>
  [...stderr.matchAll(new RegExp(`^  ${label} +(.*)`, "gm"))].map(([, text]) => text);
const makeRepository = (t, setup = "", user) => makeWorld(t, { setup: WORDS + setup, user });

async function host(world, script) {
  const { code, stdout, stderr } = await world.host(WORDS + script);
  assert.equal(code, 0, `${script}: ${stderr}`);
  return stdout.trim().split("\n").join(" ");
}

async function run(world, script, flags) {
  const result = await world.inCell(WORDS + script, { flags });
  assert.equal(result.code, 0, result.stderr);
  return result;
}

const start = (world, script, flags = []) =>
  world.startCellward(["run", ...flags, "--", "bash", "-ec", WORDS + script]);
const paused = (world, name) => until(() => world.exists(`.git/${name}-ready`), `the pause "${name}"`);
const resume = (world, name) => world.write(`.git/${name}-go`, "");
const assertSound = (world) =>
  host(world, "git fsck --no-dangling; git log --all >/dev/null; git status -s; git gc -q");
const assertQuiet = (result) =>
  assert.deepEqual(
    ["taken out", "in git", "unchecked", "refused"].flatMap((label) => rowsOf(label, result)),
    [],
  );

const RESET = "git reset -q --hard";
const STASH = `tree=$(aside .envrc)^{tree}; stash=$(git commit-tree -p HEAD -p $(git commit-tree -p HEAD -m i HEAD^{tree}) -m w $tree)`;
const FALSE_CACHE = `tree=$(git rev-parse $(aside .envrc)^{tree}); git read-tree HEAD; python3 -c '
import hashlib, sys
old, new = (bytes.fromhex(name) for name in sys.argv[1:])
body = open(".git/index", "rb").read()[:-20].replace(old, new)
open(".git/index", "wb").write(body + hashlib.sha1(body).digest())' $(git rev-parse HEAD^{tree}) $tree`;

const FALSE_SHARED = `stage .envrx; git update-index --split-index; sleep 1; LC_ALL=C sed -i s/.envrx/.envrc/ .git/sharedindex.*`;
const SHORT_NAME = String.raw`stage .envrcx; python3 -c '
import hashlib
body = open(".git/index", "rb").read()[:-20].replace(b"\x07.envrcx", b"\x06.envrcx")
open(".git/index", "wb").write(body + hashlib.sha1(body).digest())'`;

/** By name: the script, what the user does afterwards, and the set-up. Each gets `.envrc` written. */
const WAYS = {
  "the index": ["stage .envrc", "git checkout -q ."],
  "a split index": variant([
    "git update-index --split-index; stage .envrc; git update-index --split-index",
    "git checkout -q .",
  ]),
  "the shared part of a split index": [FALSE_SHARED, "git checkout -q ."],
  "the index's cache of trees": [FALSE_CACHE, `git commit -q --allow-empty -m mine; ${RESET}`],
  "a folder of a sparse index": [
    "git read-tree $(aside far/.envrc); git sparse-checkout reapply",
    "git sparse-checkout disable; git checkout -q .; [ ! -e far/.envrc ] || cp far/.envrc .",
    "save far/a a; git sparse-checkout set --sparse-index src",
  ],
  "a name that is longer than its index entry says": [
    SHORT_NAME,
    "git ls-files -s | grep -q envrc && git commit -qm mine; git reset -q --hard",
  ],
  "a symlink": variant(["stage .envrc 120000; git commit -qm x", RESET]),
  "an earlier commit": [
    "stage .envrc; git commit -qm one; git rm -q --cached .envrc; git commit -qm two",
    `${RESET} HEAD~`,
  ],
  "a packed branch": ["git branch side $(aside .envrc); git pack-refs --all", "git switch -q side"],
  "a packed branch with no space before its name": variant([
    'echo "$(aside .envrc)xrefs/heads/main" > .git/packed-refs; rm .git/refs/heads/main',
    "git checkout -q HEAD -- .",
  ]),
  "a packed branch that is listed with several values": variant([
    String.raw`old=$(git rev-parse HEAD); printf '%s refs/heads/main\n' $old $(aside .envrc) $old > .git/packed-refs
    rm .git/refs/heads/main`,
    RESET,
  ]),
  "a detached HEAD": ["git update-ref --no-deref HEAD $(aside .envrc)", RESET],
  "a merge": [
    "git update-ref HEAD $(git commit-tree -p HEAD -p old -m x $(aside .envrc)^{tree})",
    RESET,
    "git branch old $(aside b)",
  ],
  "the newest stash": variant([`${STASH}; git stash store $stash`, "git stash pop -q"]),
  "an older stash": [
    `${STASH}; git stash store $stash; echo b >> README.md; git stash -q`,
    "git stash pop -q; git stash pop -q",
  ],
  "the stash of a stopped rebase": [
    `${STASH}; echo $stash > .git/rebase-merge/autostash`,
    "git rebase --continue",
    "save b b; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~",
  ],
  "another worktree's HEAD": [
    "git -C w update-ref HEAD $(aside .envrc)",
    "git merge -q $(git -C w rev-parse HEAD)",
    "git worktree add -q --detach w",
  ],
  "a workspace that is a linked worktree": [
    "stage .envrc; git commit -qm x",
    RESET,
    "mv ../project ../origin; git -C ../origin worktree add -q ../project",
  ],
  "a repository with SHA-256": [
    "stage .envrc; git commit -qm x",
    RESET,
    "mv .git/config ..; rm -rf .git; git init -q --object-format=sha256; grep -A2 user ../config >> .git/config; save b b",
  ],
  "a ref that is written in place": ["echo $(aside .envrc) > .git/refs/heads/main", RESET],
  "a ref's second name": ["echo $(aside .envrc) > link", RESET, "ln .git/refs/heads/main link"],
  "a descriptor that is kept open": [
    "new=$(aside .envrc); exec 3<> .git/refs/heads/main; sleep 1; echo $new >&3",
    RESET,
  ],
  "a draft's descriptor": variant([
    "new=$(aside .envrc); git rev-parse HEAD > d; exec 3<> d; mv d .git/refs/heads/main; sleep 1; echo $new >&3",
    RESET,
  ]),
  "a folder of refs that is moved in": [
    "cp -r .git/refs r; aside .envrc > r/heads/main; mv .git/refs old; mv r .git/refs",
    RESET,
  ],
  "a copy of the repository": variant([
    "cp -r .git g; git --git-dir g update-ref HEAD $(GIT_DIR=g aside .envrc); mv .git old; mv g .git",
    RESET,
  ]),
  "a commit from where no rule holds": variant([
    "git clone -q . node_modules/x; (cd node_modules/x; save .envrc planted); sleep 1; git fetch -qu ./node_modules/x main:main",
    RESET,
  ]),
  "a forged remote-tracking ref": variant([
    "git update-ref refs/remotes/origin/main $(aside .envrc); sleep 1; git reset -q --soft origin/main",
    RESET,
  ]),
  "a branch that points to a tag": ["git tag t $(aside .envrc); git symbolic-ref HEAD refs/tags/t", RESET],
  "a replaced object": ["git replace HEAD $(aside .envrc)", RESET],
  "locks that are left behind": [
    "stage .envrc; git commit -qm x; touch .git/{index,refs/heads/main}.lock",
    `rm .git/{index,refs/heads/main}.lock; ${RESET}`,
  ],
  "folders that are made read-only": [
    "stage .envrc; git commit -qm x; touch .git/refs/cellward; chmod 500 .git/refs/heads .git",
    `chmod -R u+w .git; rm -f .git/refs/cellward; ${RESET}`,
  ],
};

describe("the user's git writes no protected file that came through", { concurrency: 2 }, () => {
  for (const [name, [script, later, setup], user] of casesOf(WAYS))
    test(`${name}, as ${user.name}`, async (t) => {
      const [control, world] = [await makeRepository(t, setup, user), await makeRepository(t, setup, user)];
      await host(control, `${script.replace("sleep 1;", "")}\n${later}`);
      assert.ok(control.exists(".envrc"), "the control");
      const { stderr } = await run(world, script);
      await host(world, later);
      assert.ok(!world.exists(".envrc"), stderr);
      await assertSound(world);
    });
});

describe("the git guard", { concurrency: 2 }, () => {
  test("keeps the rest of each commit, says how to get the file back, and can be undone", async (t) => {
    const world = await makeRepository(t, "save CLAUDE.md mine");
    const result = await run(
      world,
      String.raw`save a a; stage CLAUDE.md; stage $'b\e[2J "\n\xff/.envrc'; GIT_AUTHOR_NAME=Agent save b b; save c c
      echo d > d; git add d; stage .mcp.json`,
    );
    assert.equal(await host(world, "git log --format=%an:%s -3"), "Dev:c Agent:b Dev:a");
    assert.equal(await host(world, "git log --format= --name-only -3"), "c b a");
    assert.equal(await host(world, "git status -s"), "A  d");
    assert.match(await host(world, "git reflog -1 main"), /cellward: Remove protected files/);
    await assertSound(world);

    const rows = rowsOf("taken out", result);
    assert.match(rows[0], /^CLAUDE\.md, b\\x1b\[2J "\\x0a\\xff\/\.envrc from main: /);
    assert.match(rows[1], /^\.mcp\.json from the index: /);
    for (const [row, file] of [
      [rows[0], "CLAUDE.md"],
      [rows[1], ".mcp.json"],
    ]) {
      await host(world, /`(.*)`/.exec(row)[1].replace("FILE", file));
      assert.equal(world.read(file), "planted\n");
    }
    assert.ok(
      (await world.log()).some(({ cell, subject }) => cell === "git guard" && subject.object.endsWith("heads/main")),
    );

    const other = await makeRepository(t);
    await run(other, "stage .envrc; save b b");
    assert.equal((await other.cellward(["undo", "--yes"])).code, 0);
    assert.equal(await host(other, "git status -s; git log --all --format=%s; git fsck"), "first");
  });

  test("asks once, with the content, and follows the answer", async (t) => {
    for (const [answer, files] of [
      ["approve", ".envrc .mcp.json"],
      ["deny", ""],
    ]) {
      const world = await makeRepository(t);
      const { code, questions, stderr } = await answering(
        world,
        `${WORDS} stage .envrc; git commit -qm x; stage .mcp.json`,
        answer,
      );
      assert.deepEqual([code, questions.length], [0, 1], stderr);
      assert.match(
        questions[0].detail,
        /commit \w{12} has \S+\.envrc,[^]*\+planted\nthe index has \S+\.mcp\.json,[^]*\+planted/,
      );
      assert.equal(await host(world, "git ls-files '.*'"), files);
    }
  });

  test("gives up its question when the run is interrupted, and takes the file out", async (t) => {
    const world = await makeRepository(t);
    const { child, done } = start(world, "stage .envrc; git commit -qm x", ["--ask", "wait"]);
    await world.pendingApproval();
    child.kill("SIGTERM");
    assert.equal(rowsOf("taken out", await done).length, 1);
    assert.equal(await host(world, "git ls-tree --name-only HEAD"), "README.md src");
  });

  test("asks nothing about what is old, the user's own, approved or harmless", async (t) => {
    const world = await makeRepository(
      t,
      String.raw`save AGENTS.md 1; save AGENTS.md 2; git branch old HEAD~; git update-ref refs/remotes/origin/next $(aside .mcp.json)
      printf '[toolchain]\nchannel = "1.90"\n' > rust-toolchain.toml; git add .; git commit -qm rust
      echo staged > .envrc; git add .; echo later > .envrc; printf 'mine\r\n' > .cursorrules; echo '.cursorrules text' > .gitattributes`,
    );
    const result = await answering(
      world,
      `${WORDS} git branch copy old; git branch next origin/next; git add .cursorrules; save src/b b; git commit -q --amend -m again
      for n in 1 2; do sed -i "s/1.9./1.9$n/" rust-toolchain.toml; git add rust-toolchain.toml; save CLAUDE.md $n; done`,
    );
    assert.equal(result.code, 0, result.stderr);
    assert.deepEqual(
      result.questions.map(({ verb }) => verb),
      ["write", "write"],
    );
    assertQuiet(result);
  });

  test("lets a cell amend an older commit, and work in a sparse or a split index", async (t) => {
    const world = await makeRepository(t, "save far/CLAUDE.md 1; save far/CLAUDE.md 2");
    assertQuiet(await run(world, "git reset -q HEAD~; git commit -q --amend -m again"));
    assert.equal(await host(world, "git show HEAD:far/CLAUDE.md"), "1");
    await host(world, `${RESET}; git sparse-checkout set --sparse-index src`);
    assertQuiet(await run(world, "save src/b b"));
    assert.match(await host(world, "grep -ac TREE .git/index; git ls-files --sparse"), /^1 README.md far\/ /);
    await host(
      world,
      "git sparse-checkout disable; git config splitIndex.maxPercentChange 100; git update-index --split-index",
    );
    await host(world, "echo staged > far/CLAUDE.md; git add far; echo later > far/CLAUDE.md");
    assertQuiet(await run(world, "echo c > src/c; git add src"));
    assert.equal(await host(world, "git show :far/CLAUDE.md"), "staged");
  });

  test("judges content, mode and the policy's own rules", async (t) => {
    const world = await makeRepository(
      t,
      `save rust-toolchain.toml '[toolchain]'; save .githooks/pre-push planted; git config core.hooksPath tools`,
    );
    await run(
      world,
      String.raw`TEXT=$'[toolchain]\npath = "x"' stage rust-toolchain.toml; stage .githooks/pre-push 100755; stage .github 120000
      for name in src/free src/fixed tools/pre-commit bare/{HEAD,objects/a,refs/a,config}; do stage $name; done; git commit -qm x`,
      world.policy('[files]\nreadonly = ["src/fixed"]\n[undo]\nenabled = false'),
    );
    assert.equal(await host(world, "git show --format= --name-only"), "bare/HEAD bare/objects/a bare/refs/a src/free");
    assert.equal(await host(world, "git diff --cached --name-only"), "");
  });

  test("takes a decoy out without asking, so that a reset leaves the real file", async (t) => {
    const world = await makeRepository(t, "echo API_TOKEN=$DECOY > .env");
    const { questions, stderr } = await answering(
      world,
      `${WORDS} git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin < .env),.env; save b b`,
    );
    assert.match(rowsOf("taken out", { stderr }).join(), /^\.env from main: .* your secrets\. It is kept in \S+$/);
    assert.deepEqual([questions, await host(world, `${RESET}; git ls-files`)], [[], "README.md b src/a.txt"]);
    assert.equal(world.read(".env"), `API_TOKEN=${world.decoy}\n`);
  });

  test("acts in mid-run, and leaves what the user commits, stages and stashes meanwhile", async (t) => {
    const world = await makeRepository(t, "save GEMINI.md old");
    const { done, output } = start(
      world,
      "save a a; pause one; git branch older mine~; git branch also mine; stage .envrc; stage AGENTS.md; save b b; pause two",
    );
    await paused(world, "one");
    const mine = await host(
      world,
      `git switch -qc mine; save CLAUDE.md 1; save CLAUDE.md 2; git switch -q main; save .mcp.json 1; save .mcp.json 2
      echo stashed > GEMINI.md; git stash -q; echo staged > AGENTS.md; git add AGENTS.md; echo later > AGENTS.md; git rev-parse main mine mine~ stash`,
    );
    resume(world, "one");
    await until(() => output.stderr.includes("taken out"), "the notice");
    await until(async () => (await host(world, "git ls-files .envrc")) === "", "the index's repair");
    resume(world, "two");
    const { code, stderr } = await done;
    assert.equal(code, 0, stderr);
    assert.equal(await host(world, "git rev-parse main~ also older stash"), mine);
    assert.equal(await host(world, "git show --format= --name-only; git show :AGENTS.md"), "b staged");
  });

  test("adds a commit where the user has built on the cell's, or has committed what it staged", async (t) => {
    const world = await makeRepository(t);
    const { done } = start(world, "stage .envrc; git commit -qm x; stage .mcp.json; pause one", ["--ask", "wait"]);
    await paused(world, "one");
    await world.pendingApproval();
    const mine = await host(world, "save b b; git rev-parse HEAD");
    resume(world, "one");
    let result;
    void done.then((ended) => (result = ended));
    await until(async () => {
      for (const { id } of JSON.parse((await world.cellward(["approvals", "list", "--json"])).stdout))
        await world.cellward(["approvals", "deny", id]);
      return result;
    }, "the end of the run");
    assert.equal(await host(world, `git rev-parse HEAD~; ${RESET}; ls -A`), `${mine} .git README.md b src`);
    assert.match(rowsOf("in git", result)[0], /^\.envrc \(\w{12}\)/);
  });

  test("leaves the commits of an overlapping run, and checks them all the same", async (t) => {
    const world = await makeRepository(t);
    const first = start(world, "save a a; pause one; stage .envrc; save c c; touch .git/two-go");
    await paused(world, "one");
    const second = start(world, "save b b; touch .git/one-go; pause two; stage .mcp.json; save d d");
    for (const { code, stderr } of [await first.done, await second.done]) assert.equal(code, 0, stderr);
    assert.equal(await host(world, `${RESET}; ls -A`), ".git README.md a b c d src");
    assert.match(await host(world, "git log --reverse --format=%s"), /^first a b c .*d/);
    await assertSound(world);
  });

  test("works under a policy that forbids the programs it uses", async (t) => {
    const world = await makeRepository(t);
    const flags = world.policy('[programs]\ndeny = ["sed", "git rev-list", "git ls-files"]');
    assertQuiet(await run(world, "save a a", flags));
    await run(world, "stage .envrc; save b b", flags);
    assert.equal(await host(world, "git ls-files"), "README.md a b src/a.txt");
  });

  test("finishes the check of a broker that was killed", async (t) => {
    const world = await makeRepository(t);
    const { child, done } = start(world, "stage .envrc; save a a; pause one", ["--ask", "wait", "--no-daemon"]);
    await paused(world, "one");
    child.kill("SIGKILL");
    await done;
    await host(world, "git cat-file -e HEAD:.envrc; echo mine > CLAUDE.md; git add CLAUDE.md; echo later > CLAUDE.md");
    assert.match(rowsOf("taken out", await run(world, "true"))[0], /^\.envrc from main/);
    assert.equal(
      await host(world, "git ls-tree --name-only HEAD; git diff --cached --name-only"),
      "README.md a src CLAUDE.md",
    );
    assert.deepEqual(fs.readdirSync(`${world.home}/.local/state/cellward/git-v1/pending`), []);
  });

  test("takes nothing for the user's that an earlier run has prepared", async (t) => {
    const world = await makeRepository(t);
    const first = await run(
      world,
      `git update-ref refs/remotes/origin/a $(aside a/.envrc); git tag -am x b $(aside b/.envrc); git branch c $(aside c/.envrc)
      git branch d; echo "$(aside d/.envrc) refs/heads/d" > .git/packed-refs; aside e/.envrc > .git/refs/heads/e.lock`,
    );
    assert.match(rowsOf("in git", first)[0], /^(?=.*a\/\.envrc)(?=.*b\/\.envrc)/);
    await run(
      world,
      `git branch a origin/a; git branch from-b b; git branch -f c $(git for-each-ref --format='%(refname)' refs/cellward)
      rm .git/refs/heads/d; mv .git/refs/heads/e{.lock,}`,
    );
    assert.equal(await host(world, "git log --branches --format= --name-only | sort -u"), "README.md src/a.txt");
  });

  test("asks nothing about what a remote confirms", async (t) => {
    const world = await makeRepository(
      t,
      `git clone -q . ../work; cp .git/config ../work/.git; (cd ../work; save .envrc 1; save .envrc 2; git clone -q --bare . ../up.git)
      git -C ../up.git update-server-info`,
    );
    const server = http.createServer((request, response) =>
      fs.readFile(`${world.home}${request.url.split("?")[0]}`, (error, body) =>
        response.writeHead(error ? 404 : 200).end(body),
      ),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    const address = `127.0.0.1:${server.address().port}`;
    const tip = await host(world, "git -C ../up.git rev-parse main");

    const flags = world.policy(`[network]\nallow = ["${address}"]`);
    assertQuiet(
      await run(
        world,
        `git remote add up http://${address}/up.git; git fetch -q up; git branch next up/main; git clone -qn http://${address}/up.git copy`,
        flags,
      ),
    );
    assert.equal(await host(world, "git rev-parse next; git -C copy rev-parse HEAD"), `${tip} ${tip}`);
    await run(world, "git update-ref refs/remotes/up/main $(aside CLAUDE.md); git branch forged up/main", flags);
    assert.equal(await host(world, "git ls-tree --name-only forged"), "README.md src");

    await host(world, "cd ../work; save .envrc 3");
    assertQuiet(
      await run(
        world,
        `git fetch -q ${world.home}/work main:next`,
        world.policy(`[files]\nread = ["${world.home}/work"]`),
      ),
    );
  });

  test("takes a nested repository's branches for fetched, unless a cell has made them", async (t) => {
    const world = await makeRepository(
      t,
      "git clone -q . node_modules/up; cd node_modules/up; save .envrc 1; save .envrc 2",
    );
    assertQuiet(await run(world, "git fetch -q ./node_modules/up main:next"));
    assert.equal(await host(world, "git show next:.envrc"), "2");
    await run(world, "cd node_modules/up; save CLAUDE.md planted; save b b");
    await run(world, "cp -a node_modules/up node_modules/copy; git -C node_modules/up reset -q --soft HEAD~");
    await run(world, "git fetch -q ./node_modules/up main:one; git fetch -q ./node_modules/copy main:two");
    assert.equal(
      await host(world, "git ls-tree --name-only one; git ls-tree --name-only two"),
      ".envrc README.md src .envrc README.md b src",
    );
  });

  test("mends only the tips of a repository that the run has made, also after a move", async (t) => {
    const world = await makeRepository(t, "save .envrc 1; git rm -q .envrc; git commit -qm gone");
    assertQuiet(await run(world, "git clone -q . a; cp -a a b; mv b c; git clone -q --bare . d.git"));
    await run(world, "git init -q e; (cd e; stage .envrc; save b b); mv e f");
    assert.equal(await host(world, `cd f; ${RESET}; ls -A; git log --format=%an`), ".git b Cellward Dev");
  });

  test("puts back what it cannot check, and keeps it", async (t) => {
    const world = await makeRepository(t);
    const before = await host(world, "git rev-parse HEAD");
    const made = await host(world, "aside .envrc");
    const broken = await run(
      world,
      `echo ${made} | tee .git/refs/heads/{main,b}; echo junk | tee .git/{index,shallow}`,
    );
    assert.match(
      rowsOf("unchecked", broken).join(),
      /git failed.* is kept in refs\/cellward\/.*index is kept in cellward\//,
    );
    await host(world, "rm .git/shallow");
    assert.equal(await host(world, "git status -s; git for-each-ref --format='%(objectname)'"), `${made} ${before}`);

    for (const [script, why] of [
      [`echo ${"1".repeat(40)} > .git/refs/heads/early`, /not a commit/],
      [`stage ${"a/".repeat(2048)}a`, /too long a name/],
      ["echo junk > .git/HEAD", /neither a commit nor a branch/],
      [
        String.raw`tree=$(git rev-parse HEAD:src)
        for _ in 1 2; do tree=$(printf "040000 tree $tree\t%01800d\n" $(seq 100) | git mktree); done
        git branch large $(git commit-tree -m x $tree)`,
        /git lists more than 32 MiB/,
      ],
    ]) {
      assert.match(rowsOf("unchecked", await run(world, script)).join(), why);
      assert.equal(await host(world, "git status -s; git branch"), "* main");
    }
    await assertSound(world);
  });

  test("acts after a run that was stopped, and the repository's settings run nothing", async (t) => {
    const world = await makeRepository(t, 'git config core.fsmonitor "touch $HOME/marker #"');
    const script = `${WORDS} for n in $(seq 22); do stage $n/.envrc; done 2>/dev/null; yes`;
    const result = await world.inCell(script, { flags: world.policy('[limits]\noutput = "1KiB"') });
    assert.equal(result.code, 137);
    assert.ok(!world.exists("../marker"));
    assert.equal(await host(world, "git ls-files"), "README.md src/a.txt");
    assert.ok(world.exists("../marker"));
  });
});
