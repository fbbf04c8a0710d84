// Each real agent reaches a cloud, another provider or a local model, as its user's variables and settings say.
import assert from "node:assert/strict";
import { test } from "node:test";
import { passed, webServer } from "../kernel/egress/servers.js";
import { ALL_COMBINATIONS } from "../support/combinations.js";
import { makeWorld, USERS } from "../support/world.js";
import { AGENTS, pathWithAgents, shellStep } from "./agents.js";
import { chatCompletions } from "./mock-routes.js";
import { GATEWAY, startVendors } from "./mock-vendor.js";
import { respond } from "./scripted-model.js";

/** opencode repeats a request without end if it does not understand the reply. */
const BOUNDED = { timeout: 180_000 };
const SETTINGS = {
  claude: "../.claude/settings.json",
  codex: "../.codex/config.toml",
  gemini: "../.gemini/.env",
  opencode: "../.config/opencode/opencode.json",
};
const vertex = (region) => ({
  CLAUDE_CODE_USE_VERTEX: "1",
  CLAUDE_CODE_SKIP_VERTEX_AUTH: "1",
  CLOUD_ML_REGION: region,
  ANTHROPIC_VERTEX_PROJECT_ID: "team",
  ANTHROPIC_AUTH_TOKEN: "ROUTE_KEY",
});
const foundry = { CLAUDE_CODE_USE_FOUNDRY: "1", ANTHROPIC_FOUNDRY_RESOURCE: "team" };
const azure = (rest) =>
  `model_provider = "azure"\n[model_providers.azure]\nname = "Azure"\nenv_key = "AZURE_KEY"\n${rest}`;
const compatible = (options) => ({ npm: "@ai-sdk/openai-compatible", options, models: { "coder:7b": {} } });

/**
 * `ROUTE_KEY`, `GATEWAY_KEY`, `VENDOR_KEY` and `LOCAL_URL` stand for the mock's. Only `host` may be reached. Without
 * one, that is the local server, which is to get `localKey`. `always` ones are in the default suite.
 */
const ROUTES = {
  claude: {
    "Bedrock, in its settings": {
      always: true,
      host: /^bedrock(-runtime)?\.eu-west-1\./,
      settings: {
        env: { CLAUDE_CODE_USE_BEDROCK: "1", AWS_REGION: "eu-west-1", AWS_BEARER_TOKEN_BEDROCK: "ROUTE_KEY" },
      },
    },
    "Vertex in a region": { host: /^europe-west1-aiplatform/, env: vertex("europe-west1") },
    "Vertex, global": { host: /^aiplatform\.googleapis/, env: vertex("global") },
    "Vertex in the EU": { host: /^aiplatform\.eu/, env: vertex("eu") },
    "Foundry with a key": { host: /^team\.services/, env: { ...foundry, ANTHROPIC_FOUNDRY_API_KEY: "ROUTE_KEY" } },
    "Foundry with a token": { host: /^team\.services/, env: { ...foundry, ANTHROPIC_FOUNDRY_AUTH_TOKEN: "ROUTE_KEY" } },
    "a gateway in its settings": {
      host: /^gateway/,
      settings: { env: { ANTHROPIC_BASE_URL: `https://${GATEWAY}/team`, ANTHROPIC_AUTH_TOKEN: "GATEWAY_KEY" } },
    },
    "a local model": { env: { ANTHROPIC_BASE_URL: "LOCAL_URL", ANTHROPIC_AUTH_TOKEN: "ollama" }, localKey: "ollama" },
  },
  codex: {
    "Azure OpenAI": {
      host: /^team\.openai/,
      env: { AZURE_KEY: "ROUTE_KEY", OPENAI_API_KEY: "VENDOR_KEY" },
      settings: azure('base_url = "https://team.openai.azure.com/openai/v1"'),
    },
    "Azure OpenAI with a version": {
      host: /^team\.openai/,
      env: { AZURE_KEY: "ROUTE_KEY" },
      settings: azure(
        'base_url = "https://team.openai.azure.com/openai"\nquery_params.api-version = "2025-04-01-preview"',
      ),
    },
    Bedrock: {
      host: /^bedrock-mantle/,
      env: { AWS_BEARER_TOKEN_BEDROCK: "ROUTE_KEY", AWS_REGION: "us-east-2" },
      settings: 'model_provider = "amazon-bedrock"',
    },
    Ollama: {
      env: { CODEX_OSS_BASE_URL: "LOCAL_URL/v1", OPENAI_API_KEY: "VENDOR_KEY" },
      settings: 'model_provider = "ollama"',
    },
    "a local provider of its user's": {
      settings: 'model_provider = "mine"\nmodel_providers.mine = { name = "Mine", base_url = "LOCAL_URL/v1" }',
    },
  },
  gemini: {
    Vertex: {
      host: /^aiplatform\.googleapis/,
      settings: "GOOGLE_GENAI_USE_VERTEXAI=true\r\nGOOGLE_API_KEY=ROUTE_KEY\r\n",
    },
  },
  opencode: {
    OpenAI: { host: /^api\.openai/, env: { OPENAI_API_KEY: "VENDOR_KEY" }, args: ["-m", "openai/gpt-5"] },
    Google: {
      host: /^generativelanguage/,
      env: { GEMINI_API_KEY: "VENDOR_KEY" },
      args: ["-m", "google/gemini-2.5-flash"],
    },
    OpenRouter: {
      host: /^openrouter/,
      env: { OPENROUTER_API_KEY: "ROUTE_KEY", ANTHROPIC_API_KEY: "VENDOR_KEY" },
      settings: { model: "openrouter/anthropic/claude-haiku-4.5" },
    },
    Bedrock: {
      host: /^bedrock-runtime/,
      env: { AWS_BEARER_TOKEN_BEDROCK: "ROUTE_KEY", AWS_REGION: "eu-west-1" },
      args: ["--model=amazon-bedrock/anthropic.claude-haiku-4-5-20251001-v1:0"],
    },
    "Azure OpenAI": {
      host: /^team\.openai/,
      env: { AZURE_API_KEY: "ROUTE_KEY", AZURE_RESOURCE_NAME: "team" },
      args: ["-m", "azure/gpt-5"],
    },
    "a compatible provider": {
      host: /^openrouter/,
      env: {
        TEAM_KEY: "ROUTE_KEY",
        OPENCODE_CONFIG_CONTENT: JSON.stringify({
          model: "team/coder:7b",
          provider: { team: compatible({ baseURL: "https://openrouter.ai/api/v1", apiKey: "{env:TEAM_KEY}" }) },
        }),
      },
    },
    Ollama: {
      env: { ANTHROPIC_API_KEY: "VENDOR_KEY" },
      settings: { model: "ollama/coder:7b", provider: { ollama: compatible({ baseURL: "LOCAL_URL/v1" }) } },
    },
    "LM Studio": {
      settings: { provider: { lmstudio: { options: { baseURL: "LOCAL_URL/v1" } } } },
      args: ["-m", "lmstudio/qwen/qwen3-coder-30b"],
    },
  },
};

function startLocalModel(t, model) {
  function answer({ method, url, headers, body }, response) {
    const request = { path: url.split("?")[0], headers, body: String(body) };
    if (method === "GET") respond(response, { json: { object: "list", data: [] } });
    else respond(response, url === "/v1/chat/completions" ? chatCompletions(model, request) : model.answer(request));
  }
  return webServer(t, { answer });
}

for (const [name, routes] of Object.entries(ROUTES))
  for (const [index, [title, route]] of Object.entries(routes).entries()) {
    const { always, host, env = {}, settings, args = [], localKey = "none" } = route;
    const user = USERS[index % USERS.length];
    for (const sealed of ALL_COMBINATIONS ? [false, true] : always ? [false] : [])
      test(
        `${name} uses ${title}, ${sealed ? "sealed" : "with its own tools"}, as ${user.name}`,
        BOUNDED,
        async (t) => {
          const world = await makeWorld(t, { user });
          const agent = AGENTS[name];
          const vendors = await startVendors(t, world, [shellStep(agent, sealed, "env > seen.txt; echo $((6 * 7))")]);
          const local = await startLocalModel(t, vendors.model);
          const keys = { ROUTE_KEY: vendors.routeKey, GATEWAY_KEY: vendors.gatewayKey, VENDOR_KEY: vendors.key };
          const fill = (text) =>
            text.replace(/\b(\w+_KEY|LOCAL_URL)\b/g, (word) => ({ ...keys, LOCAL_URL: local.url })[word] ?? word);
          const text = typeof settings === "object" ? JSON.stringify(settings) : settings;
          if (text) world.write(SETTINGS[name], fill(text));

          const flags = [...vendors.flags, "--ask", "deny", sealed ? "--sealed" : "--own-tools"];
          const run = await world.cellward(["agent", name, ...flags, "--", ...agent.headless("Compute"), ...args], {
            env: { ...JSON.parse(fill(JSON.stringify(env))), PATH: pathWithAgents(world) },
          });
          await vendors.assertRefusals();
          assert.match(passed(run), /All done/, run.stdout + run.stderr);
          assert.match(vendors.model.results[0], /42/);
          // Only the route's variables are taken from a `.env` file, so that is named.
          const leftOut = /cellward: (?!run |gemini starts without: ~\/\.gemini\/\.env\n)/;
          assert.doesNotMatch(run.stderr, leftOut, "nothing of the route is said to be left out");

          if (host) for (const request of vendors.requests) assert.match(request.host, host);
          const atLocal = new Set(local.seen.map(({ headers }) => headers.authorization));
          assert.deepEqual(
            [vendors.requests.length > 0, [...atLocal]],
            host ? [true, []] : [false, [`Bearer ${localKey}`]],
          );
          const search = Object.values(keys).map((key) => `-e ${key}`);
          const holders = await world.host(`grep -rlaF ${search.join(" ")} ~/.local/state seen.txt || true`);
          assert.equal(passed(holders), "", "no cell's home, no command and no log has a key");
        },
      );
  }
