// Copies the files and variables that the table lists for one tool.
import { CELL_HOME, type Link } from "../../../cell-launcher/plan/spec.js";
import { joinPath, parentPath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { passes, whyNotGiven } from "../../../policy/decide/environment.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { SettingsFormat, Tool, ToolFile } from "../../../policy/presets/tools.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { type Field, type Format, plainField } from "../files/masking/formats/field.js";
import { loadTomlFields } from "../files/masking/formats/toml.js";
import { xmlFields } from "../files/masking/formats/xml.js";
import { loadYamlFields } from "../files/masking/formats/yaml.js";
import { parseFields, withValues } from "../files/masking/mask.js";
import { withPairNames } from "../files/masking/pairs.js";
import { SETTINGS } from "../../protocol/settings-place.js";
import type { Copies } from "./copies.js";
import { withoutPasswords } from "./gradle-script.js";
import { toolIniFields } from "./ini.js";
import { netrcFields } from "./netrc.js";
import type { SecretValues } from "./secret-values.js";
import { type ToolSetting, ToolValues } from "./tool-values.js";

const XML_COMMENT = /(<!\[CDATA\[[^]*?\]\]>)|<!--[^]*?-->/g;
const XML_ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

type ParsedFormat = Exclude<SettingsFormat, "text" | "gradle">;

const FORMATS: Readonly<Record<ParsedFormat, () => Format | Promise<Format>>> = {
  ini: () => toolIniFields,
  toml: loadTomlFields,
  yaml: loadYamlFields,
  xml: () => xmlFields,
  netrc: () => netrcFields,
};

/** A file of the host, and the place of its copy. */
interface Source {
  readonly name: RawPath;
  readonly at: RawPath;
  readonly text: string;
  readonly format: ParsedFormat;
}

interface Parsed extends Source {
  readonly settings: readonly ToolSetting[];
}

export interface ToolCopy {
  readonly env: Readonly<Record<string, string>>;
  /** Where the user has no file now, an earlier run may have left a link in the cell's home. */
  readonly staleLinks: readonly Link[];
}

/** The path in a cell, and on the host. Undefined if it lies beside a program that is not installed. */
function placesOf(
  { at, movedTo = [] }: ToolFile,
  { run, home }: Copies,
): { inCell: RawPath; onHost: RawPath } | undefined {
  const { callerEnv } = run;
  const [, program, rest = ""] = /^\{(\w+)\}\/(.*)/.exec(at) ?? [];
  const onPath = program === undefined ? [] : namesOnPath(program, pathText(run.searchPath));
  // With a symlink in the workspace's part of PATH, a cell would choose the folder that is read.
  const installed = onPath.find((name) => !run.policy.writable.reach(rawPath(name)));
  if (program !== undefined && installed === undefined) return undefined;
  const usual = installed ? joinPath(parentPath(parentPath(truePath(rawPath(installed)).path)), rest) : at;
  const inConfig = at.startsWith("~/.config/") ? [at.replace("~/.config", "$XDG_CONFIG_HOME")] : [];
  const moved = [...movedTo, ...inConfig]
    .map((place) => place.replace(/^\$(\w+)/, (_, name: string) => rawPath(callerEnv[name] || "unset")))
    .find((place) => place.startsWith("/"));
  return {
    inCell: usual.replace(/^~/, CELL_HOME) as RawPath,
    onHost: (moved ?? usual.replace(/^~/, () => home)) as RawPath,
  };
}

export async function copyTool(copies: Copies, tool: Tool): Promise<ToolCopy> {
  const { sources, staleLinks } = findSources(copies, tool);
  const values = new ToolValues(copies, tool);
  const parsed: Parsed[] = [];
  for (const source of sources) {
    const { name, at, text, format } = source;
    const fields = parseFields(text, await FORMATS[format]());
    const settings = fields && withPairNames(fields).map((field) => values.settingOf(field, name));
    if (settings) parsed.push({ ...source, settings });
    else copies.refuse(name, `it is not valid ${format.toUpperCase()} in UTF-8`, at);
  }
  const variables = variablesOf(copies, tool).map((field) => values.settingOf(field));

  // A token and its registry may stand in different files, so all are read before any is written.
  const all = [...parsed.flatMap(({ settings }) => settings), ...variables].filter(
    ({ field }) => field.kind === "value",
  );
  for (const file of parsed) copies.put(file.at, contentOf(file, values, copies.secretsOf(file.name), all));
  const env = variables.map((setting) => {
    const shown = values.shown(copies.secretsOf(`$${setting.key}` as RawPath), setting, undefined, all);
    return [setting.key, pathText(shown as RawPath)] as const;
  });
  return { env: Object.fromEntries(env), staleLinks };
}

/** Those that `--env` could give a cell too: none that holds a secret of the policy, or is beyond the admin's ceiling. */
function variablesOf({ run }: Copies, tool: Tool): Field[] {
  const { callerEnv, policy } = run;
  return Object.entries(callerEnv).flatMap(([name, value]) => {
    if (!value || !tool.variables?.test(name)) return [];
    const reason = whyNotGiven(policy, name);
    if (reason === undefined || passes(policy, name)) return plainField("value", 0, rawPath(value), [name]);
    if (!policy.env.withheld.includes(name) && !(name in policy.env.set))
      run.tell(`cells do not get $${name}: ${reason}`);
    return [];
  });
}

/** Scripts, and files in no known format, are copied at once. */
function findSources(copies: Copies, { files }: Tool): { sources: Source[]; staleLinks: Link[] } {
  const sources: Source[] = [];
  const staleLinks: Link[] = [];
  for (const file of files) {
    const places = placesOf(file, copies);
    if (!places) continue;
    const { format } = file;
    const take = (name: RawPath, content: Buffer, at: RawPath): void => {
      const text = content.toString("latin1");
      copies.withhold(truePath(name).path);
      if (format === "gradle") copies.put(at, withoutPasswords(copies, name, content));
      // The examples in Maven's comments would count as settings.
      else if (format !== "text")
        sources.push({ name, at, format, text: format === "xml" ? text.replace(XML_COMMENT, "$1") : text });
    };
    const copy = copies.copy(places.onHost, format === "text" ? undefined : take);
    if (copy) copies.showAt(places.inCell, copy);
    else if (file.at.startsWith("~/")) staleLinks.push({ at: places.inCell, target: SETTINGS });
  }
  return { sources, staleLinks };
}

function contentOf(file: Parsed, values: ToolValues, secrets: SecretValues, all: readonly ToolSetting[]): Buffer {
  let previous: Field | undefined;
  const changes = file.settings.map((setting) => {
    const { field } = setting;
    // People leave old tokens in comments, and no tool needs them.
    if (isComment(file, field)) return { field, value: "" };
    const isXmlPassword = file.format === "xml" && setting.key.endsWith(".password");
    const read = isXmlPassword ? { ...setting, value: decodeXml(setting.value) } : setting;
    const value = values.shown(secrets, read, previous, all);
    if (field.kind === "value") previous = field;
    return { field, value };
  });
  return Buffer.from(withValues(file.text, changes), "latin1");
}

/** YAML's anchors and tags are fields of the same kind, but follow no `#`. */
function isComment({ text, format }: Source, { kind, start, value }: Field): boolean {
  if (kind !== "comment") return false;
  return format !== "yaml" || !/^[!&*%]/.test(value) || /#[ \t]*$/.test(text.slice(Math.max(start - 64, 0), start));
}

function decodeXml(text: string): string {
  return text.replace(/&(\w+);/g, (entity, name: string) => XML_ENTITIES[name] ?? entity);
}
