// Where `expose` and `allow` name the same port.
import type { Exposure, NetworkPolicy } from "../model/confinement.js";

type Ports = Pick<NetworkPolicy, "addresses" | "expose">;

/**
 * Whether a rule gives this port of a cell's 127.0.0.1 to the host. A port that is exposed under its own number stays
 * the cell's: the host's would only lead back to it.
 */
export function isHostsPort({ addresses, expose }: Ports, port: number): boolean {
  const isAllowed = addresses.some((address) => address.host === "127.0.0.1" && address.port === port);
  return isAllowed && !expose.some(({ host, cell }) => host === port && cell === port);
}

/** Why no server in a cell could be behind this exposure, if so. */
export function exposureConflict({ cell }: Exposure, network: Ports, isHosts = false): string | undefined {
  if (!isHosts && !isHostsPort(network, cell)) return undefined;
  return (
    `port ${cell} cannot be exposed: [network] allow gives 127.0.0.1:${cell} to the host, so no server in a cell can ` +
    "listen there. Remove that rule, or run the server on another port"
  );
}
