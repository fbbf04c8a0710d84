// The exporter's process. A monitor or the daemon starts it (protocol/exporter/connection.ts) with the state folder, the
// path of its socket, and that socket already listening. It exits when its last connection ends.
import { rmSync } from "node:fs";
import { Descriptor, whenReadable } from "../../native/binding/descriptor.js";
import { accept, peerOf } from "../../native/binding/unix-socket.js";
import { DESTINATIONS } from "../monitor/audit/cursors.js";
import { Link } from "../protocol/control/link.js";
import { messageOf } from "../protocol/errors.js";
import { type LinkToRequester, LISTENER_FD, type MetricsRequest } from "../protocol/exporter/messages.js";
import { Sender } from "./sender.js";
import { forbidDebugger } from "../protocol/no-debugger.js";

forbidDebugger();

/** How long it waits for its first connection, in case whoever started it has died since. */
const FIRST_CONNECTION_MS = 5_000;

const [state, socketFile] = process.argv.slice(2) as [string, string];
const listener = new Descriptor(LISTENER_FD);
const senders = DESTINATIONS.map((name) => new Sender(state, name));
let connections = 0;

async function serveMetrics(link: LinkToRequester, request: MetricsRequest): Promise<void> {
  try {
    const { startMetricsServer } = await import("./metrics-server.js");
    const server = await startMetricsServer(request);
    link.send({ kind: "serving", port: server.port });
    await link.next();
    await server.close();
  } catch (error) {
    link.send({ kind: "failed", cause: messageOf(error) });
  }
}

async function serve(socket: Descriptor): Promise<void> {
  using link: LinkToRequester = new Link(socket);
  // The folder is private already. A request names where the whole log goes, so the peer is checked as well.
  if (peerOf(socket).uid !== process.geteuid?.()) return;
  for (let request; (request = await link.next());) {
    if (request.kind === "metrics") {
      await serveMetrics(link, request);
      break;
    }
    link.send({ kind: "exporting" });
    for (const sender of senders) sender.set(link, request);
  }
  for (const sender of senders) sender.set(link);
}

function acceptWaiting(): void {
  for (let socket; (socket = accept(listener));) {
    connections++;
    void serve(socket).finally(() => {
      connections--;
      exitIfUnneeded();
    });
  }
}

/** An attempt that is cut off loses nothing: its cursor has not moved. Whoever connects too late starts a new exporter. */
function exitIfUnneeded(): void {
  acceptWaiting();
  if (connections > 0) return;
  rmSync(socketFile, { force: true });
  process.exit(0);
}

whenReadable(listener, acceptWaiting);
setTimeout(exitIfUnneeded, FIRST_CONNECTION_MS);
