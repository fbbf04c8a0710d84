// Takes the secrets out of an agent's settings, with the masks and canaries that the workspace's hidden files get.
import { pathText, type RawPath } from "../../../../../native/binding/raw-path.js";
import { literalSecrets } from "../../../files/masking/any-file.js";
import { type Choice, inSettings } from "../../../files/masking/choose.js";
import { watchSecrets } from "../../../files/masking/decoy.js";
import { jsonFields } from "../../../files/masking/formats/json.js";
import { maskText } from "../../../files/masking/mask.js";
import type { Witness } from "../../../secrets/witness.js";
import { CellwardError } from "../../../../protocol/errors.js";
import { visible } from "../../../../protocol/visible.js";
import { isAt, type Key, mapTexts, type Table } from "./documents.js";

/**
 * A value that is a secret is removed, so that a program finds it unset. One within a longer text becomes a canary.
 * Also gives the keys that held secrets.
 */
export function settingsWithoutSecrets(
  witness: Witness,
  name: RawPath,
  document: Table,
  rules: readonly Key[],
): { document: Table; keys: string[] } {
  let count = 0;
  const plant = (): string => witness.plant(`${pathText(name)}#${++count}`);
  const text = Buffer.from(JSON.stringify(document)).toString("latin1");
  const choice: Choice = (field, previous) =>
    field.kind === "key" || isAt(rules, field.keys) ? literalSecrets(field.value) : inSettings(field, previous);
  const mask = maskText(text, { format: jsonFields, choice }, plant);
  if (!mask) throw new CellwardError("limit", visible(`${pathText(name)} is too complex to take its secrets out`));
  if (mask.fields.length === 0) return { document, keys: [] };
  const content = Buffer.from(mask.shown, "latin1");
  watchSecrets(witness, name, { content, mask: { ...mask, masking: { format: jsonFields, choice: inSettings } } });
  const standIns = new Set(mask.fields.flatMap((field) => field.standIns));
  return {
    document: mapTexts(JSON.parse(content.toString()) as Table, (value) => (standIns.has(value) ? undefined : value)),
    keys: mask.fields.map((field) => field.name),
  };
}
