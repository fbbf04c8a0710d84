import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { JournalFile } from "../../../../dist/broker/monitor/journal/journal-file.js";
import { parseEntries } from "../../../../dist/broker/monitor/journal/read.js";
import { O, openTrusted } from "../../../../dist/native/binding/open.js";

const entriesIn = (text) => parseEntries(text, "entries").all.map(({ entry }) => entry);

test("a journal can be read at any moment, and holds just the steps that took place", (t) => {
  const top = fs.mkdtempSync("/var/tmp/cellward-test-");
  t.after(() => fs.rmSync(top, { recursive: true }));
  const length = fc.oneof(fc.nat(200), fc.integer({ min: 4000, max: 4100 }), fc.nat(20_000));
  const action = fc.tuple(fc.constantFrom("done", "done", "failed", "released"), length);
  const property = fc.property(fc.array(action, { maxLength: 30 }), (actions) => {
    const path = fs.mkdtempSync(`${top}/`);
    const read = () => fs.readFileSync(`${path}/entries`, "latin1");
    const folder = openTrusted(path, O.PATH);
    const file = new JournalFile(folder);
    const expected = [];
    for (const [outcome, characters] of actions) {
      const step = ["remove", `/\xff\0${"x".repeat(characters)}`];
      const act = () => {
        assert.deepEqual(entriesIn(read()).at(-1), ["step", null, step], "the entry comes before the change");
        if (outcome === "failed") throw new RangeError();
      };
      if (outcome === "failed") assert.throws(() => file.step(step, undefined, act), RangeError);
      else expected.push((file.step(step, undefined, act), ["step", null, step]));
      if (outcome === "released") file.release();
      assert.deepEqual(entriesIn(read()), expected);
    }
    for (const held of [file, folder]) held[Symbol.dispose]();
    assert.ok(!read().includes("\0"), "the reserved room is given back");
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a store that the file system cannot take fails the change, and does not kill the process", (t) => {
  const path = fs.mkdtempSync("/var/tmp/cellward-test-");
  t.after(() => fs.rmSync(path, { recursive: true }));
  const folder = openTrusted(path, O.PATH);
  const file = new JournalFile(folder);
  for (let round = 0; round < 2; round++) {
    file.write(["touched", "/a"]);
    // The kernel raises the same signal past a file's end as on a full Btrfs.
    fs.truncateSync(`${path}/entries`);
    assert.throws(() => file.step(["remove", "/a"], 1n, () => assert.fail("it went ahead")), { code: "ENOSPC" });
  }
  for (const held of [file, folder]) held[Symbol.dispose]();
});

test("an entry that a kill left half copied is not read, in whichever order its bytes arrived", () => {
  const [first, second] = ['["touched","/a"]\n', '["touched","/b"]\n'];
  for (let at = 0; at < second.length; at++) {
    const text = `${first}${second.slice(0, at)}\0${second.slice(at + 1)}\0\0`;
    assert.deepEqual(parseEntries(text, "entries"), { all: [{ entry: ["touched", "/a"], offset: 0 }], bytes: 17 });
  }
});

test("a hole is damage, whether the run has ended or was killed", () => {
  for (const rest of ['["end",{"time":1}]\n', '["touched","/b"]\n\0\0'])
    assert.throws(() => entriesIn(`["touched","/a"]\n\0\0\0\0"]\n${rest}`), /damaged at entries:2/);
});
