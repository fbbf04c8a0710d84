// The monitor's end of native/cell-init/channel.h.
import { whenReadable, type Descriptor } from "../../native/binding/descriptor.js";
import { unless } from "../../native/binding/errno.js";
import { Owner } from "../../native/binding/owner.js";
import { receiveDescriptors, sendDescriptors } from "../../native/binding/pipe.js";

const KINDS = [
  "descriptor",
  "missed",
  "ready",
  "stopped",
  "exited",
  "prepare",
  "start",
  "signal",
  "freeze",
  "text",
] as const;
export type Kind = (typeof KINDS)[number];
const MESSAGE_BYTES = 8;
/** A cell that stops itself without end must not hold up the monitor. */
const MESSAGES_PER_TURN = 64;

const TEXT_BYTES = 16 << 10;

const header = (kind: Kind, value: number): Uint8Array =>
  new Uint8Array(Int32Array.of(KINDS.indexOf(kind), value).buffer);

export interface Message {
  readonly kind: Kind | undefined;
  readonly value: number;
  /** The receiver owns it. */
  readonly descriptor: Descriptor | undefined;
}

export class Channel implements Disposable {
  readonly #socket: Descriptor;
  readonly #owner = new Owner();
  readonly #inbox: Message[] = [];
  #wake = (): void => {};
  #open = true;

  /** Owns `socket`. */
  constructor(socket: Descriptor) {
    this.#socket = this.#owner.own(socket);
    this.#owner.own(whenReadable(socket, () => this.#receive()));
  }

  #receive(): void {
    for (let count = 0; this.#open && count < MESSAGES_PER_TURN; count++) {
      let received;
      try {
        // ECONNRESET only says that a command went unread. What the other end sent is still there.
        received = unless(["ECONNRESET"], () => receiveDescriptors(this.#socket, MESSAGE_BYTES, 1));
      } catch {
        return this.#close();
      }
      if (!received) break;
      const { content, descriptors } = received;
      if (content.length < MESSAGE_BYTES) {
        descriptors[0]?.[Symbol.dispose]();
        return this.#close();
      }
      this.#inbox.push({
        kind: KINDS[content.readInt32LE()],
        value: content.readInt32LE(4),
        descriptor: descriptors[0],
      });
    }
    this.#wake();
  }

  #close(): void {
    this.#open = false;
    this.#owner[Symbol.dispose]();
    this.#wake();
  }

  /** For one reader at a time. Undefined once the channel is closed. */
  async next(): Promise<Message | undefined> {
    while (this.#open && this.#inbox.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
    return this.#inbox.shift();
  }

  /**
   * False if the message is lost: the process has ended or has hundreds unread, or the user has too many descriptors on
   * their way, which any cell can bring about. Borrows `descriptors`.
   */
  send(kind: Kind, value = 0, descriptors: readonly Descriptor[] = []): boolean {
    return this.#send(header(kind, value), descriptors);
  }

  /** The text follows a header with its length. It is cut to what the kernel sends whole or not at all. */
  sendText(text: string): void {
    const bytes = Buffer.from(text).subarray(0, TEXT_BYTES);
    this.#send(Buffer.concat([header("text", bytes.length), bytes]), []);
  }

  #send(content: Uint8Array, descriptors: readonly Descriptor[]): boolean {
    try {
      return this.#open && sendDescriptors(this.#socket, content, descriptors) > 0;
    } catch {
      return false;
    }
  }

  [Symbol.dispose](): void {
    for (const { descriptor } of this.#inbox.splice(0)) descriptor?.[Symbol.dispose]();
    this.#close();
  }
}
