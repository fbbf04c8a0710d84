// What a monitor keeps for the next run in its workspace. None of it holds a secret or a decision.
import { statSync } from "node:fs";
import { openStore, type Store } from "../audit/store.js";
import type { Folders } from "../../protocol/folders.js";
import { Memo } from "../memo.js";
import { KeptInventories } from "./kept-inventories.js";
import { SpareSandbox } from "./spare-sandbox.js";

/** Changes if the state folder or its files are replaced. A kept connection would then write to deleted files. */
function identityOf({ state }: Folders): string {
  const inodes = ["state.db", "audit.head"].map((name) => statSync(`${state}/${name}`, { throwIfNoEntry: false })?.ino);
  return JSON.stringify([state, inodes]);
}

export class WorkspaceCache implements Disposable {
  readonly inventories = new KeptInventories();
  readonly sandbox = new SpareSandbox();
  readonly memo = new Memo();
  #idle: { store: Store; identity: string } | undefined;

  /** Disposing of the result keeps the connection open: closing the last one makes SQLite checkpoint and fsync. */
  openStore(folders: Folders): Store {
    if (this.#idle?.identity !== identityOf(folders)) this.#closeIdleStore();
    const lent = this.#idle ?? { store: openStore(folders), identity: identityOf(folders) };
    this.#idle = undefined;
    const giveBack = (): void => {
      if (this.#idle !== lent) this.#closeIdleStore();
      this.#idle = lent;
    };
    return { ...lent.store, [Symbol.dispose]: giveBack };
  }

  #closeIdleStore(): void {
    this.#idle?.store[Symbol.dispose]();
    this.#idle = undefined;
  }

  /** It can be used again afterwards. */
  [Symbol.dispose](): void {
    this.inventories[Symbol.dispose]();
    this.sandbox[Symbol.dispose]();
    this.memo[Symbol.dispose]();
    this.#closeIdleStore();
  }
}
