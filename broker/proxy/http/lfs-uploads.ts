// A Git LFS batch names each object by its digest, and the server's reply says where to put it. Once a person has
// approved the batch, a request that puts exactly that content exactly there has been asked about.
import type { Readable } from "node:stream";
import { formatAuthority, normalizeHost, normalizeTarget } from "../../../policy/decide/address.js";
import { sha256 } from "../../protocol/digest.js";
import { fieldsOf } from "../../protocol/json-rpc.js";
import { PROXY_LIMITS } from "../../protocol/limits.js";
import type { Endpoint } from "../../protocol/proxy/messages.js";
import { remembered } from "../../protocol/remembered.js";
import { filtering, through } from "./body.js";
import { objectsIn, parsed, type Batch } from "./lfs-batch.js";

function keyOf(place: Pick<Endpoint, "host" | "port" | "path">, digest: string, size: number): string {
  return `${formatAuthority(place)}${place.path} ${digest} ${size}`;
}

function placeOf(href: unknown): Pick<Endpoint, "host" | "port" | "path"> | undefined {
  const url = typeof href === "string" && URL.canParse(href) ? new URL(href) : undefined;
  const host = url?.protocol === "https:" ? normalizeHost(url.hostname) : undefined;
  const target = url && normalizeTarget(url.pathname + url.search);
  return url && host && target ? { host, port: Number(url.port || 443), path: target.path + target.query } : undefined;
}

export class LfsUploads {
  readonly #approved = new Map<string, true>();

  /** Passes on the reply to an approved batch. It is held back until it has been read, unless it is very long. */
  noteReply(batch: Batch, body: Readable): Readable {
    let held: Buffer | undefined = Buffer.alloc(0);
    const push = (chunk: Uint8Array): Uint8Array => {
      if (!held) return chunk;
      const all = Buffer.concat([held, chunk]);
      held = all.length > PROXY_LIMITS.lfsReplyBytes ? undefined : all;
      return held ? new Uint8Array() : all;
    };
    const end = (): Uint8Array => {
      if (held) this.#note(batch, held);
      return held ?? new Uint8Array();
    };
    return through(body, filtering({ push, end }));
  }

  /** Whether an approved batch has announced this request. It is true once for each object. */
  take(facts: Endpoint, body: Uint8Array): boolean {
    if (this.#approved.size === 0 || facts.method !== "PUT" || facts.scheme !== "https") return false;
    return this.#approved.delete(keyOf(facts, sha256(body), body.length));
  }

  #note(batch: Batch, reply: Buffer): void {
    for (const { oid, actions } of objectsIn(parsed(reply))) {
      const size = batch.get(String(oid));
      const place = placeOf(fieldsOf(fieldsOf(actions).upload).href);
      if (size !== undefined && place) remembered(this.#approved, keyOf(place, String(oid), size), () => true);
    }
  }
}
