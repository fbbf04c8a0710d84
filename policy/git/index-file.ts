// Reads the entries of git's index, versions 2 to 4 (gitformat-index).
import { createHash } from "node:crypto";
import { checksumOf, HASH_LENGTHS, objectHash } from "./hash.js";

const HEADER_BYTES = 12;
const EXTENSION_HEADER_BYTES = 8;
const STAT_BYTES = 40;
const EXTENDED = 0x4000;
const STAGE = 0x3000;
const NAME_LENGTH = 0xfff;
const PATH_MAX = 4096;
const FIELD = { mode: 24, size: 36 };

interface Entry {
  readonly name: string;
  readonly start: number;
  readonly inConflict: boolean;
}

/** Object hashes by path, without files in conflict. Undefined for anything that is not a whole index. */
export function parseGitIndex(index: Buffer, hashBytes: number): Map<string, string> | undefined {
  const entries = entriesOf(index, hashBytes)?.entries.filter(({ inConflict }) => !inConflict);
  const hashAt = (start: number): string => index.toString("hex", start + STAT_BYTES, start + STAT_BYTES + hashBytes);
  return entries && new Map(entries.map(({ name, start }) => [name, hashAt(start)]));
}

/** A file, symlink, submodule or folder, as an index or a tree lists it. */
export interface GitEntry {
  readonly name: string;
  /** Six octal digits. */
  readonly mode: string;
  readonly hash: string;
}

/** The mode of an entry that stands for a whole folder, as in a sparse index. */
export const FOLDER = "040000";

export interface IndexEntry extends GitEntry {
  /** 1, 2 and 3 are the base and the two sides of a conflict. */
  readonly stage: number;
}

/** All entries, those in conflict too. Undefined for a split index, and for one that cannot be read. */
export function listGitIndex(index: Buffer, hashBytes: number): IndexEntry[] | undefined {
  const parsed = entriesOf(index, hashBytes);
  // Git must understand every extension whose signature does not start with a capital.
  const isUnderstood = ([signature]: [string, Buffer]): boolean => /^(?:[A-Z]|sdir)/.test(signature);
  if (!parsed || !extensionsOf(index, parsed.end, hashBytes).every(isUnderstood)) return undefined;
  return describe(index, parsed.entries, hashBytes);
}

/** Those in this one file, whatever its extensions add. */
export function entriesAsStored(index: Buffer, hashBytes: number): IndexEntry[] | undefined {
  const parsed = entriesOf(index, hashBytes);
  return parsed && describe(index, parsed.entries, hashBytes);
}

/** Undefined if a name has another length than its flags say: git would list one name, and commit another. */
function describe(index: Buffer, entries: readonly Entry[], hashBytes: number): IndexEntry[] | undefined {
  const flagsOf = (start: number): number => index.readUInt16BE(start + STAT_BYTES + hashBytes);
  if (entries.some(({ name, start }) => (flagsOf(start) & NAME_LENGTH) !== Math.min(name.length, NAME_LENGTH)))
    return undefined;
  return entries.map(({ name, start }) => ({
    name,
    mode: index
      .readUInt32BE(start + FIELD.mode)
      .toString(8)
      .padStart(6, "0"),
    hash: index.toString("hex", start + STAT_BYTES, start + STAT_BYTES + hashBytes),
    stage: (flagsOf(start) & STAGE) >> 12,
  }));
}

/** With such a table, git may look for entries elsewhere than one after another. It finds the table from the end. */
export function hasOffsetTable(index: Buffer, hashBytes: number): boolean {
  const at = index.length - hashBytes - (EXTENSION_HEADER_BYTES + 4 + 20);
  return [at, at + 20 - hashBytes].some((start) => start >= 0 && index.toString("latin1", start, start + 4) === "EOIE");
}

/** The content of the last extension with this signature, which is the one that git keeps. */
export function extensionNamed(index: Buffer, wanted: string, hashBytes: number): Buffer | undefined {
  const extensions = extensionsOf(index, entriesOf(index, hashBytes)?.end ?? index.length, hashBytes);
  return extensions.findLast(([signature]) => signature === wanted)?.[1].subarray(EXTENSION_HEADER_BYTES);
}

/** The index without its optional extensions, which are caches that git builds again. */
export function withoutCaches(index: Buffer, hashBytes: number): Buffer {
  const end = entriesOf(index, hashBytes)?.end ?? index.length;
  // `REUC` is no cache: it lets the user bring a resolved conflict back.
  const kept = extensionsOf(index, end, hashBytes).filter(([signature]) => !/^(?!REUC)[A-Z]/.test(signature));
  const body = Buffer.concat([index.subarray(0, end), ...kept.map(([, bytes]) => bytes)]);
  return Buffer.concat([body, checksumOf(body, hashBytes)]);
}

/** The index with size 0 for the chosen entries, which tells git to compare contents. Undefined if it cannot be read. */
export function withoutSizes(index: Buffer, isChosen: (name: string) => boolean): Buffer | undefined {
  for (const hashBytes of HASH_LENGTHS) {
    const body = Buffer.from(index.subarray(0, -hashBytes));
    if (!index.subarray(-hashBytes).equals(checksumOf(body, hashBytes))) continue;
    for (const { name, start } of entriesOf(body, hashBytes)?.entries ?? [])
      if (isChosen(name)) body.writeUInt32BE(0, start + FIELD.size);
    return Buffer.concat([body, checksumOf(body, hashBytes)]);
  }
  return undefined;
}

/** The index without the entries that have this content, in version 3. Undefined if it has none, or is split. */
export function withoutContent(index: Buffer, content: string): Buffer | undefined {
  for (const hashBytes of HASH_LENGTHS) {
    const hash = Buffer.from(objectHash("blob", Buffer.from(content), hashBytes), "hex");
    const parsed = index.includes(hash) && listGitIndex(index, hashBytes) && entriesOf(index, hashBytes);
    if (!parsed) continue;
    const kept = parsed.entries.flatMap(({ name, start }) => {
      const flagsAt = start + STAT_BYTES + hashBytes;
      if (index.subarray(start + STAT_BYTES, flagsAt).equals(hash)) return [];
      const fixed = index.subarray(start, flagsAt + (index.readUInt16BE(flagsAt) & EXTENDED ? 4 : 2));
      return Buffer.concat([fixed, Buffer.from(name, "latin1")], (fixed.length + name.length + 8) & ~7);
    });
    const header = Buffer.from(index.subarray(0, HEADER_BYTES));
    header.writeUInt32BE(3, 4);
    header.writeUInt32BE(kept.length, 8);
    return withoutCaches(Buffer.concat([header, ...kept, index.subarray(parsed.end)]), hashBytes);
  }
  return undefined;
}

/** Of what is staged, without the file times that `git status` refreshes. Undefined for anything but a whole index. */
export function stagedDigest(index: Buffer, hashBytes: number): string | undefined {
  const entries = entriesOf(index, hashBytes)?.entries;
  if (!entries) return undefined;
  const digest = createHash("sha256");
  for (const { name, start } of entries) {
    const [mode, hashAt] = [index.readUInt32BE(start + FIELD.mode), start + STAT_BYTES];
    const stage = index.readUInt16BE(hashAt + hashBytes) & STAGE;
    digest.update(`${mode} ${index.toString("hex", hashAt, hashAt + hashBytes)} ${stage} ${name}\0`, "latin1");
  }
  return digest.digest("hex");
}

/** `end` is where the extensions start. */
function entriesOf(index: Buffer, hashBytes: number): { entries: Entry[]; end: number } | undefined {
  if (index.length < HEADER_BYTES || index.toString("latin1", 0, 4) !== "DIRC") return undefined;
  const version = index.readUInt32BE(4);
  if (version < 2 || version > 4) return undefined;

  const entries: Entry[] = [];
  let name = "";
  let start = HEADER_BYTES;
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    const flagsAt = start + STAT_BYTES + hashBytes;
    if (flagsAt + 2 > index.length) return undefined;
    const flags = index.readUInt16BE(flagsAt);
    let at = flagsAt + (flags & EXTENDED ? 4 : 2);

    // Version 4 says how much of the previous name to drop, as a variable-length number.
    let dropped = version === 4 ? -1 : name.length;
    for (let more = version === 4; more && at < index.length; at++) {
      const byte = index.readUInt8(at);
      dropped = (dropped + 1) * 128 + (byte & 0x7f);
      more = byte >= 0x80;
    }
    const end = index.indexOf(0, at);
    if (end < 0 || dropped > name.length || name.length - dropped + end - at > PATH_MAX) return undefined;
    name = name.slice(0, name.length - dropped) + index.toString("latin1", at, end);

    entries.push({ name, start, inConflict: (flags & STAGE) !== 0 });
    start = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
  }
  return { entries, end: start };
}

/** By signature, each with its header. */
function extensionsOf(index: Buffer, start: number, hashBytes: number): [signature: string, bytes: Buffer][] {
  const extensions: [string, Buffer][] = [];
  while (start + EXTENSION_HEADER_BYTES <= index.length - hashBytes) {
    const end = start + EXTENSION_HEADER_BYTES + index.readUInt32BE(start + 4);
    extensions.push([index.toString("latin1", start, start + 4), index.subarray(start, end)]);
    start = end;
  }
  return extensions;
}
