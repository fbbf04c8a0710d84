// Arguments as the log keeps them. Known secrets are scrubbed elsewhere; this hides what only looks like one.
import { PROGRAM_LIMITS } from "../../broker/protocol/limits.js";
import { parseArguments } from "./arguments.js";
import { grammarOf } from "./grammar.js";

const MASK = "[masked]";
const SECRET_NAME = String.raw`(?:token|secret|passw(?:or)?d|passphrase|pass|pwd|key|auth(?:orization)?|credentials?|cookie|signature)`;
const VALUE = String.raw`(?:"[^"]*"|'[^']*'|[^\s"'&;]+)`;
/** The first group of each stays. */
const SHAPES = [
  /(:\/\/)[^\s/]+(?=@)/g,
  new RegExp(String.raw`(${SECRET_NAME}(?:[_-]\w{1,32})?["']? ?[=:] ?)(?:(?:bearer|basic|token) )?${VALUE}`, "gi"),
  new RegExp(String.raw`((?<![\w-])--?[\w-]{0,32}${SECRET_NAME} )${VALUE}`, "gi"),
  /(\bbearer |(?<![\w-])(?:-u|--user)[ =]?["']?[^\s:]{0,128}:)[^\s"']+/gi,
];
const PRECEDES_SECRET = new RegExp(String.raw`^(?:-[\w-]{0,32}|\S{0,128}[_.:]\w{0,32})${SECRET_NAME}$`, "i");

function maskText(text: string): string {
  // Most words of a command. The shapes take longer to compile than such a word does to check.
  if (/^[\w./-]{0,19}$/.test(text)) return text;
  return SHAPES.reduce((masked, shape) => masked.replace(shape, `$1${MASK}`), text).replace(/[\w+=-]{20,}/g, (word) =>
    word.split(/[_+=-]/).some((run) => run.length >= 20 && /\d/.test(run) && /\D/.test(run)) ? MASK : word,
  );
}

/** Any word may name a program, whose grammar then marks the secrets among the words after it. */
export function maskCommand(command: readonly string[], scrub: (text: string) => string): string[] {
  // Scrubbed first: a known secret that was cut would no longer be found.
  const words = command.slice(0, PROGRAM_LIMITS.loggedArguments).map(scrub);
  const secrets = [...new Set(words)].flatMap((word) => {
    const grammar = grammarOf(word.slice(word.lastIndexOf("/") + 1));
    return grammar ? parseArguments(words.slice(words.indexOf(word) + 1), grammar).secrets.filter(Boolean) : [];
  });
  const masked = words.map((word, index) => {
    if (PRECEDES_SECRET.test(words[index - 1] ?? "") && !word.startsWith("--")) return MASK;
    const secret = secrets.find((value) => word === value || (word.startsWith("-") && word.endsWith(value)));
    return secret ? shortened(word.slice(0, -secret.length)) + MASK : shortened(maskText(word));
  });
  return command.length > words.length ? [...masked, `[${command.length - words.length} more]`] : masked;
}

function shortened(word: string): string {
  const { loggedArgumentStart: start, loggedArgumentEnd: end } = PROGRAM_LIMITS;
  const omitted = word.length - start - end;
  return omitted > 0 ? `${word.slice(0, start)}[${omitted} more]${word.slice(-end)}` : word;
}
