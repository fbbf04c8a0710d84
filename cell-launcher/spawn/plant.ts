// Puts things into a cell's private places. An earlier cell may have left anything there, and a sibling may be changing
// it now. So each step acts on a held folder and one name, and no symlink is followed.
import { writeFileSync } from "node:fs";
import { TOOL_SETTINGS_LIMITS } from "../../broker/protocol/limits.js";
import { makeDirectory, makeSymlink, remove, rename, setMode, type Slot } from "../../native/binding/change.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { unless } from "../../native/binding/errno.js";
import { O, openBeneath, readLink, readStart, tryOpenBeneath } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { baseName, beneath, components, parentPath, type RawPath } from "../../native/binding/raw-path.js";
import { statusOf, type FileType } from "../../native/binding/status.js";
import type { GeneratedFile, Link } from "../plan/spec.js";
import { PRIVATE_PLACES } from "../plan/spec.js";

const unique = (name: RawPath, why: string): RawPath =>
  `${name.slice(0, 200)}.${why}-${Math.random().toString(36).slice(2)}` as RawPath;
const hold = ({ parent, name }: Slot): Descriptor | undefined =>
  unless(["ENOENT"], () => openBeneath(parent, name, O.PATH | O.NOFOLLOW));

function typeAt(slot: Slot): FileType | undefined {
  using found = hold(slot);
  return found && statusOf(found).type;
}

/** Clears the name, and loses no data that a cell had put there. */
function displace(slot: Slot, found: FileType): void {
  unless(["ENOENT"], () =>
    found === "symlink" ? remove(slot, false) : rename(slot, { ...slot, name: unique(slot.name, "displaced") }),
  );
}

function ensure(slot: Slot, type: "directory" | "file"): void {
  const found = typeAt(slot);
  if (found === type) return;
  if (found) displace(slot, found);
  unless(["EEXIST"], () => {
    if (type === "directory") makeDirectory(slot, 0o700);
    else openBeneath(slot.parent, slot.name, O.WRONLY | O.CREAT | O.EXCL, 0o600)[Symbol.dispose]();
  });
}

/** A cell may have removed the owner's permissions from a folder. */
export function restoreAccess(folder: Descriptor): void {
  if ((statusOf(folder).mode & 0o700) !== 0o700) setMode(folder, 0o700);
}

function holdFolder(root: Descriptor, path: RawPath, owner: Owner): Descriptor {
  if (PRIVATE_PLACES.includes(path)) return owner.own(openBeneath(root, components(path).join("/"), O.PATH));
  const slot = slotFor(root, path, owner);
  ensure(slot, "directory");
  const folder = owner.own(openBeneath(slot.parent, slot.name, O.PATH | O.DIRECTORY));
  restoreAccess(folder);
  return folder;
}

function slotFor(root: Descriptor, path: RawPath, owner: Owner): Slot {
  return { parent: holdFolder(root, parentPath(path), owner), name: baseName(path) };
}

export function plantMountPoint(root: Descriptor, at: RawPath, type: "directory" | "file"): void {
  using owner = new Owner();
  ensure(slotFor(root, at, owner), type);
}

export function removeStaleLink(root: Descriptor, { at, target }: Link): void {
  const found = tryOpenBeneath(root, at.slice(1), O.PATH | O.NOFOLLOW);
  using link = typeof found === "number" ? undefined : found;
  if (!link || statusOf(link).type !== "symlink" || !beneath(target, readLink(link))) return;
  using owner = new Owner();
  unless(["ENOENT", "EISDIR"], () => remove(slotFor(root, at, owner), false));
}

/** Renamed into place, so that a sibling cell never finds the name missing. */
export function plant(root: Descriptor, entry: Link | GeneratedFile): void {
  using owner = new Owner();
  const slot = slotFor(root, entry.at, owner);
  const found = owner.own(hold(slot));
  const type = found && statusOf(found).type;
  if (found && type === "symlink" && "target" in entry && readLink(found) === entry.target) return;
  // An empty file stays: a sibling may have a socket mounted on it.
  if (found && type === "file" && "content" in entry && entry.content.length + statusOf(found).size === 0) return;
  if (type === "directory" || (type === "file" && "target" in entry)) displace(slot, type);
  const fresh = { ...slot, name: unique(slot.name, "new") };
  if ("target" in entry) makeSymlink(fresh, entry.target);
  else {
    using file = openBeneath(fresh.parent, fresh.name, O.WRONLY | O.CREAT | O.EXCL, entry.executable ? 0o700 : 0o600);
    writeFileSync(file.fd, entry.content);
  }
  rename(fresh, slot);
}

/** Anything there but a small file that can be read is moved aside. */
export function plantPreamble(root: Descriptor, { at, content }: GeneratedFile): void {
  using owner = new Owner();
  const slot = slotFor(root, at, owner);
  const found = owner.own(hold(slot));
  const status = found && statusOf(found);
  const isSmallFile = found && status?.type === "file" && status.size <= TOOL_SETTINGS_LIMITS.fileBytes;
  const own = isSmallFile ? unless(["EACCES"], () => readStart(found, status.size)) : undefined;
  const preamble = Buffer.from(content);
  if (own?.subarray(0, preamble.length).equals(preamble)) return;
  if (status && !own) displace(slot, status.type);
  plant(root, { at, content: Buffer.concat([preamble, own ?? Buffer.alloc(0)]) });
}
