// Puts real values into one endpoint's requests, and tells a cell's own credentials from placeholders.
import { unescape } from "node:querystring";
import { USERS_LOGIN_LIMITS } from "../../protocol/limits.js";
import type { Carried, Credential, Placeholder } from "../../protocol/proxy/messages.js";

const CREDENTIAL_HEADER =
  /^(?:authorization|cookie|(?:.*-)?(?:api-?key|(?:auth|access|security|session|private)-token))$/i;
/** Google reads further headers from `$httpHeaders`. */
const CREDENTIAL_QUERY_KEY = /^\$?(?:httpHeaders|key|api[_-]?key|(?:access_|oauth_|bearer_)?token)$/i;
/** A server may store or publish any other header, so a secret goes there only if the policy names it. */
const INJECTED_BY_DEFAULT =
  /^(?!.*-meta-|idempotency-)(?:.*[-_])?(?:authorization|auth|cookie|(?:api)?key|token|secret)$/;

/** The login in a URL, as a Basic header carries it. A stray `%` stands for itself. */
export function basicLogin({ username, password }: URL): string | undefined {
  if (username === "" && password === "") return undefined;
  return Buffer.from(`${unescape(username)}:${unescape(password)}`).toString("base64");
}

export function basicPair(value: string): string | undefined {
  const encoded = /^basic +([a-z\d+/]+={0,2})$/i.exec(value)?.[1];
  return encoded === undefined ? undefined : Buffer.from(encoded, "base64").toString("latin1");
}

/** `name` is in lower case. Call it after the scan, and send the result only to a peer that has been verified. */
export function inject(credentials: readonly Credential[], name: string, value: string): string {
  const pair = basicPair(value);
  let text = pair ?? value;
  for (const secret of credentials)
    if (secret.header === undefined ? INJECTED_BY_DEFAULT.test(name) : secret.header === name)
      text = text.replaceAll(secret.placeholder, () => secret.value);
  if (pair === undefined) return text;
  return text === pair ? value : `Basic ${Buffer.from(text, "latin1").toString("base64")}`;
}

const PLACEHOLDER = /cellward-placeholder-[0-9a-f]{24}/g;

/** The placeholders in a header that may take a secret. `name` is in lower case. */
export function placeholdersIn(name: string, value: string): Carried[] {
  if (!INJECTED_BY_DEFAULT.test(name)) return [];
  const pair = basicPair(value);
  const [, user = "", password] = /^([^:]*):(.*)$/.exec(pair ?? "") ?? [];
  return Array.from((pair ?? value).matchAll(PLACEHOLDER), ([placeholder]) =>
    placeholder === password && user.length <= USERS_LOGIN_LIMITS.nameCharacters
      ? { placeholder, user }
      : { placeholder },
  );
}

/** Alone, or after a scheme such as Bearer or Basic. */
function isPlaceholder(placeholders: readonly Placeholder[], value: string): boolean {
  const parts = basicPair(value)?.split(":") ?? [value.replace(/^[a-z]{1,16} +/i, "")];
  return placeholders.some(({ placeholder }) => parts.at(-1) === placeholder || parts.join(":") === `${placeholder}:`);
}

/** Names a header or query key with a credential that is none of the placeholders. */
export function foreignCredentialIn(
  placeholders: readonly Placeholder[],
  headers: Iterable<readonly [string, string]>,
  url: string,
): string | undefined {
  const isForeign = (value: string): boolean => value !== "" && !isPlaceholder(placeholders, value);
  for (const [name, value] of headers) {
    const carriesCredential =
      CREDENTIAL_HEADER.test(name.replaceAll("_", "-")) ||
      placeholders.some(({ header }) => header === name.toLowerCase());
    if (carriesCredential && isForeign(value)) return name;
  }
  for (const [key, value] of new URLSearchParams(/\?(.*)/s.exec(url)?.[1]?.replaceAll(";", "&")))
    if (CREDENTIAL_QUERY_KEY.test(key) && isForeign(value)) return key;
  return undefined;
}
