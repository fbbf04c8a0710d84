// The syntax of git's config files. A difference from git's own parser would let a setting pass unseen.
import { CellwardError } from "../../broker/protocol/errors.js";
import { PROGRAM_LIMITS } from "../../broker/protocol/limits.js";

/** One character for each byte. Section and name are in lower case; a subsection in quotes keeps its case. */
export interface ConfigEntry {
  readonly key: string;
  /** Undefined for a key without `=`, which git reads as true. */
  readonly value: string | undefined;
}

/** `remote.origin.url` has the pattern `remote.*.url` and the subsection `origin`. */
export function keyParts(key: string): { section: string; subsection: string; name: string; pattern: string } {
  const [first, last] = [key.indexOf("."), key.lastIndexOf(".")];
  const section = key.slice(0, Math.max(first, 0)) + (first === last ? "" : ".*");
  const name = key.slice(last + 1);
  return { section, subsection: first === last ? "" : key.slice(first + 1, last), name, pattern: `${section}.${name}` };
}

const BLANK = /[ \t\r\n]+|[#;][^\n]*/y;
const SECTION = /\[([A-Za-z0-9.-]*)(?:\]|[ \t\r]+")/y;
const SUBSECTION_PART = /([^"\\\n]+)|\\([^\n])/y;
const NAME = /([A-Za-z][A-Za-z0-9-]*)[ \t]*([=\n])/y;
const VALUE_PART = /[ \t\r]+|\\[^]|[^ \t\r\n\\"#;]+|[^]/y;
const ESCAPES: Readonly<Record<string, string>> = { "\n": "", t: "\t", b: "\b", n: "\n", "\\": "\\", '"': '"' };

type Take = (pattern: RegExp) => RegExpExecArray | null;

/** Undefined where git would report a bad line. */
export function parseGitConfig(bytes: Uint8Array): ConfigEntry[] | undefined {
  const source = Buffer.from(bytes).toString("latin1");
  // Git reads the end of the file as a line feed, as often as it is asked.
  const text = `${source.replace(/^\xef\xbb\xbf/, "").replaceAll("\r\n", "\n")}\n\n`;
  let at = 0;
  const take: Take = (pattern) => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };

  const entries: ConfigEntry[] = [];
  let stem = "";
  let keyBytes = 0;
  while (at < text.length) {
    if (take(BLANK)) continue;
    if (text[at] === "[") {
      const section = readSection(take);
      if (!section) return undefined;
      stem = `${section}.`;
      continue;
    }
    const [, name, next] = take(NAME) ?? [];
    const value = next === "=" ? readValue(take) : undefined;
    if (!name || value === null) return undefined;
    // Each key repeats its section, so a small file can spell out terabytes.
    if ((keyBytes += stem.length + name.length) > PROGRAM_LIMITS.gitConfigBytes)
      throw new CellwardError(
        "limit",
        `the keys of a git config take more than ${PROGRAM_LIMITS.gitConfigBytes >> 20} MiB`,
      );
    entries.push({ key: untilNul(stem + name.toLowerCase()), value: value && untilNul(value) });
  }
  return entries;
}

export function gitValue(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}

/** A file that git reads as these entries. One that is in no section means nothing to git, and is left out. */
export function formatGitConfig(entries: readonly ConfigEntry[]): Buffer {
  let previous = "";
  const lines = entries
    .filter(({ key }) => keyParts(key).section !== "")
    .map(({ key, value }) => {
      const { section, subsection, name } = keyParts(key);
      const heading = section.endsWith(".*") ? `[${section.slice(0, -2)} ${gitValue(subsection)}]\n` : `[${section}]\n`;
      const line = `${heading === previous ? "" : heading}\t${name}${value === undefined ? "" : ` = ${gitValue(value)}`}\n`;
      previous = heading;
      return line;
    });
  return Buffer.from(lines.join(""), "latin1");
}

/** Git hands keys and values on as C strings, so `[core "editor\0"]` sets core.editor whatever name follows. */
export function untilNul(text: string): string {
  const end = text.indexOf("\0");
  return end < 0 ? text : text.slice(0, end);
}

function readSection(take: Take): string | undefined {
  const header = take(SECTION);
  let name = header?.[1]?.toLowerCase();
  if (!header?.[0].endsWith('"')) return name;
  name += ".";
  for (let part; (part = take(SUBSECTION_PART));) name += part[1] ?? part[2] ?? "";
  return take(/"\]/y) ? name : undefined;
}

function readValue(take: Take): string | null {
  let value = "";
  let spaces = "";
  let quoted = false;
  for (let part; (part = take(VALUE_PART)?.[0] ?? "\n") !== "\n";) {
    if (!quoted && (part === "#" || part === ";")) take(/[^\n]*/y);
    else if (!quoted && /^[ \t\r]/.test(part)) spaces = value && part;
    else {
      if (part === '"') quoted = !quoted;
      const piece = part === '"' ? "" : part.startsWith("\\") ? ESCAPES[part.slice(1)] : part;
      if (piece === undefined) return null;
      value += spaces + piece;
      spaces = "";
    }
  }
  return quoted ? null : value;
}
