// Finds the passwords that well-known programs take through a short option, as in `mysql -psecret`.
import type { Span } from "./formats/field.js";

/** Each matches from the option's start up to the password. In other programs, the same letters mean something else. */
const PASSWORD_OPTIONS: readonly (readonly [program: RegExp, option: RegExp])[] = [
  [/^curl$/, /(?:-[a-zA-Z]{0,8}[uU] {0,8}|--(?:proxy-)?user[ =])["']?[^\s:"']{0,256}:/y],
  [/^(?:mysql|mariadb-?)(?:dump|admin|import|check|show|sh)?$/, /-p/y],
  [/^(?:sshpass|mongo(?:sh|dump|restore|import|export)|login)$/, /-p {0,8}/y],
  [/^(?:redis|valkey)-cli$/, /-a {1,8}/y],
  [/^(?:sqlcmd|bcp|mosquitto_[ps]ub)$/, /-P {0,8}/y],
  [/^ldap[a-z]+$/, /-w {0,8}/y],
];
/** A word of a command, without its folder or the `!` of a git alias, or the end of a command. */
const WORD = /[^\s"'()/;|&!]+|[;|\n]|&&/g;
const PASSWORD = /"([^"]{1,256})"|'([^']{1,256})'|([^\s"']{1,256})/dy;

function passwordAt(text: string, at: number): Span | undefined {
  PASSWORD.lastIndex = at;
  const match = PASSWORD.exec(text);
  if (!match) return undefined;
  if (match[3] === undefined) return match.indices?.[1] ?? match.indices?.[2];
  // An agent's permission rule, such as Bash(mysql -psecret:*), closes right after the password.
  const password = match[3].replace(/(?::\*)?\)$/, "");
  // A pair of ports follows -p in `docker run --name mysql -p3306:3306`.
  return /^(?:\*?$|\$\(|\d+:\d+$)/.test(password) ? undefined : [at, at + password.length];
}

export function commandPasswords(text: string): Span[] {
  const spans: Span[] = [];
  if (!text.includes(" -")) return spans;
  // One program may start another, as in `sshpass -p a ssh host mysql -pb`.
  const options = new Set<RegExp>();
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const named = PASSWORD_OPTIONS.find(([program]) => program.test(word))?.[1];
    if (named) options.add(named);
    if (/^(?:[;|\n]|&&)$/.test(word)) options.clear();
    if (!word.startsWith("-") || text[index - 1] !== " ") continue;
    for (const option of options) {
      option.lastIndex = index;
      const span = option.test(text) ? passwordAt(text, option.lastIndex) : undefined;
      if (!span) continue;
      spans.push(span);
      // After sshpass has its password, a further -p is the port of ssh.
      if (word === "-p") options.delete(option);
    }
  }
  return spans;
}
