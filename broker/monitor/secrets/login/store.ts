// The file in which one agent's login is kept, for all workspaces. It is in the state folder, which no cell sees.
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, readFileSync } from "node:fs";
import { renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Descriptor } from "../../../../native/binding/descriptor.js";
import { unless } from "../../../../native/binding/errno.js";
import { tryLock } from "../../../../native/binding/lock.js";
import { CellwardError } from "../../../protocol/errors.js";
import type { Folders } from "../../../protocol/folders.js";
import { FORMATS, requireFormat } from "../../../protocol/formats.js";
import { fieldsOf, type Fields } from "../../../protocol/json-rpc.js";
import { LOGIN_LIMITS } from "../../../protocol/limits.js";
import { visible } from "../../../protocol/visible.js";

/** What one sign-in has given, as of its latest renewal. */
export interface Grant {
  /** Random, and kept through renewals. */
  readonly id: string;
  /** 1 after the sign-in, and one more after each renewal. */
  readonly generation: number;
  /** By their names in the token endpoint's reply. */
  readonly tokens: Readonly<Record<string, string>>;
  /** The fields of that reply that a cell may see. */
  readonly details: Fields;
  /** In milliseconds since 1970. */
  readonly issuedAt: number;
  readonly expiresAt?: number;
}

export interface StoredLogin {
  /** The endpoint that issued the tokens. */
  readonly tokenUrl?: string;
  /** Who signed in last, also after signing out. Empty if the vendor did not say. */
  readonly account?: readonly string[];
  readonly grant?: Grant;
}

function isGrant(value: unknown): boolean {
  const { id, generation, tokens, details, issuedAt } = fieldsOf(value);
  const hasTokens = Object.values(fieldsOf(tokens)).every((token) => typeof token === "string");
  const hasNumbers = Number.isSafeInteger(generation) && Number.isSafeInteger(issuedAt);
  return typeof id === "string" && hasNumbers && hasTokens && !!fieldsOf(tokens).access_token && !!details;
}

function sync(file: string): void {
  const descriptor = openSync(file, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export class LoginStore {
  readonly file: string;

  constructor(folders: Folders, agent: string) {
    this.file = path.join(folders.state, "logins", `${encodeURIComponent(agent)}.json`);
  }

  get exists(): boolean {
    return existsSync(this.file);
  }

  /** Needs no lock, since the file is only ever replaced whole. No error quotes it. */
  read(): StoredLogin {
    const text = unless(["ENOENT"], () => readFileSync(this.file, "utf8"));
    if (text === undefined) return {};
    const damaged = visible(`${this.file} is damaged; remove it, and sign in again with --login`);
    let stored: Fields;
    try {
      stored = fieldsOf(JSON.parse(text));
    } catch {
      throw new CellwardError("invalid", damaged);
    }
    requireFormat("login", stored.version, this.file);
    if ((stored.grant !== undefined && !isGrant(stored.grant)) || !Array.isArray(stored.account ?? []))
      throw new CellwardError("invalid", damaged);
    return stored as StoredLogin;
  }

  /** Hold the lock. It is on disk when this returns: the vendor has already dropped the refresh token before it. */
  write({ tokenUrl, account, grant }: StoredLogin): void {
    const text = `${JSON.stringify({ version: FORMATS.login, tokenUrl, account, grant })}\n`;
    writeFileSync(`${this.file}.new`, text, { mode: 0o600 });
    sync(`${this.file}.new`);
    renameSync(`${this.file}.new`, this.file);
    sync(path.dirname(this.file));
  }

  /** Shuts out every other run. The kernel releases the lock if this process dies. */
  async lock(signal: AbortSignal): Promise<Disposable> {
    mkdirSync(path.dirname(this.file), { recursive: true, mode: 0o700 });
    const held = new Descriptor(openSync(this.file.replace(/json$/, "lock"), "a", 0o600));
    try {
      for (let waited = 0; !tryLock(held); waited += LOGIN_LIMITS.lockRetryMs) {
        if (waited > LOGIN_LIMITS.lockMs)
          throw new CellwardError("unavailable", "another run is still renewing the login; repeat the request");
        await sleep(LOGIN_LIMITS.lockRetryMs, undefined, { signal });
      }
      return held;
    } catch (error) {
      held[Symbol.dispose]();
      throw error;
    }
  }
}
