// A change to a protected file needs no question if it brings nothing new: the bytes are there already, or one of the
// user's own branches has them. This only ever turns "ask" into "allow", and only for the file that the change names.
import { RENAME } from "../../../../native/binding/change.js";
import { readLink } from "../../../../native/binding/open.js";
import { pathBytes, type RawPath } from "../../../../native/binding/raw-path.js";
import type { Status } from "../../../../native/binding/status.js";
import { builtIn, type Decision, type RuleRef } from "../../../../policy/model/decision.js";
import { LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import type { Version } from "../../git/own-branches/versions.js";
import { contentOf } from "../content.js";
import type { HeldFile } from "../resolve.js";
import { MODE, type Change } from "./change.js";
import type { Touch } from "./touch.js";
import { unless } from "../../../../native/binding/errno.js";

const SAME_BYTES = builtIn("allow", "files/same-bytes", "The file has this content already.");
export const OWN_BRANCH = builtIn("allow", "git/own-branch", "One of your own branches has the file like this.");
const PLACEHOLDER = builtIn("allow", "files/placeholder", "It has no content, and nothing can open it.");

interface DecidedPath {
  readonly path: RawPath;
  readonly decision: Decision;
  readonly touch?: Touch;
}

/** `arrival` is the change's own touch of its file, if something arrives there. The file is not hidden. */
export function allowKnownContent<One extends DecidedPath>(
  cell: Cell,
  change: Change,
  arrival: Touch | undefined,
  findings: One[],
): One[] {
  const asks = findings.some(({ decision }) => decision.effect === "ask");
  const known = asks && knownContentDecision(cell, change, arrival);
  if (!known) return findings;
  const isCovered = ({ path, touch }: DecidedPath): boolean => {
    if (path === change.file.path) return touch === arrival || touch?.how !== "arrive";
    // A write lists the file's other hard links, which have the same bytes too.
    return known === SAME_BYTES && change.kind === "write" && touch?.content === arrival?.content;
  };
  return findings.map((one) => (one.decision.effect === "ask" && isCovered(one) ? { ...one, decision: known } : one));
}

function knownContentDecision(cell: Cell, change: Change, arrival: Touch | undefined): Decision | undefined {
  const { file } = change;
  if (change.kind === "reserve" || change.kind === "release") return PLACEHOLDER;
  if ("whileWriting" in change) return changesNothing(change) ? SAME_BYTES : undefined;
  if (!hasKnownResult(change)) return undefined;
  const isForPeople = rulesOnlyForPeople(cell, file.path).length > 0;
  const { ownVersions } = cell.run;
  if (isOfEmptyFolder(change)) return !isForPeople && ownVersions.hasFolder(file.path) ? OWN_BRANCH : undefined;
  const [now, next] = [versionAt(file), arrival && versionOf(change, arrival)];
  if (arrival && !next) return undefined;
  if (now && next && isSame(now, next)) return SAME_BYTES;
  if (isForPeople) return undefined;
  if (!next) return now && ownVersions.mayRemove(file.path, now) ? OWN_BRANCH : undefined;
  return isUsable(next.mode) && ownVersions.has(file.path, next, now) ? OWN_BRANCH : undefined;
}

/** Whether the user's branches could settle this change. */
export function hasKnownResult(change: Change): boolean {
  const isSmallFile = ({ status }: HeldFile): boolean =>
    status?.type === "symlink" || (status?.type === "file" && status.size <= LIMITS.wholeFileBytes);
  if (isOfEmptyFolder(change)) return true;
  if (change.kind === "rename") return !(change.flags & RENAME.EXCHANGE) && isSmallFile(change.from);
  return change.kind === "write" || change.kind === "symlink" || (change.kind === "remove" && isSmallFile(change.file));
}

function isOfEmptyFolder(change: Change): boolean {
  return change.kind === "mkdir" || (change.kind === "remove" && change.folder);
}

/**
 * The rules on this path for which a person has to see each change: the admin's, and those that guard Cellward's own
 * policy and code. Neither a branch nor an added rule stands in for them.
 */
export function rulesOnlyForPeople(cell: Cell, path: RawPath): RuleRef[] {
  return cell.survey.aliases.namesOf(path).flatMap((name) => {
    const { rule, beaten = [] } = cell.policy.files.at(name).write;
    return [rule, ...beaten].filter(
      ({ layer, name }) =>
        (layer === "admin" && name.includes("files.ask")) || /^(?:cellward\/|host-executed\/policy$)/.test(name),
    );
  });
}

export function versionAt(file: HeldFile): Version | undefined {
  const { object, status } = file;
  if (object && status?.type === "symlink") return { content: pathBytes(readLink(object)) };
  if (status?.type !== "file" || status.size > LIMITS.wholeFileBytes) return undefined;
  return unless(["EACCES"], () => ({ content: contentOf(file), mode: status.mode }));
}

export function versionOf(change: Change, { target, content, mode }: Touch): Version | undefined {
  if (target !== undefined) return { content: pathBytes(target) };
  const keepsMode = change.kind === "write" && !change.recreate && change.file.status;
  return content && { content: content.bytes, mode: (keepsMode ? change.file.status?.mode : mode?.()) ?? 0 };
}

function isSame(now: Version, next: Version): boolean {
  if (Buffer.compare(now.content, next.content) !== 0) return false;
  return now.mode === undefined || next.mode === undefined ? now.mode === next.mode : isAlike(now.mode, next.mode);
}

/** A mode can switch a hook on or off, or open the file to other users. */
function isAlike(now: number, next: number): boolean {
  return ((now ^ next) & (MODE.OWNER_READ | MODE.OWNER_EXECUTE)) === 0 && !(next & ~now & 0o077);
}

function isUsable(mode: number | undefined): boolean {
  return mode === undefined || (mode & (MODE.OWNER_READ | MODE.OTHERS_WRITE)) === MODE.OWNER_READ;
}

function changesNothing(change: Extract<Change, { whileWriting: boolean }>): boolean {
  const status: Status | undefined = change.file.status;
  if (change.kind === "chmod") return status !== undefined && (status.mode & 0o7777) === (change.mode & 0o7777);
  if (change.kind === "setxattr")
    return change.name === "system.posix_acl_access" && status !== undefined && aclOf(status.mode).equals(change.value);
  return change.kind === "times";
}

/** The access list that says no more than a mode does. Editors set it on each file that they save. */
function aclOf(mode: number): Buffer {
  const [VERSION, OWNER, GROUP, OTHERS] = [2, 0x01, 0x04, 0x20];
  const entry = (tag: number, shift: number): number[] => [tag, 0, (mode >> shift) & 7, 0, 0xff, 0xff, 0xff, 0xff];
  return Buffer.of(VERSION, 0, 0, 0, ...entry(OWNER, 6), ...entry(GROUP, 3), ...entry(OTHERS, 0));
}
