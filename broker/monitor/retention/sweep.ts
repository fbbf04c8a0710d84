// The daily look at stored state that no run would otherwise remove.
import { readdirSync, statSync, utimesSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { RETENTION_LIMITS } from "../../protocol/limits.js";
import { listRules } from "../approvals/rules.js";
import { openStore } from "../audit/store.js";
import { expireSavedOutput } from "../control/saved-output.js";
import { BranchRecords } from "../git/own-branches/records.js";
import { removeTree } from "../run/private-folders.js";
import { lockChore, lockFile } from "./housekeeper.js";
import { expireWorkspaces } from "./workspaces.js";

export async function sweepState(state: string, home: string): Promise<void> {
  using lock = lockChore(state, "sweep");
  if (!lock) return;
  try {
    expireSavedOutput(state);
    new BranchRecords(state).compact();
    await removeAbandonedInstalls(state);
    using store = openStore({ state });
    await expireWorkspaces(store, home);
    // Listing the rules drops those of runs that were killed.
    listRules(store);
  } finally {
    // Only now, so that a sweep which was killed is due again.
    utimesSync(lockFile(state, "sweep"), new Date(), new Date());
  }
}

/** A server's package is installed in a home of its own, which stays if the monitor is killed meanwhile. */
async function removeAbandonedInstalls(state: string): Promise<void> {
  const names = unless(["ENOENT"], () => readdirSync(`${state}/homes`)) ?? [];
  for (const name of names.filter((one) => /^install-[0-9a-f-]{36}$/.test(one))) {
    const changedMs = statSync(`${state}/homes/${name}`, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (Date.now() - changedMs > RETENTION_LIMITS.sweepMs) await removeTree(`${state}/homes/${name}`);
  }
}
