// TCP sockets on a loopback. A socket stays in the network namespace that it was made in, whoever holds it.
import { addon } from "./addon.js";
import type { Descriptor } from "./descriptor.js";
import { checked, ERRNO } from "./errno.js";
import { connectAtOnce, setStatusFlags } from "./socket-address.js";
import { O } from "./open.js";

const native = addon<{
  bind(fd: number, address: Buffer): number;
  listen(fd: number, backlog: number): number;
  getsockname(fd: number, address: Buffer, length: Uint32Array): number;
  getsockopt(fd: number, level: number, name: number, value: Uint32Array, length: Uint32Array): number;
  setsockopt(fd: number, level: number, name: number, value: Uint32Array): number;
}>();

const [AF_INET, AF_INET6] = [2, 10];
const [SOL_SOCKET, SO_REUSEADDR, SO_PROTOCOL] = [1, 2, 38];
const [IPPROTO_TCP, TCP_NODELAY] = [6, 1];
const [IPV4_BYTES, IPV6_BYTES] = [16, 28];
const BACKLOG = 4096;

export const LOOPBACK_HOSTS = ["127.0.0.1", "::1"] as const;
export type LoopbackHost = (typeof LOOPBACK_HOSTS)[number];

export interface LoopbackAddress {
  readonly host: LoopbackHost;
  readonly port: number;
}

/** By an address's bytes in hex: the loopback addresses at which a server that is bound to it may answer. */
const ANSWERS_AT: ReadonlyMap<string, readonly LoopbackHost[]> = new Map([
  ["7f000001", ["127.0.0.1"]],
  ["00000000", ["127.0.0.1"]],
  ["00000000000000000000ffff7f000001", ["127.0.0.1"]],
  ["00000000000000000000ffff00000000", ["127.0.0.1"]],
  ["00000000000000000000000000000001", ["::1"]],
  ["00000000000000000000000000000000", ["::1", "127.0.0.1"]],
]);

/** Empty for any other address. A client that names this address gets to the first. */
export function loopbackHostsOf(ip: Buffer): readonly LoopbackHost[] {
  return ANSWERS_AT.get(ip.toString("hex")) ?? [];
}

/** What a `sockaddr` stands for on the loopback. Undefined if nothing. */
export function loopbackIn(address: Buffer): { hosts: readonly LoopbackHost[]; port: number } | undefined {
  const family = address.length >= 8 && address.readUInt16LE(0);
  if (family !== AF_INET && (family !== AF_INET6 || address.length < 24)) return undefined;
  const hosts = loopbackHostsOf(family === AF_INET ? address.subarray(4, 8) : address.subarray(8, 24));
  return hosts.length > 0 ? { hosts, port: address.readUInt16BE(2) } : undefined;
}

/** `host` is ::1, or any address of 127.0.0.0/8. */
type AnyLoopbackAddress = { readonly host: string; readonly port: number };

/** What a `sockaddr` names in 127.0.0.0/8, also in the form of IPv6. */
export function ipv4LoopbackIn(address: Buffer): AnyLoopbackAddress | undefined {
  const family = address.length >= 8 && address.readUInt16LE(0);
  const isMapped = family === AF_INET6 && /^0{20}f{4}.{8}$/.test(address.toString("hex", 8, 24));
  const ip = family === AF_INET ? address.subarray(4, 8) : isMapped ? address.subarray(20, 24) : undefined;
  return ip?.[0] === 127 ? { host: ip.join("."), port: address.readUInt16BE(2) } : undefined;
}

function encode({ host, port }: AnyLoopbackAddress): Buffer {
  const address = Buffer.alloc(host === "::1" ? IPV6_BYTES : IPV4_BYTES);
  address.writeUInt16LE(host === "::1" ? AF_INET6 : AF_INET);
  address.writeUInt16BE(port, 2);
  if (host === "::1") address[23] = 1;
  else address.set(host.split(".").map(Number), 4);
  return address;
}

export function isTcp(socket: Descriptor): boolean {
  const protocol = new Uint32Array(1);
  const result = native.getsockopt(socket.fd, SOL_SOCKET, SO_PROTOCOL, protocol, Uint32Array.of(protocol.byteLength));
  return result === 0 && protocol[0] === IPPROTO_TCP;
}

export function localAddressOf(socket: Descriptor): Buffer {
  const address = Buffer.alloc(IPV6_BYTES);
  checked(native.getsockname(socket.fd, address, Uint32Array.of(address.length)));
  return address;
}

export function listen(socket: Descriptor, backlog: number): void {
  checked(native.listen(socket.fd, backlog));
}

/** SO_REUSEADDR, so that the socket's closed connections do not keep a later server from the port. */
function prepare(socket: Descriptor): void {
  setStatusFlags(socket, O.NONBLOCK);
  checked(native.setsockopt(socket.fd, SOL_SOCKET, SO_REUSEADDR, Uint32Array.of(1)));
  checked(native.setsockopt(socket.fd, IPPROTO_TCP, TCP_NODELAY, Uint32Array.of(1)));
}

/** `socket` is new. */
export function listenOn(socket: Descriptor, address: AnyLoopbackAddress): void {
  prepare(socket);
  checked(native.bind(socket.fd, encode(address)));
  listen(socket, BACKLOG);
}

/** `socket` is new. Throws if nothing listens. If the server's queue is full, the socket is left connecting. */
export function connectOn(socket: Descriptor, address: LoopbackAddress): void {
  prepare(socket);
  const first = connectAtOnce(socket, encode(address));
  // On a loopback the answer is there when the first call returns, and a second call reports it.
  const result = first === -ERRNO.EINPROGRESS ? connectAtOnce(socket, encode(address)) : first;
  if (result !== -ERRNO.EALREADY) checked(result);
}
