// A run's undo journal. It records each file change before the change is made, and keeps any content that the change
// would destroy. Methods that take the change as a callback `act` require it to be synchronous.
import { lstatSync } from "node:fs";
import { SystemError, unless } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import { pathBytes, type RawPath } from "../../../native/binding/raw-path.js";
import { sameObject, toMs, type FileType, type Status } from "../../../native/binding/status.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Folders } from "../../protocol/folders.js";
import { FORMATS } from "../../protocol/formats.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { lookUp } from "../files/resolve.js";
import { holdRoots, type View } from "../files/view.js";
import { changesOf, type Change } from "./changes.js";
import { journalsFolder, type Header, type Step } from "./entries.js";
import { GitState } from "../git/journaled-state.js";
import type { JournalFile } from "./journal-file.js";
import { Keeper, type ContentAtRisk } from "./keeper.js";
import { LiveFile } from "./live-file.js";
import { applyEntry, type Entries } from "./read.js";
import { Recorder, type Journaled } from "./recorder.js";
import { Regenerable } from "./regenerable.js";
import { Tree, type Name, type Original } from "./tree.js";

export type { Journaled };

/** Longer commands are truncated in the list of undo points. */
const COMMAND_CHARACTERS = 200;

/** A change that creates, removes or renames a name, or opens a file for writing. */
export interface JournalEvent {
  readonly kind: Step[0] | "write";
  /** For a rename, its source and its destination. Otherwise the one file. */
  readonly files: readonly Journaled[];
}

export interface JournalOptions {
  readonly runId: string;
  readonly workspace: RawPath;
  /** The run's command line, with secrets removed. */
  readonly command: readonly string[];
  readonly policy: () => Pick<Policy, "undo" | "files">;
  readonly tell: (text: string) => void;
  /** Recognizes files that are hidden because of their content or identity, not because of their name. */
  isHidden?(file: Journaled): boolean;
  /** Called before an object's content is overwritten, or its name is removed or renamed. */
  onLeaving?(file: Journaled): void;
  /**
   * Called before a change, which it can refuse by throwing. The function that it returns is called after the change.
   */
  onChanging?(event: JournalEvent): (() => void) | undefined;
}

export interface Changes {
  readonly workspace: RawPath;
  readonly list: readonly Change[];
  /** How many files' content could not be kept. */
  readonly lost: number;
  readonly undo: Policy["undo"];
}

export function openJournal(folders: Pick<Folders, "state">, options: JournalOptions): Journal {
  return new Journal(journalsFolder(folders.state), options);
}

export class Journal {
  readonly #tree = new Tree();
  readonly #owner = new Owner();
  readonly #started = Date.now();
  /** Not updated when the policy is reloaded: a journal that covered only part of a run would undo it wrongly. */
  readonly #settings: Policy["undo"];
  readonly #file: LiveFile;
  readonly #recorder: Recorder;
  /** Absent if undo is switched off. */
  readonly #keeper: Keeper | undefined;
  #hostView: View | undefined;
  #command: string;
  /** The undo point is written with the command's first change, so a command that changes nothing leaves no point. */
  #isPointDue = true;
  #full = false;
  #closed = false;

  constructor(
    private readonly folder: string,
    private readonly options: JournalOptions,
  ) {
    const settings = (this.#settings = options.policy().undo);
    this.#command = options.command.join(" ");
    this.#file = this.#owner.own(
      new LiveFile(`${folder}/${options.runId}`, {
        header: () => this.#header(),
        canLend: () => !this.#keeper?.isCopying,
        onReturned: (entries) => this.#catchUp(entries),
        statusAt: (path) => this.#statusAt(path),
      }),
    );
    const host = (): View => this.#host();
    this.#recorder = new Recorder(this.#tree, {
      open: () => {
        this.#requireLive();
        return settings.enabled ? this.#open() : undefined;
      },
      isHidden: (file, name) => this.#isHidden(file, name),
      git: new GitState(host),
    });
    const regenerable = new Regenerable(options.workspace, host, this.#started);
    if (settings.enabled) this.#keeper = new Keeper(this.#recorder, () => this.#open(), regenerable, settings.maxBytes);
  }

  /** Starts a new undo point, labelled `text`, which must contain no secret. */
  beginCommand(text: string): void {
    this.#command = text;
    this.#isPointDue = true;
  }

  /** If the content must be kept but cannot be, returns the reason. */
  whyCannotKeep(atRisk: ContentAtRisk): string | undefined {
    return this.#file.returned ? undefined : this.#keeper?.whyCannotKeep(atRisk);
  }

  /** Whether a change needs neither a wait nor a person's approval for the journal's sake. */
  isReadyFor(atRisk: ContentAtRisk | undefined): boolean {
    return !this.#file.returned && (!atRisk || (this.#keeper?.canKeepAtOnce(atRisk) ?? true));
  }

  allowLoss(file: Journaled): void {
    this.#keeper?.allowLoss(file);
  }

  /** What a change must wait for, if anything: an undo in progress, or the background copy of a large file. */
  waitFor(dangers: readonly ContentAtRisk[]): Promise<void> | undefined {
    let waiting = this.#file.returned;
    for (const atRisk of dangers) waiting ??= this.#keeper?.copyAhead(atRisk);
    return waiting;
  }

  creating<T>(file: Journaled, type: FileType, act: () => T): T {
    if (file.status) return act();
    return this.#attributeToRun(file.path, true, () => this.#step(["create", file.path, type], [file], act));
  }

  linking<T>(from: Journaled, to: Journaled, act: () => T): T {
    if (to.status) return act();
    return this.#attributeToRun(from.path, this.#isContentExpendable(from), () =>
      this.#step(["link", to.path, from.path], [to], act),
    );
  }

  /** `appends` means that the file is opened with O_APPEND, which normally destroys no content. */
  writing<T>(file: Journaled, act: () => T, appends = false): T {
    const onChanged = this.options.onChanging?.({ kind: "write", files: [file] });
    this.#announceLeaving(file);
    const wasExpendable = this.#isContentExpendable(file) || !this.#recorder.seen(file.path)?.isContentRecorded;
    this.#keeper?.keep({ file, from: appends ? "appending" : "overwriting" });
    this.#recorder.noteWrite(file);
    const result = this.#attributeToRun(file.path, wasExpendable || !appends, act);
    onChanged?.();
    return result;
  }

  altering<T>(file: Journaled, act: () => T): T {
    this.#recorder.touch(file);
    return this.#attributeToRun(file.path, this.#isContentExpendable(file), act);
  }

  removing<T>(file: Journaled, act: () => T): T {
    return this.#step(["remove", file.path], [file], act, file);
  }

  /** For a change that puts a new regular file in the place of `file`. */
  replacing<T>(file: Journaled, act: () => T): T {
    return this.#attributeToRun(file.path, true, () => this.#step(["replace", file.path], [file], act, file));
  }

  renaming<T>(from: Journaled, to: Journaled, exchange: boolean, act: () => T): T {
    // Renaming a file onto another hard link to itself does nothing.
    if (sameObject(from.status, to.status)) return act();
    this.options.onLeaving?.(from);
    const step: Step = ["rename", from.path, to.path, exchange];
    return this.#attributeToRun(to.path, this.#isContentExpendable(from), () =>
      this.#step(step, [from, to], act, exchange ? undefined : to),
    );
  }

  /** Whether the run made what is at `path`, which must exist. */
  isMadeByRun(path: RawPath): boolean {
    return this.#tree.at(path).origin === undefined;
  }

  /** Call when no cell is left. Returns the run's net changes. */
  close(): Changes {
    using _owned = this.#owner;
    const file = this.#closed ? undefined : this.#file.ifOpen;
    const { workspace } = this.options;
    this.#closed = true;
    this.#keeper?.close();
    // If this entry cannot be written, the run is treated as killed. It can still be undone.
    unless(["ENOSPC", "EDQUOT"], () => file?.bytes && file.write(["end", { time: Date.now() + 1 }]));
    // Errors are ignored: the next run prunes again.
    if (file)
      import("./retention.js")
        .then((it) => it.pruneJournalsBriefly(this.folder, workspace, this.#settings))
        .catch(() => 0);
    const lost = this.#tree.originals.filter(({ lost, kept }) => lost || this.#keeper?.wasEvicted(kept)).length;
    return { workspace, list: changesOf(this.#tree, seemsChanged), lost, undo: this.#settings };
  }

  #step<T>(step: Step, files: readonly Journaled[], act: () => T, displaced?: Journaled): T {
    if (displaced) this.#announceLeaving(displaced);
    const onChanged = this.options.onChanging?.({ kind: step[0], files });
    const keep = displaced && (() => this.#keeper?.keep({ file: displaced, from: "unlinking" }));
    const result = this.#recorder.step(step, files, act, keep);
    onChanged?.();
    return result;
  }

  #announceLeaving(file: Journaled): void {
    if (this.#recorder.find(file)) this.options.onLeaving?.(file);
  }

  /** Whether the file's current content is already kept, or was written by the run itself. */
  #isContentExpendable(file: Journaled): boolean {
    const seen = this.#recorder.find(file);
    return !!seen && !!file.status && toMs(file.status.changedNs) <= seen.safeUntilMs;
  }

  /**
   * Performs `act` and, if `isOwn`, marks the file's content as written by the run. The monitor sees only a program's
   * `open`, not its writes, so it attributes to the program whatever is written within the same tick of the file
   * system's clock. Any later content may be the user's, and is kept before it is destroyed.
   */
  #attributeToRun<T>(path: RawPath, isOwn: boolean, act: () => T): T {
    const result = act();
    const seen = isOwn ? this.#recorder.seen(path) : undefined;
    if (seen) seen.safeUntilMs = Date.now() + 1;
    return result;
  }

  #isHidden(file: Journaled, name: Name): boolean {
    const { policy, isHidden } = this.options;
    const isAlwaysHidden = (path: RawPath): boolean => {
      const { hide } = policy().files.at(path);
      return hide !== undefined && !hide.onlyIf;
    };
    return [name.origin?.path ?? file.path, file.path].some(isAlwaysHidden) || !!isHidden?.(file);
  }

  /** Applies the entries that an undo appended while the run was live. */
  #catchUp({ all }: Entries): void {
    for (const { entry, offset } of all) applyEntry(this.#tree, entry, offset);
    this.#isPointDue ||= all.length > 0;
  }

  #requireLive(): void {
    if (this.#closed) throw new SystemError("EROFS");
  }

  #open(): JournalFile {
    this.#requireLive();
    const file = this.#file.open();
    if (file.bytes > STORE_LIMITS.journalEntryBytes) {
      if (!this.#full) this.options.tell("the undo journal is full, so this run can change no more files");
      this.#full = true;
      throw new SystemError("EDQUOT");
    }
    if (this.#isPointDue) {
      file.write(["command", { time: Date.now(), text: this.#command.slice(0, COMMAND_CHARACTERS) }]);
      this.#isPointDue = false;
      this.#recorder.forget();
    }
    return file;
  }

  #header(): Header {
    const { workspace, command } = this.options;
    const status = this.#statusAt(workspace);
    return {
      format: FORMATS.journal,
      workspace,
      identity: status && { inode: `${status.inode}`, bornNs: `${status.bornNs}` },
      command: command.join(" ").slice(0, COMMAND_CHARACTERS),
      started: this.#started,
      keepMs: this.#settings.keepMs,
    };
  }

  #statusAt(path: RawPath): Status | undefined {
    using file = unless(["ENAMETOOLONG"], () => lookUp(this.#host(), path));
    return file?.status;
  }

  #host(): View {
    if (!this.#hostView) {
      this.#hostView = { roots: holdRoots(["/" as RawPath], "grant") };
      for (const { held } of this.#hostView.roots) this.#owner.own(held);
    }
    return this.#hostView;
  }
}

/** Used only for the summary, so an ordinary `lstat` by path is safe enough. */
function seemsChanged(path: RawPath, { before }: Original): boolean {
  const now = unless(["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"], () =>
    lstatSync(pathBytes(path), { bigint: true }),
  );
  return `${now?.ctimeNs}` !== before.changedNs;
}
