// Remembers which contents of policy files have passed the schema, since loading that takes a fifth of a start. The
// record holds nothing of a file but its digest and the order of its keys. Each file is still read and parsed.
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { sha256 } from "../../broker/protocol/digest.js";
import { POLICY_LIMITS } from "../../broker/protocol/limits.js";
import type { Parsed } from "./parse.js";
import type { Document } from "./schema.js";
import type { Table } from "./toml.js";

/**
 * The schema changes no value, but it orders each table's keys, and rules are named in that order. For each table,
 * depth first, this has the positions at which its keys stand in the file.
 */
type KeyOrders = number[][];

const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === null;

function ordersOf(written: unknown, checked: unknown): KeyOrders {
  if (Array.isArray(written)) return written.flatMap((item, index) => ordersOf(item, (checked as unknown[])[index]));
  if (!isTable(written)) return [];
  const keys = Object.keys(checked as Table);
  const positions = new Map(Object.keys(written).map((key, position) => [key, position]));
  const inner = keys.flatMap((key) => ordersOf(written[key], (checked as Table)[key]));
  return [keys.map((key) => positions.get(key) ?? -1), ...inner];
}

/** Throws unless each table keeps all its keys. */
function reordered(written: unknown, orders: Iterator<number[], undefined>): unknown {
  if (Array.isArray(written)) return written.map((item) => reordered(item, orders));
  if (!isTable(written)) return written;
  const keys = Object.keys(written);
  const ordered = (orders.next().value ?? []).flatMap((position) => keys[position] ?? []);
  if (ordered.length !== keys.length || new Set(ordered).size !== keys.length) throw new Error("not this table's keys");
  return Object.fromEntries(ordered.map((key) => [key, reordered(written[key], orders)]));
}

/** A record that is missing, damaged or cannot be written costs only time, so no error here is passed on. */
export class CheckedFiles {
  readonly #file: string;

  /** No cell can see `stateFolder`. `build` changes whenever the schema may have. */
  constructor(
    stateFolder: string,
    private readonly build: string,
  ) {
    this.#file = `${stateFolder}/checked-policies-v1`;
  }

  /** Undefined unless this very content has passed. */
  async parse(file: string, bytes: Uint8Array, digest: string): Promise<Parsed | undefined> {
    const start = this.#lineStart(digest);
    const line = this.#lines().find((one) => one.startsWith(start));
    if (line === undefined) return undefined;
    try {
      const { value, places } = (await import("./toml.js")).readToml(file, bytes);
      const orders = JSON.parse(line.slice(start.length)) as KeyOrders;
      return { document: reordered(value, orders.values()) as Document, places };
    } catch {
      return undefined;
    }
  }

  /** `parsed` is what the schema has made of `bytes`. It is recorded only if `parse` would give just that. */
  async add(file: string, bytes: Uint8Array, digest: string, { document }: Parsed): Promise<void> {
    if (bytes.length > POLICY_LIMITS.checkedBytes) return;
    try {
      const { value } = (await import("./toml.js")).readToml(file, bytes);
      const orders = ordersOf(value, document);
      if (isDeepStrictEqual(reordered(value, orders.values()), document))
        this.#putFirst(this.#lineStart(digest) + JSON.stringify(orders));
    } catch {
      // The schema checks this file again next time.
    }
  }

  #putFirst(line: string): void {
    const text = [line, ...this.#lines(), ""].join("\n");
    const draft = `${this.#file}.${process.pid}`;
    try {
      writeFileSync(draft, text.slice(0, text.lastIndexOf("\n", POLICY_LIMITS.checkedBytes) + 1), { mode: 0o600 });
      renameSync(draft, this.#file);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  #lineStart(digest: string): string {
    return `${sha256(`${digest} ${this.build}`)} `;
  }

  #lines(): string[] {
    try {
      return readFileSync(this.#file, "latin1").split("\n").slice(0, -1);
    } catch {
      return [];
    }
  }
}
