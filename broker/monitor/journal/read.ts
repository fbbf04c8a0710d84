// Reads and parses a journal's entries.
import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { Status } from "../../../native/binding/status.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Entry, Header } from "./entries.js";
import type { Tree } from "./tree.js";

const HEADER_CHUNK_BYTES = 4096;

export interface Entries {
  readonly all: readonly { readonly entry: Entry; readonly offset: number }[];
  /** The offset at which the last entry ends. */
  readonly bytes: number;
  /** If the last step did not take place: the number of the hard link that was made for it, which must be removed. */
  readonly strayLink?: number;
}

export type StatusAt = (path: RawPath) => Status | undefined;

/** `text` is the content of `file` from `offset` on, decoded as Latin-1. */
export function parseEntries(text: string, file: string, offset = 0): Entries {
  const all = [];
  for (const line of withoutReservedRoom(text).split("\n").slice(0, -1)) {
    all.push({ entry: parseLine(line, `${file}:${all.length + 1}`), offset });
    offset += line.length + 1;
  }
  return { all, bytes: offset };
}

/** A writer that is live, or was killed, has NULs after its entries, and among them part of one entry at most. */
function withoutReservedRoom(text: string): string {
  const end = text.indexOf("\0");
  if (end < 0) return text;
  // More than that is a hole, as after a power failure. It is left in, and so reported as damage.
  return /\n[^]*\n/.test(text.slice(end)) ? text : text.slice(0, end);
}

/** The entries of a journal that may still be written. */
export function readEntries(file: string): Entries {
  const bytes = readFileSync(file);
  const end = bytes.indexOf(0);
  // A live writer can overtake the read, which then seems to have a hole.
  const wasOvertaken = end >= 0 && bytes.includes("\n", end) && readFileSync(file)[end] !== 0;
  return parseEntries(bytes.toString("latin1", 0, wasOvertaken ? end : undefined), file);
}

/**
 * Drops the last step if it was recorded but not performed, as happens when the writer is killed in between. The file
 * system shows which it was. No earlier step can be in doubt.
 */
export function withoutUnperformedStep(entries: Entries, statusAt: StatusAt): Entries {
  const last = entries.all.at(-1);
  if (last?.entry[0] !== "step") return entries;
  const [, inode, step, notes] = last.entry;
  const happened = unless(["EACCES"], () => (statusAt(step[1])?.inode.toString() ?? null) !== inode) ?? true;
  return happened ? entries : { all: entries.all.slice(0, -1), bytes: last.offset, strayLink: notes?.kept };
}

export function applyEntry(tree: Tree, entry: Entry, offset: number): void {
  if (entry[0] === "step") tree.apply(entry[2], offset, entry[3]);
  else if (entry[0] === "found" || entry[0] === "touched" || entry[0] === "kept" || entry[0] === "lost")
    tree.note(entry);
}

/** Undefined if the folder holds no journal, or one whose first line cannot be read. */
export function readHeader(folder: string): Header | undefined {
  const file = unless(["ENOENT", "ENOTDIR"], () => openSync(`${folder}/entries`, "r"));
  if (file === undefined) return undefined;
  try {
    const chunk = Buffer.alloc(HEADER_CHUNK_BYTES);
    let text = "";
    for (let length; (length = readSync(file, chunk)) > 0;) {
      text += chunk.toString("latin1", 0, length);
      if (chunk.subarray(0, length).includes("\n")) break;
    }
    const entry = parseLine(text.split("\n", 1)[0] ?? "", folder);
    return entry[0] === "begin" ? entry[1] : undefined;
  } catch (error) {
    if (error instanceof CellwardError) return undefined;
    throw error;
  } finally {
    closeSync(file);
  }
}

function parseLine(line: string, where: string): Entry {
  try {
    const entry: unknown = JSON.parse(line);
    if (!Array.isArray(entry)) throw new SyntaxError("not a list");
    return entry as unknown as Entry;
  } catch (cause) {
    throw new CellwardError("invalid", `the journal is damaged at ${where}`, { cause });
  }
}
