import { randomBytes } from "node:crypto";

const BASE62 = Buffer.from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789");
const LENGTH = 32;
const MOST_PER_BATCH = 512;

/** Random throughout: a prefix that canaries shared would be a witness for all of them. */
function randomLetters(count: number): Buffer {
  const bytes = randomBytes(count);
  for (let at = 0; at < count; at++) bytes[at] = BASE62[(bytes[at] ?? 0) % BASE62.length] ?? 0;
  return bytes;
}

export function randomCanary(): string {
  return randomLetters(LENGTH).toString("latin1");
}

/** Makes canaries in growing batches, since asking for random bytes costs more than making them. */
export class CanarySupply {
  #letters: Buffer = Buffer.alloc(0);
  #used = 0;

  next(): string {
    if (this.#used === this.#letters.length) {
      this.#letters = randomLetters(Math.min(this.#letters.length * 4 || LENGTH, MOST_PER_BATCH * LENGTH));
      this.#used = 0;
    }
    return this.#letters.toString("latin1", this.#used, (this.#used += LENGTH));
  }
}
