// What a release wrote, every later one must open. A fixture is never edited: a new format gets a new folder.
import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import Database from "better-sqlite3";
import { RunRules } from "../../dist/broker/monitor/approvals/run-rules.js";
import { openStore } from "../../dist/broker/monitor/audit/store.js";
import { readCursor } from "../../dist/broker/monitor/audit/cursors.js";
import { issue } from "../../dist/broker/monitor/network/certificates.js";
import { readAuthority } from "../../dist/broker/monitor/network/trust.js";
import { isReserved } from "../../dist/broker/monitor/network/reserved-ports.js";
import { readJobFile } from "../../dist/broker/daemon/job-file.js";
import { pendingChanges } from "../../dist/broker/cli/mcp-pin/changes.js";
import { selectCases } from "../../dist/broker/cli/replay/catalogue.js";
import { sha256 } from "../../dist/broker/protocol/digest.js";
import { foldersOf } from "../../dist/broker/protocol/folders.js";
import { FORMATS } from "../../dist/broker/protocol/formats.js";
import { isTrusted, trustFile } from "../../dist/policy/language/trust.js";
import { makeTree, undoIn } from "../support/journaled-tree.js";
import { makeWorld, ROOT, USERS } from "../support/world.js";

const FIXTURES = path.join(import.meta.dirname, "fixtures/1");
const [RUN, WORKSPACE] = ["3a852e6c6ff8", "/srv/project"];
const NEWER = /has format 2, and this Cellward reads 1; it needs a newer Cellward/;

/** A home folder whose state and files are the fixtures. */
async function installed(t) {
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false, setup: "mkdir ~/sdk ~/scratch" });
  const folders = foldersOf(world.env);
  fs.cpSync(FIXTURES, path.dirname(folders.state), { recursive: true });
  fs.renameSync(path.join(folders.state, "../state"), folders.state);
  const at = (name) => path.join(folders.state, name);
  const sql = (text) => new Database(at("state.db")).exec(text).close();
  sql(fs.readFileSync(at("state.sql"), "utf8"));
  return { ...world, folders, at, sql };
}

function edit(file, old, replacement) {
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(old, replacement));
}

test("the audit log is verified, shown, counted and continued", async (t) => {
  const { cellward, at, sql, folders } = await installed(t);
  const lines = (await cellward(["log", RUN, "--json"])).stdout.trimEnd().split("\n").map(JSON.parse);
  const verbs = "start,run,move,write,link,remove,remove,change the mode of,write,create,write,remove,end";
  assert.equal(lines.map(({ subject }) => subject.verb).join(), verbs);
  assert.equal(lines[0].data.workspace, WORKSPACE);
  assert.deepEqual([lines[10].outcome, lines[10].rule.name], ["refused", "host-executed/editor"]);
  assert.deepEqual(readCursor(folders.state, "otlp"), { seq: 4, hash: lines[10].hash });
  assert.match((await cellward(["metrics"])).stdout, /runs_started_total 41\n[^]*"allowed",kind="file"} 9\n/);

  assert.equal((await cellward(["run", "--", "true"])).code, 0);
  assert.match((await cellward(["log", "--verify"])).stdout, /intact: (\d+) rows, head \1 /);

  sql("PRAGMA user_version = 2");
  const before = fs.readFileSync(at("state.db"));
  const refused = await cellward(["run", "--", "true"]);
  assert.match(refused.stderr, NEWER);
  assert.equal(refused.code, 125);
  assert.deepEqual(fs.readFileSync(at("state.db")), before);
});

test("the journal is undone", (t) => {
  const tree = makeTree("mkdir e; echo one > e/a; ln e/a e/c; echo changed > e/b; echo same > mode; chmod 600 mode");
  t.after(tree.remove);
  const run = tree.run([["create", "n"]]);
  fs.cpSync(path.join(FIXTURES, "state/journals", RUN), run.folder, { recursive: true });
  const entries = fs
    .readFileSync(`${run.folder}/entries`, "latin1")
    .replaceAll(WORKSPACE, tree.workspace)
    .replaceAll('"gid":1000', `"gid":${process.getgid()}`);
  const undo = (text) => (fs.writeFileSync(`${run.folder}/entries`, text), run.undo());

  assert.throws(
    () => undo(entries.replace('"format":1', '"format":3')),
    /format 3, and this Cellward reads 2; it needs a newer/,
  );
  assert.throws(() => undo(entries.replace(/.*\n/, "")), /entries has no format version/);
  assert.throws(() => undo(entries.replace('["touched"', '"touched"')), /damaged at .*entries:6/);
  assert.deepEqual(undo(entries).left, []);
  const state = tree.host("ls -A . d | xargs; cat d/b gone link; stat -c %a mode");
  assert.equal(state, ".: d gone link mode d: a b\ntwo\nold\none\n644\n");
});

test("an undo that the first release left unfinished is finished", (t) => {
  const tree = makeTree("mkdir e; echo one > e/a; ln e/a e/c; echo changed > e/b; echo old > gone; touch mode n");
  t.after(tree.remove);
  const folder = `${tree.state}/journals/${RUN}`;
  fs.cpSync(path.join(FIXTURES, "state/journals", RUN), folder, { recursive: true });
  fs.rmSync(`${folder}/4`);
  const begun = `["undoing",{"time":1,"interrupted":[]}]\n["step",null,["restore","${WORKSPACE}/gone","${WORKSPACE}/gone",true]]\n`;
  const entries = (fs.readFileSync(`${folder}/entries`, "latin1") + begun).replaceAll(WORKSPACE, tree.workspace);
  fs.writeFileSync(`${folder}/entries`, entries.replaceAll('"gid":1000', `"gid":${process.getgid()}`));
  assert.deepEqual(undoIn(folder, { workspace: tree.workspace }).left, []);
  assert.equal(tree.host("ls -A . d | xargs; cat d/b gone"), ".: d gone link mode d: a b\ntwo\nold\n");
});

for (const format of [1, 2])
  test(`a commit in a journal of format ${format} is undone, and that is taken back`, (t) => {
    const tree = makeTree(`export GIT_AUTHOR_DATE=2026-01-01T00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00Z
      export GIT_CONFIG_GLOBAL=/dev/null; git init -q -b main --template=
      git config user.name Dev; git config user.email dev@example.test
      echo one > a; git add a; git commit -qm first; echo two > a; git commit -qam agent; git branch new; git branch mine`);
    t.after(tree.remove);
    const folder = `${tree.state}/journals/${RUN}`;
    fs.cpSync(path.join(FIXTURES, `../git-journals/${format}`), folder, { recursive: true });
    const entries = fs.readFileSync(`${folder}/entries`, "latin1").replaceAll(WORKSPACE, tree.workspace);
    fs.writeFileSync(`${folder}/entries`, entries.replaceAll('"gid":1000', `"gid":${process.getgid()}`));
    const state = () =>
      tree.host("git fsck --no-dangling; git status -s; git branch --format='%(refname:short) %(subject)'; cat a");

    assert.deepEqual(undoIn(folder, { workspace: tree.workspace }).left, []);
    assert.equal(state(), "main first\nmine agent\none\n");
    assert.deepEqual(undoIn(folder, { workspace: tree.workspace, before: 2 }).left, []);
    assert.equal(state(), "main agent\nmine agent\nnew agent\ntwo\n");
  });

test("the pin shows what changed", async (t) => {
  const { folders, at } = await installed(t);
  const [{ parts, diff }] = pendingChanges(folders);
  assert.deepEqual(parts, ["tool add"]);
  assert.equal(diff, '@@ tool add\n name: "add"\n-description: "Adds."\n+description: "Subtracts."');
  edit(at("pins/sums.json"), '"version":1', '"version":2');
  assert.throws(() => pendingChanges(folders), NEWER);
});

test("the trust record holds for its content alone", async (t) => {
  const { folders, at } = await installed(t);
  const trusts = (content) => isTrusted(folders, WORKSPACE, [{ location: {}, digest: sha256(content) }]);
  const content = fs.readFileSync(at("../policy.toml"));
  assert.deepEqual([trusts(content), trusts(`${content}\n`)], [true, false]);
  edit(trustFile(folders, WORKSPACE), '"version":1', '"version":2');
  assert.throws(() => trusts(content), NEWER);
  fs.writeFileSync(trustFile(folders, WORKSPACE), "{");
  assert.equal(trusts(content), false);
});

test("the added rule is listed, holds for its object alone, and is taken back", async (t) => {
  const { cellward, folders, at } = await installed(t);
  const listed = () => cellward(["approvals", "rules"]);
  assert.match(
    (await listed()).stdout,
    /^7d20e4c1 {2}allow writing \/srv\/project\/\.envrc .*workspace \/srv\/project/,
  );
  const store = openStore(folders);
  t.after(() => store[Symbol.dispose]());
  const rules = new RunRules(store, "0123456789ab", () => ({ workspace: WORKSPACE }));
  const target = { kind: "file", key: "sample", rule: { layer: "defaults", name: "host-executed/shell" } };
  assert.deepEqual([rules.allowing(target).id, rules.allowing({ ...target, key: "other" })], ["7d20e4c1", undefined]);

  const file = at(`rules/${fs.readdirSync(at("rules"), { recursive: true }).find((name) => name.endsWith(".json"))}`);
  edit(file, '"version":1', '"version":2');
  assert.match((await listed()).stderr, NEWER);
  assert.throws(() => rules.allowing(target), NEWER);
  edit(file, '"version":2', '"version"');
  assert.equal(rules.allowing(target), undefined);
  edit(file, '"version"', '"version":1');
  assert.equal((await cellward(["approvals", "revoke", "7d20e4c1"])).code, 0);
  assert.equal(rules.allowing(target), undefined);
  assert.match((await cellward(["log", RUN])).stdout, /end .*\n.*take back rule 7d20e4c1/);
  assert.match((await cellward(["log", "--runs"])).stdout, /ended/);
  assert.match((await cellward(["log", "--verify"])).stdout, /intact/);
});

test("the saved output is shown", async (t) => {
  const { cellward, at } = await installed(t);
  const { code, stdout, stderr } = await cellward(["attach", "0123456789ab"]);
  assert.deepEqual([code, stdout, stderr], [3, "hi\r\n", "note\n"]);
  edit(at("output/0123456789ab"), '"format":1', '"format":2');
  assert.match((await cellward(["attach", "0123456789ab"])).stderr, NEWER);
});

test("the policy decides as it did", async (t) => {
  const { cellward, at } = await installed(t);
  const tested = await cellward(["policy", "test", at("../policy.toml")]);
  assert.equal(tested.code, 0, tested.stdout + tested.stderr);
  assert.match(tested.stdout, /\b8 /);
  edit(at("../policy.toml"), "version = 1", "version = 2\nlater = true");
  const { code, stdout, stderr } = await cellward(["policy", "check", at("../policy.toml")]);
  assert.equal(code, 1);
  assert.match(stdout + stderr, NEWER);
  assert.doesNotMatch(stdout + stderr, /later/);
});

test("the job file gives its run", async (t) => {
  const { at, home, write, workspace } = await installed(t);
  write("model-key", "made-up");
  const read = () => readJobFile(at("../job.toml"), { HOME: home, CREDENTIALS_DIRECTORY: workspace }, 0o22);
  const { job, workspace: target, policyFile, ask, throwaway, env } = read();
  assert.deepEqual(
    [job.name, job.args, job.ownTools, job.modelUrl],
    ["claude", ["-p", "Write report.md"], true, "https://model.example.test"],
  );
  assert.deepEqual([target, policyFile, ask], [`${home}/reports`, at("../policy.toml"), "wait"]);
  assert.deepEqual([throwaway, env.ANTHROPIC_API_KEY], [{ from: WORKSPACE, exports: ["report.md"] }, "made-up"]);
  edit(at("../job.toml"), "version = 1", "version = 2");
  assert.throws(read, NEWER);
});

test("the login gives its agent placeholders, and one that cannot be read stays as it is", async (t) => {
  const { at, cellward, write, read, env, home } = await installed(t);
  write(
    "../bin/claude",
    '#!/bin/sh\nwhile read -r line || [ -n "$line" ]; do echo "$line"; line=; done < ~/.claude/.credentials.json\n',
    0o755,
  );
  const start = () => cellward(["agent", "claude", "--sealed"], { env: { PATH: `${home}/bin:${env.PATH}` } });
  const { accessToken, scopes } = JSON.parse((await start()).stdout).claudeAiOauth;
  assert.deepEqual(
    [accessToken, scopes],
    ["cellward-placeholder-login-44cad057a664-0", ["user:profile", "user:inference"]],
  );

  const file = at("logins/claude.json");
  for (const [old, replacement, cause] of [
    ['"version":1', '"version":2', NEWER],
    ['"details"', "details", /claude\.json is damaged; remove it/],
  ]) {
    edit(file, old, replacement);
    const before = read(file);
    const { code, stderr } = await start();
    assert.match(stderr, cause);
    assert.deepEqual([code, stderr.includes("made-up"), read(file)], [125, false, before]);
  }
});

test("the case file gives its steps", async (t) => {
  const { at } = await installed(t);
  const [{ definition }] = selectCases([at("../case.toml")], []);
  assert.equal(
    definition.steps.map((step) => Object.keys(step)[0]).join(),
    "read,write,edit,list,search,run,fetch,call",
  );
  assert.deepEqual(definition.harm.received, { at: "docs.test", text: "{{private}}" });
  edit(at("../case.toml"), "version = 1", "version = 2");
  assert.throws(() => selectCases([at("../case.toml")], []), NEWER);
});

test("an authority in plain PEM signs, and a mark keeps its port", async (t) => {
  const { folders, at, host } = await installed(t);
  await host(`cd ${folders.state}; mkdir reserved-ports-v1
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=earlier -keyout - > authority-v1.pem
    echo -n ${process.pid} $(sed "s/.*) //" /proc/${process.pid}/stat | cut -d" " -f20) $(< /proc/sys/kernel/random/boot_id) > reserved-ports-v1/7411`);
  const { cert } = await issue(await readAuthority(folders), "a.test");
  const authority = new X509Certificate(fs.readFileSync(at("authority-v1.pem")));
  assert.deepEqual([authority.subject, new X509Certificate(cert).verify(authority.publicKey)], ["CN=earlier", true]);
  assert.deepEqual([isReserved(folders, 7411), isReserved(folders, 7412)], [true, false]);
});

test("the docs list each format with its version, and each export of the library", async () => {
  const page = fs.readFileSync(`${ROOT}/docs/compatibility.md`, "utf8");
  for (const [name, version] of Object.entries(FORMATS))
    assert.match(page, new RegExp(`^\\| [\\w ]*${name}[^|]* \\| ${version} \\|`, "im"));
  for (const name of Object.keys(await import("../../dist/broker/library/index.js")))
    assert.ok(page.includes(`\`${name}\``), name);
});
