// The oracle is a survey that has just walked everything.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { Watcher } from "../../../../dist/broker/monitor/files/survey/watcher.js";
import { WorkspaceCache } from "../../../../dist/broker/monitor/control/workspace-cache.js";
import { openRun } from "../../../../dist/broker/monitor/run/run.js";
import { scaled } from "../../../support/combinations.js";
import { makeWorld, USERS } from "../../../support/world.js";

async function setUp(t, setup) {
  const world = await makeWorld(t, { user: USERS.at(-1), setup });
  const cache = new WorkspaceCache();
  t.after(() => cache[Symbol.dispose]());
  const sh = (script) =>
    execFileSync("bash", ["-c", `${script}; true`], { cwd: world.workspace, env: world.env, stdio: "ignore" });

  /** What a run would cover, and how many folders its survey listed. */
  async function findings({ kept = true, policyFile, meanwhile } = {}) {
    const options = { workspace: world.workspace, env: world.env, command: [], tell() {}, policyFile };
    const listed = t.mock.method(Watcher.prototype, "watch");
    const run = await openRun({ ...options, cache: kept ? cache : undefined });
    const folders = listed.mock.callCount();
    listed.mock.restore();
    const cell = run.openCell({ label: "test" });
    const covered = [...cell.survey.suspects].map((path) => path.slice(world.workspace.length + 1)).sort();
    const aliases = ["d/f", "e/f", "f"].map((name) => cell.survey.aliases.namesOf(world.path(name)).sort());
    meanwhile?.(cell.survey);
    cell[Symbol.dispose]();
    await run.close();
    return { covered, aliases, folders };
  }
  return { world, cache, sh, findings };
}

test("a second run walks only what has changed, and finds the secrets there", async (t) => {
  const { sh, findings } = await setUp(t, "mkdir -p big/{1..200}; echo A=$DECOY > big/7/.env");
  assert.ok((await findings()).folders > 200);
  sh("mkdir -p new/deep; echo B=1 > new/deep/.env; mv big/7 big/moved");
  const second = await findings();
  assert.deepEqual(second.covered, ["big/moved/.env", "new/deep/.env"]);
  assert.ok(second.folders < 10, `${second.folders} folders`);
});

test("everything is walked again after what inotify does not tell", async (t) => {
  const { world, cache, sh, findings } = await setUp(
    t,
    "mkdir -p big/{1..200}; echo x > big/5/plain; echo x > big/6/plain",
  );
  const [, policyFile] = world.policy('[files]\nhide = ["~/link/**"]');
  const changes = {
    "another policy": () => {},
    "a symlink that a rule goes through": () => sh("ln -s project/big/5 ~/link"),
    "the same, led elsewhere": () => sh("ln -sfn project/big/6 ~/link"),
    "a workspace that was replaced": () => sh("mv ~/project ~/old; cp -a ~/old ~/project"),
    "an overflow of events": () => {
      const queue = Number(fs.readFileSync("/proc/sys/fs/inotify/max_queued_events", "utf8"));
      for (let n = 0; n <= queue / 2; n++) fs.writeFileSync(world.path(`big/1/${n}`), "");
      sh("echo C=1 > big/9/.env");
    },
    SIGHUP: () => cache[Symbol.dispose](),
  };
  await findings();
  for (const [name, change] of Object.entries(changes)) {
    change();
    const found = await findings({ policyFile });
    assert.ok(found.folders > 200, name);
    assert.deepEqual(found.covered, (await findings({ policyFile, kept: false })).covered, name);
    assert.ok((await findings({ policyFile })).folders < 10, name);
  }
});

test("after any changes, during a run or between two, a kept inventory gives what a walk gives", async (t) => {
  const { sh, findings } = await setUp(t);
  const folder = fc.constantFrom(".", "d", "e", "d/e", "e/d");
  const name = fc.constantFrom("d", "e", "f", ".env", "k.pem", ".envrc", ".vscode", ".git", "HEAD");
  const path = fc
    .tuple(folder, name)
    .map((parts) => parts.join("/"))
    .filter((one) => one !== "./.git");
  const change = fc.oneof(
    folder.map((at) => `mkdir -p ${at}`),
    path.map((at) => `test -p ${at} || echo A=1 > ${at}`),
    path.map((at) => `test -p ${at} || echo '-----BEGIN PRIVATE KEY-----' > ${at}`),
    path.map((at) => `rm -rf ${at}`),
    path.map((at) => `mkfifo ${at}`),
    fc.tuple(fc.constantFrom("mv -T", "ln", "ln -sr"), path, path).map((words) => words.join(" ")),
    // Git would wait at a FIFO.
    fc
      .constantFrom("add -f .env", "rm -qf --cached .env", "config core.hooksPath d")
      .map((words) => `test -n "$(find . -type p)" || git ${words}`),
  );
  const script = fc.array(change, { maxLength: 8 }).map((lines) => ["mkdir -p d e", ...lines].join("; "));
  const property = fc.asyncProperty(script, script, async (during, between) => {
    await findings({ meanwhile: (survey) => (sh(during), survey.catchUp()) });
    sh(between);
    const [kept, walked] = [await findings(), await findings({ kept: false })];
    assert.deepEqual([kept.covered, kept.aliases], [walked.covered, walked.aliases]);
  });
  await fc.assert(property, {
    seed: 9,
    numRuns: Number(process.env.CELLWARD_TRIALS ?? scaled(5, 15)),
    endOnFailure: true,
  });
});
