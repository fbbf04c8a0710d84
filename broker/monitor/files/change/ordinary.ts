// Recognizes the changes that make up nearly all of an unpacking, a checkout or an install: those that only the policy's
// rule for their path decides. They skip `examine` and staging. This file can only allow; for anything else, and whenever
// in doubt, it returns undefined and the change takes the full path. A property test compares it with `examine`.
import { RENAME } from "../../../../native/binding/change.js";
import { O } from "../../../../native/binding/open.js";
import { strictest, type Decision } from "../../../../policy/model/decision.js";
import type { Cell } from "../../context.js";
import { mayConcernGit } from "../../git/concern.js";
import { isInterpreter } from "../../programs/python-link.js";
import type { HeldFile } from "../resolve.js";
import { MODE, type Change } from "./change.js";
import { WRITING } from "./examine.js";

export function ordinaryDecision(cell: Cell, change: Change): Decision | undefined {
  const { file } = change;
  if ("mode" in change && change.mode & MODE.SET_ID) return undefined;
  switch (change.kind) {
    case "open":
      return !(change.flags & O.TMPFILE) && isPlainOrAbsent(file) ? ruleFor(cell, file) : undefined;
    case "mkdir":
      return file.status ? undefined : ruleFor(cell, file);
    case "remove":
      return isPlainOrFolder(file) ? ruleFor(cell, file) : undefined;
    case "rename": {
      const { from, flags } = change;
      if (flags & ~RENAME.NOREPLACE || !isPlain(from) || !isPlainOrAbsent(file)) return undefined;
      const [departure, arrival] = [ruleFor(cell, from), ruleFor(cell, file)];
      return departure && arrival && strictest(departure, arrival);
    }
    case "chmod":
    case "chown":
    case "times":
      if (change.whileWriting) return file.root?.kind === "grant" && isPlain(file) ? WRITING : undefined;
      return isPlainOrFolder(file) ? ruleFor(cell, file) : undefined;
    default:
      return undefined;
  }
}

/** A regular file that has no other name, and gives nobody its owner's rights. */
function isPlain({ status }: HeldFile): boolean {
  return status?.type === "file" && status.links === 1 && !(status.mode & MODE.SET_ID);
}

function isPlainOrAbsent(file: HeldFile): boolean {
  return !file.status || isPlain(file);
}

function isPlainOrFolder(file: HeldFile): boolean {
  return file.status?.type === "directory" || isPlain(file);
}

/** The rule that allows writing here, if nothing else has a say about this path. */
function ruleFor({ policy, survey }: Cell, { root, parent, path }: HeldFile): Decision | undefined {
  if (root?.kind !== "grant" || !parent) return undefined;
  const { write, hide, byContent } = policy.files.at(path);
  if (write.effect !== "allow" || hide || byContent || mayConcernGit(path) || isInterpreter(path)) return undefined;
  const isKnownToSurvey = survey.suspects.has(path) || survey.hidden.wasHiddenAt(path);
  return isKnownToSurvey || survey.aliases.namesOf(path).length > 1 ? undefined : write;
}
