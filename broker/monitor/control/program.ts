// The monitor program, which spawnMonitor starts. It hosts one run at a time, for a caller in another process.
import { fstatSync } from "node:fs";
import { Channel } from "../../../cell-launcher/spawn/channel.js";
import { Descriptor } from "../../../native/binding/descriptor.js";
import { Owner } from "../../../native/binding/owner.js";
import { socketPair } from "../../../native/binding/pipe.js";
import { peerOf } from "../../../native/binding/unix-socket.js";
import { Link, type ToClient } from "../../protocol/control/link.js";
import type { RunRequest } from "../../protocol/control/messages.js";
import {
  workspaceKey,
  type MonitorReport,
  type ParentOrder,
  type ToParent,
} from "../../protocol/control/parent-messages.js";
import { pathsOf } from "../../protocol/control/sockets.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { HOSTING_LIMITS } from "../../protocol/limits.js";
import { visibleLines } from "../../protocol/visible.js";
import { releaseMemoryWhenIdle } from "./idle-memory.js";
import type { LiveRun } from "./live-run.js";
import { NativeCaller } from "./native-caller.js";
import { readOffer, type CommandLineParser } from "./native-offer.js";
import { followForClient } from "./native-run.js";
import { hostRemoteRun } from "./remote-run.js";
import { WorkspaceCache } from "./workspace-cache.js";

const PARENT_FD = 3;

type HostOrder = Extract<ParentOrder, { kind: "host" }>;

function failureOf(error: unknown): string {
  if (error instanceof CellwardError) return error.code;
  return error instanceof Error ? error.name : typeof error;
}

class Monitor implements Disposable {
  readonly #cache = new WorkspaceCache();
  #caller: ToClient | undefined;
  #nativeClient: Channel | undefined;
  #live: LiveRun | undefined;
  /** Remembered, since the order can arrive before the run is open. */
  #stopping: { cause: string; graceMs?: number } | undefined;

  /** Borrows `parent`. */
  constructor(
    private readonly parent: ToParent,
    private readonly parse: CommandLineParser,
  ) {
    process.on("uncaughtException", (error) => this.#crash(error));
    process.on("SIGTERM", () => {
      if (this.#caller) this.#stop("its monitor got SIGTERM");
      else process.exit(0);
    });
  }

  /** Follows the parent's orders until it hangs up or dies. A run that has begun by then goes on to its end. */
  async followOrders(): Promise<void> {
    let hosting: Promise<void> | undefined;
    for (let order; (order = await this.parent.next());) {
      if (order.kind === "stop") this.#stop(order.cause, order.graceMs);
      else if (order.kind === "reload") void this.#reload();
      else {
        const [connection] = this.parent.takeDescriptors();
        if (!connection || this.#caller) throw new Error("the monitor cannot take this caller");
        hosting = order.kind === "host" ? this.#takeCaller(connection, order) : this.#takeOffer(connection, order.key);
      }
    }
    await hosting;
  }

  /** Owns `connection`. */
  async #takeCaller(connection: Descriptor, { key, parent: kind }: HostOrder): Promise<void> {
    this.parent.send({ kind: "taken" });
    const report = await this.#host(connection, key, kind);
    this.parent.send(report);
    if (kind === "daemon") this.#prepareForNext(report);
  }

  /** Owns `connection`, which leads to a native client. */
  async #takeOffer(connection: Descriptor, key: string | undefined): Promise<void> {
    using descriptors = new Owner();
    const { pid } = peerOf(connection);
    using channel = new Channel(connection);
    const offer = await readOffer(channel, pid, this.parse, descriptors);
    if (!offer || workspaceKey(offer.request) !== key)
      return this.parent.send({ kind: "returned", request: offer && pathsOf(offer.request) });
    this.parent.send({ kind: "taken", workspace: offer.request.workspace });

    this.#nativeClient = channel;
    const caller = new NativeCaller(offer.client, offer.request.env, () => this.#cache.sandbox.takeTerminal());
    const [callersEnd, monitorsEnd] = socketPair();
    const inUse = descriptors.move();
    const following = followForClient(caller, offer, callersEnd).finally(() => inUse[Symbol.dispose]());
    const hosting = this.#host(monitorsEnd, key, "daemon");
    const code = await Promise.race([following, caller.gone]);
    // Unless the run goes on detached, the daemon hears first, so that the client's next run finds this monitor.
    const isDetached = this.#live !== undefined;
    if (code !== undefined && isDetached) channel.send("exited", code);
    const hosted = await hosting;
    // The relay of a client that has died may be stuck in a write.
    const report = hosted.kind === "ended" && code === undefined ? { ...hosted, reusable: false } : hosted;
    this.parent.send(report);
    if (code !== undefined && !isDetached) channel.send("exited", code);
    this.#prepareForNext(report);
  }

  #prepareForNext(last: MonitorReport): void {
    if (last.kind === "ended" && last.reusable) this.#cache.sandbox.prepare();
  }

  /** Owns `connection`. Gives the report for the parent. The caller hears of a failure, so this does not throw. */
  async #host(connection: Descriptor, key: string, kind: HostOrder["parent"]): Promise<MonitorReport> {
    using caller: ToClient = new Link(connection);
    this.#caller = caller;
    const onOpen = (live: LiveRun): void => {
      this.#live = live;
      this.parent.send({ kind: "started", run: live.run.id, job: live.request.job.kind });
      if (this.#stopping) live.stop(this.#stopping.cause, this.#stopping.graceMs);
    };
    try {
      const prepare = (request: RunRequest): RunRequest => prepareRequest(request, key);
      const code = await hostRemoteRun(caller, { kind, cache: this.#cache, onOpen }, prepare);
      return { kind: "ended", code, cause: this.#live?.ending?.cause, reusable: this.#isReusable() };
    } catch (error) {
      caller.send({ kind: "failed", error: messageOf(error) });
      return { kind: "failed", failure: failureOf(error) };
    } finally {
      this.#caller = undefined;
      this.#live = undefined;
    }
  }

  /** A cell that is stuck in the kernel stays in `run.cells`. */
  #isReusable(): boolean {
    return !this.#stopping && this.#live?.run.cells.size === 0 && !this.#live.usedOtherWorkspace;
  }

  #stop(cause: string, graceMs?: number): void {
    this.#stopping = { cause, graceMs };
    this.#live?.stop(cause, graceMs);
  }

  async #reload(): Promise<void> {
    this.#cache[Symbol.dispose]();
    await this.#live?.run.reload();
    this.parent.send({ kind: "reloaded" });
  }

  /** After an unexpected error the monitor's state cannot be trusted. The kernel kills its cells when it exits. */
  #crash(error: unknown): never {
    const lines = error instanceof Error ? error.stack?.split("\n") : undefined;
    const stack = lines?.filter((line) => line.startsWith("    at ")).join("\n");
    const failure = failureOf(error);
    this.parent.send({ kind: "failed", failure, stack });
    // Not the error's message, which nothing has checked for secrets.
    const text = `the run's monitor has died of an internal error (${failure}), and its cells with it`;
    const whole = stack ? `${text}\n${stack}` : text;
    this.#caller?.send({ kind: "failed", error: whole });
    this.#nativeClient?.sendText(`cellward: ${visibleLines(whole)}\n`);
    process.exit(1);
  }

  [Symbol.dispose](): void {
    this.#cache[Symbol.dispose]();
  }
}

function prepareRequest(request: RunRequest, key: string): RunRequest {
  if (workspaceKey(request) !== key) throw new CellwardError("invalid", "this monitor serves another workspace");
  // A caller without credentials of its own gets those of the daemon's unit. No other parent passes the variable.
  return { ...request, env: { CREDENTIALS_DIRECTORY: process.env.CREDENTIALS_DIRECTORY, ...request.env } };
}

/** A copy that no child inherits. */
function takeParentSocket(): Descriptor {
  if (!fstatSync(PARENT_FD).isSocket()) throw new CellwardError("invalid", "only Cellward itself starts a monitor");
  using inherited = new Descriptor(PARENT_FD);
  return Descriptor.duplicate(inherited.fd);
}

export async function runMonitorProgram(parse: CommandLineParser): Promise<void> {
  using parent: ToParent = new Link(takeParentSocket());
  using _releasing = releaseMemoryWhenIdle();
  using monitor = new Monitor(parent, parse);
  try {
    await monitor.followOrders();
  } finally {
    // Work in the background may finish, but nothing that a failed run left behind keeps this process alive.
    setTimeout(() => process.exit(), HOSTING_LIMITS.teardownMs).unref();
  }
}
