import type { Descriptor } from "../../native/binding/descriptor.js";
import { SystemError } from "../../native/binding/errno.js";
import { installed } from "../../native/binding/installation.js";
import { Owner } from "../../native/binding/owner.js";
import { rawPath, type RawPath } from "../../native/binding/raw-path.js";
import type { LoopbackHost } from "../../native/binding/tcp.js";
import { copyStep, coverSteps, tcpSocketStep } from "../plan/join-steps.js";
import type { Cover, Replaced } from "../plan/spec.js";
import { encodeSteps, type Step } from "../plan/steps.js";
import { descriptorOf, NativeProgram } from "./native-program.js";

interface Outcome {
  /** The caller owns them. */
  readonly descriptors: Descriptor[];
  /** The index of each cover that found nothing, or the errno of a socket. */
  readonly missed: number[];
}

/** Sockets are made ahead, so that a connection does not cost a process. */
const SOCKETS_PER_BATCH = 32;

interface SpareSockets {
  readonly sockets: Descriptor[];
  refill?: Promise<void>;
}

/**
 * Runs steps in a cell's namespaces, each batch in a short-lived cell-join. Node has threads, so it cannot call setns
 * itself.
 */
export class Namespaces implements Disposable {
  readonly #working = new Set<NativeProgram>();
  readonly #held: readonly Descriptor[];
  readonly #spareSockets: Record<LoopbackHost, SpareSockets> = { "127.0.0.1": { sockets: [] }, "::1": { sockets: [] } };
  #batches = 0;
  #isDisposed = false;

  /** Borrows both descriptors. */
  constructor(mounts: Descriptor, network: Descriptor) {
    this.#held = [mounts, network];
  }

  async join(steps: readonly Step[]): Promise<Outcome> {
    if (this.#isDisposed) throw new SystemError("ESRCH");
    using join = new NativeProgram({
      argv: [rawPath(installed("dist/native/cell-join"))],
      plan: encodeSteps(steps),
      inherited: this.#held,
    });
    using received = new Owner();
    const outcome: Outcome = { descriptors: [], missed: [] };
    this.#working.add(join);
    try {
      for (let message; (message = await join.expect("descriptor", "missed", "ready")).kind !== "ready";)
        if (message.kind === "missed") outcome.missed.push(message.value);
        else outcome.descriptors.push(received.own(descriptorOf(message)));
    } finally {
      this.#working.delete(join);
    }
    received.move();
    return outcome;
  }

  async cover(covers: readonly Cover[]): Promise<RawPath[]> {
    if (covers.length === 0) return [];
    const { missed } = await this.join([["enter"], ...coverSteps(covers, this.#batches++)]);
    return missed.flatMap((index) => covers[index]?.at ?? []);
  }

  async replace(at: RawPath, by: RawPath): Promise<void> {
    await this.join([["enter"], copyStep(by, at)]);
  }

  async restore(replaced: readonly Replaced[]): Promise<void> {
    const operands = replaced.flatMap(({ at, device, inode }) => [at, device, inode]);
    if (replaced.length > 0) await this.join([["enter-and-unmount", replaced.length, ...operands]]);
  }

  async tcpSocket(host: LoopbackHost): Promise<Descriptor> {
    const spare = this.#spareSockets[host];
    for (;;) {
      if (this.#isDisposed) throw new SystemError("ESRCH");
      const socket = spare.sockets.pop();
      if (socket) return socket;
      await (spare.refill ??= this.#makeSockets(host).finally(() => (spare.refill = undefined)));
    }
  }

  async #makeSockets(host: LoopbackHost): Promise<void> {
    const steps = Array.from({ length: SOCKETS_PER_BATCH }, () => tcpSocketStep(host));
    const { descriptors, missed } = await this.join([["enter"], ...steps]);
    if (descriptors.length === 0) throw new SystemError(missed[0] ?? "EAFNOSUPPORT");
    this.#spareSockets[host].sockets.push(...descriptors);
    if (this.#isDisposed) this[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.#isDisposed = true;
    for (const join of this.#working) join.process.kill();
    for (const { sockets } of Object.values(this.#spareSockets))
      for (const socket of sockets.splice(0)) socket[Symbol.dispose]();
  }
}
