// What starting a command and an exec within a cell share: the decision, the record, the question and the recheck.
import { racyPathOf } from "../../../native/binding/open.js";
import { Owner } from "../../../native/binding/owner.js";
import { beneath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { decideProgram } from "../../../policy/decide/program.js";
import { builtIn, type Decision, strictest } from "../../../policy/model/decision.js";
import { maskCommand } from "../../../policy/programs/mask.js";
import { decideInstall } from "../../../policy/programs/packages.js";
import { sha256 } from "../../protocol/digest.js";
import { visiblePath } from "../../protocol/visible.js";
import type { Cell } from "../context.js";
import type { Question, Subject } from "../subject.js";
import { type HeldFile, resolveFile } from "../files/resolve.js";
import { findRepository } from "../git/repository.js";
import { stateDigest } from "../git/state.js";
import type { HeldCommand, Step } from "./command.js";
import { digestOf } from "./identity.js";
import type { ProgramFile } from "./resolve.js";
import { unless } from "../../../native/binding/errno.js";
import { UNRESOLVED } from "../../protocol/search-path.js";

export interface ReviewedCommand extends HeldCommand {
  readonly env?: Readonly<Record<string, string>>;
  /** Resolves the same request afresh. */
  resolveAgain(): HeldCommand;
  /** What the approval is bound to. Set when a person is asked. */
  asked?: string;
}

const CLEARED = builtIn("allow", "programs/approved", "It was approved with the command that started it.");

/** Names one program with its arguments in a cell's `cleared` set. */
export function clearance({ file, argv }: Step): string {
  return JSON.stringify([file?.path, argv.slice(1)]);
}

/** What the program rules and the package rules each say about one program. */
export function decisionsOn({ policy }: Cell, step: Step, cleared?: ReadonlySet<string>): Decision[] {
  const program = decideProgram(policy, step.facts);
  const install = decideInstall(policy, step.parsed.traits, cleared !== undefined);
  if (strictest(program, install).effect === "ask" && cleared?.has(clearance(step))) return [CLEARED];
  return install ? [program, install] : [program];
}

/** `cleared` is given for an exec within a running cell. */
export function decideCommand(cell: Cell, { steps }: HeldCommand, cleared?: ReadonlySet<string>): Decision {
  const decisions = steps.flatMap((step) => decisionsOn(cell, step, cleared));
  const paths = cleared ? [] : steps.flatMap((step) => step.paths.flatMap((path) => refusalOf(cell, path) ?? []));
  return [...decisions, ...paths].reduce(strictest);
}

/**
 * Refuses a command that names a denied path, so that the user sees the rule and not just "no such file". This only
 * improves the message. It skips hidden files (they read as decoys), writes that need approval (the write itself asks)
 * and paths outside the home folder (the cell has its own /tmp and the like).
 */
function refusalOf({ run, policy, view }: Cell, { kind, file }: Step["paths"][number]): Decision | undefined {
  const leadsToRoot = [...view.roots.map(({ path }) => path), ...(view.links?.keys() ?? [])].some(
    (path) => beneath(file.path, path) !== undefined,
  );
  const inHome = beneath(rawPath(run.folders.home), file.path) !== undefined && !leadsToRoot;
  if (file.root ? file.root.kind !== "grant" || kind !== "write" : !inHome) return undefined;
  const named = { path: file.path, access: kind === "write" ? "write" : "read" } as const;
  const { effect, rule } = policy.files.at(file.path)[named.access];
  return effect === "deny"
    ? { effect, rule: { ...rule, named, reason: `It names ${pathText(file.path)}. ${rule.reason}` } }
    : undefined;
}

export function describeCommand({ run }: Cell, { program, steps }: HeldCommand): Subject {
  const [{ file, argv }] = program.chain;
  const masked = maskCommand(argv.map(pathText), (text) => run.witness.scrub(text));
  // The facts are logged too, so they keep only the words that masking left intact. Most words of a shell string go.
  const plain = new Set(masked.flatMap((word) => [word, word.split("=")[0]]));
  const programs = steps.map(({ role, grammar, facts, parsed }) => {
    const isPlain = (word: string): boolean => plain.has(word) || parsed.vocabulary.has(word);
    return {
      ...facts,
      names: facts.path === undefined && !grammar && role === "text" ? [] : facts.names,
      words: facts.words.slice(0, masked.length).map((word) => (isPlain(word) ? word : "")),
      options: facts.options.filter(isPlain),
      widenedBy: facts.widenedBy?.map((spellings) => spellings.filter(isPlain)),
    };
  });
  return {
    kind: "program",
    verb: "run",
    object: [pathText(file.path), ...masked.slice(1)].map(quoted).join(" "),
    reachedAs: argv[0] === file.path || argv[0] === file.name ? undefined : masked[0],
    facts: { programs },
  };
}

export function askAbout(cell: Cell, command: ReviewedCommand): Question {
  const line = (label: string, words: readonly string[]): string =>
    `${label.padEnd(8)}${words.map((word) => quoted(visiblePath(word as RawPath))).join(" ")}`;
  const detail = [
    line("in", [command.cwd.path]),
    ...Object.entries(command.env ?? {}).map(([name, value]) => line("with", [rawPath(`${name}=${value}`)])),
    ...command.steps.flatMap(({ file, argv, facts, paths }) => [
      line("runs", [file?.path ?? argv[0] ?? "", ...argv.slice(1)]),
      line("  does", facts.effects),
      ...paths.map((path) => line("  names", [path.file.path])),
    ]),
  ];
  command.asked = bindingOf(cell, command, command.env);
  return { binding: command.asked, detail: detail.join("\n") };
}

export function commandUnchanged(cell: Cell, command: ReviewedCommand): boolean {
  using now = unless([...UNRESOLVED, "ENOEXEC"], () => command.resolveAgain());
  return now !== undefined && bindingOf(cell, now, command.env) === command.asked;
}

/** A digest, unless the file is installed where no cell can change it. */
export function contentOfProgram({ policy }: Cell, file: ProgramFile): string {
  return file.root?.kind === "runtime" && !policy.writable.includes(file.path) ? "installed" : digestOf(file);
}

function bindingOf(cell: Cell, { cwd, steps }: HeldCommand, env: ReviewedCommand["env"]): string {
  const { view } = cell;
  using owner = new Owner();
  const home = view.roots.find(({ path }) => path === CELL_HOME)?.held.magicLink;
  const repositoryState = (folder: HeldFile | undefined): string | undefined => {
    const repository = folder?.object && findRepository(racyPathOf(folder.object));
    return repository && stateDigest(repository, home);
  };
  const bound = steps.map(({ argv, file, grammar, paths, cwd: folder }) => [
    argv,
    file && [stateOf(file), contentOfProgram(cell, file)],
    paths.map((path) => [stateOf(path.file), path.kind === "repository" && repositoryState(path.file)]),
    grammar?.repository &&
      repositoryState(owner.own(unless(UNRESOLVED, () => resolveFile(view, folder, { follow: true })))),
  ]);
  return sha256(JSON.stringify([stateOf(cwd), env, bound]));
}

export function stateOf({ path, status }: HeldFile): string {
  const content = status?.type === "file" ? [status.size, status.changedNs] : [];
  return [path, status?.device, status?.inode, ...content].join("\0");
}

export function quoted(word: string): string {
  return /^[^\s'"]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
