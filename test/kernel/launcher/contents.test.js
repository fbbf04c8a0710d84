// A cell's contents are worked out while bubblewrap is at work already.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { spawnCell } from "../../../dist/cell-launcher/spawn/spawn-cell.js";
import { O, openTrusted } from "../../../dist/native/binding/open.js";
import { childrenOf } from "../../support/daemon.js";
import { until } from "../../support/world.js";
import { specFor } from "./cell.js";

test("a cell whose contents fail or are refused leaves no process", async (t) => {
  const nothing = openTrusted("/dev/null", O.RDWR);
  const { spec, owner } = specFor(["/bin/true"], { stdio: { streams: [nothing, nothing, nothing] }, sealed: true });
  t.after(() => [nothing, owner].forEach((held) => held[Symbol.dispose]()));
  const isRunning = (pid) => !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "latin1"));
  const failures = [
    [() => Promise.reject(new Error("no settings")), /no settings/],
    [
      async () => ({ ...spec, programs: [{ ...spec.mounts[0], at: "/tmp/a/b" }] }),
      /no program can be mounted in \/tmp/,
    ],
  ];
  for (const [contents, error] of failures) {
    const started = () => (assert.ok(childrenOf(process.pid).some(isRunning)), contents());
    await assert.rejects(spawnCell(spec, started), error);
    await until(() => childrenOf(process.pid).length === 0, "the end of bubblewrap");
  }
});
