// What a person can answer to a question.

/** How long a rule that a person adds will hold. */
export const SCOPES = ["run", "workspace"] as const;
export type Scope = (typeof SCOPES)[number];

/** Yes or no to this request alone, or yes with a rule. */
export type Choice = boolean | Scope;

/** Asks on a terminal. Resolves to undefined if it could not ask, or if `signal` withdrew the question. */
export type Prompt = (text: string, signal: AbortSignal, offersRule: boolean) => Promise<Choice | undefined>;

export function scopeNamed(word: unknown): Scope | undefined {
  return SCOPES.find((scope) => scope === word);
}

/** What a line that a person typed means. A rule takes its whole word, so that no slip of one key adds it. */
export function choiceTyped(line: string, offersRule: boolean): Choice | undefined {
  const word = line.toLowerCase();
  if (/^(y|yes|n|no)$/.test(word)) return word.startsWith("y");
  return offersRule ? scopeNamed(word) : undefined;
}
