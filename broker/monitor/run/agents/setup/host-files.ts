// Decides which file of the host a name in the set-up may lead to, and opens that file.
import { statusAt, within } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import { CREDENTIAL_NAME, SYSTEM_TREES } from "../../../../../cell-launcher/plan/system-view.js";
import type { Descriptor } from "../../../../../native/binding/descriptor.js";
import { O, openBeneath, openTrusted } from "../../../../../native/binding/open.js";
import {
  baseName,
  beneath,
  components,
  joinPath,
  parentPath,
  type RawPath,
} from "../../../../../native/binding/raw-path.js";
import { eitherHides, NOT_READABLE } from "../../../../../policy/decide/file-rules.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import type { HideRule } from "../../../../../policy/model/files.js";
import type { Policy } from "../../../../../policy/model/policy.js";
import type { Place, Places } from "./places.js";

const TOP = "/" as RawPath;
const NEVER = ["/proc", "/sys", "/dev", "/run"] as RawPath[];
export const PROSE = /\.(?:md|mdx|markdown|txt|rst)$/i;
export const SCRIPT = /\.(?:sh|bash|zsh|py|[cm]?[jt]s|rb|pl)$/i;

/** A name in the set-up, and how it was reached. */
export interface Name {
  readonly path: RawPath;
  /** From the folder that holds the listed part, such as `skills/review/SKILL.md`. */
  readonly inPart: RawPath;
  /** The true path of the part, or of the latest folder in it that a symlink led to. */
  readonly tree?: RawPath;
  /** False if only the user can have made a symlink with this name. */
  readonly isForeign: boolean;
}

export function nameOf({ owner, host }: Place): Name {
  return { path: host, inPart: baseName(host), isForeign: owner === "above" || owner === "project" };
}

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

  /** Follows the symlinks of dotfile managers, and no others. */
  resolve(name: Name): Target {
    const { path, exists, links, steps } = truePath(name.path);
    if ([...steps, path].some((step) => this.isChangeable(step))) return { problem: "changeable" };
    if (!exists) return { problem: "missing" };
    const isSafe = links.every((link) => this.#isUsers(link, name) || this.#staysNear(link, name, path));
    return isSafe && this.mayRead(path) && !this.#isPrivate(path) ? { path } : { problem: "unsafe" };
  }

  /** A link that the system or the user made, and that no repository or earlier workspace can have supplied. */
  #isUsers(link: RawPath, name: Name): boolean {
    const isSystems = SYSTEM_TREES.some((tree) => within(tree as RawPath, link)) && !within(this.#home, link);
    if (isSystems || within(parentPath(link), this.#home) || within("/etc" as RawPath, link)) return true;
    const inHome = beneath(this.places.home, name.path);
    return !name.isForeign && within(link, inHome ? joinPath(this.#home, inHome) : name.path);
  }

  /** Any other link must stay in its skill or repository, or lead to the same name elsewhere. */
  #staysNear(link: RawPath, { inPart, tree }: Name, target: RawPath): boolean {
    if (SYSTEM_TREES.some((system) => within(system as RawPath, target)) && !within(this.#home, target)) return true;
    if ((tree && within(tree, target)) || target.endsWith(`/${inPart}`)) return true;
    for (let folder = parentPath(link); !within(folder, this.#home); folder = parentPath(folder))
      if (statusAt(joinPath(folder, ".git"))) return within(folder, target);
    return false;
  }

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

  /** Holds a true path. It fails if a symlink has taken the place of a part of it. */
  static hold(path: RawPath): Descriptor {
    using top = openTrusted(TOP, O.PATH);
    return openBeneath(top, path.slice(1), O.PATH);
  }
}
