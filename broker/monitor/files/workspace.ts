// Which folder is the workspace of a command, and which other folders have rules that hold in it.
import { lstatSync, realpathSync, type Stats } from "node:fs";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import {
  beneath,
  joinPath,
  parentPath,
  pathBytes,
  pathText,
  rawPath,
  type RawPath,
} from "../../../native/binding/raw-path.js";
import { foldersOf, type Environment } from "../../protocol/folders.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import { truePath } from "../git/host-files.js";
import { findRepository } from "../git/repository.js";

export interface Place {
  /** Absolute. */
  readonly workspace: string;
  /** The true path in the workspace where programs start, and relative paths with them. Default: its top. */
  readonly startFolder?: RawPath;
}

const STICKY = 0o1000;

function statusOf(file: RawPath): Stats | undefined {
  return unless(UNRESOLVED, () => lstatSync(pathBytes(file), { throwIfNoEntry: false }));
}

/** Like git, this disregards what another user has put there, and all that lies in a shared folder such as /tmp. */
function hasTrustedEntry(folder: RawPath, name: string): boolean {
  const entry = statusOf(joinPath(folder, name));
  const holder = entry && statusOf(folder);
  if (!entry || !holder || holder.mode & STICKY) return false;
  return entry.uid === holder.uid || entry.uid === process.getuid?.();
}

/** `folder` and those above it, innermost first. It stops before any that is or holds the home folder. */
function upFrom(folder: RawPath, home: string): RawPath[] {
  const trueHome = truePath(rawPath(home)) ?? rawPath(home);
  const folders = [];
  for (let at = folder; at !== "/" && beneath(at, trueHome) === undefined; at = parentPath(at)) folders.push(at);
  return folders;
}

/**
 * The top of the repository that holds the true path `folder`.
 *
 * A cell may have written the repository's files, so none of them can move the top outwards. The search ends at the
 * first `.git`, where git would pass over a damaged one, and it does not follow `core.worktree`.
 */
export function repositoryTop(folder: RawPath, home: string): RawPath | undefined {
  const top = upFrom(folder, home).find((one) => statusOf(joinPath(one, ".git")));
  return top && hasTrustedEntry(top, ".git") && findRepository(top)?.workTree === top ? top : undefined;
}

/** For a command that was started in `folder`. `named` is its --workspace. */
export function choosePlace(named: string | undefined, env: Environment, folder = "."): Place {
  const startFolder =
    named === undefined ? unless(UNRESOLVED, () => rawPath(realpathSync.native(folder, "buffer"))) : undefined;
  if (startFolder === undefined) return { workspace: path.resolve(named ?? folder) };
  return { workspace: pathText(repositoryTop(startFolder, foldersOf(env).home) ?? startFolder), startFolder };
}

/** How many folders lie between the workspace's top and the start folder, that one included. */
export function depthOf({ workspace, startFolder }: { workspace: string; startFolder?: string }): number {
  return startFolder === undefined ? 0 : startFolder.split("/").length - workspace.split("/").length;
}

/** The folders from `folder` upwards that are the top of a project: they hold a repository, or the file `policyName`. */
export function projectTops(folder: RawPath, home: string, policyName: string): RawPath[] {
  return upFrom(folder, home).filter((one) => hasTrustedEntry(one, ".git") || hasTrustedEntry(one, policyName));
}
