// The monitor's side of one cell's network, for one life of the proxy. Nothing in it is shared between cells.
import type { RawPath } from "../../../native/binding/raw-path.js";
import { formatAuthority, type Authority } from "../../../policy/decide/address.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import { EGRESS_LIMITS } from "../../protocol/limits.js";
import type { EgressLimits } from "../../protocol/proxy/messages.js";
import { remembered } from "../../protocol/remembered.js";
import { visible } from "../../protocol/visible.js";
import type { Cell } from "../context.js";
import type { ProxySession } from "../proxy/session.js";
import { answerFor, type Answer } from "./closed-endpoints.js";
import { LookUps } from "./look-ups.js";
import { Tickets } from "./tickets.js";

export interface NetworkOptions {
  /** The certificates that servers are verified against, as PEM. */
  readonly roots?: string;
  /** The key and the certificate that sign what the cell is shown. Absent: it cannot speak TLS to the proxy. */
  readonly authority?: string;
  /** The unix sockets of the host that the cell was built with. */
  readonly hostSockets?: readonly RawPath[];
  /** For `fetch`: a loopback address means a server of the run's, where a command listens on that port. */
  readonly reachesRun?: boolean;
  /** Picks the closed endpoints that may be a question, and those that an added rule holds for. Absent: none. */
  readonly asksAbout?: (facts: EndpointFacts) => boolean;
  /** The address that the cell's name server makes up for a name. Absent: no name exists. */
  readonly addressOf?: (host: string) => Promise<string>;
  readonly limits?: EgressLimits;
}

export class CellNetwork implements Disposable {
  /** By this number the proxy names the cell. */
  readonly handle: number;
  readonly authority: string | undefined;
  readonly hostSockets: readonly RawPath[];
  readonly reachesRun: boolean;
  readonly mayAskAbout: (facts: EndpointFacts) => boolean;
  readonly addressOf: NetworkOptions["addressOf"];
  readonly limits: EgressLimits;
  readonly lookUps: LookUps;
  readonly tickets = new Tickets();
  readonly #reached = new Map<string, boolean>();
  readonly #told = new Map<string, true>();
  readonly #dispose = (): void => this[Symbol.dispose]();

  constructor(
    readonly session: ProxySession,
    readonly cell: Cell,
    options: NetworkOptions = {},
  ) {
    const { roots = "", authority, hostSockets = [], reachesRun = false, limits = EGRESS_LIMITS } = options;
    this.mayAskAbout = options.asksAbout ?? (() => false);
    this.addressOf = options.addressOf;
    this.authority = authority;
    this.hostSockets = hostSockets;
    this.reachesRun = reachesRun;
    this.limits = limits;
    this.lookUps = new LookUps(limits);
    this.handle = session.handles.next();
    session.handles.add(this.handle, this);
    session.ended.addEventListener("abort", this.#dispose);
    session.notify("openNetwork", { network: this.handle, label: cell.label, roots, limits });
  }

  /** What holds for an endpoint that no rule opens. Undefined if the policy alone decides on it. */
  answerFor(facts: EndpointFacts): Answer | undefined {
    return this.mayAskAbout(facts) ? answerFor(this.cell, facts) : undefined;
  }

  hasReached(endpoint: Authority): boolean {
    return this.#reached.has(formatAuthority(endpoint));
  }

  noteReached(endpoint: Authority): void {
    remembered(this.#reached, formatAuthority(endpoint), () => true);
  }

  /** Tells the person of a failure that the cell's own protocol cannot carry. */
  tell(message: string): undefined {
    const { run, ended } = this.cell;
    if (!ended.aborted) run.quarantine.tellIfAllowed(visible(run.witness.scrub(message)));
  }

  tellOnce(message: string): void {
    if (!this.#told.has(message)) this.tell(message);
    remembered(this.#told, message, () => true);
  }

  /** Until the result is disposed, the proxy and its connections outlast the cell. They get no further permit. */
  keepOpen(): Disposable {
    const { renewals } = this.session;
    let finish = (): void => undefined;
    const renewal = new Promise<void>((resolve) => (finish = resolve));
    renewals.add(renewal);
    return {
      [Symbol.dispose]() {
        renewals.delete(renewal);
        finish();
      },
    };
  }

  [Symbol.dispose](): void {
    const { session, handle } = this;
    session.ended.removeEventListener("abort", this.#dispose);
    session.handles.remove(handle);
    const close = (): void => session.notify("closeNetwork", { network: handle });
    if (session.renewals.size === 0) close();
    else void Promise.all(session.renewals).then(close);
    this.tickets[Symbol.dispose]();
  }
}
