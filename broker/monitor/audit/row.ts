// A row of the audit log. All runs share one hash chain: each row's hash covers its own columns and the previous row's
// hash.
import { createHash } from "node:crypto";
import type { Link } from "./head.js";

export interface Row extends Link {
  readonly time: number;
  /** Empty in a "pruned" row. */
  readonly run: string;
  /** A "rule" row holds events too. The command that adds or takes back a rule writes it, even after the run's end. */
  readonly kind: "start" | "events" | "rule" | "end" | "pruned";
  /** JSON. */
  readonly body: string;
}

export function hashOf(previous: string, { seq, time, run, kind, body }: Omit<Row, "hash">): string {
  return createHash("sha256")
    .update(JSON.stringify([previous, seq, time, run, kind]))
    .update(body)
    .digest("hex");
}

export function holdsEvents({ kind }: Pick<Row, "kind">): boolean {
  return kind === "events" || kind === "rule";
}
