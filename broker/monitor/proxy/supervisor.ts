// Starts a run's proxy when it is first needed, and again when it is needed after it has died.
import { setMaxListeners } from "node:events";
import { errnoOf } from "../../../native/binding/errno.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import { PROXY_LIMITS, LOGIN_LIMITS } from "../../protocol/limits.js";
import type { Sockets } from "../../protocol/proxy/transport.js";
import { visible } from "../../protocol/visible.js";
import type { Run } from "../context.js";
import { ProxySession, type RunProxy } from "./session.js";

/** Disposing kills it. */
export interface ProxyProcess extends Disposable {
  /** The taker owns them. */
  readonly sockets: Sockets;
  /** Settles when nothing is left of it, with words that complete "it ...". */
  readonly ended: Promise<string>;
}

const PROXY_GONE =
  "the run's proxy has ended. What this request began may or may not have happened, and has been stopped";

export class ProxySupervisor implements RunProxy {
  #current: Promise<ProxySession> | undefined;
  #lastEnd: Promise<unknown> = Promise.resolve();
  /** When it has ended lately. */
  #endTimes: number[] = [];

  constructor(
    private readonly run: Run,
    private readonly launch: () => Promise<ProxyProcess>,
  ) {}

  session(): Promise<ProxySession> {
    return (this.#current ??= this.#start().catch((cause: unknown) => {
      this.#current = undefined;
      if (this.run.ended.aborted) throw this.run.ended.reason;
      const failure = new CellwardError("unavailable", visible(`the run's proxy cannot start: ${messageOf(cause)}`));
      // Nothing can leave the run or be shown to its model without a proxy, and a cell's connections would only hang.
      this.run.abort(failure);
      throw failure;
    }));
  }

  /** For the end of the run: settles when no proxy is left. */
  async gone(): Promise<void> {
    await this.#current?.catch(() => undefined);
    await this.#lastEnd;
  }

  async #start(): Promise<ProxySession> {
    const { run } = this;
    run.ended.throwIfAborted();
    const proxy = await this.launch();
    this.#lastEnd = proxy.ended;
    // Loaded while the proxy's own Node starts.
    const [{ Channel }, { answerProxy, NOTIFICATIONS }] = await Promise.all([
      import("../../protocol/proxy/channel.js"),
      import("../gates/proxy/gate.js"),
    ]);
    const ending = new AbortController();
    setMaxListeners(0, ending.signal);
    const channel = new Channel("monitor", proxy.sockets, {
      notifications: NOTIFICATIONS,
      handle: (name, args, signal) => answerProxy({ run, session, signal }, name, args),
      closed: (breach) => {
        const failure = new CellwardError("unavailable", PROXY_GONE);
        this.#current = undefined;
        proxy[Symbol.dispose]();
        ending.abort(failure);
        if (!run.ended.aborted) this.#died(proxy, breach);
        return failure;
      },
    });
    const session: ProxySession = new ProxySession(channel, ending.signal);
    const stop = (): void => channel[Symbol.dispose]();
    const stopAfterRenewals = (): void => {
      if (session.renewals.size === 0) return stop();
      const deadline = setTimeout(stop, LOGIN_LIMITS.lastReplyMs);
      void Promise.all(session.renewals).then(() => {
        clearTimeout(deadline);
        stop();
      });
    };
    run.ended.addEventListener("abort", stopAfterRenewals, { signal: ending.signal });
    if (run.ended.aborted) stop();
    run.witness.keepInformed(session);
    run.events.addEventListener("reload", () => run.witness.sendSettings(), { signal: ending.signal });
    return session;
  }

  /** Each new proxy has forgotten the pieces of secrets that the last one saw, so a cell must not get many. */
  #died(proxy: ProxyProcess, breach: unknown): void {
    const { run } = this;
    const { restarts, restartWindowMs } = PROXY_LIMITS;
    const now = Date.now();
    this.#endTimes = [...this.#endTimes.filter((time) => now - time < restartWindowMs), now];
    if (this.#endTimes.length > restarts)
      run.abort(new CellwardError("limit", `the run's proxy has ended more than ${restarts} times in a minute`));
    // A broken pipe only means that it had ended already, and its last words say why.
    const hadEnded = breach === undefined || errnoOf(breach) !== undefined;
    this.#lastEnd = proxy.ended
      .then((how) => this.#report(hadEnded ? how : `was stopped: ${messageOf(breach)}`))
      .catch((error: Error) => run.abort(error));
  }

  #report(how: string): void {
    const { run } = this;
    const cause = visible(run.witness.scrub(how));
    const subject = { kind: "program", verb: "lose", object: `the proxy, which ${cause}` } as const;
    run.audit.record({ cell: "run", outcome: "noted", subject });
    const next = run.ended.aborted ? "" : ", and the next one starts a new proxy";
    run.quarantine.tellIfAllowed(`the run's proxy ${cause}. Its open requests have failed${next}`);
  }
}
