// Recognises a shell string that does nothing but start one program with fixed words. Unlike shell.ts, this accepts
// only what it fully understands.

const PIECE = String.raw`[\w@%+=:,./^~#\x80-\xff-]+|'[^']*'|"(?:[^"\\$\x60]|\\[^\n])*"|\\[^\n]`;
const PIECES = new RegExp(PIECE, "y");
const ASSIGNMENT = /^[A-Za-z_]\w*=/;
/** A comment, a home folder, or zsh's `=program`. Bash also expands `~` after the `=` or `:` of an assignment. */
const SPECIAL = /^[#~=]|[=:]~/;

/**
 * Keywords and built-in commands that are also installed as programs. The program of that name takes other arguments,
 * or cannot do the same.
 */
const SHELLS_OWN = new Set(
  `alias bg cd command eval exec fc fg getopts hash jobs kill printf read test time type ulimit umask unalias wait`.split(
    " ",
  ),
);

function unquote(piece: string): string {
  if (piece.startsWith("'")) return piece.slice(1, -1);
  if (piece.startsWith('"')) return piece.slice(1, -1).replace(/\\([$`"\\])/g, "$1");
  return piece.startsWith("\\") ? piece.slice(1) : piece;
}

interface Word {
  readonly value: string;
  /** The word as written, with a quote in the place of each quoted piece. */
  readonly unquoted: string;
}

/** Undefined if the text has anything but literal words. */
function wordsIn(text: string): Word[] | undefined {
  const words: Word[] = [];
  let word: Word | undefined;
  let hasLineEnded = false;
  for (let at = 0; at < text.length;) {
    const character = text.charAt(at);
    if (" \t\n".includes(character)) {
      if (word) words.push(word);
      word = undefined;
      hasLineEnded ||= character === "\n" && words.length > 0;
      at++;
      continue;
    }
    PIECES.lastIndex = at;
    const piece = PIECES.exec(text)?.[0];
    if (piece === undefined || hasLineEnded) return undefined;
    at += piece.length;
    word = {
      value: (word?.value ?? "") + unquote(piece),
      unquoted: (word?.unquoted ?? "") + (/^['"\\]/.test(piece) ? "'" : piece),
    };
  }
  if (word) words.push(word);
  return words.some(({ unquoted }) => SPECIAL.test(unquoted)) ? undefined : words;
}

/**
 * The command that does the same as `text` without a shell. Leading assignments become arguments of `env`. Undefined
 * for a string with an expansion, a redirection, a substitution or a second command.
 */
export function simpleCommand(text: string): string[] | undefined {
  const words = wordsIn(text) ?? [];
  const start = words.findIndex(({ unquoted }) => !ASSIGNMENT.test(unquoted));
  const name = words[start]?.value;
  // `env` would take such a name for an option or an assignment.
  if (!name || /^-|=/.test(name) || SHELLS_OWN.has(name)) return undefined;
  const values = words.map(({ value }) => value);
  // Each shell's `echo` agrees with the program, except about backslashes and long options.
  if (name === "echo" && values.some((value) => /\\|^--/.test(value))) return undefined;
  return start > 0 ? ["env", ...values] : values;
}

const CLAUDE_CODE_ENDING = /(?<noInput> < \/dev\/null)? && pwd -P >\| \S*\/claude-\w+-cwd$/;
const CLAUDE_CODE_EVAL = " && eval ";

/**
 * Claude Code prepares the shell, passes its model's string to `eval`, and then saves the working folder. One program
 * cannot change that folder, and Claude Code does without the file.
 */
export function insideClaudeCodesWrapper(wrapper: string): { text: string; hasNoInput: boolean } | undefined {
  const ending = CLAUDE_CODE_ENDING.exec(wrapper);
  const start = wrapper.indexOf(CLAUDE_CODE_EVAL);
  if (!ending || start < 0) return undefined;
  const [word, ...more] = wordsIn(wrapper.slice(start + CLAUDE_CODE_EVAL.length, ending.index)) ?? [];
  return word && more.length === 0 ? { text: word.value, hasNoInput: ending.groups?.noInput !== undefined } : undefined;
}
