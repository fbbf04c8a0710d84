import { parseArgs } from "node:util";
import type { Command, Invocation, Options } from "./command.js";

/** `args` are the words after the command's name. Throws for an unknown option, but does not count the operands. */
export function parseInvocation<O extends Options>(
  command: Command<O>,
  args: readonly string[],
): Invocation<O> & { readonly wantsHelp: boolean } {
  const split = command.takesRest && args.includes("--") ? args.indexOf("--") : args.length;
  const options: Options = { ...command.options, help: { type: "boolean", short: "h", help: "" } };
  const { values, positionals: operands } = parseArgs({ args: args.slice(0, split), options, allowPositionals: true });
  return {
    options: values as Invocation<O>["options"],
    operands,
    rest: args.slice(split + 1),
    wantsHelp: values.help === true,
  };
}
