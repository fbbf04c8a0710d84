// The files of a question, as objects for which the person may add a rule.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { RuleRef } from "../../../../policy/model/decision.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { Cell } from "../../context.js";
import type { RuleTarget } from "../../subject.js";
import type { PathDecision } from "./examine.js";
import type { CheckedForUndo } from "./held-changes.js";
import { rulesOnlyForPeople } from "./known-content.js";

/** Undefined if the question is about more than the content of plain files. */
export function targetsOf(cell: Cell, all: readonly CheckedForUndo[]): RuleTarget[] | undefined {
  const targets = new Map<string, RuleTarget>();
  for (const { change, findings, notKept } of all) {
    // Through a link, a rule for one name would reach whatever the link leads to.
    if (notKept || change.kind === "symlink" || findings.some(({ touch }) => touch?.target !== undefined))
      return undefined;
    for (const finding of findings.filter(({ decision }) => decision.effect === "ask")) {
      const { path, decision } = finding;
      if (!isPlainFile(finding) || rulesOnlyForPeople(cell, path).length > 0) return undefined;
      targets.set(`${decision.rule.name} ${path}`, targetAt(path, decision.rule));
    }
  }
  return [...targets.values()];
}

export function targetAt(path: RawPath, rule: RuleRef): RuleTarget {
  return { kind: "file", key: `write ${path}`, label: `changing ${visiblePath(path)}`, rule };
}

/** A rule never covers a hidden file: an edit could send its secrets elsewhere. */
function isPlainFile({ touch, hidden, edit }: PathDecision): boolean {
  if (hidden || edit || touch?.type !== "file") return false;
  return touch.how !== "arrive" || touch.content !== undefined;
}
