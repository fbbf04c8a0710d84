// Starts one more command in a running cell, whose program is cell-spawn (native/cell-init/spawn.c).
import { CellwardError } from "../../broker/protocol/errors.js";
import { memoryFile } from "../../native/binding/open.js";
import { socketPair } from "../../native/binding/pipe.js";
import type { RawPath } from "../../native/binding/raw-path.js";
import type { CellSpec, SpawnedCell, Stdio } from "../plan/spec.js";
import { encodeSteps, type Step } from "../plan/steps.js";
import { Channel } from "./channel.js";
import { programSteps } from "./init-steps.js";
import { awaitExit } from "./supervise.js";

export interface CommandSpec extends Pick<CellSpec, "executable" | "cwd" | "umask"> {
  /** Each is `NAME=VALUE`. */
  readonly env: readonly RawPath[];
  /** Borrowed for the duration of the call. */
  readonly stdio: Stdio;
}

/** Disposing kills its session, unless it has ended: what it left in the background then lives on. */
export type SpawnedCommand = Pick<SpawnedCell, "exited" | "signal"> & Disposable;

export function spawnCommand(spawner: Channel, spec: CommandSpec): SpawnedCommand {
  const { streams, terminal } = spec.stdio;
  const takeTerminal: Step[] = terminal ? [["terminal", streams.indexOf(terminal)]] : [];
  using plan = memoryFile(encodeSteps([...programSteps(spec, spec.env), ...takeTerminal]));
  const [near, far] = socketPair("packets");
  using _far = far;
  const channel = new Channel(near);
  const dispose = (): void => channel[Symbol.dispose]();
  if (!spawner.send("start", 0, [far, plan, ...streams])) {
    dispose();
    throw new CellwardError("unavailable", "the cell for commands cannot take this one now; repeat it");
  }
  return {
    exited: awaitExit(channel),
    signal: (number) => channel.send("signal", number),
    [Symbol.dispose]: dispose,
  };
}
