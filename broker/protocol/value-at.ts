import { fieldsOf } from "./json-rpc.js";

/** The value at `a.b.c` in parsed JSON or TOML. A name may hold dots itself, as that of a token's claim does. */
export function valueAt(document: unknown, key: string): unknown {
  const table = fieldsOf(document);
  if (Object.hasOwn(table, key)) return table[key];
  for (let dot = key.indexOf("."); dot >= 0; dot = key.indexOf(".", dot + 1)) {
    const name = key.slice(0, dot);
    const value = Object.hasOwn(table, name) ? valueAt(table[name], key.slice(dot + 1)) : undefined;
    if (value !== undefined) return value;
  }
  return undefined;
}
