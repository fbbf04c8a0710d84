// Which changes are staged. None of this grants anything: a change that is not staged is decided at once, and one that
// is staged is decided later, by the same rules.
import { O } from "../../../../native/binding/open.js";
import { baseName, type RawPath } from "../../../../native/binding/raw-path.js";
import { originalNames } from "../../../../policy/decide/copies.js";
import { MAY_HAVE_ROLE } from "../../../../policy/git/files.js";
import type { Cell } from "../../context.js";
import { existsIn, gitPlaces, isDotGit, shapesGitDir } from "../../git/places.js";
import { isInterpreter } from "../../programs/python-link.js";
import type { ChangeOf } from "../change/change.js";
import { isJudgedByContent } from "../change/content-rules.js";
import { mayPassUnasked, takesHiddenPlace } from "../change/hidden-edit.js";
import { targetAt } from "../change/targets.js";
import { decideWrite } from "../file-decision.js";
import { lookUp, type HeldFile } from "../resolve.js";

/** Beside the names of backups: those that `mktemp`, sed, vim, rsync, lock files and atomic writers use. */
const TEMPORARY = /(?:^|[._-])te?mp(?:$|[._-]|\w{6,}$)|\.(?:new|part|lock|swx|[0-9a-f]{6,})$|^sed\w{6}$|^4913$/i;
const MKSTEMP_FLAGS = O.RDWR | O.CREAT | O.EXCL;

/** A quick test that nearly every file fails. If it does, no rule would ask about writing or removing it. */
export function mayBeProtected({ policy, survey }: Cell, { root, path, status }: HeldFile): boolean {
  if (root?.kind !== "grant") return false;
  if (survey.suspects.has(path) || (status?.type === "file" && status.links > 1)) return true;
  return survey.aliases.namesOf(path).some((name) => {
    const { write, byContent, hide } = policy.files.at(name);
    const concernsGit = MAY_HAVE_ROLE.test(name) || isDotGit(name) || shapesGitDir(baseName(name));
    return (
      write.effect === "ask" || byContent !== undefined || hide !== undefined || concernsGit || isInterpreter(name)
    );
  });
}

/** Whether the decision on a write to this file has to wait for the content. */
export function dependsOnContent(cell: Cell, file: HeldFile): boolean {
  if (!mayBeProtected(cell, file)) return false;
  const hidden = cell.survey.hidden.of(file);
  const { effect } = decideWrite(cell, file);
  if (!hidden) return effect === "ask" || (effect === "allow" && takesHiddenPlace(cell, file.path));
  const mayBeAllowed = cell.policy.files.at(file.path).write.effect === "allow" && mayPassUnasked(hidden);
  return hidden.mask !== undefined && effect === "ask" && (mayBeAllowed || cell.run.approvals.canAsk());
}

/** Whether the result of this open cannot be the bytes that are there already: it makes a file, or appends to one. */
export function bringsNewBytes({ file, flags }: ChangeOf<"open">): boolean {
  return !file.object || (flags & (O.APPEND | O.TRUNC)) === O.APPEND;
}

/** Whether some new content could be written here with no question. `ownVersions` has read the path. */
export function mayPassWithSomeContent(cell: Cell, file: HeldFile): boolean {
  const { path } = file;
  const { rule } = decideWrite(cell, file);
  const isGits = isDotGit(path) || gitPlaces(path, existsIn(cell.view)).length > 0;
  if (isGits || takesHiddenPlace(cell, path) || isJudgedByContent(cell, path) || mayBeHidden(cell, path)) return true;
  if (cell.run.approvals.ruleFor(targetAt(path, rule))) return true;
  // Git LFS may install its hooks in any hooks folder.
  return !file.object && (rule.name === "host-executed/hooks" || cell.run.ownVersions.mayHave(path));
}

/**
 * Whether a staged file can be mounted at this path. A hidden file has its decoy there. And the host's git would stumble
 * over a placeholder under a name that gives a git directory its shape.
 */
export function canBeShown(cell: Cell, path: RawPath): boolean {
  if (isDotGit(path) || shapesGitDir(baseName(path)) || mayBeHidden(cell, path)) return false;
  return gitPlaces(path, existsIn(cell.view)).every(({ role }) => role === "hook");
}

export function mayBeHidden({ survey, view }: Cell, path: RawPath): boolean {
  using file = lookUp(view, path);
  if (file?.status?.type === "file") return survey.hidden.of(file) !== undefined;
  const hide = survey.hidden.ruleAt(path);
  return hide !== undefined && !hide.onlyIf;
}

export function hasTemporaryName(path: RawPath): boolean {
  return TEMPORARY.test(baseName(path)) || originalNames(baseName(path)).length > 0;
}

/** For a file that does not exist yet. */
export function opensTemporary({ file, flags, mode }: ChangeOf<"open">): boolean {
  return hasTemporaryName(file.path) || ((flags & MKSTEMP_FLAGS) === MKSTEMP_FLAGS && (mode & 0o777) === 0o600);
}
