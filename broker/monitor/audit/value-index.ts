// Finds watched values, and strong parts of them, in a text. Both are compared by their symbols (spellings.ts).
import { strength, sum } from "../../../policy/secrets/strength.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import { isAlphanumeric } from "./encodings.js";
import { KeyTable } from "./key-table.js";
import { type Form, FORMS, LETTER, ROT13, spell, SYMBOLS } from "./spellings.js";

/** The symbols in a key of the index. A value that is not weak has at least this many. */
const KEY_SYMBOLS = 8;
/** A strong part has 12 symbols or more, so it holds one of the keys that are taken at this distance. */
const KEY_STRIDE = 4;
/** All the forms of a value together have no more keys than this for each of its bytes. */
const KEYS_PER_BYTE = FORMS.reduce((keys, form) => keys + 8 / form.bits / strideOf(form), 0);

export interface Match {
  readonly name: string;
  readonly start: number;
  readonly end: number;
}

export interface NamedValue {
  readonly name: string;
  /** With one character a byte. */
  readonly value: string;
}

interface Value {
  readonly name: string;
  readonly bytes: Buffer;
  /** Measuring costs more than indexing, so it waits until a text has one of the value's keys. */
  strength?: { readonly bits: Float32Array; readonly isWeak: boolean };
}

/** A value in one form. It is made only once a text has had one of its keys: most are never met. */
interface Spelling {
  readonly value: Value;
  readonly form: Form;
  readonly symbols: Uint8Array;
  /** For each symbol, the bit of the value at which it starts. */
  readonly starts: Uint32Array;
}

/** Takes in one more symbol. After KEY_SYMBOLS shifts, an earlier one has left the 32 bits. */
function nextKey(key: number, symbol: number): number {
  return ((key << 4) + (symbol & 0x1f)) | 0;
}

/** Hex and Base32 take 18 symbols or more for a strong part. */
function strideOf({ bits }: Form): number {
  return bits < 6 ? 2 * KEY_STRIDE : KEY_STRIDE;
}

function spellingOf(value: Value, form: Form): Spelling {
  const { length } = value.bytes;
  const [symbols, starts] = [new Uint8Array(2 * length), new Uint32Array(2 * length)];
  return { value, form, symbols: symbols.subarray(0, spell(value.bytes, length, form, symbols, starts)), starts };
}

function strengthOf(value: Value): NonNullable<Value["strength"]> {
  if (value.strength) return value.strength;
  const bits = strength(value.bytes.toString("latin1"));
  return (value.strength = { bits, isWeak: sum(bits) < WITNESS_LIMITS.weakBits });
}

/** How much the symbols `from` to `to` of a spelling tell about its value. */
function bitsIn(spelling: Spelling, from: number, to: number): number {
  const { starts } = spelling;
  const endBit = (starts[to - 1] ?? 0) + spelling.form.bits;
  return sum(strengthOf(spelling.value).bits, (starts[from] ?? 0) >> 3, (endBit + 7) >> 3);
}

function standsAlone(text: Buffer, start: number, end: number): boolean {
  return !isAlphanumeric(text[start - 1] ?? 0) && !isAlphanumeric(text[end] ?? 0);
}

export class ValueIndex {
  /** Values with too few symbols for a key. */
  readonly #short: Value[] = [];
  readonly #added: NamedValue[] = [];
  readonly #keys = new KeyTable();
  /** The first entry of each spelling. Spellings are numbered by value, and within that by form. */
  readonly #firstEntries: number[] = [];
  /** Those that a text has met, by their numbers. */
  readonly #values = new Map<number, Value>();
  readonly #spellings = new Map<number, Spelling>();
  readonly #bytes = Buffer.allocUnsafeSlow(WITNESS_LIMITS.valueBytes);
  readonly #symbols = new Uint8Array(2 * WITNESS_LIMITS.valueBytes);

  add(values: readonly NamedValue[]): void {
    this.#keys.reserve(Math.ceil(values.reduce((bytes, { value }) => bytes + value.length, 0) * KEYS_PER_BYTE));
    for (const named of values) {
      const { name, value } = named;
      this.#added.push(named);
      const length = this.#bytes.write(value, "latin1");
      for (const form of FORMS) {
        const hasKey = this.#addKeys(length, form);
        if (!hasKey && form === FORMS[0]) this.#short.push({ name, bytes: Buffer.from(value, "latin1") });
      }
    }
    // A value that repeats itself would otherwise be compared once for each repetition.
    this.#keys.link(this.#firstEntries);
  }

  find(text: Buffer): Match[] {
    const matches: Match[] = [];
    for (const { name, bytes } of this.#short)
      for (let start = -1; (start = text.indexOf(bytes, start + 1)) >= 0;)
        if (standsAlone(text, start, start + bytes.length)) matches.push({ name, start, end: start + bytes.length });
    const symbols = [];
    const places = [];
    for (let at = 0; at < text.length; at++) {
      const symbol = SYMBOLS[text[at] ?? 0];
      if (!symbol) continue;
      symbols.push(symbol);
      places.push(at);
    }
    this.#search(text, symbols, places, matches);
    this.#search(text, symbols.reverse(), places.reverse(), matches);
    return matches;
  }

  /** Of the value in `#bytes`. Returns false if it is too short for a key. */
  #addKeys(length: number, form: Form): boolean {
    const keys = this.#keys;
    const symbols = this.#symbols;
    const count = spell(this.#bytes, length, form, symbols);
    const stride = strideOf(form);
    this.#firstEntries.push(keys.end);
    for (let at = 0, key = 0, last = KEY_SYMBOLS - 1; last < count; last += stride) {
      while (at <= last) key = nextKey(key, symbols[at++] as number);
      keys.add(key);
    }
    return count >= KEY_SYMBOLS;
  }

  /** The last spelling that starts at or before the entry. One with no key starts where the next does. */
  #spellingNumberOf(entry: number): number {
    let low = 0;
    for (let high = this.#firstEntries.length; high - low > 1;) {
      const middle = (low + high) >>> 1;
      if ((this.#firstEntries[middle] as number) <= entry) low = middle;
      else high = middle;
    }
    return low;
  }

  #spellingAt(number: number): Spelling {
    const known = this.#spellings.get(number);
    if (known) return known;
    const index = Math.floor(number / FORMS.length);
    const { name, value: text } = this.#added[index] as NamedValue;
    const value = this.#values.get(index) ?? { name, bytes: Buffer.from(text, "latin1") };
    const spelling = spellingOf(value, FORMS[number % FORMS.length] as Form);
    this.#values.set(index, value);
    this.#spellings.set(number, spelling);
    return spelling;
  }

  /** `places` has the offset in `text` of each of `symbols`. */
  #search(text: Buffer, symbols: readonly number[], places: readonly number[], matches: Match[]): void {
    const keys = this.#keys;
    /** Where each spelling's last match ended. Without it, each key of a long match would compare all of it again. */
    let matchedTo: Map<Spelling, number> | undefined;
    for (let at = 0, key = 0; at < symbols.length; at++) {
      key = nextKey(key, symbols[at] ?? 0);
      for (let entry = keys.after(0, key); entry !== 0; entry = keys.after(entry, key)) {
        const number = this.#spellingNumberOf(entry);
        const spelling = this.#spellingAt(number);
        /** The key's last symbol in the spelling. */
        const last = KEY_SYMBOLS - 1 + (entry - (this.#firstEntries[number] as number)) * strideOf(spelling.form);
        if (at < (matchedTo?.get(spelling) ?? 0)) continue;
        // A key without strength, as in a vendor's prefix, is shared by many values. It is dropped when first met.
        const isUseless =
          bitsIn(spelling, last + 1 - KEY_SYMBOLS, last + 1) === 0 && !strengthOf(spelling.value).isWeak;
        if (isUseless) {
          keys.unlink(entry);
          continue;
        }
        const shift = at - last;
        for (const rotation of [0, ROT13]) {
          const [from, to] = commonStretch(spelling.symbols, symbols, shift, last, rotation);
          if (to - from < KEY_SYMBOLS) continue;
          const match = judge(spelling, from, to, text, places[from + shift] ?? 0, places[to - 1 + shift] ?? 0);
          if (!match) continue;
          matches.push(match);
          (matchedTo ??= new Map()).set(spelling, to + shift);
        }
      }
    }
  }
}

/** The longest range of `wanted` around `at` that `symbols` has `shift` places further on. */
function commonStretch(
  wanted: Uint8Array,
  symbols: readonly number[],
  shift: number,
  at: number,
  rotation: number,
): [from: number, to: number] {
  const agrees = (index: number): boolean => {
    const symbol = wanted[index];
    return symbol !== undefined && symbols[index + shift] === (symbol & LETTER ? symbol ^ rotation : symbol);
  };
  let from = at;
  let to = at;
  while (agrees(to)) to++;
  while (to > at && agrees(from - 1)) from--;
  return [from, to];
}

/** Whether the symbols `from` to `to` of a spelling, met between two offsets of `text`, give the value away. */
function judge(
  spelling: Spelling,
  from: number,
  to: number,
  text: Buffer,
  first: number,
  last: number,
): Match | undefined {
  const { name, bytes } = spelling.value;
  const { isWeak } = strengthOf(spelling.value);
  const { symbols, starts } = spelling;
  const isWhole = to - from === symbols.length;
  // A value that stands as written is covered with the punctuation at its ends.
  const start = first - ((starts[from] ?? 0) >> 3);
  const end = start + bytes.length;
  if (isWhole && start >= 0 && bytes.equals(text.subarray(start, end)))
    return !isWeak || standsAlone(text, start, end) ? { name, start, end } : undefined;
  if (isWeak || (!isWhole && bitsIn(spelling, from, to) < WITNESS_LIMITS.windowBits)) return undefined;
  return { name, start: Math.min(first, last), end: Math.max(first, last) + 1 };
}
