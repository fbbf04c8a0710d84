import { pathText } from "../../native/binding/raw-path.js";
import type { Agent, AgentMode } from "../model/agents.js";
import { modelOf } from "./compile-model.js";
import type { Sections } from "./schema.js";
import { existing, type Site } from "./site.js";
import { at, type Entry, items, last, members } from "./source.js";

type Written = NonNullable<Sections["agents"]>[string];

export function merged(tables: readonly Entry<Readonly<Record<string, string>>>[]): Record<string, string> {
  return Object.fromEntries(members(tables).map(([key, { value }]) => [key, value]));
}

function modeOf(entries: readonly Entry<NonNullable<Written["sealed"]>>[]): AgentMode {
  return {
    wrapper: last(entries, "wrapper") ?? [],
    args: last(entries, "args") ?? [],
    env: merged(at(entries, "env")),
    files: merged(at(entries, "files")),
  };
}

/** The run's agent, if a layer gives it a command. Each key is the last layer's; `env` and `files` are merged. */
export function compileAgents(site: Site, root: readonly Entry<Sections>[], name = ""): Record<string, Agent> {
  const entries = members(at(root, "agents")).flatMap(([key, entry]) => (key === name ? [entry] : []));
  const command = last(entries, "command");
  if (!command) return {};
  const { args, env, files } = modeOf(entries);
  const runtime = existing(site, items(at(entries, "runtime"))).map(({ value }) => pathText(value));
  const modes = {
    sealed: modeOf(at(entries, "sealed")),
    ownTools: { ...modeOf(at(entries, "own_tools")), shared: last(at(entries, "own_tools"), "shared") ?? [] },
    definesOwnTools: at(entries, "own_tools").length > 0,
    servers: modeOf(at(entries, "servers")),
  };
  const companions = last(entries, "companions") ?? [];
  const model = modelOf(site, at(entries, "model"));
  return { [name]: { command, runtime, companions, args, env, files, ...modes, model } };
}
