// The JSON Schema for editors and the reference page, both from the schema that validates.
import { z } from "zod";
import { SENDING } from "../decide/endpoint.js";
import { ALWAYS_PASSED } from "../language/compile.js";
import { readPresets } from "../language/presets.js";
import { documentSchema } from "../language/schema.js";
import { DEVICE_GROUPS } from "../presets/devices.js";
import { FLOW_PRESETS, GROUP_CALLS, NETWORK_GROUPS } from "../presets/groups.js";
import { HIDE_CONDITIONS, type HideCondition } from "../model/files.js";
import { DEPENDENCY_FOLDERS, PROTECTIONS } from "../presets/protections.js";

interface Schema {
  readonly type?: string | readonly string[];
  readonly title?: string;
  readonly description?: string;
  readonly const?: unknown;
  readonly enum?: readonly string[];
  readonly anyOf?: readonly Schema[];
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly propertyNames?: Schema;
  readonly additionalProperties?: Schema | boolean;
}

export function jsonSchema(): Schema {
  const schema = z.toJSONSchema(documentSchema, { io: "input", target: "draft-7" }) as Schema;
  return { ...schema, title: "Cellward policy" };
}

const code = (text: unknown): string => `\`${text}\``;
const codes = (texts: Iterable<string>): string => [...texts].map(code).join(", ");
const table = (heads: readonly string[], rows: readonly (readonly string[])[]): string =>
  [heads, heads.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");

function kindOf(schema: Schema): string {
  const { title, anyOf, items, propertyNames, additionalProperties: values } = schema;
  if (title) return title;
  if (schema.const !== undefined) return code(schema.const);
  if (schema.enum) return codes(schema.enum);
  if (anyOf) return anyOf.map(kindOf).join(" or ");
  if (items) return `list of ${kindOf(items)}`;
  if (typeof values === "object") return `table: ${propertyNames?.title ?? "name"} = ${kindOf(values)}`;
  return schema.type === "integer" ? "number" : String(schema.type ?? "anything");
}

/** A row for each key beneath `schema`. `forms` gathers the tables that can stand in lists. */
function rowsOf(schema: Schema, prefix: string, forms: Map<string, Schema>): string[][] {
  return Object.entries(schema.properties ?? {}).flatMap(([key, property]) => {
    if (property.properties && !property.title) return rowsOf(property, `${prefix}${key}.`, forms);
    const named = property.additionalProperties;
    if (typeof named === "object" && named.properties) return rowsOf(named, `${prefix}${key}.NAME.`, forms);
    for (const form of property.items?.anyOf ?? []) if (form.properties && form.title) forms.set(form.title, form);
    return [[code(prefix + key), kindOf(property), property.description ?? ""]];
  });
}

function keyTables(): string[] {
  const { version, extends: extended, ...sections } = jsonSchema().properties ?? {};
  const heads = ["Key", "Value", "Meaning"];
  const top = rowsOf({ properties: { version: version ?? {}, extends: extended ?? {} } }, "", new Map());
  return [
    "### Top level",
    table(heads, top),
    ...Object.entries(sections).flatMap(([name, section]) => {
      const named = typeof section.additionalProperties === "object" ? section.additionalProperties : undefined;
      const inner = named ?? section.items ?? section;
      const forms = new Map<string, Schema>();
      const rows = inner.title ? [] : rowsOf(inner, "", forms);
      return [
        `### ${code(section.items ? `[[${name}]]` : `[${name}${named ? ".NAME" : ""}]`)}`,
        ...(section.description ? [section.description] : []),
        ...(rows.length > 0 ? [table(heads, rows)] : []),
        ...[...(name === "ceiling" ? [] : forms)].flatMap(([title, form]) => [
          `The keys of ${/^[aeiou]/.test(title) ? "an" : "a"} ${title}:`,
          table(heads, rowsOf(form, "", forms)),
        ]),
      ];
    }),
  ];
}

const CONDITIONS: Readonly<Record<HideCondition, string>> = {
  "private-key": "If they hold a private key",
  "secret-value": "If a value in them is named as a secret or looks like one",
  "any-value": "Unless they are shown to hold no value",
};

function defaultTables(): string[] {
  const listed = (patterns = ""): string => codes(patterns.split(/\s+/));
  const presets = [...readPresets()].filter(([name]) => !name.includes("/"));
  const settings = (value: object, prefix = ""): string[] =>
    Object.entries(value).flatMap(([key, inner]) =>
      typeof inner === "object" && !Array.isArray(inner)
        ? settings(inner, `${prefix}${key}.`)
        : [`${prefix}${key} = ${JSON.stringify(inner)}`],
    );
  return [
    "### Protected files",
    `They apply at any depth in the workspace and in write grants, but not in read grants, nor beneath ${codes(DEPENDENCY_FOLDERS)}. A name that is hidden by default is hidden as a file, not as a folder, and so are its [copies](hidden-files.md#copies).`,
    ...Object.entries(PROTECTIONS).map(([name, entry]) =>
      [
        `**${code(name)}** (${entry.action}). ${entry.reason}`,
        entry.patterns && `${listed(entry.patterns)}.`,
        ...HIDE_CONDITIONS.map((condition) => {
          const patterns = entry.action === "hide" && entry.onlyIf?.[condition];
          return patterns && `${CONDITIONS[condition]}: ${listed(patterns)}.`;
        }),
        entry.action === "ask" &&
          entry.byContent &&
          `Only if a key changes that is not known to be harmless: ${listed(entry.byContent.map((file) => file.patterns).join(" "))}.`,
        entry.except && `Except ${listed(entry.except)}.`,
      ]
        .filter(Boolean)
        .join(" "),
    ),
    "### Requests that ask",
    table(
      ["Name", "Reason"],
      Object.entries(SENDING).map(([name, { reason }]) => [code(name), reason]),
    ),
    "### Variables that cells inherit",
    `${codes(ALWAYS_PASSED)}.`,
    "### Presets",
    table(
      ["`extends`", "Sets"],
      presets.map(([name, { document }]) => [
        code(name),
        codes(settings(document).filter((one) => !one.startsWith("version"))),
      ]),
    ),
    table(
      ["`[network] groups`", "Allows"],
      Object.entries(NETWORK_GROUPS).map(([name, rules]) => {
        const { allow = [], readOrAsk = [] } = GROUP_CALLS[name] ?? {};
        const whole = allow.length > 0 ? `. With nothing beneath the path: ${codes(allow)}` : "";
        const asking = readOrAsk.length > 0 ? `. With approval, unless the body only reads: ${codes(readOrAsk)}` : "";
        return [code(name), codes(rules) + whole + asking];
      }),
    ),
    table(
      ["`[devices] groups`", "Looks for"],
      Object.entries(DEVICE_GROUPS).map(([name, nodes]) => [code(name), codes(nodes)]),
    ),
    table(
      ["`[flows] presets`", "Labels"],
      Object.entries(FLOW_PRESETS).map(([name, labels]) => [code(name), codes(settings(labels))]),
    ),
  ];
}

const GENERATED_MARK = "<!-- The rest of this page is written by `make reference`, from policy/language/schema.ts. -->";

/** Keeps what `page` has before the mark. */
export function referencePage(page: string): string {
  const [written] = page.split(GENERATED_MARK);
  return `${written}${[GENERATED_MARK, "## Keys", ...keyTables(), "## Defaults and presets", ...defaultTables()].join("\n\n")}\n`;
}
