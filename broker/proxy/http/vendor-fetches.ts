// A request to a model can have the vendor fetch an address or call an MCP server, beyond every rule for the network.
// One set of rules covers all vendors' formats, because a gateway may accept any of them at any path.
import { isUtf8 } from "node:buffer";
import { asBuffer } from "../detector/detector.js";
import { stringAt, visitJsonValues } from "./json-values.js";

/**
 * Places whose content is the caller's own data, which the vendor does not act on: tool arguments, schemas and
 * structured results. Each is a path from the top of the request, so that no other place can pass for one.
 */
const DATA_PLACES = [
  // Anthropic
  "messages.content.input",
  "(tools|messages.content.tool.definition).(inputschema|inputexamples)",
  "(outputconfig.format|outputformat).schema",
  // OpenAI
  "(input.)?tools(.tools)?.(parameters|outputschema|inputschema|annotations)",
  "(tools.function|functions).parameters",
  "(input|messages.toolcalls.function).arguments",
  "input.action",
  "text.format.schema",
  "responseformat.jsonschema",
  "(client)?metadata",
  // Bedrock's Converse
  "messages.content.(tooluse.input|toolresult.content.json)",
  "toolconfig.tools.toolspec.inputschema",
  // Gemini
  "tools.functiondeclarations",
  "contents.parts.(functioncall|functionresponse.response|toolcall|toolresponse|partmetadata)",
  "generationconfig.response(json)?schema",
];
/** Batches and token counts wrap an ordinary request. */
const WRAPPERS = "(requests.params.|generatecontentrequest.|request.)?";
const IN_DATA = new RegExp(`^${WRAPPERS}(${DATA_PLACES.join("|")}).`.replaceAll(".", "\\."));
const LONGEST_DATA_PLACE = 8;

/**
 * Tools that the vendor runs against an address of the model's choice. OpenAI's search opens pages, and is dated
 * `_2025_08_26`. Anthropic's only queries its own index, and is dated `_20250305`.
 */
const FETCHING_TOOL =
  /^(web_fetch)(?:_\d+)?$|^(web_search)(?:_preview)?(?:_\d{4}_\d\d_\d\d)?$|^(mcp)$|^openrouter:(web_\w+)$/i;
const FETCHING_FIELD =
  /^(mcpservers|urlcontext|externalapi|websearchoptions|fileuri|serverurl|s3location|datasources)$/;
const MEDIA_URL = /^(image|file|audio|video|document)url$/;

const NAME_CHARACTERS = 64;
const KNOWN_KEYS = 1_000;

const INFERENCE_PATH = /^[^?]*(\/(messages|responses|completions)\b|\/models\/[^/?]*(:|%3A)|\/model\/)/;

/** Google accepts both `fileData` and `file_data`, and servers written in Go ignore case. */
function fieldName(key = ""): string {
  return key.slice(0, NAME_CHARACTERS).toLowerCase().replaceAll("_", "");
}

/** Whether a field asks the vendor to contact a host, and by which name. `text` gives a string value, or else "". */
type Rule = (keys: readonly string[], text: () => string) => string | undefined;

const parentOf = (keys: readonly string[]): string => fieldName(keys.at(-2));

const RULES: readonly (readonly [field: RegExp, rule: Rule])[] = [
  [FETCHING_FIELD, (keys) => keys.at(-1)],
  [/^alloweddomains$/, (keys) => (parentOf(keys) === "networkpolicy" ? keys.at(-2) : undefined)],
  [/^filedata$/, (keys, text) => (/^\s*https?:/i.test(text()) ? keys.at(-1) : undefined)],
  [/^type$/, (_keys, text) => FETCHING_TOOL.exec(text())?.slice(1).join("")],
  [MEDIA_URL, (keys, text) => (/^(?!data:)[^]/.test(text()) ? keys.at(-1) : undefined)],
  [
    /^url$/,
    (keys, text) => {
      if (parentOf(keys) === "source") return "url";
      return MEDIA_URL.test(parentOf(keys)) && !text().startsWith("data:") ? keys.at(-2) : undefined;
    },
  ],
];

/** Gives the rule for a key. A conversation has the same few keys thousands of times, so each is looked up once. */
function ruleFinder(): (key: string) => Rule | null {
  const known = new Map<string, Rule | null>();
  return (key) => {
    let rule = known.get(key);
    if (rule !== undefined) return rule;
    const name = fieldName(key);
    rule = RULES.find(([field]) => field.test(name))?.[1] ?? null;
    if (known.size < KNOWN_KEYS) known.set(key, rule);
    return rule;
  };
}

function isInData(keys: readonly string[]): boolean {
  return IN_DATA.test(keys.slice(0, LONGEST_DATA_PLACE).map(fieldName).join("."));
}

/** Names the first tool or field that has the vendor contact another host. The policy calls such a request a relay. */
export function vendorFetchIn(path: string, body: Uint8Array): string | undefined {
  let relay: string | undefined;
  const ruleFor = ruleFinder();
  try {
    if (!isUtf8(body)) throw new SyntaxError("not UTF-8");
    // Every name that matters is ASCII, and Latin-1 is the fastest to decode.
    visitJsonValues(asBuffer(body).toString("latin1"), (keys, token) => {
      const rule = relay === undefined ? ruleFor((keys.at(-1) ?? "").slice(0, NAME_CHARACTERS)) : null;
      if (!rule || token === "null" || token === "[") return;
      const found = rule(keys, () => (token.startsWith('"') ? stringAt(token) : ""));
      if (found !== undefined && !isInData(keys)) relay = found.slice(0, 64);
    });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    // Google also accepts protobuf and loose JSON, where a relay would go unseen. Sign-in routes take forms.
    if (body.length > 0 && INFERENCE_PATH.test(path)) relay ??= "a body that is not standard JSON";
  }
  return relay;
}
