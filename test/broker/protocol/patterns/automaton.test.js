import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { ANY_DEPTH, automaton, lookup } from "../../../../dist/broker/protocol/patterns/automaton.js";
import { wildcardMatches } from "../../../../dist/broker/protocol/patterns/wildcard.js";
import { segmentOf } from "../../../../dist/policy/language/notation.js";

const RUNS = { seed: 5, numRuns: 300 };
const over = (letters, minLength = 0) => fc.string({ unit: fc.constantFrom(...letters), minLength, maxLength: 4 });
const asRegExp = (pattern) => pattern.replaceAll(".", "\\.").replaceAll("?", "[^/]").replaceAll("*", "[^/]*");

test("a wildcard matches as the plain regular expression does", () => {
  const property = fc.property(over("ab.*?"), over("ab.*"), (pattern, text) => {
    assert.equal(wildcardMatches(pattern, text), new RegExp(`^${asRegExp(pattern)}$`).test(text));
  });
  fc.assert(property, { ...RUNS, numRuns: 5000, examples: [["*a*a*b", "aaaa"]] });
});

test("the automaton finds just the patterns that match one by one", () => {
  const pattern = fc.array(fc.oneof(over("aB*?", 1), fc.constant("**")), { maxLength: 3 });
  const paths = fc.array(fc.array(over("abB", 1), { maxLength: 4 }), { minLength: 5 });
  const property = fc.property(fc.array(fc.tuple(pattern, fc.boolean())), paths, (patterns, all) => {
    const find = lookup(
      patterns.map(([names, anyCase], index) => [names.map((name) => segmentOf(name, anyCase)), index]),
    );
    const plain = patterns.map(([names, anyCase]) => {
      const parts = names.map((name) => (segmentOf(name) === ANY_DEPTH ? "(/[^/]+)*" : `/${asRegExp(name)}`));
      return new RegExp(`^${parts.join("")}$`, anyCase ? "i" : "");
    });
    for (const names of all) {
      const path = names.map((name) => `/${name}`).join("");
      const expected = plain.flatMap((one, index) => (one.test(path) ? [index] : []));
      assert.deepEqual(
        find(names).toSorted((a, b) => a - b),
        expected,
      );
    }
  });
  fc.assert(property, RUNS);
});

test("the order of the matches does not depend on the names that were looked up before", () => {
  const patterns = ["a/*", "**/b", "*/b", "a/b", "a/*", "**"].map((text, index) => [
    text.split("/").map((name) => segmentOf(name, false)),
    index,
  ]);
  for (const earlier of [[], ["x", "b"], ["a", "x"], ["b"]]) {
    const find = lookup(patterns);
    find(earlier);
    // "**" ends where "**/b" begins, and equal patterns stand together.
    assert.deepEqual(find(["a", "b"]), [0, 4, 5, 1, 2, 3]);
  }
});

test("a group gives the states that its patterns give when each has the prefix written out", () => {
  const segments = (names) => names.map((name) => segmentOf(name, true));
  const pattern = fc.array(fc.oneof(over("ab*", 1), fc.constantFrom("a", "**")), { maxLength: 2 }).map(segments);
  const group = fc.record({ prefix: pattern, members: fc.array(fc.tuple(fc.array(pattern), fc.nat(9))) });
  const paths = fc.array(fc.array(fc.constantFrom("a", "b", "ab"), { maxLength: 4 }), { minLength: 5 });
  const property = fc.property(fc.array(fc.oneof(fc.tuple(pattern, fc.nat(9)), group)), paths, (given, all) => {
    const writtenOut = given.flatMap((one) =>
      one.prefix
        ? one.members.flatMap(([patterns, value]) => patterns.map((rest) => [[...one.prefix, ...rest], value]))
        : [one],
    );
    const starts = [given, writtenOut].map((patterns) =>
      automaton(patterns, (matched, ahead, child) => ({ values: { matched, ahead }, child })),
    );
    for (const names of all) {
      const [grouped, plain] = starts.map((start) => names.reduce((state, name) => state.child(name), start).values);
      assert.deepEqual(grouped, plain);
    }
  });
  fc.assert(property, RUNS);
});
