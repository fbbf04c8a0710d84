// A grant that is added during a run reaches the cells that are running, and gives them no more than it would at a start.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { describe, test } from "node:test";
import { kernelFeatures } from "../../dist/cell-launcher/spawn/features.js";
import { AS_ORDINARY, AS_SELF } from "../support/combinations.js";
import { customAgent } from "../support/custom-agent.js";
import { connectTools } from "../support/mcp-client.js";
import { session } from "../support/session.js";
import { makeWorld, until, USERS } from "../support/world.js";
import { pythonAgent } from "./commands/agent.js";
import { CURL, webServer } from "./egress/servers.js";
import { makeHost } from "./mcp/hosting.js";

const files = (toml) => `[files]\n${toml}\n`;
const connect = (socket) =>
  `python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print("connected")' ${socket}`;

async function listenAt(t, socket) {
  const server = net.createServer((client) => client.destroy());
  await once(server.listen({ path: socket, writableAll: true }), "listening");
  t.after(() => server.close());
}

/** A folder of the test's own, outside its world. */
function folderIn(t, parent) {
  const folder = fs.mkdtempSync(path.join(parent, "cellward-test-"));
  fs.chmodSync(folder, 0o755);
  t.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

/** Reads each `.env` beneath ~/new as soon as the folder is there. */
const RACER = `
import glob, sys
print("waiting", flush=True)
while not (found := glob.glob(sys.argv[1] + "/*/.env")): pass
print("".join(open(name).read() for name in reversed(found)), "done")`;

describe("a new grant", { concurrency: 4 }, () => {
  for (const user of AS_SELF)
    test(`is read and written under both names, and undone, as ${user.name}`, async (t) => {
      const setup = `mkdir -p ~/Pictures ~/real/notes; ln -s real/notes ~/notes; ln -s real ~/linked
        echo shot > ~/Pictures/a; echo one > ~/single; echo old > ~/notes/b; echo $DECOY > ~/real/other`;
      const { world, shell, save, end } = await session(t, "", { user, setup });
      const { home } = world;
      const read = `cat ${home}/Pictures/a ~/Pictures/a ${home}/single ~/single ${home}/notes/b ~/notes/b`;
      assert.equal(await shell(read), "");

      assert.doesNotMatch(await save(files('read = ["~/Pictures", "~/single"]\nwrite = ["~/notes"]')), /restart/);
      assert.equal(await shell(read), "shot\nshot\none\none\nold\nold");
      assert.equal(await shell(`echo new > ~/notes/b; echo made > ~/notes/c; cat ${home}/real/notes/?`), "new\nmade");
      const beyond = `cat ~/notes/../other; for f in ~/Pictures/a ~/Pictures/b ~/single ${home}/x ~/notes/.envrc
        do echo x > $f && echo $f; done; mv ${home}/real ${home}/moved && echo moved`;
      assert.equal(await shell(beyond), "");
      const mounts = await shell(`grep -E ' ${home}/(Pictures|single|real/notes) ' /proc/self/mountinfo`);
      assert.equal(mounts.match(/ ro,nosuid,nodev\S* - /g).length, 3, mounts);

      await end();
      assert.equal((await world.cellward(["undo", "--yes"])).code, 0);
      assert.deepEqual([world.read("../notes/b"), world.exists("../notes/c")], ["old\n", false]);
    });

  for (const user of USERS) {
    test(`is covered before a cell that waits for it can look, as ${user.name}`, async (t) => {
      const setup = `for n in $(seq 50); do mkdir -p ~/new/$n; echo API_TOKEN=$DECOY > ~/new/$n/.env; done
        cp ~/new/1/.env ~/new/copy; mkdir ~/new/closed; echo $DECOY > ~/new/closed/x; mkfifo ~/new/fifo`;
      const web = await webServer(t);
      const network = `[network]\nallow = ["${web.authority}"]`;
      const { world, shell, send, save, output } = await session(t, network, { user, setup });
      await listenAt(t, `${world.home}/new/socket`);
      world.write("racer.py", RACER);
      const racing = shell(`timeout 30 python3 racer.py ${world.home}/new`);
      await until(() => output.stdout.includes("waiting"), "the racer");
      await save(files('write = ["~/new"]\ndeny = ["~/new/closed"]') + network);
      const seen = await racing;
      assert.equal(seen.match(/^API_TOKEN=./gm).length, 50);
      assert.ok(!seen.includes(world.decoy));
      const others = `cat ~/new/closed/x; ${connect("~/new/socket")}; (exec 5<> ~/new/fifo && echo opened)`;
      assert.equal(await shell(others), "");
      assert.equal((await world.host(connect("~/new/socket"))).stdout, "connected\n");
      assert.equal(await shell(`${CURL} status -d a ${web.url}; status -d @$HOME/new/copy ${web.url}`), "200 403");

      // A secret that is saved there later is covered in time, or else nothing more leaves the run.
      send(`echo polling; until grep -h late ~/new/late/.env 2>/dev/null; do :; done`);
      await until(() => output.stdout.includes("polling"), "the loop");
      world.write("../new/late/.env", `late_TOKEN=${world.decoy}\n`);
      await until(
        () => /possible read of/.test(output.stderr) || output.stdout.includes("late_TOKEN"),
        "the later save",
      );
      assert.ok(!output.stdout.includes(world.decoy));
    });
  }

  for (const user of AS_ORDINARY)
    test(`around the workspace leaves a process there under its covers, as ${user.name}`, async (t) => {
      const setup = "echo beside > ~/beside; echo API_TOKEN=$DECOY > .env; echo $DECOY > plan";
      const { world, shell, save } = await session(t, "", { user, setup });
      assert.doesNotMatch(await save(files('read = ["~"]')), /restart/);
      assert.equal(
        await shell(`cat ../beside; echo x > src/b; cat ${world.workspace}/src/b; /bin/pwd`),
        `beside\nx\n${world.workspace}`,
      );
      assert.equal(await shell("ls ../.local/state/cellward || echo closed"), "closed");
      const leaks = `cat .env plan ${world.workspace}/{.env,plan} | grep -c ${world.decoy}`;
      assert.equal(await shell(leaks), "2");
      await save(files('read = ["~"]\nhide = ["plan"]'));
      assert.equal(await shell(leaks), "0");
      const cause =
        /restart for: the workspace's own path \S+ \(it lies under the cover of a folder that was taken back/;
      assert.match(await save(files('hide = ["plan"]')), cause);
      assert.equal(await shell("cat ~/beside; ls plan"), "plan");
    });

  for (const user of AS_SELF)
    test(`can be taken back and given again, also for a file that was replaced, as ${user.name}`, async (t) => {
      const setup = "mkdir -p ~/a/b; echo x > ~/a/b/c; echo first > ~/file";
      const { world, shell, save } = await session(t, files('read = ["~/a", "~/file"]'), { user, setup });
      await world.host("echo second > ~/next; mv ~/next ~/file");
      const told = await save(files('read = ["~/a/b", "~/file"]'));
      assert.match(told, /needs a restart for: the grant of \S+a\/b \(it lies under the cover of .* in \S+a\)$/m);
      assert.equal(await shell("cat ~/a/b/c ~/file"), "second");
      assert.doesNotMatch(await save(files('read = ["~/a"]')), /restart/);
      assert.equal(await shell("cat ~/a/b/c ~/file"), "x");
    });

  for (const user of AS_ORDINARY)
    test(`gets no mount point by a symlink of the cell's, as ${user.name}`, async (t) => {
      const [folder, inTmp] = [folderIn(t, "/var/tmp"), folderIn(t, "/tmp")];
      for (const top of [folder, inTmp]) {
        fs.mkdirSync(`${top}/deep/er`, { recursive: true });
        fs.writeFileSync(`${top}/deep/er/file`, "granted\n");
      }
      const { world, shell, save } = await session(t, "", { user, setup: "mkdir -p ~/a/b; echo b > ~/a/b/file" });
      await shell(`mkdir ~/trap; ln -s ~/trap ${folder}; ln -s ${world.workspace} ~/a`);
      const told = await save(files(`read = ["${folder}/deep/er", "${inTmp}/deep", "~/a/b", "/etc"]`));
      assert.equal(await shell(`cat ${folder}/deep/er/file ~/a/b/file; ls -A ~/trap`), "granted\nb");
      assert.equal(await shell(`mv ${folder}/deep ${folder}/moved || echo fixed`), "fixed");
      assert.ok(!world.exists("b"));
      assert.match(told, /needs a restart for: the grant of \/etc \(the cell has its own \/etc\/\w+\)/);
      // The cell started with no host file in /tmp, so Landlock lets it reach every socket there.
      const isLeftOut = kernelFeatures().landlockGuardsUnixSockets;
      assert.equal(/deep \(the cell may connect to any socket in its \/tmp\)/.test(told), isLeftOut);
      assert.equal(await shell(`cat ${inTmp}/deep/er/file`), isLeftOut ? "" : "granted");
    });

  for (const user of AS_ORDINARY)
    test(`gets a place in the cell's root, which stays read-only, as ${user.name}`, async (t) => {
      // Every other folder of these tests lies in a private place.
      const folder = folderIn(t, process.getuid() === 0 ? "/var" : os.homedir());
      fs.mkdirSync(`${folder}/real`);
      fs.writeFileSync(`${folder}/real/file`, "granted\n");
      fs.symlinkSync("real", `${folder}/link`);
      const { shell, save } = await session(t, "", { user });
      await save(files(`read = ["${folder}/link"]`));
      assert.equal(await shell(`cat ${folder}/{real,link}/file`), "granted\ngranted");
      assert.equal(await shell(`mkdir ${folder}/x || rm ${folder}/link || echo refused`), "refused");
      assert.match(await shell(`awk '$5 == "/" { print $6 }' /proc/self/mountinfo`), /^ro,/);
    });

  test("counts as read for the flow rules, and the git guard looks at its commits", async (t) => {
    const setup = `mkdir ~/diary; git init -q ~/other; cd ~/other; git config user.name Dev
      git config user.email dev@example.test; git commit -qm first --allow-empty`;
    const web = await webServer(t);
    const rest = `[network]\nallow = ["${web.authority}"]
      [flows]\nuntrusted.hosts = ["${web.authority}"]\nprivate.files = ["~/diary/**"]`;
    const { world, shell, save, end } = await session(t, rest, { setup });
    const post = `${CURL} status ${web.url}; status -d a ${web.url}`;
    assert.equal(await shell(post), "200 200");
    await save(files('read = ["~/diary"]\nwrite = ["~/other"]') + rest);
    assert.equal(await shell(post), "200 403");
    const commit = `cd ~/other; echo x > plain; git add plain
      git update-index --add --cacheinfo 100644,$(git hash-object -w plain),.envrc; git commit -qm planted; echo $?`;
    assert.equal(await shell(commit), "0");
    await end();
    assert.doesNotMatch((await world.host("git -C ~/other ls-tree --name-only HEAD")).stdout, /envrc/);
    assert.ok((await world.log()).some((event) => /refused.*other\/\.envrc/.test(JSON.stringify(event))));
  });

  test("and a new loan reach the broker's tools and their commands", async (t) => {
    const setup = "mkdir ~/new; echo API_TOKEN=$DECOY | tee .env > ~/new/.env; echo MARK > ~/new/a";
    const world = await makeWorld(t, { setup });
    const { call, output } = await connectTools(world, { flags: [...world.policy(""), "--ask", "deny"] });
    const at = (name) => ({ path: `${world.home}/new/${name}` });
    const readsReal = async () => (await call("run", { command: "wc -c < .env; sha1sum < .env" })).text;
    const real = (await world.host("sha1sum < .env")).stdout.slice(0, 12);
    assert.match((await call("read_file", at("a"))).text, /files\/outside/);
    assert.ok(!(await readsReal()).includes(real));

    world.policy(files('write = ["~/new"]\nlend = [".env"]'));
    await until(() => output.stderr.includes("was reloaded"), "a reload");
    assert.match((await call("read_file", at("a"))).text, /MARK/);
    assert.ok(!(await call("write_file", { ...at("b"), content: "written" })).isError);
    assert.match((await call("run", { command: "cat ~/new/b" })).text, /written/);
    const hidden = (await call("read_file", at(".env"))).text;
    assert.ok(hidden.includes("API_TOKEN=") && !hidden.includes(world.decoy) && !/redacted/i.test(hidden), hidden);
    assert.ok((await readsReal()).includes(real));
  });

  test("reaches a sealed agent's tools, and neither its cell nor a hosted server", async (t) => {
    const host = await makeHost(t, { setup: "mkdir ~/new; echo MARK > ~/new/a" });
    const { world } = host;
    const source = `
      import fs from "node:fs";
      import { once } from "node:events";
      import { WireClient } from "./dist/broker/protocol/wire-client.js";
      const broker = await WireClient.connect();
      broker.ask("keepSession", { session: 1 });
      const call = (name, path) => ({ session: 1, server: "a", method: "tools/call", params: JSON.stringify({ name, arguments: { path } }) });
      const served = async (path) => (await broker.ask("askServer", call("read", path))).json;
      const [path, inWorkspace] = ${JSON.stringify([`${world.home}/new/a`, world.path("src/a.txt")])};
      const read = () => broker.ask("readFile", { path: Buffer.from(path) }).then(({ content }) => String(content), ({ code }) => code);
      console.log(await read(), /hello/.test(await served(inWorkspace)));
      await once(process.stdin, "data");
      console.log((await read()).trim(), fs.existsSync(path), /ENOENT/.test(await served(path)));
      process.exit();`;
    const { words } = customAgent(world, "reader", source, host.sealed("a", 'write = ["."]'));
    const { child, output, done } = world.startCellward([...words, "--sealed", "--ask", "deny"], { keepInput: true });
    await until(() => output.stdout.includes("\n") || child.exitCode !== null, "the first read");
    world.write(words.at(-1), world.read(words.at(-1)) + files('read = ["~/new"]'));
    await until(() => output.stderr.includes("was reloaded") || child.exitCode !== null, "a reload");
    child.stdin.end("\n");
    assert.equal((await done).stdout, "refused true\nMARK false true\n", output.stderr);
  });

  test("a new loan reaches a running command", async (t) => {
    const { world, shell, save } = await session(t, "", { setup: "echo API_TOKEN=$DECOY > .env" });
    assert.notEqual(await shell("cat .env"), `API_TOKEN=${world.decoy}`);
    await save(files('lend = [".env"]'));
    assert.equal(await shell("cat .env"), `API_TOKEN=${world.decoy}`);
  });

  for (const user of AS_ORDINARY)
    test(`reaches an agent and its commands, and the agent loads no code from it, as ${user.name}`, async (t) => {
      const setup = `mkdir ~/new ~/upgraded ~/sdk ~/servers; echo MARK > ~/new/a
        echo 'int f;' | cc -shared -xc - -o ~/sdk/lib.so; cp ~/sdk/lib.so ~/new; cp ~/sdk/lib.so ~/upgraded`;
      const world = await makeWorld(t, { user, setup });
      const body = `
import ctypes
loads = lambda folder: attempt(lambda: bool(ctypes.CDLL(os.path.expanduser(f"~/{folder}/lib.so")))) is True
seen["before"] = [run("cat ~/new/a; touch started")[1], run(["cat", "README.md"])[1]]
until(lambda: os.path.exists("reloaded"))
seen["agent"] = [open(name).read() for name in ["${world.home}/new/a", os.path.expanduser("~/new/a")]]
seen["commands"] = [run("echo made > ~/new/b; cat ~/new/b")[1], run(["cat", "${world.home}/new/a"])[1]]
seen["loads"] = [loads(folder) for folder in ["sdk", "new", "upgraded"]]
seen["servers"] = os.path.exists("${world.home}/servers")`;
      const before = 'read = ["~/upgraded"]';
      const running = pythonAgent(world, body, { policy: files(before) }).inside();
      await until(() => world.exists("started"), "the first command");
      const policy = `${world.root}/policy.toml`;
      const after = `read = ["~/sdk"]\nwrite = ["~/new", "~/upgraded"]
        [mcp.servers.other]\ncommand = ["true"]\nread = ["~/servers"]`;
      world.write(policy, world.read(policy).replace(before, after));
      await until(() => running.output.stderr.includes("was reloaded"), "a reload");
      world.write("reloaded", "");
      const { stderr, ...seen } = await running;
      assert.doesNotMatch(stderr, /restart/);
      assert.deepEqual(seen, {
        before: ["", "# demo\n"],
        agent: ["MARK\n", "MARK\n"],
        commands: ["made\n", "MARK\n"],
        loads: [true, false, false],
        servers: false,
      });
    });
});
