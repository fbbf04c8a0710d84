// The files outside a git directory that its config makes git obey or run.
import { unless } from "../../../native/binding/errno.js";
import { readLink } from "../../../native/binding/open.js";
import { baseName, joinPath, parentPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { type ConfigEntry, parseGitConfig } from "../../../policy/git/config-syntax.js";
import { isHarmlessEntry } from "../../../policy/git/config.js";
import { simpleCommands } from "../../../policy/programs/shell.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Environment } from "../../protocol/folders.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import { visiblePath } from "../../protocol/visible.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import { absoluteFrom } from "../programs/resolve.js";
import { contentAt, entriesAt, statusAt, truePath } from "./host-files.js";
import { commonDirOf, linkedWorkTree } from "./repository.js";

/** Absolute, but spelled as git would open them: they may pass through symlinks and `..`, and need not exist. */
export interface References {
  /** At every level, with all includes, whatever their conditions. */
  readonly configFiles: RawPath[];
  readonly hookFolders: RawPath[];
  /** What settings name as commands, and the targets of linked hooks. */
  readonly programs: RawPath[];
}

const INCLUDE = /^include(?:if\.[^]*)?\.path$/;
const NAMES_NO_COMMAND =
  /^(?:include|includeif|safe|url|http|blame|mailmap)\.|^core\.(?:hookspath|excludesfile|attributesfile)$|^commit\.template$/;
/** Commands that treat the files which they are given as data. With an option, an editor or jq may load code. */
const RUNS_NO_ARGUMENT =
  /^(?:git (?:add|blame|checkout|commit|diff|log|restore|rm|show|status)|cat|echo|grep|head|ls|rm|tail|wc) |^(?:n?vim?|nano|less|jq(?: -r)?)(?: [^-+ ]\S*)+$/;
/** Such as `$(git rev-parse --show-toplevel)/` or `$PWD/`. */
const COMPUTED_FOLDER = /\$(?:\([^()]*\)|\{\w+\}|\w+)(?="?\/)/g;

export function repositoryReferences(
  gitDir: RawPath,
  workTree: RawPath | undefined,
  home: RawPath,
  env: Environment = {},
  arrivingConfig?: Uint8Array,
): References {
  const commonDir = commonDirOf(gitDir) ?? gitDir;
  const linked = entriesAt(joinPath(commonDir, "worktrees")).map(({ name }) =>
    joinPath(commonDir, `worktrees/${name}`),
  );
  const gitDirs = unique([gitDir, commonDir, ...linked]);
  const from = (base: RawPath, path: string): RawPath =>
    absoluteFrom(
      base,
      path.replace(/^~(?=\/)/, () => home),
    );
  const read = (file: RawPath): Uint8Array | undefined =>
    (file === joinPath(commonDir, "config") ? arrivingConfig : undefined) ?? contentAt(file);
  const { configFiles, entries } = readConfig(from, read, [
    ...["/etc/gitconfig", "~/.gitconfig", "~/.config/git/config"].map((path) => from(home, path)),
    ...[env.GIT_CONFIG_SYSTEM, env.GIT_CONFIG_GLOBAL, env.XDG_CONFIG_HOME && `${env.XDG_CONFIG_HOME}/git/config`]
      .filter((path) => path?.startsWith("/"))
      .map((path) => rawPath(path ?? "")),
    joinPath(commonDir, "config"),
    ...gitDirs.map((folder) => joinPath(folder, "config.worktree")),
  ]);

  // A relative path starts from whichever work tree git runs in, or from the git directory during a push.
  const bases = unique([workTree, ...linked.map(linkedWorkTree), ...gitDirs].filter((base) => base !== undefined));
  const everywhere = (path: string): RawPath[] => bases.map((base) => from(base, path));
  const hookFolders = entries
    .flatMap(({ key, value }) =>
      key === "core.hookspath" && value ? everywhere(value.replace(/(?<=[^/])\/+$/, "")) : [],
    )
    // Husky's hooks in `_` run their namesakes one folder up.
    .flatMap((folder) => (baseName(folder) === "_" ? [folder, parentPath(folder)] : [folder]));
  const commands = unique(entries.flatMap(commandWords)).flatMap((word) =>
    everywhere(word).filter((path) => (statusAt(path)?.type ?? (word.includes("/") && "file")) === "file"),
  );
  const linkedHooks = [joinPath(commonDir, "hooks"), ...hookFolders].flatMap(linkTargets);
  return { configFiles, hookFolders: unique(hookFolders), programs: unique([...commands, ...linkedHooks]) };
}

function readConfig(
  from: (base: RawPath, path: string) => RawPath,
  read: (file: RawPath) => Uint8Array | undefined,
  levels: RawPath[],
): { configFiles: RawPath[]; entries: ConfigEntry[] } {
  const files = new Set(levels);
  const entries: ConfigEntry[] = [];
  for (const file of files) {
    const content = read(file);
    // From the folder's true path, so that a cycle of includes comes back to a name that was seen.
    const folder = truePath(parentPath(file)) ?? parentPath(file);
    for (const entry of (content && parseGitConfig(content)) ?? []) {
      entries.push(entry);
      if (entry.value && INCLUDE.test(entry.key)) files.add(from(folder, entry.value));
    }
    if (files.size > levels.length + PROGRAM_LIMITS.gitConfigFiles)
      throw new CellwardError(
        "limit",
        `${visiblePath(file)} leads to more than ${PROGRAM_LIMITS.gitConfigFiles} includes`,
      );
  }
  return { configFiles: [...files], entries };
}

/** Any setting that is not known to be harmless may be a command, and any of its words a script. */
function commandWords(entry: ConfigEntry): string[] {
  const { key, value } = entry;
  if (!value || NAMES_NO_COMMAND.test(key) || isHarmlessEntry(entry, () => true)) return [];
  if (key.startsWith("alias.") && !value.startsWith("!")) return [];
  const command = value.replace(/^!/, "").replace(COMPUTED_FOLDER, ".");
  const functions = Array.from(command.matchAll(/(?<![^\s;])(\w+) ?\(\) ?\{/g), ([, name]) => name);
  // What one command prints, another may run.
  const passesOutputOn = /[|`>]|[$<]\(/.test(value.replaceAll("||", ";"));
  const words = simpleCommands(command)
    .filter((one) => passesOutputOn || !RUNS_NO_ARGUMENT.test(one.join(" ")))
    .flatMap((one) => (functions.includes(one[0]) ? one.slice(1) : one));
  return [command, ...words].filter((word) => /^[^-$%*:\n][^$%*:\n]*$/.test(word));
}

function linkTargets(folder: RawPath): RawPath[] {
  return entriesAt(folder).flatMap(({ name }) => {
    const target = unless([...UNRESOLVED, "EINVAL"], () => readLink(joinPath(folder, name)));
    return target === undefined ? [] : [absoluteFrom(folder, target)];
  });
}

function unique<T>(items: T[]): T[] {
  return [...new Set(items)];
}
