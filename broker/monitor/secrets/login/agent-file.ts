// An agent's own login file. Its cell gets one with placeholders. The first release left one with the real tokens.
import type { LoginFile } from "../../../../policy/model/policy.js";
import { fieldsOf, type Fields } from "../../../protocol/json-rpc.js";
import { valueAt } from "../../../protocol/value-at.js";
import { detailAt, replyForCell } from "./grant.js";
import type { Grant } from "./store.js";

export function fileForCell({ fields, expired }: LoginFile, stored: Grant): string {
  // An earlier generation is renewed from the store, without the vendor.
  const grant = expired ? { ...stored, generation: 0, expiresAt: 1 } : stored;
  const { scope } = grant.details;
  const known: Fields = {
    ...replyForCell(grant),
    scopes: typeof scope === "string" ? scope.split(" ") : undefined,
    expires_at: grant.expiresAt,
    issued_at: new Date(grant.issuedAt).toISOString(),
  };
  const document: Fields = {};
  for (const [place, source] of Object.entries(fields)) {
    const names = place.split(".");
    const last = names.pop() ?? "";
    const table = names.reduce((outer, name) => (outer[name] = { ...fieldsOf(outer[name]) }), document);
    table[last] = Object.hasOwn(known, source) ? known[source] : detailAt(grant, source);
  }
  return JSON.stringify(document);
}

/** The token endpoint's reply from which the agent has made `document`, as far as that tells. */
export function replyInFile({ fields }: LoginFile, document: unknown): Fields {
  const found = Object.entries(fields).map(([place, source]) => [source, valueAt(document, place)]);
  const { scopes, expires_at: expiresAt, ...reply } = Object.fromEntries(found) as Fields;
  if (Array.isArray(scopes)) reply.scope = scopes.join(" ");
  if (typeof expiresAt === "number") reply.expires_in = (expiresAt - Date.now()) / 1000;
  return reply;
}
