import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { allow } from "../../../../dist/broker/cli/policy/allow.js";
import { Refusal } from "../../../../dist/broker/monitor/refusal.js";
import { rawPath } from "../../../../dist/native/binding/raw-path.js";
import { builtIn } from "../../../../dist/policy/model/decision.js";
import { listRemedyIn, remedyToAdd } from "../../../../dist/policy/model/remedy.js";
import { allowList } from "../../../../dist/policy/tooling/allow-lists.js";
import { decideAsked } from "../../../../dist/policy/tooling/evaluate.js";
import { makeSite, programFacts } from "../../../support/policy.js";

const witness = { scrub: (text) => text.replaceAll("hunter2", "[secret]") };
const file = (path, access = "read") => ({ kind: "file", facts: { path: rawPath(path), access } });
const url = (host, more) => ({ kind: "network", facts: { scheme: "https", host, port: 443, ...more } });
const program = (facts) => ({ kind: "program", facts: { programs: [facts] } });
const commandIn = (text) => /^ {4}(cellward policy allow .*)$/m.exec(text)?.[1];

/** Gives the remedy's lines for a request: by the policy's own rule, or else by one with this remedy. */
async function refusals(site, layers, run = {}) {
  const policy = await site.load(layers, { policyFile: run.policyFile });
  return (asked, remedy, label) => {
    const { rule } = remedy ? builtIn("deny", "test", "", remedy) : decideAsked(policy, asked);
    const where = { label, run: { folders: site.options.folders, policy, witness, ...run } };
    const { message } = new Refusal("refused", { ...asked, verb: "", object: "" }, rule, undefined, undefined, where);
    return message.split("\n").slice(2).join("\n");
  };
}

test("a remedy names the run's file, and the narrowest value that serves", async (t) => {
  const site = makeSite(t);
  const policyFile = site.write("my policy.toml", 'network.allow = ["GET docs.test"]\nprograms.default = "deny"');
  const refuse = await refusals(site, {}, { policyFile });
  const git = programFacts("git status -c", { widenedBy: [["-c"]] });
  for (const [asked, key, words] of [
    [file("/srv/data/a.txt"), "files.read", "/srv/data/a.txt"],
    [file("/srv/data/a.txt", "write"), "files.write", "/srv/data"],
    [file(site.at("home/notes.txt"), "write"), "files.write", site.at("home/notes.txt")],
    [url("a.test", { method: "GET", path: "/x" }), "network.allow", "https://a.test"],
    [url("2001:db8::1", { port: 8443 }), "network.allow", "'[2001:db8::1]:8443'"],
    [url("docs.test", { method: "PUT", path: "/x?y" }), "network.allow", "'PUT https://docs.test/x'"],
  ]) {
    const text = refuse(asked, remedyToAdd(key));
    assert.ok(text.includes(` to ${key} in ${policyFile}, or run`), text);
    assert.equal(commandIn(text), `cellward policy allow ${key} ${words} --policy '${policyFile}'`);
  }
  assert.match(refuse(program(git)), /allow programs.allow 'git status -c' --policy/);
});

test("each printed command allows the request, and not its neighbour", async (t) => {
  const get = (host, path = "/a", more) => url(host, { method: "GET", path, ...more });
  const tool = (name) => ({ kind: "tool", facts: { server: "s", tool: name } });
  const git = (words) => program(programFacts(`git ${words} -c`, { widenedBy: [["-c"]] }));
  const site = makeSite(t);
  const user = 'network.allow = ["docs.test/open"]\nprograms.default = "deny"';
  const refuse = await refusals(site, { user });
  for (const [asked, neighbour] of [
    [get("a.test"), url("a.test", { scheme: "ssh", port: 22 })],
    [get("b.test", "/", { scheme: "http", port: 8080 }), get("b.test")],
    [get("docs.test"), get("docs.test", "/b")],
    [url("c.test", { scheme: "ssh", port: 22, method: "git-upload-pack" }), get("c.test")],
    [get("registry.npmjs.org"), get("pypi.org")],
    [tool("send_mail"), tool("send_sms")],
    [git("status"), git("push")],
  ]) {
    const words = execFileSync("sh", ["-c", `printf '%s\\n' ${commandIn(refuse(asked))}`], { encoding: "utf8" });
    const [key, ...values] = words.trimEnd().split("\n").slice(3);
    await allow(allowList(key), values, site.options);
    const policy = await site.load();
    const isAllowed = (one) => decideAsked(policy, one).effect === "allow";
    assert.deepEqual([asked, neighbour].map(isAllowed), [true, false], words);
  }
});

test("no home folder, credential store or metadata service is advised", async (t) => {
  const site = makeSite(t);
  site.mkdir("keys");
  fs.symlinkSync(site.at("keys"), site.at("home/.gnupg"));
  const callerEnv = { KUBECONFIG: "/srv/a:/srv/cluster", XDG_CONFIG_HOME: "/srv/settings" };
  const refuse = await refusals(site, {}, { callerEnv });
  const moved = ["/srv/cluster", "/srv/settings/gh/hosts.yml", site.at("home/.psql_history")];
  const inHome = ["", "/.ssh", "/.aws/credentials", "/.config", "/.netrc"].map((name) => site.at(`home${name}`));
  const others = ["/", "/home", "/home/bob", "/mnt/c/Users/bob/.SSH/id", "/etc", "/tmp", "/proc/1/root", "/run"];
  for (const path of [...inHome, ...others, ...moved, site.root, site.at("keys/secring")])
    for (const access of ["read", "write"])
      for (const value of [undefined, path])
        assert.match(refuse(file(path, access), remedyToAdd(`files.${access}`, value)), /^ +no rule is advised/, path);
  for (const [key, value] of [
    ["files.write", "~/.bashrc"],
    ["files.lend", "~/.aws/credentials"],
    ["network.sockets", "/run/docker.sock"],
    ["network.allow", "169.254.169.254:80"],
    ["env.pass", "GH_TOKEN"],
  ])
    assert.match(refuse(file("/x"), remedyToAdd(key, value)), /^ +no rule is advised/, value);
  assert.match(refuse(file(site.at("home/project/.env"))), /^ +if it holds no secret, add [^\n]*policy.toml$/);
});

test("a name that could be misread gets no command", async (t) => {
  const refuse = await refusals(makeSite(t), { user: 'programs.default = "deny"\ntools.default = "deny"' });
  const names = [
    "*",
    "a?",
    "{a,b}",
    "a\nb",
    "a\u202eb",
    "a\u00a0b",
    "a\\b",
    "../root",
    "a ",
    "hunter2",
    "a".repeat(300),
  ];
  const texts = [
    ...names.map((name) => refuse(file(`/srv/${name}`), remedyToAdd("files.read"))),
    refuse({ kind: "file", facts: { path: "/srv/\xff", access: "read" } }, remedyToAdd("files.read")),
    ...["*", "*.a.test", "--policy=x", "a.test:*"].map((host) => refuse(url("a"), remedyToAdd("network.allow", host))),
    ...["-x", "*", "a b"].map((tool) => refuse({ kind: "tool", facts: { tool } })),
    refuse(program(programFacts("x", { installedAs: [], path: "/usr/bin/python3 x" }))),
  ];
  for (const text of texts) assert.match(text, /^ {2}to allow it, add it to \S+ in \S+policy.toml$/);
});

test("a shell reads a printed command as exactly the words that were meant", async (t) => {
  const site = makeSite(t);
  const refuse = await refusals(site, {});
  const piece = fc.constantFrom(
    ..."a é'\"`;&|<>()#!~=%^-*\n\t$\\",
    "$(touch x)",
    "' --policy '",
    '" to env.pass in your policy',
  );
  const cases = [];
  const name = fc.array(piece, { maxLength: 5 }).map((pieces) => pieces.join(""));
  const property = fc.property(name, (text) => {
    const value = `/srv/${text}`;
    const remedy = remedyToAdd("files.read", value);
    assert.deepEqual(listRemedyIn(remedy), { lead: "to allow it", key: "files.read", value });
    const command = commandIn(refuse(file("/x"), remedy));
    if (command) cases.push([command, value]);
  });
  fc.assert(property, { seed: 19, numRuns: 300 });
  assert.ok(cases.length > 30);
  const script = `cellward() { printf '%s\\0' "$@"; }\n${cases.map(([command]) => command).join("\n")}`;
  for (const shell of ["sh", "bash"])
    assert.deepEqual(
      execFileSync(shell, ["-c", script], { cwd: site.root, encoding: "utf8" }).split("\0").slice(0, -1),
      cases.flatMap(([, value]) => ["policy", "allow", "files.read", value]),
    );
});

test("a rule that somebody wrote is to be changed where it stands", async (t) => {
  const site = makeSite(t);
  const layers = { user: 'extends = "review"\nprograms.deny = ["curl"]', workspace: '\ntools.deny = ["search"]' };
  const refuse = await refusals(site, layers);
  assert.match(refuse(program(programFacts("curl"))), /change line 3 of \S+\/cellward\/policy.toml$/);
  assert.match(
    refuse({ kind: "tool", facts: { tool: "search" } }),
    /change line 3 of \S+cellward.toml; .*policy trust/,
  );
  assert.match(refuse(file(site.at("home/project/a"), "write")), /take the preset "review" out of `extends`/);
});

test("what only the admin can allow gets no command", async (t) => {
  const site = makeSite(t);
  const admin = 'programs.deny = ["curl"]\ntools.default = "deny"\nceiling.network.allow = ["a.test"]';
  const refuse = await refusals(site, { admin });
  const beyond = [url("b.test"), file("/srv/a"), file(site.at("home/project/.envrc"), "write")];
  for (const asked of [program(programFacts("curl")), { kind: "tool", facts: { tool: "fetch" } }, ...beyond])
    assert.match(refuse(asked), /^[^\n]*only the admin can[^\n]*$/);
  assert.match(refuse(url("a.test")), /allow network.allow https:\/\/a.test$/);
});

test("a hosted server's remedy is in its own entry, and a throw-away copy's path is not advised", async (t) => {
  const site = makeSite(t);
  site.write("workspace", 'mcp.servers.theirs.command = ["s"]');
  await site.trust();
  const refuse = await refusals(site, { user: 'mcp.servers.mine.command = ["s"]' }, { isThrowaway: true });
  const closed = [url("a.test"), remedyToAdd("network.allow")];
  assert.equal(
    commandIn(refuse(...closed, "server mine")),
    "cellward policy allow mcp.servers.mine.hosts https://a.test",
  );
  assert.match(refuse(...closed, "server theirs"), /to mcp.servers.theirs.hosts in \S+project\/cellward.toml$/);
  const inGroup = [url("pypi.org"), remedyToAdd("network.groups", "pypi"), "server mine"];
  assert.match(refuse(...inGroup), /allow mcp.servers.mine.hosts https:\/\/pypi.org$/);
  assert.match(refuse(...closed, "install mine"), /no rule can give this/);
  assert.match(refuse(file(site.at("home/project/.envrc"), "write")), /add "\.\/\.envrc" to files.lift\S+ in \S+$/);
});

test("what no question offers is never advised, and `policy allow` warns of it", async (t) => {
  const site = makeSite(t);
  const secrets = `other/.env other/id_ed25519 .s3cfg .my.cnf other/.git/config .boto .terraformrc .gem/credentials
    .kaggle/kaggle.json .doppler/a .snowflake/a .dbt/a .config/borg/a .cloudflared/a .config/cloudflared/a moved/a`;
  const executed = "tools/ls other/.git/hooks/pre-commit bare.git/hooks/update other/.github/workflows/ci.yml";
  const callerEnv = { GNUPGHOME: site.at("home/moved"), PATH: `/usr/bin:${site.at("home/tools")}/` };
  const refuse = await refusals(site, {}, { callerEnv });
  for (const [access, names] of Object.entries({ read: secrets, write: executed }))
    for (const name of [...names.split(/\s+/), "plain/a"]) {
      const path = site.raw(`home/${name}`, "");
      const isPlain = name === "plain/a";
      assert.equal(commandIn(refuse(file(path, access), remedyToAdd(`files.${access}`))) !== undefined, isPlain, name);
      const policyFile = site.at(`${access}-${name}.toml`);
      const { warnings } = await allow(allowList(`files.${access}`), [path], {
        ...site.options,
        policyFile,
        callerEnv,
      });
      assert.equal(warnings.length === 0, isPlain, name);
    }
});
