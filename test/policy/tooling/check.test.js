import assert from "node:assert/strict";
import { test } from "node:test";
import { parseDocument } from "../../../dist/policy/language/parse.js";
import { checkFiles } from "../../../dist/policy/tooling/check.js";
import { addToList } from "../../../dist/policy/tooling/edit.js";
import { makeSite } from "../../support/policy.js";

const WARNINGS = [
  ['files.read = ["~/.ssh"]', /credentials in .*\.ssh/],
  ['files.read = ["~"]', /credentials/],
  ['files.write = ["~/.local/bin"]', /the host runs what is in/],
  ['network.sockets = ["~/docker.sock"]', /run anything on the host/],
  ['network.allow = ["*"]', /all hosts are open/],
  ['network.allow = ["*.com"]', /all hosts are open/],
  ['env.pass = ["AWS_*"]', /a real secret/],
  ['files.lift."secret/*" = ["**"]', /off for a whole tree/],
  ['files.read = ["~/absent"]', /there is no .*absent/],
  ['secrets.A = { from = "env:A", hosts = ["a.test"] }', /a secret does not open it/],
  [
    'network.allow = ["x.a.test"]\nnetwork.deny = ["*.a.test"]',
    /allow\[0\]: never decides anything: network.deny .*:3\) beats/,
  ],
  ['files.ask = ["a/b"]\nfiles.readonly = ["a"]', /ask\[0\]: never decides anything/],
  ['programs.allow = ["git push"]\nprograms.ask = ["git"]', /allow\[0\]: never decides anything/],
  ['tools.ask = ["s__get"]\ntools.deny = ["s__*"]', /ask\[0\]: never decides anything/],
  ['agent.mode = "own-tools"\ntools.ask = ["run"]', /agent.mode: agents run sealed: tools.ask "run" .*:3\)/],
  ['ceiling.agent.mode = "own-tools"\ntools.deny = ["fetch"]', /ceiling.agent.mode: no agent can start/],
  ['agents.claude.policy.network.allow = ["*"]', /agents.claude.policy.network.allow\[0\]: all hosts/],
  ['mcp.servers.s = { command = ["s"], read = ["~/.ssh"] }', /mcp.servers.s.read\[0\]: .*credentials/],
  ['mcp.servers.s = { command = ["s"], hosts = ["*"] }', /mcp.servers.s.hosts\[0\]: all hosts/],
];
const QUIET = [
  'extends = ["node", "python", "rust", "go", "ci", "review"]',
  'network.allow = ["*.a.test"]\nnetwork.deny = ["x.a.test"]',
  'programs.allow = ["git"]\nprograms.deny = ["git push"]',
  'agent.mode = "own-tools"\ntools.deny = ["s__*"]',
  'files.ask = ["a"]\nfiles.deny = ["a/b"]',
];

test("dangerous grants and shadowed rules are warned of, and exceptions are not", async (t) => {
  const site = makeSite(t);
  const warningsOn = async (text) => {
    const { errors, warnings } = await checkFiles([site.write("p.toml", text)], site.options);
    assert.deepEqual(errors, []);
    return warnings.map(({ message }) => message).join("\n");
  };
  for (const [text, words] of WARNINGS) assert.match(await warningsOn(text), words);
  for (const text of QUIET) assert.equal(await warningsOn(text), "");
});

test("an addition keeps the rest of a file as it is, however the file is laid out", () => {
  const layouts = [
    "",
    "[network]",
    '[network] # note\ndeny = ["d.test"] # why\n\n[files]\n',
    "[network]\nallow = []\n",
    '[network]\nallow = [\n  "a.test", # first\n  "b.test" # last\n]\n',
    'network.deny = ["d.test"]\n[[tests]]\nurl = "a.test"\nexpect = "deny"\n',
    'network = { deny = ["d.test"] }\n',
    "network = {}\n",
    '[network.lift]\npush = ["a.test"]\n',
    '[network]\nlift.upload = ["a.test"]\n',
    '[[network.allow]]\nhost = "a.test"\n',
  ];
  const read = (text) => JSON.parse(JSON.stringify(parseDocument("p", Buffer.from(text)).document));
  const isWithin = (part, whole) => [...whole].reduce((found, one) => found + (one === part[found]), 0) === part.length;
  for (const clean of layouts.map((layout) => `version = 1\n${layout}`))
    for (const before of [clean, `\uFEFF${clean.replaceAll("\n", "\r\n")}`])
      for (const path of [
        ["network", "allow"],
        ["network", "lift", "push"],
      ]) {
        const after = addToList(before, path, "new.test");
        const listIn = (text) => path.reduce((value, key) => value?.[key], read(text)) ?? [];
        assert.equal(listIn(after).length, listIn(before).length + 1, after);
        assert.match(JSON.stringify(listIn(after)), /"new.test"/);
        assert.ok(isWithin(before, after) && /[^\r]\n/.test(after) === /[^\r]\n/.test(before), after);
      }
});
