// Tells the branches that the user had from those that the run made. The journal cannot: git replaces a ref's file at
// each commit, and at each `git gc`.
import { joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import type { Run } from "../context.js";
import { hashesIn, packedRefTexts } from "./guard/watch/refs.js";
import { contentAt, entriesAt, statusAt } from "./host-files.js";
import { PACKED_REFS, possibleStatePlaces } from "./state-files.js";

const BRANCHES = "refs/heads";
const LOOSE_REF_BYTES = 256;

export interface Branches {
  has(name: string): boolean;
  /** The commit of each branch, by the full name of its ref. */
  readonly tips: ReadonlyMap<string, string>;
}

/** With too many refs to list, each name counts as the user's, and no commit does. */
const TOO_MANY: Branches = { has: () => true, tips: new Map() };

const listedByRun = new WeakMap<Run, Map<RawPath, Branches>>();

/** Call before a change to `path`, so that the branches are listed before the run has changed any. */
export function rememberBranches(run: Run, path: RawPath): void {
  for (const { commonDir, name } of possibleStatePlaces(path))
    if (name === PACKED_REFS || name.startsWith(BRANCHES)) usersBranches(run, commonDir);
}

export function usersBranches(run: Run, commonDir: RawPath): Branches {
  const listed = listedByRun.get(run) ?? new Map<RawPath, Branches>();
  listedByRun.set(run, listed);
  let branches = listed.get(commonDir);
  if (!branches) {
    branches = listBranches(commonDir);
    listed.set(commonDir, branches);
  }
  return branches;
}

function listBranches(commonDir: RawPath): Branches {
  const packedFile = joinPath(commonDir, PACKED_REFS);
  if ((statusAt(packedFile)?.size ?? 0) > PROGRAM_LIMITS.gitIndexBytes) return TOO_MANY;
  const packed = packedRefTexts(contentAt(packedFile, PROGRAM_LIMITS.gitIndexBytes)?.toString("latin1"));
  const refs = new Map([...packed].filter(([ref]) => ref.startsWith(`${BRANCHES}/`)));
  const folders = [BRANCHES];
  for (const folder of folders) {
    for (const { name, type } of entriesAt(joinPath(commonDir, folder))) {
      const ref = `${folder}/${name}`;
      if (type === "directory") folders.push(ref);
      else refs.set(ref, type === "file" ? looseText(joinPath(commonDir, ref)) : "");
    }
    if (folders.length + refs.size > PROGRAM_LIMITS.gitRefFiles) return TOO_MANY;
  }
  // Git takes no file that ends in `.lock` for a ref, so the guard does not note what a cell writes there.
  const tips = [...refs].flatMap(([ref, text]) =>
    /\.lock(?:\/|$)/.test(ref) ? [] : hashesIn(ref, text).map((hash) => [ref, hash] as const),
  );
  return { has: (name) => refs.has(`${BRANCHES}/${name}`), tips: new Map(tips) };
}

function looseText(file: RawPath): string {
  return (statusAt(file)?.size ?? 0) > LOOSE_REF_BYTES ? "" : (contentAt(file)?.toString("latin1") ?? "");
}
