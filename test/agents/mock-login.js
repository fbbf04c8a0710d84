// The vendors' OAuth servers. A refresh token is good once, and a second use revokes the whole login. A renewal also
// ends the access token before it.
import { randomBytes } from "node:crypto";

export const PLAN = "business";
export const ACCOUNTS = {
  own: { uuid: "00000000-0000-4000-8000-000000000001", email: "dev@example.test" },
  other: { uuid: "00000000-0000-4000-8000-000000000002", email: "other@example.test" },
};
export const CLIENTS = { anthropic: "9d1c250a-e61b-44d9-88ed-5944d1962f5e", openai: "app_EMoamEEZ73f0CkXaXp7hrann" };
const SCOPE = "user:profile user:inference user:sessions:claude_code";

const random = () => randomBytes(36).toString("base64url");
const encoded = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
const jwt = (claims) => `${encoded({ alg: "RS256", typ: "JWT" })}.${encoded(claims)}.${random()}`;

const REPLIES = {
  anthropic: ({ uuid, email }) => ({
    access_token: `sk-ant-oat01-${random()}`,
    refresh_token: `sk-ant-ort01-${random()}`,
    account: { uuid, email_address: email },
    organization: { uuid, name: "Team" },
  }),
  openai({ uuid, email }, expiresAt) {
    const auth = { chatgpt_account_id: uuid, chatgpt_user_id: `user-${uuid}`, chatgpt_plan_type: PLAN };
    const claims = { jti: random(), email, exp: Math.floor(expiresAt / 1000), "https://api.openai.com/auth": auth };
    return { access_token: jwt(claims), id_token: jwt(claims), refresh_token: `rt_${random()}` };
  },
};

const fieldsIn = ({ headers, body }) =>
  headers["content-type"]?.includes("json") ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
const failure = (problem) => ({ status: 400, problems: [problem], json: { error: "invalid_grant" } });

/**
 * `account` is who signs in next, and `seconds` takes the lifetimes of the next tokens. `issued` has each reply,
 * `grants` the type of each request for one, and `secrets` all that no cell may ever see.
 */
export function mockLogins() {
  const logins = { account: ACCOUNTS.own, seconds: [], issued: [], grants: [], secrets: [], all: [] };

  function issue(login) {
    const seconds = logins.seconds.shift() ?? 36_000;
    login.expiresAt = Date.now() + seconds * 1000;
    const tokens = { ...REPLIES[login.vendor](login.account, login.expiresAt), device_secret: random() };
    const reply = { ...tokens, session: { ticket: random() }, token_type: "Bearer", expires_in: seconds, scope: SCOPE };
    const { access_token, refresh_token, id_token = access_token, device_secret, session } = reply;
    const secrets = [access_token, refresh_token, id_token, device_secret, session.ticket];
    logins.secrets.push(...secrets.map((secret) => secret.split(".").at(-1)));
    login.replies.push(reply);
    logins.issued.push(reply);
    return reply;
  }

  const loginWith = (field, token) => logins.all.find(({ replies }) => replies.some((one) => one[field] === token));

  /** A sign-in, without the agent. */
  function signIn(vendor) {
    logins.all.push({ vendor, account: logins.account, replies: [], revoked: false });
    return issue(logins.all.at(-1));
  }

  function token(vendor, request) {
    const { grant_type: type, refresh_token: given, client_id: client, code, code_verifier } = fieldsIn(request);
    if (client !== CLIENTS[vendor]) return failure("an unknown client");
    logins.grants.push(type);
    if (type === "authorization_code") return code && code_verifier ? { json: signIn(vendor) } : failure("no code");
    const login = type === "refresh_token" ? loginWith("refresh_token", given) : undefined;
    if (!login || login.revoked) return failure("an unknown or revoked grant");
    login.revoked = given !== login.replies.at(-1).refresh_token;
    return login.revoked ? failure("a refresh token was used twice") : { json: issue(login) };
  }

  function revoke(request) {
    const login = loginWith("refresh_token", fieldsIn(request).token);
    if (!login) return failure("an unknown token");
    login.revoked = true;
    return { json: {} };
  }

  /** Undefined for a token that was never issued. */
  function isCurrent(accessToken) {
    const login = loginWith("access_token", accessToken);
    return login && !login.revoked && login.expiresAt > Date.now() && login.replies.at(-1).access_token === accessToken;
  }

  return Object.assign(logins, { signIn, token, revoke, isCurrent });
}
