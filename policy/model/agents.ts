import type { Model } from "./model-route.js";

/** `${...}` in these strings is left for whoever starts the agent. */
export interface AgentMode {
  readonly wrapper: readonly string[];
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** By their path in the cell. */
  readonly files: Readonly<Record<string, string>>;
}

export interface Agent extends Omit<AgentMode, "wrapper"> {
  readonly command: readonly string[];
  readonly runtime: readonly string[];
  /** Relative to the folder of the program, or starting with `~/`. */
  readonly companions: readonly string[];
  readonly sealed: AgentMode;
  /** `shared` are folders of its home, each starting with `~/`, that its commands use too. */
  readonly ownTools: AgentMode & { readonly shared: readonly string[] };
  /** Whether its definition has an `own_tools` table. */
  readonly definesOwnTools: boolean;
  /** Added to `ownTools` where the policy hosts servers. */
  readonly servers: Omit<AgentMode, "wrapper">;
  readonly model?: Model;
}
