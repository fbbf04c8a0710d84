import assert from "node:assert/strict";
import { test } from "node:test";
import { applyPatch } from "diff";
import fc from "fast-check";
import { Diffs, groupsThatFit } from "../../../dist/broker/monitor/files/change/diffs.js";
import { answering } from "../../support/questions.js";
import { makeWorld } from "../../support/world.js";

const diffOf = (before, after, diffs = new Diffs()) => diffs.of("f", Buffer.from(before), Buffer.from(after));

test("what cannot be shown is refused, and the other files of a command are still asked about", async (t) => {
  const world = await makeWorld(t, { setup: "mkdir new; seq 20000 > new/long; echo short > new/short" });
  const { code, stderr, questions } = await answering(world, "cp -r new .vscode");
  assert.match(stderr, /refused to write .*long\n.*not-showable/);
  assert.deepEqual([code === 0, questions.length, world.exists(".vscode/long")], [false, 1, false]);
  assert.equal(world.read(".vscode/short"), "short\n");
});

test("padding is folded, so that the change stays in sight", () => {
  const shown = (after) => diffOf("", after).split("\n").slice(3);
  assert.deepEqual(shown(`run\n${" \n\t\n\n".repeat(100_000)}`), ["+run", "+ ", "@@ 299999 more blank lines @@"]);
  assert.deepEqual(shown(`${"# a\n".repeat(50_000)}run\n`), ["+# a", "@@ 49999 more of that line @@", "+run"]);
  assert.deepEqual(shown(`ok${" ".repeat(500_000)}run\n`), ["+ok [500000 blanks] run"]);
  assert.deepEqual(shown("a\na\na\n"), ["+a", "+a", "+a"]);
});

test("a change from one invalid byte to another is shown", () => {
  const latin1 = (text) => Buffer.from(text, "latin1");
  assert.match(diffOf(latin1("caf\xe9\n"), latin1("caf\xe8\n")), /-caf\\xe9\n\+caf\\xe8/);
});

test("the files of a question share its budget, and a small change to a large file fits", () => {
  const numbers = (count) => Array.from({ length: count }, (_, n) => `${n}\n`).join("");
  const fits = (texts) => {
    const diffs = new Diffs();
    return texts.every((text) => diffOf("", text, diffs) !== undefined);
  };
  const texts = [numbers(6000), numbers(10), numbers(6000), numbers(20_000), "x".repeat(200 << 10), "small\n"];
  assert.deepEqual(
    groupsThatFit(texts, fits).map((group) => [group.length, fits(group)]),
    [
      [2, true],
      [1, true],
      [1, false],
      [2, true],
    ],
  );
  const half = numbers(100_000);
  assert.equal(
    diffOf(`${half}old\n${half}`, `${half}new\n${half}`),
    "--- f\n+++ f\n@@ -99998,7 +99998,7 @@\n 99997\n 99998\n 99999\n-old\n+new\n 0\n 1\n 2",
  );
});

/** Writes the folded lines out again. The test's blank lines are all empty. */
const unfolded = (diff) =>
  diff.replace(/^(.*\n)@@ (\d+) more .* @@\n/gm, (_, line, more) => line.repeat(Number(more) + 1));

test("folding, and leaving out the common ends, loses no change", () => {
  const text = fc
    .array(fc.constantFrom("a\n", "a\n", "b\n", "\n", "é", "è"), { maxLength: 12 })
    .map((all) => all.join(""));
  const applies = (start, old, next, end) => {
    const [before, after] = [start + old + end, start + next + end];
    assert.equal(applyPatch(before, unfolded(`${diffOf(before, after)}\n`)), after);
  };
  fc.assert(fc.property(text, text, text, text, applies), { seed: 1, numRuns: 500 });
});
