// Tells which variables were set for this one command, as in `NODE_ENV=test cellward run`. A parent's initial
// environment is all that /proc shows, so a difference from it may as well come from a start-up file or an earlier
// `export`. A name needs further evidence, and without any it is left out.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { unless } from "../../native/binding/errno.js";
import { isHarmlessVariable } from "../../policy/programs/harmless-variables.js";
import type { Environment } from "../protocol/folders.js";
import { UNRESOLVED } from "../protocol/search-path.js";

/** Bash lists a command's own variables first. The rest follow in the order of its hash table, which nearly starts with SHELL. */
const ENDS_BASHS_OWN = ["SHELL", "PWD", "HOME", "PATH", "_"];
/** Terminals and shell frameworks export these. */
const OF_THE_SESSION = /^(COLUMNS|LINES|CLICOLOR\w*|DO_NOT_TRACK|COLORTERM|TERM|LANG\w*|LC_\w+|TZ)$/;

const SYSTEM_FILES = ["/etc/environment", "/etc/profile", "/etc/bash.bashrc", "/etc/bashrc", "/etc/zsh/zshenv"];
const USER_FILES = ".profile .bash_profile .bash_login .bashrc .zshenv .zprofile .zshrc .config/fish/config.fish";

/** The bucket of a name in that table, which uses FNV-1. One name in 500 comes before SHELL by chance. */
function bashBucket(name: string): number {
  return Buffer.from(name).reduce((hash, byte) => Math.imul(hash, 16777619) ^ byte, 2166136261) & 1023;
}

function read(file: string): string | undefined {
  return unless([...UNRESOLVED, "EPERM", "ESRCH"], () =>
    statSync(file).isFile() ? readFileSync(file, "utf8") : undefined,
  );
}

function startUpLines({ HOME }: Environment): string[] {
  const dropIns = unless(UNRESOLVED, () => readdirSync("/etc/profile.d")) ?? [];
  const files = [
    ...SYSTEM_FILES,
    ...dropIns.map((name) => `/etc/profile.d/${name}`),
    ...USER_FILES.split(" ").map((name) => `${HOME}/${name}`),
  ];
  return files.flatMap((file) => read(file)?.split("\n") ?? []);
}

/** `env` is in the order in which the command got it from the process `parentId`. */
export function namesSetForCommand(env: Environment, parentId: number): string[] {
  const names = Object.keys(env);
  // Bash and zsh put `_` last. Any other program may have changed the order.
  const isFromShell = names.at(-1) === "_";
  const boundary = names.findIndex((name) => ENDS_BASHS_OWN.includes(name));
  const first = isFromShell ? names.slice(0, boundary) : [];
  const leading = first.filter((name) => bashBucket(name) > bashBucket("SHELL"));
  // Only bash's order tells. Elsewhere, these are the names that people set for one command.
  const usual = names.filter((name) => isHarmlessVariable(name) && !OF_THE_SESSION.test(name));
  if (leading.length + usual.length === 0) return [];

  const inherited = read(`/proc/${parentId}/environ`)?.split("\0");
  if (!inherited) return [];
  const isNew = (name: string): boolean => !inherited.includes(`${name}=${env[name]}`);
  const parent = read(`/proc/${parentId}/comm`)?.trim();
  const byOrder = parent === "zsh" ? [] : leading;
  const byName = isFromShell && parent === "bash" ? [] : usual;
  const found = [...new Set([...byOrder, ...byName])].filter((name) => /^\w+$/.test(name) && isNew(name));
  const lines = found.length > 0 ? startUpLines(env) : [];
  const isExportedAtStart = (name: string): boolean =>
    lines.some((line) => line.split(/\W/).includes(name) && (line.includes(env[name] ?? "") || /[$`~]/.test(line)));
  return found.filter((name) => !isExportedAtStart(name)).sort();
}
