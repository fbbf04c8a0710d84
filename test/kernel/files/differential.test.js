import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { AS_ORDINARY, scaled } from "../../support/combinations.js";
import { snapshot } from "../../support/tree-snapshot.js";
import { makeWorld, USERS } from "../../support/world.js";
import { PATHS } from "./write-paths.js";

const SEED = Number(process.env.SEED ?? 1);
const SEQUENCES = scaled(40, 100);
const CALLS = fs.readFileSync(new URL("calls.py", import.meta.url), "utf8");
const SETUP = `
  for index in $(seq 0 ${SEQUENCES - 1}); do echo $index/a/a $index/b; done | xargs mkdir -p
  python3 -c 'import os
for index in os.listdir():
    for name in ["c", "a/c"]: open(f"{index}/{name}", "w").write(name)
    os.symlink("a", f"{index}/l")
    os.link(f"{index}/c", f"{index}/b/b")'`;

// Few names, so that calls meet. Two are not UTF-8, and would decode to one string.
const name = fc.constantFrom("a", "a", "b", "c", "l", "\xfe", "\xff");
const path = fc
  .tuple(fc.array(name, { minLength: 1, maxLength: 2 }), fc.constantFrom(...Array(12).fill(""), "/", "/.", "/../c"))
  .map(([names, end]) => names.join("/") + end);
const mode = fc.constantFrom(0o777, 0o755, 0o755, 0o644, 0o600, 0o500, 0o444, 0o200);
const flags = fc
  .tuple(
    fc.constantFrom("WRONLY", "WRONLY", "RDWR", "RDONLY"),
    fc.subarray(["CREAT", "TRUNC", "APPEND"]),
    fc.constantFrom([], [], [], ["EXCL"], ["NOFOLLOW"], ["DIRECTORY"]),
  )
  .map((parts) => parts.flat());
const call = (kind, ...parts) => fc.tuple(fc.constant(kind), ...parts);
const write = call("write", path, flags, mode, fc.string({ maxLength: 6 }));
const rename = call("rename", path, path, fc.constantFrom(0, 0, 1, 2));
const anyCall = fc.oneof(
  ...[write, write, rename, rename],
  ...["rmdir", "unlink", "bind", "access"].map((kind) => call(kind, path)),
  ...["mkdir", "mkfifo", "chmod", "fchmod"].map((kind) => call(kind, path, mode)),
  ...["symlink", "unnamed", "mkdirat"].map((kind) => call(kind, path, path)),
  call("link", path, path, fc.boolean()),
  call("truncate", path, fc.nat(9)),
  call("utime", path, fc.boolean()),
  call("unpack", path, mode, fc.option(path)),
  call("umask", fc.constantFrom(0, 0o022, 0o077)),
);

const withoutClock = (tree) =>
  Object.fromEntries(Object.entries(tree).map(([at, entry]) => [at, { ...entry, time: entry.time === "9000000000" }]));

const withoutFolderTimes = (tree) =>
  Object.entries(tree).map(([at, entry]) => [at, entry.links ? entry : { ...entry, time: undefined }]);

const CASES = PATHS.flatMap((way, index) => (index === 0 ? USERS : AS_ORDINARY).map((user) => ({ user, ...way })));

for (const [number, { user, path: way, workspaceName }] of CASES.entries())
  test(`random calls act in a cell as outside, and undo takes them back, on ${way}, as ${user.name}`, async (t) => {
    const seed = SEED + number * 1000;
    const sequences = fc.sample(fc.array(anyCall, { minLength: 25, maxLength: 25 }), { seed, numRuns: SEQUENCES });
    const input = JSON.stringify(sequences);
    const [inside, outside] = await Promise.all(
      [0, 1].map(() => makeWorld(t, { user, setup: SETUP, repository: false, workspaceName })),
    );
    const start = snapshot(inside.workspace);
    // Root has no capabilities in a cell.
    const asInCell = user.name === "root" ? ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] : [];
    const expected = await outside.start([...asInCell, "python3", "-c", CALLS], { input }).done;
    const actual = await inside.cellward(["run", "--ask", "deny", "--", "python3", "-c", CALLS], { input });
    assert.deepEqual([expected.code, actual.code], [0, 0], expected.stderr + actual.stderr);

    const [wanted, got] = [expected, actual].map(({ stdout }) => JSON.parse(stdout));
    const differences = sequences.flatMap((sequence, index) => {
      const at = sequence.findIndex((_, step) => got[index][step] !== wanted[index][step]);
      const earlier = sequence.slice(0, at).filter((_, step) => wanted[index][step] === "ok");
      const story = `${JSON.stringify(sequence[at])} after ${JSON.stringify(earlier)}`;
      return at < 0 ? [] : [`${got[index][at]}, not ${wanted[index][at]}: ${story}`];
    });
    assert.equal(differences.length, 0, differences.slice(0, 8).join("\n"));
    assert.ok(new Set(wanted.flat()).size > 10, "the calls met few kinds of error");
    assert.deepEqual(withoutClock(snapshot(inside.workspace)), withoutClock(snapshot(outside.workspace)));

    // Unless it is root, the test had to unlock files to read them, which undo takes for a later edit.
    // A folder that was edited later keeps its time.
    const undone = await inside.cellward(["undo", "--yes", ...(process.getuid() === 0 ? [] : ["--force"])]);
    assert.equal(undone.code, 0, undone.stdout + undone.stderr);
    const [now, then] = [snapshot(inside.workspace), start].map(
      process.getuid() === 0 ? (tree) => tree : withoutFolderTimes,
    );
    assert.deepEqual(now, then);
  });
