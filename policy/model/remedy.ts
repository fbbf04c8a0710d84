// The remedy "add this to a list in your policy". A rule keeps it as a sentence, which is what the log stores. Whoever
// shows it knows the run's policy file, and reads the sentence back to name that file and the command that edits it.

/** A list in a policy, written as in TOML: `network.allow`, `files.lift."host-executed/ci"`. */
export type ListKey = `${string}.${string}`;

export interface ListRemedy {
  /** What stands before ", add". */
  readonly lead: string;
  readonly key: ListKey;
  readonly value?: string;
}

/**
 * `value` means itself, and may come from a cell: a refusal gives no command for one that is unsafe. Leave it out to
 * have it taken from the refused request, as the narrowest value that allows it. Add nothing to the result.
 */
export function remedyToAdd(key: ListKey, value?: string, lead = "to allow it"): string {
  return `${lead}, add ${value === undefined ? "it" : JSON.stringify(value)} to ${key} in your policy`;
}

// A quote within a value is escaped, so no value can pass for the end of the sentence.
const SENTENCE = /^(.*?), add (?:it|("(?:[^"\\]|\\.)*")) to (\w+(?:\.(?:[\w-]+|"[^"\\]+"))+) in your policy$/s;

/** What `remedyToAdd` was given, or undefined for any other remedy. */
export function listRemedyIn(remedy: string): ListRemedy | undefined {
  const [, lead, quoted, key] = SENTENCE.exec(remedy) ?? [];
  if (lead === undefined) return undefined;
  return { lead, key: key as ListKey, value: quoted === undefined ? undefined : (JSON.parse(quoted) as string) };
}
