import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { formatGhHosts, parseGhHosts } from "../../../../dist/broker/monitor/secrets/gh-hosts.js";

test("hosts.yml gives the active accounts, however it was saved", async () => {
  const word = fc.option(fc.stringMatching(/^\w[\w.-]{0,8}$/), { nil: undefined });
  const name = fc.constantFrom("github.com", "corp.ghe.com", "git.test:8443");
  const hosts = fc.uniqueArray(
    fc.record({ name, user: word, protocol: word, token: word }, { noNullPrototype: true }),
    {
      selector: (host) => host.name,
    },
  );
  const property = fc.asyncProperty(hosts, async (all) => {
    const field = (key, value) => (value ? `    ${key}: ${value}\n` : "");
    const asGhWrites = all
      .map(({ name, user, protocol, token }) => {
        const users = "    users:\n        other:\n            oauth_token: inactive\n";
        return `${name}:\n${field("oauth_token", token)}${users}${field("user", user)}${field("git_protocol", protocol)}`;
      })
      .join("");
    const edited = `\ufeff# mine\n\n${asGhWrites}`.replaceAll("\n", "\r\n").replaceAll("    ", "  ");
    for (const text of [asGhWrites, edited, formatGhHosts(all)]) assert.deepEqual(await parseGhHosts(text), all);
  });
  await fc.assert(property, { seed: 18, numRuns: 50 });
  assert.equal(await parseGhHosts("github.com: [unclosed"), undefined);
  assert.deepEqual(await parseGhHosts('"--flag": {user: a}'), []);
});
