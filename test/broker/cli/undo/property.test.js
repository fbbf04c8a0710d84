import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { JournalFile } from "../../../../dist/broker/monitor/journal/journal-file.js";
import { History } from "../../../../dist/broker/cli/undo/history.js";
import { scaled } from "../../../support/combinations.js";
import { makeTree, TWO_NAMES } from "../../../support/journaled-tree.js";
import { snapshot } from "../../../support/tree-snapshot.js";

const RUNS = Number(process.env.PROPERTY_RUNS ?? scaled(7, 25));
const START = String.raw`
  mkdir -p a/a a/b b/c; for f in c a/c a/a/a b/a b/c/a $'\xff'; do echo "first $f" > "$f"; done
  ln a/c b/b; ln a/c a/a/unmet; ln c a/b/a; ln -s ../c a/a/b; mkfifo a/a/c; chmod 444 b/a; chmod 555 b/c`;

const name = fc.array(fc.constantFrom("a", "b", "c", "a", "b", "\xff"), { minLength: 1, maxLength: 3 });
const path = name.map((names) => names.join("/"));
const step = fc.oneof(
  fc.tuple(fc.constantFrom("create", "mkdir", "mkfifo", "symlink", "write", "replace", "touch"), path),
  fc.tuple(fc.constant("remove"), path),
  fc.tuple(fc.constantFrom(...TWO_NAMES), path, path),
  fc.tuple(fc.constantFrom("rename", "exchange"), path, path),
  fc.tuple(fc.constant("chmod"), path, fc.constantFrom(0o755, 0o700, 0o777, 0o555, 0o200, 0o755)),
);
const steps = fc.array(step, { minLength: 1, maxLength: 120, size: "max" });

/** Most random steps fail with an errno, which the journal must tolerate. */
function applyAll(run, sequence) {
  for (const one of sequence) {
    try {
      run.apply(...one);
    } catch (error) {
      if (error.errno === undefined && !/folder is gone/.test(error.message)) throw error;
    }
  }
}

function play(tree, sequence) {
  const run = tree.begin();
  applyAll(run, sequence);
  run.close();
  return run;
}

function check(arbitraries, options, body) {
  const property = fc.property(...arbitraries, (...values) => {
    const tree = makeTree(START, options);
    try {
      body(tree, ...values);
    } finally {
      tree.remove();
    }
  });
  fc.assert(property, {
    seed: Number(process.env.PROPERTY_SEED ?? 1),
    numRuns: RUNS,
    interruptAfterTimeLimit: 120_000,
  });
}

function undoAll(run) {
  if (fs.existsSync(run.folder)) assert.deepEqual(run.undo().left, []);
}

const withoutFolderTimes = (entries) =>
  Object.entries(entries).map(([path, entry]) => [path, entry.links ? entry : entry.mode]);

for (const stateIn of ["/var/tmp", "/dev/shm"])
  test(`undo after any sequence gives back the starting tree, with the journal in ${stateIn}`, () =>
    check([steps], { stateIn }, (tree, sequence) => {
      const start = snapshot(tree.workspace);
      undoAll(play(tree, sequence));
      assert.deepEqual(snapshot(tree.workspace), start);
    }));

test("two runs are undone, the later one first", () =>
  check([steps, steps], {}, (tree, first, second) => {
    const start = snapshot(tree.workspace);
    // Undo cannot look for a file's other names in a folder that an earlier run left unreadable.
    const readable = first.filter(([, , mode]) => mode !== 0o200);
    for (const run of [play(tree, readable), play(tree, second)].reverse()) undoAll(run);
    assert.deepEqual(withoutFolderTimes(snapshot(tree.workspace)), withoutFolderTimes(start));
  }));

test("an undo that died just before or after any of its steps is finished by the next", () =>
  check([steps, fc.nat(8), fc.boolean()], {}, (tree, sequence, survives, acted) => {
    const start = snapshot(tree.workspace);
    const run = play(tree, sequence);
    const { step } = JournalFile.prototype;
    JournalFile.prototype.step = function (entry, inode, act, notes) {
      if (survives-- > 0) return step.call(this, entry, inode, act, notes);
      step.call(this, entry, inode, acted ? act : () => {}, notes);
      throw new RangeError("died");
    };
    try {
      undoAll(run);
    } catch (error) {
      assert.equal(error.message, "died");
    } finally {
      JournalFile.prototype.step = step;
    }
    undoAll(run);
    assert.deepEqual(withoutFolderTimes(snapshot(tree.workspace)), withoutFolderTimes(start));
  }));

function pointsIn({ folder }) {
  const history = History.read(folder);
  history?.[Symbol.dispose]();
  return history?.points.length ?? 0;
}

// Undo cannot look for a file's other names in a folder that an earlier command left unreadable.
const command = fc
  .array(step, { minLength: 1, maxLength: 30, size: "max" })
  .map((sequence) => sequence.filter(([, , mode]) => mode !== 0o200));
for (const stateIn of ["/var/tmp", "/dev/shm"])
  test(`undo goes back to before any command or undo, in any order, with the journal in ${stateIn}`, () =>
    check(
      [fc.array(command, { minLength: 2, maxLength: 4 }), fc.array(fc.nat(), { minLength: 2, maxLength: 5 })],
      { stateIn },
      (tree, commands, choices) => {
        const state = () => withoutFolderTimes(snapshot(tree.workspace));
        const before = [];
        const run = tree.begin();
        for (const [index, sequence] of commands.entries()) {
          before[pointsIn(run)] = state();
          run.journal.beginCommand(`command ${index}`);
          applyAll(
            run,
            sequence.map((one) => (one[0] === "write" ? [...one, `text ${index}`] : one)),
          );
        }
        run.close();
        for (const choice of pointsIn(run) > 0 ? choices : []) {
          const points = pointsIn(run);
          before[points] = state();
          assert.deepEqual(run.undo(false, { before: 1 + (choice % points) }).left, []);
          assert.deepEqual(state(), before[choice % points]);
        }
      },
    ));

test("undoing some paths and then the rest gives back the starting tree", () =>
  check([steps, fc.array(path, { minLength: 1, maxLength: 3 })], {}, (tree, sequence, paths) => {
    const start = snapshot(tree.workspace);
    const run = play(tree, sequence);
    for (const one of pointsIn(run) > 0 ? paths : []) run.undo(false, { paths: [`${tree.workspace}/${one}`] });
    undoAll(run);
    assert.deepEqual(withoutFolderTimes(snapshot(tree.workspace)), withoutFolderTimes(start));
  }));
