// The option --env.
import type { Environment } from "../protocol/folders.js";

const OPTION = /^([A-Za-z_]\w*)(?:=([^]*))?$/;

/** A name that the caller has not set gives nothing, and `tell` hears of it. No message shows a value. */
export function parseEnvOptions(
  options: readonly string[],
  env: Environment,
  tell: (text: string) => void,
): Record<string, string> {
  const entries = options.flatMap((option) => {
    const [, name, written] = OPTION.exec(option) ?? [];
    if (name === undefined) throw new Error("--env takes NAME or NAME=VALUE, with letters, digits and _ in the name");
    const value = written ?? (Object.hasOwn(env, name) ? env[name] : undefined);
    if (value === undefined) tell(`cellward: --env ${name} passes nothing, since that variable is not set`);
    return value === undefined ? [] : [[name, value] as const];
  });
  return Object.fromEntries(entries);
}

/** Cellward's own arguments, as the log and `ps` show them. */
export function withoutEnvValues(args: readonly string[]): string[] {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  return args.map((word, index) => {
    const isOption = index < end && (args[index - 1] === "--env" || word.startsWith("--env="));
    return isOption ? word.replace(/^((?:--env=)?\w+=)[^]*/, "$1[masked]") : word;
  });
}
