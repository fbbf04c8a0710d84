// Reads the JSON of a Git LFS batch call, and of its reply.
import { fieldsOf } from "../../protocol/json-rpc.js";

/** By digest, the size of each object. */
export type Batch = ReadonlyMap<string, number>;

export function parsed(body: Uint8Array): Record<string, unknown> {
  try {
    return fieldsOf(JSON.parse(Buffer.from(body).toString()));
  } catch {
    return {};
  }
}

export function objectsIn({ objects }: Record<string, unknown>): Record<string, unknown>[] {
  return Array.isArray(objects) ? objects.map(fieldsOf) : [];
}

/** The objects that a batch is to upload. Undefined for any other body. */
export function uploadsIn(body: Uint8Array): Batch | undefined {
  const call = parsed(body);
  if (call.operation !== "upload") return undefined;
  const batch = new Map<string, number>();
  for (const { oid, size } of objectsIn(call)) {
    if (typeof oid !== "string" || typeof size !== "number" || !Number.isSafeInteger(size) || size < 0)
      return undefined;
    batch.set(oid, size);
  }
  return batch.size > 0 ? batch : undefined;
}
