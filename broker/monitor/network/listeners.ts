// Hands a cell's listening sockets to the proxy when the cell first uses one, and again after a proxy has died.
import { Descriptor, whenReadable } from "../../../native/binding/descriptor.js";
import { Owner } from "../../../native/binding/owner.js";
import type { Service } from "../../protocol/proxy/messages.js";
import type { Cell } from "../context.js";
import type { CellNetwork, NetworkOptions } from "./cell-network.js";

export interface Served {
  /** Borrowed. The monitor keeps it open, so that a connection waits while there is no proxy. */
  readonly listener: Descriptor;
  readonly service: Service;
}

function give({ session, handle }: CellNetwork, { listener, service }: Served): void {
  session.notify("listen", { network: handle, service, descriptors: [Descriptor.duplicate(listener.fd)] });
}

export class CellListeners implements Disposable {
  readonly #watches = new Owner();
  /** What lasts for one life of the proxy. */
  readonly #handedOver = new Owner();
  readonly #ending = new AbortController();
  readonly #added = new Owner();
  #network: Promise<CellNetwork> | undefined;
  /** Once the proxy has the listeners. */
  #serving: CellNetwork | undefined;

  constructor(
    private readonly cell: Cell,
    private readonly served: Served[],
    private readonly options: NetworkOptions,
  ) {
    this.#awaitFirstUse();
  }

  /** Starts the proxy if it is not running. */
  network(): Promise<CellNetwork> {
    return (this.#network ??= this.#handOver());
  }

  /** Takes over the listener. */
  add(served: Served): void {
    if (this.#ending.signal.aborted) return served.listener[Symbol.dispose]();
    this.#added.own(served.listener);
    this.served.push(served);
    if (this.#serving) give(this.#serving, served);
    else if (!this.#network) this.#watch(served);
  }

  #watch({ listener }: Served): void {
    const wake = (): void => {
      this.network().catch((error: Error) => this.#ending.signal.aborted || this.cell.run.abort(error));
    };
    this.#watches.own(whenReadable(listener, wake));
  }

  #awaitFirstUse(): void {
    this.#network = this.#serving = undefined;
    for (const served of this.served) this.#watch(served);
  }

  async #handOver(): Promise<CellNetwork> {
    this.#watches[Symbol.dispose]();
    const { signal } = this.#ending;
    const [session, { CellNetwork }] = await Promise.all([this.cell.run.proxy.session(), import("./cell-network.js")]);
    signal.throwIfAborted();
    const network = new CellNetwork(session, this.cell, this.options);
    for (const served of this.served) give(network, served);
    this.#serving = network;
    const startOver = (): void => {
      this.#handedOver[Symbol.dispose]();
      if (!this.cell.ended.aborted && !this.cell.run.ended.aborted) this.#awaitFirstUse();
    };
    this.#handedOver.own(network);
    session.ended.addEventListener("abort", startOver);
    this.#handedOver.defer(() => session.ended.removeEventListener("abort", startOver));
    if (session.ended.aborted) startOver();
    return network;
  }

  [Symbol.dispose](): void {
    this.#watches[Symbol.dispose]();
    this.#handedOver[Symbol.dispose]();
    this.#added[Symbol.dispose]();
    this.#ending.abort();
  }
}
