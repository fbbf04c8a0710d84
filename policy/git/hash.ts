// A repository uses one of two hash functions, which the length of a hash tells apart.
import { createHash } from "node:crypto";
import { lfsPointer } from "./lfs.js";

/** In bytes: SHA-1 and SHA-256. */
export const HASH_LENGTHS = [20, 32] as const;

export function hashName(hashBytes: number): "sha1" | "sha256" {
  return hashBytes === 20 ? "sha1" : "sha256";
}

/** What git puts at the end of an index. */
export function checksumOf(content: Uint8Array, hashBytes: number): Buffer {
  return createHash(hashName(hashBytes)).update(content).digest();
}

/** The name under which git stores this content. */
export function objectHash(type: "blob" | "tree" | "commit", content: Uint8Array, hashBytes: number): string {
  return createHash(hashName(hashBytes)).update(`${type} ${content.length}\0`).update(content).digest("hex");
}

/** Every hash that git might give such a file: SHA-1 and SHA-256, as it is, with LF for CRLF, and in Git LFS. */
export function hashesOf(content: Uint8Array, convertsLineEnds = true): string[] {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const unix =
    convertsLineEnds && bytes.includes("\r\n")
      ? [Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1")]
      : [];
  const pointer = lfsPointer(createHash("sha256").update(bytes).digest("hex"), bytes.length);
  return [bytes, ...unix, pointer].flatMap((version) =>
    HASH_LENGTHS.map((length) => objectHash("blob", version, length)),
  );
}
