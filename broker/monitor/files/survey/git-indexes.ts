// Finds the index of git that lists a file.
import { existsSync } from "node:fs";
import { beneath, joinPath, parentPath, pathBytes, type RawPath } from "../../../../native/binding/raw-path.js";
import { lastingIdentityOf, type Status } from "../../../../native/binding/status.js";
import { statusAt } from "../../git/host-files.js";
import { findRepository, type Repository } from "../../git/repository.js";
import { trackedFiles, type TrackedFiles } from "../../git/tracked.js";

export interface IndexWithFile {
  readonly repository: Repository;
  readonly files: TrackedFiles;
}

interface Folder {
  readonly device: bigint | undefined;
  readonly index: IndexWithFile | undefined;
}

/** Changes whenever the file does. */
export const versionOf = (status: Status): string => `${lastingIdentityOf(status)}:${status.changedNs}:${status.size}`;

/** A folder with none of these is neither the top of a work tree nor a git directory. */
const REPOSITORY_MARKS = [".git", "objects", "commondir"];

export class GitIndexes {
  readonly #read = new Map<RawPath, { version: string | undefined; files: TrackedFiles }>();
  /** Only while `inOnePass` runs. */
  #folders: Map<RawPath, Folder> | undefined;

  /** While `scan` runs, each folder is looked at once, however many files lie beneath it. */
  inOnePass(scan: () => void): void {
    const outer = this.#folders;
    this.#folders ??= new Map();
    try {
      scan();
    } finally {
      this.#folders = outer;
    }
  }

  /** Undefined if git does not track this true path. */
  thatLists(path: RawPath): IndexWithFile | undefined {
    const folder = parentPath(path);
    const index = this.#folders ? this.#folderAt(this.#folders, folder).index : this.#indexFor(folder);
    const name = index?.repository.workTree && beneath(index.repository.workTree, path);
    return name && index?.files.blobs.has(name) ? index : undefined;
  }

  forget(): void {
    this.#read.clear();
  }

  #folderAt(folders: Map<RawPath, Folder>, path: RawPath): Folder {
    const known = folders.get(path);
    if (known) return known;
    const device = statusAt(path)?.device;
    const mayBeTop = path === "/" || REPOSITORY_MARKS.some((name) => existsSync(pathBytes(joinPath(path, name))));
    const above = mayBeTop ? undefined : this.#folderAt(folders, parentPath(path));
    // Git does not look beyond a file system's boundary.
    const folder = above && above.device === device ? above : { device, index: this.#indexFor(path) };
    folders.set(path, folder);
    return folder;
  }

  #indexFor(folder: RawPath): IndexWithFile | undefined {
    const repository = findRepository(folder);
    if (!repository?.workTree) return undefined;
    const index = statusAt(joinPath(repository.gitDir, "index"));
    const version = index && versionOf(index);
    const known = this.#read.get(repository.gitDir);
    const files = known && known.version === version ? known.files : trackedFiles(repository);
    this.#read.set(repository.gitDir, { version, files });
    return { repository, files };
  }
}
