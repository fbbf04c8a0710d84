// Everything here must hold alike with a daemon and without one.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import {
  COMMAND,
  leftInTmp,
  liveRuns,
  processesWith,
  startDaemon,
  startScript,
  stateFolder,
  stateOf,
} from "../../support/daemon.js";
import { connectTools } from "../../support/mcp-client.js";
import { makeWorld, until } from "../../support/world.js";

for (const host of ["process", "daemon"])
  describe(host === "daemon" ? "with a daemon" : "without a daemon", () => {
    async function open(t, options) {
      const world = await makeWorld(t, options);
      if (host === "daemon") await startDaemon(world);
      return world;
    }

    test("a run has its caller's streams, folder, umask, environment and exit code", async (t) => {
      const world = await open(t);
      const flags = world.policy('[env]\npass = ["MINE"]').join(" ");
      const inner = "cat; echo $MINE $PWD >&2; touch made; exit 7";
      const { code, stdout, stderr } = await world.host(
        `cd src; umask 027; echo typed | MINE=mine ${COMMAND} run --workspace .. ${flags} -- sh -c '${inner}'`,
      );
      assert.deepEqual([code, stdout], [7, "typed\n"]);
      assert.match(stderr, new RegExp(`^mine ${world.workspace}/src\ncellward: run \\w+\n  changed +1 added`));
      assert.equal(fs.statSync(world.path("src/made")).mode & 0o777, 0o640);
      assert.equal((await world.cellward(["run", "--", "no-such-program"])).code, 127);
      const broken = await world.inCell("true", { flags: world.policy("nonsense = 1") });
      assert.equal(broken.code, 125);
      assert.match(broken.stderr, /policy\.toml:2.*nonsense/);
    });

    test("ps shows a run; pause freezes all its processes, resume thaws them, and stop ends them", async (t) => {
      const world = await open(t);
      const mark = `1000.${process.pid}${host.length}`;
      const run = await startScript(world, `trap 'echo saved; exit' TERM; setsid sleep ${mark} & echo up; wait`);
      const [sleeper] = await until(() => processesWith(`sleep\0${mark}`));
      const [status, ...others] = await liveRuns(world);
      assert.deepEqual([status.state, status.host, status.workspace, others], ["running", host, world.workspace, []]);
      assert.equal(status.usage.processes, 2);
      assert.deepEqual(status.limits.processes, { value: 4096, by: "rlimit" });

      assert.equal((await world.cellward(["pause"])).code, 0);
      await until(() => stateOf(sleeper) === "T", "the freeze");
      assert.match((await world.cellward(["ps"])).stdout, new RegExp(`${status.id} +paused`));
      await world.cellward(["resume", status.id]);
      await until(() => stateOf(sleeper) !== "T", "the thaw");

      await world.cellward(["pause"]);
      assert.equal((await world.cellward(["stop", status.id])).code, 0);
      assert.equal(processesWith(`sleep\0${mark}`), undefined);
      const { code, stdout } = await run.done;
      assert.deepEqual([code, stdout], [143, "up\nsaved\n"]);
      assert.deepEqual(fs.readdirSync(`${stateFolder(world)}/live`), []);
      assert.deepEqual(leftInTmp(world), []);
      const verbs = (await world.log()).map(({ subject }) => subject.verb);
      assert.deepEqual(verbs.slice(-5), ["pause", "resume", "pause", "stop", "end"]);
      assert.match((await world.cellward(["stop", status.id])).stderr, /there is no live run/);
    });

    test("mcp serve is a run too: its programs are paused with it, and it cannot be detached", async (t) => {
      const world = await open(t);
      const { call, done } = await connectTools(world);
      const mark = `5000.${process.pid}${host.length}`;
      call("run", { argv: ["sleep", mark] }).catch(() => {});
      const [sleeper] = await until(() => processesWith(`sleep\0${mark}`));
      assert.equal((await liveRuns(world))[0].host, host);
      assert.equal((await world.cellward(["detach"])).code, 2);
      await world.cellward(["pause"]);
      await until(() => stateOf(sleeper) === "T", "the freeze");
      await world.cellward(["resume"]);
      assert.match((await call("read_file", { path: "src/a.txt" })).text, /hello/);
      await world.cellward(["stop"]);
      assert.deepEqual([(await done).code, processesWith(`sleep\0${mark}`)], [143, undefined]);
    });

    test("signals reach the program, and a caller that is killed takes its cells along", async (t) => {
      const world = await open(t);
      const mark = `2000.${process.pid}${host.length}`;
      const run = await startScript(world, `trap 'echo got' INT; sleep ${mark} & echo up; wait; wait`);
      await until(() => processesWith(`sleep\0${mark}`));
      await liveRuns(world);
      run.child.kill("SIGINT");
      await until(() => run.output.stdout.includes("got"), "the signal");
      run.child.kill("SIGKILL");
      await until(() => !processesWith(`sleep\0${mark}`), "the cell's end");
      await until(async () => (await liveRuns(world)).length === 0, "an empty list");
    });

    test("a detached run goes on, and attach gives all its output and its exit code", async (t) => {
      const world = await open(t);
      const script = "echo before; echo err >&2; until [ -e go ]; do sleep 0.05; done; echo after; exit 5";
      const id = (await world.inCell(script, { flags: ["--detach"] })).stdout.trim();
      assert.equal((await liveRuns(world))[0].detached, true);
      const first = world.startCellward(["attach", id]);
      await until(() => first.output.stdout === "before\n" && first.output.stderr === "err\n", "the backlog");
      assert.match((await world.cellward(["attach"])).stderr, /has a terminal/);
      await world.cellward(["detach"]);
      assert.equal((await first.done).code, 0);

      world.write("go", "");
      await until(async () => (await liveRuns(world)).length === 0, "the end");
      const { code, stdout } = await world.cellward(["attach", id]);
      assert.deepEqual([code, stdout], [5, "after\n"]);
    });

    test("a throw-away workspace has no hidden file, and only checked exports leave it", async (t) => {
      const world = await open(t, { setup: "echo TOKEN=$DECOY > .env; mkdir private; echo $DECOY > private/x" });
      const flags = [...world.policy('[files]\nhide = ["~/project/private/**"]'), "--snapshot"];
      const script = `test -z "$(grep -rlF -f - .)"; git status -s; rm README.md; mkdir out; echo built > out/app
        chmod +x out/app; head -c 17000000 /dev/zero > out/big; echo junk > junk`;
      const good = await world.inCell(script, {
        flags: [...flags, "--export", "out"],
        input: world.decoy,
      });
      assert.equal(good.code, 0, good.stderr);
      assert.match(good.stderr, /left out of the copy: .*private\/x/);
      assert.equal(world.read("out/app"), "built\n");
      assert.ok(fs.statSync(world.path("out/app")).mode & 0o100);
      assert.equal(fs.statSync(world.path("out/big")).size, 17000000);
      assert.deepEqual([world.exists("README.md"), world.exists("junk")], [true, false]);
      assert.deepEqual(fs.readdirSync(`${world.home}/.cache/cellward-workspaces`), []);
      await world.cellward(["undo", "--yes"]);
      assert.equal(world.exists("out"), false);

      // In the copy these names are ordinary, since the rule names the real place.
      const guarded = [...world.policy('[files]\nask = ["~/project/deploy/**"]'), "--template", "src"];
      const bad = await world.inCell("test -e a.txt; mkdir deploy; echo x > deploy/y; ln -s /etc/passwd link", {
        flags: [...guarded, ...["deploy", "link", "absent"].flatMap((name) => ["--export", name])],
      });
      assert.equal(bad.code, 125);
      assert.match(bad.stderr, /did not export deploy\/y: refused to/);
      assert.match(bad.stderr, /did not export link: only regular files/);
      assert.match(bad.stderr, /nothing to export matches "absent"/);
      assert.deepEqual([world.exists("deploy/y"), world.exists("link")], [false, false]);
      assert.equal(fs.readFileSync(`${/kept in (\S+),/.exec(bad.stderr)[1]}/src/deploy/y`, "utf8"), "x\n");
    });
  });

test("nothing runs if its exports would have nowhere to go", async (t) => {
  const world = await makeWorld(t);
  const flags = ["--template", world.workspace, "--export", "out", "--workspace", world.home];
  const { code, stdout, stderr } = await world.inCell("echo ran", { flags });
  assert.deepEqual([code, stdout], [125, ""]);
  assert.match(stderr, /is or contains your home folder/);
});

test("a live run's artefacts can be exported, but not one that holds a secret", async (t) => {
  const world = await makeWorld(t);
  const policy = world.policy('[secrets.KEY]\nfrom = "env:KEY"\nhosts = ["api.example.test"]');
  const options = { flags: [...policy, "--snapshot"], env: { KEY: world.decoy }, input: world.decoy };
  await startScript(world, "base64 > leak; echo fine > report; echo up; sleep 600", options);
  const [{ id }] = await liveRuns(world);
  const { code, stderr } = await world.cellward(["export", id, "report", "leak"]);
  assert.equal(code, 1);
  assert.match(stderr, /did not export leak: refused to send secret KEY as base64/);
  assert.deepEqual([world.read("report"), world.exists("leak")], ["fine\n", false]);
  assert.equal((await world.cellward(["stop"])).code, 0);
});

test("what teardown cannot remove is reported and logged", { skip: process.getuid() !== 0 }, async (t) => {
  const world = await makeWorld(t);
  const run = await startScript(world, "echo up; cat", { keepInput: true });
  const stuck = `${stateFolder(world)}/tmp/${fs.readdirSync(`${stateFolder(world)}/tmp`)[0]}/roots`;
  fs.mkdirSync(stuck);
  fs.writeFileSync(`${stuck}/file`, "");
  run.child.stdin.end();
  assert.match((await run.done).stderr, /could not remove the run's \/tmp/);
  assert.ok((await world.log()).some(({ subject }) => subject.verb === "leave"));
});

test("a run whose monitor is stopped is listed, and can be ended", async (t) => {
  const world = await makeWorld(t);
  const run = await startScript(world, "echo up; sleep 600");
  run.child.kill("SIGSTOP");
  assert.equal((await liveRuns(world))[0].state, "unresponsive");
  assert.equal((await world.cellward(["stop", fs.readdirSync(`${stateFolder(world)}/live`)[0]])).code, 0);
  assert.equal((await run.done).code, 143);
});
