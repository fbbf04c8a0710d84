// GraphQL and Git LFS send reads and writes to one route, as POST. Whatever is not plainly a read counts as a write.
import { isUtf8 } from "node:buffer";
import type { IncomingHttpHeaders } from "node:http";
import { asBuffer } from "../detector/detector.js";
import { hasOnlyQueries } from "./graphql.js";
import { visitJsonValues } from "./json-values.js";

interface Call {
  readonly mediaType: string;
  readonly keys: readonly string[];
  /** The key whose text says what the call does. */
  readonly deciding: string;
  reads(text: string): boolean;
}

const FLUSH_PACKET = Buffer.from("0000");

const GRAPHQL: Call = {
  mediaType: "application/json",
  keys: ["query", "variables", "operationName"],
  deciding: "query",
  reads: hasOnlyQueries,
};

const LFS_BATCH: Call = {
  mediaType: "application/vnd.git-lfs+json",
  keys: ["operation", "objects", "transfers", "ref", "hash_algo"],
  deciding: "operation",
  reads: (operation) => operation === "download",
};

export function isLfsBatch(path: string): boolean {
  return path.endsWith("/objects/batch");
}

/** Servers disagree about a key that is repeated or in another case, so the call has each known key at most once. */
function decidingText({ keys, deciding }: Call, json: string): string | undefined {
  const found: string[] = [];
  let isPlain = true;
  let isTop = true;
  visitJsonValues(json, ([key, inner], token) => {
    if (key === undefined) isPlain &&= isTop && token === "{";
    else if (key === deciding && inner === undefined) found.push(token);
    else isPlain &&= keys.includes(key);
    isTop = false;
  });
  const [token = ""] = found;
  return isPlain && found.length === 1 && token.startsWith('"') ? (JSON.parse(token) as string) : undefined;
}

/** `body` is whole. A query in `path` rules a read out, since some servers let it override the body. */
export function onlyReads(method: string, path: string, headers: IncomingHttpHeaders, body: Uint8Array): boolean {
  // Before a large push, git tries its login with a list of no commands.
  if (method === "POST" && /^[^?]*\/git-receive-pack$/.test(path)) return asBuffer(body).equals(FLUSH_PACKET);
  const call = path.endsWith("/graphql") ? GRAPHQL : isLfsBatch(path) ? LFS_BATCH : undefined;
  if (!call || method !== "POST" || path.includes("?") || !isUtf8(body)) return false;
  if (headers["content-type"]?.toLowerCase().replace(/; ?charset=utf-8$/, "") !== call.mediaType) return false;
  try {
    const text = decidingText(call, asBuffer(body).toString());
    return text !== undefined && call.reads(text);
  } catch (error) {
    if (error instanceof SyntaxError) return false;
    throw error;
  }
}
