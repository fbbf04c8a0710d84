// Splits a TOML file into fields for masking.
import { createRequire } from "node:module";
import type { AST } from "toml-eslint-parser";
import { appendKey, plainField, type Field, type Format } from "./field.js";

type Parser = typeof import("toml-eslint-parser");

export const tomlFields: Format = (text) =>
  fieldsOf(text, createRequire(import.meta.url)("toml-eslint-parser") as Parser);

/** For a caller that can wait. It gets the bundled parser, which loads several times as fast. */
export async function loadTomlFields(): Promise<Format> {
  const parser = await import("toml-eslint-parser");
  return (text) => fieldsOf(text, parser);
}

function fieldsOf(text: string, { parseTOML }: Parser): Field[] {
  const program = parseTOML(text);
  const fields = program.comments.map(({ range, value }) => plainField("comment", range[0] + 1, value));
  const pending: [node: AST.TOMLNode, keys: readonly string[]][] = program.body[0].body.map((node) => [node, []]);
  for (const [node, outer] of pending) {
    let keys = outer;
    for (const key of "key" in node ? node.key.keys : []) {
      const value = key.type === "TOMLBare" ? key.name : key.value;
      fields.push({ kind: "key", keys: [], start: key.range[0], end: key.range[1], value });
      keys = appendKey(keys, value);
    }
    if (node.type === "TOMLValue") {
      const [start, end] = node.range;
      const isLiteral = node.kind !== "string";
      fields.push({
        kind: "value",
        keys,
        start,
        end,
        value: isLiteral ? text.slice(start, end) : node.value,
        isLiteral,
      });
    } else if (node.type === "TOMLKeyValue") pending.push([node.value, keys]);
    else if (node.type === "TOMLArray") for (const element of node.elements) pending.push([element, keys]);
    else if (node.type === "TOMLTable" || node.type === "TOMLInlineTable")
      for (const pair of node.body) pending.push([pair, keys]);
  }
  return fields.sort((a, b) => a.start - b.start);
}
