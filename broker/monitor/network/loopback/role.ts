import type { Cell, CellRequest, Joining } from "../../context.js";

/** A cell with a role has its `connect`, `bind` and `listen` calls trapped. */
export function loopbackRoleOf({ policy }: Cell, request: CellRequest): Joining["role"] {
  if (request.runsUsersTools) return "command";
  if (request.commands) return "agent";
  return request.isHostedServer && policy.network.loopback ? "server" : undefined;
}
