// What a run is started for. These are plain data, so that a caller can send them to a monitor.
import type { RawPath } from "../../../native/binding/raw-path.js";

export interface CommandJob {
  readonly kind: "command";
  readonly argv: readonly RawPath[];
  /** The caller's working folder. From outside the workspace, the program starts at the workspace's top. */
  readonly cwd: RawPath;
  readonly socket?: boolean;
}

export interface AgentJob {
  readonly kind: "agent";
  readonly name: string;
  readonly args: readonly string[];
  /** Unset, the policy chooses. */
  readonly ownTools?: boolean;
  readonly modelUrl?: string;
  readonly login: boolean;
}

/** Serves the cell protocol to `cellward mcp serve`, on a socket that is passed as standard input. */
export interface McpJob {
  readonly kind: "mcp";
  /** The one hosted server that the client is to be offered. */
  readonly server?: string;
}

/** The same for `guardExec` and `cellward mcp guard`, which report their commands' output themselves. */
export interface GuardJob {
  readonly kind: "guard";
}

export type Job = CommandJob | AgentJob | McpJob | GuardJob;
