// The housekeeper's work on the log: prunes it, brings its totals up to date, and gives the free space back.
import { setTimeout as sleep } from "node:timers/promises";
import { RETENTION_LIMITS, STORE_LIMITS } from "../../protocol/limits.js";
import { lastSeq } from "../audit/base.js";
import { pruneStep } from "../audit/prune.js";
import { canShrink, checkpoint, hasRoomToRewrite, hasSpareSpace, shrinkStep } from "../audit/space.js";
import { openStore, type Store } from "../audit/store.js";
import { catchUp } from "../audit/totals.js";
import { lockChore } from "./housekeeper.js";
import { rewriteWhenQuiet } from "./rewrite.js";

export async function tidyLog(
  state: string,
  keepMs: number,
  keepBytes: number = STORE_LIMITS.auditKeepBytes,
): Promise<void> {
  using lock = lockChore(state, "log");
  if (!lock) return;
  using store = openStore({ state });
  const upTo = lastSeq(store);
  await inSteps(store, () => pruneStep(store, { keepMs, keepBytes, upTo }));
  await inSteps(store, () => catchUp(store));
  if (!hasSpareSpace(store)) return;
  if (canShrink(store)) await inSteps(store, () => shrinkStep(store));
  else if (hasRoomToRewrite(store)) await rewriteWhenQuiet(store);
}

/** A writer that finds the lock taken polls for it, so the lock is left free for at least as long as a step took. */
async function inSteps(store: Store, step: () => boolean): Promise<void> {
  for (let isDone = false; !isDone;) {
    const start = performance.now();
    isDone = step();
    const pause = sleep(Math.max(RETENTION_LIMITS.pauseMs, performance.now() - start));
    checkpoint(store);
    await pause;
  }
}
