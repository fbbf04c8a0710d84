// Writes one run's events to the audit log. It fails closed: after a failed write it accepts no more events, and so no
// more requests, until a write succeeds.
import { randomBytes } from "node:crypto";
import type { Exit } from "../../../cell-launcher/plan/spec.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { Policy } from "../../../policy/model/policy.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import type { Json } from "../subject.js";
import { append } from "./chain.js";
import { adviceOn } from "./damage.js";
import { batchOf, scrubbed, type AuditEvent, type Scrub, type Timed } from "./events.js";
import { processMark } from "./process-mark.js";
import type { Row } from "./row.js";
import type { Store } from "./store.js";
import { Tally } from "./tally.js";

export type { AuditEvent } from "./events.js";

type QuotaKind = keyof typeof STORE_LIMITS.auditBytesPerRun;

export interface RunStart {
  readonly workspace: RawPath;
  readonly command: readonly string[];
  readonly policy: Pick<Policy, "version">;
  readonly scrub: Scrub;
  /** Called when a batch that was written on a timer fails. There is no request to refuse at that moment. */
  onFailure(error: Error): void;
  /** Called for each accepted event. Secrets have not been scrubbed from its text. */
  readonly onEvent?: (event: AuditEvent) => void;
  readonly allowance?: Readonly<Record<QuotaKind, number>>;
}

export function beginRun(store: Store, start: RunStart): RunAudit {
  return new RunAudit(store, start);
}

export class RunAudit {
  readonly id = randomBytes(6).toString("hex");
  readonly tally = new Tally();
  /** How many events were counted but not written, because the run had used up its quota for their kind. */
  readonly omitted = { routine: 0, refused: 0 };
  readonly #bytesLeft: Record<QuotaKind, number>;
  #batch: Timed[] = [];
  #timer: NodeJS.Timeout | undefined;
  #failure: { readonly error: Error; readonly retryAt: number } | undefined;
  #ended = false;
  #endWritten = false;

  constructor(
    private readonly store: Store,
    private readonly start: RunStart,
  ) {
    const { workspace, command, policy, allowance = STORE_LIMITS.auditBytesPerRun } = start;
    this.#bytesLeft = { ...allowance };
    this.#write("start", { workspace, command, policy: policy.version, owner: processMark() });
  }

  /** Throws if the event cannot be written. A `routine` event may be buffered and written later, in a batch. */
  record(event: AuditEvent, routine = false): void {
    if (this.#ended) throw new CellwardError("unavailable", "the run has ended");
    if (this.#failure && Date.now() < this.#failure.retryAt) throw this.#failure.error;
    const kind = routine ? "routine" : event.outcome === "refused" ? "refused" : "other";
    if (this.#bytesLeft[kind] <= 0) {
      if (kind === "other") throw new CellwardError("limit", "this run has filled its share of the audit log");
      this.omitted[kind]++;
    } else if (routine && !this.#failure) {
      if (this.#batch.length >= STORE_LIMITS.auditBatchEvents) this.#flush();
      this.#batch.push([Date.now(), event]);
      this.#timer ??= setTimeout(() => this.#flushInBackground(), STORE_LIMITS.auditBatchMs).unref();
    } else {
      this.#flush();
      this.#bytesLeft[kind] -= this.#write("events", batchOf([[Date.now(), event]]));
    }
    this.tally.count(event, this.start.scrub);
    this.start.onEvent?.(event);
  }

  /** Writes the run's last row. Safe to call again after it has thrown. */
  end(exit: Exit | Json | undefined): void {
    if (this.#endWritten) return;
    this.#ended = true;
    this.#flush();
    this.#write("end", { exit, omitted: this.omitted });
    this.#endWritten = true;
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#batch.length > 0) this.#bytesLeft.routine -= this.#write("events", batchOf(this.#batch));
    this.#batch = [];
  }

  #flushInBackground(): void {
    try {
      this.#flush();
    } catch (error) {
      this.start.onFailure(error as Error);
    }
  }

  #write(kind: Row["kind"], content: object): number {
    try {
      const logged = scrubbed(content, this.start.scrub);
      const body = JSON.stringify(logged);
      append(this.store, this.id, kind, body, { content: logged });
      this.#failure = undefined;
      return Buffer.byteLength(body);
    } catch (cause) {
      const text = `the audit log cannot be written: ${messageOf(cause)}${adviceOn(cause, this.store.folder)}`;
      const error = new CellwardError("unavailable", text, { cause });
      this.#failure = { error, retryAt: Date.now() + STORE_LIMITS.auditRetryMs };
      throw error;
    }
  }
}
