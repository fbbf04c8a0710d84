import { CellwardError } from "../../broker/protocol/errors.js";
import { visible } from "../../broker/protocol/visible.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { memoryFile, readContent } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { socketPair } from "../../native/binding/pipe.js";
import { Process } from "../../native/binding/process.js";
import type { RawPath } from "../../native/binding/raw-path.js";
import { Channel, type Kind, type Message } from "./channel.js";

/** The descriptors before `inherited`: three standard streams, the channel and the plan. */
export const FIRST_INHERITED_FD = 5;

interface Launch {
  readonly argv: readonly RawPath[];
  readonly plan?: Uint8Array;
  readonly inherited: readonly Descriptor[];
  readonly output?: Descriptor | undefined;
}

/** cell-join, or bubblewrap with cell-init in it. Disposing closes the channel, which makes either exit. */
export class NativeProgram implements Disposable {
  readonly #owner: Owner;
  readonly #log: Descriptor;
  readonly channel: Channel;
  readonly process: Process;
  /** The file from which it reads its steps. */
  readonly plan: Descriptor;

  constructor({ argv, plan, inherited, output }: Launch) {
    using owner = new Owner();
    const log = (this.#log = owner.own(memoryFile()));
    this.plan = owner.own(memoryFile(plan));
    const [near, far] = socketPair("packets");
    using _far = far;
    this.channel = owner.own(new Channel(near));
    this.process = Process.start(argv, [log, output ?? log, log, far, this.plan, ...inherited]);
    this.#owner = owner.move();
  }

  /** The next message, which must be of one of these kinds. Otherwise throws what the program printed. */
  async expect(...kinds: Kind[]): Promise<Message> {
    const message = await this.channel.next();
    if (message?.kind && kinds.includes(message.kind)) return message;
    this.channel[Symbol.dispose]();
    await this.process.ended;
    const printed = readContent(this.#log)
      .toString()
      .trim()
      .replace(/^cellward: /, "");
    throw new CellwardError("unavailable", visible(printed) || "the cell was killed while it was being set up");
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}

/** The kernel drops a descriptor that the receiver has no room for. */
export function descriptorOf({ descriptor }: Message): Descriptor {
  if (!descriptor) throw new CellwardError("limit", "the broker has too many open files");
  return descriptor;
}
