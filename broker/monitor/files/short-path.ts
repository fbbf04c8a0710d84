// The operation for an ordinary change (see change/ordinary.ts). It passes the same pipeline, journal and system calls as
// `changeFiles`, and never waits: no person is asked, and the journal is known to be ready.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import type { Decision } from "../../../policy/model/decision.js";
import type { Cell } from "../context.js";
import { NEVER_ASKS, type Operation } from "../operation.js";
import { applyOrdinaryChange } from "./apply-change.js";
import type { Change } from "./change/change.js";
import { ordinaryDecision } from "./change/ordinary.js";
import { checkPreconditions } from "./change/precondition.js";
import { subjectOf } from "./change/subject.js";
import { canBeJournaledAtOnce } from "./undo-check.js";

export class OrdinaryChange implements Disposable {
  private constructor(
    readonly change: Change,
    readonly decision: Decision,
  ) {}

  /** Undefined if the change has to take the full path. Submit the result at once. */
  static of(cell: Cell, change: Change): OrdinaryChange | undefined {
    const decision = ordinaryDecision(cell, change);
    return decision && canBeJournaledAtOnce(cell, change) ? new OrdinaryChange(change, decision) : undefined;
  }

  /** Whoever made the change owns its files. */
  [Symbol.dispose](): void {}
}

export const changeOrdinaryFile: Operation<OrdinaryChange, OrdinaryChange, Descriptor | undefined> = {
  ...NEVER_ASKS,
  routine: true,

  resolve(cell, ordinary) {
    checkPreconditions(cell, ordinary.change);
    return ordinary;
  },

  decide: (_cell, { decision }) => decision,

  describe: (_cell, { change }) => subjectOf(change, change.file.path),

  perform: applyOrdinaryChange,
};
