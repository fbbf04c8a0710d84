import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { withModelRoute } from "../../../dist/policy/decide/narrow.js";
import { makeSite, programFacts, reach } from "../../support/policy.js";

const HOSTS = ["all", "ops", "ann", "late"];
const WANTS_ALL = { network: { allow: HOSTS.map((name) => `${name}.test`) } };
const reached = (policy) => HOSTS.filter((name) => reach(policy, `https://${name}.test`).effect === "allow");

test("users and groups get their own ceilings, from drop-in files too", async (t) => {
  const site = makeSite(t);
  site.write("admin", 'ceiling.network.allow = ["all.test"]\nusers.ann.ceiling.network.allow = ["ann.test"]');
  site.write("etc/policy.d/10-ops.toml", 'groups.ops.ceiling.network.allow = ["ops.test"]\nlimits.processes = 10');
  site.write("etc/policy.d/20-guests.toml", 'groups.guests.network.deny = ["all.test"]\nlimits.processes = 20');
  site.write("etc/policy.d/30-off.toml.bak", 'ceiling.network.allow = ["late.test"]');
  const as = (user, ...groups) => site.load({}, { account: { user, groups } });
  assert.deepEqual(reached(await as("ann", "ops")), [], "a ceiling grants nothing");
  site.write("user", WANTS_ALL);
  assert.deepEqual(reached(await as("bob")), ["all"]);
  assert.deepEqual(reached(await as("ann", "ops")), ["all", "ops", "ann"]);
  assert.deepEqual(reached(await as("constructor", "guests", "ops")), ["ops"]);
  const policy = await as("bob");
  assert.equal(policy.limits.processes, 20);
  assert.match(policy.warnings.join(), /beyond the admin's ceiling has no effect \(\[network\]\)/);
  assert.match(reach(policy, "https://ops.test").rule.remedy, /only the admin/);
});

test("an open section is the user's, but for the admin's rules that restrict", async (t) => {
  const admin = { network: { deny: ["ops.test"] }, ceiling: { open: ["network"] } };
  assert.deepEqual(reached(await makeSite(t).load({ admin, user: WANTS_ALL })), ["all", "ann", "late"]);
});

test("a model's route stays under the ceiling", async (t) => {
  const policy = await makeSite(t).load({ admin: "" }, { agent: "claude" });
  const { model } = policy.agents.claude;
  const effectAt = (url) => reach(withModelRoute(policy, { ...model, url }), `${url}/v1/messages`, "POST").effect;
  assert.deepEqual([model.url, "https://other.test"].map(effectAt), ["allow", "deny"]);
});

test("a system policy that others can write is refused", async (t) => {
  const site = makeSite(t);
  site.write("shared/base.toml", "");
  site.write("etc/policy.d/a.toml", "");
  await site.load({ admin: { extends: "../shared/base.toml" } });
  for (const name of ["etc", "etc/policy.toml", "etc/policy.d", "etc/policy.d/a.toml", "shared", "shared/base.toml"])
    for (const bit of [0o020, 0o002]) {
      const { mode } = fs.statSync(site.at(name));
      fs.chmodSync(site.at(name), mode | bit);
      await assert.rejects(site.load(), { message: new RegExp(`others than root can write ${site.at(name)};`) });
      fs.chmodSync(site.at(name), mode);
    }
  if (process.getuid() !== 0) return;
  fs.chownSync(site.at("etc/policy.toml"), 65534, 0);
  if (fs.statSync(site.at("etc/policy.toml")).uid === 0) return t.skip("in a cell, root has nobody to give a file to");
  await assert.rejects(site.load(), /others than root/);
});

test("only the admin sets ceilings", async (t) => {
  await assert.rejects(makeSite(t).load({ user: 'ceiling.open = ["files"]' }), /only the admin's files/);
});

test("a workspace's file widens only while its exact content is trusted", async (t) => {
  const site = makeSite(t);
  site.write("home/project/more.toml", 'network.allow = ["ops.test"]');
  const workspace = 'extends = "./more.toml"\nnetwork.allow = ["all.test"]\nfiles.readonly = ["src"]';
  const untrusted = await site.load({ workspace });
  assert.deepEqual(reached(untrusted), []);
  assert.equal(untrusted.files.at(site.at("home/project/src")).write.effect, "deny");
  assert.match(untrusted.warnings.join(), /not trusted.*network.allow.*cellward policy trust/);

  for (const [name, edited] of [
    ["workspace", `${workspace} `],
    ["home/project/more.toml", 'network.allow = ["ann.test"]'],
  ]) {
    await site.trust();
    const trusted = await site.load();
    assert.deepEqual([reached(trusted), trusted.warnings], [["all", "ops"], []]);
    assert.deepEqual(reached(await site.load({ [name]: edited })), []);
  }
});

test("the user is told of each kind of widening, and of no tightening", async (t) => {
  const site = makeSite(t);
  site.write("user", 'programs.default = "deny"\ntools.default = "deny"\nlimits.processes = 10');
  const told = async (workspace) => (await site.load({ workspace })).warnings.length > 0;
  const widenings = [
    'programs.ask = ["git"]',
    'tools.allow = ["fetch"]',
    'tools.default = "ask"',
    "limits.processes = 11",
  ];
  widenings.push(
    'network.ask = ["a.test"]',
    'files.read = ["/usr"]',
    'witness.secret.egress = "log"',
    "undo.enabled = false",
  );
  for (const text of widenings) assert.ok(await told(text), text);
  for (const text of [
    'programs.deny = ["git"]',
    "limits.processes = 9",
    'extends = "review"',
    'network.deny = ["a.test"]',
  ])
    assert.ok(!(await told(text)), text);
});

test("the stored form of trust", async (t) => {
  const site = makeSite(t);
  site.write("workspace", "");
  await site.trust();
  const folder = site.at("home/.local/state/cellward/trust");
  const stored = JSON.parse(fs.readFileSync(`${folder}/${fs.readdirSync(folder)[0]}`));
  const sha256 = ["950739c85652f9bc815ecff656212b1d0e4a98ddb67efe224a34fec8aa6df63b"];
  assert.deepEqual(stored, { version: 1, workspace: site.options.workspace, sha256 });
});

test("a policy cannot lean on what a cell can redirect, nor open the home folder or Cellward's state", async (t) => {
  const site = makeSite(t);
  site.mkdir("home/.ssh", "home/.local/state/cellward");
  fs.symlinkSync("../.ssh", site.at("home/project/link"));
  await assert.rejects(site.load({ user: 'files.read = ["link"]' }), /symlink .* which a cell could have made/);
  await assert.rejects(site.load({ user: 'files.write = ["~"]' }), /cannot be or contain the home folder/);
  const policy = await site.load({ user: 'files.write = ["~/.local"]' });
  assert.equal(policy.files.at(site.at("home/.local/state/cellward/trust")).read.effect, "deny");
  site.write("outside.toml", "");
  await assert.rejects(site.load({ workspace: { extends: site.at("outside.toml") } }), /only files in the workspace/);
});

test("an agent's own rules are for its runs alone, and any agent can be defined", async (t) => {
  const site = makeSite(t);
  const model = { url: "https://m.test", key: "M_KEY", paths: ["POST /chat"] };
  site.write("user", { agents: { mine: { command: ["mine"], model, policy: { programs: { deny: ["git"] } } } } });
  const [mine, claude] = [await site.load({}, { agent: "mine" }), await site.load({}, { agent: "claude" })];
  assert.deepEqual([mine.agents.mine.model.key, claude.agents.claude.command], ["M_KEY", ["claude"]]);
  assert.deepEqual(
    [mine, claude].map((one) => one.programs.decide(programFacts("git")).effect),
    ["deny", "allow"],
  );
});

test("the presets do what their names say", async (t) => {
  const site = makeSite(t);
  const registries = {
    node: "registry.npmjs.org",
    python: "pypi.org",
    rust: "static.crates.io",
    go: "proxy.golang.org",
  };
  for (const [name, host] of Object.entries(registries)) {
    const policy = await site.load({ user: { extends: name } });
    assert.deepEqual(
      ["GET", "PUT"].map((method) => reach(policy, `https://${host}/x`, method).effect),
      ["allow", "deny"],
    );
  }
  const { files, approvals, packages } = await site.load({ user: { extends: ["review", "ci"] } });
  const { read, write } = files.at(site.at("home/project/a"));
  assert.deepEqual(
    [read.effect, write.effect, approvals.mode, packages.scripts.value],
    ["allow", "deny", "deny", "off"],
  );
});

test("compiled file rules are used again only while the policy and its symlinks say the same", async (t) => {
  const site = makeSite(t);
  site.mkdir("home/project/a", "home/project/b", "one", "two");
  const point = (link, target) => (site.remove(link), fs.symlinkSync(site.at(target), site.at(link)));
  const writable = ({ files }) =>
    ["home/project/a", "home/project/b", "one", "two"].filter(
      (name) => files.at(site.at(`${name}/f`)).write.effect === "allow",
    );
  const user = { files: { readonly: ["~/kept"], write: ["~/open"] } };
  point("home/kept", "home/project/a");
  point("home/open", "one");
  const first = await site.load({ user });
  assert.deepEqual(writable(first), ["home/project/b", "one"]);
  assert.equal((await site.load()).files.at, first.files.at);
  point("home/kept", "home/project/b");
  assert.deepEqual(writable(await site.load()), ["home/project/a", "one"]);
  point("home/open", "two");
  assert.deepEqual(writable(await site.load()), ["home/project/a", "two"]);
  point("home/.cache", "two");
  assert.equal((await site.load()).files.at(site.at("two/cellward/f")).write.effect, "deny");
  assert.deepEqual(writable(await site.load({ user: { files: { write: ["~/open"] } } })).length, 3);
});
