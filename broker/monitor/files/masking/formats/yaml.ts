// Splits a YAML file into fields for masking.
import { createRequire } from "node:module";
import { appendKey, plainField, trimmedEnd, type Field, type Format } from "./field.js";

/** Matches comments, tags and anchors. An unquoted password that starts with ! or & is parsed as a tag or an anchor. */
const BETWEEN_SCALARS = /#[ \t]*([^\r\n]*)|(?!!![a-z]+\s)([!&*%]\S[^\s,\]}]*)/dg;

type Parser = typeof import("yaml");

export const yamlFields: Format = (text) => fieldsOf(text, createRequire(import.meta.url)("yaml") as Parser);

/** For a caller that can wait. It gets the bundled parser, which loads several times as fast. */
export async function loadYamlFields(): Promise<Format> {
  const parser = (await import("yaml")).default;
  return (text) => fieldsOf(text, parser);
}

function fieldsOf(text: string, yaml: Parser): Field[] {
  const scalars: Field[] = [];
  const pending: [node: unknown, kind: Field["kind"], keys: readonly string[], parent?: number][] = [];
  // The check for duplicate keys is off because it takes quadratic time. The failsafe schema keeps every scalar a
  // string.
  for (const document of yaml.parseAllDocuments(text, { uniqueKeys: false, schema: "failsafe", prettyErrors: false })) {
    if (document.errors.length > 0) throw new Error("not YAML");
    pending.push([document.contents, "value", []]);
  }
  for (const [node, kind, keys, parent] of pending) {
    if (yaml.isCollection(node)) for (const item of node.items) pending.push([item, kind, keys, node.range?.[0]]);
    else if (yaml.isPair(node)) {
      // A key without a colon, as in `{abc}`, may be data, so treat it as a value.
      pending.push([node.key, node.value === null ? "value" : "key", keys]);
      pending.push([
        node.value,
        "value",
        appendKey(keys, yaml.isScalar(node.key) ? String(node.key.value) : ""),
        parent,
      ]);
    } else if (yaml.isScalar(node) && node.range) {
      const [start, end] = node.range;
      const written = trimmedEnd(text.slice(start, end));
      const isBlock = node.type === "BLOCK_LITERAL" || node.type === "BLOCK_FOLDED";
      const value = String(node.value ?? "");
      if (written) scalars.push({ kind, keys, start, end: start + written.length, value, isLiteral: isBlock, parent });
    }
  }

  const fields: Field[] = [];
  let at = 0;
  const takeGap = (end: number): void => {
    for (const match of text.slice(at, end).matchAll(BETWEEN_SCALARS)) {
      const [start = 0] = match.indices?.[1] ?? match.indices?.[2] ?? [];
      fields.push(plainField("comment", at + start, match[1] ?? match[2] ?? ""));
    }
  };
  for (const scalar of scalars.sort((a, b) => a.start - b.start)) {
    takeGap(scalar.start);
    fields.push(scalar);
    at = scalar.end;
  }
  takeGap(text.length);
  return fields;
}
