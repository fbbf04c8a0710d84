// Judges a change to a git config file by what it sets.
import type { RawPath } from "../../native/binding/raw-path.js";
import { type ConfigEntry, keyParts, parseGitConfig } from "./config-syntax.js";
import { ADDRESS_KEYS, HARMLESS_NAMES, HARMLESS_VALUES } from "./harmless-keys.js";
import { isMisreadByLfs } from "./lfs.js";

export { parseGitConfig };

/**
 * Whether git may be sent to a path, given as it is written. Relative ones start from the git directory (`worktree`,
 * `commondir`), the pointer's own folder (`gitdir`), `objects` (`alternates`) or the work tree (`remote`).
 */
export type TrustsPointer = (
  kind: "worktree" | "remote" | "commondir" | "gitdir" | "alternates",
  path: RawPath,
) => boolean;

export const UNPARSED = "(a line that git cannot parse)";

// Any other scheme, and `name::address`, starts the helper program of that name.
// An SSH host or user may reach a shell through the user's ProxyCommand.
const NETWORK_ADDRESS =
  /^(?:https?:\/\/[\w[]|(?:ssh|git|git\+ssh):\/\/[\w[][\w.@:[\]-]*\/|[\w[][\w.@[\]-]*:(?!:|\/\/))[ -~\x80-\xff]*$/;
// No colon before the first slash, and nothing that git would expand or decode first.
const LOCAL_ADDRESS = /^(?:file:\/\/(?=\/[^%]*$)|(?![-~]|[^/]*:))([ -~\x80-\xff]+)$/;

export function isHarmlessEntry(entry: ConfigEntry, trusts: TrustsPointer): boolean {
  const { key, value = "true" } = entry;
  const { section, subsection, name, pattern } = keyParts(key);
  // Git passes the names of remotes to its own subcommands, where `--upload-pack=…` is an option.
  if (subsection.startsWith("-") || isMisreadByLfs(entry)) return false;
  if (pattern === "core.worktree") return trusts("worktree", value as RawPath);
  if (ADDRESS_KEYS.includes(pattern)) {
    // A push to a folder runs that folder's hooks.
    const local = LOCAL_ADDRESS.exec(value)?.[1];
    return local === undefined ? NETWORK_ADDRESS.test(value) : trusts("remote", local as RawPath);
  }
  const names = Object.hasOwn(HARMLESS_NAMES, section) ? HARMLESS_NAMES[section]?.split(/\s+/) : undefined;
  const values = HARMLESS_VALUES[key] ?? HARMLESS_VALUES[pattern];
  return names?.some((known) => known === name || known === "*") || (values?.test(value) ?? false);
}

/**
 * The keys that need approval. Removing or moving such a key counts too, as does any value beside an unsafe one:
 * the last value wins, so either can wake a setting that was overridden.
 */
export function unsafeConfigChanges(
  before: Uint8Array | undefined,
  after: Uint8Array,
  trusts: TrustsPointer = () => false,
): string[] {
  const parsed = parseGitConfig(after);
  if (!parsed) return [UNPARSED];
  const [previous, next] = [withoutRemoteNames((before && parseGitConfig(before)) ?? []), withoutRemoteNames(parsed)];
  // Git reads `core.worktree` from this file alone, so an old value hides nothing.
  const overriding = previous.filter(({ key }) => key !== "core.worktree");
  const suspect = new Set(
    [...overriding, ...next].filter((entry) => !isHarmlessEntry(entry, trusts)).map(({ key }) => key),
  );
  const [was, is] = [valuesByKey(previous), valuesByKey(next)];
  const changed = [...suspect].filter((key) => was.get(key) !== is.get(key));
  if (changed.length > 0) return changed;

  // Between different keys, order matters where one of them is an include.
  const order = (entries: ConfigEntry[]): string[] => entries.map(({ key }) => key).filter((key) => suspect.has(key));
  const earlier = order(previous);
  return [...new Set(order(next).filter((key, index) => key !== earlier[index]))];
}

/** Leaves out settings that only choose one of this file's remotes. Git takes any other name for a folder. */
function withoutRemoteNames(entries: readonly ConfigEntry[]): ConfigEntry[] {
  const urls = new Map(entries.map(({ key, value }) => [key, value]));
  const chooses = /^branch\.(?!-).+\.(?:push)?remote$|^remote\.pushdefault$/;
  const isRemote = (name = ""): boolean => name === "." || (/^\w/.test(name) && !!urls.get(`remote.${name}.url`));
  return entries.filter((entry) => !(chooses.test(entry.key) && isRemote(entry.value)) || isMisreadByLfs(entry));
}

function valuesByKey(entries: readonly ConfigEntry[]): Map<string, string> {
  const values = new Map<string, string>();
  for (const { key, value } of entries) values.set(key, (values.get(key) ?? "") + JSON.stringify([value]));
  return values;
}
