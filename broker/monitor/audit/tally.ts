// Counts a run's refused, approved and witnessed events for the summary, which then need not read the log back.
import type { AuditEvent, Scrub } from "./events.js";

const EXAMPLES = 3;

export interface Count {
  total: number;
  /** The first few distinct events. */
  readonly examples: Set<string>;
  /** There were more distinct events than `examples` holds. */
  more: boolean;
}

export class Tally {
  readonly refused: Count = { total: 0, examples: new Set(), more: false };
  readonly approved: Count = { total: 0, examples: new Set(), more: false };
  readonly witnessed: Count = { total: 0, examples: new Set(), more: false };

  count({ outcome, subject, data }: AuditEvent, scrub: Scrub): void {
    if (outcome === "allowed" || outcome === "noted") return;
    const count = this[outcome];
    count.total++;
    if (count.more) return;
    const isRedacted = outcome === "witnessed" && (data as { action?: string } | undefined)?.action === "redact";
    const example = scrub(`${isRedacted ? "redact" : subject.verb} ${subject.object}`);
    if (count.examples.size < EXAMPLES) count.examples.add(example);
    else count.more = !count.examples.has(example);
  }
}
