import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { CheckedFiles } from "../../../dist/policy/language/checked-files.js";
import { readPolicyFile } from "../../../dist/policy/language/policy-file.js";
import { makeSite } from "../../support/policy.js";
import { makeWorld, ROOT } from "../../support/world.js";

const POLICY = `version = 1
env.set = { B = "a-made-up-value", A = "1" }
[network]
deny = ["b.test"]
allow = ["a.test"]
`;

function setUp(t) {
  const state = fs.mkdtempSync("/var/tmp/cellward-test-");
  t.after(() => fs.rmSync(state, { recursive: true }));
  const file = `${state}/policy.toml`;
  /** Also says whether the record has served. */
  async function read(text, build = "one") {
    fs.writeFileSync(file, text);
    const checked = new CheckedFiles(state, build);
    const add = t.mock.method(checked, "add");
    const { document, places } = await readPolicyFile(file, { path: file }, checked);
    return { document, places, wasKnown: add.mock.callCount() === 0 };
  }
  return { state, read, record: `${state}/checked-policies-v1` };
}

test("a known file gives just what the schema gave, in the same order, and the record holds none of it", async (t) => {
  const { read, record } = setUp(t);
  const presets = fs
    .readdirSync(`${ROOT}/policy/presets`, { recursive: true })
    .filter((name) => name.endsWith(".toml"));
  for (const text of [...presets.map((name) => fs.readFileSync(`${ROOT}/policy/presets/${name}`, "utf8")), POLICY]) {
    const [first, second] = [await read(text), await read(text)];
    assert.deepEqual(second, { ...first, wasKnown: true });
    assert.equal(JSON.stringify(second.document), JSON.stringify(first.document));
  }
  assert.match(fs.readFileSync(record, "utf8"), /^(?:[\da-f]{64} [[\]\d,]+\n)+$/);
});

test("other content, another build and a damaged record each go to the schema", async (t) => {
  const { read, record } = setUp(t);
  const { document } = await read(POLICY);
  await assert.rejects(read(POLICY.replace("deny", "dany")), /unknown key/);
  await assert.rejects(read(POLICY.replace("deny", "dany")), /unknown key/);
  assert.equal((await read(POLICY, "two")).wasKnown, false);
  const whole = fs.readFileSync(record, "utf8");
  // The first two would drop the rule that denies.
  for (const damaged of [
    whole.replaceAll("[1,0]]", "[1]]"),
    whole.replaceAll("[1,0]]", "[1,1]]"),
    whole.slice(0, 70),
  ]) {
    assert.notEqual(damaged, whole);
    fs.writeFileSync(record, damaged);
    const again = await read(POLICY);
    assert.deepEqual([again.document, again.wasKnown], [document, false]);
  }
});

test("the record stays small, and the admin's files never go by it", async (t) => {
  const { read, record, state } = setUp(t);
  fs.writeFileSync(record, `${"0".repeat(64)} [[0]]\n`.repeat(1000));
  await read(POLICY);
  assert.ok(fs.statSync(record).size <= (32 << 10) + 1);
  assert.equal((await read(POLICY)).wasKnown, true);

  const checked = new CheckedFiles(state, "one");
  const parse = t.mock.method(checked, "parse");
  await makeSite(t).load({ admin: "limits.processes = 10", user: "limits.processes = 5" }, { checked });
  assert.equal(parse.mock.callCount(), 1);
  assert.match(String(parse.mock.calls[0].arguments[1]), /processes = 5/);
});

test("a run obeys a policy that it knows, and a cell cannot reach the record", async (t) => {
  const world = await makeWorld(t);
  const flags = world.policy('[files]\nreadonly = ["src"]');
  const record = `${world.home}/.local/state/cellward/checked-policies-v1`;
  for (let round = 0; round < 3; round++) {
    const { stdout } = await world.inCell(`touch src/new || echo refused; test -e ${record} || echo unseen`, { flags });
    assert.equal(stdout, "refused\nunseen\n");
  }
  assert.equal(fs.readFileSync(record, "utf8").split("\n").length, 2);
});
