// The monitor's half of a client's relay: see followRun for the other.
import type { Stdio } from "../../../cell-launcher/plan/spec.js";
import type { OutputGate, Relay, Started } from "../../terminal/relay.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import type { Owner } from "../../../native/binding/owner.js";
import { scopeNamed, type Choice } from "../../protocol/choice.js";
import { CellwardError } from "../../protocol/errors.js";
import type { ToClient } from "../../protocol/control/link.js";
import type { FromClient, OutputKind } from "../../protocol/control/messages.js";

export interface OutputEnd {
  readonly way: OutputKind;
  readonly end: Descriptor;
}

/** `owner` gets the descriptors. */
export function stdioFrom(link: ToClient, owner: Owner): Stdio {
  const [input, output, errors, terminal] = link.takeDescriptors().map((descriptor) => owner.own(descriptor));
  // The kernel drops descriptors that the receiver has no room for.
  if (!input || !output || !errors) throw new CellwardError("limit", "the caller's streams did not reach the monitor");
  return { streams: [input, output, errors], terminal };
}

export class ClientRelay implements Relay {
  readonly prompt: Relay["prompt"];
  /** Settles when the client has gone. */
  readonly gone: Promise<void>;
  /** Who waits for a reply: by its kind, or by the number of a question. */
  readonly #awaited = new Map<string | number, (reply?: FromClient) => void>();
  #isGone = false;
  #questions = 0;
  #started: Started | undefined;
  #heard: (bytes: number) => void = () => {};
  #gate: OutputGate = () => true;

  /** Borrows both. */
  constructor(
    readonly link: ToClient,
    readonly stdio: Stdio,
  ) {
    if (stdio.terminal) this.prompt = (...question) => this.#ask(...question);
    this.gone = this.#follow();
  }

  attach(started: Started): void {
    this.#started = started;
    started.onStopped(() => this.link.send({ kind: "stopped" }));
    this.link.send({ kind: "started" });
  }

  meter(allowed: number, heard: (bytes: number) => void): void {
    this.#heard = heard;
    this.link.send({ kind: "meter", allowed: Number.isFinite(allowed) ? allowed : undefined });
  }

  gate(gate: OutputGate): void {
    this.#gate = gate;
  }

  tell(text: string): void {
    this.link.send({ kind: "tell", text });
  }

  async finish(): Promise<void> {
    this.link.send({ kind: "finish" });
    const reply = await this.#reply("finished");
    if (reply?.kind === "finished" && reply.error) throw new CellwardError("unavailable", reply.error);
  }

  /** The client lets go of the run's outputs. The result is empty if it cannot, and is the receiver's to close. */
  async handOver(): Promise<OutputEnd[]> {
    this.link.send({ kind: "hand-over" });
    const reply = await this.#reply("handed");
    const ways = reply?.kind === "handed" ? reply.ways : [];
    return this.link.takeDescriptors().map((end, index) => ({ way: ways[index] ?? "errors", end }));
  }

  async #ask(text: string, signal: AbortSignal, offersRule: boolean): Promise<Choice | undefined> {
    const question = ++this.#questions;
    const withdraw = (): void => this.link.send({ kind: "withdraw", question });
    this.link.send({ kind: "ask", question, text, offersRule });
    signal.addEventListener("abort", withdraw);
    const reply = await this.#reply(question);
    signal.removeEventListener("abort", withdraw);
    if (reply?.kind !== "answer") return undefined;
    return typeof reply.choice === "boolean" ? reply.choice : scopeNamed(reply.choice);
  }

  async #answerMayShow(request: number): Promise<void> {
    const allowed = await this.#gate();
    if (!this.#isGone) this.link.send({ kind: "show", request, allowed });
  }

  async #reply(key: string | number): Promise<FromClient | undefined> {
    if (this.#isGone) return undefined;
    return new Promise<FromClient | undefined>((resolve) => this.#awaited.set(key, resolve)).finally(() =>
      this.#awaited.delete(key),
    );
  }

  async #follow(): Promise<void> {
    for (let message; (message = await this.link.next());) {
      if (message.kind === "signal") this.#started?.signal(Number(message.number));
      else if (message.kind === "freeze") this.#started?.freeze(Boolean(message.frozen));
      else if (message.kind === "output") this.#heard(Number(message.bytes));
      else if (message.kind === "may-show") void this.#answerMayShow(message.request);
      else this.#awaited.get(message.kind === "answer" ? message.question : message.kind)?.(message);
    }
    this.#isGone = true;
    for (const resolve of this.#awaited.values()) resolve();
  }
}
