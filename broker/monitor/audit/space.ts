// Gives the database's free pages back to the file system.
import { statfsSync } from "node:fs";
import { STORE_LIMITS } from "../../protocol/limits.js";
import type { Store } from "./store.js";

const INCREMENTAL = 2;

const numberOf = (store: Store, pragma: string): number => store.database.pragma(pragma, { simple: true }) as number;

/** In bytes. */
export function sizeOf(store: Store): { readonly used: number; readonly free: number } {
  const pageBytes = numberOf(store, "page_size");
  const free = numberOf(store, "freelist_count") * pageBytes;
  return { used: numberOf(store, "page_count") * pageBytes - free, free };
}

/** A database that an earlier release made cannot shrink until it has been rewritten once. */
export function canShrink(store: Store): boolean {
  return numberOf(store, "auto_vacuum") === INCREMENTAL;
}

/** A rewrite makes two copies of what is in use, and must leave room for runs. */
export function hasRoomToRewrite(store: Store): boolean {
  const { bavail, bsize } = statfsSync(store.folder);
  return bavail * bsize > 3 * sizeOf(store).used + STORE_LIMITS.auditSpareBytes;
}

/** A little free space is left, since the next rows will fill it. */
export function hasSpareSpace(store: Store): boolean {
  const { used, free } = sizeOf(store);
  return free > Math.max(STORE_LIMITS.auditSpareBytes, used / 10);
}

/** Moves some pages from the end of the file into free ones. The file shrinks at the next checkpoint. True if done. */
export function shrinkStep(store: Store): boolean {
  const pages = STORE_LIMITS.auditStepBytes / numberOf(store, "page_size");
  store.exclusively(() => store.database.exec(`PRAGMA incremental_vacuum(${pages})`));
  return sizeOf(store).free === 0;
}

/**
 * Copies the write-ahead log into the database, without blocking any writer. A run would otherwise do that at its
 * next commit, and wait for the disk.
 */
export function checkpoint(store: Store): void {
  store.database.pragma("wal_checkpoint(PASSIVE)");
}
