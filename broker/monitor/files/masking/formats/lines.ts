// Splits line-based files into fields for masking: dotenv, shell, INI, Java properties, .npmrc and git's config.
import { appendKey, plainField, trimmedEnd, type Field, type Format } from "./field.js";

interface Grammar {
  /** Matches up to the value. The groups are what precedes the key, and the key. */
  readonly key: RegExp;
  readonly bareValue: RegExp;
}

const COMMENT = /[#;]+[ \t]*([^\r\n]*)/y;
const SECTION = /\[([^\r\n]{0,1000}?)\](?=[ \t]*(?:[#;\r\n]|$|\w+[ \t]*=))/y;
const REST_OF_LINE = /[^\r\n]+/y;
/** A quoted value, which may span lines. */
const QUOTED = /"[^"\\]*(?:\\[^][^"\\]*)*"|'[^']*'|`[^`]*`/y;

/** Strict about what a key is, so that a fragment of a multi-line secret is not mistaken for a key and shown. */
const DOTENV: Grammar = {
  key: /(export[ \t]+)?([A-Za-z_\xc2-\xf4][\w.\x80-\xf4-]{0,127})[ \t]*(?:=|:(?=[ \t]))[ \t]*/y,
  // Dotenv loaders disagree on where a comment starts. All accept a # with white space on both sides, so use only that.
  bareValue: /(?:(?!(?<=[ \t])#[ \t])[^\r\n])*/y,
};
const INI: Grammar = {
  key: /(export[ \t]+)?([^\s=]{1,256}?)(?:[ \t]*=|:?(?=[ \t]))[ \t]*/y,
  bareValue: /[^\\\r\n]*(?:\\(?:\r\n|[^])?[^\\\r\n]*)*/y,
};

/** The last line of an unquoted Base64 key ends in `=`, and so looks like a setting with an empty value. */
function isBase64Tail(key: string, rest: string): boolean {
  return /^=?\s*$/.test(rest) && /[a-z]/.test(key) && /[A-Z]/.test(key) && !key.includes("_");
}

function fieldsOf(text: string, grammar: Grammar): Field[] {
  const fields: Field[] = [];
  let section: string[] = [];
  let at = 0;
  const skipSpace = (): void => {
    while (at < text.length && " \t\r\n".includes(text.charAt(at))) at++;
  };
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };

  function takeSetting(): boolean {
    const start = at;
    const match = take(grammar.key);
    if (!match) return false;
    const key = match[2] ?? "";
    const keys = appendKey(section, key);
    const quoted = take(QUOTED);
    const written = quoted ?? take(grammar.bareValue);
    if (!written || (!quoted && isBase64Tail(key, written[0]))) {
      at = start;
      return false;
    }
    fields.push(plainField("key", start + (match[1]?.length ?? 0), key));
    const value = plainField("value", written.index, trimmedEnd(written[0]), keys);
    fields.push(quoted ? { ...value, value: value.value.slice(1, -1) } : value);
    return true;
  }

  for (skipSpace(); at < text.length; skipSpace()) {
    const start = at;
    const comment = take(COMMENT)?.[1];
    const heading = comment === undefined ? take(SECTION)?.[1] : undefined;
    if (comment !== undefined) fields.push(plainField("comment", at - comment.length, comment));
    else if (heading !== undefined) {
      section = [heading];
      fields.push(plainField("key", start + 1, heading));
    } else if (!takeSetting()) fields.push(plainField("value", start, take(REST_OF_LINE)?.[0] ?? ""));
  }
  return fields;
}

export const dotenvFields: Format = (text) => fieldsOf(text, DOTENV);
export const iniFields: Format = (text) => fieldsOf(text, INI);

/** Ignores the names of remotes, so that a masked token in a remote's URL survives `git remote rename`. */
export const gitConfigFields: Format = (text) =>
  iniFields(text).map((field) => ({ ...field, keys: field.keys.map((key) => key.replace(/^remote ".*/, "remote")) }));
