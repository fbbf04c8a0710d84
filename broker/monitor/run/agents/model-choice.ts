// Picks one of the routes in an agent's definition, by what the caller has said. It knows no vendor.
import type { Model, ModelInput, Provider } from "../../../../policy/model/policy.js";
import { CellwardError } from "../../../protocol/errors.js";
import { wildcardMatches } from "../../../protocol/patterns/wildcard.js";
import { visible } from "../../../protocol/visible.js";
import type { CallerSettings } from "./caller-settings.js";

/** An input is written into host names, paths and the agent's settings, so it is one word that means nothing there. */
const PLAIN_WORD = /^\w[\w.-]{0,127}$/;
const SWITCHED_OFF = /^(|0|false|no|off)$/i;

export const invalid = (cause: string): CellwardError => new CellwardError("invalid", visible(cause));

export function isSwitchedOn(value: unknown): boolean {
  if (typeof value === "object" && value !== null) return Object.keys(value).length > 0;
  return !SWITCHED_OFF.test(String(value ?? "").trim());
}

/** How a message names a source or a condition. */
export function describeSource(source: string): string {
  return source.replace(/^settings:([^!=]*).*/s, "$1 in the agent's settings");
}

export class ModelChoice {
  constructor(
    private readonly inputs: Model["inputs"],
    readonly caller: CallerSettings,
  ) {}

  /** Replaces each `${INPUT}`. An input is read only once it is needed, so a bad one stops no other route. */
  async expand(text: string, outer: readonly string[] = []): Promise<string> {
    let result = text;
    for (const [written, name = ""] of text.matchAll(/\$\{(\w+)\}/g)) {
      const input = Object.hasOwn(this.inputs, name) && !outer.includes(name) ? this.inputs[name] : undefined;
      if (input) result = result.replace(written, await this.#read(input, [...outer, name]));
    }
    return result;
  }

  expandAll(texts: readonly string[]): Promise<string[]> {
    return Promise.all(texts.map((text) => this.expand(text)));
  }

  async expandValues(table: Readonly<Record<string, string>>): Promise<Record<string, string>> {
    const entries = Object.entries(table).map(async ([name, text]) => [name, await this.expand(text)] as const);
    return Object.fromEntries(await Promise.all(entries));
  }

  async #read({ from, before, implied = {}, default: usual }: ModelInput, outer: readonly string[]): Promise<string> {
    const sources = await Promise.all(from.map((source) => this.expand(source, outer)));
    const given = await this.caller.first(sources);
    if (!given) {
      const value = Object.entries(implied).find(([variable]) => this.caller.env[variable]?.trim())?.[1] ?? usual;
      if (value === undefined)
        throw invalid(`this route to the model needs ${sources.map(describeSource).join(" or ")}`);
      return value;
    }
    const [value = ""] = before === undefined ? [given.value] : given.value.split(before);
    if (PLAIN_WORD.test(value)) return value;
    throw invalid(`${describeSource(given.source)} must be a name of letters, digits, dots, - and _`);
  }

  /** A condition is `SOURCE` for one that is switched on, or compares a source or `${INPUT}` with `=` or `!=`. */
  async holds(condition: string): Promise<boolean> {
    const [, left = "", not, pattern] = /^([^!=]*)(?:(!)?=(.*))?$/s.exec(condition) ?? [];
    const expanded = await this.expand(left);
    const value = left.startsWith("${") ? expanded : await this.caller.find(expanded);
    if (pattern === undefined) return isSwitchedOn(value);
    return (value !== undefined && wildcardMatches(pattern, String(value))) !== Boolean(not);
  }

  /** The first route whose conditions all hold. */
  async route(routes: readonly Provider[]): Promise<Provider | undefined> {
    for (const route of routes) if (await this.#allHold(route.when)) return route;
    return undefined;
  }

  async #allHold(conditions: readonly string[]): Promise<boolean> {
    for (const condition of conditions) if (!(await this.holds(condition))) return false;
    return conditions.length > 0;
  }
}
