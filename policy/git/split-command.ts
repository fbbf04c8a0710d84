/**
 * The words of a command that git runs without a shell, such as `gpg.ssh.defaultKeyCommand`. Only quotes and
 * backslashes mean something. Undefined where git would report an error.
 */
export function splitCommand(text: string): string[] | undefined {
  const part = /([ \t\r\n]+)|'([^']*)'|"((?:[^"\\]|\\[^])*)"|((?:[^ \t\r\n'"\\]|\\[^])+)/y;
  const words = [""];
  while (part.lastIndex < text.length) {
    const match = part.exec(text);
    if (!match) return undefined;
    const [, blank, single, double, bare = ""] = match;
    if (blank) words.push("");
    else words.push(`${words.pop()}${single ?? (double ?? bare).replace(/\\([^])/g, "$1")}`);
  }
  return words;
}
