import assert from "node:assert/strict";
import { realpathSync } from "node:fs";
import { test } from "node:test";
import { diagnose } from "../../../dist/cell-launcher/doctor/diagnose.js";
import { findBubblewrap } from "../../../dist/cell-launcher/spawn/bubblewrap.js";
import { callNumber } from "../../../dist/native/binding/filter.js";
import { casesOf, variant } from "../../support/combinations.js";
import { masking } from "../../support/masking.js";
import { CELLWARD, makeWorld, USERS } from "../../support/world.js";
import { kernelWithout, forEachUser, NO_LANDLOCK, NO_WAIT_KILLABLE, withFlag } from "./support.js";

forEachUser((open) => {
  async function doctor(world, rules) {
    const { code, stdout } = await world.start([
      ...kernelWithout(rules),
      process.execPath,
      CELLWARD,
      "doctor",
      "--json",
    ]).done;
    return { code, ...Object.fromEntries(JSON.parse(stdout).checks.map((check) => [check.id, check])) };
  }

  test("without the optional layers cells start, and doctor says what is missing", async (t) => {
    const world = await open(t);
    const report = await doctor(world, [...NO_LANDLOCK, ...NO_WAIT_KILLABLE]);
    const statuses = ["sealed-cells", "work-cells", "landlock", "killable-waits"].map((id) => report[id].status);
    assert.deepEqual([report.code, ...statuses], [0, "ok", "ok", "reduced", "reduced"]);
    assert.match((await world.cellward(["doctor"])).stdout, /^ok +work-cells[^]*Cells can start/m);
  });

  test("without a required layer nothing starts, and the cause is doctor's", async (t) => {
    const world = await open(t);
    const noUserNamespaces = [withFlag("clone", 0, 0x10000000)];
    const report = await doctor(world, noUserNamespaces);
    const { status, detail, fix } = report["sealed-cells"];
    assert.deepEqual([report.code, status], [1, "failed"]);
    assert.match(detail, /seccomp/);
    assert.equal(
      await world.cell("echo ran", {}, { outer: kernelWithout(noUserNamespaces) }),
      `no cell can start: ${detail}. Fix: ${fix}`,
    );
    for (const call of ["mount_setattr", "landlock_add_rule", "setns"]) {
      if (call === "landlock_add_rule" && report.landlock.status !== "ok") continue;
      assert.match(
        await world.cell("echo ran", {}, { outer: kernelWithout([{ call, action: "ENOSYS" }]) }),
        /^[^\n]*(cannot|no cell)[^\n]*$/,
      );
    }
  });
});

test("without seccomp nothing runs, and run and doctor say so", async (t) => {
  const world = await makeWorld(t);
  const outer = kernelWithout([{ call: "seccomp", action: "ENOSYS" }]);
  const cellward = (...args) => world.start([...outer, process.execPath, CELLWARD, ...args]).done;
  const [run, doctor] = [await cellward("run", "--", "touch", "ran"), await cellward("doctor")];
  assert.match(run.stderr, /^cellward: no cell can start: seccomp filters are absent.*Fix: /);
  assert.match(doctor.stdout, /^failed +work-cells +seccomp filters are absent/m);
  assert.deepEqual([run.code, doctor.code, world.exists("ran")], [125, 1, false]);
});

test("a filter that the kernel refuses is named as the cause", async (t) => {
  const world = await makeWorld(t);
  const loading = [1, 0].map((value, argument) => ({ argument, mask: 0xff, value }));
  const outer = kernelWithout([{ call: "seccomp", action: "EPERM", when: loading }]);
  // The filter loads while the broker works on the view, so which of them fails first varies.
  for (let round = 0; round < 8; round++) {
    const { code, stderr } = await world.start([...outer, process.execPath, CELLWARD, "run", "--", "true"]).done;
    assert.deepEqual([code, stderr], [125, "cellward: cannot load a seccomp filter: Operation not permitted\n"]);
  }
});

test("each known failure gets the fix that suits the host", () => {
  const noNamespace = "bwrap: No permissions to create new namespace";
  const busy = "cannot load a seccomp filter: Device or resource busy";
  for (const [failure, host, fix] of [
    ["bwrap: setting up uid map: Permission denied", { appArmorRestricts: true }, /apparmor_parser/],
    ["bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", { appArmorRestricts: true }, /apparmor_parser/],
    [noNamespace, { inContainer: true, filtered: true, appArmorRestricts: true }, /seccomp=unconfined/],
    ["bwrap: Failed to make / slave: Permission denied", { inContainer: true }, /apparmor=unconfined/],
    ["bwrap: Can't mount proc on /newroot/proc: Operation not permitted", { inContainer: true }, /systempaths/],
    [noNamespace, { unprivilegedNamespacesOff: true }, /unprivileged_userns_clone=1/],
    [noNamespace, { mostUserNamespaces: "0" }, /max_user_namespaces/],
    [noNamespace, { inCell: true, filtered: true }, /from outside/],
    [busy, { kernel: "6.6.87.2-microsoft-standard-WSL2" }, /networkingMode=nat.*\.wslconfig/],
    [busy, { kernel: "6.6.87.2-microsoft-standard-WSL2", inCell: true }, /from outside/],
    [busy, {}, /^start Cellward outside/],
    ["bwrap: something new", { appArmorRestricts: true }, /^none$/],
  ])
    assert.match(diagnose(failure, { kernel: "6.8.0", ...host })?.fix ?? "none", fix, failure);
});

test("without bubblewrap nothing runs", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const kept = [process.execPath, "/usr/bin/touch"].flatMap((file) => ["--ro-bind", file, file]);
  const outer = masking("--tmpfs", "/usr/local/bin", "--tmpfs", "/usr/bin", ...kept);
  const { code, stderr } = await world.start([...outer, process.execPath, CELLWARD, "run", "--", "touch", "ran"]).done;
  assert.match(stderr, /^cellward: no cell can start: bubblewrap is not installed\. Fix: install/);
  assert.deepEqual([code, world.exists("ran")], [125, false]);
});

const BROKEN_BUBBLEWRAPS = {
  "permission denied": `cp ${findBubblewrap()} ../broken; chmod 644 ../broken`,
  "it is no program for this machine": variant("echo text > ../broken; chmod 755 ../broken"),
  "its loader or interpreter is missing": variant("echo '#!/absent' > ../broken; chmod 755 ../broken"),
  "error while loading shared libraries: libcap.so.X": `sed 's/libcap.so.2/libcap.so.X/' ${findBubblewrap()} > ../broken; chmod 755 ../broken`,
};

for (const [cause, setup] of casesOf(BROKEN_BUBBLEWRAPS))
  test(`a bubblewrap that cannot be executed is named: ${cause}`, async (t) => {
    const world = await makeWorld(t, { user: USERS.at(-1), setup, repository: false });
    const outer = masking("--ro-bind", world.path("../broken"), realpathSync(findBubblewrap()));
    const cellward = (...args) => world.start([...outer, process.execPath, CELLWARD, ...args]).done;
    const [run, doctor] = await Promise.all([cellward("run", "--", "touch", "ran"), cellward("doctor")]);
    const named = `bubblewrap cannot be executed \\(/\\S+/bwrap: ${cause}`;
    assert.match(run.stderr, RegExp(`^cellward: no cell can start: ${named}.*Fix: reinstall`));
    assert.match(doctor.stdout, RegExp(`^failed +bubblewrap +${named}`, "m"));
    assert.deepEqual([run.code, doctor.code, world.exists("ran")], [125, 1, false]);
  });

// As WSL's init does, this keeps a listener open and starts the command beneath its filter.
const HOLD_LISTENER = `
import ctypes, os, struct, subprocess, sys
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
libc, long = ctypes.CDLL(None), ctypes.c_long
assert libc.prctl(38, long(1), long(0), long(0), long(0)) == 0
assert libc.syscall(long(${callNumber("seccomp")}), long(1), long(8), struct.pack("HP", 1, ctypes.addressof(allow))) >= 0
sys.exit(subprocess.call(sys.argv[1:]))`;
const AS_WSL = `import os from "node:os"; import { syncBuiltinESMExports } from "node:module";
  os.release = () => "6.6.87.2-microsoft-standard-WSL2"; syncBuiltinESMExports();`;

test("beneath another seccomp listener nothing runs, and on WSL2 its mirrored networking is named", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const wsl = ["--import", world.write("../wsl.mjs", AS_WSL)];
  const cellward = (flags, ...args) =>
    world.start(["python3", "-c", HOLD_LISTENER, process.execPath, ...flags, CELLWARD, ...args]).done;
  const [doctor, run, elsewhere] = await Promise.all([
    cellward(wsl, "doctor"),
    cellward(wsl, "run", "--", "touch", "ran"),
    cellward([], "run", "--", "touch", "ran"),
  ]);
  assert.match(doctor.stdout, /^failed +work-cells +WSL2's mirrored networking.*\n +fix: set networkingMode=nat/m);
  assert.match(run.stderr, /^cellward: no cell can start: WSL2's mirrored networking/);
  assert.match(elsewhere.stderr, /^cellward: no cell can start: another supervisor/);
  assert.deepEqual([doctor.code, run.code, elsewhere.code, world.exists("ran")], [1, 125, 125, false]);
});

test("a bubblewrap that is too old is named, with what it lacks", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const real = findBubblewrap();
  const help = (await world.host(`${real} --help`)).stdout.replace(/^ +--(ro-)?bind-fd .*\n/gm, "");
  const script = `#!/bin/sh
case $1 in
  --version) echo bubblewrap 0.9.0 ;;
  --help) /bin/cat ${world.write("../help", help)} ;;
  *) echo "bwrap: Unknown option --ro-bind-fd" >&2; exit 1 ;;
esac`;
  const outer = masking("--ro-bind", world.write("../old-bwrap", script, 0o755), real);
  const cellward = (...args) => world.start([...outer, process.execPath, CELLWARD, ...args]).done;
  const doctor = await cellward("doctor");
  assert.equal(doctor.code, 1);
  assert.match(doctor.stdout, /^failed +bubblewrap +bubblewrap 0\.9\.0 at \S+ lacks --bind-fd, --ro-bind-fd$/m);
  const run = await cellward("run", "--", "echo", "ran");
  assert.match(run.stdout + run.stderr, /^cellward: no cell can start: bubblewrap is too old.* 0\.10 or later/);
});

test(
  "root is told that its home lies in another user's private folder",
  { skip: process.getuid() !== 0 },
  async (t) => {
    const world = await makeWorld(t, { user: USERS.find(({ name }) => name === "root") });
    const closed = `${world.root}/closed`;
    await world.host(`mkdir -p ${closed}/home; chown 65534 ${closed}; chmod 700 ${closed}`);
    const { code, stderr } = await world.cellward(["run", "--", "true"], { env: { HOME: `${closed}/home` } });
    assert.equal(code, 125);
    assert.match(stderr, /another user's private folder.*Fix: run Cellward as that user/);
  },
);
