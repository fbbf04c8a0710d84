// Tells git's side of the monitor which versions of protected files the user has accepted, so that neither a commit nor
// a later checkout asks about them again.
import type { Cell } from "../../context.js";
import type { Examined } from "../../files/change/examine.js";
import { OWN_BRANCH, versionAt, versionOf } from "../../files/change/known-content.js";
import { earlierVersions } from "../../files/change/question.js";

/** Call before the changes are made. Without `isApproved`, a rule has allowed them. */
export function noteProtectedChanges({ run, survey }: Cell, all: readonly Examined[], isApproved: boolean): void {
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
    // What was on the disk is the user's, or was accepted before.
    const leaving = next || change.kind === "remove" ? isPlain && versionAt(file) : undefined;
    for (const version of [leaving, isApproved && next]) if (version) run.ownVersions.accept(file.path, version);
  }
}
