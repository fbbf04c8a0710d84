// Formats an approval request for a terminal.
import type { Choice } from "../../protocol/choice.js";
import { visible, visibleLines } from "../../protocol/visible.js";
import { describeRule } from "../refusal.js";
import type { Pending } from "./queue.js";
import type { AddedRule } from "./rules.js";

/**
 * The complete text that a person decides on. The cell controls the detail, so it is printed first and behind a margin:
 * it can neither imitate Cellward's own lines nor push them off the screen.
 */
export function describePending(pending: Pending): string {
  const { id, run, workspace, cell, verb, object, reachedAs, rule, detail, covers } = pending;
  const body = detail === "" ? [] : visibleLines(detail).replace(/\n$/, "").split("\n");
  const asks = visible(`"${cell}" asks to ${verb} ${object}`);
  return [
    `approval ${id}`,
    ...body.map((line) => `  | ${line}`),
    `  ${asks}${body.length > 0 ? ` (${body.length} ${body.length === 1 ? "line" : "lines"} above)` : ""}`,
    ...(reachedAs === undefined ? [] : [`  reached as  ${visible(reachedAs)}`]),
    `  rule        ${describeRule(rule)}`,
    `  run         ${run} in ${visible(workspace)}`,
    ...covers.map((label, index) => `  ${index === 0 ? "an added rule would allow" : "and"} ${visible(label)}`),
  ].join("\n");
}

export function howToAnswer({ id, covers }: Pending): string {
  const rule = covers.length > 0 ? "\n  to add the rule, approve with `--for run` or `--for workspace`" : "";
  return `answer with \`cellward approvals approve ${id}\` or \`cellward approvals deny ${id}\`${rule}`;
}

export function describeAddedRule({ id, effect, scope, run, workspace, label }: Omit<AddedRule, "digest">): string {
  return visible(
    `${id}  ${effect} ${label}  (for ${scope === "run" ? `run ${run} in` : "the workspace"} ${workspace})`,
  );
}

/** What to tell the person whose answer was taken. */
export function describeAnswer(id: string, choice: Choice, rules: readonly AddedRule[]): string {
  const lines = rules.map((rule) => `  rule ${describeAddedRule(rule)}`);
  const undo = rules.length > 0 ? ["  to take a rule back: `cellward approvals revoke RULE`"] : [];
  return [`${choice ? "approved" : "denied"} ${id}`, ...lines, ...undo].join("\n");
}
