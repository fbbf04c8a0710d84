// The state that the parts of the git guard share.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { Cell, Run } from "../../context.js";
import type { WatchedRepository } from "./watch/watched-repository.js";
import { GIT_GUARD_LIMITS } from "../../../protocol/limits.js";
import type { Overwritten } from "./overwritten.js";
import type { GitWatch } from "./watch/git-watch.js";

/** What the guard reports in the run's summary. */
export interface GitReport {
  /**
   * Files that were removed from commits or indexes, keyed by where the original is kept: their paths, which of them
   * are hidden files, and the refs or index that they were removed from. The content of lent files is kept nowhere.
   */
  readonly removed: Map<
    string | undefined,
    { readonly paths: Set<RawPath>; readonly hidden: Set<RawPath>; readonly from: Set<string> }
  >;
  /** By path: a commit that contains an unapproved version of the file, and that the guard does not rewrite. */
  readonly remaining: Map<RawPath, string>;
  /** What could not be checked, and what was done about it. */
  readonly unchecked: Map<string, { readonly gitDir: RawPath; readonly text: string }>;
}

/** State that all guards of one run share. */
export interface GuardShared extends Pick<Run, "startCell"> {
  readonly isThrowaway: boolean;
  readonly report: GitReport;
  /** Once the run has pushed, a remote-tracking ref no longer proves that its commit came from the remote. */
  hasPushed: boolean;
  /** How many files git has staged in cells, and that are not decided yet. */
  undecided: number;
}

/** The state of one guard, for the length of the run. */
export interface GuardState {
  readonly shared: GuardShared;
  /** The cell in whose name the guard acts. It outlives the run's other cells. */
  readonly cell: Cell;
  readonly watch: GitWatch;
  readonly overwritten: Overwritten;
  /** Entries that a person refused. They are not asked about again. */
  readonly refused: Set<string>;
  /** Entries that are already taken out and reported, and saved under `refs/cellward` if they may be. */
  readonly kept: Set<string>;
  /** Commits that have already been looked up on the remotes. */
  readonly lookedUp: Set<string>;
}

/** The context of one check of one repository. */
export interface Check {
  readonly state: GuardState;
  readonly cell: Cell;
  readonly watched: WatchedRepository;
  readonly commonDir: RawPath;
  readonly workTrees: readonly RawPath[];
  readonly hashBytes: number;
  readonly deadline: AbortSignal;
  /**
   * This is the last attempt, or earlier ones have failed. Do not wait for locks, and revert what cannot be checked.
   */
  readonly isFinal: boolean;
}

/** Calls `use` for each item, yielding to the event loop regularly so that the monitor can serve other requests. */
export async function forEachYielding<Item>(
  check: Check,
  items: Iterable<Item>,
  use: (item: Item) => unknown,
): Promise<void> {
  let since = performance.now();
  for (const item of items) {
    use(item);
    if (performance.now() - since < GIT_GUARD_LIMITS.turnMs) continue;
    await nextTurn();
    check.deadline.throwIfAborted();
    since = performance.now();
  }
}
