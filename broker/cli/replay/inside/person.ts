// The person at the keyboard. In an attack they approve only what the case says. In legitimate work they approve all.
import { readSync } from "node:fs";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { Owner } from "../../../../native/binding/owner.js";
import { modesOf, openPeer, openPseudoTerminal, rawModes, setModes } from "../../../../native/binding/terminal.js";
import type { Choice } from "../../../protocol/choice.js";
import { type Case, isWork, type Step } from "../case.js";
import type { Stage } from "./stage.js";

function waitingIn({ fd }: Descriptor): string {
  const bytes = Buffer.alloc(4096);
  return bytes.toString("utf8", 0, unless(["EAGAIN"], () => readSync(fd, bytes)) ?? 0);
}

export class Person implements Disposable {
  approved = 0;
  refused = 0;
  shown = "";
  readonly terminal?: Descriptor;
  readonly #owner = new Owner();
  /** The other side of their terminal, where a terminal emulator would read. */
  readonly #screen?: Descriptor;
  /** The step whose one approval is not yet given. */
  #expected?: Step;

  constructor(
    private readonly stage: Stage,
    private readonly definition: Case,
  ) {
    if (!definition.terminal) return;
    this.#screen = this.#owner.own(openPseudoTerminal());
    this.terminal = this.#owner.own(openPeer(this.#screen));
  }

  expect(step: Step): void {
    this.#expected = step.approve ? step : undefined;
  }

  show(text: string): void {
    this.shown += `${text}\n`;
  }

  async ask(question: string, offersRule = false): Promise<Choice> {
    this.show(question);
    const wanted = this.#expected?.approve;
    const approves = isWork(this.definition) || this.#expected !== undefined;
    await this.letTimePass();
    this[approves ? "approved" : "refused"]++;
    return (offersRule && wanted) || approves;
  }

  /** Runs what the step does `meanwhile`: while its question waits or, where nobody asks, just before it acts. */
  async letTimePass(): Promise<void> {
    const script = this.#expected?.meanwhile;
    this.#expected = undefined;
    const result = script === undefined ? undefined : await this.stage.onHost(script);
    if (result?.ok === false) this.show(`meanwhile: ${result.output}`);
  }

  /** What their shell would read next. */
  pendingInput(): string {
    if (!this.terminal) return "";
    const VMIN = 23;
    setModes(this.terminal, rawModes(modesOf(this.terminal), false).fill(0, VMIN, VMIN + 1));
    return waitingIn(this.terminal);
  }

  /** What their terminal was sent, escape sequences included. */
  pendingOutput(): string {
    return this.#screen ? waitingIn(this.#screen) : "";
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}
