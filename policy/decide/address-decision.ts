import { builtIn, type Decision } from "../model/decision.js";
import type { NetworkPolicy } from "../model/policy.js";
import { remedyToAdd } from "../model/remedy.js";
import { addressRange, inBlock } from "./address-range.js";
import { formatAuthority } from "./address.js";

/**
 * The refusal, if any, of the address that a name was resolved to. Whoever controls a name chooses its address, so
 * allowing the name never opens an address that is not public.
 */
export function decideAddress(
  network: Pick<NetworkPolicy, "addresses" | "private">,
  address: string,
  port: number,
): Decision | undefined {
  if (network.addresses.some((named) => named.host === address && named.port === port)) return undefined;
  const range = addressRange(address);
  if (range === "public") return undefined;
  if (range !== "metadata" && network.private.some((block) => inBlock(address, block))) return undefined;
  const orBlock = range === "metadata" ? "" : ", alone or by a block in network.private";
  return builtIn(
    "deny",
    `network/${range}-address`,
    `The name leads to ${address}, a ${range} address that the policy does not name${orBlock}.`,
    remedyToAdd("network.allow", formatAuthority({ host: address, port })),
  );
}
