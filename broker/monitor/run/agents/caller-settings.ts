// Reads what the caller has told an agent about its model: in variables, and in the agent's own settings files.
import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { parseEnv } from "node:util";
import { unless } from "../../../../native/binding/errno.js";
import { passes } from "../../../../policy/decide/environment.js";
import type { Model, Policy } from "../../../../policy/model/policy.js";
import { CellwardError } from "../../../protocol/errors.js";
import type { Environment } from "../../../protocol/folders.js";
import { fieldsOf } from "../../../protocol/json-rpc.js";
import { POLICY_LIMITS } from "../../../protocol/limits.js";
import { valueAt } from "../../../protocol/value-at.js";
import { visible } from "../../../protocol/visible.js";

async function parseJson(text: string): Promise<unknown> {
  const errors: never[] = [];
  const document: unknown = (await import("jsonc-parser")).parse(text, errors, { allowTrailingComma: true });
  if (errors.length > 0) throw new Error("not JSON");
  return document;
}

/** The error does not quote the text, which may hold a key. */
async function parseSettings(name: string, text: string): Promise<unknown> {
  try {
    if (name.endsWith(".env")) return parseEnv(text);
    if (!name.endsWith(".toml")) return await parseJson(text);
    const { getStaticTOMLValue, parseTOML } = await import("toml-eslint-parser");
    return getStaticTOMLValue(parseTOML(text));
  } catch {
    throw new CellwardError("invalid", visible(`${name} may say where the model is, but it has a syntax error`));
  }
}

/** `source` is `VARIABLE`, or `VARIABLE:KEY` for a key of the JSON in it. An empty value counts as none. */
export async function callerValue(source: string, env: Environment): Promise<string | undefined> {
  const [variable = "", key] = source.split(":");
  const text = env[variable]?.trim();
  const value = text && key !== undefined ? valueAt(await parseSettings(variable, text), key) : text;
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** `own` are the variables of the agent's definition. They and `[env] set` win, but JSON takes keys that it lacks. */
export async function withPassedVariables(
  own: Readonly<Record<string, string>>,
  { pass }: Model,
  { env: { set, withheld } }: Policy,
  env: Environment,
): Promise<Record<string, string>> {
  const passed = Object.entries(env).filter(
    ([name]) => !Object.hasOwn(set, name) && passes({ env: { pass, withheld, set } }, name),
  );
  const result = { ...(Object.fromEntries(passed) as Record<string, string>), ...own };
  for (const source of pass) {
    const [variable = "", key] = source.split(":");
    const value = key === undefined ? undefined : await callerValue(source, env);
    if (key === undefined || value === undefined) continue;
    const document = await parseSettings(variable, result[variable] ?? "{}");
    result[variable] = JSON.stringify({ [key]: value, ...fieldsOf(document) });
  }
  return result;
}

/** Undefined if the name has a variable that is not set. */
function settingsPath(written: string, env: Environment, workspace: string): string | undefined {
  const [, variable, rest = ""] = /^\$\{(\w+)\}(.*)/.exec(written.replace(/^~/, "${HOME}")) ?? [];
  if (variable === undefined) return path.resolve(workspace, written);
  return env[variable] ? path.resolve(workspace, env[variable] + rest) : undefined;
}

function settingsText(file: string): string | undefined {
  return unless(["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"], () => {
    const status = statSync(file);
    if (!status.isFile()) return undefined;
    if (status.size > POLICY_LIMITS.fileBytes)
      throw new CellwardError("limit", visible(`${file} may say where the model is, but it is too large to read`));
    return new TextDecoder().decode(readFileSync(file));
  });
}

/**
 * Names a setting that leads the agent away from its vendor when it runs outside a cell. The address is never taken
 * from there: a repository could supply the file, and the file's gateway may have a key of its own.
 */
export async function gatewayInSettings(
  { gatewaySettings }: Model,
  env: Environment,
  workspace: string,
): Promise<string | undefined> {
  for (const written of gatewaySettings?.files ?? []) {
    const file = settingsPath(written, env, workspace);
    const text = file && settingsText(file);
    if (!text) continue;
    for (const [key, usual] of Object.entries(gatewaySettings?.usual ?? {})) {
      // Most files lack the key, and then no parser is loaded.
      if (!text.includes(key.split(".").at(-1) ?? "")) continue;
      const value = valueAt(await parseSettings(file, text), key);
      if (value && String(value).replace(/\/$/, "") !== usual) return `${key} in ${file}`;
    }
  }
  return undefined;
}
