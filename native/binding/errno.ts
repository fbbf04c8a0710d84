import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";

export const ERRNO = constants.errno;
export type ErrnoName = keyof typeof ERRNO;

const NAMES = new Map(Object.entries(ERRNO).map(([name, errno]) => [errno, name as ErrnoName]));

/** A failed system call. These are routine answers to a cell, so no stack is captured. */
export class SystemError extends Error {
  readonly errno: number;
  readonly code: ErrnoName | undefined;

  constructor(cause: number | ErrnoName) {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = 0;
    super();
    Error.stackTraceLimit = limit;
    this.errno = typeof cause === "number" ? cause : ERRNO[cause];
    this.code = NAMES.get(this.errno);
  }

  override get message(): string {
    return getSystemErrorMap().get(-this.errno)?.[1] ?? this.code ?? `error ${this.errno}`;
  }
}

export function checked(result: number): number {
  if (result < 0) throw new SystemError(-result);
  return result;
}

/** For a call whose result is a number only if it has failed. */
export function checkedValue<Value extends string | object>(result: Value | number): Value {
  if (typeof result === "number") throw new SystemError(-result);
  return result;
}

/** The errno of a failure from the addon or from Node's own calls. */
export function errnoOf(error: unknown): number | undefined {
  const errno = error instanceof Error && "errno" in error ? error.errno : undefined;
  return typeof errno === "number" ? Math.abs(errno) : undefined;
}

/** Runs `attempt`, and gives undefined if it fails for one of the `expected` reasons. */
export function unless<T>(expected: readonly ErrnoName[], attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    const errno = errnoOf(error);
    if (expected.some((name) => ERRNO[name] === errno)) return undefined;
    throw error;
  }
}

/** Runs `act`. Returns false if it fails with one of the `expected` errors. Any other error is thrown. */
export function succeeds(expected: readonly ErrnoName[], act: () => void): boolean {
  const result = unless(expected, () => {
    act();
    return true;
  });
  return result ?? false;
}
