// Keeps a program that tries one port, name or outside file after another from flooding a person: a run has only a few
// such questions that are open, or that got no approval.
import { setTimeout as sleep } from "node:timers/promises";
import { OPENING_LIMITS } from "../../protocol/limits.js";

export class QuestionBudget {
  /** Each settles when the next request with that key may be decided. */
  readonly #open = new Map<string | symbol, Promise<unknown>>();
  /** When each question ended that got no approval. */
  #unapproved: number[] = [];
  #hasToldOfLimit = false;

  constructor(private readonly tell: (text: string) => void) {}

  /** The person is told the first time that there is none. */
  hasRoom(): boolean {
    const { unapproved, unapprovedMs } = OPENING_LIMITS;
    this.#unapproved = this.#unapproved.filter((at) => performance.now() - at < unapprovedMs);
    if (this.#open.size + this.#unapproved.length < unapproved) return true;
    if (!this.#hasToldOfLimit)
      this.tell(
        "too many questions about closed hosts and outside files are waiting or got no approval; further ones are refused for now",
      );
    this.#hasToldOfLimit = true;
    return false;
  }

  /** Settles when the question with this key has ended. Undefined if none is open. */
  questionAbout(key: string): Promise<unknown> | undefined {
    return this.#open.get(key);
  }

  /** Call before a request is asked about, and call the result with the outcome. Only its first call counts. */
  begin(key: string | symbol): (isApproved: boolean) => void {
    let end: (isApproved: boolean) => void = () => undefined;
    const ended = new Promise<boolean>((resolve) => (end = resolve)).then(async (isApproved) => {
      // A program that is stopped withdraws its requests one by one, and each would be asked about in its turn.
      if (!isApproved) await sleep(OPENING_LIMITS.pauseMs, undefined, { ref: false });
      if (!isApproved) this.#unapproved.push(performance.now());
      this.#open.delete(key);
    });
    this.#open.set(key, ended);
    return end;
  }
}
