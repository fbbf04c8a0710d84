// Scans the granted folders for what path rules alone cannot tell: which files need a cover, and which have other names
// through symlinks or hard links. One walk finds this, and inotify keeps it up to date.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { Owner } from "../../../../native/binding/owner.js";
import { baseName, beneath, joinPath, parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { identityOf, type FileType } from "../../../../native/binding/status.js";
import { originalPaths } from "../../../../policy/decide/copies.js";
import type { Decision } from "../../../../policy/model/decision.js";
import type { FileCursor, FileRules } from "../../../../policy/model/files.js";
import { LIMITS } from "../../../protocol/limits.js";
import { firstOf, visiblePath } from "../../../protocol/visible.js";
import { lookUp, type HeldFile } from "../resolve.js";
import { existsIn, gitPlaces, isDotGit, isGitDir, shapesGitDir } from "../../git/places.js";
import { isInstalledPython, leadsToInterpreter } from "../../programs/python-link.js";
import { walkTree, type Visitor } from "../tree.js";
import { holdRoots, type View } from "../view.js";
import { Aliases, tracePath, type Alias } from "./aliases.js";
import { CellWritten } from "./cell-written.js";
import { Exposures, type HiddenFile, type OutputHold } from "./exposures.js";
import { HardLinks } from "./hard-links.js";
import { HiddenFiles } from "./hidden.js";
import { Inventory, type PathsToRecheck } from "./inventory.js";
import { Loans, type LoanContext } from "./loans.js";
import { Repositories, type GitContext } from "../../git/repositories.js";

/** The part of a run that a survey needs. */
interface SurveyContext extends GitContext, LoanContext {
  readonly quarantine: OutputHold;
  abort(cause: Error): void;
}

const DOTENV = ".env" as RawPath;

export class Survey implements Disposable {
  readonly #owner = new Owner();
  /** The whole host, only for seeing where a path would lead a program outside the cell. */
  readonly host: View = { roots: holdRoots(["/" as RawPath], "runtime") };
  readonly aliases = new Aliases(this.host);
  readonly hardLinks: HardLinks;
  readonly hidden: HiddenFiles;
  readonly loans: Loans;
  readonly repositories: Repositories;
  readonly exposures: Exposures;
  /** Paths that may need a cover. Each is checked again when the covers are mounted. */
  readonly suspects = new Set<RawPath>();
  /** The backups that cells have made of hidden files, such as `.env.bak`. They need no cover, but git leaves them out. */
  readonly backups = new Set<RawPath>();
  readonly opaque = new Set<RawPath>();
  /** Incremented whenever the covers have to be checked again. */
  generation = 0;
  readonly #listeners = new Set<() => Promise<void>>();
  /** Names that the monitor has just created. Their inotify events are not changes by the host. */
  readonly #expected = new Set<RawPath>();
  /** For each hidden name: how many times the run has it open for writing. */
  readonly #writers = new Map<RawPath, number>();
  readonly #inventory: Inventory;
  /** The folders that hold a hidden file. */
  readonly #secretFolders = new Set<RawPath>();
  /** The folder whose reads the current inspection has last asked to watch. Its files mostly come one after another. */
  #lastWatched: RawPath | undefined;
  /** Collects the hidden files that are found while a change by the host is handled. */
  #foundFiles: HiddenFile[] | undefined;
  /** Whether the grants hold a denied file ("new"), and its hard links have been marked for covers too ("followed"). */
  #denied: "none" | "new" | "followed" = "none";

  constructor(
    private readonly run: SurveyContext,
    readonly view: View,
    private readonly rules: () => FileRules,
    /** Borrowed. Earlier surveys that used it had the same grants and rules. */
    kept?: Inventory,
  ) {
    using owner = new Owner();
    for (const root of this.host.roots) owner.own(root.held);
    this.hardLinks = new HardLinks(view);
    const written = new CellWritten(run.folders.state, run.workspace);
    const failed = (cause: unknown): void =>
      run.abort(new Error("the workspace can no longer be watched for secret files", { cause }));
    const afterChecks = (act: () => void): void => {
      try {
        this.catchUp();
        this.exposures.afterChecks(act);
      } catch (cause) {
        failed(cause);
      }
    };
    this.loans = new Loans(run, rules, this.aliases, this.hardLinks);
    this.hidden = owner.own(new HiddenFiles(rules, this.aliases, run.witness, written, this.loans, afterChecks));
    this.repositories = new Repositories(run, this.host);
    this.#inventory = kept ?? owner.own(new Inventory());
    owner.defer(() => this.#inventory.detach());
    const catchUp = (): void => {
      this.#inventory.reads.catchUp();
      this.catchUp();
      if (this.#inventory.watcher.isPolling) this.#findReplacedFiles();
    };
    this.exposures = owner.own(new Exposures(run.quarantine, this.#inventory.reads, catchUp));
    const toRecheck = this.#inventory.attach({
      changed: (changes) => this.#changed(changes),
      everythingChanged: () => this.#recoverFromLostEvents(),
      outOfWatches: () =>
        run.tell("no inotify watches are left (fs.inotify): new secret files are looked for once a second"),
      failed,
    });
    this.#inventory.reads.onWriting = (path) => {
      if (!this.hidden.ruleAt(path)) return;
      // A program such as `tee` may keep the file open long after it has written the secret.
      this.exposures.mayBeSaving(path, () => {
        if (!this.#writers.has(path)) this.#changed([{ path, isNew: false }]);
      });
    };
    if (toRecheck) this.#recheck(toRecheck);
    if (!toRecheck || !this.#inventory.isComplete) this.rescan();
    this.#owner.own(owner.move());
    this.#owner.defer(() => {
      // Without inotify, a write by the host could be mistaken for one by the run.
      if (!this.#inventory.watcher.isPolling) this.hidden.rememberOwnEdits(() => this.catchUp());
    });
    const tracked = firstOf([...this.hidden.tracked], (path) => visiblePath(beneath(run.workspace, path) ?? path), 3);
    if (tracked) run.tell(`not hidden, because git tracks the content: ${tracked}`);
  }

  rescan(): void {
    this.#updateAndCover(() => {
      this.#expected.clear();
      this.hardLinks.forget();
      this.#addAliases(this.repositories.settingsChanged("/" as RawPath));
      for (const { kind, path } of this.view.roots) if (kind === "grant") this.#inspect(path);
    });
  }

  /** The refusal to read a file that is denied under another of its names. */
  deniedElsewhere({ path, status }: HeldFile): Decision | undefined {
    if (this.#denied === "none" || !status) return undefined;
    const others = this.hardLinks.namesOf(status).filter((name) => name !== path);
    return others.map((name) => this.rules().at(name).read).find(({ effect }) => effect === "deny");
  }

  /** Handles all pending inotify events. */
  catchUp(): void {
    this.#inventory.watcher.catchUp();
  }

  /** The monitor has put something at `path`. The next decision must not have to wait for the watcher. */
  arrived(path: RawPath, type: FileType): void {
    this.#expected.add(path);
    if (type !== "file" || isDotGit(path) || shapesGitDir(baseName(path)))
      this.#updateAndCover(() => this.#inspect(path));
    else this.#updateAndCover(() => this.#settingsMayHaveChanged(path));
  }

  /** Like `arrived`, for a regular file under a name that neither a rule nor git cares about. */
  ordinaryFileArrived(path: RawPath): void {
    this.#expected.add(path);
  }

  /** A cell has put a file of its own under a hidden name. */
  noteIfBackup(path: RawPath): void {
    if (this.backups.size >= LIMITS.coveredFiles || this.backups.has(path)) return;
    if (!originalPaths(path).some((original) => this.hidden.wasHiddenAt(original))) return;
    this.backups.add(path);
    void this.covered();
  }

  /** The monitor has given a hidden file new content, in place. */
  rewritten(path: RawPath): void {
    this.#updateAndCover(() => {
      this.#inspect(path);
      this.#settingsMayHaveChanged(path);
    });
  }

  /** Settles when every cell has the covers for what is known now. */
  async covered(): Promise<void> {
    await Promise.all([...this.#listeners].map((lay) => lay()));
  }

  /** The monitor has opened `path` for writing, so the next close event for it is not a write by the host. */
  opened(path: RawPath): void {
    if (!this.hidden.ruleAt(path)) return;
    // inotify would merge the coming close event with an earlier one that is still unread.
    this.catchUp();
    this.#writers.set(path, (this.#writers.get(path) ?? 0) + 1);
  }

  onSuspect(listener: () => Promise<void>): Disposable {
    this.#listeners.add(listener);
    return { [Symbol.dispose]: () => this.#listeners.delete(listener) };
  }

  #recheck({ notable, unknown }: PathsToRecheck): void {
    this.#updateAndCover(() => {
      this.#addAliases(this.repositories.settingsChanged("/" as RawPath));
      for (const path of notable) this.#inspect(path, false);
      for (const path of unknown) this.#inspect(path);
    });
  }

  #changed(changes: readonly { path: RawPath; isNew: boolean }[]): void {
    // Once for each path: a program that renames in a loop gives thousands of events for a few names.
    const hidden = new Set([...new Set(changes.map(({ path }) => path))].filter((path) => this.hidden.ruleAt(path)));
    const byHost = changes.filter(({ path, isNew }) => (isNew && !this.#expected.delete(path)) || hidden.has(path));
    this.#expected.clear();
    for (const { path, isNew } of byHost) if (!isNew) this.#closedAfterWrite(path);
    if (byHost.some(({ path, isNew }) => isNew && hidden.has(path))) this.hardLinks.forget();
    const paths = new Set(byHost.map(({ path }) => path));
    if (paths.size === 0) return;
    this.#inventory.reads.catchUp();
    const found = this.#collectHiddenFiles(() => {
      for (const path of paths) this.#inspect(path);
    });
    // A file that a new link has given a hidden name was readable all along.
    const saved = found.filter(({ path }) => isAtOrBeneathAny(paths, path));
    this.exposures.saved(hidden, saved);
    for (const file of found) this.exposures.markKnown(file);
    for (const { path, isNew } of byHost)
      if (isNew && !hidden.has(path) && this.#secretFolders.has(parentPath(path))) this.exposures.mayBeSaving(path);

    const savedPaths = new Set(saved.map(({ path }) => path));
    const followSettings = (some: readonly RawPath[]): void =>
      this.#updateAndCover(() => some.forEach((path) => this.#settingsMayHaveChanged(path)));
    followSettings([...paths].filter((path) => !savedPaths.has(path)));
    // Reading a git config that was just saved would count as a cell's read, so that waits for its check.
    if (saved.length > 0) this.exposures.afterChecks(() => followSettings([...savedPaths]));
  }

  /**
   * Without inotify, the known secret files are checked before anything leaves the run. A full scan would take too
   * long.
   */
  #findReplacedFiles(): void {
    const replaced = [...this.suspects].filter((path) => {
      using file = unless(["EACCES"], () => lookUp(this.view, path));
      return file?.status && this.hidden.of(file) && !this.exposures.isKnown(file.status);
    });
    if (replaced.length > 0) this.#changed(replaced.map((path) => ({ path, isNew: true })));
  }

  /** The host may have written to any file that the run made, so none counts as the run's own any longer. */
  #recoverFromLostEvents(): void {
    this.#writers.clear();
    const own = this.hidden.disownFiles();
    const found = this.#collectHiddenFiles(() => this.rescan());
    this.exposures.saved(
      [],
      found.filter(({ status }) => !own.has(identityOf(status))),
    );
    for (const file of found) this.exposures.markKnown(file);
  }

  #collectHiddenFiles(inspect: () => void): HiddenFile[] {
    const found: HiddenFile[] = (this.#foundFiles = []);
    try {
      this.#updateAndCover(inspect);
    } finally {
      this.#foundFiles = undefined;
    }
    return found;
  }

  /**
   * A file that the run created stops being its own once the host writes to it: an agent copies `.env` from its
   * example, and the user then fills in the keys.
   */
  #closedAfterWrite(path: RawPath): void {
    const writers = this.#writers.get(path) ?? 0;
    if (writers > 1) this.#writers.set(path, writers - 1);
    else this.#writers.delete(path);
    using file = unless(["EACCES"], () => lookUp(this.view, path));
    if (!file?.status || !this.hidden.isOwn(file.status)) return;
    // If the cells still have all that they opened, it was the host that closed the file.
    if (writers === 0 || this.exposures.writersOf(file.status) >= writers) this.hidden.disown(file.status);
  }

  /** Runs `inspect`, and starts laying covers if it found anything new. */
  #updateAndCover(inspect: () => void): void {
    const before = this.generation;
    this.#lastWatched = undefined;
    try {
      this.hidden.indexes.inOnePass(inspect);
      if (this.#denied === "new") this.#markLinksToDenied();
    } catch (error) {
      this.#inventory.invalidate();
      throw error;
    }
    if (this.generation !== before) void this.covered();
  }

  #markLinksToDenied(): void {
    this.#denied = "followed";
    const isDenied = (name: RawPath): boolean => this.rules().at(name).read.effect === "deny";
    for (const names of this.hardLinks.all().filter((some) => some.some(isDenied)))
      for (const name of names) if (!isDenied(name)) this.#markForCover(name);
  }

  #inspect(path: RawPath, recursive = true): void {
    using file = unless(["EACCES", "ENAMETOOLONG"], () => lookUp(this.view, path) ?? null);
    // Only a full walk can enter a folder whose permissions were removed, so the next run must not skip it.
    if (file === undefined) this.#inventory.invalidate();
    if (file?.root?.kind !== "grant" || !file.object || !file.status) return;
    if (file.status.type === "file") this.#inspectFile(file);
    // Adding or removing a symlink on this path changes what a protected symlink points to.
    for (const alias of this.aliases.through(path)) if (alias.path !== path) this.#addAliases([alias]);
    for (const name of this.aliases.namesOf(path)) {
      const cursor = this.rules().at(name);
      if (name !== path && cursor.read.effect === "deny") continue;
      if (this.#inspectEntry(path, file.status.type, cursor, true) && file.status.type === "directory" && recursive)
        walkTree(file.object, path, cursor, this.#visitor);
    }
  }

  readonly #visitor: Visitor<FileCursor> = {
    enter: (path, folder) => {
      this.#inventory.watcher.watch(path, folder);
      // Watch reads wherever a `.env` would be hidden. Other folders are watched once they hold a hidden file, so the
      // first such file there is assumed to have been read.
      if (!path.includes("/.git/") && this.rules().at(path).child(DOTENV).hide) this.#watchReads(path, folder);
    },
    visit: (parent, { name, type }, above) => {
      const cursor = above.child(name);
      // Fast path for nearly every entry: return before building its path.
      const ordinary = type === "file" && !cursor.hide && cursor.read.effect !== "deny";
      if (ordinary && (name.length !== 4 || (name !== "HEAD" && !isDotGit(name)))) return undefined;
      return this.#inspectEntry(joinPath(parent, name), type, cursor) ? cursor : undefined;
    },
    opaque: (path) => {
      this.opaque.add(path);
      this.#inventory.note(path, "unknown");
      this.#markForCover(path);
    },
  };

  /** Records what an entry needs. Returns false if cells may not read it at all. */
  #inspectEntry(path: RawPath, type: FileType, cursor: FileCursor, isFileInspected = false): boolean {
    const readable = cursor.read.effect !== "deny";
    if (!readable) this.#denied = "new";
    if (type === "symlink") this.#inspectLink(path);
    else if (!readable || (type !== "file" && type !== "directory")) this.#markForCover(path);
    else if (type === "file" && cursor.hide && !isFileInspected) this.#inspectHiddenName(path);
    const isPart = shapesGitDir(baseName(path)) && !path.includes("/.git/");
    if (isDotGit(path) || (isPart && baseName(path) === "HEAD") || (type === "file" && cursor.hide))
      this.#inventory.note(path);
    // A new repository may hold files that are covered already, and git there must learn of them.
    if (isDotGit(path) && this.suspects.size > 0) this.generation++;
    if (readable && isDotGit(path)) this.#addAliases(this.repositories.found(path));
    else if (readable && isPart && isGitDir(parentPath(path), existsIn(this.view)))
      this.#addAliases(this.repositories.found(path));
    return readable;
  }

  #inspectHiddenName(path: RawPath): void {
    // In a folder without permissions the file cannot be opened here, so it gets a cover until it is known to be
    // harmless.
    using file = unless(["EACCES"], () => lookUp(this.view, path));
    if (file) this.#inspectFile(file);
    else this.#markForCover(path);
  }

  #inspectFile(file: HeldFile): void {
    const { path, parent, status } = file;
    const hidden = this.hidden.of(file);
    if (!status || !hidden) return;
    if (parent) this.#watchReads(parentPath(path), parent);
    this.#secretFolders.add(parentPath(path));
    if (this.#foundFiles) this.#foundFiles.push({ path, status, hidden });
    else this.exposures.markKnown({ path, status, hidden });
    this.#markForCover(path);
    for (const name of this.hardLinks.namesOf(status)) this.#markForCover(name);
  }

  #watchReads(path: RawPath, folder: Descriptor): void {
    if (path !== this.#lastWatched) this.#inventory.reads.watch(path, folder);
    this.#lastWatched = path;
  }

  #markForCover(path: RawPath): void {
    this.suspects.add(path);
    this.#inventory.note(path);
    this.generation++;
  }

  /** A symlink matters if its name is under some rule that its target's name is not. */
  #inspectLink(path: RawPath): void {
    const exists = existsIn(this.view);
    const guarded = this.aliases.namesOf(path).some((name) => {
      const { write, hide, leadsTo } = this.rules().at(name);
      const named = hide ?? leadsTo ?? (write.effect === "allow" ? undefined : write);
      return named !== undefined || isDotGit(name) || leadsToInterpreter(name) || gitPlaces(name, exists).length > 0;
    });
    // Package managers make thousands of links, and only a rule on the name can make one of those matter.
    if (!guarded && path.includes("/node_modules/")) return;
    this.#inventory.note(path);
    const { target } = tracePath(this.host, path);
    if (isInstalledPython(this.view, path, target)) return;
    const there = this.rules().at(target);
    const crosses =
      there !== this.rules().at(path) && there.write.effect !== "deny" && beneath(target, path) === undefined;
    if (guarded || crosses) this.#addAliases([{ path, name: path, declaredAt: path }]);
  }

  #addAliases(aliases: readonly Alias[]): void {
    for (const alias of aliases) {
      const target = this.aliases.add(alias);
      // Under its new name the target may be hidden, or hold hidden files and links that now matter.
      if (target !== undefined) this.#inspect(target);
    }
  }

  #settingsMayHaveChanged(path: RawPath): void {
    const exists = existsIn(this.view);
    const roles = this.aliases.namesOf(path).flatMap((name) => gitPlaces(name, exists).map(({ role }) => role));
    if (roles.includes("config") || roles.includes("gitdir")) this.#addAliases(this.repositories.settingsChanged(path));
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}

function isAtOrBeneathAny(folders: ReadonlySet<RawPath>, path: RawPath): boolean {
  for (let at = path; at !== "/"; at = parentPath(at)) if (folders.has(at)) return true;
  return false;
}
