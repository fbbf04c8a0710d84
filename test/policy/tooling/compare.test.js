import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { compare } from "../../../dist/policy/tooling/compare.js";
import { decideAsked } from "../../../dist/policy/tooling/evaluate.js";
import { readPair, viewOf } from "../../../dist/policy/tooling/views.js";
import { makeSite } from "../../support/policy.js";
import { document, FOLDERS, requestsAt, WIDTH } from "../arbitraries.js";

const pairOf = (site, before, after) =>
  readPair(site.write("old.toml", before), site.write("new.toml", after), site.options);

const WIDENINGS = [
  ["", 'network.allow = ["a.test"]', /any request to a.test: allowed \(before: refused\)/],
  ['network.allow = ["GET a.test"]', 'network.allow = ["a.test"]', /any request to a.test: allowed/],
  ['network.allow = ["x.a.test"]', 'network.allow = ["*.a.test"]', /\*\.a\.test: allowed/],
  ['files.ask = ["src"]', "", /writing src: allowed \(before: needs approval\)/],
  ['files.hide = ["*.key"]', 'files.hide = ["a/*.key"]', /reading \*\.key: allowed/],
  ["", 'files.write = ["/opt/x"]', /writing \/opt\/x: allowed/],
  ["", 'files.lift."secret/dotenv" = [".env"]', /secret\/dotenv is off for .env/],
  ['programs.default = "deny"', "", /any other program: allowed/],
  ['programs.deny = ["git push"]', 'programs.deny = ["git push --force"]', /running git push: allowed/],
  ['tools.deny = ["fetch"]', 'tools.ask = ["fetch"]', /calling fetch: needs approval/],
  ['limits.memory = "1GiB"', "", /limits.memory is unlimited \(before: 1GiB\)/],
  ["", 'witness.secret.egress = "log"', /witness.secret.egress is log/],
  ["", 'mcp.screen.action = "off"', /mcp.screen.action is off/],
  ['extends = "ci"', 'env.pass = ["CI"]', /packages.scripts is allow/],
  ['extends = "review"', "", /writing the workspace: allowed/],
  ["", 'secrets.KEY = { from = "env:KEY", hosts = ["a.test"] }', /KEY .* is sent in any header to a.test/],
  ["", 'agents.claude.policy.env.pass = ["X"]', /^agent claude: cells inherit X/],
  ['agent.mode = "sealed"', "", /agent.mode is own-tools \(before: sealed\)/],
  ['ceiling.agent.mode = "sealed"', "ceiling = {}", /^ceiling: no longer: agents must run sealed/m],
  ["ceiling = {}", 'groups.ops.ceiling.network.allow = ["a.test"]', /^group ops, ceiling: any request to a.test/],
  ["ceiling = {}", 'ceiling.open = ["files"]', /\[files\] is left to users/],
];

test("each widening is put in words, and its reverse is narrower", async (t) => {
  const site = makeSite(t);
  for (const [before, after, words] of WIDENINGS.toReversed()) {
    const [old, now] = await pairOf(site, before, after);
    const changes = await compare(old, now);
    assert.match(changes.map(({ audience, text }) => `${audience}: ${text}`).join("\n"), words);
    assert.deepEqual([...new Set(changes.map(({ direction }) => direction))], ["wider"], after);
    assert.deepEqual([...new Set((await compare(now, old)).map(({ direction }) => direction))], ["narrower"], after);
  }
});

test("another spelling is no change, and a value with no order is a widening either way", async (t) => {
  const site = makeSite(t);
  const spelled = 'files.hide = ["./keys/"]\nnetwork.allow = ["A.Test.", "a.test/docs"]\nlimits.memory = "1024MiB"';
  const clean = 'files.hide = ["keys/**"]\nnetwork.allow = ["a.test"]\nlimits.memory = "1GiB"';
  assert.deepEqual(await compare(...(await pairOf(site, spelled, clean))), []);
  for (const other of ['mcp.screen.classifier = ["/b"]', ""]) {
    const [change] = await compare(...(await pairOf(site, 'mcp.screen.classifier = ["/a"]', other)));
    assert.equal(change.direction, "wider");
  }
});

test("to take something out can be a widening", async (t) => {
  const site = makeSite(t);
  const server = 'mcp.servers.s.command = ["s"]';
  const secret = (from) => `secrets.KEY = { from = "${from}", hosts = ["a.test"] }`;
  site.write("base.toml", `${server}\nmcp.servers.s.labels = ["untrusted"]`);
  for (const [kept, removed, words] of [
    [server, 'mcp.servers.s.programs = ["git"]', /no longer: mcp.servers.s.programs/],
    [server, 'mcp.servers.s.args = ["--read-only"]', /no longer: .*--read-only/],
    [server, 'mcp.servers.s.code = ["/opt/s"]', /no longer: mcp.servers.s.code/],
    [`extends = "./base.toml"\n${server}`, 'mcp.servers.s.labels = ["untrusted"]', /no longer: .*untrusted/],
    ['env.pass = ["K*"]', secret("env:KEY"), /^cells inherit the real value of KEY$/],
    ["", secret("file:key.txt"), /^reading the secret in .*key.txt: allowed/],
    ["", 'audit.export.otlp = "https://me:pw@logs.test/key"', /is "https:..logs.test" .digest \w+.$/],
  ]) {
    const changes = await compare(...(await pairOf(site, `${kept}\n${removed}`, kept)));
    assert.match(changes.find(({ direction }) => direction === "wider")?.text ?? "nothing", words);
  }
});

test("a write grant that becomes a read grant loses its hidden files, and that is a widening", async (t) => {
  const changes = await compare(...(await pairOf(makeSite(t), 'files.write = ["/opt/x"]', 'files.read = ["/opt/x"]')));
  assert.match(changes.find(({ direction }) => direction === "wider").text, /secret files/);
});

test("an edit that widens any request is reported as a widening", async (t) => {
  const site = makeSite(t);
  site.mkdir(...FOLDERS);
  const requests = requestsAt(site);
  let widened = 0;
  const keyed = (one) => Object.entries(one).flatMap(([area, table]) => Object.keys(table).map((key) => [area, key]));
  const property = fc.asyncProperty(document, document, fc.nat(), async (before, other, pick) => {
    const keys = [...keyed(before), ...keyed(other)];
    fc.pre(keys.length > 0);
    const [area, key] = keys[pick % keys.length];
    const after = { ...before, [area]: { ...before[area], [key]: other[area]?.[key] } };
    const pair = await pairOf(site, before, JSON.parse(JSON.stringify(after)));
    const [old, now] = await Promise.all(pair.map(async (one) => (await viewOf(one, {})).compiled));
    const wider = requests.find((one) => WIDTH[decideAsked(now, one).effect] > WIDTH[decideAsked(old, one).effect]);
    if (!wider) return;
    widened++;
    assert.ok(
      (await compare(...pair)).some(({ direction }) => direction === "wider"),
      `${area}.${key} ${JSON.stringify(wider)}`,
    );
  });
  await fc.assert(property, { seed: 5, endOnFailure: true, numRuns: Number(process.env.RUNS ?? 80) });
  assert.ok(widened > 5);
});
