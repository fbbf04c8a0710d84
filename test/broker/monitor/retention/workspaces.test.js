import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { BranchRecords } from "../../../../dist/broker/monitor/git/own-branches/records.js";
import { homeFolder } from "../../../../dist/broker/monitor/run/private-folders.js";
import { housekeepersOf } from "../../../support/large-log.js";
import { CELLWARD, makeWorld, ROOT, until, USERS } from "../../../support/world.js";

const DAY_MS = 86_400_000;

/** It runs as the world's user, in a mount namespace of its own, with a clock that the story moves. */
const STORY = `
  import { execSync } from "node:child_process";
  import fs from "node:fs";
  import { openStore } from "${ROOT}/dist/broker/monitor/audit/store.js";
  import { sweepState } from "${ROOT}/dist/broker/monitor/retention/sweep.js";
  import { fileSystemOf } from "${ROOT}/dist/broker/monitor/retention/presence.js";
  import { saveRecord } from "${ROOT}/dist/broker/monitor/retention/workspace-records.js";
  import { homeFolder } from "${ROOT}/dist/broker/monitor/run/private-folders.js";
  import { begin } from "${ROOT}/test/support/store.js";
  const home = process.env.HOME;
  const state = home + "/state";
  const sh = (script) => execSync(script, { cwd: home });
  const store = openStore({ state });
  const names = ["present", "deleted", "parent/deleted", "tmpfs/rebooted", "tmpfs/covered", "point", "disk/unmounted", "media/disk/unmounted",
    "covered/below", "linked/away", "moved", "returns", "live", "logged", "empty/logged", "unknown"];
  sh("mkdir -p a b c point disk media/disk tmpfs; mount --bind c point; mount --bind a disk; mount --bind b media/disk; mount -t tmpfs none tmpfs");
  const homeOf = (name) => homeFolder({ state }, "own-tools-claude", home + "/" + name);
  for (const name of names) {
    const workspace = home + "/" + name;
    for (const folder of [workspace, homeOf(name)]) fs.mkdirSync(folder, { recursive: true });
    if (name === "live") begin(store, { workspace });
    if (name.endsWith("logged")) begin(store, { workspace }).end({ code: 0 });
    else if (name !== "unknown") {
      const fileSystem = fileSystemOf(workspace);
      if (name === "tmpfs/rebooted") fileSystem.device.boot = "earlier";
      saveRecord(state, { workspace, fileSystem });
    }
  }
  sh(\`rm -r deleted parent live logged empty/logged unknown returns; mv moved moved.away
    umount disk media/disk point; rmdir media/disk; mount -t tmpfs none tmpfs; mount -t tmpfs none covered
    rm -r linked; ln -s nowhere linked\`);

  const start = Date.now();
  const gone = {};
  for (const day of [0, 1, 2, 29, 31, 32, 63]) {
    Date.now = () => start + day * ${DAY_MS};
    if (day === 1) sh("mv moved.away moved; rmdir point");
    if (day === 29) sh("mkdir returns");
    if (day === 31) sh("rmdir returns");
    await sweepState(state, home);
    for (const name of names) if (!fs.existsSync(homeOf(name))) gone[name] ??= day;
  }
  console.log(JSON.stringify(gone));`;

test("only a workspace that is deleted for the whole grace period loses its home", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const story = ["unshare", "-rm", process.execPath, "--input-type=module", "-e", STORY];
  const { stdout, stderr } = await world.start(story).done;
  assert.equal(stderr, "");
  assert.deepEqual(JSON.parse(stdout), {
    deleted: 31,
    "parent/deleted": 31,
    "tmpfs/rebooted": 31,
    logged: 31,
    returns: 63,
  });
});

test("a run records the disk on which its workspace was, even if that goes before the run ends", async (t) => {
  const world = await makeWorld(t, { repository: false, setup: "mkdir ~/disk" });
  const run = `${process.execPath} ${CELLWARD} run --workspace ~/disk/work -- sh -c 'echo up; cat'`;
  const script = `cd; mount -t tmpfs none disk; mkdir disk/work; mkfifo in
    ${run} < in | { exec 3> in; read up; umount -l disk; exec 3>&-; cat; }; cat .local/state/cellward/workspaces-v1/*`;
  const { stdout, stderr } = await world.start(["unshare", "-rm", "bash", "-c", script]).done;
  assert.equal(JSON.parse(stdout || assert.fail(stderr)).fileSystem.mountPoint, `${world.home}/disk`);
});

test("a run starts the daily sweep, which follows no link in a home and spares an unreadable workspace", async (t) => {
  const setup = "mkdir -p ~/gone ~/locked/away ~/precious; echo mine > ~/precious/file; chmod 500 ~/precious";
  const world = await makeWorld(t, { repository: false, setup });
  const state = `${world.home}/.local/state/cellward`;
  const plant = `cd ~; mkdir -p shut/in; ln -s ${world.home}/precious shut/in/link; ln -s ${world.home}/precious/file .
    chmod 0 shut/in shut; chmod 500 .`;
  for (const name of ["gone", "locked/away"])
    assert.equal((await world.inCell(plant, { cwd: `${world.home}/${name}` })).code, 0);
  assert.deepEqual(housekeepersOf(state), []);
  const [abandoned, installing] = [1, 2].map(() => `install-${randomUUID()}`);
  await world.host(`rm -r ~/gone; chmod 0 ~/locked; cd ${state}
    digest=$(printf %s ~/gone | sha256sum | cut -c-64)
    mkdir -p trust written-v1 rules/$digest offers/$digest.claude output; touch trust/$digest.json written-v1/$digest
    mkdir homes/${abandoned} homes/${installing}
    touch -d '8 days ago' output/old locks/sweep homes/${abandoned}
    sed -i 's/}$/,"missing":{"since":1,"sweeps":2}}/' workspaces-v1/*`);

  assert.equal((await world.cellward(["run", "--", "true"])).code, 0);
  await until(() => housekeepersOf(state).length === 0, "the housekeeper's end");
  const hasHome = (name) => fs.existsSync(homeFolder({ state }, "work", `${world.home}/${name}`));
  assert.deepEqual(["gone", "locked/away"].map(hasHome), [false, true]);
  assert.deepEqual(
    [abandoned, installing].map((name) => fs.existsSync(`${state}/homes/${name}`)),
    [false, true],
  );
  for (const folder of ["trust", "written-v1", "rules", "offers", "output"])
    assert.deepEqual(fs.readdirSync(`${state}/${folder}`), [], folder);
  assert.deepEqual([fs.existsSync(`${state}/trash`), fs.readdirSync(`${state}/workspaces-v1`).length], [false, 2]);
  assert.deepEqual(
    [world.read("../precious/file"), fs.statSync(`${world.home}/precious`).mode & 0o777],
    ["mine\n", 0o500],
  );
  assert.ok(Date.now() - fs.statSync(`${state}/locks/sweep`).mtimeMs < DAY_MS);
});

test("compacting git's records never makes a cell's commit the user's", async (t) => {
  const { root: state } = await makeWorld(t, { user: USERS.at(-1), repository: false });
  const records = new BranchRecords(state);
  const commits = ["a1", "a2", "a3", "b1"];
  for (const commit of commits) records.noteMove(commit, "/repository", "ff");
  for (const digest of ["unused", "used"]) records.accept(digest);
  for (const name of ["moved/a1", "moved/a2", "moved/a3", "accepted/unused", "accepted/used"])
    fs.utimesSync(`${state}/git-v1/${name}`, 1, 1);
  assert.ok(records.isAccepted("used"));
  records.compact();
  records.noteMove("a1", "/repository", "ee");

  const usersCommits = [...commits, "c1"].map((commit) => records.usersCommitFor(commit, "/repository"));
  assert.deepEqual(usersCommits, [undefined, undefined, undefined, "ff", "c1"]);
  assert.deepEqual(
    ["unused", "used"].map((digest) => records.isAccepted(digest)),
    [false, true],
  );
  const { nlink, blocks } = fs.statSync(`${state}/git-v1/moved/a1`);
  assert.deepEqual([nlink, blocks], [3, 0]);
});
