// Writes a file outside the grants. The person sees the diff, and the journal keeps what was there.
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { SystemError, unless } from "../../../../native/binding/errno.js";
import { sha256 } from "../../../protocol/digest.js";
import { CellwardError, messageOf } from "../../../protocol/errors.js";
import { visible, visiblePath } from "../../../protocol/visible.js";
import type { Authorized } from "../../authorized.js";
import type { Cell } from "../../context.js";
import type { Operation, PerformOptions } from "../../operation.js";
import { applyChanges } from "../apply-change.js";
import type { Change } from "../change/change.js";
import { Diffs } from "../change/diffs.js";
import type { HeldChanges } from "../change/held-changes.js";
import { missingFolders } from "../change/touches.js";
import { contentOf } from "../content.js";
import type { HeldFile } from "../resolve.js";
import { askIfNotKept, waitForJournal } from "../undo-check.js";
import { holdOutside, hostView } from "./offer.js";
import { describeFile, OUTSIDE, stateOf, type Offered } from "./question.js";

type Verb = "write" | "edit";

interface HeldWrite extends Offered, HeldChanges {
  readonly verb: Verb;
  readonly content: Uint8Array;
  readonly before: Buffer | undefined;
  /** Why it cannot be done. That tells of the file, so the cell hears it only after an approval. */
  readonly failure: Error | undefined;
  /** Set when a person is asked. */
  isTooLong?: boolean;
}

const TOO_LONG = "the change is too long for a person to be shown; make it in smaller steps, or grant the folder";

const onHost = (cell: Cell): Cell => ({ ...cell, view: hostView(cell) });

export function writingOutside(
  verb: Verb,
  contentFor: (file: HeldFile) => Uint8Array,
): Operation<Offered, HeldWrite, void> {
  return {
    resolve(cell, offered) {
      const { file } = offered;
      const attempt = tryContent(file, contentFor);
      const change: Change = { kind: "write", file, content: attempt.content, mode: 0o666, umask: cell.run.umask };
      const examined = askIfNotKept(cell, { change, verdict: { path: file.path, decision: OUTSIDE }, findings: [] });
      return { ...offered, ...attempt, verb, all: [examined], worst: examined };
    },
    decide: () => OUTSIDE,
    describe: (_cell, { file }) => describeFile(verb, file),
    // A rule does not stand in for the yes to losing a file's only copy.
    targets: (_cell, { targets, all }) => (all.some(({ notKept }) => notKept) ? undefined : targets),
    openings: (_cell, { targets }) => targets,
    question: (cell, held) => ({
      binding: `${stateOf(held.file)} ${sha256(held.content)}`,
      detail: detailOf(cell, held).join("\n"),
    }),
    unchanged,
    perform,
  };
}

function tryContent(
  file: HeldFile,
  contentFor: (file: HeldFile) => Uint8Array,
): Pick<HeldWrite, "content" | "before" | "failure"> {
  try {
    return { before: file.object && contentOf(file), content: contentFor(file), failure: undefined };
  } catch (error) {
    const failure = error instanceof Error ? error : new Error(messageOf(error));
    return { before: undefined, content: new Uint8Array(), failure };
  }
}

function detailOf(cell: Cell, held: HeldWrite): string[] {
  const { file, before, content, failure, execution, asking, all } = held;
  const diff = failure ? undefined : new Diffs().of(visiblePath(file.path), before, content);
  held.isTooLong = !failure && diff === undefined;
  if (diff === undefined) {
    const cause = failure ? visible(messageOf(failure)) : TOO_LONG;
    return [`this writes nothing, and approving only tells the cell why: ${cause}`];
  }
  return [
    diff,
    ...missingFolders(onHost(cell), file).map((folder) => `this also makes the folder ${visiblePath(folder)}`),
    ...new Set(asking.map(({ rule }) => visible(`${rule.name} asks too. ${rule.reason}`))),
    ...all.flatMap(({ notKept }) => notKept ?? []),
    ...(execution ? [`THE HOST WOULD EXECUTE THIS FILE: ${visible(execution)}`] : []),
  ];
}

function unchanged(cell: Cell, { name, file }: HeldWrite): boolean {
  using now = unless(["EACCES"], () => holdOutside(cell, name)?.file);
  return now !== undefined && stateOf(now) === stateOf(file);
}

function perform(cell: Cell, held: Authorized<HeldWrite>, how: PerformOptions): void | Promise<void> {
  if (held.failure) throw held.failure;
  if (held.isTooLong && !how.byAddedRule) throw new CellwardError("limit", TOO_LONG);
  const waiting = waitForJournal(cell, held);
  if (waiting) return waiting.then(() => withoutCapabilities(() => performAfterWait(cell, held, how)));
  const { run } = cell;
  run.meter?.wrote(held.content.length);
  run.journal.beginCommand(`${held.verb}_file ${visiblePath(held.file.path)}`);
  if (held.all.some(({ notKept }) => notKept)) run.journal.allowLoss(held.file);
  applyChanges(onHost(cell), held);
  return undefined;
}

function performAfterWait(cell: Cell, held: Authorized<HeldWrite>, how: PerformOptions): void | Promise<void> {
  cell.ended.throwIfAborted();
  how.signal?.throwIfAborted();
  if (!unchanged(cell, held)) throw new SystemError("ESTALE");
  return perform(cell, held, how);
}
