// The git settings that choose the signer for one repository. Those that name a key or a program are the user's, since
// no cell changes them without approval. A cell does choose its branch, its remotes, the repository's `user.email`
// and the name of a new repository.
import { joinPath, parentPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { type ConfigEntry, parseGitConfig } from "../../../policy/git/config-syntax.js";
import { isHarmlessEntry } from "../../../policy/git/config.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import type { Cell, Run } from "../context.js";
import { contentAt } from "../git/host-files.js";
import { layoutSettings, type Repository, repositoryAt } from "../git/repository.js";
import {
  holdsFor,
  INCLUDE,
  matchesGitGlob,
  spelledOut,
  type UsersGitEntry,
  type UsersGitFile,
} from "../git/users-config.js";
import { absoluteFrom } from "../programs/resolve.js";
import type { Setting } from "./state.js";

export interface Settings {
  /** What git reads, from the lowest level to the highest. */
  readonly all: readonly ConfigEntry[];
  /** Without those that a cell could have added, or brought into force, with no approval. */
  readonly firm: readonly ConfigEntry[];
}

/** A checkout cannot make these, as it can a bare repository with a config of its author's choice. */
const IN_DOT_GIT = /\/\.git(?:\/modules\/.+)?$/s;

/** `content` is that of `file`. Includes are read as they are now. */
function settingsIn(
  home: RawPath,
  file: RawPath,
  content: Buffer | undefined,
  conditions: readonly string[] = [],
  budget = { files: PROGRAM_LIMITS.gitConfigFiles as number },
): Setting[] {
  return ((content && parseGitConfig(content)) ?? []).flatMap((entry): Setting[] => {
    const include = INCLUDE.exec(entry.key);
    if (!include || !entry.value) return [{ ...entry, conditions, isWritable: true }];
    if (budget.files-- <= 0) return [];
    const folder = parentPath(file);
    const included = absoluteFrom(
      folder,
      entry.value.replace(/^~(?=\/)/, () => home),
    );
    const more = include[1] ? [spelledOut(include[1], home, folder)] : [];
    return settingsIn(home, included, contentAt(included), [...conditions, ...more], budget);
  });
}

/** Under any condition. They are read once a run, when its first cell for the user's commands starts. */
export function usersSettings({ run }: Cell): Setting[] {
  const home = rawPath(run.folders.home);
  const flatten = (item: UsersGitEntry | UsersGitFile, outer: readonly string[]): Setting[] => {
    if ("key" in item) return [{ ...item, conditions: outer, isWritable: false }];
    const conditions = item.condition === undefined ? outer : [...outer, item.condition];
    if (item.found.is === "changeable") return settingsIn(home, item.name, contentAt(item.name), conditions);
    return item.items.flatMap((inner) => flatten(inner, conditions));
  };
  return (run.signing.usersSettings ??= run.usersGit.files.flatMap((file) => flatten(file, [])));
}

/** Under any condition. What cells of this run have written to the main file is left out, approved or not. */
export function repositorySettings({ run, survey }: Cell, { gitDir, commonDir }: Repository): Setting[] {
  if (!survey.repositories.isOwn(commonDir) && !IN_DOT_GIT.test(commonDir)) return [];
  const home = rawPath(run.folders.home);
  const [main, own] = [joinPath(commonDir, "config"), joinPath(gitDir, "config.worktree")];
  const hasOwn = /^(?:true|yes|on|1)$/i.test(layoutSettings(main).get("extensions.worktreeconfig") ?? "");
  return [
    ...settingsIn(home, main, run.gitConfigs.usersVersion(main, contentAt(main))),
    ...(hasOwn ? settingsIn(home, own, contentAt(own)) : []),
  ];
}

/** A cell names the folder, so it counts only where the run works. One in the cell's /tmp is not on the host. */
function workingRepository({ policy, survey }: Cell, gitDir: RawPath | undefined): Repository | undefined {
  const repository = gitDir?.startsWith("/") ? repositoryAt(gitDir, undefined) : undefined;
  const isRuns = (folder: RawPath): boolean => policy.writable.includes(folder) || survey.repositories.isOwn(folder);
  return repository && isRuns(repository.gitDir) && isRuns(repository.commonDir) ? repository : undefined;
}

function conditionHolds(condition: string, { gitDir, commonDir }: Repository, settings: readonly Setting[]): boolean {
  const [, kind, glob = ""] = /^(onbranch|hasconfig:remote\.\*\.url):(.+)$/s.exec(condition) ?? [];
  if (kind === undefined) return holdsFor(condition, gitDir);
  if (kind === "onbranch") {
    const branch = /^ref: refs\/heads\/(.+)/.exec(contentAt(joinPath(gitDir, "HEAD"))?.toString("latin1") ?? "")?.[1];
    return branch !== undefined && matchesGitGlob(glob.replace(/\/$/, "/**"), branch);
  }
  // As git sees them now, so that a clone which the run has made counts.
  const remotes = [...settings, ...(parseGitConfig(contentAt(joinPath(commonDir, "config")) ?? Buffer.of()) ?? [])];
  return remotes.some(({ key, value = "" }) => /^remote\..+\.url$/s.test(key) && matchesGitGlob(glob, value));
}

/** A cell can make a repository to fit a pattern such as `work/`. A whole path, or the workspace's, is the user's choice. */
function isFirmCondition({ usersGit }: Run, condition: string): boolean {
  return /^gitdir(?:\/i)?:\/[^*?[]*(?:\/\*\*)?$/.test(condition) || holdsFor(condition, usersGit.workspaceGitDir);
}

export function settingsFor(cell: Cell, gitDir: RawPath | undefined): Settings {
  const repository = workingRepository(cell, gitDir);
  const settings = [...usersSettings(cell), ...(repository ? repositorySettings(cell, repository) : [])];
  const holding = new Set(
    [...new Set(settings.flatMap(({ conditions }) => conditions))].filter(
      (condition) => repository && conditionHolds(condition, repository, settings),
    ),
  );
  const all = settings.filter(({ conditions }) => conditions.every((condition) => holding.has(condition)));
  const isFirm = (setting: Setting): boolean =>
    setting.conditions.every((condition) => isFirmCondition(cell.run, condition)) &&
    !(setting.isWritable && isHarmlessEntry(setting, () => true));
  return { all, firm: all.filter(isFirm) };
}

/** On the host. */
export function gnupgHome({ callerEnv, folders }: Run): string {
  return callerEnv.GNUPGHOME || `${folders.home}/.gnupg`;
}
