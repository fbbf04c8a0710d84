// Stores the answers that outlast their question: rules that a person has added, and each "no" that holds for a run.
// One is a file in the state folder, named by a digest of what it is about. Finding it is the only matching there is,
// and removing it takes effect at once in every run.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { pathBytes, type RawPath } from "../../../native/binding/raw-path.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { Scope } from "../../protocol/choice.js";
import { sha256 } from "../../protocol/digest.js";
import { FORMATS, requireFormat } from "../../protocol/formats.js";
import { append } from "../audit/chain.js";
import { batchOf, type AuditEvent } from "../audit/events.js";
import { isAlive } from "../audit/process-mark.js";
import type { Store } from "../audit/store.js";
import type { Subject } from "../subject.js";

/** What an answer would be remembered as. */
export interface RuleDraft {
  /** Of the object's key, which is not stored: a command's arguments may hold a secret. */
  readonly digest: string;
  readonly kind: Subject["kind"];
  /** Such as "writing /project/.envrc". Secrets are scrubbed from it, but it is not escaped. */
  readonly label: string;
  /** The policy's rule that would ask. */
  readonly rule: Pick<RuleRef, "layer" | "name">;
}

export interface AddedRule extends RuleDraft {
  readonly id: string;
  readonly effect: "allow" | "deny";
  readonly scope: Scope;
  /** The run that asked, and its question. */
  readonly run: string;
  readonly approval: string;
  readonly workspace: string;
  readonly added: number;
}

export interface StoredRule extends AddedRule {
  /** The folder that it is in: its run's id, or `workspacePlace`. */
  readonly place: string;
  /** For a run's rule, the monitor. The rule is dropped when that has died. */
  readonly owner?: string;
}

export function workspacePlace(workspace: RawPath): string {
  return sha256(pathBytes(workspace));
}

function fileOf(store: Store, { place, digest }: Pick<StoredRule, "place" | "digest">): string {
  return `${store.folder}/rules/${place}/${digest}.json`;
}

/** A damaged or misplaced record counts as none. One of a newer Cellward is refused, so that it is not written over. */
function read(store: Store, file: string): StoredRule | undefined {
  const text = unless(["ENOENT"], () => readFileSync(file, "utf8"));
  if (text === undefined) return undefined;
  let record;
  try {
    record = JSON.parse(text) as (StoredRule & { version?: unknown }) | null;
  } catch {
    return undefined;
  }
  if (typeof record?.version !== "number") return undefined;
  const { version, ...rule } = record;
  requireFormat("rule", version, file);
  return fileOf(store, rule) === file ? rule : undefined;
}

export function findRule(store: Store, place: string, digest: string): AddedRule | undefined {
  return read(store, fileOf(store, { place, digest }));
}

export function saveRule(store: Store, rule: StoredRule): void {
  const file = fileOf(store, rule);
  mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, `${JSON.stringify({ version: FORMATS.rule, ...rule })}\n`, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

export function dropRulesOfRun(store: Store, run: string): void {
  rmSync(`${store.folder}/rules/${run}`, { recursive: true, force: true });
}

const namesIn = (folder: string): string[] => unless(["ENOENT", "ENOTDIR"], () => readdirSync(folder)) ?? [];

export function rulesIn(store: Store, place: string): StoredRule[] {
  const folder = `${store.folder}/rules/${place}`;
  return namesIn(folder).flatMap((name) => (name.endsWith(".json") && read(store, `${folder}/${name}`)) || []);
}

function storedRules(store: Store): StoredRule[] {
  const rules = namesIn(`${store.folder}/rules`).flatMap((place) => rulesIn(store, place));
  const isOver = ({ owner }: StoredRule): boolean => owner !== undefined && !isAlive(owner);
  for (const { place } of rules.filter(isOver)) dropRulesOfRun(store, place);
  return rules.filter((rule) => !isOver(rule)).sort((a, b) => a.added - b.added);
}

/** Oldest first. */
export function listRules(store: Store): Omit<AddedRule, "digest">[] {
  return storedRules(store).map(({ place: _place, owner: _owner, digest: _digest, ...shown }) => shown);
}

/** Gives the rule that was taken back, if there was one with this id. */
export function revokeRule(store: Store, id: string): AddedRule | undefined {
  const rule = storedRules(store).find((one) => one.id === id);
  if (!rule) return undefined;
  // A log that cannot be written must not keep a permission in force, so the removal comes first.
  rmSync(fileOf(store, rule), { force: true });
  logRules(store, "take back", [rule]);
  return rule;
}

/** Writes to the log of the run that asked, also after its end. `inTransaction` can undo the record by throwing. */
export function logRules(
  store: Store,
  verb: "add" | "take back",
  rules: readonly [AddedRule, ...AddedRule[]],
  inTransaction?: () => void,
): void {
  const events = rules.map(({ id, effect, scope, kind, label, rule, approval }) => {
    const object = `rule ${id}: ${effect} ${label}`;
    const data = { id, effect, scope, rule };
    const event: AuditEvent = { cell: "person", outcome: "noted", subject: { kind, verb, object }, approval, data };
    return [Date.now(), event] as const;
  });
  append(store, rules[0].run, "rule", JSON.stringify(batchOf(events)), { inTransaction });
}
