// One life of a run's proxy, as the rest of the monitor sees it.
import { CellwardError } from "../../protocol/errors.js";
import type { Body, Channel } from "../../protocol/proxy/channel.js";
import type { Commands } from "../../protocol/proxy/messages.js";
import { ScanQueue } from "./scan-queue.js";

/** What has been handed to the proxy, by the numbers that stand for it. The proxy can name nothing else. */
export class Handles {
  readonly #objects = new Map<number, object>();
  #last = 0;

  /** A number that was never used in this session. */
  next(): number {
    return ++this.#last;
  }

  add(handle: number, object: object): void {
    this.#objects.set(handle, object);
  }

  remove(handle: number): void {
    this.#objects.delete(handle);
  }

  find<Kind extends object>(handle: number, kind: abstract new (...args: never[]) => Kind): Kind | undefined {
    const object = this.#objects.get(handle);
    return object instanceof kind ? object : undefined;
  }

  get<Kind extends object>(handle: number, kind: abstract new (...args: never[]) => Kind): Kind {
    const object = this.find(handle, kind);
    if (!object) throw new CellwardError("unavailable", "the cell has ended");
    return object;
  }
}

export class ProxySession {
  readonly handles = new Handles();
  /** Each settles when a renewal of the login is over. Its reply has the only refresh token that is still good. */
  readonly renewals = new Set<Promise<void>>();
  readonly #scans = new ScanQueue(() => this.channel.close(new Error("it has stopped answering")));

  /** `ended` is aborted when this proxy has gone. All that it held has gone with it. */
  constructor(
    private readonly channel: Channel,
    readonly ended: AbortSignal,
  ) {}

  /** The result comes from a process that may have been taken over. Check each field before using it. */
  call<Name extends keyof Commands>(name: Name, args: Commands[Name], signal?: AbortSignal): Promise<Body> {
    return this.channel.call(name, args, signal);
  }

  /** As `call`, for data that the detector is to search. Such calls start in order, and wait while too much is open. */
  scan<Name extends "scan" | "scanStream">(name: Name, args: Commands[Name]): Promise<Body> {
    return this.#scans.add(args.data?.length ?? 0, () => this.channel.call(name, args));
  }

  notify<Name extends keyof Commands>(name: Name, args: Commands[Name]): void {
    this.channel.notify(name, args);
  }
}

export interface RunProxy {
  /** Starts the proxy, unless it is running. */
  session(): Promise<ProxySession>;
}
