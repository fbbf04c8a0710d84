// A version that one of the user's branches had asks nothing. A cell must not be able to make its own content pass for one.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { rulesOnlyForPeople } from "../../../dist/broker/monitor/files/change/known-content.js";
import { parseTree } from "../../../dist/policy/git/tree-object.js";
import { casesOf, variant } from "../../support/combinations.js";
import { makeSite } from "../../support/policy.js";
import { answering } from "../../support/questions.js";
import { makeWorld } from "../../support/world.js";

const CI = ".github/workflows/ci.yml";
const setup = `save() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add "$1"; git commit -qm "$2"; }
  save ${CI} main; save workflows/plain.yml PLANTED; git switch -qc mine; save ${CI} mine
  git switch -qc theirs main; save ${CI} PLANTED; git switch -q main
  git update-ref refs/remotes/origin/theirs theirs; git branch -qD theirs`;
const WRITE = `echo PLANTED > ${CI}`;
const hashOf = (name) => `$(git rev-parse ${name})`;
const objectOf = (name) => `.git/objects/$(git rev-parse ${name} | sed 's,..,&/,')`;

/** Each script is a run of its own. */
const TRICKS = {
  "a fetched branch": ["git switch -c theirs origin/theirs"],
  "a branch made during the run": [`git branch made origin/theirs; ${WRITE}`],
  "a branch that an earlier run made": ["git branch made origin/theirs", WRITE],
  "a branch that an earlier run moved": variant(["git branch -f mine origin/theirs", WRITE]),
  "a branch that an earlier run put into packed-refs": [
    `echo "${hashOf("origin/theirs")} refs/heads/made" > .git/packed-refs`,
    WRITE,
  ],
  "a branch that an earlier run made, packed and renamed": variant([
    "git branch made origin/theirs",
    "git pack-refs --all; git branch -m made other",
    WRITE,
  ]),
  "a file beside the branches that is no ref": variant([
    `echo ${hashOf("origin/theirs")} > .git/refs/heads/x.lock`,
    WRITE,
  ]),
  "a tree that is stored under the hash of the user's": [
    `cp -f ${objectOf("origin/theirs:.github")} ${objectOf("mine:.github")}; ${WRITE}`,
  ],
  "a plain file of the user's, in a checkout that makes its name a protected one": [
    `echo "gitdir: $PWD/.git" > .github/.git; echo PLANTED > .github/workflows/plain.yml`,
  ],
};

describe("the user's branches do not vouch for", { concurrency: 2 }, () => {
  for (const [name, scripts, user] of casesOf(TRICKS))
    test(name, async (t) => {
      const world = await makeWorld(t, { user, setup });
      const planted = async () => (await world.host("grep -rl PLANTED .github")).stdout;
      for (const script of scripts) await world.inCell(script);
      assert.equal(await planted(), "");
      const control = await makeWorld(t, { user, setup });
      await control.host(scripts.join("\n"));
      assert.notEqual((await control.host("grep -rl PLANTED .github")).stdout, "", "the control");
    });

  test("the removal of a file that git does not have", async (t) => {
    const world = await makeWorld(t, { setup: `${setup}; echo mine > .envrc` });
    for (const script of ["git add .envrc; git commit -qm mine", "rm .envrc"]) await world.inCell(script);
    assert.equal(world.read(".envrc"), "mine\n");
  });

  test("carriage returns that git would not write", async (t) => {
    const world = await makeWorld(t, { setup: `${setup}; save .husky/h $'set -e\\nfalse'` });
    for (const lines of ["1", "1,2"]) await world.inCell(`sed -i '${lines}s/$/\\r/' .husky/h`);
    assert.equal(world.read(".husky/h"), "set -e\nfalse\n");

    await world.host("echo '* text eol=crlf' > .git/info/attributes; rm -r .github; git checkout -q .");
    assert.deepEqual([(await world.inCell("git switch -q mine")).code, world.read(CI)], [0, "mine\r\n"]);
  });

  test("what a rule for an earlier run has let in", async (t) => {
    const world = await makeWorld(t, { setup });
    const script = `echo fine > ${CI}; git switch -qc made; ${WRITE}; git commit -qam made; git switch -q main`;
    assert.equal((await answering(world, script, "approve", ["--for", "run"])).questions.length, 1);
    await world.inCell("git switch -q made");
    assert.equal(world.read(CI), "main\n");
  });

  test("Cellward's own policy", async (t) => {
    const policy = `git switch -q mine; save cellward.toml 'version = 1'; git switch -q main; save cellward.toml $'version = 1\\n#'`;
    const world = await makeWorld(t, { setup: `${setup}; ${policy}` });
    const { questions } = await answering(world, "git switch -q mine");
    assert.deepEqual(
      questions.map(({ object }) => object),
      [world.path("cellward.toml")],
    );
  });
});

test("a branch stays the user's when an agent has committed to it", async (t) => {
  const world = await makeWorld(t, { setup });
  await world.inCell("git switch -q mine; echo more > more; git add more; git commit -qm more");
  await world.host("git switch -q main");
  const { code, stderr } = await world.inCell("git switch -q mine");
  assert.deepEqual([code, world.read(CI)], [0, "mine\n"], stderr);

  await answering(world, `echo approved > ${CI}; git commit -qam approved`);
  await world.host("git switch -q main");
  assert.deepEqual([(await world.inCell("git switch -q mine")).code, world.read(CI)], [0, "approved\n"]);
});

test("a worktree under .claude/worktrees has the rules of a checkout", async (t) => {
  const world = await makeWorld(t, { setup: `${setup}; save deploy/go old; save vendor/lib old; save .vscode/a old` });
  const flags = world.policy(`[files]
    ask = ["deploy/**"]
    readonly = ["vendor/**"]
    lift."host-executed/editor" = [".vscode/a"]`);
  const made = await world.inCell("git worktree add -q .claude/worktrees/t", { flags });
  assert.deepEqual([made.code, /refused/.test(made.stderr)], [0, false], made.stderr);
  const names = ["deploy/go", CI, ".vscode/a", "src/a.txt"];
  const script = `cd .claude/worktrees/t; for f in ${names.join(" ")} vendor/lib; do echo new > $f; done; git commit -qam new`;
  await world.inCell(script, { flags });
  assert.deepEqual(
    names.map((name) => world.read(`.claude/worktrees/t/${name}`)),
    ["old\n", "main\n", "new\n", "new\n"],
  );
  assert.equal((await world.host("git show t:vendor/lib")).stdout, "old\n");
});

test("the admin's question is left to a person, also where a default rule asks as well", async (t) => {
  const site = makeSite(t);
  const admin = 'files.ask = [".vscode/**"]';
  const policy = await site.load({ admin, user: 'files.ask = ["deploy/**"]' });
  const cell = { policy, survey: { aliases: { namesOf: (path) => [path] } } };
  const isLeft = (name) => rulesOnlyForPeople(cell, site.at(`home/project/${name}`)).length > 0;
  assert.deepEqual([".vscode/a", CI, "deploy/a", ".envrc"].map(isLeft), [true, false, false, false]);
});

test("a tree object is read whole, or not at all", () => {
  const entry = fc.tuple(
    fc.stringMatching(/^[a-z .\n]{1,9}$/),
    fc.constantFrom("100644", "40000", "120000"),
    fc.uint8Array({ minLength: 20, maxLength: 20 }),
  );
  const readsBack = (entries) => {
    const tree = Buffer.concat(entries.flatMap(([name, mode, hash]) => [Buffer.from(`${mode} ${name}\0`), hash]));
    const expected = entries.map(([name, mode, hash]) => [name, { mode, hash: Buffer.from(hash).toString("hex") }]);
    assert.deepEqual(parseTree(tree, 20), new Map(expected));
    assert.equal(parseTree(tree.subarray(0, -1), 20), undefined);
  };
  fc.assert(fc.property(fc.array(entry, { minLength: 1 }), readsBack), { seed: 1 });
});
