// The housekeeper's process. It takes the state folder and its chores, as housekeeper.ts passes them.
import { existsSync } from "node:fs";
import { journalsFolder } from "../journal/entries.js";
import { pruneJournals } from "../journal/retention.js";
import type { Chores } from "./housekeeper.js";
import { tidyLog } from "./log.js";
import { sweepState } from "./sweep.js";
import { forbidDebugger } from "../../protocol/no-debugger.js";

forbidDebugger();

const [state, json] = process.argv.slice(2) as [string, string];
// JSON has null for Infinity, which must not be taken for a limit of 0.
const { log, journals, sweep } = JSON.parse(json, (_key, value: unknown) => value ?? Infinity) as Chores;

if (existsSync(state)) {
  // One chore that fails or waits does not hold up the others.
  const results = await Promise.allSettled([
    log && tidyLog(state, log.keepMs),
    journals && pruneJournals(journalsFolder(state), journals.workspace, journals.settings),
    sweep && sweepState(state, sweep.home),
  ]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
