// The monitor's side of the witness detector. It knows the watched values, keeps them out of the log, and records
// findings. The search itself, with its C and its decompression, runs in the proxy.
import type { Policy } from "../../../policy/model/policy.js";
import { CellwardError } from "../../protocol/errors.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import type { Report, ServedValues, Sink, Source, WatchedValue } from "../../protocol/proxy/witness.js";
import { Scrubber } from "../audit/scrubber.js";
import type { ProxySession, RunProxy } from "../proxy/session.js";
import type { Refusal } from "../refusal.js";
import type { RemedySite } from "../remedy/site.js";
import { CanarySupply } from "./canaries.js";
import { interpret, type WitnessEvent } from "./witness-log.js";

export type { Sink, WitnessEvent };

/** Chunks are scanned in the order of the calls. Each call gives what may leave now. */
export interface ScannedStream {
  push(chunk: Uint8Array): Promise<Uint8Array>;
  end(): Promise<Uint8Array>;
}

interface Surroundings {
  policy(): Policy;
  record(event: WitnessEvent): void;
  /** Absent where nothing is ever scanned, as in `policy explain`. */
  readonly proxy?: RunProxy;
  readonly site?: RemedySite;
  /** Called when the proxy has stopped data at a finding. */
  onStopped?(): void;
}

const VALUES_PER_MESSAGE = 256;
const NOTHING = new Uint8Array();

/** Checking redacts or throws, as the policy says. What needs no change is returned itself. */
export class Witness {
  readonly #scrubber = new Scrubber();
  readonly #canaries = new Map<string, string>();
  readonly #supply = new CanarySupply();
  /** Kept for each new proxy. */
  readonly #watched: WatchedValue[] = [];
  /** The same values, by their placeholder. */
  readonly #values = new Map<string | undefined, Set<string>>();
  /** By the path of the lent file. */
  readonly #served = new Map<string, readonly ServedValues[]>();
  readonly #localRemedies = new Map<string, string>();
  readonly #remediesToAdd: { readonly sources: () => readonly Source[]; readonly remedy: () => string }[] = [];
  #session: ProxySession | undefined;

  constructor(private readonly run: Surroundings) {}

  /** A value that is already watched keeps its first name. */
  watch(source: Omit<WatchedValue, "value"> & { value: string | Uint8Array }): void {
    this.watchBytes({ ...source, value: Buffer.from(source.value).toString("latin1", 0, WITNESS_LIMITS.valueBytes) });
  }

  /** The same, for a value that has one character a byte. */
  watchBytes({ kind, name, value: whole, placeholder, wholeOnly }: WatchedValue): void {
    const value = whole.slice(0, WITNESS_LIMITS.valueBytes);
    const known = this.#values.get(placeholder) ?? new Set();
    if (known.has(value)) return;
    this.#values.set(placeholder, known.add(value));
    const watched = { kind, name, value, placeholder, wholeOnly };
    this.#watched.push(watched);
    this.#scrubber.watchBytes(name, value);
    // Sent at once, so that the proxy has it before any cell can have read it.
    this.#session?.notify("watch", { values: [watched] });
  }

  /** Makes and watches a canary. The same name gives the same one throughout the run. */
  plant(name: string): string {
    const known = this.#canaries.get(name);
    if (known !== undefined) return known;
    const value = this.#supply.next();
    this.#canaries.set(name, value);
    this.watchBytes({ kind: "canary", name, value });
    return value;
  }

  /** Says where the values of a lent file may go, in place of what was said of that file before. */
  serve(file: string, served: readonly ServedValues[]): void {
    if (served.length === 0 && !this.#served.has(file)) return;
    this.#served.set(file, served);
    this.sendSettings();
  }

  /**
   * What to tell the user if one of these sources is stopped on its way to a service of this machine. Most runs have no
   * finding, so both are worked out at the first.
   */
  setLocalRemedy(sources: () => readonly Source[], remedy: () => string): void {
    this.#remediesToAdd.push({ sources, remedy });
  }

  /** Takes every watched value out of a text for the log or a message. It records nothing and refuses nothing. */
  scrub(text: string): string {
    return this.#scrubber.scrub(text);
  }

  async check(sink: Sink, data: Uint8Array): Promise<Uint8Array> {
    if (data.length === 0) return data;
    const session = await this.#proxy();
    return (await session.scan("scan", { sink, data })).data ?? data;
  }

  /** Settles once the proxy has started and answers. */
  async ready(): Promise<void> {
    const session = await this.#proxy();
    await session.scan("scan", { sink: { kind: "tool-result", name: "", cell: "" }, data: NOTHING });
  }

  async checkText(sink: Sink, text: string): Promise<string> {
    const data = Buffer.from(text);
    const checked = await this.check(sink, data);
    return checked === data ? text : Buffer.from(checked).toString();
  }

  /** A stream stays with the proxy that saw its start, and fails if that dies: a new one would miss a split value. */
  stream(sink: Sink, { hold = true }: { readonly hold?: boolean } = {}): ScannedStream {
    let opening: Promise<{ session: ProxySession; stream: number }> | undefined;
    const open = async (): NonNullable<typeof opening> => {
      const session = await this.#proxy();
      const stream = session.handles.next();
      session.notify("openStream", { stream, sink, hold });
      return { session, stream };
    };
    const scan = async (data?: Uint8Array): Promise<Uint8Array> => {
      const { session, stream } = await (opening ??= open());
      return (await session.scan("scanStream", { stream, data })).data ?? data ?? NOTHING;
    };
    return { push: scan, end: async () => (opening ? scan() : NOTHING) };
  }

  /** Tells a new proxy all that is watched, now and later. */
  keepInformed(session: ProxySession): void {
    this.#session = session;
    this.sendSettings();
    const all = this.#watched;
    for (let at = 0; at < all.length; at += VALUES_PER_MESSAGE)
      session.notify("watch", { values: all.slice(at, at + VALUES_PER_MESSAGE) });
  }

  sendSettings(): void {
    const { secret, canary, patterns } = this.run.policy().witness;
    this.#session?.notify("configure", {
      secret: { model: secret.model.value, egress: secret.egress.value },
      canary: { model: canary.model.value, egress: canary.egress.value },
      patterns,
      served: [...this.#served.values()].flat(),
    });
  }

  /** For a finding that the proxy has let pass or redacted. */
  note(report: Report): undefined {
    this.#record(report);
  }

  /** For a finding at which the proxy has stopped the data. */
  refusalFor(report: Report): Refusal {
    const refusal = this.#record(report)?.();
    if (!refusal) throw new CellwardError("invalid", "the proxy refused what is only ever noted");
    this.run.onStopped?.();
    return refusal;
  }

  #record(report: Report): (() => Refusal) | undefined {
    for (const { sources, remedy } of this.#remediesToAdd.splice(0))
      for (const { kind, name } of sources()) this.#localRemedies.set(`${kind} ${name}`, remedy());
    const sink = { ...report.sink, name: this.scrub(report.sink.name) };
    const source = report.kind === "value" ? `${report.source.kind} ${report.source.name}` : "";
    const { event, refusal } = interpret(
      { ...report, sink },
      this.run.policy().witness,
      this.#localRemedies.get(source),
      this.run.site,
    );
    if (event) this.run.record(event);
    return refusal;
  }

  #proxy(): Promise<ProxySession> {
    if (!this.run.proxy) throw new CellwardError("unavailable", "nothing can be scanned here");
    return this.run.proxy.session();
  }
}

export function createWitness(run: Surroundings): Witness {
  return new Witness(run);
}
