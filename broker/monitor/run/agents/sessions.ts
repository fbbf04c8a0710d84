// An agent has a home for each workspace and mode. Only transcripts pass between them, so that a session can be resumed
// in either mode. A cell may be changing these folders, so no symlink in them is followed.
import { existsSync, futimesSync, mkdirSync, readSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import path from "node:path";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { O, openBeneath, openTrusted, readEntries, reopen } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import { pathBytes, pathText, rawPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { statusOf, toMs } from "../../../../native/binding/status.js";
import type { Agent } from "../../../../policy/model/agents.js";
import { sha256 } from "../../../protocol/digest.js";
import { CellwardError } from "../../../protocol/errors.js";
import { SESSION_LIMITS, STORE_LIMITS } from "../../../protocol/limits.js";
import { wildcardMatches } from "../../../protocol/patterns/wildcard.js";
import { visible } from "../../../protocol/visible.js";
import type { Run } from "../../context.js";
import { lockFolder } from "../../journal/locks.js";
import { holdHome, homeFolder, homeName } from "../private-folders.js";

const UNUSABLE = ["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "EEXIST", "EISDIR", "ENAMETOOLONG"] as const;

interface SessionFile {
  /** Held for as long as the file is used. */
  readonly home: Descriptor;
  readonly names: readonly string[];
  readonly size: number;
  readonly modifiedMs: number;
}

export interface AgentHome {
  /** For `CellRequest.home`. */
  readonly name: string;
  readonly folder: string;
  /** Names the sessions that were not brought. */
  readonly notice?: string;
}

function filesIn(home: Descriptor, patterns: readonly string[]): SessionFile[] {
  function walk(folder: Descriptor, [pattern = "", ...rest]: string[], above: string[]): SessionFile[] {
    using listing = unless(UNUSABLE, () => reopen(folder, O.RDONLY | O.DIRECTORY));
    return (listing ? readEntries(listing) : []).flatMap(({ name }) => {
      using held = wildcardMatches(pattern, name) ? hold(folder, name) : undefined;
      if (!held) return [];
      const { type, size, modifiedNs } = statusOf(held);
      const names = [...above, name];
      if (rest.length > 0) return type === "directory" ? walk(held, rest, names) : [];
      return type === "file" ? [{ home, names, size, modifiedMs: toMs(modifiedNs) }] : [];
    });
  }
  return patterns.flatMap((pattern) => walk(home, rawPath(pattern).split("/").slice(1), []));
}

/** Reads no more than it was asked to, even if a cell has made the file longer, or has replaced it. */
function readStart(home: Descriptor, names: readonly string[], bytes: number): Buffer {
  using held = hold(home, names.join("/"));
  if (!held || statusOf(held).type !== "file") return Buffer.alloc(0);
  using file = reopen(held, O.RDONLY);
  const buffer = Buffer.allocUnsafe(bytes);
  return buffer.subarray(0, readSync(file.fd, buffer));
}

function hold(folder: Descriptor, name: string): Descriptor | undefined {
  return unless(UNUSABLE, () => openBeneath(folder, name, O.PATH | O.NOFOLLOW));
}

const entryOf = (folder: Descriptor, name: string): Buffer => pathBytes(`${folder.magicLink}/${name}` as RawPath);

function write(folder: Descriptor, name: string, content: Uint8Array, modifiedMs: number): void {
  const fresh = `.new-${randomUUID()}`;
  using file = openBeneath(folder, fresh, O.WRONLY | O.CREAT | O.EXCL, 0o600);
  writeFileSync(file.fd, content);
  futimesSync(file.fd, modifiedMs / 1000, modifiedMs / 1000);
  renameSync(entryOf(folder, fresh), entryOf(folder, name));
}

/** Whether `home` has no such file, or a shorter one. */
function isMissing({ names, size }: SessionFile, home: Descriptor): boolean {
  using existing = hold(home, names.join("/"));
  const status = existing && statusOf(existing);
  return !status || (status.type === "file" && status.size < size);
}

/** A file that is there already is replaced only by one that continues it, so nothing is lost. */
function copy(file: SessionFile, home: Descriptor): void {
  using owner = new Owner();
  let folder = home;
  for (const name of file.names.slice(0, -1)) {
    unless(["EEXIST"], () => mkdirSync(entryOf(folder, name), 0o700));
    folder = owner.own(openBeneath(folder, name, O.PATH | O.DIRECTORY));
  }
  const content = readStart(file.home, file.names, file.size);
  const existing = readStart(home, file.names, file.size + 1);
  if (content.subarray(0, existing.length).equals(existing))
    write(folder, file.names.at(-1) ?? "", content, file.modifiedMs);
}

/** Copies the newest first, as far as the limits of one start allow. Gives the others. */
function copyTranscripts(files: readonly SessionFile[], home: Descriptor): SessionFile[] {
  const left: SessionFile[] = [];
  let bytes = 0;
  let count = 0;
  for (const file of files.toSorted((one, other) => other.modifiedMs - one.modifiedMs)) {
    if (!isMissing(file, home)) continue;
    if (count >= SESSION_LIMITS.filesPerStart || bytes + file.size > SESSION_LIMITS.bytesPerStart) {
      left.push(file);
      continue;
    }
    bytes += file.size;
    count++;
    unless(UNUSABLE, () => copy(file, home));
  }
  return left;
}

/** The files of a database belong together, so all are copied or none. Gives those that were not. */
function copyStore(files: readonly SessionFile[], home: Descriptor): readonly SessionFile[] {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  if (bytes > SESSION_LIMITS.storeBytes || files.length > SESSION_LIMITS.filesPerStart) return files;
  for (const file of files) unless(UNUSABLE, () => copy(file, home));
  return [];
}

/** Near its start, a transcript has its working folder or a hash of that. */
function isOfWorkspace({ home, names }: SessionFile, workspace: RawPath): boolean {
  const head = unless(UNUSABLE, () => readStart(home, names, SESSION_LIMITS.headBytes))?.toString() ?? "";
  const folder = pathText(workspace);
  const marks = [`"cwd":${JSON.stringify(folder)}`, `"${sha256(Buffer.from(folder))}"`];
  return head.trim() === folder || marks.some((mark) => head.includes(mark));
}

function sessionsIn(home: Descriptor, { sessions, sessionStore }: Agent): SessionFile[] {
  return filesIn(home, [...sessions, ...sessionStore]);
}

/** False after a run that only signed in, or printed its help. */
export function hasSessionSince({ folder }: AgentHome, agent: Agent, sinceMs: number): boolean {
  using home = unless(UNUSABLE, () => openTrusted(rawPath(folder), O.PATH | O.DIRECTORY));
  return home !== undefined && sessionsIn(home, agent).some(({ modifiedMs }) => modifiedMs >= sinceMs);
}

async function lockHomes(homes: string): Promise<Descriptor> {
  mkdirSync(homes, { recursive: true, mode: 0o700 });
  for (let waited = 0; waited < SESSION_LIMITS.lockMs; waited += SESSION_LIMITS.lockRetryMs) {
    const lock = lockFolder(homes);
    if (lock) return lock;
    await sleep(SESSION_LIMITS.lockRetryMs);
  }
  throw new CellwardError("unavailable", "another start is still copying an agent's sessions; try again");
}

/** Gives the names of the homes that have been set aside, oldest first. With `setAside`, the present one joins them. */
function earlierHomes({ folders, workspace }: Run, own: string, setAside: boolean): string[] {
  const names: string[] = [];
  const next = (): string => homeName(`earlier${names.length > 0 ? names.length + 1 : ""}-${own}`, workspace);
  while (existsSync(homeFolder(folders, next()))) names.push(next());
  const folder = homeFolder(folders, own, workspace);
  if (!setAside || !existsSync(folder)) return names;
  renameSync(folder, homeFolder(folders, next()));
  return [...names, next()];
}

/** The mark never exists with another time. */
function setMark(mark: string, timeMs: number): void {
  const fresh = `${mark}.new`;
  mkdirSync(fresh, { recursive: true, mode: 0o700 });
  utimesSync(fresh, timeMs / 1000, timeMs / 1000);
  renameSync(fresh, mark);
}

function noticeOf(name: string, [first, ...others]: readonly SessionFile[]): string | undefined {
  if (!first) return undefined;
  const files = `~/${pathText(first.names.join("/") as RawPath)}${others.length > 0 ? ` and ${others.length} more` : ""}`;
  return visible(`${name} starts without sessions of its other homes that are past the limit for one start: ${files}`);
}

/** Chooses the agent's home, and brings the workspace's sessions into it. */
export async function prepareHome(run: Run, name: string, agent: Agent, sealed: boolean): Promise<AgentHome> {
  const { folders, workspace } = run;
  const { sessions, sessionStore } = agent;
  const [sealedName, ownToolsName] = [`agent-${name}`, `own-tools-${name}`];
  const [own, other] = sealed ? [sealedName, ownToolsName] : [ownToolsName, sealedName];
  const folder = homeFolder(folders, own, workspace);
  // Where its definition does not say what its sessions are, a sealed agent keeps one home for all workspaces.
  if (sessions.length + sessionStore.length === 0)
    return { name: own, folder: sealed ? homeFolder(folders, own) : folder };

  using owner = new Owner();
  owner.own(await lockHomes(path.dirname(folder)));
  // An empty folder beside the home. Its time says until when all sessions have been brought, so that a deleted one
  // stays away. It is made last: after an interrupted first start, the next one begins again.
  const mark = homeFolder(folders, `sessions-${own}`, workspace);
  const markedMs = statSync(mark, { throwIfNoEntry: false })?.mtimeMs;
  const startedMs = Date.now();
  // A home without the mark may have been shared with commands, which may have left code in it.
  const earlier = earlierHomes(run, own, markedMs === undefined);
  const home = owner.own(holdHome(folders, own, workspace));
  const filesOf = (from: string, patterns: readonly string[]): SessionFile[] =>
    existsSync(homeFolder(folders, from)) ? filesIn(owner.own(holdHome(folders, from)), patterns) : [];

  const isNew = sessionsIn(home, agent).length === 0;
  const sinceMs = isNew ? 0 : (markedMs ?? 0);
  const recent = filesOf(homeName(other, workspace), sessions).filter(
    ({ modifiedMs }) => modifiedMs >= sinceMs - STORE_LIMITS.clockTickMs,
  );
  // The first release kept a sealed agent's sessions of all workspaces in one home.
  const shared = sinceMs === 0 ? filesOf(sealedName, sessions).filter((file) => isOfWorkspace(file, workspace)) : [];
  const setAside = sinceMs === 0 ? earlier.flatMap((from) => filesOf(from, sessions)) : [];
  const left = copyTranscripts([...setAside, ...shared, ...recent], home);

  const withStore = isNew ? [...earlier, ...(sealed ? [sealedName] : [])] : [];
  const store = withStore.map((from) => filesOf(from, sessionStore)).find((files) => files.length > 0) ?? [];
  const notice = noticeOf(name, [...left, ...copyStore(store, home)]);
  setMark(mark, left.some(({ size }) => size <= SESSION_LIMITS.bytesPerStart) ? sinceMs : startedMs);
  return { name: sealed ? homeName(own, workspace) : own, folder, notice };
}
