// Finds files in commits. A cell can write git's object files, and git believes them, so git only fetches the objects:
// each is taken by the hash of its content, and the way from a commit to a file is walked here.
import { objectHash } from "../../../../policy/git/hash.js";
import { parseTree, treeOfCommit, type TreeEntry } from "../../../../policy/git/tree-object.js";
import type { GitPlace } from "../guard/git.js";
import { readObjects } from "../guard/listings.js";

const FOLDER = "40000";

export class VerifiedTrees {
  readonly #roots = new Map<string, string | undefined>();
  readonly #trees = new Map<string, ReadonlyMap<string, TreeEntry> | undefined>();

  constructor(private readonly hashBytes: number) {}

  /** Reads these folders of each commit. The top is the empty name. */
  async read(place: GitPlace, commits: readonly string[], folders: readonly string[]): Promise<void> {
    const names = commits.flatMap((commit) => [commit, ...folders.map((folder) => `${commit}:${folder}`)]);
    for (const [hash, content] of await readObjects(place, names)) {
      if (objectHash("tree", content, this.hashBytes) === hash)
        this.#trees.set(hash, parseTree(content, this.hashBytes));
      else if (objectHash("commit", content, this.hashBytes) === hash) this.#roots.set(hash, treeOfCommit(content));
    }
  }

  isFolder(commit: string, name: string): boolean {
    const entry = this.find(commit, name);
    return typeof entry === "object" && entry.mode === FOLDER;
  }

  /** Undefined if an object on the way has not been read, or is not what its hash says. */
  find(commit: string, name: string): TreeEntry | "absent" | undefined {
    let entry: TreeEntry = { mode: FOLDER, hash: this.#roots.get(commit) ?? "" };
    for (const part of name.split("/")) {
      if (entry.mode !== FOLDER) return "absent";
      const tree = this.#trees.get(entry.hash);
      const next = tree?.get(part);
      if (!next) return tree && "absent";
      entry = next;
    }
    return entry;
  }
}
