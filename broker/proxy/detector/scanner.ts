// A run's detector: applies the policy's actions to what it finds at each sink, and reports it to the monitor.
import { keyShapes } from "../../../policy/secrets/key-shapes.js";
import { PROXY_LIMITS, WITNESS_LIMITS } from "../../protocol/limits.js";
import {
  isOnlyLogged,
  isService,
  sideOf,
  type Action,
  type Report,
  type Sink,
  type WitnessSettings,
} from "../../protocol/proxy/witness.js";
import { Conversation } from "./conversation.js";
import { asBuffer, Detector, type Match, type Sought } from "./detector.js";
import { Pieces } from "./pieces.js";
import { redacted } from "./redact.js";
import { type ByteFilter, type Judge, ScannedStream } from "./stream.js";

export interface Reporter {
  note(report: Report): void;
  /** Gives the error with which the data is stopped. */
  refuse(report: Report): Error;
}

export interface StreamOptions {
  /** With `false` nothing waits, and the chunk that completes a match is the first to be stopped. */
  readonly hold?: boolean;
  /** A client logs in with these bytes, so they may hold the lent values that this sink serves. */
  readonly carriesLogin?: boolean;
}

const BLOCK_ALL = { model: "block", egress: "block" } as const;

function marker({ source }: Match): string {
  return `[redacted:${source.name.slice(-64).replace(/[^\w./:-]/g, "_")}]`;
}

function shortened(text: string): string {
  return text.slice(0, PROXY_LIMITS.textCharacters);
}

function entryOf<Value>(map: Map<string, Value>, key: string, make: () => Value): Value {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as Value;
}

/** Checking redacts or throws, as the settings say. What needs no change is returned itself. */
export class Scanner {
  readonly #detector = new Detector();
  readonly #pieces = new Map<string, Pieces>();
  readonly #tails = new Map<string, { tail: Buffer }>();
  /** How often each witness was in one request to the model. The next request repeats the whole conversation. */
  readonly #inConversation = new Map<string, number>();
  readonly #conversation = new Conversation();
  readonly #notedShapes = new Set<string>();
  #settings: WitnessSettings = { secret: BLOCK_ALL, canary: BLOCK_ALL, patterns: true };

  constructor(private readonly reporter: Reporter) {}

  configure(settings: WitnessSettings): void {
    this.#settings = settings;
  }

  watch(source: Sought): void {
    this.#detector.watch(source);
  }

  /** It grows with each new value. */
  get watchedCount(): number {
    return this.#detector.size;
  }

  /** Whether data on its way out could change in length. */
  get redactsEgress(): boolean {
    return this.#actionsAt({ kind: "egress" }).includes("redact");
  }

  check(sink: Sink, data: Uint8Array): Uint8Array {
    if (sink.kind === "model-request") return this.#checkRequest(sink, data);
    return this.stream(sink, { hold: false }).push(data);
  }

  checkText(sink: Sink, text: string): string {
    const data = Buffer.from(text);
    const checked = this.stream(sink, { hold: false }).push(data);
    return checked === data ? text : asBuffer(checked).toString();
  }

  /** A name or header with a part cut out would mean something else, so what would be redacted is refused. */
  checkName(sink: Sink, text: string): void {
    this.requireClean(sink, Buffer.from(text), true);
  }

  requireClean(sink: Sink, data: Uint8Array, carriesLogin = false): void {
    if (this.stream(sink, { hold: false, carriesLogin }).push(data) !== data)
      throw this.reporter.refuse({ kind: "unredactable", sink: this.#shown(sink) });
  }

  stream(sink: Sink, { hold = true, carriesLogin = false }: StreamOptions = {}): ByteFilter {
    const scanned = this.#scannedStream(sink, this.#judge(sink), hold, carriesLogin);
    let passed = 0;
    const leaving = (data: Uint8Array): Uint8Array => {
      if (passed < WITNESS_LIMITS.shapeBytes) this.#noteShapes(sink, data, passed);
      passed += data.length;
      return data;
    };
    return { push: (chunk) => leaving(scanned.push(chunk)), end: () => leaving(scanned.end()) };
  }

  /** Takes every watched value out of a message. It reports nothing and refuses nothing. */
  scrub(text: string): string {
    const bytes = Buffer.from(text);
    const matches = this.#detector.find(bytes);
    return matches.length === 0 ? text : redacted(bytes, 0, bytes.length, matches, marker).toString();
  }

  #actionsAt(sink: Pick<Sink, "kind">): Action[] {
    return [this.#settings.secret[sideOf(sink)], this.#settings.canary[sideOf(sink)]];
  }

  /** A cell chooses the name of a host or a tool, which can itself be a secret, and of any length. */
  #shown(sink: Sink): Sink {
    return { ...sink, name: shortened(this.scrub(sink.name)), cell: shortened(sink.cell) };
  }

  #scannedStream({ kind, name, part }: Sink, judge: Judge, hold: boolean, carriesLogin = false): ScannedStream {
    const pieces = entryOf(this.#pieces, kind, () => new Pieces());
    const served = carriesLogin && kind === "egress" ? () => this.#servedAt(name) : undefined;
    // The end of a login must not count as the start of a message to another sink.
    const key = `${kind} ${part} ${served?.().length ? name : ""}`;
    const tail = entryOf(this.#tails, key, () => ({ tail: Buffer.alloc(0) }));
    return new ScannedStream(this.#detector, pieces, judge, hold, tail, served);
  }

  #servedAt(name: string): string[] {
    return (this.#settings.served ?? []).flatMap(({ service, values }) => (isService(service, name) ? values : []));
  }

  #judge(sink: Sink): Judge {
    const counts = new Map<string, number>();
    const reported = sink.kind === "model-request" ? this.#inConversation : new Map<string, number>();
    const actionFor = ({ source }: Match): Action =>
      isOnlyLogged(source, sink) ? "log" : this.#settings[source.kind][sideOf(sink)];
    const reportOf = ({ source, form, partial }: Match, offset: number): Report => ({
      kind: "value",
      sink: this.#shown(sink),
      source: { kind: source.kind, name: shortened(source.name) },
      form,
      partial,
      offset,
    });
    let hasNotedUnread = false;
    return {
      marker,
      admit: (match, offset) => {
        if (actionFor(match) === "block") throw this.reporter.refuse(reportOf(match, offset));
      },
      redacts: (match, offset) => {
        const key = JSON.stringify([match.source, match.form, sink.cell]);
        const count = (counts.get(key) ?? 0) + 1;
        counts.set(key, count);
        if (count > (reported.get(key) ?? 0) && count <= WITNESS_LIMITS.recordsPerSourceAndMessage) {
          this.reporter.note(reportOf(match, offset));
          reported.set(key, count);
        }
        return actionFor(match) === "redact";
      },
      unread: () => {
        const report = { kind: "unread", sink: this.#shown(sink) } as const;
        if (this.#actionsAt(sink).includes("block")) throw this.reporter.refuse(report);
        if (!hasNotedUnread) this.reporter.note(report);
        hasNotedUnread = true;
      },
    };
  }

  #noteShapes(sink: Sink, data: Uint8Array, before: number): void {
    if (!this.#settings.patterns) return;
    for (const [shape, offset] of keyShapes(asBuffer(data).toString("latin1", 0, WITNESS_LIMITS.shapeBytes))) {
      if (this.#notedShapes.has(`${shape} ${sink.kind}`)) continue;
      this.#notedShapes.add(`${shape} ${sink.kind}`);
      this.reporter.note({ kind: "key-shape", sink: this.#shown(sink), shape, offset: before + offset });
    }
  }

  /** Searches only what is new in a request to the model. */
  #checkRequest(sink: Sink, data: Uint8Array): Uint8Array {
    const request = asBuffer(data);
    // Watched values are never taken away, so their number tells whether they have changed.
    const known = this.#conversation.known(request, this.#detector.size);
    const usual = this.#judge(sink);
    let clean = request.length;
    const shifted: Judge = {
      marker,
      admit(match, offset) {
        clean = Math.min(clean, known + offset);
        usual.admit(match, known + offset);
      },
      redacts: (match, offset) => usual.redacts(match, known + offset),
      unread() {
        clean = 0;
        usual.unread();
      },
    };
    const rest = request.subarray(known);
    const checked = this.#scannedStream(sink, shifted, false).push(rest);
    this.#conversation.remember(Buffer.from(request.subarray(0, clean)), this.#detector.size);
    this.#noteShapes(sink, checked, known);
    return checked === rest ? data : Buffer.concat([request.subarray(0, known), checked]);
  }
}
