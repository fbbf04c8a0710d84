// Deletes old journals. The age limit applies to all of them. The limits on number and size apply within one workspace,
// so that runs in one workspace never evict the journals of another.
import { lstatSync, opendirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { RETENTION_LIMITS, STORE_LIMITS } from "../../protocol/limits.js";
import { startHousekeeper, type JournalRetention } from "../retention/housekeeper.js";
import { isUndoUnderWay, lockFolder } from "./locks.js";
import { readHeader } from "./read.js";

/** Is called before each piece of work on a whole journal, and throws `TooMuch` if it is not to be done here. */
type Budget = (journal: string) => void;

class TooMuch extends Error {}

/** For the end of a run. What would keep the run waiting is left to the housekeeper. */
export async function pruneJournalsBriefly(
  folder: string,
  workspace: RawPath,
  settings: JournalRetention,
): Promise<void> {
  const handOver = (): void => startHousekeeper(path.dirname(folder), { journals: { workspace, settings } });
  if (readdirSync(folder).length > STORE_LIMITS.manyJournals) {
    if (isDue(`${folder}.pruned`, Date.now())) handOver();
    return;
  }
  const left = { ...RETENTION_LIMITS.journalWork };
  try {
    await pruneJournals(folder, workspace, settings, (journal) => spend(left, journal));
  } catch (error) {
    if (!(error instanceof TooMuch)) throw error;
    handOver();
  }
}

/** Reads no more of a large folder than it takes to see that it is too large. */
function spend(left: { files: number; bytes: number }, folder: string): void {
  const listing = unless(["ENOENT"], () => opendirSync(folder));
  try {
    for (let entry; (entry = listing?.readSync());) {
      const status = lstatSync(`${folder}/${entry.name}`, { throwIfNoEntry: false });
      left.files--;
      left.bytes -= (status?.blocks ?? 0) * 512;
      if (left.files < 0 || left.bytes < 0) throw new TooMuch();
      if (status?.isDirectory()) spend(left, `${folder}/${entry.name}`);
    }
  } finally {
    listing?.closeSync();
  }
}

/** Other processes may be pruning at the same time, so any journal can disappear at any step. */
export async function pruneJournals(
  folder: string,
  workspace: RawPath,
  settings: JournalRetention,
  budget?: Budget,
): Promise<void> {
  const now = Date.now();
  const ids = unless(["ENOENT"], () => readdirSync(folder)) ?? [];
  const journals = ids.map((id) => {
    const journal = `${folder}/${id}`;
    const entries = statSync(`${journal}/entries`, { throwIfNoEntry: false });
    const { mtimeMs = 0 } = entries ?? statSync(journal, { throwIfNoEntry: false }) ?? {};
    return { journal, changedMs: mtimeMs, header: readHeader(journal) };
  });
  let runs = 0;
  let bytes = 0;
  for (const { journal, changedMs, header } of journals.sort((a, b) => b.changedMs - a.changedMs)) {
    const isThisWorkspace = header?.workspace === workspace;
    const isExpired = now - changedMs >= (isThisWorkspace ? settings.keepMs : (header?.keepMs ?? settings.keepMs));
    if (!isExpired && !isThisWorkspace) continue;
    if (!isExpired && runs < settings.keepRuns) {
      const isExemptFromSizeLimit = runs === 0 || now - changedMs < STORE_LIMITS.journalGraceMs;
      const size = isExemptFromSizeLimit ? 0 : await sizeOf(journal, changedMs, budget);
      if (bytes + size <= settings.keepBytes) {
        runs++;
        bytes += size;
        continue;
      }
    }
    await removeUnlessInUse(journal, budget);
  }
}

function isDue(stamp: string, now: number): boolean {
  const last = statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (Math.abs(now - last) < STORE_LIMITS.manyJournalsPruneMs) return false;
  writeFileSync(stamp, "");
  return true;
}

async function removeUnlessInUse(journal: string, budget?: Budget): Promise<void> {
  using unused = unless(["ENOENT"], () => lockFolder(journal));
  // An undo that started while the run was still live does not hold the run lock, so check for one separately.
  if (!unused || isUndoUnderWay(unused)) return;
  budget?.(journal);
  // Remove `entries` first, so that a half-deleted folder is not mistaken for a usable journal.
  rmSync(`${journal}/entries`, { force: true });
  // Retry: another process may create the `size` file, or an undo its lock file, while the folder is being emptied.
  await rm(journal, { recursive: true, force: true, maxRetries: 5, retryDelay: 10 });
}

/** A journal's size on disk. Cached in its file `size`, because a journal can hold very many files. */
async function sizeOf(journal: string, changedMs: number, budget?: Budget): Promise<number> {
  const [cachedBytes, asOf] = (unless(["ENOENT"], () => readFileSync(`${journal}/size`, "latin1")) ?? "").split(" ");
  if (Number(asOf) === changedMs) return Number(cachedBytes);
  budget?.(journal);
  let bytes = 0;
  for (const name of await readdir(journal, { recursive: true }).catch(() => []))
    bytes += await lstat(`${journal}/${name}`).then(
      ({ blocks }) => blocks * 512,
      () => 0,
    );
  unless(["ENOENT", "ENOSPC", "EDQUOT"], () => writeFileSync(`${journal}/size`, `${bytes} ${changedMs}`));
  return bytes;
}
