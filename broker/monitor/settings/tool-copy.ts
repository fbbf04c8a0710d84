// Copies the files and variables that the table lists for one tool.
import { CELL_HOME, type Link } from "../../../cell-launcher/plan/spec.js";
import { joinPath, parentPath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { SettingsFormat, Tool, ToolFile } from "../../../policy/presets/tools.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { type Field, type Format, plainField } from "../files/masking/formats/field.js";
import { tomlFields } from "../files/masking/formats/toml.js";
import { xmlFields } from "../files/masking/formats/xml.js";
import { yamlFields } from "../files/masking/formats/yaml.js";
import { parseFields, withValues } from "../files/masking/mask.js";
import { withPairNames } from "../files/masking/pairs.js";
import { type Copies, SETTINGS } from "./copies.js";
import { toolIniFields } from "./ini.js";
import { netrcFields } from "./netrc.js";
import { type ToolSetting, ToolValues } from "./tool-values.js";

const XML_COMMENT = /(<!\[CDATA\[[^]*?\]\]>)|<!--[^]*?-->/g;
const XML_ENTITIES: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const FORMATS: Readonly<Record<Exclude<SettingsFormat, "text">, Format>> = {
  ini: toolIniFields,
  toml: tomlFields,
  yaml: yamlFields,
  xml: xmlFields,
  netrc: netrcFields,
};

interface Parsed {
  readonly name: RawPath;
  readonly at: RawPath;
  readonly text: string;
  readonly format: SettingsFormat;
  readonly settings: readonly ToolSetting[];
}

/** The path in a cell, and on the host. Undefined if it lies beside a program that is not installed. */
function placesOf(
  { at, movedTo = [] }: ToolFile,
  { run, home }: Copies,
): { inCell: RawPath; onHost: RawPath } | undefined {
  const { callerEnv } = run;
  const [, program, rest = ""] = /^\{(\w+)\}\/(.*)/.exec(at) ?? [];
  const [installed] = program === undefined ? [] : namesOnPath(program, pathText(run.searchPath));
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

export class ToolCopy {
  readonly env: Record<string, string> = {};
  /** Where the user has no file now, an earlier run may have left a link in the cell's home. */
  readonly absent: Link[] = [];
  readonly #values: ToolValues;
  readonly #parsed: Parsed[] = [];

  constructor(
    private readonly copies: Copies,
    private readonly tool: Tool,
  ) {
    this.#values = new ToolValues(copies, tool);
    for (const file of tool.files) this.#read(file);
    const variables = Object.entries(copies.run.callerEnv).flatMap(([name, value]) =>
      value && tool.variables?.test(name) ? this.#values.settingOf(plainField("value", 0, rawPath(value), [name])) : [],
    );
    // A token and its registry may stand in different files, so all are read before any is written.
    const all = [...this.#parsed.flatMap(({ settings }) => settings), ...variables].filter(isValue);
    for (const file of this.#parsed) copies.put(file.at, this.#contentOf(file, all));
    for (const setting of variables) {
      const secrets = copies.secretsOf(`$${setting.key}` as RawPath);
      this.env[setting.key] = pathText(this.#values.shown(secrets, setting, undefined, all) as RawPath);
    }
  }

  #read(file: ToolFile): void {
    const { copies } = this;
    const places = placesOf(file, copies);
    if (!places) return;
    const { format } = file;
    const parse = (name: RawPath, content: Buffer, at: RawPath): void => this.#parse(name, content, at, format);
    const copy = copies.copy(places.onHost, format === "text" ? undefined : parse);
    if (copy) copies.showAt(places.inCell, copy);
    else if (file.at.startsWith("~/")) this.absent.push({ at: places.inCell, target: SETTINGS });
  }

  #parse(name: RawPath, content: Buffer, at: RawPath, format: SettingsFormat): void {
    const written = content.toString("latin1");
    // The examples in Maven's comments would count as settings.
    const text = format === "xml" ? written.replace(XML_COMMENT, "$1") : written;
    const fields = format === "text" ? undefined : parseFields(text, FORMATS[format]);
    if (!fields) {
      this.copies.refuse(name, `it is not valid ${format.toUpperCase()} in UTF-8`, at);
      return;
    }
    const settings = withPairNames(fields).map((field) => this.#values.settingOf(field, `${name} ${field.parent}`));
    this.#parsed.push({ name, at, text, format, settings });
  }

  #contentOf({ name, text, format, settings }: Parsed, all: readonly ToolSetting[]): Buffer {
    const secrets = this.copies.secretsOf(name);
    let previous: Field | undefined;
    const changes = settings.map((setting) => {
      const { field } = setting;
      // People leave old tokens in comments, and no tool needs them. YAML's anchors and tags count as comments too.
      if (
        field.kind === "comment" &&
        !(format === "yaml" && /^[!&*%]/.test(text.charAt(field.start)) && !isInComment(text, field))
      )
        return { field, value: "" };
      const isXmlPassword = format === "xml" && setting.key.endsWith(".password");
      const read = isXmlPassword ? { ...setting, value: decodeXml(setting.value) } : setting;
      const value = this.#values.shown(secrets, read, previous, all);
      if (field.kind === "value") previous = field;
      return { field, value };
    });
    return Buffer.from(withValues(text, changes), "latin1");
  }
}

const isValue = ({ field }: ToolSetting): boolean => field.kind === "value";

function isInComment(text: string, { start }: Field): boolean {
  return /#[ \t]*$/.test(text.slice(Math.max(start - 64, 0), start));
}

function decodeXml(text: string): string {
  return text.replace(/&(\w+);/g, (entity, name: string) => XML_ENTITIES[name] ?? entity);
}
