import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { choiceTyped, type Choice } from "../protocol/choice.js";

/** Keys that arrive this soon were meant for something else. */
const TYPED_AHEAD_MS = 300;

/** Asks on the terminal until the answer is yes or no. Undefined if `signal` or the end of input comes first. */
export async function confirm(question: string, signal?: AbortSignal): Promise<boolean | undefined> {
  const choice = await choose(question, signal, false);
  return choice === undefined ? undefined : choice === true;
}

/** As `confirm`. With `offersRule`, the answer may also be a rule's scope. */
export async function choose(
  question: string,
  signal: AbortSignal | undefined,
  offersRule: boolean,
): Promise<Choice | undefined> {
  const rule = offersRule ? '(or "run" or "workspace" to add the rule) ' : "";
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const closed = new AbortController();
  terminal.once("close", () => closed.abort());
  const over = signal ? AbortSignal.any([signal, closed.signal]) : closed.signal;
  try {
    await sleep(TYPED_AHEAD_MS, undefined, { signal: over });
    for (;;) {
      const reply = (await terminal.question(`${question} [y/n] ${rule}`, { signal: over })).trim();
      const choice = choiceTyped(reply, offersRule);
      if (choice !== undefined) return choice;
    }
  } catch (error) {
    if (over.aborted) return undefined;
    throw error;
  } finally {
    terminal.close();
  }
}
