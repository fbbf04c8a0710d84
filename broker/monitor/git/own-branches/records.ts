// What later runs must know in order to tell the user's branches from a cell's. Each record is a file of its own, since
// several monitors add to them at once.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { unless } from "../../../../native/binding/errno.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";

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
    add(this.#accepted, digest, "");
  }

  isAccepted(digest: string): boolean {
    return existsSync(`${this.#accepted}/${digest}`);
  }
}

function add(folder: string, name: string, text: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  unless(["EEXIST"], () => writeFileSync(`${folder}/${name}`, text, { encoding: "latin1", flag: "wx" }));
}
