// A command that reads a lent file may print any of it. So all that the decoy replaces is watched, also the values that
// are too weak to be watched for a file that no cell can read.
import { isStockPassword } from "../../../../policy/secrets/stock-values.js";
import { isPlainWord, urlPassword } from "../../../../policy/secrets/strength.js";
import { MASK_LIMITS } from "../../../protocol/limits.js";
import { maskText, type Mask, type MaskedField } from "./mask.js";
import { hasSecretName, mentionsSecrets } from "./secret-values.js";

const SHORTEST_ALONE = 6;

/** Whether the secret can be taken out wherever it stands, without spoiling other text. */
function isTelling(secret: string, { name, value }: MaskedField, mask: Mask): boolean {
  if (secret.length < SHORTEST_ALONE || isStockPassword(secret)) return false;
  const isPassword = name === "" || hasSecretName(name) || secret === urlPassword(value);
  return (isPassword || !isPlainWord(secret)) && !mask.shown.includes(secret);
}

/** The texts that give a field's secrets away. Each counts only whole. */
export function revealingTexts(field: MaskedField, mask: Mask): string[] {
  const { name, value, written, secrets, isWholeFile } = field;
  if (isWholeFile) {
    const lines = value.split("\n", MASK_LIMITS.secrets).map((line) => line.trim());
    return lines.filter((line) => !line.startsWith("-----") && isTelling(line, field, mask));
  }
  // Most comments that a decoy replaces are harmless sentences, which the project's docs have too.
  if (name === "" && /\s/.test(value) && !mentionsSecrets(value) && !/=|login/i.test(value)) return [];
  // Some loaders end a value at its first #.
  const alone = secrets.flatMap((secret) => [secret, secret.replace(/\s*#.*/s, "")]);
  const key = name.split(".").at(-1);
  const inPlace = secrets[0] !== value ? [value] : key ? [`${key}=${value}`, `${key}=${written}`] : [];
  const telling = alone.filter((secret) => isTelling(secret, field, mask));
  const texts = [...telling, ...(secrets.every((secret) => telling.includes(secret)) ? [] : inPlace)];
  return [...new Set([...texts, ...texts.flatMap(inLatin1)])];
}

/** The detector reads JSON's `\u00e4` as one byte, where the file has two. */
function inLatin1(utf8: string): string[] {
  const text = Buffer.from(utf8, "latin1").toString();
  return /[\u0100-\uffff]/.test(text) ? [] : [text];
}

/** What a client may send of a field when it logs in. A URL's password goes without its escapes. */
export function loginTexts(field: MaskedField): string[] {
  const texts = [field.value, ...field.secrets, urlPassword(field.value) ?? ""].filter(Boolean);
  const unescaped = (text: string): string =>
    text.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return [...new Set([...texts, ...texts.map(unescaped)])];
}

/** Puts the stand-ins of `mask` into an edited copy of the real text, wherever a field is as it was. */
export function withStandIns(mask: Mask, edited: string): string {
  const [first] = mask.fields;
  if (first?.isWholeFile) return first.value ? edited.replace(first.value, () => first.shown) : edited;
  const unchanged = new Map<string, MaskedField[]>();
  for (const field of mask.fields) {
    const key = `${field.name}\0${field.value}`;
    unchanged.set(key, [...(unchanged.get(key) ?? []), field]);
  }
  const standIns: string[] = [];
  const choice: Mask["masking"]["choice"] = (field, previous) => {
    const original = unchanged.get(`${field.keys.join(".")}\0${field.value}`)?.shift();
    const spans = original ? mask.masking.choice(field, previous).filter(([start, end]) => end > start) : [];
    if (spans.length !== original?.standIns.length) return [];
    standIns.push(...original.standIns);
    return spans;
  };
  return maskText(edited, { ...mask.masking, choice }, () => standIns.shift() ?? "")?.shown ?? edited;
}

/** Whether the next decoy would show a secret that this one replaces. */
export function showsSecretOf(mask: Mask, next: Mask): boolean {
  return mask.fields.some((field) =>
    field.secrets.some((secret) => next.shown.includes(secret) && isTelling(secret, field, mask)),
  );
}
