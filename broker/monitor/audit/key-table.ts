/**
 * A chained hash table of 32-bit keys. An entry holds nothing but its key, and is known by its number, which counts
 * from 1 in the order of adding. A thousand hidden files give it half a million entries, so it makes no objects.
 */
export class KeyTable {
  #keys = new Int32Array(256);
  #next = new Int32Array(256);
  #buckets = new Int32Array(256);
  #shift = 24;
  /** The number that the next entry gets. */
  end = 1;
  /** The entries from here on are not in their buckets yet. */
  #linked = 1;

  /** Makes room for this many more entries. */
  reserve(count: number): void {
    if (this.end + count <= this.#keys.length) return;
    const size = Math.max(this.end + count, 2 * this.#keys.length);
    const larger = (old: Int32Array): Int32Array<ArrayBuffer> => {
      const words = new Int32Array(size);
      words.set(old.subarray(0, this.end));
      return words;
    };
    this.#keys = larger(this.#keys);
    this.#next = larger(this.#next);
  }

  /** There must be room for it. It is found only after `link`. */
  add(key: number): void {
    this.#keys[this.end++] = key;
  }

  /**
   * `runs` has the first entry of each run of entries, in order. An entry that repeats a key of its own run may be left
   * out.
   */
  link(runs: readonly number[]): void {
    if (this.end > 2 * this.#buckets.length) {
      this.#shift = Math.clz32(this.end);
      this.#buckets = new Int32Array(2 ** (32 - this.#shift));
      this.#linked = 1;
    }
    const firstNew = runs.findLastIndex((first) => first <= this.#linked);
    for (let run = Math.max(firstNew, 0); run < runs.length; run++)
      this.#linkRun(runs[run] as number, runs[run + 1] ?? this.end);
    this.#linked = this.end;
  }

  #linkRun(first: number, end: number): void {
    const keys = this.#keys;
    const buckets = this.#buckets;
    for (let entry = Math.max(first, this.#linked); entry < end; entry++) {
      const key = keys[entry] as number;
      const bucket = this.#bucketOf(key);
      const head = buckets[bucket] as number;
      if (head >= first && keys[head] === key) continue;
      this.#next[entry] = head;
      buckets[bucket] = entry;
    }
  }

  /** The next entry with this key, the latest first. Zero stands for both ends of the list. */
  after(entry: number, key: number): number {
    let found = (entry === 0 ? this.#buckets[this.#bucketOf(key)] : this.#next[entry]) as number;
    while (found !== 0 && this.#keys[found] !== key) found = this.#next[found] as number;
    return found;
  }

  /** `after` can still go on from it. */
  unlink(entry: number): void {
    const next = this.#next;
    const bucket = this.#bucketOf(this.#keys[entry] as number);
    let before = this.#buckets[bucket] as number;
    if (before === entry) this.#buckets[bucket] = next[entry] as number;
    else {
      while (next[before] !== entry) before = next[before] as number;
      next[before] = next[entry] as number;
    }
  }

  #bucketOf(key: number): number {
    return Math.imul(key, 0x9e3779b1) >>> this.#shift;
  }
}
