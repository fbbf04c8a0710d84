// The forms in which the monitor accepts the proxy's values.
import { z } from "zod";
import { depthError } from "../../../protocol/json-depth.js";
import { PROXY_LIMITS, LOGIN_LIMITS, USERS_LOGIN_LIMITS } from "../../../protocol/limits.js";
import { SINK_KINDS } from "../../../protocol/proxy/witness.js";
import { isNormalHost } from "../../network/endpoint.js";

export const count = z.int().nonnegative();
export const text = z.string().max(PROXY_LIMITS.textCharacters);
export const longText = z.string().max(PROXY_LIMITS.requestCharacters);
const word = z.string().max(256);

export const host = word.refine(isNormalHost);
export const port = z.int().min(1).max(65_535);

const tunnel = z.strictObject({ scheme: z.literal("tcp"), host, port, uploadBytes: count.optional() });

/** Without a method, the policy would only be asked whether any request could be allowed. */
const request = z.strictObject({
  scheme: z.enum(["http", "https"]),
  host,
  port,
  method: word.regex(/^[A-Z-]+$/),
  path: longText.regex(/^\/[!-~]*$/),
  uploadBytes: count.optional(),
  publishes: z.boolean().optional(),
  ownCredential: z.boolean().optional(),
  relay: word.optional(),
  unreadable: word.optional(),
  onlyReads: z.boolean().optional(),
  isAnnounced: z.boolean().optional(),
});

export const endpoint = z.discriminatedUnion("scheme", [request, tunnel]);

export const carried = z
  .array(z.strictObject({ placeholder: word, user: z.string().max(USERS_LOGIN_LIMITS.nameCharacters).optional() }))
  .max(USERS_LOGIN_LIMITS.perRequest);

export const tokenReply = z
  .record(z.string(), z.unknown())
  .refine((reply) => !depthError(reply) && JSON.stringify(reply).length <= LOGIN_LIMITS.messageBytes);

const sink = z.object({
  kind: z.enum(SINK_KINDS),
  name: text,
  cell: text,
  part: word.optional(),
  network: count.optional(),
});

export const report = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("value"),
    sink,
    source: z.object({ kind: z.enum(["canary", "secret"]), name: text }),
    form: word,
    partial: z.boolean(),
    offset: count,
  }),
  z.object({ kind: z.literal("key-shape"), sink, shape: word, offset: count }),
  z.object({ kind: z.enum(["unread", "unredactable"]), sink }),
]);
