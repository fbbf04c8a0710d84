// Finds the parts of watched values in a text. Both are cut down to their letters and digits, in one case, so that
// separators, line breaks and the zero bytes of UTF-16 make no difference.
import { FEWEST_SYMBOLS, GRAM, indexGrams, matchGrams } from "../../../native/binding/match.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import type { Source } from "../../protocol/proxy/witness.js";
import { alignmentStep, type Encoding, ENCODINGS, lastAtMost } from "./encodings.js";
import { isStockPhrase } from "../../../policy/secrets/stock-values.js";
import { strength, sum } from "../../../policy/secrets/strength.js";

export interface Watched {
  readonly source: Source;
  readonly value: Buffer;
  readonly bits: Float32Array;
  readonly totalBits: number;
  readonly wholeOnly: boolean;
  /** It is made of words that ordinary text has too. */
  readonly isStock: boolean;
}

/** The bytes `from` to `to` of a value, met at `start` to `end` of a text. */
export interface Hit {
  readonly watched: Watched;
  readonly from: number;
  readonly to: number;
  readonly whole: boolean;
  readonly start: number;
  readonly end: number;
  /** Outermost first. */
  readonly forms: readonly string[];
}

/** A value as it is, or in an encoding whose first whole digit starts after `skip` bits. */
type Spelling = { readonly encoding?: Encoding; readonly skip: number };

const SPELLINGS: readonly Spelling[] = [
  { skip: 0 },
  ...ENCODINGS.flatMap((encoding) => {
    const step = alignmentStep(encoding);
    return Array.from({ length: encoding.bits / step }, (_, index) => ({ encoding, skip: index * step }));
  }),
];

// As match.h asks: a letter has the bit 0x20, and differs from its ROT13 in the bit 0x40.
const SYMBOLS = Uint8Array.from({ length: 256 }, (_, byte) => {
  const letter = (byte | 0x20) - 0x61;
  if (letter >= 0 && letter < 26) return 0x20 | (letter % 13) | (letter < 13 ? 0 : 0x40);
  return byte >= 0x30 && byte <= 0x39 ? byte - 0x20 : 0;
});

/** Calls back with each symbol, and the bit of the value at which it starts. */
function spell(value: Buffer, { encoding, skip }: Spelling, emit: (symbol: number, bit: number) => void): void {
  const bits = encoding?.bits ?? 8;
  for (let bit = skip; bit + bits <= value.length * 8; bit += bits) {
    const pair = ((value[bit >> 3] ?? 0) << 8) | (value[(bit >> 3) + 1] ?? 0);
    const digit = (pair >> (16 - bits - (bit & 7))) & ((1 << bits) - 1);
    const symbol = SYMBOLS[encoding ? encoding.alphabet.charCodeAt(digit) : digit];
    if (symbol) emit(symbol, bit);
  }
}

function enlarged<Items extends Uint8Array | Uint32Array>(items: Items, length: number): Items {
  if (length <= items.length) return items;
  const larger = new (items.constructor as new (length: number) => Items)(length * 2);
  larger.set(items);
  return larger;
}

export class Patterns {
  private readonly watched: Watched[] = [];
  /** Values with too few letters and digits for the index. */
  private readonly literals: Watched[] = [];
  /** The symbols of every spelling, with a zero before each. `starts` has their places, in the order of both lists. */
  private store = new Uint8Array(16);
  private stored = 1;
  private readonly starts: number[] = [];
  private readonly startBits = new Map<number, number[]>();
  private seeds = new Uint32Array(0);
  private seeded = 0;
  private indexed = 0;
  private table = new Uint32Array(2);

  add(source: Source, value: Buffer, wholeOnly = false): void {
    const text = value.toString("latin1");
    const bits = strength(text);
    const watched = { source, value, bits, totalBits: sum(bits), wholeOnly, isStock: isStockPhrase(text) };
    this.watched.push(watched);
    const room = (value.length * 2 + 1) * SPELLINGS.length;
    const store = (this.store = enlarged(this.store, this.stored + room + 8));
    const seeds = (this.seeds = enlarged(this.seeds, this.seeded + room * 2));
    for (const spelling of SPELLINGS) {
      const [start, seeded] = [this.stored, this.seeded];
      // An encoding takes more symbols for the smallest piece, so it needs only every third gram.
      const stride = spelling.encoding && value.length >= 16 ? 3 : 1;
      let end = start;
      spell(value, spelling, (symbol, bit) => {
        store[end++] = symbol;
        const gram = end - GRAM;
        if (gram >= start && (gram - start) % stride === 0 && bits[bit >> 3]) seeds[this.seeded++] = gram;
      });
      if (end - start >= FEWEST_SYMBOLS) {
        // The whole value is found even if all of it could be guessed.
        if (this.seeded - seeded < 2 * stride)
          for (const gram of [end - GRAM - 1, end - GRAM]) seeds[this.seeded++] = gram;
      } else if (!spelling.encoding) this.literals.push(watched);
      this.starts.push(start);
      this.stored = end + 1;
    }
  }

  find(text: Buffer): Hit[] {
    this.index();
    const hits: Hit[] = [];
    const words = matchGrams(text, SYMBOLS, this.store, this.table);
    for (let at = 0; at < words.length; at += 5) {
      const hit = this.interpret(text, words.subarray(at, at + 5));
      if (hit) hits.push(hit);
    }
    for (const watched of this.literals) {
      const { value } = watched;
      for (let start = -1; (start = text.indexOf(value, start + 1)) >= 0;)
        if (standsAlone(text, start, start + value.length))
          hits.push({ watched, from: 0, to: value.length, whole: true, start, end: start + value.length, forms: [] });
    }
    return hits;
  }

  private index(): void {
    if (this.indexed === this.seeded) return;
    if (this.table.length < this.seeded * 3) [this.table, this.indexed] = [new Uint32Array(this.seeded * 5), 0];
    indexGrams(this.store, this.seeds.subarray(this.indexed, this.seeded), this.table);
    this.indexed = this.seeded;
  }

  private interpret(text: Buffer, record: Uint32Array): Hit | undefined {
    const [start = 0, end = 0, place = 0, length = 0, mode = 0] = record;
    const pattern = lastAtMost(this.starts, 1, place);
    const watched = this.watched[Math.floor(pattern / SPELLINGS.length)] as Watched;
    const spelling = SPELLINGS[pattern % SPELLINGS.length] as Spelling;
    const { encoding } = spelling;
    const { value } = watched;
    const first = place - (this.starts[pattern] ?? 0);
    const whole = first === 0 && this.store[place + length] === 0;
    const symbolBits = encoding?.bits ?? 8;
    if (!whole && (watched.wholeOnly || length * symbolBits < GRAM * 8)) return undefined;

    const startBits = this.startBits.get(pattern) ?? [];
    if (startBits.length === 0) spell(value, spelling, (_, bit) => startBits.push(bit));
    this.startBits.set(pattern, startBits);
    const from = (startBits[first] ?? 0) >> 3;
    const to = ((startBits[first + length - 1] ?? 0) + symbolBits + 7) >> 3;

    // A value that stands as written is covered with the punctuation at its ends.
    const literal = [start - from, start - from + value.length] as const;
    if (whole && !encoding && literal[0] >= 0 && value.equals(text.subarray(...literal))) {
      if (watched.totalBits < WITNESS_LIMITS.weakBits && !standsAlone(text, ...literal)) return undefined;
      return { watched, from, to, whole, start: literal[0], end: literal[1], forms: [] };
    }
    const met = text.subarray(start, end);
    const forms = [];
    if (met.includes(0)) forms.push("utf-16");
    else if (met.length > (encoding ? length * 1.15 + 3 : to - from)) forms.push("separators");
    if (mode & 2) forms.push("reversed");
    if (mode & 1) forms.push("rot13");
    if (encoding) forms.push(encoding.name);
    const isPlainText = !encoding && (mode & 3) === 0 && met.length < length * 2;
    if (isPlainText && watched.isStock && !(whole && isSpelledAlike(met, value.subarray(from, to)))) return undefined;
    // In the same case, or `DB_PASSWORD=password` would be found in the code `dbPassword = password`.
    if (isPlainText && watched.wholeOnly) {
      const isThere = standsAlone(text, start, end) && lettersOf(met) === lettersOf(value);
      return isThere ? { watched, from, to, whole, start, end, forms } : undefined;
    }
    const plainlyEncoded = encoding && forms.length === 1 && length >= 8;
    if (watched.totalBits < WITNESS_LIMITS.weakBits && !(whole && (plainlyEncoded || length >= 12))) return undefined;
    return { watched, from, to, whole, start, end, forms };
  }
}

/** A line may be wrapped, and a form writes `+` for a space. */
function isSpelledAlike(met: Buffer, value: Buffer): boolean {
  const plain = (bytes: Buffer): string =>
    bytes
      .toString("latin1")
      .replace(/[\r\n]/g, "")
      .replaceAll("+", " ");
  return plain(met) === plain(value);
}

function lettersOf(bytes: Buffer): string {
  return bytes.toString("latin1").replace(/[^a-z\d]/gi, "");
}

function standsAlone(text: Buffer, start: number, end: number): boolean {
  return !SYMBOLS[text[start - 1] ?? 0] && !SYMBOLS[text[end] ?? 0];
}
