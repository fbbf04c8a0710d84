// The form and the handler of each request that ../../requests.ts lists for the proxy.
// The proxy names a cell only by a handle that the monitor gave it, and gets no more than that cell's policy
// allows. No request names a file, starts a program of its choice, or answers a question.
import { z } from "zod";
import { LOGIN_STEPS } from "../../../protocol/proxy/login.js";
import { CellNetwork } from "../../network/cell-network.js";
import { awaitSsh, startSsh } from "../../network/git-ssh.js";
import { connectHostSocket } from "../../network/host-socket.js";
import { certificateFor, connect, pass, permit, profileOf } from "../../network/permits.js";
import { addressOf, admit, refuseAmbiguous } from "../../network/reach.js";
import type { RequestName } from "../../requests.js";
import { beginLoginStep, endLoginStep } from "../../secrets/login/exchange.js";
import { entry, type Caller, type Entry, type Table } from "./entry.js";
import { carried, count, endpoint, host, longText, port, report, text, tokenReply } from "./schemas.js";
import { SERVER_REQUESTS } from "./servers.js";

/** A request on behalf of one cell. */
function forCell<Shape extends z.ZodRawShape, Result>(
  shape: Shape,
  handle: (network: CellNetwork, args: z.infer<z.ZodObject<Shape>>, caller: Caller) => Result | Promise<Result>,
): Entry<Result> {
  const schema = z.object({ ...shape, network: count }) as z.ZodType<z.infer<z.ZodObject<Shape>> & { network: number }>;
  return entry(schema, (caller, args) => handle(caller.session.handles.get(args.network, CellNetwork), args, caller));
}

export const PROXY_REQUESTS: Table<RequestName<"proxy">> = {
  // Questions that permit nothing.
  admit: forCell({ host, port: port.optional() }, (network, asked) =>
    admit(network, { host: asked.host, port: asked.port }),
  ),
  addressOf: forCell({ host }, (network, asked) => addressOf(network, asked.host)),
  profile: forCell({ facts: endpoint, login: longText.optional() }, profileOf),

  // A request passes the pipeline, and its permit is then good for a connection to that one address.
  reach: forCell(
    {
      facts: endpoint,
      writes: z.boolean(),
      scannedAs: z.enum(["egress", "model-request"]).optional(),
      streams: z.boolean().optional(),
      content: z.object({ sha256: z.hash("sha256"), shown: text }).optional(),
      carried: carried.optional(),
    },
    (network, asked, { signal }) => permit(network, asked, signal()),
  ),
  connect: forCell({ ticket: count }, (network, { ticket }) => connect(network, ticket)),
  pass: forCell({ ticket: count.optional(), bytes: count }, (network, asked, { signal }) =>
    pass(network, asked, signal),
  ),
  release: entry(z.object({ network: count, ticket: count }), ({ session }, { network, ticket }) => {
    // This may cross the cell's end on the way, which is no fault.
    session.handles.find(network, CellNetwork)?.tickets.release(ticket);
    return undefined;
  }),

  // The subscription login. A step passes the pipeline, and a new sign-in does so again with its account.
  beginLogin: forCell({ step: z.enum(LOGIN_STEPS), held: text.optional() }, beginLoginStep),
  endLogin: entry(z.object({ exchange: count, reply: tokenReply.optional() }), ({ session }, args) =>
    endLoginStep(session, args),
  ),

  // A server certificate, which only cells trust. The authority's key stays here.
  certificate: forCell({ host }, (network, asked) => certificateFor(network, asked.host)),

  // Ways out that are not TCP. Each passes the pipeline.
  connectHostSocket: forCell({ path: text }, (network, { path }) => connectHostSocket(network, path)),
  startSsh: forCell({ call: longText }, (network, { call }, { signal }) => startSsh(network, call, signal())),
  awaitSsh: forCell({ ticket: count }, (network, { ticket }) => awaitSsh(network, ticket)),

  // Reports. They add to the log and to what the person is told, and can only refuse.
  refuseAmbiguous: forCell({ object: text, reason: text }, ({ cell }, { object, reason }) =>
    refuseAmbiguous(cell, object, reason),
  ),
  noteWitness: entry(z.object({ report }), ({ run }, args) => run.witness.note(args.report)),
  refuseWitnessed: entry(z.object({ report }), ({ run, session }, args) => {
    const refusal = run.witness.refusalFor(args.report);
    session.handles.find(args.report.sink.network ?? 0, CellNetwork)?.cell.onRefusal(refusal);
    throw refusal;
  }),
  tell: entry(z.object({ network: count, message: text }), ({ session }, { network, message }) =>
    session.handles.find(network, CellNetwork)?.tell(message),
  ),

  ...SERVER_REQUESTS,
};
