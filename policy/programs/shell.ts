// Picks the simple commands out of a shell string. It expands nothing, so it can show that a string is unsafe and
// never that it is safe. That is for simple-command.ts.

const TOKEN =
  /(?<blank>[ \t]+|\\\n)|(?<redirect>\d*(?:<<<|<<-?|[<>]&|&?>>?\|?|<>?)(?!\())|(?<end>\$\(|[<>]\(|[;&|()`\n])|'(?<single>[^']*)'?|"(?<double>(?:[^"\\]+|\\[^])*)"?|\\(?<escaped>[^])|[^ \t\n;&|()<>`'"\\$#]+|[^]/y;
const KEYWORDS = new Set(["!", "{", "if", "then", "elif", "else", "while", "until", "do"]);
const ASSIGNMENT = /^[A-Za-z_]\w*\+?=/;

/** Each command's words, without its keywords, assignments and redirections. It looks into one level of `eval`. */
export function simpleCommands(text: string): string[][] {
  return splitCommands(text).flatMap((words) =>
    words[0] === "eval" ? splitCommands(words.slice(1).join(" ")) : [words],
  );
}

/**
 * What the model wrote, if an agent has wrapped it in a string that prepares the shell and ends in `eval TEXT` or
 * `exec SHELL -c TEXT`. It is a guess, good for a label and for no decision.
 */
export function wrappedText(text: string): string | undefined {
  const isWrapper = (words: string[]): boolean =>
    words[0] === "eval" ? words.length === 2 : words[0] === "exec" && words.length === 4;
  return splitCommands(text).findLast(isWrapper)?.at(-1);
}

function splitCommands(text: string): string[][] {
  const commands: string[][] = [];
  const hereEnds: string[] = [];
  let words: string[] = [];
  let word: string | undefined;
  let redirect: string | undefined;

  const endWord = (): void => {
    if (word === undefined) return;
    if (redirect !== undefined && /^\d*<<-?$/.test(redirect)) hereEnds.push(word);
    if (redirect === undefined && (words.length > 0 || !(KEYWORDS.has(word) || ASSIGNMENT.test(word))))
      words.push(word);
    word = redirect = undefined;
  };

  for (let at = 0; at <= text.length;) {
    TOKEN.lastIndex = at;
    const { 0: token, groups = {} } = TOKEN.exec(text) ?? { 0: "\n", groups: { end: "\n" } };
    at += token.length;
    if (token === "#" && word === undefined) at = lineEnd(text, at);
    else if (groups.blank ?? groups.redirect ?? groups.end) {
      if (token !== "\\\n") endWord();
      redirect = groups.redirect ?? redirect;
      if (groups.end && words.length > 0) commands.push(words);
      if (groups.end) words = [];
      if (token === "\n") for (const end of hereEnds.splice(0)) at = afterHereDocument(text, at, end);
    } else {
      const quoted = groups.double?.replace(/\\([$`"\\])/g, "$1");
      word = (word ?? "") + (groups.single ?? quoted ?? groups.escaped ?? token);
      for (const [, inner, backquoted] of groups.double?.matchAll(/\\[^]|\$\(([^()"]*)\)|`([^`"]*)`/g) ?? [])
        for (const command of splitCommands(inner ?? backquoted ?? "")) commands.push(command);
    }
  }
  return commands;
}

function lineEnd(text: string, from: number): number {
  const end = text.indexOf("\n", from);
  return end < 0 ? text.length : end;
}

function afterHereDocument(text: string, from: number, delimiter: string): number {
  let at = from;
  for (let line; at < text.length && line !== delimiter;) {
    const end = lineEnd(text, at);
    line = text.slice(at, end).replace(/^\t+/, "");
    at = end + 1;
  }
  return at;
}
