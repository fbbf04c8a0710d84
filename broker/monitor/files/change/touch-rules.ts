// Decides one touch: the strictest of the rules for all the names under which the host can reach that path.
import { parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { builtIn, strictest, type Decision } from "../../../../policy/model/decision.js";
import type { Cell } from "../../context.js";
import { isDotGit } from "../../git/places.js";
import { isInstalledPython, isInterpreter } from "../../programs/python-link.js";
import { absoluteFrom } from "../../programs/resolve.js";
import { tracePath } from "../survey/aliases.js";
import { repositoryTop } from "../workspace.js";
import { contentDecision } from "./content-rules.js";
import { isLfsInstall } from "../../git/users-installs.js";
import { gitDecision } from "../../git/write-rules.js";
import { entersCellStorage, isWritable } from "./places.js";
import type { Touch } from "./touch.js";

const EMPTY_FOLDER = builtIn(
  "allow",
  "folder",
  "A folder does nothing by itself. What is put into it is decided on its own.",
);
const LFS_HOOK = builtIn("allow", "git/lfs-hook", "Your own Git LFS would install this very hook.");
const INTERPRETER = builtIn(
  "ask",
  "host-executed/interpreter",
  "Your editor would run this as the project's Python. Only a link to an installed Python needs no approval.",
);
const INTO_CELL = builtIn("deny", "link-into-cell", "The link leads to files that cells write under no rule.");

const OWN_REPOSITORY = builtIn(
  "ask",
  "workspace/top",
  "Without it, a later run in this folder would get the whole repository around it as its workspace.",
);

export function decideTouch(cell: Cell, touch: Touch): Decision {
  const [, ...aliases] = cell.survey.aliases.namesOf(touch.path);
  let decision = decideName(cell, touch.path, touch);
  for (const name of aliases) if (isWritable(cell, name)) decision = strictest(decision, decideName(cell, name, touch));
  if (widensLaterRuns(cell, touch)) decision = strictest(decision, OWN_REPOSITORY);
  if (touch.type !== "symlink" || touch.how === "alter") return decision;

  if (touch.target !== undefined && entersCellStorage(cell, absoluteFrom(parentPath(touch.path), touch.target)))
    return INTO_CELL;
  // Adding or removing a symlink on this path changes what a protected symlink points to.
  for (const { name } of cell.survey.aliases.through(touch.path)) {
    const hide = cell.policy.files.at(name).hide;
    if (hide) decision = strictest(decision, { effect: "ask", rule: hide.rule });
    if (name !== touch.path && isWritable(cell, name))
      decision = strictest(decision, decideName(cell, name, { ...touch, how: "arrive", target: undefined }));
  }
  return decision;
}

/** Whether this takes away the `.git` that keeps a granted folder apart from a repository around it. */
function widensLaterRuns(cell: Cell, { how, path }: Touch): boolean {
  if (how !== "depart" || !isDotGit(path)) return false;
  const above = parentPath(parentPath(path));
  return !isWritable(cell, above) && repositoryTop(above, cell.run.folders.home) !== undefined;
}

export function decideName(cell: Cell, name: RawPath, touch: Touch): Decision {
  const { write, leadsTo, byContent } = cell.policy.files.at(name);
  let decision = strictest(withoutNeedlessQuestion(cell, name, touch, write), gitDecision(cell, name, touch));
  if (touch.how !== "arrive" || touch.type === "directory") return decision;
  if (byContent && decision.effect !== "deny") decision = strictest(decision, contentDecision(byContent, touch));
  if (touch.type === "symlink") decision = strictest(decision, leadsTo);
  if (!isInterpreter(name)) return decision;
  // The target must itself be named like an interpreter, so that this rule also covers replacing it later.
  const written = touch.target && absoluteFrom(parentPath(touch.path), touch.target);
  const installed =
    written && isInterpreter(written) && isInstalledPython(cell.view, name, targetOf(cell, touch.path, written));
  return installed ? decision : strictest(decision, INTERPRETER);
}

/** Only a question of the default rules is ever left out. */
function withoutNeedlessQuestion(cell: Cell, name: RawPath, touch: Touch, write: Decision): Decision {
  if (write.effect !== "ask" || write.rule.layer !== "defaults") return write;
  if (touch.type === "directory") return EMPTY_FOLDER;
  return write.rule.name === "host-executed/hooks" && isLfsInstall(cell, name, touch) ? LFS_HOOK : write;
}

/** Where a symlink at `path` would lead a program on the host. */
export function targetOf(cell: Cell, path: RawPath, target: RawPath): RawPath {
  return tracePath(cell.survey.host, absoluteFrom(parentPath(path), target)).target;
}
