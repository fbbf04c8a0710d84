import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import * as documents from "../../../../../dist/broker/monitor/run/agents/setup/documents.js";
import { applyOptionRules, withoutOption } from "../../../../../dist/broker/monitor/run/agents/setup/options.js";
import { importsIn, pathsIn } from "../../../../../dist/broker/monitor/run/agents/setup/references.js";
import { unenforcedRules } from "../../../../../dist/broker/monitor/run/agents/setup/unenforced.js";

const { formatDocument, merge, split, tryParseDocument, valuesAt } = documents;
const SEEDED = { seed: 17, numRuns: 300 };
const plain = (value) => JSON.parse(JSON.stringify(value));
const tablesOf = (key, text) =>
  fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, text, fc.integer(), fc.boolean(), fc.array(text, { maxLength: 3 }), tie("table")),
    table: fc.dictionary(key, tie("value"), { maxKeys: 4 }),
  })).table;

test("settings that are written are read back the same, in TOML and JSON", async () => {
  const text = fc.string({ unit: "binary", maxLength: 6 });
  const tables = tablesOf(text, text).map((table) => ({ ...table, list: [table] }));
  const property = fc.asyncProperty(tables, fc.constantFrom("a.toml", "a.json"), async (table, name) =>
    assert.deepEqual(plain(await tryParseDocument(name, formatDocument(name, table))), plain(table)),
  );
  await fc.assert(property, SEEDED);
});

test("settings are read as people save them", async () => {
  assert.deepEqual(await tryParseDocument("a.json", '\ufeff// mine\r\n{"a": 1,}\r\n'), { a: 1 });
  assert.deepEqual(plain(await tryParseDocument("a.toml", "\ufeff\r\na = 1\r\n")), { a: 1 });
  assert.deepEqual(await tryParseDocument("a.json", ""), {});
  for (const text of ["{", "[]", "null", "1"]) assert.equal(await tryParseDocument("a.json", text), undefined);
});

test("a syntax error is given with its place, and without the text", async () => {
  for (const [name, text] of [
    ["a.json", '{\n"a": secret}'],
    ["a.toml", "\nkey = secret"],
  ])
    await assert.rejects(
      documents.parseUsersSettings(name, text),
      /error \(not valid \w+, in line 2, column \d\); correct or remove them$/,
    );
});

test("a split leaves no match in the rest, and loses nothing", () => {
  const word = fc.constantFrom("a", "b", "ab");
  const patterns = fc.array(fc.array(fc.constantFrom("a", "b", "a*", "*"), { minLength: 1, maxLength: 3 }));
  const leaves = (value, key = "") =>
    typeof value === "object"
      ? Object.entries(value).flatMap(([step, inner]) => leaves(inner, Array.isArray(value) ? key : `${key}.${step}`))
      : [`${key}=${value}`];
  const property = fc.property(tablesOf(word, word), patterns, (table, keys) => {
    const { matched, rest } = split(table, keys);
    assert.deepEqual([...valuesAt(rest, keys)], []);
    assert.deepEqual([...leaves(matched), ...leaves(rest)].sort(), leaves(table).sort());
  });
  fc.assert(property, SEEDED);
});

test("a merge joins only the lists that it is told to, and no key reaches a prototype", () => {
  const later = JSON.parse('{"hooks": {"a": [2]}, "tools": ["x"], "__proto__": {"polluted": 1}}');
  const merged = merge({ hooks: { a: [1] }, tools: ["y"] }, later, [["hooks"]]);
  assert.deepEqual(
    [merged.hooks, merged.tools, merged.polluted, {}.polluted],
    [{ a: [1, 2] }, ["x"], undefined, undefined],
  );
});

test("a string is chosen only by its exact text", () => {
  const chosen = (mode) => split({ mode }, [["mode", "plan"]]).matched;
  assert.deepEqual([chosen("plan"), chosen("auto_edit")], [{ mode: "plan" }, {}]);
});

test("a document that grows when it is written has an expanded length to match", () => {
  const tables = Object.fromEntries(Array.from({ length: 100 }, (_, index) => [index, {}]));
  const document = { ["k".repeat(1000)]: tables };
  assert.ok(documents.expandedLength(document) >= formatDocument("a.toml", document).length / 2);
});

test("a rule on a server is named if the policy hosts that server", () => {
  const part = { unenforced: ["deny.mcp__${server}__*"], sealedUnenforced: [] };
  const document = { deny: ["mcp__My_Wiki__delete", "mcp__other__delete", "Read"] };
  assert.deepEqual(unenforcedRules(part, document, false, ["my-wiki"]), ["deny.mcp__My_Wiki__delete"]);
  assert.deepEqual(unenforcedRules(part, document, false, []), []);
});

test("an option is found in each spelling, and not after --", () => {
  const rules = [{ args: ["default"], unless: ["--mode=plan", "-m=plan", "ui.mode=plan"] }];
  const added = (args, settings = []) => applyOptionRules(rules, { args, settings });
  for (const args of [["--mode", "plan"], ["--mode=plan"], ["-m", "plan"], ["-mplan"], ["-m=plan"]])
    assert.deepEqual(added(args), []);
  for (const args of [["--mode", "other"], ["--modern", "plan"], ["--", "--mode=plan"], ["--mode"]])
    assert.deepEqual(added(args), ["default"]);
  assert.deepEqual(added([], [["f", { ui: { mode: "plan" } }]]), []);
  assert.deepEqual(withoutOption("--a", ["x", "--a", "1", "--a=2", "--ab", "--", "--a"]), ["x", "--ab", "--", "--a"]);
});

test("imports and paths are found where an agent or a shell finds them", () => {
  const markdown = "@a.md, me@host `@code` @b\\ c.md#part\r\n```\n@fenced\n```\n@~/d.md\r\n";
  assert.deepEqual(importsIn(markdown), ["a.md,", "a.md", "b c.md", "~/d.md"]);
  const found = pathsIn('sh "$HOME"/a.sh | ~/b; "/c d/e" {file:./f} x/y');
  for (const path of ["$HOME/a.sh", "~/b", "/c d/e", "./f"]) assert.ok(found.includes(path), path);
  assert.ok(!found.includes("/y"));
  const property = fc.property(fc.string({ unit: fc.constantFrom(...'@/~`"\\ \n\0a.') }), (text) =>
    [...importsIn(text), ...pathsIn(text)].every((path) => path !== "" && !path.includes("\0")),
  );
  fc.assert(property, SEEDED);
});
