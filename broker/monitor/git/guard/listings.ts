// Lists a repository's history, trees, index and objects by running git, and parses its output.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { GitEntry } from "../../../../policy/git/index-file.js";
import { CellwardError } from "../../../protocol/errors.js";
import { GIT_GUARD_LIMITS, LIMITS } from "../../../protocol/limits.js";
import type { Check } from "./context.js";
import { asLines, runGit, type GitPlace } from "./git.js";

export interface Listed extends GitEntry {
  /** Absent for the index. */
  readonly commit?: string;
  /** In the index: 1, 2 and 3 are the base and the two sides of a conflict. */
  readonly stage?: number;
}

export interface History {
  /** Maps each requested hash to its commit: itself, or the commit that it tags. Other hashes are absent. */
  readonly commitOf: ReadonlyMap<string, string>;
  /** The parents of each new commit. Parents come before their children. */
  readonly graph: ReadonlyMap<string, readonly string[]>;
  /** The entries that each new commit adds or changes, compared with its parents. */
  readonly entries: Iterable<Listed>;
}

/** By commit, then by name. */
export type Trees = ReadonlyMap<string, ReadonlyMap<string, GitEntry>>;

const HISTORY = String.raw`cat >/tmp/input
sed -n 's/^[0-9a-f]*$/&^{commit}/p' /tmp/input | git cat-file --batch-check='%(objectname)' >/tmp/tips
{ sed '/ /d' /tmp/tips; sed -n '/^\^/p' /tmp/input; } >/tmp/range
git rev-list --ignore-missing --reverse --topo-order --parents --max-count="$1" --stdin </tmp/range >/tmp/graph
cat /tmp/tips; echo .; cat /tmp/graph; echo .
[ "$(wc -l </tmp/graph)" -ge "$1" ] ||
  cut -d' ' -f1 /tmp/graph | git diff-tree --stdin --root -r -c --raw -z --no-renames --ignore-submodules=none`;

/** Lists the commits that are reachable from `tips` but not from `trusted`. */
export async function listHistory(check: Check, tips: readonly string[], trusted: readonly string[]): Promise<History> {
  const input = asLines([...tips, ...trusted.map((hash) => `^${hash}`)]);
  const output = await runGit(check, { script: HISTORY, args: [`${GIT_GUARD_LIMITS.commits + 1}`], input });
  const [head = "", peeled = "", commits = ""] = /^([^.]*)\.\n([^.]*)\.\n/.exec(output) ?? [];
  const lines = (text: string): string[][] => text.match(/.+/g)?.map((line) => line.split(" ")) ?? [];
  const graph = new Map(lines(commits).map(([commit = "", ...parents]) => [commit, parents]));
  if (graph.size > GIT_GUARD_LIMITS.commits)
    throw new CellwardError("limit", `it has more than ${GIT_GUARD_LIMITS.commits} new commits`);
  const found = lines(peeled).flatMap(([commit = "", problem], at) =>
    problem ? [] : [[tips[at] ?? "", commit] as const],
  );
  return { commitOf: new Map(found), graph, entries: entriesIn(output.slice(head.length)) };
}

/**
 * Uses `ls-files`, because `diff-index` trusts the index's tree cache, which a cell can forge. It needs write access,
 * because git writes while it reads a split or sparse index.
 */
export async function listIndex(check: Check, gitDir: RawPath): Promise<Iterable<Listed>> {
  return entriesIn(
    await runGit(check, {
      script: "unset GIT_INDEX_FILE; git ls-files --stage -z",
      gitDir,
      rights: ({ files }) => ({ files }),
    }),
  );
}

const TREES = String.raw`while read -r commit; do
  printf '%s\0' "$commit"
  git ls-tree -r -t -z --full-tree "$commit" -- "$@" || if git cat-file -e "$commit" 2>/dev/null; then exit 1; fi
done`;

/** Lists each commit's entries at and beneath `names`, and their parent folders. A commit may be given as `HEAD`. */
export async function listTrees(
  check: Check,
  commits: readonly string[],
  names: readonly string[],
  gitDir?: RawPath,
): Promise<Trees> {
  if (commits.length > GIT_GUARD_LIMITS.rewrittenCommits)
    throw new CellwardError("limit", `more than ${GIT_GUARD_LIMITS.rewrittenCommits} commits would have to change`);
  const trees = new Map(commits.map((commit) => [commit, new Map<string, GitEntry>()]));
  if (commits.length === 0 || names.length === 0) return trees;
  const output = await runGit(check, { script: TREES, args: names, input: asLines(commits), gitDir });
  for (const entry of entriesIn(output)) trees.get(entry.commit ?? "")?.set(entry.name, entry);
  return trees;
}

const OBJECTS = `git cat-file --batch-check | grep -v ' missing$' | sort -u | while read -r hash type size; do
  if [ "$size" -le "$1" ]; then echo "$hash"; fi
done | git cat-file --batch`;

/** By hash. It leaves out objects that are missing, or too large to be judged. */
export async function readObjects(check: GitPlace, hashes: readonly string[]): Promise<Map<string, Buffer>> {
  const objects = new Map<string, Buffer>();
  if (hashes.length === 0) return objects;
  const input = asLines(new Set(hashes));
  const output = await runGit(check, { script: OBJECTS, args: [`${LIMITS.wholeFileBytes}`], input });
  const header = /(\w+) \w+ (\d+)\n/y;
  for (let found; (found = header.exec(output));) {
    const end = header.lastIndex + Number(found[2]);
    objects.set(found[1] ?? "", Buffer.from(output.slice(header.lastIndex, end), "latin1"));
    header.lastIndex = end + 1;
  }
  return objects;
}

/** Parses the output of `ls-files`, `ls-tree` and `diff-tree`. A commit's name precedes its entries. */
function* entriesIn(listing: string): Generator<Listed> {
  const record = new RegExp(
    [
      String.raw`(?<id>\w+)\0`,
      String.raw`(?<mode>\d+) (?:blob |commit |tree )?(?<hash>\w{40,64})(?: (?<stage>\d))?\t(?<name>[^\0]*)\0`,
      // The last mode and the last hash are the commit's own, after those of its parents.
      String.raw`:+(?:(?<newMode>\d{6}) )+(?:(?<newHash>\w{40,64}) )+\w+\0(?<newName>[^\0]*)\0`,
    ].join("|"),
    "y",
  );
  for (let commit; record.lastIndex < listing.length;) {
    const found = record.exec(listing)?.groups;
    if (!found) throw new CellwardError("invalid", "git's answer cannot be read");
    const { id, stage, newMode, newHash, newName, mode = newMode, hash = newHash, name = newName } = found;
    commit = id ?? commit;
    // Git accepts a name of any length, and the time to judge a name is quadratic in its length.
    if (name && name.length > GIT_GUARD_LIMITS.nameBytes)
      throw new CellwardError("limit", `git lists a name of more than ${GIT_GUARD_LIMITS.nameBytes} bytes`);
    // Mode 000000 marks a deletion, which is not an entry.
    if (mode && hash && name && mode !== "000000") yield { name, mode, hash, commit, stage: Number(stage ?? 0) };
  }
}
