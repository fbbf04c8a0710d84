import { beneath, joinPath, parentPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { gitFileTarget, HOOK_NAMES } from "../../../policy/git/files.js";
import type { Environment, Folders } from "../../protocol/folders.js";
import { contentAt } from "./host-files.js";
import { repositoryReferences } from "./references.js";
import { findRepository } from "./repository.js";
import { absoluteFrom } from "../programs/resolve.js";
import type { View } from "../files/view.js";
import { existsIn, gitPlaces, isDotGit, roleIn } from "./places.js";
import { tracePath, type Alias } from "../files/survey/aliases.js";

/** The facts of a run that decide which settings the user's git reads. */
export interface GitContext {
  readonly workspace: RawPath;
  readonly folders: Folders;
  readonly callerEnv: Environment;
}

/** The repositories in and around the grants, and the files that their settings send git to. */
export class Repositories {
  readonly #own: readonly RawPath[];
  /** By work tree, or by git directory where there is none. */
  readonly #known = new Map<RawPath, { gitDir: RawPath; workTree: RawPath | undefined }>();

  constructor(
    private readonly run: GitContext,
    private readonly host: View,
  ) {
    const repository = findRepository(run.workspace);
    this.#own = repository ? [repository.gitDir, repository.commonDir] : [];
    if (repository) this.#known.set(repository.workTree ?? repository.gitDir, repository);
  }

  /** The workspace's repository or a submodule of it: whatever its settings run, the user has run already. */
  isOwn(gitDir: RawPath): boolean {
    return this.#own.some((own) => own === gitDir || beneath(joinPath(own, "modules"), gitDir) !== undefined);
  }

  get gitDirs(): RawPath[] {
    return [...this.#known.values()].map(({ gitDir }) => gitDir);
  }

  /** The paths that lie in each repository's work tree, as git names them. */
  byGitDir(paths: readonly RawPath[]): Map<RawPath, RawPath[]> {
    const found = new Map<RawPath, RawPath[]>();
    for (const path of paths.filter((one) => !one.includes("/.git/")))
      for (let folder = parentPath(path); folder !== "/"; folder = parentPath(folder)) {
        const { gitDir, workTree } = this.#known.get(folder) ?? {};
        if (!gitDir || !workTree) continue;
        const names = found.get(gitDir) ?? [];
        names.push(path.slice(folder.length + 1) as RawPath);
        found.set(gitDir, names);
      }
    return found;
  }

  /** `path` is a `.git` folder, file or link, or a part of a bare repository. */
  found(path: RawPath): Alias[] {
    const folder = parentPath(path);
    const pointer = isDotGit(path) ? contentAt(path) : undefined;
    const target = pointer && gitFileTarget(pointer);
    const workTree = isDotGit(path) ? folder : undefined;
    const written = target ? absoluteFrom(folder, target) : workTree ? path : folder;
    const gitDir = tracePath(this.host, written).target;
    this.#known.set(folder, { gitDir, workTree });
    return [...(target ? [{ path: written, name: path, declaredAt: path }] : []), ...this.references(gitDir, workTree)];
  }

  /** Reads the settings again: of the repositories that have `path` in their git directory, or of all if none has. */
  settingsChanged(path: RawPath): Alias[] {
    const all = [...this.#known.values()];
    const affected = all.filter(({ gitDir }) => beneath(gitDir, path) !== undefined);
    return (affected.length > 0 ? affected : all).flatMap(({ gitDir, workTree }) => this.references(gitDir, workTree));
  }

  /** An included file takes the rules of `.git/config`, and whatever git would run takes those of a hook. */
  references(gitDir: RawPath, workTree: RawPath | undefined, arrivingConfig?: Uint8Array): Alias[] {
    const { workspace, folders, callerEnv } = this.run;
    const { configFiles, hookFolders, programs } = repositoryReferences(
      gitDir,
      workTree,
      rawPath(folders.home),
      callerEnv,
      arrivingConfig,
    );
    const alias = (path: RawPath, name: string): Alias => ({
      path,
      name: joinPath(workspace, `.git/${name}`),
      declaredAt: workTree ?? gitDir,
    });
    // With `hooksPath = .` the whole project would count as hooks.
    const isProject = (folder: RawPath): boolean =>
      [workspace, workTree ?? gitDir].some((top) => beneath(tracePath(this.host, folder).target, top) !== undefined);
    return [
      ...configFiles
        .filter((path) => !roleIn(gitDir, path))
        .filter((path) => gitPlaces(path, existsIn(this.host)).every(({ role }) => role !== "config"))
        .map((path) => alias(path, "config")),
      ...programs.map((path) => alias(path, "hooks/program")),
      ...hookFolders.flatMap((folder) =>
        isProject(folder)
          ? HOOK_NAMES.map((name) => alias(joinPath(folder, name), `hooks/${name}`))
          : [alias(folder, "hooks")],
      ),
    ];
  }
}
