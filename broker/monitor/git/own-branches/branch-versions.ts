// Finds the versions of files that the user's own branches have.
// A cell can point a branch at a fetched commit, and a later run must not take that for the user's. So a branch that a
// cell has moved counts as the commit that the user had there, and as those of its files that the user has accepted.
import { createHash } from "node:crypto";
import { unless } from "../../../../native/binding/errno.js";
import { beneath, joinPath, parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { hashesOf } from "../../../../policy/git/hash.js";
import { GIT_GUARD_LIMITS, LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { decideTouch } from "../../files/change/touch-rules.js";
import { contentOf } from "../../files/content.js";
import { lookUp } from "../../files/resolve.js";
import type { GuardState } from "../guard/context.js";
import { existsIn } from "../places.js";
import { findRepository, hashBytesOf, type Repository } from "../repository.js";
import { usersBranches } from "../users-branches.js";
import { BranchRecords } from "./records.js";
import type { VerifiedTrees } from "./trees.js";
import { gitModeOf, type OwnVersions, type Version } from "./versions.js";

/** A file of a checkout. */
interface Place {
  readonly top: RawPath;
  readonly name: RawPath;
}

interface Tips {
  readonly all: readonly string[];
  readonly users: readonly string[];
}

export class BranchVersions implements OwnVersions {
  readonly #records: BranchRecords;
  /** By folder. A reading that has ended is undefined. */
  readonly #readings = new Map<string, Promise<void> | undefined>();
  readonly #checkouts = new Set<RawPath>();
  readonly #unseen = new Set<RawPath>();
  #trees: VerifiedTrees | undefined;
  #tips: Tips | undefined;

  /** `repository` is the workspace's, as it was found when the run began. */
  constructor(
    state: string,
    private readonly repository: Repository | undefined,
    private readonly guard: () => Pick<GuardState, "cell" | "shared">,
  ) {
    this.#records = new BranchRecords(state);
  }

  read(paths: readonly RawPath[]): Promise<unknown> | undefined {
    const folders = new Set(paths.flatMap((path) => foldersAbove(this.#placeOf(path)?.name)));
    if (folders.size === 0 || this.#tipsAtStart().all.length === 0) return undefined;
    const unread = [...folders].filter((folder) => !this.#readings.has(folder));
    if (unread.length > 0) {
      // After a failure no version is known there, so a person is asked.
      const reading = this.#read(unread).catch(() => undefined);
      const ended = reading.then(() => unread.forEach((folder) => this.#readings.set(folder, undefined)));
      for (const folder of unread) this.#readings.set(folder, ended);
    }
    const pending = [...folders].flatMap((folder) => this.#readings.get(folder) ?? []);
    return pending.length > 0 ? Promise.all(pending) : undefined;
  }

  has(path: RawPath, version: Version, now: Version | undefined): boolean {
    const place = this.#placeOf(path);
    if (!place || !this.#trees) return false;
    const mode = gitModeOf(version);
    // One carriage return can change what a script does, so they count as a conversion only if the file has them throughout.
    const hashes = hashesOf(version.content, !!now && [now, version].every(hasOnlyCrlf));
    const isIn = (commit: string): boolean => {
      const entry = this.#trees?.find(commit, place.name);
      return typeof entry === "object" && entry.mode === mode && hashes.includes(entry.hash);
    };
    const { users, all } = this.#tipsAtStart();
    if (users.some(isIn) || this.#isInWorkspace(place, version)) return true;
    return all.some(isIn) && this.#records.isAccepted(this.#digestOf(place, version));
  }

  hasFolder(path: RawPath): boolean {
    const place = this.#placeOf(path);
    return !!place && this.#tipsAtStart().users.some((commit) => this.#trees?.isFolder(commit, place.name));
  }

  mayHave(path: RawPath): boolean {
    const place = this.#placeOf(path);
    if (!place) return false;
    const { users, all } = this.#tipsAtStart();
    const isIn = (commit: string): boolean => typeof this.#trees?.find(commit, place.name) === "object";
    return place.top !== this.repository?.workTree || [...users, ...all].some(isIn);
  }

  mayRemove(path: RawPath, version: Version): boolean {
    const place = this.#placeOf(path);
    if (!place || !this.has(path, version, version)) return false;
    if (place.top !== this.repository?.workTree && this.#cell.run.journal.isMadeByRun(place.top)) return true;
    return this.#tipsAtStart().users.some((commit) => this.#trees?.find(commit, place.name) === "absent");
  }

  accept(path: RawPath, version: Version): void {
    const place = this.#placeOf(path);
    if (place && !this.#unseen.has(path)) this.#records.accept(this.#digestOf(place, version));
  }

  noteUnseen(path: RawPath): void {
    this.#unseen.add(path);
  }

  noteMove(commonDir: RawPath, name: string, commit: string): void {
    const own = this.repository?.commonDir;
    if (own === undefined) return this.#records.noteMove(commit, commonDir);
    const branches = usersBranches(this.#cell.run, own).tips;
    const wasTip = [...branches.values()].includes(commit);
    if (wasTip && commonDir === own) return;
    const before = wasTip ? commit : commonDir === own ? branches.get(name) : undefined;
    this.#records.noteMove(commit, own, before && this.#records.usersCommitFor(before, own));
  }

  get #cell(): Cell {
    return this.guard().cell;
  }

  #tipsAtStart(): Tips {
    const { commonDir } = this.repository ?? {};
    if (this.#tips || commonDir === undefined) return this.#tips ?? { all: [], users: [] };
    const tips = new Set(usersBranches(this.#cell.run, commonDir).tips.values());
    const all = [...tips].slice(0, GIT_GUARD_LIMITS.comparedBranches);
    const users = all.flatMap((commit) => this.#records.usersCommitFor(commit, commonDir) ?? []);
    return (this.#tips = { all, users });
  }

  async #read(folders: readonly string[]): Promise<void> {
    const { commonDir } = this.repository ?? {};
    if (commonDir === undefined) return;
    // Loaded on demand, because most runs change no protected file.
    const { VerifiedTrees } = await import("./trees.js");
    this.#trees ??= new VerifiedTrees(hashBytesOf(commonDir));
    const { users, all } = this.#tipsAtStart();
    const deadline = AbortSignal.any([AbortSignal.timeout(GIT_GUARD_LIMITS.checkMs), this.#cell.run.ended]);
    const place = { cell: this.#cell, state: this.guard(), commonDir, deadline };
    await this.#trees.read(place, [...new Set([...users, ...all])], folders);
  }

  /**
   * A cell can make any folder a checkout. So the name must be protected in the workspace's own checkout too, or a file
   * that nobody has looked at could arrive under a protected name, as `workflows/a.yml` would in `.github`.
   */
  #placeOf(path: RawPath): Place | undefined {
    const { workTree } = this.repository ?? {};
    const top = workTree === undefined ? undefined : this.#checkoutOf(path);
    const name = top && beneath(top, path);
    if (!workTree || !top || !name || /\n|(?:^|\/)\.git(?:\/|$)/i.test(name)) return undefined;
    if (top === workTree) return { top, name };
    const { write, leadsTo } = this.#cell.policy.files.at(top);
    const exists = existsIn(this.#cell.view);
    const usual = decideTouch(this.#cell, { how: "arrive", path: joinPath(workTree, name), type: "file", exists });
    const isCheckout = write.effect === "allow" && leadsTo?.rule.layer !== "defaults";
    return isCheckout && usual.effect === "ask" ? { top, name } : undefined;
  }

  /** A checkout stays one when its `.git` has gone, which `git worktree remove` may take before its other files. */
  #checkoutOf(path: RawPath): RawPath | undefined {
    const found = repositoryAbove(this.#cell, path);
    if (found?.workTree && found.commonDir === this.repository?.commonDir) this.#checkouts.add(found.workTree);
    for (let folder = parentPath(path); folder !== "/"; folder = parentPath(folder)) {
      if (this.#checkouts.has(folder)) return folder;
      if (folder === found?.workTree) break;
    }
    return undefined;
  }

  /** Agents copy their untracked settings from the workspace into each new worktree. */
  #isInWorkspace({ top, name }: Place, version: Version): boolean {
    const workTree = this.repository?.workTree;
    if (!workTree || top === workTree) return false;
    using file = unless(["EACCES"], () => lookUp(this.#cell.view, joinPath(workTree, name)));
    const { status } = file ?? {};
    if (!file || status?.type !== "file" || status.size > LIMITS.wholeFileBytes) return false;
    if (file.root?.kind !== "grant" || this.#cell.survey.hidden.of(file)) return false;
    const content = unless(["EACCES"], () => contentOf(file));
    return !!content?.equals(version.content) && gitModeOf({ content, mode: status.mode }) === gitModeOf(version);
  }

  #digestOf({ name }: Place, version: Version): string {
    const head = JSON.stringify([this.repository?.commonDir, name, gitModeOf(version)]);
    return createHash("sha256").update(head).update(version.content).digest("hex");
  }
}

function hasOnlyCrlf({ content }: Version): boolean {
  const text = Buffer.from(content).toString("latin1");
  return text.includes("\r\n") && !/(?<!\r)\n/.test(text);
}

/** The folders on the way to a file may not exist yet. */
function repositoryAbove(cell: Cell, path: RawPath): Repository | undefined {
  const exists = existsIn(cell.view);
  let folder = parentPath(path);
  while (folder !== "/" && !exists(folder)) folder = parentPath(folder);
  return findRepository(folder);
}

function foldersAbove(name: string | undefined): string[] {
  const parts = name?.split("/") ?? [];
  return parts.map((_part, count) => parts.slice(0, count).join("/"));
}
