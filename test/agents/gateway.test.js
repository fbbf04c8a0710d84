// Each agent's usual variables for address, token and model lead to the caller's gateway, and never to the vendor.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { passed } from "../kernel/egress/servers.js";
import { scaled } from "../support/combinations.js";
import { CELLWARD, makeWorld, USERS } from "../support/world.js";
import { AGENTS, pathWithAgents } from "./agents.js";
import { GATEWAY, startVendors } from "./mock-vendor.js";

const URL = `https://${GATEWAY}/team`;
const OPENCODE = JSON.stringify({ model: "anthropic/claude-haiku-4-5" });
/** The agent, the variable of its credential, further variables, the model that it must ask for, and its arguments. */
const SET_UPS = [
  ["claude", "ANTHROPIC_AUTH_TOKEN", { ANTHROPIC_BASE_URL: URL, ANTHROPIC_MODEL: "team-model" }, "team-model"],
  ["claude", "CLAUDE_CODE_OAUTH_TOKEN", { ANTHROPIC_MODEL: "claude-haiku-4-5" }, "claude-haiku-4-5"],
  ["codex", "CODEX_API_KEY", { OPENAI_BASE_URL: `${URL}/v1` }, "team-model", ["-m", "team-model"]],
  ["gemini", "GEMINI_API_KEY", { GOOGLE_GEMINI_BASE_URL: URL, GEMINI_MODEL: "team-model" }, "team-model"],
  [
    "opencode",
    "ANTHROPIC_API_KEY",
    { ANTHROPIC_BASE_URL: `${URL}/v1`, OPENCODE_CONFIG_CONTENT: OPENCODE },
    "haiku-4-5",
  ],
];

for (const [name, credential, variables, model, args = []] of scaled(SET_UPS.slice(0, -2), SET_UPS))
  test(`${name} follows ${[credential, ...Object.keys(variables)].join(", ")}`, async (t) => {
    const world = await makeWorld(t);
    const vendors = await startVendors(t, world, []);
    const viaGateway = Object.values(variables).some((value) => value.startsWith(URL));
    const env = { ...variables, [credential]: vendors[viaGateway ? "gatewayKey" : "key"], PATH: pathWithAgents(world) };
    const words = ["agent", name, "--sealed", ...vendors.flags, "--", ...args, ...AGENTS[name].headless("Say hello")];
    const run = await world.cellward(words, { env });

    await vendors.assertRefusals();
    assert.match(passed(run), /All done/);
    const hosts = new Set(vendors.requests.map(({ host }) => host));
    assert.deepEqual([...hosts], [viaGateway ? GATEWAY : "api.anthropic.com"]);
    const { path, body } = vendors.requests.findLast((request) => request.body.includes("cellward"));
    assert.ok((JSON.parse(body).model ?? path).includes(model), path + body.slice(0, 200));
  });

/** Starts a command in a mount namespace that has `folder` as /etc/cellward, and where the caller counts as root. */
function withAdminFolder(folder) {
  const copyOf = (parent, except) =>
    fs.readdirSync(parent, { withFileTypes: true }).flatMap((entry) => {
      const file = `${parent.replace(/\/$/, "")}/${entry.name}`;
      if (entry.name === except) return [];
      return entry.isSymbolicLink() ? ["--symlink", fs.readlinkSync(file), file] : ["--dev-bind-try", file, file];
    });
  const mounts = [...copyOf("/", "etc"), ...copyOf("/etc", "cellward"), "--ro-bind", folder, "/etc/cellward"];
  return ["bwrap", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent", ...mounts];
}

test("the caller's gateway is used only within the admin's ceiling", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const vendors = await startVendors(t, world, []);
  const env = { ANTHROPIC_BASE_URL: URL, ANTHROPIC_AUTH_TOKEN: vendors.gatewayKey, PATH: pathWithAgents(world) };
  function runUnder(host) {
    world.write("../admin/policy.toml", `${world.read(vendors.flags[1])}\n[ceiling.network]\nallow = ["${host}"]`);
    const command = [process.execPath, CELLWARD, "agent", "claude", "--sealed", "--", "-p", "Say hello"];
    return world.start([...withAdminFolder(world.path("../admin")), "--", ...command], { env }).done;
  }

  const beyond = await runUnder("other.example.test");
  assert.match(beyond.stderr, /gateway\.example\.test[^]*admin's ceiling/);
  assert.deepEqual([beyond.code, vendors.requests], [125, []]);
  assert.match(passed(await runUnder(GATEWAY)), /All done/);
});
