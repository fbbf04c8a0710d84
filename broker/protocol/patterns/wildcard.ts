/** One character of a pattern, or a test that one character of the text has to pass. */
export type WildcardPart = string | ((character: string) => boolean);
export type Wildcard = string | readonly WildcardPart[];

/** `*` is any run of characters and `?` is one. Unlike a regular expression, it takes at most length × length steps. */
export function wildcardMatches(pattern: Wildcard, text: string): boolean {
  let inPattern = 0;
  let inText = 0;
  // After a mismatch, the last star takes one more character and matching resumes behind it.
  let star = -1;
  let resume = 0;
  while (inText < text.length) {
    const wanted = pattern[inPattern];
    if (wanted === "*") {
      star = inPattern++;
      resume = inText;
    } else if (typeof wanted === "function" ? wanted(text.charAt(inText)) : wanted === "?" || wanted === text[inText]) {
      inPattern++;
      inText++;
    } else if (star >= 0) {
      inPattern = star + 1;
      inText = ++resume;
    } else return false;
  }
  while (pattern[inPattern] === "*") inPattern++;
  return inPattern === pattern.length;
}

export function hasWildcard(text: string): boolean {
  return /[*?]/.test(text);
}

/** From the start, or from the end. */
type Step = 1 | -1;

function literalLength(pattern: Wildcard, step: Step): number {
  let length = 0;
  for (; length < pattern.length; length++) {
    const part = partAt(pattern, length, step);
    if (typeof part !== "string" || part === "*" || part === "?") break;
  }
  return length;
}

function partAt(pattern: Wildcard, offset: number, step: Step): WildcardPart | undefined {
  return pattern[step === 1 ? offset : pattern.length - 1 - offset];
}

interface Filed<Value> {
  readonly pattern: Wildcard;
  readonly value: Value;
  readonly literalLength: number;
}

interface Branch<Value> {
  /** Until a name first gets here, also the patterns that belong further down. */
  patterns: Filed<Value>[];
  next?: Map<WildcardPart | undefined, Branch<Value>>;
}

/** Finds the patterns that match a name. Each is filed under its literal start or end, so the others are not tried. */
export class WildcardIndex<Value> {
  private readonly starts: Branch<Value> = { patterns: [] };
  private readonly ends: Branch<Value> = { patterns: [] };
  private readonly isEmpty: boolean;

  constructor(patterns: readonly { pattern: Wildcard; value: Value }[]) {
    this.isEmpty = patterns.length === 0;
    for (const { pattern, value } of patterns) {
      const start = literalLength(pattern, 1);
      const end = literalLength(pattern, -1);
      (start >= end ? this.starts : this.ends).patterns.push({ pattern, value, literalLength: Math.max(start, end) });
    }
  }

  collect(name: string, found: Value[]): void {
    if (this.isEmpty) return;
    walk(this.starts, name, 1, found);
    walk(this.ends, name, -1, found);
  }
}

function walk<Value>(root: Branch<Value>, name: string, step: Step, found: Value[]): void {
  let branch: Branch<Value> | undefined = root;
  for (let offset = 0; branch; offset++) {
    branch.next ??= split(branch, offset, step);
    for (const { pattern, value } of branch.patterns) if (wildcardMatches(pattern, name)) found.push(value);
    branch = branch.next.get(partAt(name, offset, step));
  }
}

/** Moves the patterns that have a further plain character into a branch for that character. */
function split<Value>(branch: Branch<Value>, offset: number, step: Step): NonNullable<Branch<Value>["next"]> {
  const next = new Map<WildcardPart | undefined, Branch<Value>>();
  for (const filed of branch.patterns) {
    if (filed.literalLength === offset) continue;
    const character = partAt(filed.pattern, offset, step);
    const further = next.get(character) ?? { patterns: [] };
    next.set(character, further);
    further.patterns.push(filed);
  }
  branch.patterns = branch.patterns.filter((filed) => filed.literalLength === offset);
  return next;
}
