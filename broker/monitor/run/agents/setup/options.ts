// The options that the user gave an agent, and the rules of its definition that depend on them.
import type { OptionRule } from "../../../../../policy/model/agents.js";
import { CellwardError } from "../../../../protocol/errors.js";
import { wildcardMatches } from "../../../../protocol/patterns/wildcard.js";
import { visible } from "../../../../protocol/visible.js";
import { valuesAt, type Table } from "./documents.js";

interface Use {
  readonly at: number;
  /** How many words it takes, if it has a value. */
  readonly words: number;
  readonly value: string;
}

/** Finds `--name=value`, `--name value`, `-n value` and `-nvalue`. What follows `--` is no option. */
function usesOf(option: string, args: readonly string[]): Use[] {
  const options = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  return options.flatMap((word, at) => {
    if (word === option) return [{ at, words: 2, value: args[at + 1] ?? "" }];
    const isJoined = word.startsWith(option.startsWith("--") ? `${option}=` : option);
    return isJoined ? [{ at, words: 1, value: word.slice(option.length).replace(/^=/, "") }] : [];
  });
}

export function valuesOf(option: string, args: readonly string[]): string[] {
  return usesOf(option, args).map(({ value }) => value);
}

/** For an option that takes a value. */
export function withoutOption(option: string, args: readonly string[]): string[] {
  const uses = usesOf(option, args);
  return args.filter((_, index) => !uses.some(({ at, words }) => index >= at && index < at + words));
}

export interface Given {
  readonly args: readonly string[];
  /** The settings as they were written, by the name of their file. */
  readonly settings: readonly (readonly [name: string, document: Table])[];
}

/** Says what met the condition, if anything did. */
function met(condition: string, { args, settings }: Given): string | undefined {
  const [, name = "", wanted] = /^([^=]*)(?:=(.*))?$/s.exec(condition) ?? [];
  const fits = (value: unknown): boolean => wanted === undefined || wildcardMatches(wanted, String(value));
  if (name.startsWith("-")) {
    const value = valuesOf(name, args).find(fits);
    return value === undefined ? undefined : wanted === undefined ? name : `${name} ${value}`;
  }
  const [file] =
    settings.find(([, document]) => [...valuesAt(document, [name.split(".")])].some(([, v]) => fits(v))) ?? [];
  return file && `${name} in ${file}`;
}

/** Gives the arguments that the rules add. Throws if one refuses. */
export function applyOptionRules(rules: readonly OptionRule[], given: Given): string[] {
  return rules.flatMap(({ when, unless = [], args = [], refuse }) => {
    const cause = when ? when.map((condition) => met(condition, given)).find(Boolean) : "this agent";
    if (!cause || unless.some((condition) => met(condition, given))) return [];
    if (refuse !== undefined) throw new CellwardError("invalid", visible(`${cause} cannot be used: ${refuse}`));
    return args;
  });
}
