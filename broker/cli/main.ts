#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { installed } from "../../native/binding/installation.js";
import { messageOf } from "../protocol/errors.js";
import { visible, visibleLines } from "../protocol/visible.js";
import { commandNames, loadCommand } from "./catalogue.js";
import type { Command } from "./command.js";
import { parseInvocation } from "./invocation.js";
import { forbidDebugger } from "../protocol/no-debugger.js";

forbidDebugger();

const USAGE_ERROR = 2;

async function invoke(name: string, command: Command, args: string[]): Promise<number> {
  const { wantsHelp, ...invocation } = parseInvocation(command, args);
  const { operands } = invocation;
  if (wantsHelp) {
    process.stdout.write((await import("./help.js")).commandHelp(name, command));
    return 0;
  }
  const [least, most] = command.operands;
  if (operands.length < least || operands.length > most) {
    const cause = operands.length < least ? "an argument is missing" : `unexpected "${visible(operands[most] ?? "")}"`;
    throw new Error(`${cause}\nusage: ${(await import("./help.js")).usageLine(name, command)}`);
  }
  return command.run(invocation);
}

async function noCommand(names: readonly string[], [first, second]: readonly string[]): Promise<number> {
  if (first === "--version") {
    const { version } = JSON.parse(readFileSync(installed("package.json"), "utf8")) as { version: string };
    process.stdout.write(`cellward ${version}\n`);
    return 0;
  }
  const group = names.filter((name) => name.startsWith(`${first} `));
  const word = group.length > 0 ? second : first;
  const text = await (await import("./help.js")).overview(group.length > 0 ? group : names);
  const wanted = word === "--help" || word === "-h" || word === "help";
  if (!wanted && word !== undefined) process.stderr.write(`cellward: there is no command "${visible(word)}"\n`);
  (wanted ? process.stdout : process.stderr).write(text);
  return wanted ? 0 : USAGE_ERROR;
}

/** Not a command: this is how Cellward starts a run's monitor, so that it too loads from the bundle. */
async function monitor(): Promise<number> {
  try {
    await (await import("./monitor-main.js")).runMonitor();
    return 0;
  } catch (error) {
    process.stderr.write(`cellward: ${visibleLines(messageOf(error))}\n`);
    // The kernel then kills the cells of a run that is still going.
    process.exit(125);
  }
}

async function main(args: string[]): Promise<number> {
  if (args[0] === "--monitor") return monitor();
  const names = commandNames();
  const name = [args.slice(0, 2).join(" "), args[0]].find((words) => words !== undefined && names.includes(words));
  if (name === undefined) return noCommand(names, args);
  let command: Command | undefined;
  try {
    command = await loadCommand(name);
    return await invoke(name, command, args.slice(name.split(" ").length));
  } catch (error) {
    const text = process.env.CELLWARD_DEBUG && error instanceof Error ? (error.stack ?? "") : messageOf(error);
    process.stderr.write(`cellward: ${visibleLines(text)}\n`);
    return command?.failureCode ?? (command ? USAGE_ERROR : 125);
  }
}

// A command that is left waiting for nothing has not succeeded.
process.exitCode = 125;
void main(process.argv.slice(2)).then((code) => (process.exitCode = code));
