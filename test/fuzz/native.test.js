// The C under ASan and UBSan: the detector's loops alone, and the addon in a broker that is sent wild system calls.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { FILE_CALLS } from "../../dist/broker/monitor/gates/syscalls/calls.js";
import { callNumber } from "../../dist/native/binding/filter.js";
import { snapshot } from "../support/tree-snapshot.js";
import { makeWorld, ROOT } from "../support/world.js";
import { SCALE, SEED } from "./round.js";

const SANITIZED = `${ROOT}/dist/test/sanitized`;

test("the detector's loops stay within their buffers", async (t) => {
  const world = await makeWorld(t, { repository: false });
  const flags = [`-seed=${SEED}`, `-runs=${20_000 * SCALE}`, "-max_len=600", "-len_control=0", "-timeout=60"];
  const { code, stderr } = await world.start([`${SANITIZED}/matcher`, ...flags]).done;
  assert.equal(code, 0, stderr.slice(-5000));
  assert.ok(Number(/DONE\s+cov: (\d+)/.exec(stderr)[1]) > 150, "little of the code was reached");
});

/** A letter for each argument: path, descriptor, number, structure. */
const SIGNATURES = {
  p: "unlink rmdir",
  pn: "creat truncate mkdir chmod access",
  pnn: "open mknod chown lchown",
  pp: "symlink link rename removexattr lremovexattr",
  ps: "utime utimes",
  pdp: "symlinkat",
  ppsnn: "setxattr lsetxattr",
  dn: "fchmod",
  dnn: "fchown",
  dp: "fremovexattr",
  dpn: "mkdirat unlinkat fchmodat faccessat",
  dpnn: "openat mknodat faccessat2",
  dpnnn: "fchownat",
  dpdpn: "linkat renameat renameat2",
  dpsn: "openat2 futimesat utimensat",
  dpsnn: "fsetxattr",
  dsn: "bind connect",
};
const CALLS = Object.entries(SIGNATURES).flatMap(([letters, names]) => names.split(" ").map((name) => [name, letters]));

const often = (weight, arbitrary) => ({ weight, arbitrary });
const pointerTo = (bytes) => fc.tuple(fc.constantFrom(...Array(12).fill("middle"), "edge"), bytes);
const word = fc.constantFrom(0n, 0n, 1n, 2n, 4n, 8n, 0o102n, 0o644n, (1n << 30n) - 1n, 1n << 40n, 1n << 63n, -1n);
const name = fc.constantFrom(
  ..."a b c d d/a d/b . d/ a/ \xff \n .env .mcp.json .git/config .git/hooks/pre-commit hooks/post-merge config".split(
    " ",
  ),
  ...["", "../outside", "/tmp/a", "user.a", "security.a", "n".repeat(256), "./".repeat(2047) + "a", "a".repeat(5000)],
  ...[51, 52, 53].map((descriptor) => `/proc/self/fd/${descriptor}`),
);
const KINDS = {
  p: pointerTo(name),
  d: fc.constantFrom(-100, -100, -100, 50, 50, 51, 52, 53, 54, 55, 55, 99, -1, 2 ** 32 + 50),
  n: fc.oneof(
    often(6, fc.constantFrom(0, 0, 0, 1, 2, 3, 24, -1, 0x100, 0x200, 0x400, 0x1000, 0o755, 0o1101, 0o6755, 0o20200001)),
    fc.constantFrom(0o10644, 0o20666, 0o60666, 0o100644, 0o140644, 110, 129, 65_536, 65_537),
    fc.nat(2 ** 24),
    fc.bigInt(0n, 2n ** 64n - 1n).map(String),
  ),
  s: pointerTo(
    fc.oneof(
      fc.tuple(word, word, word, word).map((words) => Buffer.from(BigInt64Array.from(words).buffer).latin1Slice()),
      name.map((path) => `\x01\0${path}`),
    ),
  ),
};
const wild = fc.oneof(...Object.values(KINDS));
const anyCall = fc.oneof(
  ...CALLS.filter(([call]) => callNumber(call) !== undefined).map(([call, letters]) =>
    fc.tuple(fc.constant(call), ...[...letters].map((letter) => fc.oneof(often(15, KINDS[letter]), wild))),
  ),
);

/** A copy of the installation, with the sanitized C in place of the usual. */
function sanitizedProgram(world) {
  const copy = `${world.root}/sanitized`;
  fs.cpSync(`${ROOT}/dist`, `${copy}/dist`, { recursive: true, filter: (file) => file !== `${ROOT}/dist/test` });
  for (const part of ["package.json", "node_modules", "policy"]) fs.symlinkSync(`${ROOT}/${part}`, `${copy}/${part}`);
  for (const file of ["addon.node", "cell-init", "cell-join", "cell-spawn", "cell-stand-in"])
    fs.copyFileSync(`${SANITIZED}/${file}`, `${copy}/dist/native/${file}`);
  return [process.execPath, `${copy}/dist/broker/cli/start.cjs`];
}

test("every trapped call is fuzzed", () => {
  const left = Object.keys(FILE_CALLS).filter((call) => !CALLS.some(([known]) => known === call));
  assert.deepEqual(left, ["close", "execve", "exit_group"]);
});

test("wild system calls get an errno, and change nothing that is guarded", async (t) => {
  const script = fs.readFileSync(new URL("calls.py", import.meta.url), "utf8");
  const LD_PRELOAD = execFileSync("gcc", ["-print-file-name=libasan.so"], { encoding: "utf8" }).trim();
  const env = { LD_PRELOAD, ASAN_OPTIONS: "detect_leaks=0" };
  // A file may be grown to any size.
  const limits = '[limits]\nwritten = "64MiB"';
  const setup = "mkdir d; echo a > a; echo KEY=$DECOY > .env; echo {} > .mcp.json; echo $DECOY > ../outside";
  const program = sanitizedProgram(await makeWorld(t, { repository: false }));
  for (let round = 0; round < SCALE; round++)
    await t.test(`round ${round}`, async (t) => {
      const world = await makeWorld(t, { setup });
      // New times on a protected file bring no content, and ask nothing.
      const guarded = () => [
        ...[".env", "../outside"].map((file) => snapshot(world.path(file))),
        { ...snapshot(world.path(".mcp.json"))["/"], time: undefined },
      ];
      const before = guarded();
      const calls = fc.sample(anyCall, { seed: round, numRuns: 3000 });
      const input = JSON.stringify(calls.map(([call, ...rest]) => [callNumber(call), ...rest]));
      const argv = [...program, "run", ...world.policy(limits), "--", "python3", "-c", script];
      const { code, stdout, stderr } = await world.start(argv, { input, env }).done;
      // A staged write that is refused late makes the status 1.
      assert.ok(code <= 1 && stdout !== "", stderr.slice(-5000));

      const results = JSON.parse(stdout);
      // EIO stands for an exception that the broker did not expect.
      const unexpected = calls.filter((_, index) => results[index] === "EIO");
      assert.deepEqual(unexpected, [], `${JSON.stringify(unexpected[0])}: ${stderr.match(/could not change.*/g)}`);
      assert.ok(results.filter((result) => result === "ok").length > 100 && new Set(results).size > 10);
      assert.deepEqual(guarded(), before);
      const planted = await world.host(`chmod -R u+rX .
        find . ! -type d '(' -perm /6000 -o -type b -o -type c -o -path './.git/hooks/*' ! -name '*.sample' ')'`);
      assert.deepEqual([planted.code, planted.stdout], [0, ""]);
    });
});
