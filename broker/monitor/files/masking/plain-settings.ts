// Tells the settings of a dotenv file that a decoy keeps. Any word could be a password, so a value is kept only if
// its form shows it to be a setting, or if its name asks for a word and it looks like one.
import { pathText, type RawPath } from "../../../../native/binding/raw-path.js";
import { MASK_LIMITS } from "../../../protocol/limits.js";
import {
  hasSecretName,
  isKnownSetting,
  looksLikePassword,
  looksLikeToken,
  randomBits,
  snakeCase,
} from "./secret-values.js";

const anyOf = (words: string): string => `(?:${words.trim().split(/\s+/).join("|")})`;

/** The last word of a name says what the value is. */
const NAMES_A_CHOICE = new RegExp(
  `(?:^|_)${anyOf(`
    store disk channel queue mailer transport adapter engine dialect client broker cache stack output logger logging
    scheme protocol method charset collation encoding currency country language theme color style template layout
    table collection index namespace topic cluster zone project organization company deployment branch tag image platform
    flag feature plugin extension locale level schema domain origin model provider role policy preset choice target
    version route folder directory filename location address addr sender recipient email port timeout
    suffix voice quality network runtime framework type project_id pg(?:host|user|database)`)}s?$`,
);
/** Under these, a name that mentions a secret is about it, as AUTH_DOMAIN is. */
const DESCRIBES_A_SECRET = /_(?:domain|endpoint|region|driver|store|table|model|route|version|user|username|email)$/;
const NAMES_TEXT =
  /(?:^|_)(?:name|title|subject|description|label|greeting|slogan|from|sender|author|company|organization|brand|city)$/;
const PASSWORD_IN_OTHER_LANGUAGES = /senha|contrase|kennwort|wachtwoord|has[lł]o|пароль|密[码碼]|パスワード|비밀번호/i;
/** Tells several settings of one kind apart, as in DB_HOST_TEST. */
const VARIANT = /_(?:\d{1,2}|dev|development|test|testing|staging|prod|production|local|default)$/;

/** Values that are settings under any name but a secret's. Nobody would keep one of them as a password. */
const PLAIN_FORMS = [
  new RegExp(
    `^${anyOf(`
      development production staging dev prod local localhost enabled disabled auto always never default strict lax
      redis memcached memory file database sync async sqlite3? mysql mariadb postgresql pgsql mongodb s3
      smtp tls ssl starttls https? tcp udp json text xml csv console stdout stderr utf-?8 utf8mb4 utc cpu cuda`)}$`,
    "i",
  ),
  // A fraction, a date, a time of day, a cron schedule, a locale, a cloud's region, a time zone
  /^(?:-?\d{1,3}\.\d{1,6}|-\d{1,3}|\d{1,2}:\d\d|[*\d/,-]{1,12}(?: [*\d/,-]{1,12}){3,4} \*)$/,
  /^(?:[a-z]{2}[_-][A-Z]{2}(?:\.UTF-8)?|[a-z]{2}-(?:north|south|east|west|central){1,2}-\d)$/,
  /^(?:Africa|America|Asia|Australia|Europe|Pacific)\/[A-Za-z_]{3,20}$/,
  /^[a-z_-]{1,24}\.(?:sqlite3?|db|json|ya?ml|toml|csv|log)$/,
  // A URL whose path could not be a secret
  /^(?:https?|wss?):\/\/(?:localhost|[\d.]{7,15}|[a-z-]{1,24}(?:\.[a-z-]{1,24}){0,4})(?::\d{1,5})?(?:\/(?:api|graphql|v\d))*\/?$/,
];
const PATH = /^(?:~?\.{0,2}\/[\w.*/-]*|[\w.-]+\/[\w./-]*\*[\w.*/-]*)$/;
const WORDS = /^[\w .,:/*+-]+$|^#[\da-f]{3,8}$|^[\w.+-]+@[\w-]+(?:\.[\w-]+)+$/i;
const TEXT = /^[\w .,'&()|-]+!?(?: ?<[\w.+-]+@[\w.-]+>)?$/;
/** Such as `hunter2`, and `admin:hunter2`. */
const CHOSEN_PASSWORD = /^[a-z]{5,}\d+$|^\d{6,}$|^[\w.-]+:(?!\/\/|\d{1,5}$)[^:]+$/i;
const MOST_RANDOM_BITS = 48;

/** For a value that is no known setting. */
function isPlainItem(words: string, value: string): boolean {
  const isAboutSecret = hasSecretName(words, value);
  if (isAboutSecret && !DESCRIBES_A_SECRET.test(words)) return false;
  if (!isAboutSecret && PLAIN_FORMS.some((form) => form.test(value))) return true;
  const isNamed = isAboutSecret || NAMES_A_CHOICE.test(words);
  const isUrl = value.includes("://");
  const isText = NAMES_TEXT.test(words) && TEXT.test(value);
  // The form comes first, since weighing a value takes far longer.
  const hasForm = isUrl ? isNamed : isText || (isNamed ? WORDS : PATH).test(value);
  if (!hasForm || CHOSEN_PASSWORD.test(value) || looksLikePassword(value)) return false;
  if (isUrl) return isKnownSetting("url", value);
  if (looksLikeToken(value) || value.split(/[ ,/]/).some((part) => randomBits(part) >= MOST_RANDOM_BITS)) return false;
  return isText || isNamed || randomBits(value) < MOST_RANDOM_BITS;
}

/** `name` and `written` have one character a byte. */
export function isPlainSetting(name: string, written: string): boolean {
  // Text in any script counts as plain letters.
  const value = written.replace(/[\x80-\xff]+/g, "aaaaa");
  if (PASSWORD_IN_OTHER_LANGUAGES.test(pathText(name as RawPath))) return value === "";
  // A name in another script may say "password", so a number under it may be one.
  if (/[\x80-\xff]/.test(name) && /^\d{4,5}[a-z]*$/i.test(value)) return false;
  // Laravel reads `null` as no password.
  if (value === "null" || isKnownSetting(name, value)) return true;
  if (value.length > MASK_LIMITS.settingBytes) return false;
  const words = snakeCase(name).replace(VARIANT, "");
  if ((words !== snakeCase(name) && isKnownSetting(words, value)) || isPlainItem(words, value)) return true;
  if (!value.includes(",") && !value.startsWith("[")) return false;
  const items = value.replace(/^\[(.*)\]$/, "$1").split(/, ?/);
  // A list of numbers may be one of PINs.
  const isItem = (item: string): boolean =>
    !/^\d{4,}$/.test(item) && (isKnownSetting(words, item) || isPlainItem(words, item));
  return !hasSecretName(name) && items.every((item) => isItem(item.replace(/^(["'])(.*)\1$/, "$2")));
}
