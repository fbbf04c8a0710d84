// Peels a message: escapes, runs of Base64, hex or Base32, and compressed members. Each layer goes to the same
// matcher, and knows where its bytes came from.
import { gatherRuns, GRAM, packDigits, unescapeOnce } from "../../../native/binding/match.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import { alignmentStep, BASE64, type Encoding, lastAtMost, WITHIN_BASE64 } from "./encodings.js";
import { Inflater, type Member } from "./inflate.js";

export interface Span {
  readonly start: number;
  readonly end: number;
  readonly forms: readonly string[];
}

export interface Layer {
  readonly bytes: Buffer;
  /** Where a span of these bytes lies in the message, and what was undone on the way. */
  inMessage(span: Span): Span;
  /** Whether more of the message would make these bytes go on. */
  readonly open: boolean;
}

/** Each mark starts with a place in a layer and the same place in its parent. */
function originBy(marks: Uint32Array, width: number): (offset: number) => number {
  return (offset) => {
    const mark = lastAtMost(marks, width, offset);
    return offset + (marks[mark + 1] ?? 0) - (marks[mark] ?? 0);
  };
}

function unescaped(parent: Layer): Layer | undefined {
  const result = unescapeOnce(parent.bytes);
  if (!result) return undefined;
  const { bytes, marks } = result;
  const origin = originBy(marks, 2);
  const inMessage = (span: Span): Span => {
    const [start, end] = [origin(span.start), origin(span.end)];
    const form = parent.bytes.subarray(start, end).includes("\\") ? "json" : "url";
    const forms = end - start === span.end - span.start ? span.forms : [form, ...span.forms];
    return parent.inMessage({ start, end, forms });
  };
  return { bytes, inMessage, open: parent.open };
}

/** Also those that erase or move the cursor. Compressed data would often match a wider pattern, and be searched twice. */
// eslint-disable-next-line no-control-regex
const COLOUR_CODES = /(?:\x1b\(B)?\x1b\[[\d;:?]{0,40}[A-Khlm]/g;

/** A colour code ends in a letter, and so would join the word after it. `grep --color` also puts some inside a word. */
function withoutColours(parent: Layer): Layer | undefined {
  if (!parent.bytes.includes("\x1b[")) return undefined;
  const marks = [0, 0];
  let removed = 0;
  const text = parent.bytes.toString("latin1").replace(COLOUR_CODES, (codes: string, at: number) => {
    if (marks.at(-2) === at - removed) marks.length -= 2;
    marks.push(at - removed, at + codes.length);
    removed += codes.length;
    return "";
  });
  if (removed === 0) return undefined;
  const origin = originBy(Uint32Array.from(marks), 2);
  const inMessage = ({ start, end, forms }: Span): Span =>
    parent.inMessage({ start: origin(start), end: origin(end - 1) + 1, forms });
  return { bytes: Buffer.from(text, "latin1"), inMessage, open: parent.open };
}

/** The digit values of the long runs of one encoding. `marks` has for each line: its place, its origin, its length. */
interface Runs extends Layer {
  readonly encoding: Encoding;
  readonly marks: Uint32Array;
}

function gathered(text: Layer, encoding: Encoding): Runs | undefined {
  const result = gatherRuns(text.bytes, encoding.digits, encoding.shortestRun);
  if (!result) return undefined;
  const { bytes, marks } = result;
  const origin = originBy(marks, 3);
  const inMessage = ({ start, end, forms }: Span): Span =>
    text.inMessage({ start: origin(start), end: origin(end - 1) + 1, forms });
  // What follows may be a line break, or the start of an escape.
  const rest = origin(bytes.length - 1) + 1;
  const open = text.open && /^(\r?\n?|[%\\]\w{0,4})$/.test(text.bytes.toString("latin1", rest, rest + 8));
  return { bytes, inMessage, open, encoding, marks };
}

function decoded(runs: Runs, from: number, to: number): Layer {
  const { name, bits } = runs.encoding;
  const inMessage = ({ start, end, forms }: Span): Span =>
    runs.inMessage({
      start: from + Math.floor((start * 8) / bits),
      end: from + Math.ceil((end * 8) / bits),
      forms: [name, ...forms],
    });
  return {
    bytes: packDigits(runs.bytes.subarray(from, to), bits),
    inMessage,
    open: runs.open && to === runs.bytes.length,
  };
}

/** The last few runs, each from its start. A conversation grows at its end. */
function lastRuns(runs: Runs): Layer[] {
  const { bytes, marks } = runs;
  const layers = [];
  for (
    let mark = marks.length - 3, to = bytes.length;
    mark >= 0 && layers.length < WITNESS_LIMITS.guessesPerMessage;
    mark -= 3
  ) {
    const from = marks[mark] ?? 0;
    if (mark > 0 && from === (marks[mark - 3] ?? 0) + (marks[mark - 1] ?? 0)) continue;
    // Paths and identifiers have few capitals, or nothing else. Base64 of dense data has four in ten.
    const sample = Math.min(to - from, 64);
    let capitals = 0;
    for (let at = from; at < from + sample; at++) if ((bytes[at] ?? 0) < 26) capitals++;
    if (runs.encoding !== BASE64 || (capitals > 0.17 * sample && capitals < 0.8 * sample))
      layers.push(decoded(runs, from, to));
    to = from - 1;
  }
  return layers;
}

/** One pass over one message. */
export class Peeling {
  /** Where a compressed member starts that the message has not finished. */
  openFrom = Infinity;
  readonly inflater = new Inflater();

  constructor(private readonly visit: (text: Layer) => void) {}

  /** Visits the text of a layer with its escapes undone, and returns the layer at each level of that. */
  text(layer: Layer): Layer[] {
    const levels = [layer];
    for (let next; levels.length <= WITNESS_LIMITS.escapeLevels && (next = unescaped(layer));)
      levels.push((layer = next));
    this.visit(layer);
    return levels;
  }

  /** `starts` are the places at which a message begins. */
  all(layer: Layer, starts: readonly number[], depth = 0): void {
    const levels = this.text(layer);
    const uncoloured = withoutColours(levels.at(-1) ?? layer);
    if (uncoloured) this.visit(uncoloured);
    const inflating = depth < WITNESS_LIMITS.compressionLevels;
    if (inflating) {
      for (const start of starts) this.enter(layer, this.inflater.guessed(layer.bytes, start), depth);
      this.marked(levels, depth);
    }
    const base64 = gathered(levels.at(-1) ?? layer, BASE64);
    for (const runs of base64
      ? [base64, ...WITHIN_BASE64.flatMap((encoding) => gathered(base64, encoding) ?? [])]
      : []) {
      // Whatever precedes a value in its run, one of these alignments decodes it.
      for (let skipped = 0; skipped < 8 / alignmentStep(runs.encoding); skipped++) {
        const inner = decoded(runs, skipped, runs.bytes.length);
        this.text(inner);
        if (inflating) this.marked([inner], depth);
      }
      if (depth === 0) for (const run of lastRuns(runs)) this.enter(run, this.inflater.guessed(run.bytes, 0), depth);
    }
  }

  private marked([raw, once]: readonly Layer[], depth: number): void {
    if (raw) this.enter(raw, this.inflater.marked(raw.bytes), depth);
    if (!once) return;
    // What is not escaped was found above.
    const isEscaped = (start: number): boolean =>
      /json|url/.test(once.inMessage({ start, end: start + 3, forms: [] }).forms.at(-1) ?? "");
    this.enter(once, this.inflater.marked(once.bytes, isEscaped), depth);
    if (isEscaped(0)) this.enter(once, this.inflater.guessed(once.bytes, 0), depth);
  }

  private enter(parent: Layer, members: readonly Member[], depth: number): void {
    for (const { form, start, end, content, open } of members) {
      const inMessage = (span: Span): Span => parent.inMessage({ start, end, forms: [form, ...span.forms] });
      if (open && parent.open) this.openFrom = Math.min(this.openFrom, inMessage({ start, end, forms: [] }).start);
      if (content.length >= GRAM) this.all({ bytes: content, inMessage, open: false }, [0], depth + 1);
    }
  }
}
