// From the bytes of one file to its value. The only module that loads the TOML parser.
import { type AST, ParseError, parseTOML } from "toml-eslint-parser";
import { messageOf } from "../../broker/protocol/errors.js";
import { otherFormat } from "../../broker/protocol/formats.js";
import { PolicyError, type Problem } from "./problems.js";
import { keyName, type KeyPath, locate, type Places } from "./source.js";

export type Table = Record<PropertyKey, unknown>;
export type Report = (path: KeyPath, cause: string) => void;

export interface Toml {
  readonly value: Table;
  readonly places: Places;
  /** What has been reported so far. */
  readonly problems: Problem[];
  readonly report: Report;
}

/** The file's value, and where each part of it stands. Tables have no prototype for a key to reach. */
function evaluate(program: AST.TOMLProgram, places: Record<string, [number, number]>, report: Report): Table {
  const root = Object.create(null) as Table;

  function put(path: KeyPath, { loc }: AST.TOMLNode, value: unknown): void {
    let parent = root;
    for (const [depth, key] of path.entries()) {
      const empty = typeof path[depth + 1] === "number" ? [] : Object.create(null);
      if (key === "__proto__") return report(path, "this cannot be a key");
      if (parent[key] === undefined) {
        places[keyName(path.slice(0, depth + 1))] = [loc.start.line, loc.start.column + 1];
        parent[key] = depth === path.length - 1 ? (value ?? empty) : empty;
      }
      parent = parent[key] as Table;
    }
  }

  function visit(path: KeyPath, node: AST.TOMLContentNode | AST.TOMLTable, at: AST.TOMLNode): void {
    if (path.length > 16) throw new Error("tables and lists are nested too deeply");
    put(path, at, node.type === "TOMLValue" ? node.value : node.type === "TOMLArray" ? [] : undefined);
    if (node.type === "TOMLArray") node.elements.forEach((item, index) => visit([...path, index], item, item));
    else if (node.type !== "TOMLValue") node.body.forEach((pair) => visitPair(path, pair));
  }

  function visitPair(path: KeyPath, pair: AST.TOMLKeyValue): void {
    visit([...path, ...pair.key.keys.map((key) => (key.type === "TOMLBare" ? key.name : key.value))], pair.value, pair);
  }

  for (const node of program.body[0].body)
    if (node.type === "TOMLTable") visit(node.resolvedKey, node, node);
    else visitPair([], node);
  return root;
}

export function readToml(file: string, bytes: Uint8Array): Toml {
  const places = Object.create(null) as Record<string, [number, number]>;
  const problems: Problem[] = [];
  const report: Report = (path, cause) => {
    const name = keyName(path);
    problems.push({ file, ...locate(places, name), message: `${name}: ${cause}` });
  };

  let value: Table;
  let text = "";
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    value = evaluate(parseTOML(text), places, report);
  } catch (error) {
    const at = error instanceof ParseError ? { line: error.lineNumber, column: error.column + 1 } : {};
    // A no-break space or a curly quote looks right in an editor.
    const code = (error instanceof ParseError && text.codePointAt(error.index)) || 0;
    const found = code > 0x7e ? ` (U+${code.toString(16).toUpperCase().padStart(4, "0")}, which is not ASCII)` : "";
    throw new PolicyError([{ file, ...at, message: `not valid TOML in UTF-8: ${messageOf(error)}${found}` }]);
  }
  // The keys of a newer format would each be reported as a mistake.
  if (typeof value.version === "number" && value.version > 1)
    throw new PolicyError([{ file, ...locate(places, "version"), message: `it ${otherFormat(value.version, 1)}` }]);
  return { value, places, problems, report };
}
