// Undo's promise, under random interleavings of two runs, the user, undos, `kill -9` and full disks.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { SCALE, SEED } from "../fuzz/round.js";
import { scaled } from "../support/combinations.js";
import { CELLWARD, makeWorld, ROOT, USERS } from "../support/world.js";

const file = fc.constantFrom("a", "c", "d/b", "d/n", "n", "out/n");
const name = fc.oneof(file, fc.constantFrom("d", "out"));
const LARGE = "head -c 1200000 /dev/zero";

const fileScript = fc.oneof(
  file.map((at) => ({ script: `echo 'TEXT' > ${at}`, destroys: at })),
  file.map((at) => ({ script: `echo 'TEXT' >> ${at}` })),
  file.map((at) => ({ script: `{ echo 'TEXT'; ${LARGE}; } > ${at}`, destroys: at })),
  file.map((at) => ({ script: `echo 'TEXT' > ${at}.new && mv ${at}.new ${at}`, destroys: at })),
  name.map((at) => ({ script: `rm -rf ${at}`, destroys: at })),
  fc.tuple(name, name).map(([from, to]) => ({ script: `mv -T ${from} ${to}`, destroys: to })),
  fc.constant({ script: "mkdir -p out d" }),
);
const scripts = (...texts) => fc.constantFrom(...texts.map((script) => ({ script })));
const COMMIT = "git add -A; git commit -q --allow-empty -m 'TEXT'";
const usersGit = scripts(COMMIT, COMMIT, "git status", "git add -A", "git branch backup", "git gc -q --prune=now");
const runsGit = scripts(
  ...[
    COMMIT,
    COMMIT,
    COMMIT,
    "git add -A",
    "git status",
    "git reset -q --hard HEAD~",
    "git stash -uq",
    "git stash pop",
  ],
  ...["git checkout -qb side", "git checkout -q main", "git branch -D side", "git branch -m renamed", "git tag v1"],
  "git reflog expire --expire=now --all; git gc -q --prune=now",
);

const run = fc.constantFrom(0, 0, 1);
const runFault = fc.oneof(
  { weight: 14, arbitrary: fc.constant({}) },
  fc.constant({ fault: "fill" }),
  fc.nat(25).map((ms) => ({ fault: "kill", ms })),
);
const undoFault = fc.option(fc.tuple(fc.constantFrom("kill-before", "kill-after", "fill"), fc.nat(25)), {
  nil: undefined,
  freq: 3,
});
const byRun = fc
  .tuple(run, fc.oneof(fileScript, runsGit), runFault)
  .map(([run, { script }, fault]) => ({ by: "run", run, script, ...fault }));
const byUser = fc.oneof(fileScript, usersGit).map((event) => ({ by: "user", ...event }));
const byUndo = fc.record({
  by: fc.constant("undo"),
  run,
  options: fc.constantFrom([], [], [], ["--force"], ["--redo"]),
  paths: fc.oneof({ weight: 4, arbitrary: fc.constant([]) }, fc.tuple(name)),
  fault: undoFault,
});
const ending = run.map((run) => ({ by: "run", run }));

const some = (minLength, maxLength, ...weighted) =>
  fc.array(fc.oneof(...weighted.map(([weight, arbitrary]) => ({ weight, arbitrary }))), { minLength, maxLength });
const story = fc.record({
  twoDisks: fc.boolean(),
  events: fc
    .tuple(
      some(10, 18, [12, byRun], [5, byUser], [1, byUndo]),
      some(4, 8, [2, ending], [2, byUser], [1, byRun], [4, byUndo]),
    )
    .map((parts) => parts.flat()),
});

test("the user's content and commits survive, and the repository stays sound", async (t) => {
  const unshare = process.getuid() === 0 ? ["unshare", "-m"] : ["unshare", "-rm"];
  for (const one of fc.sample(story, { seed: SEED, numRuns: scaled(1, 4) * SCALE }))
    await t.test("a story", async (t) => {
      const world = await makeWorld(t, { user: USERS.at(-1), repository: false });
      const player = [process.execPath, path.join(ROOT, "test/support/undo-story.js")];
      const told = JSON.stringify({ ...one, cellward: CELLWARD });
      const { code, stdout, stderr } = await world.start([...unshare, "timeout", "200", ...player, told]).done;
      assert.equal(code, 0, `${stdout}\n${stderr}`);
    });
});
