// A copy of the set-up without its secrets, made at the start of a run and shown read-only. A mount of the user's own
// folders would also show what is put there later.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { entriesIn, statusAt, within } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import { unless } from "../../../../../native/binding/errno.js";
import { readContent } from "../../../../../native/binding/open.js";
import { baseName, joinPath, parentPath, pathBytes, type RawPath } from "../../../../../native/binding/raw-path.js";
import { statusOf } from "../../../../../native/binding/status.js";
import { DEPENDENCY_FOLDERS } from "../../../../../policy/presets/protections.js";
import { SETUP_LIMITS } from "../../../../protocol/limits.js";
import { withoutSecrets } from "../../../files/masking/any-file.js";
import type { Witness } from "../../../secrets/witness.js";
import { HostFiles, type Name } from "./host-files.js";

/** In a cell, this leads to the copy. A file has its true path of the host beneath it. */
export const SETUP = "/cellward/setup" as RawPath;

const SKIPPED: ReadonlySet<string> = new Set([".git", "__pycache__"]);
const UNREADABLE = ["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"] as const;

export const inSetup = (path: RawPath): RawPath => `${SETUP}${path}` as RawPath;

export class Snapshot {
  /** Packages and large programs, which are shown where they are. As in a workspace, nothing is hidden in them. */
  readonly mounted: RawPath[] = [];
  /** By true path: whether it was copied. */
  readonly #done = new Map<RawPath, boolean>();
  #bytes = 0;

  constructor(
    readonly folder: RawPath,
    private readonly host: HostFiles,
    private readonly witness: Witness,
    private readonly leftOut: (name: RawPath, why?: string) => void,
  ) {}

  get isEmpty(): boolean {
    return ![...this.#done.values()].includes(true);
  }

  /** Copies a file or a folder. Gives its true path, unless it was left out. */
  add(name: Name, at = name.path): RawPath | undefined {
    const target = this.host.resolve(name, at);
    if (target.path) return this.#copy(name, target.path) ? target.path : undefined;
    if (target.problem === "changeable") this.leftOut(name.path, "cells can change it");
    if (target.problem === "unsafe") this.leftOut(name.path, "leads outside the set-up");
    return undefined;
  }

  /** Adds a file that the caller has read. Gives its path in a cell. */
  put(path: RawPath, content: Uint8Array): RawPath {
    if (!this.#done.get(path)) writeFileSync(this.#prepare(path), content, { mode: 0o400, flag: "wx" });
    this.#done.set(path, true);
    return inSetup(path);
  }

  #prepare(path: RawPath): Buffer {
    const at = `${this.folder}${path}` as RawPath;
    if (!this.#done.get(parentPath(path))) mkdirSync(pathBytes(parentPath(at)), { recursive: true, mode: 0o700 });
    return pathBytes(at);
  }

  #copy(name: Name, path: RawPath): boolean {
    const known = this.mounted.some((folder) => within(folder, path)) || this.#done.get(path);
    if (known !== undefined) return known;
    const isPastLimit = this.#done.size >= SETUP_LIMITS.files || this.#bytes >= SETUP_LIMITS.bytes;
    const isCopied = !isPastLimit && this.host.mayRead(path) && unless(UNREADABLE, () => this.#copyNew(name, path));
    if (!isCopied) this.leftOut(name.path, isPastLimit ? "the set-up is too large" : undefined);
    this.#done.set(path, Boolean(isCopied));
    return Boolean(isCopied);
  }

  #copyNew(name: Name, path: RawPath): boolean {
    using held = HostFiles.hold(path);
    const { type, size, mode } = statusOf(held);
    const hide = this.host.hideRule(path, name.inPart);
    if (type === "directory") return !(hide && !hide.filesOnly) && this.#copyFolder(name, path);
    if (type !== "file") return false;
    if (size > SETUP_LIMITS.fileBytes) return !hide && (mode & 0o100) !== 0 && this.#mount(path);
    const content = readContent(held);
    const shown = withoutSecrets(this.witness, name.path, hide, content);
    if (shown !== content) this.leftOut(name.path, "its secrets");
    this.#bytes += size;
    writeFileSync(this.#prepare(path), shown, { mode: 0o400 | (mode & 0o100), flag: "wx" });
    return true;
  }

  #mount(path: RawPath): true {
    symlinkSync(pathBytes(path), this.#prepare(path));
    this.mounted.push(path);
    return true;
  }

  #copyFolder(folder: Name, path: RawPath): boolean {
    // Unless a symlink has led into it already, and a part of it is in the copy.
    if (DEPENDENCY_FOLDERS.has(baseName(path)) && !statusAt(`${this.folder}${path}` as RawPath))
      return this.host.isFixed(path) && this.#mount(path);
    mkdirSync(this.#prepare(path), { recursive: true, mode: 0o700 });
    this.#done.set(path, true);
    const enclosing = folder.tree && within(folder.tree, path) ? folder.tree : path;
    const tree = folder.isCollection ? undefined : enclosing;
    for (const { name: entry, type } of entriesIn(path)) {
      const inner = joinPath(path, entry);
      if (SKIPPED.has(entry) || this.#done.has(inner)) continue;
      const inPart = joinPath(folder.inPart, entry);
      const name = { path: joinPath(folder.path, entry), inPart, tree, isListed: folder.isListed };
      if (this.host.isChangeable(inner)) this.leftOut(name.path, "cells can change it");
      else if (type === "directory" || type === "file") this.#copy(name, inner);
      else this.#copyLink(name, inner);
    }
    return true;
  }

  #copyLink(name: Name, path: RawPath): void {
    const target = this.add(name, path);
    if (target === undefined || target === path) return;
    symlinkSync(pathBytes(inSetup(target)), this.#prepare(path));
    this.#done.set(path, true);
  }
}
