import assert from "node:assert/strict";
import test from "node:test";
import { judgeName, targetsOf } from "../../../../dist/broker/monitor/network/verdict.js";
import { createFlows } from "../../../../dist/broker/monitor/run/flows.js";
import { makeSite } from "../../../support/policy.js";

test("a rule for a closed host can stand in for no question about what is sent", async (t) => {
  const user = 'network.ask = ["a.test/admin"]\nflows.presets = ["web"]\nflows.private.hosts = ["private.test"]';
  const policy = await makeSite(t).load({ user });
  const flows = createFlows(() => {});
  const network = { cell: { policy, run: { flows } }, answerFor: () => "yes", mayAskAbout: () => true };
  function targets(more) {
    const facts = { scheme: "https", host: "a.test", port: 8443, method: "POST", path: "/", ...more };
    const verdict = judgeName(network, { facts, writes: true });
    assert.equal(verdict.decision.effect, "ask");
    return targetsOf(network, facts, verdict)?.map(({ key, rule }) => `${key} ${rule.name}`);
  }
  assert.deepEqual(targets({}), ["http a.test:8443 network/closed"]);
  assert.equal(targets({ path: "/admin" }).at(1), 'http a.test:8443 network.ask "a.test/admin"');
  const sending = [{ publishes: true }, { needsLogin: true }, { uploadBytes: 2 << 20 }, { path: "/git-receive-pack" }];
  for (const more of sending) assert.equal(targets(more), undefined, JSON.stringify(more));
  flows.took(policy, { kind: "network", scheme: "https", host: "private.test", port: 443 });
  assert.equal(targets({}), undefined);
});
