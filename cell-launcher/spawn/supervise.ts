import type { Exit, SpawnedCell } from "../plan/spec.js";
import type { Channel, Kind } from "./channel.js";

type Controls = Pick<SpawnedCell, "exited" | "start" | "signal" | "onStopped" | "freeze">;

const SIGKILL = 9;

function exitOf(waitStatus: number): Exit {
  const signal = waitStatus & 0x7f;
  return signal ? { code: 128 + signal, signal } : { code: (waitStatus >> 8) & 0xff };
}

/** Reads the reports of native/cell-init/program.c. Without one, it was killed and took the program with it. */
export async function awaitExit(channel: Channel, onStopped?: () => void): Promise<Exit> {
  let status = SIGKILL;
  for (let message; (message = await channel.next());)
    if (message.kind === "exited") status = message.value;
    else onStopped?.();
  return exitOf(status);
}

/** Controls a cell through its init process. `gone` settles when no process of the cell is left. */
export function superviseCell(channel: Channel, gone: Promise<unknown>): Controls {
  const stopped: (() => void)[] = [];
  let beforeStart: [Kind, number][] | undefined = [];
  const command = (kind: Kind, value: number): void => {
    if (beforeStart) beforeStart.push([kind, value]);
    else channel.send(kind, value);
  };

  async function follow(): Promise<Exit> {
    const exit = await awaitExit(channel, () => stopped.forEach((callback) => callback()));
    await gone;
    return exit;
  }

  return {
    exited: follow(),
    start() {
      if (!beforeStart) return;
      channel.send("start");
      for (const [kind, value] of beforeStart) channel.send(kind, value);
      beforeStart = undefined;
    },
    signal: (number) => command("signal", number),
    freeze: (frozen) => command("freeze", Number(frozen)),
    onStopped: (callback) => {
      stopped.push(callback);
    },
  };
}
