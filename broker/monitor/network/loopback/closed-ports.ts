// A connection to a port of the cell's loopback that would have reached a server on the host outside it. It becomes a
// question, or else its "connection refused" is explained. Either tells the cell that the host listens there, so a run
// gets only a few ports looked up.
import { LOOPBACK_HOSTS, type LoopbackAddress, type LoopbackHost } from "../../../../native/binding/tcp.js";
import { decideAddress } from "../../../../policy/decide/address-decision.js";
import { formatAuthority } from "../../../../policy/decide/address.js";
import { isClosed } from "../../../../policy/decide/endpoint.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import { remedyToAdd } from "../../../../policy/model/remedy.js";
import { LOOPBACK_LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { withoutQuestion } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { Refusal } from "../../refusal.js";
import { answerFor, type Answer } from "../closed-endpoints.js";
import { isReserved } from "../reserved-ports.js";
import { hostListensAt } from "./host-ports.js";

function refusalOf({ policy: { network } }: Cell, to: LoopbackAddress): Decision {
  const facts = { scheme: "tcp", ...to } as const;
  const reason = "A program on the host listens there, and no rule opens that port. Nothing in this run listens on it.";
  const remedy = remedyToAdd("network.allow", formatAuthority(to), "to reach it");
  const closed = builtIn("deny", "network/host-port", reason, remedy);
  // A deny rule, the admin's ceiling or the cell's own bounds would beat the rule that the remedy names.
  const ifOpened = network.decide(facts, true);
  if (ifOpened.effect === "deny") return ifOpened;
  return isClosed(network.decide(facts)) ? closed : (decideAddress(network, to.host, to.port) ?? closed);
}

/** Before its first bytes, a connection may turn out to be either. */
function answersFor(cell: Cell, to: LoopbackAddress): (Answer | undefined)[] {
  return (["http", "tcp"] as const).map((scheme) => answerFor(cell, { scheme, ...to }));
}

/** Whether a person has added a rule for this port of the host. */
export function hasAddedRule(cell: Cell, to: LoopbackAddress): boolean {
  return answersFor(cell, to).includes("yes");
}

export class ClosedPorts {
  readonly #explained = new Set<number>();
  /** The last look at each port. */
  readonly #lookedUp = new Map<number, { readonly at: number; readonly hosts: readonly LoopbackHost[] }>();

  constructor(private readonly showPerson: (refusal: Refusal) => void) {}

  /** The addresses at which the host listens on this port. None if the run has had too many ports looked up. */
  hostListensAt(port: number): readonly LoopbackHost[] {
    const { hostPorts, hostPortsMs, hostPortAgainMs } = LOOPBACK_LIMITS;
    const now = performance.now();
    for (const [other, { at }] of this.#lookedUp) if (now - at > hostPortsMs) this.#lookedUp.delete(other);
    const last = this.#lookedUp.get(port);
    if (last ? now - last.at < hostPortAgainMs : this.#lookedUp.size >= hostPorts) return last?.hosts ?? [];
    const hosts = hostListensAt(port);
    this.#lookedUp.set(port, { at: now, hosts });
    return hosts;
  }

  /**
   * Whether the connection is to go to the proxy, which reads its request and has that asked about. If not, the refusal
   * is explained. Synchronous, so that the message is out before the program learns of its failure and exits.
   */
  isQuestion(cell: Cell, to: LoopbackAddress): boolean {
    const { port } = to;
    const hosts = this.hostListensAt(port);
    // 127.0.0.1 where that works, since it is what `localhost` means in a cell and in a rule.
    const host = LOOPBACK_HOSTS.find((one) => hosts.includes(one));
    if (host === undefined || isReserved(cell.run.folders, port)) return false;
    const isThere = hosts.includes(to.host);
    const mayBeAsked = (at: LoopbackAddress): boolean => answersFor(cell, at).some((answer) => answer !== undefined);
    if (isThere && mayBeAsked(to)) return true;
    // A client that was given `localhost` goes on to the other address, and is asked there.
    if (!mayBeAsked({ host, port })) this.#explain(cell, { host, port });
    return false;
  }

  #explain(cell: Cell, to: LoopbackAddress): void {
    if (this.#explained.has(to.port)) return;
    this.#explained.add(to.port);
    const facts = { scheme: "tcp", ...to } as const;
    const operation = withoutQuestion({
      decide: () => refusalOf(cell, to),
      describe: () => ({ kind: "network", verb: "connect to", object: `${formatAuthority(to)} on the host`, facts }),
      perform: () => undefined,
    });
    try {
      void submit(cell, operation, undefined);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.showPerson(error);
    }
  }
}
