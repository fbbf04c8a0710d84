import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { scaled } from "../support/combinations.js";
import { COMMAND, startScript } from "../support/daemon.js";
import { makeWorld } from "../support/world.js";
import { passed } from "./egress/servers.js";

const diff = async (world, ...args) => passed(await world.cellward(["diff", ...args]));
const withoutHashes = (text) => text.replace(/\b[0-9a-f]{7}\b/g, "HASH");

test("the work comes first, then the commits, and the rest is folded", async (t) => {
  const world = await makeWorld(t, { setup: "echo build > .gitignore; git add .; git commit -qm ignore; sleep 0.1" });
  passed(
    await world.inCell(`echo two > src/a.txt; git commit -qam 'Say two'; git config user.name Other
      mkdir -p build node_modules/x; touch build/a.o node_modules/x/{1,2}.js; mv README.md node_modules`),
  );
  const [work, rest] = withoutHashes(await diff(world)).split(/^(?=git )/m);
  assert.match(work, /^modified +\.git\/config\n[^]*\+\tname = Other\n/);
  assert.match(work, /renamed +README\.md -> node_modules\/README\.md\nmodified +src\/a\.txt\n.*\n-hello\n\+two\n$/);
  assert.match(rest, /^git +main is HASH +\(was HASH\)\n +new +HASH Say two\nfolded +\.git\/ .*\n/);
  assert.match(rest, /\nfolded +build\/ +\(2 added\)\nfolded +node_modules\/ +\(4 added\)\n$/);

  assert.match(await diff(world, "--stat"), /src\/a\.txt +\+1 -1\n[^]*total +2 modified, 1 renamed +\+2 -2\n$/);
  assert.match(await diff(world, "--names"), /node_modules\/x\/2\.js/);
  assert.equal(await diff(world, "--", "build"), "added     build/\nadded     build/a.o\n");
  assert.match(passed(await world.cellward(["diff", "--", "a.txt"], { cwd: world.path("src") })), /^modified +src/);
});

test("a branch that lost a commit says so, and a subject stays text", async (t) => {
  const world = await makeWorld(t, { setup: "git commit -qm second --allow-empty" });
  passed(
    await world.inCell(String.raw`git reset -q HEAD~; git switch -qc topic; git commit -qm $'a\e[2Jb' --allow-empty`),
  );
  const text = withoutHashes(await diff(world));
  assert.match(text, /main is HASH .*\n +gone HASH second\n/);
  assert.match(text, /topic is HASH +\(new\)\n +new +HASH a\\x1b\[2Jb\n/);
  assert.match(text, /HEAD is topic +\(was main\)/);
});

test("a live run can be reviewed", async (t) => {
  const world = await makeWorld(t);
  await startScript(world, "echo two > src/a.txt; echo up; read -r", { keepInput: true });
  assert.equal(await diff(world), "modified  src/a.txt\n@@ -1,1 +1,1 @@\n-hello\n+two\n");
});

test("a terminal gets colour and the pager, and none of a file's escapes", async (t) => {
  const world = await makeWorld(t);
  await world.inCell(String.raw`printf 'a\033]52;c;eA==\007\n' > src/a.txt`);
  for (const flag of ["", "--patch"]) {
    const env = { TERM: "xterm-256color", PAGER: "sed s/^/paged:/" };
    const text = passed(await world.host(`script -qec '${COMMAND} diff ${flag}' /dev/null`, { env }));
    assert.ok(text.includes("paged:\x1b[32m+a\\x1b]52;c;eA==\\x07\x1b[m"), text);
  }
  const plain = await world.host(`script -qec '${COMMAND} diff' /dev/null`, { env: { NO_COLOR: "1", PAGER: "" } });
  assert.match(passed(plain), /^modified/);
});

/** As git sees a tree: names, modes and contents. */
const TREE = "rm -rf ../index; export GIT_INDEX_FILE=../index; git add -A; git ls-files -s";

async function assertPatchApplies(t, setup, script) {
  const world = await makeWorld(t, { setup: `${setup}; cp -a . ../copy` });
  const before = passed(await world.host(TREE));
  await world.inCell(`set +e; ${script}`);
  const after = passed(await world.host(TREE));
  const inCopy = (command) => world.host(`cd ../copy; ${command} ../work.patch; ${TREE}`);
  passed(await world.host(`${COMMAND} diff --patch > ../work.patch`));
  assert.equal(passed(await inCopy("git apply --allow-empty")), after, `${script}\n${world.read("../work.patch")}`);
  return { before, inCopy };
}

test("git applies the patch, and takes it back", async (t) => {
  const setup = String.raw`mkdir -p old/deep; seq 9 | tee old/{a,b} old/deep/c moved mode gone > kind; ln -s a link
    head -c 3000 /dev/urandom > binary; printf 'a\r\nb' > crlf; touch empty; printf '\351\n' > latin`;
  const script = String.raw`mv old new; echo 10 >> new/a; mv moved 'sp ace'; chmod +x mode; rm gone empty kind; ln -s b kind
    ln -sf c link; head -c 5000 /dev/urandom > binary; printf 'a\r\nc' > crlf; touch blank; printf '\352\n' >> latin
    echo odd > $'tab\t"quote"\\\303\251\377'; seq 400000 > large; git add crlf; git commit -qm one`;
  const { before, inCopy } = await assertPatchApplies(t, setup, script);
  assert.equal(passed(await inCopy("git apply --reverse")), before);
});

test("an edit that keeps a backup is shown as an edit and a new file", async (t) => {
  const world = await makeWorld(t, { setup: "seq 3 > s" });
  passed(await world.inCell("sed -i.bak s/2/x/ s"));
  const edit = "modified  s\n@@ -1,3 +1,3 @@\n 1\n-2\n+x\n 3\n";
  assert.equal(await diff(world), `${edit}added     s.bak\n@@ -0,0 +1,3 @@\n+1\n+2\n+3\n`);
  passed(await world.host("rm s.bak"));
  assert.equal(await diff(world), "modified  s\n  its earlier content was not kept\n");
});

test("the backup of a hidden file is not shown", async (t) => {
  const world = await makeWorld(t, { setup: "echo API_KEY=$DECOY > later" });
  passed(await world.inCell("mv later backup; echo x > later; echo shown > other"));
  passed(await world.host("mkdir -p ~/.config/cellward"));
  world.write("../.config/cellward/policy.toml", 'version = 1\n[files]\nhide = ["./later"]\n');
  const text = await diff(world);
  assert.match(text, /added +backup\n +a hidden file[^]*\+shown/);
  assert.ok(!text.includes(world.decoy));
});

test("git takes back a patch in which a renamed file's name is used again", async (t) => {
  const setup = "mkdir d; for n in s t t.bak log log.1 kind d/a x y; do { echo $n; seq 20; } > $n; done; ln -s s link";
  const script = `sed -i.bak s/5/x/ s t; mv log.1 log.2; mv log log.1; echo new > log; mv kind kind.old; ln -s s kind
    mv d e; mkdir d; echo new > d/a; mv link link.old; ln -s t link; mv x z; mv y x; mv z y`;
  const { before, inCopy } = await assertPatchApplies(t, setup, script);
  assert.equal(passed(await inCopy("git apply --reverse")), before);
});

test("the patch of any series of changes gives the same tree, in both directions", async (t) => {
  const name = fc.constantFrom("a", "b", "d", "d/a", "d/e", "d/e/a", "f", "f/a");
  const step = fc.oneof(
    fc.tuple(fc.constantFrom("mv -T", "cp -rT", "ln -sfT"), name, name).map((words) => words.join(" ")),
    fc
      .tuple(fc.constantFrom("rm -r", "mkdir -p", "chmod +x", "echo x >>", ": >"), name)
      .map((words) => words.join(" ")),
  );
  const setup = "mkdir -p d/e; for n in a b d/a d/e/a; do echo $n > $n; done";
  const applies = async (steps) => {
    const { before, inCopy } = await assertPatchApplies(t, setup, steps.join("; "));
    assert.equal(passed(await inCopy("git apply --allow-empty --reverse")), before);
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 14 }), applies), {
    seed: 15,
    numRuns: scaled(2, 6),
  });
});

test("no form of the diff has a secret, and the patch names what it leaves out", async (t) => {
  const world = await makeWorld(t);
  await world.inCell("echo API_KEY= > .env; mkdir node_modules; touch node_modules/a");
  await world.host("echo API_KEY=$DECOY > .env");
  for (const flags of [[], ["--stat"], ["--patch"]]) assert.ok(!(await diff(world, ...flags)).includes(world.decoy));
  const { stderr } = await world.cellward(["diff", "--patch"]);
  assert.match(stderr, /not in the patch:\n +\.env: it is hidden\n +node_modules\/\n/);
});
