import { messageOf } from "../../protocol/errors.js";
import { visible } from "../../protocol/visible.js";
import type { Cell } from "../context.js";

/** For a change that failed with no refusal by a rule. Its program sees at most a number, so the person is told the cause. */
export function reportFault({ run, label, ended }: Cell, object: string, error: unknown): void {
  if (ended.aborted) return;
  const cause = visible(messageOf(error));
  run.quarantine.tellIfAllowed(`could not change ${object}: ${cause}`);
  const subject = { kind: "file", verb: "change", object } as const;
  const rule = { layer: "defaults", name: "fault", reason: cause } as const;
  try {
    run.audit.record({ cell: label, outcome: "refused", subject, rule });
  } catch {
    // The fault may be the log's own, and the change has failed either way.
  }
}
