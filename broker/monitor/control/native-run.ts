// Does for a native client what the Node program does for itself: relays its streams, and follows the run. It talks to
// the rest of the monitor as that program would, so a run is hosted in one way for both.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { Link, type ToMonitor } from "../../protocol/control/link.js";
import { CellwardError, messageOf, OWN_FAILURE } from "../../protocol/errors.js";
import { visibleLines } from "../../protocol/visible.js";
import { runInMonitor } from "../../terminal/follow-run.js";
import { openRelay, withRelay, type Relay } from "../../terminal/relay.js";
import type { NativeCaller } from "./native-caller.js";
import type { Offer } from "./native-offer.js";

/** Once the caller has gone, no further output is shown: the streams may be another program's by then. */
function relayFor(caller: NativeCaller): Relay {
  const relay = openRelay(caller);
  return { ...relay, gate: (gate) => relay.gate?.(async () => (await gate()) && !caller.isGone) };
}

/**
 * Owns `connection`, which leads to `hostRemoteRun`. Gives the command's exit code, and never throws. The client's
 * descriptors are in use until then.
 */
export async function followForClient(
  caller: NativeCaller,
  { request, notes }: Offer,
  connection: Descriptor,
): Promise<number> {
  let code = OWN_FAILURE;
  try {
    using link: ToMonitor = new Link(connection);
    void caller.gone.then(() => link[Symbol.dispose]());
    async function follow(relay: Relay): Promise<number> {
      if (!caller.accept()) throw new CellwardError("cancelled", "the run's caller has gone");
      for (const note of notes) relay.tell(note);
      return (await runInMonitor(link, request, relay)).code;
    }
    code = await withRelay(relayFor(caller), follow, caller);
  } catch (error) {
    caller.print(`cellward: ${visibleLines(messageOf(error))}\n`);
  }
  await caller.printed;
  return code;
}
