// Where each preset sends which key. A repository must have no say in that.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { chooseRoute } from "../../dist/broker/monitor/run/agents/model-route.js";
import { foldersOf } from "../../dist/broker/protocol/folders.js";
import { passes } from "../../dist/policy/decide/environment.js";
import { withModelRoute } from "../../dist/policy/decide/narrow.js";
import { loadPolicy } from "../../dist/policy/language/load.js";
import { makeWorld, USERS } from "../support/world.js";

const GATEWAY = "https://gateway.test/v1";
const KEYS = { ANTHROPIC_API_KEY: "anthropic", OPENAI_API_KEY: "openai", GEMINI_API_KEY: "gemini" };
const BEDROCK = { CLAUDE_CODE_USE_BEDROCK: "1", AWS_REGION: "eu-west-1", AWS_BEARER_TOKEN_BEDROCK: "aws" };
const VERTEX = {
  CLAUDE_CODE_USE_VERTEX: "1",
  CLAUDE_CODE_SKIP_VERTEX_AUTH: "1",
  ANTHROPIC_VERTEX_PROJECT_ID: "team",
  ANTHROPIC_AUTH_TOKEN: "google",
};
const claudeGateway = JSON.stringify({ env: { ANTHROPIC_BASE_URL: GATEWAY, ANTHROPIC_AUTH_TOKEN: "own" } });
const codexProvider = (rest = "") => `model_provider = "own"\n[model_providers.own]\nbase_url = "${GATEWAY}"\n${rest}`;
const opencodeProvider = (options) =>
  JSON.stringify({ model: "own/m", provider: { own: { npm: "@ai-sdk/openai-compatible", options } } });

/** `where` gives the address and the keys that would go there, and `refusal` the error. */
async function open(t, name, toml = "") {
  const world = await makeWorld(t, { user: USERS.at(-1), repository: false, setup: "mkdir ~/scratch" });
  const { workspace } = world;
  const options = { workspace, folders: foldersOf(world.env), agent: name, policyFile: world.policy(toml)[1] };
  const policy = await loadPolicy(options);
  async function choose({ env = {}, args = [], login = false, modelUrl } = {}) {
    const run = { workspace, startFolder: workspace, policy, callerEnv: { ...world.env, ...KEYS, ...env } };
    return (await chooseRoute(run, policy.agents[name].model, { name, args, login, modelUrl }, () => true)).route;
  }
  async function where(given) {
    const { url, login, credentials } = await choose(given);
    return [url, ...(login ? ["login"] : credentials.map(({ from }) => from.read()))].join(" ");
  }
  return { world, policy, choose, where, refusal: (given) => where(given).catch(({ message }) => message) };
}

test("the user's own settings name a gateway, and their key goes nowhere else", async (t) => {
  for (const [name, file, text, expected, vendor] of [
    ["claude", ".claude/settings.json", `\ufeff${claudeGateway}\r\n`, "own anthropic", "anthropic"],
    ["codex", ".codex/config.toml", codexProvider('experimental_bearer_token = "own"'), "own", "openai"],
    ["codex", ".codex/config.toml", codexProvider(), "none", "openai"],
    ["codex", ".codex/config.toml", codexProvider("requires_openai_auth = true"), "openai", "openai"],
    ["codex", ".codex/config.toml", `openai_base_url = "${GATEWAY}"`, "openai", "openai"],
    ["gemini", ".gemini/.env", `export GOOGLE_GEMINI_BASE_URL="${GATEWAY}"\r\n`, "gemini", "gemini"],
    [
      "opencode",
      ".config/opencode/opencode.jsonc",
      opencodeProvider({ baseURL: GATEWAY, apiKey: "own" }),
      "own",
      "anthropic",
    ],
  ]) {
    const { world, where } = await open(t, name);
    world.write(`../${file}`, text);
    assert.equal(await where(), `${GATEWAY} ${expected}`);
    assert.equal(await where({ modelUrl: "https://flag.test/v1" }), `https://flag.test/v1 ${vendor}`);
  }
});

test("a file that a repository or a cell could have written chooses no address and no provider", async (t) => {
  for (const toml of ['files.write = ["~/scratch"]', 'extends = ["review"]']) {
    const { world, where, refusal } = await open(t, "claude", toml);
    const foreign = /ANTHROPIC_BASE_URL in .* a repository or a cell could have written.*--model-url/;
    const planted = world.write("config/settings.json", claudeGateway);
    assert.match(await refusal({ env: { CLAUDE_CONFIG_DIR: world.path("config") } }), foreign);
    assert.match(await refusal({ args: ["--settings", "config/settings.json"] }), foreign);
    assert.equal(await where({ args: [`--settings=${claudeGateway}`] }), `${GATEWAY} own anthropic`);
    world.write("../scratch/settings.json", claudeGateway);
    const inScratch = await refusal({ env: { CLAUDE_CONFIG_DIR: world.path("../scratch") } });
    assert.match(inScratch, toml.includes("scratch") ? foreign : /^https:..gateway/);
    world.write("../.claude/keep", "");
    fs.symlinkSync(planted, world.path("../.claude/settings.json"));
    assert.match(await refusal(), foreign);
  }

  const claude = await open(t, "claude");
  claude.world.write(".claude/settings.json", JSON.stringify({ env: { ...BEDROCK, AWS_REGION: "us-west-2" } }));
  assert.match(await claude.refusal(), /CLAUDE_CODE_USE_BEDROCK in .*could have written/);
  assert.equal(await claude.where({ env: BEDROCK }), "https://bedrock-runtime.eu-west-1.amazonaws.com aws");

  const { world, where, refusal } = await open(t, "opencode");
  world.write("opencode.json", opencodeProvider({ baseURL: GATEWAY, apiKey: "{env:OPENAI_API_KEY}" }));
  assert.equal(await where(), "https://api.anthropic.com/v1 anthropic");
  assert.match(await refusal({ args: ["-m", "own/m"] }), /the provider own .* cannot serve/);
  world.write("opencode.json", JSON.stringify({ provider: { openai: { options: { baseURL: GATEWAY } } } }));
  assert.match(await refusal({ args: ["-m", "openai/m"] }), /baseURL in .*could have written/);
});

test("settings are found where the agent would look, and a later file overrides an earlier", async (t) => {
  const { world, where } = await open(t, "codex");
  world.write("../.codex/config.toml", codexProvider());
  world.write("../.codex/local.config.toml", 'model_provider = "lmstudio"');
  assert.equal(await where({ args: ["exec", "-p", "local"] }), "http://localhost:1234/v1 none");
  assert.equal(await where({ env: { CODEX_HOME: world.path("../scratch") } }), "https://api.openai.com/v1 openai");
  assert.equal(await where({ login: true }), "https://chatgpt.com/backend-api/codex login");

  const opencode = await open(t, "opencode");
  const onlyGoogle = { ANTHROPIC_API_KEY: "", OPENAI_API_KEY: "" };
  assert.equal(await opencode.where({ env: onlyGoogle }), "https://generativelanguage.googleapis.com/v1beta gemini");
  assert.equal(await opencode.where({ args: ["-m", "lmstudio/m"] }), "http://127.0.0.1:1234/v1 none");
});

test("a route that cannot be served says why, and falls back on no other key or login", async (t) => {
  const content = (options) => ({ OPENCODE_CONFIG_CONTENT: opencodeProvider({ baseURL: GATEWAY, ...options }) });
  const cases = {
    claude: [
      [{ env: { ...BEDROCK, AWS_BEARER_TOKEN_BEDROCK: "", AWS_ACCESS_KEY_ID: "id" } }, /BEDROCK is not set.*SigV4/],
      [{ env: { ...BEDROCK, AWS_REGION: "" } }, /needs AWS_REGION or AWS_DEFAULT_REGION/],
      [{ env: { ...VERTEX, CLAUDE_CODE_SKIP_VERTEX_AUTH: "" } }, /USE_VERTEX .* cannot serve.*Google's credentials/],
      [{ env: { CLAUDE_CODE_USE_FOUNDRY: "1", ANTHROPIC_FOUNDRY_RESOURCE: "a" } }, /FOUNDRY_API_KEY is not set.*SDK/],
      [{ env: BEDROCK, login: true }, /CLAUDE_CODE_USE_BEDROCK cannot go with --login/],
      [{ env: { ANTHROPIC_API_KEY: "", ANTHROPIC_BASE_URL: GATEWAY } }, /ANTHROPIC_API_KEY is not set/],
    ],
    codex: [
      [{ settings: codexProvider('env_key = "OWN_KEY"') }, /OWN_KEY is not set/],
      [{ settings: codexProvider('http_headers.x-key = "a"') }, /http_headers in the agent's settings .* cannot serve/],
      [{ settings: codexProvider('query_params.key = "a"') }, /query_params .* only api-version/],
      [{ settings: 'model_provider = "unknown"' }, /model_provider in .* cannot follow.*--model-url/],
      [{ settings: 'model_provider = "amazon-bedrock"', env: { AWS_REGION: "us-east-2" } }, /SigV4/],
    ],
    gemini: [[{ env: { GOOGLE_GENAI_USE_VERTEXAI: "true" } }, /GOOGLE_API_KEY is not set.*Google's credentials/]],
    opencode: [
      [{ env: content({ apiKey: "{env:OWN_KEY}" }) }, /name the variable OWN_KEY, which is not set/],
      [{ env: content({ apiKey: "{file:~/key}" }) }, /apiKey in the agent's settings .* cannot serve/],
      [{ env: content({ baseURL: undefined }) }, /needs provider.own.options.baseURL/],
      [{ env: content({ baseURL: "http://gateway.test" }) }, /must be reached by https/],
      [{ args: ["-m", 'a"b/m'] }, /-m must be a name/],
    ],
  };
  for (const [name, all] of Object.entries(cases)) {
    const { world, refusal } = await open(t, name);
    for (const [given, cause] of all) {
      if (given.settings) world.write("../.codex/config.toml", given.settings);
      assert.match(await refusal(given), cause);
    }
  }
  const pinned = await open(t, "claude", `agents.claude.model.url = "${GATEWAY}"`);
  assert.match(await pinned.refusal({ env: BEDROCK }), /the policy names the model's address/);
});

test("a cloud's key opens only inference, in the user's own project, and no pattern passes it to a command", async (t) => {
  const { policy, choose } = await open(t, "claude", 'env.pass = ["AWS_*"]');
  assert.deepEqual(
    ["AWS_REGION", "AWS_BEARER_TOKEN_BEDROCK"].map((name) => passes(policy, name)),
    [true, false],
  );
  const model = "locations/us-east5/publishers/anthropic/models/m:rawPredict";
  for (const [env, host, path, effect] of [
    [VERTEX, "us-east5-aiplatform.googleapis.com", `/v1/projects/team/${model}`, "allow"],
    [VERTEX, "us-east5-aiplatform.googleapis.com", `/v1/projects/theirs/${model}`, "deny"],
    [VERTEX, "storage.googleapis.com", "/upload", "deny"],
    [BEDROCK, "bedrock-runtime.eu-west-1.amazonaws.com", "/model/arn:aws:profile%2Fa/invoke", "allow"],
    [BEDROCK, "bedrock-runtime.eu-west-1.amazonaws.com", "/async-invoke", "deny"],
    [BEDROCK, "bedrock.eu-west-1.amazonaws.com", "/inference-profiles", "deny"],
    [BEDROCK, "api.anthropic.com", "/v1/messages", "deny"],
  ]) {
    const { network } = withModelRoute(policy, await choose({ env }));
    assert.equal(network.decide({ scheme: "https", host, port: 443, method: "POST", path }).effect, effect, path);
  }
});

test("no region leads out of its cloud", async (t) => {
  const { refusal } = await open(t, "claude");
  const region = fc.string({ unit: fc.constantFrom(...'a1-./:@#?*${}"\n\\'), maxLength: 8 });
  async function stays(AWS_REGION) {
    const result = await refusal({ env: { ...BEDROCK, AWS_REGION } });
    assert.match(result, /^https:\/\/bedrock-runtime\.[\w.-]+\.amazonaws\.com aws$|AWS_REGION/);
  }
  await fc.assert(fc.asyncProperty(region, stays), { seed: 1 });
});

test("a policy adds a route, and one that is incomplete is an error", async (t) => {
  const route = '[agents.opencode.model.routes.groq]\nlike = "openrouter"\nwhen = ["${provider}=groq"]\n';
  const rest = 'url = "https://api.groq.test/v1"\nurl_from = []\nkey = "GROQ_API_KEY"\nkey_from = ["GROQ_API_KEY"]';
  const { where } = await open(t, "opencode", route + rest);
  assert.equal(await where({ env: { GROQ_API_KEY: "groq" }, args: ["-m", "groq/m"] }), "https://api.groq.test/v1 groq");
  await assert.rejects(open(t, "opencode", route.replace("openrouter", "groq")), /names no other route/);
  await assert.rejects(open(t, "claude", 'agents.claude.model.routes.a.url = "https://a.test"'), /a route needs when/);
});
