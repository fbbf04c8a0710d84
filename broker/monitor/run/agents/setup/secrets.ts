// Takes the secrets out of a set-up, with the masks and canaries that the workspace's hidden files get.
import { baseName, pathText, type RawPath } from "../../../../../native/binding/raw-path.js";
import type { HideRule } from "../../../../../policy/model/files.js";
import { keyShapes } from "../../../../../policy/secrets/key-shapes.js";
import { type Choice, inSettings } from "../../../files/masking/choose.js";
import { holdsSecrets, makeDecoy, watchSecrets } from "../../../files/masking/decoy.js";
import type { Span } from "../../../files/masking/formats/field.js";
import { jsonFields } from "../../../files/masking/formats/json.js";
import { maskText } from "../../../files/masking/mask.js";
import { looksLikeToken, secretSpans } from "../../../files/masking/secret-values.js";
import type { Witness } from "../../../secrets/witness.js";
import { CellwardError } from "../../../../protocol/errors.js";
import { visible } from "../../../../protocol/visible.js";
import { isAt, type Key, mapTexts, type Table } from "./documents.js";

/** Where a skill or a plugin keeps the key that it asks its user for. */
const OWN_SETTINGS = /^\.?(?:[\w.-]*[._-])?(?:config|settings|auth|keys?|local)\.(?:jsonc?|ya?ml|toml|ini|cfg|conf)$/i;
/** Lines with a name that is given a long literal. Only they are searched, since a set-up has megabytes of code. */
const SUSPECT =
  /(?:key|token|secret|passw|bearer|credential|auth)[\w"' \t]{0,32}[=: ]["' \t]{0,4}[\w+/~.-]{16}|:\/\/[^\s/@:]+:[^\s/@]+@/i;
const LITERAL = /^[\w+/~.-]+=*$/;

/** In a script or a rule, a secret is a literal that has a vendor's shape, or is named as a secret and looks random. */
function literalSecrets(text: string): Span[] {
  const isSecret = (value: string): boolean => LITERAL.test(value) && /\d/.test(value) && looksLikeToken(value);
  return secretSpans(text, false).filter((span) => isSecret(text.slice(...span)));
}

function maskLiterals(witness: Witness, name: RawPath, text: string): string {
  const hasShape = keyShapes(text).size > 0;
  if (!hasShape && !SUSPECT.test(text)) return text;
  let count = 0;
  return text.replace(/.+/g, (line) => {
    if (!SUSPECT.test(line) && !(hasShape && keyShapes(line).size > 0)) return line;
    let masked = line;
    for (const span of literalSecrets(line)) {
      const value = line.slice(...span);
      const label = `${pathText(name)}#${++count}`;
      witness.watch({ kind: "secret", name: label, value });
      masked = masked.replaceAll(value, witness.plant(label));
    }
    return masked;
  });
}

/** Gives `content` itself if it holds no secret. `hide` is the rule that would hide the file in a workspace. */
export function withoutSecrets(witness: Witness, name: RawPath, hide: HideRule | undefined, content: Buffer): Buffer {
  const text = content.toString("latin1");
  const byName = hide ?? (OWN_SETTINGS.test(baseName(name)) ? ({ onlyIf: "secret-value" } as const) : undefined);
  const isHidden = byName && (!byName.onlyIf || holdsSecrets(name, byName.onlyIf, content));
  if (isHidden || (text.includes("PRIVATE KEY-----") && keyShapes(text).has("private key"))) {
    const decoy = makeDecoy((label) => witness.plant(label), name, isHidden ? byName.onlyIf : "private-key", content);
    watchSecrets(witness, name, decoy);
    return Buffer.from(decoy.content);
  }
  const masked = text.includes("\0") ? text : maskLiterals(witness, name, text);
  return masked === text ? content : Buffer.from(masked, "latin1");
}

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
