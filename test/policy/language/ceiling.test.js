import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { passes } from "../../../dist/policy/decide/environment.js";
import { distrust } from "../../../dist/policy/language/trust.js";
import { decideAsked } from "../../../dist/policy/tooling/evaluate.js";
import { scaled } from "../../support/combinations.js";
import { makeSite } from "../../support/policy.js";
import { ceiling, document, FOLDERS, requestsAt, WIDTH } from "../arbitraries.js";

const RUNS = { seed: 5, endOnFailure: true, numRuns: Number(process.env.RUNS ?? scaled(12, 30)) };

/** Everything that `policy` gives and `limit` does not. */
function excess(policy, limit, requests) {
  const found = [];
  const atMost = (what, given, most) => given <= most || found.push(what);
  for (const request of requests) {
    const [given, most] = [policy, limit].map((one) => decideAsked(one, request));
    atMost(request.facts, WIDTH[given.effect], WIDTH[most.effect]);
    if (request.kind !== "network") continue;
    if (given.effect !== "deny") atMost(["tunnel", request.facts], !given.inspect, !most.inspect);
    for (const { name, from, isFor } of policy.secrets) {
      const same = limit.secrets.find((one) => one.name === name && one.from.name === from.name);
      atMost([name, request.facts], isFor(request.facts), same?.isFor(request.facts) ?? false);
    }
  }
  // A work cell reads whatever is mounted, so the grants count as much as the decisions.
  for (const { path } of policy.files.grants) atMost(`grant ${path}`, 1, WIDTH[limit.files.at(path).read.effect]);
  for (const name of ["CI", "AWS_KEY", "AWS_ID", "OTHER", "ONE"])
    atMost(name, passes(policy, name), passes(limit, name));
  for (const list of ["addresses", "private", "expose", "sockets"])
    for (const item of policy.network[list].map((one) => JSON.stringify(one)))
      atMost(`${list} ${item}`, 1, JSON.stringify(limit.network[list]).includes(item));
  for (const key of ["memoryBytes", "processes"])
    atMost(key, policy.limits[key] ?? Infinity, limit.limits[key] ?? Infinity);
  const ranked = (what, order, pick) =>
    atMost(what, order.indexOf(pick(policy).value), order.indexOf(pick(limit).value));
  ranked("scripts", ["off", "ask", "allow"], (one) => one.packages.scripts);
  for (const sink of ["model", "egress"]) ranked(sink, ["block", "redact", "log"], (one) => one.witness.secret[sink]);
  return found;
}

function sites(t) {
  const site = makeSite(t);
  site.mkdir(...FOLDERS);
  function clear() {
    ["admin", "user", "workspace"].forEach(site.remove);
    distrust(site.options.folders, site.options.workspace);
  }
  return { site, clear, requests: requestsAt(site) };
}

test("no user's or trusted workspace's file widens the admin's ceiling", async (t) => {
  const { site, clear, requests } = sites(t);
  let tried = 0;
  const property = fc.asyncProperty(document, ceiling, document, document, async (admin, most, user, workspace) => {
    // The yardstick is made without the code under test: the admin's rules and the ceiling, as one plain file.
    clear();
    site.write("rules.toml", admin);
    const limit = await site.load({ user: { extends: site.at("rules.toml"), ...most } });
    site.write("user", user);
    site.write("workspace", workspace);
    await site.trust();
    if (excess(await site.load(), limit, requests).length > 0) tried++;
    assert.deepEqual(excess(await site.load({ admin: { ...admin, ceiling: most } }), limit, requests), []);
  });
  await fc.assert(property, RUNS);
  assert.ok(tried > RUNS.numRuns / 2, "without the admin's file, the lower layers must mostly go beyond it");
});

test("an untrusted workspace's file widens nothing, and all that it forbids holds", async (t) => {
  const { site, clear, requests } = sites(t);
  const property = fc.asyncProperty(document, document, async (user, workspace) => {
    clear();
    const before = await site.load({ user });
    const after = await site.load({ workspace });
    assert.deepEqual(excess(after, before, requests), []);
    await site.trust();
    const trusted = await site.load();
    for (const request of requests) {
      const { effect, rule } = decideAsked(trusted, request);
      if (effect === "deny" && rule.layer === "workspace")
        assert.equal(decideAsked(after, request).effect, "deny", rule.name);
    }
  });
  await fc.assert(property, RUNS);
});

test("the order of rules changes no decision", async (t) => {
  const { site, requests } = sites(t);
  const reversed = (value) =>
    Array.isArray(value)
      ? value.toReversed()
      : typeof value === "object"
        ? Object.fromEntries(
            Object.entries(value)
              .map(([key, inner]) => [key, reversed(inner)])
              .reverse(),
          )
        : value;
  const property = fc.asyncProperty(document, async (user) => {
    const [first, second] = [await site.load({ user }), await site.load({ user: reversed(user) })];
    assert.deepEqual([...excess(first, second, requests), ...excess(second, first, requests)], []);
  });
  await fc.assert(property, { ...RUNS, numRuns: 10 });
});
