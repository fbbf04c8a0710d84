// Replaces a file that a person keeps, in one step: a run that reloads it sees the old text or the new one.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CellwardError, messageOf } from "../../broker/protocol/errors.js";
import { POLICY_LIMITS } from "../../broker/protocol/limits.js";
import { visible } from "../../broker/protocol/visible.js";
import { tryLock } from "../../native/binding/lock.js";
import { O, openTrusted } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { pathText, rawPath } from "../../native/binding/raw-path.js";
import { truePath } from "../language/true-path.js";

const POLL_MS = 20;

/** A symlink stays, as a folder of dotfiles has them, and the file behind it is replaced. */
const targetOf = (file: string): string => pathText(truePath(rawPath(file)).path);

function failure(file: string, cause: unknown): CellwardError {
  return new CellwardError("unavailable", visible(`${file} cannot be changed: ${messageOf(cause)}`), { cause });
}

/** Keeps other edits of the file waiting. The lock is on its folder, since each edit makes a new inode. */
export async function awaitTurn(file: string): Promise<Disposable> {
  using owner = new Owner();
  try {
    const folder = path.dirname(targetOf(file));
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    const held = owner.own(openTrusted(rawPath(folder), O.RDONLY | O.DIRECTORY));
    for (const deadline = Date.now() + POLICY_LIMITS.editWaitMs; !tryLock(held); await sleep(POLL_MS))
      if (Date.now() > deadline) throw new Error("another edit is under way");
  } catch (error) {
    throw failure(file, error);
  }
  return owner.move();
}

/** Keeps the mode and the owner. */
export function replaceFile(file: string, text: string): void {
  const target = targetOf(file);
  const temporary = `${target}.${process.pid}.new`;
  try {
    using owner = new Owner();
    const before = fs.statSync(target, { throwIfNoEntry: false });
    // A rename would replace a file that its owner has made read-only.
    if (before) fs.accessSync(target, fs.constants.W_OK);
    const descriptor = fs.openSync(temporary, "wx", before ? 0o600 : 0o644);
    owner.defer(() => fs.rmSync(temporary, { force: true }));
    owner.defer(() => fs.closeSync(descriptor));
    fs.writeFileSync(descriptor, text);
    if (before) fs.fchownSync(descriptor, before.uid, before.gid);
    if (before) fs.fchmodSync(descriptor, before.mode);
    fs.fsyncSync(descriptor);
    fs.renameSync(temporary, target);
  } catch (error) {
    throw failure(file, error);
  }
}
