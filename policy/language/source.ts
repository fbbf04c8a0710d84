// A source is one table of sections in one file. An entry is one value in it, with its position for error messages.
import type { RawPath } from "../../native/binding/raw-path.js";
import type { Layer, RuleRef } from "../model/decision.js";
import type { Problem } from "./problems.js";
import type { Sections } from "./schema.js";

export type KeyPath = readonly (string | number)[];
/** Line and column, by `keyName`. */
export type Places = Readonly<Record<string, readonly [number, number]>>;

export interface Source {
  readonly layer: Layer;
  readonly file?: string;
  readonly places: Places;
  /** Where the sections stand in the file, such as `groups.dev`. */
  readonly path: KeyPath;
  readonly sections: Sections;
  /** The folders from which its relative patterns restrict. Default: the workspace. */
  readonly tops?: readonly RawPath[];
}

export interface Entry<Value> {
  readonly value: Value;
  readonly source: Source;
  readonly path: KeyPath;
}

/** Such as `files.lift."secret/dotenv"[0]`. */
export function keyName(path: KeyPath): string {
  const part = (key: string | number): string =>
    typeof key === "number" ? `[${key}]` : `.${/^[\w-]+$/.test(key) ? key : JSON.stringify(key)}`;
  return path.map(part).join("").slice(1);
}

/** The place of a key, or of the nearest table that holds it. */
export function locate(places: Places, name: string): { line: number; column: number } {
  const [line, column] = places[name] ?? places[name.replace(/\.[\w-]+$/, "")] ?? [1, 1];
  return { line, column };
}

type Member<Value, Key extends keyof NonNullable<Value>> = NonNullable<NonNullable<Value>[Key]>;

export function roots(sources: readonly Source[]): Entry<Sections>[] {
  return sources.map((source) => ({ value: source.sections, source, path: source.path }));
}

/** The entries that set `key`, in the order of the layers. */
export function at<Value, Key extends keyof Value & string>(
  entries: readonly Entry<Value>[],
  key: Key,
): Entry<Member<Value, Key>>[] {
  return entries.flatMap(({ value, source, path }) =>
    value[key] === undefined ? [] : [{ value: value[key] as Member<Value, Key>, source, path: [...path, key] }],
  );
}

export function items<Item>(lists: readonly Entry<readonly Item[]>[]): Entry<Item>[] {
  return lists.flatMap((list) => list.value.map((value, index) => ({ ...list, value, path: [...list.path, index] })));
}

export function members<Item>(tables: readonly Entry<Readonly<Record<string, Item>>>[]): [string, Entry<Item>][] {
  return tables.flatMap((table) =>
    Object.entries(table.value).map(([key, value]): [string, Entry<Item>] => [
      key,
      { ...table, value, path: [...table.path, key] },
    ]),
  );
}

/** For a key with a single value, the last layer wins. */
export function last<Value, Key extends keyof Value & string>(
  entries: readonly Entry<Value>[],
  key: Key,
): Member<Value, Key> | undefined {
  return at(entries, key).at(-1)?.value;
}

export function merged(tables: readonly Entry<Readonly<Record<string, string>>>[]): Record<string, string> {
  return Object.fromEntries(members(tables).map(([key, { value }]) => [key, value]));
}

/** Named as it was written: `files.ask "deploy/**"`. */
export function ruleOf({ value, source, path }: Entry<unknown>, reason: string, remedy?: string): RuleRef {
  const { reason: given, ...rest } = (typeof value === "object" ? value : {}) as { reason?: string };
  const written = JSON.stringify(typeof value === "object" ? rest : value);
  const name = `${keyName(path.filter((key) => typeof key === "string"))} ${written}`;
  const place = source.file === undefined ? {} : { file: source.file, ...locate(source.places, keyName(path)) };
  return { layer: source.layer, name, reason: given ?? reason, remedy, ...place };
}

export function problemAt({ source, path }: Entry<unknown>, cause: string): Problem {
  const name = keyName(path);
  return { file: source.file ?? "the defaults", ...locate(source.places, name), message: `${name}: ${cause}` };
}
