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
 * The command that does the same as `text` without a shell. `exported` and leading assignments become arguments of
 * `env`. Undefined for a string with an expansion, a redirection, a substitution or a second command.
 */
export function simpleCommand(text: string, exported: readonly string[] = []): string[] | undefined {
  const words = wordsIn(text) ?? [];
  const start = words.findIndex(({ unquoted }) => !ASSIGNMENT.test(unquoted));
  const name = words[start]?.value;
  // `env` would take such a name for an option or an assignment.
  if (!name || /^-|=/.test(name) || SHELLS_OWN.has(name)) return undefined;
  const values = words.map(({ value }) => value);
  // Each shell's `echo` agrees with the program, except about backslashes and long options.
  if (name === "echo" && values.some((value) => /\\|^--/.test(value))) return undefined;
  return start > 0 || exported.length > 0 ? ["env", ...exported, ...values] : values;
}

/** Each `NAME=value` of a script. Undefined if it does anything but export literal values. */
function exportsIn(script: string): string[] | undefined {
  const exported: string[] = [];
  for (const line of script.split("\n").filter((one) => !/^[ \t]*(?:#|$)/.test(one))) {
    const [command, ...words] = wordsIn(line) ?? [];
    if (command?.unquoted !== "export" || !words.every(({ unquoted }) => ASSIGNMENT.test(unquoted))) return undefined;
    for (const { value } of words) exported.push(value);
  }
  return exported;
}

/** With a snapshot of the shell, and without one. */
const CLAUDE_CODE_BEGINNING =
  /^(?:source \S+ 2>\/dev\/null \|\| true|\$\{BASH_VERSINFO.*?\/coredump_filter; \} 2>\/dev\/null \|\| :; \}) && /;
const CLAUDE_CODE_AFTER_HOOKS = "\n: && ";
const CLAUDE_CODE_EVAL = " && eval ";
const CLAUDE_CODE_ENDING = /(?<noInput> < \/dev\/null)? && pwd -P >\| \S*\/claude-\w+-cwd$/;

export interface WrappedString {
  readonly text: string;
  /** Each `NAME=value` that hooks have exported. */
  readonly exported: readonly string[];
  readonly hasNoInput: boolean;
}

/**
 * Claude Code sources a snapshot of the shell, runs the lines that its hooks have written to `CLAUDE_ENV_FILE`, and sets
 * options. It then passes its model's string to `eval`, and saves the working folder. One program cannot change that
 * folder, and Claude Code does without the file. Undefined if the hooks' lines need a shell.
 */
export function insideClaudeCodesWrapper(wrapper: string): WrappedString | undefined {
  const ending = CLAUDE_CODE_ENDING.exec(wrapper);
  const start = wrapper.indexOf(CLAUDE_CODE_EVAL);
  if (!ending || start < 0) return undefined;
  const [word, ...more] = wordsIn(wrapper.slice(start + CLAUDE_CODE_EVAL.length, ending.index)) ?? [];
  // Only the hooks put a line break before the `eval`.
  const before = wrapper.slice(0, start).replace(CLAUDE_CODE_BEGINNING, "");
  const hooksEnd = before.lastIndexOf("\n");
  if (hooksEnd >= 0 && !before.startsWith(CLAUDE_CODE_AFTER_HOOKS, hooksEnd)) return undefined;
  const exported = hooksEnd < 0 ? [] : exportsIn(before.slice(0, hooksEnd));
  if (!word || more.length > 0 || !exported) return undefined;
  return { text: word.value, exported, hasNoInput: ending.groups?.noInput !== undefined };
}
