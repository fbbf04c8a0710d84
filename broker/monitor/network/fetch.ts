// The fetch tool. The proxy follows redirects and expands the reply, and each of its requests is decided like a cell's.
import { z } from "zod";
import { addressRange } from "../../../policy/decide/address-range.js";
import { isAddress, normalizeHost } from "../../../policy/decide/address.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import { CellwardError } from "../../protocol/errors.js";
import { EGRESS_LIMITS } from "../../protocol/limits.js";
import type { EgressLimits } from "../../protocol/proxy/messages.js";
import type { Cell } from "../context.js";
import { CellNetwork } from "./cell-network.js";
import { namesLoopback } from "./loopback/fetch-route.js";
import { readRoots } from "./trust.js";

/** None of it has been scanned. */
export interface Fetched {
  /** After redirects. */
  readonly url: string;
  readonly status: number;
  readonly contentType: string;
  /** It may go on past `fetchBytes`, so that a scan sees all of a secret that lies across the cut. */
  readonly body: Buffer;
  readonly truncated: boolean;
}

const REPLY = z.object({
  url: z.string(),
  status: z.int().min(0).max(999),
  contentType: z.string(),
  truncated: z.boolean(),
  data: z.instanceof(Buffer),
});

export async function fetchUrl(
  cell: Cell,
  { url }: { readonly url: string },
  signal: AbortSignal = cell.ended,
  limits: EgressLimits = EGRESS_LIMITS,
): Promise<Fetched> {
  const { system, added } = await readRoots(cell);
  const session = await cell.run.proxy.session();
  // A page from elsewhere must not be able to redirect into the run.
  const named = URL.canParse(url) ? normalizeHost(new URL(url).hostname) : undefined;
  const reachesRun = cell.policy.network.loopback && namesLoopback(named);
  // Nor to have a person asked about an address of this machine or its network.
  const asksAbout = ({ host }: EndpointFacts): boolean =>
    host === named || !isAddress(host) || addressRange(host) === "public";
  const options = { roots: system + added, reachesRun, asksAbout, limits: { ...limits, serverIdleMs: limits.fetchMs } };
  using network = new CellNetwork(session, cell, options);
  const ended = AbortSignal.any([signal, cell.ended]);
  const reply = REPLY.safeParse(await session.call("fetch", { network: network.handle, url }, ended));
  if (!reply.success) throw new CellwardError("unavailable", "the proxy gave no usable reply");
  const { data: body, ...fields } = reply.data;
  return { ...fields, body };
}
