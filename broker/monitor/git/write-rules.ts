// Whatever would make the user's own git run a program, or destroy or publish more than they meant, needs approval.
import { SystemError } from "../../../native/binding/errno.js";
import { baseName, beneath, joinPath, parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import { builtIn, strictest, type Decision } from "../../../policy/model/decision.js";
import { unsafeConfigChanges, type TrustsPointer } from "../../../policy/git/config.js";
import { gitFileTarget, isHarmless, type GitFileRole } from "../../../policy/git/files.js";
import { riskyConfigChanges } from "../../../policy/git/risky-keys.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Cell } from "../context.js";
import { lookUp } from "../files/resolve.js";
import { contentAt } from "./host-files.js";
import { LENT, storesLentContent } from "./lent-objects.js";
import { existsIn, gitPlaces, isDotGit, isGitDir, isInGitDir, roleIn, shapesGitDir, type Exists } from "./places.js";
import { statePlaces } from "./state-files.js";
import { rememberBranches, usersBranches } from "./users-branches.js";
import { isTemplateLink, isUsersHook, templateConfigs } from "./users-installs.js";
import { absoluteFrom } from "../programs/resolve.js";
import { tracePath } from "../files/survey/aliases.js";
import { walkTree } from "../files/tree.js";
import { entersCellStorage, isWritable } from "../files/change/places.js";
import { arrivalFrom, type Touch } from "../files/change/touch.js";

const ask = (name: string, reason: string): Decision => builtIn("ask", `host-executed/git-${name}`, reason);
const HOOK = ask("hook", "Your git would run this file outside the cell.");
const CONTROL_FILE = ask("control", "This file can make your git run a program, or send it to another repository.");
const LINK = ask("link", "Your git would follow this link outside the cell.");
const POINTER = ask("pointer", "It would send your git to settings or hooks that you have not approved.");
const CONFIG_REPLACED = ask("data", "The repository's earlier settings are gone, so this could replace your remotes.");
const ACTIVATES_HOOKS = ask(
  "hook",
  "In a repository here, your git settings would run files that are already in this folder.",
);

/** `name` is the path, or one of its aliases. `seen` holds the git directories being judged, to stop recursion. */
export function gitDecision(
  cell: Cell,
  name: RawPath,
  touch: Touch,
  seen: readonly RawPath[] = [],
): Decision | undefined {
  const { how, type, exists } = touch;
  if (storesLentContent(cell, touch)) return LENT;
  rememberBranches(cell.run, touch.path);
  const isNewBare = name === touch.path && completesGitDir(cell, touch);
  if (isNewBare && activatesHooks(cell, parentPath(name), undefined, exists)) return ACTIVATES_HOOKS;
  if (how === "arrive" && type === "symlink") {
    // `git init` makes this one link, to see whether it can.
    const isProbe = /^t\w{6}$/.test(baseName(name)) && touch.target === "testing";
    if (isDotGit(name)) return LINK;
    return !isProbe && isInGitDir(name, exists) && !isTemplateLink(cell, name, touch) ? LINK : undefined;
  }
  if (how === "arrive" && touch.content && statePlaces(touch.path, exists).length > 0) forceFreshCopy(touch);
  if (how === "arrive" && isDotGit(name) && name === touch.path) return dotGitDecision(cell, touch, seen);
  return gitPlaces(name, exists)
    .map(({ gitDir, role }) => roleDecision(cell, gitDir, role, name, touch, seen))
    .reduce((worst, next) => (worst ? strictest(worst, next) : next), undefined);
}

/**
 * Reads the content, which makes the change install a fresh copy. A descriptor that the cell has kept then cannot
 * rewrite an index or a ref, so a later change that bypasses the monitor must come from the user's own git.
 */
function forceFreshCopy({ content }: Touch): void {
  try {
    void content?.bytes;
  } catch (error) {
    // The git guard knows that a file of this size stays open to the cell.
    if (!(error instanceof CellwardError && error.code === "limit")) throw error;
  }
}

/** Whether this is the last piece that git needs to take a folder for a repository. */
export function completesGitDir(cell: Cell, { how, path, exists }: Touch): boolean {
  if (how !== "arrive" || !shapesGitDir(baseName(path))) return false;
  return isGitDir(parentPath(path), exists) && !isGitDir(parentPath(path), existsIn(cell.view));
}

function roleDecision(
  cell: Cell,
  gitDir: RawPath,
  role: GitFileRole,
  name: RawPath,
  touch: Touch,
  seen: readonly RawPath[],
): Decision | undefined {
  if (touch.type === "directory") return undefined;
  if (role === "hook") return isHarmlessHookChange(cell, gitDir, name, touch) ? undefined : HOOK;
  if (touch.how !== "arrive") return undefined;
  if (touch.type === "symlink") return LINK;
  if (role === "folder") return undefined;
  if (!touch.content) return CONTROL_FILE;
  // Behind a `.git` file, relative paths start from where the git directory really is.
  const inPlace = gitPlaces(touch.path, touch.exists).some((place) => place.role === role);
  const trusts = pointerTrust(cell, gitDir, inPlace ? touch.path : name, [...seen, gitDir]);
  if (role !== "config")
    return isHarmless(role, touch.content.bytes, { before: touch.before?.(), trusts }) ? undefined : CONTROL_FILE;
  const { bytes } = touch.content;
  const before = touch.before?.();
  const isFirstConfig = !before && inPlace && name === joinPath(gitDir, "config");
  const template = isFirstConfig
    ? templateConfigs(cell).find((own) => unsafeConfigChanges(own, bytes, trusts).length === 0)
    : undefined;
  if (template && activatesHooks(cell, gitDir, isDotGit(gitDir) ? parentPath(gitDir) : undefined, touch.exists, bytes))
    return ACTIVATES_HOOKS;
  const keys = unsafeConfigChanges(before ?? template, bytes, trusts);
  if (keys.length > 0)
    return ask("config", `Not known to be harmless, so your git might run a program: ${keys.join(", ")}.`);
  // The settings of a repository that is only pointed to were decided when they were written.
  return seen.length > 0 && !touch.before ? undefined : riskDecision(cell, touch, bytes, inPlace, template);
}

/** A hook may be the user's guard, so it goes unasked only from a repository that the run itself has made. */
function isHarmlessHookChange(cell: Cell, gitDir: RawPath, name: RawPath, touch: Touch): boolean {
  const { how, path, type, exists } = touch;
  if (how === "arrive") return isUsersHook(cell, gitDir, name, touch);
  if (how === "alter" || !existsIn(cell.view)(gitDir) || !cell.run.journal.isMadeByRun(gitDir)) return false;
  return isUsersHook(cell, gitDir, name, arrivalFrom(cell.view, path, path, type, exists));
}

/** `inPlace` is false for a file that another one includes. `template` is what a new file starts from. */
function riskDecision(
  cell: Cell,
  touch: Touch,
  content: Uint8Array,
  inPlace: boolean,
  template: Uint8Array | undefined,
): Decision | undefined {
  const { journal, gitConfigs } = cell.run;
  const gitDir = parentPath(touch.path);
  const isMainFile = inPlace && baseName(touch.path).toLowerCase() === "config";
  const isMade = !existsIn(cell.view)(gitDir) || journal.isMadeByRun(gitDir);
  const isWorkspaces = gitDir === gitConfigs.workspaceGitDir;
  const current = touch.before?.();
  const usersVersion = isMainFile ? gitConfigs.usersVersion(touch.path, current) : current;
  // Removing the file first must not make the user's remotes look new.
  const before = current ?? (isMade ? undefined : usersVersion);
  if (!before && isMainFile && isWorkspaces && !isMade) return CONFIG_REPLACED;
  const isNewRepository = isMade && !isWorkspaces;
  const keys = riskyConfigChanges(before ?? template, content, {
    usersVersion,
    isMainFile,
    isNewRepository,
    isUsersBranch: (branch) => !isNewRepository && usersBranches(cell.run, gitDir).has(branch),
  });
  if (keys.length === 0) return undefined;
  return ask("data", `This changes what your own git commands destroy or publish, or where to: ${keys.join(", ")}.`);
}

function dotGitDecision(
  cell: Cell,
  { path, type, content, exists }: Touch,
  seen: readonly RawPath[],
): Decision | undefined {
  const workTree = parentPath(path);
  let gitDir = path;
  if (type !== "directory") {
    if (!content) return POINTER;
    const written = gitFileTarget(content.bytes);
    // Git stops at a file that it cannot read as a pointer.
    if (!written) return undefined;
    if (entersCellStorage(cell, absoluteFrom(workTree, written))) return POINTER;
    gitDir = tracePath(cell.survey.host, absoluteFrom(workTree, written)).target;
    // `git mv` moves a submodule first, and repairs its pointer afterwards. Git stops at one that leads nowhere.
    const dangles = gitDir.includes("/.git/modules/") && !existsIn(cell.survey.host)(gitDir);
    if (dangles && !isWritable(cell, gitDir)) return undefined;
    const common = baseName(parentPath(gitDir)) === "worktrees" ? [parentPath(parentPath(gitDir))] : [];
    if (![gitDir, ...common].every((folder) => isWritable(cell, folder) && runsNothingNew(cell, folder, seen)))
      return POINTER;
  }
  return activatesHooks(cell, gitDir, workTree, exists) ? ACTIVATES_HOOKS : undefined;
}

/** Relative paths in the settings start from each new work tree and git directory. `config` is one that is arriving. */
function activatesHooks(
  cell: Cell,
  gitDir: RawPath,
  workTree: RawPath | undefined,
  exists: Exists,
  config?: Uint8Array,
): boolean {
  return cell.survey.repositories.references(gitDir, workTree, config).some(({ path: referenced, name }) => {
    const { target } = tracePath(cell.survey.host, referenced);
    return isWritable(cell, target) && exists(target) && !cell.survey.aliases.namesOf(target).includes(name);
  });
}

function pointerTrust(cell: Cell, gitDir: RawPath, file: RawPath, seen: readonly RawPath[]): TrustsPointer {
  const folder = parentPath(file);
  const from = (base: RawPath, path: string): RawPath => tracePath(cell.survey.host, absoluteFrom(base, path)).target;
  return (kind, path) => {
    const entersCell = (base: RawPath, suffix = ""): boolean =>
      entersCellStorage(cell, absoluteFrom(base, path + suffix));
    switch (kind) {
      case "commondir":
        return path === "../.." && baseName(parentPath(folder)) === "worktrees";
      case "gitdir":
        return isDotGit(path) && !entersCell(folder);
      case "alternates":
        return isWritable(cell, from(parentPath(folder), path)) && !entersCell(parentPath(folder));
      case "worktree": {
        // Git would check files out there, so the other end must point back.
        const workTree = from(folder, path);
        const pointer = isWritable(cell, workTree) && !entersCell(folder) && contentAt(joinPath(workTree, ".git"));
        const back = pointer && gitFileTarget(pointer);
        return !!back && from(workTree, back) === folder;
      }
      case "remote": {
        const base = isDotGit(gitDir) ? parentPath(gitDir) : gitDir;
        const suffixes = ["", ".git", "/.git", ".git/.git"];
        if (suffixes.some((suffix) => entersCell(base, suffix))) return false;
        const ways = suffixes.map((suffix) => tracePath(cell.survey.host, absoluteFrom(base, path + suffix)));
        if (!ways.some(({ target, steps }) => [target, ...steps].some((step) => isWritable(cell, step)))) return true;
        // A cell could later put a file or link on this path, and so redirect git to any repository that it can write.
        const reachable = [...ways.map(({ target }) => target), ...cell.survey.repositories.gitDirs];
        const others = reachable.filter((other) => isWritable(cell, other) && !seen.includes(other));
        return others.every((other) =>
          runsNothingNew(cell, other, [...seen, ...others.filter((one) => one !== other)]),
        );
      }
    }
  };
}

/** Whether git could be sent to this folder without running anything new. One may have come with the workspace. */
function runsNothingNew(cell: Cell, gitDir: RawPath, seen: readonly RawPath[]): boolean {
  if (seen.includes(gitDir) || cell.survey.repositories.isOwn(gitDir)) return true;
  const exists = existsIn(cell.view);
  // A work tree with a `hooks` or `config` of its own is no git directory.
  if (!exists(joinPath(gitDir, "HEAD")) && !exists(joinPath(gitDir, "objects"))) return true;
  const controlFiles = arrivalsIn(cell, gitDir, exists, (path) => roleIn(gitDir, path) !== undefined);
  return controlFiles.every((touch) => {
    const role = roleIn(gitDir, touch.path);
    return !role || !roleDecision(cell, gitDir, role, touch.path, touch, seen);
  });
}

/** The folders of a git directory in which git writes, besides the top. */
const GITS_FOLDERS =
  /^(?:logs|refs|reftable|objects|info|worktrees|modules|rr-cache|lfs|rebase-\w+|sequencer)(?:\/|$)/i;

/** What has to be judged when a folder becomes a git directory: its control files, and the links that git would follow. */
export function heldByNewGitDir(cell: Cell, gitDir: RawPath, exists: Exists): Touch[] {
  return arrivalsIn(cell, gitDir, exists, (path, type) => {
    if (type === "symlink" || roleIn(gitDir, path)) return true;
    return type === "directory" && GITS_FOLDERS.test(beneath(gitDir, path) ?? "");
  }).filter(({ path, type }) => type !== "directory" || roleIn(gitDir, path));
}

/** The entries of `gitDir` that `counts` picks, as if they were arriving now. No other folder is entered. */
function arrivalsIn(
  cell: Cell,
  gitDir: RawPath,
  exists: Exists,
  counts: (path: RawPath, type: Touch["type"]) => boolean,
): Touch[] {
  const touches: Touch[] = [];
  using top = lookUp(cell.view, gitDir);
  if (!top?.object || top.status?.type !== "directory") return touches;
  walkTree(top.object, gitDir, true, {
    visit(parent, { name, type }) {
      const path = joinPath(parent, name);
      if (!counts(path, type)) return undefined;
      touches.push(arrivalFrom(cell.view, path, path, type, exists));
      return true;
    },
    opaque() {
      throw new SystemError("EACCES");
    },
  });
  return touches;
}
