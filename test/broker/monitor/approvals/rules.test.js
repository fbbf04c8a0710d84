import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { openApprovals } from "../../../../dist/broker/monitor/approvals/approvals.js";
import { answer, listPending } from "../../../../dist/broker/monitor/approvals/queue.js";
import { listRules, revokeRule, saveRule } from "../../../../dist/broker/monitor/approvals/rules.js";
import { foldersOf } from "../../../../dist/broker/protocol/folders.js";
import { STORE_LIMITS } from "../../../../dist/broker/protocol/limits.js";
import { loadPolicy } from "../../../../dist/policy/language/load.js";
import { makeStore } from "../../../support/store.js";
import { makeWorld, until, USERS } from "../../../support/world.js";

const ruleNamed = (name, layer = "defaults") => ({ layer, name, reason: "" });
const file = (key, more) => ({ kind: "file", key, label: `writing ${key}`, rule: ruleNamed("ci"), ...more });
const closed = (key) => ({ kind: "host", key, label: `connecting to ${key}`, rule: ruleNamed("network/closed") });

function open(t, { store = makeStore(t), runId = "run1", workspace = "/w" } = {}) {
  const policy = { workspace, approvals: { timeoutMs: 60_000, maxPending: 4 } };
  const scrub = (text) => text.replaceAll("hunter2", "[gone]");
  const approvals = openApprovals(store, { runId, mode: "wait", policy: () => policy, tell() {}, scrub });
  const request = (targets, binding = "one") => ({
    cell: { id: "1", label: "run sh" },
    subject: { kind: "file", verb: "write", object: "thing" },
    rule: targets?.[0]?.rule ?? ruleNamed("ci"),
    question: () => ({ binding, detail: "" }),
    targets,
  });
  const ask = (targets, binding, signal = new AbortController().signal) =>
    approvals.ask(request(targets, binding), signal);
  const answerFirst = (choice) => answer(store, listPending(store)[0].id, choice);
  async function decide(targets, choice) {
    const asked = ask(targets);
    const rules = answerFirst(choice);
    await asked;
    return rules;
  }
  const earlier = (targets, binding) => approvals.earlier(request(targets, binding));
  return { store, policy, approvals, ask, answerFirst, decide, earlier };
}

test("a rule covers its own target, for the rule that asked, in its run or workspace", async (t) => {
  const { store, approvals, decide, earlier } = open(t);
  const [{ id }] = await decide([file("/w/a")], "run");
  await decide([file("/w/b")], "workspace");
  assert.deepEqual(earlier([file("/w/a")], "other content"), { allowedBy: [id] });
  assert.equal(earlier([file("/w/a"), file("/w/b")]).allowedBy.length, 2);
  const others = [
    undefined,
    [],
    [file("/w/a"), file("/w/c")],
    [file("/w/a/")],
    [file("/w/ab")],
    [file("/w/a", { kind: "host" })],
    [file("/w/a", { rule: ruleNamed("editor") })],
    [file("/w/a", { rule: ruleNamed("ci", "user") })],
  ];
  for (const targets of others) assert.equal(earlier(targets), undefined, JSON.stringify(targets));

  const covered = (run) => ["/w/a", "/w/b"].filter((key) => open(t, { store, ...run }).earlier([file(key)]));
  assert.deepEqual([covered({ runId: "run2" }), covered({ runId: "run3", workspace: "/w2" })], [["/w/b"], []]);
  approvals[Symbol.dispose]();
  const left = listRules(store).map(({ label }) => label);
  assert.deepEqual(left, ["writing /w/b"]);
});

test("where no rule is offered, choosing one fails and the question waits", async (t) => {
  const { store, policy, ask, answerFirst } = open(t);
  policy.adminAreas = ["network"];
  const cases = [
    undefined,
    [],
    [file("a"), file("b", { rule: ruleNamed("files.ask", "admin") })],
    [{ ...closed("h"), rule: ruleNamed("network.ask", "user") }],
    [{ ...closed("h"), rule: ruleNamed("network/closed", "workspace") }],
    Array.from({ length: STORE_LIMITS.rulesPerAnswer + 1 }, (_, n) => file(`${n}`)),
  ];
  for (const targets of cases) {
    const asked = ask(targets);
    assert.deepEqual(listPending(store)[0].covers, []);
    assert.throws(() => answerFirst("workspace"), /no rule can be added .* still waiting/);
    assert.deepEqual(answerFirst(true), []);
    assert.ok((await asked).spend());
  }
  assert.deepEqual(listRules(store), []);
});

test("a later ceiling suspends a rule, except one for what the ceiling was checked for", async (t) => {
  const { policy, decide, earlier } = open(t);
  await decide([file("a"), closed("h")], "workspace");
  assert.ok(earlier([file("a")]));
  policy.adminAreas = ["files", "network"];
  assert.deepEqual([earlier([file("a")]), earlier([closed("h")]).allowedBy.length], [undefined, 1]);
});

test("the admin leaves an area to rules by opening it and asking nothing there", async (t) => {
  const world = await makeWorld(t, { repository: false, user: USERS.at(-1) });
  const options = { workspace: world.workspace, folders: foldersOf(world.env), systemFolder: `${world.root}/etc` };
  async function left(toml) {
    if (toml !== undefined) world.write(`${world.root}/etc/policy.toml`, `version = 1\n${toml}`, 0o644);
    const { adminAreas } = await loadPolicy(options);
    return ["files", "network", "programs", "packages"].filter((area) => !adminAreas.includes(area)).join();
  }
  const all = '[ceiling]\nopen = ["files", "network", "programs", "packages"]\n';
  assert.equal(await left(), "files,network,programs,packages");
  assert.equal(await left(""), "");
  assert.equal(await left('[ceiling]\nopen = ["files"]'), "files");
  assert.equal(await left(`${all}[files]\nask = [".github/**"]\n[packages]\nscripts = "ask"`), "network,programs");
  assert.equal(await left(`${all}[programs]\ndefault = "ask"\n[files]\ndeny = ["x"]`), "files,network,packages");
});

test('a "no" holds for the same request, or for all to a closed host, until it is taken back', async (t) => {
  const { store, approvals, decide, earlier } = open(t);
  const [same] = await decide([file("a")], false);
  const [host] = await decide([closed("h")], false);
  assert.deepEqual([earlier([file("a")]), earlier([file("a")], "two")], [{ refusedBy: same.id }, undefined]);
  assert.deepEqual([earlier([closed("h")], "two"), earlier([closed("i")])], [{ refusedBy: host.id }, undefined]);
  assert.equal(open(t, { store, runId: "run2" }).earlier([closed("h")]), undefined);
  assert.deepEqual([approvals.refusalOf(closed("h")).id, approvals.ruleFor(closed("h"))], [host.id, undefined]);
  revokeRule(store, host.id);
  assert.equal(earlier([closed("h")]), undefined);
});

for (const [choice, outcome] of [
  [false, "denied"],
  ["run", "allowed"],
  [undefined, "expired"],
])
  test(`requests for one closed host share one question, and are all ${outcome}`, async (t) => {
    const { store, ask, answerFirst } = open(t);
    const asked = Array.from({ length: 30 }, (_, n) => ask([closed("h")], `${n}`));
    assert.equal(listPending(store).length, 1);
    if (choice === undefined) t.mock.method(Date, "now", () => 9e15);
    else answerFirst(choice);
    const outcomes = (await Promise.all(asked)).map((one) => (one.spend?.() ? "allowed" : one));
    assert.deepEqual([...new Set(outcomes)], [outcome]);
    assert.equal(listRules(store).length, choice === undefined ? 0 : 1);
  });

test("one approval serves one of the requests for a closed host, and a withdrawn one holds nobody up", async (t) => {
  const { store, ask, answerFirst } = open(t);
  const [first, waiting] = [new AbortController(), new AbortController()];
  const asked = [first.signal, waiting.signal, undefined, undefined].map((signal) => ask([closed("h")], "", signal));
  waiting.abort();
  assert.equal(await asked[1], "cancelled");
  first.abort();
  assert.equal(await asked[0], "cancelled");
  for (const [index, choice] of [true, false].entries()) {
    await until(() => listPending(store).length === 1);
    answerFirst(choice);
    assert.equal((await asked[2 + index]) === "denied", !choice);
  }
});

test("a new rule answers the open questions that it covers, and no others", async (t) => {
  const { store, ask, answerFirst } = open(t);
  const asked = [ask([file("a")]), ask([file("a")], "two"), ask([file("b")])];
  const [{ id }] = answerFirst("run");
  assert.deepEqual([(await asked[0]).addedRules, (await asked[1]).addedRules], [undefined, [id]]);
  const waiting = listPending(store).map(({ covers }) => covers);
  assert.deepEqual(waiting, [["writing b"]]);
  answerFirst(false);
  assert.equal(await asked[2], "denied");
});

test("a rule stores no secret, and a dead monitor's rules are dropped", async (t) => {
  const { store, decide } = open(t);
  const [rule] = await decide([file("hunter2")], "run");
  assert.equal(rule.label, "writing [gone]");
  const names = fs.readdirSync(store.folder, { recursive: true }).map((name) => `${store.folder}/${name}`);
  assert.ok(!names.some((name) => fs.statSync(name).isFile() && fs.readFileSync(name).includes("hunter2")));
  saveRule(store, { ...rule, owner: "1 0 another-boot" });
  assert.deepEqual([listRules(store), fs.readdirSync(`${store.folder}/rules`)], [[], []]);
});
