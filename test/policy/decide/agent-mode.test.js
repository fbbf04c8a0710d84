import assert from "node:assert/strict";
import { test } from "node:test";
import { isSealed } from "../../../dist/broker/monitor/run/agents/mode.js";
import { TOOLS } from "../../../dist/cell-launcher/guest/own-tools.js";
import { BROKER_TOOLS } from "../../../dist/policy/decide/tool.js";
import { makeSite } from "../../support/policy.js";

const [SEALED, OWN] = ['agent.mode = "sealed"', 'agent.mode = "own-tools"'];
const [MUST_SEAL, MUST_OWN] = [`ceiling.${SEALED}`, `ceiling.${OWN}`];
const NO_FETCH = 'tools.deny = ["fetch"]';
const HOLD = 'mcp.screen.action = "hold"';
const HOST = 'network.allow = ["a.test"]';
const MINE = 'agents.mine = { command = ["mine"], sealed.args = ["${tools}"] }';

/** Gives the mode or the refusal, followed by all that the person is told. */
async function start(t, layers, ownTools, name = "claude") {
  const site = makeSite(t);
  const policy = await site.load(layers, { agent: name });
  const told = [...policy.warnings];
  const run = { policy, events: new EventTarget(), audit: { record() {} }, tell: (line) => told.push(line) };
  let outcome;
  try {
    outcome = isSealed(run, { name, ownTools }) ? "sealed" : "own-tools";
  } catch (error) {
    outcome = error.message.replaceAll("\n", " ");
  }
  async function reload(next) {
    run.policy = await site.load(next, { agent: name });
    told.length = 0;
    run.events.dispatchEvent(new Event("reload"));
    return told.join("; ");
  }
  return { text: [outcome, ...told].join("; "), reload };
}

async function check(t, rows) {
  for (const [layers, ownTools, expected, name] of rows)
    assert.match((await start(t, layers, ownTools, name)).text, expected, JSON.stringify([layers, ownTools]));
}

test("a flag wins over the policy's default, and an untrusted workspace can only choose sealed", (t) =>
  check(t, [
    [{}, undefined, /^own-tools$/],
    [{}, false, /^sealed$/],
    [{ user: SEALED }, undefined, /^sealed$/],
    [{ user: SEALED }, true, /^own-tools$/],
    [{ user: `agents.codex.policy.${SEALED}` }, undefined, /^own-tools$/],
    [{ user: `agents.codex.policy.${SEALED}` }, undefined, /^sealed$/, "codex"],
    [{ user: `${SEALED}\nagents.claude.policy.${OWN}` }, undefined, /^own-tools$/],
    [{ workspace: SEALED }, undefined, /^sealed$/],
    [{ user: SEALED, workspace: OWN }, undefined, /^sealed; .*not trusted.*\[agent\]/],
    [{ user: SEALED, workspace: `agents.claude.policy.${OWN}` }, undefined, /^sealed; .*not trusted/],
    [{ user: MINE }, undefined, /^sealed$/, "mine"],
    [{ user: MINE }, true, /^own-tools$/, "mine"],
    [{ user: `${OWN}\n${MINE}` }, undefined, /^sealed; .*no own_tools table/, "mine"],
  ]));

test("a policy that allows only some programs keeps the sealed mode, in which a tool can name those", (t) =>
  check(t, [
    [{ user: 'programs = { default = "ask", allow = ["npm test"] }' }, undefined, /^sealed; .*programs\.default/],
    [{ user: 'programs.default = "ask"' }, true, /^own-tools$/],
    [{ user: 'programs = { default = "deny", allow = ["bash"] }' }, undefined, /^own-tools$/],
    [{ user: 'programs.deny = ["curl"]' }, undefined, /^own-tools$/],
  ]));

test("the admin can require either mode", (t) =>
  check(t, [
    [{ admin: MUST_SEAL }, undefined, /^sealed$/],
    [{ admin: MUST_SEAL }, true, /^refused to start claude with its own tools.*policy.toml:2\)/],
    [{ admin: `${MUST_SEAL}\nceiling.open = ["agent"]`, user: OWN }, undefined, /^sealed; .*ceiling.*\[agent\]/],
    [{ admin: `${MUST_SEAL}\nusers.dev.${MUST_OWN}` }, undefined, /^own-tools$/],
    [{ admin: MUST_OWN }, false, /^refused to start claude sealed.*policy.toml:2\).*own_tools = true/],
    [{ admin: MUST_OWN, workspace: SEALED }, undefined, /^own-tools; .*ceiling.*\[agent\]/],
    [{ admin: SEALED }, true, /^own-tools$/],
    [{ admin: "", user: SEALED }, undefined, /^sealed$/],
    [{ admin: `${SEALED}\nceiling.open = ["agent"]`, user: OWN }, undefined, /^own-tools$/],
  ]));

test("a rule that acts only through the broker's tools keeps an agent sealed", (t) => {
  const keeping = [
    NO_FETCH,
    'tools.default = "ask"',
    'tools.ask = ["*_file"]',
    'tools.deny = [{ tool = "run", arguments = { command = "rm *" } }]',
    'tools = { default = "deny", allow = ["*_*", "search", "fetch", { tool = "run", arguments = { cwd = "a" } }] }',
    'flows.untrusted.tools = ["fetch"]',
    'flows.outside.tools = ["*"]',
    `${HOLD}\n${HOST}`,
    HOLD,
  ];
  const harmless = [
    'tools.deny = ["github__*", "*__run"]',
    `tools = { default = "deny", allow = ${JSON.stringify(BROKER_TOOLS)} }`,
    'flows = { presets = ["web", "workspace"], outside.tools = ["mail__send"] }',
    'witness.secret.model = "block"',
  ];
  return check(t, [
    ...keeping.flatMap((rule) => [
      [{ user: rule }, undefined, /^sealed; claude runs sealed, since .*policy.toml:2\)[^;]*$/],
      [{ user: rule }, false, /^sealed$/],
      [{ user: rule }, true, /^own-tools; .*do not apply.*policy.toml:2\)$/],
      [{ admin: rule }, true, /^refused .* admin: .*policy.toml:2\)/],
    ]),
    ...harmless.map((rule) => [{ user: rule }, undefined, /^own-tools$/]),
    [{ workspace: NO_FETCH }, undefined, /^sealed; .*cellward.toml:2/],
    [{ user: 'tools.default = "deny"', workspace: 'tools.allow = ["*"]' }, undefined, /^sealed; /],
    [{ admin: MUST_OWN, user: NO_FETCH }, undefined, /^refused .*add --own-tools/],
    [{ admin: MUST_OWN, user: NO_FETCH }, true, /^own-tools; .*do not apply/],
    [{ admin: `${MUST_OWN}\n${NO_FETCH}` }, true, /^refused .*one of the two/],
    [{ admin: `${MUST_OWN}\n${HOLD}\n${HOST}` }, undefined, /^own-tools$/],
  ]);
});

test("a user's own rule does not hide the admin's", (t) =>
  check(t, [
    [{ admin: 'tools.ask = ["fetch"]', user: NO_FETCH }, true, /^refused .* admin: tools.ask/],
    [{ admin: 'tools.default = "deny"', user: 'tools.default = "deny"' }, true, /^refused .* admin: tools.default/],
    [{ admin: 'tools.default = "deny"', user: 'tools.allow = ["*"]' }, true, /^refused .* admin: tools.default/],
    [{ admin: `${NO_FETCH}\nceiling.open = ["tools"]`, user: 'tools.allow = ["*"]' }, true, /^refused .* admin: /],
    [{ admin: `${HOLD}\n${HOST}`, user: HOLD }, true, /^refused .* admin: mcp.screen/],
  ]));

test("a reload that a running agent cannot follow is told", async (t) => {
  const { reload } = await start(t, {});
  assert.match(await reload({ user: NO_FETCH }), /do not apply.*tools.deny "fetch"/);
  assert.equal(await reload({ user: `${HOST}\n${NO_FETCH}` }), "");
  assert.match(await reload({ admin: MUST_SEAL }), /^claude needs a restart for ceiling.agent.mode "sealed"/);
});

test("the policy knows each of the broker's tools", () => {
  assert.deepEqual(BROKER_TOOLS.toSorted(), [...TOOLS.keys()].sort());
});
