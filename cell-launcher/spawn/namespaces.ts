import type { Descriptor } from "../../native/binding/descriptor.js";
import { SystemError } from "../../native/binding/errno.js";
import { installed } from "../../native/binding/installation.js";
import { memoryFile } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { connectStep, copyStep, coverSteps } from "../plan/join-steps.js";
import type { Cover } from "../plan/spec.js";
import { encodeSteps, type Step } from "../plan/steps.js";
import { descriptorOf, NativeProgram } from "./native-program.js";

interface Outcome {
  /** The caller owns them. */
  readonly descriptors: Descriptor[];
  /** The index of each cover that found nothing, or the errno of a connection. */
  readonly missed: number[];
}

/**
 * Runs steps in a cell's namespaces, each batch in a short-lived cell-join. Node has threads, so it cannot call setns
 * itself.
 */
export class Namespaces implements Disposable {
  readonly #working = new Set<NativeProgram>();
  readonly #held: readonly Descriptor[];
  #batches = 0;

  /** Borrows both descriptors. */
  constructor(mounts: Descriptor, network: Descriptor) {
    this.#held = [mounts, network];
  }

  async join(steps: readonly Step[]): Promise<Outcome> {
    using plan = memoryFile(encodeSteps(steps));
    using join = new NativeProgram({
      argv: [rawPath(installed("dist/native/cell-join"))],
      plan,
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

  /** A server that listens on "localhost" may have taken either address. */
  async connect(port: number): Promise<Descriptor> {
    let errno: number | undefined;
    for (const address of ["127.0.0.1", "::1"]) {
      const { descriptors, missed } = await this.join([["enter"], connectStep(address, port)]);
      if (descriptors[0]) return descriptors[0];
      errno ??= missed[0];
    }
    throw new SystemError(errno ?? "ECONNREFUSED");
  }

  [Symbol.dispose](): void {
    for (const join of this.#working) join.process.kill();
  }
}
