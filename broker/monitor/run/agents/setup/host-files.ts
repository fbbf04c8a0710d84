// Decides which file of the host a name in the set-up may lead to, and opens that file.
//
// The user's own symlinks are followed. One that somebody else may have made must lead into its own tree, or to the
// system's software. Its tree is the repository that holds it, or else the skill, plugin or folder that it came with.
import { statusAt, within } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import { CREDENTIAL_NAME, SYSTEM_TREES } from "../../../../../cell-launcher/plan/system-view.js";
import type { Descriptor } from "../../../../../native/binding/descriptor.js";
import { unless } from "../../../../../native/binding/errno.js";
import { O, openBeneath, openTrusted, readContent } from "../../../../../native/binding/open.js";
import {
  baseName,
  beneath,
  components,
  joinPath,
  parentPath,
  type RawPath,
} from "../../../../../native/binding/raw-path.js";
import { statusOf } from "../../../../../native/binding/status.js";
import { eitherHides, NOT_READABLE } from "../../../../../policy/decide/file-rules.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import type { HideRule } from "../../../../../policy/model/files.js";
import type { Policy } from "../../../../../policy/model/policy.js";
import { SCRIPT } from "../../../servers/code.js";
import type { Place, Places } from "./places.js";

const TOP = "/" as RawPath;
const NEVER = ["/proc", "/sys", "/dev", "/run"] as RawPath[];
export const PROSE = /\.(?:md|mdx|markdown|txt|rst)$/i;

/** A name in the set-up, and how it was reached. */
export interface Name {
  readonly path: RawPath;
  /** From the folder that holds the listed part, such as `skills/review/SKILL.md`. */
  readonly inPart: RawPath;
  /** The true path of the skill, plugin or folder that it came with. Undefined if the user put it there. */
  readonly tree?: RawPath;
  /** Whether the user put its entries there. */
  readonly isCollection?: boolean;
  /** Whether it is, or lies in, a path of the definition. */
  readonly isListed?: boolean;
}

export function nameOf({ host, tree, isCollection, isListed }: Place): Name {
  return { path: host, inPart: baseName(host), tree, isCollection, isListed };
}

/** Such as /tmp, whose entries belong to anyone. */
const isShared = (folder: RawPath): boolean => ((statusAt(folder)?.mode ?? 0) & 0o002) !== 0;

export const isRepository = (folder: RawPath): boolean => statusAt(joinPath(folder, ".git")) !== undefined;

/** It has one of the two. */
export interface Target {
  readonly path?: RawPath;
  readonly problem?: "missing" | "changeable" | "unsafe";
}

export class HostFiles {
  readonly #home: RawPath;
  readonly #agentFolders: readonly RawPath[];

  /** `listed` are the files that the definition names. */
  constructor(
    private readonly policy: Policy,
    private readonly places: Places,
    private readonly listed: readonly RawPath[],
  ) {
    this.#home = truePath(places.home).path;
    this.#agentFolders = places.folders.slice(0, -1).map(({ host }) => truePath(host).path);
  }

  /** `at` is the same entry, in the true path of its folder. */
  resolve(name: Name, at = name.path): Target {
    const { path, exists, links, steps } = truePath(at);
    if ([...steps, path].some((step) => this.isChangeable(step))) return { problem: "changeable" };
    if (!exists) return { problem: "missing" };
    const isSafe = links.every((link) => this.#mayFollow(link, name, path));
    return isSafe && this.mayRead(path) && !this.#isPrivate(path) ? { path } : { problem: "unsafe" };
  }

  /** `link` and `target` are true paths. */
  #mayFollow(link: RawPath, name: Name, target: RawPath): boolean {
    if (SYSTEM_TREES.some((system) => within(system as RawPath, target)) && !within(this.#home, target)) return true;
    const repository = this.#repositoryOf(link);
    if (repository) return within(repository, target);
    const isUsers = !name.tree || !within(name.tree, link);
    return isUsers || within(name.tree, target) || this.#isMirrored(name, target);
  }

  /** One that holds the home, /etc or the agent's whole folder is the user's own, and does not count. */
  #repositoryOf(path: RawPath): RawPath | undefined {
    const own = [this.#home, "/etc" as RawPath, ...this.#agentFolders];
    const isBoundary = (folder: RawPath): boolean => own.some((inner) => within(folder, inner)) || isShared(folder);
    for (let folder = parentPath(path); !isBoundary(folder); folder = parentPath(folder))
      if (isRepository(folder)) return folder;
    return undefined;
  }

  /**
   * A dotfile manager may link each file by itself, to the same path in its own folder. That path starts with a name
   * from the definition, as `skills/review/SKILL.md` does, so a skill cannot choose it to match a private file.
   */
  #isMirrored({ path, isListed }: Name, target: RawPath): boolean {
    const [inFolder] = this.places.folders.flatMap(({ host }) => beneath(host, path) || []);
    const mirrored = inFolder?.replace(/^\.[^/]*\//, "");
    return isListed === true && mirrored !== undefined && mirrored.includes("/") && target.endsWith(`/${mirrored}`);
  }

  /** The tree of a file in a folder above the workspace. */
  treeAbove(file: RawPath): RawPath {
    return this.#repositoryOf(file) ?? (isShared(parentPath(file)) ? file : parentPath(file));
  }

  /** What is never a part of a set-up, even where the user's own symlink leads to it. */
  #isPrivate(path: RawPath): boolean {
    const holdsAll = [joinPath(this.#home, ".config"), joinPath(this.#home, ".local/share"), ...this.#agentFolders];
    const isListed = (): boolean => this.listed.some((part) => within(truePath(part).path, path));
    if (components(path).some((name) => name === ".git" || CREDENTIAL_NAME.test(name))) return true;
    if (NEVER.some((folder) => within(folder, path))) return true;
    if (holdsAll.some((folder) => within(path, folder)) && statusAt(path)?.isDirectory()) return true;
    // What else the agent's own folder holds is logins, sessions and history.
    if (!this.#agentFolders.some((folder) => within(folder, path))) return false;
    const status = statusAt(path);
    const isProgram = SCRIPT.test(path) || (status?.isFile() && status.mode & 0o100);
    return !isProgram && !PROSE.test(path) && !isListed();
  }

  isChangeable(path: RawPath): boolean {
    return this.policy.writable.includes(path);
  }

  /** Whether no cell can change any part of a folder. */
  isFixed(path: RawPath): boolean {
    return !this.policy.writable.reach(path);
  }

  /** False if a rule of the policy denies it, as one does Cellward's own folders. */
  mayRead(path: RawPath): boolean {
    const { read } = this.policy.files.at(path);
    return read.effect === "allow" || read.rule.name === NOT_READABLE.rule.name;
  }

  /** The rule that hides the file where it is, or that would hide it in the workspace under one of its names. */
  hideRule(path: RawPath, inPart: RawPath): HideRule | undefined {
    const inWorkspace = [beneath(this.#home, path) ?? path.slice(1), inPart];
    return [path, ...inWorkspace.map((name) => joinPath(this.places.workspace, name))]
      .map((name) => this.policy.files.at(name).hide)
      .reduce(eitherHides, undefined);
  }

  /** A regular file of bounded size, at a path without symlinks. */
  static read(path: RawPath, mostBytes: number): Buffer | undefined {
    return unless(["ENOENT", "ENOTDIR", "EACCES", "ELOOP"], () => {
      using held = HostFiles.hold(path);
      const { type, size } = statusOf(held);
      return type === "file" && size <= mostBytes ? readContent(held) : undefined;
    });
  }

  /** Holds a true path. It fails if a symlink has taken the place of a part of it. */
  static hold(path: RawPath): Descriptor {
    using top = openTrusted(TOP, O.PATH);
    return openBeneath(top, path.slice(1), O.PATH);
  }
}
