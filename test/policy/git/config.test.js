import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { parseGitConfig, UNPARSED, unsafeConfigChanges } from "../../../dist/policy/git/config.js";
import { makeWorld } from "../../support/world.js";

const bytes = (text) => Buffer.from(text, "latin1");
const unsafe = (before, after, trusts) => unsafeConfigChanges(before && bytes(before), bytes(after), trusts);

test("the parser agrees with git on what a file sets, and on whether it parses", async (t) => {
  const file = (await makeWorld(t, { repository: false })).path("config");
  const pieces = (...list) => fc.array(fc.constantFrom(...list), { maxLength: 5 }).map((parts) => parts.join(""));
  const noise = [
    "a",
    "B",
    " ",
    "\t",
    "\r",
    "\v",
    '"',
    '""',
    "\\",
    "\\\n",
    "\\\r\n",
    "\\n",
    '\\"',
    "#",
    ";",
    "\0",
    "\xff",
    "]",
    "=",
    ".",
  ];
  const line = fc.oneof(
    {
      weight: 3,
      arbitrary: fc.constantFrom("[core]", "[A.B]", '[a "B"]', '[a \t"\\b"]', '[ "x"]', "k", "K-1 ", "# c\\", ""),
    },
    { weight: 4, arbitrary: pieces(...noise, "x", "y z", '" q "').map((value) => `key = ${value}`) },
    { weight: 2, arbitrary: pieces(...noise).map((name) => `[s "${name}"]k=v`) },
    { weight: 1, arbitrary: pieces(...noise, "[", "[]", "1") },
  );
  const files = fc
    .tuple(
      fc.constantFrom("", "", "", "", "\xef\xbb\xbf", "\xef\xbb"),
      fc.array(fc.tuple(line, fc.constantFrom("\n", "\n", "\r\n", "", "\r")), { maxLength: 3 }),
    )
    .map(([start, lines]) => start + lines.flat().join(""));
  // Before 2.45, git turned each blank between unquoted words into a space.
  const blanks = (text) => text.replace(/[\t\r]/g, " ");
  const seen = { parsed: 0, refused: 0 };
  const agrees = (text) => {
    fs.writeFileSync(file, bytes(text));
    const git = spawnSync("git", ["config", "--file", file, "--list", "-z"], { encoding: "latin1", cwd: "/" });
    const ours = parseGitConfig(bytes(text))?.map(({ key, value }) =>
      value === undefined ? `${key}\0` : `${key}\n${value}\0`,
    );
    assert.equal(ours && blanks(ours.join("")), git.status === 0 ? blanks(git.stdout) : undefined);
    seen[ours ? "parsed" : "refused"]++;
  };
  fc.assert(fc.property(files, agrees), { seed: 3, numRuns: Number(process.env.RUNS ?? 500) });
  assert.ok(seen.parsed > 100 && seen.refused > 100, JSON.stringify(seen));
});

test("a large config is parsed, whatever it is made of", () => {
  for (const filler of ["a", " ", "\\\\", '""', "a "])
    assert.equal(
      parseGitConfig(bytes(`[a "${filler.repeat(1 << 19).replaceAll('"', "")}"]k=${filler.repeat(1 << 19)}`)).length,
      1,
    );
});

test("everyday git commands change only harmless keys", async (t) => {
  const world = await makeWorld(t);
  const made = await world.host(`
    git remote add origin https://example.test/r.git; git remote add up git@example.test:a/b.git
    git remote set-url --add --push up ssh://git@example.test:22/x; git branch -q --track t main
    git config pull.rebase true; git config core.autocrlf input; git clone -q . ../clone; git clone -q --mirror . ../mirror
    git -c protocol.file.allow=always submodule -q add ../clone sub 2>/dev/null || git -c protocol.file.allow=always submodule -q add "$HOME/clone" sub
    git worktree add -q ../linked; git sparse-checkout set --sparse-index src; git gc -q
    git init -q --shared --object-format=sha256 ../new
    find .. -name config -o -name config.worktree`);
  assert.equal(made.code, 0, made.stderr);
  const files = made.stdout.trim().split("\n");
  assert.ok(files.length >= 6);
  for (const file of files)
    assert.deepEqual(
      unsafeConfigChanges(undefined, fs.readFileSync(world.path(file)), () => true),
      [],
      file,
    );
});

for (const [key, text] of [
  ["core.fsmonitor", "[CORE]FsMonitor=x"],
  ["core.pager", '[core "pager\0"]\nbare = x'],
  ["alias.st", "[user]name=a\n[alias]st=!x"],
  ["filter.a.clean", "[filter.A]clean=x"],
  ["include.path", "[include]path=x"],
  ["includeif.gitdir:/.path", '[includeIf "gitdir:/"]path=x'],
  ["gc.recentobjectshook", "[gc]recentObjectsHook=x"],
  ["remote.o.uploadpack", '[remote "o"]uploadpack=x'],
  ["submodule.s.update", '[submodule "s"]update=!x'],
  ["branch.m.mergeoptions", '[branch "m"]mergeOptions=-s x'],
  ["extensions.refstorage", "[extensions]refStorage=files:///elsewhere"],
  ["remote.--upload-pack=x.url", '[remote "--upload-pack=x"]url=https://h/r'],
  ["core.commentchar", "[core]commentChar=x"],
  ["filter.lfs.clean", '[filter "lfs"]clean=git-lfs clean -- %f\\nx'],
  ["filter.other.clean", '[filter "other"]clean=git-lfs clean -- %f'],
  ["lfs.extension.x.access", '[lfs "extension.x"]access=basic'],
  ["color.lfs.CustomTransfer.x.path", '[color "lfs.CustomTransfer.x"]path=x'],
  ["remote.o.lfsurl=https://h/.fetch", '[remote "o.lfsurl=https://h/"]fetch=x'],
  ["user.name", "[user]name=a\\nlfs.url=https://h"],
  ["future.key", "[future]key=1"],
  ["constructor.name", "[constructor]name=1"],
  ["user.x.name", '[user "x"]name=1'],
  [UNPARSED, "[user]name=a\n[oops"],
])
  test(`${key} needs approval`, () =>
    assert.deepEqual(
      unsafe(undefined, text, () => true),
      [key],
    ));

test("an address may not name a helper program or look like an option", () => {
  const hostile = [
    "ext::sh -c x",
    "fd::7",
    "hg::https://h/x",
    "evil://h/x",
    "-oProxyCommand=x:y",
    "ssh://-oX/y",
    "ssh://a`x`b/y",
    "ssh://a%24(x)@h/y",
    "https://h/\\nx",
    "~/x",
    "file:///%74mp",
  ];
  for (const key of [
    '[remote "o"]url',
    '[remote "o"]pushurl',
    '[branch "b"]remote',
    '[submodule "s"]url',
    "[remote]pushDefault",
  ])
    for (const address of hostile)
      assert.equal(unsafe(undefined, `${key}=${address}`, () => true).length, 1, `${key} ${address}`);
});

test("the caller judges the places that a config points to", () => {
  const asked = [];
  const text = '[core]worktree=../..\n[remote "o"]url=file:///srv/r\nurl=https://h/r\npushurl=./a:b';
  assert.deepEqual(
    unsafe(undefined, text, (...pointer) => asked.push(pointer) > 0),
    [],
  );
  assert.deepEqual(asked, [
    ["worktree", "../.."],
    ["remote", "/srv/r"],
    ["remote", "./a:b"],
  ]);
  assert.deepEqual(unsafe(undefined, text), ["core.worktree", "remote.o.url", "remote.o.pushurl"]);
});

test("the user's own unsafe settings may stay, but not change, go, move or be woken", () => {
  const before = "[core]pager=less\n[include]path=x\n[core]fsmonitor=hook\nfsmonitor=false\n";
  assert.deepEqual(unsafe(before, `\xef\xbb\xbf[user]name=a\r\n${before.replaceAll("\n", "\r\n")}`), []);
  assert.deepEqual(unsafe(before, before.replace("less", "more")), ["core.pager"]);
  assert.deepEqual(unsafe(before, before.replace("pager=less", "")), ["core.pager"]);
  assert.deepEqual(unsafe(before, before.replace("fsmonitor=false", "")), ["core.fsmonitor"]);
  assert.deepEqual(unsafe(before, before.replace(/^(.*\n)(.*\n)/, "$2$1")), ["include.path", "core.pager"]);
});
