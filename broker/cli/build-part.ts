// Turns a file of a bundle into the function that start.cts calls.
import { transform } from "esbuild";

const HELPERS = `function placeOf(name) {
  const filename = require("node:path").join(bundleFolder, name);
  return { filename, get url() { return require("node:url").pathToFileURL(filename).href; } };
}
function defaultExportOf(exports) {
  return exports.__esModule ? exports.default : exports;
}`;

// The forms in which esbuild prints these statements. Any other is a syntax error when the part is compiled.
const IMPORT = /^import (?:([\w$]+)(?:, | ))?(?:\* as ([\w$]+) |\{([\w\s,$]*)\} )?(?:from )?("[^"]+");$/gm;
const EXPORTS = /^export \{([\w\s,$]*)\};\n(?![^])/m;
const DEFAULT_EXPORT = /^export default (.*);\n(?![^])/m;

function asRequire(_statement: string, byDefault = "", whole = "", names = "", from = ""): string {
  const statements = [
    byDefault && `const ${byDefault} = defaultExportOf(require(${from}));`,
    whole && `const ${whole} = require(${from});`,
    names && `const {${names.replaceAll(" as ", ": ")}} = require(${from});`,
  ];
  return statements.join("") || `require(${from});`;
}

const exporting = (members: string): string => `module.exports = { __esModule: true, ${members} };\n`;

/** V8 keeps a part's source, at two bytes a character if any one needs them. esbuild leaves some in comments and patterns. */
function asAscii(code: string): string {
  return code.replace(/[\x80-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * esbuild's own CommonJS would define two getters for each export at every start, and look a function up by its name
 * at every call. Plain constants do, since no export changes once its part has loaded. `imports` is the number of
 * import statements that esbuild has printed.
 */
export async function partOf(text: string, imports: number): Promise<string> {
  const { code } = await transform(text, { supported: { "dynamic-import": false } });
  if ((code.match(IMPORT) ?? []).length !== imports) throw new Error("a line of a text looks like an import statement");
  const body = code
    .replace(IMPORT, asRequire)
    .replace(EXPORTS, (_, names: string) => exporting(names.replace(/([\w$]+) as ([\w$]+)/g, "$2: $1")))
    .replace(DEFAULT_EXPORT, (_, value: string) => exporting(`default: ${value}`));
  return `(function (module, require, bundleFolder) { "use strict";\n${asAscii(body)}${HELPERS}})`;
}
