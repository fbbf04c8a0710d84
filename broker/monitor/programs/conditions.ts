// What follows for a command's start from the decision on it, in a new cell or a running one.
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import type { Policy } from "../../../policy/model/policy.js";
import { maskCommand } from "../../../policy/programs/mask.js";
import { decideInstall, packageEnvironment } from "../../../policy/programs/packages.js";
import type { Run } from "../context.js";
import type { Refusal } from "../refusal.js";
import { type HeldCommand, onlyReads, type Step } from "./command.js";

export interface Conditions {
  /** Its cell must allow no writes and no network. */
  readonly reads: boolean;
  /** These win over the requester's variables. */
  readonly env: Readonly<Record<string, string>>;
  /** The ends of names that it tries to write although it only reads. Nobody is told of those refusals. */
  readonly expectedWrites: readonly string[];
}

export function conditionsOf({ policy }: Run, command: HeldCommand, approved: boolean): Conditions {
  const reads = onlyReads(command);
  const grammars = reads ? command.steps.flatMap(({ grammar }) => grammar ?? []) : [];
  const isAboutScripts = command.steps.some((step) => asksAboutScripts(policy, step));
  return {
    reads,
    env: {
      ...Object.fromEntries(grammars.flatMap(({ readOnlyEnv = {} }) => Object.entries(readOnlyEnv))),
      ...packageEnvironment(policy, approved && isAboutScripts),
    },
    expectedWrites: grammars.flatMap(({ triesToWrite }) => triesToWrite?.split(" ") ?? []),
  };
}

/** A yes turns install scripts on for the whole command. */
export function asksAboutScripts(policy: Policy, { parsed }: Step): boolean {
  return decideInstall(policy, parsed.traits, false)?.effect === "ask";
}

export function isExpected({ subject }: Refusal, expectedWrites: Iterable<string>): boolean {
  return [...expectedWrites].some((name) => subject.object.endsWith(name));
}

/** Undo can go back to the state before each command. */
export function markForUndo({ journal, witness }: Run, argv: readonly RawPath[]): void {
  journal.beginCommand(maskCommand(argv.map(pathText), (text) => witness.scrub(text)).join(" "));
}
