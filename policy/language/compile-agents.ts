import { pathText } from "../../native/binding/raw-path.js";
import type { Agent, AgentMode, SetupPart } from "../model/agents.js";
import { modelOf } from "./compile-model.js";
import type { Sections } from "./schema.js";
import { existing, type Site } from "./site.js";
import { at, type Entry, items, last, members, merged, problemAt } from "./source.js";

type Written = NonNullable<Sections["agents"]>[string];

function modeOf(entries: readonly Entry<NonNullable<Written["sealed"]>>[]): AgentMode {
  return {
    wrapper: last(entries, "wrapper") ?? [],
    args: last(entries, "args") ?? [],
    env: merged(at(entries, "env")),
    files: merged(at(entries, "files")),
    options: last(entries, "options") ?? [],
  };
}

function setupOf(site: Site, entries: readonly Entry<Written>[]): SetupPart[] {
  const parts = new Map<string, NonNullable<Written["setup"]>[string]>();
  const written = members(at(entries, "setup"));
  for (const [name, { value }] of written) parts.set(name, { ...parts.get(name), ...value });
  for (const [, entry] of written) {
    const { like, from = [] } = entry.value;
    if (like !== undefined && !parts.has(like)) site.errors.push(problemAt(entry, `there is no part "${like}"`));
    if (from.some((path) => path.split("/").includes("..")))
      site.errors.push(problemAt(entry, "a path cannot have .."));
  }
  const notShared = { from: undefined, to: undefined, passive: undefined, defaults: undefined };
  const completed = [...parts.values()].map((part) => ({ ...parts.get(part.like ?? ""), ...notShared, ...part }));
  return completed.map((part) => ({
    kind: part.kind ?? "files",
    from: part.from ?? [],
    to: part.to,
    passive: part.passive ?? part.kind === "instructions",
    planted: part.planted ?? false,
    covered: part.covered ?? [],
    defaults: part.defaults,
    only: part.only,
    passiveKeys: part.passive_keys ?? [],
    without: part.without ?? [],
    sealedWithout: part.sealed_without ?? [],
    unenforced: part.unenforced ?? [],
    sealedUnenforced: part.sealed_unenforced ?? [],
    unnamed: part.unnamed ?? [],
    paths: part.paths ?? [],
    rules: part.rules ?? [],
    homeRules: part.home_rules ?? [],
    relocated: part.relocated ?? [],
    joined: part.joined ?? [],
    kept: part.kept ?? [],
  }));
}

/** The run's agent, if a layer gives it a command. Each key is the last layer's; its tables are merged. */
export function compileAgents(site: Site, root: readonly Entry<Sections>[], name = ""): Record<string, Agent> {
  const entries = members(at(root, "agents")).flatMap(([key, entry]) => (key === name ? [entry] : []));
  const command = last(entries, "command");
  if (!command) return {};
  const { args, env, files, options } = modeOf(entries);
  const runtime = existing(site, items(at(entries, "runtime"))).map(({ value }) => pathText(value));
  const modes = {
    sealed: modeOf(at(entries, "sealed")),
    ownTools: { ...modeOf(at(entries, "own_tools")), shared: last(at(entries, "own_tools"), "shared") ?? [] },
    definesOwnTools: at(entries, "own_tools").length > 0,
    servers: modeOf(at(entries, "servers")),
  };
  const companions = last(entries, "companions") ?? [];
  const model = modelOf(site, at(entries, "model"));
  const setup = {
    moved: merged(at(entries, "moved")),
    setup: setupOf(site, entries),
    sessions: last(entries, "sessions") ?? [],
    sessionStore: last(entries, "session_store") ?? [],
    resume: last(entries, "resume") ?? [],
  };
  return { [name]: { command, runtime, companions, args, env, files, options, ...modes, ...setup, model } };
}
