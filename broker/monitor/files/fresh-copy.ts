// Replaces a file by a new inode. Like native/binding/change.ts this is only a mechanism, which `cellward undo` uses
// too. Within the monitor, lint/authority.js lets only file-calls.ts import it.
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import {
  copyContent,
  makeLink,
  remove,
  rename,
  RENAME,
  setMode,
  setTimes,
  timesAt,
  type Slot,
} from "../../../native/binding/change.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { SystemError, unless } from "../../../native/binding/errno.js";
import { O, openBeneath, reopen } from "../../../native/binding/open.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { HeldFile } from "./resolve.js";

export function slotOf({ parent, name }: HeldFile): Slot {
  if (!parent) throw new SystemError("EBUSY");
  return { parent, name };
}

/** Puts a new inode under a name, so that no descriptor or link to the old one reaches it. */
export function installFresh(
  at: Slot,
  mode: number,
  fill: (file: Descriptor) => void,
  { mustBeNew = false } = {},
): void {
  const temporary = { parent: at.parent, name: `.cellward-${randomBytes(8).toString("hex")}` as RawPath };
  // Unnamed where the file system can, so that a crash leaves nothing half written.
  using unnamed = unless(["EOPNOTSUPP"], () => openBeneath(at.parent, ".", O.WRONLY | O.TMPFILE | O.DIRECTORY, 0o600));
  using named = unnamed ? undefined : openBeneath(at.parent, temporary.name, O.WRONLY | O.CREAT | O.EXCL, 0o600);
  try {
    for (const file of [unnamed ?? named].filter((file) => file !== undefined)) {
      fill(file);
      setMode(file, mode & 0o777);
    }
    if (unnamed) makeLink(mustBeNew ? at : temporary, unnamed);
    if (!unnamed || !mustBeNew) rename(temporary, at, mustBeNew ? RENAME.NOREPLACE : 0);
  } catch (error) {
    unless(["ENOENT"], () => remove(temporary, false));
    throw error;
  }
}

/** A copy of `original` with its mode and time, holding `content` where that is given. */
export function installCopy(at: Slot, { object, status }: HeldFile, content?: Uint8Array): void {
  if (!object || status?.type !== "file") throw new SystemError("EINVAL");
  installFresh(at, status.mode, (copy) => {
    using source = content ? undefined : reopen(object, O.RDONLY);
    if (source) copyContent(source, copy);
    else writeFileSync(copy.fd, content ?? "");
    const times = timesAt(status.modifiedNs);
    if (times) setTimes(copy, times);
  });
}
