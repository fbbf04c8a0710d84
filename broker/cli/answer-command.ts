import { describeAnswer } from "../monitor/approvals/describe.js";
import { answer } from "../monitor/approvals/queue.js";
import type { Choice } from "../protocol/choice.js";
import { visible } from "../protocol/visible.js";
import { openUserStore } from "./past-run.js";

/** Answers one question from the command line, and gives the exit code. */
export function answerAndTell(id: string, choice: Choice): number {
  using store = openUserStore();
  const rules = answer(store, id, choice);
  const missed = `no request "${visible(id)}" is waiting: it may have been answered, expired or been withdrawn`;
  process.stderr.write(`cellward: ${rules ? describeAnswer(id, choice, rules) : missed}\n`);
  return rules ? 0 : 1;
}
