// pnpm records its store's path in `node_modules`, and refuses to go on with another. Yarn records its cache's in
// `.pnp.cjs`. So a cell's own store has the path of the host's: there, a symlink leads into the cell's home.
import { accessSync, constants } from "node:fs";
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { namesIn } from "../../../cell-launcher/spawn/runtime/exposure.js";
import { onSameMount } from "../../../native/binding/change.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import {
  beneath,
  components,
  joinPath,
  parentPath,
  pathBytes,
  pathText,
  rawPath,
  type RawPath,
} from "../../../native/binding/raw-path.js";
import { truePath } from "../../../policy/language/true-path.js";
import { namesOnPath, UNRESOLVED } from "../../protocol/search-path.js";
import { statusAt } from "../git/host-files.js";
import { SETTINGS } from "../../protocol/settings-place.js";
import type { Copies } from "./copies.js";

const STORES = joinPath(CELL_HOME, ".cache/stores");
/** A byte order mark, empty lines, comments and the start of a YAML document. */
const BEFORE_SETTINGS = /^(?:\xef\xbb\xbf)?(?:[ \t]*(?:(?:#|---)[^\n]*|\r)?\n)*/;

/** Gives the value for a setting that names a store. Undefined if it works in a cell as it is. */
export function ownStoreAt(copies: Copies, written: string): RawPath | undefined {
  const name = copies.hostPath(written);
  if (!name) return undefined;
  const { path } = truePath(name);
  if (copies.run.policy.writable.includes(path)) return name;
  const own = `${STORES}${path}` as RawPath;
  // A program cannot make a folder through a symlink that leads nowhere.
  copies.put(joinPath(own, ".keep"), "");
  const isMounted =
    copies.isInRuntime(path) || copies.run.policy.files.grants.some((grant) => beneath(grant.path, path) !== undefined);
  if (isMounted) return own;
  for (const place of [name, path]) copies.linkAtHostPath(place, own);
  return name;
}

function sharesMount(first: RawPath, second: RawPath): boolean {
  const hold = (path: RawPath): ReturnType<typeof openTrusted> =>
    unless(UNRESOLVED, () => openTrusted(path, O.PATH | O.DIRECTORY)) ?? hold(parentPath(path));
  using one = hold(first);
  using other = hold(second);
  return onSameMount(one, other);
}

/** The outermost folder on the way to the workspace into which the user can make hard links from there. */
function linkableTop(workspace: RawPath): RawPath {
  const isWritable = (folder: RawPath): boolean =>
    unless([...UNRESOLVED, "EROFS", "EPERM"], () => accessSync(pathBytes(folder), constants.W_OK) === undefined) ??
    false;
  const above = components(workspace).map((_, depth, names) => `/${names.slice(0, depth).join("/")}` as RawPath);
  return above.find((folder) => sharesMount(folder, workspace) && isWritable(folder)) ?? workspace;
}

function pnpmHome({ run, home }: Copies): RawPath {
  const { PNPM_HOME, XDG_DATA_HOME } = run.callerEnv;
  const named = [PNPM_HOME, XDG_DATA_HOME && `${XDG_DATA_HOME}/pnpm`].find((path) => path?.startsWith("/"));
  return named ? rawPath(named.replace(/(?<=[^/])\/+$/, "")) : joinPath(home, ".local/share/pnpm");
}

/** Where pnpm on the host puts its store if no setting says so, up to version 10 and from version 11. */
function defaultPnpmStores(copies: Copies): { older: RawPath; newer: RawPath } {
  const { workspace } = copies.run;
  const inHome = joinPath(pnpmHome(copies), "store");
  if (sharesMount(parentPath(inHome), workspace)) return { older: inHome, newer: inHome };
  const top = linkableTop(workspace);
  if (top === workspace) return { older: inHome, newer: joinPath(workspace, "node_modules/.pnpm-store") };
  return { older: joinPath(top, ".pnpm-store"), newer: joinPath(top, ".pnpm-store") };
}

/** Rewrites a cell's copy of a file in the home, or makes one. A file that a cell can change is left alone. */
function amend(copies: Copies, name: string, change: (text: string) => string): void {
  const place = joinPath(CELL_HOME, name);
  const linked = copies.links.get(place)?.target;
  const copy = linked && copies.files.get(linked);
  if (linked && !copy) return;
  const text = change(Buffer.from(copy?.content ?? "").toString("latin1"));
  copies.link(place, copies.put(linked ?? joinPath(SETTINGS, `defaults/${name}`), Buffer.from(text, "latin1")));
}

function isUsed({ run }: Copies, program: string, projectFiles: readonly string[]): boolean {
  if (projectFiles.some((name) => statusAt(joinPath(run.workspace, name)))) return true;
  return namesOnPath(program, pathText(run.searchPath)).length > 0;
}

/** A cell has another home, and the hard links by which pnpm chooses a store fail there. A project's settings still win. */
export function nameDefaultStores(copies: Copies): void {
  const quoted = (store: RawPath): string => rawPath(JSON.stringify(pathText(ownStoreAt(copies, store) ?? store)));
  if (isUsed(copies, "yarn", [".pnp.cjs"])) {
    const { XDG_DATA_HOME: data } = copies.run.callerEnv;
    const folder = data?.startsWith("/") ? joinPath(rawPath(data), "yarn/berry") : joinPath(copies.home, ".yarn/berry");
    amend(copies, ".yarnrc.yml", (text) => withYamlKey(text, "globalFolder", () => quoted(folder)));
  }
  if (isUsed(copies, "pnpm", ["pnpm-lock.yaml", "pnpm-workspace.yaml"])) {
    const { older, newer } = defaultPnpmStores(copies);
    amend(copies, ".config/pnpm/rc", (text) =>
      /^\s*store-dir\s*=/m.test(text) ? text : withLine(text, `store-dir=${quoted(older)}`),
    );
    amend(copies, ".config/pnpm/config.yaml", (text) => withYamlKey(text, "storeDir", () => quoted(newer)));
  }
}

/** As the first setting, where no section or block can take it in. */
function withLine(text: string, line: string): string {
  return text.replace(BEFORE_SETTINGS, (start) => `${start}${line}\n`);
}

function withYamlKey(text: string, key: string, value: () => string): string {
  if (new RegExp(`(?:^(?:\\xef\\xbb\\xbf)?|[{,])[ \\t]*["']?${key}["']?[ \\t]*:`, "m").test(text)) return text;
  const inBraces = new RegExp(`${BEFORE_SETTINGS.source}\\s*\\{`);
  if (inBraces.test(text)) return text.replace(inBraces, (start) => `${start}${key}: ${value()}, `);
  return withLine(text, `${key}: ${value()}`);
}

/** From version 11, pnpm's own installer leaves the program in the store. Only that package of it is shown. */
export function pnpmInStore(copies: Copies): { from: RawPath; at: RawPath }[] {
  const global = joinPath(pnpmHome(copies), "global");
  if (!copies.isInRuntime(truePath(global).path)) return [];
  const inside = (folder: RawPath): RawPath[] => namesIn(folder).map((name) => joinPath(folder, name));
  const found = inside(global)
    .flatMap(inside)
    .flatMap((group) => ["pnpm", "@pnpm/exe"].map((name) => copies.read(joinPath(group, `node_modules/${name}`))))
    .flatMap((own) => (own.is === "folder" && /\/v\d+\/links\//.test(own.path) ? own.path : []));
  return [...new Set(found)].map((from, index) => {
    const at = `/cellward/pnpm/${index}` as RawPath;
    ownStoreAt(copies, from.replace(/\/v\d+\/links\/.*/s, ""));
    copies.link(`${STORES}${from}` as RawPath, at);
    return { from, at };
  });
}
