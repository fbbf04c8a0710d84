// Checks one repository in rounds: inspect it, ask about or repair what was found, and repeat until nothing is found.
import { joinPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { keyOf } from "./watch/index-versions.js";
import { hasConflictingValues, hashesIn, readRefFile, type RefTexts } from "./watch/refs.js";
import { isRestorable, type WatchedRepository } from "./watch/watched-repository.js";
import { lookUp } from "../../files/resolve.js";
import { existsIn } from "../places.js";
import { hashBytesOf, layoutSettings } from "../repository.js";
import { isCommonDir } from "../state-files.js";
import { workTreesOf } from "../work-trees.js";
import { messageOf } from "../../../protocol/errors.js";
import { GIT_GUARD_LIMITS } from "../../../protocol/limits.js";
import { visible } from "../../../protocol/visible.js";
import type { Check, GuardState } from "./context.js";
import { RepositoryBusy, restoreAccess } from "./git-files.js";
import { inspectIndex, uncheckedIndex } from "./inspect-index.js";
import { inspectRefs } from "./inspect-refs.js";
import type { Problem, Unchecked } from "./problem.js";
import { mayKeep, mayKeepUnchecked, questionsOf } from "./questions.js";
import { uncheckedRefs } from "./repair-refs.js";

export interface CheckOptions {
  readonly isFinal: boolean;
  /** Cancels open questions. The check itself continues. */
  readonly signal: AbortSignal;
}

/** Throws if the repository could not be brought into a checked state. */
export async function checkRepository(
  state: GuardState,
  watched: WatchedRepository,
  { isFinal, signal }: CheckOptions,
): Promise<void> {
  const { cell } = state;
  const interrupted = watched.notes.get("about", "changing");
  if (interrupted !== undefined && watched.isAbandoned) watched.afterChange(interrupted, false);
  // A question can take minutes, so each round gets a new deadline.
  const newCheck = (): Check => ({
    state,
    cell,
    watched,
    isFinal,
    commonDir: watched.commonDir,
    workTrees: workTreesOf(cell, watched.commonDir),
    hashBytes: hashBytesOf(watched.commonDir),
    deadline: AbortSignal.timeout(GIT_GUARD_LIMITS.checkMs),
  });
  /** Why a repair failed. The next round then reverts the change that it could not repair. */
  let failure: string | undefined;
  for (let round = 0; round < GIT_GUARD_LIMITS.rounds; round++) {
    // This throws if a parent folder is inaccessible. That must not be mistaken for a deleted repository.
    using folder = lookUp(cell.view, watched.commonDir);
    if (folder?.status?.type !== "directory") return;
    const check = newCheck();
    try {
      await restoreAccess(check);
      if (!isCommonDir(check.commonDir, existsIn(cell.view))) return;
      const problems = await findProblems(check, failure);
      if (problems.length === 0) return;
      await resolve(check, problems, signal);
    } catch (error) {
      if (!isFinal) throw error;
      if (!(error instanceof RepositoryBusy)) failure = causeOf(check, error);
    } finally {
      watched.notes.save();
    }
  }
  throw failure === undefined ? new RepositoryBusy() : new Error(failure);
}

async function findProblems(check: Check, failure: string | undefined): Promise<Problem[]> {
  const { watched } = check;
  const indexes = watched.notes.keys("indexes").map((name) => watched.index(name));
  for (const index of indexes) index.attributeToUser();
  const versions = indexes.flatMap((index) => {
    const version = index.current();
    // The shared part of a split index can change while the index file stays the same.
    return version && (!index.good()?.equals(version) || index.sharedPartOf(version)) ? [{ index, version }] : [];
  });

  const inspections = [
    problemWithRefs(check, failure),
    ...versions.map(({ index, version }) =>
      orUnchecked(check, failure, inspectIndex(check, index, version), (why) =>
        uncheckedIndex(check, index, version, why),
      ),
    ),
  ];
  // Wait for all inspections before rethrowing an error. Otherwise one could still be running during the next round.
  await Promise.allSettled(inspections);
  const problems = (await Promise.all(inspections)).filter((problem) => problem !== undefined);
  if (problems.length === 0) for (const { index, version } of versions) index.markGood(version);
  return problems;
}

async function problemWithRefs(check: Check, failure: string | undefined): Promise<Problem | undefined> {
  const { watched, commonDir } = check;
  if (layoutSettings(joinPath(commonDir, "config")).get("extensions.refstorage") === "reftable") {
    reportUnchecked(check, "its refs are in the reftable format: new commits may hold protected files");
    return undefined;
  }
  let refs: RefTexts | undefined;
  const inspection = async (): Promise<Problem | undefined> => inspectRefs(check, (refs = watched.scanRefs()));
  return orUnchecked(check, failure, inspection(), (why) => {
    const changed = changedByCells(check, refs);
    return changed.size > 0 ? uncheckedRefs(check, changed, why) : undefined;
  });
}

/** The local refs that cells have changed. `refs` is absent if they could not be listed. */
function changedByCells({ watched, commonDir }: Check, refs: RefTexts | undefined): RefTexts {
  const { notes } = watched;
  const names = refs?.keys() ?? new Set([...notes.keys("good"), ...notes.keys("written")]);
  const changed: RefTexts = new Map();
  for (const name of names) {
    const text = isRestorable(name) ? (refs?.get(name) ?? readRefFile(commonDir, name)) : undefined;
    if (text === undefined || text === notes.get("good", name)) continue;
    const isKnown = (hash: string): boolean => notes.has("trusted", hash) || notes.has("user", hash);
    if (hasConflictingValues(text) || !hashesIn(name, text).every(isKnown)) changed.set(name, text);
  }
  return changed;
}

/** On the final attempt, anything that cannot be inspected or could not be repaired is treated as unchecked. */
async function orUnchecked(
  check: Check,
  failure: string | undefined,
  inspection: Promise<Problem | undefined>,
  asUnchecked: (why: string) => Unchecked | undefined,
): Promise<Problem | undefined> {
  try {
    const problem = await inspection;
    return problem && failure !== undefined && "entries" in problem ? asUnchecked(failure) : problem;
  } catch (error) {
    if (!check.isFinal || error instanceof RepositoryBusy) throw error;
    return asUnchecked(causeOf(check, error));
  }
}

/**
 * Takes one step: asks the open questions, or else repairs the first problem. After either, the other problems may be
 * out of date, so the caller inspects again.
 */
async function resolve(check: Check, problems: readonly Problem[], signal: AbortSignal): Promise<void> {
  const { cell, state, watched, commonDir } = check;
  const entries = problems.flatMap((problem) => ("entries" in problem ? problem.entries : []));
  const open = new Map(
    entries.filter((entry) => !state.refused.has(keyOf(entry))).map((entry) => [keyOf(entry), entry]),
  );
  let hasWaited = false;
  for (const effect of ["deny", "ask"]) {
    const group = [...open.values()].filter(({ decision }) => decision.effect === effect);
    const isAsked = effect === "ask" && group.length > 0 && cell.run.approvals.canAsk() && !signal.aborted;
    hasWaited ||= isAsked;
    for (const part of isAsked ? questionsOf(group) : [group]) {
      if (await mayKeep(cell, part, signal)) watched.notes.add("accepted", part.map(keyOf));
      else for (const entry of part) state.refused.add(keyOf(entry));
    }
  }
  const [first] = problems;
  if (hasWaited || !first) return;
  if ("entries" in first) return first.remove();

  // Try again later: a repository that is being copied or cloned is incomplete for a while.
  if (!check.isFinal) throw new Error(first.why);
  const detail = [`Not checked, because ${visible(first.why)}:`, ...first.lines].join("\n");
  if (await mayKeepUnchecked(cell, commonDir, detail, signal)) return first.accept();
  reportUnchecked(check, `${first.why}, so it was put back: ${await first.revert()}`);
}

function reportUnchecked({ state, commonDir: gitDir }: { state: GuardState; commonDir: RawPath }, text: string): void {
  state.shared.report.unchecked.set(`${gitDir} ${text}`, { gitDir, text });
}

function causeOf({ deadline }: Check, error: unknown): string {
  return deadline.aborted ? `it takes more than ${GIT_GUARD_LIMITS.checkMs / 1000} s` : messageOf(error);
}
