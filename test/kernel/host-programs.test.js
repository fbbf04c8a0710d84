// No program that gets more than a work cell is taken from a place where any cell of the run can write.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { changeablePart } from "../../dist/broker/monitor/programs/host-program.js";
import { loadOptionsOf } from "../../dist/broker/monitor/run/run.js";
import { loadPolicy } from "../../dist/policy/language/load.js";
import { AS_ORDINARY } from "../support/combinations.js";
import { CELLWARD, makeWorld, until } from "../support/world.js";

const SERVER = '[mcp.servers.notes]\ncommand = ["cat"]\nwrite = ["~/notes/bin"]\n';
const SETUP = `mkdir -p ~/notes/bin ~/safe sub
  script() { printf '#!%s\\necho "$0" >> ~/ran; echo STARTED\\n' "$2" > "$1"; chmod +x "$1"; }`;
const pathWith = (world, ...folders) =>
  [...folders.map((name) => path.join(world.home, name)), world.env.PATH].join(":");

test("a command is changeable by its file, its links, its interpreter and its arguments", async (t) => {
  const setup = `${SETUP}
    for file in ~/safe/judge ~/notes/bin/judge judge; do script $file /bin/sh; done
    ln -s ~/safe/judge outward; ln -s ~/notes/bin/judge ~/safe/inward; ln -s ../project/sub/../../safe/judge ~/safe/detour
    ln -s /bin/sh ~/notes/bin/shell; ln -s ~/notes/bin/shell ~/safe/shell
    script ~/safe/direct ~/notes/bin/shell; script ~/safe/nested ~/safe/direct
    script ~/safe/by-env "/usr/bin/env -S A=b shell -e"; script ~/safe/usual "/usr/bin/env sh"`;
  const world = await makeWorld(t, { setup });
  const changeable = async (toml, command) => {
    const [, policyFile] = world.policy(toml);
    const policy = await loadPolicy(loadOptionsOf({ workspace: world.workspace, policyFile, env: world.env }));
    const words = command.replaceAll("~", world.home).split(" ");
    return changeablePart(policy, words, pathWith(world, "safe"))?.replace(world.home, "~");
  };
  for (const [command, part] of [
    ["~/notes/bin/judge", "~/notes/bin/judge"],
    ["~/safe/inward", "~/safe/inward"],
    ["~/safe/direct", "~/notes/bin/shell"],
    ["~/safe/nested", "~/notes/bin/shell"],
    ["~/safe/by-env", "~/safe/shell"],
    ["/bin/sh ~/notes/bin/not-yet", "~/notes/bin/not-yet"],
    ["~/safe/judge --plugins=~/notes", "~/notes"],
  ]) {
    assert.equal(await changeable(SERVER, command), part);
    assert.equal(await changeable(SERVER.replace("write", "read"), command), undefined, command);
  }
  for (const command of ["~/project/judge", "~/project/outward", "~/safe/detour"])
    assert.equal(await changeable('extends = "review"', command), command);
  for (const command of ["~/safe/judge --level 3", "~/safe/usual", "~/project/../safe/judge"])
    assert.equal(await changeable(SERVER, command), undefined, command);
});

for (const user of AS_ORDINARY)
  test(`an agent is not taken from where a server writes, as ${user.name}`, async (t) => {
    const setup = `${SETUP}
      script ~/notes/bin/planted /bin/sh; script ~/safe/honest "/usr/bin/env sh"; ln -s ~/safe/honest linked
      printf '#!/bin/sh\\necho PLANTED\\n' > ~/notes/bin/sh; chmod +x ~/notes/bin/sh`;
    const world = await makeWorld(t, { user, setup });
    const env = { PATH: pathWith(world, "project", "notes/bin", "safe") };
    const start = (agent, servers = SERVER) =>
      world.cellward(["agent", "own", ...world.policy(`${servers}[agents.own]\n${agent}`)], { env });
    const script = 'command = ["honest"]\nruntime = ["~/notes/bin/planted"]';
    for (const agent of ['command = ["planted"]', 'command = ["linked"]', script]) {
      const { code, stdout, stderr } = await start(agent);
      assert.deepEqual([code, stdout], [125, ""]);
      assert.match(stderr, /(planted|linked) is where a cell could change it/);
    }
    assert.equal((await start('command = ["honest"]')).stdout, "STARTED\n");
    assert.equal((await start('command = ["planted"]', "")).stdout, "STARTED\n");
    assert.equal((await start('command = ["honest"]', "")).stdout, "PLANTED\n", "the control kept its interpreter");
  });

test("notify-send is not taken from where a server writes, nor through a link in the workspace", async (t) => {
  const recorder = (world, file) => world.write(file, `#!/bin/sh\necho "$0" > ${world.root}/ran\n`, 0o755);
  for (const [servers, expected] of [
    [SERVER, "safe"],
    ["", "notes/bin"],
  ]) {
    const world = await makeWorld(t, { setup: `${SETUP}; ln -s ~/other notify-send` });
    for (const file of ["../other", "../notes/bin/notify-send", "../safe/notify-send"]) recorder(world, file);
    const flags = [...world.policy(`${servers}[notify]\ndesktop = true`), "--ask", "wait"];
    const env = { PATH: pathWith(world, "project", "notes/bin", "safe") };
    const running = world.inCell("touch .envrc", { flags, env });
    const ran = await until(() => world.exists("../../ran") && world.read("../../ran"), "the notification");
    assert.equal(ran, `${world.home}/${expected}/notify-send\n`);
    await world.cellward(["approvals", "deny", (await world.pendingApproval()).id]);
    await running;
  }
});

test("a program where a server writes does not pass for an installed one", async (t) => {
  const setup = `${SETUP}; script ~/notes/bin/lint /bin/sh; ln -s /bin/echo ~/notes/bin/check`;
  const world = await makeWorld(t, { setup });
  const run = async (name, servers) => {
    const flags = world.policy(`${servers}[programs]\ndefault = "deny"\nallow = ["lint", "check"]`);
    return (await world.cellward(["run", ...flags, "--", name], { env: { PATH: pathWith(world, "notes/bin") } })).code;
  };
  for (const name of ["lint", "check"]) assert.deepEqual([await run(name, SERVER), await run(name, "")], [126, 0]);
});

test("a write grant does not open the programs that the broker itself runs", async (t) => {
  const world = await makeWorld(t, { setup: `mkdir ~/tools; cp "${process.execPath}" ~/tools/node` });
  const flags = world.policy('[files]\nwrite = ["/usr/local", "~/tools"]');
  const decision = async (file) => {
    const words = [CELLWARD, "policy", "explain", "--json"];
    const { stdout } = await world.start([`${world.home}/tools/node`, ...words, ...flags, "write", file]).done;
    return JSON.parse(stdout).decision;
  };
  for (const file of ["/usr/local/bin/bwrap", "~/tools/node"]) assert.equal(await decision(file), "ask", file);
  for (const file of ["/usr/local/notes", "~/tools/other"]) assert.equal(await decision(file), "allow", file);
});
