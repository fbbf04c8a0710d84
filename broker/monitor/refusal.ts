import type { RuleRef } from "../../policy/model/decision.js";
import { listRemedyIn } from "../../policy/model/remedy.js";
import { CellwardError, type ErrorCode } from "../protocol/errors.js";
import { visible } from "../protocol/visible.js";
import { describeRemedy, remedyToChange, withPolicyFile } from "./remedy/describe.js";
import type { RemedySite } from "./remedy/site.js";
import type { Subject, Unanswered } from "./subject.js";

export function describeRule(rule: RuleRef): string {
  const place = rule.file === undefined ? "" : ` (${rule.file}${rule.line === undefined ? "" : `:${rule.line}`})`;
  return visible(`${rule.layer}: ${rule.name}${place}. ${rule.reason}`);
}

/** Names the object, the rule and the remedy, in the same words for a person and a model. */
export class Refusal extends CellwardError {
  constructor(
    code: ErrorCode,
    readonly subject: Subject,
    readonly rule: RuleRef,
    remedy: string | undefined = rule.remedy ?? remedyToChange(rule),
    /** For a request that needed an approval. */
    readonly unanswered?: Unanswered,
    /** Lets the remedy name the run's policy file, and the command that edits it. */
    site?: RemedySite,
  ) {
    const reached = subject.reachedAs === undefined ? "" : ` (reached as ${subject.reachedAs})`;
    const lines = [
      `refused to ${visible(`${subject.verb} ${subject.object}${reached}`)}`,
      `rule    ${site ? withPolicyFile(describeRule(rule), site) : describeRule(rule)}`,
    ];
    // Where nobody can be asked, as in CI, a rule is the only way.
    const lasting = unanswered === "unreachable" && listRemedyIn(rule.remedy ?? "") ? rule.remedy : undefined;
    for (const text of new Set([remedy, lasting]))
      if (text !== undefined) lines.push(...(site ? describeRemedy(text, site, { subject, rule }) : [visible(text)]));
    super(code, lines.join("\n  "));
  }
}
