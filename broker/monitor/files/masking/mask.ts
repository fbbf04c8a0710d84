// Replaces the secret values in a text with stand-ins, and restores them after a cell has edited the text. All other
// bytes are preserved.
import { MASK_LIMITS } from "../../../protocol/limits.js";
import type { Choice } from "./choose.js";
import { plainField, type Field, type Format } from "./formats/field.js";
import { withPairNames } from "./pairs.js";

export interface Masking {
  readonly format: Format;
  readonly choice: Choice;
}

/** A field of the real text that holds secrets. */
export interface MaskedField {
  /** Its keys joined with dots, or "" for a comment or a key. */
  readonly name: string;
  /** Its source text in the real file, including any quotes. */
  readonly written: string;
  /** What stands in its place in the masked text. */
  readonly shown: string;
  readonly value: string;
  readonly secrets: readonly string[];
  /** One for each secret. */
  readonly standIns: readonly string[];
  readonly isWholeFile?: boolean;
}

/** A masked text. All strings are Latin-1, one character for each byte. */
export interface Mask {
  readonly masking: Masking;
  readonly shown: string;
  readonly fields: readonly MaskedField[];
}

const BYTE_ORDER_MARK = "\xef\xbb\xbf";
/** A stand-in is 32 letters and digits. */
const POSSIBLE_STAND_IN = /(?=([A-Za-z\d]{32}))/g;

const nameOf = ({ keys }: Field): string => keys.join(".");

/** Undefined if the text is not in its format. A NUL byte means that it is binary, or in UTF-16. */
export function parseFields(text: string, format: Format): Field[] | undefined {
  if (text.includes("\0")) return undefined;
  const skipped = text.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length : 0;
  try {
    const fields = format(text.slice(skipped));
    if (skipped === 0) return fields;
    return fields.map((field) => ({ ...field, start: field.start + skipped, end: field.end + skipped }));
  } catch {
    return undefined;
  }
}

/** The parts must be in order and must not overlap. */
export function replaceParts(text: string, parts: readonly { start: number; end: number; by: string }[]): string {
  let result = "";
  let at = 0;
  for (const { start, end, by } of parts) {
    result += text.slice(at, start) + by;
    at = end;
  }
  return result + text.slice(at);
}

/**
 * The source text for a field's new value. Keeps the field's quotes if possible, and otherwise uses a JSON string,
 * which is also valid in YAML and TOML.
 */
function rewritten(field: Field, written: string, value: string): string {
  const quote = written.slice(0, (written.length - field.value.length) / 2);
  const isVerbatim = !field.isLiteral && written === quote + field.value + quote;
  return isVerbatim ? quote + value + quote : JSON.stringify(value);
}

/** Gives the fields other values. They must be in order. */
export function withValues(text: string, changes: readonly { field: Field; value: string }[]): string {
  const parts = changes
    .filter(({ field, value }) => value !== field.value)
    .map(({ field, value }) => ({ ...field, by: rewritten(field, text.slice(field.start, field.end), value) }));
  return replaceParts(text, parts);
}

/**
 * Masks `text`. `standInFor` receives a field's name, and must give a different stand-in at each call.
 * Returns undefined if the text does not parse or has too many secrets.
 */
export function maskText(text: string, masking: Masking, standInFor: (label: string) => string): Mask | undefined {
  const parsed = parseFields(text, masking.format);
  if (!parsed) return undefined;
  const fields: MaskedField[] = [];
  const parts = [];
  let previous: Field | undefined;
  let count = 0;
  for (const field of withPairNames(parsed)) {
    const spans = masking.choice(field, previous).filter(([start, end]) => end > start);
    if (field.kind === "value") previous = field;
    if (spans.length === 0) continue;
    if ((count += spans.length) > MASK_LIMITS.secrets) return undefined;
    const { start, end, value } = field;
    const name = nameOf(field);
    const replacements = spans.map(([from, to]) => ({ start: from, end: to, by: standInFor(name) }));
    const written = text.slice(start, end);
    const secrets = spans.map((span) => value.slice(span[0], span[1]));
    const shown = rewritten(field, written, replaceParts(value, replacements));
    fields.push({ name, written, shown, value, secrets, standIns: replacements.map(({ by }) => by) });
    parts.push({ start, end, by: shown });
  }
  return { masking, shown: replaceParts(text, parts), fields };
}

/**
 * For a file that is hidden whole. One line stands in for all of it, and a cell may add lines before and after that.
 */
export function maskWhole(text: string, standIn: string): Mask {
  const shown = `# Cellward hides this file. Canary: ${standIn}\n`;
  const format: Format = (edited) =>
    edited.includes(shown) ? [plainField("value", edited.indexOf(shown), shown)] : [];
  const field = {
    name: "",
    written: text,
    shown,
    value: text,
    secrets: [text],
    standIns: [standIn],
    isWholeFile: true,
  };
  return { masking: { format, choice: () => [] }, shown, fields: [field] };
}

export function standInsOf(text: string, isStandIn: (word: string) => boolean): string[] {
  return Array.from(text.matchAll(POSSIBLE_STAND_IN), ([, word = ""]) => word).filter(isStandIn);
}

export interface Unmasked {
  readonly text: string;
  /** The fields whose real values were restored in `text`, once for each occurrence. */
  readonly kept: readonly MaskedField[];
}

/**
 * Restores the real values in an edited copy of `mask.shown`. A secret is restored only where the field's keys and the
 * rest of its value are unchanged, so an edit cannot redirect it to another host or setting. Any other stand-in is left
 * in the text, for the caller to refuse.
 */
export function unmaskText(mask: Mask, edited: string): Unmasked {
  const byStandIn = new Map(mask.fields.flatMap((field) => field.standIns.map((standIn) => [standIn, field] as const)));
  const placeOf = (field: Field): string => JSON.stringify([field.kind, field.keys, field.value]);
  const originals = new Map<string, MaskedField>();
  for (const field of parseFields(mask.shown, mask.masking.format) ?? []) {
    const original = byStandIn.get(standInsOf(field.value, (word) => byStandIn.has(word))[0] ?? "");
    // A stand-in can change where its field ends, and restoring that field would then drop the text beside it.
    if (original?.shown === mask.shown.slice(field.start, field.end)) originals.set(placeOf(field), original);
  }

  const kept: MaskedField[] = [];
  const parts = [];
  for (const field of parseFields(edited, mask.masking.format) ?? []) {
    const original = originals.get(placeOf(field));
    if (!original) continue;
    kept.push(original);
    parts.push({ start: field.start, end: field.end, by: original.written });
  }
  return { text: replaceParts(edited, parts), kept };
}
