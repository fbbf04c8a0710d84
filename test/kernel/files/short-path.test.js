// The promises that the short path for ordinary files has to keep.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { describe, test } from "node:test";
import { AS_ORDINARY } from "../../support/combinations.js";
import { session } from "../../support/session.js";
import { snapshot } from "../../support/tree-snapshot.js";
import { makeWorld, until } from "../../support/world.js";
import { PATHS } from "./write-paths.js";

const python = (program) => `python3 -c '${program}'`;
const modeOf = (world, name) => fs.statSync(world.path(name)).mode & 0o7777;

describe("the short path", { concurrency: 2 }, () => {
  test("leaves the same log and the same changes as the full one", async (t) => {
    const work = `mkdir out; tar -xf files.tar -C out; mv out/src/a.txt out/b; chmod +x out/b; rm README.md; rmdir out/src`;
    const results = [];
    for (const { workspaceName } of PATHS) {
      const world = await makeWorld(t, {
        workspaceName,
        setup: "tar -cf files.tar --mode 700 src",
      });
      assert.equal((await world.inCell(work)).code, 0);
      const events = (await world.log()).filter(({ subject }) => subject?.kind === "file");
      const told = JSON.stringify(events.map(({ outcome, subject, rule }) => [outcome, subject, rule]));
      const diff = (await world.cellward(["diff"])).stdout;
      results.push([told.replaceAll(world.workspace, "WORKSPACE"), diff]);
      assert.ok(events.some(({ rule }) => rule.name === "open-for-writing") && diff.includes("README.md"), told);
    }
    assert.deepEqual(results[0], results[1]);
  });

  for (const user of AS_ORDINARY)
    test(`can be undone after the monitor is killed in the middle of it, as ${user.name}`, async (t) => {
      const setup = "mkdir old; for i in $(seq 600); do echo $i > old/$i; done";
      const world = await makeWorld(t, { user, setup, repository: false });
      const start = snapshot(world.workspace);
      const program = python(`
import os
for i in range(1, 601):
    os.mkdir(f"new{i}"); os.close(os.open(f"new{i}/file", os.O_CREAT | os.O_WRONLY))
    os.rename(f"old/{i}", f"new{i}/moved") if i % 2 else os.unlink(f"old/{i}")
input()`);
      const run = world.startCellward(["run", "--", "sh", "-c", program], { keepInput: true });
      await until(() => world.exists("new100"));
      run.child.kill("SIGKILL");
      await run.done;
      const undone = await world.cellward(["undo", "--yes"]);
      assert.equal(undone.code, 0, undone.stdout + undone.stderr);
      assert.deepEqual(snapshot(world.workspace), start);
    });

  test("follows a link, a reload and a move by the host, in a folder that it has just used", async (t) => {
    const { world, shell, save, end } = await session(t, "", { setup: "mkdir a b c ~/outside" });
    const create = (name) => shell(`touch ${name} 2> /dev/null && echo made || echo refused`);
    assert.equal(await create("a/first"), "made");
    await world.host("ln -s a .vscode");
    await until(async () => (await create(`a/${randomUUID()}.json`)) === "refused", "the link to be noticed");
    assert.equal(await create("b/first"), "made");
    await save('[files]\nreadonly = ["b/**"]');
    assert.equal(await create("b/second"), "refused");
    assert.equal(await create("c/first"), "made");
    await world.host("mv c ~/outside/c; ln -s ~/outside/c c");
    assert.equal(await create("c/second"), "refused");
    await end();
    assert.ok(!world.exists("b/second") && !world.exists("../outside/c/second"));
  });

  test("applies the umask that another thread has just set", async (t) => {
    const world = await makeWorld(t);
    const program = python(`
import os, threading
for mask in [0o022, 0o077, 0o002]:
    setter = threading.Thread(target=os.umask, args=[mask]); setter.start(); setter.join()
    os.close(os.open(f"{mask:o}", os.O_CREAT | os.O_WRONLY, 0o666))`);
    assert.equal((await world.inCell(program)).code, 0);
    assert.deepEqual(
      ["22", "77", "2"].map((name) => modeOf(world, name)),
      [0o644, 0o600, 0o664],
    );
  });

  test("changes an open file's mode, but gives no setuid bit and reaches no other file", async (t) => {
    const world = await makeWorld(t, { setup: "echo other > 'gone (deleted)'; chmod 644 gone*" });
    const program = python(`
import os
kept, gone = (os.open(name, os.O_CREAT | os.O_WRONLY) for name in ["kept", "gone"])
os.link("gone", "second"); os.unlink("gone")
os.fchmod(kept, 0o750); os.fchmod(gone, 0o700)
try: os.fchmod(kept, 0o4750)
except PermissionError: print("refused")`);
    assert.equal((await world.inCell(program)).stdout, "refused\n");
    assert.deepEqual(
      ["kept", "second", "gone (deleted)"].map((name) => modeOf(world, name)),
      [0o750, 0o700, 0o644],
    );
    assert.doesNotMatch((await world.cellward(["diff"])).stdout, /deleted\)/);
  });
});
