// Undo in a long session, and when things around it have gone wrong.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { AS_ORDINARY, variant } from "../support/combinations.js";
import { connectTools } from "../support/mcp-client.js";
import { CELLWARD, makeWorld, until, USERS } from "../support/world.js";

const FAULTS = `${import.meta.dirname}/../support/undo-faults.cjs`;

const stateOf = (world) => `${world.home}/.local/state/cellward`;
const host = async (world, script) => (await exits(0, world.host(script))).stdout.trim();
const undo = (world, code, ...args) => exits(code, world.cellward(["undo", "--yes", ...args]));
const run = async (world, script, options) =>
  /run (\w{12})/.exec((await exits(0, world.inCell(script, options))).stderr)?.[1];

async function exits(code, running) {
  const result = await running;
  assert.equal(result.code, code, result.stderr);
  return result;
}

/** A run that goes on to the second script when `resume` is called. */
async function paused(world, first, second) {
  const script = `${first}; echo up; read; ${second}`;
  const { child, output, done } = world.startCellward(["run", "--", "bash", "-ec", script], { keepInput: true });
  await until(() => output.stdout.includes("up"));
  return { output, resume: () => (child.stdin.end("\n"), exits(0, done)) };
}

describe("undo", { concurrency: 2 }, () => {
  test("takes paths, from the current folder, and leaves the rest for later", async (t) => {
    const world = await makeWorld(t, { setup: "mkdir old; echo x > old/x; echo y > old/y" });
    await run(world, "echo run | tee README.md src/a.txt src/new; rm -r old; git commit -qam agent");
    await exits(0, world.cellward(["undo", "--yes", "--", ".", "../old/x"], { cwd: world.path("src") }));
    assert.equal(await host(world, "cat README.md src/* old/*; git log --format=%s"), "run\nhello\nx\nagent\nfirst");
    assert.match((await undo(world, 1, "--", "README.md", "typo")).stderr, /changed nothing at typo/);
    assert.match((await undo(world, 2, "--", ".git/refs")).stderr, /name the whole git directory/);
    assert.equal(world.read("README.md"), "run\n");
    await undo(world, 0);
    assert.equal(await host(world, "cat README.md old/y; git log --format=%s"), "# demo\ny\nfirst");
  });

  test("goes back to before any command of a live session, which then goes on", async (t) => {
    const world = await makeWorld(t);
    const { call, child, done } = await connectTools(world);
    const state = () => host(world, "cat src/a.txt; ls; git log --format=%s");
    const states = [await state()];
    for (const [tool, args] of [
      ["write_file", { path: "src/a.txt", content: "one\n" }],
      ["run", { command: `echo two > src/a.txt; touch é; git commit -qam two; true --token=${world.decoy} ☃` }],
      ["edit_file", { path: "src/a.txt", old_text: "two", new_text: "three" }],
    ]) {
      const { isError, text } = await call(tool, args);
      assert.equal(isError, false, text);
      await call("run", { command: "cat src/a.txt" });
      states.push(await state());
    }
    const { stdout } = await exits(0, world.cellward(["undo", "--list"]));
    assert.match(stdout, /^ +1 .* write_file .*a\.txt\n +2 .*git commit.*\[masked\] ☃\n +3 .* edit_file .*a\.txt\n$/);

    for (const before of [3, 2]) {
      await undo(world, 0, "--before", `${before}`);
      assert.equal(await state(), states[before - 1]);
    }
    await undo(world, 0, "--redo");
    assert.equal(await state(), states[2]);
    assert.match((await undo(world, 2, "--before", "99")).stderr, /no point 99/);

    await call("run", { command: "echo four > src/a.txt; git commit -qam four" });
    assert.equal(await host(world, "git log --format=%s"), "four\ntwo\nfirst");
    assert.match((await undo(world, 2, "--redo")).stderr, /has changed files since that undo/);
    child.stdin.end();
    await done;
    await undo(world, 0);
    assert.equal(await state(), states[0]);
  });

  test("holds a live run's changes back meanwhile, and loses none", async (t) => {
    const world = await makeWorld(t);
    const loop =
      "for ((n = 0; ; n++)); do echo $n > out/$n; [ ! -e ../project/stop ] || break; sleep 0.005; done; echo $n";
    const running = world.inCell(`echo run > README.md; mkdir out; ${loop}`);
    await until(() => world.exists("out/3"));
    await undo(world, 0, "--", "README.md");
    world.write("stop", "");
    const { stdout, stderr } = await exits(0, running);
    assert.equal(fs.readdirSync(world.path("out")).length, Number(stdout) + 1);
    assert.equal(world.read("README.md"), "# demo\n");
    assert.doesNotMatch(stderr, /refused/);
    await undo(world, 0);
    assert.equal(world.exists("out"), false);
  });

  test("gives a live run its journal back, though the user has reversed the run's last step", async (t) => {
    const world = await makeWorld(t);
    const { resume } = await paused(world, "rm README.md; touch n", "touch m");
    await host(world, "rm n");
    await undo(world, 0);
    await resume();
    await undo(world, 0);
    assert.equal(await host(world, "git status -s"), "");
  });

  test("shows a live cell no secret that it brings back", async (t) => {
    const world = await makeWorld(t, { setup: "echo API_KEY=$DECOY > .env" });
    const script = "mv .env .env.local; echo up; read; cat .env";
    const run = world.startCellward(["run", "--ask", "wait", "--", "bash", "-ec", script], { keepInput: true });
    await world.cellward(["approvals", "approve", (await world.pendingApproval()).id]);
    await until(() => run.output.stdout.includes("up"));
    await undo(world, 0);
    run.child.stdin.end("\n");
    const { stdout } = await exits(0, run.done);
    assert.match(stdout, /API_KEY=/);
    assert.ok(!stdout.includes(world.decoy));
    assert.equal(world.read(".env"), `API_KEY=${world.decoy}\n`);
  });

  test("keeps and names what the user wrote during the run, whatever its size", async (t) => {
    const world = await makeWorld(t);
    const { resume } = await paused(
      world,
      "mkdir out; echo run | tee README.md src/a.txt large",
      "rm -r out; echo again > README.md; rm src/a.txt",
    );
    await host(
      world,
      `sleep 0.02; echo MINE1 > out/notes; echo MINE2 > README.md; echo MINE3 > src/a.txt
      { echo MINE4; head -c 3000000 /dev/zero; } > large`,
    );
    await resume();
    const { stderr } = await undo(world, 0);
    assert.equal(world.read(/out\/notes; your version is (.*)/.exec(stderr)[1]), "MINE1\n");
    const folder = /are in (.*)/.exec(stderr)[1];
    assert.equal(
      await host(world, `grep -rhoa 'MINE.' ${folder} | sort | xargs; git status -s`),
      "MINE1 MINE2 MINE3 MINE4",
    );
  });

  for (const user of AS_ORDINARY)
    test(`asks before a file is changed that cannot be kept, as ${user.name}`, async (t) => {
      const setup =
        "mkdir node_modules; for f in big gone node_modules/big; do head -c 3000000 /dev/urandom > $f; done";
      const world = await makeWorld(t, { user, setup });
      const sums = await host(world, "cksum big gone");
      const flags = world.policy('[undo]\nmax_size = "1MiB"');
      const refused = await exits(1, world.inCell("rm gone; echo x > node_modules/big; echo x > big", { flags }));
      assert.match(refused.stderr, /refused to write .*project\/big\n.*undo\/not-kept.*max_size/);
      assert.match((await undo(world, 1)).stderr, /node_modules\/big: its earlier content was not kept/);
      assert.equal(await host(world, "cksum big gone"), sums);

      const running = world.inCell("echo x > big; echo y > big", { flags: [...flags, "--ask", "wait"] });
      const { id } = await world.pendingApproval();
      assert.match((await world.cellward(["approvals", "list"])).stdout, /ndo could not bring/);
      await world.cellward(["approvals", "approve", id]);
      assert.match((await exits(0, running)).stderr, /not kept +1 /);
      assert.equal(world.read("big"), "y\n");
    });

  test("decides a change anew after it has waited for a large copy", async (t) => {
    const world = await makeWorld(t, { setup: "head -c 200M /dev/zero > big; echo KEY=$DECOY > .env" });
    await run(world, "echo x > big & sleep 0.02; rm -f big; ln -s .env big; wait $! || true");
    assert.equal(world.read(".env"), `KEY=${world.decoy}\n`);
    await undo(world, 0);
    assert.equal(fs.statSync(world.path("big")).size, 200 << 20);
  });

  test("says where the earlier content of a file is whose name was taken", async (t) => {
    const world = await makeWorld(t, { setup: "echo old > d.csv" });
    await run(world, "gzip d.csv");
    await host(world, "echo new > d.csv");
    const [, copy] = /d\.csv: its name was taken.*earlier content is (.*)/.exec((await undo(world, 1)).stderr);
    assert.equal(await host(world, `cat ${copy} d.csv`), "old\nnew");
  });

  test("exits 1 when the journal is gone, and 0 for a run that changed nothing", async (t) => {
    const world = await makeWorld(t);
    const id = await run(world, "rm README.md");
    await run(world, "cat src/a.txt > /tmp/copy");
    assert.match((await undo(world, 0)).stderr, new RegExp(`changed no file; the latest run with a journal is ${id}`));
    fs.rmSync(`${stateOf(world)}/journals`, { recursive: true });
    assert.match((await undo(world, 1, id)).stderr, /its journal is not kept/);
  });

  for (const [what, damage] of [
    variant(["cut short", "truncate -s 8192 state.db"]),
    ["overwritten", "yes | head -c 40000 > state.db"],
    ["damaged within", "yes | head -c 4096 | dd of=state.db bs=4096 seek=2 conv=notrunc"],
  ].filter(Boolean))
    test(`works with a log that is ${what}, for which doctor has a remedy`, async (t) => {
      const world = await makeWorld(t);
      const id = await run(world, "rm README.md");
      await run(world, "rm src/a.txt");
      assert.match((await exits(0, world.cellward(["doctor"]))).stdout, /^ok +audit-log/m);
      await host(world, `cd ${stateOf(world)}; rm -f state.db-*; ${damage}`);
      const remedy = /move state\.db and any state\.db-\* out of/;
      assert.match((await undo(world, 0)).stderr, remedy);
      assert.match((await exits(1, world.cellward(["doctor"]))).stdout, remedy);
      assert.match((await exits(125, world.inCell("true"))).stderr, remedy);
      await host(world, `mv ${stateOf(world)}/state.db* ~`);
      await run(world, "true");
      await undo(world, 0, id);
      assert.equal(await host(world, "git status -s"), "");
    });

  test("follows a renamed workspace, and leaves alone what has taken its name", async (t) => {
    const world = await makeWorld(t);
    const id = await run(world, "rm README.md; echo two > src/a.txt; git commit -qam agent");
    await host(world, "mkdir ~/deep; mv ~/project ~/deep/renamed; mkdir ~/project");
    assert.match((await undo(world, 2, id)).stderr, /no longer at/);
    const cwd = `${world.home}/deep/renamed/src`;
    await exits(0, world.cellward(["undo", "--yes", "--", "a.txt"], { cwd }));
    assert.deepEqual([world.read(`${cwd}/a.txt`), world.exists(`${cwd}/../README.md`)], ["hello\n", false]);
    await exits(0, world.cellward(["undo", "--yes"], { cwd }));
    assert.equal(await host(world, "ls -A; cd ~/deep/renamed; git status -s; git log --format=%s"), "first");
  });

  test("clears what the run left in its cells' home, and follows no link there", async (t) => {
    const world = await makeWorld(t, { setup: "mkdir ~/outside" });
    await run(world, `mkdir ~/bin; echo old | tee ~/old ~/.bashrc; ln -s ${world.home}/outside ~/link`);
    const inHome = async () => (await world.inCell("cd; find . -type f -size +0 | sort | xargs")).stdout.trim();
    const { resume } = await paused(
      world,
      "touch n; mkdir -p ~/go/x; echo x | tee -a ~/bin/ls ~/go/x/f ~/.bashrc; chmod 555 ~/go",
      "",
    );
    await host(world, "echo mine > ~/outside/file");
    const id = /run (\w{12})/.exec((await resume()).stderr)[1];
    assert.match((await undo(world, 0)).stderr, /cells' home is now in/);
    assert.deepEqual([await inHome(), world.read("../outside/file")], ["./old", "mine\n"]);
    await undo(world, 0, id, "--redo");
    assert.equal(await inHome(), "./.bashrc ./bin/ls ./go/x/f ./old");

    await run(world, "echo x > ~/only");
    await undo(world, 0);
    assert.doesNotMatch(await inHome(), /only/);
  });

  test("takes back the undo of a run that wrote only in its cells' home", async (t) => {
    const world = await makeWorld(t);
    const inHome = async () => (await world.inCell("cat ~/.m ~/.n")).stdout;
    await run(world, "echo x | tee ~/.m ~/.n");
    assert.match((await undo(world, 2, "--redo")).stderr, /has not been undone/);
    const [, id] = /undo (\w{12}) --redo/.exec((await undo(world, 0)).stderr);
    assert.match((await exits(1, world.cellward(["undo", "--redo"]))).stderr, /confirm with --yes/);
    await undo(world, 0, "--redo");
    assert.equal(await inHome(), "x\nx\n");

    await undo(world, 0, id);
    await run(world, "echo later > ~/.n");
    assert.match((await undo(world, 1, id, "--redo")).stderr, /could not go back into the cells' home is still in/);
    assert.equal(await inHome(), "x\nlater\n");
  });

  test("keeps an edit from during the run that a program reads, truncates and appends to", async (t) => {
    const world = await makeWorld(t);
    const rewrite = `perl -e 'open F, "+>>README.md"; truncate F, 0; print F "run"'`;
    const { resume } = await paused(world, "echo run >> README.md; sleep 0.02", rewrite);
    await host(world, "echo precious >> README.md");
    await resume();
    assert.equal(world.read("README.md"), "run");
    await undo(world, 0);
    await host(world, `grep -rq precious ${stateOf(world)}/journals`);
  });

  test("a redo that was killed or left something is finished when it is repeated", async (t) => {
    const world = await makeWorld(t);
    await run(world, "echo run | tee README.md new");
    await undo(world, 0);
    const killed = `UNDO_FAULT='kill-after 1' ${process.execPath} --require ${FAULTS} ${CELLWARD} undo --yes --redo`;
    await host(world, `echo mine > README.md; ${killed} || test $? = 137`);
    assert.match((await undo(world, 1, "--redo")).stderr, /with --force[^]*tries the rest again/);
    await undo(world, 0, "--redo", "--force");
    assert.equal(await host(world, "cat README.md new"), "run\nrun");
    await undo(world, 0, "--redo");
    assert.equal(await host(world, "cat README.md; ls"), "mine\nREADME.md\nsrc");
  });

  test("clears the cells' home again after a redo that could not bring all of it back", async (t) => {
    const world = await makeWorld(t);
    const id = await run(world, "touch n; for n in a b c d; do echo first > ~/$n; done");
    await undo(world, 0);
    const [, last] = JSON.parse(
      await host(world, `grep '/[a-d]"' ${stateOf(world)}/journals/${id}/home/index | tail -n 1`),
    );
    fs.writeFileSync(last, "later\n");
    const inHome = async () => (await world.inCell("cat ~/[a-d] | sort | xargs")).stdout.trim();
    await undo(world, 0, id, "--redo");
    await undo(world, 0, id);
    assert.equal(await inHome(), "later");
    await undo(world, 0, id, "--redo");
    assert.equal(await inHome(), "first first first later");
  });

  test("shows the work and the commits before it asks, however much else has changed", async (t) => {
    const world = await makeWorld(t);
    await run(world, "echo x > src/a.txt; git commit -qam agent; mkdir node_modules; cd node_modules; touch $(seq 40)");
    const { stderr } = await exits(1, world.cellward(["undo"]));
    assert.match(
      stderr,
      /^.*\n {2}modified {2}src\/a\.txt\n.*main is.*\n.* agent\n( {2}folded .*\n){2}.*nothing was undone/,
    );
  });

  test("finishes when it is repeated after a full disk", async (t) => {
    const world = await makeWorld(t, { user: USERS.at(-1), repository: false });
    const cellward = `${process.execPath} ${CELLWARD}`;
    const script = `mount -t tmpfs -o size=8m,mode=755 tmpfs $PWD; cd $PWD
      for n in 1 2 3; do head -c 1M /dev/urandom > $n; done; cksum * > ../sums
      ${cellward} run -- bash -c 'rm 1; echo x > 2; mv 3 4'
      cat /dev/zero > filler; ${cellward} undo --yes; echo "full $?"
      journal=$(echo ${stateOf(world)}/journals/*); mount --bind -o ro $journal $journal
      ${cellward} undo --yes; echo "no journal $?"; umount $journal
      rm filler; ${cellward} undo --yes; echo "free $?"; cksum * | diff - ../sums`;
    const unshare = process.getuid() === 0 ? ["unshare", "-m"] : ["unshare", "-rm"];
    const { stdout, stderr } = await world.start([...unshare, "bash", "-c", script]).done;
    assert.equal(stdout, "full 1\nno journal 1\nfree 0\n", stderr);
    assert.match(stderr, /not undone: 1: no space left[^]*undo has stopped: .*\n.*run undo again/);
  });

  /** Runs `script` with the workspace and the state folder on one small disk. */
  async function onOneDisk(t, script) {
    const world = await makeWorld(t, { user: USERS.at(-1), repository: false });
    const start = `mount -t tmpfs -o size=16m,mode=755 tmpfs $PWD; cd $PWD; export XDG_STATE_HOME=$PWD/state
      mkdir work; cd work; echo one > a; echo b > b; cellward() { ${process.execPath} ${CELLWARD} "$@"; }`;
    const unshare = process.getuid() === 0 ? ["unshare", "-m"] : ["unshare", "-rm"];
    return world.start([...unshare, "bash", "-c", `${start}\n${script}`]).done;
  }

  test("names the large file that it keeps on a full disk, and writes the index once there is room", async (t) => {
    const { stdout, stderr } = await onOneDisk(
      t,
      String.raw`cellward run -- bash -c 'rm b; echo 2 > a; head -c 4M /dev/zero > fill'
      fallocate --keep-size --length 64K ../state/cellward/journals/*/entries # Only the entries have room.
      UNDO_FAULT='fill 0 ../filler' NODE_OPTIONS='--require ${FAULTS}' cellward undo --yes 2> ~/said; cat ~/said >&2
      cat a b; grep -c 'not undone: a: ENOSPC' ~/said
      cat /dev/zero >> ../filler; cellward undo --yes 2>&1 | grep -c '4.0 MiB, .*/work/fill$'
      rm "$(sed -n 's|^ *\(.*\): 4.0 MiB, .*/work/fill$|\1|p' ~/said)"
      cellward undo --yes; echo "free $?"; cut -f2 ../state/cellward/journals/*/index | grep -q /work/a && ls`,
    );
    assert.equal(stdout, "one\nb\n0\n1\nfree 0\na\nb\n", stderr);
    assert.match(stderr, /index of the kept files could not be written/);
  });

  test("names the run's largest files when a full disk stops it", async (t) => {
    const { stderr } = await onOneDisk(
      t,
      String.raw`head -c 2M /dev/zero > large; cellward run -- bash -c 'rm large; head -c 3M /dev/zero > fill'
      UNDO_FAULT='no-space 0' NODE_OPTIONS='--require ${FAULTS}' cellward undo --yes`,
    );
    assert.match(
      stderr,
      /undo has stopped[^]*\/work\/fill: 3.0 MiB.*\n.*\/\d+: 2.0 MiB, .*\/large from before the run/,
    );
  });
});
