// Finds unapproved protected files that a run has staged, and unstages them.
import { parentPath } from "../../../../native/binding/raw-path.js";
import {
  FOLDER,
  hasOffsetTable,
  listGitIndex,
  entriesAsStored,
  extensionNamed,
  withoutCaches,
  type GitEntry,
} from "../../../../policy/git/index-file.js";
import { isTreeCacheTrue } from "../../../../policy/git/tree-cache.js";
import { keyOf, type IndexVersions } from "./watch/index-versions.js";
import { contentAt, statusAt } from "../host-files.js";
import { workTreeOf } from "../work-trees.js";
import { sha256 } from "../../../protocol/digest.js";
import { CellwardError } from "../../../protocol/errors.js";
import { GIT_GUARD_LIMITS, LIMITS } from "../../../protocol/limits.js";
import { makeCommits } from "./commits.js";
import { forEachYielding, type Check } from "./context.js";
import { RepositoryBusy, saveFile, saveCommit, replaceFile } from "./git-files.js";
import { runGit } from "./git.js";
import { findUnapproved, namesOf, type Unapproved } from "./judge.js";
import { listIndex, listTrees, type Listed } from "./listings.js";
import { reportRemoved, type Problem, type Unchecked } from "./problem.js";

/** Edits a copy of the index and prints it. The copy keeps the mtime, which git uses to detect stale entries. */
const EDIT_INDEX = `cp -p "$GIT_DIR/index" /tmp/index; chmod u+w /tmp/index; cd "$1"
GIT_INDEX_FILE=/tmp/index GIT_WORK_TREE=. git -c core.splitIndex=false update-index -z --index-info
cat /tmp/index`;

/** `version` is the index's current content. Returns undefined if it is acceptable. */
export async function inspectIndex(check: Check, index: IndexVersions, version: Buffer): Promise<Problem | undefined> {
  const gitDir = parentPath(index.path);
  const cellsWrites = (): string => `${check.watched.changes} ${check.watched.openFilesVersion()}`;
  const writesBefore = cellsWrites();
  const known = new Set(index.goodEntries().map(keyOf));
  const all: Listed[] = [];
  await forEachYielding(check, await entriesIn(check, index, version, known), (entry) => all.push(entry));
  if (!index.current()?.equals(version)) throw new RepositoryBusy();

  // Skip stage 1, the merge base of a conflict: no ordinary command checks it out.
  const added = all.filter((entry) => entry.stage !== 1 && !known.has(keyOf(entry)));
  const suspects = (await findUnapproved(check, added)).filter((entry) => !isPlaceholder(entry));
  // Entries that HEAD also has are judged as part of that commit.
  const head = (await listTrees(check, ["HEAD"], namesOf(suspects), gitDir)).get("HEAD") ?? new Map<string, GitEntry>();
  const committed = new Set([...head.values()].map(keyOf));
  const entries = suspects.filter((entry) => !committed.has(keyOf(entry)));
  // The refs were read before HEAD was. A commit made in between is not among them, so its entries would be judged
  // nowhere, and would then pass for what the user had staged.
  const isStale = (): boolean => cellsWrites() !== writesBefore || !index.current()?.equals(version);
  if (entries.length < suspects.length && isStale()) throw new RepositoryBusy();
  if (entries.length > 0) return { entries, remove: () => unstage(check, index, version, entries, head) };

  const cache = extensionNamed(version, "TREE", check.hashBytes);
  if (cache && !isTreeCacheTrue(cache, all, check.hashBytes))
    return { entries: [], remove: () => install(check, index, version, withoutCaches(version, check.hashBytes)) };
  return undefined;
}

/**
 * Parses the index directly if possible. Runs git only for a split index, one with an offset table, or a new folder in
 * a sparse one.
 */
async function entriesIn(
  check: Check,
  index: IndexVersions,
  version: Buffer,
  known: ReadonlySet<string>,
): Promise<Iterable<Listed>> {
  const { hashBytes } = check;
  const parsed = listGitIndex(version, hashBytes);
  const isWhole = parsed?.every((entry) => entry.mode !== FOLDER || known.has(keyOf(entry)));
  if (parsed && isWhole && !hasOffsetTable(version, hashBytes)) return parsed;
  const files = [version, index.sharedPartOf(version) ?? version];
  if (!files.every((file) => entriesAsStored(file, hashBytes)))
    throw new CellwardError("invalid", "the index is damaged, or has too long a name");
  return listIndex(check, parentPath(index.path));
}

/** Whether the entry is one side of a conflict that is marked in the work tree, or the empty entry of `git add -N`. */
function isPlaceholder({ stage, path, content, before }: Unapproved): boolean {
  if (!before) return false;
  return stage
    ? /^<{7,} /m.test(contentAt(path, LIMITS.wholeFileBytes)?.toString("latin1") ?? "")
    : content?.length === 0;
}

async function unstage(
  check: Check,
  index: IndexVersions,
  version: Buffer,
  entries: readonly Unapproved[],
  head: ReadonlyMap<string, GitEntry>,
): Promise<void> {
  const { cell, state, hashBytes } = check;
  const gitDir = parentPath(index.path);
  const names = namesOf(entries);
  const isAffected = ({ name, mode }: GitEntry): boolean =>
    mode !== FOLDER && names.some((taken) => name === taken || name.startsWith(`${taken}/`));
  // Restore what the user had staged, or else what HEAD has. If two lines have the same name, git uses the later one.
  const unwanted = new Set(entries.map(keyOf));
  const staged = await stagedByUser(check, index, names);
  const restored = [...head.values(), ...staged].filter((entry) => isAffected(entry) && !unwanted.has(keyOf(entry)));
  const lines = [
    ...names.map((name) => `0 ${"0".repeat(hashBytes * 2)}\t${name}\0`),
    ...restored.map(({ mode, hash, name }) => `${mode} ${hash}\t${name}\0`),
  ];
  const workTree = workTreeOf(cell, gitDir);
  const args = [workTree && statusAt(workTree) && check.workTrees.includes(workTree) ? workTree : "/tmp"];
  const edited = await runGit(check, {
    script: EDIT_INDEX,
    gitDir,
    args,
    input: lines.join(""),
    rights: ({ files }) => ({ files }),
  });

  const unreported = entries.filter((entry) => !state.kept.has(keyOf(entry)));
  const lent = unreported.filter(({ isLent }) => isLent);
  const unsaved = unreported.filter(({ isLent }) => !isLent);
  const keptAt = unsaved.length > 0 ? await keepEntries(check, unsaved) : undefined;
  await install(check, index, version, Buffer.from(edited, "latin1"));
  if (keptAt) reportRemoved(check, keptAt, "the index", unsaved);
  if (lent.length > 0) reportRemoved(check, undefined, "the index", lent);
}

/**
 * The entries with these names that the user had staged, except those already committed on one of the user's branches.
 */
async function stagedByUser(check: Check, index: IndexVersions, names: readonly string[]): Promise<GitEntry[]> {
  const { notes } = check.watched;
  const accepted = index.usersEntries().filter((entry) => notes.has("accepted", keyOf(entry)));
  const earlier = [...index.goodEntries(), ...accepted].filter(({ name }) => names.includes(name));
  const tips = earlier.length > 0 ? notes.keys("original").slice(0, GIT_GUARD_LIMITS.comparedBranches) : [];
  const trees = [...(await listTrees(check, tips, names)).values()];
  const committed = new Set(trees.flatMap((tree) => [...tree.values()].map(keyOf)));
  return earlier.filter((entry) => !committed.has(keyOf(entry)));
}

async function keepEntries(check: Check, entries: readonly Unapproved[]): Promise<string> {
  const edits = new Map(entries.map((entry) => [entry.name, entry]));
  const message = "Protected files that were staged and not approved";
  const made = await makeCommits(check, [{ id: "index", after: undefined, message, edits }]);
  const keptAt = await saveCommit(check, made.get("index") ?? "");
  for (const entry of entries) check.state.kept.add(keyOf(entry));
  return keptAt;
}

export function uncheckedIndex(check: Check, index: IndexVersions, version: Buffer, why: string): Unchecked {
  const digest = sha256(version);
  return {
    why,
    lines: [`the index, with the SHA-256 ${digest}`],
    accept: () => index.markGood(version),
    async revert() {
      const keptAt = await saveFile(check, "cellward", `index-${digest.slice(0, 12)}`, version);
      await install(check, index, version, index.good());
      return `the index is kept in ${keptAt}; copy that over ${index.name} to bring it back`;
    },
  };
}

function install(check: Check, index: IndexVersions, expected: Buffer, next: Buffer | undefined): Promise<void> {
  return replaceFile(check, index.name, next, () => index.current()?.equals(expected) ?? false);
}
