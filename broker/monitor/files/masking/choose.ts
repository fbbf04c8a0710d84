// Chooses which parts of each field to mask. There is one strategy for each kind of file: the more likely a file is to
// hold secrets, judging by its name, the more is masked.
import type { Field, Span } from "./formats/field.js";
import { isPlainSetting } from "./plain-settings.js";
import { isQuantity } from "./quantities.js";
import { hasSecretName, isEmptyOrReference, isKnownSetting, isProse, secretSpans, snakeCase } from "./secret-values.js";

/** Returns the spans of `field.value` to mask. `previous` is the preceding value in the file. */
export type Choice = (field: Field, previous: Field | undefined) => Span[];

const whole = ({ value }: Field): Span[] => [[0, value.length]];

/** Tables in which every entry is a secret, whatever its own key. */
const TABLE_OF_SECRETS = /(?:^|_)(?:secrets|passwords|tokens|keys|(?:github|gitlab)_(?:oauth|token)|bearer)$/;
/** Bundler stores a gem source's login under a key that is made from the source's host name. */
const BUNDLER_LOGIN = /^bundle_(?!(?:build|local|mirror|gem)__).*__/;
const NAMES_A_HASH =
  /(?:^|_)(?:sha\d*|hash|checksum|integrity|digest|fingerprint|rev|commit|[gu]uid|schema\w*|xmlns\w*)$/;
const USES_A_KEY = /jwt|crypt|hmac|signing|security|licen[sc]e|(?:^|_)(?:api|aes)(?:_|$)/;
/** A proxy's address needs no scheme. */
const PROXY_LOGIN = /^(?![\w+]+:\/\/)[^\s:]*:(\S+)@/d;
const PUTS_LOGIN_IN_HEADER = /^[\w-]+:[ \t]*(?:(?:basic|bearer|token)[ \t]+)?/i;

/** A value may be named by another: `["--token", "x"]`, or `key="Password" value="x"`. */
function nameOf({ keys, pairName }: Field, previous: Field | undefined): string {
  const key = keys.at(-1) ?? "";
  if (pairName !== undefined && /^value$/i.test(key)) return pairName;
  const before = previous?.keys.at(-1);
  if (previous && before === key && /^--?[\w-]{1,64}$/.test(previous.value)) return previous.value;
  return previous && /^value$/i.test(key) && /^(?:key|name)$/i.test(before ?? "") ? previous.value.slice(0, 64) : key;
}

/** A setting that is just called `key` usually names something else, such as a cache entry or a shortcut. */
function isSecretKey({ keys, pairName }: Field): boolean {
  if (pairName !== undefined) return false;
  const section = snakeCase(keys.at(-2) ?? "");
  // In .NET's settings, which have capitals, a section's `Key` is the key of that service.
  return keys.at(-1) === "Key" || (!section.endsWith("ref") && (hasSecretName(section) || USES_A_KEY.test(section)));
}

function isNamedAsSecret(field: Field, name: string): boolean {
  const { keys, value } = field;
  const table = snakeCase(keys.at(-2) ?? "");
  const isPassword = /(?:^|_)passwords$/.test(table) || /pass|pwd|(?:^|_)pins?(?:_|$)/.test(snakeCase(name));
  // In a table of keys, `max` is a user.
  if (isQuantity(snakeCase(name), value) && !TABLE_OF_SECRETS.test(table)) return false;
  if (/^key$/i.test(name) && !isSecretKey(field)) return false;
  // An agent's rule about secrets, such as `"*token*": "deny"`.
  if (/^(?:allow|ask|deny)$/.test(value)) return false;
  // A command, a path or a small number is not a secret.
  if (/^(?:\$\(.*\)|classpath:[\w./-]+|~?\.{0,2}\/[\w./-]*\.\w+)$/.test(value)) return false;
  if (/^\d{1,7}$/.test(value) && !isPassword) return false;
  return hasSecretName(name, value) || BUNDLER_LOGIN.test(snakeCase(name)) || TABLE_OF_SECRETS.test(table);
}

function evidentSecrets(field: Field, name: string, random: boolean): Span[] {
  const { kind, value } = field;
  // Skip the scheme: "Bearer ${TOKEN}" only refers to a secret, and in "Bearer abc" only "abc" is masked.
  const start = /^(?:bearer|basic|token) +/i.exec(value)?.[0].length ?? 0;
  if (isEmptyOrReference(value.slice(start))) return [];
  if (kind === "value" && isNamedAsSecret(field, name)) return [[start, value.length]];
  const proxyPassword = /proxy$/i.test(name) ? PROXY_LOGIN.exec(value)?.indices?.[1] : undefined;
  if (proxyPassword && !isEmptyOrReference(value.slice(...proxyPassword))) return [proxyPassword];
  return secretSpans(value, random && !NAMES_A_HASH.test(snakeCase(name)));
}

/** For a tool's settings file: masks only values that are named like a secret or look like one. */
export const inSettings: Choice = (field, previous) => evidentSecrets(field, nameOf(field, previous), true);

/** The items of a list share their keys, and a long list may lie deep. */
const outerSecretNames = new WeakMap<readonly string[], string | undefined>();

function outerSecretName(keys: readonly string[]): string | undefined {
  if (!outerSecretNames.has(keys))
    outerSecretNames.set(
      keys,
      keys.slice(0, -1).findLast((key) => hasSecretName(key)),
    );
  return outerSecretNames.get(keys);
}

/** For Terraform's variables, where a secret name covers all of its list or map, except for plain settings. */
export const inVariables: Choice = (field, previous) => {
  const name = nameOf(field, previous);
  const outerName = isKnownSetting(name, field.value) ? undefined : outerSecretName(field.keys);
  return evidentSecrets(field, outerName ?? name, true);
};

/** For git's config. Values are not masked for looking random: branch names and URLs often do, and git needs them. */
export const inGitConfig: Choice = (field) => {
  const name = field.keys.at(-1) ?? "";
  // A public key, which would otherwise pass for a password after `key:`.
  if (/^signingkey$/i.test(name) && /^(?:key::)?(?:ssh|ecdsa|sk)-\S+ AAAA/.test(field.value)) return [];
  if (!/^extraheader$/i.test(name) || field.value === "")
    return field.kind === "value" && /token|passw|(?<!ask)pass$|pwd$|secret|(?:api|access)-?key|proxy$/i.test(name)
      ? evidentSecrets({ ...field, keys: [name] }, name, false)
      : secretSpans(field.value, false);
  return [[PUTS_LOGIN_IN_HEADER.exec(field.value)?.[0].length ?? 0, field.value.length]];
};

function inKeyOrComment(field: Field): Span[] {
  if (field.kind === "key") return secretSpans(field.value, true).length > 0 ? whole(field) : [];
  return isProse(field.value) ? [] : whole(field);
}

function isPlainOption(key: string, value: string): boolean {
  return (
    /^(?:authSource=admin|w=majority)$/.test(`${key}=${value}`) || isPlainSetting(key.replace(/mode$/, "_mode"), value)
  );
}

/**
 * Masks a URL's password and options. The scheme, user, host and database stay, so that a program can still parse it.
 */
function inUrl(value: string): Span[] | undefined {
  if (!value.includes("://")) return undefined;
  const [, scheme, user = "", end = "", query = ""] =
    /^([a-z][\w+]*:\/\/)([\w.-]*:)?\S*@([\w.:,-]+(?:\/[\w.-]*)?)(\?\S*)?$/.exec(value) ?? [];
  if (scheme !== undefined && isKnownSetting("url", user + end)) {
    const password: Span = [scheme.length + user.length, value.length - query.length - end.length - 1];
    const queryStart = value.length - query.length;
    const options = [...query.matchAll(/(?<=[?&])(\w{1,64}=)?([^&]+)/g)]
      .filter(([, key = "", option = ""]) => !isPlainOption(key.slice(0, -1), option))
      .map(({ 0: pair, 1: key = "", index }): Span => [
        queryStart + index + key.length,
        queryStart + index + pair.length,
      ]);
    return [password, ...options];
  }
  const origin = /^[a-z][\w+]*:\/\/[\w.-]+(?::\d+)?\//.exec(value)?.[0];
  const keepsOrigin = origin !== undefined && !value.includes("@") && isKnownSetting("url", origin);
  return keepsOrigin ? [[origin.length, value.length]] : undefined;
}

/** Such as `# PORT=3000`. */
function isDisabledSetting(comment: string): boolean {
  const [, name, , value = ""] = /^([A-Z]{2,16}(?:_[A-Z\d]{1,16}){0,8})=(["']?)([^"'\s]*)\2\s*$/.exec(comment) ?? [];
  return name !== undefined && isPlainSetting(name, value);
}

/** A URL whose password is another variable's. */
function isUrlOfReferences(value: string): boolean {
  if (!value.includes("}@")) return false;
  const [, start, end = ""] = /^([a-z][\w+]*:\/\/)(?:\$\{\w+\}|[a-z_]*):\$\{\w+\}@([^@?]*)$/.exec(value) ?? [];
  return start !== undefined && isKnownSetting("url", start + end);
}

/** For a dotenv file: masks everything that is not a known setting. */
export const inDotenv: Choice = (field) => {
  if (field.kind === "comment" && isDisabledSetting(field.value)) return [];
  if (field.kind !== "value") return inKeyOrComment(field);
  const { keys, value } = field;
  // A line that does not parse may be a part of a secret.
  if (keys.length === 0) return isKnownSetting("", value) ? [] : (inUrl(value) ?? whole(field));
  const name = keys.at(-1) ?? "";
  return isPlainSetting(name, value) || isUrlOfReferences(value) ? [] : (inUrl(value) ?? whole(field));
};

/** For a file such as `secrets.yml`: masks every value that could be a secret. */
export const inSecretsFile: Choice = (field) => {
  if (field.kind !== "value") return inKeyOrComment(field);
  return isEmptyOrReference(field.value) ? [] : whole(field);
};
