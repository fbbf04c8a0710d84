// How a request is described to the log and to a person.
import type { RuleRef } from "../../policy/model/decision.js";

export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json | undefined };

/** A resolved request as people and the log see it. It holds no file content. */
export interface Subject {
  readonly kind: "file" | "program" | "network" | "tool";
  /** Completes "refused to ...": write, remove, run, connect to. */
  readonly verb: string;
  /** The resolved object, such as a file's path without symlinks. */
  readonly object: string;
  /** The name that the cell used, where that differs. */
  readonly reachedAs?: string;
  /** What the policy was asked, so that a logged request can be evaluated against another policy. */
  readonly facts?: Json;
}

/** Built only when a person is asked, because it can be expensive. */
export interface Question {
  /** Everything that the answer is bound to: object identities and content digests. */
  readonly binding: string;
  /** A diff, or all the arguments. Shown to the person, and not kept in the log. */
  readonly detail: string;
}

/** One object that a question is about, and for which the person may add a rule. */
export interface RuleTarget {
  readonly kind: "file" | "host" | "command";
  /** The object and the access to it. A rule holds only where this is equal, so it can never reach a second object. */
  readonly key: string;
  /** Completes "allow ...", as in "writing /project/.envrc". */
  readonly label: string;
  /** The rule that asks. An added rule stands in for this one alone. */
  readonly rule: RuleRef;
  /** Where a "no" covers more than a rule would. */
  readonly ifRefused?: Pick<RuleTarget, "key" | "label">;
}

/** Why a question got no approval. */
export type Unanswered = "unreachable" | "denied" | "expired" | "cancelled" | "voided" | "too-many";
