// Splits a .netrc into fields. All but a named machine's login and password counts as a comment, and so is left out.
import { type Field, type Format, plainField } from "../files/masking/formats/field.js";

const WORD =
  /(?<comment>#[^\r\n]*|macdef\s[^]*?(?:\n\r?\n|$))|(?<name>\S+)(?:(?<!^default|\sdefault)\s+(?<value>"(?:[^"\\]|\\.)*"|\S+))?/dg;

export const netrcFields: Format = (text) => {
  const fields: Field[] = [];
  let machine: string | undefined;
  for (const { 0: whole, index, groups = {}, indices } of text.matchAll(WORD)) {
    const { name, value } = groups;
    if (name === "machine" || name === "default") machine = value;
    if (machine === undefined || value === undefined || !/^(?:machine|login|password)$/.test(name ?? ""))
      fields.push(plainField("comment", index, whole));
    else {
      const field = plainField("value", indices?.groups?.value?.[0] ?? index, value, [machine, name ?? ""]);
      fields.push(/^".*"$/s.test(value) ? { ...field, value: value.slice(1, -1).replace(/\\(.)/g, "$1") } : field);
    }
  }
  return fields;
};
