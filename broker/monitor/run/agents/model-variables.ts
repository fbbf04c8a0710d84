// The caller's variables that choose a model, on their way to the agent's cell.
import { rawPath } from "../../../../native/binding/raw-path.js";
import { passes } from "../../../../policy/decide/environment.js";
import type { Environment } from "../../../protocol/folders.js";
import type { Run } from "../../context.js";
import { parseSettings } from "./caller-settings.js";
import { merge, split } from "./setup/documents.js";
import { settingsWithoutSecrets } from "./setup/secrets.js";

/** `own` are the variables of the agent's definition. They and `[env] set` win, but JSON takes keys that it lacks. */
export async function withPassedVariables(
  { policy, witness }: Run,
  callerEnv: Environment,
  own: Readonly<Record<string, string>>,
  pass: readonly string[],
): Promise<Record<string, string>> {
  const { set, withheld } = policy.env;
  const passed = Object.entries(callerEnv).filter(
    ([name]) => !Object.hasOwn(set, name) && passes({ env: { pass, withheld, set } }, name),
  );
  const result = { ...(Object.fromEntries(passed) as Record<string, string>), ...own };
  for (const source of pass) {
    const [name = "", key] = source.split(":");
    const text = callerEnv[name]?.trim();
    if (key === undefined || !text) continue;
    const { matched } = split(await parseSettings({ name, text }), [key.split(".")]);
    if (Object.keys(matched).length === 0) continue;
    const { document } = settingsWithoutSecrets(witness, rawPath(name), matched, []);
    result[name] = JSON.stringify(merge(document, await parseSettings({ name, text: result[name] ?? "{}" }), []));
  }
  return result;
}
