import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import fc from "fast-check";
import { formatGitConfig, parseGitConfig } from "../../../../dist/policy/git/config-syntax.js";

const textOf = (signs) => fc.string({ unit: fc.constantFrom(...signs), maxLength: 8 });
const entry = fc.record({
  key: fc
    .tuple(fc.constantFrom("a", "core"), fc.option(textOf(' \t"\\]#;.aZ\xe9')), fc.constantFrom("b", "x-y"))
    .map((parts) => parts.filter((part) => part !== null).join(".")),
  value: fc.option(textOf(' \t\n\r"\\[#;=aZ\xe9'), { nil: undefined }),
});

test("git reads a written config as the entries that it was made of", () => {
  const lists = fc.sample(fc.array(entry, { maxLength: 6 }), { seed: 18, numRuns: 300 });
  for (const entries of lists)
    assert.deepEqual(
      parseGitConfig(formatGitConfig(entries)),
      entries.map((one) => ({ ...one })),
    );
  const all = lists.flat();
  const listed = execFileSync("git", ["config", "-f", "-", "-zl"], { input: formatGitConfig(all), encoding: "latin1" });
  assert.equal(listed, all.map(({ key, value }) => `${key}${value === undefined ? "" : `\n${value}`}\0`).join(""));
});
