// Gradle's init scripts are where people write a repository's password, and it need not look random.
import type { RawPath } from "../../../native/binding/raw-path.js";
import { secretSpans } from "../files/masking/secret-values.js";
import type { Copies } from "./copies.js";

/** A string, after the name that is given it: `password "x"`, `password = "x"` or `setPassword("x")`. */
const STRING =
  /(?:(?<![\w.])([\w.]{1,64})(?:[ \t]*[=:(])?[ \t]*)?("(?:[^"\\\n]|\\.){0,4096}"|'(?:[^'\\\n]|\\.){0,4096}')/g;
const NAMES_PASSWORD = /^[\w.-]*(?:passw(?:or)?d|pass(?:phrase)?|pwd|secret|token|(?:api|access|secret)[_.-]?key)$/i;

export function withoutPasswords(copies: Copies, name: RawPath, content: Buffer): Buffer {
  const original = content.toString("latin1");
  const secrets = copies.secretsOf(name);
  let previous = { text: "", end: 0 };
  const text = copies.masked(name, content).toString("latin1");
  const shown = text.replace(STRING, (whole, word: string | undefined, quoted: string, index: number) => {
    const [quote, value] = [quoted.charAt(0), quoted.slice(1, -1)];
    // As in `setProperty("password", "x")`, and in a header's `name = "Private-Token"; value = "x"`.
    const isNamedByPrevious = word === "value" || /^ ?, ?$/.test(text.slice(previous.end, index));
    const key = isNamedByPrevious && NAMES_PASSWORD.test(previous.text) ? previous.text : (word ?? "");
    previous = { text: value, end: index + whole.length };
    // It is empty, takes its value from elsewhere, or has a canary already.
    if (!value || (quote === '"' && /(?<!\\)\$[{a-z]/i.test(value)) || !original.includes(value)) return whole;
    const masked = NAMES_PASSWORD.test(key)
      ? secrets.canary(key, value)
      : secrets.masked(key, value, (rest) => secretSpans(rest, false));
    return whole.slice(0, -quoted.length) + quote + masked + quote;
  });
  return Buffer.from(shown, "latin1");
}
