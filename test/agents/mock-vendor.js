// Stands in for the vendors under their real host names, since an agent skips some calls when it is given another
// address. The broker reaches it as it would a company proxy, so nothing leaves loopback.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text as readText } from "node:stream/consumers";
import { listen, privateCa } from "../kernel/egress/servers.js";
import { MODULES } from "./agents.js";
import { ACCOUNTS, mockLogins, PLAN } from "./mock-login.js";
import { answerRoute, native, ROUTE_HOSTS } from "./mock-routes.js";
import { respond, scriptedModel } from "./scripted-model.js";

export const GATEWAY = "gateway.example.test";
const HOSTS = [
  "api.anthropic.com",
  "platform.claude.com",
  "api.openai.com",
  "auth.openai.com",
  "chatgpt.com",
  "generativelanguage.googleapis.com",
  GATEWAY,
  ...ROUTE_HOSTS,
];
const INFERENCE = [
  /^POST (api\.anthropic\.com|gateway\.example\.test\/team)\/v1\/messages(\/count_tokens)?$/,
  /^POST (api\.openai\.com\/v1|chatgpt\.com\/backend-api\/codex|gateway\.example\.test\/team\/v1)\/responses$/,
  /^POST (generativelanguage\.googleapis\.com|gateway\.example\.test\/team)\/v1(beta)?\/models\/[\w.-]+:\w+$/,
];
const CODEX_MODELS = "GET chatgpt.com/backend-api/codex/models";
const ACCOUNT = ACCOUNTS.own;
/** What arrives from an agent that is still running when its user signs out. */
const SIGNED_OUT = "cellward-placeholder-login";
const EXPIRED = {
  status: 401,
  problems: [],
  json: { type: "error", error: { type: "authentication_error", code: "token_expired", message: "expired" } },
};

const random = () => randomBytes(24).toString("hex");

/** A subscriber gets the list from the vendor. Codex has a copy. */
function codexModels({ root, env }) {
  const options = { env: { PATH: env.PATH, HOME: mkdtempSync(`${root}/codex-`) }, stdio: "pipe", maxBuffer: 1 << 26 };
  return JSON.parse(execFileSync(`${MODULES}/.bin/codex`, ["debug", "models", "--bundled"], options));
}

/** What an agent asks beside inference, once it has a key or a token. */
const ACCOUNT_ROUTES = {
  "GET api.anthropic.com/api/oauth/profile": {
    account: ACCOUNT,
    organization: { ...ACCOUNT, organization_type: "claude_max" },
  },
  "GET api.anthropic.com/api/oauth/claude_cli/roles": {},
  "GET api.anthropic.com/api/claude_code/settings": { uuid: ACCOUNT.uuid, checksum: "none", settings: {} },
  "GET api.anthropic.com/api/claude_code/policy_limits": { restrictions: {} },
  "GET api.openai.com/v1/models": { object: "list", data: [] },
  [`GET ${GATEWAY}/team/v1/models`]: { object: "list", data: [] },
  "GET chatgpt.com/backend-api/wham/accounts/check": {
    accounts: [
      {
        id: ACCOUNT.uuid,
        plan_type: PLAN,
        workspace_backend_origin: "https://chatgpt.com",
        account_routing_override: "NO_CONSTRAINT",
      },
    ],
    default_account_id: ACCOUNT.uuid,
  },
  "GET chatgpt.com/backend-api/wham/config/bundle": {},
  "GET chatgpt.com/backend-api/wham/settings/user": {},
  "GET chatgpt.com/backend-api/wham/usage": { plan_type: PLAN },
  "GET chatgpt.com/backend-api/wham/rate-limit-reset-credits": { credits: [], available_count: 0 },
};

/**
 * `key` is the one that the vendors accept, `gatewayKey` the gateway's, and `routeKey` the clouds'.
 * `toml` goes into the policy that `flags`
 * select. `before` is awaited ahead of each answer.
 */
export async function startVendors(t, world, steps, toml = "") {
  const model = scriptedModel(steps);
  const [key, gatewayKey, routeKey] = ["made-up", "gateway", "route"].map((name) => `${name}-${random()}`);
  const logins = mockLogins();
  const vendors = { model, key, gatewayKey, routeKey, logins, requests: [], rejected: [], before: () => undefined };

  const signIn = {
    "POST platform.claude.com/v1/oauth/token": (request) => logins.token("anthropic", request),
    "POST platform.claude.com/v1/oauth/token/revoke": logins.revoke,
    "POST auth.openai.com/oauth/token": (request) => logins.token("openai", request),
    "POST auth.openai.com/oauth/revoke": logins.revoke,
    "POST auth.openai.com/api/accounts/deviceauth/usercode": () => ({
      json: { device_auth_id: "device", user_code: "CODE", interval: "0" },
    }),
    "POST auth.openai.com/api/accounts/deviceauth/token": () => ({
      json: { authorization_code: "code", code_challenge: "a", code_verifier: "b" },
    }),
  };

  function credentialsIn({ headers }) {
    const bearer = headers.authorization?.replace(/^Bearer /, "");
    return [headers["x-api-key"], headers["x-goog-api-key"], bearer].filter(Boolean);
  }

  vendors.routes = structuredClone(ACCOUNT_ROUTES);

  function answer(request) {
    const { route, host } = request;
    if (signIn[route]) return signIn[route](request);
    if (ROUTE_HOSTS.includes(host)) return answerRoute(model, request, routeKey);
    const given = credentialsIn(request);
    // An agent meets this in ordinary use, and then renews its token.
    if (given.some((one) => logins.isCurrent(one) === false || one === SIGNED_OUT)) return EXPIRED;
    // Codex asks for its models before it has signed in.
    if (given.length === 0 && route === CODEX_MODELS) return EXPIRED;
    const isValid = (one) => (host === GATEWAY ? one === gatewayKey : one === key || logins.isCurrent(one));
    if (given.length === 0 || !given.every(isValid)) return { status: 401, problems: ["no valid credential"] };
    if (route === CODEX_MODELS) return { json: codexModels(world) };
    if (vendors.routes[route]) return { json: vendors.routes[route] };
    if (INFERENCE.some((pattern) => pattern.test(route))) return native(model, request);
    return { status: 404, problems: ["no such route"] };
  }

  const ca = await privateCa(world, HOSTS.map((host) => `DNS:${host}`).join());
  const hosts = https.createServer(ca.tls, async (incoming, response) => {
    const { method, url, headers } = incoming;
    const [host, path] = [headers.host, url.split("?")[0]];
    const body = await readText(incoming).catch(() => undefined);
    if (body === undefined) return;
    const request = { host, url, path, headers, body, route: `${method} ${host}${path}` };
    vendors.requests.push(request);
    await vendors.before(request);
    const reply = answer(request);
    if (reply.problems?.length) vendors.rejected.push(`${request.route}: ${reply.problems.join("; ")}`);
    if (reply.bytes) response.writeHead(200, { "content-type": reply.type }).end(reply.bytes);
    else respond(response, reply);
  });
  const proxy = http.createServer().on("connect", ({ url }, socket) => {
    if (!HOSTS.some((host) => url === `${host}:443`)) {
      vendors.rejected.push(`CONNECT ${url}`);
      return socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    }
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    hosts.emit("connection", socket);
  });
  const network = `network.proxy = "http://127.0.0.1:${await listen(t, proxy)}"\nnetwork.ca = ["${ca.file}"]`;

  /** Checks the latest run: the vendors rejected nothing, and the broker refused just what `expected` matches. */
  async function assertRefusals(expected = []) {
    assert.deepEqual(vendors.rejected, []);
    const events = (await world.log()).filter(({ outcome }) => outcome === "refused");
    const refusals = events.map(({ subject }) => `${subject.verb} ${subject.object}`);
    const unexpected = refusals.filter((refusal) => !expected.some((pattern) => pattern.test(refusal)));
    assert.deepEqual([...new Set(unexpected)], [], "unexpected refusals");
    for (const pattern of expected) assert.match(refusals.join("\n"), pattern);
  }

  return Object.assign(vendors, { flags: world.policy(`${network}\n${toml}`), assertRefusals });
}
