// Settings as trees of values: reading and writing them, and choosing and merging their keys.
import { CellwardError, messageOf } from "../../../../protocol/errors.js";
import { depthError } from "../../../../protocol/json-depth.js";
import { wildcardMatches } from "../../../../protocol/patterns/wildcard.js";
import { visible } from "../../../../protocol/visible.js";

export type Table = { readonly [key: string]: unknown };
/** The steps to a value. In a pattern, each step may have wildcards. A value, or an item of a list, is named by its text. */
export type Key = readonly string[];

export function isTable(value: unknown): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** It does not quote the text, which may hold a key. */
function syntaxError(format: string, text: string, offset: number): Error {
  const lines = text.slice(0, offset).split("\n");
  return new Error(`not valid ${format}, in line ${lines.length}, column ${(lines.at(-1) ?? "").length + 1}`);
}

async function parseJson(text: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch {
    // Editors allow comments and trailing commas in these files. Most have none, and need no parser loaded.
    const errors: { offset: number }[] = [];
    const options = { allowTrailingComma: true, allowEmptyContent: true };
    const document: unknown = (await import("jsonc-parser")).parse(text, errors as never[], options);
    const [error] = errors;
    if (error) throw syntaxError("JSON", text, error.offset);
    return document ?? {};
  }
}

async function parseToml(text: string): Promise<unknown> {
  const { getStaticTOMLValue, ParseError, parseTOML } = await import("toml-eslint-parser");
  try {
    return getStaticTOMLValue(parseTOML(text));
  } catch (error) {
    throw error instanceof ParseError ? syntaxError("TOML", text, error.index) : error;
  }
}

/** TOML if the name says so, and otherwise JSON with comments. Throws the reason if it is neither, or is too deep. */
export async function parseValue(name: string, content: Uint8Array | string): Promise<unknown> {
  const text = new TextDecoder().decode(Buffer.from(content));
  const value = await (/\.toml$/i.test(name) ? parseToml(text) : parseJson(text));
  const tooDeep = depthError(value);
  if (tooDeep) throw new Error("it is nested too deeply", { cause: tooDeep });
  return value;
}

/** Undefined if it cannot be parsed, or is not a table. */
export async function tryParseDocument(name: string, content: Uint8Array | string): Promise<Table | undefined> {
  const document = await parseValue(name, content).catch(() => undefined);
  return isTable(document) ? document : undefined;
}

/** For settings without which an agent is not started. The error says where the fault is. */
export async function parseUsersSettings(name: string, content: Uint8Array | string): Promise<Table> {
  try {
    const document = await parseValue(name, content);
    if (isTable(document)) return document;
    throw new Error("not a table of settings");
  } catch (cause) {
    const problem = `the agent's settings in ${name} have a syntax error (${messageOf(cause)})`;
    throw new CellwardError("invalid", visible(`${problem}; correct or remove them`), { cause });
  }
}

/** For a text of the agent's definition. */
export async function parseDocument(name: string, content: Uint8Array | string): Promise<Table> {
  const document = await tryParseDocument(name, content);
  if (!document) throw new CellwardError("invalid", visible(`the agent's definition of ${name} has a syntax error`));
  return document;
}

/** JSON's escapes are valid in TOML, which also wants DEL escaped. */
const tomlString = (text: string): string => JSON.stringify(text).replaceAll("\x7f", "\\u007f");
const tomlKey = (key: string): string => (/^[\w-]+$/.test(key) ? key : tomlString(key));
const tomlPair = ([key, value]: [string, unknown]): string => `${tomlKey(key)} = ${tomlValue(value)}`;

export function tomlValue(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(tomlValue).join(", ")}]`;
  if (isTable(value)) {
    const pairs = Object.entries(value).map(([key, inner]) => `${tomlString(key)} = ${tomlValue(inner)}`);
    return `{ ${pairs.join(", ")} }`;
  }
  if (value instanceof Date) return value.toISOString();
  return typeof value === "string" ? tomlString(value) : String(value).replace("Infinity", "inf").replace("NaN", "nan");
}

/** With headings, since a program that edits the file may not expect inline tables. */
function tomlLines(table: Table, heading: Key): string[] {
  const entries = Object.entries(table);
  return [
    ...(heading.length > 0 ? [`[${heading.map(tomlKey).join(".")}]`] : []),
    ...entries.filter(([, value]) => !isTable(value)).map(tomlPair),
    ...entries.flatMap(([key, value]) => (isTable(value) ? tomlLines(value, [...heading, key]) : [])),
  ];
}

export function formatDocument(name: string, document: Table): string {
  return `${name.endsWith(".toml") ? tomlLines(document, []).join("\n") : JSON.stringify(document, null, 2)}\n`;
}

/** Its length if each value stood under its whole key. Headings and indentation make a written file grow like this. */
export function expandedLength(value: unknown, keyLength = 0): number {
  const entries = isTable(value) || Array.isArray(value) ? Object.entries(value) : [];
  return entries.reduce((sum, [key, inner]) => sum + expandedLength(inner, keyLength + key.length + 2), keyLength);
}

/** The rest of each pattern whose first step matches. An empty one has matched whole. */
function after(patterns: readonly Key[], step: string): Key[] {
  return patterns.flatMap(([first, ...rest]) => (first === undefined || wildcardMatches(first, step) ? [rest] : []));
}

const isWhole = (patterns: readonly Key[]): boolean => patterns.some((pattern) => pattern.length === 0);

/** Whether `key` is at or beneath one of the patterns. */
export function isAt(patterns: readonly Key[], key: Key): boolean {
  return isWhole(key.reduce(after, patterns));
}

/** Whether a pattern names this value by its text. A string has to be spelled out. */
function isNamed(patterns: readonly Key[], value: unknown): boolean {
  if (typeof value === "boolean") return isAt(patterns, [String(value)]);
  return typeof value === "string" && patterns.some((steps) => steps.length === 1 && steps[0] === value);
}

export interface Split {
  readonly matched: Table;
  readonly rest: Table;
  /** Where each part of `rest` starts. */
  readonly restKeys: readonly Key[];
}

/** Divides a document in two by its keys. */
export function split(document: Table, patterns: readonly Key[]): Split {
  const matched: [string, unknown][] = [];
  const rest: [string, unknown][] = [];
  const restKeys: Key[] = [];
  for (const [key, value] of Object.entries(document)) {
    const inner = after(patterns, key);
    if (isWhole(inner) || isNamed(inner, value)) matched.push([key, value]);
    else if (inner.length > 0 && isTable(value)) {
      const parts = split(value, inner);
      const hasMatch = Object.keys(parts.matched).length > 0;
      if (hasMatch) matched.push([key, parts.matched]);
      if (!hasMatch || parts.restKeys.length > 0) rest.push([key, parts.rest]);
      for (const steps of Object.keys(value).length > 0 ? parts.restKeys : [[]]) restKeys.push([key, ...steps]);
    } else {
      const items = Array.isArray(value) ? value.filter((item) => isWhole(after(inner, String(item)))) : [];
      if (items.length > 0) matched.push([key, items]);
      if (Array.isArray(value) && items.length > 0 && items.length === value.length) continue;
      rest.push([key, Array.isArray(value) ? value.filter((item) => !items.includes(item)) : value]);
      restKeys.push([key]);
    }
  }
  return { matched: Object.fromEntries(matched), rest: Object.fromEntries(rest), restKeys };
}

/** The values that the patterns lead to, with their keys. For items of a list, that is the list. */
export function* valuesAt(value: unknown, patterns: readonly Key[], key: Key = []): Generator<[Key, unknown]> {
  if (isWhole(patterns) || isNamed(patterns, value)) yield [key, value];
  else if (Array.isArray(value)) {
    const items = value.filter((item) => isWhole(after(patterns, String(item))));
    if (items.length > 0) yield [key, items];
  } else if (isTable(value) && patterns.length > 0)
    for (const [step, inner] of Object.entries(value)) yield* valuesAt(inner, after(patterns, step), [...key, step]);
}

/** Tables are merged key by key, and `joined` lists are joined. Otherwise the later value wins. */
export function merge(earlier: Table, later: Table, joined: readonly Key[]): Table {
  const result = new Map(Object.entries(earlier));
  for (const [key, value] of Object.entries(later)) {
    const [before, inner] = [result.get(key), after(joined, key)];
    if (isTable(before) && isTable(value)) result.set(key, merge(before, value, inner));
    else if (before !== undefined && [before, value].some(Array.isArray) && isWhole(inner))
      result.set(key, [...new Map([before, value].flat().map((item) => [JSON.stringify(item), item])).values()]);
    else result.set(key, value);
  }
  return Object.fromEntries(result);
}

const typeOf = (value: unknown): string => (isTable(value) ? "table" : Array.isArray(value) ? "list" : typeof value);

/** The keys at which a merge would put a value of another type in the place of an earlier one, and so erase it. */
export function typeClashes(earlier: Table, later: Table, joined: readonly Key[]): Key[] {
  return Object.entries(later).flatMap(([key, value]) => {
    if (!Object.hasOwn(earlier, key)) return [];
    const [before, inner] = [earlier[key], after(joined, key)];
    if (isTable(before) && isTable(value)) return typeClashes(before, value, inner).map((steps) => [key, ...steps]);
    const areJoined = isWhole(inner) && [before, value].every((one) => ["list", "string"].includes(typeOf(one)));
    return areJoined || typeOf(before) === typeOf(value) ? [] : [[key]];
  });
}

type Change = (text: string) => string | undefined;

/** Replaces every text in a document. One that becomes undefined is removed. */
export function mapTexts(document: Table, change: Change, changeKey: Change = (key) => key): Table {
  function mapped(value: unknown): unknown {
    if (typeof value === "string") return change(value);
    if (Array.isArray(value)) return value.map(mapped).filter((item) => item !== undefined);
    if (!isTable(value)) return value;
    const entries = Object.entries(value).map(([key, inner]) => [changeKey(key), mapped(inner)]);
    return Object.fromEntries(entries.filter((entry) => !entry.includes(undefined)));
  }
  return mapped(document) as Table;
}

/** Every text among the values. */
export function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isTable(value) ? Object.values(value).flatMap(textsIn) : [];
}
