/**
 * What `matchAll` gives, for a global pattern that never matches an empty text. `matchAll` copies its pattern, which
 * takes longer than searching a short text.
 */
export function matchesIn(text: string, pattern: RegExp): RegExpExecArray[] {
  const matches = [];
  pattern.lastIndex = 0;
  for (let match; (match = pattern.exec(text));) matches.push(match);
  return matches;
}
