// What a work cell's system calls must do, and must not, on a read-only view with the monitor behind it.
import assert from "node:assert/strict";
import fs from "node:fs";
import { describe, test } from "node:test";
import { CELLWARD, makeWorld, USERS } from "../../support/world.js";
import {
  all,
  attempts,
  hostListeners,
  kernelWithout,
  NO_LANDLOCK,
  NO_WAIT_KILLABLE,
  outcomes,
  succeeded,
} from "../launcher/support.js";

const DENY = ["--ask", "deny"];
const onKernel = (world, rules, script, flags = DENY) =>
  world.start([...kernelWithout(rules), process.execPath, CELLWARD, "run", ...flags, "--", "bash", "-ec", script]).done;

for (const user of USERS)
  describe(`as ${user.name}`, () => {
    test("calls that a read-only mount would refuse work", async (t) => {
      const world = await makeWorld(t, { user });
      const works = {
        access: "os.access('src/a.txt', os.W_OK) or os.stat('')",
        fchmod: "os.fchmod(os.open('src/a.txt', os.O_RDONLY), 0o751)",
        times: "os.utime('README.md', (5, 6))",
        fifo: "os.mkfifo('pipe')",
        bind: "socket.socket(socket.AF_UNIX).bind('socket')",
        unnamed: "os.link(f'/proc/self/fd/{os.open(\"src\", os.O_TMPFILE | os.O_WRONLY)}', 'named', src_dir_fd=0)",
        reopened: "open(f'/proc/self/fd/{os.open(\"src/a.txt\", os.O_RDONLY)}', 'a').write('more')",
        throughFolder: "os.mkdir(f'/dev/fd/{os.open(\"src\", os.O_RDONLY)}/inner')",
        umask: "(os.umask(0o027), os.mkdir('masked'))",
        notText: "[os.mkdir(name) for name in [b'\\xfe', b'\\xff']]",
      };
      assert.deepEqual(outcomes(await world.inCell(attempts(works))), all(works, "ok"));
      const seen = await world.host(
        "stat -c '%a' src/a.txt masked; stat -c %Y README.md; stat -c %F pipe socket named src/inner",
      );
      assert.equal(seen.stdout, "751\n750\n6\nfifo\nsocket\nregular empty file\ndirectory\n");
      assert.equal(world.read("src/a.txt"), "hello\nmore");
      assert.equal(fs.readdirSync(world.workspace, "latin1").filter((name) => name > "\xf0").length, 2);
    });

    test("no descriptor gives more than was decided", async (t) => {
      const world = await makeWorld(t, { user, setup: "mkdir .vscode; echo {} > .vscode/tasks.json; echo x > ~/note" });
      const reading = "os.open('.vscode/tasks.json', os.O_RDONLY)";
      const writing = "os.open('src/a.txt', os.O_WRONLY)";
      const refused = {
        truncate: "os.open('.vscode/tasks.json', os.O_RDONLY | os.O_TRUNC)",
        reopen: `open(f'/proc/self/fd/{${reading.replaceAll("'", '"')}}', 'w').close()`,
        mode: `os.fchmod(${reading}, 0o777)`,
        setuid: `os.fchmod(${writing}, 0o4755)`,
        setuidAtBirth: "os.open('new', os.O_WRONLY | os.O_CREAT, 0o4755)",
        above: "os.mkdir('../made', dir_fd=os.open('.', os.O_RDONLY)) or os.stat('../note')",
        secondName: "os.link('.vscode/tasks.json', 'other')",
      };
      const result = await world.inCell(attempts(refused), { flags: DENY });
      assert.deepEqual(succeeded(result), []);
      assert.equal(world.read(".vscode/tasks.json"), "{}\n");
      assert.deepEqual(["new", "../made", "other"].filter(world.exists), []);
      assert.deepEqual(outcomes(await world.host(attempts(refused))), all(refused, "ok"));
    });

    test("the monitor lends no privilege", async (t) => {
      const world = await makeWorld(t, { user, setup: "chmod 444 README.md" });
      const refused = {
        device: "os.mknod('null', 0o20666, os.makedev(1, 3))",
        attribute: "os.setxattr('src/a.txt', 'security.mark', b'1')",
        readOnly: "open('README.md', 'w')",
      };
      const script = attempts({ ...refused, giveAway: "os.chown('src/a.txt', 4321, 4321)" });
      const giveAway = user.name === "root" ? "ok" : "EPERM";
      const expected = { device: "EPERM", attribute: "EPERM", readOnly: "EACCES", giveAway };
      assert.deepEqual(outcomes(await world.inCell(script)), expected);
      assert.notEqual(fs.statSync(world.path("src/a.txt")).uid, 4321);
      if (user.name === "root") assert.equal(outcomes(await world.host(script)).readOnly, "ok");
    });

    test("a process that is not dumpable can write, and a file that was just written can be run", async (t) => {
      const world = await makeWorld(t, { user });
      const script = `python3 - <<'END'
import ctypes, os
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
program, top = open("/bin/true", "rb").read(), os.open(".", os.O_RDONLY)
os.mkdir("made"), os.mkdir("made-at", dir_fd=top)
for index in range(60):
    file = os.open(f"made/{index}", os.O_WRONLY | os.O_CREAT, 0o755)
    os.write(file, program), os.close(file)
    os.waitpid(os.posix_spawn(f"made/{index}", ["true"], {}), 0)
END`;
      const { code, stderr } = await world.inCell(script);
      assert.equal(code, 0, stderr);
      assert.ok(world.exists("made-at") && world.exists("made/59"));
    });
  });

for (const [kernel, rules] of [
  ["this kernel", []],
  ["a kernel without Landlock or killable waits", [...NO_LANDLOCK, ...NO_WAIT_KILLABLE]],
]) {
  test(`a call that signals interrupt acts once, on ${kernel}`, async (t) => {
    const world = await makeWorld(t);
    const script = `python3 - <<'END'
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None), signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for index in range(300):
    os.mkdir(f"src/{index}")
    os.close(os.open(f"src/{index}/f", os.O_WRONLY | os.O_CREAT | os.O_EXCL))
signal.setitimer(signal.ITIMER_REAL, 0)
print(len(os.listdir("/proc/self/fd")))
END`;
    const { stdout, stderr } = await onKernel(world, rules, script);
    assert.equal(stdout, "4\n", stderr);
    assert.ok(world.exists("src/299/f"));
  });

  test(`the host's FIFOs and sockets are out of reach, and the cell's own work, on ${kernel}`, async (t) => {
    const world = await makeWorld(t);
    const reach = await hostListeners(world);
    assert.deepEqual(outcomes(await world.host(attempts(reach))), all(reach, "ok"));
    const own = `
      mkfifo own.fifo; (echo through > own.fifo &); grep -qx through own.fifo
      python3 -c 'import socket
for path in ["own.sock", "/tmp/own.sock"]:
    server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen()
    socket.socket(socket.AF_UNIX).connect(path)'
      ${attempts(reach)}`;
    const result = await onKernel(world, rules, own);
    assert.deepEqual(succeeded(result), []);
  });
}

// Only without Landlock does the monitor make these connections.
test("connections within a cell are not logged, and do not use up the run's request rate", async (t) => {
  const world = await makeWorld(t);
  const script = `python3 -c '
import socket
server = socket.create_server(("127.0.0.1", 0))
for _ in range(50): socket.create_connection(server.getsockname()).close(); server.accept()[0].close()'`;
  const { code, stderr } = await onKernel(world, NO_LANDLOCK, script, world.policy("limits.request_rate = 20"));
  assert.equal(code, 0, stderr);
  assert.deepEqual(
    (await world.log()).filter(({ subject }) => subject.kind === "network"),
    [],
  );
});
