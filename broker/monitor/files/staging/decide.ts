// Takes staged entries through the pipeline. All that need a person go into one question, as far as they fit.
import { timesAt } from "../../../../native/binding/change.js";
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { O, readEntries, reopen } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { Cell } from "../../context.js";
import { submit } from "../../pipeline.js";
import { changeFiles } from "../change-files.js";
import type { Change } from "../change/change.js";
import { groupsThatFit } from "../change/diffs.js";
import { examine, type Examined } from "../change/examine.js";
import { detailOf } from "../change/question.js";
import { readHeldFile } from "../read-held.js";
import { resolveFile, type HeldFile } from "../resolve.js";
import type { Entry } from "./entry.js";
import type { StagedContent } from "./staged-file.js";

/** An entry, and the copy of its file on which it is decided. */
export interface Snapshot {
  readonly entry: Entry;
  /** Absent for a removal. */
  readonly now: StagedContent | undefined;
}

/** Returns why each entry that did not land failed. */
export async function decideEntries(
  cell: Cell,
  snapshots: readonly Snapshot[],
  signal: AbortSignal | undefined,
): Promise<Map<Entry, unknown>> {
  const failures = new Map<Entry, unknown>();
  const attempt = async (some: readonly Snapshot[], step: (owner: Owner) => unknown): Promise<void> => {
    using owner = new Owner();
    try {
      await withoutCapabilities(() => step(owner));
    } catch (error) {
      for (const { entry } of some) failures.set(entry, error);
    }
  };
  // The files are looked up anew for each request, since a person may have taken long over the one before.
  const request = (some: readonly Snapshot[]): Promise<void> =>
    attempt(some, (owner) => {
      const changes = some.flatMap((snapshot) => changeOf(cell, snapshot, owner) ?? []);
      return changes.length > 0 && submit(cell, changeFiles, changes, signal);
    });

  const folders = snapshots.filter(({ entry }) => entry.isFolder);
  const files = snapshots.filter(({ entry }) => !entry.isFolder);
  for (const group of files.length > 1 ? await groupsOf(cell, files) : [files]) await request(group);
  for (const folder of folders.sort((a, b) => b.entry.path.length - a.entry.path.length)) await request([folder]);
  return failures;
}

/** What a rule settles goes by itself, so that a refusal of the rest does not take it along. */
async function groupsOf(cell: Cell, snapshots: readonly Snapshot[]): Promise<Snapshot[][]> {
  await cell.run.ownVersions.read(snapshots.map(({ entry }) => entry.path));
  return withoutCapabilities(() => {
    using owner = new Owner();
    const asked = new Map<Snapshot, Examined>();
    for (const snapshot of snapshots) {
      const examined = tryExamine(cell, snapshot, owner);
      if (examined?.verdict.decision.effect === "ask") asked.set(snapshot, examined);
    }
    const fits = (group: readonly Snapshot[]): boolean =>
      detailOf(group.flatMap((snapshot) => asked.get(snapshot) ?? [])) !== undefined;
    const settled = snapshots.filter((snapshot) => !asked.has(snapshot)).map((snapshot) => [snapshot]);
    // With nobody to ask, each file gets its own answer: an added rule may cover some of them.
    const questions = cell.run.approvals.canAsk()
      ? groupsThatFit([...asked.keys()], fits)
      : [...asked.keys()].map((snapshot) => [snapshot]);
    return [...settled, ...questions];
  });
}

/** An error comes again when the entry is submitted by itself, and is reported then. */
function tryExamine(cell: Cell, snapshot: Snapshot, owner: Owner): Examined | undefined {
  try {
    const change = changeOf(cell, snapshot, owner);
    return change && examine(cell, change);
  } catch {
    return undefined;
  }
}

/** Undefined if there is nothing to do. */
function changeOf(cell: Cell, { entry, now }: Snapshot, owner: Owner): Change | undefined {
  const file = owner.own(resolveFile(cell.view, entry.path, { follow: false }));
  if (!now) {
    const { object, status } = file;
    const isFolder = status?.type === "directory";
    if (!object || isFolder !== entry.isFolder || (isFolder && !isEmpty(object))) return undefined;
    return { kind: "remove", file, folder: isFolder };
  }
  if ("target" in now) return { kind: "symlink", file, target: now.target, recreate: true };
  const { mode, modifiedNs } = now;
  const content = entry.appends ? withOthersAppends(cell, file, entry, now.content) : now.content;
  const recreate = entry.replaces || mode !== ((file.status?.mode ?? mode) & 0o777);
  const earlier = entry.earlier.filter((version) => !version.equals(content));
  return { kind: "write", file, content, mode, umask: 0, recreate, times: timesAt(modifiedNs), earlier };
}

/** Somebody else may have appended to the host's file meanwhile. */
function withOthersAppends(cell: Cell, file: HeldFile, { base }: Entry, written: Buffer): Buffer {
  if (!base || "target" in base || file.status?.type !== "file") return written;
  if (!written.subarray(0, base.content.length).equals(base.content)) return written;
  // No read waits for a person, so it is synchronous.
  const current = submit(cell, readHeldFile, { file }) as Buffer;
  return Buffer.concat([current, written.subarray(base.content.length)]);
}

export function namesIn(folder: Descriptor): RawPath[] {
  using listing = reopen(folder, O.RDONLY | O.DIRECTORY);
  return readEntries(listing).map(({ name }) => name);
}

function isEmpty(folder: Descriptor): boolean {
  return namesIn(folder).length === 0;
}
