// Finds unapproved protected files in the commits that a run has put on local refs.
import { joinPath } from "../../../../native/binding/raw-path.js";
import { keyOf } from "./watch/index-versions.js";
import { hasConflictingValues, hashesIn, isKept, isLocal, type RefTexts } from "./watch/refs.js";
import { isRestorable } from "./watch/watched-repository.js";
import { forEachYielding, type Check } from "./context.js";
import { trustFetched } from "./fetched.js";
import { findUnapproved, namesOf, type Unapproved } from "./judge.js";
import { listHistory, listTrees, type History, type Listed } from "./listings.js";
import { ancestorsOf, descendantsOf, planRemoval } from "./plan.js";
import type { Problem } from "./problem.js";
import { isBranch, isStash, rewriteRefs, uncheckedRefs } from "./repair-refs.js";

interface Examined extends Omit<History, "entries"> {
  /** The commits that a cell made or fetched, as opposed to those from the user's own git. */
  readonly byCell: ReadonlySet<string>;
  readonly unapproved: readonly Unapproved[];
}

/** Returns undefined if the local refs are acceptable as they are. */
export async function inspectRefs(check: Check, refs: RefTexts): Promise<Problem | undefined> {
  const { notes } = check.watched;
  const changed = [...refs].filter(([name, text]) => isRestorable(name) && notes.get("good", name) !== text);
  const malformed = changed
    .map(([name, text]) => ({ name, text, why: whyMalformed(name, text) }))
    .find(({ why }) => why);
  if (malformed?.why) return uncheckedRefs(check, new Map([[malformed.name, malformed.text]]), malformed.why);

  const examined = await examineAll(check, refs);
  const broken = changed.filter(([name, text]) =>
    untrustedIn(check, [[name, text]]).some((hash) => examined.commitOf.get(hash) !== hash),
  );
  // A ref to a missing commit cannot be left: its objects could be added later, and that would trigger no check.
  if (broken.length > 0) return uncheckedRefs(check, new Map(broken), "a ref names something that is not a commit");

  const tainted = descendantsOf(
    examined.graph,
    examined.unapproved.map(({ commit = "" }) => commit),
  );
  trustCleanTips(check, refs, examined, tainted);
  // Lent content goes first, in a step of its own, so that the commits which are saved in the next step lack it.
  const lent = examined.unapproved.filter(({ isLent }) => isLent);
  const first = lent.length > 0 ? await planFor(check, refs, { ...examined, unapproved: lent }, tainted) : undefined;
  const problem = first ?? (await planFor(check, refs, examined, tainted));
  if (problem) return problem;
  reportRemaining(check, refs, examined);
  for (const [name, text] of changed) notes.set("good", name, text);
  return undefined;
}

function whyMalformed(name: string, text: string): string | undefined {
  if (name.startsWith("refs/replace/")) return "a ref in refs/replace can give any file other content";
  if (hasConflictingValues(text)) return "packed-refs gives a ref more than one value";
  // Git empties some of these files, and a new worktree's HEAD starts with a hash of zeros.
  if (hashesIn(name, text).length > 0 || /^0*\n?$/.test(text) || isStash(name)) return undefined;
  return /^ref: refs\/heads\/\S+\n?$/.test(text) ? undefined : "a local ref names neither a commit nor a branch";
}

function untrustedIn({ watched }: Check, refs: Iterable<[string, string]>): string[] {
  const hashes = [...refs].flatMap(([name, text]) => hashesIn(name, text));
  return [...new Set(hashes)].filter((hash) => !watched.notes.has("trusted", hash));
}

function localTips(check: Check, refs: RefTexts): string[] {
  return untrustedIn(
    check,
    [...refs].filter(([name]) => isLocal(name)),
  );
}

/** What cells have put on tags, remote-tracking refs and the like. */
function otherTips(check: Check, refs: RefTexts): string[] {
  const others = [...refs].filter(([name]) => !isLocal(name) && !isKept(name));
  const known = check.state.watch.unchecked.read();
  const { notes } = check.watched;
  return untrustedIn(check, others).filter(
    (hash) => notes.has("cell", hash) || !(notes.has("user", hash) || known.has(hash)),
  );
}

async function examineAll(check: Check, refs: RefTexts): Promise<Examined> {
  const all = (): Promise<Examined> => examine(check, [...localTips(check, refs), ...otherTips(check, refs)]);
  // Contact the remotes only if something unapproved is found. In a fresh clone that is nearly certain, so skip the
  // first pass.
  const first = check.watched.isNew ? undefined : await all().catch(() => undefined);
  if (first?.unapproved.length === 0) return first;
  const trustsMore = await trustFetched(check, refs);
  if (first && !trustsMore) return first;
  return all().catch((error: unknown) => {
    const others = otherTips(check, refs);
    if (others.length === 0) throw error;
    // An error in a tag or a remote-tracking ref is no reason to revert a branch, so retry with the local refs alone.
    check.state.watch.unchecked.add(others);
    return examine(check, localTips(check, refs));
  });
}

async function examine(check: Check, tips: readonly string[]): Promise<Examined> {
  const { notes } = check.watched;
  if (tips.length === 0) return { commitOf: new Map(), graph: new Map(), byCell: new Set(), unapproved: [] };
  // Include the user's earlier tips in the history, because they show which ancestors are the user's.
  const usersTips = notes.keys("user").filter((hash) => !notes.has("trusted", hash));
  const history = await listHistory(check, [...new Set([...tips, ...usersTips])], notes.keys("trusted"));
  const { commitOf, graph, entries } = history;
  const byUser = usersCommits(check, history, usersTips);
  const starts = [...notes.keys("cell"), ...tips.filter((hash) => !notes.has("user", hash))];
  const byCell = ancestorsOf(
    graph,
    starts.map((hash) => commitOf.get(hash) ?? hash),
    (commit) => byUser.has(commit),
  );
  const suspects: Listed[] = [];
  await forEachYielding(check, entries, (entry) => {
    // A commit by the user also contains whatever a cell had staged.
    if (byCell.has(entry.commit ?? "") || notes.has("staged", keyOf(entry))) suspects.push(entry);
  });
  return { commitOf, graph, byCell, unapproved: await findUnapproved(check, suspects) };
}

/**
 * The ancestors of each of the user's tips, stopping at commits that a cell had put on a ref before that tip appeared.
 */
function usersCommits(
  { watched: { notes } }: Check,
  { commitOf, graph }: History,
  tips: readonly string[],
): Set<string> {
  const order = new Map(
    notes
      .keys("cell")
      .map((hash, at) => [commitOf.get(hash) ?? hash, at] as const)
      .reverse(),
  );
  return new Set(
    tips.flatMap((tip) => {
      const earlier = Number(notes.get("user", tip));
      const isCells = (commit: string): boolean => commit !== tip && (order.get(commit) ?? Infinity) < earlier;
      return [...ancestorsOf(graph, [commitOf.get(tip) ?? tip], isCells)];
    }),
  );
}

/**
 * Marks clean tips as trusted, so that later checks start from them. Records the others as unchecked, for later runs.
 */
function trustCleanTips(check: Check, refs: RefTexts, { commitOf }: Examined, tainted: ReadonlySet<string>): void {
  const { unchecked } = check.state.watch;
  const clean = [...commitOf].filter(([, commit]) => !tainted.has(commit)).map(([hash]) => hash);
  check.watched.notes.add("trusted", clean);
  unchecked.remove(clean);
  unchecked.add(otherTips(check, refs));
}

async function planFor(
  check: Check,
  refs: RefTexts,
  { graph, byCell, unapproved }: Examined,
  tainted: ReadonlySet<string>,
): Promise<Problem | undefined> {
  const local = new Map([...refs].filter(([name]) => isLocal(name)));
  const tips = localTips(check, local).filter((hash) => tainted.has(hash));
  if (tips.length === 0) return undefined;

  // A repository that the run cloned or copied probably has somebody else's history. Repair its tips without rewriting
  // that.
  const isImported = check.watched.isNew && check.commonDir !== joinPath(check.cell.run.workspace, ".git");
  const stashes = untrustedIn(
    check,
    [...local].filter(([name]) => isStash(name)),
  ).flatMap((stash) => [stash, ...(graph.get(stash)?.slice(1) ?? [])]);
  const taintedAncestors = ancestorsOf(graph, tips, (commit) => !tainted.has(commit));
  const mayRewrite = (commit: string): boolean => byCell.has(commit) && (!isImported || stashes.includes(commit));
  const affected = new Map(
    [...graph]
      .filter(
        ([commit]) => taintedAncestors.has(commit) && (!isImported || tips.includes(commit) || mayRewrite(commit)),
      )
      .map(([commit, parents]) => [commit, isImported && !mayRewrite(commit) ? [] : parents]),
  );
  const commits = new Set([...affected].flatMap(([commit, parents]) => [commit, ...parents]));
  const trees = await listTrees(check, [...commits], namesOf(unapproved));
  const plan = planRemoval(affected, trees, new Set(unapproved.map(keyOf)), mayRewrite);

  const needsChange = (name: string, hash: string): boolean =>
    plan.rewritten.has(hash) || (isBranch(name) && plan.edits.has(hash));
  const moving = new Map(
    [...local].filter(([name, text]) => hashesIn(name, text).some((hash) => needsChange(name, hash))),
  );
  if (moving.size === 0) return undefined;
  const removedBy = (tip: string): Unapproved[] => {
    const changing = [tip, ...ancestorsOf(plan.rewritten, [tip])];
    const removed = changing.flatMap((commit) =>
      [...(plan.edits.get(commit)?.keys() ?? [])].flatMap((name) => trees.get(commit)?.get(name) ?? []),
    );
    const keys = new Set(removed.map(keyOf));
    return unapproved.filter((entry) => keys.has(keyOf(entry)));
  };
  return {
    entries: untrustedIn(check, moving).flatMap(removedBy),
    remove: () => rewriteRefs(check, moving, plan, removedBy),
  };
}

/**
 * Reports the unapproved files that remain: on a tag or a remote-tracking ref, or in a commit that may not be
 * rewritten.
 */
function reportRemaining(check: Check, refs: RefTexts, { graph, commitOf, unapproved }: Examined): void {
  const { remaining } = check.state.shared.report;
  const tips = untrustedIn(check, refs).flatMap((hash) => commitOf.get(hash) ?? []);
  const reached = ancestorsOf(graph, tips);
  for (const { path, commit = "" } of unapproved) if (reached.has(commit)) remaining.set(path, commit);
}
