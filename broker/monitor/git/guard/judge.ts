// Judges the entries of commits and indexes by the same rules as a write to the work tree.
import { unless } from "../../../../native/binding/errno.js";
import { joinPath, rawPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { builtIn, strictest, type Decision } from "../../../../policy/model/decision.js";
import { hashesOf, objectHash } from "../../../../policy/git/hash.js";
import type { Cell } from "../../context.js";
import { keyOf } from "./watch/index-versions.js";
import { decideTouch } from "../../files/change/touch-rules.js";
import { BoundContent, type Touch } from "../../files/change/touch.js";
import { contentOf } from "../../files/content.js";
import { lookUp, type HeldFile } from "../../files/resolve.js";
import { LENT } from "../lent-objects.js";
import { existsIn, shapesGitDir, type Exists } from "../places.js";
import { findRepository } from "../repository.js";
import { UNRESOLVED } from "../../../protocol/search-path.js";
import { CellwardError } from "../../../protocol/errors.js";
import { GIT_GUARD_LIMITS, LIMITS } from "../../../protocol/limits.js";
import { forEachYielding, type Check } from "./context.js";
import { listHistory, listTrees, readObjects, type Listed } from "./listings.js";
import { blobsOf } from "./overwritten.js";

export const SUBMODULE = "160000";
export const SYMLINK = "120000";

const DECOY = builtIn("deny", "hidden/decoy", "This is the stand-in for a hidden file, and would replace its secrets.");

/** An entry that a checkout may not write without an approval. */
export interface Unapproved extends Listed {
  /** Where a checkout would write it. */
  readonly path: RawPath;
  readonly decision: Decision;
  /** Absent for a submodule, and for an object that is missing or too large. */
  readonly content: Buffer | undefined;
  /** The content that it would replace, as a cell sees it: for a hidden file, the decoy. */
  readonly before: Buffer | undefined;
  readonly isHidden: boolean;
  /** It is the real content of a lent file, so no ref may keep it. */
  readonly isLent: boolean;
}

export async function findUnapproved(check: Check, entries: readonly Listed[]): Promise<Unapproved[]> {
  const { cell, watched, workTrees, hashBytes } = check;
  const exists = await existsAfterCheckout(check, entries);
  const isProtected = (path: RawPath, entry: Listed): boolean =>
    decide(cell, { how: "arrive", path, type: typeOf(entry), exists }, entry).effect !== "allow";

  // Most entries are allowed whatever their content, so fetch content only for the others.
  const suspects = new Map<Listed, RawPath[]>();
  const wasInWorkTree = workTreeContentTest(check);
  await forEachYielding(check, entries, (entry) => {
    if (watched.notes.has("accepted", keyOf(entry))) return;
    const paths = workTrees.map((tree) => joinPath(tree, entry.name)).filter((path) => isProtected(path, entry));
    // That the work tree has a lent file's content is no reason to let git store it.
    const isLent = cell.survey.loans.isLentBlob(entry.hash);
    if (!isLent && paths.some((path) => wasInWorkTree(path, entry))) watched.notes.add("accepted", [keyOf(entry)]);
    else if (paths.length > 0) suspects.set(entry, paths);
  });
  await dropUsersVersions(check, suspects);

  const hashes = [...suspects.keys()].filter(({ mode }) => mode !== SUBMODULE).map(({ hash }) => hash);
  const blobs = await readObjects(check, hashes);
  const unapproved: Unapproved[] = [];
  await forEachYielding(check, suspects, ([entry, paths]) => {
    // Git does not verify an object's hash when it reads it. Verify it, so that forged content is never judged or
    // shown.
    const stored = blobs.get(entry.hash);
    const content = stored && objectHash("blob", stored, hashBytes) === entry.hash ? stored : undefined;
    const judged = paths.map((path) => judgeAt(cell, path, entry, content, exists));
    const worst = judged.reduce((a, b) => (strictest(a.decision, b.decision) === a.decision ? a : b));
    if (worst.decision.effect !== "allow") unapproved.push(worst);
  });
  return unapproved;
}

/** The distinct names of the entries. Throws if there are too many. */
export function namesOf(entries: Iterable<Listed>): string[] {
  const names = new Set([...entries].map(({ name }) => name));
  if (names.size > GIT_GUARD_LIMITS.protectedNames)
    throw new CellwardError("limit", `it has more than ${GIT_GUARD_LIMITS.protectedNames} new protected files`);
  return [...names];
}

/** A submodule is judged like a symlink: either can make arbitrary content appear beneath its name. */
function typeOf({ mode }: Listed): Touch["type"] {
  return /^100\d{3}$/.test(mode) ? "file" : "symlink";
}

function judgeAt(cell: Cell, path: RawPath, entry: Listed, content: Buffer | undefined, exists: Exists): Unapproved {
  using file = lookUpIfPresent(cell, path);
  const isReadable = file?.status?.type === "file" && file.status.size <= LIMITS.wholeFileBytes;
  // Compare with the work tree's version, which the user has accepted. A parent commit's may itself be unapproved.
  const hidden = file && cell.survey.hidden.of(file);
  const before = hidden
    ? Buffer.from(hidden.decoy)
    : isReadable
      ? unless(["EACCES"], () => contentOf(file))
      : undefined;
  const touch: Touch = {
    how: "arrive",
    path,
    type: typeOf(entry),
    exists,
    before: () => before,
    content: content && entry.mode !== SYMLINK ? new BoundContent(() => content) : undefined,
    target: content && entry.mode === SYMLINK ? rawPath(content) : undefined,
  };
  const decision = decide(cell, touch, entry);
  return { ...entry, path, decision, content, before, isHidden: hidden !== undefined, isLent: decision === LENT };
}

function decide(cell: Cell, touch: Touch, { hash }: Listed): Decision {
  using file = cell.survey.suspects.has(touch.path) ? lookUpIfPresent(cell, touch.path) : undefined;
  const hidden = file && cell.survey.hidden.of(file);
  if (hidden && hashesOf(hidden.decoy).includes(hash)) return DECOY;
  if (cell.survey.loans.isLentBlob(hash)) return LENT;
  return strictest(decideTouch(cell, touch), hidden && { effect: "ask", rule: hidden.rule });
}

function lookUpIfPresent(cell: Cell, path: RawPath): HeldFile | undefined {
  return unless(UNRESOLVED, () => lookUp(cell.view, path));
}

/**
 * An existence test that also counts what the entries would create, because one commit can contain a whole git
 * directory.
 */
async function existsAfterCheckout(check: Check, entries: readonly Listed[]): Promise<Exists> {
  const created = new Set<RawPath>();
  await forEachYielding(check, entries, ({ name }) => {
    for (const { 0: part, index } of name.matchAll(/[^/]+/g))
      if (shapesGitDir(part as RawPath))
        for (const tree of check.workTrees) created.add(joinPath(tree, name.slice(0, index + part.length)));
  });
  const onDisk = existsIn(check.cell.view);
  return (path) => created.has(path) || onDisk(path);
}

/** Returns a test of whether an entry's content is at that path in the work tree now, or was during the run. */
function workTreeContentTest({ cell, state }: Check): (path: RawPath, entry: Listed) => boolean {
  const known = new Map<RawPath, string[]>();
  return (path, { mode, hash }) => {
    // A submodule that is checked out at this path is a repository, which gets its own check.
    if (mode === SUBMODULE) return findRepository(path)?.workTree === path;
    if (!known.has(path)) {
      using file = lookUpIfPresent(cell, path);
      known.set(path, (file && unless(["EACCES"], () => blobsOf(file))) ?? []);
    }
    return !!known.get(path)?.includes(`${mode} ${hash}`) || state.overwritten.has(path, `${mode} ${hash}`);
  };
}

/**
 * Removes from `suspects` the versions that the user had staged, or that are in a commit which a cell may have amended.
 */
async function dropUsersVersions(check: Check, suspects: Map<Listed, unknown>): Promise<void> {
  if (suspects.size === 0) return;
  const { watched } = check;
  const tips = await oldTips(check);
  const trees = await listTrees(check, tips, namesOf(suspects.keys()));
  const staged = watched.notes.keys("indexes").flatMap((name) => watched.index(name).goodEntries());
  const users = new Set([...staged, ...[...trees.values()].flatMap((tree) => [...tree.values()])].map(keyOf));
  for (const entry of suspects.keys()) if (users.has(keyOf(entry))) suspects.delete(entry);
}

/** Commits that no cell made, but that a local ref pointed to during the run, as after `git reset HEAD~`. */
async function oldTips(check: Check): Promise<string[]> {
  const { notes } = check.watched;
  const { comparedBranches } = GIT_GUARD_LIMITS;
  const visited = notes.keys("visited").slice(-comparedBranches);
  const history = visited.length > 0 ? await listHistory(check, visited, notes.keys("trusted")) : undefined;
  const old = visited.filter((hash) => history?.commitOf.get(hash) === hash && !history.graph.has(hash));
  return [...new Set([...old, ...notes.keys("original").slice(0, comparedBranches)])];
}
