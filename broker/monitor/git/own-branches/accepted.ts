// Tells git's side of the monitor which versions of protected files the user has accepted, so that neither a commit nor
// a later checkout asks about them again.
import type { Cell } from "../../context.js";
import { earlierVersions } from "../../files/change/change.js";
import type { Examined } from "../../files/change/examine.js";
import { OWN_BRANCH, versionAt, versionOf } from "../../files/change/known-content.js";
import type { PerformOptions } from "../../operation.js";

/** Call before the changes are made. */
export function noteProtectedChanges(
  { run, survey }: Cell,
  all: readonly Examined[],
  { approved, byAddedRule }: PerformOptions,
): void {
  for (const { change, findings } of all) {
    const protectedOnes = findings.filter(({ decision }) => decision.effect === "ask" || decision === OWN_BRANCH);
    if (protectedOnes.length === 0) continue;
    const { file } = change;
    const own = protectedOnes.filter(({ path }) => path === file.path);
    const arrival = own.find(({ touch }) => touch?.how === "arrive")?.touch;
    const isPlain = !survey.hidden.of(file) && !findings.some(({ hidden }) => hidden);
    const next = arrival && isPlain ? versionOf(change, arrival) : undefined;
    const isAsked = own.some(({ decision }) => decision.effect === "ask");
    const earlier = next && isAsked ? earlierVersions(change).map((content) => ({ ...next, content })) : [];
    run.gitGuard.accept(file.path, earlier);
    // What was on the disk is the user's, or was accepted before. What an added rule lets in, nobody has seen.
    const leaving = next || change.kind === "remove" ? isPlain && versionAt(file) : undefined;
    if (leaving) run.ownVersions.accept(file.path, leaving);
    if (next && byAddedRule) run.ownVersions.noteUnseen(file.path);
    else if (next && approved) run.ownVersions.accept(file.path, next);
  }
}
