// Builds the decoy that a cell sees in place of a file with secrets. It is either the same text with a canary in place
// of each secret, or a single line that replaces the whole file.
import { baseName, pathText, type RawPath } from "../../../../native/binding/raw-path.js";
import { originalName } from "../../../../policy/decide/copies.js";
import type { HideCondition } from "../../../../policy/model/files.js";
import type { Witness } from "../../secrets/witness.js";
import { inDotenv, inGitConfig, inSecretsFile, inSettings, inVariables } from "./choose.js";
import { inSource } from "./choose-in-source.js";
import type { Format } from "./formats/field.js";
import { hclFields } from "./formats/hcl.js";
import { jsonFields } from "./formats/json.js";
import { dotenvFields, gitConfigFields, iniFields } from "./formats/lines.js";
import { sourceFields } from "./formats/source.js";
import { tomlFields } from "./formats/toml.js";
import { xmlFields } from "./formats/xml.js";
import { yamlFields } from "./formats/yaml.js";
import { maskText, maskWhole, type Mask, type Masking } from "./mask.js";
import {
  isWorthWatching,
  mentionsSecrets,
  BINARY_PRIVATE_KEY,
  PRIVATE_KEY_START,
  secretsIn,
  secretSpans,
} from "./secret-values.js";

export interface Decoy {
  readonly content: Uint8Array;
  readonly mask: Mask;
}

/** Creates a canary. The same name always gives the same canary. */
type MakeCanary = (name: string) => string;

export const GIT_CONFIG: Masking = { format: gitConfigFields, choice: inGitConfig };
const GIT_CONFIG_NAME = /\.(?:git|bare)\/(?:.*\/)?config(?:\.worktree)?$|\/\.(?:git|lfs)config$|\/\.gitmodules$/i;
const DOTENV_NAME = /^\.env(?:$|[._\d-])|\.env$|^\.dev\.vars|^\.flaskenv$|^\.envrc\.|^env\.l|^\.renviron$/i;
const SOURCE_NAME = /\.(?:py|[cm]?js|ts|php|rb|ps1|swift|kt|dart|lua)$/i;
const FORMATS: readonly (readonly [RegExp, Format])[] = [
  [/\.jsonc?$|\.code-workspace$/i, jsonFields],
  [/\.ya?ml$|\/\.bundle\/config$|\/\.(?:conda|gem)rc$/i, yamlFields],
  [/\.toml$/i, tomlFields],
  [/\.(?:tfvars|tfbackend|hcl)$/i, hclFields],
  [/\.xml$|\.plist$|\/(?:nuget|web|app|connectionStrings)\.config$/i, xmlFields],
];

/** How to mask a file, chosen by its name. Undefined for a file that is hidden whole. */
function maskingOf(copy: RawPath, onlyIf: HideCondition | undefined): Masking | undefined {
  const name = originalName(baseName(copy));
  const path = copy.slice(0, -baseName(copy).length) + name;
  const format = FORMATS.find(([pattern]) => pattern.test(path))?.[1];
  if (onlyIf === "any-value") return { format: format ?? dotenvFields, choice: inSecretsFile };
  if (onlyIf === "secret-value" && SOURCE_NAME.test(name)) return { format: sourceFields, choice: inSource };
  if (onlyIf === "secret-value" && format === hclFields) return { format, choice: inVariables };
  if (onlyIf === "secret-value")
    return GIT_CONFIG_NAME.test(path) ? GIT_CONFIG : { format: format ?? iniFields, choice: inSettings };
  if (onlyIf || !DOTENV_NAME.test(name)) return undefined;
  return format ? { format, choice: inSecretsFile } : { format: dotenvFields, choice: inDotenv };
}

const textOf = ({ buffer, byteOffset, length }: Uint8Array): string =>
  Buffer.from(buffer, byteOffset, length).toString("latin1");
const decoyOf = (mask: Mask): Decoy => ({ content: Buffer.from(mask.shown, "latin1"), mask });
/** Removes NUL bytes, so that UTF-16 text can be searched like any other. */
const searchable = (text: string): string => text.replaceAll("\0", "");

/**
 * Fails closed: false only if the file is known to contain nothing that `onlyIf` looks for. `path` is the name that
 * matched the hide rule.
 */
export function holdsSecrets(path: RawPath, onlyIf: HideCondition, content: Uint8Array): boolean {
  const bytes = textOf(content);
  const masking = maskingOf(path, onlyIf);
  const mask = masking && maskText(bytes, masking, () => "");
  if (mask) return mask.fields.length > 0;
  const text = searchable(bytes);
  if (onlyIf === "private-key") return PRIVATE_KEY_START.test(text) || BINARY_PRIVATE_KEY.test(bytes);
  return onlyIf === "any-value" || mentionsSecrets(text) || secretSpans(text, true).length > 0;
}

export function wholeDecoy(makeCanary: MakeCanary, path: RawPath, content: Uint8Array): Decoy {
  return decoyOf(maskWhole(textOf(content), makeCanary(pathText(path))));
}

export function makeDecoy(
  makeCanary: MakeCanary,
  path: RawPath,
  onlyIf: HideCondition | undefined,
  content: Uint8Array,
): Decoy {
  const masking = maskingOf(path, onlyIf);
  const unique = uniqueNames();
  const mask = masking && maskText(textOf(content), masking, (label) => makeCanary(unique(sourceName(path, label))));
  return mask ? decoyOf(mask) : wholeDecoy(makeCanary, path, content);
}

/** Numbers the names that repeat. Two secrets with one canary could not be told apart when they are put back. */
function uniqueNames(): (name: string) => string {
  const uses = new Map<string, number>();
  const unique = (name: string): string => {
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    return use === 1 ? name : unique(`${name}#${use}`);
  };
  return unique;
}

/** Whether the file is a tool's settings or source code, in which only obvious secrets are masked. */
export function isSettings({ masking }: Mask): boolean {
  return [inSettings, inVariables, inSource, inGitConfig].includes(masking.choice);
}

/**
 * Has the witness watch for the file's real secrets, which could still reach a cell through a copy or git's history.
 */
export function watchSecrets(witness: Witness, path: RawPath, { mask }: Decoy): void {
  const watch = (label: string, value: string): void =>
    witness.watchBytes({ kind: "secret", name: sourceName(path, label), value });
  const isEvident = isSettings(mask);
  for (const { name, value, secrets } of mask.fields) {
    const candidates = isEvident ? secrets : name || /^\S*$/.test(value) ? [value.trim()] : [];
    let watched: string | undefined;
    for (const secret of candidates)
      if (isWorthWatching(isEvident ? "secret" : name, secret)) watch(name, (watched = secret.replaceAll("\\n", "\n")));
    if (!isEvident) for (const found of secretsIn(searchable(value), watched)) watch(found.name ?? name, found.value);
  }
}

/** The name under which a secret appears in the audit log. A key that is itself a secret is replaced by `*`. */
export function sourceName(path: RawPath, label: string): string {
  let shown = label;
  for (const [start, end] of secretSpans(label, true)) shown = shown.replace(label.slice(start, end), "*");
  return pathText((shown ? `${path}:${shown}` : path) as RawPath);
}
