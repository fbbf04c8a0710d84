// The operation that can decide every write, whether it came as a tool call or as a system call.
import { withoutCapabilities } from "../../../native/binding/credentials.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { errnoOf, SystemError } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { sameObject } from "../../../native/binding/status.js";
import { strictest } from "../../../policy/model/decision.js";
import type { Cell } from "../context.js";
import type { Operation, PerformOptions } from "../operation.js";
import type { Authorized } from "../authorized.js";
import { noteProtectedChanges } from "../git/own-branches/accepted.js";
import { holding, refuse, submit } from "../pipeline.js";
import type { Subject } from "../subject.js";
import type { Change } from "./change/change.js";
import { examine, type Examined } from "./change/examine.js";
import type { HeldChanges } from "./change/held-changes.js";
import { hasKnownResult } from "./change/known-content.js";
import { checkPreconditions } from "./change/precondition.js";
import { bindingOf, detailOf, NOT_SHOWABLE } from "./change/question.js";
import { subjectOf } from "./change/subject.js";
import { targetsOf } from "./change/targets.js";
import { HeldFile, lookUp } from "./resolve.js";
import { applyChanges } from "./apply-change.js";
import { askIfNotKept, waitForJournal } from "./undo-check.js";

export type { HeldChanges };

/** One decision covers all the changes. The caller keeps their files held until the request has ended. */
export const changeFiles: Operation<readonly Change[], HeldChanges, Descriptor | undefined> = {
  routine: true,

  resolve: (cell, changes) => holdChanges(cell, changes, new Owner()),

  decide: (_cell, { worst }) => worst.verdict.decision,

  describe: (_cell, held) => describe(held),

  targets: (cell, { all }) => targetsOf(cell, all),

  question(cell, held) {
    const detail = detailOf(held.all) ?? refuse(cell, describe(held), NOT_SHOWABLE, "limit");
    held.binding = bindingOf(held.all);
    const losses = held.all.flatMap(({ notKept }) => notKept ?? []);
    return { binding: held.binding, detail: [detail, ...losses].join("\n") };
  },

  unchanged(cell, { all, binding }) {
    using owner = new Owner();
    try {
      return binding === bindingOf(all.map(({ change }) => examine(cell, lookedUpAgain(cell, change, owner))));
    } catch (error) {
      if (errnoOf(error) === undefined) throw error;
      return false;
    }
  },

  perform: performChanges,
};

function describe({ all, worst: { change, verdict } }: HeldChanges): Subject {
  const subject = subjectOf(change, verdict.path);
  return all.length > 1 ? { ...subject, object: `${subject.object} and ${all.length - 1} more` } : subject;
}

/** Takes `files` over, and releases it when the request has ended. */
export function holdChanges(cell: Cell, changes: readonly Change[], files: Owner): HeldChanges | Promise<HeldChanges> {
  using owner = files;
  for (const change of changes) checkPreconditions(cell, change);
  const all = changes.map((change) => askIfNotKept(cell, examine(cell, change)));
  const worst = all.reduce((a, b) =>
    strictest(a.verdict.decision, b.verdict.decision) === a.verdict.decision ? a : b,
  );
  const kept = owner.move();
  const reading = worst.verdict.decision.effect === "ask" && cell.run.ownVersions.read(pathsToLookUp(all));
  if (reading) return reading.then(() => withoutCapabilities(() => holdAgain(cell, changes, kept)));
  return { all, worst, [Symbol.dispose]: () => kept[Symbol.dispose]() };
}

function pathsToLookUp(all: readonly Examined[]): RawPath[] {
  const asked = all.filter(({ change, verdict }) => verdict.decision.effect === "ask" && hasKnownResult(change));
  return asked.map(({ change }) => change.file.path);
}

/** Other requests have run meanwhile, so the files are looked up again. */
function holdAgain(cell: Cell, changes: readonly Change[], files: Owner): HeldChanges | Promise<HeldChanges> {
  using owner = files;
  cell.ended.throwIfAborted();
  const again = changes.map((change) => lookedUpAgain(cell, change, owner));
  return holdChanges(cell, again, owner.move());
}

type Opened = Descriptor | undefined;

/** Returns the descriptor if the change is an `open`. */
export function performChanges(
  cell: Cell,
  held: Authorized<HeldChanges>,
  how: PerformOptions,
): Opened | Promise<Opened> {
  const waiting = waitForJournal(cell, held);
  if (waiting) return waiting.then(() => withoutCapabilities(() => performAfterWait(cell, held, how)));
  for (const { change, notKept } of held.all) if (notKept) cell.run.journal.allowLoss(change.file);
  noteProtectedChanges(cell, held.all, how);
  const opened = applyChanges(cell, held);
  // A program expects to read back what it wrote, so it waits until the new decoy is in place.
  const editsHidden = held.all.some(({ findings }) => findings.some(({ edit }) => edit));
  return editsHidden ? cell.survey.covered().then(() => opened) : opened;
}

/** Other requests have run since the decision. An approval is rechecked; any other request is submitted again. */
function performAfterWait(cell: Cell, held: Authorized<HeldChanges>, how: PerformOptions): Opened | Promise<Opened> {
  cell.ended.throwIfAborted();
  how.signal?.throwIfAborted();
  if (how.approved) {
    if (!changeFiles.unchanged(cell, held)) throw new SystemError("ESTALE");
    return performChanges(cell, held, how);
  }
  const owner = new Owner();
  return holding(owner, () => {
    const changes = held.all.map(({ change }) => {
      const again = lookedUpAgain(cell, change, owner);
      // The right to make such a change comes from an open file, and must not pass to another one.
      if ("whileWriting" in change && !sameObject(change.file.status, again.file.status))
        throw new SystemError("ESTALE");
      return again;
    });
    return submit(cell, changeFiles, changes, how.signal);
  });
}

/** The same change, on the files that have its paths now. */
export function lookedUpAgain<Kind extends Change>(cell: Cell, change: Kind, owner: Owner): Kind {
  const again = (file: HeldFile): HeldFile => {
    if (file.object && !file.parent) return file;
    const found = owner.own(lookUp(cell.view, file.path)) ?? new HeldFile(file.path, file.root);
    found.reachedAs = file.reachedAs;
    return found;
  };
  return { ...change, file: again(change.file), ...("from" in change && { from: again(change.from) }) };
}
