// Splits a token endpoint's reply into what the monitor keeps and what a cell gets in its place.
import { randomBytes } from "node:crypto";
import type { Login } from "../../../../policy/model/policy.js";
import { fieldsOf, type Fields } from "../../../protocol/json-rpc.js";
import { NetworkError } from "../../../protocol/proxy/errors.js";
import { LOGIN_PLACEHOLDER } from "../../../protocol/proxy/login.js";
import { valueAt } from "../../../protocol/value-at.js";
import type { Grant } from "./store.js";

const CREDENTIAL_FIELD = /(token|key|secret)$/i;
const STANDARD_DETAILS = ["token_type", "scope"];
const SIGNED_TOKEN = /^(eyJ[\w-]+\.(eyJ[\w-]+)\.)([\w-]{32,})$/;
const FITS_A_HEADER = /^[!-~]+$/;

/** In a JSON web token only the signature is secret. Agents read the claims, for the account and the expiry. */
export function splitToken(token: string): { readonly open: string; readonly secret: string } {
  const [, open = "", , secret = token] = SIGNED_TOKEN.exec(token) ?? [];
  return { open, secret };
}

function claimsOf(token = ""): Fields {
  try {
    return fieldsOf(JSON.parse(Buffer.from(SIGNED_TOKEN.exec(token)?.[2] ?? "", "base64url").toString()));
  } catch {
    return {};
  }
}

function expiryOf({ expires_in: seconds }: Fields, accessToken: string, now: number): number | undefined {
  if (typeof seconds === "number") return Math.round(now + seconds * 1000);
  const { exp } = claimsOf(accessToken);
  return typeof exp === "number" ? Math.round(exp * 1000) : undefined;
}

/** A field that is neither a credential nor known to be harmless is dropped. A renewal keeps what it does not replace. */
export function grantOf(login: Login, reply: Fields, renewed?: Grant): Grant {
  const entries = Object.entries(reply);
  const tokens = Object.fromEntries(
    entries.filter(([name, value]) => CREDENTIAL_FIELD.test(name) && typeof value === "string" && value !== ""),
  ) as Grant["tokens"];
  const { access_token: accessToken = "" } = tokens;
  if (!FITS_A_HEADER.test(accessToken)) throw new NetworkError(502, "the token endpoint's reply has no access token");
  const isDetail = ([name, value]: [string, unknown]): boolean =>
    [...STANDARD_DETAILS, ...login.details].includes(name) || typeof value === "number" || typeof value === "boolean";
  const now = Date.now();
  return {
    id: renewed?.id ?? randomBytes(6).toString("hex"),
    generation: (renewed?.generation ?? 0) + 1,
    tokens: { ...renewed?.tokens, ...tokens },
    details: { ...renewed?.details, ...Object.fromEntries(entries.filter(isDetail)) },
    issuedAt: now,
    expiresAt: expiryOf(reply, accessToken, now),
  };
}

export function placeholderOf({ id, generation }: Grant): string {
  return `${LOGIN_PLACEHOLDER}-${id}-${generation}`;
}

export function standsFor(placeholder: string, { id }: Grant): boolean {
  return placeholder.startsWith(`${LOGIN_PLACEHOLDER}-${id}-`);
}

function mapTokens({ tokens }: Grant, change: (token: string) => unknown): Fields {
  return Object.fromEntries(Object.entries(tokens).map(([name, token]) => [name, change(token)]));
}

/** The token endpoint's reply as a cell gets it. */
export function replyForCell(grant: Grant): Fields {
  const { details, expiresAt } = grant;
  return {
    ...details,
    ...mapTokens(grant, (token) => splitToken(token).open + placeholderOf(grant)),
    expires_in: expiresAt === undefined ? undefined : Math.max(0, Math.floor((expiresAt - Date.now()) / 1000)),
  };
}

/** `key` leads into the reply's details, or into the claims of a token, as `id_token.email` does. */
export function detailAt(grant: Grant, key: string): unknown {
  return valueAt({ ...grant.details, ...mapTokens(grant, claimsOf) }, key);
}

/** Empty unless the reply has every part of the account's name. */
export function accountOf(login: Login, grant: Grant): string[] {
  const parts = login.account.map((key) => detailAt(grant, key));
  return parts.every((part) => typeof part === "string" && part !== "") ? (parts as string[]) : [];
}
