// Collects the copies of the user's settings. Each is a read-only file beneath SETTINGS, at its path of the host, and a
// symlink leads there from where the tool looks.
import { CREDENTIAL_NAME } from "../../../cell-launcher/plan/system-view.js";
import { CELL_HOME, type GeneratedFile, type Link } from "../../../cell-launcher/plan/spec.js";
import type { Runtime } from "../../../cell-launcher/spawn/runtime.js";
import {
  baseName,
  beneath,
  components,
  joinPath,
  parentPath,
  rawPath,
  type RawPath,
} from "../../../native/binding/raw-path.js";
import { truePath } from "../../../policy/language/true-path.js";
import { TOOL_SETTINGS_LIMITS as LIMITS } from "../../protocol/limits.js";
import { SETTINGS } from "../../protocol/settings-place.js";
import { visiblePath } from "../../protocol/visible.js";
import type { Run } from "../context.js";
import { withoutSecrets } from "../files/masking/any-file.js";
import { certificatesInBundle } from "../network/pem.js";
import { type HostFile, readHostFile } from "./host-file.js";
import { SecretValues } from "./secret-values.js";

/** It fails as a hook, and does not parse as git's config, TOML or XML. */
const UNUSABLE = `#!/bin/sh\n"echo" "$0: Cellward could not copy this file into the cell" >&2; exit 1\n`;
const GIT_HOOK = /^(?:pre|commit|applypatch)-[a-z-]+$/;

/** No link can be made at a path with `.`, `..` or an empty name in it. */
const isPlain = (path: RawPath): boolean => !/\/\.{0,2}(?:\/|$)/.test(path);

/** Sees to it that a copy of the file is put at `at`. */
type Copier = (name: RawPath, content: Buffer, at: RawPath) => void;

export class Copies {
  readonly files = new Map<RawPath, GeneratedFile>();
  readonly links = new Map<RawPath, Link>();
  readonly home: RawPath;
  /** Copies by the true path of the file that they cover. */
  readonly #covered = new Map<RawPath, RawPath>();
  readonly #withheld = new Set<RawPath>();
  readonly #certificateFiles = new Set<RawPath>();
  #folders = 0;
  #bytes = 0;

  constructor(
    readonly run: Run,
    private readonly runtime: Runtime,
  ) {
    this.home = rawPath(run.folders.home);
  }

  read(name: RawPath): HostFile {
    return readHostFile(this.run.policy, name);
  }

  /** Undefined for a relative path. */
  hostPath(written: string): RawPath | undefined {
    const path = written.replace(/^(?:~|\$HOME|\$\{HOME\})(?=\/)/, () => this.home).replace(/(?<=[^/])\/+$/, "");
    return path.startsWith("/") ? (path as RawPath) : undefined;
  }

  /** For messages and the log. */
  shortName(name: RawPath): RawPath {
    const inHome = beneath(this.home, name);
    return inHome ? joinPath("~" as RawPath, inHome) : name;
  }

  secretsOf(name: RawPath): SecretValues {
    return new SecretValues(this.run, this.shortName(name), name.startsWith("/") ? [name] : []);
  }

  /** Whether every cell is shown this true path as part of the system or of a toolchain. */
  isInRuntime(path: RawPath): boolean {
    return this.runtime.paths.some((root) => beneath(root, path) !== undefined);
  }

  /** For a file that a tool trusts with every host. One for a single host would be given more power than it has. */
  noteCertificates(written: string): void {
    const name = this.hostPath(written);
    if (name) this.#certificateFiles.add(name);
  }

  /** The certificates that the user's tools trust, as PEM. */
  certificates(): string {
    const files = [...this.#certificateFiles].map((name) => this.read(name));
    const texts = new Set(files.map((found) => (found.is === "file" ? found.content.toString("latin1") : "")));
    return [...texts].map((text) => certificatesInBundle(text, this.run.memo)).join("");
  }

  put(at: RawPath, content: Uint8Array | string, executable = false): RawPath {
    this.files.set(at, { at, content, executable });
    this.#bytes += content.length;
    return at;
  }

  link(at: RawPath, target: RawPath): void {
    this.links.set(at, { at, target });
  }

  /** Lets a script find `target` under the host's name for it, spelled with `~` or in full. */
  linkAs(name: RawPath, target: RawPath): void {
    const inHome = beneath(this.home, name);
    if (inHome && isPlain(name)) this.link(joinPath(CELL_HOME, inHome), target);
    this.linkAtHostPath(name, target);
  }

  /** Does nothing where a mount is in the way. */
  linkAtHostPath(name: RawPath, target: RawPath): void {
    const mounted = [...this.runtime.paths, ...this.run.policy.files.grants.map(({ path }) => path)];
    const isFree = mounted.every((path) => beneath(name, path) === undefined);
    if (isFree && name !== target && isPlain(name)) this.link(name, target);
  }

  /** Shows a copy where its tool looks. A folder of the system cannot take a link, so the file there is covered. */
  showAt(place: RawPath, copy: RawPath): void {
    if (!this.isInRuntime(place)) this.link(place, copy);
    const { path, exists } = beneath(CELL_HOME, place) ? { path: place, exists: false } : truePath(place);
    if (exists && this.isInRuntime(path)) this.#covered.set(path, copy);
  }

  covers(): GeneratedFile[] {
    return [...this.#covered].flatMap(([at, copy]) => {
      const content = this.files.get(copy)?.content;
      const original = this.read(at);
      const isSame = original.is === "file" && original.content.equals(Buffer.from(content ?? ""));
      return content === undefined || isSame ? [] : [{ at, content }];
    });
  }

  /** The text of a small file as a cell finds it, by the name in the user's settings. */
  contentAt(written: string): string {
    const name = this.hostPath(written);
    const inHome = name && beneath(this.home, name);
    const copy = this.links.get(inHome ? joinPath(CELL_HOME, inHome) : (name ?? SETTINGS))?.target;
    const found = name && !this.files.has(copy ?? SETTINGS) ? this.read(name) : undefined;
    const content =
      found?.is === "file" ? this.masked(found.path, found.content) : this.files.get(copy ?? SETTINGS)?.content;
    return Buffer.from(content ?? "").toString("latin1");
  }

  /** Keeps a file that has a copy of another kind out of the folders that are copied. */
  withhold(path: RawPath): void {
    this.#withheld.add(path);
  }

  /** A tool must not go on as if the user had no settings, so it gets UNUSABLE in the file's place. */
  refuse(name: RawPath, reason: string, at: RawPath): RawPath {
    this.run.tell(`cells do not get ${visiblePath(this.shortName(name))}, since ${reason}. Its tool may fail there.`);
    return this.put(at, UNUSABLE, true);
  }

  /**
   * Copies a file, or a folder with all in it. Gives the path that shows it in a cell, unless it is absent. Without a
   * `copier`, it is in no known format, as a hook is.
   */
  copy(name: RawPath, copier?: Copier): RawPath | undefined {
    const found = this.read(name);
    if (found.is === "absent") return undefined;
    if (found.is === "changeable") return found.path;
    const { path } = truePath(name);
    const top = `${SETTINGS}${path}` as RawPath;
    // Breadth first, so that what is left out past the limits lies deep in a folder of helpers.
    const pending = [{ name, at: top }];
    let isFull = false;
    for (const { name: entry, at } of pending) {
      if (!isFull && at !== top && (this.files.size + this.#folders >= LIMITS.files || this.#bytes >= LIMITS.bytes)) {
        isFull = true;
        this.run.tell(`cells get only a part of ${visiblePath(this.shortName(name))}, since it is too large`);
      }
      if (!isFull)
        for (const inner of this.#copyOne(entry, at, path, copier, at === top ? found : undefined))
          pending.push({ name: joinPath(entry, inner), at: joinPath(at, inner) });
      else if (parentPath(at) === top && GIT_HOOK.test(baseName(at))) this.put(at, UNUSABLE, true);
    }
    return top;
  }

  /** Gives the names in a folder. `named` is the true path of what the table or a setting names. */
  #copyOne(name: RawPath, at: RawPath, named: RawPath, copier?: Copier, alreadyRead?: HostFile): readonly RawPath[] {
    const { path, links } = truePath(name);
    const isNamed = at === `${SETTINGS}${named}`;
    // The folders above the named one do not count: hooks may lie in a `.git`.
    const unchosen = isNamed ? [] : components(beneath(parentPath(named), path) ?? path);
    const isPrivate = unchosen.some((part) => part === ".git" || CREDENTIAL_NAME.test(part));
    if (this.files.has(at) || isPrivate || (this.#withheld.has(path) && !copier)) return [];
    const found = alreadyRead ?? this.read(name);
    // A hook may be a symlink to an installed program, which needs the files beside it.
    const isInstalled = !copier && !isNamed && links.length > 0 && this.isInRuntime(path);
    if (found.is === "changeable" || isInstalled) this.link(at, path);
    else if (found.is === "unusable") this.refuse(name, found.reason, at);
    else if (found.is === "file" && copier) copier(name, found.content, at);
    else if (found.is === "file") this.put(at, this.masked(name, found.content), found.isExecutable);
    else if (found.is === "folder" && this.#holdsOtherSettings(path))
      this.refuse(name, "that folder holds your other settings too", at);
    else if (found.is === "folder") {
      this.#folders++;
      return found.names;
    }
    return [];
  }

  #holdsOtherSettings(folder: RawPath): boolean {
    const own = [this.home, joinPath(this.home, ".config"), rawPath(this.run.folders.config)];
    return own.some((one) => beneath(folder, truePath(one).path) !== undefined);
  }

  /** As if the file lay in the workspace, where its name may say that it holds secrets. */
  masked(name: RawPath, content: Buffer): Buffer {
    const { policy, workspace, witness } = this.run;
    return withoutSecrets(
      witness,
      this.shortName(name),
      policy.files.at(joinPath(workspace, baseName(name))).hide,
      content,
    );
  }
}
