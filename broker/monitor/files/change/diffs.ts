// The diffs of one question. Computing them blocks the monitor, and a person has to read them, so they share one budget.
import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import { LIMITS } from "../../../protocol/limits.js";

/** With more edits than this, a diff is slow and hard to read, so the old and new lines are shown whole. */
const DIFF_EDITS = 2000;
const CONTEXT_LINES = 3;
const LINE_FEED = 0x0a;
/** A shorter run of equal lines is shown as it is. */
const FOLDED_LINES = 4;
const LONG_BLANK = /[ \t]{80,}/g;

export class Diffs {
  #comparedLeft: number = LIMITS.comparedBytes;
  #charactersLeft: number = LIMITS.diffCharacters;
  #linesLeft: number = LIMITS.diffLines;
  readonly #deadline = performance.now() + LIMITS.diffMs;

  /** All of a file's change, or undefined if it does not fit: a part could pass for the whole. */
  of(name: string, before: Uint8Array | undefined, after: Uint8Array): string | undefined {
    const { skipped, parts } = withoutCommonEnds(before ?? new Uint8Array(), after);
    if ((this.#comparedLeft -= parts[0].length + parts[1].length) < 0) return undefined;
    const [old = "", next = ""] = parts.map(parts.every((part) => isUtf8(part)) ? asText : withBytesSpelledOut);
    const lines = [`--- ${before ? name : "/dev/null"}`, `+++ ${name}`, ...fold(this.#compare(old, next, skipped))];
    const text = lines.join("\n");
    this.#linesLeft -= lines.length;
    this.#charactersLeft -= text.length;
    return this.#linesLeft < 0 || this.#charactersLeft < 0 ? undefined : text;
  }

  #compare(old: string, next: string, skipped: number): string[] {
    // Loaded only when somebody is asked.
    const { structuredPatch } = createRequire(import.meta.url)("diff") as typeof import("diff");
    const timeout = Math.max(this.#deadline - performance.now(), 1);
    const options = { context: CONTEXT_LINES, maxEditLength: DIFF_EDITS, timeout };
    const hunks = structuredPatch("", "", old, next, undefined, undefined, options)?.hunks;
    if (!hunks) return [`@@ replaced, from line ${skipped + 1} @@`].concat(signed("-", old), signed("+", next));
    return hunks.flatMap((hunk) => [
      `@@ -${skipped + hunk.oldStart},${hunk.oldLines} +${skipped + hunk.newStart},${hunk.newLines} @@`,
      ...hunk.lines,
    ]);
  }
}

/** Splits `items`, in order, into groups that each fit one question. An item that fits none is a group of its own. */
export function groupsThatFit<Item>(items: readonly Item[], fits: (group: readonly Item[]) => boolean): Item[][] {
  if (items.length <= 1 || fits(items)) return items.length === 0 ? [] : [[...items]];
  const middle = Math.ceil(items.length / 2);
  const [first = [], second = []] = [items.slice(0, middle), items.slice(middle)].map((half) =>
    groupsThatFit(half, fits),
  );
  const [last = [], [next = [], ...rest]] = [first.at(-1), second];
  const joined = [...last, ...next];
  return joined.length < items.length && fits(joined)
    ? [...first.slice(0, -1), joined, ...rest]
    : [...first, ...second];
}

function asText(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString();
}

/** Decoding would turn every invalid byte into the same character, and hide a change from one to another. */
function withBytesSpelledOut(bytes: Uint8Array): string {
  const spell = (byte: string): string => `\\x${byte.charCodeAt(0).toString(16)}`;
  return Buffer.from(bytes)
    .toString("latin1")
    .replace(/[\\\x80-\xff]/g, spell);
}

function signed(sign: string, text: string): string[] {
  const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
  return lines.map((line) => sign + line);
}

/** Shortens padding, which could push a change out of sight. No line of a file can pose as a marker: it has a sign. */
function fold(lines: readonly string[]): string[] {
  const folded: string[] = [];
  const keyOf = (line = ""): string => (/^.\s*$/s.test(line) ? line.charAt(0) : line);
  for (let start = 0, end = 0; start < lines.length; start = end) {
    const key = keyOf(lines[start]);
    while (end < lines.length && keyOf(lines[end]) === key) end++;
    const isFolded = end - start >= FOLDED_LINES;
    for (const line of lines.slice(start, isFolded ? start + 1 : end))
      folded.push(line.replace(LONG_BLANK, (blanks) => ` [${blanks.length} blanks] `));
    if (isFolded) folded.push(`@@ ${end - start - 1} more ${key.length === 1 ? "blank lines" : "of that line"} @@`);
  }
  return folded;
}

/** Removes the lines that both start and end with, apart from the diff's context lines. */
function withoutCommonEnds(a: Uint8Array, b: Uint8Array): { skipped: number; parts: [Uint8Array, Uint8Array] } {
  const shortest = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < shortest && a[start] === b[start]) start++;
  while (end < shortest - start && a[a.length - 1 - end] === b[b.length - 1 - end]) end++;
  for (let feeds = 0; start > 0; start--) if (a[start - 1] === LINE_FEED && feeds++ === CONTEXT_LINES) break;
  for (let feeds = 0; end > 0 && feeds <= CONTEXT_LINES; end--) if (a[a.length - end] === LINE_FEED) feeds++;
  const parts: [Uint8Array, Uint8Array] = [a.subarray(start, a.length - end), b.subarray(start, b.length - end)];
  return { skipped: linesIn(a.subarray(0, start)), parts };
}

function linesIn(bytes: Uint8Array): number {
  let lines = 0;
  for (let at = 0; at < bytes.length; at++) if (bytes[at] === LINE_FEED) lines++;
  return lines;
}
