// What travels on the daemon's socket and on each run's own. No cell can reach either.
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { Choice } from "../choice.js";
import type { ErrorCode } from "../errors.js";
import type { Environment } from "../folders.js";
import type { Job } from "./jobs.js";

/** All that a run takes from its caller, apart from its streams. Paths are absolute. */
export interface RunRequest {
  readonly job: Job;
  readonly workspace: string;
  /** The true path in the workspace where programs start. Default: its top. */
  readonly startFolder?: RawPath;
  readonly policyFile?: string;
  readonly ask?: "wait" | "deny";
  readonly failOnRefusal?: boolean;
  readonly env: Environment;
  /** From --env. */
  readonly variables?: Readonly<Record<string, string>>;
  /** The names in `env` that seem to have been set for this command alone. */
  readonly setForCommand?: readonly string[];
  readonly umask: number;
  readonly command: readonly string[];
  /** Work in a throw-away copy of `from`, and bring what matches `exports` to the workspace afterwards. */
  readonly throwaway?: { readonly from: string; readonly exports: readonly string[] };
}

/** The part of a request that the daemon sees. It holds no command line, and of the environment only `HOME`. */
export type RunPaths = Pick<RunRequest, "workspace" | "policyFile" | "throwaway" | "env">;

/** Why Cellward ended a run. */
export interface Ending {
  readonly cause: string;
  /** The run's exit code. */
  readonly code: number;
  /** The kind of limit that the run passed. Absent if it was told to stop. */
  readonly limit?: "time" | "output" | "written";
}

/** The `result` of the message that ends a run. */
export interface RunResult {
  readonly ending?: Ending;
  /** The parts of the policy that had no effect. */
  readonly warnings: readonly string[];
}

/** Where one of a run's outputs leads. */
export type OutputKind = "terminal" | "output" | "errors";

export interface LiveStatus {
  readonly id: string;
  readonly state: "running" | "paused" | "stopping" | "unresponsive";
  readonly workspace: string;
  readonly command: readonly string[];
  readonly started: string;
  /** The monitor's process. */
  readonly pid: number;
  /** These are absent where the monitor did not answer. */
  readonly host?: "daemon" | "process";
  /** Where the artefacts of a throw-away workspace go. */
  readonly origin?: string;
  readonly detached?: boolean;
  readonly cells?: readonly string[];
  readonly waiting?: number;
  readonly usage?: Readonly<
    Record<"processes" | "memoryBytes" | "cpuSeconds" | "writtenBytes" | "outputBytes" | "requests", number>
  >;
  /** By key of the policy. Sizes are in bytes and times in milliseconds. */
  readonly limits?: Readonly<Record<string, { readonly value: number; readonly by: string }>>;
}

export interface DaemonStatus {
  readonly pid: number;
  readonly started: string;
  readonly runs: number;
  readonly draining: boolean;
}

export type Order = "pause" | "resume" | "stop" | "detach";

/** The first message of a connection. `attach` comes with the caller's streams. */
export type Opening =
  /**
   * Asks the daemon for a monitor. The client then waits for `accepted` or `declined`. Keep this shape in all
   * versions: it is how a daemon of another build knows to decline.
   */
  | {
      readonly kind: "run";
      readonly request: RunPaths;
      /** See `surroundingsOf`. */
      readonly surroundings: string;
    }
  /** The same from a native client, which goes on in the messages of native/cell-init/channel.h. */
  | { readonly kind: "native" }
  | { readonly kind: "attach" | "status" | Order }
  | { readonly kind: "expose"; readonly host: number; readonly cell: number; readonly close: boolean }
  | { readonly kind: "export"; readonly patterns: readonly string[]; readonly to?: string };

export type FromClient =
  | Opening
  /** The reply to `accepted`. It comes with the caller's streams. */
  | {
      readonly kind: "start";
      readonly request: RunRequest;
      /** The monitor makes the streams. A descriptor, if any, is a terminal whose size to take. */
      readonly detached: boolean;
    }
  | { readonly kind: "signal"; readonly number: number }
  | { readonly kind: "freeze"; readonly frozen: boolean }
  | { readonly kind: "answer"; readonly question: number; readonly choice?: Choice }
  | { readonly kind: "output"; readonly bytes: number }
  /** Asks whether the output that the client has read so far may be shown. */
  | { readonly kind: "may-show"; readonly request: number }
  | { readonly kind: "finished"; readonly error?: string }
  /** With the descriptor from which each output is read. */
  | { readonly kind: "handed"; readonly ways: readonly OutputKind[] };

export type FromMonitor =
  /** A monitor has the connection, and waits for `start`. */
  | { readonly kind: "accepted" }
  | { readonly kind: "opened"; readonly id: string }
  | { readonly kind: "started" | "stopped" | "finish" | "hand-over" }
  /** From the daemon. Nothing was started, so the client may go on without it. */
  | { readonly kind: "declined"; readonly why: string }
  | { readonly kind: "meter"; readonly allowed?: number }
  | { readonly kind: "show"; readonly request: number; readonly allowed: boolean }
  | { readonly kind: "tell"; readonly text: string }
  | { readonly kind: "ask"; readonly question: number; readonly text: string; readonly offersRule: boolean }
  | { readonly kind: "withdraw"; readonly question: number }
  /** Each of these two is the last message. */
  | { readonly kind: "done"; readonly code: number; readonly result?: unknown }
  | { readonly kind: "failed"; readonly error: string; readonly errorCode?: ErrorCode };
