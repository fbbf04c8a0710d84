// Errors that keep their meaning when they pass between the monitor and the proxy.
import { CellwardError, ERROR_CODES, type ErrorCode, messageOf } from "../errors.js";
import { fieldsOf } from "../json-rpc.js";
import { visible, visibleLines } from "../visible.js";

const STATUSES = [400, 403, 408, 413, 415, 502, 503, 504] as const;
const CODES: Readonly<Record<number, ErrorCode>> = {
  400: "invalid",
  403: "refused",
  415: "invalid",
  502: "unavailable",
};

/** A failure on the way to a server, with the HTTP status that tells a client of it. */
export class NetworkError extends CellwardError {
  constructor(
    readonly status: (typeof STATUSES)[number],
    message: string,
    cause?: unknown,
  ) {
    super(CODES[status] ?? "limit", visible(cause === undefined ? message : `${message}: ${messageOf(cause)}`), {
      cause,
    });
  }
}

/** A refusal that the monitor has already recorded, as it arrives from the other process. */
export class RecordedRefusal extends CellwardError {}

export function encodeError(error: unknown): object {
  const message = messageOf(error);
  if (!(error instanceof CellwardError)) return { code: "unavailable", message };
  return {
    code: error.code,
    message,
    quoted: error.quoted,
    status: error instanceof NetworkError ? error.status : undefined,
    // The monitor's own refusals are the errors that name a rule.
    isRefusal: error instanceof RecordedRefusal || "rule" in error,
  };
}

/** Takes any value, since the proxy is not trusted. */
export function decodeError(encoded: unknown): CellwardError {
  const fields: Record<string, unknown> = fieldsOf(encoded);
  const message = typeof fields.message === "string" ? visibleLines(fields.message) : "an unknown error";
  const status = STATUSES.find((known) => known === fields.status);
  if (status) return new NetworkError(status, message);
  const code = ERROR_CODES.find((known) => known === fields.code) ?? "unavailable";
  const quoted = typeof fields.quoted === "string" ? fields.quoted : undefined;
  return new (fields.isRefusal === true ? RecordedRefusal : CellwardError)(code, message, { quoted });
}
