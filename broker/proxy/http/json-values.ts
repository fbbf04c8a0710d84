// Reads JSON as a list of its values, each with the keys that lead to it. JSON.parse cannot serve here: it drops the
// first of two equal keys, which a server may use, and it builds a tree many times the size of the text.
import { EGRESS_LIMITS } from "../../protocol/limits.js";

/** `token` is the value as written, or only its `{` or `[`. Array indexes are not among the keys. */
export type Visit = (keys: readonly string[], token: string) => void;

const LITERAL = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

// Every request to a model passes here whole, so the text is read by character codes.
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

const isWhitespace = (code: number): boolean => code === SPACE || code === 0x09 || code === 0x0a || code === 0x0d;

function endOfString(text: string, from: number): number {
  for (let quote = text.indexOf('"', from); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(quote - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  throw new SyntaxError("a string does not end");
}

function endOfLiteral(text: string, from: number): number {
  LITERAL.lastIndex = from;
  if (!LITERAL.test(text)) throw new SyntaxError("expected a value");
  return LITERAL.lastIndex;
}

/** The text of the string token from `start` to `end`. Throws a SyntaxError if JSON does not allow it. */
export function stringAt(text: string, start = 0, end = text.length): string {
  for (let at = start + 1; at < end - 1; at++) {
    const code = text.charCodeAt(at);
    if (code < SPACE || code === BACKSLASH) return JSON.parse(text.slice(start, end)) as string;
  }
  return text.slice(start + 1, end - 1);
}

/** Throws a SyntaxError unless `text` is one standard JSON value. Only the escapes in keys are checked. */
export function visitJsonValues(text: string, visit: Visit): void {
  const keys: string[] = [];
  let at = 0;

  /** Moves to the next character that is no whitespace, and gives its code, or -1 at the end of the text. */
  function peek(): number {
    for (; at < text.length; at++) if (!isWhitespace(text.charCodeAt(at))) return text.charCodeAt(at);
    return -1;
  }

  function skipIf(code: number): boolean {
    if (peek() !== code) return false;
    at++;
    return true;
  }

  function member(depth: number): void {
    if (peek() !== QUOTE) throw new SyntaxError("expected a key");
    const start = at;
    at = endOfString(text, start + 1);
    keys.push(stringAt(text, start, at));
    if (!skipIf(COLON)) throw new SyntaxError("expected a colon");
    value(depth);
    keys.pop();
  }

  function value(depth: number): void {
    const first = peek();
    const start = at;
    const opens = first === OPEN_OBJECT || first === OPEN_ARRAY;
    at = opens ? start + 1 : first === QUOTE ? endOfString(text, start + 1) : endOfLiteral(text, start);
    visit(keys, text.slice(start, at));
    if (!opens) return;
    if (depth >= EGRESS_LIMITS.jsonDepth) throw new SyntaxError("nested too deeply");
    const closer = first === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
    if (skipIf(closer)) return;
    do {
      if (first === OPEN_OBJECT) member(depth + 1);
      else value(depth + 1);
    } while (skipIf(COMMA));
    if (!skipIf(closer)) throw new SyntaxError("expected a comma");
  }

  value(0);
  if (peek() !== -1) throw new SyntaxError("text follows the value");
}
