import type { SecureContext } from "node:tls";
import type { Authority } from "../../policy/decide/address.js";
import type { Upstream } from "./http/upstream.js";
import type { Network } from "./network.js";

/** What the listeners of one cell share. */
export interface Egress {
  readonly network: Network;
  readonly upstream: Upstream;
  /** The certificate that is shown for each host. */
  readonly identities: Map<string, Promise<SecureContext>>;
  connections: number;
  /** HTTP requests that are not yet answered. */
  requests: number;
  /** The last host and port that were parsed. Most requests name the same, and twice. */
  lastAuthority?: { readonly text: string; readonly parsed: Authority | undefined };
}

/** Where a connection leads. */
export interface Target {
  /** Absent at the address that all names share. */
  readonly host?: string;
  readonly port: number;
}

/** The host that a client means by a name. `localhost` is 127.0.0.1, but for a client that has found it at ::1. */
export function meantAt<Host>(target: Target | undefined, host: Host, written: string): Host | "::1" {
  return target?.host === "::1" && /^localhost(:|$)/i.test(written) ? "::1" : host;
}
