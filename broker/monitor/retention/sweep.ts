// The daily look at stored state that no run would otherwise remove.
import { utimesSync } from "node:fs";
import { listRules } from "../approvals/rules.js";
import { openStore } from "../audit/store.js";
import { expireSavedOutput } from "../control/saved-output.js";
import { BranchRecords } from "../git/own-branches/records.js";
import { lockChore, lockFile } from "./housekeeper.js";
import { expireWorkspaces } from "./workspaces.js";

export async function sweepState(state: string, home: string): Promise<void> {
  using lock = lockChore(state, "sweep");
  if (!lock) return;
  try {
    expireSavedOutput(state);
    new BranchRecords(state).compact();
    using store = openStore({ state });
    await expireWorkspaces(store, home);
    // Listing the rules drops those of runs that were killed.
    listRules(store);
  } finally {
    // Only now, so that a sweep which was killed is due again.
    utimesSync(lockFile(state, "sweep"), new Date(), new Date());
  }
}
