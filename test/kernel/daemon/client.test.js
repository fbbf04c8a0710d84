// The native client. Wherever Node starts in its place, a preloaded script says so.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../../support/combinations.js";
import { busyMonitorsOf, liveRuns, monitorsOf, processesWith, startDaemon, startScript } from "../../support/daemon.js";
import { CLIENT, makeWorld, ROOT, until, USERS } from "../../support/world.js";
import { openPane } from "../launcher/pane.js";
import { PIPELINES } from "../launcher/pipelines.js";

const IS_ROOT = process.getuid() === 0;
const AT_TERMINAL = "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' sh -c";

async function servedWorld(t, options) {
  const world = await makeWorld(t, options);
  const daemon = await startDaemon(world);
  const marker = `if (process.argv[2] === "run") require("fs").writeFileSync("${world.root}/node-ran", "")`;
  world.env.NODE_OPTIONS = `-r ${world.write("../marker.cjs", marker)}`;
  world.env.RELAYED = `${CLIENT} run -- bash -c`;
  world.env.CLIENT = CLIENT;
  /** Since the last call. */
  function usedNode() {
    const used = fs.existsSync(`${world.root}/node-ran`);
    fs.rmSync(`${world.root}/node-ran`, { force: true });
    return used;
  }
  return { world, daemon, usedNode };
}

for (const user of ALL_COMBINATIONS ? USERS : USERS.slice(0, 1)) {
  test(`streams, arguments and signals pass without Node, as ${user.name}`, async (t) => {
    const { world, usedNode } = await servedWorld(t, { user });
    const printed = async (script) => (await world.host(script)).stdout.trim();
    for (const [name, [script, expected]] of Object.entries(PIPELINES))
      assert.equal(await printed(script), expected, name);

    const reopening = "cat; echo changed > /proc/self/fd/0; echo later > /dev/stdout; chmod 0 /dev/stdout";
    await world.host(`echo input > ../in; echo earlier > ../out; $RELAYED '${reopening}' < ../in >> ../out`);
    assert.deepEqual([world.read("../in"), world.read("../out")], ["input\n", "earlier\ninput\nlater\n"]);
    assert.equal(await printed("$RELAYED 'ls /proc/$$/fd; :' 3< ../in 7< ../in"), "0\n1\n2");

    const shown = await world.host(`cd src; umask 027; A=a $CLIENT run --env A --env B=b --env UNSET -- \\
      bash -c 'pwd; umask; echo $A$B; printf %s "$0" | od -An -tx1; exit 7' $'\\xff'`);
    assert.deepEqual([shown.code, shown.stdout], [7, `${world.workspace}/src\n0027\nab\n ff\n`]);
    assert.match(shown.stderr, /--env UNSET passes nothing/);

    const trapping = "trap 'echo INT' INT; trap 'exit 9' TERM; echo up; while :; do sleep 600 & wait; done";
    const { child, output, done } = await startScript(world, trapping, { keepInput: true });
    child.kill("SIGINT");
    await until(() => output.stdout.includes("INT"), "the trap");
    child.kill("SIGTERM");
    assert.equal((await done).code, 9);

    // A signal that is not passed on ends the client, and so the run, also while nobody reads its output.
    const sleeper = await startScript(world, `echo up; (exec -a ${world.decoy} sleep 600) & yes`);
    sleeper.child.stdout.pause();
    await until(() => processesWith(world.decoy), "the sleeper");
    sleeper.child.kill("SIGALRM");
    await until(() => !processesWith(world.decoy), "the cell's end");
    sleeper.child.stdout.resume();
    assert.equal((await sleeper.done).signal, "SIGALRM");
    assert.ok(!usedNode());
  });
}

test("a terminal is relayed without Node, and is the shell's once the client stops or dies", async (t) => {
  const { world, usedNode } = await servedWorld(t);
  world.env.RELAYED = `${CLIENT} run ${world.policy('[programs]\nask = ["uname"]').join(" ")} -- bash -c`;
  const pane = await openPane(t, world);
  const echoing = `stty -echo; tty; printf '\\e[?1000h'
    while :; do read line && case $line in size) stty size;; ask) touch .envrc;; *) echo "got $line";; esac; done`;
  async function start() {
    pane.run(echoing, "stty -g > ../before; CELL");
    await pane.shows(/^\/dev\/console\s*$/);
    return Number(processesWith(`${CLIENT}\0run\0--policy\0${world.root}/policy.toml`)[0]);
  }
  const client = await start();
  pane.tmux("resize-window", "-x100", "-y30");
  await until(() => /^30 100$/m.test(pane.screen()) || void pane.enter("size"), "the new size");
  pane.press("C-z");
  await pane.shows(/Stopped[^]*ready>/);
  pane.enter("clear; stty -g | cmp - ../before && echo same; fg");
  await pane.shows(/^same\n.*RELAYED/);
  pane.enter("two");
  await pane.shows(/^got two$/m);

  // The client cannot announce this stop, and the kernel does not keep a monitor from reading.
  process.kill(client, "SIGSTOP");
  await pane.shows(/got two[^]*Stopped[^]*ready>/);
  pane.enter("clear; echo for the shell; fg");
  await pane.shows(/^for the shell\n.*RELAYED/);
  await until(() => /^got three$/m.test(pane.screen()) || void pane.enter("three"), "the keys to pass again");
  assert.doesNotMatch(pane.screen(), /got .*shell/);

  pane.enter("ask");
  await pane.shows(/Allow this/);
  process.kill(client, "SIGSTOP");
  await pane.shows(/Stopped[^]*ready>/);
  pane.enter("clear; fg");
  await until(
    () => /Allow this/.test(pane.screen()) && !/ready>/.test(pane.screen()),
    "the question to be shown again",
  );
  pane.enter("y");
  await until(() => world.exists(".envrc"), "the approved file");
  await pane.shows(/got three/);
  pane.press("C-c");
  await pane.shows(/got three[^]*ready>/);
  pane.enter('clear; echo "status $?"; stty -g | cmp - ../before && echo restored');
  await pane.shows(/^restored$/m);

  await start();
  assert.equal(pane.state("#{mouse_any_flag}"), "1");
  fs.rmSync(world.path(".envrc"));
  pane.enter("ask");
  await pane.shows(/Allow this/);
  process.kill((await liveRuns(world))[0].pid, "SIGKILL");
  await pane.shows(/monitor has died.*\nready>/);
  pane.enter('echo "status $?"; stty -g | cmp - ../before && echo restored');
  await pane.shows(/^status 125\nrestored$/m);
  assert.equal(pane.state("#{mouse_any_flag} #{alternate_on}"), "0 0");

  process.kill(await start(), "SIGKILL");
  await pane.shows(/Killed[^]*ready>/);
  await until(() => pane.state("#{mouse_any_flag}") === "0", "the reports to stop");
  pane.enter("clear; stty -g | cmp - ../before && echo restored");
  await pane.shows(/^restored$/m);
  assert.ok(!usedNode());
});

test("runs that follow each other get the monitor of their workspace, however they name it", async (t) => {
  const { world, daemon, usedNode } = await servedWorld(t, { setup: "git init -q inner" });
  await world.host("for n in 1 2 3; do $CLIENT run -- true; done");
  const monitorFor = async (flags, cwd) => {
    const run = await startScript(world, "echo up; read", { flags, cwd, keepInput: true });
    const [pid] = busyMonitorsOf(daemon);
    run.child.stdin.end("\n");
    assert.equal((await run.done).code, 0);
    return pid;
  };
  const outer = await monitorFor([], world.path("src"));
  const inner = await monitorFor([], world.path("inner"));
  assert.notEqual(inner, outer);
  assert.equal(await monitorFor(["--workspace", ".."], world.path("inner")), outer);
  assert.equal(await monitorFor(["--workspace", "project/inner"], world.home), inner);
  assert.ok(monitorsOf(daemon).length <= 3, "two are kept, and one is spare");
  assert.ok(!usedNode());
});

test("what no monitor takes goes to Node, with its streams, descriptors and umask as they were", async (t) => {
  const { world, daemon, usedNode } = await servedWorld(t);
  const policy = world.policy("")[1];
  const cases = [
    ["$CLIENT run --nonsense -- true", 125, /Unknown option '--nonsense'/],
    ["ulimit -f 100000; $CLIENT run -- echo a", 0, /^a\n$/],
    [`${AT_TERMINAL} 'stty tostop; $CLIENT run -- tty'`, 0, /^\/dev\/console/],
    [`${AT_TERMINAL} '$CLIENT run -- tty < /dev/tty'`, 0, /^\/dev\/console/],
    ["$CLIENT run --help", 0, /^Run a program|usage/i],
    [`umask 027; echo in | $CLIENT run --policy /dev/fd/3 -- sh -c 'cat; umask' 3< ${policy}`, 0, /^in\n0027\n/],
    [
      `cp -P $CLIENT ../other; mkdir ../x; mv ../other ../x; ln -s ${ROOT}/dist/broker ..; ../x/other run -- echo a`,
      0,
      /^a\n$/,
    ],
  ];
  for (const [script, code, pattern] of cases) {
    const result = await world.host(script);
    assert.match(result.stdout + result.stderr, pattern);
    assert.deepEqual([result.code, usedNode()], [code, true], script);
  }
  // The copy has no link to a Node beside it, and so has found the one on PATH. The original needs none.
  const env = fs.existsSync(`${ROOT}/dist/native/node`) ? { PATH: "/nowhere" } : {};
  daemon.child.kill("SIGSTOP");
  const alone = await world.cellward(["run", "--no-daemon", "--", "/bin/echo", "a"], { env });
  assert.deepEqual([alone.stdout, usedNode()], ["a\n", true]);
});

test("SIGUSR1 ends a monitor, and opens no debugging port", async (t) => {
  const { world } = await servedWorld(t);
  for (const flags of [[], ["--no-daemon"]]) {
    const run = world.start([CLIENT, "run", ...flags, "--", "sh", "-c", "echo up; cat"], { keepInput: true });
    await until(() => run.output.stdout);
    process.kill((await liveRuns(world))[0].pid, "SIGUSR1");
    const { code, signal, stderr } = await run.done;
    assert.deepEqual([code, signal], flags.length > 0 ? [null, "SIGUSR1"] : [125, null], stderr);
  }
});

test("a client that sees other files is declined", { skip: !IS_ROOT }, async (t) => {
  const { world, usedNode } = await servedWorld(t, {
    user: USERS.at(-1),
    setup: "mkdir ../other; touch ../other/mine",
  });
  const same = await world.host("unshare -m $CLIENT run -- ls");
  assert.deepEqual([same.stdout, usedNode()], ["README.md\nsrc\n", false]);
  const other = await world.host("unshare -m sh -c 'mount --bind ../other .; cd $PWD; $CLIENT run -- ls'");
  assert.deepEqual([other.stdout, usedNode()], ["mine\n", true]);
  assert.match(other.stderr, /not using the daemon: it sees other files/);
});

test("nothing is sent to a socket of another user", { skip: !IS_ROOT }, async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  // It asks for the command as a monitor would, and prints how many bytes and descriptors came.
  const server = `import os, socket, struct, sys
os.makedirs(sys.argv[1] + "/cellward"); listener = socket.socket(socket.AF_UNIX); listener.bind(sys.argv[1] + "/cellward/daemon.sock")
os.setuid(int(sys.argv[2])); listener.listen(); print("up", flush=True)
peer = listener.accept()[0]; listener.close(); got = [len(peer.recv(99))]
if got[0]: peer.send(struct.pack("ii", 5, 0)); got += [len(socket.recv_fds(peer, 8, 1)[1]) for _ in range(6)]
print(got)`;
  for (const [uid, expected] of [
    [0, "[18, 1, 1, 1, 1, 1, 1]"],
    [65534, "[0]"],
  ]) {
    const XDG_RUNTIME_DIR = `${world.root}/${uid}`;
    const { output, done } = world.start(["python3", "-c", server, XDG_RUNTIME_DIR, String(uid)]);
    await until(() => output.stdout, "the server");
    await world.start([CLIENT, "run", "--help"], { env: { XDG_RUNTIME_DIR } }).done;
    assert.equal((await done).stdout, `up\n${expected}\n`);
  }
});
