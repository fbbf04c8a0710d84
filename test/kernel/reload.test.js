import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { describe, test } from "node:test";
import { session } from "../support/session.js";
import { until, USERS } from "../support/world.js";

describe("reload", { concurrency: 3 }, () => {
  for (const user of USERS)
    test(`a tightening reaches a running cell, and what it holds open is named, as ${user.name}`, async (t) => {
      const setup = "mkdir notes out && echo $DECOY > notes/plan && echo x > notes/other && echo x > out/log";
      const { world, shell, save, end } = await session(t, "", { user, setup });
      assert.equal(await shell("cat notes/plan; echo a > out/first"), world.decoy);
      await shell("exec 5< notes/plan 6>> out/log 7>> src/a.txt");

      const told = await save('[files]\nhide = ["notes"]\nreadonly = ["out"]');
      assert.match(told, /cell "run bash" holds a descriptor.*notes\/plan for reading, against files.hide "notes"/);
      assert.match(told, /out\/log for writing, against files.readonly "out" \(its process \d+\)/);
      assert.doesNotMatch(told, /a\.txt|notes\/other|restart/);
      assert.equal(await shell("echo b > out/second || echo refused"), "refused");
      await until(async () => (await shell("cat notes/plan")) !== world.decoy, "the cover");
      await end();
      assert.ok(world.exists("out/first") && !world.exists("out/second"));
      assert.ok((await world.log()).some((event) => JSON.stringify(event).includes("now forbidden")));
    });

  test("a broken file leaves the last good policy in force, until it is mended", async (t) => {
    const { world, shell, save, end } = await session(t, '[files]\nreadonly = ["src"]');
    const write = () => shell("echo x > src/b && echo wrote || echo refused");
    assert.match(
      await save("[files]\nreadonli = []"),
      /last good one stays[^]*policy.toml:3:1:.*did you mean "readonly"/,
    );
    assert.equal(await write(), "refused");
    assert.match(await save('[secrets.KEY]\nfrom = "env:UNSET_KEY"\nhosts = ["a.test"]'), /BROKEN[^]*UNSET_KEY/);
    assert.equal(await write(), "refused");
    assert.match(await save(""), /was reloaded/);
    assert.equal(await write(), "wrote");
    await end();
    assert.ok((await world.log()).some((event) => JSON.stringify(event).includes("the new one is broken")));
  });

  test("a waiting approval is void, even if the new policy would ask the same", async (t) => {
    const { world, shell, save } = await session(t, '[files]\nask = ["src"]', { ask: "wait" });
    const waiting = shell("rm src/a.txt || echo refused");
    const { id } = await world.pendingApproval();
    await save('[files]\nask = ["src"]\ndeny = ["elsewhere"]');
    assert.equal(await waiting, "refused");
    assert.notEqual((await world.cellward(["approvals", "approve", id])).code, 0);
    assert.ok(world.exists("src/a.txt"));
  });

  test("a grant that is taken back is covered, and what a cell was built from asks for a restart", async (t) => {
    const setup = "mkdir ~/old ~/new && echo $DECOY > ~/old/file";
    const { world, shell, save } = await session(t, '[files]\nread = ["~/old"]', { setup });
    const read = () => shell(`cat ${world.home}/old/file`);
    assert.equal(await read(), world.decoy);
    const told = await save('[files]\nread = ["~/new"]\n[limits]\nprocesses = 50\n[env]\npass = ["CI"]');
    assert.match(told, /the cell "run bash" needs a restart for: \[env\].*\[limits\]/);
    await until(async () => (await read()) === "", "the cover");
  });

  test("an open connection ends when its host is closed", async (t) => {
    let received = "";
    const server = net.createServer((socket) =>
      socket.on("data", (bytes) => (received += bytes)).on("error", () => {}),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close());
    const { port } = server.address();
    const { shell, save, end } = await session(t, `[network]\nallow = ["127.0.0.1:${port}"]`);
    await shell(`exec 5<> /dev/tcp/127.0.0.1/${port}; printf '\\0before\\n' >&5`);
    await until(() => received.includes("before"), "the first bytes");
    await save("");
    await shell("echo after >&5; cat <&5");
    assert.match((await end()).stderr, /refused +1: open an uninspected tunnel/);
    assert.doesNotMatch(received, /after/);
  });
});
