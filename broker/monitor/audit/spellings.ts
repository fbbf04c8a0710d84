// The ways in which a value can be spelled. Each is reduced to its letters and digits in one case ("symbols"), so that
// case, separators and the zero bytes of UTF-16 make no difference.
import { ENCODINGS, isAlphanumeric } from "./encodings.js";

/** The bit in which a letter's symbol differs from that of its ROT13. Keys leave it out. */
export const ROT13 = 0x40;
export const LETTER = 0x20;

/** For each byte. Zero if it is no letter or digit. */
export const SYMBOLS = Uint8Array.from({ length: 256 }, (_, byte) => {
  if (!isAlphanumeric(byte)) return 0;
  const letter = (byte | 0x20) - 0x61;
  return letter < 0 ? byte - 0x20 : LETTER | (letter % 13) | (letter < 13 ? 0 : ROT13);
});

/** A value as it is, or in an encoding whose first whole digit starts after `skipBits`. */
export interface Form {
  /** In one digit. */
  readonly bits: number;
  readonly skipBits: number;
  /** For each digit. */
  readonly symbols: Uint8Array;
}

/** The first is the value as it is. */
export const FORMS: readonly Form[] = [
  { bits: 8, skipBits: 0, symbols: SYMBOLS },
  ...ENCODINGS.flatMap(({ bits, stepBits, alphabet }) => {
    const symbols = Uint8Array.from(alphabet, (digit) => SYMBOLS[digit] ?? 0);
    return Array.from({ length: bits / stepBits }, (_, step) => ({ bits, skipBits: step * stepBits, symbols }));
  }),
];

/**
 * Writes the symbols of the first `length` bytes, and returns their number. `into` needs room for two a byte. `starts`
 * gets the bit of the value at which each symbol starts.
 */
export function spell(bytes: Uint8Array, length: number, form: Form, into: Uint8Array, starts?: Uint32Array): number {
  const { bits, symbols } = form;
  const mask = (1 << bits) - 1;
  let count = 0;
  for (let at = 0, word = 0, held = -form.skipBits; at < length; at++) {
    word = ((word & 0xff) << 8) | (bytes[at] as number);
    for (held += 8; held >= bits; held -= bits) {
      const symbol = symbols[(word >> (held - bits)) & mask] as number;
      if (symbol === 0) continue;
      if (starts) starts[count] = (at + 1) * 8 - held;
      into[count++] = symbol;
    }
  }
  return count;
}
