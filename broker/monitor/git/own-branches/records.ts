// What later runs must know in order to tell the user's branches from a cell's. Each record is a file of its own, since
// several monitors add to them at once.
import {
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
  type Stats,
} from "node:fs";
import { unless } from "../../../../native/binding/errno.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { RETENTION_LIMITS } from "../../../protocol/limits.js";

export class BranchRecords {
  readonly #moved: string;
  readonly #accepted: string;

  constructor(state: string) {
    this.#moved = `${state}/git-v1/moved`;
    this.#accepted = `${state}/git-v1/accepted`;
  }

  /**
   * A cell has put `commit` on a branch, where the user had `usersCommit`. The record is by commit, because a branch can
   * be renamed and a repository moved.
   */
  noteMove(commit: string, commonDir: RawPath, usersCommit = ""): void {
    add(this.#moved, commit, `${usersCommit} ${commonDir}`);
  }

  /** The commit itself if no cell has put it on a branch. Otherwise the user's that it replaced here, if there is one. */
  usersCommitFor(commit: string, commonDir: RawPath): string | undefined {
    const record = unless(["ENOENT"], () => readFileSync(`${this.#moved}/${commit}`, "latin1"));
    if (record === undefined) return commit;
    const [, usersCommit, repository] = /^([0-9a-f]+) (.*)$/s.exec(record) ?? [];
    return repository === commonDir ? usersCommit : undefined;
  }

  accept(digest: string): void {
    if (!this.isAccepted(digest)) add(this.#accepted, digest, "");
  }

  /** Also marks the record as used. */
  isAccepted(digest: string): boolean {
    const now = new Date();
    return unless(["ENOENT"], () => (utimesSync(`${this.#accepted}/${digest}`, now, now), true)) ?? false;
  }

  /**
   * Frees the space of old records. Either change can only cause a question. A record of a move is never removed: its
   * commit would become the user's, and can come back from any clone at any time. It becomes one more name of an empty
   * file, which every release reads as a cell's commit with none of the user's before it.
   */
  compact(): void {
    for (const { file } of oldRecords(this.#accepted)) rmSync(file, { force: true });
    const spare = `${this.#moved}.spare`;
    let empty: string | undefined;
    for (const { file, status } of oldRecords(this.#moved)) {
      if (status.size === 0) continue;
      rmSync(spare, { force: true });
      const shared = empty;
      // A file can have only so many names.
      const isLinked = shared && unless(["EMLINK", "EPERM"], () => (linkSync(shared, spare), true));
      if (!isLinked) writeFileSync(spare, "");
      renameSync(spare, file);
      empty = file;
    }
  }
}

function* oldRecords(folder: string): Generator<{ file: string; status: Stats }> {
  for (const name of unless(["ENOENT"], () => readdirSync(folder)) ?? []) {
    const file = `${folder}/${name}`;
    const status = statSync(file, { throwIfNoEntry: false });
    if (status && Date.now() - status.mtimeMs > RETENTION_LIMITS.gitRecordMs) yield { file, status };
  }
}

function add(folder: string, name: string, text: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  unless(["EEXIST"], () => writeFileSync(`${folder}/${name}`, text, { encoding: "latin1", flag: "wx" }));
}
