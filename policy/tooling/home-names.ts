// The names in the home folder by which the host's programs reach a file that lies elsewhere. People keep `~/.ssh` or
// `~/.bashrc` as a symlink into a folder of dotfiles, or move a store with a variable.
import { readdirSync, type Dirent } from "node:fs";
import type { Environment } from "../../broker/protocol/folders.js";
import { LIMITS } from "../../broker/protocol/limits.js";
import { unless } from "../../native/binding/errno.js";
import { beneath, joinPath, pathBytes, rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { truePath } from "../language/true-path.js";
import { CREDENTIAL_STORES, STORE_VARIABLES } from "../presets/credential-stores.js";

/** `name` is what the rules know it by, and `at` is where to look for it. */
export interface Place {
  readonly name: RawPath;
  readonly at: RawPath;
}

const within = ({ name, at }: Place, relative: string): Place => ({
  name: joinPath(name, relative),
  at: joinPath(at, relative),
});

/** The places whose true path differs from their name. */
export function placesElsewhere(home: RawPath, env: Environment): Place[] {
  const usual = (name: string): Place =>
    name.startsWith("/") ? { name: rawPath(name), at: rawPath(name) } : within({ name: home, at: home }, name);
  const moved = Object.entries(STORE_VARIABLES).flatMap(([variable, name]) =>
    (env[variable] ?? "").split(":").flatMap((at) => (at.startsWith("/") ? { ...usual(name), at: rawPath(at) } : [])),
  );
  // The links in /proc lead to every open file and working folder.
  const stores = CREDENTIAL_STORES.filter((name) => name !== "/proc")
    .map(usual)
    .flatMap((store) => [store, ...moved.flatMap((to) => movedAlong(store, to))]);
  const places = [
    ...moved,
    ...[usual(""), usual(".config")].flatMap((folder) => [folder, ...linksIn(folder, 1)]),
    ...stores.flatMap((store) => [store, ...linksIn(store, LIMITS.storeLinkDepth)]),
  ];
  return places.map(({ name, at }) => ({ name, at: truePath(at).path })).filter(({ name, at }) => name !== at);
}

/** A path, and the names that it has through `places`. It looks nothing up. */
export function namesOf(path: RawPath, places: readonly Place[]): RawPath[] {
  const others = places.flatMap(({ name, at }) => {
    const rest = beneath(at, path);
    return rest === undefined ? [] : joinPath(name, rest);
  });
  return [...new Set([path, ...others])];
}

function movedAlong(store: Place, to: Place): Place[] {
  const rest = beneath(to.name, store.name);
  return rest === undefined ? [] : [within(to, rest)];
}

function linksIn(folder: Place, levels: number): Place[] {
  return entriesIn(folder.at).flatMap((entry) => {
    const inner = within(folder, entry.name);
    if (entry.isSymbolicLink()) return inner;
    return entry.isDirectory() && levels > 1 ? linksIn(inner, levels - 1) : [];
  });
}

function entriesIn(folder: RawPath): Dirent[] {
  const read = (): Dirent[] => readdirSync(pathBytes(folder), { withFileTypes: true, encoding: "latin1" });
  return unless(["ENOENT", "ENOTDIR", "EACCES", "EPERM", "ELOOP"], read) ?? [];
}
