// What a run's journal keeps when space is short, and for how long.
import assert from "node:assert/strict";
import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { test } from "node:test";
import { pruneJournals, pruneJournalsBriefly } from "../../../../dist/broker/monitor/journal/retention.js";
import { makeTree } from "../../../support/journaled-tree.js";
import { until } from "../../../support/world.js";

const [KiB, MiB] = [1 << 10, 1 << 20];
const ELSEWHERE = { stateIn: "/dev/shm" };
const fill = (bytes, ...names) => names.map((name) => `head -c ${bytes} /dev/urandom > ${name}`).join("; ");

function treeFor(t, setup, options) {
  const tree = makeTree(setup, options);
  t.after(tree.remove);
  return tree;
}

const reasons = (tree, { left }) =>
  left.map(({ path, reason }) => `${path.slice(tree.workspace.length + 1)}: ${reason}`).sort();
const keptBytes = ({ folder }) =>
  fs
    .readdirSync(folder)
    .filter((name) => /^\d+$/.test(name))
    .reduce((sum, name) => sum + fs.statSync(`${folder}/${name}`).blocks * 512, 0);

function withFile(run, tree, name, use) {
  const file = run.disk.hold(`${tree.workspace}/${name}`);
  try {
    return use(file);
  } finally {
    file[Symbol.dispose]();
  }
}
const whyCannotKeep = (run, tree, name, from) =>
  withFile(run, tree, name, (file) => run.journal.whyCannotKeep({ file, from }));

test("a removal that is kept by a link takes nothing from the limit", (t) => {
  const tree = treeFor(t, `${fill(2 * MiB, "big", "large")}; echo one > a`);
  const sums = tree.host("cksum *");
  const run = tree.begin({ maxBytes: 8 * KiB });
  assert.equal(whyCannotKeep(run, tree, "big", "unlinking"), undefined);
  run.apply("remove", "big");
  run.apply("replace", "large");
  run.apply("write", "a");
  assert.equal(run.close().lost, 0);
  assert.deepEqual(run.undo().left, []);
  assert.equal(tree.host("cksum *"), sums);
});

test("what cannot be kept is changed only with leave, once, and undo keeps what the run made of it", (t) => {
  const tree = treeFor(t, fill(8 * KiB, "big", "large"), ELSEWHERE);
  const run = tree.begin({ maxBytes: 4 * KiB });
  for (const from of ["overwriting", "unlinking"]) assert.match(whyCannotKeep(run, tree, "big", from), /max_size/);
  for (const kind of ["write", "remove", "replace"]) assert.throws(() => run.apply(kind, "big"), { code: "EDQUOT" });
  assert.equal(tree.host("stat -c %s big"), "8192\n");
  withFile(run, tree, "big", (file) => run.journal.allowLoss(file));
  run.apply("replace", "big");
  assert.throws(() => run.apply("write", "large"), { code: "EDQUOT" });
  assert.equal(run.close().lost, 1);
  assert.deepEqual(reasons(tree, run.undo()), ["big: its earlier content was not kept"]);
  assert.equal(tree.host("cat big"), "fresh");
});

test("dependencies and ignored build output give way to source files", (t) => {
  const files = ["node_modules/a", "dist/a", "pkg/target/a", "src/a", "src/b"];
  const setup = `printf 'dist/\\r\\n' > .gitignore; mkdir -p node_modules dist src pkg/target; echo /target > pkg/.gitignore`;
  const tree = treeFor(t, `${setup}; ${fill(8 * KiB, ...files)}; sleep 0.02`, ELSEWHERE);
  const sums = tree.host("cksum src/*");
  const run = tree.run(
    files.map((name) => ["remove", name]),
    { maxBytes: 16 * KiB },
  );
  assert.equal(run.changes.lost, 3);
  assert.equal(keptBytes(run), 16 * KiB);
  assert.deepEqual(
    reasons(tree, run.undo()),
    files
      .slice(0, 3)
      .map((name) => `${name}: its earlier content was not kept`)
      .sort(),
  );
  assert.equal(tree.host("cksum src/*"), sums);
});

/** The run makes a file in an ignored build folder, the user appends to it, and the run removes it. */
function editAndRemove(tree, run, name, script) {
  run.apply("create", `build/${name}`, "");
  tree.tick();
  tree.host(`${script} >> build/${name}`);
  run.apply("remove", `build/${name}`);
}
const WITH_BUILD = `echo build > .gitignore; mkdir build; ${fill(32 * KiB, "build/old")}; sleep 0.02`;

test("the user's edit of a small file in build output is kept when the run removes the file", (t) => {
  const tree = treeFor(t, WITH_BUILD);
  const run = tree.begin();
  editAndRemove(tree, run, "notes", "echo mine");
  editAndRemove(tree, run, "large", "head -c 2M /dev/zero");
  run.apply("mkdir", "build/node_modules");
  editAndRemove(tree, run, "node_modules/a", "head -c 1M /dev/zero");
  run.close();
  const { setAside } = run.undo();
  const [, number] = /^(\d+)\t.*\/build\/notes\t/m.exec(fs.readFileSync(`${setAside}/index`, "utf8"));
  assert.equal(fs.readFileSync(`${setAside}/${number}`, "utf8"), "mine\n");
  assert.ok(keptBytes(run) < MiB);
});

test("such edits give way to build output from before the run", (t) => {
  const tree = treeFor(t, WITH_BUILD);
  const sum = tree.host("cksum build/old");
  const run = tree.begin({ maxBytes: 32 * KiB });
  for (const name of ["a", "b", "c"]) editAndRemove(tree, run, name, "echo mine");
  run.apply("write", "build/old");
  editAndRemove(tree, run, "d", "echo mine");
  assert.equal(run.close().lost, 0);
  assert.deepEqual(run.undo().left, []);
  assert.equal(tree.host("cksum build/old"), sum);
});

test("a run cannot pass other files off as build output", (t) => {
  const setup = `mkdir -p data build dist sub/out node_modules; printf 'data\\ndist/*\\n!dist/a\\n' > .gitignore`;
  const names = ["data/a", "build/a", "dist/a", "sub/out/a"];
  const tree = treeFor(t, `${setup}; ${fill(8 * KiB, ...names, "moved")}; sleep 0.02`);
  const run = tree.begin({ maxBytes: 4 * KiB });
  run.apply("create", "sub/.gitignore", "out\n");
  run.apply("rename", "moved", "node_modules/moved");
  for (const name of [...names, "node_modules/moved"]) assert.ok(whyCannotKeep(run, tree, name, "overwriting"), name);
  run.close();
});

for (const options of [{}, ELSEWHERE])
  test(`a copy keeps a file's holes, with the journal in ${options.stateIn ?? "/var/tmp"}`, (t) => {
    const tree = treeFor(t, "echo start > a; truncate -s 3G a; echo middle >> a; truncate -s 5G a; cp a b", options);
    const shape = () =>
      tree.host("for f in a b; do stat -c %s $f; head -c 6 $f; tail -c +3221225473 $f | head -c 7; done");
    const before = shape();
    const run = tree.run(
      [
        ["write", "a"],
        ["remove", "b"],
      ],
      { maxBytes: MiB },
    );
    assert.ok(keptBytes(run) < MiB);
    assert.deepEqual(run.undo().left, []);
    assert.equal(shape(), before);
    assert.ok(Number(tree.host("du -kc a b | tail -1 | cut -f1")) < KiB);
  });

test("a large file is copied in turns, even if it is moved meanwhile", async (t) => {
  const tree = treeFor(t, fill(16 * MiB, "big"), ELSEWHERE);
  const sum = tree.host("cksum big");
  const run = tree.begin();
  const file = run.disk.hold(`${tree.workspace}/big`);
  let isCopied = false;
  const copying = run.journal.waitFor([{ file, from: "overwriting" }]).then(() => (isCopied = true));
  await new Promise(setImmediate);
  run.apply("rename", "big", "moved");
  assert.equal(isCopied, false);
  await copying;
  file[Symbol.dispose]();
  run.apply("write", "moved");
  run.close();
  assert.deepEqual(run.undo().left, []);
  assert.equal(tree.host("cksum big"), sum);
});

test("a file that one command rewrites again and again costs a bounded number of copies", (t) => {
  const tree = treeFor(t, "echo one > a");
  const run = tree.begin();
  for (let round = 0; round < 14; round++) {
    run.apply("write", "a");
    tree.tick();
    fs.writeFileSync(`${tree.workspace}/a`, Buffer.alloc(8 * MiB, 1));
  }
  run.close();
  assert.ok(keptBytes(run) <= 80 * MiB);
});

const LONG = { keepRuns: 100, keepMs: 1e9, keepBytes: 1e9 };
async function pruned(tree, settings, workspace = tree.workspace) {
  const folder = `${tree.state}/journals`;
  await Promise.all([1, 2, 3].map(() => pruneJournals(folder, workspace, { ...LONG, ...settings })));
  return fs.readdirSync(folder).filter((id) => fs.existsSync(`${folder}/${id}/entries`));
}

test("retention goes by number, size and age, and spares a young journal and one in use", async (t) => {
  const tree = treeFor(t, fill(MiB, "a", "b", "c", "d", "e"));
  const live = tree.begin();
  live.apply("create", "live");
  const runs = [..."abcde"].map((name) => tree.run([["remove", name]], LONG));
  assert.equal((await pruned(tree, { keepBytes: 0 })).length, 6);
  for (const [index, { folder }] of runs.entries())
    fs.utimesSync(`${folder}/entries`, 1, new Date(Date.now() - 2 * 86_400_000 + index * 1000));
  assert.deepEqual(await pruned(tree, { keepRuns: 5 }), ["run0", "run2", "run3", "run4", "run5"]);
  assert.deepEqual(await pruned(tree, { keepBytes: 2.5 * MiB }), ["run0", "run4", "run5"]);
  assert.deepEqual(await pruned(tree, { keepMs: -1e6 }), ["run0"]);
  live.close();
});

test("a journal goes although another process adds a file to it meanwhile", async (t) => {
  const tree = treeFor(t);
  const { folder } = tree.run([["create", "a"]]);
  // The removal has listed the folder by the time that its first file is gone.
  for (let index = 0; index < 500; index++) fs.writeFileSync(`${folder}/${index}`, "");
  const watcher = fs.watch(folder, (_, name) => {
    if (!/^\d+$/.test(name)) return;
    watcher.close();
    if (fs.existsSync(folder)) fs.writeFileSync(`${folder}/size`, "");
  });
  await pruned(tree, { keepMs: -1e6 });
  assert.equal(fs.existsSync(folder), false);
});

test("another workspace's settings remove a journal only once its own time is over", async (t) => {
  const tree = treeFor(t);
  const [old] = ["a", "b"].map((name) => tree.run([["create", name]]));
  await new Promise((resolve) => setTimeout(resolve, 50));
  const strict = { keepRuns: 0, keepBytes: 0, keepMs: 0 };
  assert.deepEqual(await pruned(tree, strict, "/elsewhere"), ["run0", "run1"]);
  fs.utimesSync(`${old.folder}/entries`, 1, new Date(Date.now() - 2 * 86_400_000));
  assert.deepEqual(await pruned(tree, {}, "/elsewhere"), ["run1"]);
});

function spyOnSpawn(t) {
  const spy = t.mock.method(childProcess, "spawn");
  syncBuiltinESMExports();
  t.after(() => {
    spy.mock.restore();
    syncBuiltinESMExports();
  });
  return spy;
}

test("very many journals are not all read at the end of each run", async (t) => {
  const tree = treeFor(t);
  const folder = `${tree.state}/journals`;
  const expire = (name) => fs.utimesSync(`${folder}/${name}`, 1, 1);
  for (let index = 0; index < 210; index++) fs.mkdirSync(`${folder}/${index}`, { recursive: true });
  const starts = spyOnSpawn(t);
  const endRun = async () => {
    await pruneJournalsBriefly(folder, tree.workspace, LONG);
    await until(() => starts.mock.calls.every(({ result }) => result.exitCode === 0), "the housekeeper");
  };
  for (const name of ["0", "1"]) {
    expire(name);
    await endRun();
  }
  assert.deepEqual([fs.existsSync(`${folder}/0`), fs.existsSync(`${folder}/1`)], [false, true]);
  fs.utimesSync(`${folder}.pruned`, 1, 1);
  await endRun();
  assert.equal(fs.existsSync(`${folder}/1`), false);
});

test("a run removes a small journal itself, and leaves a large one to the housekeeper", async (t) => {
  const tree = treeFor(t);
  const folder = `${tree.state}/journals`;
  const starts = spyOnSpawn(t);
  for (const [files, bytes, housekeepers] of [
    [3, 1, 0],
    [300, 1, 1],
    [1, 9 * MiB, 2],
  ]) {
    fs.mkdirSync(`${folder}/old/tree`, { recursive: true });
    for (let index = 0; index < files; index++) fs.writeFileSync(`${folder}/old/tree/${index}`, Buffer.alloc(bytes, 1));
    fs.utimesSync(`${folder}/old`, 1, 1);
    await pruneJournalsBriefly(folder, tree.workspace, LONG);
    assert.equal(starts.mock.callCount(), housekeepers);
    await until(() => !fs.existsSync(`${folder}/old`), "the removal");
  }
});
