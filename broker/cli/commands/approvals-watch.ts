import { setTimeout as sleep } from "node:timers/promises";
import { describeAnswer, describePending, howToAnswer } from "../../monitor/approvals/describe.js";
import { answer, registerWatcher, listPending, stateOf, type Pending } from "../../monitor/approvals/queue.js";
import type { Store } from "../../monitor/audit/store.js";
import type { Choice } from "../../protocol/choice.js";
import { pagesOf } from "../../terminal/pages.js";
import { command } from "../command.js";
import { choose } from "../confirm.js";
import { openUserStore } from "../past-run.js";

const POLL_MS = 100;

/** A question that would scroll off the screen is shown in pages, by the prompt that a run uses. */
async function prompt({ id, covers }: Pending, text: string, signal: AbortSignal): Promise<Choice | undefined> {
  const { isTTY, rows, columns } = process.stdout;
  if (isTTY && pagesOf(text, { rows, columns }).length > 1) {
    const relay = (await import("../../terminal/relay.js")).openRelay();
    try {
      if (relay.prompt) return await relay.prompt(text, signal, covers.length > 0);
    } finally {
      await relay.finish();
    }
  }
  process.stdout.write(`${text}\n`);
  return await choose(`approve ${id}?`, signal, covers.length > 0);
}

async function ask(store: Store, pending: Pending): Promise<string> {
  const { id } = pending;
  const over = new AbortController();
  const reply = prompt(pending, describePending(pending), over.signal).finally(() => over.abort());
  try {
    while (!over.signal.aborted && stateOf(store, id) === "pending") await Promise.race([sleep(POLL_MS), reply]);
  } finally {
    over.abort();
  }
  const choice = await reply;
  const rules = choice === undefined ? undefined : answer(store, id, choice);
  if (choice !== undefined && rules) return describeAnswer(id, choice, rules);
  return `\n${id} ${stateOf(store, id) === "pending" ? "is still waiting" : "is no longer waiting"}`;
}

export default command({
  summary: "Show each request as it comes and ask for an answer; while it runs, requests wait for you",
  usage: "",
  example: "cellward approvals watch",
  operands: [0, 0],
  options: {},
  async run() {
    using store = openUserStore();
    using _present = registerWatcher(store);
    const interactive = process.stdin.isTTY;
    process.stderr.write("cellward: waiting for requests; Ctrl-C leaves\n");
    let shown: string[] = [];
    while (!(interactive && process.stdin.readableEnded)) {
      const pending = listPending(store);
      const next = pending.find(({ id }) => !shown.includes(id));
      if (!next) await sleep(POLL_MS);
      else {
        shown = [...shown.filter((id) => pending.some((one) => one.id === id)), next.id];
        if (interactive) process.stderr.write(`${await ask(store, next)}\n`);
        else process.stdout.write(`${describePending(next)}\n  ${howToAnswer(next)}\n`);
      }
    }
    return 0;
  },
});
