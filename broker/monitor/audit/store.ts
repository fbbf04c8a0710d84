// Opens the SQLite database that holds the audit log and the approval queue. A user has one, which all their monitors
// and commands may have open at the same time.
import { chmodSync, closeSync, constants, mkdirSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import Sqlite from "better-sqlite3";
import { Owner } from "../../../native/binding/owner.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import type { Folders } from "../../protocol/folders.js";
import { FORMATS, requireFormat } from "../../protocol/formats.js";
import { STORE_LIMITS } from "../../protocol/limits.js";
import { adviceOn } from "./damage.js";
import { GENESIS, readHead, writeHead } from "./head.js";

const SCHEMA = `
  CREATE TABLE records (
    seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, run TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
    hash TEXT NOT NULL
  );
  CREATE INDEX records_by_run ON records (run);
  CREATE INDEX records_of_starts ON records (seq) WHERE kind = 'start';
  CREATE TABLE approvals (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, state TEXT NOT NULL, binding TEXT NOT NULL, expires INTEGER NOT NULL,
    shown TEXT NOT NULL
  );
  CREATE TABLE watchers (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT NOT NULL);
  PRAGMA user_version = ${FORMATS.log};`;

/** Earlier releases pass over this table, so their runs can go on writing beside ours. Its version is in its name. */
const TOTALS = `
  CREATE TABLE IF NOT EXISTS totals_v1 (
    id INTEGER PRIMARY KEY, base INTEGER NOT NULL, through INTEGER NOT NULL, counts TEXT NOT NULL
  );
  INSERT OR IGNORE INTO totals_v1 VALUES (1, 0, 0, '{}');`;

export interface Store extends Disposable {
  readonly folder: string;
  readonly database: Sqlite.Database;
  /** The descriptor of the file that holds the chain's head. */
  readonly head: number;
  /** Prepares a statement, and caches it by its text. */
  sql<Row = never>(text: string): Sqlite.Statement<unknown[], Row>;
  /** Runs `act` in a transaction that holds the write lock from its start. */
  exclusively<T>(act: () => T): T;
  /** Runs `act` on one snapshot of the database. It takes no lock, and must not write. */
  consistently<T>(act: () => T): T;
}

export function openStore({ state: folder }: Pick<Folders, "state">): Store {
  using owner = new Owner();
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    chmodSync(folder, 0o700);
    const head = openSync(`${folder}/audit.head`, constants.O_RDWR | constants.O_CREAT, 0o600);
    owner.defer(() => closeSync(head));
    const database = openDatabase(`${folder}/state.db`);
    owner.defer(() => database.close());
    const statements = new Map<string, Sqlite.Statement>();
    const sql = (text: string): Sqlite.Statement => {
      const statement = statements.get(text) ?? database.prepare(text);
      statements.set(text, statement);
      return statement;
    };
    const transaction = database.transaction((act: () => unknown) => act());
    const { immediate: exclusively, deferred: consistently } = transaction;
    const parts = { folder, database, head, sql, exclusively, consistently } as Omit<Store, symbol>;
    prepareFormat(parts);
    const owned = owner.move();
    return { ...parts, [Symbol.dispose]: () => owned[Symbol.dispose]() };
  } catch (cause) {
    const text = `cannot open the audit log in ${folder}: ${messageOf(cause)}${adviceOn(cause, folder)}`;
    throw new CellwardError("unavailable", text, { cause });
  }
}

export function openDatabase(file: string): Sqlite.Database {
  // Pass the addon's path explicitly: better-sqlite3's own search for it takes milliseconds.
  const nativeBinding = createRequire(import.meta.url).resolve("better-sqlite3/build/Release/better_sqlite3.node");
  return new Sqlite(file, { nativeBinding, timeout: STORE_LIMITS.databaseBusyMs });
}

function prepareFormat({ database, head, exclusively }: Omit<Store, symbol>): void {
  const format = (): unknown => database.pragma("user_version", { simple: true });
  if (format() === 0) {
    useWriteAheadLog(database);
    exclusively(() => {
      if (format() !== 0) return;
      database.exec(SCHEMA + TOTALS);
      // If the database was deleted but `audit.head` remains, keep it, so that verification reports the lost rows.
      if (!readHead(head)) writeHead(head, GENESIS);
    });
  }
  requireFormat("log", format(), "it");
  // With NORMAL, a commit needs no fsync. It survives a crash of the process, but not a power failure.
  database.pragma("synchronous = NORMAL");
  const hasTotals = database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'totals_v1'").get();
  if (!hasTotals) exclusively(() => database.exec(TOTALS));
}

/**
 * Retries on SQLITE_BUSY. SQLite ignores the busy timeout for this lock, because two processes that create the database
 * at the same time could deadlock.
 */
function useWriteAheadLog(database: Sqlite.Database): void {
  for (const deadline = Date.now() + STORE_LIMITS.databaseBusyMs; ;) {
    try {
      // This counts only if it comes before the file's first page is written.
      database.pragma("auto_vacuum = INCREMENTAL");
      database.pragma("journal_mode = WAL");
      return;
    } catch (error) {
      if ((error as { code?: string }).code !== "SQLITE_BUSY" || Date.now() > deadline) throw error;
    }
  }
}
