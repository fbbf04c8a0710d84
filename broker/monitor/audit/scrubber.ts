// Takes watched values out of a text before it is logged or shown. Logging is synchronous, so this cannot ask the
// proxy's detector. It does not keep a text's syntax: to scrub JSON, scrub each string, as `scrubbed` does.
import { isPlainWord, urlPassword } from "../../../policy/secrets/strength.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import { firstCompressed } from "./compressed.js";
import { decodedRuns, type Layer, unescaped } from "./encodings.js";
import { type Match, type NamedValue, ValueIndex } from "./value-index.js";

/** Stands in the marker of compressed data, which may hold any of the values. */
const COMPRESSED = "compressed";

interface Source {
  readonly kind: "canary" | "secret";
  readonly name: string;
  readonly value: string | Uint8Array;
}

function marker(name: string): string {
  return `[redacted:${name.slice(-64).replace(/[^\w./:-]/g, "_")}]`;
}

/** What is indexed for one watched value. */
function partsOf(whole: NamedValue): NamedValue | NamedValue[] {
  const { name, value } = whole;
  if (!/[@%\\]/.test(value)) return whole;
  const password = urlPassword(value);
  // A password such as "postgres" is met everywhere. It counts only with the rest of its URL.
  return (password === undefined || isPlainWord(password) ? [value] : [value, password]).flatMap((part) => {
    // A text is also searched with its escapes undone, which changes a value that looks as if it had some.
    const plain = unescaped(Buffer.from(part, "latin1"))?.bytes.toString("latin1");
    return (plain === undefined ? [part] : [part, plain]).map((text) => ({ name, value: text }));
  });
}

export class Scrubber {
  /** With one character a byte. */
  readonly #values = new Set<string>();
  /** Indexed at the next scrub, so that watching costs nearly nothing. */
  readonly #waiting: NamedValue[] = [];
  readonly #index = new ValueIndex();

  /** A value that is already watched keeps its first name. */
  watch(source: Source): void {
    this.watchBytes(source.name, Buffer.from(source.value).toString("latin1"));
  }

  /** The same, for a value that has one character a byte. */
  watchBytes(name: string, whole: string): void {
    const value = whole.slice(0, WITNESS_LIMITS.valueBytes);
    if (value === "" || this.#values.has(value)) return;
    this.#values.add(value);
    this.#waiting.push({ name, value });
  }

  scrub(text: string): string {
    if (this.#values.size === 0) return text;
    if (this.#waiting.length > 0) this.#index.add(this.#waiting.splice(0).flatMap(partsOf));
    const bytes = Buffer.from(text);
    const matches = this.#find(bytes, true);
    if (matches.length === 0) return text;

    let result = "";
    let done = 0;
    let previous: string | undefined;
    for (const { name, start, end } of matches.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (end <= done) continue;
      if (start >= done || name !== previous) result += bytes.toString("utf8", done, start) + marker(name);
      done = end;
      previous = name;
    }
    return result + bytes.toString("utf8", done);
  }

  /** The index knows each value in every encoding, so decoding once finds one encoding inside another. */
  #find(bytes: Buffer, decodes: boolean): Match[] {
    const matches = this.#index.find(bytes);
    const plain = unescaped(bytes);
    if (plain) {
      const { length } = plain.bytes;
      const inner = this.#index.find(plain.bytes);
      const header = firstCompressed(plain.bytes);
      if (header < length) inner.push({ name: COMPRESSED, start: header, end: length });
      if (decodes) this.#findInRuns(plain.bytes, inner);
      addFromLayer(matches, plain, inner);
    } else if (decodes) this.#findInRuns(bytes, matches);
    return matches;
  }

  #findInRuns(bytes: Buffer, matches: Match[]): void {
    for (const run of decodedRuns(bytes)) {
      const { length } = run.bytes;
      const isCompressed = firstCompressed(run.bytes) < length;
      addFromLayer(
        matches,
        run,
        isCompressed ? [{ name: COMPRESSED, start: 0, end: length }] : this.#find(run.bytes, false),
      );
    }
  }
}

function addFromLayer(matches: Match[], layer: Layer, found: readonly Match[]): void {
  for (const match of found) {
    const [start, end] = layer.source(match.start, match.end);
    matches.push({ name: match.name, start, end });
  }
}
