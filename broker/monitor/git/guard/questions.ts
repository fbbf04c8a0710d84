// The git guard's approval requests. Approving one changes no file: it lets what is already in git stay there.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import type { Cell } from "../../context.js";
import { keyOf } from "./watch/index-versions.js";
import { holdValue, type Operation } from "../../operation.js";
import type { Question } from "../../subject.js";
import { submit } from "../../pipeline.js";
import { Refusal } from "../../refusal.js";
import { Diffs, groupsThatFit } from "../../files/change/diffs.js";
import { NOT_SHOWABLE } from "../../files/change/question.js";
import { sha256 } from "../../../protocol/digest.js";
import { visiblePath } from "../../../protocol/visible.js";
import { SUBMODULE, SYMLINK, type Unapproved } from "./judge.js";

const UNCHECKED = builtIn(
  "ask",
  "host-executed/git-unchecked",
  "It may hold protected files, which your next checkout or reset would write.",
);

interface KeepRequest {
  readonly path: RawPath;
  readonly others: number;
  readonly decision: Decision;
  question(): Question;
}

const keepInGit: Operation<KeepRequest, KeepRequest & Disposable, true> = {
  resolve: (_cell, request) => holdValue(request),
  decide: (_cell, { decision }) => decision,
  describe: (_cell, { path, others }) => ({
    kind: "file",
    verb: "keep in git",
    object: visiblePath(path) + (others > 0 ? ` and ${others} more` : ""),
    facts: { path, access: "write" },
  }),
  question: (_cell, request) => request.question(),
  // The approval is for object hashes, whose content cannot change. The repository is checked again afterwards.
  unchanged: () => true,
  perform: () => true,
};

/** Splits entries into those of one question each. */
export function questionsOf(entries: readonly Unapproved[]): Unapproved[][] {
  return groupsThatFit(entries, (group) => detailOf(group) !== undefined);
}

/** Asks whether the entries may stay. They must be distinct, and their decisions must have the same effect. */
export async function mayKeep(cell: Cell, entries: readonly Unapproved[], signal: AbortSignal): Promise<boolean> {
  const [first] = entries;
  if (!first) return true;
  const detail = first.decision.effect === "ask" ? detailOf(entries) : "";
  const question = (): Question => ({ binding: sha256(entries.map(keyOf).join("\0")), detail: detail ?? "" });
  const decision = detail === undefined ? NOT_SHOWABLE : first.decision;
  return isAllowed(cell, { path: first.path, others: entries.length - 1, decision, question }, signal);
}

/** `detail` says what could not be checked and why, and includes the hashes that the answer applies to. */
export function mayKeepUnchecked(cell: Cell, path: RawPath, detail: string, signal: AbortSignal): Promise<boolean> {
  const question = (): Question => ({ binding: sha256(detail), detail });
  return isAllowed(cell, { path, others: 0, decision: UNCHECKED, question }, signal);
}

async function isAllowed(cell: Cell, request: KeepRequest, signal: AbortSignal): Promise<boolean> {
  try {
    return await submit(cell, keepInGit, request, signal);
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** Undefined if some content cannot be shown. */
function detailOf(entries: readonly Unapproved[]): string | undefined {
  const diffs = new Diffs();
  const lines = entries.flatMap((entry) => describe(entry, diffs));
  return lines.includes(undefined) ? undefined : lines.join("\n");
}

function describe({ path, commit, mode, hash, content, before }: Unapproved, diffs: Diffs): (string | undefined)[] {
  const name = visiblePath(path);
  const place = commit ? `commit ${commit.slice(0, 12)}` : "the index";
  const head = `${place} has ${mode === "100755" ? "the executable " : ""}${name}, which your checkout or reset would write:`;
  if (mode === SUBMODULE) return [head, `+ a submodule at ${hash}`];
  if (!content) return [undefined];
  if (mode === SYMLINK) return [head, `+ ${name} -> ${visiblePath(content.toString("latin1") as RawPath)}`];
  return [head, diffs.of(name, before, content)];
}
