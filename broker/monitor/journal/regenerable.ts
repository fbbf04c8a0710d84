// Which files a build or an install would make again.
import { unless } from "../../../native/binding/errno.js";
import { readContent } from "../../../native/binding/open.js";
import { beneath, components, joinPath, parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import { toMs } from "../../../native/binding/status.js";
import { DEPENDENCY_FOLDERS } from "../../../policy/presets/protections.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { lookUp } from "../files/resolve.js";
import type { View } from "../files/view.js";

const CACHES = new Set(["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox"]);
/** These count only where git ignores them. Being ignored is not enough: so are data sets and local databases. */
const BUILD_FOLDERS = new Set(
  `build dist target out obj coverage vendor venv .venv _build .build .gradle .next .nuxt .svelte-kit .turbo
  .parcel-cache cmake-build-debug cmake-build-release`.split(/\s+/),
);

export class Regenerable {
  readonly #isIgnored = new Map<string, boolean>();
  /** The answer is the same for all files of a folder. */
  #last: { readonly folder: RawPath; readonly has: boolean } | undefined;

  /** A `.gitignore` that changed after `sinceMs` is disregarded, so a run cannot declare source files to be output. */
  constructor(
    private readonly workspace: RawPath,
    private readonly host: () => View,
    private readonly sinceMs: number,
  ) {}

  has(path: RawPath): boolean {
    const folder = parentPath(path);
    if (folder !== this.#last?.folder) this.#last = { folder, has: this.folderOf(path, false) !== undefined };
    return this.#last.has;
  }

  /** Whether it is in a dependency folder or a cache, as opposed to being only build output. */
  isDependency(path: RawPath): boolean {
    const folders = components(beneath(this.workspace, path) ?? path).slice(0, -1);
    return folders.some((name) => DEPENDENCY_FOLDERS.has(name) || CACHES.has(name));
  }

  /** The outermost such folder that holds `path`, or that it is. */
  folderOf(path: RawPath, isFolder: boolean): RawPath | undefined {
    const inWorkspace = beneath(this.workspace, path);
    const folders = components(inWorkspace ?? path).slice(0, isFolder ? undefined : -1);
    if (folders.includes(".git" as RawPath)) return undefined;
    const last = folders.findIndex(
      (name, index) =>
        DEPENDENCY_FOLDERS.has(name) ||
        CACHES.has(name) ||
        (inWorkspace !== undefined && BUILD_FOLDERS.has(name) && this.#ignored(folders.slice(0, index + 1))),
    );
    const top = inWorkspace === undefined ? ("/" as RawPath) : this.workspace;
    return last < 0 ? undefined : joinPath(top, folders.slice(0, last + 1).join("/"));
  }

  #ignored(folder: readonly string[]): boolean {
    const key = folder.join("/");
    const known = this.#isIgnored.get(key) ?? this.#readRules(folder);
    this.#isIgnored.set(key, known);
    return known;
  }

  /**
   * Accepts only a rule that names the folder literally, and any `!` rule that mentions it cancels that. Wildcards are
   * ignored on purpose: a false match would leave files out of the journal.
   */
  #readRules(folder: readonly string[]): boolean {
    const name = folder.at(-1) ?? "";
    let isIgnored = false;
    for (const depth of folder.keys()) {
      const relative = folder.slice(depth).join("/");
      for (const line of this.#linesIn(joinPath(this.workspace, folder.slice(0, depth).join("/")))) {
        if (line.startsWith("!") && line.includes(name)) return false;
        isIgnored ||= [name, `**/${name}`, relative, `/${relative}`].includes(line.replace(/\/\*{0,2}$/, ""));
      }
    }
    return isIgnored;
  }

  #linesIn(folder: RawPath): string[] {
    using file = unless(["EACCES"], () => lookUp(this.host(), joinPath(folder, ".gitignore")));
    const { object, status } = file ?? {};
    if (!object || status?.type !== "file" || status.size > STORE_LIMITS.textFileBytes) return [];
    if (toMs(status.changedNs) >= this.sinceMs - STORE_LIMITS.clockTickMs) return [];
    const text = unless(["EACCES"], () => readContent(object).toString("latin1")) ?? "";
    return text
      .replace(/^\xef\xbb\xbf/, "")
      .split("\n")
      .map((line) => line.trimEnd());
  }
}
