import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { openApprovals } from "../../../../dist/broker/monitor/approvals/approvals.js";
import { answer, registerWatcher, listPending } from "../../../../dist/broker/monitor/approvals/queue.js";
import { openStore } from "../../../../dist/broker/monitor/audit/store.js";
import { event, makeStore } from "../../../support/store.js";
import { CELLWARD, makeWorld, ROOT, until, USERS } from "../../../support/world.js";

const NEVER = new AbortController().signal;

function open(t, { store = makeStore(t), limits, ...options } = {}) {
  const told = [];
  const policy = () => ({ workspace: "/w", approvals: { timeoutMs: 60_000, maxPending: 4, ...limits } });
  const scrub = (text) => text.replaceAll("hunter2", "[gone]");
  const approvals = openApprovals(store, {
    runId: "r",
    mode: "wait",
    policy,
    tell: (text) => told.push(text),
    scrub,
    ...options,
  });
  const { subject, rule } = event("hook");
  const request = { cell: { id: "1", label: "run sh" }, subject, rule, policyVersion: "v1" };
  const question = () => ({ binding: "inode 1", detail: "+the-new-line\n" });
  const ask = (more, signal = NEVER) => approvals.ask({ ...request, question, ...more }, signal);
  return { store, approvals, told, ask, first: () => listPending(store)[0].id };
}

const rows = (store) => store.sql("SELECT count(*) AS n FROM approvals").get().n;
const filesWith = (store, text) =>
  fs
    .readdirSync(store.folder, { recursive: true })
    .map((name) => path.join(store.folder, name))
    .filter((file) => fs.statSync(file).isFile() && fs.readFileSync(file).includes(text));

test("an approval is answered once and spent once, and its detail is not kept", async (t) => {
  const { store, ask, first, told } = open(t);
  const asked = ask();
  const id = first();
  assert.match(told[0], new RegExp(`cellward approvals approve ${id}`));
  assert.equal(filesWith(store, "the-new-line").length, 1);
  assert.deepEqual([answer(store, id, true), answer(store, id, false)], [[], undefined]);
  assert.deepEqual(filesWith(store, "the-new-line"), []);
  const approval = await asked;
  assert.deepEqual([approval.id, approval.spend(), approval.spend(), rows(store)], [id, true, false, 0]);
});

test("an answer serves neither an equal request nor another binding", async (t) => {
  const { store, ask } = open(t);
  const asked = [ask(), ask()];
  const [one, two] = listPending(store);
  answer(store, one.id, true);
  const approval = await asked[0];
  assert.deepEqual(listPending(store), [two]);
  store.database.exec("UPDATE approvals SET binding = 'other'");
  assert.equal(approval.spend(), false);
  answer(store, two.id, false);
  assert.equal(await asked[1], "denied");
});

const ENDINGS = {
  cancelled: ({ withdrawn }) => withdrawn.abort(),
  voided: ({ approvals }) => approvals.voidAll(),
  expired: ({ t }) => t.mock.method(Date, "now", () => 9e15),
};
for (const [outcome, end] of Object.entries(ENDINGS))
  test(`a question that is ${outcome} cannot be answered, and leaves nothing`, async (t) => {
    const { store, approvals, ask, first } = open(t);
    const withdrawn = new AbortController();
    const asked = ask({}, withdrawn.signal);
    const id = first();
    end({ t, approvals, withdrawn });
    assert.equal(await asked, outcome);
    assert.deepEqual([answer(store, id, true), rows(store), filesWith(store, "the-new-line")], [undefined, 0, []]);
  });

for (const outcome of ["voided", "expired"])
  test(`an approval that is ${outcome} cannot be spent`, async (t) => {
    const { store, approvals, ask, first } = open(t);
    const asked = ask();
    answer(store, first(), true);
    const approval = await asked;
    ENDINGS[outcome]({ t, approvals });
    assert.equal(approval.spend(), false);
  });

test("only so many questions wait", async (t) => {
  const { approvals, ask } = open(t, { limits: { maxPending: 2 } });
  const asked = [ask(), ask()];
  assert.equal(await ask({ question: assert.fail }), "too-many");
  approvals[Symbol.dispose]();
  assert.deepEqual(await Promise.all(asked), ["cancelled", "cancelled"]);
});

test("by default it waits only if a person can be reached", async (t) => {
  const { store, approvals, ask } = open(t, { mode: undefined });
  assert.equal(await ask({ question: assert.fail }), "unreachable");
  const watcher = registerWatcher(store);
  assert.equal(approvals.canAsk(), true);
  assert.equal(await open(t, { store, mode: "deny" }).ask({ question: assert.fail }), "unreachable");
  assert.equal(open(t, { store, mode: undefined, limits: { mode: "deny" } }).approvals.canAsk(), false);
  watcher[Symbol.dispose]();
  assert.equal(approvals.canAsk(), false);
  assert.equal(open(t, { store, mode: undefined, prompt() {} }).approvals.canAsk(), true);
});

test("the terminal shows one question at a time, and the first answer wins", async (t) => {
  const prompts = [];
  const prompt = (text, signal) =>
    new Promise((reply) => {
      prompts.push({ reply, signal });
      signal.addEventListener("abort", () => reply(true));
    });
  const { store, ask, first } = open(t, { prompt });
  const asked = [ask(), ask()];
  await until(() => prompts.length === 1);
  answer(store, first(), false);
  assert.equal(await asked[0], "denied");
  assert.ok(prompts[0].signal.aborted);
  await until(() => prompts.length === 2);
  prompts[1].reply(true);
  assert.ok((await asked[1]).spend());
});

test("the person sees all of it, with nothing invisible, forged or secret", async (t) => {
  const { approvals, ask, told } = open(t);
  const subject = { kind: "file", verb: "write", object: `${"d/".repeat(900)}end\u202e`, reachedAs: "a\nb" };
  const detail = `${"+x\n".repeat(5_000)}  rule        forged\r\x1b[2K\u200bhunter2`;
  const asked = ask({ subject, question: () => ({ binding: "", detail }) });
  const lines = told[0].split("\n");
  assert.doesNotMatch(told[0], /[^ -~\n]/);
  assert.deepEqual(lines.slice(5_001, 5_005), [
    "  |   rule        forged\\x0d\\x1b[2K\\u{200b}[gone]",
    `  "run sh" asks to write ${"d/".repeat(900)}end\\u{202e} (5001 lines above)`,
    "  reached as  a\\x0ab",
    "  rule        defaults: workspace. It is in the workspace.",
  ]);
  approvals.voidAll();
  await asked;
});

test("other processes: watch makes a person reachable and answers, and the dead leave nothing", async (t) => {
  const world = await makeWorld(t, { repository: false, user: USERS.at(-1) });
  const store = openStore({ state: `${world.home}/.local/state/cellward` });
  t.after(() => store[Symbol.dispose]());
  const { approvals, ask } = open(t, { store, mode: undefined });

  const terminal = ["script", "-qec", `exec ${process.execPath} ${CELLWARD} approvals watch`, "/dev/null"];
  const watch = world.start(terminal, { keepInput: true });
  await until(() => approvals.canAsk(), "the watcher");
  watch.child.stdin.write("y\n");
  await until(() => watch.output.stdout.includes("y\r\n"), "the stray key");
  const typed = ask();
  await until(() => watch.output.stdout.includes("[y/n]"), "the question");
  assert.match(watch.output.stdout, /\| \+the-new-line/);
  watch.child.stdin.write("n\n");
  assert.equal(await typed, "denied");

  const named = ask();
  const { id, object, detail } = await world.pendingApproval();
  assert.deepEqual([object, detail], ["hook", "+the-new-line\n"]);
  const answers = await Promise.all([1, 2].map(() => world.cellward(["approvals", "approve", id])));
  assert.deepEqual(answers.map(({ code }) => code).sort(), [0, 1]);
  assert.ok((await named).spend());
  watch.child.kill("SIGKILL");
  await until(() => !approvals.canAsk(), "the watcher's end");

  const script = `
    import { openStore } from "${ROOT}/dist/broker/monitor/audit/store.js";
    import { enqueue } from "${ROOT}/dist/broker/monitor/approvals/queue.js";
    enqueue(openStore({ state: "${store.folder}" }), { id: "dead", expires: 9e15, detail: "orphan" }, "");
    process.kill(process.pid, "SIGKILL");`;
  await world.start([process.execPath, "--input-type=module", "-e", script]).done;
  assert.equal(rows(store), 1);
  assert.equal((await world.cellward(["approvals", "list", "--json"])).stdout, "[]\n");
  assert.deepEqual([rows(store), fs.readdirSync(`${store.folder}/questions`)], [0, []]);
});
