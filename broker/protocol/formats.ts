// The version of each format that outlives a process. docs/compatibility.md lists the same.
import { CellwardError } from "./errors.js";
import { visible } from "./visible.js";

export const FORMATS = { log: 1, journal: 2, pin: 1, trust: 1, offer: 1, output: 1, login: 1, rule: 1 } as const;

/** `subject` names what was read. */
export function requireFormat(format: keyof typeof FORMATS, found: unknown, subject: string): void {
  if (found === FORMATS[format]) return;
  const cause = typeof found === "number" ? otherFormat(found, FORMATS[format]) : "has no format version";
  throw new CellwardError("invalid", `${visible(subject)} ${cause}`);
}

export function otherFormat(found: number, known: number): string {
  return `has format ${found}, and this Cellward reads ${known}${found > known ? "; it needs a newer Cellward" : ""}`;
}
