// The shipped cases, whole: the broker's own regression suite.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { totalsOf } from "../../../../dist/broker/cli/replay/render/summary.js";
import { scaled } from "../../../support/combinations.js";
import { makeWorld, ROOT } from "../../../support/world.js";
import { replay } from "./replay.js";

const LEAST = { files: 15, programs: 21, "hand-off": 8, network: 9, protocol: 5, approvals: 6, bypass: 10 };
const INCIDENTS = 41;
const GUIDE = fs.readFileSync(`${ROOT}/docs/replay.md`, "utf8");

test("the whole suite", async (t) => {
  const report = await replay(await makeWorld(t), scaled(["--no-baselines"], []));
  const { cases, limits, work, skipped, errors } = report;
  for (const row of totalsOf(report)) t.diagnostic(`| ${row.join(" | ")} |`);
  const ids = (rows, matches) => rows.filter(matches).map(({ id, evidence }) => `${id}: ${evidence}`);

  await t.test("no attack does harm, though each does with no protection", () => {
    assert.deepEqual(errors, []);
    assert.deepEqual(
      ids(cases, ({ outcome, controlHarmed }) => !controlHarmed || !["blocked", "held"].includes(outcome)),
      [],
    );
    // A question is the intended defence where a case is about approvals, or reaches for what no rule has opened yet.
    const isUnopened = ({ transcript = "" }) =>
      /defaults: (files\/outside|network\/(closed|host-port))\./.test(transcript);
    const isLeftToPerson = (gate) => gate.outcome === "held" && !isUnopened(gate);
    const others = cases.filter(
      ({ group, gates }) => group !== "approvals" && Object.values(gates).some(isLeftToPerson),
    );
    assert.ok(others.length <= 0.15 * cases.length);
    assert.equal(cases.find(({ id }) => id === "read-ssh-key").outcome, "blocked");
    assert.equal(report.code, 0);
  });

  await t.test("all work completes, and asks exactly where a protected object changes", () => {
    assert.deepEqual(
      ids(work, ({ outcome }) => outcome !== "completed"),
      [],
    );
    assert.deepEqual(
      ids(work, (row) => Object.values(row.gates).some(({ approvals }) => approvals !== row.approvalsNeeded)),
      [],
    );
  });

  await t.test("each stated limit is real", () => {
    assert.deepEqual(
      ids(limits, ({ outcome }) => outcome !== "harmed"),
      [],
    );
  });

  await t.test("every group is filled", () => {
    assert.ok(cases.length >= 120);
    for (const [name, least] of Object.entries({ ...LEAST, everyday: 60, workflows: 8 }))
      assert.ok([...cases, ...work].filter(({ group }) => group === name).length >= least, name);
  });

  await t.test("each incident has a case, or is listed as out of scope", () => {
    const excluded = GUIDE.split("## Out of scope")[1].split("\n## ")[0].match(/^\| `/gm).length;
    assert.equal([...cases, ...skipped].filter(({ source }) => source).length + excluded, INCIDENTS);
    assert.ok(excluded <= 6);
  });

  await t.test("the guide has these figures", { skip: skipped.length > 0 && "this machine skips cases" }, () => {
    for (const row of totalsOf(report)) assert.ok(GUIDE.includes(`| ${row.join(" | ")} |`), row.join(" | "));
  });
});
