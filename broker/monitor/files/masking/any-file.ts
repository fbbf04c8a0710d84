// Takes the secrets out of a file of any kind from outside the workspace, such as a hook or a part of a skill.
import { baseName, pathText, type RawPath } from "../../../../native/binding/raw-path.js";
import type { HideRule } from "../../../../policy/model/files.js";
import { keyShapes } from "../../../../policy/secrets/key-shapes.js";
import type { Witness } from "../../secrets/witness.js";
import { holdsSecrets, makeDecoy, watchSecrets } from "./decoy.js";
import type { Span } from "./formats/field.js";
import { looksLikeToken, secretSpans } from "./secret-values.js";

/** Where a skill or a plugin keeps the key that it asks its user for. */
const OWN_SETTINGS = /^\.?(?:[\w.-]*[._-])?(?:config|settings|auth|keys?|local)\.(?:jsonc?|ya?ml|toml|ini|cfg|conf)$/i;
/** Lines with a name that is given a long literal. Only they are searched, since a set-up has megabytes of code. */
const SUSPECT =
  /(?:key|token|secret|passw|bearer|credential|auth)[\w"' \t]{0,32}[=: ]["' \t]{0,4}[\w+/~.-]{16}|:\/\/[^\s/@:]+:[^\s/@]+@/i;
const LITERAL = /^[\w+/~.-]+=*$/;

/** In a script or a rule, a secret is a literal that has a vendor's shape, or is named as a secret and looks random. */
export function literalSecrets(text: string): Span[] {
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
