// The proxy's side of one cell's network: its permits, its open connections and its share of memory.
import { Socket } from "node:net";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { Owner } from "../../native/binding/owner.js";
import { formatAuthority, type Authority } from "../../policy/decide/address.js";
import { sha256 } from "../protocol/digest.js";
import { PROXY_LIMITS } from "../protocol/limits.js";
import { NetworkError } from "../protocol/proxy/errors.js";
import type { Commands, EgressLimits, Endpoint, Permit, Reach, Requests } from "../protocol/proxy/messages.js";
import type { Sink } from "../protocol/proxy/witness.js";
import { preview } from "./http/preview.js";
import type { RunState } from "./state.js";

type CellRequest = {
  [Name in keyof Requests]: Requests[Name][0] extends { network: number } ? Name : never;
}[keyof Requests];

/** A permit, with the endpoint that it is for. */
export type Route = Permit & { readonly facts: Endpoint };

/** Called before each chunk leaves. It may make the chunk wait, or refuse it. */
export type ChunkCheck = (chunk: Uint8Array) => Promise<unknown>;

export type Sending = Pick<Reach, "facts" | "writes" | "scannedAs" | "streams" | "carried"> & {
  readonly content?: Uint8Array;
};

export function policyChanged(): NetworkError {
  return new NetworkError(503, "the policy changed; repeat the request");
}

export class Network implements Disposable {
  /** For whatever else ends with the cell. */
  readonly owner = new Owner();
  readonly handle: number;
  readonly roots: string;
  readonly limits: EgressLimits;
  readonly #label: string;
  readonly #open = new Set<{ destroy(): unknown }>();
  #heldBytes = 0;
  #hasEnded = false;

  constructor(
    readonly run: RunState,
    { network, label, roots, limits }: Commands["openNetwork"],
  ) {
    this.handle = network;
    this.roots = roots;
    this.limits = limits;
    this.#label = label;
  }

  ask<Name extends CellRequest>(
    name: Name,
    args: Omit<Requests[Name][0], "network">,
    signal?: AbortSignal,
    onLate?: (result: Requests[Name][1]) => void,
  ): Promise<Requests[Name][1]> {
    return this.run.monitor.ask(name, { ...args, network: this.handle } as Requests[Name][0], signal, onLate);
  }

  sink(name: string, part: string, kind: Sink["kind"] = "egress"): Sink {
    return { kind, name, part, cell: this.#label, network: this.handle };
  }

  /** Throws unless the host is open. `spelled` is its name as the cell wrote it, which could itself carry a secret. */
  async admit({ host, port }: Authority, spelled: string): Promise<void> {
    await this.ask("admit", { host, port });
    this.run.scanner.checkName(this.sink(formatAuthority({ host, port }), "host"), spelled);
  }

  /** Refuses a request that could mean one endpoint here and another to a server. */
  refuseAmbiguous(object: string, reason: string): Promise<never> {
    const shown = (text: string): string => this.run.scanner.scrub(text).slice(0, PROXY_LIMITS.textCharacters);
    return this.ask("refuseAmbiguous", { object: shown(object), reason: shown(reason) });
  }

  /** Undefined if the request was not scanned as the policy now demands. Release a stream's ticket at its end. */
  async reach({ content, ...sending }: Sending, signal: AbortSignal): Promise<Route | undefined> {
    const described = content && {
      sha256: sha256(content),
      shown: preview(sending.facts, content, (text) => this.run.scanner.scrub(text)),
    };
    const { permit } = await this.ask("reach", { ...sending, content: described }, signal, (late) => {
      if (late.permit) this.release(late.permit.ticket);
    });
    return permit && { ...permit, facts: sending.facts };
  }

  /** Without a ticket, for bytes that go to the host itself. */
  chunkCheck(ticket?: number, signal?: AbortSignal): ChunkCheck {
    return (chunk) => this.ask("pass", { ticket, bytes: chunk.length }, signal);
  }

  release(ticket: number): void {
    this.run.monitor.notify("release", { network: this.handle, ticket });
  }

  releaseOn(signal: AbortSignal, ticket: number): void {
    if (signal.aborted) this.release(ticket);
    else signal.addEventListener("abort", () => this.release(ticket), { once: true });
  }

  /** Tells the person of a failure that the client's protocol cannot carry. The monitor has told of its refusals. */
  report(error: unknown): void {
    if (this.#hasEnded || !(error instanceof NetworkError)) return;
    const message = this.run.scanner.scrub(error.message).slice(0, PROXY_LIMITS.textCharacters);
    this.run.monitor.notify("tell", { network: this.handle, message });
  }

  /** Counts bytes that wait in the proxy's memory. A negative number gives them back. */
  hold(bytes: number): void {
    if (bytes > 0 && this.#heldBytes + bytes > this.limits.heldBytesPerCell)
      throw new NetworkError(503, `more than ${this.limits.heldBytesPerCell} bytes of requests are waiting`);
    this.#heldBytes += bytes;
  }

  /** Makes a stream of a descriptor from the monitor, and owns it. */
  open(descriptor: Descriptor, { readable = true, writable = true } = {}): Socket {
    return this.own(new Socket({ fd: descriptor.release(), readable, writable }));
  }

  /** Ends a connection with the cell. Its errors reach whoever uses it, and never the process. */
  own<Connection extends NodeJS.EventEmitter & { destroy(): unknown }>(connection: Connection): Connection {
    this.#open.add(connection);
    connection.on("error", () => undefined).once("close", () => this.#open.delete(connection));
    if (this.#hasEnded) connection.destroy();
    return connection;
  }

  [Symbol.dispose](): void {
    this.#hasEnded = true;
    this.owner[Symbol.dispose]();
    for (const connection of this.#open) connection.destroy();
  }
}
