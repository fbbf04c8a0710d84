// What a rule for one command covers: these executables, with these arguments and variables, in this folder.
import { unless } from "../../../native/binding/errno.js";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { maskCommand } from "../../../policy/programs/mask.js";
import { PROGRAM_LIMITS } from "../../protocol/limits.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import type { Cell } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import type { PerformOptions } from "../operation.js";
import type { RuleTarget } from "../subject.js";
import type { HeldCommand, Step } from "./command.js";
import { asksAboutScripts } from "./conditions.js";
import { digestOf } from "./identity.js";
import { absoluteFrom, type ProgramFile } from "./resolve.js";
import { clearance, contentOfProgram, decisionsOn, quoted, stateOf, type ReviewedCommand } from "./review.js";

/** As in `--file=NAME`, `key=NAME`, `-fNAME` and `@NAME`. */
const NAMES_WITHIN = [/^[^=]*=(.+)/s, /^-\w(.+)/s, /^[^@]*@(.+)/s];

/** `cleared` is given for an exec within a running cell. */
export function commandTargets(
  cell: Cell,
  command: ReviewedCommand,
  cleared?: ReadonlySet<string>,
): RuleTarget[] | undefined {
  const targets: RuleTarget[] = [];
  for (const step of command.steps) {
    const asks = decisionsOn(cell, step, cleared).filter(({ effect }) => effect === "ask");
    if (asks.length === 0) continue;
    const parts = partsAround(command, step);
    // The rest of a shell string would get the install scripts too, and a rule does not look at it.
    const hasRest = command.steps.some((other) => other.role === "text" && other !== step);
    if (hasRest && !cleared && asksAboutScripts(cell.policy, step)) return undefined;
    if (parts.some(({ argv }) => argv.length > PROGRAM_LIMITS.argumentsPerRule)) return undefined;
    // The exec of a program in a shell string is checked again, and no variables are known then.
    const env = Object.entries((step.role !== "text" && command.env) || {}).sort();
    const key = JSON.stringify([env, parts.map((part) => identityOf(cell, part))]);
    const label = labelOf(cell, parts[0] ?? step, env);
    targets.push(...asks.map(({ rule }): RuleTarget => ({ kind: "command", key, label, rule })));
  }
  return targets;
}

/**
 * The programs that a running cell may execute without another question. A rule clears no word of a shell string: the
 * shell may change its folder first, so the rule has to match again at the exec.
 */
export function clearedBy({ approved, byAddedRule }: PerformOptions, steps: readonly Step[]): string[] {
  return approved ? steps.filter(({ role }) => !byAddedRule || role !== "text").map(clearance) : [];
}

/** A program's wrappers, its interpreters and what it starts all decide what it does. A shell string's other words do not. */
function partsAround({ steps }: HeldCommand, step: Step): Step[] {
  if (step.role !== "text") return steps.filter(({ role }) => role !== "text");
  const following = steps.slice(steps.indexOf(step) + 1);
  const end = following.findIndex(({ role }) => role !== "interpreter");
  return [step, ...(end < 0 ? following : following.slice(0, end))];
}

function identityOf(cell: Cell, { file, argv, cwd, facts }: Step): unknown[] {
  // One file may be many programs, as busybox is, and `names` tells them apart.
  return [
    file?.path,
    file && contentOfProgram(cell, file),
    facts.names[0],
    argv.slice(1),
    cwd,
    filesNamed(cell, cwd, argv),
  ];
}

/**
 * Any argument may be a script, as in `bash deploy.sh`, so a rule ends when a file that one names is changed.
 * Anything else counts by its true path.
 */
function filesNamed({ view }: Cell, cwd: RawPath, argv: readonly RawPath[]): unknown[] {
  const words = argv
    .slice(1)
    .flatMap((word) => [word, ...NAMES_WITHIN.flatMap((form) => form.exec(word)?.slice(1) ?? [])]);
  return words.map((word) => {
    using file = unless(UNRESOLVED, () => resolveFile(view, absoluteFrom(cwd, word), { follow: true }));
    if (file?.status?.type !== "file" || !file.object) return file?.path;
    return file.status.size > PROGRAM_LIMITS.digestedArgumentBytes
      ? stateOf(file)
      : [file.path, digestOf(file as ProgramFile)];
  });
}

function labelOf({ run }: Cell, { file, argv, cwd, role }: Step, env: readonly (readonly [string, string])[]): string {
  const [name = "", ...words] = maskCommand(argv.map(pathText), (text) => run.witness.scrub(text));
  const line = [file ? pathText(file.path) : name, ...words].map(quoted).join(" ");
  const given = env.length > 0 ? ` with these values of ${env.map(([variable]) => variable).join(", ")}` : "";
  const variables = role === "text" ? " with any variables" : given;
  return `running ${line} in ${pathText(cwd)}${variables}, until it or a file that it names changes`;
}
