// Explains a "connection refused" in a cell that would have been a connection to a server on the host outside it.
// The explanation tells the cell that the host listens there, so a run gets only a few ports looked up.
import { formatAuthority } from "../../../../policy/decide/address.js";
import { CLOSED } from "../../../../policy/decide/endpoint.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import type { EndpointFacts } from "../../../../policy/model/facts.js";
import { LOOPBACK_LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { withoutQuestion } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { Refusal } from "../../refusal.js";
import { isReserved } from "../reserved-ports.js";
import { hostListensAt } from "./host-ports.js";

const NAME = "network/host-port";
const RESTART = "start the command again, or the agent if it runs its own tools";

function refusalOf({ run: { policy }, policy: own }: Cell, facts: EndpointFacts): Decision {
  const decision = policy.network.decide(facts);
  if (decision.effect !== "deny") {
    const narrowed = own.network.decide(facts);
    const reason = "The policy opened this port of the host after the cell had started.";
    return narrowed.effect === "deny" ? narrowed : builtIn("deny", NAME, reason, RESTART);
  }
  // A deny rule or the admin's ceiling would beat the rule that the remedy names.
  const barred = policy.network.barsModel(facts) ?? (decision.rule.name === CLOSED.rule.name ? undefined : decision);
  const reason = "A program on the host listens there, and no rule opens that port. Nothing in this run listens on it.";
  const remedy = `to reach it, add "${formatAuthority(facts)}" to [network] allow, and ${RESTART}`;
  return barred ?? builtIn("deny", NAME, reason, remedy);
}

export class ClosedPorts {
  readonly #explained = new Set<number>();
  /** When each port was last looked up. */
  readonly #lookedUp = new Map<number, number>();

  constructor(private readonly showPerson: (refusal: Refusal) => void) {}

  /** Synchronous, so that the message is out before the program learns of its failure and exits. */
  explain(cell: Cell, port: number): void {
    if (this.#explained.has(port) || !this.#takeLookUp(port)) return;
    const hosts = hostListensAt(port);
    // 127.0.0.1 where that works, since it is what `localhost` means in a cell and in a rule.
    const host = hosts.includes("127.0.0.1") ? "127.0.0.1" : hosts[0];
    if (host === undefined || isReserved(cell.run.folders, port)) return;
    this.#explained.add(port);
    const facts = { scheme: "tcp", host, port } as const;
    const operation = withoutQuestion({
      decide: () => refusalOf(cell, facts),
      describe: () => ({ kind: "network", verb: "connect to", object: `${formatAuthority(facts)} on the host`, facts }),
      perform: () => undefined,
    });
    try {
      void submit(cell, operation, undefined);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.showPerson(error);
    }
  }

  #takeLookUp(port: number): boolean {
    const { hostPorts, hostPortsMs, hostPortAgainMs } = LOOPBACK_LIMITS;
    const now = performance.now();
    for (const [other, at] of this.#lookedUp) if (now - at > hostPortsMs) this.#lookedUp.delete(other);
    const last = this.#lookedUp.get(port);
    if (last === undefined ? this.#lookedUp.size >= hostPorts : now - last < hostPortAgainMs) return false;
    this.#lookedUp.set(port, now);
    return true;
  }
}
