/** Stable codes for everything that Cellward itself reports. docs/protocol.md lists the same. */
export const ERROR_CODES = [
  "refused",
  "needs-approval",
  "not-approved",
  "object-changed",
  "witnessed",
  "limit",
  "invalid",
  "unavailable",
  "system",
  "cancelled",
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

/** A failure whose message is written for a person or a model, and is safe to print as it is. */
export class CellwardError extends Error {
  /** The untrusted words that the message quotes, such as a server's last. */
  declare readonly quoted?: string;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions & { readonly quoted?: string },
  ) {
    super(message, options);
    if (options?.quoted) this.quoted = options.quoted;
  }
}

export function messageOf(error: unknown): string {
  // The parsers of TOML, YAML and TypeScript have no bound of their own on nesting or on the length of a token.
  if (error instanceof RangeError && error.message.startsWith("Maximum call stack"))
    return "the input is nested too deeply, or a part of it is too long";
  return error instanceof Error ? error.message : String(error);
}

/** With --fail-on-refusal, in the place of 0. */
export const SOMETHING_REFUSED = 123;

/** The exit codes of a command that did not start. The last two are those that a shell would give. */
export const OWN_FAILURE = 125;
export const CANNOT_RUN = 126;
export const NOT_FOUND = 127;
