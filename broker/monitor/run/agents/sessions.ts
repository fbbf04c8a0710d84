// An agent has a home for each workspace and mode. Only transcripts pass between them, so that a session can be resumed
// in either mode. A cell may be changing these folders, so no symlink in them is followed.
import { existsSync, futimesSync, mkdirSync, readSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { randomUUID } from "node:crypto";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { O, openBeneath, openTrusted, readContent, readEntries, reopen } from "../../../../native/binding/open.js";
import { Owner } from "../../../../native/binding/owner.js";
import { pathBytes, pathText, rawPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { statusOf, toMs } from "../../../../native/binding/status.js";
import type { Agent } from "../../../../policy/model/agents.js";
import { sha256 } from "../../../protocol/digest.js";
import { STORE_LIMITS } from "../../../protocol/limits.js";
import { wildcardMatches } from "../../../protocol/patterns/wildcard.js";
import type { Run } from "../../context.js";
import { holdHome, homeFolder, homeName } from "../private-folders.js";

const UNUSABLE = ["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "EEXIST", "EISDIR", "ENAMETOOLONG"] as const;
const SESSION_LIMITS = { fileBytes: 1 << 30, headBytes: 1 << 18 } as const;

interface SessionFile {
  readonly path: readonly string[];
  readonly held: Descriptor;
  readonly modifiedMs: number;
}

export interface AgentHome {
  /** For `CellRequest.home`. */
  readonly name: string;
  readonly folder: string;
}

function* filesIn(folder: Descriptor, [pattern = "", ...rest]: string[], path: string[] = []): Generator<SessionFile> {
  using listing = unless(UNUSABLE, () => reopen(folder, O.RDONLY | O.DIRECTORY));
  for (const { name } of listing ? readEntries(listing) : []) {
    using held = wildcardMatches(pattern, name) ? hold(folder, name) : undefined;
    if (!held) continue;
    const { type, size, modifiedNs } = statusOf(held);
    if (rest.length > 0 && type === "directory") yield* filesIn(held, rest, [...path, name]);
    if (rest.length === 0 && type === "file" && size <= SESSION_LIMITS.fileBytes)
      yield { path: [...path, name], held, modifiedMs: toMs(modifiedNs) };
  }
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

/** A file that is there already is replaced only by one that continues it, so nothing is lost. */
function copy({ path, held, modifiedMs }: SessionFile, home: Descriptor): void {
  using owner = new Owner();
  let folder = home;
  for (const name of path.slice(0, -1)) {
    unless(["EEXIST"], () => mkdirSync(entryOf(folder, name), 0o700));
    folder = owner.own(openBeneath(folder, name, O.PATH | O.DIRECTORY));
  }
  const name = path.at(-1) ?? "";
  using existing = hold(folder, name);
  const status = existing && statusOf(existing);
  if (status && (status.type !== "file" || status.size >= statusOf(held).size)) return;
  const content = readContent(held);
  if (!existing || content.subarray(0, status?.size).equals(readContent(existing)))
    write(folder, name, content, modifiedMs);
}

/** Near its start, a transcript has its working folder or a hash of that. */
function isOfWorkspace({ held }: SessionFile, workspace: RawPath): boolean {
  using file = reopen(held, O.RDONLY);
  const buffer = Buffer.allocUnsafe(SESSION_LIMITS.headBytes);
  const head = buffer.toString("utf8", 0, readSync(file.fd, buffer));
  const folder = pathText(workspace);
  const marks = [`"cwd":${JSON.stringify(folder)}`, `"${sha256(Buffer.from(folder))}"`];
  return head.trim() === folder || marks.some((mark) => head.includes(mark));
}

const componentsOf = (pattern: string): string[] => rawPath(pattern).split("/").slice(1);

function hasSessions(home: Descriptor, { sessions, sessionStore }: Agent, sinceMs = -Infinity): boolean {
  for (const pattern of [...sessions, ...sessionStore])
    for (const { modifiedMs } of filesIn(home, componentsOf(pattern))) if (modifiedMs >= sinceMs) return true;
  return false;
}

/** False after a run that only signed in, or printed its help. */
export function hasSessionSince({ folder }: AgentHome, agent: Agent, sinceMs: number): boolean {
  using home = unless(UNUSABLE, () => openTrusted(rawPath(folder), O.PATH | O.DIRECTORY));
  return home !== undefined && hasSessions(home, agent, sinceMs);
}

/** Chooses the agent's home, and brings the workspace's sessions into it. */
export function prepareHome({ folders, workspace }: Run, name: string, agent: Agent, sealed: boolean): AgentHome {
  const { sessions, sessionStore } = agent;
  const [sealedName, ownToolsName] = [`agent-${name}`, `own-tools-${name}`];
  const [own, other] = sealed ? [sealedName, ownToolsName] : [ownToolsName, sealedName];
  const folder = homeFolder(folders, own, workspace);
  // Where its definition does not say what its sessions are, a sealed agent keeps one home for all workspaces.
  if (sessions.length + sessionStore.length === 0)
    return { name: own, folder: sealed ? homeFolder(folders, own) : folder };

  // An empty folder beside the home. Its time says when sessions were last brought, so that a deleted one stays away.
  const mark = homeFolder(folders, `sessions-${own}`, workspace);
  const lastBrought = statSync(mark, { throwIfNoEntry: false })?.mtimeMs;
  const started = new Date();
  mkdirSync(mark, { recursive: true, mode: 0o700 });
  // A home without the mark was shared with commands, which may have left code in it.
  const setAside = homeName(`earlier-${own}`, workspace);
  if (lastBrought === undefined)
    unless(["ENOENT", "ENOTEMPTY"], () => renameSync(folder, homeFolder(folders, setAside)));

  using home = holdHome(folders, own, workspace);
  function bring(from: string, patterns: readonly string[], isWanted = (_file: SessionFile) => true): void {
    if (!existsSync(homeFolder(folders, from))) return;
    using source = holdHome(folders, from);
    for (const pattern of patterns)
      for (const file of filesIn(source, componentsOf(pattern)))
        unless(UNUSABLE, () => isWanted(file) && copy(file, home));
  }
  const isNew = !hasSessions(home, agent);
  if (isNew) {
    bring(setAside, [...sessions, ...sessionStore]);
    // This is where a sealed agent kept the sessions of all workspaces.
    bring(sealedName, sessions, (file) => isOfWorkspace(file, workspace));
    if (sealed) bring(sealedName, sessionStore);
  }
  bring(
    homeName(other, workspace),
    sessions,
    ({ modifiedMs }) => isNew || modifiedMs >= (lastBrought ?? 0) - STORE_LIMITS.clockTickMs,
  );
  utimesSync(mark, started, started);
  return { name: sealed ? homeName(own, workspace) : own, folder };
}
