// Keeps Cellward's messages from being lost on a screen that a program draws on. A message waits while the program is
// drawing. One that was printed, and that the program may since have erased, is printed again when the run ends.
import { RELAY_LIMITS } from "../protocol/limits.js";

export class Notices {
  readonly #waiting = new Set<string>();
  readonly #printed = new Set<string>();
  readonly #erased = new Set<string>();
  #dropped = 0;

  get areWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  /** `message` ends in a newline. */
  add(message: string): void {
    this.#keep(this.#waiting, message);
  }

  /** The messages that waited, for a screen on which nobody is drawing. */
  takeWaiting(): string {
    const messages = [...this.#waiting];
    this.#waiting.clear();
    for (const message of messages) {
      this.#erased.delete(message);
      this.#printed.add(message);
    }
    // The oldest have scrolled out of the program's reach.
    for (const message of [...this.#printed].slice(0, -RELAY_LIMITS.heldMessages)) this.#printed.delete(message);
    return messages.join("");
  }

  /** Call when the program has gone back over earlier lines. */
  noteRedraw(): void {
    for (const message of this.#printed) this.#keep(this.#erased, message);
    this.#printed.clear();
  }

  /** All that the person may not have seen, for when the program has ended. */
  takeAll(): string {
    const again = [...this.#erased].filter((message) => !this.#waiting.has(message));
    const dropped = this.#dropped;
    this.#erased.clear();
    this.#dropped = 0;
    return [
      ...(again.length > 0 ? ["cellward: again, since the program may have drawn over it:\n", ...again] : []),
      this.takeWaiting(),
      dropped > 0
        ? `cellward: ${dropped} more messages came while the program was drawing; see \`cellward log\`\n`
        : "",
    ].join("");
  }

  #keep(messages: Set<string>, message: string): void {
    if (messages.size < RELAY_LIMITS.heldMessages) messages.add(message);
    else if (!messages.has(message)) this.#dropped++;
  }
}
