// Reads the values of a repository's refs, HEADs and indexes as git would, whichever file holds each one. The journal
// records how a run changed each value, so that undo can tell whether somebody else has changed it too.
//
// A value is a hash, `ref: NAME`, or the digest of an index. It is null if the ref or file does not exist.
import { unless } from "../../../native/binding/errno.js";
import { readContent } from "../../../native/binding/open.js";
import { joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import { identityOf, type Status } from "../../../native/binding/status.js";
import { stagedDigest } from "../../../policy/git/index-file.js";
import { hashBytesIn } from "../../../policy/git/object-format.js";
import { isValidRefName, parsePackedRefs } from "../../../policy/git/packed-refs.js";
import { sha256 } from "../../protocol/digest.js";
import { CellwardError } from "../../protocol/errors.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { lookUp } from "../files/resolve.js";
import { isDotGit } from "./places.js";
import { PACKED_REFS } from "./state-files.js";
import type { View } from "../files/view.js";
import type { GitMove, Step } from "../journal/entries.js";

/** The value of a file that is not valid, or that is about to be written in place. */
export const UNKNOWN = "?";
/** In a repository that uses the reftable format, this file changes whenever any ref does. */
export const REFTABLES = "reftable/tables.list";
export const GIT_OBJECT = /\/objects\/(?:[0-9a-f]{2}\/[0-9a-f]{38,62}|pack\/pack-[0-9a-f]+\.[a-z]+)$/;
export const HASH = /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/;

const STATE = String.raw`refs/.+(?<!\.lock)|(?:worktrees/[^/]+/)?(?:HEAD|index)|packed-refs|reftable/tables\.list`;
const IS_STATE = new RegExp(`^(?:${STATE})$`, "s");
const BEFORE_STATE = new RegExp(`/(?=(?:${STATE})$)`, "gs");
const ENDS_IN_STATE = new RegExp(`/(?:${STATE})$`, "s");
const REF_TEXT = /^([0-9a-f]{40}|[0-9a-f]{64}|ref: refs\/[!-~\x80-\xff]+)\s*$/;
const REF_BYTES = 1 << 10;

type Content = Buffer | null | typeof UNKNOWN;
export type Value = string | null;

/** `name` is relative to the git directory. */
export function isStateFile(name: string): boolean {
  return IS_STATE.test(name);
}

export function isIndex(name: string): boolean {
  return /^(?:worktrees\/[^/]+\/)?index$/.test(name);
}

/** The ref that a symbolic one points to. */
export function targetOf(value: Value | undefined): string | undefined {
  return value?.startsWith("ref: ") ? value.slice("ref: ".length) : undefined;
}

export class GitState {
  #packed: { readonly version: string; readonly refs: ReadonlyMap<string, string> } | undefined;

  /** Files are looked up in `view`, without following any symlink. */
  constructor(private readonly view: () => View) {}

  /** The git directory to which a ref, a HEAD or an index belongs, and its name there. */
  placeOf(path: RawPath): { gitDir: RawPath; name: string } | undefined {
    if (!ENDS_IN_STATE.test(path)) return undefined;
    const hasShape = (folder: RawPath): boolean =>
      ["objects", "refs"].every((part) => this.#status(joinPath(folder, part))?.type === "directory");
    return [...path.matchAll(BEFORE_STATE)]
      .map(({ index }) => ({ gitDir: path.slice(0, index) as RawPath, name: path.slice(index + 1) }))
      .find(({ gitDir }) => gitDir !== "" && (isDotGit(gitDir) || hasShape(gitDir)));
  }

  /** The values that `step` will change. Call before the step is performed. */
  movesOf(step: Step): GitMove[] | undefined {
    if (step[0] !== "rename" && !ENDS_IN_STATE.test(step[1])) return undefined;
    const moves = contentSourcesOf(step).flatMap(([path, source]) => {
      const place = this.placeOf(path);
      if (!place) return [];
      const { gitDir, name } = place;
      const content = source ? this.read(source, limitFor(name)) : source === null ? null : UNKNOWN;
      return name === PACKED_REFS ? this.#packedMoves(gitDir, content) : this.#movesOfFile(gitDir, name, content);
    });
    return moves.length > 0 ? moves : undefined;
  }

  valueOf(gitDir: RawPath, name: string): Value {
    return this.valueWith(gitDir, name, this.read(joinPath(gitDir, name), limitFor(name)));
  }

  /** The value that `name` has if its own file holds `content`. */
  valueWith(gitDir: RawPath, name: string, content: Content): Value {
    if (content === UNKNOWN) return UNKNOWN;
    if (content === null) {
      if (!name.startsWith("refs/")) return null;
      const packed = this.packedRefs(gitDir);
      return packed ? (packed.get(name) ?? null) : UNKNOWN;
    }
    if (name === REFTABLES) return sha256(content);
    if (isIndex(name)) return stagedDigest(content, this.hashBytes(gitDir)) ?? UNKNOWN;
    return REF_TEXT.exec(content.toString("latin1"))?.[1] ?? UNKNOWN;
  }

  /** The commit that a work tree has checked out. `prefix` is empty, or `worktrees/NAME/`. */
  checkedOut(gitDir: RawPath, prefix: string): Value {
    const head = this.valueOf(gitDir, `${prefix}HEAD`);
    const branch = targetOf(head);
    return branch === undefined ? head : this.valueOf(gitDir, branch);
  }

  /** Undefined if the file cannot be read. */
  packedRefs(gitDir: RawPath): ReadonlyMap<string, string> | undefined {
    const path = joinPath(gitDir, PACKED_REFS);
    const status = this.#status(path);
    const version = status ? `${identityOf(status)} ${status.changedNs} ${status.size}` : "";
    if (this.#packed?.version === version) return this.#packed.refs;
    const refs = packedValues(this.read(path));
    this.#packed = refs && { version, refs };
    return refs;
  }

  hashBytes(gitDir: RawPath): number {
    const config = this.read(joinPath(gitDir, "config"), STORE_LIMITS.textFileBytes);
    try {
      return hashBytesIn(config instanceof Buffer ? config : undefined);
    } catch (error) {
      // A config that is too large to parse must not stop an undo of other files.
      if (error instanceof CellwardError) return hashBytesIn(undefined);
      throw error;
    }
  }

  /** Null if the file is missing or is a folder, which git treats alike. UNKNOWN if it is unreadable or too large. */
  read(path: RawPath, maxBytes: number = STORE_LIMITS.journalGitFileBytes): Content {
    const content = (): { content: Content } => {
      using file = lookUp(this.view(), path);
      const { object, status } = file ?? {};
      if (!object || !status || status.type === "directory") return { content: null };
      return { content: status.type === "file" && status.size <= maxBytes ? readContent(object) : UNKNOWN };
    };
    return (unless(["EACCES", "ENAMETOOLONG", "EXDEV"], content) ?? { content: UNKNOWN }).content;
  }

  #status(path: RawPath): Status | undefined {
    using file = unless(["EACCES", "ENAMETOOLONG"], () => lookUp(this.view(), path));
    return file?.status;
  }

  #movesOfFile(gitDir: RawPath, name: string, content: Content): GitMove[] {
    const move = { gitDir, name, from: this.valueOf(gitDir, name), to: this.valueWith(gitDir, name, content) };
    // Record an index even if its value stays the same: this may be the last record of what the user had staged.
    if (isIndex(name)) return [{ ...move, on: this.checkedOut(gitDir, name.slice(0, -"index".length)) }];
    if (move.from === move.to && move.to !== UNKNOWN) return [];
    const branch = targetOf(move.to);
    return [branch === undefined ? move : { ...move, on: this.valueOf(gitDir, branch) }];
  }

  #packedMoves(gitDir: RawPath, content: Content): GitMove[] {
    const before = this.packedRefs(gitDir);
    const after = packedValues(content);
    const names = [...new Set([...(before?.keys() ?? []), ...(after?.keys() ?? [])])];
    const changed = names.filter((name) => before?.get(name) !== after?.get(name));
    if (!before || !after || changed.length > STORE_LIMITS.journalMovedRefs)
      return [{ gitDir, name: PACKED_REFS, from: UNKNOWN, to: UNKNOWN }];
    return changed
      .filter((name) => this.read(joinPath(gitDir, name), REF_BYTES) === null)
      .map((name) => ({ gitDir, name, from: before.get(name) ?? null, to: after.get(name) ?? null }));
  }
}

/**
 * Each path that a step changes, with the path that its new content comes from: null if it is removed, undefined if
 * unknown.
 */
function contentSourcesOf(step: Step): (readonly [RawPath, RawPath | null | undefined])[] {
  switch (step[0]) {
    case "create":
      return step[2] === "directory" ? [] : [[step[1], undefined]];
    case "revive":
      return step[2].type === "directory" ? [] : [[step[1], undefined]];
    case "replace":
      return [[step[1], undefined]];
    case "link":
      return [[step[1], step[2]]];
    case "remove":
      return [[step[1], null]];
    case "rename":
      return [
        [step[2], step[1]],
        [step[1], step[3] ? step[2] : null],
      ];
  }
}

function limitFor(name: string): number {
  return isIndex(name) || name === PACKED_REFS || name === REFTABLES ? STORE_LIMITS.journalGitFileBytes : REF_BYTES;
}

/** Undo makes paths from these names, so it takes only valid ones. A ref that is listed with several hashes is UNKNOWN. */
function packedValues(content: Content): Map<string, string> | undefined {
  if (content === UNKNOWN) return undefined;
  const values = new Map<string, string>();
  for (const [name, [hash = UNKNOWN, another]] of parsePackedRefs(content?.toString("latin1") ?? ""))
    if (isValidRefName(name)) values.set(name, another === undefined ? hash : UNKNOWN);
  return values;
}
