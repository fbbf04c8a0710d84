import { setTimeout as sleep } from "node:timers/promises";
import { describePending, howToAnswer } from "../../monitor/approvals/describe.js";
import { answer, registerWatcher, listPending, stateOf } from "../../monitor/approvals/queue.js";
import type { Store } from "../../monitor/audit/store.js";
import { command } from "../command.js";
import { confirm } from "../confirm.js";
import { openUserStore } from "../past-run.js";

const POLL_MS = 100;

async function ask(store: Store, id: string): Promise<string> {
  const over = new AbortController();
  const reply = confirm(`approve ${id}?`, over.signal).finally(() => over.abort());
  try {
    while (!over.signal.aborted && stateOf(store, id) === "pending") await Promise.race([sleep(POLL_MS), reply]);
  } finally {
    over.abort();
  }
  const approve = await reply;
  if (approve !== undefined && answer(store, id, approve)) return `${approve ? "approved" : "denied"} ${id}`;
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
        process.stdout.write(`${describePending(next)}\n${interactive ? "" : `  ${howToAnswer(next)}\n`}`);
        if (interactive) process.stderr.write(`${await ask(store, next.id)}\n`);
      }
    }
    return 0;
  },
});
