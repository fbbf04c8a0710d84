// The command whose streams, terminal and signals a relay connects to a cell.
import type { Descriptor } from "../../native/binding/descriptor.js";
import type { Owner } from "../../native/binding/owner.js";
import { openPipe } from "../../native/binding/pipe.js";
import { inBackgroundOf, type Modes } from "../../native/binding/terminal.js";
import type { Environment } from "../protocol/folders.js";

/** This process, or the native client of a monitor: see monitor/control/native-caller.ts. */
export interface Caller {
  /** Its standard streams, as descriptors of this process. */
  readonly streams: readonly [input: number, output: number, errors: number];
  readonly env: Environment;
  /** A signal without a listener has its usual effect. */
  onSignal(name: NodeJS.Signals, listener: () => void): Disposable;
  /** Stops its process group. Ends after `fg`, or at once if there is no shell that could continue it. */
  suspend(): void | Promise<void>;
  /** Whether the keys of this terminal are for another program now. */
  inBackgroundOf(terminal: Descriptor): boolean;
  /** The reading end of a new pipe that gets its standard input. `owner` has it. */
  pipeFromInput(owner: Owner): Descriptor;
  /** The multiplexer side of a pseudo-terminal that was made ahead, if there is one. The relay owns it. */
  takeTerminal?(): Descriptor | undefined;
  /** Writes to its standard error. */
  print(text: string): void;
  /** For a caller that could outlive the relay: how to put its terminal back. No `modes` means that nothing is needed. */
  keepForUndo?(modes: Modes | undefined, resetSequence: string): void;
}

function pipeFromInput(owner: Owner): Descriptor {
  const { read, write } = openPipe();
  const { Socket } = process.getBuiltinModule("node:net");
  const feed = new Socket({ fd: write.release(), readable: false });
  feed.on("error", () => {});
  process.stdin.on("error", () => feed.end()).pipe(feed);
  owner.defer(() => {
    process.stdin.destroy();
    feed.destroy();
  });
  return owner.own(read);
}

export const THIS_PROCESS: Caller = {
  streams: [0, 1, 2],
  env: process.env,
  onSignal(name, listener) {
    process.on(name, listener);
    return { [Symbol.dispose]: () => process.off(name, listener) };
  },
  suspend() {
    process.kill(0, "SIGTSTP");
  },
  inBackgroundOf,
  pipeFromInput,
  print(text) {
    process.stderr.write(text);
  },
};
