// Creates commits with `git fast-import`. That writes only objects, and runs in a cell, so it goes through the
// pipeline.
import { committerNow } from "../reflog.js";
import { CellwardError } from "../../../protocol/errors.js";
import type { Check } from "./context.js";
import { runGit } from "./git.js";
import { readObjects } from "./listings.js";
import type { Edits } from "./plan.js";

export type NewCommit = { readonly id: string; readonly edits: Edits } &
  /** A copy of the commit `id`. Parents that are among the new commits are replaced. */
  (
    | { readonly parents: readonly string[] }
    /** One more commit on top of `after`. */
    | { readonly after: string | undefined; readonly message: string }
  );

/** The ref on which each commit is made. It is reset before the import ends, so git never writes it to disk. */
const SCRATCH_REF = "refs/cellward-scratch";
const NOT_SIGNED =
  "the commits that take protected files out are not signed; to sign them: `git rebase --force-rebase --gpg-sign BASE`";

const isSigned = (commit: Buffer): boolean => /^gpgsig/m.test(commit.toString("latin1", 0, commit.indexOf("\n\n")));

/** Returns each new commit's hash, by its `id`. Parents must come before their children. */
export async function makeCommits(check: Check, commits: readonly NewCommit[]): Promise<Map<string, string>> {
  const originals = await readObjects(
    check,
    commits.flatMap((commit) => ("parents" in commit ? commit.id : (commit.after ?? []))),
  );
  const marks = new Map<string, string>();
  const stream = commits.map((commit, at) => {
    const mark = `:${at + 1}`;
    const body = "parents" in commit ? copyOf(originals.get(commit.id), commit.parents, marks) : onTop(commit);
    marks.set(commit.id, mark);
    const edits = [...commit.edits].map(([name, entry]) =>
      entry ? `M ${entry.mode} ${entry.hash} ${quoted(name)}\n` : `D ${quoted(name)}\n`,
    );
    return `reset ${SCRATCH_REF}\ncommit ${SCRATCH_REF}\nmark ${mark}\n${body}${edits.join("")}\nget-mark ${mark}\n`;
  });
  const output = await runGit(check, {
    script: "git fast-import --quiet --done",
    input: `${stream.join("")}reset ${SCRATCH_REF}\ndone\n`,
    rights: ({ files }) => ({ files }),
  });
  const hashes = output.match(/^[0-9a-f]{40,64}$/gm) ?? [];
  if (hashes.length !== commits.length) throw new CellwardError("invalid", "git's answer cannot be read");
  if ([...originals.values()].some(isSigned)) check.cell.run.tell(NOT_SIGNED);
  return new Map(commits.map(({ id }, at) => [id, hashes[at] ?? ""]));
}

/** Copies the author, the dates and the message. A signature is dropped, because it would no longer be valid. */
function copyOf(original: Buffer | undefined, parents: readonly string[], marks: ReadonlyMap<string, string>): string {
  const text = original?.toString("latin1") ?? "";
  const end = text.indexOf("\n\n");
  const headers = (end < 0 ? text : text.slice(0, end)).split("\n");
  const header = (name: string): string[] => headers.filter((line) => line.startsWith(`${name} `)).slice(0, 1);
  const tree = /^tree ([0-9a-f]{40,64})\n/.exec(text)?.[1];
  if (!tree) throw new CellwardError("invalid", "one of its commits cannot be read");
  return [
    ...["author", "committer", "encoding"].flatMap(header),
    data(end < 0 ? "" : text.slice(end + 2)),
    ...parents.map((parent, at) => `${at === 0 ? "from" : "merge"} ${marks.get(parent) ?? parent}`),
    `M 040000 ${tree} ""\n`,
  ].join("\n");
}

function onTop({ after, message }: { after: string | undefined; message: string }): string {
  const committer = `committer ${committerNow()}`;
  return `${committer}\n${data(`${message}\n`)}\n${after ? `from ${after}\n` : ""}`;
}

function data(text: string): string {
  return `data ${text.length}\n${text}`;
}

function quoted(name: string): string {
  return `"${name.replace(/[^\w/.-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`)}"`;
}
