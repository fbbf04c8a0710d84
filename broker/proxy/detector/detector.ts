// Finds watched values in bytes, in every form. It knows no policy and no run.
import { reuseResults } from "../../../native/binding/match.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import type { Source } from "../../protocol/proxy/witness.js";
import { type Layer, Peeling } from "./layers.js";
import { type Hit, Patterns } from "./patterns.js";
import { Pieces } from "./pieces.js";
import { isPlainWord, sum, urlPassword } from "../../../policy/secrets/strength.js";

export interface Match {
  readonly source: Source;
  /** `exact`, or what was done to the value, outermost first: `hex`, `base64(gzip)`. */
  readonly form: string;
  /** Only a part of the value is there. */
  readonly partial: boolean;
  /** In bytes. A compressed member counts whole. */
  readonly start: number;
  readonly end: number;
}

export interface Scan {
  /** In the order of their starts. */
  readonly findings: readonly Match[];
  /** Parts that are too small to be findings so far. */
  readonly fragments: readonly Pick<Match, "start" | "end">[];
  /** Where a compressed member starts that is not finished, else Infinity. */
  readonly openFrom: number;
  /** Compressed data was left unread. */
  readonly exhausted: boolean;
}

export interface Sought extends Source {
  readonly value: string | Uint8Array;
  readonly wholeOnly?: boolean;
}

export function asBuffer(data: Uint8Array | string): Buffer {
  return typeof data === "string" ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.length);
}

/** One finding for each place, though several layers may see it. The fullest and plainest names the form. */
function merged(findings: Match[]): Match[] {
  const kept: Match[] = [];
  const latest = new Map<Source, number>();
  for (const finding of findings.sort((a, b) => a.start - b.start)) {
    const index = latest.get(finding.source) ?? -1;
    const other = kept[index];
    if (other && finding.start < other.end) {
      const order = Number(finding.partial) - Number(other.partial) || finding.form.length - other.form.length;
      kept[index] = { ...(order < 0 ? finding : other), start: other.start, end: Math.max(other.end, finding.end) };
    } else latest.set(finding.source, kept.push(finding) - 1);
  }
  return kept;
}

/**
 * Whether a hit tells no more than `value` does. It goes by content, since one password may stand in several watched
 * URLs. A hit on such a URL can take in a few characters around the password, such as the user's name.
 */
function isWithin({ watched, from, to, whole }: Hit, value: string): boolean {
  const part = watched.value.toString("latin1", from, to);
  if (value.includes(part)) return true;
  const at = whole ? -1 : part.indexOf(value);
  if (at < 0) return false;
  return (
    sum(watched.bits, from, from + at) + sum(watched.bits, from + at + value.length, to) < WITNESS_LIMITS.pieceBits
  );
}

export class Detector {
  private readonly values = new Set<string>();
  /** Indexed at the next scan, so that watching costs nearly nothing. */
  private readonly waiting: [Source, string, boolean][] = [];
  private readonly patterns = new Patterns();

  /** With `decodes` false it finds one encoding but not two, and nothing compressed. */
  constructor(private readonly decodes = true) {}

  get isEmpty(): boolean {
    return this.values.size === 0;
  }

  get size(): number {
    return this.values.size;
  }

  /** A value that is already watched keeps its first name. */
  watch({ kind, name, value, wholeOnly = false }: Sought): void {
    const text = asBuffer(value).toString("latin1", 0, WITNESS_LIMITS.valueBytes);
    if (text === "" || this.values.has(text)) return;
    this.values.add(text);
    this.waiting.push([{ kind, name }, text, wholeOnly]);
  }

  find(data: Uint8Array | string): readonly Match[] {
    return this.scan(asBuffer(data), new Pieces()).findings;
  }

  /** Searches every string, key and number. `pointer` is a JSON Pointer. */
  findInJson(value: unknown): (Match & { readonly pointer: string })[] {
    const found: (Match & { pointer: string })[] = [];
    const pieces = new Pieces();
    const search = (text: string, pointer: string): void => {
      for (const finding of this.scan(asBuffer(text), pieces).findings) found.push({ ...finding, pointer });
    };
    const queue: [unknown, string][] = [[value, ""]];
    for (const [item, pointer] of queue) {
      if (typeof item === "string" || typeof item === "number") search(String(item), pointer);
      if (typeof item !== "object" || item === null) continue;
      for (const [key, child] of Object.entries(item)) {
        const inner = `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
        if (!Array.isArray(item)) search(key, inner);
        queue.push([child, inner]);
      }
    }
    return found;
  }

  /**
   * The bytes before `fresh` were scanned before, and are there so that a match can go on from them. The values in
   * `served` may go where these bytes are going.
   */
  scan(bytes: Buffer, pieces: Pieces, fresh = 0, served: readonly string[] = []): Scan {
    // No layer outlives its scan: hits and findings hold only places.
    reuseResults();
    for (const waiting of this.waiting.splice(0)) this.index(...waiting);
    const hits: Hit[] = [];
    const peeling = new Peeling((layer) => {
      for (const hit of this.patterns.find(layer.bytes)) hits.push({ ...hit, ...layer.inMessage(hit) });
    });
    const message: Layer = { bytes, inMessage: (span) => span, open: true };
    if (!this.isEmpty && this.decodes) peeling.all(message, fresh === 0 ? [0] : [0, fresh]);
    else if (!this.isEmpty) peeling.text(message);

    const [findings, fragments]: [Match[], Hit[]] = [[], []];
    for (const hit of hits.sort((a, b) => a.start - b.start)) {
      const { watched, whole, start, end, forms } = hit;
      if (end <= fresh || served.some((value) => isWithin(hit, value))) continue;
      const bits = sum(watched.bits, hit.from, hit.to);
      const assembled = !whole && pieces.completes(hit, start - fresh);
      if (whole || assembled || bits >= WITNESS_LIMITS.windowBits) {
        const form = forms.length === 0 ? "exact" : forms.join("(") + ")".repeat(forms.length - 1);
        findings.push({ source: watched.source, form, partial: !whole, start, end });
      } else if (bits > 0) fragments.push(hit);
    }
    return { findings: merged(findings), fragments, openFrom: peeling.openFrom, exhausted: peeling.inflater.exhausted };
  }

  private index(source: Source, text: string, wholeOnly: boolean): void {
    const password = urlPassword(text);
    // A password such as "postgres" is met everywhere. It counts only with the rest of its URL.
    const parts = password === undefined || isPlainWord(password) ? [text] : [text, password];
    for (const part of parts) {
      const bytes = Buffer.from(part, "latin1");
      this.patterns.add(source, bytes, wholeOnly);
      // A text is matched with its escapes undone, so a value that looks as if it had some is added that way too.
      if (/[%\\]/.test(part))
        new Peeling(
          (layer) => layer.bytes === bytes || this.patterns.add(source, Buffer.from(layer.bytes), wholeOnly),
        ).text({
          bytes,
          inMessage: (span) => span,
          open: false,
        });
    }
  }
}
