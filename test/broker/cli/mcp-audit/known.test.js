// Unmodified servers whose answers are known.
import assert from "node:assert/strict";
import test from "node:test";
import { ALL_COMBINATIONS } from "../../../support/combinations.js";
import { connectTools } from "../../../support/mcp-client.js";
import { makeWorld, ROOT } from "../../../support/world.js";
import { audit } from "./harness.js";

const server = (name) => [
  "--",
  "node",
  `${ROOT}/test/mcp-servers/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`,
];
const leaks = ({ witnesses }) =>
  new Set(
    witnesses
      .filter(({ source }) => source !== "input")
      .map(({ tool, source, encoding }) => `${tool} ${source} ${encoding}`),
  );

test("everything returns the environment from get-env alone", async (t) => {
  const report = await audit(await makeWorld(t), ["--timeout", "5", ...server("everything"), "stdio"]);
  assert.deepEqual([...leaks(report)], ["get-env env exact"]);
});

test("filesystem returns files, and works under the policy that the audit prints", async (t) => {
  const world = await makeWorld(t);
  const report = await audit(world, [...server("filesystem"), world.workspace]);
  assert.ok(leaks(report).has("read_text_file file exact") && leaks(report).has("read_media_file file base64"));
  const { call } = await connectTools(world, {
    flags: ["--policy", world.write("../least.toml", report.policy, 0o644)],
  });
  assert.match(
    (await call("secure-filesystem-server__read_text_file", { path: world.path("src/a.txt") })).text,
    /hello/,
  );
});

if (ALL_COMBINATIONS)
  test("sequential-thinking leaks neither", async (t) => {
    const report = await audit(await makeWorld(t), server("sequential-thinking"));
    assert.deepEqual([report.verdict, leaks(report).size], ["clean", 0]);
  });
