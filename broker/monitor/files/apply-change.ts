// Carries out authorized changes. Where a plain system call would reach further than what was decided, as through a
// hard link or a descriptor that the cell still has, the file is replaced by a copy first.
import { checkAccess, W_OK } from "../../../native/binding/change.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { Cell } from "../context.js";
import type { Authorized } from "../authorized.js";
import type { Change } from "./change/change.js";
import { changesInPlace, type Examined } from "./change/examine.js";
import type { HeldChanges } from "./change/held-changes.js";
import { missingFolders } from "./change/touches.js";
import { fail, FileCalls } from "./file-calls.js";
import { lookUp, type HeldFile } from "./resolve.js";

/** Returns the descriptor if the first change is an `open`. */
export function applyChanges(cell: Cell, authorized: Authorized<HeldChanges>): Descriptor | undefined {
  const calls = new FileCalls(cell, authorized);
  return authorized.all.map((examined) => applyChange(cell, calls, examined))[0];
}

export function applyOrdinaryChange(cell: Cell, authorized: Authorized<{ change: Change }>): Descriptor | undefined {
  return new FileCalls(cell, authorized).apply(authorized.change);
}

function applyChange(cell: Cell, calls: FileCalls, { change, findings }: Examined): Descriptor | undefined {
  const edit = findings.find((finding) => finding.edit)?.edit;
  if (edit) {
    calls.rewriteHidden(change.file, edit.merged);
    if (change.kind === "rename") calls.apply({ kind: "remove", file: change.from, folder: false });
    return undefined;
  }
  const judged = findings.flatMap(({ touch }) => (touch?.content?.wasRead ? [touch.content] : []));

  // A descriptor or a second name that the cell keeps must not be able to rewrite what was judged or approved.
  const linksGuarded = change.kind === "link" && change.from.status?.type === "file" && findings.length > 0;
  const linked = linksGuarded ? judged.find(({ source }) => source === change.from.path) : undefined;
  for (const content of judged) {
    if (content.source === undefined || content === linked) continue;
    using file = lookUpAgain(cell, content.source);
    calls.replaceByCopy(file, file, content.bytes);
  }
  if (linksGuarded) {
    calls.replaceByCopy(change.file, change.from, linked?.bytes);
    return undefined;
  }

  const isStale = prepare(cell, calls, change) || (change.kind === "rename" && judged.length > 0);
  using file = isStale ? lookUpAgain(cell, change.file.path) : undefined;
  using from = file && change.kind === "rename" ? lookUpAgain(cell, change.from.path) : undefined;
  if (file?.object && change.kind === "write" && !change.file.object) fail("EEXIST");
  return calls.apply(file ? { ...change, file, ...(from && { from }) } : change, judged.length > 0);
}

/** Takes the steps that have to come before the change itself. Returns true if the held file is then out of date. */
function prepare(cell: Cell, calls: FileCalls, change: Change): boolean {
  const { file } = change;
  if (change.kind === "write" && !file.parent && !file.object) {
    for (const path of missingFolders(cell, file)) {
      using folder = lookUpAgain(cell, path);
      calls.apply({ kind: "mkdir", file: folder, mode: 0o777, umask: change.umask });
    }
    return true;
  }
  if (change.kind === "symlink" && file.status) {
    calls.apply({ kind: "remove", file, folder: file.status.type === "directory" });
    return true;
  }
  if (!file.object || !file.status || !file.parent || file.root?.kind !== "grant" || !changesInPlace(change))
    return false;
  if (!cell.survey.hardLinks.hasUnknownNames(file.status)) return false;
  // The inode has hard links outside the workspace, as in pnpm's store, so the change goes to a private copy.
  if (!("whileWriting" in change)) checkAccess(file.object, W_OK);
  calls.replaceByCopy(file, file);
  return true;
}

/** Safe because it follows no symlink, and no other request has run since the decision. */
function lookUpAgain(cell: Cell, path: RawPath): HeldFile {
  return lookUp(cell.view, path) ?? fail("ENOENT");
}
