// The queue of pending approval requests, in the database that monitors and the `approvals` command share. Each change
// of state is a single SQL statement, so if two processes race, exactly one succeeds.
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { Choice } from "../../protocol/choice.js";
import { CellwardError } from "../../protocol/errors.js";
import { isAlive, processMark } from "../audit/process-mark.js";
import type { Store } from "../audit/store.js";
import type { Subject } from "../subject.js";
import { logRules, saveRule, type AddedRule, type RuleDraft, type StoredRule } from "./rules.js";

export interface Pending extends Omit<Subject, "facts"> {
  readonly id: string;
  readonly run: string;
  readonly workspace: string;
  readonly cell: string;
  readonly rule: RuleRef;
  readonly expires: number;
  readonly detail: string;
  /** What a rule would cover, each completing "allow ...". Empty if none can be added. */
  readonly covers: readonly string[];
}

/** What each answer leaves behind. The monitor chooses it, so whoever answers can add nothing else. */
export interface Drafts {
  readonly allow: readonly RuleDraft[];
  readonly deny: readonly RuleDraft[];
  /** Where the workspace's rules are stored. */
  readonly workspacePlace: string;
}

type Shown = Omit<Pending, "id" | "expires" | "detail"> & { readonly drafts?: Drafts };

/**
 * The detail (a diff, for example) is stored in a file, not in the database: SQLite leaves deleted data in its free
 * pages and its write-ahead log.
 */
function detailFile(store: Store, id: string): string {
  return `${store.folder}/questions/${id}`;
}

export function enqueue(
  store: Store,
  { id, expires, detail, ...shown }: Pending,
  binding: string,
  drafts?: Drafts,
): void {
  mkdirSync(`${store.folder}/questions`, { recursive: true });
  // Insert the row first, so that a crash leaves no file that `sweep` would miss. Rows in state 'draft' are not listed.
  store
    .sql("INSERT INTO approvals VALUES (?, ?, 'draft', ?, ?, ?)")
    .run(id, processMark(), binding, expires, JSON.stringify({ ...shown, drafts }));
  writeFileSync(detailFile(store, id), detail, { mode: 0o600 });
  store.sql("UPDATE approvals SET state = 'pending' WHERE id = ?").run(id);
}

export function stateOf(store: Store, id: string): "pending" | "approved" | "denied" | undefined {
  return store.sql<{ state: never }>("SELECT state FROM approvals WHERE id = ?").get(id)?.state;
}

class NoLongerWaiting extends Error {}

/**
 * Records a person's answer, and gives the rules that it added. Undefined if the request is unknown, answered or
 * expired, or its monitor has died. Throws, and leaves the request waiting, if a rule is chosen where none is offered.
 */
export function answer(store: Store, id: string, choice: Choice): AddedRule[] | undefined {
  sweep(store);
  const row = store
    .sql<{ owner: string; shown: string }>("SELECT owner, shown FROM approvals WHERE id = ? AND state = 'pending'")
    .get(id);
  if (!row) return undefined;
  const rules = rulesFrom(id, JSON.parse(row.shown) as Shown, row.owner, choice);
  const [first, ...others] = rules;
  if (!first && typeof choice === "string") throw new CellwardError("refused", noRuleFor(id));

  // The monitor sees the answer only once its rules are logged and stored, so the next request already meets them.
  const record = (): void => {
    const update = store.sql("UPDATE approvals SET state = ? WHERE id = ? AND state = 'pending' AND expires > ?");
    if (update.run(choice ? "approved" : "denied", id, Date.now()).changes === 0) throw new NoLongerWaiting();
    for (const rule of rules) saveRule(store, rule);
  };
  try {
    // A "no" is logged as the refusal that it causes.
    if (first && choice) logRules(store, "add", [first, ...others], record);
    else store.exclusively(record);
  } catch (error) {
    if (error instanceof NoLongerWaiting) return undefined;
    throw error;
  }
  rmSync(detailFile(store, id), { force: true });
  return rules;
}

function noRuleFor(id: string): string {
  const cause = "it is not about a few files, hosts or commands, or the admin's policy does not leave them to you";
  return `no rule can be added for ${id}: ${cause}. It is still waiting: approve it once, or deny it`;
}

function rulesFrom(approval: string, { run, workspace, drafts }: Shown, owner: string, choice: Choice): StoredRule[] {
  if (choice === true || !drafts) return [];
  const effect = choice ? "allow" : "deny";
  const scope = choice || "run";
  const where = scope === "run" ? { place: run, owner } : { place: drafts.workspacePlace };
  return drafts[effect].map((draft) => ({
    id: randomBytes(4).toString("hex"),
    effect,
    scope,
    ...draft,
    run,
    approval,
    workspace,
    added: Date.now(),
    ...where,
  }));
}

/** Uses up an approval. Returns true at most once for each, and only if `binding` is what was approved. */
export function spend(store: Store, id: string, binding: string): boolean {
  const take = store.sql("DELETE FROM approvals WHERE id = ? AND state = 'approved' AND binding = ? AND expires > ?");
  return take.run(id, binding, Date.now()).changes === 1;
}

export function withdraw(store: Store, id: string): void {
  rmSync(detailFile(store, id), { force: true });
  store.sql("DELETE FROM approvals WHERE id = ?").run(id);
}

/** Removes expired requests, and the requests and watchers of processes that have died. */
export function sweep(store: Store): void {
  type Owned = { id: string; owner: string; expires: number };
  for (const { id, owner, expires } of store.sql<Owned>("SELECT id, owner, expires FROM approvals").all())
    if (expires <= Date.now() || !isAlive(owner)) withdraw(store, id);
  for (const { id, owner } of store.sql<Owned>("SELECT id, owner FROM watchers").all())
    if (!isAlive(owner)) store.sql("DELETE FROM watchers WHERE id = ?").run(id);
}

/** Oldest first. The text comes from a cell and is not escaped: show it with `describePending`. */
export function listPending(store: Store): Pending[] {
  sweep(store);
  const rows = store.sql<{ id: string; expires: number; shown: string }>(
    "SELECT id, expires, shown FROM approvals WHERE state = 'pending' ORDER BY rowid",
  );
  return rows.all().flatMap(({ id, expires, shown }) => {
    const detail = unless(["ENOENT"], () => readFileSync(detailFile(store, id), "utf8"));
    // The monitor of an earlier release gives no `covers`.
    const { drafts: _drafts, covers = [], ...fields } = JSON.parse(shown) as Shown;
    return detail === undefined ? [] : [{ id, ...fields, covers, expires, detail }];
  });
}

/** Registers this process as showing the queue to a person, until the result is disposed of or the process dies. */
export function registerWatcher(store: Store): Disposable {
  const { lastInsertRowid: id } = store.sql("INSERT INTO watchers (owner) VALUES (?)").run(processMark());
  return {
    [Symbol.dispose]() {
      store.sql("DELETE FROM watchers WHERE id = ?").run(id);
    },
  };
}

export function hasWatcher(store: Store): boolean {
  const watchers = store.sql<{ owner: string }>("SELECT owner FROM watchers").all();
  return watchers.some(({ owner }) => isAlive(owner));
}
