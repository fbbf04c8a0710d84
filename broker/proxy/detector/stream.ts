// Carries a scan from one chunk or message to the next, and decides how much of a chunk may leave.
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import { asBuffer, type Detector, type Match, type Scan } from "./detector.js";
import type { Pieces } from "./pieces.js";
import { redacted } from "./redact.js";

export interface ByteFilter {
  /** Returns what may leave now. */
  push(chunk: Uint8Array): Uint8Array;
  end(): Uint8Array;
}

/** What a stream does about its findings. Each method may throw, and then nothing more leaves. */
export interface Judge {
  /** Sees every finding as soon as it is made, perhaps more than once. */
  admit(finding: Match, offset: number): void;
  /** Sees a finding as it leaves, and says whether to take it out. */
  redacts(finding: Match, offset: number): boolean;
  marker(finding: Match): string;
  /** Compressed data could not be read within the limits. */
  unread(): void;
}

const NOTHING: Buffer = Buffer.alloc(0);
const LINE_BREAK = Buffer.from("\n");
const WORD_ENDS = new Set(Buffer.from(' \t\r\n"}]>'));
/** Separators that may lie between the end of a fragment and the rest of it. */
const GAP_BYTES = 16;

/** The first byte that more input could make part of a finding. */
function firstUnsettled(bytes: Buffer, { fragments, openFrom }: Scan): number {
  let cut = bytes.length;
  // A blank line ends a server-sent event, which must never wait for the next.
  if (!/(\n\r?\n|\r\r)$/.test(bytes.toString("latin1", Math.max(cut - 3, 0)))) {
    while (cut > 0 && bytes.length - cut < WITNESS_LIMITS.contextBytes && !WORD_ENDS.has(bytes[cut - 1] ?? 0)) cut--;
    const word = cut;
    for (const { start, end } of fragments) if (end + GAP_BYTES >= word) cut = Math.min(cut, start);
  }
  return Math.min(cut, openFrom);
}

export class ScannedStream implements ByteFilter {
  /** The end of what has left. */
  private context: Buffer;
  private held: Buffer[] = [];
  private heldBytes = 0;
  /** An unfinished member is read again from its start, so it is read only each time it has doubled. */
  private nextScanBytes = 0;
  private offset = 0;
  private failure: { error: unknown } | undefined;

  constructor(
    private readonly detector: Detector,
    private readonly pieces: Pieces,
    private readonly judge: Judge,
    private readonly holds: boolean,
    /** The end of the message before this one, which this stream replaces by its own. */
    private readonly previous: { tail: Buffer } = { tail: NOTHING },
    /** The values that may pass. Asked for each chunk, since a reload can withdraw them. */
    private readonly served?: () => readonly string[],
  ) {
    this.context = previous.tail;
  }

  push(chunk: Uint8Array): Uint8Array {
    return this.take(chunk, !this.holds);
  }

  end(): Uint8Array {
    return this.take(NOTHING, true);
  }

  private take(chunk: Uint8Array, flush: boolean): Uint8Array {
    if (this.failure) throw this.failure.error;
    if (this.heldBytes === 0 && (chunk.length === 0 || this.detector.isEmpty)) return chunk;
    this.heldBytes += chunk.length;
    if (!flush && this.heldBytes < this.nextScanBytes) {
      this.held.push(Buffer.from(chunk));
      return NOTHING;
    }
    const alone = this.context.length === 0 && this.held.length === 0;
    try {
      const out = this.step(alone ? asBuffer(chunk) : Buffer.concat([this.context, ...this.held, chunk]), flush);
      return out.length === chunk.length && out.equals(chunk) ? chunk : out;
    } catch (error) {
      this.failure = { error };
      throw error;
    }
  }

  private step(bytes: Buffer, flush: boolean): Buffer {
    const from = this.context.length;
    const scan = this.detector.scan(bytes, this.pieces, from, this.served?.());
    const offsetOf = ({ start }: Match): number => this.offset + Math.max(start - from, 0);
    for (const finding of scan.findings) this.judge.admit(finding, offsetOf(finding));

    let cut = flush ? bytes.length : Math.max(firstUnsettled(bytes, scan), from);
    const overlong = bytes.length - cut >= WITNESS_LIMITS.heldBytes;
    if (overlong || scan.exhausted) {
      this.judge.unread();
      cut = bytes.length;
    }
    // A finding leaves in one piece, so that none of it is left when its start is out of sight.
    for (const { start, end } of scan.findings) if (start < cut && end > cut && cut !== scan.openFrom) cut = end;
    const leaving = scan.findings.filter(
      (finding) => finding.start < cut && cut > from && this.judge.redacts(finding, offsetOf(finding)),
    );

    const keepsMember = cut - scan.openFrom <= WITNESS_LIMITS.openContextBytes;
    const kept = Math.min(cut - WITNESS_LIMITS.contextBytes, keepsMember ? scan.openFrom : Infinity);
    // A line break lets a match go on, but keeps a message's first word and first escape its own.
    const tail = Buffer.concat([bytes.subarray(Math.max(kept, 0), cut), LINE_BREAK]);
    this.context = tail.subarray(0, -1);
    this.previous.tail = keepsMember && scan.openFrom < cut ? this.context : tail;
    this.held = cut < bytes.length ? [Buffer.from(bytes.subarray(cut))] : [];
    this.heldBytes = bytes.length - cut;
    this.nextScanBytes =
      this.heldBytes > WITNESS_LIMITS.contextBytes * 4 ? Math.min(this.heldBytes * 2, WITNESS_LIMITS.heldBytes) : 0;
    this.offset += cut - from;
    this.pieces.advance(cut - from);
    return redacted(bytes, from, cut, leaving, (finding) => this.judge.marker(finding));
  }
}
