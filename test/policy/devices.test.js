import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { needsRestart } from "../../dist/broker/monitor/run/needs-restart.js";
import { IOCTL_TYPES, REFUSED_IOCTLS } from "../../dist/cell-launcher/plan/system-calls.js";
import { splitDeviceNumber } from "../../dist/native/binding/status.js";
import { DEVICE_KINDS, hazardOfDevice, kindOfDevice } from "../../dist/policy/presets/devices.js";
import { checkFiles } from "../../dist/policy/tooling/check.js";
import { compare } from "../../dist/policy/tooling/compare.js";
import { readPair } from "../../dist/policy/tooling/views.js";
import { makeSite } from "../support/policy.js";

const names = ({ devices }) => devices.map(({ name }) => name);

test("a device's kind follows from its numbers and its driver", () => {
  for (const [major, minor, driver, expected] of [
    [1, 5, "mem", /^data source$/],
    [226, 128, "drm", /^GPU render node$/],
    [195, 255, "nvidiactl", /^NVIDIA GPU$/],
    [511, 1, "nvidia-uvm", /^NVIDIA unified memory$/],
    [239, 0, "kfd", /^AMD compute$/],
    [10, 127, "dxg", /^WSL GPU$/],
    ...[1, 2, 4, 11].map((minor) => [1, minor, "mem", /^refused: .*memory/]),
    [4, 64, "ttyS", /^refused: it is a terminal/],
    [136, 0, "pts", /^refused: it is a terminal/],
    [13, 64, "input", /^refused: it is an input/],
    [10, 223, "uinput", /^refused: it is an input/],
    [226, 0, "drm", /^refused: .*display/],
    [195, 254, "nvidia-modeset", /^refused: .*display/],
    [21, 0, "sg", /^refused: .*disks/],
    [10, 200, "tun", /^refused: its driver \(tun\)/],
    [240, 0, undefined, /^refused: its driver \(major 240\)/],
  ]) {
    const device = { major, minor, drivers: driver ? [driver] : [] };
    assert.match(kindOfDevice(device) ?? `refused: ${hazardOfDevice(device)}`, expected, `${major}:${minor}`);
  }
});

test("device numbers are split as the C library joins them", () =>
  fc.assert(
    fc.property(fc.nat(0xfff), fc.nat(0xfffff), (major, minor) => {
      const rdev = (minor & 0xff) + major * 2 ** 8 + (minor >> 8) * 2 ** 20;
      assert.deepEqual(splitDeviceNumber(rdev), { major, minor });
    }),
    { seed: 7 },
  ));

test("no kind opens a request of a terminal, the console or a file system", () => {
  const [KDSKBENT, VT_ACTIVATE, FBIOPUT_VSCREENINFO] = [0x4b47, 0x5606, 0x4601];
  // Any request of the types of ext4, XFS, btrfs, f2fs, FAT and block devices.
  const types = [0x66, 0x58, 0x94, 0xf5, 0x72, 0x12, ...Object.values(IOCTL_TYPES)];
  const closed = [...Object.values(REFUSED_IOCTLS), KDSKBENT, VT_ACTIVATE, FBIOPUT_VSCREENINFO].concat(
    types.flatMap((type) => [0, 0x40080000, 0xc0080000].map((rest) => rest + (type << 8) + 2)),
  );
  for (const [kind, { requests }] of Object.entries(DEVICE_KINDS))
    for (const request of closed)
      assert.ok(!requests.some(({ mask, value }) => (request & mask) >>> 0 === value), `${kind}: ${request}`);
});

test("what cannot be granted is an error with its cause, and a group may find nothing", async (t) => {
  const site = makeSite(t);
  for (const [node, cause] of Object.entries({
    "/dev/absent": /policy\.toml:2:\d+: .*there is no device \/dev\/absent$/,
    "/dev/tty": /\/dev\/tty cannot be granted: it is a terminal/,
    "/dev/pts": /it is no device/,
    "/dev/../proc/self/root/dev/null": /must lie in \/dev/,
    "/dev/nvidia*": /one node in \/dev/,
    "~/node": /one node in \/dev/,
  }))
    await assert.rejects(site.load({ user: { devices: { allow: [node] } } }), { message: cause });
  const preset = await site.load({ user: { extends: "gpu" } });
  assert.deepEqual([preset.warnings, preset.devices.filter(({ kind }) => !/GPU|NVIDIA|AMD/.test(kind))], [[], []]);
});

test("an untrusted workspace grants no device, and the ceiling bounds the run and its servers", async (t) => {
  const site = makeSite(t);
  const devices = { allow: ["/dev/zero", "/dev/full"] };
  const untrusted = await site.load({ workspace: { devices } });
  assert.deepEqual(names(untrusted), []);
  assert.match(untrusted.warnings[0], /not trusted.*devices\.allow/);
  await site.trust();
  const trusted = await site.load();
  assert.deepEqual(
    [names(trusted), needsRestart(untrusted, { policy: trusted, missingGrants: [] })],
    [devices.allow, ["[devices]"]],
  );

  const user = { mcp: { servers: { own: { command: ["a"], devices }, plain: { command: ["a"] } } } };
  const ceiling = { open: ["mcp"], devices: { allow: ["/dev/zero", "/dev/on-other-machines"] } };
  const bounded = await site.load({ admin: { ceiling }, user });
  const cells = [bounded, ...bounded.mcp.flatMap(({ running, installing }) => [running, installing])];
  assert.deepEqual(cells.map(names), [["/dev/zero"], ["/dev/zero"], [], [], []]);
  assert.match(bounded.warnings[0], /beyond the admin's ceiling.*\[devices\]/);
  assert.deepEqual(names(await site.load({ admin: {} })), []);
});

test("check and diff name devices that this machine lacks", async (t) => {
  const site = makeSite(t);
  const server = { command: ["a"] };
  const before = site.write("old.toml", { mcp: { servers: { s: server } } });
  const devices = { allow: ["/dev/absent"], groups: ["gpu"] };
  const after = site.write("new.toml", {
    devices,
    mcp: { servers: { s: { ...server, devices: { groups: ["gpu"] } } } },
  });
  const { errors, warnings } = await checkFiles([after], site.options);
  assert.deepEqual(errors, []);
  assert.match(warnings[0].message, /no device \/dev\/absent, so no run can start/);
  const changes = await compare(...(await readPair(before, after, site.options)));
  assert.deepEqual(
    changes.map(({ direction, text }) => `${direction}: ${text}`),
    [
      "wider: commands may use the device /dev/absent",
      "wider: commands may use the devices of the group gpu",
      "wider: mcp.servers.s.devices.groups has gpu",
    ],
  );
});
