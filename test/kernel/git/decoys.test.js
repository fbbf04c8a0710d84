// Git in a cell stores no decoy, writes over no hidden file, and works all the same.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { AS_ORDINARY, AS_SELF } from "../../support/combinations.js";
import { startScript } from "../../support/daemon.js";
import { makeWorld } from "../../support/world.js";
import { passed } from "../egress/servers.js";

const secret = (name) => `mkdir -p "$(dirname '${name}')"; printf 'PORT=3000\\nAPI_TOKEN=%s\\n' $DECOY > '${name}'`;
const tracked = (name) => `echo API_TOKEN= > ${name}; git add ${name}; git commit -qm example; ${secret(name)}`;
const STORED = "git cat-file --batch-all-objects --batch | grep -ac 'API_TOKEN=[0-9A-Za-z]\\|Canary' || true";

/** By name: the hidden file, and how it gets there. */
const FILES = {
  "an untracked file": [".env", secret(".env")],
  "an untracked file with an odd name, in a new folder": ["a [b]/.env copy", secret("a [b]/.env copy")],
  "a tracked file that the user has filled in": [".env", tracked(".env")],
};
const WORK = `echo two > src/a.txt; echo new > b.txt; git stash -uq; git stash pop -q
  git add -A; git commit -qm all; echo three > src/a.txt; git commit -qam tracked
  git switch -qc topic HEAD~; echo more > c.txt; git add .; git commit -qm topic; git rebase -q --autostash main
  git reset -q --hard; git checkout -q -- .; touch junk; git clean -qfdx; git ls-files`;

describe("git works beside", { concurrency: 2 }, () => {
  for (const [name, [file, setup]] of Object.entries(FILES))
    for (const user of name.startsWith("a tracked") ? AS_SELF : AS_ORDINARY)
      test(`${name}, as ${user.name}`, async (t) => {
        const world = await makeWorld(t, { user, setup });
        const before = world.read(file);
        const listed = passed(await world.inCell(WORK, { flags: ["--ask", "deny"] }));
        assert.match(listed, /b\.txt\nc\.txt\nsrc\/a\.txt\n/);
        assert.equal(world.exists("junk"), false);
        assert.equal(world.read(file), before);
        assert.equal(passed(await world.host(STORED)), "0\n");
        assert.equal(passed(await world.host("git status --short | wc -l")), "1\n");

        passed(await world.host("git add -A"));
        assert.equal(passed(await world.host(STORED)), "1\n", "the user's own git is not hindered");
      });
});

test("a repository that the cell makes, and a file that the user adds later, are covered too", async (t) => {
  const world = await makeWorld(t, { repository: false, setup: secret(".env") });
  const script = `git init -q; touch a; git add -A; echo up; read -r; git add -A; git ls-files`;
  const { child, done } = await startScript(world, script, { keepInput: true });
  await world.host(`${secret(".env.local")}; sleep 1`);
  child.stdin.end("\n");
  assert.equal(passed(await done), "up\na\n");
});

for (const format of ["sha1", "sha256"])
  test(`git leaves a hidden file out even if it is told not to ignore it, with ${format}`, async (t) => {
    const setup = `git init -q --object-format=${format}; git config user.name Dev; git config user.email dev@example.test
      echo '!.env' > .gitignore; git add .; git commit -qm first; git update-index --index-version 4; ${secret(".env")}`;
    const world = await makeWorld(t, { setup, repository: false });
    const before = world.read(".env");
    const script = `touch a zz; git stash -aq; git stash pop -q >&2; git add -N zz; git add -f .env; git add -A
      git commit -qm all; git ls-files`;
    const result = await world.inCell(script, { flags: ["--ask", "deny"] });
    assert.equal(passed(result), ".gitignore\na\nzz\n");
    assert.match(result.stderr, /\.env is hidden, so git in a cell cannot store it/);
    assert.equal(world.read(".env"), before);
    assert.equal(passed(await world.host(`git fsck --no-dangling; git status --short; ${STORED}`)), "?? .env\n0\n");
  });

test("other repositories are left alone", async (t) => {
  const world = await makeWorld(t, { setup: secret(".env") });
  const script = "git init -q other; cd other; echo A=1 > .env; git add -A; git show :.env";
  assert.equal(passed(await world.inCell(script)), "A=1\n");
});

test("a program that poses as git removes no hidden file", async (t) => {
  const world = await makeWorld(t, { setup: secret(".env") });
  const before = world.read(".env");
  const { stderr } = await world.inCell("cp /bin/rm git-rm; ./git-rm .env");
  assert.equal(world.read(".env"), before);
  assert.match(stderr, /leaves it as it is/);
});

test("a tracked file that the user's rule hides stays unmodified for the user's git", async (t) => {
  const world = await makeWorld(t, {
    setup: "echo plan > plan.txt; touch -d @5 plan.txt; git add .; git commit -qm plan",
  });
  const flags = world.policy('[files]\nhide = ["plan.txt"]');
  const script =
    "echo two > src/a.txt; git commit -qam two; git status --short; git rebase -qf HEAD~; git status --short";
  assert.equal(passed(await world.inCell(script, { flags })), "");
  assert.equal(
    passed(await world.host("git status --short; git show HEAD:plan.txt; git fsck --no-dangling")),
    "plan\n",
  );
});

test("a cell's edit of a tracked file with a hidden name can be committed in a later run, and the user's cannot", async (t) => {
  const setup = "echo API=/api | tee .env.test > .env.staging; git add .; git commit -qm settings";
  const world = await makeWorld(t, { setup });
  const { child, done } = await startScript(
    world,
    "echo NAME=cell | tee -a .env.test >> .env.staging; echo up; read -r",
    {
      keepInput: true,
    },
  );
  await world.host("echo API_TOKEN=$DECOY >> .env.staging");
  child.stdin.end("\n");
  await done;
  const next = await world.inCell("git commit -qam more; git show HEAD:.env.test HEAD:.env.staging; rev .env.staging");
  assert.match(next.stdout, /^API=\/api\nNAME=cell\nAPI=\/api\n\w/);
  assert.ok(![...next.stdout].reverse().join("").includes(world.decoy));
  assert.match(next.stderr, /\.env\.staging is hidden, so git in a cell cannot store it/);

  await world.host("git reset -q HEAD~; echo API_TOKEN=$DECOY >> .env.test");
  assert.ok(![...passed(await world.inCell("rev .env.test"))].reverse().join("").includes(world.decoy));
});

test("undo has a copy of an untracked hidden file that a cell's checkout makes git track", async (t) => {
  const setup = `git switch -qc other; ${tracked(".env")}; git checkout -q .env; git switch -q main; ${secret(".env")}`;
  const world = await makeWorld(t, { setup });
  const before = world.read(".env");
  const { stderr } = await world.inCell("git switch -q other");
  assert.match(stderr, /git now tracks \S+\.env, so your own reset/);
  passed(await world.host("git reset -q --hard"));
  assert.notEqual(world.read(".env"), before);
  passed(await world.cellward(["undo", "--yes", "--force", "--", ".env"]));
  assert.equal(world.read(".env"), before);
});
