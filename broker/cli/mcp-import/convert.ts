// One server of a client's settings, as tables of a policy. No key stays in them.
import path from "node:path";
import { npxPackage } from "../../../policy/language/npx.js";
import { keyShapes } from "../../../policy/secrets/key-shapes.js";
import { tomlValue } from "../../monitor/run/agents/setup/documents.js";
import { type Fields, fieldsOf } from "../../protocol/json-rpc.js";
import { type Entry, readEntry } from "./entry.js";

const SECRET_NAME = /(?:key|token|secret|passw(?:or)?d|credentials?|authorization|cookie|[_-](?:pat|auth|pass))$/i;
const PASSWORD_IN_URL = /:\/\/[^/@\s]*:[^/@\s]+@/;
const REFERENCE = /^\$(?:\{(?:env:)?(\w+)(?::-)?\}|(\w+))$/;
const WITH_DEFAULT = /\$\{(\w+):-([^}]+)\}/g;
const VARIABLE = /\$\{[^}]*\}|^\$\w+$/g;
/** In a URL's query or in JSON, where no placeholder could be sent in its place. */
const KEY_WITHIN = /(?:[?&]|")[\w-]*(?:key|token|secret|password)(?:=|" *: *")[^$"&\s]{8}/i;
const INPUT = /^\$\{input:[^}]+\}$/;
const NO_LAUNCHER = "its launcher cannot fetch or run images in a cell; install the server and name its program";
/** Where the keys of well-known services go, by a word in the variable's name. */
const HOSTS: Readonly<Record<string, string>> = {
  GITHUB: "api.github.com",
  GITLAB: "gitlab.com",
  SLACK: "slack.com",
  NOTION: "api.notion.com",
  STRIPE: "api.stripe.com",
  BRAVE: "api.search.brave.com",
  TAVILY: "api.tavily.com",
  FIRECRAWL: "api.firecrawl.dev",
  CIRCLECI: "circleci.com",
};

export interface Converted {
  readonly toml: string;
  /** The inline keys, by the file that is to hold each. */
  readonly keys: ReadonlyMap<string, string>;
  /** What a person still has to do. */
  readonly notes: readonly string[];
}

const isKey = (name: string, value: string): boolean =>
  !/^\d{0,5}$|^(?:true|false)$/.test(value) &&
  (SECRET_NAME.test(name) || PASSWORD_IN_URL.test(value) || [...keyShapes(value)].length > 0);

function table(name: string, fields: Fields): string {
  const set = Object.entries(fields).filter(([key, value]) => key === "hosts" || Object.keys(value ?? "").length > 0);
  return `[${name}]\n${set.map(([key, value]) => `${key} = ${tomlValue(value)}\n`).join("")}`;
}

/** Cursor takes a whole command line in the place of the program. */
function commandOf({ command = "", args = [] }: Entry): string[] {
  if (!/^[^/]*\s/.test(command)) return [command, ...args];
  if (/["'\\]/.test(command)) throw new Error("its command has quotes; put its arguments in args");
  return [...command.trim().split(/\s+/), ...args];
}

/** For tables that are used as they are, in one workspace. Nobody completes them, so the notes give no such advice. */
export interface AsIs {
  /** Ends the name of each secret. */
  readonly secretSuffix: string;
}

/** Throws the reason where a server cannot be hosted. `folder` is for the files of keys. */
export function convert(name: string, written: Fields, folder: string, home: string, asIs?: AsIs): Converted {
  const { entry, unread } = readEntry(written);
  const address = entry.httpUrl ?? entry.url ?? entry.serverUrl;
  if (address !== undefined && (!URL.canParse(address) || address.includes("${")))
    throw new Error("its URL is not written out in full");
  const url = address === undefined ? undefined : new URL(address);
  if (entry.disabled === true || entry.enabled === false) throw new Error("it is switched off");
  if (entry.type === "sse" || url?.pathname.endsWith("/sse")) throw new Error("it needs a Streamable HTTP address");
  if (!url && !entry.command) throw new Error("it has neither a command nor a URL");
  if (url && (url.username || [...url.searchParams].some((pair) => isKey(...pair)) || isKey("", url.href)))
    throw new Error("its URL holds a key, and the broker puts keys only in headers");
  const keys = new Map<string, string>();
  const secrets = new Map<string, { from: string; hosts: string[] }>();
  const notes = unread.length > 0 ? [`these settings were not carried over: ${unread.join(", ")}`] : [];
  const placed = (text: string, workspace = "${workspace}"): string =>
    text.replaceAll("${workspaceFolder}", workspace).replace(/\$\{(?:userHome|(?:env:)?HOME)\}/g, () => home);

  function secret(label: string, value: string): string {
    const variable = `${name}_${label}${asIs?.secretSuffix ?? ""}`.toUpperCase().replace(/[^A-Z0-9]+/g, "_");
    const [, braced, bare] = REFERENCE.exec(value) ?? [];
    const source = INPUT.test(value) ? variable : (braced ?? bare);
    const known = label
      .toUpperCase()
      .split(/[_-]/)
      .flatMap((word) => HOSTS[word] ?? []);
    const hosts = url ? [url.host] : known;
    if (source === undefined) keys.set(path.join(folder, variable), value);
    else notes.push(`${source} must be set where Cellward starts`);
    if (hosts.length === 0 && !asIs) notes.push(`name the host of ${variable} in its hosts and in the server's`);
    secrets.set(variable, { from: source ? `env:${source}` : `file:${path.join(folder, variable)}`, hosts });
    return `\${${variable}}`;
  }
  function withDefaults(text: string): string {
    return text.replace(WITH_DEFAULT, (_whole, variable: string, fallback: string) => {
      notes.push(`\${${variable}} is not filled in, and its default is used`);
      return fallback;
    });
  }
  function guarded(label: string, given: string): string {
    const text = asIs ? withDefaults(placed(given)) : placed(given);
    const [, scheme = "", value = ""] = /^((?:Bearer|Basic|token) )?(.*)$/is.exec(text) ?? [];
    if (isKey(label, value) || /^Bearer/i.test(scheme)) return scheme + secret(label, value);
    if (KEY_WITHIN.test(text)) throw new Error(`a key stands inside its ${label}, where the broker cannot put it`);
    for (const variable of text.match(VARIABLE) ?? [])
      if (variable !== "${workspace}")
        notes.push(asIs ? `${variable} is not filled in` : `write the value of ${variable} in its place`);
    return text;
  }
  const each = (fields: Fields): Fields =>
    Object.fromEntries(
      Object.entries(fields).flatMap(([key, value]) => (value === null ? [] : [[key, guarded(key, String(value))]])),
    );
  const referred = (pairs: [string, unknown][]): Fields =>
    Object.fromEntries(pairs.map(([key, variable]) => [key, `\${${String(variable)}}`]));

  let server: Fields;
  if (url) {
    const bearer = entry.bearer_token_env_var && { authorization: `Bearer \${${String(entry.bearer_token_env_var)}}` };
    const headers = [
      entry.headers,
      entry.http_headers,
      referred(Object.entries(fieldsOf(entry.env_http_headers))),
      bearer,
    ];
    server = {
      url: url.href,
      headers: each(Object.fromEntries(headers.flatMap((table) => Object.entries(fieldsOf(table))))),
    };
  } else {
    const [program = "", ...words] = commandOf(entry);
    const args = words.map((word, index, all) => {
      const [, label, value] = /^(-*[\w-]+)[=:] ?(?!\/\/)(.*)$/s.exec(word) ?? [];
      if (label && value) return word.slice(0, -value.length) + guarded(label, value);
      const option = all[index - 1] ?? "";
      return guarded(/^-[\w-]+$/.test(option) && !word.startsWith("-") ? option : `argument_${index}`, word);
    });
    const env = each({ ...referred((entry.env_vars ?? []).map((one) => [one, one])), ...fieldsOf(entry.env) });
    const hosts = [...new Set([...secrets.values()].flatMap((one) => one.hosts))];
    const command = [placed(program), ...args];
    const fromNpm = npxPackage(command);
    server = { ...(fromNpm ?? { command }), cwd: entry.cwd && placed(entry.cwd, "."), env, hosts };
    if (!fromNpm && /^(?:.*\/)?(?:npx|uvx|pipx|bunx|docker|podman)$/.test(program)) {
      if (asIs) throw new Error(NO_LAUNCHER);
      notes.push(NO_LAUNCHER);
    }
    // Its client would start it in the project, where its code may lie too.
    if (asIs) server.workspace = "read";
    else notes.push("it starts with no files; grant what it needs with read, write, workspace and hosts");
  }
  const tables = [...secrets].map(([variable, fields]) => table(`secrets.${variable}`, fields));
  const toml = [table(`mcp.servers.${name}`, { ...server, secrets: [...secrets.keys()] }), ...tables].join("\n");
  return { toml, keys, notes };
}
