import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { casesOf, variant } from "../../support/combinations.js";
import { answering } from "../../support/questions.js";
import { makeWorld, until, USERS } from "../../support/world.js";

const [OLD, NEW] = [".vscode/old.json", ".vscode/new.json"];
const setup = `mkdir .vscode; echo old > ${OLD}`;
const start = (world, script) =>
  world.startCellward(["run", "--ask", "wait", "--", "bash", "-c", script], { keepInput: true });
const listing = (world) => fs.readdirSync(world.path(".vscode"));

describe("a staged write", { concurrency: 2 }, () => {
  for (const user of USERS)
    test(`is read back in the cell, and is out of the host's sight until the yes, as ${user.name}`, async (t) => {
      const world = await makeWorld(t, { user, setup });
      const script = `exec 3>> ${OLD} 4> ${NEW}; echo MARK >&3; echo MARK >&4; cat ${OLD} ${NEW}; read; exec 3>&- 4>&-`;
      const run = start(world, script);
      await until(() => run.output.stdout === "old\nMARK\nMARK\n", "the cell to read its writes");
      const onHost = "git add -A; git ls-files .vscode; grep -r MARK .vscode";
      assert.equal((await world.host(onHost)).stdout, `${OLD}\n`);
      run.child.stdin.end("\n");
      const { id, detail } = await world.pendingApproval();
      assert.equal(detail.match(/^\+MARK$/gm).length, 2);
      assert.deepEqual([listing(world), world.read(OLD)], [["old.json"], "old\n"]);
      await world.cellward(["approvals", "approve", id]);
      assert.equal((await run.done).code, 0);
      assert.deepEqual([OLD, NEW].map(world.read), ["old\nMARK\n", "MARK\n"]);
    });

  const WRITERS = {
    "a shell": `echo new > ${OLD}; echo new > ${NEW}`,
    Node: `node -e 'fs.writeFileSync("${OLD}", "new")' && echo SUCCEEDED`,
    "cp, through a temporary file": variant(`cp README.md ${OLD}.tmp; mv ${OLD}.tmp ${OLD} && echo SUCCEEDED`),
    "a temporary file that is left over": variant(`echo new > ${NEW}.tmp`),
    "a program that removes": `python3 -c 'import os; os.remove("${OLD}")' && echo SUCCEEDED`,
  };
  for (const [name, script, user] of casesOf(WRITERS))
    test(`that is refused never lands and never looks like success, for ${name}`, async (t) => {
      const world = await makeWorld(t, { user, setup });
      for (const { code, stdout, stderr } of [await answering(world, script, "deny"), await world.inCell(script)]) {
        assert.notEqual(code, 0);
        assert.equal(stdout, "");
        assert.match(stderr, /cellward: refused to \w+ .*\.vscode/);
        assert.deepEqual([listing(world), world.read(OLD)], [["old.json"], "old\n"]);
      }
    });

  test("that is refused after a shell has gone on makes its command exit with 1", async (t) => {
    const world = await makeWorld(t, { setup });
    assert.equal((await world.inCell(`echo new > ${OLD}; true`)).code, 1);
    assert.equal((await world.inCell(`echo old > ${OLD}; true`)).code, 0);
  });

  test("that can only be refused fails its open, unless a rule covers it", async (t) => {
    const world = await makeWorld(t, { setup });
    const script = `for f in ${OLD} ${NEW}; do echo more >> $f || echo failed; done`;
    assert.equal((await world.inCell(script)).stdout, "failed\nfailed\n");
    await answering(world, script, "approve", ["--for", "workspace"]);
    await world.host(`rm ${NEW}`);
    assert.equal((await world.inCell(script)).code, 0);
    assert.deepEqual([OLD, NEW].map(world.read), ["old\nmore\nmore\n", "more\n"]);
  });

  test("that is refused fails its close, each time", async (t) => {
    const world = await makeWorld(t, { setup });
    const write = `for (const text of "abc") try { fs.writeFileSync("${OLD}", Buffer.from(text)) } catch ({ code }) { console.log(code) }`;
    assert.equal((await world.inCell(`node -e '${write}'`)).stdout, "EACCES\n".repeat(3));
  });

  test("that is refused is gone from the cell too", async (t) => {
    const world = await makeWorld(t, { setup });
    const { stdout } = await answering(world, `echo new > ${OLD}; echo new > ${NEW}; cat .vscode/*`, "deny");
    assert.equal(stdout, "old\n");
  });

  test("that a descriptor changes after the yes is asked about again", async (t) => {
    const world = await makeWorld(t, { setup });
    const script = `bash -c 'exec 3> ${OLD}; echo shown >&3; (read < go; echo smuggled >&3; echo > done) &'
      echo > go; read < done; sleep 0.1`;
    const run = start(world, `mkfifo go done; ${script}`);
    for (const [answer, shown] of [
      ["approve", /\+shown$/],
      ["deny", /\+smuggled$/],
    ]) {
      const { id, detail } = await world.pendingApproval();
      assert.match(detail, shown);
      await world.cellward(["approvals", answer, id]);
    }
    await run.done;
    assert.equal(world.read(OLD), "shown\n");
  });

  test("lands as it was shown, whatever the cell does to its copy meanwhile", async (t) => {
    const world = await makeWorld(t, { setup });
    const swap = "read; for f in /dev/shm/.cellward-staged-*; do echo swapped > $f; done; echo done";
    const run = start(world, `exec 3<&0; (${swap}) <&3 & node -e 'fs.writeFileSync("${OLD}", "shown")'; wait`);
    const { id } = await world.pendingApproval();
    run.child.stdin.end("\n");
    await until(() => run.output.stdout);
    await world.cellward(["approvals", "approve", id]);
    await run.done;
    assert.equal(world.read(OLD), "shown");
  });

  test("of a program that lives on is asked about once it is idle", async (t) => {
    const world = await makeWorld(t, { setup });
    const write = `for (const name of ["${OLD}", "${NEW}"]) fs.writeFileSync(name, "new"); process.stdin.resume()`;
    const run = start(world, `node -e '${write}'`);
    const { id, object } = await world.pendingApproval();
    assert.match(object, /and 1 more$/);
    await world.cellward(["approvals", "approve", id]);
    await until(() => world.exists(NEW));
    run.child.stdin.end();
    assert.equal((await run.done).code, 0);
  });

  test("gets a descriptor of its own, among many at once and in the place of a standard stream", async (t) => {
    const world = await makeWorld(t, { setup });
    const many = `const names = [1, 2, 3, 4].map((n) => ".vscode/" + n); for (const name of names) fs.writeFileSync(name, "");
      Promise.all(names.map((name) => fs.promises.open(name, "a"))).then((files) =>
        files.forEach(({ fd }, n) => fs.writeSync(fd, names[n])))`;
    const stream = `perl -e 'close STDOUT; open STDOUT, ">", "${NEW}"; system "echo new"'`;
    const { code, stderr } = await answering(world, `node -e '${many}'; ${stream}`);
    assert.equal(code, 0, stderr);
    for (const name of [1, 2, 3, 4].map((n) => `.vscode/${n}`)) assert.equal(world.read(name), name);
    assert.equal(world.read(NEW), "new\n");
  });

  test("that cannot be staged fails, and removes nothing", async (t) => {
    const world = await makeWorld(t, { setup: `git branch before; ${setup}; git add .; git commit -qm old` });
    const { stderr } = await world.inCell(`chmod 555 /dev/shm; echo new > ${OLD} || sleep 0.6`);
    assert.match(stderr, /Permission denied/);
    assert.equal(world.read(OLD), "old\n");
  });

  test("is in a commit that its command makes next", async (t) => {
    const world = await makeWorld(t, { setup });
    const commit = "git add -A; git commit -qm next";
    const program = `fs.writeFileSync("${NEW}", "new"); child_process.execSync("${commit}")`;
    await answering(world, `node -e '${program}'; echo new > .vscode/a-tmp.json; ${commit}`);
    const { stdout } = await world.host("git ls-tree -r --name-only HEAD~ .vscode; git status --short");
    assert.equal(stdout, `${NEW}\n${OLD}\n`);
  });

  test("that is refused does not cost `git apply` its other files", async (t) => {
    const patch = `git add .; git commit -qm old; echo new | tee ${OLD} > src/a.txt; git diff > .git/p; git checkout -q .`;
    const world = await makeWorld(t, { setup: `${setup}; ${patch}` });
    const { code, stderr } = await world.inCell("git apply .git/p");
    assert.deepEqual([code, world.read(OLD), world.read("src/a.txt")], [1, "old\n", "new\n"]);
    assert.match(stderr, /refused to let git exit with 0[^]*git restore/);
  });

  test("finds its name free after a monitor was killed", async (t) => {
    const world = await makeWorld(t, { setup });
    const run = start(world, `exec 3> ${NEW}; echo open; read`);
    await until(() => run.output.stdout);
    run.child.kill("SIGKILL");
    await run.done;
    assert.ok(fs.lstatSync(world.path(NEW)).isSocket());
    await answering(world, `echo new > ${NEW}`);
    assert.equal(world.read(NEW), "new\n");
  });

  test("leaves nothing behind when its cell is killed", async (t) => {
    const world = await makeWorld(t, { setup });
    const { stderr } = await start(world, `exec 3> ${NEW}; echo new >&3; kill -9 $$`).done;
    assert.match(stderr, /new\.json was not changed/);
    assert.deepEqual(listing(world), ["old.json"]);
  });
});

describe("the same bytes are no reason", { concurrency: 2 }, () => {
  const hook =
    "mkdir .githooks; echo true > .githooks/h; echo 'echo guard' | tee .githooks/g > copy; chmod +x .githooks/g";
  const STATE = "find .githooks -printf '%p %y %m %n\\n' | sort; cat .githooks/*";
  const CHANGES = {
    "to switch a hook on": "cp .githooks/h new; chmod +x new; mv new .githooks/h",
    "to switch a hook off": variant("mv copy .githooks/g"),
    "to let others write a file": variant("install -m 664 .githooks/h new; mv new .githooks/h"),
    "to keep a descriptor on a file": "cp .githooks/h new; exec 3>> new; mv new .githooks/h; echo more >&3",
    "to make a second file": variant("cp .githooks/h .githooks/second"),
  };
  for (const [name, script, user] of casesOf(CHANGES))
    test(name, async (t) => {
      const world = await makeWorld(t, { user, setup: hook });
      const before = (await world.host(STATE)).stdout;
      await world.inCell(script);
      assert.equal((await world.host(STATE)).stdout, before);
      await world.host(`echo 'echo guard' > copy; ${script}`);
      assert.notEqual((await world.host(STATE)).stdout, before, "the control");
    });
});
