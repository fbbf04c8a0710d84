import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { changesTo, environmentWith } from "../../../../dist/broker/monitor/commands/environment.js";
import { parseDescription } from "../../../../dist/broker/monitor/gates/stand-in/request.js";

const SEEDED = { seed: 17, numRuns: 300 };
const bytes = fc.string({ unit: fc.integer({ min: 1, max: 255 }).map((code) => String.fromCharCode(code)) });
const variables = fc.dictionary(
  fc.constantFrom("A", "B", "PATH", "KEY", "__proto__"),
  fc.stringMatching(/^[a=]{0,2}$/),
);
const entriesOf = (env) => Object.entries(env).map((pair) => pair.join("="));

test("a description gives back its words, and one that is cut short gives no other command", () => {
  const property = fc.property(fc.array(bytes), fc.array(bytes), fc.nat(), (argv, env, cut) => {
    const text = ["/bin/sh", "/", 18, argv.length, ...argv, ...env].map((word) => `${word}\0`).join("");
    assert.deepEqual(parseDescription(text), { path: "/bin/sh", cwd: "/", umask: 18, argv, env });
    let parsed;
    try {
      parsed = parseDescription(text.slice(0, cut % text.length));
    } catch (error) {
      return assert.equal(error.code, "invalid");
    }
    assert.deepEqual(parsed.argv, argv);
  });
  fc.assert(property, SEEDED);
});

test("where both cells start alike, a command gets exactly what the agent passes", () => {
  const property = fc.property(variables, variables, (given, passed) => {
    const got = environmentWith(given, changesTo(given, entriesOf(passed)), {});
    assert.deepEqual(got.sort(), entriesOf(passed).sort());
  });
  fc.assert(property, SEEDED);
});

test("what only the agent's cell was given stays behind, and the policy's variables win", () => {
  const given = { KEY: "placeholder", CA: "agent's", GIT_CONFIG_SYSTEM: "/etc/gitconfig" };
  const passed = { ...given, ADDED: "1", SCRIPTS: "on", GIT_CONFIG_SYSTEM: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const base = { CA: "commands'", GIT_CONFIG_SYSTEM: "/etc/gitconfig" };
  assert.deepEqual(environmentWith(base, changesTo(given, entriesOf(passed)), { SCRIPTS: "off" }), [
    "CA=commands'",
    "GIT_CONFIG_SYSTEM=/etc/gitconfig",
    "ADDED=1",
    "SCRIPTS=off",
  ]);
});
