// The names in the home folder by which the host's programs reach a file that lies elsewhere. People keep `~/.ssh` or
// `~/.bashrc` as a symlink into a folder of dotfiles, or move a store with a variable.
import { entriesIn } from "../../../../cell-launcher/spawn/runtime/exposure.js";
import { beneath, joinPath, rawPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { truePath } from "../../../../policy/language/true-path.js";
import { CREDENTIAL_STORES, STORE_VARIABLES } from "../../../../policy/presets/credential-stores.js";
import { LIMITS } from "../../../protocol/limits.js";
import type { Run } from "../../context.js";

/** `name` is what the rules know it by, and `at` is where to look for it. */
interface Place {
  readonly name: RawPath;
  readonly at: RawPath;
}

const within = ({ name, at }: Place, relative: string): Place => ({
  name: joinPath(name, relative),
  at: joinPath(at, relative),
});

/** Read anew for each question, since the links may have changed. */
export function namesInHome({ folders, callerEnv }: Run, path: RawPath): RawPath[] {
  const home = rawPath(folders.home);
  const usual = (name: string): Place =>
    name.startsWith("/") ? { name: rawPath(name), at: rawPath(name) } : within({ name: home, at: home }, name);
  const moved = Object.entries(STORE_VARIABLES).flatMap(([variable, name]) =>
    (callerEnv[variable] ?? "")
      .split(":")
      .flatMap((at) => (at.startsWith("/") ? { ...usual(name), at: rawPath(at) } : [])),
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
  return places.flatMap(({ name, at }) => {
    const rest = beneath(truePath(at).path, path);
    return rest === undefined ? [] : joinPath(name, rest);
  });
}

function movedAlong(store: Place, to: Place): Place[] {
  const rest = beneath(to.name, store.name);
  return rest === undefined ? [] : [within(to, rest)];
}

function linksIn(folder: Place, levels: number): Place[] {
  return entriesIn(folder.at).flatMap(({ name, type }) => {
    if (type === "symlink" || type === "unknown") return within(folder, name);
    return type === "directory" && levels > 1 ? linksIn(within(folder, name), levels - 1) : [];
  });
}
