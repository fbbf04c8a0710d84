// Looks at a repository as the user's own git would: through any symlink, anywhere on the host. The files may be
// hostile. Only paths and digests are made from them, and no content returns to a cell.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { unless } from "../../../native/binding/errno.js";
import {
  type DirectoryEntry,
  O,
  openTrusted,
  racyPathOf,
  readEntries,
  readStart,
} from "../../../native/binding/open.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { type Status, statusOf } from "../../../native/binding/status.js";
import { CellwardError } from "../../protocol/errors.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import { visiblePath } from "../../protocol/visible.js";

function hold(path: RawPath, flags: number = O.PATH): Descriptor | undefined {
  return unless(UNRESOLVED, () => openTrusted(path, flags));
}

export function statusAt(path: RawPath): Status | undefined {
  using held = hold(path);
  return held && statusOf(held);
}

/** Resolved by the kernel. Undefined if nothing is there. */
export function truePath(path: RawPath): RawPath | undefined {
  using held = hold(path);
  return held && racyPathOf(held);
}

export function entriesAt(path: RawPath): DirectoryEntry[] {
  using folder = hold(path, O.RDONLY | O.DIRECTORY);
  return folder ? readEntries(folder) : [];
}

/** Undefined for all but a regular file that can be read. */
export function contentAt(path: RawPath, maxBytes: number = PROGRAM_LIMITS.gitConfigBytes): Buffer | undefined {
  using held = hold(path);
  const status = held && statusOf(held);
  if (!held || status?.type !== "file") return undefined;
  if (status.size > maxBytes)
    throw new CellwardError("limit", `the git file ${visiblePath(path)} is larger than ${maxBytes >> 20} MiB`);
  return unless(["EACCES"], () => readStart(held, status.size));
}
