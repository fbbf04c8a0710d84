// From an agent's definition to its command line, environment and files. It knows no agent by name.
import { readFileSync } from "node:fs";
import { CELL_NODE, type GeneratedFile } from "../../../../cell-launcher/plan/spec.js";
import { installed } from "../../../../native/binding/installation.js";
import { rawPath } from "../../../../native/binding/raw-path.js";
import type { Agent } from "../../../../policy/model/policy.js";
import { CellwardError } from "../../../protocol/errors.js";
import { fieldsOf } from "../../../protocol/json-rpc.js";
import { visible } from "../../../protocol/visible.js";
import { depthOf } from "../../files/workspace.js";
import type { ModelAccess } from "./model-access.js";
import { applyOptionRules, type Given } from "./setup/options.js";
import type { OwnFiles } from "./setup/settings.js";

const TOOLS = "/cellward/tools";
const TOOLS_BUNDLE = "/cellward/tools.mjs";
const INSTRUCTIONS = "/cellward/instructions.md";

export interface LaunchContext {
  readonly sealed: boolean;
  /** Whether its cell has the monitor's socket. With its own tools, that is for the hosted servers alone. */
  readonly socket: boolean;
  /** The resolved path of the command's first word. */
  readonly program: string;
  /** The user's arguments and settings. */
  readonly given: Given;
  readonly workspace: string;
  readonly startFolder: string;
  /** The caller's home folder on the host. */
  readonly home: string;
  readonly model: Pick<ModelAccess, "values" | "settings">;
  readonly instructions: string;
}

export interface Launch extends OwnFiles {
  /** The whole command line, with the wrapper. */
  readonly argv: readonly string[];
  /** The arguments of the agent's own program. */
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(installed("package.json"), "utf8")) as { version: string }).version;
}

function toolServerFiles(flags: readonly string[]): GeneratedFile[] {
  const options = JSON.stringify([packageVersion(), ...flags]);
  // No shell starts it, since an agent's shells run in another cell.
  const script = `#!${CELL_NODE}\nprocess.argv.splice(2, 0, ...${options});\nimport("${TOOLS_BUNDLE}");\n`;
  return [
    { at: rawPath(TOOLS), content: script, executable: true },
    { at: rawPath(TOOLS_BUNDLE), content: readFileSync(installed("dist/cell-launcher/guest/tools.mjs")) },
  ];
}

type Files = Readonly<Record<string, string>>;

/** A later file replaces one of its name, but to a `.json` file it adds its keys. */
function joinFiles(earlier: Files, later: Files): Files {
  const joined = { ...earlier, ...later };
  for (const [name, text] of Object.entries(later)) {
    const base = earlier[name];
    if (base !== undefined && name.endsWith(".json"))
      joined[name] = JSON.stringify({ ...jsonObject(name, base), ...jsonObject(name, text) });
  }
  return joined;
}

function jsonObject(name: string, text: string): object {
  const problem = visible(`the agent's file ${name} is given in parts, so each must be a JSON object`);
  try {
    const value: unknown = JSON.parse(text);
    if (fieldsOf(value) === value) return fieldsOf(value);
  } catch (cause) {
    throw new CellwardError("invalid", problem, { cause });
  }
  throw new CellwardError("invalid", problem);
}

/** Replaces `${NAME}` in a text of an agent's definition. Any other may be a wrapper's shell syntax, and stays. */
export function expanderFor(
  { workspace, startFolder, home, model }: Pick<LaunchContext, "workspace" | "startFolder" | "home" | "model">,
  further: Readonly<Record<string, string>> = {},
): (text: string) => string {
  const own = { workspace, start_folder: startFolder, host_home: home, tools: TOOLS, instructions_file: INSTRUCTIONS };
  const values = new Map(Object.entries({ ...model.values, ...own, ...further }));
  return (text) => text.replace(/\$\{(\w+)\}/g, (whole, name) => values.get(name) ?? whole);
}

export function launchOf(agent: Agent, context: LaunchContext): Launch {
  const { sealed, socket, workspace, startFolder, instructions, model, given } = context;
  const mode = sealed ? agent.sealed : agent.ownTools;
  const servers = socket && !sealed ? agent.servers : undefined;
  const readsInstructions = agent.setup.some(({ kind }) => kind === "instructions");
  const variables = Object.entries({ ...agent.env, ...mode.env, ...servers?.env, ...model.settings?.env });
  const env = Object.fromEntries(variables.map(([name, value]) => [name, expanderFor(context)(value)]));
  const expand = expanderFor(context, {
    instructions,
    variables_json: JSON.stringify(env),
  });
  const expanded = (table: Readonly<Record<string, string>>): Record<string, string> =>
    Object.fromEntries(Object.entries(table).map(([name, value]) => [expand(name), expand(value)]));

  const layers = [agent.files, mode.files, servers?.files ?? {}, model.settings?.files ?? {}].map(expanded);
  const files = {
    [INSTRUCTIONS]: instructions,
    // A sealed agent starts in a folder that has the start folder's path but none of its files. Paths that its model
    // derives from the working folder are then valid for Cellward's tools.
    ...(sealed && { [`${startFolder}/${readsInstructions ? ".cellward" : "AGENTS.md"}`]: instructions }),
    // Agents look for a project's instructions as far up as the top of its repository.
    ...(sealed && startFolder !== workspace && { [`${workspace}/.git/HEAD`]: "" }),
    ...layers.reduce(joinFiles),
  };
  const options = [
    ...agent.command.slice(1),
    ...agent.args,
    ...mode.args,
    ...(servers?.args ?? []),
    ...(model.settings?.args ?? []),
    ...applyOptionRules(
      [agent, mode, servers].flatMap((layer) => layer?.options ?? []),
      given,
    ),
  ];
  const guidance = readsInstructions ? "--no-guidance" : `--depth=${depthOf(context)}`;
  const args = [...options.map(expand), ...given.args];
  return {
    argv: [...mode.wrapper.map(expand), context.program, ...args],
    args,
    env,
    layers,
    expand,
    files: [
      ...Object.entries(files).map(([at, content]) => ({ at: rawPath(at), content })),
      ...(socket ? toolServerFiles(!sealed ? ["--hosted-only"] : [guidance]) : []),
    ],
  };
}
