// Heuristics that tell secrets from ordinary settings, by a value's name and by what the value looks like.
import { keyShapes } from "../../../../policy/secrets/key-shapes.js";
import { matchesIn } from "../../../../policy/secrets/matches.js";
import { isStockPassword } from "../../../../policy/secrets/stock-values.js";
import { isPlainWord, strength, urlPassword } from "../../../../policy/secrets/strength.js";
import { commandPasswords } from "./command-passwords.js";
import type { Span } from "./formats/field.js";
import { isQuantity } from "./quantities.js";

const SECRET_NAME =
  /secret|passw|pass(?:phrase|code)|(?:smtp|db|store|key|user|admin|root|ssh|ftp|mail)pass|token|credential|private|apikey|authorization|(?<![a-z])(?:pass|pwd?|pin|key|salt|o?auth|dsn|pat|cookie|bearer)s?(?![a-z])/;
/** Suffixes of settings that describe a secret without being one, such as TOKEN_URL and KEY_FILE. */
const ABOUT_A_SECRET =
  /_(?:url|uri|path|file|dir|host|name|type|ttl|expiry|expires_in|length|enabled|header|algorithm|helper|command|method|env_var)$/;
/** Suffixes that do so only with a value that names something, as in AUTH_PROVIDER=google. */
const NAMES_A_PART = /_(?:(?:de)?serializer|encoder|providers?|class|mode|strategy|issuer|audience|scopes?|location)$/;
/** Words, class names and paths with no digit, and URLs with no login. */
const NAME_OF_A_PART = /^(?:[a-z_ .,:/~*-]*|o?auth\d|https?:\/\/[^@]*)$/i;
/**
 * Values that cannot be secrets: booleans, small numbers, versions, IP addresses, durations and variable references.
 */
const PLAIN_SETTING =
  /^(?:|true|false|yes|no|on|off|null|none|\d{1,5}[a-z]{0,3}|v?\d{1,3}(?:\.\d{1,3}){1,3}(?::\d+)?|\$\{?\w+\}?)$/i;
/** Names of settings whose value is often a word. Under any other name, a word may be a password. */
const SETTING_NAME =
  /(?:^|_)(?:env|environment|mode|stage|level|host|hostname|hosts|domain|name|db|database|schema|user|username|region|locale|lang|tz|timezone|url|uri|origins?|endpoint|[a-z]*path|(?:java|android|cargo|gradle)_home|file|dir|driver|connection|provider|type|format|model|bucket|email|from|debug|prefix|algorithm|header|(?:flask|quart|celery)_app|module|backend|class|strategy|issuer|audience|scopes?|profiles?(?:_active)?|log|backtrace)$/;
/** Log levels by module, as in RUST_LOG=info,app::db=debug. */
const LOG_LEVELS = /^(?:(?:[\w:-]{1,64}=)?(?:trace|debug|info|warn|error|off)(?:,|$)){1,32}$/i;
/** A reference to a secret stored elsewhere, in the syntax of a shell, an editor, an agent, a template or 1Password. */
const REFERENCE =
  /^(?:\$[A-Z_][A-Z\d_]*|\$\{(?:(?:env|input|localEnv)[:.])?[\w.-]+(?::?-|\?)?\}|\$?\{\{[\w .|-]+\}\}|\{(?:env|file):[^{}]+\}|%[A-Z_]+%|op:\/\/[\w /.-]+)$/;
/** In Ruby, the strings that say where to look a value up, and empty ones. */
const RUBY_LOOKUP = /(?:\[|\b(?:fetch|dig|read|join)[( ])(?:["'][\w./-]{1,128}["'])|\bdig\([\w"', :]{1,128}\)|""|''/g;
const SWITCH = /^(?:true|false|null|~)?$/i;

export const PRIVATE_KEY_START = /-----BEGIN [A-Z0-9 ]*PRIVATE KEY|^AGE-SECRET-KEY-|^PuTTY-User-Key-File/im;
/** In DER, each kind of private key is a sequence that starts with a version of 0 or 1. A certificate does not. */
// eslint-disable-next-line no-control-regex
export const BINARY_PRIVATE_KEY = /^\x30(?:[\0-\x7f]|\x81[^]|\x82[^]{2})\x02\x01[\0\x01]/;
const PRIVATE_KEY =
  /-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY[A-Z ]{0,6}-----[^-]+(?:-[^-]+){0,8}-----END [A-Z0-9 ]+-----/g;
const PUBLIC_BLOCK = /-----BEGIN [A-Z0-9 ]+-----[^-]+-----END [A-Z0-9 ]+-----/g;

export function snakeCase(name: string): string {
  if (/^(?:[A-Z\d_]*|[a-z\d_]*)$/.test(name)) return name.toLowerCase();
  return name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/\W/g, "_")
    .toLowerCase();
}

export function hasSecretName(name: string, value = ""): boolean {
  const words = snakeCase(name);
  return (
    SECRET_NAME.test(words) && !ABOUT_A_SECRET.test(words) && !(NAMES_A_PART.test(words) && NAME_OF_A_PART.test(value))
  );
}

export function mentionsSecrets(text: string): boolean {
  return SECRET_NAME.test(snakeCase(text));
}

/** Whether the value is an ERB tag that looks a value up, and has no literal to fall back on. */
function isErbReference(value: string): boolean {
  if (!value.startsWith("<%=") || !value.endsWith("%>")) return false;
  const code = value.slice(3, -2).replace(RUBY_LOOKUP, "");
  return /^[\w\s.:,()[\]{}&|!?]+$/.test(code) && !/\b\d|[|?{] ?:\w/.test(code);
}

/** Whether the value is empty, a boolean or a reference. Such a value is not a secret, whatever its name. */
export function isEmptyOrReference(value: string): boolean {
  return SWITCH.test(value) || REFERENCE.test(value) || isErbReference(value);
}

export function randomBits(value: string): number {
  let total = 0;
  for (const bits of strength(value)) if (bits > 3) total += bits;
  return total;
}

function looksRandom(value: string): boolean {
  return /[\w+/-]{16}/.test(value) && randomBits(value) >= 80;
}

/** Whether a word follows the usual rules for a chosen password: both cases, a digit and a symbol. */
export function looksLikePassword(word: string): boolean {
  // Other symbols, and these in other places, are common in package names, class names and patterns.
  const hasSymbol = /^\w[\w!#$%^&*@?+.-]{7,63}$/.test(word) && /!|[@#$]\d{3,}$/.test(word);
  return hasSymbol && /[a-z]/.test(word) && /[A-Z]/.test(word) && /\d/.test(word);
}

/** Whether the word has the shape of a vendor's key, or looks random. */
export function looksLikeToken(word: string): boolean {
  return keyShapes(word).size > 0 || looksRandom(word);
}

/** For dotenv files, where every value that is not a known setting is treated as a secret. */
export function isKnownSetting(name: string, value: string): boolean {
  const words = snakeCase(name);
  if (isQuantity(words, value)) return true;
  if (hasSecretName(words, value)) return /^(?:|true|false|\$\{\w+\})$/i.test(value);
  if (PLAIN_SETTING.test(value) || LOG_LEVELS.test(value)) return true;
  if (!SETTING_NAME.test(words)) return false;
  // Whatever precedes an @ may be a password or a token, unless it is one word.
  const hasLogin = value.includes("@") && !/^(?:\w+:\/\/[a-z_]+|[\w.+-]+)@[^@]*$/.test(value);
  // A search path may extend a variable, and Flask's application may be a call.
  const literal = value.replace(/\$\{\w{1,64}\}|(?<![^:])\$[A-Z_]{1,64}(?=[:/]|$)|\(\)$/g, "");
  if (hasLogin || !/^[\w .,:/@*+-]*$/.test(literal)) return false;
  // A webhook URL carries its token in the path, and that token may be short.
  const hasToken = randomBits(/:\/\/[^/]*(.*)/.exec(value)?.[1] ?? "") >= 50;
  return !hasToken && !looksRandom(value);
}

/**
 * Whether a comment is safe to show. People leave old keys in comments, so it must consist of plain words and must not
 * mention a password.
 */
export function isProse(comment: string): boolean {
  const isWord = (word: string): boolean =>
    /^[("'&*]?(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,12}(?:_[A-Z]{1,12})*|\d{1,3})?[-#=*.,;!?)"']*$/.test(word);
  return !/pass|pwd|\bpin\b|login/i.test(comment) && comment.replace(/:\s*$/, "").split(/\s+/).every(isWord);
}

/** Whether the witness should watch for this value. A password that is a common word would match everywhere. */
export function isWorthWatching(name: string, value: string): boolean {
  if (isPlainWord(value) || isStockPassword(value) || PLAIN_SETTING.test(value)) return false;
  const password = urlPassword(value);
  if (password !== undefined) return !isPlainWord(password) && !password.startsWith("$");
  return hasSecretName(name, value) || looksRandom(value);
}

/** Matches `user:password@` in a URL, but not a port followed by a path, as in `host:8080/name@1.0`. */
const URL_LOGIN = /:\/\/([^\s/@:"']{0,500})(?::(?!\d*\/)([^\s"']{0,2000}))?@/dg;
/** The user's name is an e-mail address whose `@` is not escaped, as registries and most of their clients allow. */
const URL_LOGIN_BY_EMAIL = /:\/\/[\w.%+-]{1,64}@[\w.-]{1,255}:([^\s/"']{1,2000})@/dg;
/** A login with no scheme. A port or Go's `tcp(` tells it from the name of a package, such as `npm:name@1.0`. */
const BARE_LOGIN =
  /(?<![^\s"'=])[\w.%+@-]{1,64}:(?!\/\/)([^\s"']{1,256})(?<!:)@(?:(?:tcp|unix)?\(|\/|[\w.-]{1,64}:\d{2,5}\b)/dg;
/** An XML element within other text. */
const ELEMENT = /<([\w.:-]{1,64})>([^<]{1,4096})<\//dg;
const AUTH_SCHEME = /\b(?:bearer|basic|token)[ \t]+([\w.~+/=:-]{6,})/dgi;
/** `name=value`, `name: value` and `--name value` within a command, a query or a header. */
const NAMED =
  /(?<![\w.-]|:\/\/)([\w.-]{1,64})(?:["']?[ \t]*[=:](?!\/\/)[ \t]*|(?<=(?<![\w.-])--[\w-]+)[ \t]+)(?=(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'&;,)]{1,4096})))/dg;
const LONG_WORD = /(?<![\w+/~.-])[\w+/~.-]{16,}={0,2}/g;
/** A word between the separators of settings and commands, without a leading option such as `-p`. */
const WORD = /(?:-[a-zA-Z])?([^\s"'`=:,;()<>[\]{}]+)/dg;

/** In a path or a URL, only the segments that look like tokens are returned, not the whole word. */
function tokensIn(word: string, at: number, isToken: (word: string) => boolean): Span[] {
  if (!/^[~.]{0,2}\/[\w.-]{0,16}\/|^\/\/|^\d{1,5}\//.test(word)) return isToken(word) ? [[at, at + word.length]] : [];
  return [...word.matchAll(/(?<=\/)(?<!^\/\/)[^/]+/g)]
    .filter(([part]) => isToken(part))
    .map(({ 0: part, index }) => [at + index, at + index + part.length]);
}

/**
 * Finds the secrets within a longer text, such as a command or a URL. The spans are in order and do not overlap. If
 * `random` is false, a word is not a secret merely because it looks random: it may be a hash.
 */
export function secretSpans(text: string, random: boolean): Span[] {
  // Most names of settings, and many of their values.
  if (/^[\w./-]{0,15}$/.test(text)) return [];
  const spans: Span[] = [];
  const add = (match: RegExpExecArray, group: number, isSecret: (value: string) => boolean): void => {
    const value = match[group];
    const span = match.indices?.[group];
    if (value && span && !isEmptyOrReference(value) && isSecret(value)) spans.push(span);
  };
  const isToken = (word: string): boolean => (random ? looksLikeToken(word) : keyShapes(word).size > 0);
  // A pattern is compiled at its first use, so each is tried only on a text that has a part of what it needs.
  const matches = (pattern: RegExp, mayMatch: boolean): RegExpExecArray[] => (mayMatch ? matchesIn(text, pattern) : []);
  const hasLogin = text.includes("@") && text.includes(":");

  for (const { 0: key, index } of matches(PRIVATE_KEY, text.includes("PRIVATE KEY")))
    spans.push([index, index + key.length]);
  for (const match of matches(URL_LOGIN, hasLogin)) {
    add(match, 1, (user) => user.length >= 20 || randomBits(user) >= 40);
    add(match, 2, (password) => password !== "x-oauth-basic");
  }
  for (const match of matches(URL_LOGIN_BY_EMAIL, hasLogin)) add(match, 1, () => true);
  for (const match of matches(BARE_LOGIN, hasLogin)) add(match, 1, (password) => !password.includes("://"));
  for (const match of matches(ELEMENT, text.includes("</"))) add(match, 2, () => hasSecretName(match[1] ?? ""));
  for (const span of commandPasswords(text)) if (!isEmptyOrReference(text.slice(...span))) spans.push(span);
  for (const match of matches(AUTH_SCHEME, /[ \t]/.test(text)))
    add(match, 1, (value) => !isPlainWord(value.replace(/[.:]$/, "")));
  for (const match of matches(NAMED, /[=: \t]/.test(text))) {
    const name = match[1] ?? "";
    const isPassword = /pass(?:w(?:or)?d)?$|pwd$/i.test(name);
    const isSecret = (value: string): boolean =>
      !value.startsWith("$(") && (isPassword || (!isPlainWord(value) && !PLAIN_SETTING.test(value)));
    if (hasSecretName(name))
      for (const group of [2, 3, 4])
        add(match, group, (value) => isSecret(value) && !isQuantity(snakeCase(name), value));
  }
  for (const { 0: word, index } of matches(LONG_WORD, text.length >= 16))
    for (const span of tokensIn(word, index, isToken)) spans.push(span);
  // The host after a login's @ is no part of the password, and a program needs it.
  const logins = new Set(spans.filter(([, end]) => text[end] === "@").map(([start]) => start));
  for (const match of matches(WORD, random && /[!@#$]/.test(text)))
    if (!logins.has(match.index)) add(match, 1, looksLikePassword);

  const joined: [number, number][] = [];
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else joined.push([start, end]);
  }
  return joined;
}

/** `name = value` and `name: value` of INI, YAML, TOML and JSON, and the `password value` of netrc. */
const ASSIGNMENT =
  /(?<![\w.-])([\w.-]{1,64})(?:["']?[ \t]*[=:](?!\/\/)|(?<=password)[ \t])[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,]+))/g;

const URL_OR_TOKEN = /(?<![\w+])[a-z][\w+]{1,16}:\/\/[^\s"']+|[\w+/.-]{16,}/g;

/**
 * The values worth watching in a secret file of any format, each with its name if it has one. `known` is one that the
 * caller has already.
 */
export function secretsIn(text: string, known?: string): { name?: string; value: string }[] {
  // One word holds no other secret than itself.
  if (text === known && /^[\w+/.-]*$/.test(text)) return [];
  const found: { name?: string; value: string }[] = [];
  const isNew = (name: string, value: string): boolean => value !== known && isWorthWatching(name, value);
  const hasBlock = text.includes("-----BEGIN");
  if (hasBlock) for (const [key] of matchesIn(text, PRIVATE_KEY)) found.push({ value: key.replaceAll("\\n", "\n") });
  const rest = hasBlock ? text.replace(PRIVATE_KEY, "").replace(PUBLIC_BLOCK, "") : text;
  for (const [, name = "", ...spellings] of matchesIn(rest, ASSIGNMENT)) {
    const value = spellings.find((spelling) => spelling !== undefined) ?? "";
    if (isNew(name, value)) found.push({ name, value });
  }
  // A token or a URL with no name: alone in the file, on a line or in a sentence.
  const whole = rest.trim();
  if (!/\s/.test(whole) && !/[=:]./.test(whole.replace(/=+$/, "")) && isNew("secret", whole))
    found.push({ value: whole });
  for (const [word] of matchesIn(rest, URL_OR_TOKEN)) if (isNew("", word)) found.push({ value: word });
  return found;
}
