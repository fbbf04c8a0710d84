// Finds the service of this machine that each secret of a file belongs to: the one in its own URL, or the one that the
// settings beside it name, as DB_PORT does for DB_PASSWORD.
import { pathText, type RawPath } from "../../../../native/binding/raw-path.js";
import { formatAuthority, isLoopback, normalizeHost } from "../../../../policy/decide/address.js";
import { truePath } from "../../../../policy/language/true-path.js";
import { MASK_LIMITS } from "../../../protocol/limits.js";
import { parseFields, type Mask, type MaskedField } from "./mask.js";
import { snakeCase } from "./secret-values.js";

/** Either part may be missing. A host that starts with a slash is a unix socket, or its folder. */
interface Address {
  readonly host?: string;
  readonly port?: string;
  /** A scheme or a name that tells the usual port. */
  readonly kind: string;
}

const USUAL_PORTS: readonly (readonly [RegExp, readonly string[]])[] = [
  [/postgres|pgsql|(?:^|_)pg_/, ["5432"]],
  [/mysql|maria/, ["3306"]],
  [/redis|valkey/, ["6379"]],
  [/mongo/, ["27017"]],
  [/amqp|rabbit/, ["5672"]],
  [/mssql|sqlserver/, ["1433"]],
  [/^(?:db|database)_/, ["5432", "3306"]],
  [/^http$/, ["80"]],
  [/^https$/, ["443"]],
];
const NAMES_AN_ADDRESS =
  /(?:^|_)(?:base_|endpoint_)?(host|hostname|server|addr|address|socket|port|url|uri|endpoint|dsn)$/;
const URL_PARTS = /^(?:jdbc:)?([a-z][\w+]*):\/\/(?:\S*@)?([^/?#;\s@]*)([^\s@]*)$/i;
const HOST_AND_PORT = /^(.*?)(?::(\d{1,5}))?$/s;
const VARIABLE = /\$\{(\w+)\}|\$(\w+)/g;

/** libpq writes PGHOST for PG_HOST. */
const wordsOf = (name: string): string => snakeCase(name).replace(/^pg(?=host|port|pass)/, "pg_");

function hostAndPort(text: string, kind: string): Address {
  const [, host, port] = HOST_AND_PORT.exec(text) ?? [];
  return { host, port, kind };
}

/** The address in a URL or a connection string. */
function addressIn(value: string, name: string): Address | undefined {
  if (value.length > MASK_LIMITS.settingBytes) return undefined;
  const [, scheme, authority = "", rest = ""] = URL_PARTS.exec(value) ?? [];
  const option = (names: string, text: string): string | undefined =>
    new RegExp(`(?:^|[?&; ])(?:${names})=([^&; ]+)`, "i").exec(text)?.[1];
  if (scheme !== undefined) {
    const socket = scheme.endsWith("unix") ? rest.split("?")[0] : option("host|socket|unix_socket", rest);
    return hostAndPort(socket ?? authority, scheme.toLowerCase());
  }
  const [, inGoDsn] = /@(?:tcp|unix)\(([^()]+)\)/.exec(value) ?? [];
  if (inGoDsn !== undefined) return hostAndPort(inGoDsn, "mysql");
  const host = option("host|server", value);
  if (host === undefined) return undefined;
  const address = hostAndPort(host.replace(",", ":"), name);
  return { ...address, port: address.port ?? option("port", value) };
}

function localServices({ host = "localhost", port, kind }: Address): string[] {
  if (host.startsWith("/")) return [pathText(truePath(host as RawPath).path)];
  const normal = normalizeHost(host);
  if (normal === undefined || !isLoopback(normal)) return [];
  const ports = port === undefined ? (USUAL_PORTS.find(([names]) => names.test(kind))?.[1] ?? []) : [port];
  return ports
    .filter((one) => /^\d{1,5}$/.test(one))
    .map((one) => formatAuthority({ host: normal, port: Number(one) }));
}

/** Every value of the real file by its name, with references to the others filled in. */
function settingsOf(mask: Mask): { written: Map<string, string>; expand(value: string): string } {
  const written = new Map<string, string>();
  for (const { kind, keys, value } of parseFields(mask.shown, mask.masking.format) ?? [])
    if (kind === "value") written.set(keys.join("."), value);
  for (const { name, value } of mask.fields) written.set(name, value);
  const expand = (value: string): string =>
    value
      .slice(0, MASK_LIMITS.settingBytes + 1)
      .replace(
        VARIABLE,
        (all, braced?: string, bare?: string) => written.get(braced ?? bare ?? "")?.slice(0, 256) ?? all,
      );
  return { written, expand };
}

/** For each masked field that has any. A service is an address and port, or the path of a socket or of its folder. */
export function servicesOf(mask: Mask): Map<MaskedField, string[]> {
  const { written, expand } = settingsOf(mask);
  /** By the start that the names of one service's settings share, such as `db`. */
  const groups = new Map<string, { urls: Address[]; parts?: Address }>();
  const referring = new Map<string, Address[]>();
  for (const [name, value] of written) {
    const words = wordsOf(name);
    const url = addressIn(expand(value), words);
    for (const [, braced, bare = ""] of url ? value.matchAll(VARIABLE) : [])
      if (url) referring.set(braced ?? bare, [url, ...(referring.get(braced ?? bare) ?? []).slice(0, 8)]);
    const named = NAMES_AN_ADDRESS.exec(words);
    if (!named || value === "") continue;
    const stem = words.slice(0, named.index);
    const group = groups.get(stem) ?? { urls: [] };
    const kind = `${stem}_`;
    if (url) group.urls.push(url);
    else if (named[1] === "port") group.parts = { ...group.parts, port: expand(value), kind };
    else {
      const address = hostAndPort(expand(value), kind);
      group.parts = { ...address, port: address.port ?? group.parts?.port };
    }
    groups.set(stem, group);
  }

  function addressesOf({ name, value }: MaskedField): Address[] {
    const words = wordsOf(name);
    // A proxy passes on what it is sent.
    if (name === "" || words.includes("proxy")) return [];
    const own = addressIn(expand(value), words);
    if (own) return [own];
    const parts = words.split("_");
    const stems = parts.length === 1 ? [""] : parts.slice(1).map((_, index) => parts.slice(0, index + 1).join("_"));
    const group = groups.get(stems.findLast((stem) => groups.has(stem)) ?? words);
    const beside = group ? [...group.urls, ...(group.parts ? [group.parts] : [])] : [{ kind: words }];
    return [...beside, ...(referring.get(name) ?? [])];
  }
  const found = mask.fields.map((field): [MaskedField, string[]] => [field, addressesOf(field).flatMap(localServices)]);
  return new Map(found.filter(([, services]) => services.length > 0));
}
