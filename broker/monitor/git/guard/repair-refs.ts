// Moves local refs off commits that are not approved or not checked. Each such commit is saved under `refs/cellward`,
// unless it has a lent file's content: `git push --mirror` sends those refs too.
import { keyOf } from "./watch/index-versions.js";
import { hashesIn, type RefTexts } from "./watch/refs.js";
import { STASH_LOG } from "../state-files.js";
import { sha256 } from "../../../protocol/digest.js";
import { visible } from "../../../protocol/visible.js";
import { makeCommits, type NewCommit } from "./commits.js";
import type { Check } from "./context.js";
import { saveFile, saveCommit, noteInReflog, replaceRef } from "./git-files.js";
import type { Unapproved } from "./judge.js";
import { listHistory } from "./listings.js";
import type { Plan } from "./plan.js";
import { reportRemoved, type Unchecked } from "./problem.js";

const MESSAGE = "Remove protected files that were not approved";

/** Whether the ref is a branch, or a work tree's HEAD, which acts as one when it is detached. */
export function isBranch(name: string): boolean {
  return name.startsWith("refs/heads/") || /^(?:worktrees\/[^/]+\/)?HEAD$/.test(name);
}

export function isStash(name: string): boolean {
  return name === STASH_LOG || /^refs\/stash$|autostash$/i.test(name);
}

/**
 * Replaces a cell's commits with copies that lack the files. The user's commits are never rewritten: a commit that
 * removes the files is added on top.
 */
export async function rewriteRefs(
  check: Check,
  refs: RefTexts,
  { rewritten, edits }: Plan,
  removedBy: (tip: string) => readonly Unapproved[],
): Promise<void> {
  const branchTips = new Set([...refs].flatMap(([name, text]) => (isBranch(name) ? hashesIn(name, text) : [])));
  const editsOf = (commit: string): NewCommit["edits"] => edits.get(commit) ?? new Map();
  const made = await makeCommits(check, [
    ...[...rewritten].map(([id, parents]) => ({ id, parents, edits: editsOf(id) })),
    ...[...branchTips]
      .filter((tip) => !rewritten.has(tip))
      .map((id) => ({ id, after: id, message: MESSAGE, edits: editsOf(id) })),
  ]);

  for (const [name, text] of refs) {
    const moved = hashesIn(name, text).filter((hash) => rewritten.has(hash) || isBranch(name));
    const replacementOf = (hash: string): string => (moved.includes(hash) && made.get(hash)) || hash;
    const keptAt = [];
    for (const hash of moved) {
      const hasLent = removedBy(hash).some(({ isLent }) => isLent);
      keptAt.push([hash, hasLent ? undefined : await saveCommit(check, hash)] as const);
    }
    const next = text.replace(/\b[0-9a-f]{40,64}\b/gi, (hash) => replacementOf(hash.toLowerCase()));
    await replaceRef(check, name, text, next);
    for (const [hash, ref] of keptAt) {
      if (isBranch(name)) await noteInReflog(check, name, hash, replacementOf(hash), `cellward: ${MESSAGE}`);
      reportRemoved(check, ref, labelOf(name), removedBy(hash));
      for (const entry of removedBy(hash)) check.state.kept.add(keyOf(entry));
    }
  }
}

export function uncheckedRefs(check: Check, refs: RefTexts, why: string): Unchecked {
  const { notes } = check.watched;
  const valueOf = (name: string, text: string): string => hashesIn(name, text).join(" ") || text.trim().slice(0, 200);
  return {
    why,
    lines: [...refs].map(([name, text]) => visible(`${name} ${valueOf(name, text)}`)),
    accept() {
      for (const [name, text] of refs) {
        notes.set("good", name, text);
        notes.add("trusted", hashesIn(name, text));
      }
    },
    async revert() {
      const isDoubtful = (hash: string): boolean => !notes.has("trusted", hash) && !notes.has("user", hash);
      const doubtful = [...refs].flatMap(([name, text]) => hashesIn(name, text).filter(isDoubtful));
      // Save only commits that exist: a ref to a missing object would break `git gc` and `git fetch`. If git cannot
      // tell, save all of them, so that nothing is lost.
      const present = await listHistory(check, doubtful, doubtful).then(
        ({ commitOf }) => doubtful.filter((hash) => commitOf.has(hash)),
        () => doubtful,
      );
      const places = [];
      for (const [name, text] of refs) {
        const commits = hashesIn(name, text).filter((hash) => present.includes(hash));
        const kept = [];
        for (const hash of commits) kept.push(await saveCommit(check, hash));
        const bytes = Buffer.from(text, "latin1");
        if (kept.length === 0) kept.push(await saveFile(check, "cellward", `ref-${sha256(bytes).slice(0, 12)}`, bytes));
        await replaceRef(check, name, text, earlierText(check, name, text, isDoubtful));
        places.push(`${labelOf(name)} is kept in ${kept.join(" and ")}`);
      }
      return `${places.join(", ")}; \`git branch NAME REF\` brings a commit back`;
    },
  };
}

/** The text to which a ref is reverted. Undefined means that it is deleted. */
function earlierText(
  check: Check,
  name: string,
  text: string,
  isDoubtful: (hash: string) => boolean,
): string | undefined {
  const good = check.watched.notes.get("good", name);
  // Never delete a HEAD: without one, git would not recognize the folder as a repository.
  if (name !== STASH_LOG)
    return good ?? (/(?:^|\/)HEAD$/.test(name) && !name.startsWith("refs/") ? UNBORN_HEAD : undefined);
  // The stash's reflog also lists the user's stashes, so drop only the doubtful lines. Each line starts with the
  // previous stash's hash and then its own, so the lines must be linked up again.
  let previous = "0".repeat(check.hashBytes * 2);
  return text
    .split(/(?<=\n)/)
    .flatMap((line) => {
      const [, stash = "", rest] = /^\w+ (\w+)( .*\n)$/s.exec(line) ?? [];
      if (!rest || isDoubtful(stash)) return [];
      const entry = `${previous} ${stash}${rest}`;
      previous = stash;
      return [entry];
    })
    .join("");
}

const UNBORN_HEAD = "ref: refs/heads/cellward-unchecked\n";

function labelOf(name: string): string {
  return isStash(name) ? "the stash" : name.replace(/^refs\/heads\//, "");
}
