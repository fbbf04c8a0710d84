// A command's variables: those of the command cell, with the changes that the agent made to its own.
import { rawPath, type RawPath } from "../../../native/binding/raw-path.js";

type Variables = Readonly<Record<string, string>>;

export interface EnvironmentChanges {
  readonly set: ReadonlyMap<RawPath, RawPath>;
  readonly unset: ReadonlySet<RawPath>;
}

/**
 * An agent sets these to keep git from the system's settings. A cell's system file also tells git which files are hidden,
 * and how to log in and sign.
 */
const KEPT = ["GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

const asBytes = (env: Variables): Map<RawPath, RawPath> =>
  new Map(Object.entries(env).map(([name, value]) => [rawPath(name), rawPath(value)]));

/**
 * `given` is what the agent's cell started with, and `entries` what the agent passes to a command. A variable that it
 * merely inherited is no change, so the model's address and placeholders stay behind.
 */
export function changesTo(given: Variables, entries: readonly RawPath[]): EnvironmentChanges {
  const before = asBytes(given);
  const now = new Map(
    entries.flatMap((entry) => {
      const end = entry.indexOf("=");
      return end > 0 ? [[entry.slice(0, end) as RawPath, entry.slice(end + 1) as RawPath] as const] : [];
    }),
  );
  return {
    set: new Map([...now].filter(([name, value]) => before.get(name) !== value && !KEPT.includes(name))),
    unset: new Set([...before.keys()].filter((name) => !now.has(name) && !KEPT.includes(name))),
  };
}

/** Gives `NAME=VALUE` entries. The policy's `enforced` variables win over the agent's. */
export function environmentWith(base: Variables, { set, unset }: EnvironmentChanges, enforced: Variables): RawPath[] {
  const kept = [...asBytes(base)].filter(([name]) => !unset.has(name));
  return [...new Map([...kept, ...set, ...asBytes(enforced)])].map((pair) => pair.join("=") as RawPath);
}
