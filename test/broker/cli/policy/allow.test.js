import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { allow } from "../../../../dist/broker/cli/policy/allow.js";
import { parseDocument } from "../../../../dist/policy/language/parse.js";
import { allowList } from "../../../../dist/policy/tooling/allow-lists.js";
import { addToList } from "../../../../dist/policy/tooling/edit.js";
import { makeSite, reach } from "../../../support/policy.js";

const USER = "home/.config/cellward/policy.toml";
const add = (site, key, values, more) => allow(allowList(key), [values].flat(), { ...site.options, ...more });
const read = (file) => fs.readFileSync(file, "utf8");

test("a missing file is created, and a value is added once", async (t) => {
  const site = makeSite(t);
  site.mkdir("home/sdk");
  assert.deepEqual((await add(site, "files.read", ["~/sdk", "~/sdk"])).added, ["~/sdk"]);
  assert.deepEqual((await add(site, "files.read", `${site.at("home/sdk")}/`)).added, []);
  assert.equal(read(site.at(USER)), 'version = 1\n\n[files]\nread = ["~/sdk"]\n');

  const policyFile = site.at("ci/policy.toml");
  await add(site, "network.allow", "a.test", { policyFile });
  assert.equal(reach(await site.load({}, { policyFile }), "https://a.test/").effect, "allow");
  assert.equal(reach(await site.load(), "https://a.test/").effect, "deny");
});

test("the file keeps its comments, line ends, mark, mode, owner and symlink", async (t) => {
  const site = makeSite(t);
  const text = (items) => `\uFEFF# mine\r\nversion = 1\r\n[network] # why\r\nallow = [${items}] # note\r\n`;
  const real = site.raw("home/dotfiles/cellward.toml", text('"a.test"'));
  fs.chmodSync(real, 0o664);
  if (process.getuid() === 0) fs.chownSync(real, 65534, 65534);
  const kept = () => ["mode", "uid", "gid"].map((key) => fs.statSync(real)[key]);
  const before = kept();
  site.mkdir("home/.config/cellward");
  fs.symlinkSync(real, site.at(USER));
  await add(site, "network.allow", "b.test");
  assert.equal(read(real), text('"a.test", "b.test"'));
  assert.deepEqual(kept(), before);
  assert.ok(fs.lstatSync(site.at(USER)).isSymbolicLink());
  assert.deepEqual(fs.readdirSync(site.at("home/dotfiles")), ["cellward.toml"]);
});

test("edits at the same time lose no value", async (t) => {
  const site = makeSite(t);
  const hosts = ["a.test", "b.test", "c.test", "d.test"];
  await Promise.all(hosts.map((host) => add(site, "network.allow", host)));
  assert.deepEqual(parseDocument("p", fs.readFileSync(site.at(USER))).document.network.allow.sort(), hosts);
});

test("a workspace's file that was trusted stays so, and no other becomes so", async (t) => {
  const site = makeSite(t);
  const policyFile = site.write("workspace", "");
  await add(site, "network.allow", "a.test", { policyFile });
  assert.equal(reach(await site.load(), "https://a.test/").effect, "deny");
  await site.trust();
  await add(site, "network.allow", "b.test", { policyFile });
  assert.equal(reach(await site.load(), "https://b.test/").effect, "allow");
});

const SERVER = 'mcp.servers.s = { command = ["s"] }';
// A key, a value, the layers that leave it without effect, and the cause. Without those layers it has an effect.
const IDLE = [
  ["network.allow", "x.a.test", { user: 'network.deny = ["*.a.test"]' }, /network.deny .*policy.toml:2/],
  ["network.allow", "a.test", { workspace: 'network.ask = ["a.test"]', user: 'network.ask = ["*"]' }, /network.ask/],
  ["network.allow", "a.test", { admin: "" }, /ceiling/],
  ["network.allow", "10.1.1.1:80", { admin: 'ceiling.network.allow = ["*"]' }, /ceiling/],
  ["network.groups", "npm", { admin: "" }, /ceiling/],
  ["network.lift.push", "a.test", { admin: 'network.allow = ["a.test"]' }, /ceiling/],
  ["network.private", "10.0.0.0/8", { admin: "" }, /ceiling/],
  ["network.expose", "3000", { admin: "" }, /ceiling/],
  ["network.sockets", "~/sdk/socket", { admin: "" }, /ceiling/],
  ["files.read", "~/sdk", { user: 'files.deny = ["~/sdk"]' }, /files.deny/],
  ["files.read", "~/sdk", { admin: "" }, /ceiling/],
  ["files.write", "~/sdk", { workspace: 'files.readonly = ["~/sdk"]' }, /files.readonly .*cellward.toml:2/],
  ["files.lend", "~/project/.env", { admin: "" }, /ceiling/],
  ["files.lend", "~/project/.env", { user: 'files.deny = [".env"]' }, /files.deny/],
  ["files.lift.host-executed/shell", "~/project/.envrc", { admin: "" }, /ceiling/],
  ['files.lift."host-executed/shell"', "~/project/.envrc", { user: 'files.ask = [".envrc"]' }, /files.ask/],
  ["files.lift.secret/dotenv", "~/project/.env", { admin: "" }, /ceiling/],
  ["env.pass", "CI", { admin: "" }, /ceiling/],
  ["env.pass", "CI", { user: 'env.set.CI = "1"' }, /env.set/],
  ["env.pass", "A", { user: 'secrets.A = { from = "env:A", hosts = [] }' }, /holds a secret/],
  ["programs.allow", "git push", { user: 'programs.deny = ["git"]' }, /programs.deny/],
  ["tools.allow", "fetch", { admin: 'tools.default = "deny"' }, /admin: tools.default/],
  ["mcp.servers.s.hosts", "a.test", { workspace: 'network.deny = ["a.test"]' }, /network.deny/, SERVER],
];

test("a value that would have no effect is reported with the cause, and nothing is saved", async (t) => {
  for (const [key, value, layers, cause, base = ""] of IDLE) {
    const site = makeSite(t);
    site.raw("home/sdk/socket", "");
    for (const [layer, text] of Object.entries({ user: base, ...layers })) site.write(layer, text);
    const before = read(site.at(USER));
    assert.match((await add(site, key, value)).idle.join(), cause, `${key} ${value}`);
    assert.equal(read(site.at(USER)), before);

    Object.keys(layers).forEach(site.remove);
    site.write("user", base);
    assert.deepEqual((await add(site, key, value)).idle, [], `${key} ${value}`);
    assert.ok(read(site.at(USER)).includes(`"${value}"`));
  }
});

test("bad input is named, and none of the values is added", async (t) => {
  const site = makeSite(t);
  site.mkdir("home/sdk", "home/.ssh");
  fs.symlinkSync(site.at("home/.ssh"), site.at("home/notes"));
  const before = read(site.write("user", ""));
  for (const [key, values, cause] of [
    ["files.deny", ["x"], /not a list that allows/],
    ["constructor", ["x"], /not a list that allows/],
    ["files.lift.nonsense", ["~/x"], /unknown name/],
    ["files.lift.__proto__", ["~/x"], /cannot be a key/],
    ["network.allow", ["a.test", 'b"]\nfiles.write = ["/opt'], /cannot stand in network.allow/],
    ["files.read", ["~/sdk", ""], /cannot be empty/],
    ["files.write", ["~"], /cannot be or contain the home folder/],
    ["files.write", ["/tmp"], /each cell has its own/],
    ["files.read", ["~/notes"], /leads to .*\.ssh, and this shows cells credentials/],
    ["mcp.servers.s.read", ["~/sdk"], /has no \[mcp.servers.s\]/],
  ])
    await assert.rejects(async () => add(site, key, values), cause);
  assert.match((await add(site, "files.read", ["~/sdk", "~/absent"])).idle.join(), /there is no .*absent/);
  assert.equal(read(site.at(USER)), before);
  assert.match((await add(site, "files.read", "~/.ssh")).warnings.join(), /shows cells credentials/);

  const broken = read(site.write("user", "[network]\nalow = []"));
  await assert.rejects(add(site, "network.allow", "a.test"), /policy.toml:3:1: network.alow/);
  assert.equal(read(site.at(USER)), broken);
});

test("an addition to any layout adds that one item, and removes no character", () => {
  const paths = [
    ["network", "allow"],
    ["network", "lift", "push"],
    ["files", "lift", "secret/*"],
    ["files", "lend"],
  ];
  const list = fc.constantFrom("[]", "[ # none\n]", "['a.test']", '["a.test",]', '[\n\t"a.test", # ]\n\t"b.test"\n]');
  const network = list.chain((items) =>
    fc.constantFrom(
      "",
      `[network]\nallow = ${items}`,
      `[network] # [files]\n"allow"=${items} # c\nlift.push = ${items}`,
      `[network.lift]\npush = ${items}\n[network]\ndeny = ${items}`,
      `[network]\nlift = { upload = ${items} }`,
      '[[network.allow]]\nhost = "a.test"',
    ),
  );
  const files = list.chain((items) =>
    fc.constantFrom("", `files.lend = ${items}`, `files = { hide = ${items} }`, `files.lift.'secret/*' = ${items}`),
  );
  const tail = fc.constantFrom("", "\n", "\n# end", '\n[[tests]]\nread = """\n[files]\n"""\nexpect = "allow"');
  const parsed = (text) => JSON.parse(JSON.stringify(parseDocument("p", Buffer.from(text)).document));
  const name = fc.stringMatching(/^x[a-z"'#=é, \]]{0,6}x$/);

  const addsOne = (parts, path, file, isWindows) => {
    const unix = `version = 1\n${parts.join("\n")}`;
    const before = isWindows ? `\uFEFF${unix.replaceAll("\n", "\r\n")}` : unix;
    const item = path[0] === "files" ? file : "GET,PUT new.test/a";
    const after = addToList(before, path, item);
    const [expected, actual] = [parsed(before), parsed(after)];
    const holder = (document) => path.slice(0, -1).reduce((table, key) => (table[key] ??= {}), document);
    const items = holder(actual)[path.at(-1)];
    const asTable = JSON.stringify({ host: "new.test", methods: ["GET", "PUT"], paths: ["/a"] });
    const at = items.findIndex((one) => one === item || JSON.stringify(one) === asTable);
    assert.ok(at >= 0, after);
    items.splice(at, 1);
    holder(expected)[path.at(-1)] ??= [];
    assert.deepEqual(actual, expected);
    assert.equal(
      [...after].reduce((found, one) => found + (one === before[found]), 0),
      before.length,
    );
    assert.ok(!isWindows || !/[^\r]\n/.test(after));
  };
  const property = fc.property(fc.tuple(files, network, tail), fc.constantFrom(...paths), name, fc.boolean(), addsOne);
  fc.assert(property, { seed: 19, numRuns: 300 });
});
