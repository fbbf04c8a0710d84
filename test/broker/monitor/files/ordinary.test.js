// The short path may allow only what the full one allows by the same rule, with nothing more to do.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { examine } from "../../../../dist/broker/monitor/files/change/examine.js";
import { ordinaryDecision } from "../../../../dist/broker/monitor/files/change/ordinary.js";
import { lookUp } from "../../../../dist/broker/monitor/files/resolve.js";
import { mayBeProtected } from "../../../../dist/broker/monitor/files/staging/selection.js";
import { mayChangeRepository, mayConcernGit } from "../../../../dist/broker/monitor/git/concern.js";
import { GitState } from "../../../../dist/broker/monitor/git/journaled-state.js";
import { possibleStatePlaces } from "../../../../dist/broker/monitor/git/state-files.js";
import { openRun } from "../../../../dist/broker/monitor/run/run.js";
import { O } from "../../../../dist/native/binding/open.js";
import { PATHS } from "../../../kernel/files/write-paths.js";
import { scaled } from "../../../support/combinations.js";
import { makeWorld, USERS } from "../../../support/world.js";

const SEED = Number(process.env.SEED ?? 1);
const FOLDERS =
  `. src src/deep node_modules/p node_modules/p/.vscode .vscode .github/workflows .git .git/hooks .git/refs/heads
  .git/objects/ab .git/info bare bare/hooks bare/refs half half/objects venv/bin scripts editor deploy frozen secrets
  private ../shared ../shared/.vscode ../readable`.split(/\s+/);
const NAMES = `a.txt new.js tasks.json settings.json ci.yml .env .env.bak .ENV
  .env.example key.pem id_rsa .envrc .envrc~ .npmrc .git .GIT .gitmodules config HEAD index index.lock packed-refs objects
  refs commondir pre-commit main python3 rust-toolchain.toml cellward.toml CLAUDE.md .mcp.json .vscode deep
  ${"c".repeat(38)} \xff`.split(/\s+/);
const SETUP = `
  mkdir -p ${FOLDERS.join(" ")}
  for folder in ${FOLDERS.filter((folder) => !folder.startsWith(".git/refs")).join(" ")}; do echo text > $folder/a.txt; done
  mkdir bare/objects; echo 'ref: refs/heads/main' > bare/HEAD
  echo TOKEN=$DECOY | tee .env src/key.pem > secrets/new.js
  cp .env .env.local; ln .env.local src/former
  ln .env src/twin; echo {} > .vscode/tasks.json; ln .vscode/tasks.json src/linked
  cp src/a.txt src/setid; chmod u+s src/setid; mkfifo src/fifo; ln -s a.txt src/pointer
  # Other names: a protected link to a file, to one that does not exist yet, and to a folder; and git's hooks folder.
  echo true > src/plain-target; ln -s src/plain-target .envrc; ln -s src/deep/new.js .mcp.json; ln -s ../editor src/.vscode
  git config core.hooksPath scripts`;
const POLICY = `[files]
  ask = ["deploy/**"]
  readonly = ["frozen/**"]
  hide = ["secrets/**"]
  deny = ["private/**"]
  write = ["~/shared"]
  read = ["~/readable"]`;

const inFolder = (folder, ...names) => fc.tuple(folder, fc.constantFrom(...names));
const place = fc.oneof(
  inFolder(fc.constantFrom(...FOLDERS), ...NAMES),
  inFolder(fc.constantFrom(...FOLDERS), "a.txt", "new.js"),
  inFolder(fc.constant("src"), "linked", "twin", "former", "setid", "fifo", "pointer", "plain-target", "a.txt", "deep"),
);
const mode = fc.constantFrom(0o644, 0o644, 0o755, 0o4755, 0o2644);
const anyChange = fc.oneof(
  fc.record({ kind: fc.constant("open"), flags: fc.constantFrom(O.WRONLY | O.CREAT, O.RDWR | O.TMPFILE), mode }),
  fc.record({ kind: fc.constant("mkdir"), mode }),
  fc.record({ kind: fc.constant("remove"), folder: fc.boolean() }),
  fc.record({ kind: fc.constant("rename"), from: place, flags: fc.constantFrom(0, 0, 1, 2, 4) }),
  fc.record({ kind: fc.constantFrom("chmod", "chown", "times"), mode, whileWriting: fc.boolean() }),
  fc.record({ kind: fc.constantFrom("truncate", "mknod", "symlink"), mode, target: fc.constant("a.txt") }),
);

async function cellIn(t, options) {
  const world = await makeWorld(t, { user: USERS.at(-1), ...options });
  const [, policyFile] = world.policy(POLICY);
  const run = await openRun({ workspace: world.workspace, env: world.env, policyFile, command: [], tell() {} });
  const cell = run.openCell({ label: "test" });
  const held = [];
  const hold = ([folder, name]) => {
    held.push(lookUp(cell.view, `${world.path(folder)}/${name}`));
    return held.at(-1);
  };
  const release = () => held.splice(0).forEach((file) => file?.[Symbol.dispose]());
  return { world, cell, hold, release, close: () => (release(), run.close()) };
}

test("whatever the short path allows, the full path allows by the same rule", async (t) => {
  const { world, cell, hold, release, close } = await cellIn(t, { setup: SETUP });
  // Its other name stays covered, and is now its only one.
  fs.rmSync(world.path(".env.local"));
  const counts = { short: new Map(), refused: new Set() };
  const property = fc.property(place, anyChange, (where, wanted) => {
    release();
    const change = { ...wanted, file: hold(where), ...(wanted.from && { from: hold(wanted.from) }) };
    const files = "from" in change ? [change.from, change.file] : [change.file];
    // Calls on a name that is not there fail before any decision.
    const needed = ["open", "mkdir", "mknod", "symlink"].includes(change.kind) ? undefined : files[0];
    if (files.includes(undefined) || (needed && !needed.status)) return;
    const short = ordinaryDecision(cell, change);
    const { verdict, findings } = examine(cell, change);
    if (verdict.decision.effect !== "allow") counts.refused.add(verdict.decision.rule.name);
    if (!short) return;
    counts.short.set(change.kind, (counts.short.get(change.kind) ?? 0) + 1);
    assert.deepEqual([short.effect, verdict.decision, verdict.path, findings], ["allow", short, change.file.path, []]);
    for (const file of change.whileWriting ? [] : files) {
      assert.ok(!mayBeProtected(cell, file), "it might have been staged");
      assert.ok(!cell.survey.hidden.ruleAt(file.path), "the survey has to look at it");
    }
  });
  try {
    fc.assert(property, { seed: SEED, numRuns: scaled(5000, 100_000) });
  } finally {
    await close();
  }
  for (const kind of ["open", "mkdir", "remove", "rename", "chmod", "chown", "times"])
    assert.ok(counts.short.get(kind) > 2, `hardly any ${kind} took the short path`);
  assert.ok(counts.refused.size > 15, `few rules were met: ${[...counts.refused]}`);
});

test("a path that does not concern git holds no ref, index or configuration", () => {
  const parts = `a .git .Git refs heads x.lock HEAD head index sharedindex.1 worktrees logs stash packed-refs reftable
    tables.list config objects rebase-merge orig-head sequencer MERGE_AUTOSTASH \n`.split(/ +/);
  const state = new GitState(() => assert.fail("it looked at the disk"));
  let others = 0;
  const property = fc.property(fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 4 }), (names) => {
    const path = `/project/${names.join("/")}`;
    assert.equal(mayChangeRepository({ kind: "create", files: [{ path }] }), mayConcernGit(path));
    if (mayConcernGit(path)) return;
    others++;
    assert.deepEqual([possibleStatePlaces(path), state.placeOf(path)], [[], undefined]);
    assert.notEqual(names.at(-1), "config");
  });
  fc.assert(property, { seed: SEED, numRuns: 3000 });
  assert.ok(others > 300);
});

for (const { path, workspaceName } of PATHS)
  test(`a new file in a workspace named ${workspaceName} takes ${path}`, async (t) => {
    const { cell, hold, close } = await cellIn(t, { workspaceName });
    const change = { kind: "open", file: hold(["src", "new.js"]), flags: O.WRONLY | O.CREAT, mode: 0o644 };
    const [short, full] = [ordinaryDecision(cell, change), examine(cell, change).verdict.decision];
    await close();
    assert.deepEqual([short !== undefined, full.effect], [path === "the short path", "allow"]);
  });
