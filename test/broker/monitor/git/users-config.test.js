import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { UsersGitConfig } from "../../../../dist/broker/monitor/git/users-config.js";

const policy = { writable: { includes: () => false }, files: { at: () => ({ read: { effect: "allow" } }) } };

test("a conditional include applies where git applies it", (t) => {
  const home = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/cellward-test-{a,b}-`));
  t.after(() => fs.rmSync(home, { recursive: true }));
  const workspace = `${home}/work/(x)/app`;
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_SYSTEM: "/dev/null" };
  execFileSync("git", ["init", "-q", workspace], { env });
  fs.writeFileSync(`${home}/included`, "[user]\nname = included\n");

  const applying = [":~/work/", ":./work/**", ":app/", ":~/*/(x)/a?p/.git", ":~/[v-x]ork/", "/i:~/WORK/"];
  const others = [":~/WORK/", ":~/wor/", ":~/*/app/", ":~/{work,play}/", ":app/.git/", ":app", ":~/[[:digit:]]/"];
  for (const condition of [...applying, ...others]) {
    fs.writeFileSync(`${home}/.gitconfig`, `[user]\nname = usual\n[includeIf "gitdir${condition}"]\npath = included\n`);
    const expected = applying.includes(condition) ? "included" : "usual";
    const fromGit = String(execFileSync("git", ["config", "user.name"], { cwd: workspace, env })).trim();
    const config = new UsersGitConfig({ callerEnv: env, folders: { home }, policy }, workspace);
    const ours = config.entriesFor().at(-1).value;
    assert.deepEqual([fromGit, ours], [expected, expected], condition);
  }
});
