// INI as package managers read it. Their logins must come out exactly, where masking alone may take too much.
import { type Field, type Format, plainField, trimmedEnd } from "../files/masking/formats/field.js";
import { iniFields } from "../files/masking/formats/lines.js";

/** A remark after a value is no part of it. */
function withoutRemark(field: Field): Field[] {
  const { kind, start, end, value, keys } = field;
  const remark = kind === "value" && end - start === value.length ? value.search(/[ \t][;#][ \t]/) : -1;
  if (remark < 0) return [field];
  return [
    plainField("value", start, trimmedEnd(value.slice(0, remark)), keys),
    plainField("comment", start + remark + 2, value.slice(remark + 2)),
  ];
}

export const toolIniFields: Format = (text) => {
  let keys: readonly string[] = [];
  // In Java's properties, `!` starts a comment too.
  return iniFields(text.replace(/^([ \t]*)!/gm, "$1#")).flatMap((field) => {
    if (field.kind !== "value") return field;
    // What follows a closing quote goes on with that value. So does an indented line, for pip.
    if (field.keys.length > 0 || /^[\r\n]?$/.test(text.charAt(field.start - 1))) keys = field.keys;
    return withoutRemark({ ...field, keys });
  });
};
