import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import net from "node:net";
import { test } from "node:test";
import { openDatagrams } from "../../../dist/broker/exporter/datagram.js";
import { openNotifier } from "../../../dist/broker/daemon/systemd.js";
import { compileFilter } from "../../../dist/native/binding/filter.js";
import { customAgent } from "../../support/custom-agent.js";
import { COMMAND, liveRuns, monitorsOf, startDaemon, startScript, stateFolder } from "../../support/daemon.js";
import { CELLWARD, makeWorld, until, USERS } from "../../support/world.js";

const rootOnly = { skip: process.getuid() !== 0 };

/** Stands in for systemd's notify socket, or the journal's. */
function datagramSocket(t, world, name) {
  const [path, heard] = [`${world.root}/${name}`, []];
  const { createSocket } = createRequire(import.meta.url)("unix-dgram");
  const socket = createSocket("unix_dgram", (bytes) => heard.push(bytes.toString()));
  socket.bind(path);
  fs.chmodSync(path, 0o666);
  t.after(() => socket.close());
  return { path, heard, hears: (pattern) => until(() => heard.find((text) => pattern.test(text)), `${pattern}`) };
}

test("an activated daemon reports to systemd and the journal, reloads, and drains", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir -p ~/xdg/cellward ~/credentials; echo $DECOY > ~/credentials/key" });
  const [notify, journal] = ["notify", "journal"].map((name) => datagramSocket(t, world, name));
  world.env.XDG_RUNTIME_DIR = `${world.home}/xdg`;
  const socket = `${world.home}/xdg/cellward/daemon.sock`;
  const unit = { ...world.env, NOTIFY_SOCKET: notify.path, WATCHDOG_USEC: 600_000 };
  unit.CREDENTIALS_DIRECTORY = `${world.home}/credentials`;
  const daemon = world.start([
    ...["systemd-socket-activate", "--listen", socket, ...Object.entries(unit).map((pair) => `-E${pair.join("=")}`)],
    ...[process.execPath, CELLWARD, "serve", "--drain", "10m", "--journal-socket", journal.path],
  ]);
  await until(() => daemon.output.stderr.includes("Listening"), "the socket");
  assert.deepEqual(notify.heard, []);

  const secret = '[secrets.KEY]\nfrom = "credential:key"\nhosts = ["api.example.test"]\n';
  const script = 'echo "$KEY"; echo up; read; echo x > late.txt; echo x > fine.txt';
  const run = await startScript(world, script, { flags: world.policy(secret), keepInput: true });
  assert.ok(run.output.stdout.length > 20 && !run.output.stdout.includes(world.decoy), "a placeholder");
  const [{ id, host, pid }] = await liveRuns(world);
  assert.deepEqual([host, monitorsOf(daemon).includes(pid)], ["daemon", true]);
  assert.doesNotMatch(
    fs.readFileSync(`/proc/${run.child.pid}/maps`, "utf8"),
    /better_sqlite3/,
    "the client is no monitor",
  );
  assert.match(
    notify.heard.find((text) => !text.startsWith("WATCHDOG")),
    /^READY=1/,
  );
  await notify.hears(/^WATCHDOG=1$/);
  await journal.hears(new RegExp(`^MESSAGE=run started\nPRIORITY=6\nSYSLOG_IDENTIFIER=cellward\nCELLWARD_RUN=${id}\n`));

  world.policy(`${secret}[files]\nreadonly = ["late.txt"]`);
  daemon.child.kill("SIGHUP");
  await notify.hears(/^RELOADING=1\nMONOTONIC_USEC=\d+$/);
  await notify.hears(/^READY=1$/);

  daemon.child.kill("SIGTERM");
  await notify.hears(/^STOPPING=1$/);
  const meanwhile = await world.inCell("echo alone");
  assert.deepEqual([meanwhile.stdout, meanwhile.code], ["alone\n", 0]);
  assert.match(meanwhile.stderr, /not using the daemon: it is shutting down/);
  run.child.stdin.end("\n");
  assert.equal((await run.done).code, 0);
  assert.deepEqual([world.exists("late.txt"), world.exists("fine.txt")], [false, true]);
  assert.equal((await daemon.done).code, 0);
  assert.ok(!`${journal.heard} ${daemon.output.stderr}`.includes(world.decoy));
});

test("a job's run has a monitor process, which ends it in order when the unit is stopped", async (t) => {
  const world = await makeWorld(t);
  const notify = datagramSocket(t, world, "notify");
  const { words } = customAgent(world, "bot", 'console.log("up"); setTimeout(() => {}, 600_000);');
  const text = `version = 1\nagent = "bot"\nown_tools = true\npolicy = "${words.at(-1)}"\nworkspace = "project"\n`;
  const file = world.write(`${world.home}/job.toml`, text);
  const job = world.startCellward(["service", "job", file], { env: { NOTIFY_SOCKET: notify.path } });
  await until(() => job.output.stdout === "up\n" || job.child.exitCode !== null, "the agent");
  const [{ id, pid }] = await liveRuns(world);
  await notify.hears(new RegExp(`^READY=1\nSTATUS=run ${id}$`));
  assert.deepEqual(monitorsOf(job), [pid]);
  assert.match((await world.cellward(["detach"])).stderr, /ends with it/);
  job.child.kill("SIGTERM");
  const { code, stderr } = await job.done;
  assert.equal(code, 143);
  assert.match(stderr, /ending the run: .*SIGTERM/);
});

test("READY=1 reaches a manager whose queue was full", async (t) => {
  const notify = datagramSocket(t, await makeWorld(t, { repository: false }), "notify");
  const other = openDatagrams(notify.path);
  const systemd = openNotifier({ NOTIFY_SOCKET: notify.path });
  t.after(() => [other, systemd].forEach((one) => one[Symbol.dispose]()));
  while (other.send(Buffer.from("STATUS=of another service")));
  systemd.send("READY=1");
  systemd.send("STOPPING=1");
  await notify.hears(/^STOPPING/);
  assert.deepEqual(notify.heard.slice(-2), ["READY=1", "STOPPING=1"]);
});

test("runs that outlast the drain are stopped, and there is one daemon at a time", async (t) => {
  const world = await makeWorld(t);
  const daemon = await startDaemon(world, { args: ["--drain", "0"] });
  assert.match((await world.cellward(["serve"])).stderr, /a daemon already listens/);
  const run = await startScript(world, "echo up; sleep 600");
  daemon.child.kill("SIGTERM");
  const { code, stderr } = await run.done;
  assert.deepEqual([code, (await daemon.done).code], [143, 0]);
  assert.match(stderr, /the daemon is shutting down/);
  assert.deepEqual(fs.readdirSync(`${stateFolder(world)}/run`), []);
});

test("runs take nothing from the daemon's environment or from each other, and nonsense harms none", async (t) => {
  const world = await makeWorld(t, { setup: "echo TOKEN=$DECOY > .env" });
  await startDaemon(world, { env: { MINE: "daemon", THEIRS: "daemon" } });
  const flags = world.policy('[env]\npass = ["MINE", "THEIRS"]');
  const script = 'echo "$MINE,$THEIRS"; cat .env; ls /tmp; : > /tmp/$MINE; echo up; cat';
  const first = await startScript(world, script, { flags, env: { MINE: "first" }, keepInput: true });
  for (const nonsense of ["{", "null\n", '{"kind":"run"}\n', '{"kind":"run","request":{}}\n', "x".repeat(17 << 20)]) {
    const socket = net.connect(`${stateFolder(world)}/run/daemon.sock`).on("error", () => {});
    await new Promise((closed) => socket.end(nonsense).resume().on("close", closed));
  }
  const second = await startScript(world, script, { flags, env: { MINE: "second" }, keepInput: true });
  const [one, two] = [first, second].map(({ output }) => output.stdout.split("\n"));
  assert.deepEqual([one[0], two[0], two[2]], ["first,", "second,", "up"]);
  assert.notEqual(one[1], two[1], "each run has canaries of its own");
  assert.deepEqual(
    (await liveRuns(world)).map(({ host }) => host),
    ["daemon", "daemon"],
  );
});

test("the control socket refuses another user, even root, whom no file mode stops", rootOnly, async (t) => {
  const world = await makeWorld(t);
  const daemon = await startDaemon(world);
  const socket = net.connect(`${stateFolder(world)}/run/daemon.sock`).on("error", () => {});
  const [reply] = await once(socket, "data");
  assert.deepEqual(JSON.parse(reply), { kind: "declined", why: "it belongs to another user" });
  await until(() => daemon.output.stderr.includes('"uid":0'), "the warning");
});

test("the installed units pass systemd-analyze, and a unit that was edited is not replaced", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir ~/xdg" });
  const install = (...flags) => world.cellward(["service", "install", "--credential", "key:/etc/a%b", ...flags]);
  const [own, system] = [await install(), await install("--system", "--output", `${world.root}/system`)];
  const [ownFiles, systemFiles] = [own, system].map(({ stdout }) => stdout.trim().split("\n"));
  assert.deepEqual([ownFiles.length, systemFiles.length], [3, 2]);
  for (const args of [["--user", ...ownFiles], systemFiles]) {
    const env = { XDG_RUNTIME_DIR: `${world.home}/xdg` };
    const { code, stderr } = await world.start(["systemd-analyze", "verify", "--man=no", ...args], { env }).done;
    assert.deepEqual([code, stderr.split("\n").filter((line) => line.includes("cellward"))], [0, []]);
  }
  const service = `${world.home}/.config/systemd/user/cellward.service`;
  assert.match(fs.readFileSync(service, "utf8"), /^LoadCredential=key:\/etc\/a%%b$/m);
  fs.appendFileSync(service, "# mine\n");
  assert.match((await install()).stderr, /exists and differs/);
  assert.equal((await install("--force")).code, 0);
});

/** The filter that systemd builds from a unit's settings. */
function filterOf(settings) {
  const expand = (name) =>
    name.startsWith("@")
      ? execFileSync("systemd-analyze", ["syscall-filter", name])
          .toString()
          .match(/(?<=^ +)[@\w-]+$/gm)
          .flatMap(expand)
      : name;
  const denied = settings.SystemCallFilter.slice(1).split(" ").flatMap(expand);
  const families = { AF_UNIX: 1, AF_INET: 2, AF_INET6: 10, AF_NETLINK: 16 };
  const open = settings.RestrictAddressFamilies.split(" ").map((name) => families[name]);
  const spaces = { mnt: 17, cgroup: 25, uts: 26, ipc: 27, user: 28, pid: 29, net: 30, time: 7 };
  const closed = Object.keys(spaces).filter((name) => !settings.RestrictNamespaces.split(" ").includes(name));
  const refuse = (call, mask, value) => ({ call, action: "EPERM", when: [{ argument: 0, mask, value }] });
  const rules = [
    ...[...new Set([...denied, "personality", "sched_setattr"])].map((call) => ({ call, action: "EPERM" })),
    { call: "clone3", action: "ENOSYS" },
    ...[...Array(46).keys()].flatMap((family) => (open.includes(family) ? [] : refuse("socket", 0xff, family))),
    ...closed.flatMap((name) =>
      ["clone", "unshare", "setns"].map((call) => refuse(call, 1 << spaces[name], 1 << spaces[name])),
    ),
  ];
  return compileFilter({ otherwise: "allow", rules });
}

test("cells start and work under the system unit's hardening", rootOnly, async (t) => {
  const world = await makeWorld(t);
  await world.cellward(["service", "install", "--system", "--output", world.root]);
  const lines = fs.readFileSync(`${world.root}/cellward@.service`, "utf8").matchAll(/^(\w+)=(.*)$/gm);
  const settings = Object.fromEntries([...lines].map(([, key, value]) => [key, value]));
  const filter = world.write(`${world.root}/filter`, filterOf(settings));
  const { uid, gid } = world.user.ids;
  const hardened = `umask ${settings.UMask}; ulimit -c 0
    exec bwrap --dev-bind / / --ro-bind /usr /usr --ro-bind /etc /etc --cap-add ALL --seccomp 3 3< ${filter} \
      setpriv --reuid ${uid} --regid ${gid} --clear-groups --bounding-set -all --inh-caps -all ${COMMAND} serve`;
  const daemon = (await makeWorld(t, { user: USERS.at(-1), repository: false })).start(["sh", "-c", hardened], {
    env: world.env,
  });
  // The daemon is a child of bwrap, and outlives it.
  t.after(() => process.kill(-daemon.child.pid, "SIGKILL"));
  await until(() => daemon.output.stderr.includes('"ready"') || daemon.child.exitCode !== null, "the daemon");
  const run = await startScript(
    world,
    "mkdir made && echo x > made/f && git add . && git commit -qm second && echo up; cat",
    {
      keepInput: true,
    },
  );
  const [{ host, pid }] = await liveRuns(world);
  assert.equal(host, "daemon", daemon.output.stderr);
  assert.match(
    fs.readFileSync(`/proc/${pid}/status`, "utf8"),
    /Umask:\t0077[^]*CapBnd:\t0+\n[^]*NoNewPrivs:\t1\nSeccomp:\t2/,
  );
  run.child.stdin.end();
  assert.equal((await run.done).code, 0);
  assert.equal(fs.statSync(world.path("made/f")).mode & 0o777, 0o666 & ~process.umask());
});

test("a job file runs a headless agent on a copy, with a credential, and exports its result", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir ~/credentials ~/results; echo $DECOY > ~/credentials/model-key" });
  const notify = datagramSocket(t, world, "notify");
  const source = `import fs from "node:fs";
    fs.writeFileSync("report", [process.argv.at(-1), fs.readFileSync("src/a.txt", "utf8").trim(), process.env.KEY].join());`;
  const { words } = customAgent(world, "bot", source, '[secrets.KEY]\nfrom = "env:KEY"\nhosts = ["api.example.test"]');
  const job = `\uFEFFversion = 1\r\nagent = "bot"\nown_tools = true\nargs = ["task"]\npolicy = "${words.at(-1)}"
    template = "~/project"\nworkspace = "results"\nexport = ["report"]\n[credentials]\nKEY = "model-key"\n`;
  const file = world.write(`${world.home}/nightly.toml`, job);
  const env = { NOTIFY_SOCKET: notify.path, CREDENTIALS_DIRECTORY: `${world.home}/credentials` };
  const { code, stderr } = await world.cellward(["service", "job", file], { env });
  assert.equal(code, 0, stderr);
  const report = world.read(`${world.home}/results/report`);
  assert.match(report, /^task,hello,\S{20,}$/);
  assert.ok(!report.includes(world.decoy) && !world.exists("report"));
  await notify.hears(/^READY=1\nSTATUS=run /);
  assert.equal(notify.heard[0], "READY=1\nSTATUS=copying the template");
  world.write(file, job.replace("args", "arg"));
  assert.match((await world.cellward(["service", "job", file], { env })).stderr, /nightly\.toml:4.*arg/);
});

test("at a terminal: a question through the daemon, Ctrl-Z, detach and attach", async (t) => {
  const world = await makeWorld(t);
  await startDaemon(world);
  Object.assign(world.env, { SHELL: "/bin/sh", HISTFILE: "/dev/null" });
  const tmux = async (...args) => (await world.start(["tmux", "-S", `${world.root}/tmux`, ...args]).done).stdout;
  const sees = (pattern) => until(async () => pattern.test(await tmux("capture-pane", "-p")), `${pattern}`);
  const type = (line) => tmux("send-keys", line, "Enter");
  await tmux("new-session", "-d", "-x", "150", "-y", "60", "bash --norc");
  try {
    const program = 'echo x > .envrc; while read -r line; do echo "[$line] $(stty size)"; done; exit 6';
    await type(`${COMMAND} run -- sh -c '${program}'`);
    await sees(/Allow this/);
    await type("y");
    await until(() => world.exists(".envrc"), "the approved write");
    await sees(/run -- sh/);
    await tmux("send-keys", "C-z");
    await sees(/Stopped/);
    await type("fg");
    await until(async () => (await liveRuns(world))[0].state === "running", "fg");
    await type("one");
    await sees(/\[one\] \d+ 150/);

    assert.equal((await world.cellward(["detach"])).code, 0);
    await sees(/detached; the run goes on[^]*[$#]\s*$/);
    await tmux("resize-window", "-x", "120");
    await type(`clear; ${COMMAND} attach; echo first=$?; ${COMMAND} attach; echo second=$?`);
    await sees(/attached to run/);
    await type("two");
    await sees(/\[two\] \d+ 1(19|20)/);
    await tmux("send-keys", "C-]");
    await sees(/first=0[^]*attached to run/);
    // Until the terminal is raw, it would take Ctrl-D for itself.
    await type("three");
    await sees(/\[three\]/);
    await tmux("send-keys", "C-d");
    await sees(/second=6/);
  } catch (error) {
    throw new Error(`${error.message}\n${await tmux("capture-pane", "-p")}`, { cause: error });
  } finally {
    await tmux("kill-server");
  }
});
