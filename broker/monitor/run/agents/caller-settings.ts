// Reads what the caller has told an agent about its model: in variables, in options, and in the agent's settings files.
import { readdirSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { parseEnv } from "node:util";
import { unless } from "../../../../native/binding/errno.js";
import { beneath, pathText, rawPath } from "../../../../native/binding/raw-path.js";
import { truePath } from "../../../../policy/language/true-path.js";
import type { GatewaySettings } from "../../../../policy/model/policy.js";
import { CellwardError } from "../../../protocol/errors.js";
import type { Environment } from "../../../protocol/folders.js";
import { fieldsOf } from "../../../protocol/json-rpc.js";
import { POLICY_LIMITS } from "../../../protocol/limits.js";
import { wildcardMatches } from "../../../protocol/patterns/wildcard.js";
import { valueAt } from "../../../protocol/value-at.js";
import { visible } from "../../../protocol/visible.js";
import type { Run } from "../../context.js";
import { merge, parseUsersSettings, type Table } from "./setup/documents.js";
import { valuesOf } from "./setup/options.js";

const MISSING = ["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"] as const;

export interface SettingsFile {
  readonly name: string;
  readonly text: string;
  /** `inline` settings are the text of a variable or an option. A repository or a cell may have written `foreign` ones. */
  readonly origin: "inline" | "own" | "foreign";
}

/** The error does not quote the text, which may hold a key. */
export async function parseSettings({ name, text }: Pick<SettingsFile, "name" | "text">): Promise<Table> {
  return name.endsWith(".env") ? (parseEnv(text) as Table) : await parseUsersSettings(name, text);
}

function settingsText(file: string): string | undefined {
  return unless(MISSING, () => {
    const status = statSync(file);
    if (!status.isFile()) return undefined;
    if (status.size > POLICY_LIMITS.fileBytes)
      throw new CellwardError("limit", visible(`${file} may say where the model is, but it is too large to read`));
    return new TextDecoder().decode(readFileSync(file));
  });
}

/** Replaces `~`, `${VARIABLE}`, `${VARIABLE:-DEFAULT}` and `${--option}`. Undefined if one has no value. */
function expandName(written: string, env: Environment, args: readonly string[]): string | undefined {
  let isComplete = true;
  const atHome = (text: string): string => text.replace(/^~/, () => env.HOME ?? "~");
  const name = atHome(written).replace(/\$\{([\w-]+)(?::-([^}]*))?\}/g, (_whole, source: string, usual = "") => {
    const value = (source.startsWith("-") ? valuesOf(source, args).at(-1) : env[source]) || atHome(usual);
    isComplete &&= value !== "";
    return value;
  });
  return isComplete ? name : undefined;
}

function filesNamed(file: string): string[] {
  const { dir, base } = path.parse(file);
  if (!base.includes("*")) return [file];
  const names = (unless(MISSING, () => readdirSync(dir)) ?? []).filter((name) => wildcardMatches(base, name));
  return names.sort().map((name) => path.join(dir, name));
}

/** The workspace counts even where the policy lets no cell write to it. */
function isForeign({ workspace, policy }: Run, file: string): boolean {
  const { path: target, steps } = truePath(rawPath(file));
  return policy.writable.reach(rawPath(file)) || [...steps, target].some((step) => !!beneath(workspace, step));
}

export function findSettings(run: Run, written: readonly string[], args: readonly string[]): SettingsFile[] {
  return written.flatMap((entry): SettingsFile[] => {
    const name = expandName(entry, run.callerEnv, args);
    if (name === undefined) return [];
    if (name.trimStart().startsWith("{")) return [{ name: entry.slice(2, -1), text: name, origin: "inline" }];
    const starts = entry.startsWith("${-") ? [run.startFolder] : [run.workspace, run.startFolder];
    const places = new Set(starts.map((start) => path.resolve(pathText(start), name)));
    return [...places].flatMap(filesNamed).flatMap((file) => {
      const text = settingsText(file);
      const isOwn = text && /^[~/$]/.test(entry) && !isForeign(run, file);
      return text ? [{ name: file, text, origin: isOwn ? "own" : "foreign" } as const] : [];
    });
  });
}

/** What the caller has said, and nobody else. */
export class CallerSettings {
  private constructor(
    readonly env: Environment,
    private readonly args: readonly string[],
    private readonly document: Table,
    private readonly reference: string | undefined,
  ) {}

  /** `files` are in the order in which they override each other. */
  static async read(
    callerEnv: Environment,
    args: readonly string[],
    files: readonly SettingsFile[],
    { variables, reference }: Partial<GatewaySettings> = {},
  ): Promise<CallerSettings> {
    const home = `${callerEnv.HOME}/`;
    let document: Table = {};
    let defaults: Table = {};
    for (const file of files.filter(({ origin }) => origin !== "foreign")) {
      const name = file.name.startsWith(home) ? `~/${file.name.slice(home.length)}` : file.name;
      const parsed = await parseSettings({ name, text: file.text });
      if (file.name.endsWith(".env")) defaults = { ...defaults, ...parsed };
      else document = merge(document, parsed, []);
    }
    const overrides = fieldsOf(variables && valueAt(document, variables));
    const all = Object.entries({ ...defaults, ...callerEnv, ...overrides });
    const env = Object.fromEntries(all.map(([name, value]) => [name, String(value ?? "")]));
    return new CallerSettings(env, args, document, reference);
  }

  /** Any value of a source, as the policy reference describes those. */
  async find(source: string): Promise<unknown> {
    if (source.startsWith("=")) return source.slice(1);
    if (source.startsWith("-")) return valuesOf(source, this.args).at(-1);
    const [, name = "", key] = /^([^:]*)(?::(.*))?$/s.exec(source) ?? [];
    if (name === "settings" && key !== undefined) return this.#dereferenced(valueAt(this.document, key));
    const text = Object.hasOwn(this.env, name) ? this.env[name] : undefined;
    return text?.trim() && key !== undefined ? valueAt(await parseSettings({ name, text }), key) : text;
  }

  /** The first of `sources` that has a text. An empty one counts as none. */
  async first(sources: readonly string[]): Promise<{ source: string; value: string } | undefined> {
    for (const source of sources) {
      const value = await this.find(source);
      if (typeof value === "string" && value.trim() !== "") return { source, value: value.trim() };
    }
    return undefined;
  }

  /** A setting that names a variable which is not set must not fall back on another address or key. */
  #dereferenced(value: unknown): unknown {
    const [before = "", after = ""] = this.reference?.split("*") ?? [];
    if (!this.reference || typeof value !== "string" || !wildcardMatches(this.reference, value)) return value;
    const name = value.slice(before.length, value.length - after.length);
    if (Object.hasOwn(this.env, name) && this.env[name]?.trim()) return this.env[name];
    throw new CellwardError("invalid", visible(`the agent's settings name the variable ${name}, which is not set`));
  }
}
