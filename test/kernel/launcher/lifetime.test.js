import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../support/world.js";
import { forEachUser, launcherWorld, processesWith } from "./support.js";

forEachUser((open) => {
  test("a cell dies whole with its program, and with a broker that is killed", async (t) => {
    const world = await open(t);
    const stray = `setsid bash -c 'trap "" TERM HUP; echo up; exec -a "$MARK" sleep 600'`;
    const options = { env: { MARK: `stray-${world.decoy}` } };
    assert.equal(
      await world.cell(`${stray} > /tmp/out & until grep -qs "$MARK" /proc/*/cmdline; do :; done; echo done`, options),
      "done",
    );
    assert.deepEqual(processesWith(world.decoy), []);

    const broker = world.start(world.relayed(`${stray} & wait`, options));
    await until(() => processesWith(world.decoy).length === 2, "the stray process");
    broker.child.kill("SIGKILL");
    await until(() => processesWith(world.decoy).length === 0, "the cell's end");
  });

  test("start, signal, stop, freeze and dispose", async (t) => {
    const world = await open(t);
    const seen = await world.asUser(async ({ shell, until, fs }) => {
      const unstarted = await shell("echo ran");
      unstarted.cell[Symbol.dispose]();
      const early = await shell("sleep 600");
      early.cell.signal(15);

      const steered = await shell("setsid sleep 600 & kill -STOP $$; echo continued; read; exit 7");
      let stops = 0;
      steered.cell.onStopped(() => (stops++, steered.cell.signal(18)));
      steered.cell.start();
      await steered.shows("continued");
      const states = () =>
        [2, 3]
          .map((pid) => fs.readFileSync(`${steered.cell.root.magicLink}/proc/${pid}/stat`, "utf8").split(" ")[2])
          .join("");
      steered.cell.freeze(true);
      await until(() => states() === "TT", "a frozen cell");
      steered.cell.freeze(false);
      await until(() => states() === "SS", "a thawed cell");
      steered.type("");

      const disposed = await shell("echo up; sleep 600");
      disposed.cell.start();
      await disposed.shows("up");
      disposed.cell[Symbol.dispose]();
      return [...(await Promise.all([unstarted, early, steered, disposed].map((each) => each.result()))), stops];
    });
    assert.deepEqual(seen, [
      { code: 137, signal: 9, output: "" },
      { code: 143, signal: 15, output: "" },
      { code: 7, output: "continued\n" },
      { code: 137, signal: 9, output: "up\n" },
      1,
    ]);
  });

  test("sockets and trapped calls are handed to the broker", async (t) => {
    const world = await open(t);
    const seen = await world.asUser(async ({ shell, once, net, connectOn }) => {
      const listeners = [
        { kind: "tcp", address: "127.7.0.1", port: 80 },
        { kind: "unix", path: "/run/deep/a.sock" },
        { kind: "unix", path: "/tmp/b.sock" },
        { kind: "udp", address: "0.0.0.0", port: 53 },
      ];
      const trapped = (value) => ({ call: "umask", when: { argument: 0, mask: 0o700, value } });
      const made = await shell(
        `python3 -uc 'import ctypes, socket as s
for family, address in (s.AF_INET, ("127.7.0.1", 80)), (s.AF_UNIX, "/run/deep/a.sock"), (s.AF_UNIX, "/tmp/b.sock"):
    c = s.socket(family); c.connect(address); print(c.recv(9).decode())
print([ctypes.CDLL(None).umask(mask) < 0 for mask in (0o100, 0o200, 0o400)])
server = s.create_server(("127.0.0.1", 8000)); print("serving"); server.accept()[0].send(b"from the cell")'`,
        { listeners, traps: [trapped(0o100), trapped(0o200), { call: "mmap2" }] },
      );
      // With the listener closed, a trapped call fails.
      made.cell.notifications[Symbol.dispose]();
      for (const [index, listener] of made.cell.listeners.slice(0, 3).entries())
        net
          .createServer((socket) => socket.end(`gate ${index}`))
          .listen({ fd: listener.release() })
          .unref();
      const connect = async () => {
        const socket = await made.cell.tcpSocket("127.0.0.1");
        try {
          connectOn(socket, { host: "127.0.0.1", port: 8000 });
          return socket.release();
        } finally {
          socket[Symbol.dispose]();
        }
      };
      const refused = await connect().catch((error) => error.code);
      made.cell.start();
      await made.shows("serving");
      const [reply] = await once(new net.Socket({ fd: await connect() }), "data");
      return [refused, String(reply), (await made.result()).output];
    });
    assert.deepEqual(seen, ["ECONNREFUSED", "from the cell", "gate 0\ngate 1\ngate 2\n[True, True, False]\nserving\n"]);
  });
});

test("a spawn that fails names the cause, and none leaks a descriptor or a process", async (t) => {
  const world = await launcherWorld(t);
  const { errors, leaked } = await world.asUser(async ({ shell, until, fs }) => {
    const executable = { path: "/usr/bin/env", device: 0n, inode: 1n, argv: ["env"] };
    const twice = { kind: "tcp", address: "127.0.0.1", port: 80 };
    const faults = [
      { executable },
      { cwd: "/absent" },
      { env: { A: "a\0b" } },
      { mounts: ["/tmp"] },
      { listeners: [twice, twice] },
      { traps: [{ call: "mkdri" }] },
      { limits: { processes: -1 } },
    ];
    const count = () => fs.readdirSync("/proc/self/fd").length;
    await (await shell("true")).result();
    const before = count();
    const errors = [];
    for (const fault of faults) errors.push(await shell("true", fault).catch((error) => error.message));
    for (let round = 0; round < 5; round++)
      await (await shell("true", { covers: [{ at: "/etc/passwd", content: Buffer.alloc(0) }] })).result();
    await until(
      () =>
        fs.readdirSync("/proc").every((pid) => {
          try {
            return !fs.readFileSync(`/proc/${pid}/status`, "utf8").includes(`\nPPid:\t${process.pid}\n`);
          } catch {
            return true;
          }
        }),
      "children to be reaped",
    );
    return { errors, leaked: count() - before };
  });
  const causes = [
    /not the file that was checked/,
    /enter \/absent/,
    /NUL/,
    /its own \/tmp/,
    /bind 127.0.0.1:80/,
    /mkdri/,
    /processes must be/,
  ];
  causes.forEach((cause, index) => assert.match(errors[index], cause));
  assert.equal(leaked, 0);
});
