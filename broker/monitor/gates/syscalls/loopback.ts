// The calls from which the run's loopback learns of servers and clients. The kernel reads an address again, and a cell
// that swaps it gains nothing: its sockets are in its own network namespace.
import { ERRNO } from "../../../../native/binding/errno.js";
import { ipv4LoopbackIn, isTcp, loopbackIn } from "../../../../native/binding/tcp.js";
import { listenInCell } from "../../network/loopback/listen.js";
import { after } from "../../pipeline.js";
import { CONTINUE, succeeded, type Call, type Handler } from "./call.js";
import { addressIn } from "./sockets.js";

function isOnTcpSocket(call: Call): boolean {
  using socket = call.descriptor(call.int(0));
  return isTcp(socket) && call.notification.isWaiting();
}

export function beforeConnect(next: Handler): Handler {
  return (call) => {
    const address = addressIn(call, 1);
    const { hosts: [host] = [], port = 0 } = loopbackIn(address) ?? {};
    const other = host ? undefined : ipv4LoopbackIn(address);
    const { cell } = call;
    const isOnTcp = (): boolean => isOnTcpSocket(call);
    const prepared = host
      ? cell.run.loopback.prepareConnect(cell, { host, port }, isOnTcp)
      : other && cell.run.loopback.prepareConnectToName(cell, other, isOnTcp);
    return after(prepared, () => next(call));
  };
}

export function beforeBind(next: Handler): Handler {
  return (call) => {
    const port = loopbackIn(addressIn(call, 1))?.port;
    const isTaken = port && isOnTcpSocket(call) && !call.cell.run.loopback.prepareBind(call.cell, port);
    return isTaken ? -ERRNO.EADDRINUSE : next(call);
  };
}

/** A unix socket is left to the kernel, which tells its clients who has called `listen`. */
export const listen: Handler = (call) => {
  const socket = call.owner.own(call.descriptor(call.int(0)));
  return isTcp(socket) ? succeeded(call.submit(listenInCell, { socket, backlog: call.int(1) })) : CONTINUE;
};
