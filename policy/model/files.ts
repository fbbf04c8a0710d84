import type { RawPath } from "../../native/binding/raw-path.js";
import type { SettingsFile } from "../decide/settings/judge.js";
import type { Decision, RuleRef } from "./decision.js";

/** A tree that cells may see. The workspace is one. */
export interface FileGrant {
  readonly path: RawPath;
  /** The name in the policy, where symlinks lead from it to `path`. */
  readonly reachedAs?: RawPath;
  readonly writable: boolean;
  readonly rule: RuleRef;
}

/** Where any cell of a run may write, whichever grants it has. */
export interface WritablePlaces {
  /** For a true path. */
  includes(path: RawPath): boolean;
  /** Whether a cell could change what an absolute name leads to: the file, a part of the folder, or a step on the way. */
  reach(name: RawPath): boolean;
}

/**
 * What a file must hold to be hidden, from the least likely to the most: a private key, as a `.pem` may; a value that
 * is named as a secret or looks like one, as settings may; or any value at all, where its name says "secrets".
 */
export const HIDE_CONDITIONS = ["private-key", "secret-value", "any-value"] as const;
export type HideCondition = (typeof HIDE_CONDITIONS)[number];

export interface HideRule {
  readonly rule: RuleRef;
  readonly onlyIf?: HideCondition;
  /** A folder of this name is not hidden: `.env` may be a virtual environment. */
  readonly filesOnly?: boolean;
}

/** A write that the other rules allow still asks, unless its content is known and changes only harmless keys. */
export interface ContentRule {
  readonly rule: RuleRef;
  readonly file: SettingsFile;
}

/**
 * The file rules at one true path. Cursors are shared: two that are the same object give the same answers for
 * themselves and for everything beneath.
 */
export interface FileCursor {
  child(name: RawPath): FileCursor;
  /** Allow within a grant, else deny. Hiding is separate, since it depends on the object. */
  readonly read: Decision;
  readonly write: Decision;
  /** The rules that would deny a write here, or ask about it, even within a write grant. */
  readonly writeLimits?: readonly Decision[];
  readonly hide: HideRule | undefined;
  /** The rule that lets the user's commands read a hidden file here, unless `barsLending` is set. */
  readonly lend?: RuleRef;
  readonly barsLending?: RuleRef;
  readonly byContent?: ContentRule;
  /** The strictest write rule that this name leads to, as `.github` leads to `.github/workflows`. */
  readonly leadsTo: Decision | undefined;
}

export interface FileRules {
  readonly grants: readonly FileGrant[];
  /** Set only in a run's own rules, and lost when they are narrowed: a person may open a file beyond the grants. */
  readonly outside?: { readonly ceiling: FileRules | undefined };
  at(absolute: RawPath): FileCursor;
  /** The places that the rules name, with symlinks as they were. The same policy files can lead to others later. */
  places(): string;
}
