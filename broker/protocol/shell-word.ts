/** One word for sh, bash and zsh. For fish too, unless it holds a backslash. */
export function shellWord(text: string): string {
  return /^[\w@+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
