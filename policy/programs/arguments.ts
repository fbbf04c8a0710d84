// Parses a program's arguments with its grammar. What the grammar does not account for has the effect "unknown".
import { type ArgumentKind, type Grammar, type PathKind, type ProgramGrammar, type Trait, wordsOf } from "./grammar.js";
import { isHarmlessVariable } from "./harmless-variables.js";
import { type Option, optionsIn, optionTable } from "./options.js";

export interface ParsedArguments {
  readonly words: string[];
  /** False once a word may be the value of an option that the grammar does not know. */
  placed: boolean;
  readonly options: Set<string>;
  readonly traits: Set<Trait>;
  /** The options that make a reading subcommand do more, or any subcommand run something or do the unknown. */
  widenedBy: (readonly string[])[];
  /** In order: a `folder` is the base of those that follow it. */
  readonly paths: { readonly kind: PathKind; readonly path: string }[];
  readonly secrets: string[];
  /** The subcommands and options that were taken from the grammar, and so hold no secret. */
  readonly vocabulary: Set<string>;
  /** What it starts in turn, and with which PATH if it sets one. */
  readonly commands: string[][];
  readonly shellTexts: string[];
  searchPath?: string;
}

const NO_GRAMMAR: ProgramGrammar = { does: "unknown" };

export function parseArguments(args: readonly string[], program: ProgramGrammar = NO_GRAMMAR): ParsedArguments {
  const parsed: ParsedArguments = {
    words: [],
    placed: program !== NO_GRAMMAR,
    options: new Set(),
    traits: new Set(),
    widenedBy: [],
    paths: [],
    secrets: [],
    vocabulary: new Set(),
    commands: [],
    shellTexts: [],
  };
  const pending = args.toReversed();
  const operands: string[] = [];
  const abbreviates = wordsOf(program.abbreviates);
  const usual = wordsOf(program.does);
  const given: (readonly [spellings: readonly string[], does: string[]])[] = [];
  let grammar: Grammar = program;
  let table = optionTable(program, [program]);
  let operandKinds = program.operands;
  let optionsEnded = false;

  const add = (traits: string | undefined): void =>
    wordsOf(traits).forEach((trait) => parsed.traits.add(trait as Trait));

  const takeValue = (kind: ArgumentKind, value: string): void => {
    if (kind === "write" || kind === "change") add("write");
    if (kind === "secret") parsed.secrets.push(value);
    else if (kind === "shell") parsed.shellTexts.push(value);
    else if (kind === "command") parsed.commands.push([value, ...pending.splice(0).reverse()]);
    else if (kind === "script") add(new RegExp(program.readingScript ?? "(?!)").test(value) ? "" : "unknown");
    else if (kind !== "text" && kind !== "change" && value !== "-") parsed.paths.push({ kind, path: value });
  };

  const takeOption = ({ spellings, takes, group, attached, negated }: Option): void => {
    spellings.forEach((spelling) => parsed.options.add(spelling));
    if (!group) {
      if (!grammar.open) add("unknown");
      if (!grammar.open) given.push([spellings, ["unknown"]]);
      parsed.placed &&= grammar.open === true && !grammar.commands;
      return;
    }
    if (!negated) spellings.forEach((spelling) => parsed.vocabulary.add(spelling));
    const switched = group.negated && /^(?:true|false)$/.test(pending.at(-1) ?? "") ? pending.pop() : undefined;
    if (negated || (group.negated && (attached ?? switched ?? "true") !== "true")) return add(group.negated);
    add(group.does);
    given.push([spellings, group.value === "write" ? ["write"] : wordsOf(group.does)]);
    operandKinds = group.operands ?? operandKinds;
    if (takes === ";") {
      const end = pending.findLastIndex((word, at) => word === ";" || (word === "+" && pending[at + 1] === "{}"));
      parsed.commands.push(
        pending
          .splice(Math.max(end, 0))
          .reverse()
          .slice(0, end < 0 ? undefined : -1),
      );
    }
    const value = takes === "=" ? (attached ?? pending.pop()) : attached;
    if (takes && value !== undefined) takeValue(group.value ?? "text", value);
  };

  const enter = (word: string): void => {
    const named = Object.entries(grammar.commands ?? {}).map(([names, command]) => ({
      names: names.split(" "),
      command,
    }));
    const exact = named.filter(({ names }) => names.includes(word));
    const cut =
      word && abbreviates.includes("commands")
        ? named.filter(({ names }) => names.some((name) => name.startsWith(word)))
        : [];
    const found = exact[0] ?? (cut.length === 1 ? cut[0] : undefined);
    if (word) parsed.words.push(found?.names[0] || word);
    if (found?.names[0]) parsed.vocabulary.add(found.names[0]);
    grammar = found?.command ?? { does: "unknown", open: true };
    table = optionTable(program, program.inherits ? [program, grammar] : [grammar]);
    operandKinds = grammar.operands;
    add(grammar.does);
    usual.push(...wordsOf(grammar.does));
  };

  add(program.does);
  if (program.bundles && /^[^-]/.test(args[0] ?? ""))
    for (const letter of pending.pop() ?? "") optionsIn(`-${letter}`, table, false).forEach(takeOption);

  for (let word; (word = pending.pop()) !== undefined;) {
    if (!optionsEnded && word === "--") optionsEnded = true;
    else if (!optionsEnded && word.length > 1 && word.startsWith("-"))
      optionsIn(word, table, abbreviates.includes("options")).forEach(takeOption);
    else if (grammar.commands) enter(word);
    else {
      optionsEnded ||= grammar.ordered === true;
      operands.push(word);
    }
  }
  if (grammar.commands) enter("");
  const widens = (trait: string): boolean => usual.length === 0 || trait === "execute" || trait === "unknown";
  if (!usual.includes("unknown"))
    parsed.widenedBy = given.filter(([, does]) => does.some(widens)).map(([spellings]) => spellings);

  // Only now are the operands' kinds known: `grep FILE -e PATTERN`.
  const kinds = wordsOf(operandKinds) as ArgumentKind[];
  operands.reverse().forEach((operand) => pending.push(operand));
  for (let index = 0, word; (word = pending.pop()) !== undefined; index++) {
    const kind = kinds[index] ?? kinds.at(-1) ?? "text";
    if (program.assigns && (word === "-" || word.includes("="))) {
      if (word.startsWith("PATH=")) parsed.searchPath = word.slice("PATH=".length);
      if (word !== "-" && !isHarmlessVariable(word.split("=")[0] ?? "")) add("execute");
    } else {
      parsed.words.push(word);
      takeValue(kind, word);
    }
  }
  return parsed;
}
