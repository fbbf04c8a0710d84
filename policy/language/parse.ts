// From the bytes of one file to a checked document. The only module that loads the schema.
import type { z } from "zod";
import { PolicyError } from "./problems.js";
import { type Document, documentSchema } from "./schema.js";
import type { KeyPath, Places } from "./source.js";
import { readToml, type Report } from "./toml.js";

export interface Parsed {
  readonly document: Document;
  readonly places: Places;
}

const KINDS: Readonly<Record<string, string>> = {
  array: "a list in [brackets]",
  object: "a table",
  record: "a table",
  string: "a string in quotes",
  boolean: "true or false",
  int: "a whole number",
};

function reportIssue(issue: z.core.$ZodIssue, within: KeyPath, report: Report): void {
  const path = [...within, ...(issue.path as KeyPath)];
  const wrongKind = (one: z.core.$ZodIssue): string[] =>
    one.code === "invalid_type" && one.path.length === 0 ? [KINDS[one.expected] ?? `a ${one.expected}`] : [];
  if (issue.code === "unrecognized_keys") {
    const causes = issue.message.split("\n");
    issue.keys.forEach((key, index) => report([...path, key], causes[index] ?? "unknown key"));
  } else if (issue.code === "invalid_union") {
    // The alternatives differ in kind, so the one of the right kind is the one that was meant.
    const meant = issue.errors.find((issues) => issues.flatMap(wrongKind).length === 0);
    if (meant) meant.forEach((inner) => reportIssue(inner, path, report));
    else report(path, `expected ${issue.errors.flat().flatMap(wrongKind).join(" or ")}`);
  } else if (issue.code === "invalid_key") issue.issues.forEach((inner) => reportIssue(inner, path, report));
  else if (issue.input === undefined && issue.code !== "custom" && path[0] !== "version") report(path, "is missing");
  else if (issue.code === "invalid_type") report(path, `expected ${wrongKind({ ...issue, path: [] }).join()}`);
  else
    report(path, issue.code === "too_small" && /array|string/.test(issue.origin) ? "cannot be empty" : issue.message);
}

export function parseDocument(file: string, bytes: Uint8Array): Parsed {
  return parseAs(documentSchema, file, bytes);
}

/** Any TOML file that has a schema. */
export function parseAs<Schema extends z.ZodType>(
  schema: Schema,
  file: string,
  bytes: Uint8Array,
): { document: z.output<Schema>; places: Places } {
  const { value, places, problems, report } = readToml(file, bytes);
  const { data, error } = schema.safeParse(value, { reportInput: true });
  error?.issues.forEach((issue) => reportIssue(issue, [], report));
  if (data && problems.length === 0) return { document: data, places };
  throw new PolicyError(problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0)));
}
