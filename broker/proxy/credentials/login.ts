// A cell's requests to a login's token and revocation endpoints. Each is built anew from its fields, so that the vendor
// cannot read it as another step than the monitor has allowed. A reply with tokens goes to the monitor.
import type { IncomingHttpHeaders } from "node:http";
import { Readable } from "node:stream";
import { parseJson } from "../../protocol/json-depth.js";
import { fieldsOf, type Fields } from "../../protocol/json-rpc.js";
import { NetworkError } from "../../protocol/proxy/errors.js";
import { LOGIN_LIMITS } from "../../protocol/limits.js";
import { heldPlaceholder, LOGIN_PLACEHOLDER, type LoginStep } from "../../protocol/proxy/login.js";
import { decoded, take } from "../http/body.js";
import type { Reply } from "../http/upstream.js";
import type { Network } from "../network.js";

const FORM = "application/x-www-form-urlencoded";
const GRANTS = new Map<unknown, LoginStep>([
  ["authorization_code", "sign-in"],
  ["urn:ietf:params:oauth:grant-type:device_code", "sign-in"],
  ["refresh_token", "renew"],
]);

export interface LoginRequest {
  readonly endpoint: "token" | "revoke";
  readonly headers: IncomingHttpHeaders;
  readonly body: Uint8Array;
  /** Has the request decided, and sends it. */
  send(url: URL, headers: IncomingHttpHeaders, body: Buffer, signal: AbortSignal): Promise<Reply>;
}

/** Gives all of a login's placeholders one spelling, which is the one that is replaced by the access token. */
export function withPlainPlaceholder(authorization: string): string {
  return heldPlaceholder(/^bearer +(.*)$/i.exec(authorization)?.[1]) ? `Bearer ${LOGIN_PLACEHOLDER}` : authorization;
}

function jsonFields(bytes: Uint8Array): Fields {
  try {
    return fieldsOf(parseJson(new TextDecoder().decode(bytes)));
  } catch {
    return {};
  }
}

/** No other field of the cell's travels with the refresh token, so none can ask for another kind of grant. */
function fieldsToSend(step: LoginStep, fields: Fields, token: string | undefined): Fields {
  const { grant_type, client_id, client_secret, scope } = fields;
  if (step === "renew") return { grant_type, refresh_token: token, client_id, client_secret, scope };
  return step === "sign-out" ? { token, token_type_hint: "refresh_token", client_id, client_secret } : fields;
}

function asForm(fields: Fields): string {
  const given = Object.entries(fields).filter((field): field is [string, string] => typeof field[1] === "string");
  return new URLSearchParams(given).toString();
}

function jsonReply(status: number, text: string): Reply {
  const body = Buffer.from(text);
  const headers = { "content-type": "application/json", "content-length": String(body.length) };
  return { status, headers, body: Readable.from([body], { objectMode: false }), trailers: () => ({}) };
}

async function readFields(network: Network, { body, headers }: Reply): Promise<Fields> {
  const { bytes, ended } = await take(network, decoded(body, headers, 502) ?? body, LOGIN_LIMITS.messageBytes);
  network.hold(-bytes.length);
  if (ended) return jsonFields(bytes);
  body.destroy();
  throw new NetworkError(502, `the token endpoint's reply is larger than ${LOGIN_LIMITS.messageBytes} bytes`);
}

/** It goes on if the cell hangs up: the vendor may have spent the refresh token, and only its reply has the next. */
export async function exchangeTokens(network: Network, request: LoginRequest): Promise<Reply> {
  const { monitor, cleaners } = network.run;
  if (request.body.length > LOGIN_LIMITS.messageBytes)
    throw new NetworkError(413, `a request for a token is larger than ${LOGIN_LIMITS.messageBytes} bytes`);
  const isForm = request.headers["content-type"]?.toLowerCase().startsWith(FORM) === true;
  const fields = isForm
    ? Object.fromEntries(new URLSearchParams(Buffer.from(request.body).toString()))
    : jsonFields(request.body);
  const step = request.endpoint === "revoke" ? "sign-out" : (GRANTS.get(fields.grant_type) ?? "other");
  const held = heldPlaceholder(step === "sign-out" ? fields.token : fields.refresh_token);
  const permit = await network.ask("beginLogin", { step, held });
  if ("answer" in permit) return jsonReply(permit.status, JSON.stringify(permit.answer));

  const { exchange } = permit;
  let status: number;
  let reply: Fields;
  try {
    const sent = fieldsToSend(step, fields, permit.token);
    const body = Buffer.from(isForm ? asForm(sent) : JSON.stringify(sent));
    const headers = {
      ...request.headers,
      "content-type": isForm ? FORM : "application/json",
      "content-length": String(body.length),
      "accept-encoding": "identity",
    };
    const answered = await request.send(
      new URL(permit.url),
      headers,
      body,
      AbortSignal.timeout(LOGIN_LIMITS.exchangeMs),
    );
    status = answered.status;
    reply = await readFields(network, answered);
  } catch (error) {
    await monitor.ask("endLogin", { exchange });
    throw error;
  }
  const isGranted = status >= 200 && status < 300;
  const { answer } = await monitor.ask("endLogin", { exchange, reply: isGranted ? reply : undefined });
  if (isGranted && step !== "sign-out") return jsonReply(200, JSON.stringify(answer));
  // An agent tells from an error whether its user must sign in again. That, or a revocation's receipt, may quote a token.
  const shown = isGranted ? reply : { error: reply.error, error_description: reply.error_description };
  const cleaned = cleaners.ofServers.clean(Buffer.from(JSON.stringify(shown)).toString("latin1"));
  return jsonReply(isGranted ? 200 : status >= 400 ? status : 502, Buffer.from(cleaned, "latin1").toString());
}
