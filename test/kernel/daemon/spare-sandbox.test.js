// A kept monitor starts bubblewrap ahead for its next run.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../../support/combinations.js";
import { childrenOf, commandLineOf, monitorsOf, startDaemon, stateFolder } from "../../support/daemon.js";
import { CLIENT, makeWorld, until, USERS } from "../../support/world.js";

for (const user of ALL_COMBINATIONS ? USERS : USERS.slice(0, 1))
  test(`a spare sandbox is used only where a new one would be the same, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const daemon = await startDaemon(world);
    const inits = () => monitorsOf(daemon).flatMap(childrenOf).flatMap(childrenOf);
    const spare = () => until(() => inits().find((pid) => commandLineOf(pid).startsWith("/cellward/")), "a spare");
    const namespaceOf = async () => fs.readlinkSync(`/proc/${await spare()}/ns/pid`);
    /** `change` is made while the spare waits. */
    async function next(script, { change = () => {}, flags = [] } = {}) {
      const namespace = await namespaceOf();
      await change();
      const { stdout, stderr } = await world.inCell(`readlink /proc/self/ns/pid; ${script}`, { flags });
      const [own, ...lines] = stdout.trim().split("\n");
      assert.match(own, /^pid:/, stderr);
      return [own === namespace, ...lines];
    }
    // The kernel gives a new namespace the number of one that has gone, unless that is held.
    const hold = async () => {
      const fd = fs.openSync(`/proc/${await spare()}/ns/pid`, "r");
      t.after(() => fs.closeSync(fd));
    };

    await world.inCell("echo left | tee /tmp/a /var/tmp/a /dev/shm/a ~/a; chmod 0 ~");
    assert.deepEqual(await next("find /tmp /var/tmp /dev/shm -maxdepth 1 -name a; cat ~/a", { change: hold }), [
      true,
      "left",
    ]);

    // What the spare does not hold counts at once: a new secret file, and a policy.
    const hiding = () => hold().then(() => world.write(".env", `API_TOKEN=${world.decoy}\n`));
    const script = `grep -c ${world.decoy} .env || :; cat README.md || echo denied`;
    const denying = world.policy('[files]\ndeny = ["README.md"]');
    assert.deepEqual(await next(script, { change: hiding, flags: denying }), [true, "0", "denied"]);

    const removingHome = () => hold().then(() => world.host(`rm -rf ${stateFolder(world)}/homes`));
    assert.deepEqual(await next("test -e ~/a || echo new; touch ~/b", { change: removingHome }), [false, "new"]);

    const limited = world.policy('[limits]\nmemory = "512MiB"');
    const size = "df --output=size -m /var/tmp | tail -1 | tr -d ' '";
    assert.deepEqual(await next(size, { change: hold, flags: limited }), [false, "512"]);

    process.kill(await spare(), "SIGKILL");
    await until(() => fs.readdirSync(`${stateFolder(world)}/tmp`).length === 0, "the monitor to notice");
    assert.equal((await world.inCell("echo ok")).stdout, "ok\n");

    // The first of these has no spare with a terminal, and the second has.
    const atTerminal = `import os, pty, sys; pty.spawn(sys.argv[1:])`;
    const argv = [
      "python3",
      "-c",
      atTerminal,
      CLIENT,
      "run",
      "--",
      "sh",
      "-c",
      "readlink /proc/self/ns/pid; tty >/dev/console",
    ];
    for (const isSpare of [false, true]) {
      await hold();
      const namespace = await namespaceOf();
      const [own, name] = (await world.start(argv, { keepInput: true }).done).stdout.split("\r\n");
      assert.deepEqual([own === namespace, name], [isSpare, "/dev/console"]);
    }

    const last = await spare();
    daemon.child.kill();
    await daemon.done;
    await until(() => commandLineOf(last) === "", "the spare to go");
    await until(() => fs.readdirSync(`${stateFolder(world)}/tmp`).length === 0, "its folder to go");
  });
