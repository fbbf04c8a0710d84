// Serves one of a cell's listening sockets.
import { createServer, Socket } from "node:net";
import type { Descriptor } from "../../native/binding/descriptor.js";
import type { Service } from "../protocol/proxy/messages.js";
import { serveConnection } from "./connection.js";
import { answerQuestions } from "./dns/dns.js";
import type { Egress, Target } from "./egress.js";
import { serveGit } from "./git-ssh.js";
import { serveHttp } from "./http/serve.js";
import { joinHostSocket } from "./tunnel.js";

type StreamService = Exclude<Service, { kind: "dns" }>;

async function serve(egress: Egress, service: StreamService, client: Socket, closed: AbortSignal): Promise<void> {
  switch (service.kind) {
    case "proxy":
      return serveHttp(egress, client, { serveConnection });
    case "git":
      return serveGit(egress.network, client, closed);
    case "direct":
      return serveConnection(egress, client, { host: service.host, port: service.port }, closed);
    case "host-socket":
      return joinHostSocket(egress.network, service.path, client);
  }
}

function accept(egress: Egress, service: StreamService, client: Socket): void {
  const { network } = egress;
  if (egress.connections >= network.limits.connectionsPerCell) {
    client.destroy();
    return;
  }
  egress.connections++;
  const closed = new AbortController();
  network.own(client).once("close", () => {
    egress.connections--;
    closed.abort();
  });
  serve(egress, service, client, closed.signal).catch((error: unknown) => {
    network.report(error);
    client.destroy();
  });
}

/** For a connection that the monitor has accepted. Owns `descriptor`, and settles when it is closed. */
export function acceptDirect(egress: Egress, { host, port }: Required<Target>, descriptor: Descriptor): Promise<void> {
  const client = new Socket({ fd: descriptor.release(), readable: true, writable: true, allowHalfOpen: true });
  return new Promise((resolve) => {
    client.once("close", () => resolve());
    accept(egress, { kind: "direct", host, port }, client);
  });
}

/** Owns `listener`, until the cell's network ends. */
export function listen(egress: Egress, service: Service, listener: Descriptor): void {
  const { network } = egress;
  if (service.kind === "dns") return answerQuestions(network, listener);
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => accept(egress, service, client));
  server.on("error", () => undefined).listen({ fd: listener.release() });
  network.owner.defer(() => server.close());
}
