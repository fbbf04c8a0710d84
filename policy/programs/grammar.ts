// The shape of the files in grammars/. Lists of words are written as one string with spaces.
import { readFileSync } from "node:fs";
import { installed } from "../../native/binding/installation.js";
import type { ProgramEffect } from "./facts.js";

/** An effect, or how an install treats its lock file and the packages' scripts. */
export type Trait = ProgramEffect | "locked" | "scripts" | "no-scripts";

/** `entry` is a path whose last symlink is not followed. `change` is text whose presence makes the command write. */
export type PathKind = "read" | "entry" | "write" | "folder" | "repository";
export type ArgumentKind = PathKind | "text" | "change" | "secret" | "script" | "shell" | "command";

export interface OptionGroup {
  /** Such as `-o,--output=`. The ending `=` takes a value, `?` an attached one, and `;` all words up to `;` or `+`. */
  readonly names: string;
  readonly value?: ArgumentKind;
  readonly does?: string;
  /** Stands in for `does` after `--no-NAME`, `--NAME=false` or `--NAME false`. */
  readonly negated?: string;
  /** Stands in for the command's own. */
  readonly operands?: string;
}

export interface Grammar {
  /** Traits. A command with none only reads. */
  readonly does?: string;
  /** The kind of each operand. The last repeats. */
  readonly operands?: string;
  /** A string names one of the program's `sets`. */
  readonly options?: readonly (OptionGroup | string)[];
  /** By name and aliases. `""` serves when none is given. */
  readonly commands?: Readonly<Record<string, Grammar>>;
  /** Options end at the first operand. */
  readonly ordered?: boolean;
  /** Options that are not listed add nothing to `does`. Elsewhere they make the effect unknown. */
  readonly open?: boolean;
}

export interface ProgramGrammar extends Grammar {
  readonly sets?: Readonly<Record<string, readonly OptionGroup[]>>;
  /** What may be cut to a unique prefix: `options`, `commands`. */
  readonly abbreviates?: string;
  /** Subcommands take the program's options too. */
  readonly inherits?: boolean;
  /** The first word may be option letters with no dash, as in `tar czf`. */
  readonly bundles?: boolean;
  /** Takes NAME=VALUE before its command. */
  readonly assigns?: boolean;
  /** A pattern for the `script` arguments that only read. */
  readonly readingScript?: string;
  /** One file that is many programs, told apart by the name that it is called by. */
  readonly multicall?: boolean;
  /** Called as `NAME-WORD`, it runs the subcommand WORD. */
  readonly dashed?: boolean;
  /** Acts on the git repository of its working folder. */
  readonly repository?: boolean;
  /** For a cell that cannot write. */
  readonly readOnlyEnv?: Readonly<Record<string, string>>;
  /** The end of a path that it tries to write even then, and does without. */
  readonly triesToWrite?: string;
}

export function wordsOf(list: string | undefined): string[] {
  return list?.split(" ").filter(Boolean) ?? [];
}

let byName: ReadonlyMap<string, ProgramGrammar | string> | undefined;
const files = new Map<string, unknown>();

/** The index holds small grammars itself, and names the files of large ones, which are read only when needed. */
export function grammarOf(name: string): ProgramGrammar | undefined {
  byName ??= new Map(
    Object.entries(read("index.json") as Record<string, ProgramGrammar | string>).flatMap(([names, entry]) =>
      wordsOf(names).map((one) => [one, entry] as const),
    ),
  );
  const entry = byName.get(name) ?? byName.get(/^(\D+)[\d.]+$/.exec(name)?.[1] ?? "");
  return typeof entry === "string" ? (read(entry) as ProgramGrammar) : entry;
}

function read(file: string): unknown {
  if (!files.has(file))
    files.set(file, JSON.parse(readFileSync(installed(`policy/programs/grammars/${file}`), "utf8")));
  return files.get(file);
}
