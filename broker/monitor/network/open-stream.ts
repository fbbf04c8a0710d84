// A tunnel, a WebSocket or a long body outlasts the decision that opened it, so each chunk that leaves is checked.
import { isClosed } from "../../../policy/decide/endpoint.js";
import { submit } from "../pipeline.js";
import type { CellNetwork } from "./cell-network.js";
import type { EndpointRequest } from "./endpoint.js";
import { continueUpload, reach } from "./reach.js";
import type { Stream } from "./tickets.js";

/**
 * Each chunk passes the quarantine. The stream is decided again when the flow rule starts to apply to it, when it grows
 * into a large upload, and when a reload closes its endpoint.
 *
 * Call this before the stream is first decided. Otherwise a run that met its second label while it was connecting would
 * count as having been asked.
 */
export function chunkCheck(network: CellNetwork, request: EndpointRequest): Stream["check"] {
  const { cell } = network;
  const { facts, writes } = request;
  const flowRuleApplies = (): boolean =>
    cell.run.flows.decide(cell.policy, { kind: "network", ...facts }, writes) !== undefined;
  const largeBytes = cell.policy.network.uploadBytes;
  let isFlowDecided = flowRuleApplies();
  let isSizeDecided = (facts.uploadBytes ?? 0) > largeBytes;
  let uploadBytes = 0;
  let lastPolicy = cell.policy;
  // If no rule opens the endpoint, a person has by the time that a chunk comes. A reload leaves that as it is.
  let isOpened = isClosed(cell.policy.network.decide(facts));

  return async (bytes, signal) => {
    if (!isFlowDecided && flowRuleApplies()) {
      await reach(network, { ...request, isOpened }, () => undefined, signal());
      isFlowDecided = true;
    }
    await cell.run.quarantine.passage();
    uploadBytes += bytes;
    const isReloaded = lastPolicy !== cell.policy;
    lastPolicy = cell.policy;
    if (isReloaded) isOpened &&= isClosed(lastPolicy.network.decide(facts));
    const isDenied = isReloaded && lastPolicy.network.decide(facts, isOpened).effect === "deny";
    if (!isDenied && (isSizeDecided || uploadBytes <= largeBytes)) return;
    isSizeDecided = true;
    await submit(cell, continueUpload, { facts: { ...facts, uploadBytes }, writes: true, isOpened }, signal());
  };
}
