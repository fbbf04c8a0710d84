// Lets the rules for a program apply to a shell string that only starts that program. The program then runs in the
// shell's place. A shell would first read start-up files and functions that a cell can write, and so could run anything.
import { unless } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { decideProgram } from "../../../policy/decide/program.js";
import { type Decision, strictest } from "../../../policy/model/decision.js";
import type { Policy } from "../../../policy/model/policy.js";
import { grammarOf } from "../../../policy/programs/grammar.js";
import { insideClaudeCodesWrapper, simpleCommand } from "../../../policy/programs/simple-command.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import type { View } from "../files/view.js";
import { type Command, type HeldCommand, resolveCommand } from "./command.js";

/** These make no difference to one program, except by the start-up files that they choose. */
const PLAIN_OPTION = /^(-[celu]+|--login|--noprofile|--norc)$/;

export interface RequestedCommand extends Command {
  /** An agent has started it, and may have wrapped its model's string. */
  readonly isFromAgent?: boolean;
}

export interface HeldRequest extends HeldCommand {
  /** The wrapper that was left out would have given the program /dev/null as its standard input. */
  readonly hasNoInput?: boolean;
}

/** The string of `SHELL -c STRING`, if only `[programs] default` stands in the way of that shell. */
function stringOfShell(policy: Policy, { steps: [step] }: HeldCommand): string | undefined {
  if (step?.role !== "named" || !step.facts.installedAs.some((name) => grammarOf(name) === grammarOf("sh")))
    return undefined;
  const [text] = step.parsed.shellTexts;
  if (text !== step.argv.at(-1) || !step.argv.slice(1, -1).every((word) => PLAIN_OPTION.test(word))) return undefined;
  return decideProgram(policy, { ...step.facts, indirect: true }).effect === "allow" ? text : undefined;
}

function decisionOn(policy: Policy, { steps }: HeldCommand): Decision {
  return steps.map(({ facts }) => decideProgram(policy, facts)).reduce(strictest);
}

/** As `resolveCommand`. A shell is left out only where its one program gets a milder decision than the shell would. */
export function resolveRequest(
  view: View,
  policy: Policy,
  systemPath: RawPath,
  command: RequestedCommand,
): HeldRequest {
  using owner = new Owner();
  const asGiven = owner.own(resolveCommand(view, policy, systemPath, command));
  const written = policy.programs.restricts ? stringOfShell(policy, asGiven) : undefined;
  const wrapped = written !== undefined && command.isFromAgent ? insideClaudeCodesWrapper(written) : undefined;
  const argv = simpleCommand(wrapped?.text ?? written ?? "", wrapped?.exported) as RawPath[] | undefined;
  const inner = owner.own(
    argv &&
      unless([...UNRESOLVED, "ENOEXEC"], () =>
        resolveCommand(view, policy, systemPath, { cwd: command.cwd, searchPath: command.searchPath, argv }),
      ),
  );
  const innerDecision = inner && decisionOn(policy, inner);
  const isMilder = innerDecision && strictest(innerDecision, decisionOn(policy, asGiven)) !== innerDecision;
  const chosen = inner && isMilder ? { ...inner, hasNoInput: wrapped?.hasNoInput } : asGiven;
  const held = owner.move();
  return { ...chosen, [Symbol.dispose]: () => held[Symbol.dispose]() };
}
