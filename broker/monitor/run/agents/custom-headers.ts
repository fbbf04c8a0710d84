// Some gateways want their key in a header of their own, which an agent takes from a list in one variable. Each such
// key becomes a secret of the model's route, and the agent gets the list with placeholders.
import type { Model, ModelRoute } from "../../../../policy/model/policy.js";
import type { Environment } from "../../../protocol/folders.js";

type Credential = NonNullable<ModelRoute["credentials"]>[number] & {
  readonly from: { readonly range: readonly [number, number] };
};

const HEADER_NAME = /^\s*([\w-]+)\s*:\s*(?:bearer +)?/i;
/** In a header's name, or in a value such as JSON. Other values, like a team's name, must not be redacted. */
const MENTIONS_CREDENTIAL = /key|token|auth|secret|passw|cookie|credential|signature|jwt|bearer/i;

export function headerCredentials({ headersFrom }: Model, env: Environment): Credential[] {
  if (!headersFrom) return [];
  const { variable, separator } = headersFrom;
  const entries: { start: number; text: string }[] = [];
  let start = 0;
  for (const text of (env[variable] ?? "").split(separator)) {
    // A separator that no header's name follows is part of a value.
    const previous = HEADER_NAME.test(text) ? undefined : entries.at(-1);
    if (previous) previous.text += separator + text;
    else entries.push({ start, text });
    start += text.length + separator.length;
  }

  return entries.flatMap(({ start, text }, index) => {
    const [prefix, header] = HEADER_NAME.exec(text) ?? [];
    const length = text.trimEnd().length;
    if (!prefix || !header || length <= prefix.length || !MENTIONS_CREDENTIAL.test(text)) return [];
    const range = [start + prefix.length, start + length] as const;
    const from = { kind: "env", name: variable, range, read: () => env[variable] ?? "" } as const;
    return [{ name: `${variable}_${index + 1}`, from, header: header.toLowerCase() }];
  });
}

/** The variable as the agent gets it. `placeholders` are by the name of each credential. */
export function headersVariable(model: Model, env: Environment, placeholders: Environment): Record<string, string> {
  const variable = model.headersFrom?.variable;
  let text = variable && env[variable];
  if (!variable || !text) return {};
  for (const { name, from } of headerCredentials(model, env).reverse())
    text = `${text.slice(0, from.range[0])}${placeholders[name]}${text.slice(from.range[1])}`;
  return { [variable]: text };
}
