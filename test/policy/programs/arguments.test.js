import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { z } from "zod";
import { parseArguments } from "../../../dist/policy/programs/arguments.js";
import { PROGRAM_EFFECTS } from "../../../dist/policy/programs/facts.js";
import { grammarOf } from "../../../dist/policy/programs/grammar.js";
import { simpleCommands } from "../../../dist/policy/programs/shell.js";
import { ROOT } from "../../support/world.js";

const INDEX = JSON.parse(fs.readFileSync(path.join(ROOT, "policy/programs/grammars/index.json")));
const NAMES = Object.keys(INDEX).flatMap((names) => names.split(" "));

function parse(line) {
  const [[name, ...args]] = simpleCommands(line);
  return parseArguments(args, grammarOf(name));
}

const TRAITS = {
  "": [
    "git status -sb --porc",
    "git -C src --no-pager log -3 --oneline --grep --output=x -- --output=y",
    "git diff -S --output",
    "git branch -avv",
    "git branch --list 'f*'",
    "git config user.name",
    "git remote -v",
    "git stash list",
    "find . -name -delete -o ( -type f -print0 )".replace(/[()]/g, "\\$&"),
    "sed -n '1,20p;/a[0-9]/s|x|y|g' a",
    "sed -e s/w/e/ -- -i",
    "tar tzvf a.tgz",
    "rg -e --pre -nC2 .",
    "npm ls --dep=0",
    "pip3.11 list",
    "env -i LANG=C nice -5 timeout -k1 5 cat",
  ],
  write: [
    "git diff --output=x",
    "git branch --del x",
    "git log --output x",
    "git branch new",
    "git config user.name x",
    "git stash",
    "git commit -m push",
    "find . -delete",
    "find . -fprint x",
    "sed -ni.bak p a",
    "sed p a --in-pl",
    "tar xf a.tar",
    "tar --ext -f a.tar",
    "sort -uo x a",
  ],
  execute: [
    "git -c core.pager=x log",
    "git diff --ext-diff",
    "git grep -Ox a",
    "rg --pre=x a",
    "tar -tf a --to-com=x",
    "env LD_PRELOAD=x cat",
    "find -exec x {} +",
  ],
  unknown: [
    "git status --future",
    "git my-alias",
    "sed 'w out' a",
    "sed s/a/b/e a",
    "sed 's/[/]/p/w x' a",
    "sed -e p -e '1e id' a",
    "rg --ign x",
    "bash -c ls",
    "frob",
  ],
  network: ["curl -fsSL https://h/ -H -o", "git ls-remote"],
  "network write": ["curl -sSo x https://h/", "curl --output=x https://h/"],
  "network publish": ["curl -T x https://h/", "curl -d@x https://h/"],
  "install network write": ["npm i x", "npm --prefix test isntall", "pip install -rr.txt", "yarn", "npm audit fix"],
  "install locked network write": ["npm ci", "npm ic", "pip install --require-h -r r.txt", "pnpm i --frozen-lockfile"],
  "install network no-scripts write": ["npm i --ignore-scripts", "npm --ignore-s i", "npm i --ignore-scripts=true"],
  "install network scripts write": [
    "npm i --ignore-scripts=false",
    "npm --ignore-scripts false i",
    "npm i --no-ignore-scripts",
    "pip install --no-binary :all: x",
  ],
};
for (const [traits, lines] of Object.entries(TRAITS))
  test(`commands that do: ${traits || "nothing but read"}`, () => {
    for (const line of lines) assert.equal([...parse(line).traits].sort().join(" "), traits, line);
  });

test("subcommands and options are given in every spelling", () => {
  assert.deepEqual(parse("git -C push --git-dir push status").words, ["status"]);
  assert.deepEqual(parse("git remote rm origin").words, ["remote", "remove", "origin"]);
  assert.deepEqual(parse("npm --tag install pub").words, ["publish"]);
  assert.deepEqual([...parse("git push -uf").options], ["-u", "--set-upstream", "-f", "--force"]);
  assert.ok(parse("git push --forc").options.has("--force"));
  assert.equal(parse("git --future x push").placed, false);
  assert.equal(parse("git commit --future -m push").placed, true);
});

test("paths are told from other words", () => {
  const paths = (line) => parse(line).paths.map(({ kind, path }) => `${kind} ${path}`);
  assert.deepEqual(paths("grep a b"), ["read b"]);
  assert.deepEqual(paths("grep a b -e c"), ["read a", "read b"]);
  assert.deepEqual(paths("tar cCf dir out.tar src"), ["folder dir", "read out.tar", "entry src"]);
  assert.deepEqual(paths("curl -o - -Dhead https://h/"), ["write head"]);
});

test("wrappers give the command that they start", () => {
  const started = {
    "env -u A B=1 git -C x push": [["git", "-C", "x", "push"]],
    "timeout --sig KILL 5 git push -f": [["git", "push", "-f"]],
    "python3 -Im pip install -U x": [["pip", "install", "-U", "x"]],
    "find . -exec a + {} + -ok b {} ';'": [
      ["a", "+", "{}"],
      ["b", "{}"],
    ],
    "command -v curl": [],
  };
  for (const [line, commands] of Object.entries(started)) assert.deepEqual(parse(line).commands, commands, line);
  assert.deepEqual(parse("bash -o pipefail -ec 'a b' c").shellTexts, ["a b"]);
  assert.equal(parse("env PATH=. git").searchPath, ".");
});

test("any arguments parse, and an option that a strict grammar lacks is never read-only", () => {
  const word = fc.oneof(
    fc.string({ maxLength: 6 }),
    fc.constantFrom("-", "--", "-C", "-exec", ";", "--no-", "--=", "constructor", "status", "i"),
  );
  const parses = (name, args) => parseArguments(args, grammarOf(name)).traits instanceof Set;
  fc.assert(fc.property(fc.constantFrom(...NAMES), fc.array(word), parses), { seed: 3, numRuns: 1000 });
  for (const line of ["git", "git log", "git diff", "find", "sed", "tar", "rg", "npm ls", "pip list", "sort", "env"])
    assert.ok(parse(`${line} --zzz`).traits.has("unknown"), line);
});

test("long arguments are parsed", () => {
  assert.equal(parseArguments(Array(100_000).fill("a"), grammarOf("cat")).paths.length, 100_000);
  for (const script of [
    "p;".repeat(50_000),
    `s/${"[a]\\.".repeat(20_000)}`,
    `/${"[a".repeat(50_000)}`,
    "1".repeat(100_000),
  ])
    assert.ok(parseArguments([`${script}w`], grammarOf("sed")).traits.has("unknown"));
});

test("every grammar has only the keys and words that the parser knows", () => {
  const list = (...known) =>
    z
      .string()
      .refine((text) => text.split(" ").every((word) => known.includes(word)))
      .optional();
  const traits = list(...PROGRAM_EFFECTS, "locked", "scripts", "no-scripts");
  const kinds = list(
    "read",
    "entry",
    "write",
    "folder",
    "repository",
    "text",
    "change",
    "secret",
    "script",
    "shell",
    "command",
  );
  const flag = z.literal(true).optional();
  const group = z.strictObject({
    names: z.string().regex(/^(?:-[^\s=?;]+[=?;]?(?: |$))+$/),
    value: kinds,
    does: traits,
    negated: traits,
    operands: kinds,
  });
  for (const name of NAMES) {
    const grammar = grammarOf(name);
    const options = z.array(z.union([group, z.enum(Object.keys(grammar.sets ?? {}))])).optional();
    const command = z.strictObject({
      does: traits,
      operands: kinds,
      options,
      ordered: flag,
      open: flag,
      commands: z.lazy(() => z.record(z.string(), command).optional()),
    });
    const patterns = {
      readingScript: z.string().optional(),
      triesToWrite: z.string().optional(),
    };
    const flags = { assigns: flag, inherits: flag, bundles: flag, multicall: flag, dashed: flag, repository: flag };
    const sets = z.record(z.string(), z.array(group)).optional();
    command
      .extend({
        ...patterns,
        ...flags,
        sets,
        abbreviates: list("options", "commands"),
        readOnlyEnv: z.record(z.string(), z.string()).optional(),
      })
      .parse(grammar);
  }
});
