// Before a change destroys content, checks that the undo journal can keep a copy of it.
import { RENAME } from "../../../native/binding/change.js";
import { O } from "../../../native/binding/open.js";
import { sameObject } from "../../../native/binding/status.js";
import { builtIn } from "../../../policy/model/decision.js";
import { visiblePath } from "../../protocol/visible.js";
import type { Cell } from "../context.js";
import type { ContentAtRisk } from "../journal/keeper.js";
import type { Authorized } from "../authorized.js";
import type { Change } from "./change/change.js";
import type { Examined } from "./change/examine.js";
import type { CheckedForUndo, HeldChanges } from "./change/held-changes.js";

/** Not `fopen(path, "a+")`: programs use it to read a file and then truncate it, which the monitor does not see. */
export function isAppending(flags: number): boolean {
  return (flags & (O.ACCMODE | O.APPEND | O.TRUNC)) === (O.WRONLY | O.APPEND);
}

/** Requires approval for a change that would destroy a file's only copy. */
export function askIfNotKept(cell: Cell, examined: Examined): CheckedForUndo {
  const { change, verdict } = examined;
  const danger = verdict.decision.effect === "deny" ? undefined : dangerOf(change);
  const obstacle = danger && cell.run.journal.whyCannotKeep(danger);
  if (!obstacle) return examined;
  const decision = builtIn("ask", "undo/not-kept", `Undo could not bring this file back: ${obstacle}.`);
  return {
    ...examined,
    verdict: verdict.decision.effect === "ask" ? verdict : { path: change.file.path, decision },
    notKept: `undo could not bring back ${visiblePath(change.file.path)}: ${obstacle}`,
  };
}

/** Returns a promise if the journal needs time to copy the old content first. */
export function waitForJournal(cell: Cell, { all }: Authorized<HeldChanges>): Promise<void> | undefined {
  if (!all.some(({ change }) => change.file.root?.kind === "grant")) return undefined;
  return cell.run.journal.waitFor(all.flatMap(({ change }) => dangerOf(change) ?? []));
}

export function canBeJournaledAtOnce(cell: Cell, change: Change): boolean {
  return cell.run.journal.isReadyFor(dangerOf(change));
}

function dangerOf(change: Change): ContentAtRisk | undefined {
  const { file } = change;
  if (file.status?.type !== "file" || file.root?.kind !== "grant") return undefined;
  if (!file.hasName) return undefined;
  switch (change.kind) {
    case "open":
      return { file, from: isAppending(change.flags) ? "appending" : "overwriting" };
    case "write":
    case "truncate":
      return { file, from: "overwriting" };
    case "rename":
      if (change.flags & RENAME.EXCHANGE || sameObject(file.status, change.from.status)) return undefined;
      return { file, from: "unlinking" };
    case "remove":
    case "symlink":
      return { file, from: "unlinking" };
    default:
      return undefined;
  }
}
