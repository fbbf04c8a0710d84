// How much each byte of a value tells about it. Only the parts that nobody could guess make a window a witness.
import { publicPlaces } from "./key-structure.js";
import { matchesIn } from "./matches.js";

const URL_PARTS = /^([a-z][\w+.:-]*:\/\/)(?:([^:/@\s]*)(?::(\S*))?@)?([^/?#\s]*)/i;
const PUBLIC_TEXT = [
  /-----[A-Z0-9 ]+-----|^(?:Proc-Type|Version|Comment): .*/gm,
  // Vendors' prefixes, and the header of a JSON web token.
  /^(?:sk-[a-z]+-[a-z]+\d\d-|[a-z]{2,10}[_-](?:[a-z]{1,8}[_-])?(?=[a-zA-Z\d]{16})|A[KS]IA|AIzaSy|ya29\.)/g,
  /\beyJ[\w-]*\.(?=eyJ)/g,
  /T3BlbkFJ|AgEIcHlwaS5vcmc/g,
];
const WORD = /[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])/g;
const TOKEN = /[a-z\d]+/gi;
const WORD_BITS = 2;

export function isWord(letters: string): boolean {
  return /[aeiouy]/i.test(letters) && !/[^aeiouy]{5}/i.test(letters) && !/^[a-f]{7,}$/i.test(letters);
}

/** The password of a URL, as it is written there. */
export function urlPassword(value: string): string | undefined {
  if (!value.includes("@")) return undefined;
  const [, , user, password] = URL_PARTS.exec(value) ?? [];
  return password ?? (user !== undefined && user.length >= 16 ? user : undefined);
}

const lettersIn = (words: readonly RegExpExecArray[]): number => words.reduce((sum, word) => sum + word[0].length, 0);

/** `start` is the token's place in `bits`. */
function weighToken(token: string, bits: Float32Array, start: number): void {
  bits.fill(/^\d+$/.test(token) ? 3.3 : /^[\da-f]+$/i.test(token) ? 4 : 5, start, start + token.length);
  // Random text holds a few letters that look like a word, but seldom consists of them.
  const enough = token.length * 0.7;
  const candidates = matchesIn(token, WORD);
  const words = lettersIn(candidates) >= enough ? candidates.filter((word) => isWord(word[0])) : [];
  if (lettersIn(words) >= enough)
    for (const word of words) bits.fill(WORD_BITS, start + word.index, start + word.index + word[0].length);
  // Repeats and counting, as in 00000 or abcde.
  for (let at = 1, run = 0; at < token.length; at++) {
    const step = token.charCodeAt(at) - token.charCodeAt(at - 1);
    run = step === 0 || step === 1 ? run + 1 : 0;
    if (run >= 4) bits.fill(0.25, start + at - 3, start + at + 1);
  }
}

/** An estimate in bits for each byte. `value` has one character a byte. */
export function strength(value: string): Float32Array {
  const bits = new Float32Array(value.length);
  for (const token of matchesIn(value, TOKEN)) weighToken(token[0], bits, token.index);
  for (const pattern of PUBLIC_TEXT)
    for (const text of matchesIn(value, pattern)) bits.fill(0, text.index, text.index + text[0].length);
  if (value.includes("://")) discountUrl(value, bits);
  if (value.includes("PRIVATE KEY")) for (const place of publicPlaces(value)) bits[place] = 0;
  return bits;
}

function discountUrl(value: string, bits: Float32Array): void {
  const [address, scheme = "", user = "", password, host = ""] = URL_PARTS.exec(value) ?? [];
  if (address === undefined) return;
  bits.fill(0, 0, scheme.length + (password === undefined && urlPassword(value) ? 0 : user.length));
  bits.fill(0, address.length - host.length, address.length);
  for (let at = address.length; at < bits.length; at++) if (bits[at] === WORD_BITS) bits[at] = 0;
}

export function sum(bits: Float32Array, from = 0, to = bits.length): number {
  let total = 0;
  for (let at = from; at < to; at++) total += bits[at] ?? 0;
  return total;
}

/** Too common in ordinary text to be watched on its own. */
export function isPlainWord(value: string): boolean {
  return value.length < 6 || /^(?:[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|\d{1,7})$/.test(value);
}
