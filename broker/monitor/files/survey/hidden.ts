import { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { racyPathOf, readContent } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { identityOf, lastingIdentityOf, statusOf, type Status } from "../../../../native/binding/status.js";
import { eitherHides } from "../../../../policy/decide/file-rules.js";
import type { RuleRef } from "../../../../policy/model/decision.js";
import type { FileRules, HideRule } from "../../../../policy/model/files.js";
import { LIMITS } from "../../../protocol/limits.js";
import { holdsSecrets, isSettings, makeDecoy, watchSecrets, wholeDecoy } from "../masking/decoy.js";
import type { Mask } from "../masking/mask.js";
import type { Witness } from "../../secrets/witness.js";
import type { HeldFile } from "../resolve.js";
import { isTrackedUnchanged } from "../../git/tracked.js";
import type { Aliases } from "./aliases.js";
import type { CellWritten } from "./cell-written.js";
import { GitIndexes, versionOf, type IndexWithFile } from "./git-indexes.js";
import type { Loan, Loans } from "./loans.js";
import { QuietReader } from "./quiet-reader.js";

export interface Hidden {
  readonly rule: RuleRef;
  /** The name that hides it, after which its secrets and canaries are called. */
  readonly name: RawPath;
  /** What a cell reads in its place. */
  readonly decoy: Uint8Array;
  /** How the decoy was made. Absent if the file cannot be read, or is too large. */
  readonly mask?: Mask;
  /** Set if the user's commands read the real content. */
  readonly loan?: Loan;
  /** How other content would be masked in its place. */
  maskOf(content: Uint8Array): Mask;
  /** Whether git has come to track this content since it was judged. */
  isTrackedNow(): boolean;
}

/** Which files are hidden. That depends on their names, their content, on git, and on who made them. */
export class HiddenFiles implements Disposable {
  /** Files with a hidden name that stay visible, because git holds their content anyway. */
  readonly tracked = new Set<RawPath>();
  readonly indexes = new GitIndexes();
  /** Held, so that the inode number cannot pass to a file of the user's. */
  readonly #own = new Map<string, Descriptor>();
  /** A file that was hidden once stays hidden under every other name, and whatever it comes to hold. */
  readonly #rules = new Map<string, HideRule>();
  readonly #verdicts = new Map<RawPath, { version: string; hidden: Hidden | undefined }>();
  readonly #standIns = new Set<string>();
  /** The text of every decoy that cells have been shown, unless nothing in it was replaced. */
  readonly #decoys = new Set<string>();
  readonly #reader: QuietReader;

  constructor(
    private readonly rules: () => FileRules,
    private readonly aliases: Aliases,
    private readonly witness: Witness,
    private readonly written: CellWritten,
    private readonly loans: Loans,
    afterChecks: (act: () => void) => void,
  ) {
    this.#reader = new QuietReader(afterChecks);
  }

  /** The strictest rule that would hide a file at `path`, under any of its names. */
  ruleAt(path: RawPath): HideRule | undefined {
    let strictest: HideRule | undefined;
    for (const name of this.aliases.namesOf(path)) strictest = eitherHides(strictest, this.rules().at(name).hide);
    return strictest;
  }

  of(file: HeldFile): Hidden | undefined {
    const { path, object, status } = file;
    if (file.root?.kind !== "grant" || !object || status?.type !== "file" || this.isOwn(status)) return undefined;
    const named = this.ruleAt(path);
    const earlier = named || status.links > 1 ? this.#rules.get(lastingIdentityOf(status)) : undefined;
    const hide = named ? eitherHides(named, earlier) : earlier && { rule: earlier.rule };
    if (!hide) return undefined;

    const lending = this.loans.decide(path, status);
    const version = `${versionOf(status)}:${hide.rule.name}:${lending?.effect}`;
    const known = this.#verdicts.get(path);
    if (known?.version === version) return known.hidden;
    const start = unless(["EACCES"], () => this.#reader.read(object, status, LIMITS.hiddenFileBytes));
    const masked = this.#decideHidden(path, hide, start, status.size <= LIMITS.hiddenFileBytes, earlier !== undefined);
    const hidden = this.loans.apply(path, lending, masked, start);
    this.#verdicts.set(path, { version, hidden });
    if (hidden && hidden.mask?.fields.length !== 0)
      this.#decoys.add(hidden.mask?.shown ?? Buffer.from(hidden.decoy).toString("latin1"));
    if (hidden && !earlier) this.#rules.set(lastingIdentityOf(status), hide);
    return hidden;
  }

  /** The files that a rule in a policy file hides. The default rules leave tracked files visible. */
  hiddenEvenIfTracked(): RawPath[] {
    return [...this.#verdicts]
      .filter(([, { hidden }]) => hidden && hidden.rule.layer !== "defaults")
      .map(([path]) => path);
  }

  /** Whether a decoy has this word in place of a secret. */
  isStandIn(word: string): boolean {
    return this.#standIns.has(word);
  }

  isDecoy(content: Buffer): boolean {
    return this.#decoys.has(content.toString("latin1"));
  }

  /** Whether the last file of the user's at this path was hidden. It may be gone by now. */
  wasHiddenAt(path: RawPath): boolean {
    return this.#verdicts.get(path)?.hidden !== undefined;
  }

  /** Whether `login` has a stand-in from a tool's settings that name this host, such as a token from `.npmrc`. */
  isMaskedLogin(host: string, login: string): boolean {
    return [...this.#verdicts.values()].some(({ hidden }) => {
      const mask = hidden?.mask;
      if (!mask || !isSettings(mask)) return false;
      // Asked for each request with a login, and few have a stand-in. Only then is the file searched for the host.
      const hasStandIn = mask.fields.some(({ standIns }) => standIns.some((standIn) => login.includes(standIn)));
      return hasStandIn && mask.shown.split(/[^\w.-]+/).includes(host);
    });
  }

  /**
   * Marks a file as the run's own, which is never hidden from it: the run created it, or could read it before changing
   * it.
   */
  adopt({ object, status }: HeldFile): void {
    // Git replaces its config at each change, and the old versions would use up the limit.
    if (this.#own.size >= LIMITS.ownFiles) this.#disownWhere(({ links }) => links === 0);
    if (object && status && !this.isOwn(status) && this.#own.size < LIMITS.ownFiles)
      this.#own.set(identityOf(status), Descriptor.duplicate(object.fd));
  }

  disown(status: Status): void {
    this.#own.get(identityOf(status))?.[Symbol.dispose]();
    this.#own.delete(identityOf(status));
  }

  /** Gives the identities of all that was the run's own. */
  disownFiles(): Set<string> {
    const own = new Set(this.#own.keys());
    this.#disownWhere(({ type }) => type === "file");
    return own;
  }

  #disownWhere(matches: (status: Status) => boolean): void {
    for (const status of [...this.#own.values()].map((held) => statusOf(held)))
      if (matches(status)) this.disown(status);
  }

  wasHidden(status: Status): boolean {
    return this.#rules.has(lastingIdentityOf(status));
  }

  isOwn(status: Status): boolean {
    return this.#own.size > 0 && this.#own.has(identityOf(status));
  }

  /** Called at the run's end. `catchUp` disowns the files that the host has written to since. */
  rememberOwnEdits(catchUp: () => void): void {
    const edits = [...this.#own].flatMap(([identity, held]) => {
      const { type, links, size } = statusOf(held);
      const path = type === "file" && links > 0 && size <= LIMITS.hiddenFileBytes && racyPathOf(held);
      const rule = path && !path.includes("/.git/") && this.ruleAt(path)?.rule;
      const content = rule && this.#indexWith(path, rule) && unless(["EACCES"], () => readContent(held));
      return content ? [{ identity, path, content }] : [];
    });
    if (edits.length > 0) catchUp();
    for (const { identity, path, content } of edits) if (this.#own.has(identity)) this.written.add(path, content);
  }

  /** Drops all cached decisions, after the policy was reloaded. */
  forget(): void {
    for (const cache of [this.#verdicts, this.#rules]) cache.clear();
    this.indexes.forget();
    this.loans.forget();
  }

  #decideHidden(
    path: RawPath,
    { rule, onlyIf }: HideRule,
    start: Buffer | undefined,
    isWhole: boolean,
    wasHidden: boolean,
  ): Hidden | undefined {
    // Programs read it by its hidden name, which decides the form of the decoy.
    const name = this.aliases.namesOf(path).find((other) => this.rules().at(other).hide?.rule === rule) ?? path;
    const plant = (label: string): string => {
      const standIn = this.witness.plant(label);
      this.#standIns.add(standIn);
      return standIn;
    };
    if (!start || !isWhole) {
      const decoy = wholeDecoy(plant, name, start ?? Buffer.of());
      watchSecrets(this.witness, name, decoy);
      return { rule, name, decoy: decoy.content, maskOf: () => decoy.mask, isTrackedNow: () => false };
    }
    const isHarmless = (): boolean => onlyIf !== undefined && !holdsSecrets(name, onlyIf, start);
    if (!wasHidden && (isHarmless() || this.#isTracked(path, rule, start))) return undefined;
    const decoy = makeDecoy(plant, name, onlyIf, start);
    watchSecrets(this.witness, name, decoy);
    const maskOf = (content: Uint8Array): Mask => makeDecoy(plant, name, onlyIf, content).mask;
    const isTrackedNow = (): boolean => this.#isTracked(path, rule, start);
    return { rule, name, decoy: decoy.content, mask: decoy.mask, maskOf, isTrackedNow };
  }

  /** Whether git tracks the file, and holds this content or got it from a cell. */
  #isTracked(path: RawPath, rule: RuleRef, content: Buffer): boolean {
    const index = this.#indexWith(path, rule);
    if (!index) return false;
    if (!isTrackedUnchanged(index.repository, path, content, index.files)) return this.written.has(path, content);
    this.tracked.add(path);
    return true;
  }

  /** A rule that a person wrote hides a file even if git tracks it. */
  #indexWith(path: RawPath, rule: RuleRef): IndexWithFile | undefined {
    return rule.layer === "defaults" ? this.indexThatLists(path) : undefined;
  }

  /** Undefined if git does not track this path. */
  indexThatLists(path: RawPath): IndexWithFile | undefined {
    return this.indexes.thatLists(path);
  }

  [Symbol.dispose](): void {
    for (const held of this.#own.values()) held[Symbol.dispose]();
    this.#own.clear();
    this.#reader[Symbol.dispose]();
  }
}
