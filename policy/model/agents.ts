import type { Model } from "./model-route.js";

/** `${...}` in these strings is left for whoever starts the agent. */
export interface AgentMode {
  readonly wrapper: readonly string[];
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  /** By their path in the cell. */
  readonly files: Readonly<Record<string, string>>;
  readonly options?: readonly OptionRule[];
}

/** A condition is an option of the user's, such as `--model`, or a key of their settings. `=VALUE` may follow. */
export interface OptionRule {
  readonly when?: readonly string[];
  readonly unless?: readonly string[];
  readonly args?: readonly string[];
  readonly refuse?: string;
}

/** One part of the user's, the project's or the organisation's set-up. policy/language/schema-agents.ts has the keys. */
export interface SetupPart {
  readonly kind: "files" | "instructions" | "settings" | "unsupported";
  readonly from: readonly string[];
  readonly to?: string;
  readonly passive: boolean;
  readonly planted: boolean;
  readonly covered: readonly string[];
  readonly defaults?: string;
  readonly only?: readonly string[];
  readonly passiveKeys: readonly string[];
  readonly without: readonly string[];
  readonly sealedWithout: readonly string[];
  readonly unenforced: readonly string[];
  readonly sealedUnenforced: readonly string[];
  readonly unnamed: readonly string[];
  readonly paths: readonly string[];
  readonly rules: readonly string[];
  readonly homeRules: readonly string[];
  readonly relocated: readonly string[];
  readonly joined: readonly string[];
  readonly kept: readonly string[];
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
  /** Folders and files of the user's home, each with the place that a variable can move it to. */
  readonly moved: Readonly<Record<string, string>>;
  /** In the order in which settings are merged. */
  readonly setup: readonly SetupPart[];
  /** Files of its home that hold sessions, each starting with `~/`. */
  readonly sessions: readonly string[];
  readonly sessionStore: readonly string[];
  /** The arguments that open its latest session. */
  readonly resume: readonly string[];
  readonly model?: Model;
}
