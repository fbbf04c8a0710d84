// Shipped policy files are parsed by the build, so that using one loads no parser.
import { readFileSync } from "node:fs";
import path from "node:path";
import { sha256 } from "../../broker/protocol/digest.js";
import { installed } from "../../native/binding/installation.js";
import type { Parsed } from "./parse.js";
import { type PolicyFile } from "./policy-file.js";

export const COMPILED_PRESETS = installed("dist/policy/presets/presets.json");

/** By name: `node`, `agents/claude/model`. */
export function readPresets(): Map<string, PolicyFile> {
  const text = readFileSync(COMPILED_PRESETS, "utf8");
  const digest = sha256(text);
  return new Map(
    Object.entries(JSON.parse(text) as Record<string, Parsed>).map(([name, parsed]) => [
      name,
      { ...parsed, digest: `${name} ${digest}`, file: installed(`policy/presets/${name}.toml`) },
    ]),
  );
}

/** The files that define a shipped agent. Empty for any other name. */
export function agentPresets(agent: string): PolicyFile[] {
  return [...readPresets()].flatMap(([name, file]) => (path.dirname(name) === `agents/${agent}` ? [file] : []));
}
