// A client that ignores the proxy connects to the address that was made up for a name, at any port. The address tells
// the name, so the proxy can serve that connection as it would a CONNECT, and have each request decided.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import type { HostAndPort } from "../../../../policy/model/policy.js";
import type { Joining } from "../../context.js";
import { Forwarders } from "./forwarders.js";

/** There a client can be shown its refusal. */
const WEB_PORTS = [80, 443];

export class NamePorts implements Disposable {
  readonly #forwarders: Forwarders<HostAndPort & { readonly name: string }>;

  /** `forward` owns the connection. */
  constructor(
    private readonly joining: Joining,
    forward: (client: Descriptor, to: HostAndPort) => void,
  ) {
    this.#forwarders = new Forwarders(joining.spawned, (client, { name, port }) =>
      forward(client, { host: name, port }),
    );
  }

  /** The call waits, so that a program cannot have ended before its refusal is in the log. */
  prepareConnect(to: HostAndPort, isTcp: () => boolean): Promise<void> | undefined {
    const name = to.port > 0 && isTcp() ? this.joining.nameAt(to) : undefined;
    if (name === undefined) return undefined;
    const address = { ...to, name };
    const openOrClose = async (): Promise<void> => {
      const isAdmitted = WEB_PORTS.includes(to.port) || (await this.joining.admits({ host: name, port: to.port }));
      if (!isAdmitted) this.#forwarders.close(address);
      else if (!this.#forwarders.has(address)) await this.#forwarders.open(address);
    };
    // With no forwarder, the kernel refuses the connection.
    return openOrClose().catch(() => undefined);
  }

  closePort(port: number): void {
    this.#forwarders.closePort(port);
  }

  [Symbol.dispose](): void {
    this.#forwarders[Symbol.dispose]();
  }
}
