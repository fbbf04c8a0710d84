// The user's system and global git settings, as their git outside a cell would read them.
import path from "node:path";
import { joinPath, parentPath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { type ConfigEntry, parseGitConfig } from "../../../policy/git/config-syntax.js";
import { truePath } from "../../../policy/language/true-path.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Environment, Folders } from "../../protocol/folders.js";
import { escapeGlob, globMatcher } from "../../protocol/glob.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import type { Policy } from "../../../policy/model/policy.js";
import { absoluteFrom } from "../programs/resolve.js";
import { type HostFile, readHostFile } from "../settings/host-file.js";
import { findRepository } from "./repository.js";

export interface UsersGitEntry extends ConfigEntry {
  /** The file that it stands in. */
  readonly source: RawPath;
}

/** A file of settings: one of git's levels, or one that another includes. */
export interface UsersGitFile {
  readonly name: RawPath;
  /** That of its `includeIf`, with `~/` and `./` spelled out. */
  readonly condition?: string;
  readonly found: HostFile;
  /** Empty unless `found` has content. */
  readonly items: readonly (UsersGitEntry | UsersGitFile)[];
}

type Level = "system" | "global";
type LevelFile = UsersGitFile & { readonly level: Level };

interface User {
  readonly callerEnv: Environment;
  readonly folders: Pick<Folders, "home">;
  readonly policy: Pick<Policy, "files" | "writable">;
}

export const INCLUDE = /^include(?:if\.([^]*))?\.path$/;
/** As in git. */
const INCLUDE_DEPTH = 10;

function levels({ callerEnv: env, folders: { home } }: User): Record<Level, string[]> {
  const skipsSystem = /^(?:[1-9]\d*|true|yes|on)$/i.test(env.GIT_CONFIG_NOSYSTEM ?? "");
  const personal = [
    path.join(env.XDG_CONFIG_HOME || path.join(home, ".config"), "git/config"),
    path.join(home, ".gitconfig"),
  ];
  return {
    system: skipsSystem ? [] : [env.GIT_CONFIG_SYSTEM ?? "/etc/gitconfig"],
    global: env.GIT_CONFIG_GLOBAL === undefined ? personal : [env.GIT_CONFIG_GLOBAL],
  };
}

/**
 * A cell has another home, and its copy of the file lies in another folder. It also sees a repository only at its true
 * path, so the symlinks in the folders that the pattern starts with are followed.
 */
export function spelledOut(condition: string, home: RawPath, folder: RawPath): string {
  return condition.replace(
    /^(gitdir(?:\/i)?:)([~.]?)(\/(?:[^\\*?[/]+\/)*)/,
    (_, kind: string, start: string, folders: string) => {
      const { path } = truePath(`${start === "~" ? home : start && folder}${folders}` as RawPath);
      return kind + path.replace(/[\\*?[]/g, "\\$&").replace(/\/?$/, "/");
    },
  );
}

/** What a run knows of the user's git settings. They are read at the first use, and again once the policy has changed. */
export class UsersGitConfig {
  /** As the run began. A cell that moves it must not select the settings of another folder. */
  readonly workspaceGitDir: RawPath;
  #read: { readonly under: User["policy"]; readonly files: readonly LevelFile[] } | undefined;

  constructor(
    private readonly user: User,
    workspace: RawPath,
  ) {
    this.workspaceGitDir = findRepository(workspace)?.gitDir ?? joinPath(workspace, ".git");
  }

  /** From the lowest level to the highest. A file that a cell can change is not read. */
  get files(): readonly LevelFile[] {
    const { policy } = this.user;
    if (this.#read?.under !== policy) this.#read = { under: policy, files: readLevels(this.user) };
    return this.#read.files;
  }

  entriesFor(gitDir = this.workspaceGitDir): UsersGitEntry[] {
    return entriesFor(this.files, gitDir);
  }
}

function readLevels(user: User): LevelFile[] {
  const home = rawPath(user.folders.home);
  let count = 0;

  function read(name: RawPath, depth: number, condition?: string): UsersGitFile {
    const unusable = (reason: string): UsersGitFile => ({
      name,
      condition,
      found: { is: "unusable", reason },
      items: [],
    });
    if (depth > INCLUDE_DEPTH || ++count > PROGRAM_LIMITS.gitConfigFiles)
      return unusable("there are too many includes");
    const found = readHostFile(user.policy, name);
    if (found.is !== "file") return { name, condition, found, items: [] };
    const entries = parseGitConfig(found.content);
    if (!entries) return unusable("it has a syntax error");
    const items = entries.map((entry) => {
      const include = INCLUDE.exec(entry.key);
      if (!include || entry.value === undefined) return { ...entry, source: name };
      const included = absoluteFrom(
        parentPath(name),
        entry.value.replace(/^~(?=\/)/, () => home),
      );
      return read(included, depth + 1, include[1] && spelledOut(include[1], home, parentPath(found.path)));
    });
    return { name, condition, found, items };
  }

  return Object.entries(levels(user)).flatMap(([level, names]) =>
    names.filter((name) => name.startsWith("/")).map((name) => ({ ...read(rawPath(name), 0), level: level as Level })),
  );
}

/** For the patterns of `includeIf`. */
export function matchesGitGlob(pattern: string, text: string): boolean {
  // Braces and parentheses are plain characters to git, and a final `/**` needs at least one more name.
  const glob = pattern
    .replace(/\\.|[{}()]|^!/gs, (sign) => (sign.length === 1 ? escapeGlob(sign) : sign))
    .replace(/\/\*\*$/, "/**/*");
  try {
    return globMatcher([glob])(text);
  } catch (error) {
    // A pattern that only git understands must not keep the run from starting.
    if (error instanceof CellwardError) return false;
    throw error;
  }
}

export function holdsFor(condition: string, gitDir: RawPath): boolean {
  const [, anyCase, written] = /^gitdir(\/i)?:(.+)$/s.exec(pathText(condition as RawPath)) ?? [];
  if (!written) return false;
  const [glob, folder] = [written.replace(/^(?!\/)/, "**/").replace(/\/$/, "/**"), pathText(gitDir)];
  return anyCase ? matchesGitGlob(glob.toLowerCase(), folder.toLowerCase()) : matchesGitGlob(glob, folder);
}

/** The entries that apply in one repository. Of the conditions, only `gitdir` can hold: a cell decides the others. */
function entriesFor(files: readonly (UsersGitEntry | UsersGitFile)[], gitDir: RawPath): UsersGitEntry[] {
  return files.flatMap((item) => {
    if ("key" in item) return [item];
    return item.condition === undefined || holdsFor(item.condition, gitDir) ? entriesFor(item.items, gitDir) : [];
  });
}
