// Decides a change: finds every path that it touches, and the decision on each.
import { RENAME } from "../../../../native/binding/change.js";
import { O } from "../../../../native/binding/open.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { NOT_WRITABLE } from "../../../../policy/decide/file-rules.js";
import { builtIn, strictest, type Decision, type RuleRef } from "../../../../policy/model/decision.js";
import { SETTINGS } from "../../../protocol/settings-place.js";
import type { Cell } from "../../context.js";
import { lookUp, type HeldFile } from "../resolve.js";
import { existsIn } from "../../git/places.js";
import { MODE, type Change } from "./change.js";
import { decoyInPlaceDecision, hiddenEditOf, type HiddenEdit } from "./hidden-edit.js";
import { OWN_BRANCH, allowKnownContent } from "./known-content.js";
import { isPrivate, PRIVATE } from "./places.js";
import { decideTouch } from "./touch-rules.js";
import type { Touch } from "./touch.js";
import { nodeType, touchesOf } from "./touches.js";

export interface PathDecision {
  readonly path: RawPath;
  readonly decision: Decision;
  readonly touch?: Touch;
  /** The file that is there now is hidden. */
  readonly hidden?: boolean;
  /** The file is hidden, and the cell has edited its decoy. */
  readonly edit?: HiddenEdit;
}

export interface Examined {
  readonly change: Change;
  /** The strictest decision. */
  readonly verdict: PathDecision;
  /** The paths that are not simply allowed, or whose decision depended on content. */
  readonly findings: readonly PathDecision[];
}

export const WRITING = builtIn("allow", "open-for-writing", "The file was authorized when it was opened.");
const SETTINGS_COPY = builtIn(
  "deny",
  "files/settings-copy",
  "This is a read-only copy of your settings.",
  "to change them, run the command outside the cell",
);
const DEVICE = builtIn("deny", "device", "A cell makes and changes no device.");
const SET_ID = builtIn("deny", "setuid", "Whoever ran the file would get your rights.");
const ATTRIBUTE = builtIn("deny", "attribute", "Only `user.*` attributes and access lists can be changed.");
const HOST_FIFO = builtIn("deny", "host-fifo", "A program outside the cell may be reading from it.");

export function examine(cell: Cell, change: Change): Examined {
  const findings = findingsOf(cell, change);
  const verdict = findings.reduce((worst, next) =>
    strictest(worst.decision, next.decision) === worst.decision ? worst : next,
  );
  const kept = findings.filter(
    ({ decision, touch }) => decision.effect !== "allow" || decision === OWN_BRANCH || touch?.content?.wasRead,
  );
  return {
    change,
    verdict: verdict.decision.effect === "allow" ? { ...verdict, path: change.file.path } : verdict,
    findings: kept,
  };
}

function findingsOf(cell: Cell, change: Change): PathDecision[] {
  const { file } = change;
  const ends = "from" in change ? [file, change.from] : [file];
  const never = neverAllowed(cell, change);
  if (never) return [{ path: file.path, decision: never }];
  if (ends.every(isPrivate)) return [{ path: file.path, decision: PRIVATE }];
  const outside = ends.find(({ root }) => root?.kind !== "grant");
  if (outside)
    return [{ path: outside.path, decision: beneath(SETTINGS, outside.path) ? SETTINGS_COPY : NOT_WRITABLE }];
  if ("whileWriting" in change && change.whileWriting) return [{ path: file.path, decision: WRITING }];

  const findings: PathDecision[] = [];
  const hiddenUnless = (end: HeldFile | undefined, staysHidden?: (rule: RuleRef) => boolean): void => {
    const denied = end && cell.survey.deniedElsewhere(end);
    if (denied) findings.push({ path: end.path, decision: denied });
    const rule = end && cell.survey.hidden.of(end)?.rule;
    if (end && rule && !staysHidden?.(rule))
      findings.push({ path: end.path, decision: { effect: "ask", rule }, hidden: true });
  };
  // A hidden file stays covered when its folder moves, but the next run hides only what the new name matches.
  const onMovedFile = (from: RawPath, to: RawPath): void => {
    using inner =
      cell.survey.suspects.has(from) || cell.survey.hidden.ruleAt(from) ? lookUp(cell.view, from) : undefined;
    const { hide: there, lend } = cell.policy.files.at(to);
    const becomesLent = lend !== undefined && inner !== undefined && !cell.survey.hidden.of(inner)?.loan;
    hiddenUnless(
      inner,
      (rule) => !becomesLent && there !== undefined && (!there.onlyIf || there.rule.name === rule.name),
    );
  };
  const touches = touchesOf(cell, change, onMovedFile);
  const arrival = touches.find(({ how, path }) => how === "arrive" && path === file.path);
  const edit = arrival?.content && hiddenEditOf(cell, change, arrival.content);
  for (const end of ends) if (!edit) hiddenUnless(end);
  const isHidden = edit !== undefined || findings.length > 0;
  for (const touch of touches) {
    const decision = decideTouch(cell, touch);
    if (edit && touch === arrival)
      findings.push({ path: touch.path, decision: strictest(decision, edit.decision), touch, edit });
    else
      findings.push({
        path: touch.path,
        decision: strictest(decision, decoyInPlaceDecision(cell, change, touch)),
        touch,
      });
  }

  // Every name of the inode sees a change that is made in place.
  const shared = change.kind === "link" ? change.from : edit || changesInPlace(change) ? file : undefined;
  for (const path of (shared?.status && cell.survey.hardLinks.namesOf(shared.status)) ?? []) {
    const touch: Touch = {
      how: "whileWriting" in change ? "alter" : "arrive",
      path,
      type: "file",
      exists: existsIn(cell.view),
      ...(change.kind === "write" && !edit && { content: arrival?.content, before: arrival?.before }),
    };
    if (path !== shared?.path)
      findings.push({ path, decision: decideTouch(cell, touch), touch: touch.content && touch });
  }
  return isHidden ? findings : allowKnownContent(cell, change, arrival, findings);
}

export function changesInPlace(change: Change): boolean {
  return "whileWriting" in change || change.kind === "open" || change.kind === "write" || change.kind === "truncate";
}

function neverAllowed(cell: Cell, change: Change): Decision | undefined {
  const { status } = change.file;
  if (status?.type === "device" && change.kind !== "remove") return DEVICE;
  // Writing through a mapping does not clear the bit.
  const isSetId = status?.type === "file" && (status.mode & MODE.SET_ID) !== 0;
  switch (change.kind) {
    case "open":
    case "write":
      if (status?.type === "fifo" && !cell.survey.hidden.isOwn(status)) return HOST_FIFO;
      return isSetId || ((!status || (change.kind === "open" && change.flags & O.TMPFILE)) && change.mode & MODE.SET_ID)
        ? SET_ID
        : undefined;
    case "mknod":
      return nodeType(change.mode) === "device" ? DEVICE : change.mode & MODE.SET_ID ? SET_ID : undefined;
    case "chmod":
      return status?.type !== "directory" && change.mode & MODE.SET_ID ? SET_ID : undefined;
    case "rename":
      // RENAME_WHITEOUT leaves a device node behind.
      return change.flags & ~(RENAME.NOREPLACE | RENAME.EXCHANGE) ? DEVICE : undefined;
    case "setxattr":
    case "removexattr":
      return /^(?:user\.|system\.posix_acl_(?:access|default)$)/.test(change.name) ? undefined : ATTRIBUTE;
    default:
      return undefined;
  }
}
