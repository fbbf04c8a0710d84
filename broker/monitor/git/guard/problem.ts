// The two kinds of problem that an inspection of the refs or of an index can find.
import type { Check } from "./context.js";
import type { Unapproved } from "./judge.js";

/** Protected files that may not stay without an approval. */
export interface UnapprovedFiles {
  readonly entries: readonly Unapproved[];
  remove(): Promise<void>;
}

/** Refs or an index whose content could not be checked. */
export interface Unchecked {
  readonly why: string;
  /** For the question: each ref with its value, or the index with its digest. */
  readonly lines: readonly string[];
  accept(): void;
  /**
   * Reverts to the last state that was known to be good. Returns a message that says where the newer state is saved.
   */
  revert(): Promise<string>;
}

export type Problem = UnapprovedFiles | Unchecked;

export function reportRemoved(
  check: Check,
  keptAt: string | undefined,
  from: string,
  entries: readonly Unapproved[],
): void {
  const { removed } = check.state.shared.report;
  const item = removed.get(keptAt) ?? { paths: new Set(), hidden: new Set(), from: new Set() };
  removed.set(keptAt, item);
  item.from.add(from);
  for (const { path, isHidden } of entries) (isHidden ? item.hidden : item.paths).add(path);
}
