import assert from "node:assert/strict";
import { test } from "node:test";
import { launchOf } from "../../../../../dist/broker/monitor/run/agents/launch.js";

function filesOf(shared, own) {
  const ownTools = { wrapper: [], args: [], env: {}, files: own };
  const agent = { command: ["a"], args: [], env: {}, files: shared, ownTools, setup: [] };
  const { files } = launchOf(agent, {
    program: "/a",
    given: { args: [] },
    workspace: "/w",
    startFolder: "/w",
    instructions: "",
    model: {},
  });
  return Object.fromEntries(files.map(({ at, content }) => [at, content]));
}

test("a mode adds its keys to a JSON file, and replaces any other", () => {
  const files = filesOf(
    { "/a.json": '{"kept": 1, "changed": {"old": 1}}', "/b": "first" },
    { "/a.json": '{"changed": "${workspace}"}', "/b": "second" },
  );
  assert.deepEqual([JSON.parse(files["/a.json"]), files["/b"]], [{ kept: 1, changed: "/w" }, "second"]);
  for (const text of ["{", "[]", "null"])
    assert.throws(() => filesOf({ "/a.json": "{}" }, { "/a.json": text }), /\/a\.json .* must be a JSON object/);
});
