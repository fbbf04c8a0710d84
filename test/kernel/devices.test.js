// Each test gives Cellward a /dev of its own, in which the only devices that work are null, zero and their like.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { allowlist } from "../../dist/cell-launcher/plan/filters.js";
import { compileFilter } from "../../dist/native/binding/filter.js";
import { DEVICE_KINDS } from "../../dist/policy/presets/devices.js";
import { AS_ORDINARY } from "../support/combinations.js";
import { customAgent } from "../support/custom-agent.js";
import { masking } from "../support/masking.js";
import { connectTo } from "../support/mcp-client.js";
import { CELLWARD, makeWorld, USERS } from "../support/world.js";
import { attempts, kernelWithout, outcomes } from "./launcher/support.js";

const HARMLESS = ["--dev-bind", "/dev/zero", "/dev/acme/card", "--symlink", "acme/card", "/dev/card"];
const GRANT = '[devices]\nallow = ["/dev/card"]\n';

function withDevices(world, mounts) {
  const outer = masking("--dev", "/dev", ...mounts);
  return (args, options) => world.start([...outer, process.execPath, CELLWARD, ...args], options);
}

const request = (number) => `fcntl.ioctl(os.open('/dev/null', os.O_RDWR), ${number}, bytes(64))`;
/** /dev/null knows no request, so ENOTTY shows that the filter let one through. */
const REQUESTS = {
  DRM_IOCTL_VERSION: request(0xc0406400),
  AMDKFD_IOC_GET_VERSION: request(0x80084b01),
  FS_IOC_SETFLAGS: request(0x40086602),
  TIOCSTI: request(0x5412),
};
const CLOSED = {
  DRM_IOCTL_VERSION: "ENOSYS",
  AMDKFD_IOC_GET_VERSION: "ENOSYS",
  FS_IOC_SETFLAGS: "ENOSYS",
  TIOCSTI: "EPERM",
};

for (const user of AS_ORDINARY)
  test(`a granted device can be read and written, and nothing else is gained, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, repository: false });
    const cellward = withDevices(world, [...HARMLESS, "--dev-bind", "/dev/zero", "/dev/acme/other"]);
    const script = attempts({
      read: "os.read(os.open('/dev/card', os.O_RDONLY), 1)[0]",
      write: "open('/dev/acme/card', 'wb', 0).write(b'x')",
      neighbour: "os.open('/dev/acme/other', os.O_RDONLY)",
      ...REQUESTS,
    });
    const run = (flags, text) => cellward(["run", ...flags, "--", "bash", "-c", text]).done;
    const flags = world.policy(GRANT);
    assert.deepEqual(outcomes(await run(flags, script)), { read: "ok", write: "ok", neighbour: "ENOENT", ...CLOSED });
    assert.deepEqual(outcomes(await run([], script)), {
      read: "ENOENT",
      write: "ENOENT",
      neighbour: "ENOENT",
      ...CLOSED,
    });
    const changes = "chmod 666 /dev/card || touch -c /dev/card || rm -f /dev/acme/card || echo unchanged";
    assert.equal((await run(flags, changes)).stdout, "unchanged\n");
  });

test("the filter of each kind lets its own requests through, and no neighbour's", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const own = {
    "GPU render node": { DRM_IOCTL_VERSION: 0xc0406400, DMA_BUF_IOCTL_SYNC: 0x40086200, SYNC_IOC_MERGE: 0xc0303e03 },
    "NVIDIA GPU": { NV_ESC_RM_CONTROL: 0xc020462a, DMA_BUF_IOCTL_SYNC: 0x40086200, SYNC_IOC_MERGE: 0xc0303e03 },
    "NVIDIA unified memory": { UVM_INITIALIZE: 0x30000001, UVM_MM_INITIALIZE: 75 },
    "AMD compute": { AMDKFD_IOC_GET_VERSION: 0x80084b01, DMA_BUF_IOCTL_SYNC: 0x40086200, SYNC_IOC_MERGE: 0xc0303e03 },
    "WSL GPU": { LX_DXOPENADAPTERFROMLUID: 0xc00c4701 },
    KVM: { KVM_GET_API_VERSION: 0xae00 },
  };
  const all = Object.assign({ KDSKBENT: 0x4b47, FBIOPUT_VSCREENINFO: 0x4601, UVM_TEST: 200 }, ...Object.values(own));
  const script = attempts(Object.fromEntries(Object.entries(all).map(([name, number]) => [name, request(number)])));
  for (const [kind, requests] of Object.entries(own)) {
    const filter = compileFilter(allowlist(DEVICE_KINDS[kind].requests)).toString("hex");
    const found = outcomes(await world.start([...kernelWithout([]).with(-1, filter), "sh", "-c", script]).done);
    const passed = Object.keys(found).filter((name) => found[name] !== "ENOSYS");
    assert.deepEqual(passed.sort(), Object.keys(requests).sort(), kind);
  }
});

const SERVER = `
  const says = (id, result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  readline.createInterface(process.stdin).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === "initialize") says(id, { ...params, capabilities: { tools: {} }, serverInfo: params.clientInfo });
    if (method === "tools/list") says(id, { tools: [{ name: "look", inputSchema: { type: "object" } }] });
    if (method === "tools/call") says(id, { content: [{ type: "text", text: "card " + fs.existsSync("/dev/card") }] });
  });`;

test("commands get the run's devices, a server only its own, and an agent none", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const cellward = withDevices(world, HARMLESS);
  const script = world.write("../../server.cjs", `const fs = require("fs"), readline = require("readline");${SERVER}`);
  const server = (name) => `[mcp.servers.${name}]\ncommand = ["node", "${script}"]\n`;
  const flags = world.policy(`${GRANT}${server("plain")}${server("own")}devices.allow = ["/dev/card"]`);
  const { call } = await connectTo(cellward(["mcp", "serve", ...flags], { keepInput: true }));
  assert.match((await call("run", { argv: ["od", "-N1", "/dev/card"] })).text, /^0000000 000000/);
  assert.match((await call("own__look", {})).text, /card true/);
  assert.match((await call("plain__look", {})).text, /card false/);

  const source = `import fs from "node:fs"; import { execSync } from "node:child_process";
    console.log(fs.existsSync("/dev/card"), String(execSync("test -c /dev/card && echo true")));`;
  const { words } = customAgent(world, "probe", source, GRANT);
  const agent = await cellward([...words, "--own-tools"]).done;
  assert.equal(agent.stdout.trim(), "false true", agent.stderr);
});

const cannotMakeNodes = process.getuid() !== 0 && "making a device node needs root";

test("a node is refused for what it is, under any name", { skip: cannotMakeNodes }, async (t) => {
  // No driver has this number, which is reserved for local use.
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false, setup: "mknod ../block b 60 0" });
  const mounts = ["--dev-bind", world.path("../block"), "/dev/kfd", "--dev-bind", "/dev/tty", "/dev/nvidia0"];
  const run = (toml) => withDevices(world, mounts)(["run", ...world.policy(toml), "--", "ls", "/dev"]).done;
  const named = await run('devices.allow = ["/dev/kfd", "/dev/nvidia0"]');
  assert.match(
    named.stderr,
    /kfd cannot be granted: it is a block device.*\n.*nvidia0 cannot be granted: it is a terminal/,
  );
  assert.deepEqual([named.code, named.stdout], [125, ""]);
  const grouped = await run('extends = "gpu"');
  assert.match(grouped.stdout, /^null$/m, grouped.stderr);
  assert.doesNotMatch(grouped.stdout, /kfd|nvidia/);
});

const hasGraphics = /^226 /m.test(fs.readFileSync("/proc/devices", "utf8")) && "the node must have no driver behind it";

test(
  "the preset shows a render node with its card, and opens its requests",
  { skip: cannotMakeNodes || hasGraphics },
  async (t) => {
    const card = "devices/pci0000:00/0000:00:02.0";
    const setup = `cd ../..; mknod render c 226 128; mknod display c 226 0
    mkdir -p sys/{dev/char,class/drm,class/net,bus/pci/devices,${card}/drm/renderD128}; cd sys
    echo 0x8086 > ${card}/vendor; echo memory > ${card}/resource0; ln -s ../../../0000:00:02.0 ${card}/drm/renderD128/device
    ln -s ../../${card}/drm/renderD128 dev/char/226:128; ln -s ../../${card}/drm/renderD128 class/drm
    ln -s ../../../${card} bus/pci/devices`;
    const world = await makeWorld(t, { user: USERS.at(-1), repository: false, setup });
    const cellward = withDevices(world, [
      ...[
        "--dev-bind",
        `${world.root}/render`,
        "/dev/dri/renderD128",
        "--dev-bind",
        `${world.root}/display`,
        "/dev/dri/card0",
      ],
      ...["--bind", `${world.root}/sys`, "/sys"],
    ]);
    const shown = [
      "/dev/dri/renderD128",
      "/sys/dev/char/226:128/device/drm",
      "/sys/class/drm/renderD128/device/vendor",
    ];
    const script = attempts({
      shown: `[os.stat(name) for name in ${JSON.stringify([...shown, "/sys/bus/pci/devices/0000:00:02.0/vendor"])}]`,
      display: "os.stat('/dev/dri/card0')",
      network: "os.stat('/sys/class/net')",
      memory: `open('/sys/${card}/resource0')`,
      setting: `open('/sys/${card}/vendor', 'w')`,
      ...REQUESTS,
    });
    const run = await cellward(["run", ...world.policy('extends = "gpu"'), "--", "bash", "-c", script]).done;
    const { setting, ...found } = outcomes(run);
    assert.notEqual(setting, "ok");
    const hidden = { display: "ENOENT", network: "ENOENT", memory: "EACCES" };
    assert.deepEqual(found, { shown: "ok", ...hidden, ...CLOSED, DRM_IOCTL_VERSION: "ENOTTY" });
  },
);
