// Finds the toolchains behind PATH. They often live in the home folder, next to credentials, so each rule shows the
// parts that programs are made of, and not the folder around them.
import { readFileSync } from "node:fs";
import type { Environment } from "../../../broker/protocol/folders.js";
import { RUNTIME_LIMITS } from "../../../broker/protocol/limits.js";
import {
  baseName,
  components,
  joinPath,
  parentPath,
  pathBytes,
  pathText,
  rawPath,
  type RawPath,
} from "../../../native/binding/raw-path.js";
import { CELL_HOME, type GeneratedFile, type Link } from "../../plan/spec.js";
import * as view from "../../plan/system-view.js";
import { entriesIn, statusAt, namesIn, within, type Exposure } from "./exposure.js";

/** The one system folder whose links commonly lead out of the system's trees. */
const LOCAL_PROGRAMS = "/usr/local/bin";
const isCredential = (name: string): boolean => view.CREDENTIAL_NAME.test(name);

/** Also true for a tree too large to search. */
function mayHoldCredentials(folder: RawPath): boolean {
  const folders = [folder];
  let entries = 0;
  for (const current of folders)
    for (const { name, type } of entriesIn(current)) {
      if (++entries > RUNTIME_LIMITS.pathFolderEntries || isCredential(name)) return true;
      if (type === "directory") folders.push(joinPath(current, name));
    }
  return false;
}

export class Toolchains {
  readonly #visited = new Set<RawPath>();
  readonly #managers = new Map<RawPath, view.Manager>();
  readonly #shownInParts = new Set<RawPath>();
  readonly env: Record<string, string> = {};
  /** Both in the cell's home. */
  readonly links: Link[] = [];
  readonly files: GeneratedFile[] = [];

  constructor(
    readonly exposure: Exposure,
    readonly callerEnv: Environment,
    readonly home: RawPath,
  ) {
    for (const manager of view.MANAGERS) {
      const root = this.#rootOf(manager);
      if (root) this.#managers.set(root, manager);
    }
  }

  #rootOf({ home, variable }: view.Manager, base = this.home): RawPath | undefined {
    const chosen = this.callerEnv[variable];
    const found = this.exposure.find(chosen?.startsWith("/") ? rawPath(chosen) : joinPath(base, home));
    return found && !this.#isTooSensitive(found.path) ? found.path : undefined;
  }

  /** The home folder, what contains it, folders as broad as /etc or /opt, and credential stores. */
  #isTooSensitive(path: RawPath): boolean {
    const names = components(path);
    return within(path, this.home) || names.length < 2 || names.some(isCredential);
  }

  #showManager(root: RawPath, manager: view.Manager, base = this.home): void {
    for (const part of manager.parts) this.exposure.show(joinPath(root, part));
    if (manager.allBut) {
      this.exposure.show(
        root,
        manager.allBut.map((name) => joinPath(root, name)),
      );
      this.#shownInParts.add(root);
    }
    if (manager.pass) this.env[manager.variable] = pathText(root);
    if (manager.linked) this.links.push({ at: joinPath(CELL_HOME, manager.home), target: root });
    for (const name of manager.choices ?? []) {
      const found = this.exposure.find(joinPath(this.home, name));
      if (found?.status.isFile())
        this.files.push({ at: joinPath(CELL_HOME, name), content: readFileSync(pathBytes(found.path)) });
    }
    for (const other of manager.brings ?? []) {
      const otherRoot = this.#rootOf(other, base);
      if (otherRoot) this.#showManager(otherRoot, other);
    }
  }

  #showManagerOf(path: RawPath): void {
    for (const [root, manager] of this.#managers)
      if (within(root, path) && this.#managers.delete(root)) this.#showManager(root, manager);
    // PATH may have been set up for another home folder, as under `sudo -E` or in CI.
    for (const manager of view.MANAGERS) {
      const base = path.slice(0, Math.max(path.indexOf(`/${manager.home}/`), 0)) as RawPath;
      const root = joinPath(base, manager.home);
      if (!base || this.exposure.shows(path) || this.#isTooSensitive(root)) continue;
      this.#showManager(root, manager, base);
    }
  }

  /** Shows what the programs in `bin` need beside it. Gives true if that was a whole installation. */
  #showInstallation(bin: RawPath): boolean {
    const prefix = parentPath(bin);
    const has = (name: string): boolean => statusAt(joinPath(prefix, name)) !== undefined;
    if (!/^(s?bin|condabin)$/.test(baseName(bin)) || this.#isTooSensitive(prefix)) return false;
    if (prefix === joinPath(this.home, ".local")) {
      this.exposure.show(joinPath(prefix, "lib"));
      // Read-only, so it is set only where `pip install --user` has left something to find.
      if (namesIn(joinPath(prefix, "lib")).some((name) => name.startsWith("python")))
        this.env.PYTHONUSERBASE = pathText(prefix);
    } else if (view.INSTALLATION_MARKS.some(has)) {
      this.exposure.show(
        prefix,
        view.INSTALLATION_SECRETS.filter(has).map((name) => joinPath(prefix, name)),
      );
      return true;
    } else if (!has(".git")) {
      for (const part of view.INSTALLATION_PARTS)
        if (statusAt(joinPath(prefix, part))?.isDirectory()) this.exposure.show(joinPath(prefix, part));
    }
    return false;
  }

  /** A link on PATH shows the program that it leads to, with the package or installation around that. */
  #followLink(link: RawPath): void {
    const found = this.exposure.find(link);
    if (!found?.status.isFile() || !(found.status.mode & 0o111) || this.#isTooSensitive(found.path)) return;
    this.exposure.link(found.links);
    if (this.exposure.shows(found.path)) return;
    this.#showManagerOf(found.path);
    const packages = /^.*?\/node_modules(?=\/)/s.exec(found.path)?.[0] as RawPath | undefined;
    const folder = parentPath(found.path);
    if (packages) this.exposure.show(packages);
    else if (this.#showInstallation(folder)) this.#followLinksIn(folder);
    this.exposure.show(found.path);
  }

  #followLinksIn(folder: RawPath): void {
    if (this.#visited.has(folder)) return;
    this.#visited.add(folder);
    for (const { name, type } of entriesIn(folder)) if (type === "symlink") this.#followLink(joinPath(folder, name));
  }

  /** Gives true if the cell can use this entry of PATH. */
  add(entry: RawPath): boolean {
    if (!entry.startsWith("/")) return false;
    // The workspace is shown by its own grant, or not at all.
    if (within(this.exposure.workspace, entry)) return true;
    const found = this.exposure.find(entry);
    if (!found?.status.isDirectory() || this.#isTooSensitive(found.path)) return false;
    const isSystem = this.exposure.shows(found.path) && found.path !== LOCAL_PROGRAMS;
    this.#showManagerOf(found.path);
    if (this.#shownInParts.has(found.path)) {
      this.exposure.link(found.links);
      this.#followLinksIn(found.path);
      return true;
    }
    if (!this.exposure.shows(found.path)) {
      if (mayHoldCredentials(found.path)) return false;
      this.#showInstallation(found.path);
    }
    this.exposure.show(entry);
    for (const [root, { program }] of this.#managers)
      if (program && statusAt(joinPath(found.path, program))) this.#showManagerOf(root);
    if (!isSystem) this.#followLinksIn(found.path);
    return true;
  }
}
