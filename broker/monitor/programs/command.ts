// From a command to every program that it is seen to run, and the files that their arguments name.
import { unless } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import { baseName, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import type { Policy } from "../../../policy/model/policy.js";
import { type ParsedArguments, parseArguments } from "../../../policy/programs/arguments.js";
import { PROGRAM_EFFECTS, type ProgramFacts } from "../../../policy/programs/facts.js";
import type { PathKind, ProgramGrammar } from "../../../policy/programs/grammar.js";
import { simpleCommands } from "../../../policy/programs/shell.js";
import { CellwardError } from "../../protocol/errors.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import { visiblePath } from "../../protocol/visible.js";
import { type HeldFile, resolveFile } from "../files/resolve.js";
import { ProgramCatalogue } from "./identity.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import { absoluteFrom, type HeldExecutable, type ProgramFile, resolveExecutable } from "./resolve.js";
import type { View } from "../files/view.js";

/** `named` is what the requester asked for, also through plain wrappers. `text` was only seen in a shell string. */
type Role = "named" | "interpreter" | "started" | "text";

export interface Step {
  readonly role: Role;
  readonly argv: readonly RawPath[];
  readonly file: ProgramFile | undefined;
  readonly grammar: ProgramGrammar | undefined;
  readonly parsed: ParsedArguments;
  readonly facts: ProgramFacts;
  readonly paths: readonly { readonly kind: PathKind; readonly file: HeldFile }[];
  /** Its working folder, after options such as `-C`. */
  readonly cwd: RawPath;
}

export interface Command {
  readonly argv: readonly RawPath[];
  readonly cwd: RawPath;
  /** The program, where `argv` does not start with its name. */
  readonly path?: RawPath;
  readonly searchPath: RawPath;
  /** Started by another program or by the monitor itself, and not named by the requester. */
  readonly indirect?: boolean;
}

export interface HeldCommand extends Disposable {
  readonly program: HeldExecutable;
  readonly cwd: HeldFile;
  readonly steps: readonly Step[];
}

/** Whether any rule could object to a program that another one starts. */
export function checksPrograms({ programs, packages }: Policy): boolean {
  return programs.restricts || packages.scripts.value !== "allow" || packages.lockfile.value === "required";
}

/** `systemPath` is the PATH of the run, which says what is installed whatever the command's own PATH is. */
export function resolveCommand(view: View, policy: Policy, systemPath: RawPath, command: Command): HeldCommand {
  using owner = new Owner();
  const catalogue = new ProgramCatalogue(view, policy, systemPath);
  const steps: Step[] = [];
  const readsText = checksPrograms(policy) && !command.indirect;
  const hold = (path: RawPath, follow = true): HeldFile | undefined =>
    owner.own(unless(UNRESOLVED, () => resolveFile(view, path, { follow })));

  function visit({ argv, cwd, searchPath }: Command, role: Role, depth: number, known?: HeldExecutable): void {
    const held =
      known ?? owner.own(unless([...UNRESOLVED, "ENOEXEC"], () => resolveExecutable(view, searchPath, cwd, argv)));
    const [first = { argv, file: undefined }, ...interpreters] = held?.chain ?? [];
    add({ argv: first.argv, cwd, searchPath }, first.file, role, depth);
    for (const next of interpreters) add({ argv: next.argv, cwd, searchPath }, next.file, "interpreter", depth);
  }

  function add({ argv, cwd, searchPath }: Command, file: ProgramFile | undefined, role: Role, depth: number): void {
    if (depth > PROGRAM_LIMITS.programDepth || steps.length >= PROGRAM_LIMITS.programsPerCommand)
      throw new CellwardError("limit", "the command starts too many programs, one within another");
    const [name = "" as RawPath, ...args] = argv;
    const { grammar, genuine, ...identity } = catalogue.identify(name, file);
    const dashed = grammar?.dashed ? /^[^-]+-(.+)/.exec(baseName(name))?.slice(1) : undefined;
    const parsed = parseArguments([...(dashed ?? []), ...args], grammar);
    if (!genuine) parsed.traits.add("unknown");

    const paths: Step["paths"][number][] = [];
    for (const { kind, path } of parsed.paths) {
      // Words in a shell string are not expanded yet, so they are not resolved. Paths beyond the limit are still
      // confined by the cell.
      const judged = genuine && parsed.placed && role !== "text" && paths.length < PROGRAM_LIMITS.pathsPerProgram;
      const named = judged ? hold(absoluteFrom(cwd, path), kind !== "entry") : undefined;
      if (named) paths.push({ kind, file: named });
      if (kind === "folder") cwd = absoluteFrom(cwd, path);
    }

    const effects = PROGRAM_EFFECTS.filter((effect) => parsed.traits.has(effect));
    const wraps = effects.length === 0 && parsed.commands.length > 0;
    const facts: ProgramFacts = {
      ...identity,
      words: (parsed.words as RawPath[]).map(pathText),
      parsed: parsed.placed,
      options: ([...parsed.options] as RawPath[]).map(pathText),
      effects: effects.length > 0 ? effects : ["read"],
      widenedBy: parsed.widenedBy,
      indirect: role !== "named" || wraps,
    };
    steps.push({ role, argv, file, grammar, parsed, facts, paths, cwd });

    const place = { cwd, searchPath: (parsed.searchPath as RawPath | undefined) ?? searchPath };
    const inner = role === "named" && !wraps ? "started" : role;
    for (const words of parsed.commands) visit({ ...place, argv: words as RawPath[] }, inner, depth + 1);
    // Each exec is checked anyway. Shell text is parsed only to refuse early, before anything has run, so it may stop
    // at a limit.
    for (const words of readsText ? parsed.shellTexts.flatMap(simpleCommands) : [])
      if (steps.length < PROGRAM_LIMITS.programsPerCommand / 2)
        visit({ ...place, argv: words as RawPath[] }, "text", depth + 1);
  }

  if (command.argv.some((argument) => argument.includes("\0")))
    throw new CellwardError("invalid", "an argument holds a NUL byte");
  // A running process may have lost its working folder.
  const named = hold(command.cwd);
  const cwd = command.path === undefined || !command.indirect || named?.object ? named : hold("/" as RawPath);
  if (cwd?.status?.type !== "directory")
    throw new CellwardError("invalid", `${visiblePath(command.cwd)} is not a folder that a cell can work in`);
  const program = owner.own(resolveExecutable(view, command.searchPath, cwd.path, command.argv, command.path));
  visit({ ...command, cwd: cwd.path }, command.indirect ? "started" : "named", 0, program);
  const held = owner.move();
  return { program, cwd, steps, [Symbol.dispose]: () => held[Symbol.dispose]() };
}

/** An interpreter does what its script says, and the script has a step of its own. */
export function onlyReads({ steps }: HeldCommand): boolean {
  return steps.every(({ role, facts }) => role === "interpreter" || facts.effects.every((effect) => effect === "read"));
}
