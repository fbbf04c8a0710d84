// The results of pure functions, which a kept monitor holds between runs by a digest of their input. The input is read
// anew for each run, so no result can be stale. Only for results that hold no secret.
import { sha256 } from "../protocol/digest.js";
import { HOSTING_LIMITS } from "../protocol/limits.js";

export class Memo implements Disposable {
  readonly #results = new Map<string, string | Buffer>();
  #bytes = 0;

  /** `name` stands for `compute`. The caller must not change the result. */
  of<T extends string | Buffer>(name: string, input: string, compute: (input: string) => T): T {
    const key = `${name} ${sha256(input)}`;
    const known = this.#results.get(key) as T | undefined;
    if (known !== undefined) return known;
    const result = compute(input);
    // A result may be a slice that keeps the whole input in memory.
    const copy = typeof result === "string" ? Buffer.from(result).toString() : Buffer.from(result);
    const bytes = key.length + copy.length;
    if (bytes > HOSTING_LIMITS.memoBytes) return result;
    if (this.#bytes + bytes > HOSTING_LIMITS.memoBytes) this[Symbol.dispose]();
    this.#results.set(key, copy);
    this.#bytes += bytes;
    return result;
  }

  /** It can be used again afterwards. */
  [Symbol.dispose](): void {
    this.#results.clear();
    this.#bytes = 0;
  }
}
