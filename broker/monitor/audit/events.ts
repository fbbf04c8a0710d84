// The audit event type, and how a batch of events is encoded as the body of one row.
import type { RuleRef } from "../../../policy/model/decision.js";
import type { ErrorCode } from "../../protocol/errors.js";
import type { Json, Subject } from "../subject.js";

export interface AuditEvent {
  readonly cell: string;
  readonly outcome: "allowed" | "approved" | "refused" | "witnessed" | "noted";
  readonly subject: Subject;
  readonly rule?: RuleRef;
  readonly code?: ErrorCode;
  readonly approval?: string;
  /** The ids of the added rules that answered in the place of a person. */
  readonly addedRules?: readonly string[];
  readonly data?: Json;
}

export type Timed = readonly [time: number, event: AuditEvent];
export type Scrub = (text: string) => string;

/** Most events in a batch share a rule, so each event refers to its rule by an index into `rules`. */
export interface Batch {
  readonly rules: readonly RuleRef[];
  readonly events: readonly (Omit<AuditEvent, "rule"> & { readonly time: number; readonly rule?: number })[];
}

export function batchOf(timed: readonly Timed[]): Batch {
  const rules = new Map<RuleRef, number>();
  const events = timed.map(([time, { cell, outcome, subject, rule, code, approval, addedRules, data }]) => {
    if (rule && !rules.has(rule)) rules.set(rule, rules.size);
    return { time, cell, outcome, subject, rule: rule && rules.get(rule), code, approval, addedRules, data };
  });
  return { rules: [...rules.keys()], events };
}

/** `value`, with `scrub` applied to every string and every key. */
export function scrubbed<Value extends object>(value: Value, scrub: Scrub): Value {
  // Fast path: there is nearly always no secret, and a single call over all the text confirms that.
  const text = [...collectStrings(value, new Set())].join("\n");
  return scrub(text) === text ? value : (scrubEach(value, scrub) as Value);
}

function collectStrings(value: unknown, into: Set<string>): Set<string> {
  if (typeof value === "string") into.add(value);
  else if (Array.isArray(value)) for (const item of value) collectStrings(item, into);
  else if (typeof value === "object")
    for (const key in value) collectStrings(value[key as keyof typeof value], into.add(key));
  return into;
}

function scrubEach(value: unknown, scrub: Scrub): unknown {
  if (typeof value === "string") return scrub(value);
  if (Array.isArray(value)) return value.map((item) => scrubEach(item, scrub));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [scrub(key), scrubEach(item, scrub)]));
}
