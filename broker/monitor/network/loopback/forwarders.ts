// The monitor's listeners in one cell that stand for servers elsewhere: in other cells, on the host, or under a name.
import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { whenReadable, type Descriptor } from "../../../../native/binding/descriptor.js";
import { Owner } from "../../../../native/binding/owner.js";
import { listenOn, type LoopbackAddress } from "../../../../native/binding/tcp.js";
import { accept } from "../../../../native/binding/unix-socket.js";
import { formatAuthority } from "../../../../policy/decide/address.js";
import type { HostAndPort } from "../../../../policy/model/policy.js";
import { LOOPBACK_LIMITS } from "../../../protocol/limits.js";

export class Forwarders<Address extends HostAndPort = LoopbackAddress> implements Disposable {
  /** By address and port, oldest first. */
  readonly #open = new Map<string, Disposable>();
  #hasEnded = false;

  /** `forward` owns the connection. */
  constructor(
    private readonly spawned: SpawnedCell,
    private readonly forward: (client: Descriptor, to: Address) => void,
  ) {}

  has(address: Address): boolean {
    return this.#open.has(formatAuthority(address));
  }

  async open(address: Address): Promise<void> {
    using owner = new Owner();
    const listener = owner.own(await this.spawned.tcpSocket(address.host === "::1" ? "::1" : "127.0.0.1"));
    if (this.#hasEnded || this.has(address)) return;
    listenOn(listener, address);
    const forwardWaiting = (most: number): void => {
      for (let client; most-- > 0 && (client = accept(listener));) this.forward(client, address);
    };
    const key = formatAuthority(address);
    // A client may have sent its data and exited before the monitor has accepted its connection.
    owner.defer(() => succeeds(() => forwardWaiting(LOOPBACK_LIMITS.connectionsPerRun)));
    owner.own(whenReadable(listener, () => succeeds(() => forwardWaiting(1)) || this.#close(key)));
    this.#open.set(key, owner.move());
    const [oldest = ""] = this.#open.keys();
    if (this.#open.size > LOOPBACK_LIMITS.forwardersPerCell) this.#close(oldest);
  }

  close(address: Address): void {
    this.#close(formatAuthority(address));
  }

  closePort(port: number): void {
    for (const key of [...this.#open.keys()]) if (key.endsWith(`:${port}`)) this.#close(key);
  }

  #close(key: string): void {
    const forwarder = this.#open.get(key);
    this.#open.delete(key);
    forwarder?.[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.#hasEnded = true;
    for (const key of [...this.#open.keys()]) this.#close(key);
  }
}

/** `accept` fails when the monitor is out of descriptors. The cell's next `connect` opens a new forwarder. */
function succeeds(attempt: () => void): boolean {
  try {
    attempt();
    return true;
  } catch {
    return false;
  }
}
